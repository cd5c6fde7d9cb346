"""What awaits a person's decision. Session start imports this, so it stays clear of parsers."""

from dataclasses import dataclass, field

from memtool import policy
from memtool.backup import clashes
from memtool.notes.note import Note
from memtool.recall.filters import Filters
from memtool.recall.selection import passing
from memtool.upkeep import overheard
from memtool.workspace import Workspace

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


def review_counts(ws: Workspace) -> ReviewCounts:
    held = {kind: len(notes) for kind, notes in waiting(ws).items()}
    rules = held["rule"] + len(overheard.waiting(ws, "rule"))
    return ReviewCounts(held["pending"], rules, len(clashes.find_copies(ws)), held["captured"])
