"""Rules: reading them, and what a person decides about one."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from functools import partial
from typing import TYPE_CHECKING

from memtool import policy, write
from memtool.errors import ConflictError, MemtoolError, UsageError
from memtool.learning import promoted
from memtool.learning.results import (
    RULE_STATUSES,
    Approval,
    Copy,
    Overlap,
    Rule,
    all_of_type,
    find_of_type,
    linked,
    project_of,
    projects_in_force,
)
from memtool.notes import approval, lifecycle, likeness, parse
from memtool.notes.dates import parse_date
from memtool.notes.edits import edit as edited
from memtool.notes.note import LARGEST_NOTE, Note
from memtool.notes.parse import Parsed, parse_note
from memtool.operations import lookup
from memtool.operations.lifecycle import retirements
from memtool.policy import require_person
from memtool.recall import usage
from memtool.workspace import Workspace
from memtool.write import Change

if TYPE_CHECKING:
    from memtool.learning.results import (
        Approval,
        Overlap,
        Rule,
    )


OVERLAP = 0.6
OFTEN_HIT = 20
STALE_AFTER = timedelta(days=90)
_LIVE = ("proposed", "changed", "approved", "promoted")


def list_rules(ws: Workspace, status: str | Sequence[str] | None = None) -> tuple[Rule, ...]:
    """By default, the live rules, and the others of which an AGENTS.md still holds a copy."""
    wanted = [status] if isinstance(status, str) else status or _LIVE
    if unknown := set(wanted) - {*RULE_STATUSES, "all"}:
        raise UsageError(f"a rule's status is {', '.join(RULE_STATUSES)} or all, not {min(unknown)!r}")
    with ws.one_scan():
        found = _read_all(ws, all_of_type(ws, "rule"))
    chosen = [r for r in found if r.status in wanted or "all" in wanted or (r.copies and not status)]
    return tuple(sorted(chosen, key=lambda rule: (RULE_STATUSES.index(rule.status), -rule.hits, rule.id)))


def find_rule(ws: Workspace, name: str) -> Rule:
    with ws.one_scan():
        return _read_all(ws, [find_of_type(ws, name, "rule")])[0]


def approved_rules_rules(ws: Workspace) -> tuple[Rule, ...]:
    with ws.one_scan():
        here = projects_in_force(ws)
        return _in_force(_read_all(ws, [n for n in all_of_type(ws, "rule") if project_of(n.scope) in here]))


def in_force_here(ws: Workspace, found: Iterable[Parsed]) -> tuple[Rule, ...]:
    """As `approved_rules`, but among these files and without the index, so with no sources."""
    here, known = projects_in_force(ws), promoted.Copies(ws)
    chosen = (each for each in found if each.note.type == "rule" and project_of(each.note.scope) in here)
    return _in_force(_describe(ws, parsed, known, ()) for parsed in chosen)


def _in_force(found: Iterable[Rule]) -> tuple[Rule, ...]:
    return tuple(sorted((r for r in found if r.in_force), key=lambda r: (not r.project, -r.hits, r.id)))


def _read_all(ws: Workspace, notes: Sequence[Note]) -> list[Rule]:
    known, found, is_agent = promoted.Copies(ws), [], policy.is_agent(ws)
    for note in notes:
        parsed = parse_note(note.path, lookup.read(ws, note.path))
        rule = _describe(ws, parsed, known, linked(ws.snapshot(), note, "based_on"))
        found.append(_screened(rule, partial(ws.conceal_links, path=note.path)) if is_agent else rule)
    return found


def _describe(ws: Workspace, parsed: Parsed, known: promoted.Copies, sources: tuple[str, ...]) -> Rule:
    note = parsed.note
    status, hits = _status(ws, parsed), usage.totals(ws, "hit").get(note.id)
    text = promoted.wording(promoted.item_for(parsed)) if status == "approved" else None
    items = {file: promoted.wording(item) for file, item in known.of(parsed.note).items()}
    copies = tuple(Copy(file, item, item == text, file == known.here) for file, item in items.items())
    # With no file to read, all there is to go by is that the rule says so.
    unread = note.text("promoted") and not known.here and known.is_elsewhere(parsed.note)
    if status == "approved" and (unread or any(copy.current for copy in copies)):
        status = "promoted"
    approved = parse_date(note.text("approved_at")) or note.updated or note.created or ws.clock()
    idle = ws.clock() - max(approved, hits.last if hits else approved)
    rule = Rule(
        id=note.id,
        path=note.path,
        title=parsed.note.title,
        text=approval.rule_text(parsed),
        status=status,
        project=project_of(note.scope),
        sources=sources,
        hash=approval.text_hash(parsed),
        hits=hits.count if hits else 0,
        last_hit=hits.last if hits else None,
        suggest_promotion=status == "approved" and hits is not None and hits.count >= OFTEN_HIT,
        body=approval.rule_body(parsed),
        copies=copies,
        suggest_archiving=status == "approved" and not note.protected and idle >= STALE_AFTER,
    )
    return _screened(rule, promoted.told) if policy.is_agent(ws) else rule


def _screened(rule: Rule, screen: Callable[[str], str]) -> Rule:
    return replace(rule, title=screen(rule.title), text=screen(rule.text), body=screen(rule.body))


def _status(ws: Workspace, parsed: Parsed) -> str:
    note = parsed.note
    if note.lifecycle == "rejected":
        return "rejected"
    if note.lifecycle in ("archived", "superseded") or (note.expires and note.expires <= ws.clock()):
        return "archived"
    if note.lifecycle == "active" and approval.is_approved(parsed):
        return "approved"
    return "changed" if note.text(approval.KEY) else "proposed"


def overlaps(ws: Workspace, rule: Rule) -> tuple[Overlap, ...]:
    """The live rules that could be injected beside this one and share most of its words."""
    found = [
        Overlap(other.id, other.text, round(similarity, 3))
        for other in list_rules(ws, _LIVE)
        if other.id != rule.id
        and (not rule.project or other.project in (None, rule.project))
        and (similarity := _shared(rule.text, other.text)) > OVERLAP
    ]
    return tuple(sorted(found, key=lambda overlap: -overlap.similarity))


def _shared(one: str, other: str) -> float:
    """The share of their words that is in both. Opposite rules share most, and are worth a warning too."""
    mine, theirs = set(likeness.terms(one)), set(likeness.terms(other))
    return len(mine & theirs) / (len(mine | theirs) or 1)


def stale_rules(ws: Workspace) -> list[str]:
    """The rules that a person may want to archive. They stay in force until one does."""
    return [rule.id for rule in list_rules(ws, "approved") if rule.suggest_archiving]


def approve(ws: Workspace, name: str, expected: str | None = None, text: str | None = None) -> Approval:
    """Put a rule in force, as it is or with a new `text`."""
    require_person(ws, "approve a rule")
    with write.lock(ws), ws.one_scan():
        note = find_of_type(ws, name, "rule")
        before = lookup.read(ws, note.path)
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
    rule = find_rule(ws, note.id)
    return Approval(rule, overlaps(ws, rule), tuple(change.path[:-3] for change in retiring), commit)


def _approval_keys(ws: Workspace, parsed: Parsed) -> dict[str, object]:
    keys = {approval.KEY: approval.text_hash(parsed), "approved_at": ws.clock()}
    if parsed.note.text("promoted"):  # that was said of an earlier approval
        keys |= {"promoted": None, "promoted_as": parsed.note.text("promoted_as") or parsed.note.id}
    return keys | lifecycle.keys_for(parsed.note, "accept")


def _write(ws: Workspace, wanted: list[Change], message: str) -> str | None:
    receipt = write.save(ws, wanted, operation="rules", message=message)
    promoted.mention(ws, wanted)
    return receipt.commit


def _as_read(note: Note, data: bytes, expected: str | None) -> Parsed:
    parsed = parse_note(note.path, data)
    if expected and expected != approval.text_hash(parsed):
        raise ConflictError(f"{note.id} has changed since you read it; read it again. Nothing was changed")
    return parsed


def edit(ws: Workspace, name: str, text: str, expected: str | None = None) -> Rule:
    require_person(ws, "edit a rule")
    with write.lock(ws), ws.one_scan():
        note = find_of_type(ws, name, "rule")
        before = lookup.read(ws, note.path)
        after = _reworded(ws, _as_read(note, before, expected), before, text)
        _write(ws, [Change(note.path, before, after)], f"Edit the rule {note.id}")
    return find_rule(ws, note.id)


def _reworded(ws: Workspace, parsed: Parsed, data: bytes, text: str) -> bytes:
    """`text` is the new body. It may open with the title, as `Rule.text` does."""
    old = approval.rule_body(parsed)
    if not (text := text.strip().removeprefix(approval.rule_text(parsed).removesuffix(old)).strip()):
        raise UsageError("a rule needs some text; to be rid of it, reject or archive it")
    marks: dict[str, object] = {"updated": ws.clock()}
    if parsed.note.text("title") == parse.title_from(old):  # it only repeated the text
        marks |= parse.derived(parse.title_from(text))
    return data if old == text else edited(data, parsed.note.path, assign=marks, body=text)


def retire(ws: Workspace, name: str, state: str) -> Rule:
    """Make a rule `rejected` or `archived`."""
    verb = "reject" if state == "rejected" else "archive"
    require_person(ws, f"{verb} a rule")
    with write.lock(ws), ws.one_scan():
        note = find_of_type(ws, name, "rule")
        before = lookup.read(ws, note.path)
        change = Change(note.path, before, lifecycle.apply(note.path, before, verb))
        _write(ws, [change], f"{verb.capitalize()} the rule {note.id}")
    return find_rule(ws, note.id)


def rules_from_files(ws: Workspace, paths: Sequence[str]) -> tuple[Rule, ...]:
    return in_force_here(ws, _approved_notes(ws, paths))


def _approved_notes(ws: Workspace, paths: Sequence[str]) -> Iterator[Parsed]:
    """Parsing is the slow part, so only files that hold an approval's hash are parsed, in any encoding."""
    for path in paths:
        with suppress(OSError, MemtoolError):
            with open(os.path.join(ws.root, path), "rb", buffering=0) as file:
                data = file.read() if os.fstat(file.fileno()).st_size <= LARGEST_NOTE else b""
            if approval.PREFIX.encode() in data.replace(b"\0", b"") and policy.may_open(ws, path, data):
                yield parse_note(path, data)


def approved_rules(ws: Workspace) -> "tuple[Rule, ...]":
    """What may be injected here: the current project's rules, then the general ones, most hit first."""

    return approved_rules_rules(ws)


def rule_overlaps(ws: Workspace, id: str) -> "tuple[Overlap, ...]":
    """The other rules that share over 0.6 of their words with this one."""

    from memtool.learning import drafts

    return overlaps(ws, drafts.rule(ws, id))
