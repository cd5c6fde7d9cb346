"""The vault's figures: its scopes, types and tags with their counts, its projects, and a timeline."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta

from memtool.learning.review.counts import review_counts
from memtool.notes.names import fold
from memtool.notes.note import JOURNAL, Note
from memtool.recall.filters import select
from memtool.recall.projects import project_folder
from memtool.workspace import Workspace

_MOST_SCOPES = 2000
_MOST_LISTED = 200
_MOST_PERIODS = 60


@dataclass(frozen=True)
class Count:
    name: str
    count: int


@dataclass(frozen=True)
class Project:
    name: str
    scope: str
    notes: int
    entries: int
    updated: datetime


@dataclass(frozen=True)
class Period:
    start: str  # a date
    notes: int
    entries: int


@dataclass(frozen=True)
class Timeline:
    unit: str  # day, week, month or year
    periods: tuple[Period, ...]


@dataclass(frozen=True)
class Outline:
    """What can be browsed. The counts are of active notes and journal entries."""

    name: str
    total: int
    scopes: tuple[Count, ...]  # by path; each counts what is below it too
    types: tuple[Count, ...]  # largest first, as are the tags; "" is no type
    tags: tuple[Count, ...]


@dataclass(frozen=True)
class Overview:
    outline: Outline
    notes: int
    entries: int
    reviewed_entries: int
    links: int  # as `status` counts them
    pending: int  # as review counts them
    lifecycles: dict[str, int]  # of all notes
    projects: tuple[Project, ...]
    timeline: Timeline


def overview(ws: Workspace) -> Overview:
    """The outline, with totals, projects and a timeline."""
    snapshot, notes = ws.snapshot(), active(ws)
    entries = [note for note in notes if note.is_entry]
    return Overview(
        _outline(ws.root.name, notes),
        len(notes) - len(entries),
        len(entries),
        sum(bool(entry.text("reviewed")) for entry in entries),
        len(snapshot.edges()),
        review_counts(ws).pending,
        dict(Counter(note.lifecycle for note in snapshot.notes() if note.type != JOURNAL)),
        _projects(notes),
        _timeline(notes, ws.clock().date()),
    )


def outline(ws: Workspace) -> Outline:
    return _outline(ws.root.name, active(ws))


def active(ws: Workspace) -> list[Note]:
    """The notes and entries that recall sees. A journal's file is only a container for its entries."""
    notes = select(ws, {})
    journals = {note.path for note in notes if note.is_entry}
    return [note for note in notes if note.is_entry or note.path not in journals]


def _outline(name: str, notes: Sequence[Note]) -> Outline:
    scopes: Counter[str] = Counter()
    for scope, count in Counter(note.scope for note in notes).items():
        while scope:
            scopes[scope] += count
            scope = scope.rpartition("/")[0]
    shallow = sorted(scopes.items(), key=lambda item: (item[0].count("/"), -item[1]))[:_MOST_SCOPES]
    return Outline(
        name,
        len(notes),
        tuple(Count(*item) for item in sorted(shallow, key=lambda item: fold(item[0]).split("/"))),
        _commonest(note.type for note in notes),
        _commonest(fold(tag) for note in notes for tag in note.tags),
    )


def _commonest(names: Iterable[str]) -> tuple[Count, ...]:
    ranked = sorted(Counter(names).items(), key=lambda item: (-item[1], item[0]))
    return tuple(Count(*item) for item in ranked[:_MOST_LISTED])


def _projects(notes: Sequence[Note]) -> tuple[Project, ...]:
    grouped: dict[str, list[Note]] = defaultdict(list)
    for note in notes:
        if scope := project_folder(note.scope):
            grouped[scope].append(note)
    projects = []
    for scope, own in grouped.items():
        entries = sum(note.is_entry for note in own)
        updated = max(note.changed for note in own)
        projects.append(Project(scope.partition("/")[2], scope, len(own) - entries, entries, updated))
    return tuple(sorted(projects, key=lambda project: project.updated, reverse=True)[:_MOST_LISTED])


def _timeline(notes: Sequence[Note], today: date) -> Timeline:
    """When notes were created, in the finest unit that fits. Dates beyond either end count at that end."""
    days = Counter((min((note.created or note.changed).date(), today), note.is_entry) for note in notes)
    first = min([today - timedelta(days=29), *(day for day, _ in days)])
    lengths = {"day": 1, "week": 7, "month": 30}
    unit = next(
        (u for u, size in lengths.items() if (today - first).days < size * (_MOST_PERIODS - 2)), "year"
    )
    starts = [_start(today, unit)]
    while starts[0] > first and len(starts) < _MOST_PERIODS:
        starts.insert(0, _start(starts[0] - timedelta(days=1), unit))
    totals: Counter[tuple[date, bool]] = Counter()
    for (day, is_entry), count in days.items():
        totals[_start(max(day, starts[0]), unit), is_entry] += count
    return Timeline(unit, tuple(Period(s.isoformat(), totals[s, False], totals[s, True]) for s in starts))


def _start(day: date, unit: str) -> date:
    """The first day of the period that holds `day`."""
    if unit == "week":
        return day - timedelta(days=day.weekday())
    return {"day": day, "month": day.replace(day=1), "year": day.replace(month=1, day=1)}[unit]
