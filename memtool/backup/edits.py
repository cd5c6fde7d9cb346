"""Committing what was changed in an editor."""

import os
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from memtool import changes
from memtool.backup import ledger
from memtool.errors import explain
from memtool.history import local, pending, recording, unseen
from memtool.history.commits import unlike_head
from memtool.history.process import GitError
from memtool.history.repository import Edit, Repository, Status, split_fields
from memtool.history.screening import Held, is_per_machine, screen
from memtool.workspace import PERSON, Workspace

# Deleting "much of the vault": a fifth of its files and at least five, or a hundred whatever its size.
_FEW, _SHARE, _MANY = 5, 0.2, 100


@dataclass(frozen=True)
class EditsCommitted:
    commits: tuple[str, ...] = ()
    paths: tuple[str, ...] = ()
    held: tuple[Held, ...] = ()
    unsettled: bool = False  # some edits were too fresh: call again later
    blocked: str | None = None  # why no commit could be made


def commit_edits(
    ws: Workspace, *, settle: float = 0, allow_secrets: bool = False, allow_deletions: bool = False
) -> EditsCommitted:
    """Make the commits that are owed, then commit the edits that have rested for `settle` seconds."""
    if reason := ws.repository.unmanaged():
        return EditsCommitted(blocked=reason)
    try:
        with changes.lock(ws):
            return commit_now(ws, settle, allow_secrets=allow_secrets, allow_deletions=allow_deletions)[0]
    except (GitError, OSError) as error:
        blocked = explain(error) if isinstance(error, OSError) else str(error)
        ledger.update(ws.state, blocked=blocked)
        return EditsCommitted(blocked=blocked)


def commit_now(
    ws: Workspace, settle: float = 0, *, allow_secrets: bool = False, allow_deletions: bool = False
) -> tuple[EditsCommitted, Status]:
    """The same under the caller's lock, raising what stands in the way. The status is from before."""
    repository, rested = ws.repository, time.time() - settle

    def is_settled(path: str) -> bool:
        return not settle or not rested < changed_at(ws.root, path) <= time.time() + 1

    changes.recover(ws)
    made = recording.pay_owed(repository, lambda owed: not owed.batched or all(map(is_settled, owed.paths)))
    status = recording.ready_status(repository, None)
    if local.release(repository, status):
        status = repository.status()
    free, held = sort_edits(repository, status, allow_secrets=allow_secrets, allow_deletions=allow_deletions)
    waiting = {path for owed in pending.load(ws.state) for path in owed.paths}
    waiting |= {edit.path for edit in free if not is_settled(edit.path)}
    if waiting:  # both ends of a move go in one commit
        waiting |= {
            end for move in recording.find_moves(ws.root, free).items() if waiting & {*move} for end in move
        }
    if due := [edit for edit in free if edit.path not in waiting]:
        times = {edit.path: changed_at(ws.root, edit.path) for edit in due}
        commit = recording.record_edits(repository, status.head, due, PERSON, ws.clock())
        _check_committed(repository, times)
        made.append(recording.Recorded(commit, tuple(edit.path for edit in due) if commit else (), ()))
    ledger.update(ws.state, blocked=None, held=tuple(entry.path for entry in held))
    commits = tuple(entry.commit for entry in made if entry.commit)
    paths = tuple(dict.fromkeys(path for entry in made for path in entry.paths))
    return EditsCommitted(commits, paths, tuple(held), unsettled=bool(waiting)), status


def _check_committed(repository: Repository, times: Mapping[str, float]) -> None:
    """Raise if a file that was to be committed, and has not been saved since, still differs from HEAD."""
    listed = (edit.path for edit in repository.status(list(times)).edits)
    unsaved = [path for path in listed if changed_at(repository.root, path) == times[path]]
    if unsaved and (path := next(unlike_head(repository, unsaved), None)):
        raise GitError(f"git refused the commit of {path} and gave no reason; try `git commit` on it")


def sort_edits(
    repository: Repository, status: Status, *, allow_secrets: bool = False, allow_deletions: bool = False
) -> tuple[list[Edit], list[Held]]:
    """The edits that an automatic commit may take, and those that wait for a person."""
    free, held = screen(repository, status.edits, allow_secrets=allow_secrets)
    if not allow_deletions and (lost := _mass_deletion(repository, free)):
        reason = (
            f"{len(lost)} files were deleted or emptied at once; `memtool sync --allow-deletions` "
            "confirms that, and `memtool restore --missing` brings them back"
        )
        held += [Held(path, "deletion", reason) for path in sorted(lost)]
        free = [edit for edit in free if edit.path not in lost]
    return free, held + unseen.held(repository)


def lost_files(root: Path, edits: Sequence[Edit]) -> set[str]:
    """Committed files that are gone or empty, and were not just moved."""
    lost = {edit.path for edit in edits if edit.committed and not _size(root / edit.path)}
    return lost - recording.find_moves(root, edits).keys() if lost else lost


def _mass_deletion(repository: Repository, edits: Sequence[Edit]) -> set[str]:
    lost = lost_files(repository.root, edits)
    if len(lost) < 2:
        return set()
    names = split_fields(repository.run("ls-files", "-z", *repository.pathspecs()))
    paths = (name.removeprefix(repository.prefix) for name in names)
    total = sum(
        not (path.startswith(".") or path == "memtool.toml" or is_per_machine(path)) for path in paths
    )
    return lost if len(lost) >= min(max(_FEW, total * _SHARE), _MANY, max(total, 2)) else set()


def _size(file: Path) -> int:
    try:
        return file.lstat().st_size
    except OSError:
        return 0


def changed_at(root: Path, path: str) -> float:
    """When a file last changed. For a deleted one, its nearest surviving folder tells."""
    file = root / path
    while file != root and not os.path.lexists(file):
        file = file.parent
    try:
        return file.lstat().st_mtime
    except OSError:
        return time.time()
