"""`link`, `unlink` and `neighbors`."""

import re
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from dataclasses import astuple, dataclass
from itertools import islice
from typing import TYPE_CHECKING

from memtool import changes, policy
from memtool.changes import Change
from memtool.editing import finding, promoted
from memtool.editing.naming import wikilink
from memtool.errors import MemtoolError, NotFoundError, UsageError
from memtool.notes import lifecycle
from memtool.notes.names import Files, fold
from memtool.notes.note import Link, Note
from memtool.notes.parse import parse_note
from memtool.upkeep import edges
from memtool.workspace import Workspace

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


def _label(text: str) -> str:
    """Text that Mermaid shows and never interprets."""
    return re.sub(r"[^\w ,.'/?!()+-]", lambda odd: f"#{ord(odd[0])};", text[:80])


class Draft:
    """Notes as they will be once some edges are added, for one write."""

    def __init__(self, ws: Workspace, snapshot: "Snapshot", new_paths: Iterable[str] = ()) -> None:
        self._ws, self._snapshot = ws, snapshot
        self.before: dict[str, bytes | None] = dict.fromkeys(new_paths)
        self.after: dict[str, bytes] = {}
        self.files = Files([*snapshot.paths, *self.before])

    def read(self, path: str) -> bytes:
        if path not in self.after:
            self.before[path] = self.after[path] = finding.read(self._ws, path)
        return self.after[path]

    def note(self, path: str) -> Note:
        return parse_note(path, self.read(path)).note

    def link(self, source: str, target: str, key: str) -> bool:
        """Add an edge between two paths, if the table allows it. False if it was there already."""
        if source == target:
            raise UsageError(f"{source[:-3]} cannot be linked to itself")
        note = self.note(source)
        if reason := edges.objection(key, note.type, self.note(target).type):
            raise MemtoolError(f"cannot link {source[:-3]} to {target[:-3]}: {reason}")
        before = self.read(source)
        if (after := edges.with_edge(before, source, key, target, self.files)) == before:
            return False
        if key == "supersedes" and source in self._predecessors(target):
            raise MemtoolError(f"{target[:-3]} supersedes {source[:-3]} already, so that would be a circle")
        self.after[source] = after
        if key == "supersedes" and note.lifecycle not in policy.HELD:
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


def link(ws: Workspace, source_name: str, target_name: str, key: str) -> Relinked:
    key = edges.edge_key(key)
    with changes.lock(ws), ws.one_scan():
        source, target = finding.locate(ws, source_name), finding.locate(ws, target_name)
        draft = Draft(ws, ws.snapshot())
        changed = draft.link(source, target, key)
        message = f"Link {source[:-3]} to {target[:-3]} ({key})"
        wanted = draft.changes()
        receipt = changes.write(ws, wanted, operation="link", message=message)
        promoted.mention(ws, wanted)
    return Relinked((Edge(source[:-3], target[:-3], key),), changed, receipt.commit)


def unlink(ws: Workspace, source_name: str, target_name: str, key: str | None) -> Relinked:
    """Remove the edges of one key, or of all. Also those that break the table or lead nowhere."""
    keys = [edges.edge_key(key)] if key else list(edges.EDGES)
    with changes.lock(ws), ws.one_scan():
        source, draft = finding.locate(ws, source_name), Draft(ws, ws.snapshot())
        target = _target_or_broken(ws, draft, source, target_name)

        def is_unwanted(link: Link) -> bool:
            return (draft.files.resolve(link, source) or [f"{link.target}.md"]) == [target]

        removed = []
        for name in keys:
            before = draft.read(source)
            draft.after[source] = edges.without_edges(before, source, name, is_unwanted)
            removed += [name] if draft.after[source] != before else []
        if not removed:
            raise NotFoundError(_why_not_linked(draft, source, target, key))
        if "supersedes" in removed and draft.files.named(target):
            _reinstate(draft, target, source)
        message = f"Unlink {source[:-3]} from {target[:-3]}"
        receipt = changes.write(ws, draft.changes(), operation="unlink", message=message)
    return Relinked(tuple(Edge(source[:-3], target[:-3], name) for name in removed), True, receipt.commit)


def _target_or_broken(ws: Workspace, draft: Draft, source: str, name: str) -> str:
    for link in draft.note(source).links:
        if fold(link.target) == fold(name) and not draft.files.resolve(link, source):
            return f"{link.target}.md"
    return finding.locate(ws, name)


def _reinstate(draft: Draft, path: str, successor: str) -> None:
    note = draft.note(path)
    named = [draft.files.resolve(link, path) for link in note.links if link.key == "superseded_by"]
    if note.lifecycle == "superseded" and named in ([], [[successor]]):
        draft.after[path] = lifecycle.apply(path, draft.read(path), "reinstate")


def _why_not_linked(draft: Draft, source: str, target: str, key: str | None) -> str:
    def between(start: str, end: str) -> list[str]:
        links = draft.note(start).links if draft.files.named(start) else ()
        return [
            f"{start[:-3]} has {link.key}: {end[:-3]}"
            if link.key
            else f"{start}:{link.line} links in its text"
            for link in links
            if draft.files.resolve(link, start) == [end]
        ]

    present = "; ".join(between(source, target) + between(target, source))
    missing = f"{source[:-3]} has no {key or 'typed'} edge to {target[:-3]}"
    return f"{missing}, though {present}" if present else missing


def neighbors(ws: Workspace, name: str, depth: int, limit: int, reviewed_only: bool) -> Neighborhood:
    if depth < 0 or limit < 0:
        raise UsageError(f"the depth and the limit must be 0 or more, not {min(depth, limit)}")
    with ws.as_agent_sees() if reviewed_only else nullcontext():
        snapshot = ws.snapshot()
    start = snapshot.find(name)
    nodes: dict[str, Neighbor] = {}
    found: set[Edge] = set()
    walk = _walk(snapshot, start, depth)
    for node, touching in islice(walk, min(limit, 2**31) + 1 if limit else None):
        nodes[node.id] = node
        found |= touching
    found -= {Edge(edge.target, edge.source, "superseded_by") for edge in found if edge.key == "supersedes"}
    inside = sorted((edge for edge in found if edge.source in nodes and edge.target in nodes), key=astuple)
    return Neighborhood(start.id, tuple(nodes.values()), tuple(inside), next(walk, None) is not None)


def _walk(snapshot: "Snapshot", start: Note, depth: int) -> Iterator[tuple[Neighbor, set[Edge]]]:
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
