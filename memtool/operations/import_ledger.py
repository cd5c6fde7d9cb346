"""The record, shared between machines, of which source each imported note came from.

It holds digests, so that it gives no names away. Those of 0.1.0 hold names until a sync converts them.
"""

import json
import os
from collections.abc import Iterator
from pathlib import Path

from memtool import files
from memtool.recall.usage import digest, is_digest
from memtool.text import read_text
from memtool.write import Change

IMPORTS = ".memtool/imports"


def import_ledgers(root: Path) -> Iterator[tuple[str, bytes]]:
    """The path and contents of each."""
    for file in sorted(files.inside(root, IMPORTS).glob("*.jsonl")):
        if not file.is_symlink():
            yield f"{IMPORTS}/{file.name}", file.read_bytes()


def import_rows(data: bytes) -> Iterator[tuple[str, str, str]]:
    """The source, text digest and path of each line that is whole."""
    for line in read_text(data).split("\n"):
        try:
            row = json.loads(line)
            yield str(row["source"]), str(row["digest"]), str(row["path"])
        except (ValueError, TypeError, KeyError, RecursionError):
            continue


def import_line(source: str, text_digest: str, path: str) -> str:
    return json.dumps({"source": digest(source), "digest": text_digest, "path": digest(path)}) + "\n"


def convert_import_ledgers(root: Path) -> Iterator[Change]:
    """Only those that name a note which is gone, since a changed ledger stops `undo` of its import."""
    for path, data in import_ledgers(root):
        rows = list(import_rows(data))
        if any(not is_digest(note) and not os.path.lexists(root / note) for _, _, note in rows):
            yield Change(path, data, "".join(import_line(*row) for row in rows).encode())
