"""What the user has decided about a team's rules and preferences. It is kept on this machine."""

import hashlib

from memtool import files
from memtool.notes.names import fold
from memtool.notes.project_records import read_records
from memtool.teams import Team


def mark(team: Team, path: str, data: bytes) -> str:
    """A name for an instruction as it is now: every byte, its place, and the repositories it applies in."""
    projects = read_records(team.root).values() if "/" in path else ()
    keys = sorted({each.key for each in projects if fold(path).startswith(f"{fold(each.scope)}/")})
    return hashlib.sha256(ascii([path, keys]).encode() + data).hexdigest()


def decisions(team: Team) -> dict[str, bool]:
    """By `mark`, whether the user approved or rejected it."""
    return files.read_json(team.decisions_file, dict) or {}


def decision(team: Team, path: str, data: bytes) -> bool | None:
    return decisions(team).get(mark(team, path, data))


def decide(team: Team, path: str, data: bytes, *, approved: bool) -> None:
    with files.locked(team.state / "decisions.lock", 10):
        files.write_json(team.decisions_file, decisions(team) | {mark(team, path, data): approved})
