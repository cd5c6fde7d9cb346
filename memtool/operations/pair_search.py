"""Finding the pairs of memories in one folder that say much the same, or may contradict each other.

Any two notes of one project are close, and so are any two on one template. So a pair must stand out from
the other neighbours of both its notes. What was found is cached, and only what changed is looked at again.
"""

import io
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import astuple, dataclass
from functools import partial
from typing import Any
from zipfile import BadZipFile

import numpy as np

from memtool import files, policy
from memtool.errors import ModelError
from memtool.git import merge_trees
from memtool.index.batch import AGENTS, PEOPLE, Array, label, offsets_of, positions, spans
from memtool.index.snapshot import Snapshot
from memtool.models.folders import unit_rows
from memtool.models.static import StaticModel
from memtool.notes import likeness
from memtool.notes.note import Note
from memtool.operations.disputes import disagreements, dismissed
from memtool.operations.edges import kind_of
from memtool.operations.pairs import Pair, describe, similarity
from memtool.operations.texts import NoteTexts
from memtool.recall import vectors
from memtool.recall.duplicates import living, wording
from memtool.recall.neighbours import Neighbours, updated
from memtool.workspace import Workspace

_VERSION = 2  # of the cache; raise it when the judgement changes
# By what the vectors are made of: the least cosine of a pair, and what it must keep once that share of its
# notes' usual cosine with a neighbour is taken off.
_CUTS = {"both": (0.68, 0.6, 0.372), "static": (0.80, 0.5, 0.455), "words": (0.55, 1.0, 0.15)}
_LEAST_LEAD = 0.06  # over the usual cosine, however high that is
_PAIRED = 2  # of a note's neighbours; the rest say what is usual
_MAYBE_SAME = 0.75  # a cosine that the same claim always has
_SOME_WORDS, _MOST_WORDS = 0.1, 0.7  # overlaps
_LONG = 70  # words; the vectors of long texts on one subject are all alike
_NEWEST = 100  # memories that are also checked by their words, as when they were saved
_WAITED_FOR = 300  # passages; if more lack the encoder's vector, the static model's must do
_HASHED_WIDTH = 256


@dataclass(frozen=True)
class Survey:
    state: int  # stands for the memories and settings that it is of
    basis: str  # a key of _CUTS
    judged: dict[str, Pair | None]  # by the two notes' keys
    twins: list[list[str]]  # the ids of notes that may make the very same claim


def open_pairs(ws: Workspace, snapshot: Snapshot, texts: NoteTexts) -> list[Pair]:
    """The most similar first, without those that a person has said are distinct."""
    known = dismissed(ws)
    found = (pair for pair in survey(ws, snapshot, texts).judged.values() if pair and pair.id not in known)
    return sorted(found, key=lambda pair: (-pair.similarity, pair.id))


def survey(ws: Workspace, snapshot: Snapshot, texts: NoteTexts) -> Survey:
    """All pairs, from the cache if no memory has changed."""
    rows, keys, groups = _compared(ws, snapshot)
    model = snapshot.model.name if isinstance(snapshot.model, StaticModel) else ""
    models = label(model, ws.settings.encoder, str(_VERSION))
    state = label(str(models), str(zlib.crc32(keys.tobytes())), str(int(keys.sum())))
    file = ws.cache / f"pairs-{'agents' if policy.is_agent(ws) else 'people'}.json"
    old = files.read_json(file, _read_survey)
    if old and old.state == state and old.basis == "both":
        return old
    basis = _basis(ws, snapshot, rows) if model else "words"
    if old and (old.state, old.basis) == (state, basis):
        return old

    known, claims = Neighbours.blank(keys[:0]), np.zeros(len(keys), "u8")
    with (
        suppress(OSError, ValueError, KeyError, EOFError, BadZipFile),
        np.load(file.with_suffix(".npz")) as kept,
    ):
        if kept["of"] == label(str(models), basis):
            known = Neighbours(kept["keys"], kept["near"], kept["cosines"])
            claims = np.append(kept["claims"], np.uint64(0))[positions(known.keys, keys)]
    found = Neighbours.blank(keys)
    for done, group in enumerate(groups, 1):
        own = updated(known, keys[group], partial(_vectors, ws, snapshot, rows[group], basis))
        found.near[group], found.cosines[group] = own.near, own.cosines
        ws.reporter.progress("Comparing notes", done, len(groups))

    def note(at: int) -> Note:
        return snapshot.columns.note(int(rows[at]))

    for at in np.flatnonzero((found.cosines[:, 0] >= _MAYBE_SAME) & (claims == 0)).tolist():
        claims[at] = label(*likeness.claim(texts.wording(note(at))))
    twins = [same for group in groups for same in _repeated(group, claims)]
    sure = {(min(a, b), max(a, b)) for a, b in _by_words(ws, snapshot, rows, groups, twins)}
    earlier, judged = old.judged if old and len(known.keys) else {}, {}
    for one, other in sorted(sure | set(_standing_out(found, basis))):
        name, is_sure = f"{keys[one]:x}-{keys[other]:x}", (one, other) in sure
        if name in earlier and (earlier[name] or not is_sure):
            judged[name] = earlier[name]
        else:
            judged[name] = _judged(snapshot, texts, note(one), note(other), basis, is_sure)
    result = Survey(state, basis, judged, [[note(at).id for at in same] for same in twins])
    with suppress(OSError):  # it is only a cache
        arrays = io.BytesIO()
        np.savez(arrays, of=label(str(models), basis), claims=claims, **vars(found))
        files.write_json(file, astuple(result))
        files.write_atomically(file.with_suffix(".npz"), arrays.getvalue(), 0o600)
    return result


def _read_survey(saved: list[Any]) -> Survey:
    state, basis, judged, twins = saved
    return Survey(state, basis, {name: pair and Pair(*pair) for name, pair in judged.items()}, twins)


def _compared(ws: Workspace, snapshot: Snapshot) -> tuple[Array, Array, list[Array]]:
    """The memories' rows, their keys in order, and the groups of their places that are compared.

    Private notes stay apart, since a merge copies text. An agent's pairs are of notes that it sees whole.
    """
    columns, chosen = snapshot.columns, living(ws, snapshot)
    if policy.is_agent(ws):
        chosen &= columns["audience"] == PEOPLE | AGENTS
    rows = np.flatnonzero(chosen)
    paths = [columns.paths[file] for file in columns.file_of[rows].tolist()]
    private = policy.private_paths(ws, paths)
    is_private = columns["private"][rows] | np.array([path in private for path in paths], bool)
    names = np.array([zlib.crc32(path.encode(errors="replace")) for path in paths], "u8")
    keys = snapshot.manifest.files["digest"][columns.file_of[rows]].astype("u8") + 2 * names + is_private
    folders = np.zeros(len(columns.paths), "i8")
    for number, (_, own) in enumerate(columns.folders()):
        folders[own] = number
    scopes = 2 * folders[columns.file_of[rows]] + is_private
    kept = np.flatnonzero([not (".clash-" in path and merge_trees.parse_copy_name(path)) for path in paths])
    kept = kept[np.argsort(keys[kept])]
    order = np.argsort(scopes[kept], kind="stable")
    groups = np.split(order, np.flatnonzero(np.diff(scopes[kept][order])) + 1)
    return rows[kept], keys[kept], [group for group in groups if len(group) > 1]


def _basis(ws: Workspace, snapshot: Snapshot, rows: Array) -> str:
    """Whether the encoder's vectors can join the static model's. A few that are missing are made now."""
    columns = snapshot.columns
    with suppress(ModelError):
        if encoder := ws.encoder():
            passages = spans(columns.first_passage[rows], columns["passages"][rows])
            missing = passages[vectors.places(ws, snapshot, encoder)[passages] < 0]
            if len(missing) <= _WAITED_FOR:
                vectors.encode(ws, snapshot, encoder, missing)
                return "both"
    return "static"


def _vectors(ws: Workspace, snapshot: Snapshot, rows: Array, basis: str) -> Array:
    """A unit vector for each note. Two models' are joined, so that a product is the mean of their cosines."""
    columns = snapshot.columns
    if basis == "words":
        notes = map(columns.note, rows.tolist())
        return _word_vectors((wording(note, snapshot.text(note)).terms for note in notes), len(rows))
    counts = columns["passages"][rows]
    passages = spans(columns.first_passage[rows], counts)
    order = np.argsort(passages)
    static = np.concatenate([segment.vectors[own] for _, segment, own in columns.by_segment(passages[order])])
    parts = [static[np.argsort(order)]]
    if basis == "both" and (encoder := ws.encoder()):
        places = vectors.places(ws, snapshot, encoder)[passages]
        parts.append(vectors.store(ws, encoder).vectors[places])
    if len(passages) > len(rows):
        parts = [np.add.reduceat(part, offsets_of(counts)[:-1], dtype="f4") for part in parts]
    return unit_rows(np.hstack([unit_rows(part.astype("f4", copy=False)) for part in parts]))


def _standing_out(found: Neighbours, basis: str) -> Iterator[tuple[int, int]]:
    least, share, margin = _CUTS[basis]
    usual = found.cosines[:, _PAIRED:].mean(axis=1)
    ones, ranks = np.nonzero(found.cosines[:, :_PAIRED] >= least)
    others = positions(found.keys, found.near[ones, ranks])
    cosines, around = found.cosines[ones, ranks], (usual[ones] + usual[others]) / 2
    kept = (cosines - share * around >= margin) & (cosines - around >= _LEAST_LEAD)
    return zip(np.minimum(ones, others)[kept].tolist(), np.maximum(ones, others)[kept].tolist(), strict=True)


def _repeated(group: Array, claims: Array) -> list[list[int]]:
    places = defaultdict(list)
    for at in group[claims[group] > 0].tolist():
        places[claims[at]].append(at)
    return [same for same in places.values() if len(same) > 1]


def _by_words(
    ws: Workspace, snapshot: Snapshot, rows: Array, groups: list[Array], twins: list[list[int]]
) -> Iterator[tuple[int, int]]:
    """Pairs that need not stand out: one claim made twice, and a change of mind in the newest memories."""
    for same in twins:
        yield from ((one, other) for at, other in enumerate(same) for one in same[: min(at, _PAIRED)])
    columns = snapshot.columns
    place, group_of = np.full(len(columns.live), -1), np.full(len(rows) + 1, -1)
    place[rows] = np.arange(len(rows))
    for number, group in enumerate(groups):
        group_of[group] = number
    for one in np.argsort(-columns.changed[rows], kind="stable")[:_NEWEST].tolist():
        for note, _ in disagreements(ws, snapshot, columns.note(int(rows[one]))):
            if group_of[one] == group_of[other := int(place[snapshot.row(note.id)])] >= 0:
                yield one, other


def _judged(
    snapshot: Snapshot, texts: NoteTexts, one: Note, other: Note, basis: str, is_sure: bool
) -> Pair | None:
    mine, theirs = texts.wording(one), texts.wording(other)
    needs_words = max(len(mine.keys), len(theirs.keys)) > _LONG or _are_meant_apart(snapshot, one, other)
    needs_words = needs_words or not all(map(_is_latin, (mine.text, theirs.text)))
    needed = _MOST_WORDS if needs_words else _CUTS["words"][0] if basis == "words" else _SOME_WORDS
    if likeness.are_apart(mine, theirs) or not (is_sure or likeness.overlap(mine, theirs) >= needed):
        return None
    return describe(texts, one, other, similarity(snapshot, texts, one, other))


def _is_latin(text: str) -> bool:
    """An English model finds any two texts in another script alike."""
    return 2 * len(text.encode("ascii", "ignore")) > len(text)


def _are_meant_apart(snapshot: Snapshot, one: Note, other: Note) -> bool:
    """It takes more than a shared subject to report linked notes, or a procedure beside a log."""
    kinds = {kind_of(one.type), kind_of(other.type)}
    if len(kinds) == 2 and kinds.isdisjoint(("note", "rule")):
        return True
    edges = (*snapshot.edges_from(one), *snapshot.edges_from(other))
    return any(edge.target in (one.id, other.id) for edge in edges)


def _word_vectors(vocabularies: Iterable[Iterable[str]], count: int) -> Array:
    """Unit vectors whose products estimate the cosine of the vocabularies, for when there is no model."""
    found = np.zeros((count, _HASHED_WIDTH), np.float32)
    for row, words in zip(found, vocabularies, strict=True):
        codes = np.array([zlib.crc32(word.encode(errors="replace")) for word in words], np.int64)
        row[:] = np.bincount(codes % _HASHED_WIDTH, (codes >> 16) % 2 * 2 - 1, _HASHED_WIDTH)
    return unit_rows(found)
