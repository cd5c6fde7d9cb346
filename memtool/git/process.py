"""Starting git, and ending it when it falls silent.

This uses `subprocess`, since importing GitPython takes longer than a commit.
"""

import os
import re
import shutil
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, TYPE_CHECKING, NamedTuple, TypeVar

from memtool import credentials
from memtool.errors import MemtoolError

if TYPE_CHECKING:
    from subprocess import Popen

NO_GIT = "git is not installed, or not on PATH"
OLDEST_GIT = (2, 29)  # the first with `--object-format`
SILENCE_SECONDS = 60.0
_ENGLISH = {"LANGUAGE": "C", "LC_ALL": "C"}  # some of git's messages are matched
_NO_PROMPTS = {"GIT_TERMINAL_PROMPT": "0", "GCM_INTERACTIVE": "never", "SSH_ASKPASS_REQUIRE": "never"}
_UNKNOWN_OPTION = 129  # git's exit status

First = TypeVar("First")
Second = TypeVar("Second")


class GitError(MemtoolError):
    """Git failed, or cannot be used just now."""


class Outcome(NamedTuple):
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


def git_installed() -> bool:
    return shutil.which(_program()) is not None


def require_recent_git(folder: Path) -> None:
    output, _ = _start(folder, ["version"], {}).communicate()
    found = re.search(r"(\d+)\.(\d+)", os.fsdecode(output))
    if found and (int(found[1]), int(found[2])) < OLDEST_GIT:
        oldest = ".".join(map(str, OLDEST_GIT))
        raise GitError(f"this is git {found[0]}, and memtool needs {oldest} or later; upgrade git")


def run(
    folder: Path, arguments: Sequence[str], environment: Mapping[str, str], feed: bytes | IO[bytes] = b""
) -> Outcome:
    """Run a local git command to its end."""
    process = _start(folder, arguments, environment, feed)
    try:
        output, errors = process.communicate((feed or None) if isinstance(feed, bytes) else None)
    except BaseException:  # the caller is about to remove files that git is using
        process.terminate()
        process.wait()
        raise
    if process.returncode == _UNKNOWN_OPTION:
        require_recent_git(folder)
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

    process = _start(folder, arguments, {**environment, **_NO_PROMPTS}, detached=True)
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


def together(first: Callable[[], First], second: Callable[[], Second]) -> tuple[First, Second]:
    """Do two things at once, such as two git commands. The second runs in a thread, and may only read."""
    results: list[Second] = []
    errors: list[Exception] = []

    def work() -> None:
        try:
            results.append(second())
        except Exception as error:  # noqa: BLE001 - it is raised in the caller's thread
            errors.append(error)

    thread = threading.Thread(target=work)
    thread.start()
    try:
        result = first()
    finally:
        thread.join()
    if errors:
        raise errors[0]
    return result, results[0]


def _program() -> str:
    return os.environ.get("GIT_PYTHON_GIT_EXECUTABLE", "git")  # so that GitPython runs the same one


def _start(
    folder: Path,
    arguments: Sequence[str],
    environment: Mapping[str, str],
    feed: bytes | IO[bytes] = b"",
    *,
    detached: bool = False,
) -> "Popen[bytes]":
    import subprocess

    flags = 0
    if sys.platform == "win32":
        os.environ["NoDefaultCurrentDirectoryInExePath".upper()] = "1"  # or a vault could supply git.exe
        flags = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
    if not os.access(folder, os.X_OK):
        raise GitError(f"{folder}: the folder is missing or cannot be entered")
    try:
        return subprocess.Popen(
            [_program(), *arguments],
            cwd=folder,
            env={**os.environ, **_ENGLISH, **environment},
            stdin=(subprocess.PIPE if feed else subprocess.DEVNULL) if isinstance(feed, bytes) else feed,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=detached,
            creationflags=flags,
        )
    except FileNotFoundError:
        raise GitError(NO_GIT) from None
    except OSError as error:
        raise GitError(f"git cannot be run: {error.strerror}") from None
