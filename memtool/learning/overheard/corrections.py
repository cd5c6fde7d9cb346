"""Listing corrections, and what a person decides about one: to promote it to a rule, ignore or delete it."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace

from memtool import write
from memtool.errors import MemtoolError, NotFoundError, UsageError
from memtool.learning import CORRECTION_STATUSES
from memtool.learning.overheard import drafts, repeats, store
from memtool.learning.overheard.observe import observe_spooled
from memtool.learning.overheard.records import (
    CONTEXT_HEADING,
    Correction,
    Record,
    describe,
    is_from_namesake,
    records,
    unrecorded_project,
    with_lifecycle,
)
from memtool.learning.overheard.store import Item
from memtool.learning.rules import reading
from memtool.learning.rules.reading import Rule
from memtool.policy import is_agent, require_person
from memtool.recall.projects import project_of, projects_in_force
from memtool.workspace import Workspace


def corrections(ws: Workspace, status: str = "pending") -> tuple[Correction, ...]:
    """Those that are `pending`, `kept`, `promoted` or `ignored`, or `all`; the most repeated first."""
    if status not in (*CORRECTION_STATUSES, "all"):
        raise UsageError(f"a correction's status is {', '.join(CORRECTION_STATUSES)} or all, not {status!r}")
    observe_spooled(ws)
    with ws.one_scan():
        found = [_shown(ws, record) for record in _visible(ws).values() if status in ("all", record.status)]
    return tuple(sorted(found, key=lambda item: (-item.count, -item.last_seen.timestamp(), item.id)))


def correction(ws: Workspace, id: str) -> Correction:
    """One correction, by its id, the end of its id or its text."""
    with ws.one_scan():
        return _shown(ws, _find(ws, _visible(ws), id))


def ignore_correction(ws: Workspace, id: str) -> Correction:
    """Set a correction aside. Its repeats are then not recorded."""
    with _deciding(ws, id, "ignore a correction") as (record, items):
        id = record.item.id
        if record.status == "promoted" and record.rule:
            raise MemtoolError(f"{id} has become the rule {record.rule.id}; reject or archive that instead")
        _set_status(items, record, "rejected")
        if record.note:
            change = with_lifecycle(ws, record.note, "rejected")
            write.save(ws, [change], operation="corrections", message=f"Ignore the correction {id}")
        else:
            items[id] = replace(record.item, status="rejected")
            _tell_undo(ws, f"Ignore the correction {id}", f"`memtool corrections reopen {id}`")
    return correction(ws, id)


def promote_correction(ws: Workspace, id: str, text: str | None = None, *, global_: bool = False) -> Rule:
    """Propose a rule from a correction and those like it, in their words or as `text`."""
    with _deciding(ws, id, "promote a correction") as (record, items):
        id = record.item.id
        if record.rule and not record.rule.unasked and record.rule.lifecycle in ("pending", "active"):
            raise MemtoolError(f"{id} has already become the rule {record.rule.id}")
        if text is None and not (text := repeats.rule_text([record])):
            raise UsageError(f"{id} does not say what to do instead; give the rule's text")
        if not text.strip():
            raise UsageError("the rule would be empty; say what the agent should do")
        known = records(ws, items)
        earlier = items.pop(record.rule.id) if record.rule and record.rule.unasked else None
        group = [known[source] for source in earlier.sources if source in known] if earlier else [record]
        _tell_undo(ws, f"Promote the correction {id}", f"`memtool corrections reopen {id}`")
        draft = repeats.draft_rule(ws, items, group, text.strip(), global_=global_)
        items[draft] = replace(items[draft], supersedes=earlier.supersedes if earlier else ())
    return reading.rule(ws, draft)


def delete_correction(ws: Workspace, id: str) -> Correction:
    """Erase an overheard correction from this machine, with any unapproved rule proposed from it."""
    with _deciding(ws, id, "delete a correction") as (record, items):
        id = record.item.id
        if record.note:
            raise MemtoolError(f"{id} is a note in the vault; `memtool forget --delete {id}` deletes it")
        _drop_drafts(ws, items, id)
        del items[id]
        _tell_undo(ws, "Delete a correction", "")
    return describe(ws, record)


def reopen_overheard(ws: Workspace, id: str) -> None:
    """Take back ignoring or promoting a correction, or rejecting a rule that was proposed from some."""
    require_person(ws, "reopen what was decided")
    with write.lock(ws), ws.one_scan(), store.editing(ws) as items:
        memories = [item for item in items.values() if item.kind == "memory"]
        if isinstance(draft := store.named(memories, id) or reading.resolve(ws, id), Item):
            for source in filter(items.__contains__, draft.sources):
                items[source] = replace(items[source], status="pending")
            items[draft.id] = replace(draft, status="pending")
            _tell_undo(ws, f"Reopen the rule {draft.id}", "rejecting it again")
            return
        record = _find(ws, records(ws, items), id)
        id = record.item.id
        _set_status(items, record, "pending")
        if record.rule and not record.rule.unasked and record.rule.id not in _drop_drafts(ws, items, id):
            raise MemtoolError(f"{id} has become the rule {record.rule.id}; reject or archive that instead")
        if not record.note:
            items[id] = replace(record.item, status="pending")
        repeats.draft_if_due(ws, items, id)
        if record.note and record.note.lifecycle == "rejected":
            change = with_lifecycle(ws, record.note, "pending")
            write.save(ws, [change], operation="corrections", message=f"Reopen the correction {id}")
        else:
            _tell_undo(ws, f"Reopen the correction {id}", "ignoring or promoting it again")


def imported_body(text: str, context: str) -> str:
    """The body of an imported correction. The context is fenced, so it makes no headings or links."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", context))])
    return f"{text}\n\n{CONTEXT_HEADING}\n\n{fence}text\n{context}\n{fence}" if context else text


@contextmanager
def _deciding(ws: Workspace, name: str, action: str) -> Iterator[tuple[Record, dict[str, Item]]]:
    """The named correction, and all overheard items to change in place, with both locks held."""
    require_person(ws, action)
    with write.lock(ws), ws.one_scan(), store.editing(ws) as items:
        yield _find(ws, records(ws, items), name), items


def _visible(ws: Workspace) -> dict[str, Record]:
    """An agent may read only the user's own words, said in the project that it works in."""
    known = records(ws, store.load(ws))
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
    found = describe(ws, record)
    return replace(found, context="", rule=None) if is_agent(ws) else found


def _find(ws: Workspace, known: Mapping[str, Record], name: str) -> Record:
    if item := store.named([record.item for record in known.values()], name):
        return known[item.id]
    try:
        return known[ws.snapshot().find(name).id]
    except (NotFoundError, KeyError):
        raise NotFoundError(f"there is no correction {name!r}; `memtool corrections` lists them") from None


def _tell_undo(ws: Workspace, message: str, reversed_by: str) -> None:
    """Tell `undo` of a command that made no commit, so that it does not reverse the one before."""
    remedy = f"take it back by {reversed_by}" if reversed_by else "it cannot be taken back"
    write.not_undoable(ws, "corrections", message, remedy)


def _set_status(items: dict[str, Item], record: Record, status: str) -> None:
    """Decide the draft that was proposed from a correction, if no person asked for it."""
    if record.rule and record.rule.unasked:
        items[record.rule.id] = replace(items[record.rule.id], status=status)


def _drop_drafts(ws: Workspace, items: dict[str, Item], source: str) -> list[str]:
    proposed = [item for item in drafts.among(items) if source in item.sources]
    saved = drafts.accepted(ws, proposed)
    return [items.pop(draft.id).id for draft in proposed if draft.id not in saved]
