"""The note that a draft becomes when a person accepts it."""

import os
import posixpath
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from memtool.learning.overheard import store
from memtool.learning.overheard.drafts import replaced
from memtool.learning.overheard.store import Item
from memtool.notes import titles
from memtool.notes.edits import compose
from memtool.notes.names import Files
from memtool.operations import lookup
from memtool.operations.create import superseding
from memtool.operations.new_paths import new_path
from memtool.recall.projects import claim_scope
from memtool.workspace import Workspace
from memtool.write import Change


def note_from(ws: Workspace, draft: Item, keys: Mapping[str, object]) -> list[Change]:
    """The changes that accept a draft, its note first. Of overheard text, only the draft's own goes in."""
    scope, claim = draft.scope, list[Change]()
    if draft.folder and os.path.isdir(draft.folder):  # overhearing writes no record of a new project
        there = replace(ws, cwd=Path(draft.folder), settings=replace(ws.settings, scope=""))
        project, claim = claim_scope(there)
        scope = project or scope
    snapshot = ws.snapshot()
    folder = posixpath.join(scope, "rules") if draft.kind == "rule" else scope
    path = new_path(ws, folder, draft.title)
    old, files = replaced(ws, draft), Files([*snapshot.paths, path])
    fields = {
        **({} if "title" in draft.fields else titles.derived_keys(draft.title)),
        "type": draft.type,
        **draft.fields,
        "created": ws.clock(),
        "memory": draft.kind == "memory" or None,
        "supersedes": [lookup.wikilink(files, note.path) for note in old],
        store.ACCEPTED_KEY: draft.key,
        **keys,
    }
    retiring = [superseding(ws, note.path, files, path) for note in old]
    return [Change(path, None, compose(fields, draft.text)), *claim, *retiring]
