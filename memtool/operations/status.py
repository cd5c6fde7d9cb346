"""`status` and `index`: a summary of the vault, and bringing its index up to date."""

from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from memtool.errors import ModelError
from memtool.index.snapshot import Snapshot
from memtool.learning.review.counts import ReviewCounts, review_counts
from memtool.models.http import names_endpoint
from memtool.models.library import ModelInfo, describe
from memtool.notes.names import fold
from memtool.operations.backup import BackupState, backup_state
from memtool.operations.team import TeamState, team_list
from memtool.operations.watcher import WatcherState, watcher_state
from memtool.recall import vectors
from memtool.recall.projects import current_scope
from memtool.workspace import Workspace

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
class EncoderState:
    name: str
    encoded: int = 0
    passages: int = 0  # that it is to encode
    problem: str | None = None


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
    encoder: EncoderState | None  # None when there is to be no second stage
    teams: tuple[TeamState, ...] = ()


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


def status(ws: Workspace) -> Status:
    """Counts and statistics; the state of the model, index, watcher and backup; what awaits review."""
    snapshot = ws.snapshot()
    model = describe(ws.settings)
    troubled = len({problem.path for problem in snapshot.problems})
    return Status(
        vault=ws.root,
        notes=len(snapshot.paths),
        scope=current_scope(ws),
        statistics=_statistics(snapshot),
        model=model,
        index=IndexState(ws.cache, snapshot.passage_count, _size(ws.cache), troubled),
        watcher=watcher_state(ws.root),
        backup=backup_state(ws),
        review=review_counts(ws),
        encoder=_encoder_state(ws, snapshot) if model.ready else None,
        teams=team_list(ws, looked=True),
    )


def _encoder_state(ws: Workspace, snapshot: Snapshot) -> EncoderState | None:
    try:
        encoder = vectors.second_stage(ws)
    except ModelError as error:
        return EncoderState("none", problem=str(error))
    return EncoderState(encoder.name, *vectors.progress(ws, snapshot, encoder)) if encoder else None


def index(ws: Workspace, *, rebuild: bool = False, encode: bool = True) -> Indexed:
    """Bring the index up to date, or `rebuild` it from nothing. `encode` finishes the encoder's vectors."""
    if rebuild:
        ws.keeper.rebuild()
    snapshot = ws.snapshot(semantic=True)
    last, name = ws.keeper.last, snapshot.model.name if snapshot.model else None
    try:
        is_wanted = snapshot.model or names_endpoint(ws.settings.model)
        if is_wanted and (encoder := vectors.second_stage(ws, fetch=True)):
            if encode:
                with ws.one_scan():
                    vectors.finish(ws, snapshot, encoder, rebuild=rebuild)
            name = name or encoder.name
    except ModelError as error:
        ws.reporter.notice(f"{'no sentence encoder' if name else 'searching by keyword only'}: {error}")
    return Indexed(
        notes=len(snapshot.paths),
        passages=snapshot.passage_count,
        added=last.added,
        changed=last.changed,
        moved=last.moved,
        removed=last.removed,
        model=name,
        version=snapshot.version,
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
