"""Which notes are on the disk, and their sizes and times."""

import os
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from memtool import patterns
from memtool.notes.dialects import MARKDOWN, Dialect, detect
from memtool.notes.note import Problem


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


def is_note(path: str) -> bool:
    """Whether a vault-relative path names a Markdown file that is neither hidden nor an editor's dropping."""
    return path[-3:].lower() == ".md" and not any(part.startswith((".", "~$")) for part in path.split("/"))


def scan(root: Path, ignore: Sequence[str], remembered: Mapping[int, list[str]]) -> Scan:
    found = Scan(dialect=detect(root))
    waiting: list[tuple[str, patterns.Rules]] = [("", patterns.root_rules([*found.dialect.ignored, *ignore]))]
    while waiting:
        prefix, rules = waiting.pop()
        count = len(found.paths)
        try:
            with os.scandir(os.path.join(root, prefix)) as listing:
                entries = {entry.name: entry for entry in listing}
            if (own := entries.get(".gitignore")) and own.is_file(follow_symlinks=False):
                rules = patterns.with_gitignore(rules, prefix, Path(own.path))
            folders = _visit(root, prefix, entries, rules, remembered, found)
        except FileNotFoundError:
            continue
        except OSError as error:
            del found.paths[count:], found.stamps[3 * count :]
            found.unreadable.append(prefix)
            message = f"cannot be read ({error.strerror}); what was indexed in it is kept"
            found.problems.append(Problem(prefix or ".", 0, "unreadable", message))
            continue
        waiting += [(prefix + folder, rules) for folder in reversed(folders)]
    return found


def _visit(
    root: Path,
    prefix: str,
    entries: Mapping[str, os.DirEntry[str]],
    rules: patterns.Rules,
    remembered: Mapping[int, list[str]],
    found: Scan,
) -> list[str]:
    """Add a folder's notes to the scan, and return its subfolders."""
    names = []
    for name, entry in entries.items():
        if name[0] == ".":
            continue
        if entry.is_file(follow_symlinks=False):
            if name[-3:].lower() == ".md" and name[:2] != "~$":
                names.append(name)
        elif entry.is_dir(follow_symlinks=False):
            names.append(name + "/")
        elif entry.is_symlink():
            names.append(name)
    names.sort()
    listing = "\0".join([repr(rules), prefix, *names]).encode(errors="surrogatepass")
    key = zlib.crc32(listing) << 32 | zlib.adler32(listing)
    found.ignored[key] = remembered[key] if key in remembered else patterns.matching(rules, prefix, names)
    ignored, folders = set(found.ignored[key]), []
    for name in names:
        if name in ignored:
            continue
        if name[-1] == "/":
            folders.append(name)
        elif (entry := entries[name]).is_symlink():
            found.problems += _symlink_problems(root, prefix + name)
        else:
            try:
                status = entry.stat()
            except FileNotFoundError:
                continue
            found.paths.append(prefix + name)
            found.stamps += (status.st_size, min(status.st_mtime_ns, 2**63 - 1), status.st_ctime_ns)
    return folders


def _symlink_problems(root: Path, path: str) -> list[Problem]:
    """Symlinks are never followed: what lies inside the vault is indexed under its own name."""
    target = os.path.realpath(root / path)
    if os.path.exists(target) and Path(target).is_relative_to(root):
        return []
    if os.path.isfile(target) and not is_note(path):
        return []
    cause = "leads outside the vault" if os.path.exists(target) else "is broken or a loop"
    return [Problem(path, 0, "symlink", f"this symlink {cause}, so it is not searched")]
