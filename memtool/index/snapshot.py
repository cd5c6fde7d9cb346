"""The vault as one pass found it: its notes, and their names and links."""

import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from memtool.errors import NotFoundError
from memtool.index.batch import PEOPLE, Array, label
from memtool.index.columns import Columns
from memtool.index.segment import Manifest
from memtool.models.folders import unit_rows
from memtool.models.static import StaticModel
from memtool.notes import names
from memtool.notes.note import Note, Passage, Problem, note_id


@dataclass(frozen=True)
class Edge:
    source: str
    target: str
    key: str  # empty for a link in the body
    line: int


class Snapshot:
    def __init__(self, manifest: Manifest, model: StaticModel | None, audience: int = PEOPLE) -> None:
        self.manifest, self.model, self.paths = manifest, model, manifest.paths
        self.columns = Columns(manifest, audience)
        self.passage_count = self.columns.passage_count
        self._edges: list[Edge] | None = None
        self._neighbours: dict[str, set[str]] = {}

    @property
    def memories(self) -> Array:
        """For each note row, whether it is a memory and not the library's."""
        return self.columns.memories

    @cached_property
    def version(self) -> str:
        """Differs once any note does."""
        paths = zlib.crc32("\0".join(self.paths).encode(errors="replace"))
        return f"{paths:08x}{zlib.crc32(self.manifest.files['digest'].tobytes()):08x}"

    @cached_property
    def files(self) -> names.Files:
        return self.files_with(())

    def files_with(self, unsearched: Iterable[str]) -> names.Files:
        if not self.manifest.teams:
            return names.Files(self.paths, self.manifest.dialect, self._titled, unsearched)
        from memtool.index.joined import JoinedFiles

        return JoinedFiles(
            [*self.manifest.teams], self.paths, self.manifest.dialect, self._titled, unsearched
        )

    def _titled(self, name: str) -> list[str]:
        """The paths of the notes whose header has this title, or else this alias."""
        columns, folded = self.columns, names.fold(name)
        rows = columns.having(label("key", "title", folded))
        rows = rows if len(rows) else columns.having(label("alias", folded))
        return [self.paths[file] for file in columns.file_of[rows].tolist()]

    @cached_property
    def problems(self) -> list[Problem]:
        found = [Problem(path, *flaw) for path, flaws in self.manifest.flaws.items() for flaw in flaws]
        found += [Problem(path, *flaw) for path, flaw in self.manifest.obstacles.items()]
        return sorted(found, key=lambda problem: problem.path)

    def notes(self) -> list[Note]:
        """Every note and journal entry, whatever its life cycle, in the order of their paths."""
        return [self.columns.note(row) for row in self.columns.rows.tolist()]

    def get(self, id: str) -> Note | None:
        return None if (row := self.row(id)) is None else self.columns.note(row)

    @cached_property
    def _file_numbers(self) -> dict[str, int]:
        return dict(zip(self.paths, range(len(self.paths)), strict=True))

    def _file_number(self, id: str) -> int | None:
        paths = (id + ending for ending in (".md", ".mD", ".Md", ".MD"))
        return next((self._file_numbers[path] for path in paths if path in self._file_numbers), None)

    def row(self, id: str) -> int | None:
        columns = self.columns
        if id in columns.rows_read:  # This spares a recall the table of all paths.
            return columns.rows_read[id]
        is_file = (file := self._file_number(id)) is not None
        if file is None and (file := self._file_number(id.rpartition("#")[0])) is None:
            return None
        first = int(columns.file_first[file])
        rows = (row for row in range(first, first + columns.file_count[file]) if columns.live[row])
        if is_file:
            return next((row for row in rows if not columns["raw"][row]), None)
        return next((row for row in rows if columns.note(row).id == id), None)

    def find(self, name: str) -> Note:
        """The one note with this id, path, file name, alias or title. It never guesses."""
        wanted = name.strip()
        if wanted.startswith("[[") and wanted.endswith("]]"):
            wanted = wanted[2:-2].partition("|")[0]
        found = self._named(wanted)
        if not found and "#" in wanted:
            file, _, anchor = wanted.rpartition("#")
            found = [entry for note in self._named(file) if (entry := self._entry(note.id, anchor))]
        if len(found) == 1:
            return found[0]
        if found:
            raise NotFoundError(f"{name!r} names several notes: {_first_few([note.id for note in found])}")
        if problem := next((p for p in self.problems if wanted in (p.path, note_id(p.path))), None):
            raise NotFoundError(str(problem))
        close = self._resembling(wanted)
        hint = (
            f"did you mean {_first_few(close)}?" if close else "`memtool recall` and `memtool list` find ids"
        )
        raise NotFoundError(f"there is no note {name!r}; {hint}")

    def _named(self, name: str) -> list[Note]:
        exact = name.removeprefix("./")
        if note := self.get(exact) or self.get(note_id(exact)):
            return [note]
        if exact != name:  # a path from the top of the vault is never looked for elsewhere
            return []
        paths = self.files.named(name.replace("\\", "/")) if name else []
        if found := [note for path in paths if (note := self.get(note_id(path)))]:
            return found
        for kind in ("alias", "title"):
            if len(rows := self.columns.having(label(kind, names.fold(name)))):
                found = [self.columns.note(row) for row in rows.tolist()]
                return [note for note in found if not note.team] or found
        return []

    def _entry(self, id: str, heading: str) -> Note | None:
        return self.get(f"{id}#{names.anchor(heading)}") if heading[:1].isdigit() else None

    def _resembling(self, name: str) -> list[str]:
        import difflib

        wanted = names.stem(name)[:100]
        stems = {names.stem(path): note_id(path) for path in self.paths}
        close = [stem for stem in stems if len(wanted) > 2 and wanted in stem]
        alike = (stem for stem in stems if stem[:1] == wanted[:1] or stem[-2:] == wanted[-2:])
        return [stems[stem] for stem in close or difflib.get_close_matches(wanted, list(alike), 3, 0.7)]

    def passages(self, note: Note) -> list[Passage]:
        row = self.row(note.id)
        return [] if row is None else [self.columns.passage(each) for each in self.columns.passages_of(row)]

    def text(self, note: Note) -> str:
        return "\n\n".join(passage.text for passage in self.passages(note))

    def vectors(self, notes: Sequence[Note]) -> Array | None:
        """A unit vector for each note, from its passages; None without a static model."""
        if self.model is None:
            return None
        columns = self.columns
        sums = np.zeros(
            (len(notes), max((each.vectors.shape[1] for each in columns.segments), default=0)), "f4"
        )
        for index, note in enumerate(notes):
            own = columns.passages_of(row) if (row := self.row(note.id)) is not None else range(0)
            for _, segment, rows in columns.by_segment(np.arange(own.start, own.stop)):
                sums[index] = segment.vectors[rows].sum(axis=0)
        return unit_rows(sums)

    def edges(self) -> list[Edge]:
        """Every link that leads to exactly one other note."""
        if self._edges is None:
            columns = self.columns
            linking = columns.rows[columns.link_counts[columns.rows] > 0]
            self._edges = [edge for row in linking.tolist() for edge in self.edges_from(columns.note(row))]
            for edge in self._edges:
                self._neighbours.setdefault(edge.source, set()).add(edge.target)
                self._neighbours.setdefault(edge.target, set()).add(edge.source)
        return self._edges

    def edges_from(self, note: Note) -> list[Edge]:
        edges = []
        for link in note.links:
            paths = self.files.resolve(link, note.path) if link.target else []
            if len(paths) == 1 and self.row(id := note_id(paths[0])) is not None:
                target = entry.id if (entry := self._entry(id, link.anchor)) else id
                if target != note.id:
                    edges.append(Edge(note.id, target, link.key, link.line))
        return edges

    def edges_to(self, note: Note) -> list[Edge]:
        stems = sorted(self.files.link_stems(note))
        rows = dict.fromkeys(
            row for stem in stems for row in self.columns.having(label(stem), "links").tolist()
        )
        return [
            edge for row in rows for edge in self.edges_from(self.columns.note(row)) if edge.target == note.id
        ]

    def degree(self, note: Note) -> int:
        """How many other notes it links to or is linked from."""
        if self._edges is not None:
            return len(self._neighbours.get(note.id, ()))
        return len({edge.target for edge in self.edges_from(note)} | {e.source for e in self.edges_to(note)})


def _first_few(ids: Sequence[str]) -> str:
    return ", ".join(ids[:8]) + (f" and {len(ids) - 8} more" if len(ids) > 8 else "")


def unmarked_paths(whole: Snapshot) -> list[str]:
    """The notes that only history can tell about: see `Note.is_unmarked`."""
    columns = whole.columns
    if "unmarked" not in columns.memo:
        files = columns.file_of[columns.live & columns["unmarked"]]
        columns.memo["unmarked"] = [columns.paths[file] for file in files.tolist()]
    paths: list[str] = columns.memo["unmarked"]
    return paths


def undated_files(whole: Snapshot) -> Array:
    """The numbers of the files in which a note has no date of its own."""
    columns = whole.columns
    found: Array = columns.file_of[columns.live & np.isnan(columns["updated"]) & np.isnan(columns["created"])]
    return found
