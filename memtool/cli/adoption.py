"""What `init` tells a person about a folder that already held notes."""

import shlex
from collections.abc import Iterable

from memtool import policy
from memtool.errors import MemtoolError
from memtool.git.kinds import is_content
from memtool.index.scan import scan
from memtool.notes.dialects import detect
from memtool.notes.note import note_id
from memtool.notes.parse import parse_note
from memtool.operations import backup, lookup
from memtool.text import counted
from memtool.workspace import Workspace

_NAMED = 4


def summary(ws: Workspace) -> list[str]:
    """A line each for what was found, git, agents and what to do next. Empty if there are no notes."""
    found = scan(ws.root, ws.settings.ignore, {})
    if not found.paths:
        return []
    others = set(lookup.visible_files(ws.root)).difference(found.paths)
    ignored = sum(path != note_id(path) for path in others)
    attachments = sum(is_content(path) and path == note_id(path) for path in others)
    dialect = detect(ws.root)
    reading = f"read as {dialect.name} reads them" if dialect.markers else "read as Obsidian would read them"
    contents = f"{counted(len(found.paths), 'note')} and {counted(attachments, 'attachment')}, {reading}"
    patterns = ",".join([*ws.settings.private, "FOLDER/"])
    return [
        f"  Found:   {contents}." + (f" {counted(ignored, 'more note')} ignored." if ignored else ""),
        f"  Git:     {_in_git(ws)}",
        f"  Agents:  {_for_agents(ws, found.paths)}",
        f"           To keep a folder from them: memtool config set private {shlex.quote(patterns)}",
        "  Next:    `memtool doctor` checks the notes, `memtool sync` backs them up, "
        "and `memtool install` connects agents.",
    ]


def _in_git(ws: Workspace) -> str:
    if reason := ws.repository.unmanaged():
        return f"nothing is committed: {reason}."
    try:
        status = ws.repository.status()
        free, held = backup.sort_edits(ws.repository, status)
    except MemtoolError as error:
        return f"{error}."
    parts = [f"{counted(len(free), 'file')} to commit" if free else "nothing to commit"]
    if held:
        parts.append(f"{len(held)} held back ({_first_few(each.path for each in held)})")
    if status.ignored:
        parts.append(f"{len(status.ignored)} ignored ({_first_few(status.ignored)})")
    return "; ".join(parts) + "."


def _for_agents(ws: Workspace, paths: list[str]) -> str:
    private = policy.private_paths(ws, paths)
    hidden = sum(path in private or not _is_open(ws, path) for path in paths)
    rest = f"; {hidden} private, pending or unreadable stay hidden" if hidden else ""
    return f"once connected, they can read {counted(len(paths) - hidden, 'note')}{rest}."


def _is_open(ws: Workspace, path: str) -> bool:
    try:
        return not policy.is_withheld(parse_note(path, lookup.read(ws, path)))
    except (MemtoolError, OSError):
        return False


def _first_few(paths: Iterable[str]) -> str:
    names = list(paths)
    return ", ".join(names[:_NAMED]) + (", ..." if names[_NAMED:] else "")
