"""`consolidate`: archive what has faded, merge what is said twice, and report what a person must judge."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING

from memtool import changes, policy
from memtool.changes import Change
from memtool.errors import ConflictError, MemtoolError
from memtool.history import commits, log
from memtool.history.process import GitError
from memtool.notes import lifecycle
from memtool.notes.note import Note
from memtool.notes.parse import parse_note
from memtool.recall import usage
from memtool.recall.decay import Decay
from memtool.upkeep import merging, pairs
from memtool.upkeep.merging import Merge
from memtool.upkeep.pairs import Pair
from memtool.upkeep.sources import Sources
from memtool.workspace import UPKEEP, Workspace

if TYPE_CHECKING:
    from memtool.index.snapshot import Snapshot

FADED_BELOW = 0.3
OLD_AFTER = timedelta(days=180)
_EDITS_MATTER_FOR = timedelta(days=330)  # even a confidence of 1 has faded by then
_OPERATION = "consolidate"
_MERGING_OPERATIONS = (_OPERATION, "review")


@dataclass(frozen=True)
class Faded:
    id: str
    confidence: float


@dataclass(frozen=True)
class Consolidated:
    merged: tuple[Merge, ...]
    archived: tuple[Faded, ...]
    stale_rules: tuple[str, ...]  # a suggestion: a rule leaves only by a person's decision
    duplicates: tuple[Pair, ...]
    contradictions: tuple[Pair, ...]
    commit: str | None
    dry_run: bool


class _Plan:
    """It is made without the lock, which a large vault would hold for long; the write checks every file."""

    def __init__(self, ws: Workspace, snapshot: "Snapshot") -> None:
        self.ws, self.snapshot = ws, snapshot
        self.sources, self.decay = Sources(ws), Decay(ws, snapshot)
        self.changes: list[Change] = []
        self.gone: set[str] = set()  # paths

    def archive_faded(self, notes: Sequence[Note]) -> Iterator[Faded]:
        now = self.ws.clock()
        old = [n for n in notes if now - (n.created or n.changed) > OLD_AFTER and self._faded(n)]
        edited = _edits(self.ws, old) if old else {}
        for note in old:
            if faded := self._faded(note, edited.get(note.path)):
                with self._editing(note):
                    before = self.sources.data(note)
                    after = lifecycle.apply(note.path, before, "fade")
                    self._add([Change(note.path, before, after)], [note], [note])
                    yield faded

    def _faded(self, note: Note, edited: datetime | None = None) -> Faded | None:
        confidence = self.decay.confidence(note, edited)
        return Faded(note.id, confidence) if confidence is not None and confidence < FADED_BELOW else None

    def merge_duplicates(self, notes: Sequence[Note]) -> Iterator[Merge]:
        distinct = pairs.dismissed(self.ws)
        unmerged = _unmerged(self.ws, notes)
        mergeable = [note for note in notes if merging.GROWN not in note.fields and note.path not in unmerged]
        for scope in pairs.by_scope(self.ws, self.sources, mergeable):
            scope.sort(key=self._strength)
            for keeper, absorbed in merging.find_groups(self.snapshot, self.sources, scope, distinct):
                others = [note for note, _ in absorbed]
                with self._editing(keeper):
                    self._add(
                        merging.merge(self.snapshot, self.sources, keeper, others), [keeper, *others], others
                    )
                    yield from (Merge(keeper.id, note.id, similarity) for note, similarity in absorbed)

    def _strength(self, note: Note) -> tuple[bool, float, datetime]:
        """A person's words first, then the surest, then the oldest. To state no confidence is to be sure."""
        confidence = self.decay.confidence(note)
        is_agents = policy.saved_by(self.ws, note) is not None
        return is_agents, -(2 if confidence is None else confidence), note.created or note.changed

    def _add(self, planned: list[Change], touched: Sequence[Note], gone: Sequence[Note]) -> None:
        for note in touched:
            if os.path.islink(self.ws.root / note.path):
                raise MemtoolError(f"{note.path} is a link to another file")
            now = parse_note(note.path, self.sources.data(note)).note
            if any(now.text(key) != note.text(key) for key in ("confidence", "protected", "lifecycle")):
                raise ConflictError(f"{note.path} has just changed")
        self.changes += planned
        self.gone.update(note.path for note in gone)

    @contextmanager
    def _editing(self, note: Note) -> Iterator[None]:
        """One note that cannot be edited does not hold up the rest."""
        try:
            yield
        except MemtoolError as error:
            self.ws.reporter.notice(f"left {note.id} alone: {error}")

    def remaining(self, notes: Sequence[Note]) -> list[Note]:
        return [note for note in notes if note.path not in self.gone]


def consolidate(ws: Workspace, stale_rules: Callable[[Workspace], list[str]], dry_run: bool) -> Consolidated:
    plan = _Plan(ws, ws.snapshot())
    plan.snapshot.edges()  # every note's degree in one pass
    notes = pairs.living(plan.snapshot, ws.clock())
    unprotected = [n for n in notes if not plan.decay.is_protected(n) and plan.sources.is_all_visible(n)]
    archived = tuple(plan.archive_faded(plan.remaining(unprotected)))
    merged = tuple(plan.merge_duplicates(plan.remaining(unprotected)))
    reported = pairs.find_pairs(ws, plan.snapshot, plan.sources, plan.remaining(notes))
    message = f"Consolidate: merge {len(merged)}, archive {len(archived)}"
    with changes.lock(ws):
        receipt = changes.write(
            ws,
            [*plan.changes, *usage.flush(ws)],
            operation=_OPERATION if plan.changes else "usage",
            message=message if plan.changes else "Share recall counts",
            automatic=ws.actor == UPKEEP or not plan.changes,
            dry_run=dry_run,
        )
    return Consolidated(
        merged,
        archived,
        tuple(stale_rules(ws)),
        tuple(pair for pair in reported if not pair.difference),
        tuple(pair for pair in reported if pair.difference),
        receipt.commit,
        dry_run,
    )


def _unmerged(ws: Workspace, notes: Sequence[Note]) -> set[str]:
    """The paths of active notes that were once merged away. Somebody wanted them back, so they stay.

    The history tells, since every clone has it, whatever it was that reversed the merge.
    """
    repository, active, found = ws.repository, {note.path for note in notes}, set[str]()
    if len(active) < 2 or not repository.exists or not repository.status().head:
        return found
    everything = ("HEAD", *repository.pathspecs())
    operations = [f"--grep=^{commits.OPERATION}: {name}$" for name in _MERGING_OPERATIONS]
    merges = log.read(repository, "--basic-regexp", "--full-history", *operations, *everything)
    moves = log.read(repository, "--diff-filter=R", *everything)[::-1] if merges else []
    for event in merges:
        for change in (change for change in event.changes if change.action == "edited"):
            path = change.path
            for move in (move for later in moves if later.moment >= event.moment for move in later.changes):
                path = move.path if move.previous == path else path
            if path in active and path not in found:
                data = repository.run("cat-file", "blob", f"{event.commit}:{repository.prefix}{change.path}")
                if parse_note(path, data).note.text(merging.POINTER):
                    found.add(path)
    return found


def _edits(ws: Workspace, notes: Sequence[Note]) -> dict[str, datetime]:
    """When notes were last edited, by git. An editor does not renew `updated`, and a clone resets mtimes."""
    repository, found = ws.repository, dict[str, datetime]()
    if not repository.exists:  # then only the files' own times can tell
        return {note.path: datetime.fromtimestamp(max(note.modified, 0), UTC) for note in notes}
    with suppress(GitError):
        status = repository.status()
        found = {edit.path: ws.clock() for edit in status.edits if edit.committed}
        since = f"--since={(ws.clock() - _EDITS_MATTER_FOR).isoformat(timespec='seconds')}"
        for event in log.read(repository, since, "HEAD", *repository.pathspecs()) if status.head else ():
            for change in event.changes if event.operation != _OPERATION else ():
                if change.action in ("edited", "moved"):
                    found.setdefault(change.path, event.moment)
    return found
