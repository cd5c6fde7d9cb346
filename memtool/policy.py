"""Who may see and do what. The read path and the write path ask here; no front end decides.

A person sees everything. An agent's limits, and where each is decided:

    Text                                        An agent may read             Decided in
    an active note                              all but credentials           for_agents
    %%comments%%, <private>…</private>          nothing                       for_agents
    a note under a `private` pattern            nothing, nor its path         is_out_of_reach
    `private: true`, or an unreadable header    nothing, nor its path         is_withheld
    what is pending, rejected or unapproved     nothing until it is accepted  is_withheld
    a team's rule or preference                 nothing until it is approved  may_open
    past conversations                          the user's turns, if here     may_read_turn
    a correction, or a true quote               the user's words, if here     learning/lessons.py

    Write                                       For an agent                  Decided in
    a fact                                      is marked as the agent's      as_saved
    an instruction, or a guess                  waits for review              as_saved
    the persona, a private or unreadable note   is refused                    _closed_notes
    approving, or lifting protection, privacy   is refused                    _persons_decisions
    a note's kind, or an approved rule          is refused                    _fixed_properties
    the library, journals, protected notes      may only be added to          _append_only
    deleting, allowing secrets                  is refused                    check_write
    a team's vault                              is refused                    _check_teams
    a setting                                   may not be loosened           check_setting

Every recall imports this module, so the parsers are imported only where they are needed.
"""

import json
import os
import posixpath
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, TypeVar

from memtool import credentials, files, patterns, teams
from memtool.errors import MemtoolError
from memtool.notes.dialects import MARKDOWN, Dialect, detect
from memtool.notes.names import fold
from memtool.notes.note import JOURNAL, LOW_CONFIDENCE, Note, Origin, note_id
from memtool.settings import Settings
from memtool.teams import Team
from memtool.text import read_text

if TYPE_CHECKING:
    from memtool.notes.parse import Parsed

PERSON = "person"
PERSONA = "persona.md"
SAVED_BY = "saved_by"
UNACCEPTED = ("pending", "rejected")  # the states of a note that no person has accepted
INSTRUCTIONS = ("rule", "preference")
NOT_FOR_TEAMS = "it has private text, which the whole team would get; move that to a note of your own"
_REVIEW_KEYS = ("approved", "reviewed")
_DAILY = re.compile(r"(?:^|/)\d{4}[-_.]\d\d[-_.]\d\d\.md$", re.IGNORECASE)
_MAY_WRITE_IGNORED = ("init", "undo", "restore", "settle")  # operations that put files back as they were


class Caller(Protocol):
    """What the policy needs of a Workspace."""

    root: Path
    settings: Settings
    actor: str
    actor_variable: str
    team: Team | None

    def file(self, path: str) -> Path: ...
    def project_folders(self) -> Collection[str]: ...
    def origins(self) -> Mapping[str, Origin]: ...
    def conceal_links(self, text: str, path: str) -> str: ...


class FileChange(Protocol):
    """What the policy needs of a Change."""

    __dataclass_fields__: ClassVar[dict[str, Any]]

    @property
    def path(self) -> str: ...
    @property
    def before(self) -> bytes | None: ...
    @property
    def after(self) -> bytes | None: ...


AnyChange = TypeVar("AnyChange", bound=FileChange)


# Who is asking


def agent_actor(name: str) -> str:
    """The actor for an agent's own name for itself, made fit for a header and a commit trailer."""
    plain = "".join(letter if letter.isalnum() else "-" for letter in name.lower()).strip("-")[:40]
    return f"agent:{plain or 'unknown'}"


def is_agent(ws: Caller) -> bool:
    return ws.actor.startswith("agent:")


def require_person(ws: Caller, action: str) -> None:
    """For deciding a review, reading or exporting private text, loosening privacy, secrets and deleting."""
    if ws.actor != PERSON:
        raise MemtoolError(f"only a person can {action}, not {ws.actor}{_how_known(ws)}")


def _how_known(ws: Caller) -> str:
    if not ws.actor_variable:
        return ""
    return f" ({ws.actor_variable} is set, so this runs as an agent; use a terminal of your own)"


# Memories and the library


def is_memory(ws: Caller, note: Note) -> bool:
    """Upkeep acts on memories alone. Every other note is the library, where the keys are the user's own."""
    if note.memory is not None:
        return note.memory
    return in_project(ws.project_folders(), f"{note.scope}/") or note.path in ws.origins()


def in_project(folders: Collection[str], path: str) -> bool:
    return any(fold(path).startswith(f"{fold(folder)}/") for folder in folders)


def saved_by(ws: Caller, note: Note) -> str | None:
    """The agent that saved this note, if one did."""
    actor = note.text(SAVED_BY)
    if not actor and note.is_unmarked and (origin := ws.origins().get(note.path)):
        actor = origin.actor
    return actor if actor.startswith("agent:") else None


# What an agent may see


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
        listed = json.loads((root / ".obsidian" / "app.json").read_bytes())["userIgnoreFilters"]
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
    from memtool.notes.approval import is_approved

    note = parsed.note
    if parsed.unreadable or note.private or note.lifecycle in UNACCEPTED or note.awaits_review:
        return True
    return note.type == "rule" and not of_team and not is_approved(parsed)


def _lacks_approval(ws: Caller, path: str, data: bytes, note: Note) -> bool:
    """Whether it is a team's instruction, and the user has not approved these very bytes on this machine."""
    from memtool.notes import team_approval

    team, inner = teams.split(ws.settings.teams, path)
    is_instruction = any(fold(type) in teams.NEED_APPROVAL for type in note.values("type"))
    return team is not None and is_instruction and not team_approval.decision(team, inner, data)


def _is_teams(ws: Caller, path: str) -> bool:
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
    found = for_agents(path, ws.conceal_links(text, path), notes, text, dialect, of_team=_is_teams(ws, path))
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
    if is_out_of_reach(ws, path) or is_withheld(
        parsed := parse_note(path, data), of_team=_is_teams(ws, path)
    ):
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
    return bool(
        private_paths(ws, paths)
        or patterns.ignored(ws.root, [*detect(ws.root).ignored, *ws.settings.ignore], paths)
    )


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
    from memtool.notes import header, hidden

    parts = header.split(text)
    head = re.sub(r"(?:%%|<).*", lambda rest: hidden.strip(rest[0]), parts.head)
    # Square brackets would make a list of a YAML value.
    return _redacted(head, "(redacted)") + _redacted(hidden.strip(parts.body), credentials.REDACTED)


def _redacted(text: str, mark: str) -> str:
    if credentials.redact(text) == text:  # as for nearly every note
        return text
    for credential in credentials.find(text):
        if "\n" in credential.value:
            text = text.replace(credential.value, mark + "\n" * credential.value.count("\n"))
    redacted = credentials.redact(text)
    return text if redacted == text else redacted.replace(credentials.REDACTED, mark)


# What may be written


def check_write(
    ws: Caller, changes: Sequence[AnyChange], operation: str, *, allow_secrets: bool = False
) -> list[AnyChange]:
    """The changes as this caller may make them, or an error. It compares files, whatever the route."""
    if ws.team or ws.settings.teams:
        _check_teams(ws, changes)
    if operation not in _MAY_WRITE_IGNORED:
        _refuse_ignored(ws, changes)
    if not is_agent(ws) or operation == "init":
        return list(changes)
    if allow_secrets and operation not in ("import", "undo"):  # these waive the check on their own behalf
        require_person(ws, "allow secrets")
    removed = [change for change in changes if change.after is None and _is_note(change.path)]
    moved = removed[0] if operation == "move" and len(removed) == 1 else None
    checked = []
    for change in changes:
        path, before, after = change.path, change.before, change.after
        if not _is_note(path):
            checked.append(change)
            continue
        if operation == "undo":  # `undo` has checked that the command was the agent's own
            if is_private(ws, path):
                raise _refusal(ws, path, "write a private note")
        elif after is None:
            if change is not moved:
                raise _refusal(ws, path, "delete a note")
        elif operation == "import":  # the words are the user's, so they are not marked as the agent's
            if before is not None and not may_open(ws, path, before):
                raise _refusal(ws, path, "write a note that is hidden from it")
            after = _pending_if_needed(path, before, after)
        else:
            source = moved if moved and before is None else change
            after = as_saved(ws, path, source.before, after, origin=source.path)
            _check_note(ws, source, path, after, relinking=moved is not None)
        checked.append(change if after == change.after else replace(change, after=after))
    return checked


def _check_teams(ws: Caller, changes: Sequence[FileChange]) -> None:
    """Only a person writes in a team's vault, by a command on that vault alone, and nothing private."""
    for change in changes:
        if _is_teams(ws, change.path):
            raise MemtoolError(
                f"{change.path} is in a team's vault, which this command does not change; `memtool share` "
                "adds a note there, and `update` or `archive` changes one. Nothing was changed"
            )
        if ws.team:
            require_person(ws, "write in a team's vault")
            if change.after and _is_note(change.path) and adds_private_text(change.before, change.after):
                raise MemtoolError(f"{ws.team.prefix}{change.path}: {NOT_FOR_TEAMS}. Nothing was changed")


def adds_private_text(before: bytes | None, after: bytes) -> bool:
    """Whether a note gains `private: true`, or text in a <private> span."""
    from memtool.notes import hidden
    from memtool.notes.parse import parse_note

    def private_lines(data: bytes) -> set[str]:
        text = read_text(data)
        if "private" not in text.lower():
            return set()
        if parse_note("note.md", data).note.private:
            return set(text.split("\n"))
        return set(hidden.strip(text, keep_private=True).split("\n")) - set(hidden.strip(text).split("\n"))

    return bool(private_lines(after) - private_lines(before or b""))


def as_saved(ws: Caller, path: str, before: bytes | None, after: bytes, *, origin: str = "") -> bytes:
    """`after` as it will be written: an agent's words are marked as its own, and may wait for review.

    `origin` is the path that `before` had, if the note is moving.
    """
    if not is_agent(ws):
        return after
    from memtool.notes.edits import edit
    from memtool.notes.parse import parse_note

    after = _pending_if_needed(path, before, after, origin)
    new = parse_note(path, after)
    if new.unreadable or _is_diary(new.note) or new.note.text(SAVED_BY) == ws.actor:
        return after
    if before is not None:
        old = parse_note(origin or path, before)
        if origin not in ("", path) or old.body.strip() == new.body.strip() or not is_memory(ws, old.note):
            return after
    return edit(after, path, assign={SAVED_BY: ws.actor})


def _pending_if_needed(path: str, before: bytes | None, after: bytes, origin: str = "") -> bytes:
    """An agent's new or reworded instruction, or its guess, is saved as pending."""
    from memtool.notes.edits import edit
    from memtool.notes.parse import parse_note

    new = parse_note(path, after)
    old = None if before is None else parse_note(origin or path, before)
    if new.note.lifecycle != "active":
        return after
    is_reworded = old is None or _meaning(old) != _meaning(new)
    is_new_guess = _is_guess(new.note) and (old is None or (bool(new.note.memory) and is_reworded))
    if is_new_guess or (is_reworded and new.note.type in INSTRUCTIONS):
        return edit(after, path, assign={"lifecycle": "pending"})
    return after


def _meaning(parsed: "Parsed") -> tuple[object, ...]:
    """What a note says, how surely, and where and how long it applies."""
    note = parsed.note
    keys = ("title", "description", "summary", "expires")
    said = (parsed.body.strip(), *map(note.text, keys), note.values("paths"))
    return *said, note.type, note.lifecycle, _is_guess(note), posixpath.dirname(note.path)


def _is_guess(note: Note) -> bool:
    return note.confidence is not None and note.confidence < LOW_CONFIDENCE


def _is_note(path: str) -> bool:
    return path.lower().endswith(".md")


def _is_diary(note: Note) -> bool:
    return note.type in (JOURNAL, "daily") or _DAILY.search(note.path) is not None


def _refuse_ignored(ws: Caller, changes: Sequence[FileChange]) -> None:
    paths = [change.path for change in changes if _is_note(change.path) and change.path[0] != "."]
    unsearched = set(patterns.ignored(ws.root, ws.settings.ignore, paths))
    for change in changes:
        if change.path in unsearched and change.after is not None:
            raise MemtoolError(
                f"{change.path} is ignored, by the setting `ignore` or a .gitignore, so recall could not "
                "find it; choose another folder, or lift that pattern. Nothing was changed"
            )


def _check_note(ws: Caller, source: FileChange, path: str, after: bytes, *, relinking: bool) -> None:
    """Raise for the first forbidden action. `relinking` is for the edits that a move makes to links."""
    from memtool.notes.parse import parse_file, parse_note

    old = parse_file(source.path, source.before)[0] if source.before is not None else []
    new = parse_file(path, after)[0] or [parse_note(path, after)]
    refused = [*_closed_notes(ws, old, new), *_persons_decisions(old, new)]
    if old and source.before is not None:
        text = read_text(source.before)
        seen = for_agents(source.path, ws.conceal_links(text, source.path), old, text)
        sees_all = seen is not None and seen.content == text
        refused += _fixed_properties(ws, old[0], new[0], relinking)
        refused += _append_only(ws, old[0], new[0], sees_all, relinking)
    if refused:
        raise _refusal(ws, source.path, refused[0])


def _closed_notes(ws: Caller, old: "list[Parsed]", new: "list[Parsed]") -> Iterator[str]:
    """Notes that an agent may not write at all. Like the checks below, it yields each forbidden action."""
    for parsed in (*old[:1], new[0]):
        note = parsed.note
        if note.type == "persona" or note.path.lower() == PERSONA:
            yield "write the persona, which every session is given"
        if note.private or private_paths(ws, [note.path]):
            yield "write a private note"
        if parsed.unreadable:
            yield "write a note whose frontmatter cannot be read"


def _persons_decisions(old: "list[Parsed]", new: "list[Parsed]") -> Iterator[str]:
    """What only review decides, and protection: for the file and for each of its entries."""
    earlier, later = _by_anchor(old), _by_anchor(new)
    for anchor, note in later.items():
        was = earlier.get(anchor)
        for key in _REVIEW_KEYS:
            if key in note.fields and (was is None or was.fields.get(key) != note.fields[key]):
                yield f"set `{key}`"
    for anchor, note in earlier.items():
        now = later.get(anchor)
        if note.lifecycle in UNACCEPTED and (now is None or now.lifecycle != note.lifecycle):
            yield f"take a note out of `{note.lifecycle}`"
        if note.awaits_review and not (now and now.awaits_review):
            yield "take a captured entry out of review"
        if note.protected and not (now and now.protected):
            yield "remove protection"
        if note.private and not (now and now.private):
            yield "remove privacy"


def _by_anchor(parsed: "list[Parsed]") -> dict[str, Note]:
    """A file, under "", and its entries. Unlike an id, an anchor stays the same when the file moves."""
    return {item.note.id.removeprefix(note_id(item.note.path)): item.note for item in parsed}


def _fixed_properties(ws: Caller, old: "Parsed", new: "Parsed", relinking: bool) -> Iterator[str]:
    """What kind of note it is, who saved it, and what a rule says."""
    was, now = old.note, new.note
    becomes_memory = not is_memory(ws, was) and is_memory(ws, now)
    if becomes_memory or was.text("memory") != now.text("memory") or (was.memory and not now.memory):
        yield "change a note's kind, between memory and library"
    if was.type != now.type and (was.type in INSTRUCTIONS or now.type in INSTRUCTIONS):
        yield f"change the type of a {was.type or 'note'}"
    if was.text(SAVED_BY) and now.text(SAVED_BY) not in (was.text(SAVED_BY), ws.actor):
        yield f"change `{SAVED_BY}`"
    if was.text(teams.SHARED_AS) != now.text(teams.SHARED_AS):
        yield f"change `{teams.SHARED_AS}`"
    if was.type == "rule":
        if _is_retired(was, now) or was.text("approved") != now.text("approved"):
            yield "retire a rule"
        if was.lifecycle == "active" and _meaning(old) != _meaning(new):
            yield "change an approved rule, only propose another that supersedes it"
        if not relinking and not _targets(was) <= _targets(now):
            yield "remove a link from a rule"


def _append_only(ws: Caller, old: "Parsed", new: "Parsed", sees_all: bool, relinking: bool) -> Iterator[str]:
    """Notes that an agent may add to, but not replace or retire. `sees_all`: no part is hidden from it."""
    was, now = old.note, new.note
    keeps_text = relinking or new.body.lstrip("\n").startswith(old.body.strip("\n").rstrip())
    keeps_keys = relinking or all(_keeps(was, now, key) for key in was.fields.keys() - {"updated", SAVED_BY})
    if was.protected and (_is_retired(was, now) or not keeps_text):
        yield "replace or retire a protected note"
    if keeps_text and keeps_keys and was.lifecycle == now.lifecycle:
        return
    if _is_diary(was):
        yield "change a journal or a daily note, except by adding to it"
    if not is_memory(ws, was):
        yield "replace or archive a note of the user's library, only append to it"
    if not sees_all and (_is_retired(was, now) or not (keeps_text and keeps_keys)):
        yield "replace or archive a note that has parts hidden from it, only append to it"


def _is_retired(was: Note, now: Note) -> bool:
    """For a protected note, a new date of expiry counts too."""
    leaves_recall = was.lifecycle == "active" and now.lifecycle not in ("active", "pending")
    return leaves_recall or (was.protected and was.text("expires") != now.text("expires"))


def _keeps(was: Note, now: Note, key: str) -> bool:
    """Whether a key has its value still, or is a list that has only grown."""
    if was.fields[key] == now.fields.get(key) or not was.fields[key]:
        return True
    return bool(was.values(key)) and set(was.values(key)) <= set(now.values(key))


def _targets(note: Note) -> set[tuple[str, str]]:
    return {(link.key, link.target) for link in note.links if link.key}


def _refusal(ws: Caller, path: str, action: str) -> MemtoolError:
    return MemtoolError(
        f"{path}: an agent cannot {action}; only the user can{_how_known(ws)}. Nothing was changed"
    )


# Settings and sources


def _hides_less(old: Sequence[str], new: Sequence[str]) -> bool:
    """Patterns may only be added. Removing, reordering or negating one could show a note."""
    kept = [line for line in new if line in old]
    return kept != list(old) or any(line.startswith("!") for line in new if line not in old)


def _names_endpoint(old: object, new: object) -> bool:
    return str(new).strip().lower().startswith(("openai:", "ollama:"))


def _is_set(old: object, new: object) -> bool:
    return bool(new)


# For each guarded setting, whether going from its old value to the new loosens it. So does any `*.url`.
_LOOSENS: dict[str, Callable[[Any, Any], bool]] = {
    "vault": lambda old, new: True,  # the default vault supplies every agent's rules
    "private": _hides_less,
    "ignore": _hides_less,
    "model": _names_endpoint,
    "rerank.model": _names_endpoint,
    "git.enclosing": _is_set,
    "capture.all": _is_set,
    "capture.corrections": _is_set,
    "capture.projects": lambda old, new: not set(new) <= set(old),
    "extract.model": _is_set,
    "extract.also_from": lambda old, new: not set(new) <= set(old),
    "extract.automatic": _is_set,
    "extract.daily_calls": lambda old, new: new > old,
    "extract.every_minutes": _is_set,
    "extract.accept_above": lambda old, new: new < old,
}


def check_setting(ws: Caller, name: str, old: Any, new: Any) -> None:
    """An agent may change a setting, unless that shows, records, trusts or sends away more than before."""
    loosens = _is_set if name.endswith(".url") else _LOOSENS.get(name)
    if is_agent(ws) and old != new and loosens and loosens(old, new):
        require_person(ws, f"loosen the setting `{name}`")


def check_source(ws: Caller, source: str | os.PathLike[str]) -> None:
    """An import or extraction from inside the vault could copy a private note to where agents read."""
    if is_agent(ws):
        real = Path(source).expanduser().resolve()
        roots = (ws.root, *(team.root for team in ws.settings.teams if team.is_clone))
        if any(real.is_relative_to(root) or root.is_relative_to(real) for root in roots):
            require_person(ws, "read the vault's own files as a source")
