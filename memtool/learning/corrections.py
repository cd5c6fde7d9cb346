"""Corrections: what a person put right. They stay pending until promoted to a rule or ignored.

Those that hooks overhear are in `overheard`. Notes of the type `correction` are listed and decided alike.
"""

import os
import posixpath
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from memtool import credentials, write
from memtool.errors import MemtoolError, NotFoundError, UsageError
from memtool.learning import overheard
from memtool.learning.overheard import Item
from memtool.learning.results import (
    CORRECTION_STATUSES,
    Correction,
    find_of_type,
    project_folder,
    project_of,
    projects_in_force,
)
from memtool.learning.signals import instruction
from memtool.notes import likeness
from memtool.notes.edits import edit
from memtool.notes.names import slug
from memtool.notes.note import Note
from memtool.notes.parse import parse_note, title_from
from memtool.operations import lookup
from memtool.policy import is_agent, require_person
from memtool.recall import usage
from memtool.recall.projects import claim_scope, current_scope
from memtool.text import clip, plain
from memtool.workspace import Workspace
from memtool.write import Change

if TYPE_CHECKING:
    from memtool.learning.results import (
        Correction,
        Rule,
    )


REPEAT = "repeat"  # the kind of item, and of use, that counts the repeats of a note
_CONTEXT = "## What went wrong"
_STATUS = {"pending": "pending", "active": "kept"}


@dataclass(frozen=True)
class Outcome:
    """The rule that a correction led to: a note, or still a proposal on this machine."""

    id: str
    lifecycle: str
    scope: str


@dataclass(frozen=True)
class Record:
    item: Item
    note: Note | None  # None: it is only on this machine
    rule: Outcome | None

    @property
    def status(self) -> str:
        return "promoted" if self.rule else _STATUS.get(self.item.status, "ignored")

    @property
    def is_open(self) -> bool:
        return self.status in _STATUS.values()


def body(text: str, context: str) -> str:
    """Of an imported correction. The context is fenced, so that it makes no headings, links or tags."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", context))])
    return f"{text}\n\n{_CONTEXT}\n\n{fence}text\n{context}\n{fence}" if context else text


def records(ws: Workspace, items: Mapping[str, Item]) -> dict[str, Record]:
    """Every correction by id: the vault's, and those among `items`."""
    drafts = [item for item in items.values() if item.kind == "rule"]
    saved = overheard.accepted(ws, drafts)
    led_to: dict[str, Outcome] = {}
    for draft in drafts:
        note = saved.get(draft.id)
        outcome = _outcome(note) if note else Outcome(draft.id, draft.status, draft.scope)
        led_to |= dict.fromkeys(draft.sources, outcome)
    found = {
        note.id: Record(_as_item(ws, note, items.get(note.id)), note, led_to.get(note.id) or _rule(ws, note))
        for note in overheard.notes_of_type(ws, "correction")
    }
    return found | {id: Record(i, None, led_to.get(id)) for id, i in items.items() if i.kind == "correction"}


def _outcome(rule: Note) -> Outcome:
    return Outcome(rule.id, rule.lifecycle, rule.scope)


def _rule(ws: Workspace, note: Note) -> Outcome | None:
    snapshot = ws.snapshot(whole=True)
    sources = (snapshot.get(edge.source) for edge in snapshot.edges_to(note) if edge.key == "based_on")
    return next((_outcome(source) for source in sources if source and source.type == "rule"), None)


def _as_item(ws: Workspace, note: Note, heard: Item | None) -> Item:
    """`heard` counts its repeats on this machine, and the vault's usage files hold earlier ones."""
    stored = usage.totals(ws, REPEAT).get(note.id)
    return Item(
        id=note.id,
        kind="correction",
        text=note.title,
        scope=note.scope,
        last_seen=heard.last_seen if heard else stored.last if stored else note.created or note.changed,
        status=note.lifecycle,
        count=1 + (stored.count if stored else 0) + (heard.count if heard else 0),
        trigger=note.text("trigger") or "user",
        signature=note.text("signature"),
    )


def unrecorded_project(ws: Workspace) -> str:
    """The path of the record that this project would get. Until it has one, namesakes share a scope."""
    with suppress(MemtoolError, OSError):
        return next((change.path for change in claim_scope(ws)[1]), "")
    return ""


def _claim(ws: Workspace, item: Item) -> str:
    return "" if not item.claim or (ws.root / item.claim).exists() else item.claim


def is_from_namesake(ws: Workspace, item: Item, claim: str) -> bool:
    """Whether it was heard in another repository than the one whose `unrecorded_project` is `claim`."""
    return _claim(ws, item) not in ("", claim)


def described(ws: Workspace, record: Record) -> Correction:
    item, note = record.item, record.note
    text, context = item.text, item.context
    if note and not is_agent(ws):
        text, _, context = parse_note(note.path, lookup.read(ws, note.path)).body.partition(_CONTEXT)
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


def list_corrections(ws: Workspace, status: str) -> tuple[Correction, ...]:
    if status not in (*CORRECTION_STATUSES, "all"):
        raise UsageError(f"a correction's status is {', '.join(CORRECTION_STATUSES)} or all, not {status!r}")
    with ws.one_scan():
        found = [_shown(ws, record) for record in _visible(ws).values() if status in ("all", record.status)]
    return tuple(sorted(found, key=lambda item: (-item.count, -item.last_seen.timestamp(), item.id)))


def find_correction(ws: Workspace, name: str) -> Correction:
    with ws.one_scan():
        return _shown(ws, _find(ws, _visible(ws), name))


def _visible(ws: Workspace) -> dict[str, Record]:
    """An agent may read only the user's own words, said in the project that it works in."""
    known = records(ws, overheard.load(ws))
    if not is_agent(ws):
        return known
    here, snapshot = projects_in_force(ws) - {None} or {None}, ws.snapshot()
    claim = unrecorded_project(ws)
    return {
        id: replace(record, note=note, item=replace(record.item, text=note.title) if note else record.item)
        for id, record in known.items()
        if (note := snapshot.get(id)) or not record.note
        if record.item.trigger == "user"
        and record.status != "ignored"
        and project_of(record.item.scope) in here
        and not is_from_namesake(ws, record.item, claim)
    }


def _shown(ws: Workspace, record: Record) -> Correction:
    found = described(ws, record)
    return replace(found, context="", rule=None) if is_agent(ws) else found


def _find(ws: Workspace, known: Mapping[str, Record], name: str) -> Record:
    if item := overheard.named([record.item for record in known.values()], name):
        return known[item.id]
    try:
        return known[find_of_type(ws, name, "correction").id]
    except (NotFoundError, KeyError):
        raise NotFoundError(f"there is no correction {name!r}; `memtool corrections` lists them") from None


def like_records(known: Mapping[str, Record], id: str) -> list[Record]:
    """A correction, and those in any project that ask for much the same and disagree with none of them."""
    first, others = known[id], [record for other, record in known.items() if other != id]
    if signature := first.item.signature:
        return [first, *(other for other in others if other.item.signature == signature)]
    group, asked = [first], [instruction(first.item.text)]
    for other in sorted(others, key=lambda other: -other.item.count):
        text = instruction(other.item.text)
        if other.item.signature or not likeness.agree(asked[0], text):
            continue
        if not any(likeness.opposed(text, member) for member in asked):
            group.append(other)
            asked.append(text)
    return group


def ignore(ws: Workspace, name: str) -> Correction:
    require_person(ws, "ignore a correction")
    with write.lock(ws), ws.one_scan(), overheard.editing(ws) as items:
        record = _find(ws, records(ws, items), name)
        id = record.item.id
        if record.rule:
            raise MemtoolError(f"{id} has become the rule {record.rule.id}; reject or archive that instead")
        if record.note:
            change = with_lifecycle(ws, record.note, "rejected")
            write.save(ws, [change], operation="corrections", message=f"Ignore the correction {id}")
        else:
            items[id] = replace(record.item, status="rejected")
            note_decision(ws, f"Ignore the correction {id}", f"`memtool corrections reopen {id}`")
    return find_correction(ws, id)


def promote(ws: Workspace, name: str, text: str | None, global_: bool) -> str:
    """Propose a rule from a correction and those like it. Returns the proposal's id."""
    require_person(ws, "promote a correction")
    with write.lock(ws), ws.one_scan(), overheard.editing(ws) as items:
        known = records(ws, items)
        record = _find(ws, known, name)
        id = record.item.id
        if record.rule and record.rule.lifecycle in ("pending", "active"):
            raise MemtoolError(f"{id} has already become the rule {record.rule.id}")
        if text is None and not (text := rule_text([record])):
            raise UsageError(f"{id} does not say what to do instead; give the rule's text")
        if not text.strip():
            raise UsageError("the rule would be empty; say what the agent should do")
        group = [other for other in like_records(known, id) if other is record or other.is_open]
        note_decision(ws, f"Promote the correction {id}", f"`memtool corrections reopen {id}`")
        return propose_rule(ws, items, group, text.strip(), global_=global_)


def reopen(ws: Workspace, name: str) -> Correction:
    """Take back ignoring or promoting a correction."""
    require_person(ws, "reopen a correction")
    with write.lock(ws), ws.one_scan(), overheard.editing(ws) as items:
        record = _find(ws, records(ws, items), name)
        id = record.item.id
        if record.rule and record.rule.id not in _drop_proposals(ws, items, id):
            raise MemtoolError(f"{id} has become the rule {record.rule.id}; reject or archive that instead")
        if not record.note:
            items[id] = replace(record.item, status="pending")
        if record.note and record.status == "ignored":
            change = with_lifecycle(ws, record.note, "pending")
            write.save(ws, [change], operation="corrections", message=f"Reopen the correction {id}")
        else:
            note_decision(ws, f"Reopen the correction {id}", "ignoring or promoting it again")
    return find_correction(ws, id)


def delete(ws: Workspace, name: str) -> Correction:
    """Erase a correction from this machine, with any unapproved rule that may repeat its words."""
    require_person(ws, "delete a correction")
    with write.lock(ws), ws.one_scan(), overheard.editing(ws) as items:
        record = _find(ws, records(ws, items), name)
        id = record.item.id
        if record.note:
            raise MemtoolError(f"{id} is a note in the vault; `memtool forget --delete {id}` deletes it")
        _drop_proposals(ws, items, id)
        del items[id]
        note_decision(ws, "Delete a correction", "")
    return described(ws, record)


def note_decision(ws: Workspace, message: str, reversed_by: str) -> None:
    """Tell `undo` of a command that made no commit, so that it does not reverse the one before."""
    remedy = f"take it back by {reversed_by}" if reversed_by else "it cannot be taken back"
    write.not_undoable(ws, "corrections", message, remedy)


def _drop_proposals(ws: Workspace, items: dict[str, Item], source: str) -> list[str]:
    drafts = [item for item in items.values() if item.kind == "rule" and source in item.sources]
    saved = overheard.accepted(ws, drafts)
    return [items.pop(draft.id).id for draft in drafts if draft.id not in saved]


def propose_rule(
    ws: Workspace, items: dict[str, Item], sources: Sequence[Record], text: str, *, global_: bool
) -> str:
    """Add a proposed rule to `items`: for the sources' project if they share one, else for everywhere."""
    projects = {(project_of(source.item.scope), _claim(ws, source.item)) for source in sources}
    project = None if global_ or len(projects) > 1 else project_folder(sources[0].item.scope)
    folder, taken = posixpath.join(project or "", "rules"), [f"{id}.md" for id in items]
    id = lookup.new_path(ws, folder, title_from(text), taken).removesuffix(".md")
    items[id] = Item(
        id=id,
        kind="rule",
        text=text,
        scope=project or "",
        last_seen=ws.clock(),
        folder=sources[0].item.folder if project else "",
        sources=tuple(source.item.id for source in sources),
    )
    return id


def rule_text(sources: Sequence[Record]) -> str:
    """The wording that is most like all the others, counting repeats. Empty if it asks for nothing."""
    said = [(instruction(source.item.text), source.item) for source in sources]
    text, typical = max(
        said, key=lambda one: sum(likeness.overlap(one[0], other) * item.count for other, item in said)
    )
    if typical.signature:
        text = f"Avoid a failure that keeps coming back. {typical.text}"
    return credentials.redact(text) if likeness.terms(text) else ""


def with_lifecycle(ws: Workspace, note: Note, lifecycle: str) -> Change:
    before = lookup.read(ws, note.path)
    return Change(note.path, before, edit(before, note.path, assign={"lifecycle": lifecycle}))


ENOUGH_FOR_A_RULE = 5
_LONGEST_TEXT = 300
_LONGEST_CONTEXT = 600


def record(
    ws: Workspace, text: str, context: str, trigger: str, session: str, signature: str = "", event: str = ""
) -> Correction | None:
    """None if the person has chosen to ignore it. Errors with one `signature` are the same error."""
    text, context = clip(_without_paste(_clean(text)), _LONGEST_TEXT), _clean(context)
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
    )
    with ws.one_scan():
        ws.snapshot()  # this may take long, so not while holding the lock
        with overheard.editing(ws) as items:
            if event and any(item.event == event for item in items.values()):
                return None
            same = next((r for r in records(ws, items).values() if _repeats(ws, new, r)), None)
            if same and same.status == "ignored":
                return None
            id = same.item.id if same else new.id
            if earlier := items.get(id):
                items[id] = replace(earlier, count=earlier.count + 1, last_seen=new.last_seen, event=event)
            else:
                items[id] = replace(new, id=id, kind=REPEAT) if same else new
            _propose_if_due(ws, items, id)
        return described(ws, records(ws, items)[id])


def _clean(text: str) -> str:
    text = credentials.redact(plain(text[:50_000]))
    return re.sub("[\x00-\x08\x0b-\x1f\x7f]", "", text).strip()


def _without_paste(text: str) -> str:
    return re.sub(r"(?s)```.*?(?:```|\Z)", " ", text).strip() or text


def _repeats(ws: Workspace, new: Item, known: Record) -> bool:
    """A bare "that's wrong" repeats nothing, and once a rule is archived its corrections start afresh."""
    old = known.item
    if project_of(old.scope) != project_of(new.scope) or (known.rule and known.rule.lifecycle == "archived"):
        return False
    if is_from_namesake(ws, old, new.claim):
        return False
    if new.signature or old.signature:
        return new.signature == old.signature
    asked = instruction(new.text)
    return bool(likeness.terms(asked)) and likeness.same_claim(asked, instruction(old.text))


def _propose_if_due(ws: Workspace, items: dict[str, Item], id: str) -> None:
    known = records(ws, items)
    alike = like_records(known, id)
    group = [other for other in alike if other.is_open]
    if not known[id].is_open or sum(other.item.count for other in group) < ENOUGH_FOR_A_RULE:
        return
    if not (text := rule_text(group)):
        return
    # A rule from another machine has no sources here, so it is known by its words.
    snapshot = ws.snapshot(whole=True)
    rules = [other.rule for other in alike if other.rule] + [
        Outcome(note.id, note.lifecycle, note.scope)
        for note in overheard.notes_of_type(ws, "rule")
        if likeness.agree(text, note.title) or likeness.agree(text, snapshot.text(note))
    ]
    applying = (None, project_of(known[id].item.scope))
    if not any(rule.lifecycle != "archived" and project_of(rule.scope) in applying for rule in rules):
        propose_rule(ws, items, group, text, global_=False)


def corrections(ws: Workspace, status: str = "pending") -> "tuple[Correction, ...]":
    """Those that are `pending`, `kept`, `promoted` or `ignored`, or `all`; the most repeated first."""

    from memtool.learning.observe import observe_spooled

    observe_spooled(ws)
    return list_corrections(ws, status)


def correction(ws: Workspace, id: str) -> "Correction":

    return find_correction(ws, id)


def ignore_correction(ws: Workspace, id: str) -> "Correction":
    """Set a correction aside. Its repeats are then not recorded."""

    return ignore(ws, id)


def promote_correction(ws: Workspace, id: str, text: str | None = None, *, global_: bool = False) -> "Rule":
    """Propose a rule from a correction and those like it, in their words or as `text`."""

    from memtool.learning import drafts

    return drafts.rule(ws, promote(ws, id, text, global_))


def delete_correction(ws: Workspace, id: str) -> "Correction":
    """Erase an overheard correction from this machine, with any unapproved rule proposed from it."""

    return delete(ws, id)
