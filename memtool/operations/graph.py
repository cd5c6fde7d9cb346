"""`neighbors` and `tree`: views of how notes are linked."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from dataclasses import astuple, dataclass
from itertools import islice
from typing import TYPE_CHECKING

from memtool import policy
from memtool.errors import NotFoundError, UsageError
from memtool.notes.names import fold
from memtool.notes.note import Note
from memtool.operations.edges import Edge
from memtool.workspace import Workspace

if TYPE_CHECKING:
    from memtool.index.snapshot import Snapshot


@dataclass(frozen=True)
class Neighbor:
    id: str
    path: str
    title: str
    type: str | None
    lifecycle: str
    distance: int
    via: str | None  # the note one step nearer to the start


@dataclass(frozen=True)
class Neighborhood:
    id: str
    nodes: tuple[Neighbor, ...]  # nearest first, from the start itself
    edges: tuple[Edge, ...]
    truncated: bool

    def mermaid(self) -> str:
        names = {node.id: f"n{number}" for number, node in enumerate(self.nodes)}
        lines = [f'{names[node.id]}["{_label(node.title or node.id)}"]' for node in self.nodes]
        for edge in self.edges:
            arrow = f'-->|"{_label(edge.key)}"|' if edge.key else "-.->"
            lines.append(f"{names[edge.source]} {arrow} {names[edge.target]}")
        return "\n  ".join(["flowchart LR", *lines, "style n0 stroke-width:3px"])


@dataclass(frozen=True)
class Scope:
    """A folder. Its counts include those of the folders below it."""

    scope: str
    notes: int
    types: dict[str, int]  # the commonest first; a note without a type counts as "note"
    inactive: dict[str, int]  # by lifecycle
    edges: dict[str, int]  # those that start here, by key; "body" for links in the text


@dataclass(frozen=True)
class Tree:
    scope: str
    scopes: tuple[Scope, ...]  # each folder before those inside it
    chains: tuple[tuple[str, ...], ...]  # ids, from the oldest note to its latest successor


def neighbors(
    ws: Workspace, id: str, depth: int = 1, *, limit: int | None = 200, reviewed_only: bool = False
) -> Neighborhood:
    """The notes within `depth` links in either direction: the nearest `limit`, or all for None or 0."""
    limit = limit or 0
    if depth < 0 or limit < 0:
        raise UsageError(f"the depth and the limit must be 0 or more, not {min(depth, limit)}")
    with ws.as_agent_sees() if reviewed_only else nullcontext():
        snapshot = ws.snapshot()
    start = snapshot.find(id)
    nodes: dict[str, Neighbor] = {}
    found: set[Edge] = set()
    walk = _walk(snapshot, start, depth)
    for node, touching in islice(walk, min(limit, 2**31) + 1 if limit else None):
        nodes[node.id] = node
        found |= touching
    found -= {Edge(edge.target, edge.source, "superseded_by") for edge in found if edge.key == "supersedes"}
    inside = sorted((edge for edge in found if edge.source in nodes and edge.target in nodes), key=astuple)
    return Neighborhood(start.id, tuple(nodes.values()), tuple(inside), next(walk, None) is not None)


def tree(ws: Workspace, scope: str | None = None) -> Tree:
    """Scopes with their counts of notes and edges, and the chains of superseded notes."""
    snapshot = ws.snapshot()
    top = "/".join(part for part in (scope or "").replace("\\", "/").split("/") if part not in ("", "."))
    inside = {n.id: n for n in snapshot.notes() if not top or fold(n.path).startswith(f"{fold(top)}/")}
    if top and not inside:
        raise NotFoundError(f"there is no note in the scope {top!r}; `memtool tree` lists the scopes")
    depth = top.count("/") + 1 if top else 0
    types: dict[str, Counter[str]] = defaultdict(Counter, {} if top else {"": Counter()})
    states: dict[str, Counter[str]] = defaultdict(Counter)
    keys: dict[str, Counter[str]] = defaultdict(Counter)
    for note in (note for note in inside.values() if not note.is_entry):
        for folder in _folders(note.scope, depth):
            types[folder][note.type or "note"] += 1
            states[folder].update([note.lifecycle] if note.lifecycle != "active" else [])
    distinct = {Edge(e.source, e.target, e.key) for e in snapshot.edges() if e.source != e.target}
    for edge in distinct:
        if edge.source in inside and edge.key != "superseded_by":  # which only mirrors `supersedes`
            for folder in _folders(inside[edge.source].scope, depth):
                keys[folder][edge.key or "body"] += 1
    scopes = (
        Scope(name, types[name].total(), _ranked(types[name]), _ranked(states[name]), _ranked(keys[name]))
        for name in sorted(types, key=lambda name: name.split("/"))
    )
    chains = (
        chain for chain in _chains(_successors(snapshot, distinct)) if not inside.keys().isdisjoint(chain)
    )
    return Tree(top, tuple(scopes), tuple(chains))


def _label(text: str) -> str:
    """Text that Mermaid shows and never interprets."""
    return re.sub(r"[^\w ,.'/?!()+-]", lambda odd: f"#{ord(odd[0])};", text[:80])


def _walk(snapshot: Snapshot, start: Note, depth: int) -> Iterator[tuple[Neighbor, set[Edge]]]:
    """Notes breadth first, each with the edges that touch it."""
    queue: list[tuple[Note, int, str | None]] = [(start, 0, None)]
    seen = {start.id}
    for note, distance, via in queue:
        both_ways = [*snapshot.edges_from(note), *snapshot.edges_to(note)]
        node = Neighbor(note.id, note.path, note.title, note.type or None, note.lifecycle, distance, via)
        yield node, {Edge(edge.source, edge.target, edge.key) for edge in both_ways}
        if distance < depth:
            ends = {end for edge in both_ways for end in (edge.source, edge.target)} - seen
            seen |= ends
            for other in filter(None, map(snapshot.get, sorted(ends))):
                queue.append((other, distance + 1, note.id))


def _folders(scope: str, depth: int) -> Iterator[str]:
    """A scope and those above it, down from the one that is `depth` folders deep."""
    parts = scope.split("/") if scope else []
    return ("/".join(parts[:length]) for length in range(depth, len(parts) + 1))


def _ranked(counts: Counter[str]) -> dict[str, int]:
    return dict(sorted(counts.items(), key=lambda item: (-item[1], item[0])))


def _successors(snapshot: Snapshot, among: Iterable[Edge]) -> dict[str, set[str]]:
    """By id, the notes that replace each note. One that awaits review replaces nothing yet."""
    found = defaultdict(set)
    for edge in among:
        if edge.key == "superseded_by":
            found[edge.source].add(edge.target)
        elif (
            edge.key == "supersedes"
            and (new := snapshot.get(edge.source))
            and new.lifecycle not in policy.UNACCEPTED
        ):
            found[edge.target].add(edge.source)
    return found


def _chains(successors: dict[str, set[str]]) -> Iterator[tuple[str, ...]]:
    """Runs that cover each succession once, so that forks and hand-written circles come to an end."""
    later = {new for news in successors.values() for new in news}
    left = {old: sorted(news, reverse=True) for old, news in successors.items()}
    for start in sorted(left, key=lambda old: (old in later, old)):
        while left[start]:
            chain = [start]
            while left.get(chain[-1]):
                chain.append(left[chain[-1]].pop())
            yield tuple(chain)
