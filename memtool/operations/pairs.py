"""A pair of memories that say much the same, or that may contradict each other."""

import json
import os
from dataclasses import dataclass
from datetime import datetime

from memtool.index.snapshot import Snapshot
from memtool.notes import likeness
from memtool.notes.note import Note
from memtool.operations.disputes import DISTINCT, newness, pair_id
from memtool.operations.texts import NoteTexts
from memtool.text import clip
from memtool.workspace import Workspace
from memtool.write import Change


@dataclass(frozen=True)
class Pair:
    id: str  # as `review` knows it; it changes when either text does
    first: str  # the note that a merge would keep, or the newer side of a contradiction
    second: str
    similarity: float
    difference: str  # where they may contradict each other; empty for duplicates


def describe(texts: NoteTexts, one: Note, other: Note, similarity: float) -> Pair:
    first, second = sorted((one, other), key=newness, reverse=True)
    if not (difference := likeness.contradiction(texts.wording(first), texts.wording(second))):
        first, second = sorted((one, other), key=_standing)
    return Pair(pair_id(texts, one, other), first.id, second.id, round(min(similarity, 1), 3), difference)


def summary(pair: Pair, first: Note, second: Note) -> str:
    """One line for a person."""
    titles = dict.fromkeys(f"“{clip(note.title, 60)}”" for note in (first, second))
    subject = " and ".join(titles) if len(titles) > 1 else f"Two notes called {next(iter(titles))}"
    return f"{subject} may disagree: {pair.difference}" if pair.difference else f"{subject} say much the same"


def similarity(snapshot: Snapshot, texts: NoteTexts, one: Note, other: Note) -> float:
    if (found := snapshot.vectors([one, other])) is None:
        return likeness.overlap(texts.wording(one), texts.wording(other))
    return float(found[0] @ found[1])


def dismissal(ws: Workspace, texts: NoteTexts, one: Note, other: Note) -> list[Change]:
    """Remember that two notes are distinct, in a file that any machine would write in the same way."""
    path = f"{DISTINCT}/{pair_id(texts, one, other)}.json"
    record = json.dumps({"notes": sorted((one.id, other.id))}) + "\n"
    return [] if os.path.lexists(ws.root / path) else [Change(path, None, record.encode())]


def _standing(note: Note) -> tuple[bool, float, datetime, str]:
    """Sorts the note that a merge keeps first. To state no confidence, as a person does, is to be sure."""
    return not note.protected, -(2 if note.confidence is None else note.confidence), note.changed, note.id
