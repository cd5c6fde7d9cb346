"""A snapshot for one audience: which notes are memories, and what an agent does not get."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from memtool import policy
from memtool.index.batch import AGENTS, Array
from memtool.index.snapshot import Snapshot
from memtool.notes.note import Link, Origin, may_hold_links, note_id


def view(ws: policy.Caller, whole: Snapshot, origins: Mapping[str, Origin], *, agent: bool) -> Snapshot:
    """The snapshot for one audience. It is kept until the notes, or what decides about them, change."""
    folders = sorted(ws.project_folders())
    rules = (folders, ws.settings.private, policy.excluded_in_obsidian(ws.root) if agent else [])
    known = whole.columns.memo.get(("view", agent))
    if not known or known[0] != rules:
        snapshot = _for_agents(ws, whole) if agent else whole
        snapshot.columns.memories = _memories(snapshot, folders, origins)
        snapshot.columns.origins = origins
        known = whole.columns.memo["view", agent] = rules, snapshot
    found: Snapshot = known[1]
    return found


def _memories(snapshot: Snapshot, folders: list[str], origins: Mapping[str, Origin]) -> Array:
    """`policy.is_memory`, for every row."""
    columns = snapshot.columns
    placed = np.zeros(len(columns.paths) + 1, bool)  # the last is for outdated rows
    if origins:
        placed[:-1] = [path in origins for path in columns.paths]
    for folder, files in columns.folders() if folders else ():
        placed[files] |= policy.in_project(folders, f"{folder}/")
    found: Array = np.where(columns["memory"] < 0, placed[columns.file_of], columns["memory"] > 0)
    return found & columns.live


def _for_agents(ws: policy.Caller, whole: Snapshot) -> Snapshot:
    columns, manifest = whole.columns, whole.manifest
    private = policy.private_paths(ws, whole.paths)
    kept = np.zeros(len(whole.paths), bool)
    kept[columns.file_of_any[(columns.file_of_any >= 0) & (columns["audience"] & AGENTS > 0)]] = True
    if hidden := private | columns.unapproved:
        kept &= [path not in hidden for path in whole.paths]
    flagged = columns.file_of[columns.live & columns["private"]]
    private.update(whole.paths[file] for file in flagged.tolist())
    paths = [path for path, keep in zip(whole.paths, kept.tolist(), strict=True) if keep]
    shown = replace(manifest, paths=paths, files=manifest.files[kept], flaws={}, obstacles={})
    snapshot = Snapshot(shown, whole.model, AGENTS)
    snapshot.columns.modified = columns.modified[kept]
    if private:
        snapshot.columns.conceal = _concealer(whole, private)
    return snapshot


def _concealer(whole: Snapshot, private: set[str]) -> Callable[[str, str], str]:
    """A link names a note, so one that leads to a private note is taken out of the text around it."""

    def conceal(text: str, path: str) -> str:
        if not may_hold_links(text):
            return text
        from memtool.notes.links import conceal_links

        def is_private(link: Link) -> bool:
            return not private.isdisjoint(whole.files.resolve(link, path))

        note = whole.get(note_id(path))
        return conceal_links(text, is_private, whole.files.dialect, note.links if note else ())

    return conceal
