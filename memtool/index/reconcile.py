"""Bringing a manifest into step with a scan: compare stamps, then hashes, and index what is new."""

import math
import time
from _blake2 import blake2b
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from memtool.errors import Reporter, explain
from memtool.index.batch import Array, merge, spans
from memtool.index.forking import shared, usable_cores
from memtool.index.scan import Scan
from memtool.index.segment import FILE_ROW, Flaw, Manifest, Segment, Store, pack
from memtool.notes.note import LARGEST_NOTE, Problem, note_id

if TYPE_CHECKING:
    from memtool.models.static import StaticModel
    from memtool.notes.parse import Parsed

_NOWHERE = -1  # the segment of a file that has no notes, and the size of one that must be read again
_FIRST_BYTES, _MOST_BYTES = 400_000, 6_000_000  # of text in a batch
_FILE_BYTES = 300  # A file costs as much to index as this much more text.
_SMALL, _LARGE, _LARGEST = 200, 3000, 60_000  # passages in a segment
_FEW_LARGE = 4  # So many large segments cost a search less than merging them costs an update.


@dataclass(frozen=True)
class Pass:
    """How many files an update found in each state."""

    added: int = 0
    changed: int = 0
    removed: int = 0
    moved: int = 0


@dataclass(frozen=True)
class _Indexed:
    """What reading a batch of files gave."""

    files: Array  # a FILE_ROW for each, with 0 for the new segment
    problems: list[Problem]
    packed: bytes | None  # that segment, if they have any notes


def is_current(manifest: Manifest, found: Scan) -> bool:
    return (
        found.has_paths(manifest.paths)
        and manifest.files["stamp"].tobytes() == found.stamps
        and manifest.obstacles == _obstacles(found)
        and manifest.dialect == found.dialect
    )


def _obstacles(found: Scan) -> dict[str, Flaw]:
    return {problem.path: (problem.line, problem.kind, problem.message) for problem in found.problems}


@dataclass
class Update:
    """One pass. Without a `store`, or once saving fails, the result is kept in memory only."""

    root: Path
    old: Manifest
    found: Scan
    model: "StaticModel | None"
    store: Store | None
    reporter: Reporter
    of_team: bool = False

    def __post_init__(self) -> None:
        if self.old.dialect != self.found.dialect:
            self.old = Manifest()
        old, found = self.old, self.found
        if found.has_paths(old.paths):  # as after an edit
            self.paths, self.before, self._vanished = old.paths, np.arange(found.count), {}
        else:
            rows = dict(zip(old.paths, range(len(old.paths)), strict=True))
            folders = tuple(found.unreadable)  # An unreadable folder is not an empty one.
            self.paths = found.paths + [path for path in old.paths if folders and path.startswith(folders)]
            self.before = np.array([rows.pop(path, _NOWHERE) for path in self.paths], "i8")
            self._vanished = rows
        unread = old.files["stamp"][self.before[found.count :]]
        self.stamps = np.concatenate([np.frombuffer(found.stamps, "i8").reshape(-1, 3), unread])
        self.files = np.zeros(len(self.paths), FILE_ROW)
        self.files["segment"] = self.files["stamp"] = _NOWHERE
        known = self.before != _NOWHERE
        self.files[known] = old.files[self.before[known]]
        self.stale = np.flatnonzero((self.files["stamp"] != self.stamps).any(axis=1))
        self.segments = list(old.segments)
        self.flaws = {path: flaws for path, flaws in old.flaws.items() if path not in self._vanished}

    def run(self) -> tuple[Manifest, Pass]:
        for problem in self.found.problems:
            if problem.path not in self.old.obstacles:
                self.reporter.notice(str(problem))
        counts = self._catch_up()
        self._compact()
        return self._publish(), counts

    def words_only(self) -> Manifest:
        """In place of `run`, without a store or a model: the new notes get no vectors, and are not merged."""
        self._catch_up()
        return self._publish()

    def renames(self) -> dict[str, str]:
        """Old id to new, for the notes that were renamed by hand. That keeps a file's mtime."""
        if not self._vanished:
            return {}
        alike: dict[bytes, tuple[list[str], list[str]]] = {}
        for path, row in self._vanished.items():
            alike.setdefault(self.old.files["stamp"][row, 1].tobytes(), ([], []))[0].append(path)
        for row in np.flatnonzero(self.before == _NOWHERE).tolist():
            alike.setdefault(self.stamps[row, 1].tobytes(), ([], []))[1].append(self.paths[row])
        return {note_id(old[0]): note_id(new[0]) for old, new in alike.values() if len(old) == len(new) == 1}

    def is_within(self, files: int, size: int) -> bool:
        """Whether no more files than this, with no more bytes, have to be read."""
        return len(self.stale) <= files and int(self.stamps[self.stale, 0].sum()) <= size

    def _catch_up(self) -> Pass:
        """Index what has changed. The index is saved after each batch, so an interruption loses little."""
        rows, moved = self._reuse_unchanged()
        sizes = np.minimum(self.stamps[rows, 0], LARGEST_NOTE) + _FILE_BYTES
        cores = usable_cores() if sizes.sum() > _FIRST_BYTES else 1
        batches, done = _in_batches(rows, sizes, cores), 0

        def report() -> None:
            self.reporter.progress("Indexing", done, len(rows))

        with shared(self._index, batches, cores, report) as results:
            for batch in batches:
                report()
                self._add(batch, next(results))
                if (done := done + len(batch)) < len(rows):
                    self._publish()
        report()
        read = rows[self.files["digest"][rows] > 0]
        added = int((self.before[read] == _NOWHERE).sum())
        return Pass(added, len(read) - added, len(self._vanished) - moved, moved)

    def _reuse_unchanged(self) -> tuple[Array, int]:
        """Keep the notes of files that were only touched or moved. Returns the rest, and how many moved."""
        old, changed, moved = self.old, [], 0
        gone = {
            int(old.files["digest"][row]): row
            for path, row in self._vanished.items()
            if path not in old.flaws
        }
        for row in self.stale.tolist():
            known, stamp, digest = int(self.files["digest"][row]), _stamp_to_record(self.stamps[row]), None
            if known or gone:
                with suppress(OSError):
                    digest = _digest(self.paths[row], self._read(row))
            if digest != known and digest in gone:
                self.files[row] = old.files[gone.pop(digest)]
                self.flaws.pop(self.paths[row], None)
                moved += 1
            elif digest != known:
                changed.append(row)
                continue
            self.files["stamp"][row] = stamp
        return np.array(changed, "i8"), moved

    def _read(self, row: int) -> bytes | None:
        """None for a file that is too large."""
        with open(f"{self.root}/{self.paths[row]}", "rb", buffering=0) as file:
            return file.readall() if self.stamps[row, 0] <= LARGEST_NOTE else None

    def _index(self, rows: Array) -> _Indexed:
        """Read and index some files. This changes nothing, so another process can do it."""
        from memtool.index.build import build, read_file

        files: list[tuple[object, ...]] = []
        notes: list[tuple[Parsed, int]] = []
        problems = []
        for row in rows.tolist():
            path, stamp = self.paths[row], _stamp_to_record(self.stamps[row])
            try:
                data = self._read(row)
            except OSError as error:
                files.append((stamp if isinstance(error, PermissionError) else _NOWHERE, 0, _NOWHERE, 0, 0))
                if not isinstance(error, FileNotFoundError):
                    problems.append(Problem(path, 0, "unreadable", f"cannot be read ({error.strerror})"))
                continue
            own, flaws = read_file(path, data, self.found.dialect, of_team=self.of_team)
            place = (0, len(notes), len(own)) if own else (_NOWHERE, 0, 0)
            files.append((stamp, _digest(path, data), *place))
            notes += own
            problems += flaws
        packed = pack(build(notes, self.model)) if notes else None
        return _Indexed(np.array(files, FILE_ROW), problems, packed)

    def _add(self, rows: Array, indexed: _Indexed) -> None:
        self.files[rows] = indexed.files
        if indexed.packed:
            self.files["segment"][rows[indexed.files["count"] > 0]] = len(self.segments)
            self.segments.append(self._saved(indexed.packed))
        for row in rows.tolist():
            self.flaws.pop(self.paths[row], None)
        for problem in indexed.problems:
            self.flaws.setdefault(problem.path, []).append((problem.line, problem.kind, problem.message))
            self.reporter.notice(str(problem))

    def _saved(self, packed: bytes) -> Segment:
        try:
            return self.store.add(packed) if self.store else Segment(packed)
        except OSError as error:
            self._stop_saving(error)
            return Segment(packed)

    def _stop_saving(self, error: OSError) -> None:
        self.store = None
        self.reporter.notice(f"the index cannot be saved, so searches are slower: {explain(error)}")

    def _publish(self) -> Manifest:
        found = self.found
        manifest = Manifest(
            self.paths, self.files, self.segments, self.flaws, _obstacles(found), found.dialect
        )
        try:
            if self.store:
                self.store.publish(manifest)
        except OSError as error:
            self._stop_saving(error)
        return manifest

    def _compact(self) -> None:
        """Merge segments of like size, and rewrite those that are much outdated, so that they stay few."""
        live = [self._live(number) for number in range(len(self.segments))]
        sizes = {
            number: int(self.segments[number].notes["passages"][mask].sum())
            for number, mask in enumerate(live)
            if mask.any()
        }
        segments, before = [], self.files["segment"].copy()
        for place, group in enumerate(_to_merge(sizes)):
            first = self.segments[group[0]]
            if len(group) == 1 and sizes[group[0]] >= 0.75 * len(first.passages):
                segments.append(first)
            else:
                merged = merge([(self.segments[n].batch(), live[n]) for n in group])
                segments.append(self._saved(pack(merged)))
                start = 0
                for number in group:
                    own = before == number
                    self.files["first"][own] = start + np.cumsum(live[number])[self.files["first"][own]] - 1
                    start += int(live[number].sum())
            self.files["segment"][np.isin(before, group)] = place
        self.segments = segments

    def _live(self, number: int) -> Array:
        own = self.files["segment"] == number
        mask = np.zeros(len(self.segments[number].notes), bool)
        mask[spans(self.files["first"][own], self.files["count"][own])] = True
        return mask


def _in_batches(rows: Array, sizes: Array, cores: int) -> list[Array]:
    """Several cores get equal batches, so that none waits. One starts small, since it may be a hook's."""
    total = int(sizes.sum())
    if cores > 1:
        cuts = np.linspace(0, total, cores * math.ceil(total / cores / _MOST_BYTES), endpoint=False)
    else:
        cuts = np.array([_FIRST_BYTES, 4 * _FIRST_BYTES, *range(_MOST_BYTES, total, _MOST_BYTES)])
    return [batch for batch in np.split(rows, np.searchsorted(np.cumsum(sizes), cuts)) if len(batch)]


def _to_merge(sizes: dict[int, int]) -> list[list[int]]:
    """The segments in groups that are each to become one, given how many live passages each has."""
    large = [number for number, size in sizes.items() if size >= _LARGE]
    kept = large if len(large) <= _FEW_LARGE else []
    groups: list[list[int]] = []
    for number in sorted(sizes.keys() - kept, key=lambda number: (sizes[number], number)):
        total = sum(sizes[other] for other in groups[-1]) if groups else 0
        if groups and sizes[number] <= max(_SMALL, 4 * total) and total + sizes[number] <= _LARGEST:
            groups[-1].append(number)
        else:
            groups.append([number])
    return groups + [[number] for number in kept]


def _stamp_to_record(stamp: Array) -> tuple[int, int, int]:
    """Marks a file for rereading if it was written just now: it could change again with the same times."""
    size, modified, changed = stamp.tolist()
    tick = 20_000_000 if modified % 10**7 or changed % 10**7 else 2_500_000_000
    now = time.time_ns()
    return _NOWHERE if min(abs(now - modified), abs(now - changed)) < tick else size, modified, changed


def _digest(path: str, data: bytes | None) -> int:
    """A hash of all that a file's notes depend on: its bytes, its name, and whether it is in a journal."""
    folder, _, name = path.rpartition("/")
    digest = blake2b(
        f"{folder.lower().rpartition('/')[2] == 'journal'}/{name!r}/{data is None}".encode(), digest_size=8
    )
    digest.update(data or b"")
    return int.from_bytes(digest.digest())
