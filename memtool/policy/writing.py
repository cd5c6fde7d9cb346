"""What may be written, and which settings an agent may change."""

import posixpath
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, TypeVar

from memtool import teams
from memtool.errors import CredentialError, MemtoolError
from memtool.notes.note import JOURNAL, LOW_CONFIDENCE, Note, note_id
from memtool.policy.actors import (
    INSTRUCTIONS,
    PERSONA,
    SAVED_BY,
    UNACCEPTED,
    Caller,
    how_known,
    is_agent,
    is_memory,
    require_person,
)
from memtool.policy.reading import for_agents, ignored_paths, is_in_team, is_private, may_open, private_paths
from memtool.text import read_text

if TYPE_CHECKING:
    from memtool.notes.parse import Parsed

NOT_FOR_TEAMS = "it has private text, which the whole team would get; move that to a note of your own"
_REVIEW_KEYS = ("approved", "reviewed")
_DAILY = r"(?i)(?:^|/)\d{4}[-_.]\d\d[-_.]\d\d\.md$"
_WORDED_BY_CALLER = ("remember", "update", "jot", "apply")  # operations that bring new text of the caller's
_MAY_WRITE_IGNORED = ("init", "undo", "restore", "settle")  # operations that put files back as they were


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


def check_write(
    ws: Caller, changes: Sequence[AnyChange], operation: str, *, allow_secrets: bool = False
) -> list[AnyChange]:
    """The changes as this caller may make them, or an error. It compares files, whatever the route."""
    if ws.team or ws.settings.teams:
        _check_teams(ws, changes)
    if operation not in _MAY_WRITE_IGNORED:
        _refuse_ignored(ws, changes)
    if operation in _WORDED_BY_CALLER and not allow_secrets:
        _check_passwords(ws, changes)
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


def _check_passwords(ws: Caller, changes: Sequence[FileChange]) -> None:
    """What only its context shows to be a secret may be none, so a person is warned. An agent can reword."""
    from memtool import credentials

    for change in changes:
        before, after = read_text(change.before or b""), read_text(change.after or b"")
        added = after.removeprefix(before)
        if all(value in before for value in credentials.called_secret(added)):
            continue
        if any(found.value not in before for found in credentials.find(added)):
            continue  # `write.save` refuses this for everyone, and names its kind
        cause = "the text seems to hold a password or key, and history is permanent"
        if is_agent(ws):
            raise CredentialError(
                f"{cause}; nothing was saved. Say where it is kept, and leave its value out"
            )
        ws.reporter.notice(f"{cause}; agents do not see it, but `memtool sync` will push it")


def _check_teams(ws: Caller, changes: Sequence[FileChange]) -> None:
    """Only a person writes in a team's vault, by a command on that vault alone, and nothing private."""
    for change in changes:
        if is_in_team(ws, change.path):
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
    return note.type in (JOURNAL, "daily") or re.search(_DAILY, note.path) is not None


def _refuse_ignored(ws: Caller, changes: Sequence[FileChange]) -> None:
    paths = [change.path for change in changes if _is_note(change.path) and change.path[0] != "."]
    unsearched = set(ignored_paths(ws, paths))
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
        casts_doubt = any(was.values(key) != now.values(key) for key in ("code", "superseded_by"))
        if was.lifecycle == "active" and (casts_doubt or _meaning(old) != _meaning(new)):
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
    """For a protected note, going back to review counts too, and so does a new date of expiry."""
    kept = ("active",) if was.protected else ("active", "pending")
    leaves_recall = was.lifecycle == "active" and now.lifecycle not in kept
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
        f"{path}: an agent cannot {action}; only the user can{how_known(ws)}. Nothing was changed"
    )


# Settings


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
