"""`export`: one JSON line for each file, with all of its bytes."""

import base64
import os
import re
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO, Unpack

from memtool import files, locations, policy, serial
from memtool.errors import MemtoolError, UsageError
from memtool.exchange import approvals
from memtool.exchange.records import LARGEST_RECORD, Skip
from memtool.index.scan import is_note
from memtool.notes.note import Note, note_id
from memtool.notes.parse import parse_file
from memtool.recall.filters import Filters, select
from memtool.text import read_text
from memtool.workspace import Workspace

VERSION = 1
_CONTROLS = bytes(byte for byte in range(32) if byte not in b"\t\n\r")
# JSON allows these unescaped, but some readers end a line at them, and a terminal may obey them.
_UNSAFE = re.compile("[\x7f-\x9f\u2028\u2029]")


@dataclass(frozen=True)
class Exported:
    exported: int
    skipped: int
    skips: tuple[Skip, ...]


def export(ws: Workspace, output: str | os.PathLike[str] | TextIO, **filters: Unpack[Filters]) -> Exported:
    """Write notes as JSON lines to a path or a stream. Without `include`, every life cycle is taken."""
    chosen: dict[str, set[str]] = defaultdict(set)
    for note in select(ws, {**filters, "include": filters.get("include") or "all"}):
        chosen[note.path].add(note.id)
    snapshot, is_whole = ws.snapshot(), not any(filters.values())
    listed = {*snapshot.paths}  # with the files that are not text, which `select` leaves out
    paths = sorted(listed if is_whole else chosen)
    skips = [Skip(p.path, 0, p.message) for p in snapshot.problems if is_whole and p.path not in listed]
    if policy.is_agent(ws):
        paths, skips = sorted(chosen), []
        ws.reporter.notice("this is no backup: an agent's export leaves out private and unreviewed text")
    count, private = 0, policy.private_paths(ws, paths)
    with _opened(ws, output) as stream, ws.one_scan():
        for done, path in enumerate(paths, 1):
            try:
                data = _read(ws, path)
                if not is_whole:
                    data = _only_entries(path, data, chosen[path])
            except (OSError, MemtoolError) as error:
                skips.append(Skip(path, 0, str(getattr(error, "strerror", error))))
            else:
                line = _line(ws, path, data, snapshot.get(note_id(path)), is_private=path in private)
                stream.write(f"{line}\n")
                count += 1
            ws.reporter.progress("Exporting", done, len(paths))
    return Exported(count, len(skips), tuple(skips))


def _read(ws: Workspace, path: str) -> bytes:
    with files.inside(ws.root, path).open("rb") as file:
        if os.fstat(file.fileno()).st_size > LARGEST_RECORD:
            raise MemtoolError("it is over the limit of 10 MB for a note")
        data = file.read()
    if not policy.is_agent(ws):
        return data
    if (visible := policy.visible(ws, path, data)) is None:
        raise MemtoolError("it has just been made private")
    return visible.content.encode(errors="replace")


def _only_entries(path: str, data: bytes, ids: set[str]) -> bytes:
    """A journal without the entries that the filters left out. Any other file is whole."""
    if ids == {note_id(path)}:
        return data
    entries = [parsed.note for parsed in parse_file(path, data)[0][1:]]
    if all(entry.id in ids for entry in entries):
        return data
    lines = read_text(data).split("\n")
    ends = [*(entry.line - 1 for entry in entries[1:]), len(lines)]
    kept = lines[: entries[0].line - 1]
    for entry, end in zip(entries, ends, strict=True):
        kept += lines[entry.line - 1 : end] if entry.id in ids else []
    return "\n".join(kept).encode()


def _line(ws: Workspace, path: str, data: bytes, note: Note | None, *, is_private: bool) -> str:
    """The keys that describe the note are for other programs; import ignores them."""
    note = note or Note(note_id(path), path, note_id(path), {})
    record = {
        "memtool": VERSION,
        "id": note.id,
        "path": path,
        "title": note.title,
        "type": note.type,
        "tags": note.tags,
        "lifecycle": note.lifecycle,
        "created": note.created,
    }
    if is_private:  # the setting that makes it so is not exported
        record["private"] = True
    if approvals.is_trusted(path, data) and not policy.is_agent(ws):
        record["seal"] = approvals.seal(path, data)
    # Escaping a control character takes six bytes, so a file with many is shorter in base64.
    try:
        text = data.decode() if len(data.translate(None, _CONTROLS)) > 0.9 * len(data) - 16 else None
    except UnicodeDecodeError:
        text = None
    record |= {"base64": base64.b64encode(data).decode()} if text is None else {"content": text}
    return _UNSAFE.sub(lambda found: f"\\u{ord(found[0]):04x}", serial.dumps(record))


@contextmanager
def _opened(ws: Workspace, output: str | os.PathLike[str] | TextIO) -> Iterator[TextIO]:
    """A file appears whole or not at all, so a failed export cannot spoil the last one."""
    if not isinstance(output, str | os.PathLike):
        yield output
        return
    path = Path(os.path.expanduser(output))
    if path.exists() and not path.is_file():  # a pipe or a device; opening a folder says what is wrong
        with path.open("w", encoding="utf-8", newline="\n") as stream:
            yield stream
        return
    path = Path(os.path.realpath(path))
    if path.is_relative_to(ws.root) and (is_note(path.name) or path.name == locations.VAULT_FILE):
        raise UsageError(f"{output} would be one of the vault's own files; name it something.jsonl")
    if not path.parent.is_dir():
        raise MemtoolError(f"{path.parent}: no such folder")
    descriptor, temporary = tempfile.mkstemp(files.TEMPORARY_SUFFIX, ".", path.parent)
    try:
        with open(descriptor, "w", encoding="utf-8", newline="\n") as stream:
            yield stream
            stream.flush()
            os.fsync(descriptor)
        files.replace(Path(temporary), path)
    finally:
        Path(temporary).unlink(missing_ok=True)
