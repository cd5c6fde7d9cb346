"""From a name that someone typed to a note's file."""

import hashlib
import os

from memtool import files, policy
from memtool.errors import MemtoolError, NotFoundError, UsageError
from memtool.notes.names import fold
from memtool.notes.note import LARGEST_NOTE
from memtool.workspace import Workspace


def version_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


def locate(ws: Workspace, name: str) -> str:
    """The path of the one note that `name` means. An exact id needs no index."""
    if path := exact_path(ws, name):
        return path
    note = ws.snapshot().find(name)
    if note.is_entry:
        raise UsageError(
            f"{note.id} is one entry of a journal; name the file, {note.path[:-3]}, "
            "or use `memtool edit` or `memtool archive`, which take entries"
        )
    is_path = "/" in name or name.lower().endswith(".md")
    wanted, actual = (fold(each).removesuffix(".md") for each in (name.strip(), note.path))
    if is_path and actual.endswith(f"/{wanted}"):  # a path never falls back to a name
        raise NotFoundError(f"there is no note at {name}; did you mean {note.id}?")
    return note.path


def exact_path(ws: Workspace, name: str) -> str | None:
    """The note whose id or path is exactly `name`, also where the file system ignores letter case."""
    if not name.strip():
        raise UsageError("name a note: its id, file name, alias or title")
    name = name.removeprefix("./")
    path = name if name.lower().endswith(".md") else f"{name}.md"
    folder = ws.root
    for part in path.split("/"):
        if part.startswith(".") or not os.path.isdir(folder) or part not in os.listdir(folder):
            return None
        folder /= part
    if not files.inside(ws.root, path).is_file():
        return None
    return path if not policy.is_agent(ws) or _exists_for_agent(ws, path) else None


def _exists_for_agent(ws: Workspace, path: str) -> bool:
    try:
        read(ws, path)
    except (MemtoolError, OSError):
        return False
    return True


def read(ws: Workspace, path: str) -> bytes:
    """The file's own bytes, to base a change on. What may be shown of them is `policy.visible`."""
    file = files.inside(ws.root, path)
    try:
        if file.stat().st_size > LARGEST_NOTE:
            raise MemtoolError(f"{path}: a note may hold at most 10 MB; split it")
        data = file.read_bytes()
    except FileNotFoundError:
        raise NotFoundError(f"{path} no longer exists") from None
    if not policy.may_open(ws, path, data):
        raise NotFoundError(f"there is no note {path[:-3]!r}")
    return data
