"""Notes as hits: what `recall` and `list` return."""

from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Unpack, overload

import numpy as np

from memtool import policy
from memtool.errors import UsageError
from memtool.index.batch import label
from memtool.index.snapshot import Snapshot
from memtool.notes.note import Passage
from memtool.recall.decay import Decay
from memtool.recall.filters import Filters, matching
from memtool.workspace import Workspace

SORTS = ("updated", "created", "path")


@dataclass(frozen=True)
class Mark:
    """What a reader should know before relying on a hit. Every front end shows its text."""

    kind: str  # for programs, such as "disagrees"
    text: str  # a short phrase that stands on its own
    other: str | None = None  # the note that it speaks of


@dataclass(frozen=True)
class Hit:
    id: str
    path: str
    title: str
    heading: str
    line: int
    text: str
    score: float  # relevance from 0 to 1, comparable across queries; 0 without a query
    type: str | None
    tags: tuple[str, ...]
    lifecycle: str
    confidence: float | None  # after decay
    scope: str
    updated: datetime
    superseded_by: str | None = None
    via: str | None = None  # with `expand`: the hit that this is a neighbour of
    signals: dict[str, float] | None = None  # with `explain`
    saved_by: str | None = None  # the agent that saved it
    marks: tuple[Mark, ...] = ()
    team: str | None = None  # the joined vault that holds it
    changed_by: str | None = None  # for a team's note, the author of its last commit


@dataclass(frozen=True)
class Results(Sequence[Hit]):
    """Hits, best first. `scope` is the folder preferred or asked for, "all", or "fallback"."""

    scope: str
    results: tuple[Hit, ...]
    total: int  # how many notes passed the filters
    corrections: dict[str, str] = field(default_factory=dict)  # misspelt words, and what was searched for

    @overload
    def __getitem__(self, index: int) -> Hit: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Hit]: ...
    def __getitem__(self, index: int | slice) -> Hit | Sequence[Hit]:
        return self.results[index]

    def __len__(self) -> int:
        return len(self.results)

    def __iter__(self) -> Iterator[Hit]:
        return iter(self.results)


def list_(
    ws: Workspace,
    limit: int | None = None,
    *,
    offset: int = 0,
    sort: str = "updated",
    reviewed_only: bool = False,
    **filters: Unpack[Filters],
) -> Results:
    """The notes that pass the filters, by `updated`, `created` (both newest first) or `path`."""
    if sort not in SORTS:
        raise UsageError(f"cannot sort by {sort!r}; choose from {', '.join(SORTS)}")
    if min(limit or 0, offset) < 0:
        raise UsageError("limit and offset cannot be negative")
    with ws.as_agent_sees() if reviewed_only else nullcontext():
        snapshot = ws.snapshot()
    columns = snapshot.columns
    chosen = matching(ws, columns, filters) & (columns["passages"] > 0)
    rows = columns.rows[chosen[columns.rows]]
    if sort == "path":
        ordered = sorted(rows.tolist(), key=lambda row: columns.paths[columns.file_of[row]])
    else:
        times = np.where(np.isnan(columns[sort]), columns.changed, columns[sort])
        ordered = rows[np.argsort(-times[rows], kind="stable")].tolist()
    hits = [hit(ws, snapshot, row) for row in ordered[offset:][: limit or None]]
    return Results(filters.get("scope") or "all", tuple(with_doubts(ws, snapshot, hits)), len(rows))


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
    confidence = None if note.confidence is None else Decay(ws, snapshot).confidence(note)
    author = None
    if note.team:
        from memtool.recall.teams import changed_by

        author = changed_by(ws, snapshot, note)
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
        team=note.team or None,
        changed_by=author,
    )


def with_doubts(ws: Workspace, snapshot: Snapshot, hits: list[Hit]) -> list[Hit]:
    """The hits, with a mark on those whose code has changed or is gone."""
    if not has_ties(snapshot):
        return hits
    from memtool.recall.code import doubts

    found = doubts(ws, [snapshot.find(each.id) for each in hits])
    return [
        replace(each, marks=tuple(dict.fromkeys([*each.marks, *(Mark(*doubt) for doubt in own)])))
        for each, own in zip(hits, found, strict=True)
    ]


def has_ties(snapshot: Snapshot) -> bool:
    """Whether any note is tied to code."""
    if "has ties" not in (memo := snapshot.columns.memo):
        memo["has ties"] = len(snapshot.columns.having(label("key", "code")))
    return bool(memo["has ties"])
