"""The notes that already say what a new text says. It loads none of the ranking, so that saving is quick."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from memtool.index.snapshot import Snapshot
from memtool.notes import likeness, terms
from memtool.notes.note import Note
from memtool.notes.parse import Parsed
from memtool.recall import keywords
from memtool.recall.filters import passing
from memtool.workspace import Workspace

_SAMPLE = 20_000  # characters of each text are compared


@dataclass(frozen=True)
class Similar:
    id: str
    title: str
    similarity: float
    difference: str = ""  # where it disagrees with the new note, such as "8080 / 9090"


def similar_notes(ws: Workspace, snapshot: Snapshot, new: Parsed, scope: str | None) -> tuple[Similar, ...]:
    """The notes that say much the same as a new one, or disagree with it."""
    return tuple(
        Similar(note.id, note.title, alike) for note, alike in near_duplicates(ws, snapshot, new.body)
    )


def near_duplicates(
    ws: Workspace, snapshot: Snapshot, text: str, limit: int = 3, threshold: float = 0.7
) -> list[tuple[Note, float]]:
    """Active notes, with how far their terms overlap the text's. Words decide, so no model is loaded."""
    columns, sample = snapshot.columns, text[:_SAMPLE]
    wanted = Counter(terms.term(word) for word in terms.split_words(sample) if word not in terms.STOP_WORDS)
    if not wanted or not columns.passage_count:
        return []
    matches = [keywords.look_up(columns, term) for term, _ in wanted.most_common(64)]
    scores = keywords.bm25(columns, matches, np.ones(len(matches)))[1] * passing(columns, {}, ws.clock())
    found = []
    for row in np.argsort(-scores)[: limit + 5].tolist():
        if scores[row] > 0:
            note = columns.note(row)
            body = "\n".join(columns.passage(each).text for each in columns.passages_of(row)[:50])
            alike = max(likeness.overlap(sample, said[:_SAMPLE]) for said in (body, f"{note.title}\n{body}"))
            found.append((note, round(alike, 2)))
    close = [(note, alike) for note, alike in found if alike >= threshold]
    return sorted(close, key=lambda pair: (-pair[1], pair[0].id))[:limit]
