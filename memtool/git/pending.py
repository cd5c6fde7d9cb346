"""A command's commit: making it, and queueing it in the state folder when it has to wait.

It waits if git is busy or refuses, or if the write was batched. The queue only keeps the audit trail right:
were it lost, the same files would be committed as plain edits.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from memtool import files
from memtool.git import commits, screening
from memtool.git.commits import Intent
from memtool.git.process import GitError
from memtool.git.repository import Repository
from memtool.git.screening import Held
from memtool.git.unseen import unseen_among

_QUEUE = "pending.json"
_OVERHEARING = ("correction", "corrections")


class PendingCommit(NamedTuple):
    paths: tuple[str, ...]
    intent: Intent
    batched: bool = False  # it waits for the next round of automatic commits
    allow_secrets: bool = False

    def to_json(self) -> dict[str, Any]:
        return {**self._asdict(), "intent": self.intent._asdict()}

    @classmethod
    def from_json(cls, entry: Mapping[str, Any]) -> "PendingCommit":
        return cls(tuple(entry["paths"]), Intent(**entry["intent"]), entry["batched"], entry["allow_secrets"])


class Committed(NamedTuple):
    commit: str | None
    paths: tuple[str, ...]
    held: tuple[Held, ...] = ()
    replaced: tuple[str, ...] = ()  # files of which the commit before held a version


def commit(repository: Repository, wanted: PendingCommit) -> Committed:
    """Commit those of a command's files that changed and may be committed."""
    status = commits.ready_status(repository, wanted.paths)
    chosen = not commits.is_move(wanted.intent.operation, wanted.intent.message)  # a folder may hold anything
    free, held = screening.screen(repository, status.edits, allow_secrets=wanted.allow_secrets, chosen=chosen)
    paths = tuple(edit.path for edit in free)
    made = commits.commit(repository, status.head, paths, wanted.intent) if paths else None
    replaced = tuple(edit.path for edit in free if edit.committed)
    return Committed(made, paths if made else (), tuple(held), replaced)


def missing_from(repository: Repository, made: Committed, paths: Sequence[str]) -> list[Held]:
    """Those of a command's files that its commit lacks, each with the reason."""
    known = {*made.paths, *(held.path for held in made.held)}
    rest = [path for path in paths if path not in known]
    lacking = list(commits.differing_from_head(repository, rest)) if rest else []
    causes = {held.path: held for held in unseen_among(repository, lacking)}
    return [*made.held, *(causes.get(p) or Held(p, "ignored", "git does not see it") for p in lacking)]


def queued(state: Path) -> list[PendingCommit]:
    """The commits that wait, oldest first. Those of 0.1.0's corrections are dropped: they quote the user."""
    queue = files.read_json(state / _QUEUE, lambda found: list(map(PendingCommit.from_json, found))) or []
    return [entry for entry in queue if not (entry.batched and entry.intent.operation in _OVERHEARING)]


def enqueue(state: Path, new: PendingCommit) -> None:
    """Batched writes of one kind by one actor become a single commit."""
    queue = [old for old in queued(state) if old != new]
    for position, old in enumerate(queue):
        alike = (old.intent.operation, old.intent.actor) == (new.intent.operation, new.intent.actor)
        if alike and old.batched and new.batched:
            queue[position] = old._replace(paths=tuple(dict.fromkeys(old.paths + new.paths)))
            break
    else:
        queue.append(new)
    _save(state, queue)


def commit_queued(repository: Repository, is_due: Callable[[PendingCommit], bool]) -> list[Committed]:
    """Make the queued commits that are due, oldest first. One that git refuses is left as plain edits."""
    queue, made = queued(repository.state), []
    for entry in list(filter(is_due, queue)):
        try:
            made.append(commit(repository, entry))
        except GitError:
            commits.ready_status(repository, entry.paths)  # raises if no commit at all can be made
        queue.remove(entry)
        _save(repository.state, queue)
    return made


def _save(state: Path, queue: Sequence[PendingCommit]) -> None:
    with suppress(OSError):
        if queue:
            files.write_json(state / _QUEUE, [entry.to_json() for entry in queue])
        else:
            (state / _QUEUE).unlink(missing_ok=True)
