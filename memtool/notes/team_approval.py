"""What the user has decided about a team's rules and preferences. It is kept on this machine."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import PurePosixPath

from memtool import files
from memtool.notes.names import fold
from memtool.notes.project_records import read_records
from memtool.teams import Team


@dataclass(frozen=True)
class Decisions:
    """A team's, as they were when `read`."""

    approved: dict[str, bool]  # by `mark`; False for what was rejected
    repositories: dict[str, set[str]]  # by the folded folder of each project

    @classmethod
    def read(cls, team: Team) -> "Decisions":
        repositories: dict[str, set[str]] = {}
        for project in read_records(team.root).values():
            repositories.setdefault(fold(project.scope), set()).add(project.key)
        return cls(files.read_json(team.decisions_file, dict) or {}, repositories)

    def mark(self, path: str, data: bytes) -> str:
        """A name for an instruction as it is now: every byte, its place, and the repositories it is for."""
        folders = map(str, PurePosixPath(fold(path)).parents)
        keys = sorted({key for folder in folders for key in self.repositories.get(folder, ())})
        return hashlib.sha256(ascii([path, keys]).encode() + data).hexdigest()

    def on(self, path: str, data: bytes) -> bool | None:
        """Whether it was approved; None if it is undecided."""
        return self.approved.get(self.mark(path, data))


def decision(team: Team, path: str, data: bytes) -> bool | None:
    return Decisions.read(team).on(path, data)


def decide(team: Team, verdicts: Mapping[str, bool]) -> None:
    """Approve or reject instructions, by their marks."""
    with files.locked(team.state / "decisions.lock", 10):
        files.write_json(team.decisions_file, {**Decisions.read(team).approved, **verdicts})
