"""The review queue: its items, and finding one of them again."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from memtool import policy
from memtool.errors import NotFoundError, UsageError
from memtool.learning import overheard
from memtool.notes.note import Note
from memtool.notes.parse import parse_note, title_from
from memtool.operations import clashes, pairs
from memtool.operations.lifecycle import replaced_by
from memtool.operations.lookup import Sources, name_mark
from memtool.recall.filters import Filters, passing
from memtool.workspace import Workspace

if TYPE_CHECKING:
    from memtool.index.snapshot import Snapshot


KINDS = ("clash", "pending", "rule", "contradiction", "duplicate", "captured")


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
    other_text: str | None = None
    similarity: float | None = None
    sensitive: bool = False
    title: str | None = None  # None for a clash, whose texts are whole files
    other_title: str | None = None
    fields: dict[str, str] = field(default_factory=dict)  # the keys that are shown nowhere else
    other_fields: dict[str, str] = field(default_factory=dict)
    supersedes: tuple[Replaced, ...] = ()


@dataclass(frozen=True)
class ReviewCounts:
    """What waits, but for the pairs, which take a search."""

    pending: int
    rules: int
    clashes: int
    captured: int

    @property
    def total(self) -> int:
        """Captured entries are searchable as they are, so nobody need get through them."""
        return self.pending + self.rules + self.clashes


def waiting(ws: Workspace) -> dict[str, list[Note]]:
    """The notes and entries that are held back, by kind. Corrections have a command of their own."""
    columns, now = ws.snapshot(whole=True).columns, ws.clock()
    filters: Filters = {"include": "pending"}
    held = passing(columns, filters, now) & ~passing(columns, {}, now, reviewed_only=True)
    found: dict[str, list[Note]] = {"pending": [], "rule": [], "captured": []}
    notes = [columns.note(row) for row in columns.rows[held[columns.rows]].tolist()]
    if policy.is_agent(ws):
        private = policy.private_paths(ws, [note.path for note in notes])
        notes = [note for note in notes if not note.private and note.path not in private]
    for note in notes:
        if ".clash-" in note.path or note.type == "correction":
            continue
        if note.type == "rule" or note.awaits_review:
            found["rule" if note.type == "rule" else "captured"].append(note)
        elif note.lifecycle == "pending" and not note.is_entry:
            found["pending"].append(note)
    return found


def review_counts_review(ws: Workspace) -> ReviewCounts:
    held = {kind: len(notes) for kind, notes in waiting(ws).items()}
    rules = held["rule"] + len(overheard.waiting(ws, "rule"))
    return ReviewCounts(held["pending"], rules, len(clashes.find_copies(ws)), held["captured"])


_MARKS = re.compile(r"[0-9a-f]{10}(?:-[0-9a-f]{10})?")
_NOT_SHOWN = {
    *("title", "supersedes", "sensitive"),  # an item has fields for these
    *("lifecycle", "memory", "auto_title", "fingerprint", "proposal"),
    *("approved", "approved_at", "promoted", "promoted_as", "promoted_at"),
}


def queue(ws: Workspace, kinds: str | Iterable[str] | None) -> list[ReviewItem]:
    joined = kinds if isinstance(kinds, str) else ",".join(kinds or ())
    wanted = {kind.strip().lower() for kind in joined.split(",") if kind.strip()} or set(KINDS)
    if unknown := wanted - set(KINDS):
        raise UsageError(f"there is no kind {min(unknown)!r} in review; choose from {', '.join(KINDS)}")
    snapshot, sources = ws.snapshot(), Sources(ws)
    items = [_clash(clash) for clash in clashes.clashes_clashes(ws)] if "clash" in wanted else []
    for kind, notes in waiting(ws).items():
        items += [_held(ws, sources, kind, note) for note in notes if kind in wanted]
    items += map(_draft, _drafts(ws) if "rule" in wanted else ())
    if wanted & {"duplicate", "contradiction"}:
        found = pairs.find_pairs(ws, snapshot, sources, pairs.living(snapshot, ws.clock()))
        items += [_pair(snapshot, sources, pair) for pair in found]
    shown = (_as_shown(ws, item) for item in items if item.kind in wanted)
    return sorted(filter(None, shown), key=lambda item: KINDS.index(item.kind))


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


def find_item(ws: Workspace, sources: Sources, name: str) -> ReviewItem:
    """By its id, or by the name of its note. A pair's id says which notes it is, so no search is needed."""
    policy.require_person(ws, "read or decide what awaits review")
    snapshot, name = ws.snapshot(), name.strip()
    drafts = _drafts(ws)
    if draft := next((each for each in drafts if each.mark == name), None):
        return _draft(draft)
    if _MARKS.fullmatch(name):
        if "-" in name:
            return _find_pair(ws, snapshot, sources, name)
        for kind, notes in waiting(ws).items():
            for note in notes:
                if name.startswith(name_mark(note)) and sources.mark(note) == name:
                    return _held(ws, sources, kind, note)
        raise _gone(name)
    if clash := clashes.find(ws, name):
        return _clash(clash)
    if not snapshot.get(name) and (draft := overheard.named(drafts, name)):
        return _draft(draft)
    note = snapshot.find(name)
    for kind, notes in waiting(ws).items():
        if any(held.id == note.id for held in notes):
            return _held(ws, sources, kind, note)
    raise NotFoundError(f"{note.id} does not await review; a pair goes by its id in `memtool review list`")


def _find_pair(ws: Workspace, snapshot: "Snapshot", sources: Sources, id: str) -> ReviewItem:
    marks = id.split("-")
    starts = tuple(mark[:4] for mark in marks)
    named = [note for note in pairs.living(snapshot, ws.clock()) if name_mark(note) in starts]
    notes = [note for note in named if sources.mark(note) in marks]
    if len(notes) != 2 or id in pairs.dismissed(ws):
        raise _gone(id)
    one, other = notes
    similarity = pairs.similarity(snapshot, sources, one, other)
    return _pair(snapshot, sources, pairs.describe(sources, one, other, similarity))


def _gone(id: str) -> NotFoundError:
    return NotFoundError(
        f"{id} is not in the queue: it is decided, or has changed; see `memtool review list`"
    )


def as_written(sources: Sources, note: Note) -> Note:
    """The index keeps only some of a note's keys and links."""
    return note if note.is_entry else parse_note(note.path, sources.data(note)).note


def _fields(sources: Sources, note: Note) -> dict[str, str]:
    fields = as_written(sources, note).fields
    return {key: text for key, value in fields.items() if key not in _NOT_SHOWN and (text := _flat(value))}


def _flat(value: object) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key}: {_flat(item)}" for key, item in value.items())
    return ", ".join(map(_flat, value)) if isinstance(value, list) else str(value or "")


def _held(ws: Workspace, sources: Sources, kind: str, note: Note) -> ReviewItem:
    old = [] if note.is_entry else replaced_by(ws, as_written(sources, note))
    source = note.text("captured") or note.text("source")
    remarks = [note.type if kind == "pending" else "", f"from {source}" if source else ""]
    remarks += [f"supersedes {other.id}" for other in old]
    details = ", ".join(filter(None, remarks))
    return ReviewItem(
        sources.mark(note),
        kind,
        f"{note.title} ({details})" if details else note.title,
        note.id,
        sources.body(note),
        old[0].id if old else None,
        sources.body(old[0]) if old else None,
        sensitive=note.flag("sensitive"),
        title=note.title,
        other_title=old[0].title if old else None,
        fields=_fields(sources, note),
        supersedes=tuple(Replaced(each.id, each.title, sources.body(each), each.protected) for each in old),
    )


def _drafts(ws: Workspace) -> list[overheard.Item]:
    """Even their ids are made of what was overheard, so an agent gets none."""
    return [] if policy.is_agent(ws) else overheard.waiting(ws, "rule")


def _draft(draft: overheard.Item) -> ReviewItem:
    title, where = title_from(draft.text), draft.scope or "every project"
    summary = f"{title} (for {where}; from corrections, and only on this machine until it is accepted)"
    fields = {"based_on": ", ".join(draft.sources)} if draft.sources else {}
    return ReviewItem(draft.mark, "rule", summary, draft.id, draft.text, title=title, fields=fields)


def _pair(snapshot: "Snapshot", sources: Sources, pair: pairs.Pair) -> ReviewItem:
    first, second = snapshot.find(pair.first), snapshot.find(pair.second)
    return ReviewItem(
        pair.id,
        "contradiction" if pair.difference else "duplicate",
        pair.difference or f"{pair.similarity:.0%} alike",
        first.id,
        sources.body(first),
        second.id,
        sources.body(second),
        pair.similarity,
        title=first.title,
        other_title=second.title,
        fields=_fields(sources, first),
        other_fields=_fields(sources, second),
    )


def _clash(clash: clashes.Clash) -> ReviewItem:
    return ReviewItem(
        clash.review_id, "clash", clash.summary, clash.path, clash.ours, clash.copy, clash.theirs
    )


def review_item(ws: Workspace, id: str) -> "ReviewItem":
    """One item, by its id or by the name of the note that waits."""
    from memtool.operations.lookup import Sources

    return find_item(ws, Sources(ws), id)


def review_counts(ws: Workspace) -> "ReviewCounts":
    """How many of each kind wait, but for duplicates and contradictions, which take a search."""

    return review_counts_review(ws)
