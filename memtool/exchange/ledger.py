"""What has been imported: one file for each import, committed with its notes.

So a record is known after its note was edited, moved or deleted, and on every clone, until `undo`.
"""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from memtool import files
from memtool.changes import Change
from memtool.encoding import read_text
from memtool.exchange.records import fingerprint
from memtool.exchange.rows import embedded_json

FOLDER = ".memtool/imports"


@dataclass(frozen=True)
class Line:
    source: str
    digest: str  # of the record's text as the source had it
    path: str  # where it was put
    file: str = ""  # the ledger that has this line


def load(root: Path, sources: Iterable[str] = ()) -> dict[tuple[str, str], Line]:
    lines = {}
    for file in sorted(files.inside(root, FOLDER).glob("*.jsonl")):
        for row in map(
            embedded_json, read_text(file.read_bytes()).split("\n") if not file.is_symlink() else ()
        ):
            if isinstance(row, dict) and {"source", "digest", "path"} <= row.keys():
                line = Line(str(row["source"]), str(row["digest"]), str(row["path"]), f"{FOLDER}/{file.name}")
                lines[line.source, line.digest] = line
    return lines


def record(root: Path, format: str, lines: Sequence[Line]) -> Change:
    """Named after its content, so that two clones which import the same thing merge without a clash."""
    rows = ({"source": line.source, "digest": line.digest, "path": line.path} for line in lines)
    data = "".join(json.dumps(row) + "\n" for row in rows).encode()
    path = f"{FOLDER}/{format}-{fingerprint(data)}.jsonl"
    return Change(path, files.read_if_present(root / path), data)
