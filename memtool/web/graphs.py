"""The two graphs that the page draws: notes with their links, and scopes with the terms that join them."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from memtool.errors import UsageError
from memtool.notes.names import fold
from memtool.notes.note import JOURNAL, Note
from memtool.notes.terms import STOP_WORDS
from memtool.recall.filters import select
from memtool.recall.projects import project_folder
from memtool.web.overview import active
from memtool.workspace import Workspace

MOST_NODES = 2000
MOST_EDGES = 12_000
_FARTHEST = 2  # links from the focus
_LONGEST_LABEL = 80
_MOST_TERMS = {"scope": 150, "tag": 300, "word": 40}
_MOST_SCOPES_OF_A_TERM = 12
_WORD = re.compile(r"[^\W\d_]{3,30}")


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


def note_graph(ws: Workspace, focus: str | None = None, limit: int = MOST_NODES) -> Graph:
    """Active notes: the best connected, or those nearest to `focus`. Journals appear only where linked."""
    if not 1 <= limit <= MOST_NODES:
        raise UsageError(f"a graph holds from 1 to {MOST_NODES} nodes, not {limit}")
    snapshot = ws.snapshot()
    notes = {note.id: note for note in select(ws, {})}
    if focus:
        centre = snapshot.find(focus)
        focus, notes[centre.id] = centre.id, centre
    edges = sorted(
        {(e.source, e.target, e.key) for e in snapshot.edges() if e.source in notes and e.target in notes}
    )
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
    nodes = [_note_node(notes[id], len(around[id])) for id in chosen]
    return Graph(tuple(nodes), tuple(kept[:MOST_EDGES]), len(ids), len(edges), focus or None)


def _note_node(note: Note, neighbours: int) -> Node:
    return Node(note.id, note.title[:_LONGEST_LABEL], note.type[:_LONGEST_LABEL], note.scope, neighbours)


def _distances(around: Mapping[str, set[str]], focus: str) -> dict[str, int]:
    distances = {focus: 0}
    for distance in range(1, _FARTHEST + 1):
        distances = {other: distance for id in distances for other in around[id]} | distances
    return distances


def term_graph(ws: Workspace) -> Graph:
    """Scopes and projects, with their tags and the title words that bridge them."""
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
    nodes = [_scope_node(home, size) for home, size in sizes.most_common(_MOST_TERMS["scope"])]
    places = {node.scope: place for place, node in enumerate(nodes)}
    edges: list[tuple[int, int, str]] = []
    taken: Counter[str] = Counter()
    for kind, name in terms:
        homes = [home for home, _ in uses[kind, name].most_common() if home in places]
        if homes and taken[kind] < _MOST_TERMS[kind]:
            taken[kind] += 1
            edges += [(len(nodes), places[home], "") for home in homes[:_MOST_SCOPES_OF_A_TERM]]
            label = (f"#{name}" if kind == "tag" else name)[:_LONGEST_LABEL]
            nodes.append(Node(f"{kind}:{name}", label, kind, "", uses[kind, name].total(), len(homes) > 1))
    return Graph(tuple(nodes), tuple(edges), len(sizes) + len(terms), sum(len(uses[term]) for term in terms))


def _terms(note: Note) -> Iterator[tuple[str, str]]:
    yield from (("tag", fold(tag)) for tag in note.tags)
    yield from (("word", word) for word in _WORD.findall(fold(note.title)) if word not in STOP_WORDS)


def _scope_node(scope: str, size: int) -> Node:
    kind = "project" if project_folder(scope) else "scope"
    return Node(f"scope:{scope}", scope.rpartition("/")[2] or "Top level", kind, scope, size)
