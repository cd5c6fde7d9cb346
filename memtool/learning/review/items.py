"""What a person is shown of each kind of thing that awaits review."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from memtool.index.snapshot import Snapshot
from memtool.learning.overheard import drafts, store
from memtool.learning.overheard.signals import is_standing
from memtool.learning.review import of_teams
from memtool.notes.note import Note, fraction
from memtool.notes.parse import parse_note
from memtool.operations import clashes, pairs
from memtool.operations.lifecycle import replaced_by
from memtool.operations.texts import NoteTexts
from memtool.workspace import Workspace

# What comes first, by an item's kind or by the reason for a draft. One with a confidence goes by that.
PRIORITY = {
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


def note_item(ws: Workspace, texts: NoteTexts, kind: str, note: Note) -> ReviewItem:
    old = [] if note.is_entry else replaced_by(ws, as_written(texts, note))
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


def draft_item(ws: Workspace, draft: store.Item, heard: Mapping[str, store.Item]) -> ReviewItem:
    from memtool.learning.proposals import is_sensitive

    sources = [heard[id] for id in draft.sources if id in heard]
    times, old = sum(source.count for source in sources), _replaced(NoteTexts(ws), drafts.replaced(ws, draft))
    is_unverified = draft.origin == "agent" and not draft.place
    said = ["" if is_unverified else draft.quote, *(each.text for each in sources if each.trigger == "user")]
    title, where = draft.title, draft.scope or "every project"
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
        sensitive="sensitive" in draft.fields or is_sensitive(f"{title}\n{draft.text}"),
        title=title,
        fields={key: _flat(value) for key, value in fields.items() if value and key not in _NOT_SHOWN},
        supersedes=old,
        scope=draft.scope,
        local=True,
        quotes=tuple(dict.fromkeys(filter(None, said))),
        priority=(fraction(str(draft.fields.get("confidence"))) or PRIORITY[reason]) + _PER_REPEAT * repeats,
    )


def stale_items(ws: Workspace, texts: NoteTexts) -> list[ReviewItem]:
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


def pair_item(snapshot: Snapshot, texts: NoteTexts, pair: pairs.Pair) -> ReviewItem:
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


def clash_item(clash: clashes.Clash) -> ReviewItem:
    return ReviewItem(
        clash.review_id, "clash", clash.summary, clash.path, clash.ours, clash.copy, clash.theirs
    )


def team_item(found: of_teams.Waiting) -> ReviewItem:
    shown = (found.id, found.kind, found.summary, found.note, found.text, found.other, found.other_text)
    return ReviewItem(*shown, fields=found.fields, scope=found.scope, team=found.team)


def as_written(texts: NoteTexts, note: Note) -> Note:
    """The index keeps only some of a note's keys and links."""
    return note if note.is_entry else parse_note(note.path, texts.data(note)).note


def _provenance(draft: store.Item, times: int) -> str:
    if draft.origin == "agent":
        return (
            "an agent, whose quote of you already applies"
            if draft.place
            else "an agent, with a doubtful quote"
        )
    if draft.origin == "conversation":
        return draft.context or "a past conversation"
    return f"{times} corrections" if times > 1 else "a correction"


def _replaced(texts: NoteTexts, notes: Iterable[Note]) -> tuple[Replaced, ...]:
    return tuple(Replaced(note.id, note.title, texts.body(note), note.protected) for note in notes)


def _fields(texts: NoteTexts, note: Note) -> dict[str, str]:
    fields = as_written(texts, note).fields
    return {key: text for key, value in fields.items() if key not in _NOT_SHOWN and (text := _flat(value))}


def _flat(value: object) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key}: {_flat(item)}" for key, item in value.items())
    return ", ".join(map(_flat, value)) if isinstance(value, list) else str(value or "")
