"""Keeping a correction on this machine, or counting it again; and proposing a rule after five alike."""

import os
import posixpath
import re
from dataclasses import replace

from memtool import credentials
from memtool.encoding import plain
from memtool.learning import corrections
from memtool.learning.corrections import Record
from memtool.learning.places import project_of
from memtool.learning.results import Correction
from memtool.learning.signals import instruction
from memtool.notes import likeness
from memtool.notes.names import slug
from memtool.notes.text import clip
from memtool.recall.projects import current_scope
from memtool.upkeep import overheard
from memtool.upkeep.overheard import Item
from memtool.workspace import Workspace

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
        claim=corrections.unrecorded_project(ws),
        event=event,
    )
    with ws.one_scan():
        ws.snapshot()  # this may take long, so not while holding the lock
        with overheard.editing(ws) as items:
            if event and any(item.event == event for item in items.values()):
                return None
            same = next((r for r in corrections.records(ws, items).values() if _repeats(ws, new, r)), None)
            if same and same.status == "ignored":
                return None
            id = same.item.id if same else new.id
            if earlier := items.get(id):
                items[id] = replace(earlier, count=earlier.count + 1, last_seen=new.last_seen, event=event)
            else:
                items[id] = replace(new, id=id, kind=corrections.REPEAT) if same else new
            _propose_if_due(ws, items, id)
        return corrections.described(ws, corrections.records(ws, items)[id])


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
    if corrections.is_from_namesake(ws, old, new.claim):
        return False
    if new.signature or old.signature:
        return new.signature == old.signature
    asked = instruction(new.text)
    return bool(likeness.terms(asked)) and likeness.same_claim(asked, instruction(old.text))


def _propose_if_due(ws: Workspace, items: dict[str, Item], id: str) -> None:
    known = corrections.records(ws, items)
    alike = corrections.alike(known, id)
    group = [other for other in alike if other.is_open]
    if not known[id].is_open or sum(other.item.count for other in group) < ENOUGH_FOR_A_RULE:
        return
    if not (text := corrections.rule_text(group)):
        return
    # A rule from another machine has no sources here, so it is known by its words.
    snapshot = ws.snapshot(whole=True)
    rules = [other.rule for other in alike if other.rule] + [
        corrections.Outcome(note.id, note.lifecycle, note.scope)
        for note in overheard.notes_of_type(ws, "rule")
        if likeness.agree(text, note.title) or likeness.agree(text, snapshot.text(note))
    ]
    applying = (None, project_of(known[id].item.scope))
    if not any(rule.lifecycle != "archived" and project_of(rule.scope) in applying for rule in rules):
        corrections.propose_rule(ws, items, group, text, global_=False)
