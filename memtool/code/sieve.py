"""Ruling out most of many words in one pass over a text, so that a search does not cost words times text.

The text is cut into pieces of four bytes. A word can lie across those cuts in four ways, and in one of them
the text must have the word's first and last whole piece.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

_PIECE = 4  # bytes
_SLOTS = 65521  # a prime; one more slot is always set, for a word that is too short to have a whole piece


class Sieve:
    def __init__(self, words: Sequence[bytes]) -> None:
        ends = [[_end_slots(word[shift:]) for shift in range(_PIECE)] for word in words]
        self._firsts, self._lasts = np.array(ends, np.intp).T.copy()  # each by shift, and then by word

    def possibly_in(self, data: bytes) -> list[int]:
        """The numbers of all words that the text has, and of a few others."""
        present = np.zeros(_SLOTS + 1, bool)
        present[_slots(data)] = present[_SLOTS] = True
        return np.flatnonzero((present[self._firsts] & present[self._lasts]).any(axis=0)).tolist()


def _slots(data: bytes) -> NDArray[np.intp]:
    """A hash of each whole piece."""
    return (np.frombuffer(data, np.uint32, len(data) // _PIECE) % _SLOTS).astype(np.intp)


def _end_slots(data: bytes) -> tuple[int, int]:
    slots = _slots(data).tolist() or [_SLOTS]
    return slots[0], slots[-1]
