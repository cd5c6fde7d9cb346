"""What has been imported, as files in the vault.

By them a record is known after its note was edited, moved or deleted, and on every clone, until `undo`.
Sources and paths are stored as digests, since they hold the words of titles. The ledgers of 0.1.0 hold them
as they are, until a sync converts them.
"""

import json
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from memtool import files
from memtool.exchange.records import fingerprint
from memtool.operations.lookup import visible_files
from memtool.recall.usage import digest, is_digest
from memtool.text import read_text
from memtool.write import Change

FOLDER = ".memtool/imports"


@dataclass(frozen=True)
class Line:
    source: str
    digest: str  # of the record's text as the source had it
    path: str  # where it was put
    file: str = ""  # the ledger that has this line


class Ledger:
    """The lines of all of a vault's ledgers."""

    def __init__(self, root: Path) -> None:
        lines = [line for file, data in _files(root) for line in _lines(file, data)]
        self._lines = {(digest(line.source), line.digest): line for line in lines}
        self._sources = {source for source, _ in self._lines}
        self._paths = {digest(path): path for path in visible_files(root)} if lines else {}

    def __iter__(self) -> Iterator[Line]:
        return iter(self._lines.values())

    def has_source(self, source: str) -> bool:
        return digest(source) in self._sources

    def find(self, source: str, text_digest: str) -> Line | None:
        line = self._lines.get((digest(source), text_digest))
        return line and replace(line, source=source)

    def present_path(self, line: Line) -> str:
        """Where the note was put; empty if no file is there now."""
        return self._paths.get(digest(line.path), "")

    def notices(self, lines: Iterable[Line]) -> list[str]:
        """A notice, if any of these notes is no longer where it was put."""
        if not (gone := [line for line in lines if not self.present_path(line)]):
            return []
        first, more = gone[0], f" and {len(gone) - 1} more" if gone[1:] else ""
        name = f"the note from {first.source}" if is_digest(first.path) else first.path
        return [
            f"moved or deleted since the import, and not added again: {name}{more}; "
            f"to get deleted ones back, remove {first.file} from the vault and import again"
        ]


def new_file(root: Path, format: str, lines: Sequence[Line]) -> Change:
    """A ledger named after its content, so that two clones which import the same thing do not clash."""
    data = _encoded(lines)
    path = f"{FOLDER}/{format}-{fingerprint(data)}.jsonl"
    return Change(path, files.read_if_present(root / path), data)


def convert_import_ledgers(root: Path) -> Iterator[Change]:
    """Only those that name a note which is gone, since a changed ledger stops `undo` of its import."""
    for file, data in _files(root):
        lines = list(_lines(file, data))
        if any(not is_digest(line.path) and not os.path.lexists(root / line.path) for line in lines):
            yield Change(file, data, _encoded(lines))


def _files(root: Path) -> Iterator[tuple[str, bytes]]:
    for file in sorted(files.inside(root, FOLDER).glob("*.jsonl")):
        if not file.is_symlink():
            yield f"{FOLDER}/{file.name}", file.read_bytes()


def _lines(file: str, data: bytes) -> Iterator[Line]:
    """A damaged line is passed over."""
    for text in read_text(data).split("\n"):
        try:
            row = json.loads(text)
            yield Line(str(row["source"]), str(row["digest"]), str(row["path"]), file)
        except (ValueError, TypeError, KeyError, RecursionError):
            continue


def _encoded(lines: Iterable[Line]) -> bytes:
    rows = (
        {"source": digest(line.source), "digest": line.digest, "path": digest(line.path)} for line in lines
    )
    return "".join(f"{json.dumps(row)}\n" for row in rows).encode()
