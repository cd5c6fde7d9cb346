"""Choosing a free path for a new note, also where the file system ignores letter case."""

from __future__ import annotations

import os
import posixpath
from collections import Counter
from collections.abc import Collection, Iterable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from memtool.errors import UsageError
from memtool.notes.names import fold, slug
from memtool.notes.note import note_id
from memtool.workspace import Workspace

if TYPE_CHECKING:
    from memtool.index.snapshot import Snapshot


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
            self.taken.update(map(fold, _linked_namesakes(self._snapshot, folder, stem)))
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


def _linked_namesakes(snapshot: Snapshot, scope: str, title: str) -> list[str]:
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
