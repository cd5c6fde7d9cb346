"""Paths for new notes, and the wikilinks that point to notes."""

import os
import posixpath
import re
from collections.abc import Collection
from pathlib import Path

from memtool.errors import UsageError
from memtool.notes.names import Files, fold, free_path, unportable
from memtool.workspace import Workspace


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
