"""The review queue: what awaits a person's decision, and accepting or rejecting it.

Every briefing counts the queue, so the operations that only a decision needs are imported when it is made.
"""

import posixpath
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from memtool import policy, write
from memtool.errors import NotFoundError, UsageError
from memtool.index.snapshot import Snapshot
from memtool.learning import agents_md, overheard, rules, team_review
from memtool.learning.observe import observe_spooled
from memtool.learning.signals import is_standing
from memtool.notes.approval import is_approved, text_hash
from memtool.notes.lifecycle import apply, next_state
from memtool.notes.names import clean_scope, fold
from memtool.notes.note import Note, note_id
from memtool.notes.parse import parse_note
from memtool.notes.titles import title_from
from memtool.operations import clashes, journal, lifecycle, pairs
from memtool.operations.disputes import dismissed
from memtool.operations.edges import with_edge
from memtool.operations.lifecycle import replaced_by, retirements
from memtool.operations.lookup import read, wikilink
from memtool.operations.texts import NoteTexts, name_mark
from memtool.recall import code
from memtool.recall.filters import Filters, passing
from memtool.recall.projects import PROJECTS, project_of
from memtool.workspace import Workspace
from memtool.write import Change

KINDS = ("clash", "pending", "rule", "stale", "contradiction", "duplicate", "captured")
# What comes first, by an item's kind or by the reason for a draft. One with a confidence goes by that.
_PRIORITY = {
    "clash": 9.0,
    "quoted": 1.0,
    "update": 0.9,
    "standing": 0.8,
    "rule": 0.7,
    "pending": 0.7,
    "stale": 0.5,
    "noticed": 0.4,
    "contradiction": 0.3,
    "duplicate": 0.2,
    "captured": 0.1,
}
_PER_REPEAT, _MOST_REPEATS = 0.25, 8  # what saying a correction again adds
_SIDES = {"first": "ours", "second": "theirs", "both": "both"}
_MARKS = re.compile(r"[0-9a-f]{10}(?:-[0-9a-f]{10})?")
_TEAMS = re.compile(r"t[0-9a-f]{16}$|@")
_NOT_SHOWN = {
    *("title", "supersedes", "sensitive"),  # an item has fields for these
    *("lifecycle", "memory", "auto_title", "fingerprint", "proposal"),
    *("approved", "approved_at", "promoted", "promoted_as", "promoted_at"),
}


@dataclass(frozen=True)
class Replaced:
    """A note that leaves recall if an item is accepted."""

    id: str
    title: str
    text: str
    protected: bool  # if so, accepting is refused


@dataclass(frozen=True)
class ReviewItem:
    """All that a decision rests on and does."""

    id: str  # the same on every machine, for as long as the texts are
    kind: str
    summary: str
    note: str  # an id; for a clash, a path
    text: str | None  # None for the side of a clash that is deleted or is not text
    other: str | None = None  # the second of a pair or clash, or the first note in `supersedes`
    other_text: str | None = None  # for a stale memory, what has changed in its code
    similarity: float | None = None
    sensitive: bool = False
    title: str | None = None  # None for a clash, whose texts are whole files
    other_title: str | None = None
    fields: dict[str, str] = field(default_factory=dict)  # the keys that are shown nowhere else
    other_fields: dict[str, str] = field(default_factory=dict)
    supersedes: tuple[Replaced, ...] = ()
    scope: str = ""  # where it would apply
    local: bool = False  # it is only on this machine until it is accepted
    quotes: tuple[str, ...] = ()  # the user's words that it rests on, which accepting does not save
    priority: float = 0.0  # the queue's order, highest first; 0 leaves that to its kind
    team: str = ""  # the joined vault that it comes from or goes to

    @property
    def is_routine(self) -> bool:
        """Whether it may be accepted among many: not sensitive, no team's, and nothing gives way to it."""
        return self.kind in ("pending", "rule", "captured") and not (
            self.sensitive or self.supersedes or self.team
        )


@dataclass(frozen=True)
class ReviewCounts:
    """What waits, but for the pairs, which take a search."""

    pending: int
    rules: int
    clashes: int
    captured: int
    stale: int = 0

    @property
    def total(self) -> int:
        """Captured entries are searchable as they are, so nobody need get through them."""
        return self.pending + self.rules + self.clashes + self.stale


@dataclass(frozen=True)
class Decision:
    id: str
    kind: str
    outcome: str  # what was done, in a line
    commit: str | None
    superseded: tuple[str, ...] = ()  # the notes that have left recall for it, merged ones too
    effects: tuple[str, ...] = ()  # all else that was done, in a line each


def review(ws: Workspace, kinds: str | Iterable[str] | None = None, *, scope: str = "") -> list[ReviewItem]:
    """What awaits a decision, best first; perhaps only some `kinds`, or only what is in a `scope`."""
    observe_spooled(ws)
    joined = kinds if isinstance(kinds, str) else ",".join(kinds or ())
    wanted = {kind.strip().lower() for kind in joined.split(",") if kind.strip()} or set(KINDS)
    if unknown := wanted - set(KINDS):
        raise UsageError(f"there is no kind {min(unknown)!r} in review; choose from {', '.join(KINDS)}")
    with ws.one_scan():
        found = [item for item in _items(ws, wanted) if item.kind in wanted and _is_within(item, scope)]
        found.sort(key=lambda item: -(item.priority or _PRIORITY[item.kind]))
        return [shown for item in found if (shown := _as_shown(ws, item))]


def _is_within(item: ReviewItem, scope: str) -> bool:
    """`/` is what belongs to no project, and a project may go by its bare name."""
    if not scope.strip():
        return True
    wanted, own = fold(clean_scope(scope)), fold(item.scope or posixpath.dirname(item.note.partition("#")[0]))
    if not wanted:
        return project_of(own) is None
    return f"{own}/".startswith((f"{wanted}/", f"{PROJECTS}/{wanted}/"))


def _items(ws: Workspace, wanted: set[str]) -> list[ReviewItem]:
    snapshot, texts = ws.snapshot(), NoteTexts(ws)
    items = [_clash_item(clash) for clash in clashes.clashes(ws)] if "clash" in wanted else []
    for kind, notes in waiting(ws).items():
        items += [_note_item(ws, texts, kind, note) for note in notes if kind in wanted]
    heard = overheard.load(ws)
    items += [_draft_item(ws, draft, heard) for draft in reversed(_drafts(ws))]
    items += map(_team_item, _for_teams(ws))
    items += _stale_items(ws, texts) if "stale" in wanted else []
    if wanted & {"duplicate", "contradiction"}:
        found = pairs.open_pairs(ws, snapshot, texts)
        items += [_pair_item(snapshot, texts, pair) for pair in found]
    return items


def review_counts(ws: Workspace) -> ReviewCounts:
    """How many of each kind wait, but for pairs, which take a search."""
    counts = {kind: len(notes) for kind, notes in waiting(ws).items()}
    for draft in overheard.waiting(ws):
        counts["rule" if draft.kind == "rule" else "pending"] += 1
    proposed, told, clashed = team_review.counts(ws) if ws.settings.teams else (0, 0, 0)
    clashed += len(clashes.find_copies(ws))
    columns = ws.snapshot().columns
    active = passing(columns, {"include": "dormant"}, ws.clock()) & ~columns.of_teams
    tied = [columns.note(row) for row in code.rows_with(columns, code.KEY) if active[row]]
    stale = sum(map(bool, code.doubts(ws, tied)))
    return ReviewCounts(
        counts["pending"] + proposed, counts["rule"] + told, clashed, counts["captured"], stale
    )


def _for_teams(ws: Workspace, name: str | None = None) -> list[team_review.Waiting]:
    """All, or those with this id or note. An agent gets none, since a rule's name gives its text away."""
    if not ws.settings.teams or policy.is_agent(ws) or not (name is None or _TEAMS.match(name.strip())):
        return []
    found = [each for each in team_review.waiting(ws) if name is None or name.strip() in (each.id, each.note)]
    if name and len(found) > 1:
        raise NotFoundError(f"{name!r} names several: {', '.join(each.id for each in found)}")
    return found


def _team_item(found: team_review.Waiting) -> ReviewItem:
    shown = (found.id, found.kind, found.summary, found.note, found.text, found.other, found.other_text)
    return ReviewItem(*shown, fields=found.fields, scope=found.scope, team=found.team)


def review_item(ws: Workspace, id: str) -> ReviewItem:
    """One item, by its id or by the name of the note that waits."""
    return _find(ws, NoteTexts(ws), id)


def _find(ws: Workspace, texts: NoteTexts, name: str) -> ReviewItem:
    """`texts` keeps the bytes that were read, so that a decision fails if a note changes meanwhile."""
    policy.require_person(ws, "read or decide what awaits review")
    snapshot, name = ws.snapshot(), name.strip()
    if of_team := _for_teams(ws, name):
        return _team_item(of_team[0])
    drafts = _drafts(ws)
    if draft := next((each for each in drafts if each.mark == name), None):
        return _draft_item(ws, draft, overheard.load(ws))
    if _MARKS.fullmatch(name):
        if "-" in name:
            return _find_pair(ws, snapshot, texts, name)
        for kind, notes in waiting(ws).items():
            for note in notes:
                if name.startswith(name_mark(note)) and texts.mark(note) == name:
                    return _note_item(ws, texts, kind, note)
        if stale := next((item for item in _stale_items(ws, texts) if item.id == name), None):
            return stale
        raise _gone(name)
    if clash := clashes.find(ws, name):
        return _clash_item(clash)
    if not snapshot.get(name) and (draft := overheard.named(drafts, name)):
        return _draft_item(ws, draft, overheard.load(ws))
    note = snapshot.find(name)
    for kind, notes in waiting(ws).items():
        if any(each.id == note.id for each in notes):
            return _note_item(ws, texts, kind, note)
    if stale := next((item for item in _stale_items(ws, texts) if item.note == note.id), None):
        return stale
    raise NotFoundError(f"{note.id} does not await review; a pair goes by its id in `memtool review list`")


def review_accept(ws: Workspace, id: str, *, keep: str = "first", text: str | None = None) -> Decision:
    """Admit a note, entry or rule, or `keep` one side of a pair or clash; perhaps with a new `text`."""
    if keep not in _SIDES:
        raise UsageError(f"keep must be first, second or both, not {keep!r}")
    if text is not None and not text.strip():
        raise UsageError("the text is empty; to drop it, reject it")
    policy.require_person(ws, "accept or reject")
    with write.lock(ws):
        if of_team := _for_teams(ws, id):
            return Decision(of_team[0].id, of_team[0].kind, *of_team[0].accept(_SIDES[keep], text))
        texts = NoteTexts(ws)
        item = _find(ws, texts, id)
        if item.kind == "clash":
            return _settle(ws, item, _SIDES[keep], text)
        is_pair = item.similarity is not None
        if keep == "both" and is_pair and text is None:
            return _keep_both(ws, texts, item)
        if keep != "first" and not (is_pair and keep == "second"):
            raise UsageError(f"--keep {keep} does not apply to {item.id}, which is {item.kind}")
        snapshot = ws.snapshot()
        if item.kind == "rule":
            rule = snapshot.get(item.note)  # one that was proposed from corrections has no note yet
            expected = text_hash(parse_note(rule.path, texts.data(rule))) if rule else None
            done = rules.approve_with_text(ws, item.note, expected, text)
            return _accepted(item, f"Approved {done.rule.id}", done.commit)
        if item.local:
            return _accept_draft(ws, item, text)
        note = snapshot.find(item.note)
        if item.kind == "stale":
            return _confirm(ws, texts, item, note, text)
        if is_pair and item.other:
            other = snapshot.find(item.other)
            kept, dropped = (note, other) if keep == "first" else (other, note)
            return _resolve(ws, texts, item, kept, dropped, text)
        outcome = f"Accepted {note.id}"
        return _accepted(item, outcome, _write(ws, outcome, _admit(ws, texts, note, text)))


def review_reject(ws: Workspace, id: str) -> Decision:
    """Keep a note, entry or rule out, or archive a stale memory. Of a pair or a clash, keep both."""
    policy.require_person(ws, "accept or reject")
    with write.lock(ws):
        if of_team := _for_teams(ws, id):
            return Decision(of_team[0].id, of_team[0].kind, *of_team[0].reject())
        texts = NoteTexts(ws)
        item = _find(ws, texts, id)
        if item.kind == "clash":
            return _settle(ws, item, "both", None)
        if item.similarity is not None:
            return _keep_both(ws, texts, item)
        outcome = f"Rejected {item.note}"
        if item.local:
            write.not_undoable(
                ws, "corrections", outcome, f"take it back by `memtool review reopen {item.note}`"
            )
            with overheard.editing(ws) as items:
                items[item.note] = replace(items[item.note], status="rejected")
            return Decision(item.id, item.kind, outcome, None)
        note = ws.snapshot().find(item.note)
        verb, outcome = ("archive", f"Archived {note.id}") if item.kind == "stale" else ("reject", outcome)
        planned = lifecycle.plan(texts, [note], verb)
        return Decision(item.id, item.kind, outcome, _write(ws, outcome, planned))


# The queue


def waiting(ws: Workspace) -> dict[str, list[Note]]:
    """The notes and entries that await review, by kind. A correction waits as a draft."""
    columns, now = ws.snapshot(whole=True).columns, ws.clock()
    filters: Filters = {"include": "pending"}
    unreviewed = passing(columns, filters, now) & ~passing(columns, {}, now, reviewed_only=True)
    found: dict[str, list[Note]] = {"pending": [], "rule": [], "captured": []}
    notes = [columns.note(row) for row in columns.rows[unreviewed[columns.rows]].tolist()]
    if policy.is_agent(ws):
        private = policy.private_paths(ws, [note.path for note in notes])
        notes = [note for note in notes if not note.private and note.path not in private]
    for note in notes:
        if ".clash-" in note.path or note.type == "correction":
            continue
        is_hidden_rule = note.private and note.type == "rule" and note.lifecycle == "active"
        if is_hidden_rule and is_approved(parse_note(note.path, read(ws, note.path))):
            continue  # it is withheld though approved
        if note.type == "rule" or note.awaits_review:
            found["rule" if note.type == "rule" else "captured"].append(note)
        elif note.lifecycle == "pending" and not note.is_entry:
            found["pending"].append(note)
    return found


def _as_shown(ws: Workspace, item: ReviewItem) -> ReviewItem | None:
    """An agent learns which notes wait, but not what they say, and nothing of a private one."""
    if not policy.is_agent(ws):
        return item
    note = ws.snapshot(whole=True).get(item.note)
    paths = [item.note, item.other] if item.kind == "clash" else [note and note.path]
    if any(policy.is_private(ws, path) for path in paths if path):
        return None
    other = item.other if item.similarity is not None else None
    return ReviewItem(item.id, item.kind, "only the user can read it", item.note, None, other)


def _find_pair(ws: Workspace, snapshot: Snapshot, texts: NoteTexts, id: str) -> ReviewItem:
    """A pair's id is made of its two notes' marks, so no search is needed."""
    marks = id.split("-")
    starts = tuple(mark[:4] for mark in marks)
    named = [note for note in pairs.active_memories(snapshot, ws.clock()) if name_mark(note) in starts]
    notes = [note for note in named if texts.mark(note) in marks]
    if len(notes) != 2 or id in dismissed(ws):
        raise _gone(id)
    one, other = notes
    similarity = pairs.similarity(snapshot, texts, one, other)
    return _pair_item(snapshot, texts, pairs.describe(texts, one, other, similarity))


def _gone(id: str) -> NotFoundError:
    return NotFoundError(
        f"{id} is not in the queue: it is decided, or has changed; see `memtool review list`"
    )


def _as_written(texts: NoteTexts, note: Note) -> Note:
    """The index keeps only some of a note's keys and links."""
    return note if note.is_entry else parse_note(note.path, texts.data(note)).note


def _fields(texts: NoteTexts, note: Note) -> dict[str, str]:
    fields = _as_written(texts, note).fields
    return {key: text for key, value in fields.items() if key not in _NOT_SHOWN and (text := _flat(value))}


def _flat(value: object) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key}: {_flat(item)}" for key, item in value.items())
    return ", ".join(map(_flat, value)) if isinstance(value, list) else str(value or "")


def _note_item(ws: Workspace, texts: NoteTexts, kind: str, note: Note) -> ReviewItem:
    old = [] if note.is_entry else replaced_by(ws, _as_written(texts, note))
    source = note.text("captured") or note.text("source")
    remarks = [note.type if kind == "pending" else "", f"from {source}" if source else ""]
    remarks += [f"supersedes {other.id}" for other in old]
    details = ", ".join(filter(None, remarks))
    return ReviewItem(
        texts.mark(note),
        kind,
        f"{note.title} ({details})" if details else note.title,
        note.id,
        texts.body(note),
        old[0].id if old else None,
        texts.body(old[0]) if old else None,
        sensitive=note.flag("sensitive"),
        title=note.title,
        other_title=old[0].title if old else None,
        fields=_fields(texts, note),
        supersedes=_replaced(texts, old),
        scope=note.scope,
        priority=(note.confidence or 0.0) if kind == "pending" else 0.0,
    )


def _replaced(texts: NoteTexts, notes: Iterable[Note]) -> tuple[Replaced, ...]:
    return tuple(Replaced(note.id, note.title, texts.body(note), note.protected) for note in notes)


def _drafts(ws: Workspace) -> list[overheard.Item]:
    """Even their ids are made of what was overheard, so an agent gets none."""
    return [] if policy.is_agent(ws) else overheard.waiting(ws)


def _draft_item(ws: Workspace, draft: overheard.Item, heard: Mapping[str, overheard.Item]) -> ReviewItem:
    from memtool.learning.proposals import is_sensitive, replaced

    sources = [heard[id] for id in draft.sources if id in heard]
    times, old = sum(source.count for source in sources), _replaced(NoteTexts(ws), replaced(ws, draft))
    is_unverified = draft.origin == "agent" and not draft.place
    said = ["" if is_unverified else draft.quote, *(each.text for each in sources if each.trigger == "user")]
    title, where = draft.fields.get("title") or title_from(draft.text), draft.scope or "every project"
    remarks = [
        f"for {where}",
        f"from {_provenance(draft, times)}",
        *(f"supersedes {each.id}" for each in old),
    ]
    fields = {"for": where, "from": _provenance(draft, times), **draft.fields}
    fields["unverified quote"] = draft.quote if is_unverified else ""
    reasons = {
        "quoted": draft.place,
        "update": old and not is_unverified,
        "standing": any(map(is_standing, said)),
        "noticed": draft.origin == "noticed",
        "rule": not draft.origin,
    }
    reason = next((name for name, holds in reasons.items() if holds), "pending")
    repeats = min(max(times - 1, 0), _MOST_REPEATS)
    return ReviewItem(
        draft.mark,
        "rule" if draft.kind == "rule" else "pending",
        f"{title} ({'; '.join(remarks)})",
        draft.id,
        draft.text,
        old[0].id if old else None,
        old[0].text if old else None,
        sensitive=is_sensitive(f"{title}\n{draft.text}"),
        title=title,
        fields={key: _flat(value) for key, value in fields.items() if value and key not in _NOT_SHOWN},
        supersedes=old,
        scope=draft.scope,
        local=True,
        quotes=tuple(dict.fromkeys(filter(None, said))),
        priority=draft.fields.get("confidence", _PRIORITY[reason]) + _PER_REPEAT * repeats,
    )


def _provenance(draft: overheard.Item, times: int) -> str:
    if draft.origin == "agent":
        return (
            "an agent, whose quote of you already applies"
            if draft.place
            else "an agent, with a doubtful quote"
        )
    if draft.origin == "conversation":
        return draft.context or "a past conversation"
    return f"{times} corrections" if times > 1 else "a correction"


def _stale_items(ws: Workspace, texts: NoteTexts) -> list[ReviewItem]:
    """The memories whose code, in the current repository, has changed or gone."""
    from memtool.operations.check import check, describe

    found = [(ws.snapshot().find(each.id), each) for each in check(ws).doubtful]
    return [
        ReviewItem(
            texts.mark(note),
            "stale",
            f"{note.title} (its code has {checked.state})",
            note.id,
            texts.body(note),
            other_text=describe(checked),
            title=note.title,
            scope=note.scope,
        )
        for note, checked in found
    ]


def _pair_item(snapshot: Snapshot, texts: NoteTexts, pair: pairs.Pair) -> ReviewItem:
    first, second = snapshot.find(pair.first), snapshot.find(pair.second)
    return ReviewItem(
        pair.id,
        "contradiction" if pair.difference else "duplicate",
        pairs.summary(pair, first, second),
        first.id,
        texts.body(first),
        second.id,
        texts.body(second),
        pair.similarity,
        title=first.title,
        other_title=second.title,
        fields=_fields(texts, first),
        other_fields=_fields(texts, second),
    )


def _clash_item(clash: clashes.Clash) -> ReviewItem:
    return ReviewItem(
        clash.review_id, "clash", clash.summary, clash.path, clash.ours, clash.copy, clash.theirs
    )


# Decisions


def _accepted(item: ReviewItem, outcome: str, commit: str | None) -> Decision:
    effects = tuple(f"Superseded {old.id}: {old.title}" for old in item.supersedes)
    return Decision(item.id, item.kind, outcome, commit, tuple(old.id for old in item.supersedes), effects)


def _accept_draft(ws: Workspace, item: ReviewItem, text: str | None) -> Decision:
    from memtool.learning.proposals import note_from

    draft = overheard.load(ws)[item.note]
    planned = note_from(ws, replace(draft, text=(text or draft.text).strip()), {})
    outcome = f"Accepted {note_id(planned[0].path)}"
    return _accepted(item, outcome, _write(ws, outcome, planned))


def _confirm(ws: Workspace, texts: NoteTexts, item: ReviewItem, note: Note, text: str | None) -> Decision:
    from memtool.operations.check import confirm
    from memtool.operations.update import revised

    if text is not None:
        before = texts.data(note)
        _write(ws, f"Rewrote {note.id}", [Change(note.path, before, revised(ws, note.path, before, text))])
    done = confirm(ws, note.id)
    effects = tuple(f"Untied it from {place}, which is gone" for place in done.dropped)
    return Decision(item.id, item.kind, f"Confirmed {note.id}", done.commit, (), effects)


def _keep_both(ws: Workspace, texts: NoteTexts, item: ReviewItem) -> Decision:
    one, other = map(ws.snapshot().find, (item.note, str(item.other)))
    outcome = f"Kept both {one.id} and {other.id}"
    return Decision(item.id, item.kind, outcome, _write(ws, outcome, pairs.dismissal(ws, texts, one, other)))


def _write(ws: Workspace, outcome: str, planned: list[Change]) -> str | None:
    receipt = write.save(ws, planned, operation="review", message=f"Review: {outcome}")
    agents_md.warn_of_stale_copies(ws, planned)
    return receipt.commit


def _settle(ws: Workspace, item: ReviewItem, keep: str, text: str | None) -> Decision:
    ending = "" if text is None or text.endswith("\n") else "\n"
    receipt = clashes.settle_clash(ws, item.id, keep, text and text + ending)
    return Decision(item.id, item.kind, f"Settled {item.note}", receipt.commit)


def _admit(ws: Workspace, texts: NoteTexts, note: Note, text: str | None) -> list[Change]:
    from memtool.operations.update import revised

    before = texts.data(note)
    if note.is_entry:
        anchor, reviewed = journal.anchor_of(note), {"reviewed": ws.clock().date().isoformat()}
        after = journal.edit_entries(before, note.path, {anchor: reviewed}, {anchor: text} if text else None)
        return [Change(note.path, before, after)]
    after = apply(note.path, revised(ws, note.path, before, text), "accept")
    return [Change(note.path, before, after), *retirements(ws, _as_written(texts, note))]


def _resolve(
    ws: Workspace, texts: NoteTexts, item: ReviewItem, kept: Note, dropped: Note, text: str | None
) -> Decision:
    from memtool.operations.merging import merge
    from memtool.operations.update import revised

    snapshot, before = ws.snapshot(), texts.data(kept)
    start = revised(ws, kept.path, before, text)
    if item.kind == "duplicate":
        next_state(dropped, "merge")  # refuses a protected note
        outcome = f"Merged {dropped.id} into {kept.id}"
        planned = merge(snapshot, texts, kept, [dropped], None if text is None else start)
        effects = [f"Archived {dropped.id}: {dropped.title}", *_gains(planned[0])]
    else:
        outcome, old = f"Superseded {dropped.id} with {kept.id}", texts.data(dropped)
        successor = wikilink(snapshot.files, kept.path)
        planned = [
            Change(
                kept.path, before, with_edge(start, kept.path, "supersedes", dropped.path, snapshot.files)
            ),
            Change(dropped.path, old, apply(dropped.path, old, "supersede", successor)),
        ]
        effects = [f"Rewrote {kept.id}"] if start != before else []
    return Decision(item.id, item.kind, outcome, _write(ws, outcome, planned), (dropped.id,), tuple(effects))


def _gains(change: Change) -> list[str]:
    """What a merge did to the note that it kept."""
    old, new = (parse_note(change.path, data or b"") for data in (change.before, change.after))
    parts = ["text"] if old.body.strip() != new.body.strip() else []
    parts += [key for key, value in new.note.fields.items() if old.note.fields.get(key) != value]
    return [f"Changed in {old.note.id}: {', '.join(parts)}"] if parts else []
