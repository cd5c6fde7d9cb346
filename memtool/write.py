"""The one write path: lock, check that files are as they were read, replace atomically, commit.

Work that a kill cuts short leaves a plan on disk, and whoever takes the lock next ends it. A commit that
cannot be made at once waits in `git/pending.py`. `git/commands.py` keeps what `undo` needs.
"""

import os
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from memtool import files, locations, policy
from memtool.errors import MemtoolError, explain
from memtool.git import change_checks, commands, commits, hand_edits, pending, transaction
from memtool.git.pending import PendingCommit
from memtool.git.process import GitError, git_installed
from memtool.git.repository import UNRESOLVED
from memtool.git.screening import screen
from memtool.git.transaction import Change as Change
from memtool.git.transaction import Transaction
from memtool.git.unseen import keep_local_when_moved
from memtool.teams import SHARED_AS
from memtool.workspace import PERSON, Workspace

_LOCK_SECONDS = 120.0
_LISTED = 5  # uncommitted files that get a notice each
_INTERRUPTED = "it was interrupted, and changed nothing"
_this_thread = threading.local()  # the state folders whose lock it holds


class CommitError(MemtoolError):
    """The files were written, and git failed to commit them."""


@dataclass(frozen=True)
class Receipt:
    paths: tuple[str, ...]
    commit: str | None


def save(
    ws: Workspace,
    changes: Iterable[Change],
    *,
    operation: str,
    message: str,
    automatic: bool = False,
    commit: bool = True,
    allow_secrets: bool = False,
    dry_run: bool = False,
    undoes: str = "",
) -> Receipt:
    """Make all of the changes or none, and one commit of just those files.

    A commit that has to wait is a notice, and one that git fails to make is a CommitError; both are made
    later. With `commit=False` it waits for the next automatic commit, and git is not run unless lines would
    be lost. `undo` passes over `automatic` writes.
    """
    prepared = change_checks.prepare(ws.root, changes)
    wanted = policy.check_write(ws, prepared, operation, allow_secrets=allow_secrets)
    if not allow_secrets and not undoes:  # what an undo puts back was here before; its commit is screened
        change_checks.refuse_credentials(wanted)
    paths = tuple(change.path for change in wanted)
    if dry_run or not wanted:
        change_checks.require_unchanged(ws.root, wanted)
        return Receipt(paths, None)
    with lock(ws):
        change_checks.require_unchanged(ws.root, wanted)
        _refuse_amid_git_operation(ws, paths)
        if commits.is_move(operation, message) and ws.repository.exists and git_installed():
            old = [change.path for change in wanted if change.after is None]
            keep_local_when_moved(ws.repository, old, [c.path for c in wanted if c.before is None])
        now, number = commits.timestamp(ws.clock()), commands.next_number(ws.state, automatic=automatic)
        intent = commits.Intent(operation, message, ws.actor, now, automatic, undoes, number)
        to_commit = PendingCommit(paths, intent, not commit, allow_secrets)
        try:
            begun, unsaved = _replace_all(ws, wanted, to_commit)
        except OSError as error:
            raise MemtoolError(f"{explain(error)}; nothing was changed") from None
        finally:
            files_changed(ws)
        receipt = Receipt(paths, _commit(ws, begun, keep=bool(unsaved)))
    if ws.settings.teams and not automatic:
        _mention_copies(ws, wanted)
    return receipt


def _mention_copies(ws: Workspace, changes: Sequence[Change]) -> None:
    """A change to a dormant original does not reach recall by itself."""
    from memtool.notes.parse import parse_note

    for change in changes:
        if change.before and SHARED_AS.encode() in change.before:
            note = parse_note(change.path, change.before).note
            for copy in ws.snapshot(teams=True).columns.copies_of(note):
                ws.reporter.notice(f"recall gives the team's {copy}; change that too, or share this again")


def not_undoable(ws: Workspace, operation: str, message: str, remedy: str) -> None:
    """Record a command that changed nothing in the vault, so that `undo` does not take the one before it."""
    with lock(ws):
        now, number = commits.timestamp(ws.clock()), commands.next_number(ws.state)
        to_commit = PendingCommit((), commits.Intent(operation, message, ws.actor, now, command=number))
        begun = Transaction.begin(ws.root, ws.state / transaction.FOLDER, to_commit, (), {})
        commands.keep(ws.state, begun.emptied(f"it changed no file of the vault; {remedy}"))


@contextmanager
def lock(ws: Workspace, timeout: float = _LOCK_SECONDS) -> Iterator[None]:
    """Keep out every other memtool writer, to read, change and write. A thread may nest it."""
    locked: set[Path] = vars(_this_thread).setdefault("states", set())
    if ws.state in locked:
        yield
        return
    with files.locked(ws.state / "write.lock", timeout):
        locked.add(ws.state)
        try:
            # Whoever tries to commit meets any trouble again, and reports it.
            with suppress(MemtoolError, OSError):
                finish_git_work(ws)
            _end_interrupted_transaction(ws)
            yield
        finally:
            locked.remove(ws.state)


def files_changed(ws: Workspace) -> None:
    """Make the next read look at the disk again."""
    if "keeper" in vars(ws):
        ws.keeper.invalidate()


# Writing and committing


def _refuse_amid_git_operation(ws: Workspace, paths: Sequence[str]) -> None:
    """Refuse to change files that git knows: leaving a rebase, merge or detached HEAD would reset them."""
    repository = ws.repository
    if not (repository.exists and git_installed() and (reason := repository.why_off_branch())):
        return
    names = repository.pathspecs(paths)
    if repository.run("ls-files", *names) or repository.run("rev-list", "--all", "--max-count=1", *names):
        raise MemtoolError(f"nothing was changed, as git could discard it: {reason}")


def _replace_all(
    ws: Workspace, changes: Sequence[Change], to_commit: PendingCommit
) -> tuple[Transaction, set[str]]:
    """Returns the transaction, which the commit ends, and the files whose earlier text git may lack."""
    _end_interrupted_transaction(ws)  # an earlier write under the same lock may have failed to roll back
    folder = ws.state / transaction.FOLDER
    begun = Transaction.begin(ws.root, folder, to_commit, changes, change_checks.case_moves(ws.root, changes))
    try:
        unsaved = _preserve_old_texts(ws, changes, commit=not to_commit.batched)
        begun.apply(ws.reporter)
    except BaseException as error:
        with suppress(OSError):  # the plan stays, and the next command tries again
            begun.roll_back()
            if isinstance(error, Exception):
                transaction.discard(folder)
            else:
                _end(ws, begun.emptied(_INTERRUPTED), keep=True)
        raise
    return begun, unsaved


def _preserve_old_texts(ws: Workspace, changes: Sequence[Change], commit: bool) -> set[str]:
    """Before files are overwritten, get what they hold into history, or else into a private copy.

    Returns the files whose present text git may lack.
    """
    existing = {change.path: change.before for change in changes if change.before is not None}
    befores = set(existing.values())  # an import reads each `after` on demand, so none of those are kept
    written = {change.after for change in changes if befores and change.after in befores}
    at_risk = {
        change.path: change.before
        for change in changes
        if change.before and change.before not in written and not _keeps_lines(change.before, change.after)
    }
    unsaved = set(existing)
    if not commit and not at_risk:
        return unsaved
    with suppress(MemtoolError, OSError):
        unsaved = _commit_earlier_work(ws, list(existing))
    if texts := {path: data for path, data in at_risk.items() if path in unsaved}:
        folder = _rescue(ws, texts)
        what = next(iter(texts)) if len(texts) == 1 else f"{len(texts)} files"
        ws.reporter.notice(f"the earlier text of {what} is not in git, so it was copied to {folder}")
    return unsaved


def _keeps_lines(before: bytes, after: bytes | None) -> bool:
    return after is not None and (after.startswith(before) or {*before.splitlines()} <= {*after.splitlines()})


def _rescue(ws: Workspace, texts: dict[str, bytes]) -> Path:
    """Copy files that git does not hold to a new private folder."""
    folder = ws.state / "rescued" / f"{ws.clock():%Y-%m-%d-%H%M%S}-{os.urandom(2).hex()}"
    for private in (ws.state, folder.parent, folder):
        locations.make_private(private)
    for path, data in texts.items():
        files.write_atomically(folder / path, data, 0o600)
    return folder


def _commit_earlier_work(ws: Workspace, paths: list[str]) -> set[str]:
    """Make queued commits, then commit hand edits of these files. Returns those that git still lacks."""
    repository, touched = ws.repository, set(paths)
    if not repository.obstacle():
        finish_git_work(ws)
        pending.commit_queued(
            repository, lambda entry: not entry.batched or not touched.isdisjoint(entry.paths)
        )
    if not paths:
        return set()
    status = repository.status(paths, ignored=True)
    unsaved = {edit.path for edit in status.edits} | set(status.unresolved)
    if free := screen(repository, status.edits)[0]:
        with suppress(GitError):
            commits.require_ready(repository)
            finish_git_work(ws)
            hand_edits.commit(repository, repository.resolve("HEAD"), free, PERSON, ws.clock())
            unsaved -= {edit.path for edit in free}
    return unsaved | {path for path in paths if _in_nested_repository(ws.root, path)}


def _in_nested_repository(root: Path, path: str) -> bool:
    return any(os.path.lexists(root / folder / ".git") for folder in Path(path).parents[:-1])


def _commit(ws: Workspace, written: Transaction, *, keep: bool) -> str | None:
    """End a transaction with its commit. It is kept for `undo` if asked, or if the commit differs from it."""
    repository, to_commit = ws.repository, written.commit
    unmanaged = repository.unmanaged()
    if unmanaged or to_commit.batched:
        if not unmanaged:
            pending.enqueue(ws.state, to_commit)
        elif not to_commit.batched:
            ws.reporter.notice(f"saved, but not committed: {unmanaged}")
        _end(ws, written, keep=True)
        return None
    try:
        finish_git_work(ws)
        made = pending.commit(repository, to_commit)
        left_out = pending.missing_from(repository, made, to_commit.paths)
    except (MemtoolError, OSError) as error:
        pending.enqueue(ws.state, to_commit)
        _end(ws, written, keep=True)
        if to_commit.intent.automatic or repository.obstacle() or str(error) == UNRESOLVED:
            ws.reporter.notice(f"saved, but not committed yet: {explain(error)}")
            return None
        what = (
            to_commit.paths[0] if len(to_commit.paths) == 1 else f"the change to {len(to_commit.paths)} files"
        )
        raise CommitError(
            f"{what} is saved, but not committed: {explain(error)}. Do not repeat the command: "
            "once git works, the next write or sync commits it"
        ) from None
    created = {step.path for step in written.steps if step.before is None}
    is_exact = len(made.paths) == len(to_commit.paths) and created.isdisjoint(made.replaced)
    _end(ws, written, keep=keep or not is_exact)
    for held in left_out[:_LISTED]:
        ws.reporter.notice(f"{held.path} is saved, but not committed: {held.reason}")
    if left_out[_LISTED:]:
        ws.reporter.notice(f"{len(left_out) - _LISTED} more files are saved, but not committed")
    return made.commit


def _end(ws: Workspace, ended: Transaction, *, keep: bool) -> None:
    if keep and not ended.intent.automatic:
        commands.keep(ws.state, ended)
    else:
        transaction.discard(ended.folder)


# After a kill


def finish_git_work(ws: Workspace) -> None:
    """Finish what a killed commit or sync left half done. The caller holds the lock."""
    repository = ws.repository
    if repository.unmanaged() or not repository.scratch.is_dir() or not os.listdir(repository.scratch):
        return
    from memtool.git import checkout

    commits.finish_interrupted(repository)
    checkout.finish_interrupted(repository)
    files_changed(ws)


def finish_interrupted_write(ws: Workspace) -> None:
    """For a reader that finds a write under way: end it if its process is dead. It never waits or fails."""
    try:
        with lock(ws, timeout=0):
            pass
    except files.LockBusyError:
        pass
    except (MemtoolError, OSError) as error:
        ws.reporter.notice(explain(error))


def _end_interrupted_transaction(ws: Workspace) -> None:
    folder = ws.state / transaction.FOLDER
    if not folder.exists():
        return
    if not (killed := Transaction.load(ws.root, folder)):
        transaction.discard(folder)
        return
    what = f"an interrupted `{killed.intent.operation}`"
    try:
        finished = killed.resume(ws.reporter)
    except OSError as error:
        raise MemtoolError(f"{what} cannot be finished yet: {explain(error)}") from None
    finally:
        files_changed(ws)
    if not killed.intent.automatic:
        ws.reporter.notice(f"{what} was {'finished' if finished else 'rolled back'}")
    if not finished:
        _end(ws, killed.emptied(_INTERRUPTED), keep=True)
        return
    if killed.intent.undoes:
        commands.note_finished_undo(ws.state)
    try:
        _commit(ws, killed, keep=True)  # the commit may take in an editor's later saves
    except CommitError as error:
        ws.reporter.notice(str(error))


@contextmanager
def marked_unfinished(ws: Workspace) -> Iterator[None]:
    """Mark git work as unfinished while it runs, so that even a reader finishes it after a kill."""
    (ws.state / transaction.FOLDER).mkdir(exist_ok=True)
    yield
    (ws.state / transaction.FOLDER).rmdir()
