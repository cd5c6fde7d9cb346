"""Memories that disagree. Until a person settles it, both are marked and the newer comes first."""

import os
from dataclasses import replace
from datetime import datetime
from typing import TYPE_CHECKING

from memtool.index.batch import Array
from memtool.index.snapshot import Snapshot
from memtool.notes.note import Note
from memtool.recall.duplicates import disagreeing, living, wording
from memtool.recall.results import Hit, Mark, hit
from memtool.workspace import Workspace

if TYPE_CHECKING:
    from memtool.operations.texts import NoteTexts

DISTINCT = ".memtool/distinct"  # a file for each pair of which a person has kept both


def with_disputes(ws: Workspace, snapshot: Snapshot, hits: list[Hit], add_newer: Array | None) -> list[Hit]:
    """The hits, marked, each after the newer ones that dispute it. `add_newer` says which may be added."""
    given, alive = {each.id: each for each in hits}, living(ws, snapshot)
    placed: dict[str, Hit] = {}

    def place(found: Hit) -> None:
        row, marks = snapshot.row(found.id), []
        if row is not None and alive[row]:
            note = snapshot.columns.note(row)
            for other, difference in _unsettled(ws, snapshot, note):
                is_newer, other_row = newness(other) > newness(note), snapshot.row(other.id) or 0
                age = "newer" if is_newer else "older"
                marks.append(
                    Mark("disagrees", f"disagrees with the {age} {other.id} ({difference})", other.id)
                )
                is_wanted = other.id in given or (add_newer is not None and add_newer[other_row])
                if is_newer and is_wanted and other.id not in placed:
                    place(given.get(other.id) or hit(ws, snapshot, other_row, score=found.score))
        placed[found.id] = replace(found, marks=(*(m for m in found.marks if m not in marks), *marks))

    for each in hits:
        if each.id not in placed:
            place(each)
    return list(placed.values())


def disagreements(ws: Workspace, snapshot: Snapshot, note: Note) -> list[tuple[Note, str]]:
    """The memories that this one disagrees with, newest first, each with how."""
    memo = snapshot.columns.memo
    if (key := ("disputes", note.id)) not in memo:
        found = disagreeing(ws, snapshot, wording(note, snapshot.text(note)), note.scope, note.id)
        memo[key] = sorted(found, key=lambda pair: newness(pair[0]), reverse=True)
    return [(other, how) for other, how in memo[key] if not (other.expires and other.expires <= ws.clock())]


def _unsettled(ws: Workspace, snapshot: Snapshot, note: Note) -> list[tuple[Note, str]]:
    """Its disagreements, but for those of which a person has said that both hold."""
    if (found := disagreements(ws, snapshot, note)) and (known := dismissed(ws)):
        from memtool.operations.texts import NoteTexts  # it loads the parser

        texts = NoteTexts(ws)
        found = [(other, how) for other, how in found if pair_id(texts, note, other) not in known]
    return found


def newness(note: Note) -> tuple[datetime, float, str]:
    """Headers give the second at best, so the file's time settles a tie."""
    return note.changed, note.modified, note.id


def pair_id(texts: "NoteTexts", one: Note, other: Note) -> str:
    return "-".join(sorted((texts.mark(one), texts.mark(other))))


def dismissed(ws: Workspace) -> set[str]:
    try:
        return {name.removesuffix(".json") for name in os.listdir(ws.root / DISTINCT)}
    except OSError:
        return set()
