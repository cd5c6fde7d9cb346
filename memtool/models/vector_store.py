"""Vectors kept by their text's hash, so that no text is encoded twice.

The file is a width and then records of one size. It only grows, or is replaced whole, so readers map it
without a lock, and a process that is killed loses at most the record that it was writing.
"""

import mmap
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from memtool import files
from memtool.index.batch import positions
from memtool.models.folders import Floats
from memtool.text import short_hash

Keys = NDArray[np.uint64]

_HEADER = 8
_WIDEST = 1 << 16


def text_key(text: str) -> int:
    return int(short_hash(text), 16)


def _record(width: int) -> np.dtype[Any]:
    return np.dtype([("key", "<u8"), ("vector", "<f4", (width,))])


class VectorStore:
    """Only a saving, so it never raises: what cannot be read is missing, and `add` says if it failed."""

    def __init__(self, file: Path) -> None:
        self.file = file
        self.stamp: tuple[int, int] | None = None  # differs once the vectors do
        self._records: NDArray[Any] = np.zeros(0, _record(0))
        self._order = np.zeros(0, np.intp)
        self._sorted: Keys = np.zeros(0, np.uint64)

    @property
    def vectors(self) -> Floats:
        """As of the latest `places`."""
        return self._records["vector"]

    def places(self, keys: Keys) -> NDArray[np.intp]:
        """Each key's row in `vectors`, or -1."""
        self.refresh()
        return np.append(self._order, -1)[positions(self._sorted, keys)]

    def cached(self, texts: Sequence[str], encode: Callable[[Sequence[str]], Floats]) -> Floats:
        """The vector of each of one or more texts. Those that are not here are encoded and added."""
        places = self.places(np.array([text_key(text) for text in texts], np.uint64)).tolist()
        found = {text: self.vectors[place] for text, place in zip(texts, places, strict=True) if place >= 0}
        if missing := [text for text in dict.fromkeys(texts) if text not in found]:
            fresh = encode(missing)
            self.add(np.array([text_key(text) for text in missing], np.uint64), fresh)
            found |= zip(missing, fresh, strict=True)
        return np.stack([found[text] for text in texts])

    def add(self, keys: Keys, vectors: Floats) -> bool:
        """Keep these. Vectors of another width, which another model made, are dropped."""
        records = np.zeros(len(keys), _record(vectors.shape[1]))
        records["key"], records["vector"] = keys, vectors
        header = vectors.shape[1].to_bytes(_HEADER)
        with suppress(OSError, files.LockBusyError), files.locked(self.file.with_name("lock"), 2):
            with suppress(FileNotFoundError), open(self.file, "r+b") as file:
                if file.read(_HEADER) == header:
                    size = file.seek(0, os.SEEK_END)
                    file.seek(size - (size - _HEADER) % records.itemsize)  # over a record cut short
                    file.write(records.tobytes())
                    return True
            self._replace(header + records.tobytes())
            return True
        return False

    def keep(self, keys: Keys, *, spare: float = 0.0) -> None:
        """Drop all other vectors, if they are more than the share `spare` of the file."""
        places = self.places(keys)
        if len(np.unique(places[places >= 0])) >= (1 - spare) * len(self._records):
            return
        with suppress(OSError, files.LockBusyError), files.locked(self.file.with_name("lock"), 2):
            places = self.places(keys)
            records = self._records[np.unique(places[places >= 0])]
            header = self.vectors.shape[1].to_bytes(_HEADER)
            self._replace(header + records.tobytes())

    def _replace(self, data: bytes) -> None:
        """Windows replaces no file that is mapped, so our own map is let go meanwhile."""
        self._records, self.stamp = np.zeros(0, _record(0)), None
        try:
            files.write_atomically(self.file, data, 0o600)
        finally:
            self.refresh()

    def refresh(self) -> None:
        """Map what any process has added since."""
        records, stamp = np.zeros(0, _record(0)), None
        with suppress(OSError, ValueError), open(self.file, "rb") as file:
            status = os.fstat(file.fileno())
            if (stamp := (status.st_size, status.st_mtime_ns)) == self.stamp:
                return
            if 0 < (width := int.from_bytes(file.read(_HEADER))) <= _WIDEST:
                data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
                count = (len(data) - _HEADER) // _record(width).itemsize
                records = np.frombuffer(data, _record(width), count, _HEADER)
        keys = records["key"].copy()
        self._records, self._order, self.stamp = records, np.argsort(keys), stamp
        self._sorted = keys[self._order]
