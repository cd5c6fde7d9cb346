"""What is backed up and what is not, and how the last attempts went.

The hooks call `backup_warning`, so what it does not need is imported late.
"""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from memtool import files, policy
from memtool.git import commits, hand_edits, pending, remotes, unseen
from memtool.git.formats import Status
from memtool.git.process import GitError
from memtool.git.repository import UNRESOLVED, Repository
from memtool.git.screening import Held
from memtool.text import counted
from memtool.workspace import Workspace

_ATTEMPTS = "backup.json"
_OVERDUE_DAYS = 3
_NAMED = 3  # files that a summary names
_DAY = 86_400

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


def _ask_git(ws: Workspace, state: BackupState, last_blocked: str | None) -> BackupState:
    from memtool.git import checkout

    repository = ws.repository
    status = repository.status()
    free, held = hand_edits.sort_edits(repository, status)
    omitted = left_out(ws, status, held)
    upstream = remotes.find_upstream(repository.config(), status.branch or "")
    pushed = upstream and repository.resolve(upstream.tracking)
    span = ["HEAD", *([f"^{pushed}"] if pushed else []), *repository.pathspecs()]
    unpushed = repository.text("rev-list", "--timestamp", *span).splitlines() if status.head else []
    times = [float(line.split()[0]) for line in unpushed]
    times += [hand_edits.changed_at(ws.root, edit.path) for edit in free]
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
