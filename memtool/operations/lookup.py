"""From a name to a note's file, and from a title to a new note's path."""

import hashlib
import os
import posixpath
import re
from _blake2 import blake2b
from collections.abc import Collection
from pathlib import Path

from memtool import files, policy
from memtool.errors import MemtoolError, NotFoundError, UsageError
from memtool.notes import header
from memtool.notes.names import Files, fold, free_path, unportable
from memtool.notes.note import LARGEST_NOTE, Note
from memtool.notes.parse import parse_file
from memtool.notes.wording import Wording
from memtool.text import read_text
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


def spelt_as_on_disk(root: Path, scope: str) -> str:
    """A scope in the letter case of the folders that exist, since macOS and Windows could not hold both."""
    found = ""
    for part in filter(None, scope.split("/")):
        names = _listing(root / found)
        if part not in names:
            part = next((name for name in sorted(names) if fold(name) == fold(part)), part)
        found = posixpath.join(found, part)
        if os.path.lexists(root / found) and not (root / found).is_dir():
            raise UsageError(f"{found} is a file, so it cannot be a scope")
    return found


def namesake(root: Path, path: str) -> str | None:
    """The file that has this path in any letter case."""
    folder, name = posixpath.split(path)
    names = _listing(root / folder)
    found = name if name in names else next((other for other in names if fold(other) == fold(name)), None)
    return found and posixpath.join(folder, found)


def new_path(ws: Workspace, scope: str, title: str, reserved: Collection[str] = ()) -> str:
    """A portable path in `scope` that no file has in any letter case, and that is not in `reserved`."""
    scope = spelt_as_on_disk(ws.root, scope)
    taken = {fold(posixpath.join(scope, name)) for name in _listing(ws.root / scope)}
    taken.update(map(fold, reserved))
    return free_path(scope, title, lambda path: fold(path) in taken)


def _listing(folder: Path) -> list[str]:
    try:
        return os.listdir(folder)
    except (FileNotFoundError, NotADirectoryError):
        return []


def wikilink(files: Files, path: str) -> str:
    """A link that means `path` from anywhere in the vault."""
    target = files.shortest(path)
    if re.search(r"[\[\]|#\n]", target):
        reason = unportable(target) or "it contains a bracket"
        raise UsageError(f"{path} cannot be linked to, since {reason}; rename it with `memtool move`")
    return f"[[{target}]]"


_TITLE = re.compile(r"\s*# (.*)")


class Sources:
    def __init__(self, ws: Workspace) -> None:
        self._ws = ws
        self._data: dict[str, bytes] = {}
        self._entries: dict[str, str] = {}
        self._wordings: dict[str, Wording] = {}

    def data(self, note: Note) -> bytes:
        """Empty for a file that has just gone."""
        if note.path not in self._data:
            self._data[note.path] = files.read_if_present(self._ws.root / note.path) or b""
        return self._data[note.path]

    def is_all_visible(self, note: Note) -> bool:
        """Whether the caller may read every word, and so may be told how it differs from another note."""
        if not policy.is_agent(self._ws):
            return True
        seen = policy.visible(self._ws, note.path, self.data(note))
        return seen is not None and seen.content == read_text(self.data(note))

    def body(self, note: Note) -> str:
        if not note.is_entry:
            return header.split(read_text(self.data(note))).body.strip("\n").rstrip()
        if note.id not in self._entries:
            self._entries |= {item.note.id: item.body for item in parse_file(note.path, self.data(note))[0]}
        return self._entries.get(note.id, "")

    def title_and_text(self, note: Note) -> tuple[str, str]:
        """The title that was written (a file name is none), and the body without it."""
        body = self.body(note)
        if heading := _TITLE.match(body):
            return f"{note.text('title')}\n{heading[1]}".strip(), body[heading.end() :]
        return note.text("title"), body

    def wording(self, note: Note) -> Wording:
        if note.id not in self._wordings:
            title, text = self.title_and_text(note)
            self._wordings[note.id] = Wording(text, title)
        return self._wordings[note.id]

    def mark(self, note: Note) -> str:
        """A short name for this note with this text, the same on every machine."""
        said = " ".join([note.title, *note.values("supersedes"), *self.body(note).split()])
        return name_mark(note) + _digest(said, 3)


def name_mark(note: Note) -> str:
    return _digest(note.id, 2)


def _digest(text: str, size: int) -> str:
    return blake2b(text.encode(errors="replace"), digest_size=size).hexdigest()
