"""How much awaits review. Every briefing asks, so this reads little and imports little."""

from dataclasses import dataclass

from memtool import policy
from memtool.learning.overheard import drafts
from memtool.learning.review import of_teams
from memtool.notes.approval import is_approved
from memtool.notes.note import Note
from memtool.notes.parse import parse_note
from memtool.operations import clashes
from memtool.operations.lookup import read
from memtool.recall import code
from memtool.recall.filters import Filters, passing
from memtool.workspace import Workspace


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


def review_counts(ws: Workspace) -> ReviewCounts:
    """How many of each kind wait, but for pairs, which take a search."""
    counts = {kind: len(notes) for kind, notes in waiting_notes(ws).items()}
    for draft in drafts.waiting(ws):
        counts["rule" if draft.kind == "rule" else "pending"] += 1
    proposed, told, clashed = of_teams.counts(ws) if ws.settings.teams else (0, 0, 0)
    clashed += len(clashes.find_copies(ws))
    columns = ws.snapshot().columns
    active = passing(columns, {"include": "dormant"}, ws.clock()) & ~columns.of_teams
    tied = [columns.note(row) for row in code.rows_with(columns, code.KEY) if active[row]]
    stale = sum(map(bool, code.doubts(ws, tied)))
    return ReviewCounts(
        counts["pending"] + proposed, counts["rule"] + told, clashed, counts["captured"], stale
    )


def waiting_notes(ws: Workspace) -> dict[str, list[Note]]:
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
