"""Retiring a note in favour of its successor."""

from memtool.changes import Change
from memtool.editing import finding
from memtool.editing.naming import wikilink
from memtool.notes import lifecycle
from memtool.notes.note import Note
from memtool.workspace import Workspace


def replaced_by(ws: Workspace, note: Note) -> list[Note]:
    """The active notes that this one's `supersedes` names, as links or as plain ids."""
    if "supersedes" not in note.fields:
        return []
    snapshot = ws.snapshot()
    resolved = (snapshot.files.resolve(link, note.path) for link in note.links if link.key == "supersedes")
    ids = [*(paths[0][:-3] for paths in resolved if len(paths) == 1), *note.values("supersedes")]
    named = {old.id: old for old in map(snapshot.get, ids) if old and old.id != note.id}
    return [old for old in named.values() if old.lifecycle == "active" and not old.is_entry]


def retirements(ws: Workspace, note: Note) -> list[Change]:
    """The changes that retire what `note` supersedes, for when it is accepted after waiting for review."""
    texts = {old.path: finding.read(ws, old.path) for old in replaced_by(ws, note)}
    return [
        Change(path, data, lifecycle.apply(path, data, "supersede", wikilink(ws.snapshot().files, note.path)))
        for path, data in texts.items()
    ]
