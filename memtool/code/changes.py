"""Which files have changed since lost code was last looked for.

Every recall that meets such code asks this. Having git list the files would double the cost, so its list is
kept, and git is asked again only when a file or folder that it did not track then has changed.
"""

import marshal
import os
from contextlib import suppress
from pathlib import Path

from memtool.code.concerns import and_folders, changed_at, replace_file
from memtool.code.tree import Tree


def keep_listing(tree: Tree, file: Path, now: int) -> None:
    tracked = "\0".join(["", *(path for path, tag in tree.listing.items() if tag != "?"), ""])
    parents = {path.rpartition("/")[0] for path in tree.listing}
    folders = {"", *(each for parent in parents for each in and_folders(parent))}
    if _kept(file)[1:] != (folders, tracked):
        replace_file(str(file), marshal.dumps((now, folders, tracked)))


def edited_since(tree: Tree, file: Path, endings: tuple[str, ...], since: int) -> dict[str, int] | None:
    """When each file with such an ending changed, if since then. None if one may be new: ask git."""
    listed_at, folders, tracked = _kept(file)
    if not 0 < listed_at <= since:
        return None
    edited = {}
    try:
        for folder in folders:
            for name, when in _changed_in(os.path.join(tree.top, folder), endings, since):
                path = f"{folder}/{name}" if folder else name
                if path not in folders and path != ".git":
                    edited[path] = when
    except OSError:
        return None
    return edited if all(f"\0{path}\0" in tracked for path in edited) else None


def _kept(file: Path) -> tuple[int, set[str], str]:
    with suppress(OSError, EOFError, ValueError, TypeError):
        listed_at, folders, tracked = marshal.loads(file.read_bytes())
        return listed_at, folders, tracked
    return 0, set(), ""


def _changed_in(folder: str, endings: tuple[str, ...], since: int) -> list[tuple[str, int]]:
    """Its subfolders too."""
    with os.scandir(folder) as entries:
        return [
            (entry.name, when)
            for entry in entries
            if entry.name.lower().endswith(endings) or entry.is_dir(follow_symlinks=False)
            if (when := changed_at(entry.stat(follow_symlinks=False))) >= since
        ]
