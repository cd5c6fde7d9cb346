"""Notes as hits, and lists of them in a plain order."""

from contextlib import nullcontext

import numpy as np

from memtool import policy
from memtool.errors import UsageError
from memtool.index.snapshot import Snapshot
from memtool.notes.note import Passage
from memtool.recall import decay
from memtool.recall.filters import Filters
from memtool.recall.results import Hit, Results
from memtool.recall.selection import passing
from memtool.workspace import Workspace

SORTS = ("updated", "created", "path")


def hit(
    ws: Workspace, snapshot: Snapshot, row: int, passage_row: int | None = None, score: float = 0.0
) -> Hit:
    """A note with one of its passages, by default the first."""
    columns = snapshot.columns
    note, own = columns.note(row), columns.passages_of(row)
    passage = columns.passage(own[0] if passage_row is None else passage_row) if own else Passage("", 1, "")
    successor = None
    if note.lifecycle in ("superseded", "archived"):
        named = [edge.target for edge in snapshot.edges_from(note) if edge.key == "superseded_by"]
        named += [edge.source for edge in snapshot.edges_to(note) if edge.key == "supersedes"]
        successor = named[0] if named else None
    confidence = None if note.confidence is None else decay.confidence(ws, snapshot, note)
    return Hit(
        id=note.id,
        path=note.path,
        title=note.title,
        heading=passage.heading,
        line=passage.line,
        text=passage.text,
        score=score,
        type=note.type or None,
        tags=note.tags,
        lifecycle=note.lifecycle,
        confidence=confidence,
        scope=note.scope,
        updated=note.changed,
        superseded_by=successor,
        saved_by=policy.saved_by(ws, note),
    )


def list_notes(
    ws: Workspace, filters: Filters, limit: int | None, offset: int, sort: str, reviewed_only: bool
) -> Results:
    if sort not in SORTS:
        raise UsageError(f"cannot sort by {sort!r}; choose from {', '.join(SORTS)}")
    if min(limit or 0, offset) < 0:
        raise UsageError("limit and offset cannot be negative")
    with ws.as_agent_sees() if reviewed_only else nullcontext():
        snapshot = ws.snapshot()
    columns = snapshot.columns
    chosen = passing(columns, filters, ws.clock()) & (columns["passages"] > 0)
    rows = columns.rows[chosen[columns.rows]]
    if sort == "path":
        ordered = sorted(rows.tolist(), key=lambda row: columns.paths[columns.file_of[row]])
    else:
        times = np.where(np.isnan(columns[sort]), columns.changed, columns[sort])
        ordered = rows[np.argsort(-times[rows], kind="stable")].tolist()
    hits = tuple(hit(ws, snapshot, row) for row in ordered[offset:][: limit or None])
    return Results(filters.get("scope") or "all", hits, len(rows))
