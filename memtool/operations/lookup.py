"""Finding and reading the vault's files: the one that a name means, or all of them."""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from memtool import policy, teams
from memtool.errors import MemtoolError, NotFoundError, UsageError
from memtool.notes.names import Files, fold, unportable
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
