"""What has been imported, as files in the vault.

By them a record is known after its note was edited, moved or deleted, and on every clone, until `undo`.
Sources and paths are stored as digests, since they hold the words of titles.
"""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from memtool import files
from memtool.exchange.records import fingerprint
from memtool.operations import import_ledger
from memtool.recall.usage import digest, is_digest
from memtool.workspace import Workspace
from memtool.write import Change


@dataclass(frozen=True)
class Line:
    source: str
    digest: str  # of the record's text as the source had it
    path: str  # where it was put; if no such file is left, words that tell which is meant
    file: str = ""  # the ledger that has this line


def load(root: Path, sources: Iterable[str] = ()) -> dict[tuple[str, str], Line]:
    """Every line, by source and digest. A source that is not among `sources` may be left as its digest."""
    if not (ledgers := list(import_ledger.import_ledgers(root))):
        return {}
    names, lines = {digest(name): name for name in (*sources, *_paths(root))}, {}
    for file, data in ledgers:
        for source, text_digest, path in import_ledger.import_rows(data):
            source, path = names.get(source, source), names.get(path, path)
            if is_digest(path):
                path = "a note" if is_digest(source) else f"the note from {source}"
            lines[source, text_digest] = Line(source, text_digest, path, file)
    return lines


def _paths(root: Path) -> Iterator[str]:
    for folder, subfolders, names in os.walk(root):
        subfolders[:] = [name for name in subfolders if not name.startswith(".")]
        start = Path(folder).relative_to(root).as_posix()
        yield from (name if start == "." else f"{start}/{name}" for name in names)


def new_file(root: Path, format: str, lines: Sequence[Line]) -> Change:
    """A ledger named after its content, so that two clones which import the same thing do not clash."""
    data = "".join(import_ledger.import_line(line.source, line.digest, line.path) for line in lines).encode()
    path = f"{import_ledger.IMPORTS}/{format}-{fingerprint(data)}.jsonl"
    return Change(path, files.read_if_present(root / path), data)


def absent(ws: Workspace, lines: Sequence[Line]) -> Iterator[str]:
    """A notice, if any of these notes is no longer where it was put."""
    if gone := [line for line in lines if not os.path.lexists(ws.root / line.path)]:
        yield (
            f"moved or deleted since the import, and not added again: {gone[0].path}"
            f"{f' and {len(gone) - 1} more' if gone[1:] else ''}; "
            f"to get deleted ones back, remove {gone[0].file} from the vault and import again"
        )
