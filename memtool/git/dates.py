"""When each note was last written, by git, so that a note with no date has the same one on every machine.

A file's own time serves only until its text is committed. The notes of an adopted folder would all get the
day of their first commit, so `init` records their times in the vault, by git's id for each text.
"""

import json
import marshal
import os
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from memtool import files
from memtool.errors import MemtoolError
from memtool.index.batch import positions

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from memtool.git.repository import Repository

ADOPTED = ".memtool/dates"
_ID = 16  # hex digits that are kept of a text's id
_ROW = np.dtype([("digest", "u8"), ("seconds", "i8")])

_History = dict[str, int]  # by path, when its text was last written


class CommitDates:
    """A cache of those times, by the index's digest of each file.

    Git is asked only when a file without a date is unknown here and something has been committed since.
    """

    def __init__(self, cache: Path) -> None:
        self._file, self._history_file = cache / "dates", cache / "dates-history"
        stored: tuple[str, int, bytes] = _load(self._file) or ("", -1, b"")
        self._watched, self._stamp, rows = stored
        self._rows = np.frombuffer(rows, _ROW)  # sorted

    def times(self, digests: "NDArray[Any]", fallback: "NDArray[Any]") -> "NDArray[Any]":
        if not len(self._rows):
            return fallback
        at = positions(self._rows["digest"], digests)
        return np.where(at < 0, fallback, self._rows["seconds"][at])

    def update(
        self,
        repository: "Callable[[], Repository]",
        paths: Sequence[str],
        indexed: "NDArray[Any]",
        undated: "NDArray[Any]",
    ) -> None:
        """`indexed` has the manifest's row for each of `paths`, and `undated` the numbers of some."""
        digests = indexed["digest"]
        if self._stamp == _stamp(self._watched) or self.times(digests[undated], np.zeros(len(undated))).all():
            return
        with suppress(MemtoolError, OSError):
            known = self._committed(repository())
            rows = [
                (digest, known[path])
                for path, digest in zip(paths, digests.tolist(), strict=True)
                if path in known
            ]
            self._rows, self._stamp = np.array(sorted(rows), _ROW), _stamp(self._watched)
            files.write_atomically(
                self._file, marshal.dumps((self._watched, self._stamp, self._rows.tobytes())), 0o600
            )

    def _committed(self, repository: "Repository") -> _History:
        """The time of each file that is as it was last committed."""
        self._watched = str(
            (repository.git_folder if repository.exists else repository.root / ".git") / "index"
        )
        if not (head := repository.head()):
            return {}
        adopted = _adopted(repository.root)
        seen, count, history = _load(self._history_file) or ("", 0, {})
        if seen != head or count != len(adopted):
            # Across a merge the order of commits would depend on when this machine last looked.
            later = (
                repository.attempt("rev-list", "--parents", head, f"^{seen}", "--").output.split()
                if seen
                else []
            )
            is_straight = (
                count == len(adopted) and later[-1:] == [seen.encode()] and later[1:-1:2] == later[2::2]
            )
            history = _replayed(
                repository,
                [head, f"^{seen}"] if is_straight else [head],
                history if is_straight else {},
                adopted,
            )
            files.write_atomically(self._history_file, marshal.dumps((head, len(adopted), history)), 0o600)
        edited = {edit.path for edit in repository.status().edits}
        return {path: seconds for path, seconds in history.items() if path not in edited}


def _replayed(
    repository: "Repository", revisions: list[str], history: _History, adopted: dict[str, int]
) -> _History:
    """A rename leaves a note's date as it is, and so does `move`, or its undoing, where it rewrites links."""
    from memtool.git import commits, log

    selection = ("--reverse", "--no-merges", *revisions, *repository.pathspecs())
    for event, differences in log.read_with_blobs(repository, *log.RAW, *selection):
        is_move, seconds = commits.is_move(event.operation, event.message), event.moment.timestamp()
        for source, name, old, new in differences:
            if not new or name[-3:].lower() != ".md":
                continue
            earlier = history.get(source.removeprefix(repository.prefix))
            is_same = old and (is_move or old.id == new.id)
            written = earlier if earlier and is_same else adopted.get(new.id[:_ID], int(seconds))
            history[name.removeprefix(repository.prefix)] = written
    return history


def adoption_record(repository: "Repository", notes: Sequence[str]) -> bytes | None:
    """A file for ADOPTED with the times of those notes that git does not hold yet."""
    edited = {edit.path for edit in repository.status().edits}
    if not (paths := [path for path in notes if path in edited and not re.search('[\r\n]|^"', path)]):
        return None
    feed = os.fsencode("".join(f"{repository.prefix}{path}\n" for path in paths))
    ids = repository.text("hash-object", "--stdin-paths", feed=feed).split()
    times = sorted(
        (id[:_ID], int((repository.root / path).stat().st_mtime)) for id, path in zip(ids, paths, strict=True)
    )
    return json.dumps(dict(times), indent=0).encode() + b"\n"


def _adopted(root: Path) -> dict[str, int]:
    found: dict[str, int] = {}
    for file in sorted((root / ADOPTED).glob("*.json")):
        with suppress(OSError, ValueError, AttributeError, RecursionError):
            for id, seconds in {}.items() if file.is_symlink() else json.loads(file.read_bytes()).items():
                if isinstance(seconds, int) and 0 < seconds < 2**33:
                    found[id] = min(seconds, found.get(id, seconds))
    return found


def _load(file: Path) -> Any:
    with suppress(OSError, ValueError, EOFError, TypeError):
        return marshal.loads(file.read_bytes())
    return None


def _stamp(file: str) -> int:
    """A number that changes with every commit, and is known without running git."""
    with suppress(OSError):
        return os.stat(file).st_mtime_ns
    return 0
