"""Recording a correction, counting its repeats, and drafting a rule or a memory from it.

A correction is an overheard item on this machine, or a note of the type `correction`. A `Record` is either.
"""

import os
import posixpath
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime

from memtool import credentials
from memtool.errors import MemtoolError
from memtool.learning import drafts, overheard, typed
from memtool.learning.overheard import Item
from memtool.learning.signals import gist, instruction
from memtool.notes import likeness
from memtool.notes.names import slug
from memtool.notes.note import Note
from memtool.notes.parse import parse_note
from memtool.operations import lookup
from memtool.policy import is_agent
from memtool.recall import usage
from memtool.recall.projects import claim_scope, current_scope, project_folder, project_of
from memtool.text import clip, plain
from memtool.workspace import Workspace

_ERRORS_FOR_A_RULE = 5
CONTEXT_HEADING = "## What went wrong"
_REPEAT = "repeat"  # the kind of item, and of use, that counts the repeats of a note
_OPEN_STATUS = {"pending": "pending", "active": "kept"}
_LONGEST_TEXT = 1500
_LONGEST_CONTEXT = 600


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


def record_correction(
    ws: Workspace, text: str, context: str, trigger: str, session: str, signature: str = "", event: str = ""
) -> Correction | None:
    """Record it, or count one more repeat. None if the person has chosen to ignore it.

    Errors with one `signature` are the same error.
    """
    text, context = clip(_clean(text), _LONGEST_TEXT), _clean(context)
    scope = posixpath.join(current_scope(ws) or "", "corrections")
    new = Item(
        id=f"{scope}/{slug(clip(text, 48))}-{os.urandom(2).hex()}",
        kind="correction",
        text=text,
        scope=scope,
        last_seen=ws.clock(),
        context=context if len(context) <= _LONGEST_CONTEXT else context[:_LONGEST_CONTEXT] + "…",
        trigger=trigger,
        session=clip(_clean(session), 64),
        signature=signature,
        folder=str(ws.cwd) if ws.cwd and not ws.settings.scope else "",
        claim=unrecorded_project(ws),
        event=event,
        place=typed.place(ws),
    )
    with ws.one_scan():
        ws.snapshot()  # this may take long, so not while holding the lock
        with overheard.editing(ws) as items:
            if event and any(item.event == event for item in items.values()):
                return None
            same = next((r for r in records(ws, items).values() if _is_repeat(ws, new, r)), None)
            if same and same.status == "ignored":
                return None
            id = same.item.id if same else new.id
            if earlier := items.get(id):
                items[id] = replace(earlier, count=earlier.count + 1, last_seen=new.last_seen, event=event)
            else:
                items[id] = replace(new, id=id, kind=_REPEAT) if same else new
            draft_if_due(ws, items, id)
        return describe(ws, records(ws, items)[id])


def _clean(text: str) -> str:
    text = credentials.redact(plain(text[:50_000]))
    return re.sub("[\x00-\x08\x0b-\x1f\x7f]", "", text).strip()


def _is_repeat(ws: Workspace, new: Item, known: Record) -> bool:
    """A bare "that's wrong" repeats nothing, and once a rule is archived its corrections start afresh."""
    old = known.item
    if project_of(old.scope) != project_of(new.scope) or (known.rule and known.rule.lifecycle == "archived"):
        return False
    if is_from_namesake(ws, old, new.claim) or old.place not in ("", new.place):
        return False
    if new.signature or old.signature:
        return new.signature == old.signature
    asked = instruction(new.text)
    return bool(likeness.terms(asked)) and likeness.same_claim(asked, instruction(old.text))


def records(ws: Workspace, items: Mapping[str, Item]) -> dict[str, Record]:
    """Every correction by id: the vault's, and those among `items`."""
    proposed = overheard.drafts(items)
    saved = overheard.accepted(ws, proposed)
    led_to: dict[str, Outcome] = {}
    for draft in proposed:
        note = saved.get(draft.id)
        outcome = _outcome(note) if note else Outcome(draft.id, draft.status, draft.scope, bool(draft.origin))
        led_to |= dict.fromkeys(draft.sources, outcome)
    found = {
        note.id: Record(
            _as_item(ws, note, items.get(note.id)), note, led_to.get(note.id) or _rule_based_on(ws, note)
        )
        for note in overheard.notes_of_type(ws, "correction")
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
    stored = usage.totals(ws, _REPEAT).get(note.id)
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


def draft_if_due(ws: Workspace, items: dict[str, Item], id: str) -> None:
    """What the user says is proposed the first time, and an error once it keeps coming back."""
    known = records(ws, items)
    (_draft_from_errors if known[id].item.signature else _draft_from_words)(ws, items, known, id)


def _draft_from_errors(ws: Workspace, items: dict[str, Item], known: Mapping[str, Record], id: str) -> None:
    alike = [other for other in known.values() if other.item.signature == known[id].item.signature]
    group, applying = [other for other in alike if other.is_open], (None, project_of(known[id].item.scope))
    rules = [other.rule for other in alike if other.rule and other.rule.lifecycle != "archived"]
    is_due = known[id].is_open and sum(other.item.count for other in group) >= _ERRORS_FOR_A_RULE
    if is_due and not any(project_of(rule.scope) in applying for rule in rules):
        draft_rule(ws, items, group, rule_text(group), global_=False)


def _draft_from_words(ws: Workspace, items: dict[str, Item], known: Mapping[str, Record], id: str) -> None:
    """Add a correction to the draft of its paraphrases, or else propose it by itself."""
    new, text = known[id], rule_text([known[id]])
    if not text or text.endswith((":", "：")) or not new.is_open or new.rule:  # after a colon came a paste
        return
    if draft := _draft_alike(ws, items, known, new):
        group = [*(known[source] for source in draft.sources if source in known), new]
        items[draft.id] = replace(draft, sources=(*draft.sources, id))
        if draft.origin == "noticed" and not draft.supersedes and overheard.undecided(ws, [draft]):
            del items[draft.id]  # its wording and its project may have changed
            draft_rule(ws, items, group, rule_text(group), global_=False, origin="noticed")
        return
    # A rule from another machine has no sources here, so it is known by its words.
    snapshot, applying = ws.snapshot(whole=True), (None, project_of(new.item.scope))
    rules = [
        note
        for note in overheard.notes_of_type(ws, "rule")
        if note.lifecycle not in ("archived", "superseded") and project_of(note.scope) in applying
    ]
    if any(
        drafts.paraphrases(
            ws, gist(text), [gist(said) for n in rules for said in (n.title, snapshot.text(n))]
        )
    ):
        return
    if not (old := drafts.contradicted(ws, text, new.item.scope)):
        draft_rule(ws, items, [new], text, global_=False, origin="noticed")
        return
    # It takes the place of a memory, so it is of that one's type, and applies where that one did.
    draft = drafts.new_draft(ws, items, text, old[0].type or "fact", project_folder(old[0].scope) or "")
    items[draft.id] = replace(drafts.updating(draft, old), origin="noticed", sources=(id,))


def _draft_alike(
    ws: Workspace, items: Mapping[str, Item], known: Mapping[str, Record], new: Record
) -> Item | None:
    """The draft that asks for the same, and has nothing behind it that asks for the opposite."""
    text, wordings = gist(new.item.text), {}
    for draft in reversed(overheard.drafts(items)):
        sources = [known[source] for source in draft.sources if source in known]
        outcome = next((source.rule for source in sources if source.rule), None)
        if draft.status == "archived" or (outcome and outcome.lifecycle in ("archived", "superseded")):
            continue
        may_widen = draft.origin == "noticed" and not draft.supersedes and outcome and outcome.unasked
        applies = project_of(draft.scope) in (None, project_of(new.item.scope))
        if (sources or draft.place) and (applies or (may_widen and draft.status == "pending")):
            wordings[draft.id] = [gist(draft.text), *(gist(source.item.text) for source in sources[-8:])]
    latest = [(id, said) for id, all_said in wordings.items() for said in dict.fromkeys(all_said)]
    alike = drafts.paraphrases(ws, text, [said for _, said in latest])
    for (id, _), is_alike in zip(latest, alike, strict=True):
        if is_alike and not any(likeness.opposed(text, said) for said in wordings[id]):
            return items[id]
    return None


def draft_rule(
    ws: Workspace,
    items: dict[str, Item],
    sources: Sequence[Record],
    text: str,
    *,
    global_: bool,
    origin: str = "",
) -> str:
    """Add a proposed rule to `items`: for the sources' project if they share one, else for everywhere."""
    projects = {(project_of(source.item.scope), _unsaved_claim(ws, source.item)) for source in sources}
    project = None if global_ or len(projects) > 1 else project_folder(sources[0].item.scope)
    draft = drafts.new_draft(ws, items, text, "rule", project or "")
    folder, ids = sources[0].item.folder if project else "", tuple(source.item.id for source in sources)
    items[draft.id] = replace(draft, folder=folder, sources=ids, origin=origin)
    return draft.id


def rule_text(sources: Sequence[Record]) -> str:
    """The wording that is most like all the others, counting repeats. Empty if it asks for nothing."""
    said = [(instruction(source.item.text), source.item) for source in sources]
    text, typical = max(
        said, key=lambda one: sum(likeness.overlap(one[0], other) * item.count for other, item in said)
    )
    if typical.signature:
        text = f"Avoid a failure that keeps coming back. {typical.text}"
    return credentials.redact(text) if likeness.terms(text) else ""


def unrecorded_project(ws: Workspace) -> str:
    """The path of the record that this project would get. Until it has one, namesakes share a scope."""
    with suppress(MemtoolError, OSError):
        return next((change.path for change in claim_scope(ws)[1]), "")
    return ""


def _unsaved_claim(ws: Workspace, item: Item) -> str:
    return "" if not item.claim or (ws.root / item.claim).exists() else item.claim


def is_from_namesake(ws: Workspace, item: Item, claim: str) -> bool:
    """Whether it was heard in another repository than the one whose `unrecorded_project` is `claim`."""
    return _unsaved_claim(ws, item) not in ("", claim)
