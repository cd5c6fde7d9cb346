"""The segments seen as one table. Rows are numbered across them, outdated rows included."""

import json
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from memtool.index.batch import NOTE_ROW, PASSAGE_ROW, PEOPLE, Array, Lists, label, offsets_of, spans
from memtool.index.segment import Manifest, Segment
from memtool.notes.names import fold
from memtool.notes.note import Link, Note, Origin, Passage, note_id, note_name
from memtool.teams import SHARED_AS


class Columns:
    def __init__(self, manifest: Manifest, audience: int = PEOPLE) -> None:
        self.paths, self.segments, files = manifest.paths, manifest.segments, manifest.files
        self._note_starts = offsets_of([len(segment.notes) for segment in self.segments])
        self.passage_starts: list[int] = offsets_of([len(each.passages) for each in self.segments]).tolist()
        self._note_bounds: list[int] = self._note_starts.tolist()
        self.modified = files["stamp"][:, 1] / 1e9
        self.file_first = self._note_starts[files["segment"]] + files["first"]
        self.file_count = files["count"]
        self._columns: dict[str, Array] = {}
        current = spans(self.file_first, self.file_count)
        self.file_of_any = np.full(self._note_bounds[-1], -1)  # whatever the audience
        self.file_of_any[current] = np.repeat(np.arange(len(files)), self.file_count)
        self.file_of = np.where(self["audience"] & audience, self.file_of_any, -1)
        self.rows = current[self.file_of[current] >= 0]  # of the live notes, in the order of their paths
        self.live = self.file_of >= 0
        # An order that does not depend on how the index came to be, to break ties with.
        self.place = np.zeros(len(self.live), "i8")
        self.place[self.rows] = np.arange(len(self.rows))
        self._notes: dict[int, Note] = {}
        self.rows_read: dict[str, int] = {}  # of those notes, by id
        self.first_passage = offsets_of(self["passages"])
        self.note_of = np.repeat(np.arange(len(self.live)), self["passages"])
        self.live_passages = self.live[self.note_of]
        self.passage_count = int(self.live_passages.sum())
        # `views.view` fills in these three.
        self.memories: Array = self.live & (self["memory"] > 0)
        self.origins: Mapping[str, Origin] = {}
        self.conceal: Callable[[str, str], str] | None = None
        self.teams = manifest.teams
        self.unapproved: set[str] = set()  # the paths of teams' instructions, which agents do not get
        self.memo: dict[Any, Any] = {}  # for what others derive from these columns

    def __getitem__(self, name: str) -> Array:
        """A column of NOTE_ROW or PASSAGE_ROW."""
        if name not in self._columns:
            of_notes = name in (NOTE_ROW.names or ())
            parts = [(each.notes if of_notes else each.passages)[name] for each in self.segments]
            empty = np.zeros(0, NOTE_ROW if of_notes else PASSAGE_ROW)[name]
            self._columns[name] = np.concatenate([empty, *parts])
        return self._columns[name]

    @cached_property
    def changed(self) -> Array:
        """As `Note.changed`."""
        stated = np.where(np.isnan(self["updated"]), self["created"], self["updated"])
        return np.where(np.isnan(stated), self.modified[self.file_of] if len(self.rows) else 0, stated)

    def folders(self) -> Iterator[tuple[str, slice]]:
        """Each folder with its files, which a scan lists together. A team's is named as in `Note.scope`."""
        start = 0
        while start < len(self.paths):
            folder = self.paths[start].rpartition("/")[0]
            end = bisect_left(self.paths, True, start, key=lambda path: path.rpartition("/")[0] != folder)
            yield self._place(folder)[1] if self.teams else folder, slice(start, end)
            start = end

    def _place(self, folder: str) -> tuple[str, str]:
        """The team that has a folder, if one does, and what the private vault calls that folder."""
        top, _, inner = folder.partition("/")
        if (projects := self.teams.get(f"{top}/")) is None:
            return "", folder
        parts = inner.split("/")
        return top[1:], "/".join([projects.get(fold(project := "/".join(parts[:2])), project), *parts[2:]])

    @cached_property
    def of_teams(self) -> Array:
        """For each note row, whether a team's vault holds it. Their files come last."""
        first = bisect_left(self.paths, True, key=lambda path: path.startswith(tuple(self.teams)))
        found: Array = self.file_of >= first
        return found

    @cached_property
    def sharing(self) -> tuple[Array, Array]:
        """For each note row: whether it is dormant, as a team has a copy; and whether it is such a copy."""
        dormant, copies = np.zeros((2, len(self.live)), bool)
        rows = self.having(label("key", SHARED_AS)) if self.teams else np.zeros(0, "i8")
        by_word: dict[int, list[int]] = {}
        for row in rows[~self.of_teams[rows]].tolist():
            by_word.setdefault(label("key", SHARED_AS, fold(self.note(row).text(SHARED_AS))), []).append(row)
        if by_word:
            labels = Lists.joined([segment.lists["labels"] for segment in self.segments])
            places = np.flatnonzero(np.isin(labels.values, np.array(list(by_word), "u8")))
            owners = np.searchsorted(labels.offsets, places, "right") - 1
            for copy, word in zip(owners.tolist(), labels.values[places].tolist(), strict=True):
                if self.of_teams[copy]:
                    copies[copy] = True
                    for row in by_word[word]:  # several, if one was duplicated in an editor
                        names = {note_name(self.paths[self.file_of[each]]) for each in (row, copy)}
                        dormant[row] |= len(by_word[word]) == 1 or len(names) == 1
        return dormant, copies

    def copies_of(self, note: Note) -> tuple[str, ...]:
        """The ids of the teams' copies of a private note."""
        rows = self.having(label("key", SHARED_AS, fold(note.text(SHARED_AS))))
        return () if note.team else tuple(self.note(row).id for row in rows[self.of_teams[rows]].tolist())

    def having(self, label: int, lists: str = "labels") -> Array:
        """The live notes that have a label, in the order of their paths."""
        found = [np.zeros(0, "i8")]
        for start, segment in zip(self._note_bounds, self.segments, strict=False):
            own = segment.lists[lists]
            found.append(
                start - 1 + np.searchsorted(own.offsets, np.flatnonzero(own.values == label), "right")
            )
        rows = np.concatenate(found)
        rows = rows[self.live[rows]]
        ordered: Array = rows[np.argsort(self.place[rows])]
        return ordered

    @cached_property
    def link_counts(self) -> Array:
        """Each note's links out and in, matched by file name alone: near enough for ranking, and quick."""
        if not self.segments:
            return np.zeros(0, "i8")
        links = Lists.joined([segment.lists["links"] for segment in self.segments])
        if not len(links.values):
            return links.lengths
        targets, names = np.sort(links.keep(self.live).values), self["name"]
        counts: Array = (
            links.lengths + np.searchsorted(targets, names, "right") - np.searchsorted(targets, names)
        )
        return counts

    def note(self, row: int) -> Note:
        if row not in self._notes:
            number, file = bisect_right(self._note_bounds, row) - 1, self.file_of[row]
            record = self.segments[number].lists["records"].text(row - self._note_bounds[number])
            anchor, title, fields, tags, links, line = json.loads(record)
            path, links = self.paths[file], tuple(Link(*link) for link in links)
            modified = float(self.modified[file])
            note = Note(note_id(path) + anchor, path, title, fields, tuple(tags), links, line, modified)
            if self.teams and (place := self._place(note.scope))[0]:
                note = replace(note, team=place[0], folder=place[1])
            if self.conceal:
                note = _concealed(note, self.conceal)
            if (origin := self.origins.get(path)) and origin.title and (own := self.passages_of(row)):
                from memtool.notes.titles import retitled

                note = retitled(note, origin, self._opening(own[0]))
            self._notes[row] = note
            if self.live[row] and path == f"{note.id}.md":  # no other note can have such an id
                self.rows_read[note.id] = row
        return self._notes[row]

    def _opening(self, row: int) -> str:
        """A first passage under its top heading, which is all that a title is derived from."""
        passage = self.passage(row)
        return (
            f"## {passage.heading.partition(' > ')[0]}\n{passage.text}" if passage.heading else passage.text
        )

    def passage(self, row: int) -> Passage:
        number = bisect_right(self.passage_starts, row) - 1
        stored = self.segments[number].lists["texts"].text(row - self.passage_starts[number])
        if self.conceal:
            stored = self.conceal(stored, self.paths[self.file_of[self.note_of[row]]])
        heading, _, text = stored.partition("\n")
        return Passage(heading, int(self["line"][row]), text)

    def passages_of(self, row: int) -> range:
        return range(self.first_passage[row], self.first_passage[row + 1])

    def by_segment(self, passages: Array) -> Iterator[tuple[int, Segment, Array]]:
        """Sorted passages, as each segment's number, the segment, and its own rows among them."""
        bounds = np.searchsorted(passages, self.passage_starts).tolist()
        for number, segment in enumerate(self.segments):
            if bounds[number] < bounds[number + 1]:
                yield (
                    number,
                    segment,
                    passages[bounds[number] : bounds[number + 1]] - self.passage_starts[number],
                )


def _concealed(note: Note, conceal: Callable[[str, str], str]) -> Note:
    """A note without the links that `conceal` takes out of a text."""

    def cleaned(value: Any) -> Any:
        if isinstance(value, list):
            return [cleaned(item) for item in value]
        return conceal(value, note.path) if isinstance(value, str) else value

    def is_kept(link: Link) -> bool:
        written = f"](<{link.target}>)" if link.markdown else f"[[{link.target}]]"
        return conceal(written, note.path) == written

    fields = {key: cleaned(value) for key, value in note.fields.items()}
    return replace(note, title=cleaned(note.title), fields=fields, links=tuple(filter(is_kept, note.links)))
