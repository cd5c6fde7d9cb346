"""The git repository that holds a vault.

A *path* is relative to the vault and a *name* to the repository's top. They differ only for a vault
inside a larger repository. Git runs at the top, so what it is given and what it prints are names.
"""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO

from memtool import files
from memtool.git import kinds
from memtool.git.formats import (
    Blob,
    Difference,
    Status,
    join_fields,
    parse_differences,
    parse_status,
    split_fields,
)
from memtool.git.process import NO_GIT, GitError, Outcome, git_installed, run

ENCLOSED = (
    "the vault is inside a larger git repository; `memtool config set git.enclosing true` commits there"
)
SOURCE_CODE = (
    "the vault is a repository of source code; after `memtool config set git.enclosing true` memtool "
    "commits there, your edits to its code too, and `sync` pushes its branch"
)
UNRESOLVED = "git has an unresolved conflict; see `git status`"
# What git leaves in its folder while the user is in the middle of something.
_UNFINISHED = {
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "sequencer": "cherry-pick",
}
_REFTABLE_HEAD = b"ref: refs/heads/.invalid"  # a stand-in: only git can read the real one
_MOST_PATHSPECS = 40  # git matches every pathspec against every file; past this, asking for all is quicker


class Repository:
    """Making one costs nothing, and works where there is no repository and no git."""

    def __init__(self, root: Path, state: Path, *, enclosing: bool = False, of_team: bool = False) -> None:
        self.root = root
        self.state = state
        self.enclosing = enclosing
        self.of_team = of_team
        self._top: Path | None = None

    @property
    def exists(self) -> bool:
        if self._top is None or self._top != self.root or not (self.root / ".git").exists():
            self._top = next((f for f in (self.root, *self.root.parents) if _is_top(f)), None)
        return self._top is not None

    @property
    def top(self) -> Path:
        if self._top is None and not self.exists:
            raise GitError(why_absent())
        assert self._top is not None
        return self._top

    @property
    def git_folder(self) -> Path:
        entry = self.top / ".git"
        if entry.is_file():  # a linked worktree or a submodule
            return self.top / os.fsdecode(entry.read_bytes()).removeprefix("gitdir:").strip()
        return entry

    @property
    def scratch(self) -> Path:
        """Where unfinished work waits. It is inside git's folder, so that it moves with the vault."""
        return self.git_folder / "memtool"

    @property
    def prefix(self) -> str:
        return "" if self.top == self.root else self.root.relative_to(self.top).as_posix() + "/"

    @property
    def machine(self) -> str:
        """This clone's name in its commits. A team is told only its random part, and not the host's name."""
        name = machine_name(self.state)
        return name.rpartition("-")[2] if self.of_team else name

    def pathspecs(self, paths: Sequence[str] | None = None) -> list[str]:
        """Arguments that limit a command to these paths, taken literally, or else to the vault."""
        prefix = self.prefix
        if paths is None or len(paths) > _MOST_PATHSPECS:
            return ["--", f":(literal){prefix}"] if prefix else ["--"]
        return ["--", *(f":(literal){prefix}{path}" for path in paths)]

    def unmanaged(self) -> str | None:
        """Why memtool makes no commits here at all."""
        if not self.exists:
            return why_absent()
        if self.of_team:
            return (
                None if self.top == self.root else f"{self.root} is in a code repository, where you commit it"
            )
        if self.enclosing:
            return None
        if self.top != self.root:
            return ENCLOSED
        return SOURCE_CODE if self.holds_code() else None

    def holds_code(self) -> bool:
        """Whether this is a program's repository. Git is asked once, so that later files change nothing."""
        verdict = self.git_folder / "memtool-holds"
        with suppress(OSError):
            if known := verdict.read_bytes():
                return known != b"notes"
        try:
            if not self.resolve("HEAD"):
                return False
            tracked = list(self.files_in("HEAD"))
            begun_by_us = ("rev-list", "--max-parents=0", "--grep=^Memtool-Operation: ", "HEAD", "--")
            is_code = kinds.is_source_code(tracked) and not self.text(*begun_by_us)
        except GitError:  # whoever goes on to commit meets the same trouble, and reports it
            return False
        with suppress(OSError):
            verdict.write_bytes(b"code" if is_code else b"notes")
        return is_code

    @property
    def uses_reftable(self) -> bool:
        return (self.git_folder / "HEAD").read_bytes().startswith(_REFTABLE_HEAD)

    def unfinished(self) -> str | None:
        """The git command that has stopped halfway, such as "rebase"."""
        present, ask = set(os.listdir(self.git_folder)), self.uses_reftable
        for marker, command in _UNFINISHED.items():
            if marker in present or (ask and marker.endswith("_HEAD") and self.resolve(marker)):
                return command
        return None

    def is_detached(self) -> bool:
        if self.uses_reftable:
            return self.attempt("symbolic-ref", "--quiet", "HEAD").status == 1
        head = self.git_folder / "HEAD"
        return not (head.is_symlink() or head.read_bytes().startswith(b"ref:"))

    def why_off_branch(self) -> str | None:
        """A git command that is half done, or a detached HEAD where memtool commits, with the way out."""
        if command := self.unfinished():
            return f"a git {command} is in progress; finish it, or run `git {command} --abort`"
        if not self.unmanaged() and self.is_detached():
            return "git is not on a branch; `git switch BRANCH` returns to one"
        return None

    def obstacle(self) -> str | None:
        """Why no commit may be made just now."""
        if reason := self.unmanaged():
            return reason
        if not git_installed():
            return NO_GIT
        if reason := self.why_off_branch():
            return reason
        if os.path.lexists(lock := self.git_folder / "index.lock"):
            return f"{lock} exists; if no git command is running, delete that file"
        return None

    def environment(self) -> dict[str, str]:
        """Overrides for what a git hook of some other repository would have passed down to us."""
        found = {"GIT_OPTIONAL_LOCKS": "0"}  # so that `git status` leaves the index unlocked
        if not os.environ.keys().isdisjoint(("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")):
            folder = self.git_folder if self.exists else self.root / ".git"
            found |= {
                "GIT_DIR": str(folder),
                "GIT_WORK_TREE": str(self._top or self.root),
                "GIT_INDEX_FILE": str(folder / "index"),
            }
        return found

    def attempt(
        self, *arguments: str, feed: bytes | IO[bytes] = b"", env: Mapping[str, str] | None = None
    ) -> Outcome:
        return run(self.top, arguments, {**self.environment(), **(env or {})}, feed)

    def run(
        self, *arguments: str, feed: bytes | IO[bytes] = b"", env: Mapping[str, str] | None = None
    ) -> bytes:
        outcome = self.attempt(*arguments, feed=feed, env=env)
        if outcome.status:
            raise GitError(f"git: {outcome.reason}")
        return outcome.output

    def text(self, *arguments: str, feed: bytes = b"", env: Mapping[str, str] | None = None) -> str:
        return os.fsdecode(self.run(*arguments, feed=feed, env=env)).strip()

    def config(self) -> dict[str, str]:
        entries = (entry.partition("\n") for entry in split_fields(self.run("config", "--list", "-z")))
        return {key: value if separator else "true" for key, separator, value in entries}

    def resolve(self, revision: str) -> str | None:
        """The commit that a revision names."""
        if revision.startswith("-") or "\0" in revision:
            return None
        if found := self._loose_ref(revision):
            return found
        outcome = self.attempt("rev-parse", "--verify", "--quiet", f"{revision}^{{commit}}")
        return None if outcome.status else outcome.output.decode().strip()

    def head(self) -> str | None:
        """The last commit. None if there is none yet, or no repository."""
        return self.resolve("HEAD") if self.exists else None

    def _loose_ref(self, name: str) -> str | None:
        """HEAD or a remote's branch without starting git, in the usual case that it has a file of its own."""
        with suppress(OSError, ValueError):
            if name == "HEAD":
                name = (self.git_folder / name).read_text().removeprefix("ref:").strip()
            if name.startswith(("refs/heads/", "refs/remotes/")) and ".." not in name:
                return bytes.fromhex((self.git_folder / name).read_text()).hex()
        return None

    def empty_tree(self) -> str:
        return self.text("mktree")

    def status(self, paths: Sequence[str] | None = None, *, ignored: bool = False) -> Status:
        """How these paths, or all of the vault's, differ from the last commit.

        With `ignored`, each ignored file counts as an edit.
        """
        options = ["--porcelain=v2", "-z", "--branch", "--no-ahead-behind", "--no-renames", "-uall"]
        options += ["--ignore-submodules=all", "--ignored" if ignored else "--ignored=matching"]
        few = paths is not None and len(paths) <= _MOST_PATHSPECS
        unthreaded = ("-c", "core.preloadIndex=false") if few else ()  # threads pay only for a whole vault
        output = self.run(*unthreaded, "status", *options, *self.pathspecs(paths))
        status = parse_status(output, self.prefix, ignored_as_edits=ignored)
        if paths is None:
            return status
        wanted = set(paths)
        return status._replace(edits=tuple(edit for edit in status.edits if edit.path in wanted))

    def differences(self, old: str, new: str, *, renames: bool = False) -> list[Difference]:
        option = "--find-renames" if renames else "--no-renames"
        no_index = {"GIT_INDEX_FILE": str(self.scratch / "no-index")}  # or git reads it all, to no purpose
        output = self.run("diff-tree", "-r", "-z", option, old, new, "--", env=None if renames else no_index)
        return parse_differences(split_fields(output))

    def files_in(self, tree: str, paths: Sequence[str] | None = None) -> dict[str, Blob]:
        """By name, the vault's files in a commit or tree. It may hold more than the `paths` asked for."""
        found = {}
        for record in split_fields(self.run("ls-tree", "-r", "-z", tree, *self.pathspecs(paths))):
            about, _, name = record.partition("\t")
            mode, _, identifier = about.split()
            found[name] = Blob(mode, identifier)
        return found

    def list_paths(self, *options: str) -> list[str]:
        """The vault's files that `git ls-files` selects with these options."""
        names = split_fields(self.run("ls-files", "-z", *options, *self.pathspecs()))
        return [name.removeprefix(self.prefix) for name in names]

    def filter_of(self, name: str) -> str | None:
        """The filter that a file passes through, such as git-crypt or LFS."""
        value = split_fields(self.run("check-attr", "-z", "--stdin", "filter", feed=join_fields([name])))[2]
        return None if value in ("unspecified", "unset") else value

    def read_blobs(self, identifiers: Iterable[str]) -> dict[str, bytes]:
        """The contents of objects, each named by id or as `commit:name`. Missing ones are left out."""
        if not (wanted := [each for each in dict.fromkeys(identifiers) if "\n" not in each]):
            return {}
        from memtool.git import objects

        return objects.read(self.top, self.environment(), wanted)

    def id_on_disk(self, path: str) -> str | None:
        """The id that a file would get if it were committed now; None if there is none to read."""
        if not (self.root / path).is_file():
            return None
        return self.attempt("hash-object", "--", self.prefix + path).output.decode().strip() or None

    def as_checked_out(self, name: str, identifier: str) -> bytes:
        """A blob as it would be on disk, after the user's filters and line-ending settings."""
        return self.run("cat-file", "--filters", f"--path={name}", identifier)


def _is_top(folder: Path) -> bool:
    return os.path.isfile(folder / ".git" / "HEAD") or os.path.isfile(folder / ".git")


def why_absent() -> str:
    if not git_installed():
        return f"{NO_GIT}; once it is, `memtool init` gives the vault a history"
    return "the vault is not a git repository; `memtool init` makes it one"


def machine_name(state: Path) -> str:
    """A stable name that is unique to this clone and valid as a file name, such as `laptop-3fa9c1`."""
    file = state / "machine"
    if name := _stored_machine_name(file):
        return name
    with files.locked(state / "machine.lock", 10):
        if not _stored_machine_name(file):
            import platform

            host = re.sub(r"[^a-z0-9]+", "-", platform.node().lower().partition(".")[0])[:24].strip("-")
            files.write_atomically(file, f"{host or 'machine'}-{os.urandom(3).hex()}\n".encode())
    return _stored_machine_name(file)


def _stored_machine_name(file: Path) -> str:
    name = (files.read_if_present(file) or b"").decode("ascii", "replace").strip()
    return name if re.fullmatch(r"[a-z0-9][a-z0-9-]{0,60}", name) else ""
