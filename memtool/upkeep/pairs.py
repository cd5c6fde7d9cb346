"""Pairs of notes in one scope that say much the same, or that may contradict each other."""

import json
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING

from memtool import policy
from memtool.changes import Change
from memtool.history import copies
from memtool.notes.likeness import CLOSE_IN_MEANING, compare, disagreement, overlap
from memtool.notes.note import JOURNAL, Note
from memtool.upkeep import nearest
from memtool.upkeep.edges import kind_of
from memtool.upkeep.sources import Sources
from memtool.workspace import Workspace

if TYPE_CHECKING:
    from memtool.index.snapshot import Snapshot

DISTINCT = ".memtool/distinct"
# These have a life cycle of their own.
MANAGED_TYPES = (JOURNAL, "rule", "correction", "persona")
_HASHING_ERROR = 0.15
# Static vectors find any two notes of one project close, and any two in a script that the model cannot read.
_SOME_WORDS = 1 / 3
_MOST_WORDS = 0.7
_LONG = 60  # words; the mean vectors of long texts on one subject are all alike


@dataclass(frozen=True)
class Pair:
    id: str  # as `review` knows it; it changes when either text does
    first: str  # the note that a merge would keep, or the newer side of a contradiction
    second: str
    similarity: float
    difference: str  # where they may contradict each other; empty for duplicates


def living(snapshot: "Snapshot", now: datetime) -> list[Note]:
    """The notes that upkeep looks after: active memories, and nothing of the library."""
    rows = snapshot.columns.rows
    return [
        note
        for note in map(snapshot.columns.note, rows[snapshot.memories[rows]].tolist())
        if note.lifecycle == "active"
        and note.type not in MANAGED_TYPES
        and not ((expires := note.expires) and expires <= now)
        and not (".clash-" in note.path and copies.original(note.path))
    ]


def by_scope(ws: Workspace, sources: Sources, notes: Iterable[Note]) -> list[list[Note]]:
    """The groups within which notes are compared. Private ones stay apart, since a merge copies text."""
    ordered = sorted(filter(sources.is_all_visible, notes), key=lambda note: note.id)
    scopes = defaultdict(list)
    private = policy.private_paths(ws, [note.path for note in ordered])
    for note in ordered:
        scopes[note.scope, note.private or note.path in private].append(note)
    return [group for group in scopes.values() if len(group) > 1]


def find_pairs(ws: Workspace, snapshot: "Snapshot", sources: Sources, notes: Iterable[Note]) -> list[Pair]:
    """The most similar first, without those that a person has said are distinct."""
    known, groups, found = dismissed(ws), by_scope(ws, sources, notes), []
    for done, group in enumerate(groups, 1):
        found += [describe(sources, *similar) for similar in _similar(snapshot, sources, group)]
        ws.reporter.progress("Comparing notes", done, len(groups))
    return sorted((pair for pair in found if pair.id not in known), key=lambda p: (-p.similarity, p.id))


def _similar(
    snapshot: "Snapshot", sources: Sources, notes: Sequence[Note]
) -> Iterator[tuple[Note, Note, float]]:
    vectors = snapshot.vectors(notes)
    by_words = vectors is None
    if vectors is None:
        vectors = nearest.hashed((sources.wording(note).terms for note in notes), len(notes))
    least = CLOSE_IN_MEANING - _HASHING_ERROR * by_words
    for (one, other), cosine in nearest.near_pairs(vectors, least).items():
        mine, theirs = sources.wording(notes[one]), sources.wording(notes[other])
        needs_words = by_words or max(len(mine.keys), len(theirs.keys)) > _LONG
        needs_words = needs_words or _are_meant_apart(snapshot, notes[one], notes[other])
        shared, needed = overlap(mine, theirs), _MOST_WORDS if needs_words else _SOME_WORDS
        if not mine.text_words or not theirs.text_words or shared < needed:
            continue
        if compare(mine, theirs, None if by_words else cosine).verdict != "different":
            yield notes[one], notes[other], shared if by_words else cosine


def _are_meant_apart(snapshot: "Snapshot", one: Note, other: Note) -> bool:
    """It takes more than a shared subject to report linked notes, or a procedure beside a log."""
    kinds = {kind_of(one.type), kind_of(other.type)}
    if len(kinds) == 2 and kinds.isdisjoint(("note", "rule")):
        return True
    edges = (*snapshot.edges_from(one), *snapshot.edges_from(other))
    return any(edge.target in (one.id, other.id) for edge in edges)


def similarity(snapshot: "Snapshot", sources: Sources, one: Note, other: Note) -> float:
    if (vectors := snapshot.vectors([one, other])) is None:
        return overlap(sources.wording(one), sources.wording(other))
    return float(vectors[0] @ vectors[1])


def describe(sources: Sources, one: Note, other: Note, similarity: float) -> Pair:
    if disagreement(sources.wording(one), sources.wording(other)):
        first, second = sorted((one, other), key=lambda note: (note.changed, note.id), reverse=True)
        difference = disagreement(sources.wording(first), sources.wording(second))
    else:
        (first, second), difference = sorted((one, other), key=_standing), ""
    return Pair(pair_id(sources, one, other), first.id, second.id, round(min(similarity, 1), 3), difference)


def _standing(note: Note) -> tuple[bool, float, datetime, str]:
    """A person's own note, which states no confidence, outranks any that does."""
    return not note.protected, -(2 if note.confidence is None else note.confidence), note.changed, note.id


def pair_id(sources: Sources, one: Note, other: Note) -> str:
    return "-".join(sorted((sources.mark(one), sources.mark(other))))


def dismissed(ws: Workspace) -> set[str]:
    try:
        return {name.removesuffix(".json") for name in os.listdir(ws.root / DISTINCT)}
    except OSError:
        return set()


def dismissal(ws: Workspace, sources: Sources, one: Note, other: Note) -> list[Change]:
    """Remember that two notes are distinct, in a file that any machine would write in the same way."""
    path = f"{DISTINCT}/{pair_id(sources, one, other)}.json"
    record = json.dumps({"notes": sorted((one.id, other.id))}) + "\n"
    return [] if os.path.lexists(ws.root / path) else [Change(path, None, record.encode())]
