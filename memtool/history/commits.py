"""Making one commit of chosen files, beside whatever the user has staged."""

import os
import shutil
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from memtool import credentials, files
from memtool.history.machine import machine_name
from memtool.history.process import GitError
from memtool.history.repository import (
    UNRESOLVED,
    Repository,
    index_entries,
    join_fields,
    parse_differences,
    split_fields,
)

OPERATION, ACTOR, MACHINE = "Memtool-Operation", "Memtool-Actor", "Memtool-Machine"
AUTOMATIC, UNDOES, COMMAND = "Memtool-Automatic", "Memtool-Undoes", "Memtool-Command"
# With `core.splitIndex`, an index that is written without its checksum loses its entries (git 2.56).
_CHECKSUM = ("-c", "index.skipHash=false")
_HASHINGS = ("--filters", "--no-filters")  # git leaves a file that was committed with CRLF as it is
_LOCK_PATIENCE = 0.5  # seconds; an editor's git plugin holds the index's lock for a moment at a time


@dataclass(frozen=True)
class Intent:
    """What a commit says about itself."""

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


def wait_for_index(repository: Repository) -> None:
    lock = repository.git_folder / "index.lock"
    with suppress(OSError):
        deadline = time.monotonic() + _LOCK_PATIENCE
        while time.time() - lock.stat().st_mtime < 10 and time.monotonic() < deadline:
            time.sleep(0.02)


def require_ready(repository: Repository) -> None:
    """Raise unless a commit may be made now."""
    if repository.exists:
        wait_for_index(repository)
    if reason := repository.obstacle():
        raise GitError(reason)


@contextmanager
def empty_index() -> Iterator[dict[str, str]]:
    """The environment in which git works on an index of our own."""
    import tempfile

    with tempfile.TemporaryDirectory(prefix="memtool-") as folder:
        yield {"GIT_INDEX_FILE": os.path.join(folder, "index")}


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


def commit(repository: Repository, head: str | None, paths: Sequence[str], intent: Intent) -> str | None:
    """Commit these files as they are on disk, with the user's hooks, filters and signing.

    `git commit --only` does the same, but in time that grows with the square of the number of files.
    """
    prefix, old = repository.prefix, head or repository.empty_tree()
    as_found = _signature(repository.git_folder / "index")
    with _copy_of_index(repository) as spare:
        env = {"GIT_INDEX_FILE": str(spare)}
        fields = split_fields(repository.run("diff-index", "--cached", "-z", old, "--", env=env))
        if any(record.endswith(" U") for record in fields[::2]):
            raise GitError(UNRESOLVED)
        if staged := {difference.name: difference.old for difference in parse_differences(fields)}:
            entries = index_entries(staged, old)
            repository.run(*_CHECKSUM, "update-index", "-z", "--index-info", feed=entries, env=env)
        names = join_fields(prefix + path for path in paths)
        repository.run(
            *_CHECKSUM, "update-index", "--add", "--remove", "--replace", "-z", "--stdin", feed=names, env=env
        )
        marker = repository.scratch / f"commit-{old}"
        made = _run_commit(repository, marker, intent, env)
        if made and (staged or not _adopt_index(repository, spare, as_found)):
            with suppress(GitError):  # the marker stays, and the next write tries again
                _catch_up(repository, marker)
        else:
            marker.unlink()
    new = repository.resolve("HEAD") if made else None
    # A hook or a damaged index can keep a file out, and git then still reports success or nothing to do.
    taken = {difference.name for difference in repository.differences(old, new)} if new else set()
    rest = [path for path in paths if prefix + path not in taken]
    if rest and (lacking := next(unlike_head(repository, rest), None)):
        raise GitError(f"git refused the commit: it left out {lacking}; see `git status`")
    return new


def unlike_head(repository: Repository, paths: Sequence[str]) -> Iterator[str]:
    """Those of these files that the last commit does not hold as they are, whatever the index says."""
    committed = {}
    if head := repository.resolve("HEAD"):
        listing = split_fields(repository.run("ls-tree", "-r", "-z", head, *repository.pathspecs(paths)))
        committed = {name: about.split()[2] for about, name in (line.split("\t", 1) for line in listing)}
    for path in paths:
        file, name = repository.root / path, repository.prefix + path
        if file.is_symlink() or not file.is_file() or name not in committed:
            if (name in committed) != (file.is_symlink() or file.is_file()):
                yield path
            continue
        if all(repository.text("hash-object", how, "--", name) != committed[name] for how in _HASHINGS):
            yield path


def _run_commit(repository: Repository, marker: Path, intent: Intent, env: Mapping[str, str]) -> bool:
    """The marker holds the message and is git's input, so its lock lasts as long as git, even without us."""
    env = {**env, **authorship(repository.config(), intent)}
    quiet = ("-c", "gc.auto=0", "-c", "maintenance.auto=false")  # leave nothing running; sync tidies up
    with open(marker, "w+b", buffering=0) as message:
        if sys.platform != "win32":
            import fcntl

            fcntl.flock(message, fcntl.LOCK_EX)
        message.write(intent.text(machine_name(repository.state)))
        message.seek(0)
        outcome = repository.attempt(
            *quiet, *_CHECKSUM, "commit", "--quiet", "--cleanup=whitespace", "--file=-", feed=message, env=env
        )
    if outcome.status == 0:
        return True
    if b"nothing " in outcome.output or b"no changes added" in outcome.output:
        return False
    marker.unlink()
    raise GitError(f"git refused the commit: {outcome.reason}")


def _signature(file: Path) -> tuple[int, int, int] | None:
    try:
        found = file.stat()
    except FileNotFoundError:
        return None
    return found.st_ino, found.st_size, found.st_mtime_ns


def _adopt_index(repository: Repository, spare: Path, as_found: object) -> bool:
    """Make our index the user's, by git's own locking protocol, if theirs has not changed meanwhile."""
    index, lock = repository.git_folder / "index", repository.git_folder / "index.lock"
    try:
        os.link(spare, lock)
    except OSError:
        return False
    if _signature(index) != as_found:
        lock.unlink()
        return False
    os.replace(lock, index)
    return True


def advance_index(repository: Repository, old: str, new: str) -> None:
    """Carry the user's index from one commit to another, keeping what they staged."""
    wait_for_index(repository)
    repository.run(*_CHECKSUM, "read-tree", "-m", "-i", old, new)
    repository.attempt(*_CHECKSUM, "update-index", "-q", "--refresh")


def _catch_up(repository: Repository, marker: Path) -> None:
    """Bring the index up to a commit of ours that it missed; it would look like a staged reversal."""
    require_ready(repository)
    if head := repository.resolve("HEAD"):
        with suppress(GitError):  # the user has staged those files since
            advance_index(repository, marker.name.removeprefix("commit-"), head)
        require_ready(repository)
    marker.unlink()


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
        _catch_up(repository, marker)
    for spare in spares:
        spare.unlink(missing_ok=True)
