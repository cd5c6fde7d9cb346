"""What an agent may see."""

import json
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from memtool import files, patterns, teams
from memtool.locations import OBSIDIAN_SETTINGS
from memtool.notes.dialects import MARKDOWN, Dialect, detect
from memtool.notes.names import fold
from memtool.notes.note import Note
from memtool.policy.actors import UNACCEPTED, Caller, is_agent, require_person
from memtool.text import read_text

if TYPE_CHECKING:
    from memtool.notes.parse import Parsed


@dataclass(frozen=True)
class Visible:
    """A file as one caller may read it."""

    content: str
    notes: "list[Parsed]"  # the file, then its entries


def private_paths(ws: Caller, paths: Sequence[str]) -> set[str]:
    """Those that the setting `private` names, in any letter case, or that Obsidian is told to exclude."""
    found: set[str] = set()
    if ws.settings.private:
        folded = [fold(path) for path in paths]
        matched = patterns.matching_paths([fold(line) for line in ws.settings.private], folded)
        found = {path for path, key in zip(paths, folded, strict=True) if key in matched}
    for pattern in excluded_in_obsidian(ws.root):
        with suppress(re.error):
            is_regex = len(pattern) > 2 and pattern[0] == pattern[-1] == "/"
            regex = re.compile(pattern[1:-1] if is_regex else f"^{re.escape(pattern)}", re.IGNORECASE)
            found.update(filter(regex.search, paths))
    return found


def excluded_in_obsidian(root: Path) -> list[str]:
    """Obsidian's "Excluded files": each is the start of a path, or a /regular expression/."""
    with suppress(OSError, ValueError, TypeError, KeyError, RecursionError):
        listed = json.loads((root / OBSIDIAN_SETTINGS).read_bytes())["userIgnoreFilters"]
        return [each.strip() for each in listed if isinstance(each, str) and each.strip()]
    return []


def is_private(ws: Caller, path: str, data: bytes | None = None) -> bool:
    """By its path, or by its header: that in `data`, or else that of the file as it is now."""
    from memtool.notes.parse import parse_note

    if private_paths(ws, [path]):
        return True
    if data is None:
        data = files.read_if_present(ws.file(path))
    return data is not None and ((parsed := parse_note(path, data)).unreadable or parsed.note.private)


def is_withheld(parsed: "Parsed", *, of_team: bool = False) -> bool:
    """Whether a note or an entry, by what it says of itself, does not exist for an agent.

    The key `approved` counts for nothing in a note `of_team`: see `_lacks_approval`.
    """
    from memtool import credentials
    from memtool.notes.approval import is_approved

    note = parsed.note
    if parsed.unreadable or note.private or note.lifecycle in UNACCEPTED or note.awaits_review:
        return True
    if credentials.find(note.path):  # an id cannot be redacted
        return True
    return note.type == "rule" and not of_team and not is_approved(parsed)


def _lacks_approval(ws: Caller, path: str, data: bytes, note: Note) -> bool:
    """Whether it is a team's instruction, and the user has not approved these very bytes on this machine."""
    from memtool.notes import team_approval

    team, inner = teams.split(ws.settings.teams, path)
    is_instruction = any(fold(type) in teams.NEED_APPROVAL for type in note.values("type"))
    return team is not None and is_instruction and not team_approval.decision(team, inner, data)


def is_in_team(ws: Caller, path: str) -> bool:
    return teams.split(ws.settings.teams, path)[0] is not None


def visible(ws: Caller, path: str, data: bytes) -> Visible | None:
    """A file, or an old version of it, as this caller may read it. None if it does not exist for them."""
    from memtool.notes.parse import parse_file

    dialect = detect(ws.root)
    text, notes = read_text(data), parse_file(path, data, dialect)[0]
    if not is_agent(ws):
        return Visible(text, _retitled(ws, notes))
    if is_out_of_reach(ws, path) or (notes and _lacks_approval(ws, path, data, notes[0].note)):
        return None
    found = for_agents(path, ws.conceal_links(text, path), notes, text, dialect, of_team=is_in_team(ws, path))
    if found is None:
        return None
    notes = _retitled(ws, found.notes)
    return Visible(_with_title(found.content, notes[0].note), notes)


def _with_title(content: str, note: Note) -> str:
    """The text with the note's present title in its header. An outdated derived title states an old fact."""
    from memtool.notes import header

    parts = header.split(content)
    if header.parse(parts.header).get("title", note.fields.get("title")) == note.fields.get("title"):
        return content
    line = f"title: {header.render(note.title)}"
    return re.sub(r"(?m)^title:.*$", lambda _: line, parts.head, count=1) + parts.body


def _retitled(ws: Caller, notes: "list[Parsed]") -> "list[Parsed]":
    """Bring up to date a title that only the note's history shows to be derived."""
    from memtool.notes.titles import retitled

    if not notes or not notes[0].note.is_unmarked or not (origin := ws.origins().get(notes[0].note.path)):
        return notes
    return [replace(notes[0], note=retitled(notes[0].note, origin, notes[0].body)), *notes[1:]]


def may_open(ws: Caller, path: str, data: bytes) -> bool:
    """Whether a note exists for this caller."""
    from memtool.notes.parse import parse_note

    if not is_agent(ws):
        return True
    if is_out_of_reach(ws, path):
        return False
    parsed = parse_note(path, data)
    if is_withheld(parsed, of_team=is_in_team(ws, path)):
        return False
    return not _lacks_approval(ws, path, data, parsed.note)


def may_read_turn(ws: Caller, role: str, *, own_project: bool) -> bool:
    """Of past conversations, an agent gets only what the user said in the project that it works in."""
    return not is_agent(ws) or (role == "user" and own_project)


def is_out_of_reach(ws: Caller, path: str) -> bool:
    """Whether its path alone hides a note from agents. A symlink is judged by its target too."""
    team, inner = teams.split(ws.settings.teams, path)
    if team:
        is_linked = (team.root / inner).resolve() != team.root / inner
        return is_linked or bool(private_paths(ws, [path]) or patterns.ignored(team.root, (), [inner]))
    real = (ws.root / path).resolve()
    if not real.is_relative_to(ws.root):
        return True
    paths = list({path, real.relative_to(ws.root).as_posix()})
    return bool(private_paths(ws, paths) or ignored_paths(ws, paths))


def ignored_paths(ws: Caller, paths: Sequence[str]) -> list[str]:
    """Those that are never searched: by the setting `ignore`, a .gitignore, or as a notes app's backups."""
    return patterns.ignored(ws.root, [*detect(ws.root).ignored, *ws.settings.ignore], paths)


def for_agents(
    path: str,
    text: str,
    notes: "Sequence[Parsed]",
    original: str = "",
    dialect: Dialect = MARKDOWN,
    *,
    of_team: bool = False,
) -> Visible | None:
    """What any agent may read of a file's text, which was parsed as `notes` when it read as `original`."""
    from memtool.notes import header
    from memtool.notes.parse import parse_file

    if not notes or is_withheld(notes[0], of_team=of_team):
        return None
    content = _without_secrets(text)
    shown = list(notes) if content == (original or text) else parse_file(path, content.encode(), dialect)[0]
    if not shown or shown[0].unreadable:
        return None
    # Each line has kept its number, so an entry is known by its line even if its heading has changed.
    allowed = {item.note.line for item in notes[1:] if not is_withheld(item)}
    if len(allowed) == len(notes) - 1:
        return Visible(content, shown)
    lines = content.split("\n")
    starts = [item.note.line for item in notes[1:]]
    for start, end in zip(starts, [*starts[1:], len(lines) + 1], strict=True):
        if start not in allowed:
            lines[start - 1 : end - 1] = [""] * (end - start)
    content = "\n".join(lines)
    entries = [item for item in shown[1:] if item.note.line in allowed]
    return Visible(content, [replace(shown[0], body=header.split(content).body), *entries])


def _without_secrets(text: str) -> str:
    """A file's text without hidden spans and credentials, and with every line in its place."""
    from memtool import credentials
    from memtool.notes import header, hidden

    parts = header.split(text)
    head = re.sub(r"(?:%%|<).*", lambda rest: hidden.strip(rest[0]), parts.head)
    # Square brackets would make a list of a YAML value.
    head = credentials.redact(head, "(redacted)", keep_lines=True)
    return head + credentials.redact(hidden.strip(parts.body), keep_lines=True)


def check_source(ws: Caller, source: str | os.PathLike[str]) -> None:
    """An import or extraction from inside the vault could copy a private note to where agents read."""
    if is_agent(ws):
        real = Path(source).expanduser().resolve()
        roots = (ws.root, *(team.root for team in ws.settings.teams if team.is_clone))
        if any(real.is_relative_to(root) or root.is_relative_to(real) for root in roots):
            require_person(ws, "read the vault's own files as a source")
