"""Drafts: rules and memories that are proposed from overheard text, and wait on this machine for review."""

import posixpath
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from memtool.index.batch import label
from memtool.learning.overheard import store
from memtool.learning.overheard.store import ACCEPTED_KEY, Item
from memtool.notes.note import Note, note_id
from memtool.workspace import Workspace

if TYPE_CHECKING:  # the prompt hook imports this module, and needs neither the parser nor git
    from memtool.write import Change


def new_draft(ws: Workspace, items: Mapping[str, Item], text: str, type: str, scope: str) -> Item:
    """A draft whose id is taken by no note and none of `items`."""
    from memtool.notes.titles import title_from
    from memtool.operations.new_paths import new_path

    folder = posixpath.join(scope, "rules") if type == "rule" else scope
    id = note_id(new_path(ws, folder, title_from(text), [f"{id}.md" for id in items]))
    return Item(id, "rule" if type == "rule" else "memory", text, scope, ws.clock(), fields={"type": type})


def replaced(ws: Workspace, draft: Item) -> list[Note]:
    """The notes that accepting a draft would retire."""
    return [note for note in map(ws.snapshot().get, draft.supersedes) if note and note.lifecycle == "active"]


def among(items: Mapping[str, Item]) -> list[Item]:
    return [item for item in items.values() if item.kind in ("rule", "memory")]


def waiting(ws: Workspace) -> list[Item]:
    return undecided(ws, among(store.load(ws)))


def undecided(ws: Workspace, items: Sequence[Item]) -> list[Item]:
    """Those of these drafts that await a person's decision."""
    pending = [item for item in items if item.status == "pending"]
    saved = accepted(ws, pending)
    return [item for item in pending if item.id not in saved]


def accepted(ws: Workspace, items: Sequence[Item]) -> dict[str, Note]:
    """The notes that items have become, by the item's id: here, or under the same name on another machine.

    While that note exists, its state counts, and the item's own status does not.
    """
    notes = [note for type in {item.type for item in items} for note in notes_of_type(ws, type)]
    by_key, by_id = {note.text(ACCEPTED_KEY): note for note in notes}, {note.id: note for note in notes}
    return {item.id: note for item in items if (note := by_key.get(item.key) or by_id.get(item.id))}


def notes_of_type(ws: Workspace, type: str) -> list[Note]:
    """The notes of a type, even those hidden from an agent: a hook must know what was decided."""
    columns = ws.snapshot(whole=True).columns
    return [columns.note(row) for row in columns.having(label("key", "type", type)).tolist()]


def close(ws: Workspace, draft: Item) -> None:
    """Record that a draft has become a note, so that deleting the note does not bring the draft back."""
    with store.editing(ws) as items:
        items[draft.id] = replace(draft, status="archived")


def reopen_undone(ws: Workspace, undone: "Sequence[Change]") -> None:
    """Put the drafts back in review whose notes were removed by undoing their acceptance."""
    from memtool.notes.parse import parse_note

    removed = (parse_note(each.path, each.before).note for each in undone if each.before and not each.after)
    if keys := {note.text(ACCEPTED_KEY) for note in removed}:
        with store.editing(ws) as items:
            items |= {id: replace(item, status="pending") for id, item in items.items() if item.key in keys}
