"""The copies of rules in AGENTS.md files: their format, finding them, and noticing one that is out of date.

What is promoted is always read from the file itself. The files that are read are the current repository's
and those that this machine has promoted to. A path is never taken from the vault.
"""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from urllib.parse import quote

from memtool import credentials, files, marked_blocks
from memtool.errors import MemtoolError
from memtool.notes import approval, hidden
from memtool.notes.note import Note
from memtool.notes.parse import Parsed, parse_note
from memtool.recall.checkouts import find_checkout
from memtool.text import read_text
from memtool.workspace import Workspace
from memtool.write import Change

FILE = "AGENTS.md"
_BLOCK = "rules"
_LOG = "promotions.json"


@dataclass(frozen=True)
class Step:
    """One promotion or removal on this machine. An item is None where the file has none."""

    file: str
    id: str
    before: str | None
    after: str | None
    commit: str | None


def steps(ws: Workspace) -> list[Step]:
    """The oldest first."""
    return files.read_json(ws.state / _LOG, lambda stored: [Step(**step) for step in stored]) or []


def log(ws: Workspace, step: Step) -> None:
    files.write_json(ws.state / _LOG, [asdict(each) for each in (*steps(ws), step)])


def shareable(text: str) -> str:
    """A rule's words as agents and colleagues may read them: without hidden spans and credentials."""
    return credentials.redact(hidden.strip(text)).strip()


def item_for(parsed: Parsed) -> str:
    """A rule as a list item, with a comment at its end that names it."""
    text = re.sub(r"(?m)^#{1,6} +", "", shareable(approval.rule_text(parsed)))
    lines = text.replace("<!--", "&lt;!--").split("\n")
    item = "- " + re.sub(r"(?m)^ +$", "", "\n  ".join(lines))
    return item + ("\n  " if len(lines) > 1 else " ") + _mark(parsed.note.id)


def _mark(id: str) -> str:
    return "<!-- " + re.sub(r"[<>%\s]", lambda odd: quote(odd[0]), id) + " -->"


def wording(item: str) -> str:
    return item.rpartition("<!--")[0].removeprefix("- ").replace("\n  ", "\n").strip()


def find_item(ws: Workspace, text: str, note: Note) -> str | None:
    """A rule's item in a file's text: under its id, or under the one that it had before a move."""
    former = note.text("promoted_as")
    moved = former and not os.path.lexists(f"{ws.root}/{former}.md")
    for mark in map(_mark, [note.id, former] if moved else [note.id]):
        for piece in _pieces(text):
            if mark in piece:
                return piece.partition(mark)[0] + mark
    return None


def _pieces(text: str) -> list[str]:
    return [piece for piece in re.split(r"\n(?=- )", marked_blocks.get(text, _BLOCK) or "") if piece]


def with_item(text: str, old: str | None, new: str | None) -> str:
    """Change one item only: the block may also hold the rules of other people's vaults."""
    pieces = _pieces(text)
    if old is None:
        pieces += filter(None, [new])
    else:
        place = next((index for index, piece in enumerate(pieces) if piece.startswith(old)), None)
        if place is None:
            raise MemtoolError("the rule's item has changed since")
        rest = pieces[place].removeprefix(old)  # what someone wrote after the item is theirs
        pieces[place : place + 1] = filter(None, [new + rest if new else rest.lstrip("\n")])
    return (
        marked_blocks.put(text, _BLOCK, "\n".join(pieces)) if pieces else marked_blocks.remove(text, _BLOCK)
    )


class Copies:
    """The known files at one moment. Each is read once, if at all."""

    def __init__(self, ws: Workspace) -> None:
        self._ws = ws

    @cached_property
    def here(self) -> str | None:
        """The current repository's file, which need not exist."""
        if checkout := find_checkout(os.path.realpath(self._ws.cwd or Path.cwd())):
            file = Path(os.path.realpath(Path(checkout.top, FILE)))
            return str(file) if file.is_relative_to(checkout.top) else None
        return None

    @cached_property
    def _steps(self) -> list[Step]:
        return steps(self._ws)

    @cached_property
    def _texts(self) -> dict[str, str]:
        found = {}
        for file in dict.fromkeys(filter(None, [self.here, *(step.file for step in self._steps)])):
            with suppress(OSError, MemtoolError):  # `rules promote` says what is wrong with a file
                text = read_text(Path(file).read_bytes()) if os.path.isfile(file) else ""
                if marked_blocks.get(text, _BLOCK):
                    found[file] = text
        return found

    def of(self, note: Note) -> dict[str, str]:
        """A rule's items, by file."""
        found = {file: find_item(self._ws, text, note) for file, text in self._texts.items()}
        return {file: item for file, item in found.items() if item}

    def is_elsewhere(self, note: Note) -> bool:
        """The rule says that it was promoted, but not by this machine, and to no file that is known."""
        names = {note.id, note.text("promoted_as")}
        was_promoted = note.text("promoted") or note.text("promoted_as")
        return bool(was_promoted) and not self.of(note) and all(s.id not in names for s in self._steps)


def warn_of_stale_copies(ws: Workspace, written: Iterable[Change]) -> None:
    """Tell the user of each copy that these changes have left saying what is no longer in force."""
    copies = Copies(ws)
    for change in written:
        if change.before in (None, change.after) or not change.path.endswith(".md"):
            continue
        old = parse_note(change.path, change.before or b"")
        if old.note.type != "rule":
            continue
        new, id = parse_note(change.path, change.after or b""), old.note.id
        if change.after and _standing(old) == _standing(new):
            continue
        if change.after is None:
            remedy = "delete its item there"
        elif new.note.lifecycle == "active":
            remedy = f"`memtool rules promote {id}` updates it"
            remedy += "" if approval.is_approved(new) else ", once the rule is approved"
        else:
            remedy = f"`memtool rules promote --remove {id}` takes it out"
        wanted = item_for(new) if change.after and new.note.lifecycle == "active" else None
        for file, item in copies.of(old.note).items():
            if item != wanted:
                ws.reporter.notice(f"{file} still holds a copy of {id}; in that repository, {remedy}")
        if copies.is_elsewhere(old.note):
            ws.reporter.notice(f"{id} was promoted to an {FILE} elsewhere; in that repository, {remedy}")


def _standing(rule: Parsed) -> tuple[str, str, str]:
    return approval.rule_text(rule), rule.note.lifecycle, rule.note.text(approval.KEY)
