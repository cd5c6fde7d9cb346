"""What is backed up and what is not, and committing what was changed in an editor.

The hooks call `backup_warning`, so what it does not need is imported late.
"""

import os
import re
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from memtool import files, policy, write
from memtool.errors import explain
from memtool.git import commits, hand_edits, local_files, pending, remotes, unseen
from memtool.git.formats import Edit, Status
from memtool.git.process import GitError, together
from memtool.git.repository import UNRESOLVED, Repository
from memtool.git.screening import Held, is_per_machine, screen
from memtool.text import counted
from memtool.workspace import PERSON, Workspace

_ATTEMPTS = "backup.json"
_OVERDUE_DAYS = 3
_NAMED = 3  # files that a summary names
_DAY = 86_400
# Deleting "much of the vault": a fifth of its files and at least five, or a hundred whatever its size.
_FEW, _SHARE, _MANY = 5, 0.2, 100

Report = TypeVar("Report")


@dataclass(frozen=True)
class BackupState:
    summary: str = ""
    backed_up: bool = False  # as far as this machine knows, the remote holds every note, as it is now
    failing: bool = False  # the last sync failed, or something keeps edits from being committed
    overdue: bool = False  # a remote is set, and a change has waited for days
    remote: str | None = None
    branch: str | None = None
    uncommitted: tuple[str, ...] = ()  # files that the next sync will commit
    held: tuple[Held, ...] = ()  # files that it will not
    unpushed: int = 0  # commits
    blocked: str | None = None  # why no commit can be made now
    last_sync: str | None = None
    error: str | None = None  # why the last sync failed
    clashes: tuple[str, ...] = ()  # files with a clash to settle
    left_out: tuple[Held, ...] = ()  # notes that git ignores, and submodules


@dataclass(frozen=True)
class EditsCommitted:
    commits: tuple[str, ...] = ()
    paths: tuple[str, ...] = ()
    held: tuple[Held, ...] = ()
    unsettled: bool = False  # some edits were too fresh: call again later
    blocked: str | None = None  # why no commit could be made


class LastAttempts(NamedTuple):
    """How the last sync and automatic commit went, so that a hook can warn without running git."""

    last_sync: str | None = None  # when a sync last succeeded, in ISO 8601
    synced: str = ""  # the commit that the remote held then, and its branch there
    error: str | None = None  # why the latest sync failed
    blocked: str | None = None  # why the latest automatic commit failed
    held: tuple[str, ...] = ()


def backup_state(ws: Workspace) -> BackupState:
    """What is not backed up yet, and why. It does not use the network."""
    from memtool.operations import clashes

    known = last_attempts(ws.state)
    clashed = tuple(dict.fromkeys(map(clashes.path_of, clashes.find_copies(ws))))
    state = BackupState(last_sync=known.last_sync, error=known.error, clashes=clashed)
    if reason := ws.repository.unmanaged():
        return masked(ws, replace(state, blocked=reason, summary=f"Not backed up: {reason}"))
    try:
        state = _ask_git(ws, state, known.blocked)
    except GitError as error:
        state = replace(state, blocked=str(error))
    state = masked(ws, state)
    state = replace(state, failing=bool(state.error or state.blocked or state.held))
    return replace(state, summary=_summary(state))


def backup_warning(ws: Workspace) -> str | None:
    """One line if backup is failing or overdue. It reads a few small files, and seldom runs git."""
    repository, known = ws.repository, last_attempts(ws.state)
    if repository.unmanaged():
        return None
    if known.error:
        return f"Backup is failing: {masked(ws, known.error)}"
    is_waiting = any(not entry.batched for entry in pending.queued(ws.state))
    if (is_waiting or known.blocked) and (reason := repository.obstacle()):
        return f"Backup is failing: {reason}"
    if known.held or (known.blocked or "").startswith(commits.REFUSED):
        return "Backup is incomplete: some files are kept out of commits; `memtool status` says why"
    since = _unsent_since(repository)
    if since and (days := int((ws.clock() - since).total_seconds() / _DAY)) >= _OVERDUE_DAYS:
        return f"Backup is overdue: changes have waited for {days} days; run `memtool sync`"
    return None


def commit_edits(ws: Workspace, *, settle: float = 0) -> EditsCommitted:
    """Commit editor changes older than `settle` seconds. What stops it is in `blocked`, not raised."""
    if reason := ws.repository.unmanaged():
        return EditsCommitted(blocked=reason)
    try:
        with write.lock(ws):
            return commit_now(ws, settle)[0]
    except (GitError, OSError) as error:
        blocked = explain(error)
        record(ws.state, blocked=blocked)
        return EditsCommitted(blocked=blocked)


def commit_now(
    ws: Workspace, settle: float = 0, *, allow_secrets: bool = False, allow_deletions: bool = False
) -> tuple[EditsCommitted, Status]:
    """Make the queued commits, then commit hand edits. It raises what stands in the way.

    The caller holds the lock. The status that it returns is from before the hand edits were committed.
    """
    repository, rested = ws.repository, time.time() - settle

    def is_settled(path: str) -> bool:
        return not settle or not rested < _changed_at(ws.root, path) <= time.time() + 1

    write.finish_git_work(ws)
    made = pending.commit_queued(
        repository, lambda entry: not entry.batched or all(map(is_settled, entry.paths))
    )
    status, overlooked = together(
        lambda: commits.ready_status(repository, None), lambda: unseen.unseen_work(repository)
    )
    if local_files.release(repository, status):
        status = repository.status()
    free, held = _screen_edits(repository, status, allow_secrets, allow_deletions)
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
    record(ws.state, blocked=None, held=tuple(entry.path for entry in held))
    ids = tuple(entry.commit for entry in made if entry.commit)
    paths = tuple(dict.fromkeys(path for entry in made for path in entry.paths))
    return EditsCommitted(ids, paths, tuple(held), unsettled=bool(waiting)), status


def sort_edits(repository: Repository, status: Status) -> tuple[list[Edit], list[Held]]:
    """The edits that an automatic commit may take, and the work that waits for a person."""
    free, held = _screen_edits(repository, status)
    return free, held + unseen.unseen_work(repository)


def _screen_edits(
    repository: Repository, status: Status, allow_secrets: bool = False, allow_deletions: bool = False
) -> tuple[list[Edit], list[Held]]:
    free, held = screen(repository, status.edits, allow_secrets=allow_secrets)
    if not allow_deletions and (lost := _mass_deletion(repository, free)):
        reason = (
            f"{len(lost)} files were deleted or emptied at once; `memtool sync --allow-deletions` "
            "confirms that, and `memtool restore --missing` brings them back"
        )
        held += [Held(path, "deletion", reason) for path in sorted(lost)]
        free = [edit for edit in free if edit.path not in lost]
    return free, held


def lost_files(root: Path, edits: Sequence[Edit]) -> set[str]:
    """Committed files that are gone or empty, and were not just moved."""
    lost = {edit.path for edit in edits if edit.committed and not _size(root / edit.path)}
    return lost - hand_edits.find_moves(root, edits).keys() if lost else lost


def _mass_deletion(repository: Repository, edits: Sequence[Edit]) -> set[str]:
    lost = lost_files(repository.root, edits)
    if len(lost) < 2:
        return set()
    paths = repository.list_paths()
    total = sum(
        not (path.startswith(".") or path == "memtool.toml" or is_per_machine(path)) for path in paths
    )
    return lost if len(lost) >= min(max(_FEW, total * _SHARE), _MANY, max(total, 2)) else set()


def _size(file: Path) -> int:
    try:
        return file.lstat().st_size
    except OSError:
        return 0


def _changed_at(root: Path, path: str) -> float:
    """When a file last changed. For a deleted one, its nearest surviving folder tells."""
    file = root / path
    while file != root and not os.path.lexists(file):
        file = file.parent
    try:
        return file.lstat().st_mtime
    except OSError:
        return time.time()


def _ask_git(ws: Workspace, state: BackupState, last_blocked: str | None) -> BackupState:
    from memtool.git import checkout

    repository = ws.repository
    status = repository.status()
    free, held = sort_edits(repository, status)
    omitted = left_out(ws, status, held)
    upstream = remotes.find_upstream(repository.config(), status.branch or "")
    pushed = upstream and repository.resolve(upstream.tracking)
    span = ["HEAD", *([f"^{pushed}"] if pushed else []), *repository.pathspecs()]
    unpushed = repository.text("rev-list", "--timestamp", *span).splitlines() if status.head else []
    times = [float(line.split()[0]) for line in unpushed]
    times += [_changed_at(ws.root, edit.path) for edit in free]
    blocked = repository.obstacle() or (UNRESOLVED if status.unresolved else None)
    if checkout.is_interrupted(repository):
        blocked = blocked or "a sync was interrupted; `memtool sync` finishes it"
    elif free and last_blocked and last_blocked.startswith(commits.REFUSED):  # by a hook, or unsigned
        blocked = blocked or last_blocked
    return replace(
        state,
        backed_up=bool(pushed) and not (unpushed or free or held or status.unresolved or _excluded(omitted)),
        overdue=bool(upstream and times) and ws.clock().timestamp() - min(times) > _OVERDUE_DAYS * _DAY,
        remote=remotes.shown(upstream.url) if upstream else None,
        branch=status.branch,
        uncommitted=tuple(edit.path for edit in free),
        held=tuple(held),
        left_out=omitted,
        unpushed=len(unpushed),
        blocked=blocked,
    )


def left_out(ws: Workspace, status: Status, held: Sequence[Held]) -> tuple[Held, ...]:
    """Ignored notes and submodules. What the vault's .gitignore names does not exist for an agent."""
    found = unseen.left_out(ws.repository, status, held)
    if not policy.is_agent(ws):
        return tuple(found)
    from memtool.operations.disclosure import MASK

    return tuple(replace(entry, path=MASK) if entry.kind == "ignored" else entry for entry in found)


def masked(ws: Workspace, report: Report) -> Report:
    """Without the paths of private files, if an agent asked. For a person that module is not loaded."""
    if not policy.is_agent(ws):
        return report
    from memtool.operations import disclosure

    return disclosure.masked(ws, report)


def _excluded(omitted: Sequence[Held]) -> list[Held]:
    """Recall finds these, unlike what the vault's .gitignore names, so they are notes without a backup."""
    return [entry for entry in omitted if entry.kind == "excluded"]


def _summary(state: BackupState) -> str:
    waiting = [
        counted(number, noun) + ending
        for number, noun, ending in (
            (len(state.uncommitted), "file", " not committed"),
            (state.unpushed, "commit", " not sent"),
            (len(state.held), "file", " held back"),
            (len(_excluded(state.left_out)), "file", " ignored by git"),
        )
        if number
    ]
    cause = _cause(state)
    if state.backed_up:
        but = f", but {cause}" if cause else ""
        summary = f"Backed up to {state.remote}{exceptions(state.left_out)}{but}"
    else:
        what = f" ({', '.join(waiting)})" if waiting else ""
        summary = f"Not backed up{what}: {cause or 'run `memtool sync`'}"
    return summary + (f"; {counted(len(state.clashes), 'clash')} to settle" if state.clashes else "")


def _cause(state: BackupState) -> str | None:
    """The first thing that keeps a plain `memtool sync` from backing everything up."""
    if state.blocked:
        return state.blocked
    if state.error:
        return f"the last sync failed: {state.error}"
    if not state.remote:
        return remotes.NO_REMOTE
    if state.held:
        return f"{state.held[0].path}: {state.held[0].reason}"
    if (excluded := _excluded(state.left_out)) and not (state.uncommitted or state.unpushed):
        return f"{excluded[0].path}: {excluded[0].reason}"
    return None


def exceptions(missing: Sequence[Held]) -> str:
    """The clause that names what the remote lacks; empty if it lacks nothing."""
    more = f" and {len(missing) - _NAMED} more" if missing[_NAMED:] else ""
    return f", except {', '.join(entry.path for entry in missing[:_NAMED])}{more}" if missing else ""


def _unsent_since(repository: Repository) -> datetime | None:
    """When the branch left the last commit that a remote is known to have had, going by git's reflogs."""
    if repository.uses_reftable:  # which has no logs that we could read
        with suppress(GitError):
            if repository.text("rev-parse", "--remotes"):
                unsent = repository.text("rev-list", "--timestamp", "HEAD", "--not", "--remotes").split()
                return datetime.fromtimestamp(int(unsent[-2])).astimezone() if unsent else None
        return None
    logs = repository.git_folder / "logs"
    remote_logs = (file for file in (logs / "refs" / "remotes").rglob("*") if file.is_file())
    if not (sent := {commit for commit, _ in _recent_moves(remote_logs)}):
        return None
    since = None
    for commit, seconds in _recent_moves([logs / "HEAD"]):
        since = None if commit in sent else since or seconds
    return datetime.fromtimestamp(since).astimezone() if since else None


def _recent_moves(logs: Iterable[Path]) -> list[tuple[bytes, int]]:
    moves = []
    for log in logs:
        try:
            with open(log, "rb") as file:
                file.seek(max(log.stat().st_size - 200_000, 0))
                moves += re.findall(rb"(?m)^\w+ (\w+) .*?> (\d+) ", file.read())
        except OSError:
            continue
    return [(commit, int(seconds)) for commit, seconds in moves]


def last_attempts(state: Path) -> LastAttempts:
    found = files.read_json(state / _ATTEMPTS, lambda stored: LastAttempts(**stored)) or LastAttempts()
    return found._replace(held=tuple(found.held or ()))


def record(state: Path, **values: Any) -> None:
    old = last_attempts(state)
    if (new := old._replace(**values)) != old:
        with suppress(OSError):
            files.write_json(state / _ATTEMPTS, new._asdict())
