"""The index on disk: immutable, memory-mapped segments, and a manifest that says which rows are which files.

Replacing the manifest is the only step that changes the index, so a crash leaves the old one or the new.

Whoosh writes a segment's postings as a hash table, the structure of its own term index. Each term's value is
its whole list, packed for NumPy. Importing Whoosh would add a fifth to the time of a recall, so the table is
probed here, and a small segment, such as one edit makes, has no table and is inverted when first searched.
"""

import io
import json
import marshal
import mmap
import os
import re
import struct
import warnings
import zlib
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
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
    tally,
)
from memtool.notes.dialects import MARKDOWN, Dialect

SCHEMA = 11  # Raise it with any change to what is indexed or how it is stored.
# A row for each file: size, mtime and ctime; a hash; and which notes of which segment are its own.
FILE_ROW = np.dtype(
    [("stamp", "i8", 3), ("digest", "u8"), ("segment", "i4"), ("first", "i4"), ("count", "i4")]
)
Flaw = tuple[int, str, str]  # a Problem without its path

_FEW_TERMS = 20_000  # A segment with no more terms in its text is inverted sooner than Whoosh is imported.
# Whoosh's table: 256 buckets of slots, each a term's hash and the position of its entry; an entry is two
# lengths, the term and the value.
_CRC32 = 1  # Whoosh's number for its fastest hash function
_SLOT, _LENGTHS = struct.Struct("!Iq"), struct.Struct("!ii")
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


def pack(batch: Batch) -> bytes:
    """The postings, then the arrays, then a list of contents and its length."""
    file = _Memory()
    contents: dict[str, Any] = {}
    arrays = {"notes": batch.notes, "passages": batch.passages, "vectors": batch.vectors}
    arrays["vocabulary"] = np.frombuffer("\n".join(batch.vocabulary).encode(), "u1")
    if len(batch.lists["terms"].values) > _FEW_TERMS:
        arrays["buckets"] = _write_table(file, _inverted(batch))
    for name, lists in batch.lists.items():
        arrays |= {name: lists.values, f"{name}.offsets": lists.offsets}
    for name, array in arrays.items():
        file.write(bytes(-file.tell() % _ALIGNMENT))
        contents[name] = (file.tell(), array.dtype.str, array.shape)
        file.write(np.ascontiguousarray(array).reshape(-1).view("u1").data)
    table = json.dumps(contents).encode()
    file.write(table + len(table).to_bytes(4))
    return file.getvalue()


def _inverted(batch: Batch) -> dict[str, bytes]:
    """For each term: its number, and then pairs of a passage and how often the term is in it."""
    terms = batch.lists["terms"]
    numbers, passages, counts = tally(terms.values, terms.owners)
    packed = np.column_stack([passages, counts]).tobytes()
    bounds = (offsets_of(np.bincount(numbers, minlength=len(batch.vocabulary))) * 8).tolist()
    return {
        term: number.to_bytes(8) + packed[bounds[number] : bounds[number + 1]]
        for number, term in enumerate(batch.vocabulary)
    }


def _write_table(file: io.BytesIO, postings: dict[str, bytes]) -> Array:
    """Write the hash table, and return each bucket's position and number of slots."""
    with warnings.catch_warnings(action="ignore"):  # Whoosh's source has SyntaxWarnings.
        from whoosh.filedb.filetables import HashWriter
        from whoosh.filedb.structfile import StructFile

    writer = HashWriter(StructFile(file), hashtype=_CRC32)
    writer.add_all((term.encode(), value) for term, value in postings.items())
    writer.close()
    return np.array(writer.directory, "i8")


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

    def postings(self, term: str) -> Postings | None:
        value = self._probe(term.encode()) if "buckets" in self._contents else self._inverted.get(term)
        if value is None:
            return None
        pairs = np.frombuffer(value, "i4", offset=8)
        return Postings(int.from_bytes(value[:8]), pairs[0::2], pairs[1::2])

    @cached_property
    def _inverted(self) -> dict[str, bytes]:
        return _inverted(self.batch()) if len(self.lists["terms"].values) else {}

    @cached_property
    def _buckets(self) -> list[list[int]]:
        buckets: list[list[int]] = self._array("buckets").tolist()
        return buckets

    def _probe(self, term: bytes) -> bytes | None:
        """A term's value in the hash table."""
        wanted, buffer = zlib.crc32(term), self._buffer
        first, slots = self._buckets[wanted & 255]
        for step in range(slots):
            found, entry = _SLOT.unpack_from(buffer, first + ((wanted >> 8) + step) % slots * _SLOT.size)
            if not entry:
                break
            if found == wanted:
                term_length, value_length = _LENGTHS.unpack_from(buffer, entry)
                start = entry + _LENGTHS.size + term_length
                if buffer[start - term_length : start] == term:
                    return buffer[start : start + value_length]
        return None

    def compounds(self, start: str, part: str) -> list[str]:
        """The terms that are `start`, and then `part` joined to another word on either side."""
        own = re.escape(part)
        pattern = rf"{re.escape(start)}(?:[^\n]{{3,}}{own}|{own}[^\n]{{4,}})(?![^\n])"
        return re.findall(pattern, self._array("vocabulary").tobytes().decode())

    def batch(self) -> Batch:
        vocabulary = self._array("vocabulary").tobytes().decode().split("\n")
        return Batch(self.notes, self.passages, self.vectors, self.lists, vocabulary)


@dataclass(frozen=True)
class Manifest:
    paths: list[str] = field(default_factory=list)
    files: Array = field(default_factory=lambda: np.zeros(0, FILE_ROW))
    segments: list[Segment] = field(default_factory=list)
    flaws: dict[str, list[Flaw]] = field(default_factory=dict)  # found by reading a file
    obstacles: dict[str, Flaw] = field(default_factory=dict)  # found by the scan
    dialect: Dialect = MARKDOWN  # that the notes were read in
    # Only once vaults are joined: by each team's prefix, the private vault's names for its projects' folders.
    teams: dict[str, dict[str, str]] = field(default_factory=dict)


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
            data = memoryview(self.file.read_bytes())
            if zlib.crc32(data[4:]) != int.from_bytes(data[:4]):
                return None
            paths, files, stamps, *rest, dialect = marshal.loads(data[4:])
            if any(_stamp(os.stat(self.folder / name)) != stamp for name, stamp in stamps):
                return None
            segments = [opened.get(name) or self._open(name) for name, _ in stamps]
            manifest = Manifest(paths, np.frombuffer(files, FILE_ROW), segments, *rest)
            return replace(manifest, dialect=Dialect(*dialect))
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
        rest: Any = manifest.flaws, manifest.obstacles, tuple(manifest.dialect)
        data = marshal.dumps((manifest.paths, manifest.files.tobytes(), stamps, *rest))
        write_atomically(self.file, zlib.crc32(data).to_bytes(4) + data, 0o600)
        for name in set(os.listdir(self.folder)) - {self.file.name, *(name for name, _ in stamps)}:
            with suppress(OSError):  # Windows keeps a file that another process has mapped
                os.unlink(self.folder / name)
