"""Running git, through GitPython's command wrapper, which is imported only when git is needed."""

import os
import re
import shutil
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import IO, Any

from memtool import credentials
from memtool.errors import MemtoolError

NO_GIT = "git is not installed, or not on PATH"
OLDEST_GIT = (2, 29)  # the first with `--object-format`
SILENCE_SECONDS = 60.0
_NO_PROMPTS = {"GIT_TERMINAL_PROMPT": "0", "GCM_INTERACTIVE": "never", "SSH_ASKPASS_REQUIRE": "never"}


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


def git_installed() -> bool:
    return shutil.which(os.environ.get("GIT_PYTHON_GIT_EXECUTABLE", "git")) is not None


@cache
def _check_version() -> None:
    import git

    found = re.search(r"(\d+)\.(\d+)", git.Git(os.sep).version())
    if found and (int(found[1]), int(found[2])) < OLDEST_GIT:
        oldest = ".".join(map(str, OLDEST_GIT))
        raise GitError(f"this is git {found[0]}, and memtool needs {oldest} or later; upgrade git")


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
