"""What a person decides about a rule: to approve, edit, reject or archive it."""

from dataclasses import dataclass, replace

from memtool import policy, teams, write
from memtool.errors import ConflictError, MemtoolError, NotFoundError, UsageError
from memtool.learning.overheard import drafts, store
from memtool.learning.overheard.accepting import note_from
from memtool.learning.overheard.records import with_lifecycle
from memtool.learning.overheard.store import Item
from memtool.learning.review import of_teams
from memtool.learning.rules import agents_md
from memtool.learning.rules.reading import (
    Overlap,
    Rule,
    find_rule,
    parsed_draft,
    read_rules,
    rule,
    rule_from_draft,
    rule_overlaps,
)
from memtool.notes import approval, lifecycle
from memtool.notes.edits import edit
from memtool.notes.note import Note, note_id
from memtool.notes.parse import parse_note
from memtool.notes.titles import derived_keys, title_from
from memtool.operations import lookup
from memtool.operations.lifecycle import retirements
from memtool.workspace import Workspace
from memtool.write import Change


@dataclass(frozen=True)
class Approval:
    rule: Rule
    overlaps: tuple[Overlap, ...]
    superseded: tuple[str, ...] = ()
    commit: str | None = None


def approve_rule(ws: Workspace, id: str, *, expected: str | None = None) -> Approval:
    """Put a rule in force. Only a person may. `expected` is the `Rule.hash` of the text they read."""
    return approve_with_text(ws, id, expected, None)


def approve_with_text(ws: Workspace, name: str, expected: str | None, text: str | None) -> Approval:
    """Approve a rule and, unless `text` is None, reword it in the same commit."""
    policy.require_person(ws, "approve a rule")
    if text is None and (decided := _decide_for_team(ws, name, expected, approved=True)):
        return Approval(decided, rule_overlaps(ws, decided.id))
    with write.lock(ws), ws.one_scan():
        if isinstance(found := find_rule(ws, name), Item):
            draft = _edited_draft(found, expected, text)
            planned = _note_from_draft(ws, draft)
            id = note_id(planned[0].path)
            superseded = [
                note_id(change.path) for change in planned if note_id(change.path) in draft.supersedes
            ]
            commit = _write(ws, planned, f"Approve the rule {id}")
            drafts.close(ws, draft)
        else:
            id = found.id
            commit, superseded = _approve_note(ws, found, expected, text)
        return Approval(rule(ws, id), rule_overlaps(ws, id), tuple(superseded), commit)


def edit_rule(ws: Workspace, id: str, text: str, *, expected: str | None = None) -> Rule:
    """Replace a rule's text. It then awaits review."""
    policy.require_person(ws, "edit a rule")
    with write.lock(ws), ws.one_scan():
        if isinstance(found := find_rule(ws, id), Item):
            draft = _edited_draft(found, expected, text)
            write.not_undoable(
                ws, "corrections", f"Edit the rule {draft.id}", "take it back by editing it again"
            )
            return _save_draft(ws, replace(draft, origin="" if draft.origin == "noticed" else draft.origin))
        _write(ws, [_edited_note(ws, found, expected, text)], f"Edit the rule {found.id}")
        return rule(ws, found.id)


def reject_rule(ws: Workspace, id: str) -> Rule:
    """Turn a rule down. It is kept, so that it is not proposed again."""
    return _withdraw(ws, id, "reject", "rejected")


def archive_rule(ws: Workspace, id: str) -> Rule:
    """Take a rule out of force. Its corrections then count afresh."""
    return _withdraw(ws, id, "archive", "archived")


def _withdraw(ws: Workspace, name: str, verb: str, status: str) -> Rule:
    policy.require_person(ws, f"{verb} a rule")
    if decided := _decide_for_team(ws, name, None, approved=False):
        return decided
    with write.lock(ws), ws.one_scan():
        if isinstance(found := find_rule(ws, name), Item):
            remedy = f"take it back by `memtool rules approve {found.id}`"
            write.not_undoable(ws, "corrections", f"Withdraw the rule {found.id}", remedy)
            return _save_draft(ws, replace(found, status=status))
        before = lookup.read(ws, found.path)
        change = Change(found.path, before, lifecycle.apply(found.path, before, verb))
        _write(ws, [change], f"{verb.capitalize()} the rule {found.id}")
        return rule(ws, found.id)


def _decide_for_team(ws: Workspace, name: str, expected: str | None, *, approved: bool) -> Rule | None:
    """A team's rule or preference is decided for this machine alone. None if `name` is no team's."""
    if not teams.split(ws.settings.teams, name.strip().removeprefix("./"))[0]:
        return None
    with write.lock(ws), ws.one_scan(), ws.spanning():
        note = ws.snapshot().find(name)
        if note.type not in teams.NEED_APPROVAL or note.lifecycle != "active":
            raise NotFoundError(f"{note.id} is no active rule or preference; `memtool review` lists them")
        waiting = of_teams.instruction(ws, note)
        _check_unchanged(note.id, expected, read_rules(ws, [note])[0].hash)
        if approved:
            waiting.accept("", None)
        else:
            waiting.reject()
        return read_rules(ws, [note])[0]


def _approve_note(
    ws: Workspace, note: Note, expected: str | None, text: str | None
) -> tuple[str | None, list[str]]:
    """Returns the commit, and the ids of the notes that the rule supersedes."""
    change = _edited_note(ws, note, expected, text)
    if note.expires and note.expires <= ws.clock():
        raise MemtoolError(f"{note.id} has expired; remove or change its `expires` key first")
    data = change.after or b""
    parsed = parse_note(note.path, data)
    if parsed.note.lifecycle == "active" and approval.is_approved(parsed):
        return (_write(ws, [change], f"Edit the rule {note.id}") if data != change.before else None), []
    keys = {approval.KEY: approval.text_hash(parsed), "approved_at": ws.clock()}
    if parsed.note.text("promoted"):  # that was said of an earlier approval
        keys |= {"promoted": None, "promoted_as": parsed.note.text("promoted_as") or note.id}
    approved = lifecycle.with_keys(note.path, data, keys | lifecycle.keys_for(parsed.note, "accept"))
    retiring = retirements(ws, parsed.note)
    commit = _write(
        ws, [Change(note.path, change.before, approved), *retiring], f"Approve the rule {note.id}"
    )
    return commit, [note_id(old.path) for old in retiring]


def _edited_note(ws: Workspace, note: Note, expected: str | None, text: str | None) -> Change:
    """`text` is the new body, if there is one. It may open with the title, as `Rule.text` does."""
    before = lookup.read(ws, note.path)
    parsed = parse_note(note.path, before)
    _check_unchanged(note.id, expected, approval.text_hash(parsed))
    old = approval.rule_body(parsed)
    title = approval.rule_text(parsed).removesuffix(old)
    new = old if text is None else _checked_text(text.strip().removeprefix(title))
    if new == old:
        return Change(note.path, before, before)
    keys: dict[str, object] = {"updated": ws.clock()}
    if parsed.note.text("title") == title_from(old):  # it only repeated the text
        keys |= derived_keys(title_from(new))
    return Change(note.path, before, edit(before, note.path, assign=keys, body=new))


def _edited_draft(draft: Item, expected: str | None, text: str | None) -> Item:
    _check_unchanged(draft.id, expected, approval.text_hash(parsed_draft(draft)))
    return replace(draft, text=draft.text if text is None else _checked_text(text), status="pending")


def _save_draft(ws: Workspace, draft: Item) -> Rule:
    with store.editing(ws) as items:
        items[draft.id] = draft
    return rule_from_draft(draft)


def _note_from_draft(ws: Workspace, draft: Item) -> list[Change]:
    """The rule's note comes first."""
    snapshot = ws.snapshot()
    sources = [note for note in map(snapshot.get, draft.sources) if note]  # those that are in the vault
    keys = {
        "based_on": [lookup.wikilink(snapshot.files, note.path) for note in sources],
        approval.KEY: approval.text_hash(parsed_draft(draft)),
        "approved_at": ws.clock(),
    }
    settled = [with_lifecycle(ws, n, "archived") for n in sources if n.lifecycle == "pending"]
    return [*note_from(ws, draft, keys), *settled]


def _write(ws: Workspace, wanted: list[Change], message: str) -> str | None:
    receipt = write.save(ws, wanted, operation="rules", message=message)
    agents_md.warn_of_stale_copies(ws, wanted)
    return receipt.commit


def _check_unchanged(id: str, expected: str | None, actual: str) -> None:
    if expected and expected != actual:
        raise ConflictError(f"{id} has changed since you read it; read it again. Nothing was changed")


def _checked_text(text: str) -> str:
    if not text.strip():
        raise UsageError("a rule needs some text; to be rid of it, reject or archive it")
    return text.strip()
