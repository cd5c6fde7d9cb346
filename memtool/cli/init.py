"""`init`, and what it tells a person about a folder that already held notes."""

import shlex
from typing import TYPE_CHECKING

from memtool import locations
from memtool.cli.declare import argument, command, flag
from memtool.cli.terminal import Terminal, first_few
from memtool.errors import MemtoolError
from memtool.text import counted

if TYPE_CHECKING:
    from memtool.workspace import Workspace

_MANY_NOTES = 100  # the passages of fewer are soon encoded, a few by each command
_ENCODING = "           `memtool index` improves search by meaning, and may take some minutes."


@command("init")
@argument("path", nargs="?", metavar="PATH", help="a new or existing folder (~/memories)")
@flag("--starter", "add notes on how to keep good memories")
@argument("--from", dest="source", metavar="URL", help="clone the vault from this git remote")
def init(terminal: Terminal, path: str | None, starter: bool, source: str | None) -> None:
    """Make a folder a vault, or set up a second machine.

    examples:
      memtool init --starter
      memtool init ~/Documents/Obsidian
      memtool init --from git@example.com:me/memories.git
    """
    from memtool.vault import Vault

    vault = Vault.init(path or terminal.vault_path, starter=starter, source=source, reporter=terminal)
    found = [] if starter or terminal.agent_variable else _found_in(vault.workspace)
    lines, quoted = [f"{vault.path} is a vault."], shlex.quote(str(vault.path))
    example = 'recall "what is worth saving"' if starter else 'remember "Something worth keeping"'
    if source:
        example = "list"
    if locations.default_is_vacant():
        vault.config("vault", str(vault.path))
        lines = [f"{vault.path} is a vault, and your default one."]
    elif locations.find_vault(enclosing=False) != str(vault.path):
        lines.append(f"To make it your default: memtool config set vault {quoted}")
        example += f" --vault {quoted}"
    lines += [] if found else [f"Try: memtool {example}"]
    terminal.report({"path": vault.path}, lines[0], *found, *lines[1:])


def _found_in(ws: "Workspace") -> list[str]:
    """A line each for what was found, git, agents and what to do next. Empty if there are no notes."""
    from memtool.git.kinds import is_content
    from memtool.index.scan import scan
    from memtool.notes.dialects import detect
    from memtool.notes.note import note_id
    from memtool.operations import lookup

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
        *([_ENCODING] if len(found.paths) > _MANY_NOTES else []),
    ]


def _in_git(ws: "Workspace") -> str:
    from memtool.git import hand_edits

    if reason := ws.repository.unmanaged():
        return f"nothing is committed: {reason}."
    try:
        status = ws.repository.status()
        free, held = hand_edits.sort_edits(ws.repository, status)
    except MemtoolError as error:
        return f"{error}."
    parts = [f"{counted(len(free), 'file')} to commit" if free else "nothing to commit"]
    if held:
        parts.append(f"{len(held)} held back ({first_few([each.path for each in held])})")
    if status.ignored:
        parts.append(f"{len(status.ignored)} ignored ({first_few(status.ignored)})")
    return "; ".join(parts) + (". `memtool status` says why." if held else ".")


def _for_agents(ws: "Workspace", paths: list[str]) -> str:
    from memtool import policy
    from memtool.notes.parse import parse_note
    from memtool.operations import lookup

    def is_open(path: str) -> bool:
        try:
            return not policy.is_withheld(parse_note(path, lookup.read(ws, path)))
        except (MemtoolError, OSError):
            return False

    readable = sum(map(is_open, set(paths) - policy.private_paths(ws, paths)))
    hidden = len(paths) - readable
    rest = f"; {hidden} private, pending or unreadable stay hidden" if hidden else ""
    return f"once connected, they can read {counted(readable, 'note')}{rest}."
