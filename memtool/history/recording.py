"""Getting what is on disk into history: a command's own files, commits that are owed, and hand edits."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from memtool import files, locations
from memtool.history import commits, pending, unseen
from memtool.history.commits import Intent
from memtool.history.process import GitError
from memtool.history.repository import UNRESOLVED, Edit, Repository, Status
from memtool.history.screening import Held, screen

EDIT = "edit"
_LISTED = 50


@dataclass(frozen=True)
class Recorded:
    commit: str | None
    paths: tuple[str, ...]
    held: tuple[Held, ...]
    replaced: tuple[str, ...] = ()  # files of which the commit before held a version


def stamp(now: datetime) -> str:
    return (now if now.tzinfo else now.astimezone()).isoformat(timespec="seconds")


def ready_status(repository: Repository, paths: Sequence[str] | None, *, ignored: bool = False) -> Status:
    """The state of these paths, if a commit may be made now."""
    commits.require_ready(repository)
    status = repository.status(paths, ignored=ignored)
    if status.unresolved:
        raise GitError(UNRESOLVED)
    return status


def record(repository: Repository, owed: pending.Owed) -> Recorded:
    """Commit those of a command's files that changed and may be committed."""
    status = ready_status(repository, owed.paths)
    free, held = screen(repository, status.edits, allow_secrets=owed.allow_secrets, chosen=True)
    paths = tuple(edit.path for edit in free)
    made = commits.commit(repository, status.head, paths, owed.intent) if paths else None
    replaced = tuple(edit.path for edit in free if edit.committed)
    return Recorded(made, paths if made else (), tuple(held), replaced)


def left_out(repository: Repository, paths: Sequence[str], recorded: Recorded) -> list[Held]:
    """A command's files that its commit lacks, each with the reason."""
    known = {*recorded.paths, *(held.path for held in recorded.held)}
    rest = [path for path in paths if path not in known]
    lacking = list(commits.unlike_head(repository, rest)) if rest else []
    causes = {held.path: held for held in unseen.among(repository, lacking)}
    return [*recorded.held, *(causes.get(p) or Held(p, "ignored", "git does not see it") for p in lacking)]


def pay_owed(repository: Repository, due: Callable[[pending.Owed], bool]) -> list[Recorded]:
    """Make the owed commits that are due, oldest first. One that git refuses is left as plain edits."""
    owed, made = pending.load(repository.state), []
    for entry in list(filter(due, owed)):
        try:
            made.append(record(repository, entry))
        except GitError:
            ready_status(repository, entry.paths)  # raises if no commit at all can be made
        owed.remove(entry)
        pending.save(repository.state, owed)
    return made


def record_edits(
    repository: Repository, head: str | None, edits: Sequence[Edit], actor: str, now: datetime
) -> str | None:
    """Commit screened hand edits, with a message that says what changed."""
    intent = Intent(EDIT, describe(repository.root, edits), actor, stamp(now), automatic=True)
    return commits.commit(repository, head, [edit.path for edit in edits], intent)


def blob_id(data: bytes, like: str) -> str:
    """The id that git gives to these bytes, in a repository whose ids look like `like`."""
    import hashlib

    return hashlib.new(
        "sha1" if len(like) == 40 else "sha256", b"blob %d\0%b" % (len(data), data)
    ).hexdigest()


def find_moves(root: Path, edits: Sequence[Edit]) -> dict[str, str]:
    """Old path to new, for deleted files whose content or file name has turned up elsewhere."""
    gone = {e.path: e.committed.id for e in edits if e.committed and not os.path.lexists(root / e.path)}
    if not gone:
        return {}
    by_content: dict[str, list[str]] = {}
    by_name: dict[str, list[str]] = {}
    for path, identifier in gone.items():
        by_content.setdefault(identifier, []).append(path)
        by_name.setdefault(os.path.basename(path), []).append(path)
    moves, like = {}, next(iter(gone.values()))
    for path in (edit.path for edit in edits if not edit.committed):
        try:
            same = by_content.get(blob_id((root / path).read_bytes(), like), [])
        except OSError:
            continue
        candidates = same or by_name.get(os.path.basename(path), [])
        while candidates and candidates[-1] in moves:
            candidates.pop()
        if candidates:
            moves[candidates.pop()] = path
    return moves


def describe(root: Path, edits: Sequence[Edit]) -> str:
    moves = find_moves(root, edits)
    arrived = set(moves.values())
    done: dict[str, list[str]] = {"add": [], "edit": [], "move": [], "delete": []}
    for edit in edits:
        name = _shown(edit.path)
        if edit.path in moves:
            done["move"].append(f"{name} to {_shown(moves[edit.path])}")
        elif edit.committed:
            done["edit" if os.path.lexists(root / edit.path) else "delete"].append(name)
        elif edit.path not in arrived:
            done["add"].append(name)
    lines = [f"{verb} {name}" for verb, names in done.items() for name in names]
    subject = ", ".join(lines)
    if len(lines) > 1 and len(subject) > 72:
        counts = ", ".join(f"{verb} {len(names)}" for verb, names in done.items() if names)
        more = [f"and {len(lines) - _LISTED} more"] if len(lines) > _LISTED else []
        first = next(len(names) for names in reversed(done.values()) if names)
        subject = "\n".join([f"{counts} file{'s' * (first > 1)}\n", *lines[:_LISTED], *more])
    return subject[:1].upper() + subject[1:]


def _shown(path: str) -> str:
    return " ".join(path.removesuffix(".md").split())


def rescue(state: Path, texts: Mapping[str, bytes], now: datetime) -> Path:
    """Copy files that git does not hold to a new private folder."""
    folder = state / "rescued" / f"{now:%Y-%m-%d-%H%M%S}-{os.urandom(2).hex()}"
    for private in (state, folder.parent, folder):
        locations.make_private(private)
    for path, data in texts.items():
        files.write_atomically(folder / path, data, 0o600)
    return folder


def prune(root: Path, folder: Path) -> None:
    """Remove a folder that has been left empty, and those above it, as git does."""
    with suppress(OSError):
        while folder != root and folder != Path.cwd():
            folder.rmdir()
            folder = folder.parent
