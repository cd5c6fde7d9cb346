"""Which notes are on the disk, and their sizes and times."""

import os
import zlib
from array import array
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from operator import attrgetter
from pathlib import Path
from typing import Any

from memtool import patterns
from memtool.index.forking import shared, usable_cores
from memtool.notes.dialects import MARKDOWN, Dialect, detect
from memtool.notes.note import Problem

_ENDINGS = (".md", ".MD", ".Md", ".mD")
_STAMP = attrgetter("st_size", "st_mtime_ns", "st_ctime_ns")
_LATEST = 2**63 - 1  # nanoseconds that the index can hold
_WORTH_SHARING = 20_000  # notes
_Folders = list[tuple[str, patterns.Rules]]


@dataclass
class Scan:
    # Each folder's paths, joined by NUL: quick to compare and to pass on. The order depends on names alone.
    listings: list[str] = field(default_factory=list)
    stamps: "array[int]" = field(default_factory=lambda: array("q"))  # size, mtime and ctime of each path
    problems: list[Problem] = field(default_factory=list)
    unreadable: list[str] = field(default_factory=list)  # folders, each with its trailing slash
    # What the rules ignore in a folder, by a checksum of the rules and its names. Matching can be the slow
    # part of a scan, so the next one is given this.
    ignored: dict[int, list[str]] = field(default_factory=dict)
    dialect: Dialect = MARKDOWN

    @property
    def count(self) -> int:
        return len(self.stamps) // 3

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
    return path[-3:].lower() == ".md" and not any(part.startswith((".", "~$")) for part in path.split("/"))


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
            parts = (
                waiting[len(waiting) * n // cores : len(waiting) * (n + 1) // cores] for n in range(cores)
            )
            with shared(
                lambda part: _walk(root, part, remembered, Scan(), 1), [*parts][::-1], cores
            ) as scans:
                for later in scans:
                    found.extend(later)
            break
        prefix, rules = waiting.pop()
        try:
            with _opened(os.path.join(root, prefix)) as folder, os.scandir(folder) as listing:
                entries = {entry.name: entry for entry in listing}
                if (own := entries.get(".gitignore")) and own.is_file(follow_symlinks=False):
                    rules = patterns.with_gitignore(rules, prefix, root / prefix / own.name)
                folders = _visit(root, prefix, entries, rules, remembered, found)
        except FileNotFoundError:
            continue
        except OSError as error:
            found.unreadable.append(prefix)
            message = f"cannot be read ({error.strerror}); what was indexed in it is kept"
            found.problems.append(Problem(prefix or ".", 0, "unreadable", message))
            continue
        waiting += [(prefix + name, rules) for name in reversed(folders)]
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


def _visit(
    root: Path,
    prefix: str,
    entries: Mapping[str, os.DirEntry[str]],
    rules: patterns.Rules,
    remembered: Mapping[int, list[str]],
    found: Scan,
) -> list[str]:
    """Add a folder's notes to the scan, and return its subfolders."""
    notes, others = [], []
    for name, entry in entries.items():
        if name[0] == ".":
            continue
        if not entry.is_file(follow_symlinks=False):
            if entry.is_symlink() or entry.is_dir():
                others.append(name if entry.is_symlink() else name + "/")
        elif name.endswith(_ENDINGS) and (name[0] != "~" or name[1] != "$"):
            notes.append(name)
    notes.sort()
    others.sort()
    listing = "\0".join([repr(rules), prefix, *notes, *others]).encode(errors="surrogatepass")
    key = zlib.crc32(listing) << 32 | zlib.adler32(listing)
    ignored = remembered[key] if key in remembered else patterns.matching(rules, prefix, notes + others)
    if skipped := set(ignored):
        notes, others = ([name for name in each if name not in skipped] for each in (notes, others))
    notes, stamps = _stamped(notes, entries)
    found.ignored[key] = ignored
    found.listings += [prefix + f"\0{prefix}".join(notes)] if notes else []
    found.stamps += stamps
    for name in others:
        if name[-1] != "/":
            found.problems += _symlink_problems(root, prefix + name)
    return [name for name in others if name[-1] == "/"]


def _stamped(names: list[str], entries: Mapping[str, os.DirEntry[str]]) -> "tuple[list[str], array[int]]":
    """The files that are still there, and their stamps."""
    with suppress(FileNotFoundError, OverflowError):  # Half of a large vault's recall is spent here.
        statuses = map(os.DirEntry[str].stat, map(entries.__getitem__, names))
        return names, array("q", [*chain.from_iterable(map(_STAMP, statuses))])
    kept, stamps = [], array("q")
    for name in names:
        with suppress(FileNotFoundError):
            stamps.extend(min(max(each, -_LATEST), _LATEST) for each in _STAMP(entries[name].stat()))
            kept.append(name)
    return kept, stamps


def _symlink_problems(root: Path, path: str) -> list[Problem]:
    """Symlinks are never followed: what lies inside the vault is indexed under its own name."""
    target = os.path.realpath(root / path)
    if os.path.exists(target) and Path(target).is_relative_to(root):
        return []
    if os.path.isfile(target) and not is_note(path):
        return []
    cause = "leads outside the vault" if os.path.exists(target) else "is broken or a loop"
    return [Problem(path, 0, "symlink", f"this symlink {cause}, so it is not searched")]
