"""The index on disk: immutable, memory-mapped segments, and a manifest that says which rows are which files.

The postings are in a Whoosh hash table, the structure of Whoosh's own term index. Each term's value is
its whole list, packed for NumPy, because Whoosh's writer and matchers spend Python time on every posting.

Replacing the manifest is the only step that changes the index, so a crash leaves the old one or the new.
"""

import io
import json
import marshal
import mmap
import os
import sys
import threading
import warnings
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from memtool.files import write_atomically
from memtool.index.batch import (
    NOTE_LISTS,
    NOTE_ROW,
    PASSAGE_LISTS,
    PASSAGE_ROW,
    Array,
    Batch,
    Lists,
    offsets_of,
)


@contextmanager
def _importing_whoosh() -> Iterator[None]:
    """Whoosh imports `urllib.request`, a tenth of a recall's time, for a function that it never calls."""
    stand_in: Any = SimpleNamespace(urlretrieve=None)
    if threading.active_count() == 1:  # another thread could be importing the real one
        sys.modules.setdefault("urllib.request", stand_in)
    try:
        with warnings.catch_warnings(action="ignore"):  # its source has SyntaxWarnings
            yield
    finally:
        if sys.modules.get("urllib.request") is stand_in:
            del sys.modules["urllib.request"]


with _importing_whoosh():
    from whoosh.filedb.filetables import HashReader, HashWriter
    from whoosh.filedb.structfile import StructFile

_CRC32 = 1  # Whoosh's number for its fastest hash function
_ALIGNMENT = 64
_ROWS = {"notes": NOTE_ROW, "passages": PASSAGE_ROW}


@dataclass(frozen=True)
class Postings:
    number: int  # the term's place in the segment's vocabulary
    passages: Array
    counts: Array


class _Memory(io.BytesIO):
    def close(self) -> None:
        """Whoosh closes the file that it has written, which would discard it."""


class _Mapped(StructFile):  # type: ignore[misc]
    """Whoosh's BufferFile would copy the whole buffer."""

    def __init__(self, buffer: Any) -> None:
        super().__init__(buffer if isinstance(buffer, mmap.mmap) else io.BytesIO(buffer))
        self._buffer = buffer

    def get(self, position: int, length: int) -> Any:
        return self._buffer[position : position + length]


def pack(batch: Batch) -> bytes:
    """The postings, then the arrays, then a table of contents and its length."""
    file = _Memory()
    _write_postings(file, batch)
    contents: dict[str, Any] = {"postings": file.tell()}
    arrays = {"notes": batch.notes, "passages": batch.passages, "vectors": batch.vectors}
    arrays["vocabulary"] = np.frombuffer("\n".join(batch.vocabulary).encode(), "u1")
    for name, lists in batch.lists.items():
        arrays |= {name: lists.values, f"{name}.offsets": lists.offsets}
    for name, array in arrays.items():
        file.write(bytes(-file.tell() % _ALIGNMENT))
        contents[name] = (file.tell(), array.dtype.str, array.shape)
        file.write(array.tobytes())
    table = json.dumps(contents).encode()
    file.write(table + len(table).to_bytes(4))
    return file.getvalue()


def _write_postings(file: io.BytesIO, batch: Batch) -> None:
    terms, size = batch.lists["terms"], max(len(batch.passages), 1)
    owners = np.repeat(np.arange(len(batch.passages)), terms.lengths)
    pairs, counts = np.unique(terms.values.astype("i8") * size + owners, return_counts=True)
    numbers, passages = np.divmod(pairs, size)
    packed = np.column_stack([passages, counts]).astype("i4").tobytes()
    bounds = (offsets_of(np.bincount(numbers, minlength=len(batch.vocabulary))) * 8).tolist()
    writer = HashWriter(StructFile(file), hashtype=_CRC32)
    for number, term in enumerate(batch.vocabulary):
        writer.add(term.encode(), number.to_bytes(8) + packed[bounds[number] : bounds[number + 1]])
    writer.close()


class Segment:
    def __init__(self, buffer: bytes | mmap.mmap, name: str = "", stamp: tuple[int, int] = (0, 0)) -> None:
        self.name, self.stamp = name, stamp  # of its file; no name when it could not be saved
        self._buffer = buffer
        self._contents = json.loads(buffer[-4 - int.from_bytes(buffer[-4:]) : -4])
        self.notes, self.passages, self.vectors = map(self._array, ("notes", "passages", "vectors"))
        self.lists = {
            name: Lists(self._array(f"{name}.offsets"), self._array(name))
            for name in NOTE_LISTS + PASSAGE_LISTS
        }

    def _array(self, name: str) -> Array:
        offset, dtype, shape = self._contents[name]
        array: Array = np.ndarray(shape, _ROWS.get(name, dtype), self._buffer, offset)
        return array

    @cached_property
    def _reader(self) -> Any:
        return HashReader(_Mapped(self._buffer), self._contents["postings"])

    def postings(self, term: str) -> Postings | None:
        for value in self._reader.all(term.encode()):
            pairs = np.frombuffer(value, "i4", offset=8)
            return Postings(int.from_bytes(value[:8]), pairs[0::2], pairs[1::2])
        return None

    def batch(self) -> Batch:
        vocabulary = self._array("vocabulary").tobytes().decode().split("\n")
        return Batch(self.notes, self.passages, self.vectors, self.lists, vocabulary)


SCHEMA = 6  # Raise it with any change to what is indexed or how it is stored.
# A row for each file: size, mtime and ctime; a hash; and which notes of which segment are its own.
FILE_ROW = np.dtype(
    [("stamp", "i8", 3), ("digest", "u8"), ("segment", "i4"), ("first", "i4"), ("count", "i4")]
)
Flaw = tuple[int, str, str]  # a Problem without its path


@dataclass(frozen=True)
class Manifest:
    paths: list[str] = field(default_factory=list)
    files: Array = field(default_factory=lambda: np.zeros(0, FILE_ROW))
    segments: list[Segment] = field(default_factory=list)
    flaws: dict[str, list[Flaw]] = field(default_factory=dict)  # found by reading a file
    obstacles: dict[str, Flaw] = field(default_factory=dict)  # found by the scan
    ignored: dict[int, list[str]] = field(default_factory=dict)


def _stamp(status: os.stat_result) -> tuple[int, int]:
    return status.st_size, status.st_mtime_ns


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.file = folder / "manifest"

    def load(self, known: Manifest | None = None) -> Manifest | None:
        """The saved manifest, sharing the open segments of `known`; None if it is missing or damaged."""
        opened = {segment.name: segment for segment in known.segments} if known else {}
        try:
            data = self.file.read_bytes()
            if zlib.crc32(data[4:]) != int.from_bytes(data[:4]):
                return None
            paths, files, stamps, *rest = marshal.loads(data[4:])
            if any(_stamp(os.stat(self.folder / name)) != stamp for name, stamp in stamps):
                return None
            segments = [opened.get(name) or self._open(name) for name, _ in stamps]
            return Manifest(paths, np.frombuffer(files, FILE_ROW), segments, *rest)
        except (OSError, ValueError, EOFError, KeyError, TypeError):
            return None

    def _open(self, name: str) -> Segment:
        with open(self.folder / name, "rb") as file:
            mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
            return Segment(mapped, name, _stamp(os.fstat(file.fileno())))

    def is_intact(self, manifest: Manifest) -> bool:
        """Whether its mapped files are unchanged. Reading one that was cut short would kill the process."""
        try:
            saved = (segment for segment in manifest.segments if segment.name)
            return all(_stamp(os.stat(f"{self.folder}/{each.name}")) == each.stamp for each in saved)
        except OSError:
            return False

    def add(self, packed: bytes) -> Segment:
        name = f"{os.urandom(8).hex()}.segment"
        write_atomically(self.folder / name, packed, 0o600)
        return self._open(name)

    def publish(self, manifest: Manifest) -> None:
        """Make this the index, and delete what it does not need. The caller holds the index's lock."""
        stamps = [(segment.name, segment.stamp) for segment in manifest.segments]
        rest = manifest.flaws, manifest.obstacles, manifest.ignored
        data = marshal.dumps((manifest.paths, manifest.files.tobytes(), stamps, *rest))
        write_atomically(self.file, zlib.crc32(data).to_bytes(4) + data, 0o600)
        for name in set(os.listdir(self.folder)) - {self.file.name, *(name for name, _ in stamps)}:
            with suppress(OSError):  # Windows keeps a file that another process has mapped
                os.unlink(self.folder / name)
