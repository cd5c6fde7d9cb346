"""Making ties, and finding what has become of them. Nothing is written but a cache."""

import json
import os
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from memtool import files, locations
from memtool.code.concerns import CLOCK_TICK, changed_at, probe, probes_of, replace_file, words
from memtool.code.ties import CHANGED, FRESH, GONE, UNKNOWN, Place, Tie
from memtool.code.tree import Tree, blob_name
from memtool.errors import UsageError

if TYPE_CHECKING:  # most verdicts come from the cache, and need no tokens
    from memtool.code.fingerprint import Code, Fingerprint

_CACHE = "code-1"  # a new name discards the verdicts of an older checker
_MOST_CACHED = 20_000
_FEW = 30  # ties
_STRONG = 2  # the evidence from which code counts as edited here, and is not looked for elsewhere


class _Verdict(NamedTuple):
    state: str
    path: str
    start: int | None
    end: int | None
    stamps: list[str]  # of the tied file and of `path`; it holds while they do
    searched: int = 0  # if the code was found nowhere, when that was: only later files can have it
    is_hasty: bool = False  # the search ran out of time


class Checker:
    """For one command: it assumes that the working tree does not change meanwhile."""

    def __init__(self, top: str, cache: Path | None = None, *, seconds: float = float("inf")) -> None:
        """`seconds` limits the search of other files, which begins with the latest."""
        self.tree, self._seconds = Tree(top), seconds
        self._cache = cache and cache / _CACHE / f"{locations.vault_key(top)}.json"
        self._started = time.time_ns() - CLOCK_TICK
        self._codes: dict[str, Code | None] = {}
        self._probes: dict[str, set[int]] = {}
        self._ties_made = 0
        self.lost: list[Tie] = []  # whose code was looked for in other files, and not found

    def tie(self, tie: Tie) -> Tie:
        """The tie with the fingerprint of the code as it is now."""
        if not self.tree.is_inside(tie.path):
            raise UsageError(f"{tie.path} is not in the working tree of {self.tree.top}")
        if not self.tree.status(tie.path):
            raise UsageError(f"there is no file {tie.path} in {self.tree.top}")
        if tie.start is None or tie.end is None:
            return replace(tie, fingerprint="")
        if self.tree.is_ignored(tie.path):  # a short secret could be guessed from its hash
            raise UsageError(f"git ignores {tie.path}, so it may hold secrets; tie all of it, without lines")
        if not (code := self._code(tie.path)):
            raise UsageError(f"{tie.path} is not a text file of at most 4 MB; tie all of it, without lines")
        from memtool.code.fingerprint import MOST_TWINS

        count = code.text.removesuffix("\n").count("\n") + 1
        if not 1 <= tie.start <= tie.end <= count:
            raise UsageError(f"{tie.path} has lines 1-{count}, so {tie.start}-{tie.end} is no range in it")
        if not (known := code.fingerprint(tie.start, tie.end, blob_name(code.text))):
            raise UsageError(f"{tie.at(FRESH)} is blank")
        twins = tuple(probe(os.fsencode(path)) for path in self._twins(tie, code, known))
        known = replace(known, twins=twins) if len(twins) <= MOST_TWINS else replace(known, probes=())
        return replace(tie, fingerprint=str(known))

    def check(self, ties: Sequence[Tie]) -> list[Place]:
        cached = (self._cache and files.read_json(self._cache, dict)) or {}
        verdicts: dict[Tie, _Verdict] = {}
        for tie in dict.fromkeys(ties):
            verdicts[tie] = self._still_valid(tie, cached.get(str(tie))) or self._in_its_file(tie, tie.path)
        if missing := [tie for tie, verdict in verdicts.items() if verdict.searched < 0]:
            self._follow_renames(missing, verdicts)
        self._search(verdicts)
        self.lost = [tie for tie, verdict in verdicts.items() if verdict.searched]
        self._save(cached, verdicts)
        return [Place(*verdicts[tie][:4]) for tie in ties]

    def _verdict(self, tie: Tie, place: Place, searched: int = 0) -> _Verdict:
        stamps = [self.tree.stamp(tie.path), self.tree.stamp(place.path)]
        return _Verdict(place.state, place.path, place.start, place.end, stamps, searched)

    def _still_valid(self, tie: Tie, cached: Any) -> _Verdict | None:
        with suppress(TypeError):
            verdict = _Verdict(*cached or ())
            is_current = verdict.stamps == [self.tree.stamp(tie.path), self.tree.stamp(verdict.path)]
            if is_current and not (verdict.is_hasty and self._seconds == float("inf")):
                return verdict
        return None

    def _save(self, cached: dict[str, object], verdicts: dict[Tie, _Verdict]) -> None:
        """A file that was written within this tick of the clock could change again and keep its stamp."""
        new = {}
        for tie, verdict in verdicts.items():
            if (tie.fingerprint or not verdict.stamps[0]) and verdict.state != UNKNOWN:
                statuses = filter(None, map(self.tree.status, (tie.path, verdict.path)))
                if cached.get(str(tie)) != list(verdict) and all(
                    changed_at(s) < self._started for s in statuses
                ):
                    new[str(tie)] = verdict
        if self._cache and new:
            replace_file(
                str(self._cache), json.dumps((cached if len(cached) < _MOST_CACHED else {}) | new).encode()
            )

    def _in_its_file(self, tie: Tie, path: str) -> _Verdict:
        """By the tied file alone. `searched` is -1 if that is missing, 1 if others may have the code."""
        if not self.tree.status(path):
            is_inside = self.tree.is_inside(path)
            return self._verdict(tie, tie.at(GONE if is_inside else UNKNOWN), -is_inside)
        if tie.start is None or tie.end is None:
            return self._verdict(tie, Place(FRESH, path, None, None))
        if tie.fingerprint and blob_name(self.tree.text(path) or "") == tie.fingerprint[:10]:
            return self._verdict(tie, Place(FRESH, path, tie.start, tie.end))
        known, code = _fingerprint(tie), self._code(path)
        if not known or not code:
            return self._verdict(tie, Place(UNKNOWN, path, tie.start, tie.end))
        code = code.as_for(known)
        if span := code.unchanged(known, tie.start):
            return self._verdict(tie, Place(FRESH, path, *code.lines(span)))
        span = code.edited(known, tie.end - tie.start + 1)
        place = Place(CHANGED, path, *code.lines(span)) if span else Place(GONE, path, tie.start, tie.end)
        return self._verdict(tie, place, code.evidence(known) < _STRONG and bool(known.probes))

    def _follow_renames(self, missing: list[Tie], verdicts: dict[Tie, _Verdict]) -> None:
        renames = self.tree.renames({tie.path for tie in missing})
        for tie in missing:
            if self.tree.is_absent_on_purpose(tie.path):
                verdicts[tie] = self._verdict(tie, tie.at(UNKNOWN))
            elif tie.path in renames:
                verdicts[tie] = self._in_its_file(tie, renames[tie.path])
            else:
                verdicts[tie] = self._verdict(tie, tie.at(GONE), 1)

    def _search(self, verdicts: dict[Tie, _Verdict]) -> None:
        """Look in the other files for code that has left its own."""
        if not (lost := {tie: _fingerprint(tie) for tie, verdict in verdicts.items() if verdict.searched}):
            return
        since = min(verdicts[tie].searched for tie in lost)
        paths = self.tree.changed_since(self._related({tie.path for tie in lost}), since)
        if paths and (earlier := [tie for tie in lost if tie.start is None and verdicts[tie].searched > 1]):
            self._follow_renames(earlier, verdicts)  # a file may be deleted first, and put elsewhere later
            lost = {tie: known for tie, known in lost.items() if verdicts[tie].searched}
        wanted = (
            self._words_of([known for known in lost.values() if known and known.probes]) if paths else None
        )
        deadline, is_hasty = time.monotonic() + self._seconds, False
        for path in paths:
            if is_hasty := time.monotonic() > deadline:
                break
            for tie, known in list(lost.items()) if self._has_words(path, wanted) else ():
                if place := self._moved(tie, known, path, verdicts[tie]):
                    verdicts[tie] = self._verdict(tie, place, place.state != FRESH)
                    if place.state == FRESH:
                        del lost[tie]
            if not lost:
                break
        for tie in lost if paths or since == 1 else ():
            verdicts[tie] = verdicts[tie]._replace(
                searched=self._started, is_hasty=is_hasty or verdicts[tie].is_hasty
            )

    def _moved(self, tie: Tie, known: "Fingerprint | None", path: str, so_far: _Verdict) -> Place | None:
        if not known or tie.start is None or tie.end is None:
            return None
        if path in (tie.path, so_far.path) or not (code := self._may_have(path, known)):
            return None
        if probe(os.fsencode(path)) in known.twins:
            return None
        if spans := code.copies(known.size, known.digest):
            return Place(FRESH, path, *code.lines(spans[0]))
        is_recognised = so_far.state == GONE and code.evidence(known) > _STRONG
        if is_recognised and (span := code.edited(known, tie.end - tie.start + 1)):
            return Place(CHANGED, path, *code.lines(span))
        return None

    def _related(self, paths: Collection[str]) -> list[str]:
        """The files that code from these could have moved to: those in the same language."""
        from memtool.code.tokens import related_suffixes

        endings = tuple({ending for path in paths for ending in related_suffixes(path)})
        return [path for path in self.tree.listing if path.lower().endswith(endings)]

    def _may_have(self, path: str, known: "Fingerprint") -> "Code | None":
        if path not in self._probes:
            self._probes[path] = probes_of(self.tree.data(path) or b"")
        has_words = known.probes and known.probe_numbers <= self._probes[path]
        return code.as_for(known) if has_words and (code := self._code(path)) else None

    def _twins(self, tie: Tie, code: "Code", known: "Fingerprint") -> Iterator[str]:
        """The other files that have this code already."""
        self._ties_made += 1
        wanted = [_probed_words(code.text, known)] if self._ties_made <= _FEW else None
        for path in self._related([tie.path]) if known.probes else ():
            other = path != tie.path and self._has_words(path, wanted) and self._may_have(path, known)
            if other and other.copies(known.size, known.digest):
                yield path

    def _has_words(self, path: str, wanted: list[list[bytes]] | None) -> bool:
        """Whether a file has all the words of any list. For a few ties, this is quicker than probes."""
        data = b"" if wanted is None else self.tree.data(path) or b""
        return wanted is None or any(all(map(data.__contains__, own)) for own in wanted)

    def _words_of(self, lost: "list[Fingerprint]") -> list[list[bytes]] | None:
        """The words behind each one's probes, if they are few and git has their files."""
        texts = self.tree.objects([known.blob for known in lost]) if len(lost) <= _FEW else [None]
        if None in texts:
            return None
        return [_probed_words(text or "", known) for text, known in zip(texts, lost, strict=True)]

    def _code(self, path: str) -> "Code | None":
        from memtool.code.fingerprint import Code
        from memtool.code.tokens import language_of

        if path not in self._codes:
            text = self.tree.text(path)
            self._codes[path] = None if text is None else Code(text, language_of(path))
        return self._codes[path]

    def diffs(self, pairs: Sequence[tuple[Tie, Place]]) -> Iterator[str | None]:
        """For each doubtful tie, how its code differs now. None if git does not have it as it was."""
        from difflib import unified_diff

        blobs = self.tree.objects([known.blob if (known := _fingerprint(tie)) else "0" for tie, _ in pairs])
        for (tie, place), blob in zip(pairs, blobs, strict=True):
            if (old := self._as_tied(tie, blob)) is None:
                yield None
                continue
            text = self.tree.text(place.path) if place.state == CHANGED else None
            new = text.split("\n")[(place.start or 1) - 1 : place.end] if text else []
            lines = unified_diff(old, new, str(tie.at(FRESH)), str(place) if new else "gone", lineterm="")
            yield "\n".join(lines) or None

    def _as_tied(self, tie: Tie, blob: str | None) -> list[str] | None:
        from memtool.code.fingerprint import Code
        from memtool.code.tokens import language_of

        if not (known := _fingerprint(tie)) or tie.start is None:
            return None
        if blob is not None and blob_name(blob) == known.blob:
            return blob.split("\n")[tie.start - 1 : tie.end]
        for text in self.tree.versions(tie.path):
            code = Code(text, language_of(tie.path)).as_for(known)
            if span := code.unchanged(known, tie.start):
                start, end = code.lines(span)
                return text.split("\n")[start - 1 : end]
        return None


def _fingerprint(tie: Tie) -> "Fingerprint | None":
    if not tie.fingerprint:
        return None
    from memtool.code.fingerprint import Fingerprint

    return Fingerprint.parse(tie.fingerprint)


def _probed_words(text: str, known: "Fingerprint") -> list[bytes]:
    """The words of a text that gave the probes, longest first. A probe that fits two words tells nothing."""
    fitting = [(found, word) for word in set(words(text.encode())) if (found := probe(word)) in known.probes]
    probes = [found for found, _ in fitting]
    return sorted((word for found, word in fitting if probes.count(found) == 1), key=len, reverse=True)


def probes_to_watch(ties: Sequence[Tie]) -> list[list[int]]:
    """For each lost tie, the probes that a file must have if the code has turned up in it."""
    known = filter(None, map(_fingerprint, ties))
    return [list(found.probe_numbers) for found in known if found.probes]
