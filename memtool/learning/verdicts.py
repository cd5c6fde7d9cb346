"""What a person decides about a rule: approving, editing, rejecting and archiving it."""

from memtool import changes
from memtool.changes import Change
from memtool.editing import finding, promoted
from memtool.editing.superseding import retirements
from memtool.errors import ConflictError, MemtoolError, UsageError
from memtool.learning import rules
from memtool.learning.places import find_of_type
from memtool.learning.results import Approval, Rule
from memtool.notes import approval, lifecycle, titles
from memtool.notes.edits import edit as edited
from memtool.notes.note import Note
from memtool.notes.parse import Parsed, parse_note
from memtool.policy import require_person
from memtool.workspace import Workspace


def approve(ws: Workspace, name: str, expected: str | None = None, text: str | None = None) -> Approval:
    """Put a rule in force, as it is or with a new `text`."""
    require_person(ws, "approve a rule")
    with changes.lock(ws), ws.one_scan():
        note = find_of_type(ws, name, "rule")
        before = finding.read(ws, note.path)
        parsed = _as_read(note, before, expected)
        if note.expires and note.expires <= ws.clock():
            raise MemtoolError(f"{note.id} has expired; remove or change its `expires` key first")
        after = before if text is None else _reworded(ws, parsed, before, text)
        parsed, retiring, commit = parse_note(note.path, after), [], None
        if parsed.note.lifecycle != "active" or not approval.is_approved(parsed):
            after = lifecycle.with_keys(note.path, after, _approval_keys(ws, parsed))
            retiring = retirements(ws, parsed.note)
            commit = _write(ws, [Change(note.path, before, after), *retiring], f"Approve the rule {note.id}")
        elif after != before:
            commit = _write(ws, [Change(note.path, before, after)], f"Edit the rule {note.id}")
    rule = rules.find_rule(ws, note.id)
    return Approval(rule, rules.overlaps(ws, rule), tuple(change.path[:-3] for change in retiring), commit)


def _approval_keys(ws: Workspace, parsed: Parsed) -> dict[str, object]:
    keys = {approval.KEY: approval.text_hash(parsed), "approved_at": ws.clock()}
    if parsed.note.text("promoted"):  # that was said of an earlier approval
        keys |= {"promoted": None, "promoted_as": parsed.note.text("promoted_as") or parsed.note.id}
    return keys | lifecycle.keys_for(parsed.note, "accept")


def _write(ws: Workspace, wanted: list[Change], message: str) -> str | None:
    receipt = changes.write(ws, wanted, operation="rules", message=message)
    promoted.mention(ws, wanted)
    return receipt.commit


def _as_read(note: Note, data: bytes, expected: str | None) -> Parsed:
    parsed = parse_note(note.path, data)
    if expected and expected != approval.text_hash(parsed):
        raise ConflictError(f"{note.id} has changed since you read it; read it again. Nothing was changed")
    return parsed


def edit(ws: Workspace, name: str, text: str, expected: str | None = None) -> Rule:
    require_person(ws, "edit a rule")
    with changes.lock(ws), ws.one_scan():
        note = find_of_type(ws, name, "rule")
        before = finding.read(ws, note.path)
        after = _reworded(ws, _as_read(note, before, expected), before, text)
        _write(ws, [Change(note.path, before, after)], f"Edit the rule {note.id}")
    return rules.find_rule(ws, note.id)


def _reworded(ws: Workspace, parsed: Parsed, data: bytes, text: str) -> bytes:
    """`text` is the new body. It may open with the title, as `Rule.text` does."""
    old = approval.rule_body(parsed)
    if not (text := text.strip().removeprefix(approval.rule_text(parsed).removesuffix(old)).strip()):
        raise UsageError("a rule needs some text; to be rid of it, reject or archive it")
    marks: dict[str, object] = {"updated": ws.clock()}
    if parsed.note.text("title") == titles.title_from(old):  # it only repeated the text
        marks |= titles.derived(titles.title_from(text))
    return data if old == text else edited(data, parsed.note.path, assign=marks, body=text)


def retire(ws: Workspace, name: str, state: str) -> Rule:
    """Make a rule `rejected` or `archived`."""
    verb = "reject" if state == "rejected" else "archive"
    require_person(ws, f"{verb} a rule")
    with changes.lock(ws), ws.one_scan():
        note = find_of_type(ws, name, "rule")
        before = finding.read(ws, note.path)
        change = Change(note.path, before, lifecycle.apply(note.path, before, verb))
        _write(ws, [change], f"{verb.capitalize()} the rule {note.id}")
    return rules.find_rule(ws, note.id)
