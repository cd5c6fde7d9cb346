"""What is backed up and what is not, and committing what was changed in an editor."""

import json
import os
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from memtool import files, locations, policy, write
from memtool.errors import explain
from memtool.git import commits as pending
from memtool.git import screening
from memtool.git.commits import Recorded, find_moves, pay_owed, ready_status, record_edits, unlike_head
from memtool.git.repository import UNRESOLVED, Edit, GitError, Repository, Status, split_fields
from memtool.git.screening import Held, is_per_machine, screen
from memtool.workspace import PERSON, Workspace

if TYPE_CHECKING:
    pass


@dataclass(frozen=True)
class Ledger:
    last_sync: str | None = None  # when one last succeeded, in ISO 8601
    synced: str = ""  # the commit that the remote held then, and its branch there
    error: str | None = None  # why the latest one failed
    blocked: str | None = None  # why the latest automatic commit failed
    held: tuple[str, ...] = ()


def load(state: Path) -> Ledger:
    try:
        found = Ledger(**json.loads((state / "backup.json").read_bytes()))
        return replace(found, held=tuple(found.held))
    except (OSError, ValueError, TypeError):
        return Ledger()


def update(state: Path, **values: Any) -> None:
    old = load(state)
    if (new := replace(old, **values)) != old:
        with suppress(OSError):
            locations.make_private(state)
            files.write_atomically(state / "backup.json", json.dumps(asdict(new)).encode(), 0o600)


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
    from memtool.git import screening
    from memtool.operations.disclosure import MASK

    return tuple(
        replace(entry, path=MASK) if entry.kind == "ignored" and policy.is_agent(ws) else entry
        for entry in screening.left_out(ws.repository, held)
    )


def backup_state_state(ws: Workspace) -> BackupState:
    from memtool.operations import clashes
    from memtool.operations.disclosure import masked_disclosure

    known = load(ws.state)
    clashed = tuple(dict.fromkeys(map(clashes.path_of, clashes.find_copies(ws))))
    state = BackupState(last_sync=known.last_sync, error=known.error, clashes=clashed)
    if reason := ws.repository.unmanaged():
        return masked_disclosure(ws, replace(state, blocked=reason, summary=f"Not backed up: {reason}"))
    try:
        state = _ask_git(ws, state, known.blocked)
    except GitError as error:
        state = replace(state, blocked=str(error))
    state = masked_disclosure(ws, state)
    state = replace(state, failing=bool(state.error or state.blocked or state.held))
    return replace(state, summary=_summary(state))


def _ask_git(ws: Workspace, state: BackupState, last_blocked: str | None) -> BackupState:
    from memtool.git import checkout, remotes

    repository = ws.repository
    status = repository.status()
    free, held = sort_edits(repository, status)
    omitted = left_out(ws, held)
    upstream = remotes.find_upstream(repository.config(), status.branch or "")
    pushed = upstream and repository.resolve(upstream.tracking)
    span = ["HEAD", *([f"^{pushed}"] if pushed else []), *repository.pathspecs()]
    unpushed = repository.text("rev-list", "--timestamp", *span).splitlines() if status.head else []
    times = [float(line.split()[0]) for line in unpushed]
    times += [changed_at(ws.root, edit.path) for edit in free]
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
    from memtool.git.remotes import NO_REMOTE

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
    repository, known = ws.repository, load(ws.state)
    if repository.unmanaged():
        return None
    if known.error:
        from memtool.operations.disclosure import masked_disclosure

        return f"Backup is failing: {masked_disclosure(ws, known.error)}"
    from memtool.git import commits

    owed = any(not entry.batched for entry in commits.load(ws.state))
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


# Deleting "much of the vault": a fifth of its files and at least five, or a hundred whatever its size.
_FEW, _SHARE, _MANY = 5, 0.2, 100


@dataclass(frozen=True)
class EditsCommitted:
    commits: tuple[str, ...] = ()
    paths: tuple[str, ...] = ()
    held: tuple[Held, ...] = ()
    unsettled: bool = False  # some edits were too fresh: call again later
    blocked: str | None = None  # why no commit could be made


def commit_edits_edits(
    ws: Workspace, *, settle: float = 0, allow_secrets: bool = False, allow_deletions: bool = False
) -> EditsCommitted:
    """Make the commits that are owed, then commit the edits that have rested for `settle` seconds."""
    if reason := ws.repository.unmanaged():
        return EditsCommitted(blocked=reason)
    try:
        with write.lock(ws):
            return commit_now(ws, settle, allow_secrets=allow_secrets, allow_deletions=allow_deletions)[0]
    except (GitError, OSError) as error:
        blocked = explain(error) if isinstance(error, OSError) else str(error)
        update(ws.state, blocked=blocked)
        return EditsCommitted(blocked=blocked)


def commit_now(
    ws: Workspace, settle: float = 0, *, allow_secrets: bool = False, allow_deletions: bool = False
) -> tuple[EditsCommitted, Status]:
    """The same under the caller's lock, raising what stands in the way. The status is from before."""
    repository, rested = ws.repository, time.time() - settle

    def is_settled(path: str) -> bool:
        return not settle or not rested < changed_at(ws.root, path) <= time.time() + 1

    write.recover(ws)
    made = pay_owed(repository, lambda owed: not owed.batched or all(map(is_settled, owed.paths)))
    status = ready_status(repository, None)
    if screening.release(repository, status):
        status = repository.status()
    free, held = sort_edits(repository, status, allow_secrets=allow_secrets, allow_deletions=allow_deletions)
    waiting = {path for owed in pending.load(ws.state) for path in owed.paths}
    waiting |= {edit.path for edit in free if not is_settled(edit.path)}
    if waiting:  # both ends of a move go in one commit
        waiting |= {end for move in find_moves(ws.root, free).items() if waiting & {*move} for end in move}
    if due := [edit for edit in free if edit.path not in waiting]:
        times = {edit.path: changed_at(ws.root, edit.path) for edit in due}
        commit = record_edits(repository, status.head, due, PERSON, ws.clock())
        _check_committed(repository, times)
        made.append(Recorded(commit, tuple(edit.path for edit in due) if commit else (), ()))
    update(ws.state, blocked=None, held=tuple(entry.path for entry in held))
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
    return free, held + screening.held(repository)


def lost_files(root: Path, edits: Sequence[Edit]) -> set[str]:
    """Committed files that are gone or empty, and were not just moved."""
    lost = {edit.path for edit in edits if edit.committed and not _size(root / edit.path)}
    return lost - find_moves(root, edits).keys() if lost else lost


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


def commit_edits(ws: Workspace, *, settle: float = 0) -> "EditsCommitted":
    """Commit editor changes older than `settle` seconds. What stops it is in `blocked`, not raised."""

    return commit_edits_edits(ws, settle=settle)


def backup_state(ws: Workspace) -> "BackupState":
    """What is not backed up yet, and why. It does not use the network."""

    return backup_state_state(ws)


def backup_warning(ws: Workspace) -> str | None:
    """One line if backup is failing or overdue. It runs no git."""

    return warning(ws)
