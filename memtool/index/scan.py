"""Which notes are on the disk, and their sizes and times."""

import os
import struct
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any

from memtool import patterns
from memtool.index.forking import shared, usable_cores
from memtool.notes.dialects import MARKDOWN, Dialect, detect
from memtool.notes.note import Problem

_ENDINGS = (".md", ".MD", ".Md", ".mD")
_HIDDEN = (".", "~$")
_STAMP = struct.Struct("3q")  # size, mtime and ctime
_LATEST = 2**63 - 1  # nanoseconds that the index can hold
_WORTH_SHARING = 20_000  # notes
_Folders = list[tuple[str, patterns.Rules]]


@dataclass
class Scan:
    # Each folder's paths, joined by NUL: quick to compare and to pass on. The order depends on names alone.
    listings: list[str] = field(default_factory=list)
    stamps: bytearray = field(default_factory=bytearray)  # a _STAMP for each path
    problems: list[Problem] = field(default_factory=list)
    unreadable: list[str] = field(default_factory=list)  # folders, each with its trailing slash
    # What the rules ignore in a folder, by a checksum of the rules and its names. Matching can be the slow
    # part of a scan, so the next one is given this.
    ignored: dict[int, list[str]] = field(default_factory=dict)
    dialect: Dialect = MARKDOWN

    @property
    def count(self) -> int:
        return len(self.stamps) // _STAMP.size

    @cached_property
    def paths(self) -> list[str]:
        return [path for listing in self.listings for path in listing.split("\0")]

    def has_paths(self, paths: Sequence[str]) -> bool:
        return len(paths) == self.count and "\0".join(paths) == "\0".join(self.listings)

    def extend(self, later: "Scan") -> None:
        self.listings += later.listings
        self.stamps += later.stamps
        self.problems += later.problems
        self.unreadable += later.unreadable
        self.ignored |= later.ignored


def is_note(path: str) -> bool:
    """Whether a vault-relative path names a Markdown file that is neither hidden nor an editor's dropping."""
    return path[-3:].lower() == ".md" and not any(part.startswith(_HIDDEN) for part in path.split("/"))


def scan(root: Path, ignore: Sequence[str], remembered: Mapping[int, list[str]]) -> Scan:
    found = Scan(dialect=detect(root))
    rules = patterns.root_rules([*found.dialect.ignored, *ignore])
    return _walk(root, [("", rules)], remembered, found, usable_cores())


def _walk(
    root: Path, waiting: _Folders, remembered: Mapping[int, list[str]], found: Scan, cores: int
) -> Scan:
    """Add the `waiting` folders, from the last to the first, and all that is in them."""
    while waiting:
        expected = found.count * len(waiting) / (len(found.ignored) or 1)  # by the folders so far
        if cores > 1 and len(waiting) > 1 and expected > _WORTH_SHARING:
            cuts = [len(waiting) * number // cores for number in range(cores + 1)]
            parts = [waiting[start:end] for start, end in pairwise(cuts)][::-1]
            with shared(lambda part: _walk(root, part, remembered, Scan(), 1), parts, cores) as scans:
                for later in scans:
                    found.extend(later)
            break
        prefix, rules = waiting.pop()
        try:
            stamps, others, has_rules = _listed(os.path.join(root, prefix))
            if has_rules:
                rules = patterns.with_gitignore(rules, prefix, root / prefix / ".gitignore")
        except FileNotFoundError:
            continue
        except OSError as error:
            found.unreadable.append(prefix)
            message = f"cannot be read ({error.strerror}); what was indexed in it is kept"
            found.problems.append(Problem(prefix or ".", 0, "unreadable", message))
            continue
        notes, others = _not_ignored(sorted(stamps), sorted(others), prefix, rules, remembered, found)
        found.listings += [prefix + f"\0{prefix}".join(notes)] if notes else []
        found.stamps += b"".join(map(stamps.__getitem__, notes))
        for name in others:
            found.problems += [] if name[-1] == "/" else _symlink_problems(root, prefix + name)
        waiting += [(prefix + name, rules) for name in reversed(others) if name[-1] == "/"]
    return found


@contextmanager
def _opened(folder: str) -> Iterator[Any]:
    """A descriptor where `scandir` takes one: it spares the system the whole path of every file."""
    if os.scandir not in os.supports_fd:
        yield folder
        return
    descriptor = os.open(folder, os.O_RDONLY | getattr(os, "O_DIRECTORY", 0))
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _listed(folder: str) -> tuple[dict[str, bytes], list[str], bool]:
    """Its notes with their stamps, its symlinks and folders (ending in /), and whether it has a .gitignore.

    Half of a large vault's recall is spent here, so the work for each note is kept small.
    """
    stamps, others, has_rules = {}, [], False
    with _opened(folder) as opened, os.scandir(opened) as entries:
        for entry in entries:
            name = entry.name
            if not entry.is_file(follow_symlinks=False):
                if name[0] != "." and (entry.is_symlink() or entry.is_dir()):
                    others.append(name if entry.is_symlink() else name + "/")
            elif name[-3:] in _ENDINGS and not name.startswith(_HIDDEN):
                try:
                    status = entry.stat()
                    stamps[name] = _STAMP.pack(status.st_size, status.st_mtime_ns, status.st_ctime_ns)
                except FileNotFoundError:
                    continue
                except struct.error:  # a date that is centuries away
                    stamps[name] = _STAMP.pack(status.st_size, _LATEST, min(abs(status.st_ctime_ns), _LATEST))
            elif name == ".gitignore":
                has_rules = True
    return stamps, others, has_rules


def _not_ignored(
    notes: list[str],
    others: list[str],
    prefix: str,
    rules: patterns.Rules,
    remembered: Mapping[int, list[str]],
    found: Scan,
) -> tuple[list[str], list[str]]:
    listing = "\0".join([repr(rules), prefix, *notes, *others]).encode(errors="surrogatepass")
    key = zlib.crc32(listing) << 32 | zlib.adler32(listing)
    found.ignored[key] = (
        remembered[key] if key in remembered else patterns.matching(rules, prefix, notes + others)
    )
    if not (ignored := set(found.ignored[key])):
        return notes, others
    return [name for name in notes if name not in ignored], [name for name in others if name not in ignored]


def _symlink_problems(root: Path, path: str) -> list[Problem]:
    """Symlinks are never followed: what lies inside the vault is indexed under its own name."""
    target = os.path.realpath(root / path)
    if os.path.exists(target) and Path(target).is_relative_to(root):
        return []
    if os.path.isfile(target) and not is_note(path):
        return []
    cause = "leads outside the vault" if os.path.exists(target) else "is broken or a loop"
    return [Problem(path, 0, "symlink", f"this symlink {cause}, so it is not searched")]
