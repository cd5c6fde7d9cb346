"""`link`, `unlink`, `neighbors` and `tree`."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from dataclasses import astuple, dataclass
from itertools import islice
from typing import TYPE_CHECKING

from memtool import policy, write
from memtool.errors import MemtoolError, NotFoundError, UsageError
from memtool.learning import agents_md
from memtool.notes import lifecycle
from memtool.notes.names import Files, fold
from memtool.notes.note import Link, Note, note_id
from memtool.notes.parse import parse_note
from memtool.operations import edges, lookup
from memtool.operations.lookup import wikilink
from memtool.workspace import Workspace
from memtool.write import Change

if TYPE_CHECKING:
    from memtool.index.snapshot import Snapshot


@dataclass(frozen=True)
class Edge:
    source: str
    target: str
    key: str  # empty for a link in the body


@dataclass(frozen=True)
class Relinked:
    edges: tuple[Edge, ...]
    changed: bool
    commit: str | None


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


def link(ws: Workspace, source: str, target: str, key: str = "related") -> Relinked:
    """Add an edge, if the types at its ends allow it. `supersedes` also retires the target."""
    key = edges.edge_key(key)
    with write.lock(ws), ws.one_scan():
        source, target = lookup.locate(ws, source), lookup.locate(ws, target)
        edited = EditedNotes(ws, ws.snapshot())
        changed = edited.link(source, target, key)
        message = f"Link {note_id(source)} to {note_id(target)} ({key})"
        wanted = edited.changes()
        receipt = write.save(ws, wanted, operation="link", message=message)
        agents_md.warn_of_stale_copies(ws, wanted)
    return Relinked((Edge(note_id(source), note_id(target), key),), changed, receipt.commit)


def unlink(ws: Workspace, source: str, target: str, key: str | None = None) -> Relinked:
    """Remove the edge of one key, or of every key. Links in the text are left alone.

    It also removes edges that lead nowhere, or that the types at their ends do not allow.
    """
    keys = [edges.edge_key(key)] if key else list(edges.EDGES)
    with write.lock(ws), ws.one_scan():
        source, edited = lookup.locate(ws, source), EditedNotes(ws, ws.snapshot())
        target = _target_or_broken(ws, edited, source, target)

        def is_unwanted(link: Link) -> bool:
            return (edited.files.resolve(link, source) or [f"{link.target}.md"]) == [target]

        removed = []
        for name in keys:
            before = edited.read(source)
            edited.after[source] = edges.without_edges(before, source, name, is_unwanted)
            removed += [name] if edited.after[source] != before else []
        if not removed:
            raise NotFoundError(_why_not_linked(edited, source, target, key))
        if "supersedes" in removed and edited.files.named(target):
            _reinstate(edited, target, source)
        message = f"Unlink {note_id(source)} from {note_id(target)}"
        receipt = write.save(ws, edited.changes(), operation="unlink", message=message)
    return Relinked(
        tuple(Edge(note_id(source), note_id(target), name) for name in removed), True, receipt.commit
    )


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


class EditedNotes:
    """Notes as they will be once some edges are added, for one write."""

    def __init__(self, ws: Workspace, snapshot: Snapshot, new_paths: Iterable[str] = ()) -> None:
        self._ws, self._snapshot = ws, snapshot
        self.before: dict[str, bytes | None] = dict.fromkeys(new_paths)
        self.after: dict[str, bytes] = {}
        self.files = Files([*snapshot.paths, *self.before])

    def read(self, path: str) -> bytes:
        if path not in self.after:
            self.before[path] = self.after[path] = lookup.read(self._ws, path)
        return self.after[path]

    def note(self, path: str) -> Note:
        return parse_note(path, self.read(path)).note

    def link(self, source: str, target: str, key: str) -> bool:
        """Add an edge between two paths, if the table allows it. False if it was there already."""
        if source == target:
            raise UsageError(f"{note_id(source)} cannot be linked to itself")
        note = self.note(source)
        if reason := edges.objection(key, note.type, self.note(target).type):
            raise MemtoolError(f"cannot link {note_id(source)} to {note_id(target)}: {reason}")
        before = self.read(source)
        if (after := edges.with_edge(before, source, key, target, self.files)) == before:
            return False
        if key == "supersedes" and source in self._predecessors(target):
            raise MemtoolError(
                f"{note_id(target)} supersedes {note_id(source)} already, so that would be a circle"
            )
        self.after[source] = after
        if key == "supersedes" and note.lifecycle not in policy.UNACCEPTED:
            self.after[target] = lifecycle.apply(
                target, self.read(target), "supersede", wikilink(self.files, source)
            )
        return True

    def _predecessors(self, path: str) -> list[str]:
        found = [path]
        for later in found:
            links = (link for link in self.note(later).links if link.key == "supersedes")
            found += {old for link in links for old in self.files.resolve(link, later)} - set(found)
        return found

    def changes(self) -> list[Change]:
        return [
            Change(path, self.before[path], policy.as_saved(self._ws, path, self.before[path], after))
            for path, after in self.after.items()
            if after != self.before[path]
        ]


def _label(text: str) -> str:
    """Text that Mermaid shows and never interprets."""
    return re.sub(r"[^\w ,.'/?!()+-]", lambda odd: f"#{ord(odd[0])};", text[:80])


def _target_or_broken(ws: Workspace, edited: EditedNotes, source: str, name: str) -> str:
    """The path that `name` means, where a broken link of `source` counts too."""
    for link in edited.note(source).links:
        if fold(link.target) == fold(name) and not edited.files.resolve(link, source):
            return f"{link.target}.md"
    return lookup.locate(ws, name)


def _reinstate(edited: EditedNotes, path: str, successor: str) -> None:
    """Bring back a superseded note, unless it names another successor."""
    note = edited.note(path)
    named = [edited.files.resolve(link, path) for link in note.links if link.key == "superseded_by"]
    if note.lifecycle == "superseded" and named in ([], [[successor]]):
        edited.after[path] = lifecycle.apply(path, edited.read(path), "reinstate")


def _why_not_linked(edited: EditedNotes, source: str, target: str, key: str | None) -> str:
    def between(start: str, end: str) -> list[str]:
        links = edited.note(start).links if edited.files.named(start) else ()
        return [
            f"{note_id(start)} has {link.key}: {note_id(end)}"
            if link.key
            else f"{start}:{link.line} links in its text"
            for link in links
            if edited.files.resolve(link, start) == [end]
        ]

    present = "; ".join(between(source, target) + between(target, source))
    missing = f"{note_id(source)} has no {key or 'typed'} edge to {note_id(target)}"
    return f"{missing}, though {present}" if present else missing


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
