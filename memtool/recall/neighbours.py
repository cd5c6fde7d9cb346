"""Each vector's nearest others, found once and then kept up to date at the cost of what changed."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from memtool.index.batch import Array, positions
from memtool.models.folders import unit_rows

NEIGHBOURS = 6
_BLOCK = 2**22  # cosines held at once
_EXACT_UP_TO = 12_000
_CELL = 500  # vectors to a centre
_CELLS_EACH = 5


@dataclass(frozen=True)
class Neighbours:
    """A row for each item. Its key, which is never 0, changes whenever its vector does."""

    keys: Array  # sorted
    near: Array  # the keys of its nearest, best first; 0 where there are too few
    cosines: Array

    @classmethod
    def blank(cls, keys: Array) -> "Neighbours":
        shape = len(keys), NEIGHBOURS
        return cls(keys, np.zeros(shape, "u8"), np.zeros(shape, "f4"))


def updated(old: Neighbours, keys: Array, make_vectors: Callable[[], Array]) -> Neighbours:
    """The neighbours among the items with these sorted keys. `old` may be of any earlier items, or none."""
    found, earlier = Neighbours.blank(keys), positions(old.keys, keys)
    is_new = earlier < 0
    found.near[~is_new], found.cosines[~is_new] = old.near[earlier[~is_new]], old.cosines[earlier[~is_new]]
    stale = is_new | ((found.near > 0) & (positions(keys, found.near) < 0)).any(axis=1)
    if not stale.any():
        return found
    vectors = make_vectors()
    if not stale.all():
        for _, block in _products(vectors[is_new], vectors):
            stale |= block.max(axis=0) > found.cosines[:, -1]
    for asking, among in _cells(vectors, np.flatnonzero(stale)):
        for start, block in _products(
            vectors[asking], vectors if len(among) == len(keys) else vectors[among]
        ):
            own, lines = asking[start : start + len(block)], np.arange(len(block))
            block[lines, np.searchsorted(among, own)] = 0
            for rank in range(NEIGHBOURS):
                best = block.argmax(axis=1)
                cosines = np.maximum(block[lines, best], 0)
                found.near[own, rank], found.cosines[own, rank] = keys[among[best]] * (cosines > 0), cosines
                block[lines, best] = 0
    return found


def _products(vectors: Array, others: Array) -> Iterator[tuple[int, Array]]:
    step = max(1, _BLOCK // len(others))
    for start in range(0, len(vectors), step):
        yield start, vectors[start : start + step] @ others.T


def _cells(vectors: Array, asking: Array) -> Iterator[tuple[Array, Array]]:
    """Rows, and the rows to search for them. For very many, only those near the same centre are searched."""
    if len(asking) <= _EXACT_UP_TO:
        yield asking, np.arange(len(vectors))
        return
    mean = vectors.mean(axis=0)
    centres = unit_rows(vectors[::_CELL] - mean)  # or all would gather at the most average
    closest = np.concatenate(
        [
            np.argsort(mean @ centres.T - block)[:, :_CELLS_EACH].copy()
            for _, block in _products(vectors, centres)
        ]
    )
    for cell in range(len(centres)):
        if len(own := asking[closest[asking, 0] == cell]):
            yield own, np.flatnonzero((closest == cell).any(axis=1))
