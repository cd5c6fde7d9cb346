"""Paths of notes: the file that a name means, and a free path for a new note."""

from __future__ import annotations

import hashlib
import os
import posixpath
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from memtool import policy, teams
from memtool.errors import MemtoolError, NotFoundError, UsageError
from memtool.notes.names import Files, fold, slug, unportable
from memtool.notes.note import LARGEST_NOTE, note_id
from memtool.workspace import Workspace

if TYPE_CHECKING:
    from memtool.index.snapshot import Snapshot


def locate(ws: Workspace, name: str) -> str:
    """The path of the one note that `name` means. An exact id needs no index."""
    if path := exact_path(ws, name):
        return path
    note = ws.snapshot().find(name)
    if note.is_entry:
        raise UsageError(
            f"{note.id} is one entry of a journal; name the file, {note_id(note.path)}, "
            "or use `memtool edit` or `memtool archive`, which take entries"
        )
    is_path = "/" in name or name.lower().endswith(".md")
    wanted, actual = (note_id(fold(each)) for each in (name.strip(), note.path))
    if is_path and actual.endswith(f"/{wanted}"):  # a path never falls back to a name
        raise NotFoundError(f"there is no note at {name}; did you mean {note.id}?")
    return note.path


def exact_path(ws: Workspace, name: str) -> str | None:
    """The note whose id or path is exactly `name`, also where the file system ignores letter case."""
    if not name.strip():
        raise UsageError("name a note: its id, file name, alias or title")
    name = name.removeprefix("./")
    path = name if name.lower().endswith(".md") else f"{name}.md"
    team, inner = teams.split(ws.settings.teams, path)
    folder = team.root if team else ws.root
    for part in inner.split("/"):
        if part.startswith(".") or not os.path.isdir(folder) or part not in os.listdir(folder):
            return None
        folder /= part
    if not ws.file(path).is_file():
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
    file = ws.file(path)
    try:
        if file.stat().st_size > LARGEST_NOTE:
            raise MemtoolError(f"{path}: a note may hold at most 10 MB; split it")
        data = file.read_bytes()
    except FileNotFoundError:
        raise NotFoundError(f"{path} no longer exists") from None
    if not policy.may_open(ws, path, data):
        raise NotFoundError(f"there is no note {note_id(path)!r}")
    return data


def version_of(data: bytes) -> str:
    """What `show` reports and `update(expected=...)` compares, to notice a change in between."""
    return hashlib.sha256(data).hexdigest()[:16]


def visible_files(root: Path) -> Iterator[str]:
    """Notes and attachments alike, outside hidden folders."""
    for folder, folders, found in os.walk(root):
        folders[:] = [name for name in folders if not name.startswith(".")]
        prefix = f"{Path(folder).relative_to(root).as_posix()}/".removeprefix("./")
        yield from (prefix + name for name in found if not name.startswith("."))


def team_files(ws: Workspace) -> Iterator[str]:
    """The `visible_files` of the joined vaults, with their prefixes."""
    present = (team for team in ws.settings.teams if team.is_present)
    return (team.prefix + path for team in present for path in visible_files(team.root))


def all_files(snapshot: Snapshot, visible: Iterable[str]) -> Files:
    """`snapshot.files` with the rest of the `visible_files`, since a link may lead to any of them."""
    return snapshot.files_with(set(visible).difference(snapshot.paths))


def wikilink(files: Files, path: str) -> str:
    """A link that means `path` from anywhere in the vault."""
    target = files.shortest(path)
    if re.search(r"[\[\]|#\n]", target):
        reason = unportable(target) or "it contains a bracket"
        raise UsageError(f"{path} cannot be linked to, since {reason}; rename it with `memtool move`")
    return f"[[{target}]]"


class NewPaths:
    """Chooses paths for new notes: portable, and unlike any file or earlier choice in any letter case.

    With a `snapshot`, it also avoids names that would make an existing link ambiguous.
    """

    def __init__(self, root: Path, snapshot: Snapshot | None = None, reserved: Iterable[str] = ()) -> None:
        self._root, self._snapshot = root, snapshot
        self._tries: Counter[str] = Counter()  # so that a thousand notes of one title take a thousand tries
        self.taken = set(map(fold, reserved))
        self.folders: dict[str, str] = {}  # each folder's spelling, by its folded path

    def take(self, scope: str, title: str) -> str:
        """A path in `scope` for a note with this title."""
        name = slug(title)
        # Usually no path holds the name, and this test is much quicker than making the table of names.
        return self.claim(posixpath.join(scope, f"{name}.md"), renamable=name in self._known_paths)

    @cached_property
    def _known_paths(self) -> str:
        return fold("\0".join(self._snapshot.paths)) if self._snapshot else ""

    def claim(self, wanted: str, renamable: bool = True) -> str:
        """The wanted path, numbered if it is taken. Only a `renamable` file gives way to links."""
        folder, name = posixpath.split(wanted)
        folder, (stem, ending), key = self.folder(folder), posixpath.splitext(name), fold(wanted)
        if renamable and self._snapshot and not self._tries[key]:
            self.taken.update(map(fold, linked_namesakes(self._snapshot, folder, stem)))
        while True:
            self._tries[key] += 1
            number = f"-{self._tries[key]}" if self._tries[key] > 1 else ""
            path = posixpath.join(folder, f"{stem}{number}{ending}")
            if fold(path) not in self.taken and fold(path) not in self.folders:
                self.taken.add(fold(path))
                return path

    def folder(self, wanted: str) -> str:
        """A folder in the letter case that it has on disk, or had in an earlier choice."""
        if (key := fold(wanted)) not in self.folders:
            parent, name = posixpath.split(wanted)
            folder = spelt_as_on_disk(self._root, posixpath.join(self.folder(parent), name)) if name else ""
            self.taken.update(fold(posixpath.join(folder, name)) for name in _listing(self._root / folder))
            self.folders[key] = folder
        return self.folders[key]


def new_path(ws: Workspace, scope: str, title: str, reserved: Collection[str] = ()) -> str:
    """A portable path in `scope` that no file has in any letter case, and that is not in `reserved`."""
    return NewPaths(ws.root, reserved=reserved).take(scope, title)


def linked_namesakes(snapshot: Snapshot, scope: str, title: str) -> list[str]:
    """Paths to avoid in `scope`, because links to a note of that name elsewhere would become ambiguous."""
    name = slug(title)
    avoided = []
    for number in range(1, len(snapshot.paths) + 2):
        candidate = name if number == 1 else f"{name}-{number}"
        if not (others := snapshot.files.named(candidate)):
            break
        if any((note := snapshot.get(note_id(path))) and snapshot.edges_to(note) for path in others):
            avoided.append(posixpath.join(scope, f"{candidate}.md"))
    return avoided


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


def _listing(folder: Path) -> list[str]:
    try:
        return os.listdir(folder)
    except (FileNotFoundError, NotADirectoryError):
        return []
