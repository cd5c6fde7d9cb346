"""The vault as a whole: its figures, and its graphs of notes and of terms."""

import re
from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import TYPE_CHECKING

from memtool.errors import UsageError
from memtool.index.snapshot import Snapshot
from memtool.learning.results import project_folder
from memtool.learning.review import waiting
from memtool.notes.names import fold
from memtool.notes.note import JOURNAL, Note
from memtool.notes.terms import STOP_WORDS
from memtool.recall.filters import select
from memtool.workspace import Workspace

if TYPE_CHECKING:
    pass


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


def active(ws: Workspace) -> list[Note]:
    """The notes and entries that recall sees. A journal's file is only a container for its entries."""
    notes = select(ws, {})
    journals = {note.path for note in notes if note.is_entry}
    return [note for note in notes if note.is_entry or note.path not in journals]


def outline_overview(ws: Workspace) -> Outline:
    return _outline(ws.root.name, active(ws))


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


def overview_overview(ws: Workspace) -> Overview:
    snapshot, notes = ws.snapshot(), active(ws)
    entries = [note for note in notes if note.is_entry]
    return Overview(
        _outline(ws.root.name, notes),
        len(notes) - len(entries),
        len(entries),
        sum(bool(entry.text("reviewed")) for entry in entries),
        len(snapshot.edges()),
        len(waiting(ws)["pending"]),
        dict(Counter(note.lifecycle for note in snapshot.notes() if note.type != JOURNAL)),
        _projects(notes),
        timeline(notes, ws.clock().date()),
    )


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


def timeline(notes: Sequence[Note], today: date) -> Timeline:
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


MOST_NODES = 2000
MOST_EDGES = 12_000
_FARTHEST = 2  # links from the focus
_LONGEST_LABEL = 80


@dataclass(frozen=True)
class Node:
    id: str
    label: str
    type: str  # a note's type; among terms: scope, project, tag or word
    scope: str
    weight: int  # a note's neighbours, or a term's notes
    bridge: bool = False  # a term that joins scopes


@dataclass(frozen=True)
class Graph:
    nodes: tuple[Node, ...]
    edges: tuple[tuple[int, int, str], ...]  # positions in `nodes`, and the edge's key
    total_nodes: int  # before the graph was cut
    total_edges: int
    focus: str | None = None


def note_graph(ws: Workspace, focus: str | None, limit: int) -> Graph:
    """Active notes: the best connected, or those nearest to `focus`. Journals appear only where linked."""
    if not 1 <= limit <= MOST_NODES:
        raise UsageError(f"a graph holds from 1 to {MOST_NODES} nodes, not {limit}")
    snapshot = ws.snapshot()
    notes = {note.id: note for note in select(ws, {})}
    if focus:
        centre = snapshot.find(focus)
        focus, notes[centre.id] = centre.id, centre
    edges = edges_among(snapshot, notes)
    around: dict[str, set[str]] = defaultdict(set)
    for source, target, _ in edges:
        around[source].add(target)
        around[target].add(source)
    ids = [id for id, note in notes.items() if around[id] or note.type != JOURNAL]
    distances = _distances(around, focus) if focus else dict.fromkeys(ids, 0)
    chosen = sorted(distances, key=lambda id: (distances[id], -len(around[id]), id))[:limit]
    places = {id: place for place, id in enumerate(chosen)}
    kept = [(places[a], places[b], key) for a, b, key in edges if a in places and b in places]
    if len(kept) > MOST_EDGES:  # typed edges first, then those that the smaller notes hang by
        kept.sort(key=lambda edge: (not edge[2], min(len(around[chosen[end]]) for end in edge[:2])))
    nodes = [
        Node(
            id,
            notes[id].title[:_LONGEST_LABEL],
            notes[id].type[:_LONGEST_LABEL],
            notes[id].scope,
            len(around[id]),
        )
        for id in chosen
    ]
    return Graph(tuple(nodes), tuple(kept[:MOST_EDGES]), len(ids), len(edges), focus or None)


def edges_among(snapshot: Snapshot, ids: Container[str]) -> list[tuple[str, str, str]]:
    """Source, target and key, each once."""
    return sorted(
        {(e.source, e.target, e.key) for e in snapshot.edges() if e.source in ids and e.target in ids}
    )


def _distances(around: Mapping[str, set[str]], focus: str) -> dict[str, int]:
    distances = {focus: 0}
    for distance in range(1, _FARTHEST + 1):
        distances = {other: distance for id in distances for other in around[id]} | distances
    return distances


_MOST = {"scope": 150, "tag": 300, "word": 40}
_MOST_SCOPES_OF_A_TERM = 12
_WORD = re.compile(r"[^\W\d_]{3,30}")


def term_graph_terms(ws: Workspace) -> Graph:
    sizes: Counter[str] = Counter()
    uses: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for note in active(ws):
        home = project_folder(note.scope) or note.scope.partition("/")[0]
        sizes[home] += 1
        for term in set(_terms(note)):
            uses[term][home] += 1
    # A word is worth showing only as a bridge, and only if no tag says the same.
    terms = [t for t in uses if t[0] == "tag" or (len(uses[t]) > 1 and ("tag", t[1]) not in uses)]
    terms.sort(key=lambda term: (-len(uses[term]), -uses[term].total(), term))
    nodes = [_scope_node(home, size) for home, size in sizes.most_common(_MOST["scope"])]
    places = {node.scope: place for place, node in enumerate(nodes)}
    edges: list[tuple[int, int, str]] = []
    taken: Counter[str] = Counter()
    for kind, name in terms:
        homes = [home for home, _ in uses[kind, name].most_common() if home in places]
        if homes and taken[kind] < _MOST[kind]:
            taken[kind] += 1
            edges += [(len(nodes), places[home], "") for home in homes[:_MOST_SCOPES_OF_A_TERM]]
            label = f"#{name}" if kind == "tag" else name
            nodes.append(
                Node(f"{kind}:{name}", label[:80], kind, "", uses[kind, name].total(), len(homes) > 1)
            )
    return Graph(tuple(nodes), tuple(edges), len(sizes) + len(terms), sum(len(uses[term]) for term in terms))


def _terms(note: Note) -> Iterator[tuple[str, str]]:
    yield from (("tag", fold(tag)) for tag in note.tags)
    yield from (("word", word) for word in _WORD.findall(fold(note.title)) if word not in STOP_WORDS)


def _scope_node(scope: str, size: int) -> Node:
    kind = "project" if project_folder(scope) else "scope"
    return Node(f"scope:{scope}", scope.rpartition("/")[2] or "Top level", kind, scope, size)


def notes_version(ws: Workspace) -> str:
    """A short text that differs once any note does."""
    return ws.snapshot().version


def outline(ws: Workspace) -> "Outline":
    """The scopes, types and tags, with their counts."""

    return outline_overview(ws)


def overview(ws: Workspace) -> "Overview":
    """The outline, with totals, projects and a timeline."""

    return overview_overview(ws)


def graph(ws: Workspace, focus: str | None = None, *, limit: int = 2000) -> "Graph":
    """Notes and their edges: the best connected, or those within two links of `focus`."""

    return note_graph(ws, focus, limit)


def term_graph(ws: Workspace) -> "Graph":
    """Scopes and projects, with their tags and the title words that bridge them."""

    return term_graph_terms(ws)
