"""`consolidate`: archive what has faded, merge what is said twice, and report what a person must judge."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import numpy as np

from memtool import policy, write
from memtool.errors import ConflictError, MemtoolError
from memtool.git import commits, log, merge_trees
from memtool.git.process import GitError
from memtool.index.snapshot import Snapshot
from memtool.learning.rules.reading import stale_rules
from memtool.notes import lifecycle
from memtool.notes.note import Note
from memtool.notes.parse import parse_note
from memtool.operations import pair_search
from memtool.operations.disputes import dismissed
from memtool.operations.merging import MERGED_FROM, MERGED_INTO, find_groups, merge
from memtool.operations.pairs import Pair
from memtool.operations.texts import NoteTexts
from memtool.recall import usage
from memtool.recall.decay import Decay
from memtool.recall.duplicates import living
from memtool.workspace import UPKEEP, Workspace
from memtool.write import Change

FADED_BELOW = 0.3
OLD_AFTER = timedelta(days=180)
_EDITS_MATTER_FOR = timedelta(days=330)  # even a confidence of 1 has faded by then
_MANY = 200  # notes
_OPERATION = "consolidate"
_MERGING_OPERATIONS = (_OPERATION, "review")


@dataclass(frozen=True)
class Merge:
    kept: str
    archived: str
    similarity: float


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


def consolidate(ws: Workspace, *, dry_run: bool = False) -> Consolidated:
    """Archive what has faded, merge duplicates and share recall counts, in one commit."""
    plan = _Plan(ws, ws.snapshot())
    archived, merged = tuple(plan.archive_faded()), tuple(plan.merge_duplicates())
    found = pair_search.open_pairs(ws, plan.snapshot, plan.texts)
    reported = [pair for pair in found if plan.gone.isdisjoint((pair.first, pair.second))]
    message = f"Consolidate: merge {len(merged)}, archive {len(archived)}"
    with write.lock(ws):
        receipt = write.save(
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


class _Plan:
    """The changes so far. Planning a large vault is slow, so it takes no lock; the write checks each file."""

    def __init__(self, ws: Workspace, snapshot: Snapshot) -> None:
        self.ws, self.snapshot = ws, snapshot
        self.texts, self.decay = NoteTexts(ws), Decay(ws, snapshot)
        self.changes: list[Change] = []
        self.gone: set[str] = set()  # ids

    def archive_faded(self) -> Iterator[Faded]:
        columns = self.snapshot.columns
        born = np.where(np.isnan(columns["created"]), columns.changed, columns["created"])
        may_fade = living(self.ws, self.snapshot) & ~np.isnan(columns["confidence"])
        may_fade &= born < (self.ws.clock() - OLD_AFTER).timestamp()
        if len(rows := columns.rows[may_fade[columns.rows]].tolist()) > _MANY:
            self.snapshot.edges()  # every note's degree in one pass
        old = self._changeable(note for note in map(columns.note, rows) if self._faded(note))
        edited = _last_edits(self.ws, old) if old else {}
        for note in old:
            if faded := self._faded(note, edited.get(note.path)):
                with self._skipping_on_error(note):
                    before = self.texts.data(note)
                    after = lifecycle.apply(note.path, before, "fade")
                    self._add([Change(note.path, before, after)], [note], [note])
                    yield faded

    def _faded(self, note: Note, edited: datetime | None = None) -> Faded | None:
        confidence = self.decay.confidence(note, edited)
        return Faded(note.id, confidence) if confidence is not None and confidence < FADED_BELOW else None

    def merge_duplicates(self) -> Iterator[Merge]:
        twins = pair_search.survey(self.ws, self.snapshot, self.texts).twins
        groups = [self._changeable(map(self.snapshot.find, sorted(ids))) for ids in twins]
        distinct = dismissed(self.ws)
        unmerged = _unmerged(self.ws, [note for group in groups for note in group])
        for group in groups:
            mergeable = [
                note for note in group if MERGED_FROM not in note.fields and note.path not in unmerged
            ]
            mergeable.sort(key=self._strength)
            for keeper, absorbed in find_groups(self.snapshot, self.texts, mergeable, distinct):
                others = [note for note, _ in absorbed]
                with self._skipping_on_error(keeper):
                    self._add(merge(self.snapshot, self.texts, keeper, others), [keeper, *others], others)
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
            now = parse_note(note.path, self.texts.data(note)).note
            if any(now.text(key) != note.text(key) for key in ("confidence", "protected", "lifecycle")):
                raise ConflictError(f"{note.path} has just changed")
        self.changes += planned
        self.gone.update(note.id for note in gone)

    @contextmanager
    def _skipping_on_error(self, note: Note) -> Iterator[None]:
        """One note that cannot be edited does not hold up the rest."""
        try:
            yield
        except MemtoolError as error:
            self.ws.reporter.notice(f"left {note.id} alone: {error}")

    def _changeable(self, notes: Iterable[Note]) -> list[Note]:
        return [
            note
            for note in notes
            if note.id not in self.gone
            and not self.decay.is_protected(note)
            and self.texts.is_all_visible(note)
            and not merge_trees.parse_copy_name(note.path)
        ]


def _unmerged(ws: Workspace, notes: Sequence[Note]) -> set[str]:
    """The paths of active notes that were once merged away. Somebody wanted them back, so they stay.

    They are found in git's history, which every clone has, however the merge was reversed.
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
                if parse_note(path, data).note.text(MERGED_INTO):
                    found.add(path)
    return found


def _last_edits(ws: Workspace, notes: Sequence[Note]) -> dict[str, datetime]:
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
