"""`apply`: notes and edges in one write. A patch only adds, so applying it again changes nothing."""

from __future__ import annotations

import os
import posixpath
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from memtool import policy, write
from memtool.errors import MemtoolError, NotFoundError
from memtool.notes import values
from memtool.notes.names import clean_scope, clean_tags, fold
from memtool.notes.note import Note, fraction, note_id, note_name, strings
from memtool.notes.parse import parse_note
from memtool.operations import create, lookup
from memtool.operations.edges import Edge, kind_of
from memtool.operations.linking import EditedNotes
from memtool.operations.new_paths import NewPaths
from memtool.operations.patch_format import Faults, Patch, PatchNode, read_patch, split_id
from memtool.operations.update import revised
from memtool.recall.projects import claim_scope
from memtool.workspace import Workspace
from memtool.write import Change

if TYPE_CHECKING:
    from memtool.index.snapshot import Snapshot


@dataclass(frozen=True)
class Patched:
    """What becomes of one node."""

    id: str
    action: str  # create, update or keep
    type: str
    title: str
    lifecycle: str
    fields: dict[str, object]  # the keys that it sets
    text: str  # the text that it adds


@dataclass(frozen=True)
class Plan:
    summary: str
    notes: tuple[Patched, ...]
    edges: tuple[Edge, ...]  # those that are new
    changes: list[Change]


@dataclass(frozen=True)
class Applied:
    summary: str
    notes: tuple[Patched, ...]
    edges: tuple[Edge, ...]
    changed: bool
    dry_run: bool
    commit: str | None


def apply(
    ws: Workspace,
    text: str,
    *,
    name: str = "",
    scope: str | None = None,
    dry_run: bool = False,
    allow_secrets: bool = False,
) -> Applied:
    """Write all of a YAML patch in one commit, or none of it. `name` is what errors call the patch."""
    if os.path.isfile(name):
        policy.check_source(ws, name)
    with write.lock(ws):
        planned = plan(ws, read_patch(text, name), name=name, scope=scope)
        subject = " ".join(planned.summary.split())[:100] or "a patch"
        receipt = write.save(
            ws,
            planned.changes,
            operation="apply",
            message=f"Apply: {subject}",
            dry_run=dry_run,
            allow_secrets=allow_secrets,
        )
    return Applied(
        planned.summary, planned.notes, planned.edges, bool(receipt.paths), dry_run, receipt.commit
    )


def plan(ws: Workspace, patch: Patch, *, name: str = "", scope: str | None = None, source: str = "") -> Plan:
    """Check a patch against the vault and work out its changes, writing nothing.

    New notes go to `scope`, else the patch's own, else the current project. With a `source`, as for an
    import, new notes record it, and notes that exist gain only edges.
    """
    faults = Faults(name)
    scope = patch.scope if scope is None else scope
    with ws.one_scan():
        snapshot = ws.snapshot()
        scope, claims = claim_scope(ws) if scope is None else (clean_scope(scope), [])
        nodes = _NodePaths(ws, snapshot, scope)
        for node in patch.nodes:
            with faults.at(node):
                nodes.add(node)
        faults.raise_any()
        edited, notes, added = EditedNotes(ws, snapshot, nodes.new), [], []
        for node in patch.nodes:
            path = nodes.paths[fold(node.id)]
            with faults.at(node, f"{node.id}: "):
                if path in nodes.waiting:
                    title = node.fields.get("title", "")
                    notes.append(
                        Patched(note_id(path), "keep", node.type or "note", title, "pending", {}, "")
                    )
                elif path in nodes.new:
                    notes.append(_create(ws, edited, node, path, source))
                else:
                    notes.append(_revise(ws, edited, node, path, source))
        faults.raise_any()
        for edge in patch.edges:
            with faults.at(edge):
                start, end = nodes.end(edge.source), nodes.end(edge.target)
                is_waiting = nodes.waiting & {start, end} and nodes.are_linked(start, end, edge.key)
                if not is_waiting and edited.link(start, end, edge.key):
                    added.append(Edge(note_id(start), note_id(end), edge.key))
        faults.raise_any()
        return Plan(
            patch.summary, tuple(notes), tuple(added), edited.changes() + (claims if nodes.new else [])
        )


class _NodePaths:
    """Which file each id of a patch means."""

    def __init__(self, ws: Workspace, snapshot: Snapshot, scope: str) -> None:
        self._ws, self._snapshot, self._scope = ws, snapshot, scope
        self.paths: dict[str, str] = {}  # by folded id
        self.new: list[str] = []
        self._new_paths = NewPaths(ws.root, snapshot)
        self.waiting: set[str] = set()  # what an agent applied before, and cannot read until it is reviewed
        self._owners: dict[str, str] = {}  # the id that each path has
        self._by_alias: dict[str, list[Note]] = defaultdict(list)
        for note in snapshot.notes():
            for alias in note.aliases if not note.is_entry else ():
                self._by_alias[fold(alias)].append(note)

    def add(self, node: PatchNode) -> None:
        prefix, name = split_id(node.id)
        scope = self._scope
        if "/" in name and not prefix:  # an id of the vault's own kind
            folder, name = posixpath.split(note_id(name))
            scope = clean_scope(folder)
        if known := self._existing(node, scope, name):
            path = known.path
        elif known := self._awaiting_review(node, scope, name):
            self.waiting.add(path := known.path)
        else:
            self.new.append(path := self._new_paths.take(scope, name))
        if self._owners.setdefault(path, node.id) != node.id:
            raise MemtoolError(f"{node.id} and {self._owners[path]} both mean {path}")
        self.paths[fold(node.id)] = path

    def _existing(self, node: PatchNode, scope: str, name: str) -> Note | None:
        """The note with the node's id as its alias or its name: in the scope, or saying the same."""
        named = [
            note for path in self._snapshot.files.named(name) if (note := self._snapshot.get(note_id(path)))
        ]
        if split_id(node.id)[0]:  # `note:cache` and `concept:cache` are two notes
            named = [
                note for note in named if _has_type(node.type, note) and not _has_other_id(note, node.id)
            ]
        for candidates in (self._by_alias.get(fold(node.id), []), named):
            here = [note for note in candidates if fold(note.scope) == fold(scope)]
            found = here or [note for note in candidates if self._says_the_same(node, note)]
            if len(found) > 1:
                raise NotFoundError(f"{node.id} could be any of {', '.join(note.id for note in found[:10])}")
            if found and not _has_type(node.type, found[0]):
                raise MemtoolError(f"{found[0].id} is of type {found[0].type or 'note'}, not {node.type}")
            if found:
                return found[0]
        return None

    def _awaiting_review(self, node: PatchNode, scope: str, name: str) -> Note | None:
        wanted = {fold(name), fold(node.id)}
        for note, text in self._pending:
            names = map(fold, (note_name(note.path), *note.aliases))
            if note.scope == scope and wanted.intersection(names) and contains(text, node.summary):
                return note
        return None

    @cached_property
    def _pending(self) -> list[tuple[Note, str]]:
        """For an agent: what agents have saved that awaits review, with its text."""
        if not policy.is_agent(self._ws):
            return []
        whole = self._ws.snapshot(whole=True)
        saved = (note for note in whole.notes() if note.lifecycle == "pending" and note.text(policy.SAVED_BY))
        return [(note, whole.text(note)) for note in saved if not policy.is_private(self._ws, note.path)]

    def are_linked(self, start: str, end: str, key: str) -> bool:
        whole = self._ws.snapshot(whole=True)
        note = whole.get(note_id(start))
        return note is not None and any(
            (e.target, e.key) == (note_id(end), key) for e in whole.edges_from(note)
        )

    def _says_the_same(self, node: PatchNode, note: Note) -> bool:
        if "title" in node.fields:
            return fold(" ".join(node.fields["title"].split())) == fold(note.title)
        return contains(self._snapshot.text(note), node.summary)

    def end(self, id_: str) -> str:
        """The path at one end of an edge: a node of the patch, or else a note of the vault."""
        kind, name = split_id(id_)
        if path := self.paths.get(fold(id_)):
            return path
        bare = [path for known, path in self.paths.items() if split_id(known)[1] == fold(id_)]
        if len(bare) > 1:
            raise NotFoundError(f"{id_} could be any of {', '.join(self._owners[path] for path in bare)}")
        aliased = self._by_alias.get(fold(id_), [])
        if here := bare or [note.path for note in aliased if note.scope == self._scope]:
            return here[0]
        if aliased or not kind:
            return lookup.locate(self._ws, id_)
        path = lookup.locate(self._ws, name)
        note = self._snapshot.get(note_id(path))
        if note and not _has_type(kind, note):
            raise NotFoundError(f"there is no {id_}: {note.id} is of type {note.type or 'note'}")
        return path


def _has_type(type_: str, note: Note) -> bool:
    return type_ in ("", note.type, kind_of(note.type))


def contains(body: str, text: str) -> bool:
    return " ".join(text.split()) in " ".join(body.split())


def _has_other_id(note: Note, id_: str) -> bool:
    return any(split_id(alias)[0] and fold(alias) != fold(id_) for alias in note.aliases)


def _create(ws: Workspace, edited: EditedNotes, node: PatchNode, path: str, source: str) -> Patched:
    if not node.summary and "title" not in node.fields:
        raise MemtoolError("a new node needs a title or a summary")
    fields = ({"source": source} if source else {}) | values.checked(node.fields, ws.clock())
    is_own_name = fold(node.id) in (fold(note_id(path)), fold(note_name(path)))
    alias = {} if is_own_name else {"aliases": [node.id]}  # how it is found when the patch comes again
    data = create.new_note(ws, node.summary, {"type": node.type or "note"} | fields | alias, own_header=False)
    edited.after[path] = policy.as_saved(ws, path, None, data)
    note = edited.note(path)
    return Patched(note.id, "create", note.type, note.title, note.lifecycle, fields, node.summary)


def _revise(ws: Workspace, edited: EditedNotes, node: PatchNode, path: str, source: str) -> Patched:
    parsed = parse_note(path, edited.read(path))
    note, wanted = parsed.note, {} if source else values.checked(node.fields, ws.clock())
    have = {fold(tag) for tag in note.tags}
    tags = [tag for tag in strings(wanted.pop("tags", ())) if fold(tag) not in have]
    present = {"title": note.title, "source": note.text("source")}
    fields = {
        key: value for key, value in wanted.items() if value != present.get(key, fraction(note.text(key)))
    }
    if tags:
        fields["tags"] = clean_tags([*_declared_tags(note), *tags])
    text = "" if source or contains(parsed.body, node.summary) else node.summary
    if fields or text:
        edited.after[path] = revised(ws, path, edited.read(path), append=text or None, assign=fields)
    action = "update" if fields or text else "keep"
    return Patched(note.id, action, note.type or "note", note.title, note.lifecycle, fields, text)


def _declared_tags(note: Note) -> tuple[str, ...]:
    """Those of the `tags` key alone, where `tags: a b` is two."""
    words = {fold(word) for text in note.values("tags") for word in (*clean_tags(text), *text.split())}
    return tuple(tag for tag in note.tags if fold(tag) in words)
