"""Finding what has become of tied code. Nothing is written but a cache of the verdicts."""

import marshal
import os
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from memtool import locations
from memtool.code.concerns import CLOCK_TICK, changed_at, replace_file, stamp
from memtool.code.ties import CHANGED, FRESH, GONE, UNKNOWN, Place, Tie
from memtool.code.tree import Tree, blob_name

if TYPE_CHECKING:  # most verdicts come from the cache, and need no tokens
    from memtool.code.fingerprint import Code, Fingerprint

_CACHE = "code-2"  # a new name discards the verdicts of an older checker
_MOST_CACHED = 20_000  # beyond these, only the ties of the latest check are kept
_FEW_FILES = 30  # are searched sooner than git tells which words to look for
_STRONG = 2  # the evidence from which code counts as edited here, and is not looked for elsewhere


class _Verdict(NamedTuple):
    state: str
    path: str
    start: int | None
    end: int | None
    stamps: list[str]  # of the tied file and of `path`; it holds while they do
    is_lost: bool = False  # the code may be in some other file
    # It is in no file that last changed between these times. The first is 0 once all files are searched.
    searched: tuple[int, int] = (0, 0)

    @property
    def place(self) -> Place:
        """Code is not called gone before every file is searched."""
        is_open = self.state == GONE and self.searched[0]
        return Place(UNKNOWN if is_open else self.state, self.path, self.start, self.end)


class Checker:
    """For one command: it assumes that the working tree does not change meanwhile."""

    def __init__(self, top: str, cache: Path | None = None, *, seconds: float = float("inf")) -> None:
        """`seconds` limits the search of other files. The next checker goes on where this one stopped."""
        self.tree, self._seconds = Tree(top), seconds
        self._file = cache and cache / _CACHE / locations.vault_key(top)
        self._started = time.time_ns() - CLOCK_TICK
        self.lost: list[Tie] = []  # whose code was looked for in other files, and not found

    def check(self, ties: Sequence[Tie]) -> list[Place]:
        verdicts, missing = dict[Tie, _Verdict](), []
        earlier = {tie: self._remembered(tie) for tie in ties}
        for tie in sorted(earlier, key=lambda tie: tie.path):  # so that each file is tokenized once
            if (old := earlier[tie]) and old.stamps == self._stamps(tie, old.path):
                verdicts[tie] = old
            elif self.tree.is_inside(tie.path) and not self.tree.status(tie.path):
                missing.append(tie)
            else:
                verdicts[tie] = new = self._in_file(tie, tie.path)
                if old and new.is_lost and (old.state, old.path) == (new.state, new.path):
                    verdicts[tie] = new._replace(searched=old.searched)  # it concerns the other files
        verdicts |= self._after_renames(missing)
        self._search(verdicts)
        self.lost = [tie for tie, verdict in verdicts.items() if verdict.is_lost]
        self._save(verdicts, earlier)
        return [verdicts[tie].place for tie in ties]

    def ever_had(self, path: str) -> bool:
        """Whether the repository has or had a file. That may take all its history, so marks ask once."""
        if self.tree.status(path):
            return True
        if (key := f"\0{path}") not in self._cache or self._seconds == float("inf"):
            self._keep({key: marshal.dumps(self.tree.ever_had(path))})
        return self._cache[key] == marshal.dumps(True)

    def _stamps(self, tie: Tie, path: str) -> list[str]:
        return [self.tree.stamp(tie.path), self.tree.stamp(path)]

    def _verdict(self, tie: Tie, place: Place, *, is_lost: bool = False) -> _Verdict:
        stamps = self._stamps(tie, place.path)
        return _Verdict(place.state, place.path, place.start, place.end, stamps, is_lost)

    def _in_file(self, tie: Tie, path: str) -> _Verdict:
        """By one file alone: the tied one, or the one that it was renamed to."""
        if not self.tree.status(path):  # it lies outside the working tree
            return self._verdict(tie, tie.at(UNKNOWN))
        if tie.start is None or tie.end is None:
            return self._verdict(tie, Place(FRESH, path, None, None))
        if tie.fingerprint and blob_name(self.tree.text(path) or "") == tie.fingerprint[:10]:
            return self._verdict(tie, Place(FRESH, path, tie.start, tie.end))
        if not (known := _fingerprint(tie)) or not (code := self.tree.code(path)):
            return self._verdict(tie, Place(UNKNOWN, path, tie.start, tie.end))
        code = code.as_for(known)
        if span := code.unchanged(known, tie.start):
            return self._verdict(tie, Place(FRESH, path, *code.lines(span)))
        span = code.edited(known, tie.end - tie.start + 1)
        place = Place(CHANGED, path, *code.lines(span)) if span else Place(GONE, path, tie.start, tie.end)
        return self._verdict(tie, place, is_lost=code.evidence(known) < _STRONG and bool(known.probes))

    def _after_renames(self, missing: list[Tie]) -> dict[Tie, _Verdict]:
        renames, verdicts = self.tree.renames({tie.path for tie in missing}), {}
        for tie in missing:
            if self.tree.is_absent_on_purpose(tie.path):
                verdicts[tie] = self._verdict(tie, tie.at(UNKNOWN))
            elif tie.path in renames:
                verdicts[tie] = self._in_file(tie, renames[tie.path])
            else:
                verdicts[tie] = self._verdict(tie, tie.at(GONE), is_lost=True)
        return verdicts

    def _search(self, verdicts: dict[Tie, _Verdict]) -> None:
        """Look for lost code in the files that have not been searched as they are now, the latest first."""
        if not (lost := {tie: verdict.searched for tie, verdict in verdicts.items() if verdict.is_lost}):
            return
        from memtool.code import changes
        from memtool.code.tokens import related_suffixes

        first, last = max(first for first, _ in lost.values()), min(last for _, last in lost.values())
        endings = related_suffixes(tie.path for tie in lost)
        listing = self._file and self._file.with_suffix(".listing")
        times = changes.edited_since(self.tree, listing, endings, last) if listing and not first else None
        if times is None:
            times = {path: stamp(f"{self.tree.top}/{path}") for path in self.tree.ending_in(endings)}
            if listing:
                changes.keep_listing(self.tree, listing, self._started)
            # A whole file may be deleted first, and put elsewhere later.
            verdicts |= self._after_renames([tie for tie in lost if tie.start is None and lost[tie][1]])
        elif not times:
            return
        files = [(when, path) for path, when in times.items() if when and not first < when < last]
        stopped_at = self._search_files(sorted(files, reverse=True), verdicts)
        for tie, (first, last) in lost.items():
            if verdicts[tie].is_lost:
                is_joined = stopped_at < last  # the two searches left no gap between them
                oldest = min(first, stopped_at) if is_joined else stopped_at
                verdicts[tie] = verdicts[tie]._replace(
                    searched=(oldest if tie.fingerprint else 0, self._started)
                )

    def _search_files(self, files: list[tuple[int, str]], verdicts: dict[Tie, _Verdict]) -> int:
        """Returns when the first file that there was no time for last changed, or else 0."""
        from memtool.code.search import MOST_BY_WORDS, Search

        prints = {tie: _fingerprint(tie) for tie, verdict in verdicts.items() if verdict.is_lost}
        wanted = {tie: known for tie, known in prints.items() if known and known.probes}
        is_worth_asking = len(wanted) <= MOST_BY_WORDS and len(wanted) + _FEW_FILES < len(files)
        texts = self.tree.objects([known.blob for known in wanted.values() if is_worth_asking])
        search, deadline = Search(self.tree, dict(wanted), texts), time.monotonic() + self._seconds
        for changed, path in files:
            if not wanted:
                break
            if time.monotonic() > deadline:
                return changed
            for tie, code in search.candidates(path):
                if tie in wanted and (place := _moved(tie, wanted[tie], verdicts[tie], path, code)):
                    verdicts[tie] = self._verdict(tie, place, is_lost=place.state != FRESH)
                    if place.state == FRESH:
                        del wanted[tie]
        return 0

    @cached_property
    def _cache(self) -> dict[str, bytes]:
        """Each verdict is packed by itself, since a recall needs only a few."""
        with suppress(OSError, EOFError, ValueError, TypeError):
            return dict(marshal.loads(self._file.read_bytes())) if self._file else {}
        return {}

    def _remembered(self, tie: Tie) -> _Verdict | None:
        with suppress(KeyError, EOFError, ValueError, TypeError):
            return _Verdict(*marshal.loads(self._cache[str(tie)]))
        return None

    def _save(self, verdicts: dict[Tie, _Verdict], earlier: dict[Tie, _Verdict | None]) -> None:
        new = {
            str(tie): marshal.dumps(tuple(verdict))
            for tie, verdict in verdicts.items()
            if verdict != earlier[tie] and self._is_worth_keeping(tie, verdict)
        }
        if new and len(self._cache) >= max(_MOST_CACHED, 2 * len(verdicts)):
            for old in self._cache.keys() - map(str, verdicts):
                del self._cache[old]
        self._keep(new)

    def _keep(self, entries: dict[str, bytes]) -> None:
        if not entries.items() <= self._cache.items():
            self._cache.update(entries)
            if self._file:
                replace_file(str(self._file), marshal.dumps(self._cache))

    def _is_worth_keeping(self, tie: Tie, verdict: _Verdict) -> bool:
        """A file that was written within this tick of the clock could change again and keep its stamp."""
        statuses = filter(None, map(self.tree.status, (tie.path, verdict.path)))
        is_settled = all(changed_at(status) < self._started for status in statuses)
        took_work = bool(tie.fingerprint) or not verdict.stamps[0]
        return is_settled and took_work and verdict.state != UNKNOWN


def _moved(tie: Tie, known: "Fingerprint", so_far: _Verdict, path: str, code: "Code") -> Place | None:
    """Where another file has the code, or what is plainly an edited form of it."""
    from memtool.code.probes import probe

    if path == so_far.path or probe(os.fsencode(path)) in known.twins:
        return None
    if spans := code.copies(known.size, known.digest):
        return Place(FRESH, path, *code.lines(spans[0]))
    is_recognised = so_far.state == GONE and code.evidence(known) > _STRONG
    if is_recognised and (span := code.edited(known, (tie.end or 0) - (tie.start or 0) + 1)):
        return Place(CHANGED, path, *code.lines(span))
    return None


def _fingerprint(tie: Tie) -> "Fingerprint | None":
    from memtool.code.fingerprint import Fingerprint

    return None if tie.start is None else Fingerprint.parse(tie.fingerprint)


def probes_to_watch(ties: Sequence[Tie]) -> list[tuple[int, ...]]:
    """For each lost tie, the probes that a file must have if the code has turned up in it."""
    return [known.probes for known in map(_fingerprint, ties) if known and known.probes]
