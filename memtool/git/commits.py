"""Making one commit of chosen files, beside whatever the user has staged.

Git works on a copy of the index, which then replaces the user's. A marker file in git's folder lasts as
long as that takes, so that `finish_interrupted` can tidy up after a kill.
"""

import os
import shutil
import sys
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import IO, NamedTuple

from memtool import credentials, files
from memtool.git.formats import (
    Status,
    index_entries,
    join_fields,
    parse_differences,
    split_fields,
)
from memtool.git.process import GitError, together
from memtool.git.repository import UNRESOLVED, Repository

OPERATION, ACTOR, MACHINE = "Memtool-Operation", "Memtool-Actor", "Memtool-Machine"
AUTOMATIC, UNDOES, COMMAND = "Memtool-Automatic", "Memtool-Undoes", "Memtool-Command"
REFUSED = "git refused the commit"
_HOOKS = ("pre-commit", "prepare-commit-msg", "commit-msg", "post-commit")
# With `core.splitIndex`, an index that is written without its checksum loses its entries (git 2.56).
_CHECKSUM = ("-c", "index.skipHash=false")
_HASHINGS = ("--filters", "--no-filters")  # git leaves a file that was committed with CRLF as it is
_LOCK_PATIENCE = 0.5  # seconds; an editor's git plugin holds the index's lock for a moment at a time


class Intent(NamedTuple):
    """What a commit says about itself: its message, time and trailers."""

    operation: str
    message: str
    actor: str
    time: str  # ISO 8601, with its zone
    automatic: bool = False
    undoes: str = ""
    command: str = ""  # its number among this machine's commands

    @property
    def subject(self) -> str:
        return credentials.redact(self.message).strip().partition("\n")[0] or self.operation

    def text(self, machine: str) -> bytes:
        trailers = {
            OPERATION: self.operation,
            ACTOR: self.actor,
            MACHINE: machine,
            AUTOMATIC: "true" if self.automatic else "",
            UNDOES: self.undoes,
            COMMAND: "" if self.automatic else self.command,
        }
        block = "".join(f"{key}: {' '.join(value.split())}\n" for key, value in trailers.items() if value)
        message = credentials.redact(self.message).strip() or self.operation
        return f"{message}\n\n{block}".replace("\0", "").encode("utf-8", "replace")


def is_move(operation: str, message: str) -> bool:
    """Whether a command is a `move`, or the undoing of one."""
    return operation == "move" or (operation == "undo" and message.replace("Undo: ", "").startswith("Move "))


def timestamp(now: datetime) -> str:
    return (now if now.tzinfo else now.astimezone()).isoformat(timespec="seconds")


def authorship(config: Mapping[str, str], intent: Intent) -> dict[str, str]:
    """The environment of a commit: its time, and a stand-in for what git lacks of an identity."""
    found = {}
    for role in ("author", "committer"):
        found[f"GIT_{role.upper()}_DATE"] = intent.time
        for part, default in (("name", "memtool"), ("email", os.environ.get("EMAIL") or "memtool@localhost")):
            variable = f"GIT_{role}_{part}".upper()
            if not (os.environ.get(variable) or config.get(f"{role}.{part}") or config.get(f"user.{part}")):
                found[variable] = default
    return found


def require_ready(repository: Repository) -> None:
    """Raise unless a commit may be made now."""
    if repository.exists:
        _wait_for_index(repository)
    if reason := repository.obstacle():
        raise GitError(reason)


def ready_status(repository: Repository, paths: Sequence[str] | None, *, ignored: bool = False) -> Status:
    """The state of these paths, if a commit may be made now."""
    require_ready(repository)
    status = repository.status(paths, ignored=ignored)
    if status.unresolved:
        raise GitError(UNRESOLVED)
    return status


def commit(repository: Repository, head: str | None, paths: Sequence[str], intent: Intent) -> str | None:
    """Commit these files as they are on disk, with the user's hooks, filters and signing.

    `git commit --only` does the same, but in time that grows with the square of the number of files.
    """
    old, as_found = head or repository.empty_tree(), _signature(repository.git_folder / "index")
    as_read = {path: _signature(repository.root / path) for path in paths}
    with _copy_of_index(repository) as spare:
        env = {"GIT_INDEX_FILE": str(spare)}
        staging, config = together(lambda: _stage(repository, old, paths, env), repository.config)
        has_hooks, taken, new = _has_hooks(repository, config), staging.taken, None
        if taken:
            with _marked(repository, old, intent) as marker:
                if has_hooks:
                    new = _run_commit(repository, marker, {**env, **authorship(config, intent)})
                else:  # `git commit` would first look at every file of the vault
                    new = commit_tree(repository, config, staging.tree, [head] if head else [], intent)
                    reason = f"memtool {intent.operation}"
                    repository.run("update-ref", "-m", reason, "HEAD", new, head or "", feed=marker)
            if new and (staging.lacks_staged or not _adopt_index(repository, spare, as_found)):
                with suppress(GitError):  # the marker stays, and the next write tries again
                    _catch_up_index(repository, _marker(repository, old))
            else:
                _marker(repository, old).unlink()
    # A hook or a damaged index can keep a file out, and git then still reports success or nothing to do.
    if has_hooks:
        taken -= {edit.path for edit in repository.status(paths).edits}
    rest = [p for p in paths if p not in taken and _signature(repository.root / p) == as_read[p]]
    if rest and (lacking := next(differing_from_head(repository, rest), None)):
        raise GitError(f"{REFUSED}: it left out {lacking}; see `git status`")
    return new


def commit_tree(
    repository: Repository, config: Mapping[str, str], tree: str, parents: Sequence[str], intent: Intent
) -> str:
    """Make a commit that no branch holds yet. It is signed if the user's commits are."""
    is_signed = config.get("commit.gpgsign", "").lower() not in ("", "false", "no", "off", "0")
    options = [*(["-S"] if is_signed else []), *(word for parent in parents for word in ("-p", parent))]
    message = intent.text(repository.machine)
    return repository.text("commit-tree", *options, tree, feed=message, env=authorship(config, intent))


def finish_interrupted(repository: Repository) -> None:
    """Tidy up after a process that was killed while it committed."""
    markers, lock = list(repository.scratch.glob("commit-*")), repository.git_folder / "index.lock"
    for marker in markers:
        with files.locked(marker, 30):  # its git may live on, and would commit a missing index as empty
            pass
    spares = list(repository.scratch.glob("index-*"))
    if lock.exists() and any(map(lock.samefile, spares)):  # provably our own: see _adopt_index
        lock.unlink()
    for marker in markers:
        _catch_up_index(repository, marker)
    for spare in spares:
        spare.unlink(missing_ok=True)


def differing_from_head(repository: Repository, paths: Sequence[str]) -> Iterator[str]:
    """Those of these files that the last commit does not hold as they are, whatever the index says."""
    head = repository.resolve("HEAD")
    committed = repository.files_in(head, paths) if head else {}
    for path in paths:
        file, name = repository.root / path, repository.prefix + path
        if file.is_symlink() or not file.is_file() or name not in committed:
            if (name in committed) != (file.is_symlink() or file.is_file()):
                yield path
            continue
        if all(repository.text("hash-object", how, "--", name) != committed[name].id for how in _HASHINGS):
            yield path


def advance_index(repository: Repository, old: str, new: str) -> None:
    """Carry the user's index from one commit to another, keeping what they staged."""
    _wait_for_index(repository)
    repository.run(*_CHECKSUM, "read-tree", "-m", "-i", old, new)
    repository.attempt(*_CHECKSUM, "update-index", "-q", "--refresh")


def replace_head(repository: Repository, old: str, new: str) -> None:
    """Put another commit in place of the last one. The index follows, and the files stay as they are."""
    repository.scratch.mkdir(exist_ok=True)
    (marker := _marker(repository, old)).touch()
    repository.run("update-ref", "-m", "memtool sync", "HEAD", new, old)
    _catch_up_index(repository, marker)


@contextmanager
def empty_index() -> Iterator[dict[str, str]]:
    """The environment in which git works on an index of our own."""
    import tempfile

    with tempfile.TemporaryDirectory(prefix="memtool-") as folder:
        yield {"GIT_INDEX_FILE": os.path.join(folder, "index")}


def _wait_for_index(repository: Repository) -> None:
    lock = repository.git_folder / "index.lock"
    with suppress(OSError):
        deadline = time.monotonic() + _LOCK_PATIENCE
        while time.time() - lock.stat().st_mtime < 10 and time.monotonic() < deadline:
            time.sleep(0.02)


@contextmanager
def _copy_of_index(repository: Repository) -> Iterator[Path]:
    repository.scratch.mkdir(exist_ok=True)
    spare = repository.scratch / f"index-{os.urandom(4).hex()}"
    try:
        with suppress(FileNotFoundError):
            shutil.copy2(repository.git_folder / "index", spare)  # git relies on its mtime
        yield spare
    finally:
        spare.unlink(missing_ok=True)


class _Staging(NamedTuple):
    tree: str
    taken: set[str]  # the paths in which it differs from the last commit
    lacks_staged: bool  # the user had staged other files, which our index no longer holds


def _stage(repository: Repository, old: str, paths: Sequence[str], env: Mapping[str, str]) -> _Staging:
    """Make our index hold the last commit with these files, and nothing else."""
    names = {repository.prefix + path: path for path in paths}
    tree, changed = _write_tree(repository, old, names, env)
    if had_staged := not changed <= names.keys():
        _unstage_all(repository, old, env)
        tree, changed = _write_tree(repository, old, names, env)
    if lost := [name for name in changed - names.keys() if os.path.isfile(repository.top / name)]:
        raise GitError(f"{REFUSED}: its index has lost {min(lost)}; `git read-tree HEAD` mends that")
    return _Staging(tree, {path for name, path in names.items() if name in changed}, had_staged)


def _write_tree(
    repository: Repository, old: str, names: Iterable[str], env: Mapping[str, str]
) -> tuple[str, set[str]]:
    """Put these files in our index. Returns its tree, and the names in which that differs from `old`."""
    adding = ("update-index", "--add", "--remove", "--replace", "-z", "--stdin")
    repository.run(*_CHECKSUM, *adding, feed=join_fields(names), env=env)
    if (outcome := repository.attempt(*_CHECKSUM, "write-tree", env=env)).status:
        raise GitError(UNRESOLVED if ": unmerged (" in outcome.errors else f"git: {outcome.reason}")
    tree = outcome.output.decode().strip()
    return tree, {difference.name for difference in repository.differences(old, tree)}


def _unstage_all(repository: Repository, old: str, env: Mapping[str, str]) -> None:
    """Make our index hold just the last commit."""
    fields = split_fields(repository.run("diff-index", "--cached", "-z", old, "--", env=env))
    entries = index_entries({found.name: found.old for found in parse_differences(fields)}, old)
    repository.run(*_CHECKSUM, "update-index", "-z", "--index-info", feed=entries, env=env)


def _has_hooks(repository: Repository, config: Mapping[str, str]) -> bool:
    """Whether `git commit` may have a hook to run. A linked worktree keeps its hooks elsewhere."""
    folder = repository.git_folder
    if "core.hookspath" in config or any(key.startswith("hook.") for key in config):
        return True
    return any(os.path.lexists(folder / name) for name in ("commondir", *(f"hooks/{h}" for h in _HOOKS)))


def _marker(repository: Repository, old: str) -> Path:
    return repository.scratch / f"commit-{old}"


@contextmanager
def _marked(repository: Repository, old: str, intent: Intent) -> Iterator[IO[bytes]]:
    """The marker, which holds the message. As git's input it stays locked even if we are killed."""
    try:
        with open(_marker(repository, old), "w+b", buffering=0) as marker:
            if sys.platform != "win32":
                import fcntl

                fcntl.flock(marker, fcntl.LOCK_EX)
            marker.write(intent.text(repository.machine))
            marker.seek(0)
            yield marker
    except GitError as error:
        _marker(repository, old).unlink()
        raise GitError(f"{REFUSED}: {str(error).removeprefix('git: ')}") from None


def _run_commit(repository: Repository, message: IO[bytes], env: Mapping[str, str]) -> str | None:
    """Run `git commit`. None if a hook left nothing to commit."""
    quiet = ("-c", "gc.auto=0", "-c", "maintenance.auto=false")  # leave nothing running; sync tidies up
    outcome = repository.attempt(
        *quiet, *_CHECKSUM, "commit", "--quiet", "--cleanup=whitespace", "--file=-", feed=message, env=env
    )
    if outcome.status == 0:
        return repository.resolve("HEAD")
    if b"nothing " in outcome.output or b"no changes added" in outcome.output:
        return None
    raise GitError(outcome.reason)


def _signature(file: Path) -> tuple[int, int, int] | None:
    try:
        found = file.stat()
    except OSError:
        return None
    return found.st_ino, found.st_size, found.st_mtime_ns


def _adopt_index(repository: Repository, spare: Path, as_found: object) -> bool:
    """Make our index the user's, by git's own locking protocol, if theirs has not changed meanwhile."""
    index, lock = repository.git_folder / "index", repository.git_folder / "index.lock"
    try:
        os.link(spare, lock)
    except OSError:
        return False
    if _signature(index) == as_found:
        with suppress(PermissionError):  # on Windows, another git is still reading it
            files.replace(lock, index)
            return True
    lock.unlink()
    return False


def _catch_up_index(repository: Repository, marker: Path) -> None:
    """Bring the index up to a commit of ours that it missed; it would look like a staged reversal."""
    require_ready(repository)
    if head := repository.resolve("HEAD"):
        with suppress(GitError):  # the user has staged those files since
            advance_index(repository, marker.name.removeprefix("commit-"), head)
        require_ready(repository)
    marker.unlink()
