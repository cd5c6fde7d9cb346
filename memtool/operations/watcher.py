"""The record that a watcher keeps of itself, which `status` and `doctor` read."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from memtool import files, locations


@dataclass(frozen=True)
class Job:
    name: str
    finished: float  # seconds since 1970
    error: str | None = None
    failures: int = 0  # in a row


@dataclass(frozen=True)
class WatcherState:
    running: bool = False
    pid: int | None = None
    version: str | None = None
    started: str | None = None
    polling: bool = False
    sync: bool = False
    jobs: tuple[Job, ...] = ()  # the last run of each
    problem: str | None = None  # why it does not answer


def watcher_state(root: Path) -> WatcherState:
    """A watcher is running if it holds its lock; its record alone may be left from a killed one."""
    if lock_file(root).exists():
        try:
            with files.locked(lock_file(root), 0):
                pass
        except files.LockBusyError:
            return replace(read_record(root), running=True)
    return WatcherState()


def read_record(root: Path) -> WatcherState:
    """The record of the present or last watcher; empty if it cannot be read."""

    def build(found: Any) -> WatcherState:
        return WatcherState(**found | {"jobs": tuple(Job(**job) for job in found["jobs"])})

    return files.read_json(_folder(root) / "state.json", build) or WatcherState()


def write_record(root: Path, state: WatcherState) -> None:
    files.write_json(_folder(root) / "state.json", asdict(state))


def lock_file(root: Path) -> Path:
    return _folder(root) / "lock"


def _folder(root: Path) -> Path:
    return Path(locations.state_folder(str(root)), "watch")
