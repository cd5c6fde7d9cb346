"""The index on disk: immutable segments, and a manifest that says which rows are which files.

Replacing the manifest is the only step that changes the index, so a crash leaves the old one or the new.
"""

import marshal
import mmap
import os
import zlib
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from memtool.files import write_atomically
from memtool.index.batch import Array
from memtool.index.segment import Segment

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
