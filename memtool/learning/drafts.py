"""Drafts: rules proposed from corrections. They stay on this machine until a person approves one.

Each function takes a draft or a rule of the vault, and passes the latter on to `rules` or `verdicts`.
"""

import os
import posixpath
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from memtool import write
from memtool.errors import ConflictError, UsageError
from memtool.learning import corrections, overheard
from memtool.learning import rules as rules_module
from memtool.learning import rules as verdicts
from memtool.learning.overheard import Item
from memtool.learning.results import RULE_STATUSES, Approval, Rule, project_of
from memtool.notes import approval
from memtool.notes.edits import compose
from memtool.notes.parse import derived, parse_note, title_from
from memtool.operations import lookup
from memtool.policy import is_agent, require_person
from memtool.recall.projects import claim_scope
from memtool.workspace import Workspace
from memtool.write import Change

if TYPE_CHECKING:
    from memtool.learning.results import (
        Approval,
        Rule,
    )


def list_rules(ws: Workspace, status: str | Sequence[str] | None = None) -> tuple[Rule, ...]:
    wanted = [status] if isinstance(status, str) else status or ["proposed"]
    with ws.one_scan():
        unsaved, saved = _drafts(ws)
        found = [_with_sources(rule, saved) for rule in rules_module.list_rules(ws, status)]
    found += [rule for rule in map(_as_rule, unsaved) if rule.status in wanted or "all" in wanted]
    return tuple(sorted(found, key=lambda rule: (RULE_STATUSES.index(rule.status), -rule.hits, rule.id)))


def find_rule(ws: Workspace, name: str) -> Rule:
    with ws.one_scan():
        if isinstance(found := resolve(ws, name), Item):
            return _as_rule(found)
        return _with_sources(rules_module.find_rule(ws, found), _drafts(ws)[1])


def resolve(ws: Workspace, name: str) -> Item | str:
    """The draft of this name, or else the name to look for in the vault. A draft's id outlives approval."""
    unsaved, saved = _drafts(ws)
    if ws.snapshot().get(name):
        return name
    if draft := overheard.named([*unsaved, *saved.values()], name):
        return next((id for id, item in saved.items() if item is draft), draft)
    return name


def _drafts(ws: Workspace) -> tuple[list[Item], dict[str, Item]]:
    """Those that are only on this machine; and the approved ones, by the id of their note."""
    drafts = [] if is_agent(ws) else list(overheard.load(ws, "rule").values())
    notes = overheard.accepted(ws, drafts)
    return [d for d in drafts if d.id not in notes], {notes[d.id].id: d for d in drafts if d.id in notes}


def _with_sources(rule: Rule, saved: dict[str, Item]) -> Rule:
    heard = saved[rule.id].sources if rule.id in saved else ()
    return replace(rule, sources=tuple(dict.fromkeys([*rule.sources, *heard])))


def _as_rule(draft: Item) -> Rule:
    return Rule(
        id=draft.id,
        path="",
        title=title_from(draft.text),
        text=draft.text,
        body=draft.text,
        status="proposed" if draft.status == "pending" else draft.status,
        project=project_of(draft.scope),
        sources=draft.sources,
        hash=_hash(draft.text),
        hits=0,
        last_hit=None,
        suggest_promotion=False,
    )


def _hash(text: str) -> str:
    return approval.text_hash(parse_note("rule.md", compose({"title": title_from(text)}, text)))


def _as_read(draft: Item, expected: str | None, text: str | None) -> Item:
    """The draft, if it is still as the person read it, with the text that they gave it."""
    if expected and expected != _hash(draft.text):
        raise ConflictError(f"{draft.id} has changed since you read it; read it again. Nothing was changed")
    if text is not None and not text.strip():
        raise UsageError("a rule needs some text; to be rid of it, reject or archive it")
    return replace(draft, text=draft.text if text is None else text.strip(), status="pending")


def approve(ws: Workspace, name: str, expected: str | None = None, text: str | None = None) -> Approval:
    """Put a rule in force, perhaps with a new `text`."""
    require_person(ws, "approve a rule")
    with write.lock(ws), ws.one_scan():
        if isinstance(found := resolve(ws, name), str):
            done = verdicts.approve(ws, found, expected, text)
            return replace(done, rule=find_rule(ws, done.rule.id))
        draft = _as_read(found, expected, text)
        planned = _note_for(ws, draft)
        id = planned[0].path.removesuffix(".md")
        receipt = write.save(ws, planned, operation="rules", message=f"Approve the rule {id}")
        _save(ws, draft)
        rule = find_rule(ws, id)
        return Approval(rule, rules_module.overlaps(ws, rule), commit=receipt.commit)


def _note_for(ws: Workspace, draft: Item) -> list[Change]:
    """The rule's note comes first. Its name, title and body are made from the approved text alone."""
    project, claim = _project(ws, draft)
    snapshot, title = ws.snapshot(), title_from(draft.text)
    sources = [note for note in map(snapshot.get, draft.sources) if note]  # those that are in the vault
    fields = {
        "type": "rule",
        **derived(title),
        "created": ws.clock(),
        "based_on": [lookup.wikilink(snapshot.files, note.path) for note in sources],
        overheard.ACCEPTED_KEY: draft.key,
        approval.KEY: _hash(draft.text),
        "approved_at": ws.clock(),
    }
    path = lookup.new_path(ws, posixpath.join(project, "rules"), title)
    settled = [corrections.with_lifecycle(ws, n, "archived") for n in sources if n.lifecycle == "pending"]
    return [Change(path, None, compose(fields, draft.text)), *claim, *settled]


def _project(ws: Workspace, draft: Item) -> tuple[str, list[Change]]:
    """Overhearing does not record a project in the vault, so this may be the first note to do so."""
    if draft.folder and os.path.isdir(draft.folder):
        scope, claim = claim_scope(
            replace(ws, cwd=Path(draft.folder), settings=replace(ws.settings, scope=""))
        )
        if scope:
            return scope, claim
    return draft.scope, []


def edit(ws: Workspace, name: str, text: str, expected: str | None = None) -> Rule:
    require_person(ws, "edit a rule")
    with write.lock(ws), ws.one_scan():
        if isinstance(found := resolve(ws, name), str):
            return find_rule(ws, verdicts.edit(ws, found, text, expected).id)
        draft = _as_read(found, expected, text)
        corrections.note_decision(ws, f"Edit the rule {draft.id}", "editing it again")
        return _save(ws, draft)


def retire(ws: Workspace, name: str, lifecycle: str) -> Rule:
    """Make a rule `rejected` or `archived`."""
    require_person(ws, "reject a rule" if lifecycle == "rejected" else "archive a rule")
    with write.lock(ws), ws.one_scan():
        if isinstance(found := resolve(ws, name), str):
            return find_rule(ws, verdicts.retire(ws, found, lifecycle).id)
        corrections.note_decision(ws, f"Withdraw the rule {found.id}", f"`memtool rules approve {found.id}`")
        return _save(ws, replace(found, status=lifecycle))


def reopen(ws: Workspace, name: str) -> None:
    """Put a draft, or else a correction, back among those that await a decision."""
    require_person(ws, "reopen what was decided")
    with write.lock(ws), ws.one_scan():
        if isinstance(found := resolve(ws, name), Item):
            corrections.note_decision(ws, f"Reopen the rule {found.id}", "rejecting it again")
            _save(ws, replace(found, status="pending"))
        else:
            corrections.reopen(ws, name)


def _save(ws: Workspace, draft: Item) -> Rule:
    with overheard.editing(ws) as items:
        items[draft.id] = draft
    return _as_rule(draft)


def reopen_overheard(ws: Workspace, id: str) -> None:
    """Take back ignoring or promoting a correction, or rejecting a rule that was proposed from some."""

    reopen(ws, id)


def rules(ws: Workspace, status: str | Sequence[str] | None = None) -> "tuple[Rule, ...]":
    """The rules with these statuses, or `all`. By default, all but the rejected and archived."""

    from memtool.learning.observe import observe_spooled

    observe_spooled(ws)
    return list_rules(ws, status)


def rule(ws: Workspace, id: str) -> "Rule":

    return find_rule(ws, id)


def approve_rule(ws: Workspace, id: str, *, expected: str | None = None) -> "Approval":
    """Put a rule in force. Only a person may. `expected` is the `Rule.hash` of the text they read."""

    return approve(ws, id, expected)


def edit_rule(ws: Workspace, id: str, text: str, *, expected: str | None = None) -> "Rule":
    """Replace a rule's text. It then awaits review."""

    return edit(ws, id, text, expected)


def reject_rule(ws: Workspace, id: str) -> "Rule":

    return retire(ws, id, "rejected")


def archive_rule(ws: Workspace, id: str) -> "Rule":

    return retire(ws, id, "archived")
