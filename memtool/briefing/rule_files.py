"""Finding the rules in force by reading the files, for when the index is not ready."""

from collections.abc import Iterator
from contextlib import suppress

from memtool import policy
from memtool.errors import MemtoolError
from memtool.index.scan import scan
from memtool.learning.results import Rule
from memtool.learning.rules import in_force_here
from memtool.notes import approval
from memtool.notes.parse import Parsed, parse_note
from memtool.workspace import Workspace


def rules_from_files(ws: Workspace) -> tuple[Rule, ...]:
    return in_force_here(ws, _approved_notes(ws))


def _approved_notes(ws: Workspace) -> Iterator[Parsed]:
    """Parsing is the slow part, so only files that hold an approval's hash are parsed, in any encoding."""
    for path in scan(ws.root, ws.settings.ignore, {}).paths:
        with suppress(OSError, MemtoolError):
            data = (ws.root / path).read_bytes()
            if approval.PREFIX.encode() in data.replace(b"\0", b"") and policy.may_open(ws, path, data):
                yield parse_note(path, data)
