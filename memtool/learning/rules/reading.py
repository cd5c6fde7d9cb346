"""Reading rules.

A rule is a note of the type `rule`, or a draft: one that was proposed from corrections, and stays on this
machine until a person approves it. Each operation on rules takes either.
"""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cache, partial

from memtool import policy, teams
from memtool.errors import MemtoolError, NotFoundError, UsageError
from memtool.learning import RULE_STATUSES
from memtool.learning.overheard import drafts, store
from memtool.learning.overheard.observe import observe_spooled
from memtool.learning.overheard.store import Item
from memtool.learning.rules import agents_md
from memtool.notes import approval, likeness
from memtool.notes.dates import parse_date
from memtool.notes.edits import compose
from memtool.notes.note import LARGEST_NOTE, Note
from memtool.notes.parse import Parsed, parse_note
from memtool.notes.team_approval import Decisions
from memtool.operations import lookup
from memtool.recall import usage
from memtool.recall.filters import STATES, select
from memtool.recall.projects import project_of, projects_in_force
from memtool.workspace import Workspace

_OVERLAP = 0.6
_OFTEN_HIT = 20
_STALE_AFTER = timedelta(days=90)
_LIVE = ("proposed", "changed", "approved", "promoted")


@dataclass(frozen=True)
class Copy:
    """A rule's item in an AGENTS.md, as that file has it now."""

    file: str
    text: str
    current: bool  # the rule is in force, and this is its present text
    here: bool  # the file is this repository's


@dataclass(frozen=True)
class Rule:
    id: str
    path: str  # empty while it is only a proposal on this machine
    title: str
    text: str  # all that an agent is told
    status: str  # `proposed` and `changed` await review; `approved` and `promoted` are in force
    project: str | None  # the scope that it is confined to; None if it applies everywhere
    sources: tuple[str, ...]  # the ids in `based_on`
    hash: str  # of the present text: pass it to `approve_rule` to approve only what was shown
    hits: int
    last_hit: datetime | None
    suggest_promotion: bool
    body: str = ""  # the text without the title: what `edit_rule` replaces
    copies: tuple[Copy, ...] = ()
    suggest_archiving: bool = False  # no prompt has touched on it for 90 days
    paths: tuple[str, ...] = ()  # if there are any, it is given only with a file that one of them matches

    @property
    def awaits_review(self) -> bool:
        return self.status in ("proposed", "changed")

    @property
    def in_force(self) -> bool:
        return self.status in ("approved", "promoted")


@dataclass(frozen=True)
class Overlap:
    id: str
    text: str
    similarity: float


def rules(ws: Workspace, status: str | Sequence[str] | None = None) -> tuple[Rule, ...]:
    """The rules with these statuses, or `all`. By default, all but the rejected and archived."""
    wanted = [status] if isinstance(status, str) else status or _LIVE
    if unknown := set(wanted) - {*RULE_STATUSES, "all"}:
        raise UsageError(f"a rule's status is {', '.join(RULE_STATUSES)} or all, not {min(unknown)!r}")
    observe_spooled(ws)
    with ws.one_scan(), ws.spanning():
        unsaved, saved = _drafts(ws)
        found = [_with_sources(each, saved) for each in read_rules(ws, _notes(ws))]
        found += map(rule_from_draft, unsaved)
    # A withdrawn rule is still listed by default while an AGENTS.md holds a copy of it.
    return _sorted(r for r in found if r.status in wanted or "all" in wanted or (r.copies and not status))


def rule(ws: Workspace, id: str) -> Rule:
    """One rule, by its id or any of its names."""
    with ws.one_scan(), ws.spanning():
        if isinstance(found := find_rule(ws, id), Item):
            return rule_from_draft(found)
        return _with_sources(read_rules(ws, [found])[0], _drafts(ws)[1])


def approved_rules(ws: Workspace, *, with_paths: bool = False) -> tuple[Rule, ...]:
    """What may be injected here: the current project's rules, then the general ones, most hit first."""
    with ws.one_scan(), ws.spanning():
        here = projects_in_force(ws)
        found = _in_force(read_rules(ws, (note for note in _notes(ws) if project_of(note.scope) in here)))
    return tuple(rule for rule in found if with_paths or not rule.paths)


def rule_overlaps(ws: Workspace, id: str) -> tuple[Overlap, ...]:
    """The live rules that could be injected beside this one, and share over 0.6 of their words with it."""
    this = rule(ws, id)
    found = [
        Overlap(other.id, other.text, round(similarity, 3))
        for other in saved_rules(ws, _LIVE)
        if other.id != this.id
        and (not this.project or other.project in (None, this.project))
        and (similarity := _shared(this.text, other.text)) > _OVERLAP
    ]
    return tuple(sorted(found, key=lambda overlap: -overlap.similarity))


def saved_rules(ws: Workspace, statuses: Sequence[str]) -> tuple[Rule, ...]:
    """The rules with these statuses that are notes of the vault."""
    with ws.one_scan():
        return _sorted(each for each in read_rules(ws, _notes(ws)) if each.status in statuses)


def stale_rules(ws: Workspace) -> list[str]:
    """The rules that a person may want to archive. They stay in force until one does."""
    return [rule.id for rule in saved_rules(ws, ["approved"]) if rule.suggest_archiving]


def rules_from_files(ws: Workspace, paths: Sequence[str]) -> tuple[Rule, ...]:
    """As `approved_rules`, but among these files and without the index, so with no sources."""
    here, copies = projects_in_force(ws), agents_md.Copies(ws)
    return _in_force(
        _describe(ws, parsed, copies, ())
        for parsed in _approved_notes(ws, paths)
        if parsed.note.type == "rule" and project_of(parsed.note.scope) in here
        if not parsed.note.values("paths")
    )


def _approved_notes(ws: Workspace, paths: Sequence[str]) -> Iterator[Parsed]:
    """Parsing is the slow part, so only files that hold an approval's hash are parsed, in any encoding."""
    for path in paths:
        with suppress(OSError, MemtoolError):
            with open(os.path.join(ws.root, path), "rb", buffering=0) as file:
                data = file.read() if os.fstat(file.fileno()).st_size <= LARGEST_NOTE else b""
            if approval.PREFIX.encode() in data.replace(b"\0", b"") and policy.may_open(ws, path, data):
                yield parse_note(path, data)


def find_rule(ws: Workspace, name: str) -> Item | Note:
    if isinstance(found := resolve(ws, name), Item):
        return found
    note = ws.snapshot().find(found)
    if note.type != "rule":
        raise NotFoundError(f"{note.id} is not a rule; `memtool rules` lists them")
    return note


def resolve(ws: Workspace, name: str) -> Item | str:
    """The draft of this name, or else the name to look for in the vault. A draft's id outlives approval."""
    unsaved, saved = _drafts(ws)
    if ws.snapshot().get(name):
        return name
    if draft := store.named([*unsaved, *saved.values()], name):
        return next((id for id, item in saved.items() if item is draft), draft)
    return name


def _sorted(found: Iterable[Rule]) -> tuple[Rule, ...]:
    return tuple(sorted(found, key=lambda rule: (RULE_STATUSES.index(rule.status), -rule.hits, rule.id)))


def _in_force(found: Iterable[Rule]) -> tuple[Rule, ...]:
    return tuple(sorted((r for r in found if r.in_force), key=lambda r: (not r.project, -r.hits, r.id)))


def _shared(one: str, other: str) -> float:
    """The share of their words that is in both. Opposite rules share most, and are worth a warning too."""
    mine, theirs = set(likeness.terms(one)), set(likeness.terms(other))
    return len(mine & theirs) / (len(mine | theirs) or 1)


def _notes(ws: Workspace) -> list[Note]:
    return select(ws, {"type": "rule", "include": [each for each in STATES if each != "dormant"]})


def read_rules(ws: Workspace, notes: Iterable[Note]) -> list[Rule]:
    """These notes as rules. The AGENTS.md files and each team's decisions are read once for all of them."""
    copies, decisions, found = agents_md.Copies(ws), cache(Decisions.read), []
    for note in notes:
        data = lookup.read(ws, note.path)
        parsed, (team, inner) = parse_note(note.path, data), teams.split(ws.settings.teams, note.path)
        if team:
            parsed = _as_decided(note, parsed, decisions(team).on(inner, data))
        sources = (edge.target for edge in ws.snapshot().edges_from(note) if edge.key == "based_on")
        rule = _describe(ws, parsed, copies, tuple(dict.fromkeys(sources)))
        conceal = partial(ws.conceal_links, path=note.path)
        found.append(_screened(rule, conceal) if policy.is_agent(ws) else rule)
    return found


def _as_decided(note: Note, parsed: Parsed, approved: bool | None) -> Parsed:
    """A team's rule is in the state that was decided on this machine, whatever its keys say."""
    claims = ("approved", "promoted")
    fields = {key: value for key, value in parsed.note.fields.items() if not key.startswith(claims)}
    if approved:
        fields |= {approval.KEY: approval.text_hash(parsed), "protected": "true"}
    elif approved is False:
        fields["lifecycle"] = "rejected"
    return replace(parsed, note=replace(note, fields=fields))


def _describe(ws: Workspace, parsed: Parsed, known: agents_md.Copies, sources: tuple[str, ...]) -> Rule:
    note = parsed.note
    status, hits = _status(ws, parsed), usage.totals(ws, "hit").get(note.id)
    text = agents_md.wording(agents_md.item_for(parsed)) if status == "approved" else None
    items = {file: agents_md.wording(item) for file, item in known.of(parsed.note).items()}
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
        suggest_promotion=status == "approved" and hits is not None and hits.count >= _OFTEN_HIT,
        body=approval.rule_body(parsed),
        copies=copies,
        suggest_archiving=status == "approved" and not note.protected and idle >= _STALE_AFTER,
        paths=tuple(note.values("paths")),
    )
    return _screened(rule, agents_md.shareable) if policy.is_agent(ws) else rule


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


def _drafts(ws: Workspace) -> tuple[list[Item], dict[str, Item]]:
    """Those that are only on this machine; and the approved ones, by the id of their note."""
    found = [] if policy.is_agent(ws) else list(store.load(ws, "rule").values())
    notes = drafts.accepted(ws, found)
    return [d for d in found if d.id not in notes], {notes[d.id].id: d for d in found if d.id in notes}


def _with_sources(rule: Rule, saved: dict[str, Item]) -> Rule:
    heard = saved[rule.id].sources if rule.id in saved else ()
    return replace(rule, sources=tuple(dict.fromkeys([*rule.sources, *heard])))


def rule_from_draft(draft: Item) -> Rule:
    parsed = parsed_draft(draft)
    return Rule(
        id=draft.id,
        path="",
        title=draft.title,
        text=approval.rule_text(parsed),
        body=draft.text,
        status="proposed" if draft.status == "pending" else draft.status,
        project=project_of(draft.scope),
        sources=draft.sources,
        hash=approval.text_hash(parsed),
        hits=0,
        last_hit=None,
        suggest_promotion=False,
        paths=tuple(parsed.note.values("paths")),
    )


def parsed_draft(draft: Item) -> Parsed:
    return parse_note("rule.md", compose({"title": draft.title, **draft.fields}, draft.text))
