"""Reading rules. Status and text always come from one reading of the file, so they cannot disagree."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from datetime import timedelta
from functools import partial

from memtool import policy
from memtool.editing import finding, promoted
from memtool.errors import UsageError
from memtool.learning.places import all_of_type, find_of_type, linked, project_of, projects_in_force
from memtool.learning.results import RULE_STATUSES, Copy, Overlap, Rule
from memtool.notes import approval, likeness
from memtool.notes.dates import parse_date
from memtool.notes.note import Note
from memtool.notes.parse import Parsed, parse_note
from memtool.recall import usage
from memtool.workspace import Workspace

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


def approved_rules(ws: Workspace) -> tuple[Rule, ...]:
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
        parsed = parse_note(note.path, finding.read(ws, note.path))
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
