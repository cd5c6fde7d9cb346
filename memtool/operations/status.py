"""`status` and `index`: the state of a vault at a glance."""

import json
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from memtool import files, locations, serial
from memtool.index.snapshot import Snapshot
from memtool.learning.review import ReviewCounts, review_counts_review
from memtool.models.library import ModelInfo, describe
from memtool.notes.names import fold
from memtool.operations.backup import BackupState, backup_state_state
from memtool.recall.projects import current_scope
from memtool.workspace import Workspace

if TYPE_CHECKING:
    from memtool.models.library import ModelInfo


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


def _folder(root: Path) -> Path:
    return Path(locations.state_folder(str(root)), "watch")


def lock_file(root: Path) -> Path:
    return _folder(root) / "lock"


def watcher_state(root: Path) -> WatcherState:
    if lock_file(root).exists():
        try:
            with files.locked(lock_file(root), 0):
                pass
        except files.LockBusyError:
            return replace(recorded(root), running=True)
    return WatcherState()


def recorded(root: Path) -> WatcherState:
    """The record of the present or last watcher; empty if it cannot be read."""
    try:
        found = json.loads((_folder(root) / "state.json").read_bytes())
        return WatcherState(**found | {"jobs": tuple(Job(**job) for job in found["jobs"])})
    except (OSError, ValueError, TypeError, KeyError):
        return WatcherState()


def record(root: Path, state: WatcherState) -> None:
    files.write_atomically(_folder(root) / "state.json", serial.dumps(state).encode(), 0o600)


_MOST_LISTED = 20  # so that an agent can afford to read it


@dataclass(frozen=True)
class Statistics:
    """Counts by name run from the largest down. Only `lifecycles` is always complete."""

    entries: int  # of journals
    links: int
    unlinked: int  # notes with no link either way
    types: dict[str, int]  # "" is untyped
    lifecycles: dict[str, int]
    scopes: dict[str, int]  # "" is the top folder
    tags: dict[str, int]


@dataclass(frozen=True)
class IndexState:
    folder: Path
    passages: int
    bytes: int
    problems: int  # files that could not be read in full


@dataclass(frozen=True)
class Status:
    vault: Path
    notes: int  # files
    scope: str | None  # the active scope, or the current project's
    statistics: Statistics
    model: ModelInfo
    index: IndexState
    watcher: WatcherState
    backup: BackupState
    review: ReviewCounts


def status_status(ws: Workspace) -> Status:
    snapshot = ws.snapshot()
    troubled = len({problem.path for problem in snapshot.problems})
    return Status(
        vault=ws.root,
        notes=len(snapshot.paths),
        scope=current_scope(ws),
        statistics=_statistics(snapshot),
        model=describe(ws.settings),
        index=IndexState(ws.cache, snapshot.passage_count, _size(ws.cache), troubled),
        watcher=watcher_state(ws.root),
        backup=backup_state_state(ws),
        review=review_counts_review(ws),
    )


def _statistics(snapshot: Snapshot) -> Statistics:
    everything, edges = snapshot.notes(), snapshot.edges()
    notes = [note for note in everything if not note.is_entry]
    linked = {end for edge in edges for end in (edge.source, edge.target)}
    return Statistics(
        entries=len(everything) - len(notes),
        links=len(edges),
        unlinked=sum(note.id not in linked for note in notes),
        types=_commonest(note.type for note in notes),
        lifecycles=_commonest(note.lifecycle for note in notes),
        scopes=_commonest(note.scope for note in notes),
        tags=_commonest(fold(tag) for note in everything for tag in note.tags),
    )


def _commonest(names: Iterable[str]) -> dict[str, int]:
    return dict(sorted(Counter(names).items(), key=lambda item: (-item[1], item[0]))[:_MOST_LISTED])


def _size(folder: Path) -> int:
    total = 0
    with suppress(OSError):
        for file in folder.rglob("*"):
            with suppress(FileNotFoundError):  # a watcher may be merging segments
                total += file.stat().st_size if file.is_file() else 0
    return total


@dataclass(frozen=True)
class Indexed:
    notes: int
    passages: int
    added: int
    changed: int
    moved: int
    removed: int
    model: str | None  # None: by keyword only
    version: str  # differs once any note does

    @property
    def changes(self) -> str:
        """What this pass did, in words; empty if nothing."""
        counts = {"added": self.added, "changed": self.changed, "moved": self.moved, "removed": self.removed}
        return ", ".join(f"{count:,} {what}" for what, count in counts.items() if count)


def index_indexing(ws: Workspace, rebuild: bool) -> Indexed:
    if rebuild:
        ws.keeper.rebuild()
    snapshot = ws.snapshot(semantic=True)
    last = ws.keeper.last
    return Indexed(
        notes=len(snapshot.paths),
        passages=snapshot.passage_count,
        added=last.added,
        changed=last.changed,
        moved=last.moved,
        removed=last.removed,
        model=snapshot.model.name if snapshot.model else None,
        version=snapshot.version,
    )


def index(ws: Workspace, *, rebuild: bool = False) -> "Indexed":
    """Bring the index up to date, as every answer does first; or `rebuild` it from nothing."""

    return index_indexing(ws, rebuild)


def status(ws: Workspace) -> "Status":
    """Counts and statistics; the state of the model, index, watcher and backup; what awaits review."""

    return status_status(ws)
