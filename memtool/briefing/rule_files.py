"""Finding the rules in force by reading the files, for when the index is not ready."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress

from memtool import policy
from memtool.errors import MemtoolError
from memtool.learning.results import Rule
from memtool.learning.rules import in_force_here
from memtool.notes import approval
from memtool.notes.note import LARGEST_NOTE
from memtool.notes.parse import Parsed, parse_note
from memtool.workspace import Workspace


def rules_from_files(ws: Workspace, paths: Sequence[str]) -> tuple[Rule, ...]:
    return in_force_here(ws, _approved_notes(ws, paths))


def _approved_notes(ws: Workspace, paths: Sequence[str]) -> Iterator[Parsed]:
    """Parsing is the slow part, so only files that hold an approval's hash are parsed, in any encoding."""
    for path in paths:
        with suppress(OSError, MemtoolError):
            with open(os.path.join(ws.root, path), "rb", buffering=0) as file:
                data = file.read() if os.fstat(file.fileno()).st_size <= LARGEST_NOTE else b""
            if approval.PREFIX.encode() in data.replace(b"\0", b"") and policy.may_open(ws, path, data):
                yield parse_note(path, data)
