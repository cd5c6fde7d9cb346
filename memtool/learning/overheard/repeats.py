"""Recording a correction, counting its repeats, and drafting a rule or a memory from it."""

import os
import posixpath
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from memtool import credentials
from memtool.learning import similar
from memtool.learning.overheard import drafts, store, typed
from memtool.learning.overheard.records import (
    REPEAT,
    Correction,
    Record,
    describe,
    is_from_namesake,
    records,
    unrecorded_project,
    unsaved_claim,
)
from memtool.learning.overheard.signals import gist, instruction
from memtool.learning.overheard.store import Item
from memtool.notes import likeness
from memtool.notes.names import slug
from memtool.recall.projects import current_scope, project_folder, project_of
from memtool.text import clip, plain
from memtool.workspace import Workspace

_ERRORS_FOR_A_RULE = 5
_LONGEST_TEXT = 1500
_LONGEST_CONTEXT = 600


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
        with store.editing(ws) as items:
            if event and any(item.event == event for item in items.values()):
                return None
            same = next((r for r in records(ws, items).values() if _is_repeat(ws, new, r)), None)
            if same and same.status == "ignored":
                return None
            id = same.item.id if same else new.id
            if earlier := items.get(id):
                items[id] = replace(earlier, count=earlier.count + 1, last_seen=new.last_seen, event=event)
            else:
                items[id] = replace(new, id=id, kind=REPEAT) if same else new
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
    if alike := _drafts_alike(ws, items, known, new):
        _join(ws, items, known, alike, id)
        return
    # A rule from another machine has no sources here, so it is known by its words.
    snapshot, applying = ws.snapshot(whole=True), (None, project_of(new.item.scope))
    rules = [
        note
        for note in drafts.notes_of_type(ws, "rule")
        if note.lifecycle not in ("archived", "superseded") and project_of(note.scope) in applying
    ]
    if any(
        similar.paraphrases(
            ws, gist(text), [gist(said) for n in rules for said in (n.title, snapshot.text(n))]
        )
    ):
        return
    if not (old := similar.contradicted(ws, text, new.item.scope)):
        draft_rule(ws, items, [new], text, global_=False, origin="noticed")
        return
    # It takes the place of a memory, so it is of that one's type, and applies where that one did.
    draft = drafts.new_draft(ws, items, text, old.type or "fact", project_folder(old.scope) or "")
    items[draft.id] = replace(draft, origin="noticed", sources=(id,), supersedes=(old.id,))


def _drafts_alike(
    ws: Workspace, items: Mapping[str, Item], known: Mapping[str, Record], new: Record
) -> list[Item]:
    """The drafts that ask for the same, newest first. No wording of theirs is the opposite of another."""
    text, wordings = gist(new.item.text), {}
    notes = drafts.accepted(ws, drafts.among(items))
    for draft in reversed(drafts.among(items)):
        if (notes[draft.id].lifecycle if draft.id in notes else draft.status) in ("archived", "superseded"):
            continue
        is_rewordable = _is_rewordable(draft, known)
        if is_rewordable and similar.asks_more(draft.text, text):
            continue  # joining could drop its further instruction, or carry that to other projects
        sources = [known[source] for source in draft.sources if source in known]
        applies = project_of(draft.scope) in (None, project_of(new.item.scope))
        if (sources or draft.place) and (applies or is_rewordable):
            wordings[draft.id] = [gist(draft.text), *(gist(source.item.text) for source in sources[-8:])]
    latest = [(id, said) for id, all_said in wordings.items() for said in dict.fromkeys(all_said)]
    alike = similar.paraphrases(ws, text, [said for _, said in latest])
    found, agreed = [], [text]
    for id in dict.fromkeys(id for (id, _), is_alike in zip(latest, alike, strict=True) if is_alike):
        if not any(likeness.opposed(one, other) for one in agreed for other in wordings[id]):
            found.append(items[id])
            agreed += wordings[id]
    return found


def _is_rewordable(draft: Item, known: Mapping[str, Record]) -> bool:
    """Whether it was only noticed and still waits, so that nobody has chosen its wording or its project."""
    outcome = next((known[source].rule for source in draft.sources if source in known), None)
    is_waiting = outcome is not None and outcome.unasked and draft.status == "pending"
    return draft.origin == "noticed" and not draft.supersedes and is_waiting


def _join(
    ws: Workspace, items: dict[str, Item], known: Mapping[str, Record], alike: Sequence[Item], id: str
) -> None:
    """Add a correction to a draft. One that is like several noticed drafts shows that they are one."""
    if not _is_rewordable(alike[0], known):
        items[alike[0].id] = replace(alike[0], sources=(*alike[0].sources, id))
        return
    joined = [items.pop(draft.id) for draft in reversed(alike) if _is_rewordable(draft, known)]
    group = [*(known[source] for draft in joined for source in draft.sources if source in known), known[id]]
    draft_rule(ws, items, group, rule_text(group), global_=False, origin="noticed")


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
    projects = {(project_of(source.item.scope), unsaved_claim(ws, source.item)) for source in sources}
    project = None if global_ or len(projects) > 1 else project_folder(sources[0].item.scope)
    draft = drafts.new_draft(ws, items, text, "rule", project or "")
    folder, ids = sources[0].item.folder if project else "", tuple(source.item.id for source in sources)
    items[draft.id] = replace(draft, folder=folder, sources=ids, origin=origin)
    return draft.id


def rule_text(sources: Sequence[Record]) -> str:
    """The wording that is most like all the others, counting repeats. Empty if it asks for nothing."""
    said = [(instruction(source.item.text), source.item) for source in sources]
    said.sort(key=lambda one: -len(likeness.terms(one[0])))  # of two that tie, the one that says more
    text, typical = max(
        said, key=lambda one: sum(likeness.overlap(one[0], other) * item.count for other, item in said)
    )
    if typical.signature:
        text = f"Avoid a failure that keeps coming back. {typical.text}"
    return credentials.redact(text) if likeness.terms(text) else ""
