"""What is backed up and what is not, without touching the network."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

from memtool import policy
from memtool.backup import ledger
from memtool.history.process import GitError
from memtool.history.repository import UNRESOLVED, Repository
from memtool.history.screening import Held
from memtool.workspace import Workspace

OVERDUE_DAYS = 3
_NAMED = 3
_DAY = 86_400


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


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 'es' if noun.endswith('sh') else 's'}"


def exceptions(missing: Sequence[Held]) -> str:
    """The clause that names what the remote lacks; empty if it lacks nothing."""
    more = f" and {len(missing) - _NAMED} more" if missing[_NAMED:] else ""
    return f", except {', '.join(entry.path for entry in missing[:_NAMED])}{more}" if missing else ""


def left_out(ws: Workspace, held: Sequence[Held]) -> tuple[Held, ...]:
    """Ignored notes and submodules. What the vault's .gitignore names does not exist for an agent."""
    from memtool.backup.disclosure import MASK
    from memtool.history import unseen

    return tuple(
        replace(entry, path=MASK) if entry.kind == "ignored" and policy.is_agent(ws) else entry
        for entry in unseen.left_out(ws.repository, held)
    )


def backup_state(ws: Workspace) -> BackupState:
    from memtool.backup import clashes
    from memtool.backup.disclosure import masked

    known = ledger.load(ws.state)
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


def _ask_git(ws: Workspace, state: BackupState, last_blocked: str | None) -> BackupState:
    from memtool.backup import edits
    from memtool.history import checkout, remotes

    repository = ws.repository
    status = repository.status()
    free, held = edits.sort_edits(repository, status)
    omitted = left_out(ws, held)
    upstream = remotes.find_upstream(repository.config(), status.branch or "")
    pushed = upstream and repository.resolve(upstream.tracking)
    span = ["HEAD", *([f"^{pushed}"] if pushed else []), *repository.pathspecs()]
    unpushed = repository.text("rev-list", "--timestamp", *span).splitlines() if status.head else []
    times = [float(line.split()[0]) for line in unpushed]
    times += [edits.changed_at(ws.root, edit.path) for edit in free]
    blocked = repository.obstacle() or (UNRESOLVED if status.unresolved else None)
    if checkout.is_interrupted(repository):
        blocked = blocked or "a sync was interrupted; `memtool sync` finishes it"
    elif free and last_blocked and last_blocked.startswith("git refused"):  # by a hook, or for want of a key
        blocked = blocked or last_blocked
    return replace(
        state,
        backed_up=bool(pushed) and not (unpushed or free or held or status.unresolved or _excluded(omitted)),
        overdue=bool(upstream and times) and ws.clock().timestamp() - min(times) > OVERDUE_DAYS * _DAY,
        remote=remotes.shown(upstream.url) if upstream else None,
        branch=status.branch,
        uncommitted=tuple(edit.path for edit in free),
        held=tuple(held),
        left_out=omitted,
        unpushed=len(unpushed),
        blocked=blocked,
    )


def _excluded(omitted: Sequence[Held]) -> list[Held]:
    """Recall finds these, unlike what the vault's .gitignore names, so they are notes without a backup."""
    return [entry for entry in omitted if entry.kind == "excluded"]


def _summary(state: BackupState) -> str:
    from memtool.history.remotes import NO_REMOTE

    excluded = _excluded(state.left_out)
    waiting = [
        count(number, noun) + ending
        for number, noun, ending in (
            (len(state.uncommitted), "file", " not committed"),
            (state.unpushed, "commit", " not sent"),
            (len(state.held), "file", " held back"),
            (len(excluded), "file", " ignored by git"),
        )
        if number
    ]
    cause = (
        state.blocked
        or (state.error and f"the last sync failed: {state.error}")
        or (state.held and f"{state.held[0].path}: {state.held[0].reason}")
        or (None if state.remote else NO_REMOTE)
        or (
            excluded
            and not (state.uncommitted or state.unpushed)
            and f"{excluded[0].path}: {excluded[0].reason}"
        )
    )
    if state.backed_up:
        summary = f"Backed up to {state.remote}{exceptions(state.left_out)}" + (
            f", but {cause}" if cause else ""
        )
    else:
        what = f" ({', '.join(waiting)})" if waiting else ""
        summary = f"Not backed up{what}: {cause or 'run `memtool sync`'}"
    return summary + (f"; {count(len(state.clashes), 'clash')} to settle" if state.clashes else "")


def warning(ws: Workspace) -> str | None:
    """One line if backup is failing or overdue. It reads a few small files, and seldom runs git."""
    repository, known = ws.repository, ledger.load(ws.state)
    if repository.unmanaged():
        return None
    if known.error:
        from memtool.backup.disclosure import masked

        return f"Backup is failing: {masked(ws, known.error)}"
    from memtool.history import pending

    owed = any(not entry.batched for entry in pending.load(ws.state))
    if (owed or known.blocked) and (reason := repository.obstacle()):
        return f"Backup is failing: {reason}"
    if known.held or (known.blocked or "").startswith("git refused"):
        return "Backup is incomplete: some files are kept out of commits; `memtool status` says why"
    since = _unsent_since(repository)
    if since and (days := int((ws.clock() - since).total_seconds() / _DAY)) >= OVERDUE_DAYS:
        return f"Backup is overdue: changes have waited for {days} days; run `memtool sync`"
    return None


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
    import re

    moves = []
    for log in logs:
        try:
            with open(log, "rb") as file:
                file.seek(max(log.stat().st_size - 200_000, 0))
                moves += re.findall(rb"(?m)^\w+ (\w+) .*?> (\d+) ", file.read())
        except OSError:
            continue
    return [(commit, int(seconds)) for commit, seconds in moves]
