"""`link` and `unlink`: adding and removing typed edges between notes."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from memtool import policy, write
from memtool.errors import MemtoolError, NotFoundError, UsageError
from memtool.learning.rules import agents_md
from memtool.notes import lifecycle
from memtool.notes.names import Files, fold
from memtool.notes.note import Link, Note, note_id
from memtool.notes.parse import parse_note
from memtool.operations import edges, lookup
from memtool.operations.edges import Edge
from memtool.operations.lookup import wikilink
from memtool.workspace import Workspace
from memtool.write import Change

if TYPE_CHECKING:
    from memtool.index.snapshot import Snapshot


@dataclass(frozen=True)
class Relinked:
    edges: tuple[Edge, ...]
    changed: bool
    commit: str | None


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


class EditedNotes:
    """Notes as they will be once some edges are added, for one write."""

    def __init__(self, ws: Workspace, snapshot: Snapshot, new_paths: Iterable[str] = ()) -> None:
        self._ws, self._snapshot = ws, snapshot
        self.before: dict[str, bytes | None] = dict.fromkeys(new_paths)
        self.after: dict[str, bytes] = {}
        self.files = Files([*snapshot.paths, *self.before], snapshot.files.dialect, snapshot.files.titled)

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
