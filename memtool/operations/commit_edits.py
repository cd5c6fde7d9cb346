"""Making the commits that are due: those that writes left in the queue, and those of edits by hand."""

import time
from dataclasses import dataclass

from memtool import write
from memtool.errors import explain
from memtool.git import commits, hand_edits, local_files, pending, unseen
from memtool.git.formats import Status
from memtool.git.process import GitError, together
from memtool.git.screening import Held
from memtool.operations import backup
from memtool.workspace import PERSON, Workspace


@dataclass(frozen=True)
class EditsCommitted:
    commits: tuple[str, ...] = ()
    paths: tuple[str, ...] = ()
    held: tuple[Held, ...] = ()
    unsettled: bool = False  # some edits were too fresh: call again later
    blocked: str | None = None  # why no commit could be made


def commit_batched(ws: Workspace) -> None:
    """Commit what was written with `commit=False`. With nothing of the kind, git is not run."""
    if pending.queued(ws.state) and not ws.repository.unmanaged():
        with write.lock(ws):
            pending.commit_queued(ws.repository, lambda entry: True)


def commit_edits(ws: Workspace, *, settle: float = 0) -> EditsCommitted:
    """Commit editor changes older than `settle` seconds. What stops it is in `blocked`, not raised."""
    if reason := ws.repository.unmanaged():
        return EditsCommitted(blocked=reason)
    try:
        with write.lock(ws):
            return commit_now(ws, settle)[0]
    except (GitError, OSError) as error:
        blocked = explain(error)
        backup.record(ws.state, blocked=blocked)
        return EditsCommitted(blocked=blocked)


def commit_now(
    ws: Workspace, settle: float = 0, *, allow_secrets: bool = False, allow_deletions: bool = False
) -> tuple[EditsCommitted, Status]:
    """Make the queued commits, then commit hand edits. It raises what stands in the way.

    The caller holds the lock. The status that it returns is from before the hand edits were committed.
    """
    repository, rested = ws.repository, time.time() - settle

    def is_settled(path: str) -> bool:
        return not settle or not rested < hand_edits.changed_at(ws.root, path) <= time.time() + 1

    write.finish_git_work(ws)
    made = pending.commit_queued(
        repository, lambda entry: not entry.batched or all(map(is_settled, entry.paths))
    )
    status, overlooked = together(
        lambda: commits.ready_status(repository, None), lambda: unseen.unseen_work(repository)
    )
    if local_files.release(repository, status):
        status = repository.status()
    free, held = hand_edits.screen_edits(repository, status, allow_secrets, allow_deletions)
    held += overlooked
    waiting = {path for entry in pending.queued(ws.state) for path in entry.paths}
    waiting |= {edit.path for edit in free if not is_settled(edit.path)}
    if waiting:  # both ends of a move go in one commit
        waiting |= {
            end for move in hand_edits.find_moves(ws.root, free).items() if waiting & {*move} for end in move
        }
    if due := [edit for edit in free if edit.path not in waiting]:
        commit = hand_edits.commit(repository, status.head, due, PERSON, ws.clock())
        made.append(pending.Committed(commit, tuple(edit.path for edit in due) if commit else ()))
    backup.record(ws.state, blocked=None, held=tuple(entry.path for entry in held))
    ids = tuple(entry.commit for entry in made if entry.commit)
    paths = tuple(dict.fromkeys(path for entry in made for path in entry.paths))
    return EditsCommitted(ids, paths, tuple(held), unsettled=bool(waiting)), status
