"""Pairs of notes in one scope that say much the same, or that may contradict each other."""

import json
import os
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

import numpy as np
from numpy.typing import NDArray

from memtool import policy
from memtool.git import merge_trees
from memtool.index.snapshot import Snapshot
from memtool.notes.likeness import CLOSE_IN_MEANING, compare, disagreement, overlap
from memtool.notes.note import JOURNAL, Note
from memtool.operations.edges import kind_of
from memtool.operations.texts import NoteTexts
from memtool.workspace import Workspace
from memtool.write import Change

Vectors = NDArray[np.float32]
DISTINCT = ".memtool/distinct"
# These have a life cycle of their own.
MANAGED_TYPES = (JOURNAL, "rule", "correction", "persona")
_HASHING_ERROR = 0.15
# Static vectors find any two notes of one project close, and any two in a script that the model cannot read.
_SOME_WORDS = 1 / 3
_MOST_WORDS = 0.7
_LONG = 60  # words; the mean vectors of long texts on one subject are all alike

# The search for near vectors.
_NEIGHBOURS = 2
_BLOCK = 2**22  # similarities held at once
_EXACT_UP_TO = 12_000
_CELL = 500  # vectors to a centre
_CELLS_EACH = 3
_HASHED_WIDTH = 256
_ROUNDING = 1e-4


@dataclass(frozen=True)
class Pair:
    id: str  # as `review` knows it; it changes when either text does
    first: str  # the note that a merge would keep, or the newer side of a contradiction
    second: str
    similarity: float
    difference: str  # where they may contradict each other; empty for duplicates


def find_pairs(ws: Workspace, snapshot: Snapshot, texts: NoteTexts, notes: Iterable[Note]) -> list[Pair]:
    """The most similar first, without those that a person has said are distinct."""
    known, groups, found = dismissed(ws), by_scope(ws, texts, notes), []
    for done, group in enumerate(groups, 1):
        found += [describe(texts, *similar) for similar in _similar(snapshot, texts, group)]
        ws.reporter.progress("Comparing notes", done, len(groups))
    return sorted((pair for pair in found if pair.id not in known), key=lambda p: (-p.similarity, p.id))


def active_memories(snapshot: Snapshot, now: datetime) -> list[Note]:
    """The notes that upkeep looks after: active memories, and nothing of the library."""
    rows = snapshot.columns.rows
    return [
        note
        for note in map(snapshot.columns.note, rows[snapshot.memories[rows]].tolist())
        if note.lifecycle == "active"
        and note.type not in MANAGED_TYPES
        and not ((expires := note.expires) and expires <= now)
        and not (".clash-" in note.path and merge_trees.parse_copy_name(note.path))
    ]


def by_scope(ws: Workspace, texts: NoteTexts, notes: Iterable[Note]) -> list[list[Note]]:
    """The groups within which notes are compared. Private ones stay apart, since a merge copies text."""
    ordered = sorted(filter(texts.is_all_visible, notes), key=lambda note: note.id)
    scopes = defaultdict(list)
    private = policy.private_paths(ws, [note.path for note in ordered])
    for note in ordered:
        scopes[note.scope, note.private or note.path in private].append(note)
    return [group for group in scopes.values() if len(group) > 1]


def describe(texts: NoteTexts, one: Note, other: Note, similarity: float) -> Pair:
    if disagreement(texts.wording(one), texts.wording(other)):
        first, second = sorted((one, other), key=lambda note: (note.changed, note.id), reverse=True)
        difference = disagreement(texts.wording(first), texts.wording(second))
    else:
        (first, second), difference = sorted((one, other), key=_standing), ""
    return Pair(pair_id(texts, one, other), first.id, second.id, round(min(similarity, 1), 3), difference)


def similarity(snapshot: Snapshot, texts: NoteTexts, one: Note, other: Note) -> float:
    if (vectors := snapshot.vectors([one, other])) is None:
        return overlap(texts.wording(one), texts.wording(other))
    return float(vectors[0] @ vectors[1])


def pair_id(texts: NoteTexts, one: Note, other: Note) -> str:
    return "-".join(sorted((texts.mark(one), texts.mark(other))))


def dismissed(ws: Workspace) -> set[str]:
    try:
        return {name.removesuffix(".json") for name in os.listdir(ws.root / DISTINCT)}
    except OSError:
        return set()


def dismissal(ws: Workspace, texts: NoteTexts, one: Note, other: Note) -> list[Change]:
    """Remember that two notes are distinct, in a file that any machine would write in the same way."""
    path = f"{DISTINCT}/{pair_id(texts, one, other)}.json"
    record = json.dumps({"notes": sorted((one.id, other.id))}) + "\n"
    return [] if os.path.lexists(ws.root / path) else [Change(path, None, record.encode())]


def _similar(
    snapshot: Snapshot, texts: NoteTexts, notes: Sequence[Note]
) -> Iterator[tuple[Note, Note, float]]:
    vectors = snapshot.vectors(notes)
    by_words = vectors is None
    if vectors is None:
        vectors = _word_vectors((texts.wording(note).terms for note in notes), len(notes))
    least = CLOSE_IN_MEANING - _HASHING_ERROR * by_words
    for (one, other), cosine in near_pairs(vectors, least).items():
        mine, theirs = texts.wording(notes[one]), texts.wording(notes[other])
        needs_words = by_words or max(len(mine.keys), len(theirs.keys)) > _LONG
        needs_words = needs_words or _are_meant_apart(snapshot, notes[one], notes[other])
        shared, needed = overlap(mine, theirs), _MOST_WORDS if needs_words else _SOME_WORDS
        if not mine.text_words or not theirs.text_words or shared < needed:
            continue
        if compare(mine, theirs, None if by_words else cosine).verdict != "different":
            yield notes[one], notes[other], shared if by_words else cosine


def _are_meant_apart(snapshot: Snapshot, one: Note, other: Note) -> bool:
    """It takes more than a shared subject to report linked notes, or a procedure beside a log."""
    kinds = {kind_of(one.type), kind_of(other.type)}
    if len(kinds) == 2 and kinds.isdisjoint(("note", "rule")):
        return True
    edges = (*snapshot.edges_from(one), *snapshot.edges_from(other))
    return any(edge.target in (one.id, other.id) for edge in edges)


def _standing(note: Note) -> tuple[bool, float, datetime, str]:
    """A person's own note, which states no confidence, outranks any that does."""
    return not note.protected, -(2 if note.confidence is None else note.confidence), note.changed, note.id


def _word_vectors(vocabularies: Iterable[Iterable[str]], count: int) -> Vectors:
    """Unit vectors whose products estimate the cosine of the vocabularies, for when there is no model."""
    vectors = np.zeros((count, _HASHED_WIDTH), np.float32)
    for row, words in zip(vectors, vocabularies, strict=True):
        codes = np.array([zlib.crc32(word.encode(errors="replace")) for word in words], np.int64)
        row[:] = np.bincount(codes % _HASHED_WIDTH, (codes >> 16) % 2 * 2 - 1, _HASHED_WIDTH)
    return _unit(vectors)


def near_pairs(vectors: Vectors, least: float) -> dict[tuple[int, int], float]:
    """Rows, the lower first, that are among each other's nearest and at least this similar."""
    best: dict[int, dict[int, float]] = {}
    for rows in _cells(vectors):
        for one, other, similarity in _search(vectors[rows], least):
            best.setdefault(int(rows[one]), {})[int(rows[other])] = similarity
    return {
        (min(one, other), max(one, other)): found[other]
        for one, found in best.items()
        for other in sorted(found, key=found.__getitem__, reverse=True)[:_NEIGHBOURS]
    }


def rows_with_neighbours(vectors: Vectors, least: float) -> Sequence[int]:
    """The rows that have a neighbour this similar; all rows, if there are too many to search exactly."""
    if len(vectors) > _EXACT_UP_TO:
        return range(len(vectors))
    return sorted({row for row, _, _ in _search(vectors, least - _ROUNDING)})


def _search(vectors: Vectors, least: float) -> Iterator[tuple[int, int, float]]:
    for start, block in _products(vectors, vectors):
        rows = np.arange(len(block))
        block[rows, rows + start] = -1
        for _ in range(_NEIGHBOURS):
            nearest = block.argmax(axis=1)
            similarities = block[rows, nearest]
            if not (found := np.flatnonzero(similarities >= least)).size:
                break
            yield from zip(
                (found + start).tolist(), nearest[found].tolist(), similarities[found].tolist(), strict=True
            )
            block[rows, nearest] = -1


def _products(vectors: Vectors, others: Vectors) -> Iterator[tuple[int, Vectors]]:
    step = max(1, _BLOCK // len(others))
    for start in range(0, len(vectors), step):
        yield start, vectors[start : start + step] @ others.T


def _cells(vectors: Vectors) -> Sequence[NDArray[np.intp]]:
    """Overlapping groups of rows to search within. Near neighbours almost always share one."""
    if len(vectors) <= _EXACT_UP_TO:
        return [np.arange(len(vectors))]
    centres = _unit(vectors[::_CELL] - vectors.mean(axis=0))  # or all would gather at the most average
    closest = np.concatenate(
        [
            np.argpartition(block - vectors.mean(axis=0) @ centres.T, -_CELLS_EACH)[:, -_CELLS_EACH:].copy()
            for _, block in _products(vectors, centres)
        ]
    )
    cells = (np.flatnonzero((closest == cell).any(axis=1)) for cell in range(len(centres)))
    return [rows for rows in cells if len(rows) > 1]


def _unit(vectors: Vectors) -> Vectors:
    vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-9)
    return vectors
