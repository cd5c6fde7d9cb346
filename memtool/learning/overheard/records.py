"""The corrections that are known, and what became of each.

A correction is an overheard item on this machine, or a note of the type `correction`. A `Record` is either.
"""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

from memtool.errors import MemtoolError
from memtool.learning.overheard import drafts
from memtool.learning.overheard.store import Item
from memtool.notes.edits import edit
from memtool.notes.note import Note
from memtool.notes.parse import parse_note
from memtool.operations import lookup
from memtool.policy import is_agent
from memtool.recall import usage
from memtool.recall.projects import claim_scope
from memtool.workspace import Workspace
from memtool.write import Change

CONTEXT_HEADING = "## What went wrong"
REPEAT = "repeat"  # the kind of item, and of use, that counts the repeats of a note
_OPEN_STATUS = {"pending": "pending", "active": "kept"}


@dataclass(frozen=True)
class Correction:
    id: str
    path: str  # empty unless it is a note in the vault
    text: str  # what the person said, or the error
    context: str  # what was being corrected
    trigger: str  # user, tool-error or agent-error
    count: int
    status: str
    scope: str
    last_seen: datetime
    rule: str | None  # the id of the rule that it led to


@dataclass(frozen=True)
class Outcome:
    """The rule that a correction led to: a note, or still a proposal on this machine."""

    id: str
    lifecycle: str
    scope: str
    unasked: bool = False  # a draft that no person asked for, which is decided with its corrections


@dataclass(frozen=True)
class Record:
    item: Item
    note: Note | None  # None: it is only on this machine
    rule: Outcome | None

    @property
    def status(self) -> str:
        if self.rule and self.rule.unasked and self.rule.lifecycle == "rejected":
            return "ignored"
        if self.rule and not (self.rule.unasked and self.rule.lifecycle == "pending"):
            return "promoted"
        return _OPEN_STATUS.get(self.item.status, "ignored")

    @property
    def is_open(self) -> bool:
        return self.status in _OPEN_STATUS.values()


def records(ws: Workspace, items: Mapping[str, Item]) -> dict[str, Record]:
    """Every correction by id: the vault's, and those among `items`."""
    proposed = drafts.among(items)
    saved = drafts.accepted(ws, proposed)
    led_to: dict[str, Outcome] = {}
    for draft in proposed:
        note = saved.get(draft.id)
        outcome = _outcome(note) if note else Outcome(draft.id, draft.status, draft.scope, bool(draft.origin))
        led_to |= dict.fromkeys(draft.sources, outcome)
    found = {
        note.id: Record(
            _as_item(ws, note, items.get(note.id)), note, led_to.get(note.id) or _rule_based_on(ws, note)
        )
        for note in drafts.notes_of_type(ws, "correction")
    }
    return found | {id: Record(i, None, led_to.get(id)) for id, i in items.items() if i.kind == "correction"}


def _outcome(rule: Note) -> Outcome:
    return Outcome(rule.id, rule.lifecycle, rule.scope)


def _rule_based_on(ws: Workspace, note: Note) -> Outcome | None:
    snapshot = ws.snapshot(whole=True)
    sources = (snapshot.get(edge.source) for edge in snapshot.edges_to(note) if edge.key == "based_on")
    return next((_outcome(source) for source in sources if source and source.type == "rule"), None)


def _as_item(ws: Workspace, note: Note, heard: Item | None) -> Item:
    """A correction's note as an item.

    `heard` counts its repeats on this machine, and the vault's usage files hold earlier ones.
    """
    stored = usage.totals(ws, REPEAT).get(note.id)
    last_stored = stored.last if stored else note.created or note.changed
    return Item(
        id=note.id,
        kind="correction",
        text=note.title,
        scope=note.scope,
        last_seen=heard.last_seen if heard else last_stored,
        status=note.lifecycle,
        count=1 + (stored.count if stored else 0) + (heard.count if heard else 0),
        trigger=note.text("trigger") or "user",
        signature=note.text("signature"),
    )


def describe(ws: Workspace, record: Record) -> Correction:
    item, note = record.item, record.note
    text, context = item.text, item.context
    if note and not is_agent(ws):
        text, _, context = parse_note(note.path, lookup.read(ws, note.path)).body.partition(CONTEXT_HEADING)
        context = re.sub(r"(?s)^(`{3,})text\n(.*)\n\1$", r"\2", context.strip())
    return Correction(
        id=item.id,
        path=note.path if note else "",
        text=text.strip() or item.text,
        context=context,
        trigger=item.trigger,
        count=item.count,
        status=record.status,
        scope=item.scope,
        last_seen=item.last_seen,
        rule=record.rule.id if record.rule else None,
    )


def unrecorded_project(ws: Workspace) -> str:
    """The path of the record that this project would get. Until it has one, namesakes share a scope."""
    with suppress(MemtoolError, OSError):
        return next((change.path for change in claim_scope(ws)[1]), "")
    return ""


def unsaved_claim(ws: Workspace, item: Item) -> str:
    return "" if not item.claim or (ws.root / item.claim).exists() else item.claim


def is_from_namesake(ws: Workspace, item: Item, claim: str) -> bool:
    """Whether it was heard in another repository than the one whose `unrecorded_project` is `claim`."""
    return unsaved_claim(ws, item) not in ("", claim)


def with_lifecycle(ws: Workspace, note: Note, lifecycle: str) -> Change:
    before = lookup.read(ws, note.path)
    return Change(note.path, before, edit(before, note.path, assign={"lifecycle": lifecycle}))
