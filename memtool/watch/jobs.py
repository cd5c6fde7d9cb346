"""The watcher's slow jobs and their schedule. Each runs in its own process, so that no answer waits.

`python -m memtool.watch.jobs NAME VAULT` prints an Outcome as JSON.
"""

import json
import math
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from memtool import serial
from memtool.errors import Collector, MemtoolError, explain
from memtool.operations.watcher import Job
from memtool.settings import Settings
from memtool.vault import Vault
from memtool.workspace import UPKEEP

_LONGEST_BACK_OFF = 1800.0  # seconds between the tries of a job that keeps failing
_SOONEST = 0.2  # seconds from an edit to its commit, at the least
_GRACE_SECONDS = 3.0  # for a job to finish when the watcher stops


@dataclass(frozen=True)
class Outcome:
    done: str = ""  # a line for the log, if anything changed
    error: str | None = None
    unfinished: bool = False  # run it again soon
    warnings: tuple[str, ...] = ()


def _commit(vault: Vault) -> Outcome:
    result = vault.commit_edits(settle=vault.settings.watch_settle)
    named = result.paths[0] if len(result.paths) == 1 else f"{len(result.paths)} files"
    held = tuple(f"{entry.path} is not committed: {entry.reason}" for entry in result.held[:5])
    return Outcome(f"committed {named}" if result.commits else "", result.blocked, result.unsettled, held)


def _sync(vault: Vault) -> Outcome:
    from memtool.operations.sync import PartlySyncedError

    try:
        results = (own := vault.sync(), *own.teams)
    except PartlySyncedError as error:  # as a failure, it would make the other vaults wait longer too
        return Outcome(warnings=tuple(str(error).splitlines()))
    sent, received = sum(each.sent for each in results), sum(len(each.received) for each in results)
    clashed = (path for each in results for path in each.clashes)
    clashes = tuple(f"{path} has a clash; `memtool review` settles it" for path in clashed)
    done = f"synced: commits sent {sent}, files received {received}"
    return Outcome(done if sent or received else "", warnings=clashes)


def _consolidate(vault: Vault) -> Outcome:
    result = vault.consolidate()
    done = f"consolidated: merged {len(result.merged)}, archived {len(result.archived)}"
    return Outcome(done if result.merged or result.archived else "")


def _extract(vault: Vault) -> Outcome:
    found = len(vault.extract().proposals)
    return Outcome(f"extracted from the journal: {found} to review" if found else "")


JOBS: dict[str, Callable[[Vault], Outcome]] = {
    "commit": _commit,
    "sync": _sync,
    "consolidate": _consolidate,
    "extract": _extract,
}


def run(name: str, root: str) -> Outcome:
    heard = Collector()
    try:
        outcome = JOBS[name](Vault(root, actor=UPKEEP, reporter=heard))
    except (MemtoolError, OSError) as error:
        outcome = Outcome(error=explain(error))
    return replace(outcome, warnings=(*heard.notices, *outcome.warnings))


class Schedule:
    """Times are the wall clock's, so that sleep and restarts count towards an interval."""

    def __init__(self, *, sync: bool, earlier: Iterable[Job] = ()) -> None:
        self._sync = sync
        self._commit_at = math.inf
        # A restart is no reason to consolidate again, but it is one to sync, and to forget failures.
        self.jobs = {job.name: job for job in earlier if job.name != "sync" and not job.error}

    def edited(self, settings: Settings, now: float, *, settled: bool = False) -> None:
        wait = 0 if settled else settings.watch_settle + _SOONEST
        self._commit_at = min(self._commit_at, now + wait)

    def next_job(self, settings: Settings) -> tuple[float, str]:
        """The job that is due first, and when; that may be infinitely far off."""
        return min(((self._due(name, settings), name) for name in JOBS), key=lambda pair: pair[0])

    def _due(self, name: str, settings: Settings) -> float:
        if name == "commit":
            return self._commit_at
        minutes = {
            "sync": settings.sync_minutes if self._sync else 0,
            "consolidate": settings.consolidate_minutes,
            "extract": settings.extract_minutes,
        }[name]
        if not minutes:
            return math.inf
        last = self.jobs.get(name)
        return last.finished + _backed_off(minutes * 60, last.failures) if last else 0.0

    def started(self, name: str) -> None:
        if name == "commit":
            self._commit_at = math.inf

    def finished(self, name: str, outcome: Outcome, settings: Settings, now: float) -> None:
        failures = self.jobs[name].failures if name in self.jobs else 0
        self.jobs[name] = job = Job(name, now, outcome.error, failures + 1 if outcome.error else 0)
        if name == "commit" and (outcome.error or outcome.unfinished):
            wait = _backed_off(max(settings.watch_settle / 2, _SOONEST), job.failures)
            self._commit_at = min(self._commit_at, now + wait)


def _backed_off(seconds: float, failures: int) -> float:
    return max(seconds, min(seconds * 2.0 ** min(failures, 30), _LONGEST_BACK_OFF))


class Run:
    """One job's process."""

    def __init__(self, name: str, root: Path) -> None:
        self.name = name
        with ExitStack() as files:  # not pipes, which would fill while nobody reads them
            self._out, self._err = (files.enter_context(tempfile.TemporaryFile()) for _ in range(2))
            self._process = subprocess.Popen(
                # -P: the working folder may be a vault, and nothing in a vault may be imported.
                [sys.executable, "-P", "-m", "memtool.watch.jobs", name, str(root)],
                stdin=subprocess.DEVNULL,
                stdout=self._out,
                stderr=self._err,
                cwd=root,
                start_new_session=True,  # no terminal to prompt on, and no Ctrl-C in the middle of a commit
            )
            self._files = files.pop_all()

    def outcome(self) -> Outcome | None:
        """None while it runs."""
        if (code := self._process.poll()) is None:
            return None
        with self._files:
            self._out.seek(0)
            self._err.seek(0)
            try:
                return Outcome(**json.load(self._out))
            except (ValueError, TypeError):
                lines = self._err.read().decode(errors="replace").strip().splitlines()
                return Outcome(error=lines[-1] if lines else f"it ended with code {code}")

    def stop(self) -> None:
        """Give it a moment to finish. Cutting it short is safe: the next write completes what it began."""
        with self._files, suppress(ProcessLookupError):
            try:
                self._process.wait(_GRACE_SECONDS)
            except subprocess.TimeoutExpired:
                if sys.platform == "win32":
                    self._process.terminate()
                else:
                    os.killpg(self._process.pid, signal.SIGTERM)
                self._process.wait()


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # unwind, so that a hanging git is stopped too
    sys.stdout.buffer.write(serial.dumps(run(*sys.argv[1:])).encode())
