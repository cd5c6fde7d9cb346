"""Indexed notes as columns of arrays, which can be cut and joined without parsing anything again."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from memtool.text import short_hash

Array = NDArray[Any]

PEOPLE, AGENTS = 1, 2  # the bits of `audience`

# A row for each note and journal entry. Times are epoch seconds, and NaN is "not given".
NOTE_ROW = np.dtype(
    [
        ("passages", "i4"),
        ("lifecycle", "i1"),  # its place in LIFECYCLES
        ("raw", "?"),  # a journal entry
        ("audience", "i1"),  # A file with parts that agents may not see has a second set of rows for them.
        ("withheld", "?"),  # `policy.is_withheld`
        ("private", "?"),  # by its header
        ("memory", "i1"),  # `Note.memory`, with -1 for None
        ("unmarked", "?"),
        ("created", "f8"),
        ("updated", "f8"),
        ("expires", "f8"),
        ("confidence", "f4"),
        ("importance", "f4"),
        ("name", "u8"),  # the label by which links name it
    ]
)
PASSAGE_ROW = np.dtype([("line", "i4"), ("length", "i4"), ("key", "u8")])  # `key` finds its encoder's vector
NOTE_LISTS = ("records", "labels", "links")
PASSAGE_LISTS = ("texts", "terms", "tokens")


def label(*parts: str) -> int:
    """A number that stands for something a note can be looked up by, such as ("tag", "ops")."""
    return int(short_hash("\0".join(parts)), 16)


def spans(starts: Array, lengths: Array) -> Array:
    """The ranges `start..start + length`, one after another."""
    ends = np.cumsum(lengths)
    joined: Array = np.repeat(starts - ends + lengths, lengths) + np.arange(ends[-1] if len(ends) else 0)
    return joined


def offsets_of(lengths: Array | Sequence[int]) -> Array:
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def positions(keys: Array, wanted: Array) -> Array:
    """Where each wanted key is among sorted keys, or -1."""
    found = np.full(wanted.size, -1)
    if len(keys):
        order = np.argsort(wanted, axis=None)  # In order, many keys are found several times faster.
        keys, ordered = np.ascontiguousarray(keys), wanted.ravel()[order]
        at = np.minimum(np.searchsorted(keys, ordered), len(keys) - 1)
        found[order] = np.where(keys[at] == ordered, at, -1)
    return found.reshape(wanted.shape)


def tally(firsts: Array, seconds: Array) -> tuple[Array, Array, Array]:
    """The distinct pairs of numbers in order, as two arrays, and how often each pair occurs."""
    pairs = firsts.astype("i8")
    pairs <<= 32
    pairs |= seconds
    distinct, counts = np.unique(pairs, return_counts=True)
    return (distinct >> 32).astype("i4"), distinct.astype("i4"), counts.astype("i4")


@dataclass(frozen=True)
class Lists:
    """A list for each row, all in one array."""

    offsets: Array
    values: Array

    @classmethod
    def of(cls, rows: Sequence[Sequence[int]], dtype: str) -> "Lists":
        return cls(offsets_of([len(row) for row in rows]), np.fromiter(chain.from_iterable(rows), dtype))

    @classmethod
    def of_texts(cls, texts: Sequence[str]) -> "Lists":
        rows = [text.encode(errors="replace") for text in texts]
        return cls(offsets_of([len(row) for row in rows]), np.frombuffer(b"".join(rows), "u1"))

    @classmethod
    def joined(cls, parts: Sequence["Lists"]) -> "Lists":
        if len(parts) == 1:
            return parts[0]
        lengths = np.concatenate([part.lengths for part in parts])
        return cls(offsets_of(lengths), np.concatenate([part.values for part in parts]))

    @property
    def lengths(self) -> Array:
        lengths: Array = self.offsets[1:] - self.offsets[:-1]
        return lengths

    @property
    def owners(self) -> Array:
        """The row of each value."""
        return np.repeat(np.arange(len(self.offsets) - 1, dtype="i4"), self.lengths)

    def row(self, row: int) -> Array:
        return self.values[self.offsets[row] : self.offsets[row + 1]]

    def text(self, row: int) -> str:
        return self.row(row).tobytes().decode()

    def take(self, rows: Array) -> "Lists":
        starts = self.offsets[rows]
        lengths = self.offsets[rows + 1] - starts
        return Lists(offsets_of(lengths), self.values[spans(starts, lengths)])

    def keep(self, mask: Array) -> "Lists":
        return Lists(offsets_of(self.lengths[mask]), self.values[np.repeat(mask, self.lengths)])


@dataclass(frozen=True)
class Batch:
    """`lists` holds, for each note: its record as JSON, its labels, and the labels of its links' targets.

    For each passage: its heading and text, its terms in order as places in `vocabulary`, and the
    model's distinct tokens.
    """

    notes: Array
    passages: Array
    vectors: Array
    lists: dict[str, Lists]
    vocabulary: list[str]


def merge(parts: Sequence[tuple[Batch, Array]]) -> Batch:
    """One batch from the notes that each part's mask keeps, in their order."""
    numbers: dict[str, int] = {}
    kept = []
    for batch, notes in parts:
        passages = np.repeat(notes, batch.notes["passages"])
        lists = {
            name: rows.keep(notes if name in NOTE_LISTS else passages) for name, rows in batch.lists.items()
        }
        terms = lists["terms"]
        used = np.flatnonzero(np.bincount(terms.values, minlength=1))
        renumbered = np.zeros(len(batch.vocabulary), "i4")
        renumbered[used] = [numbers.setdefault(batch.vocabulary[old], len(numbers)) for old in used.tolist()]
        lists["terms"] = Lists(terms.offsets, renumbered[terms.values])
        kept.append(Batch(batch.notes[notes], batch.passages[passages], batch.vectors[passages], lists, []))
    return Batch(
        np.concatenate([batch.notes for batch in kept]),
        np.concatenate([batch.passages for batch in kept]),
        np.concatenate([batch.vectors for batch in kept if len(batch.vectors)] or [kept[0].vectors]),
        {name: Lists.joined([batch.lists[name] for batch in kept]) for name in kept[0].lists},
        list(numbers),
    )
