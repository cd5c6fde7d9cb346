"""The git repository that holds a vault.

A *path* is relative to the vault and a *name* to the repository's top. They differ only for a vault
inside a larger repository. Git runs at the top, so what it is given and what it prints are names.
"""

import os
import re
import shutil
import sys
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import IO, Any, NamedTuple

from memtool import credentials, files
from memtool.errors import MemtoolError
from memtool.git import kinds

NO_GIT = "git is not installed, or not on PATH"
ENCLOSED = (
    "the vault is inside a larger git repository; `memtool config set git.enclosing true` commits there"
)
SOURCE_CODE = (
    "the vault is a repository of source code; after `memtool config set git.enclosing true` memtool "
    "commits there, your edits to its code too, and `sync` pushes its branch"
)
UNRESOLVED = "git has an unresolved conflict; see `git status`"
SUBMODULE = "160000"  # its mode
OLDEST_GIT = (2, 29)  # the first with `--object-format`
SILENCE_SECONDS = 60.0
_NO_PROMPTS = {"GIT_TERMINAL_PROMPT": "0", "GCM_INTERACTIVE": "never", "SSH_ASKPASS_REQUIRE": "never"}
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


class GitError(MemtoolError):
    """Git failed, or cannot be used just now."""


@dataclass(frozen=True)
class Outcome:
    status: int
    output: bytes
    errors: str

    @property
    def reason(self) -> str:
        """Git's complaint as one line, without its hints, its progress or any password."""
        lines = [line.rpartition("\r")[2].strip() for line in self.errors.replace("\r\n", "\n").split("\n")]
        noise = ("hint:", "Enumerating", "Counting", "Delta ", "Compressing", "Writing", "Total", "Cloning")
        kept = [line.removeprefix("fatal: ") for line in lines if line and not line.startswith(noise)]
        return credentials.redact(" ".join(kept))[:600] or f"git exited with status {self.status}"


class Blob(NamedTuple):
    mode: str
    id: str

    @property
    def is_file(self) -> bool:
        """False for a symlink or a submodule."""
        return self.mode.startswith("100")


class Difference(NamedTuple):
    """One file between two trees. `source` is its earlier name, which differs only for a rename."""

    source: str
    name: str
    old: Blob | None
    new: Blob | None


@dataclass(frozen=True)
class Edit:
    """A file that is not as it was last committed."""

    path: str
    committed: Blob | None
    staged: bool = False
    ignored: bool = False
    added: bool = False  # new, and staged just as it is on disk


@dataclass(frozen=True)
class Status:
    head: str | None  # None before the first commit
    branch: str | None
    edits: tuple[Edit, ...]
    unresolved: tuple[str, ...]
    ignored: tuple[str, ...]  # a folder that is ignored as a whole stands for its files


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
        start, wanted = len(self.prefix), None if paths is None else set(paths)
        about: dict[str, str] = {}
        edits: dict[str, Edit] = {}
        unresolved, ignored_paths = [], []
        for record in split_fields(self.run("status", *options, *self.pathspecs(paths))):
            kind, rest = record[0], record[2:]
            if kind == "#":
                key, _, about[key] = rest.partition(" ")
            elif kind == "u":
                unresolved.append(rest.split(" ", 9)[9][start:])
            elif kind == "1":
                change, _, mode, _, _, identifier, _, name = rest.split(" ", 7)
                staged = change[0] != "." or change[1] == "A"
                edits[name] = Edit(name[start:], blob(mode, identifier), staged, added=change == "A.")
            elif kind == "!" and not ignored:
                ignored_paths.append(rest.removeprefix(self.prefix))
            else:
                edits.setdefault(rest, Edit(rest[start:], None, ignored=kind == "!"))
        head, branch = about["branch.oid"], about["branch.head"]
        return Status(
            None if head == "(initial)" else head,
            None if branch == "(detached)" else branch,
            tuple(edit for edit in edits.values() if wanted is None or edit.path in wanted),
            tuple(unresolved),
            tuple(ignored_paths),
        )

    def differences(self, old: str, new: str, *, renames: bool = False) -> list[Difference]:
        option = "--find-renames" if renames else "--no-renames"
        return parse_differences(split_fields(self.run("diff-tree", "-r", "-z", option, old, new, "--")))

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
        """The contents of objects, each named by id or as `commit:name`. Missing ones are left out.

        GitPython's own reader of objects fails in a SHA-256 repository.
        """
        wanted = [identifier for identifier in dict.fromkeys(identifiers) if "\n" not in identifier]
        if not wanted:
            return {}
        output = self.run("cat-file", "--batch", feed=os.fsencode("\n".join(wanted) + "\n"))
        found, position = {}, 0
        for identifier in wanted:
            end = output.index(b"\n", position)
            size, position = output[position:end].rpartition(b" ")[2], end + 1
            if size.isdigit():
                found[identifier] = output[position : position + int(size)]
                position += int(size) + 1
        return found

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


def git_installed() -> bool:
    return shutil.which(os.environ.get("GIT_PYTHON_GIT_EXECUTABLE", "git")) is not None


def run(
    folder: Path, arguments: Sequence[str], environment: Mapping[str, str], feed: bytes | IO[bytes] = b""
) -> Outcome:
    """Run a local git command to its end."""
    from subprocess import PIPE

    data, stream = (feed, PIPE) if isinstance(feed, bytes) else (None, feed)
    process = _start(folder, arguments, environment, istream=stream)
    try:
        output, errors = process.communicate(data)
    except BaseException:  # the caller is about to remove files that git is using
        process.terminate()
        process.proc.wait()
        raise
    return Outcome(process.returncode, output, errors.decode("utf-8", "replace"))


def run_remote(
    folder: Path, arguments: Sequence[str], environment: Mapping[str, str], *, interactive: bool
) -> Outcome:
    """Run a git command that uses the network, and that was given `--progress`.

    Unless a person is there to answer, it gets no terminal to prompt on, and is ended when it falls silent.
    """
    if interactive:
        return run(folder, arguments, environment)
    from subprocess import TimeoutExpired

    process = _start(folder, arguments, {**environment, **_NO_PROMPTS}, start_new_session=True)
    heard = 0
    try:
        while True:
            try:
                output, errors = process.communicate(timeout=SILENCE_SECONDS)
                return Outcome(process.returncode, output, errors.decode("utf-8", "replace"))
            except TimeoutExpired as waiting:
                # Windows hands over no partial output, so there a transfer gets ten periods in all.
                progress = min(heard + 1, 9) if sys.platform == "win32" else len(waiting.stderr or b"")
                if progress == heard:
                    return Outcome(1, b"", f"no answer for {SILENCE_SECONDS:g} seconds")
                heard = progress
    finally:
        if process.poll() is None:
            with suppress(OSError):
                if sys.platform == "win32":
                    process.terminate()
                else:
                    os.killpg(process.pid, 15)  # with its ssh or HTTP helper


def _start(folder: Path, arguments: Sequence[str], environment: Mapping[str, str], **options: Any) -> Any:
    if "git" not in sys.modules and not git_installed():
        raise GitError(NO_GIT)
    try:
        import git
    except ImportError as error:
        raise GitError(f"git cannot be run: {str(error).splitlines()[0]}") from None
    if not os.access(folder, os.X_OK):  # GitPython would run in the current folder instead
        raise GitError(f"{folder}: the folder is missing or cannot be entered")
    command = [git.Git.GIT_PYTHON_GIT_EXECUTABLE or "git", *arguments]
    wrapper: Any = git.Git(folder)
    try:
        _check_version()
        return wrapper.execute(command, as_process=True, env=dict(environment), **options)
    except git.GitCommandNotFound:
        raise GitError(NO_GIT) from None


@cache
def _check_version() -> None:
    import git

    found = re.search(r"(\d+)\.(\d+)", git.Git(os.sep).version())
    if found and (int(found[1]), int(found[2])) < OLDEST_GIT:
        oldest = ".".join(map(str, OLDEST_GIT))
        raise GitError(f"this is git {found[0]}, and memtool needs {oldest} or later; upgrade git")


def blob(mode: str, identifier: str) -> Blob | None:
    return Blob(mode, identifier) if mode.strip("0") else None


def split_fields(output: bytes) -> list[str]:
    return os.fsdecode(output).split("\0")[:-1]


def join_fields(fields: Iterable[str]) -> bytes:
    return os.fsencode("".join(f"{field}\0" for field in fields))


def parse_differences(fields: Iterable[str]) -> list[Difference]:
    """Git's `--raw -z` output."""
    found, stream = [], iter(fields)
    for record in stream:
        old_mode, new_mode, old_id, new_id, letter = record.lstrip("\n:").split(" ")
        source = next(stream)
        name = next(stream) if letter[0] in "RC" else source
        found.append(Difference(source, name, blob(old_mode, old_id), blob(new_mode, new_id)))
    return found


def index_entries(entries: Mapping[str, Blob | None], like: str) -> bytes:
    """Input for `update-index -z --index-info`, removals first. `like` is any id of the repository."""
    gone = Blob("0", "0" * len(like))
    ordered = sorted(entries.items(), key=lambda entry: entry[1] is not None)
    return join_fields(f"{' '.join(found or gone)}\t{name}" for name, found in ordered)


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
