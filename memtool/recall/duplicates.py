"""The notes that say the same as a text, or disagree with it. Words go first, so that saving stays quick."""

from collections import Counter
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from memtool.index.batch import Array
from memtool.index.columns import Columns
from memtool.index.snapshot import Snapshot
from memtool.notes import differences, likeness, terms
from memtool.notes.note import JOURNAL, Note, note_name
from memtool.notes.wording import Wording
from memtool.recall import keywords
from memtool.recall.filters import in_scope, passing
from memtool.recall.projects import PROJECTS, current_scope, project_folder
from memtool.workspace import Workspace

if TYPE_CHECKING:
    from memtool.notes.parse import Parsed

# These have a life cycle of their own.
MANAGED_TYPES = (JOURNAL, "rule", "correction", "persona")
_SAMPLE = 20_000  # characters of each text are compared
_LONGEST_CLAIM = 1200  # characters; a longer note is a document, and is not checked for disagreement
_SOME_WORDS, _MOST_WORDS = 0.35, 0.7  # overlaps; between them, the encoder is asked
_SAME_MEANING = 0.75  # its cosine
_READABLE = 0.7  # the share of a text that it must know
_CANDIDATES = 8
_SERIES = 4  # so many notes that each disagree with one are a list, and no change of mind


@dataclass(frozen=True)
class Similar:
    id: str
    title: str
    similarity: float
    difference: str = ""  # where it disagrees with the new note, such as "8080 / 9090"


def contradicted(ws: Workspace, snapshot: Snapshot, new: "Parsed", scope: str | None) -> list[Similar]:
    """The memories that a new note disagrees with."""
    if new.note.memory is False or new.note.type in MANAGED_TYPES:
        return []
    said, found = wording(new.note, new.body), []
    for note, difference in disagreeing(
        ws, snapshot, said, current_scope(ws) or "" if scope is None else scope
    ):
        alike = likeness.overlap(said, wording(note, snapshot.text(note)))
        found.append(Similar(note.id, note.title, round(alike, 2), difference))
    return found


def repeated(ws: Workspace, snapshot: Snapshot, new: "Parsed") -> list[Similar]:
    """The notes that say much the same as a new one: in its words or, for memories, in others."""
    close = near_duplicates(ws, snapshot, new.body, threshold=_SOME_WORDS)
    found = [(note, alike) for note, alike in close if alike >= _MOST_WORDS]
    if len((said := wording(new.note, new.body)).text) <= _LONGEST_CLAIM:
        found += _restated(ws, snapshot, said, [note for note, alike in close if alike < _MOST_WORDS])
    return [Similar(note.id, note.title, alike) for note, alike in found]


def _restated(
    ws: Workspace, snapshot: Snapshot, said: Wording, notes: list[Note]
) -> list[tuple[Note, float]]:
    """The memories among these that say what a text does in other words, with the encoder's cosine."""
    memories = [note for note in notes if snapshot.memories[snapshot.row(note.id)]]
    worded = [(note, wording(note, snapshot.text(note)[:_LONGEST_CLAIM])) for note in memories]
    others = [(note, other) for note, other in worded if not likeness.are_apart(said, other)]
    if not others:
        return []
    from memtool.recall import vectors

    texts = [
        each.text if each.title.rstrip("…") in each.text else f"{each.title}\n{each.text}"
        for each in (said, *(other for _, other in others))
    ]
    if vectors.known(ws, said.text) < _READABLE or (encoded := vectors.of_texts(ws, texts)) is None:
        return []
    cosines = (round(float(cosine), 2) for cosine in encoded[1:] @ encoded[0])
    return [
        (note, cosine) for (note, _), cosine in zip(others, cosines, strict=True) if cosine >= _SAME_MEANING
    ]


def wording(note: Note, text: str) -> Wording:
    """A note's words, with its title unless that is only its file's name."""
    return Wording(text, "" if note.title == note_name(note.path) else note.title)


def living(ws: Workspace, snapshot: Snapshot) -> Array:
    """For each note row, whether upkeep looks after it: active memories, and nothing of the library."""
    columns, now = snapshot.columns, ws.clock()
    if "unmanaged" not in columns.memo:
        columns.memo["unmanaged"] = ~passing(columns, {"type": MANAGED_TYPES, "include": "all"}, now)
        columns.memo["unmanaged"] &= ~columns["raw"] & (columns["passages"] > 0)
    found: Array = snapshot.memories & passing(columns, {}, now) & columns.memo["unmanaged"]
    return found


def disagreeing(
    ws: Workspace, snapshot: Snapshot, said: Wording, scope: str | None, but: str = ""
) -> list[tuple[Note, str]]:
    """The active memories of one folder, or of any for None, that a text contradicts, each with how.

    `but` is the id of the note that the text is from.
    """
    if len(said.text) > _LONGEST_CLAIM:
        return []
    columns, found = snapshot.columns, []
    among = living(ws, snapshot) & (columns["passages"] <= 2)
    if scope is not None:
        among &= _in_folder(columns, scope) | _across_vaults(columns, scope, but)
    for row in _sharing_words(columns, f"{said.title} {said.text}", among):
        note = columns.note(row)
        if note.id != but and ".clash-" not in note.path:
            text = "\n\n".join(columns.passage(each).text for each in columns.passages_of(row))
            if difference := likeness.clash(wording(note, text), said):
                found.append((note, difference))
    return found if len(found) < _SERIES else []


def _across_vaults(columns: Columns, scope: str, id: str) -> Array | bool:
    """The other side's notes of the same project, since a team's folders are not the user's."""
    if not columns.teams:
        return False
    project = project_folder(scope)
    same = in_scope(columns, project) if project else ~in_scope(columns, PROJECTS)
    found: Array = same & (columns.of_teams != id.startswith(tuple(columns.teams)))
    return found


def _in_folder(columns: Columns, scope: str) -> Array:
    if (key := ("folder", scope)) not in columns.memo:
        inside = np.zeros(len(columns.paths) + 1, bool)  # the last is for outdated rows
        if "folders" not in columns.memo:
            columns.memo["folders"] = list(columns.folders())
        for folder, files in columns.memo["folders"]:
            if folder == scope:
                inside[files] = True
        columns.memo[key] = inside[columns.file_of]
    found: Array = columns.memo[key]
    return found


def _sharing_words(columns: Columns, text: str, among: Array) -> list[int]:
    """The few notes with the most of a text's words, or with a rival of a tool that it names."""
    words = {word for word in terms.split_words(text) if word not in terms.STOP_WORDS}
    wanted, rivals = set(map(terms.term, words)), set(map(terms.term, differences.rival_names(words)))
    shared, enough = np.zeros(len(columns.note_of)), 0.3 * len(wanted)
    for term in wanted | rivals:
        shared[keywords.look_up(columns, term).passages] += 1 if term in wanted else enough + 1
    passages = np.flatnonzero((shared > enough) & among[columns.note_of])
    notes = columns.note_of[passages]
    order = np.lexsort((columns.place[notes], -shared[passages] / np.sqrt(columns["length"][passages] + 1)))
    return list(dict.fromkeys(notes[order[: _CANDIDATES + 1]].tolist()))


def near_duplicates(
    ws: Workspace, snapshot: Snapshot, text: str, limit: int = 3, threshold: float = _MOST_WORDS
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
