"""Reading a code repository. Paths come from a vault, so none may lead outside or pass for an option."""

import os
import stat
from collections.abc import Collection, Iterator
from functools import cached_property
from typing import TYPE_CHECKING

from memtool.code.concerns import LARGEST_FILE, and_folders
from memtool.text import is_binary, read_text

if TYPE_CHECKING:
    from memtool.code.fingerprint import Code

_GIT_SECONDS = 10
_VERSIONS = 30  # of a file, in which to look for code that was tied before it was committed
_LONGEST_CHAIN = 8  # of renames
_MOST_PATHS = 200  # for one git command: it tries each on every file, and Windows limits a command line
# Only plumbing is called, and it is kept from starting a file monitor or fetching a partial clone's objects.
_GIT = ("git", "--literal-pathspecs", "-c", "core.fsmonitor=false", "-c", "protocol.allow=never")


def is_plain_path(path: str) -> bool:
    parts = set(path.lower().split("/"))
    return path.isprintable() and not parts & {"", ".", "..", ".git"} and not os.path.splitdrive(path)[0]


def blob_name(text: str) -> str:
    """The start of git's name for a file with this text."""
    import hashlib

    data = text.encode()
    return hashlib.sha1(b"blob %d\0%s" % (len(data), data), usedforsecurity=False).hexdigest()[:10]


def git_output(folder: str, *arguments: str, given: bytes = b"", seconds: float = _GIT_SECONDS) -> bytes:
    """What git prints in a repository of the user's code. It is empty if git fails."""
    import subprocess

    kept = (name for name in os.environ if name.startswith("GIT_CONFIG") or not name.startswith("GIT_"))
    environment = {name: os.environ[name] for name in kept}
    environment |= {"GIT_OPTIONAL_LOCKS": "0", "GIT_NO_LAZY_FETCH": "1"}
    try:
        command = [*_GIT, "-C", folder, *arguments]
        return subprocess.run(
            command, input=given, capture_output=True, env=environment, timeout=seconds, check=True
        ).stdout
    except (OSError, subprocess.SubprocessError):
        return b""


def _in_groups(paths: list[str]) -> list[list[str]]:
    return [paths[start : start + _MOST_PATHS] for start in range(0, len(paths), _MOST_PATHS)]


class Tree:
    """A working tree as it is during one command."""

    def __init__(self, top: str) -> None:
        self.top = top  # a real path
        self._folders: dict[str, bool] = {"": True}
        self._statuses: dict[str, os.stat_result | None] = {}
        self._last_read: tuple[str, Code | None] = ("", None)

    def is_inside(self, path: str) -> bool:
        """Whether a path stays in the working tree, also through symlinks."""
        return self._has_inside_folder(path) and (
            not os.path.islink(f"{self.top}/{path}") or self._resolves_inside(path)
        )

    def _has_inside_folder(self, path: str) -> bool:
        if not is_plain_path(path):
            return False
        if (folder := path.rpartition("/")[0]) not in self._folders:
            self._folders[folder] = self._resolves_inside(folder)
        return self._folders[folder]

    def _resolves_inside(self, path: str) -> bool:
        real = os.path.realpath(os.path.join(self.top, path))
        is_below = f"{real}{os.sep}".startswith(os.path.join(self.top, ""))
        return is_below and ".git" not in real.removeprefix(self.top).split(os.sep)

    def status(self, path: str) -> os.stat_result | None:
        if path not in self._statuses:
            try:
                found = os.lstat(file := f"{self.top}/{path}") if self._has_inside_folder(path) else None
                if found and stat.S_ISLNK(found.st_mode):
                    found = os.stat(file) if self._resolves_inside(path) else None
            except OSError:
                found = None
            self._statuses[path] = found
        return self._statuses[path]

    def stamp(self, path: str) -> str:
        """It differs whenever the file does, and is empty if there is none."""
        found = self.status(path)
        return f"{found.st_ino} {found.st_size} {found.st_mtime_ns} {found.st_ctime_ns}" if found else ""

    def data(self, path: str) -> bytes | None:
        found = self.status(path)
        if not found or not stat.S_ISREG(found.st_mode) or found.st_size > LARGEST_FILE:
            return None
        try:
            with open(f"{self.top}/{path}", "rb", buffering=0) as file:
                return file.read(found.st_size + 1)
        except OSError:
            return None

    def text(self, path: str) -> str | None:
        """None for anything but a readable text file of a sensible size."""
        text = None if (data := self.data(path)) is None else read_text(data)
        return None if text is None or is_binary(text) else text

    def code(self, path: str) -> "Code | None":
        """Only the last file is kept, since tokens take many times the memory of their text."""
        from memtool.code.fingerprint import Code
        from memtool.code.tokens import language_of

        if self._last_read[0] != path:
            text = self.text(path)
            self._last_read = path, None if text is None else Code(text, language_of(path))
        return self._last_read[1]

    @cached_property
    def listing(self) -> dict[str, str]:
        """The files that git does not ignore, each with its tag: `?` is untracked, `S` not checked out."""
        entries = self._names("ls-files", "-z", "-t", "--cached", "--others", "--exclude-standard")
        return {entry[2:]: entry[0] for entry in entries}

    def ending_in(self, endings: tuple[str, ...]) -> list[str]:
        return [path for path in self.listing if path.lower().endswith(endings)]

    def is_ignored(self, path: str) -> bool:
        arguments = ("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--", path)
        return path not in self.listing and bool(self._names(*arguments))

    def is_absent_on_purpose(self, path: str) -> bool:
        """Left out by a sparse checkout, or inside a submodule that is not checked out."""
        folders = and_folders(path)[1:]
        is_empty_module = (
            name in self.listing and not os.path.lexists(f"{self.top}/{name}/.git") for name in folders
        )
        return self.listing.get(path) == "S" or any(is_empty_module)

    def ever_had(self, path: str) -> bool:
        return path in self.listing or bool(self._git("rev-list", "-1", "HEAD", "--", path))

    def renames(self, missing: Collection[str]) -> dict[str, str]:
        """The present names of missing files and folders, by the commits that renamed them or by likeness."""
        names = {path: path for path in missing}
        asked: set[str] = set()
        for _ in range(_LONGEST_CHAIN):
            if not (lost := sorted({name for name in names.values() if not self.status(name)} - asked)):
                break
            asked.update(lost)
            moves = self._committed_renames(lost) | self._uncommitted_renames(lost)
            for old, new in list(moves.items()):  # a folder goes where a file in it went
                for folder in asked.intersection(and_folders(old)):
                    if new.endswith(rest := old.removeprefix(folder)):
                        moves.setdefault(folder, new.removesuffix(rest))
            names = {
                path: name if self.status(name) else moves.get(name, name) for path, name in names.items()
            }
        return {path: name for path, name in names.items() if self.status(name)}

    def _committed_renames(self, paths: list[str]) -> dict[str, str]:
        commits = b"".join(
            self._git("rev-list", "--no-merges", f"--max-count={2 * len(some)}", "HEAD", "--", *some)
            for some in _in_groups(paths)
        )
        if commits and len(paths) > _MOST_PATHS:  # each once, the latest first
            commits = self._git("rev-list", "--no-walk", "--stdin", given=commits)
        options = ("--stdin", "--no-commit-id", "-r", "-z", "-M", "--diff-filter=R", "--name-status")
        fields = self._names("diff-tree", *options, given=commits) if commits else []
        return dict(reversed(list(zip(fields[1::3], fields[2::3], strict=False))))  # the latest wins

    def _uncommitted_renames(self, paths: list[str]) -> dict[str, str]:
        """A new file that shares half its lines with a missing one, as git will judge at the commit."""
        added = self._names("diff-index", "--cached", "-z", "--name-only", "--diff-filter=A", "HEAD")
        new = [*added, *(path for path, tag in self.listing.items() if tag == "?")]
        if not new:
            return {}
        listing = ("ls-tree", "-r", "-z", "--name-only", "HEAD", "--")
        committed = [name for some in _in_groups(paths) for name in self._names(*listing, *some)]
        old = list(dict.fromkeys([*committed, *(path for path in paths if path in self.listing)]))
        texts = self.objects([f":0:{path}" if path in self.listing else f"HEAD:{path}" for path in old])
        lines = {path: set((self.text(path) or "").split("\n")) - {""} for path in new[:2000] if old}
        found = {}
        for path, text in zip(old, texts, strict=False):
            own, name = set((text or "").split("\n")) - {""}, os.path.basename(path)
            ranked = (
                (len(own & theirs) / max(len(own), len(theirs), 1), os.path.basename(other) == name, other)
                for other, theirs in lines.items()
            )
            if (best := max(ranked))[0] >= 0.5:
                found[path] = best[2]
        return found

    def objects(self, names: list[str]) -> list[str | None]:
        """The text of each of git's blobs, or None."""
        given = os.fsencode("".join(f"{name}\n" for name in names))
        output, at = self._git("cat-file", "--batch", given=given) if names else b"", 0
        found: list[str | None] = []
        while at < len(output):
            end = output.index(b"\n", at)
            *_, kind, size = [b"", *output[at:end].split()]
            at = end + 1 + (int(size) + 1 if size.isdigit() else 0)
            found.append(read_text(output[end + 1 : at - 1]) if kind == b"blob" and size.isdigit() else None)
        return found + [None] * (len(names) - len(found))

    def versions(self, path: str) -> Iterator[str]:
        """A file's staged text, and then its latest committed ones."""
        commits = self._git("rev-list", f"--max-count={_VERSIONS}", "HEAD", "--", path).decode().split()
        return filter(None, self.objects([f"{commit}:{path}" for commit in (":0", *commits)]))

    def _names(self, *arguments: str, given: bytes = b"") -> list[str]:
        return os.fsdecode(self._git(*arguments, given=given)).split("\0")[:-1]

    def _git(self, *arguments: str, given: bytes = b"") -> bytes:
        return git_output(self.top, *arguments, given=given)
