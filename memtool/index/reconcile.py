"""Bringing a manifest into step with a scan: compare stamps, then hashes, and index what is new."""

import time
from _blake2 import blake2b
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from memtool.errors import Reporter, explain
from memtool.index.batch import Array, merge, spans
from memtool.index.forking import forked
from memtool.index.scan import Scan
from memtool.index.segment import FILE_ROW, Flaw, Manifest, Segment, Store, pack
from memtool.notes.note import LARGEST_NOTE, Problem, note_id

if TYPE_CHECKING:
    from memtool.models.static import StaticModel
    from memtool.notes.parse import Parsed

_NOWHERE = -1  # the segment of a file that has no notes, and the size of one that must be read again
_FIRST_BYTES, _MOST_BYTES = 400_000, 4_000_000  # of text in a batch; small at first, to save progress early
_SMALL, _LARGEST = 200, 60_000  # passages in a segment


@dataclass(frozen=True)
class Pass:
    """How many files an update found in each state."""

    added: int = 0
    changed: int = 0
    removed: int = 0
    moved: int = 0


def is_current(manifest: Manifest, found: Scan) -> bool:
    return (
        manifest.paths == found.paths
        and manifest.files["stamp"].tobytes() == np.array(found.stamps, "i8").tobytes()
        and manifest.obstacles == _obstacles(found)
        and manifest.ignored == found.ignored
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
    counts: dict[str, int] = field(default_factory=lambda: {"added": 0, "changed": 0, "moved": 0})

    def __post_init__(self) -> None:
        if self.old.dialect != self.found.dialect:
            self.old = Manifest()
        old, found = self.old, self.found
        self.paths, stamps = list(found.paths), list(found.stamps)
        if found.unreadable:  # an unreadable folder is not an empty one
            folders = tuple(found.unreadable)
            for row, path in enumerate(old.paths):
                if path.startswith(folders):
                    self.paths.append(path)
                    stamps += old.files["stamp"][row].tolist()
        self.stamps = np.array(stamps, "i8").reshape(-1, 3)
        rows = {path: row for row, path in enumerate(old.paths)}
        self.before = np.array([rows.pop(path, _NOWHERE) for path in self.paths], "i8")
        self.gone = {
            int(old.files["digest"][row]): row for path, row in rows.items() if path not in old.flaws
        }
        self.removed, self._vanished = len(rows), rows
        self.files = np.zeros(len(self.paths), FILE_ROW)
        self.files["segment"] = self.files["stamp"] = _NOWHERE
        known = self.before != _NOWHERE
        self.files[known] = old.files[self.before[known]]
        self.stale = np.flatnonzero((self.files["stamp"] != self.stamps).any(axis=1))
        self.segments = list(old.segments)
        self.flaws = {path: flaws for path, flaws in old.flaws.items() if path not in rows}

    def run(self, *, may_fork: bool = False) -> tuple[Manifest, Pass]:
        for problem in self.found.problems:
            if problem.path not in self.old.obstacles:
                self.reporter.notice(str(problem))
        for packed, files in self._packed_batches(may_fork):
            self.segments.append(self._saved(packed))
            if files is not None:
                self._publish(files)
        self._compact()
        manifest = self._publish(self.files)
        self.reporter.progress("Indexing", len(self.stale), len(self.stale))
        return manifest, Pass(removed=self.removed - self.counts["moved"], **self.counts)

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

    @property
    def stale_bytes(self) -> int:
        return int(self.stamps[self.stale, 0].sum())

    def words_only(self) -> Manifest:
        """In place of `run`, without a store or a model: the new notes get no vectors, and are not merged."""
        for _, notes in self._batches():
            self.segments.append(self._saved(self._packed(notes)))
        return self._publish(self.files)

    def _packed_batches(self, may_fork: bool) -> Iterator[tuple[bytes, Array | None]]:
        """Each batch in order and, for all but the last, the files' rows as they were when it was read.

        With `may_fork`, a batch is built on another core while the next one is read.
        """
        with ExitStack() as children:
            started: list[tuple[Callable[[], bytes], Array]] = []
            for done, notes in self._batches():
                earlier, started, is_last = started, [], done == len(self.stale)
                if may_fork and not is_last:
                    child = children.enter_context(forked(partial(self._packed, notes)))
                    started, own = [(child, self.files.copy())], []
                else:
                    own = [(self._packed(notes), None if is_last else self.files)]
                yield from ((result(), files) for result, files in earlier)
                yield from own
            yield from ((result(), files) for result, files in started)

    def _batches(self) -> "Iterator[tuple[int, list[tuple[Parsed, int]]]]":
        notes: list[tuple[Parsed, int]] = []
        size, enough, segment = 0, _FIRST_BYTES, len(self.segments)
        for done, row in enumerate(self.stale.tolist(), 1):
            self.reporter.progress("Indexing", done - 1, len(self.stale))
            if parsed := self._read(row):
                self.files["segment"][row], self.files["first"][row] = segment, len(notes)
                self.files["count"][row] = len(parsed)
                notes += parsed
                size += 300 + int(self.stamps[row, 0])
            if notes and (size >= enough or done == len(self.stale)):
                yield done, notes
                notes, size, enough = [], 0, min(enough * 3, _MOST_BYTES)
                segment += 1

    def _read(self, row: int) -> "list[tuple[Parsed, int]]":
        """Refresh a file's row. Its notes are returned only if they have to be indexed."""
        path, file, stamp = self.paths[row], self.files[row : row + 1], _stamp_to_record(self.stamps[row])
        try:
            with open(f"{self.root}/{path}", "rb") as opened:
                data = opened.read() if self.stamps[row, 0] <= LARGEST_NOTE else None
        except OSError as error:
            lasting = isinstance(error, PermissionError)
            file[0] = (stamp if lasting else _NOWHERE, 0, _NOWHERE, 0, 0)
            if not isinstance(error, FileNotFoundError):
                self._set_flaws(path, [Problem(path, 0, "unreadable", f"cannot be read ({error.strerror})")])
            return []
        digest = _digest(path, data)
        if digest != file["digest"][0] and digest in self.gone:
            file[0] = self.old.files[self.gone.pop(digest)]
            self.counts["moved"] += 1
            self._set_flaws(path, [])
        if digest == file["digest"][0]:
            file["stamp"] = stamp
            return []
        file[0] = (stamp, digest, _NOWHERE, 0, 0)
        self.counts["added" if self.before[row] == _NOWHERE else "changed"] += 1
        if data is None:
            self._set_flaws(
                path, [Problem(path, 0, "size", "over the limit of 10 MB, so it is not searched")]
            )
            return []
        from memtool.index.build import with_audiences
        from memtool.notes.parse import parse_file

        parsed, problems = parse_file(path, data, self.found.dialect)
        self._set_flaws(path, problems)
        return with_audiences(path, data, parsed, self.found.dialect, of_team=self.of_team)

    def _set_flaws(self, path: str, problems: list[Problem]) -> None:
        self.flaws.pop(path, None)
        for problem in problems:
            self.flaws.setdefault(path, []).append((problem.line, problem.kind, problem.message))
            self.reporter.notice(str(problem))

    def _packed(self, notes: "list[tuple[Parsed, int]]") -> bytes:
        from memtool.index.build import build

        return pack(build(notes, self.model))

    def _saved(self, packed: bytes) -> Segment:
        try:
            return self.store.add(packed) if self.store else Segment(packed)
        except OSError as error:
            self._stop_saving(error)
            return Segment(packed)

    def _stop_saving(self, error: OSError) -> None:
        self.store = None
        self.reporter.notice(f"the index cannot be saved, so searches are slower: {explain(error)}")

    def _publish(self, files: Array) -> Manifest:
        found = self.found
        manifest = Manifest(
            self.paths, files, self.segments, self.flaws, _obstacles(found), found.ignored, found.dialect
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
        sizes = [
            int(each.notes["passages"][mask].sum()) for each, mask in zip(self.segments, live, strict=True)
        ]
        groups: list[list[int]] = []
        for number in sorted((n for n, mask in enumerate(live) if mask.any()), key=sizes.__getitem__):
            total = sum(sizes[other] for other in groups[-1]) if groups else 0
            if groups and sizes[number] <= max(_SMALL, 4 * total) and total + sizes[number] <= _LARGEST:
                groups[-1].append(number)
            else:
                groups.append([number])
        segments, before = [], self.files["segment"].copy()
        for place, group in enumerate(groups):
            if len(group) == 1 and sizes[group[0]] >= 0.75 * len(self.segments[group[0]].passages):
                segments.append(self.segments[group[0]])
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
