"""Which notes are on the disk, and their sizes and times."""

import os
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import Any

from memtool import patterns
from memtool.index.forking import forked
from memtool.notes.dialects import MARKDOWN, Dialect, detect
from memtool.notes.note import Problem

_ENDINGS = (".md", ".MD", ".Md", ".mD")
_STAMP = attrgetter("st_size", "st_mtime_ns", "st_ctime_ns")
_LATEST = 2**63 - 1  # nanoseconds that the index can hold
_WORTH_A_PROCESS = 20_000  # notes
_MOST_PROCESSES = 4
_Folders = list[tuple[str, patterns.Rules]]


@dataclass
class Scan:
    paths: list[str] = field(default_factory=list)  # in an order that depends only on the names
    stamps: list[int] = field(default_factory=list)  # size, mtime and ctime of each
    problems: list[Problem] = field(default_factory=list)
    unreadable: list[str] = field(default_factory=list)  # folders, each with its trailing slash
    # What the rules ignore in a folder, by a checksum of the rules and its listing. Matching is the slow
    # part of a scan, so the index remembers this.
    ignored: dict[int, list[str]] = field(default_factory=dict)
    dialect: Dialect = MARKDOWN

    def extend(self, later: "Scan") -> None:
        self.paths += later.paths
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
    return _walk(root, [("", rules)], remembered, found, min(os.cpu_count() or 1, _MOST_PROCESSES))


def _walk(
    root: Path, waiting: _Folders, remembered: Mapping[int, list[str]], found: Scan, cores: int
) -> Scan:
    """Add the `waiting` folders, from the last to the first, and all that is in them."""
    while waiting:
        expected = len(found.paths) * len(waiting) / (len(found.ignored) or 1)  # by the folders so far
        if cores > 1 and len(waiting) > 1 and expected > _WORTH_A_PROCESS:
            half = len(waiting) // 2
            with forked(partial(_walk, root, waiting[:half], remembered, Scan(), cores // 2)) as later:
                _walk(root, waiting[half:], remembered, found, cores // 2)
                found.extend(later())
            break
        prefix, rules = waiting.pop()
        count = len(found.paths)
        try:
            with _opened(os.path.join(root, prefix)) as folder, os.scandir(folder) as listing:
                entries = {entry.name: entry for entry in listing}
                if (own := entries.get(".gitignore")) and own.is_file(follow_symlinks=False):
                    rules = patterns.with_gitignore(rules, prefix, root / prefix / own.name)
                folders = _visit(root, prefix, entries, rules, remembered, found)
        except FileNotFoundError:
            continue
        except OSError as error:
            del found.paths[count:], found.stamps[3 * count :]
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
        elif name.endswith(_ENDINGS) and name[:2] != "~$":
            notes.append(name)
    notes.sort()
    names = sorted(notes + others)
    listing = "\0".join([repr(rules), prefix, *names]).encode(errors="surrogatepass")
    key = zlib.crc32(listing) << 32 | zlib.adler32(listing)
    found.ignored[key] = remembered[key] if key in remembered else patterns.matching(rules, prefix, names)
    if ignored := set(found.ignored[key]):
        notes, others = ([name for name in each if name not in ignored] for each in (notes, others))
    _add_notes(prefix, notes, entries, found)
    others.sort()
    for name in others:
        if name[-1] != "/":
            found.problems += _symlink_problems(root, prefix + name)
    return [name for name in others if name[-1] == "/"]


def _add_notes(prefix: str, names: list[str], entries: Mapping[str, os.DirEntry[str]], found: Scan) -> None:
    """Most of a large vault's recall is spent here, so the work for each file is kept small."""
    stamps: list[int] = []
    for name in names:
        try:
            stamps += _STAMP(entries[name].stat())
        except FileNotFoundError:
            continue
        found.paths.append(prefix + name)
    found.stamps += stamps if max(stamps, default=0) <= _LATEST else [min(each, _LATEST) for each in stamps]


def _symlink_problems(root: Path, path: str) -> list[Problem]:
    """Symlinks are never followed: what lies inside the vault is indexed under its own name."""
    target = os.path.realpath(root / path)
    if os.path.exists(target) and Path(target).is_relative_to(root):
        return []
    if os.path.isfile(target) and not is_note(path):
        return []
    cause = "leads outside the vault" if os.path.exists(target) else "is broken or a loop"
    return [Problem(path, 0, "symlink", f"this symlink {cause}, so it is not searched")]
