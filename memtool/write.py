"""The one write path: lock, check that files are as they were read, replace atomically, commit."""

import os
import re
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from memtool import credentials, files, policy
from memtool.errors import ConflictError, CredentialError, MemtoolError, UsageError, explain
from memtool.git import commands, commits, repository, transaction
from memtool.git.repository import UNRESOLVED, GitError, git_installed
from memtool.git.screening import screen
from memtool.git.transaction import Change as Change
from memtool.git.transaction import Transaction
from memtool.notes.note import LARGEST_NOTE
from memtool.text import is_binary, read_text
from memtool.workspace import PERSON, Workspace

_LOCK_SECONDS = 120.0
_LISTED = 5
_PLAIN_NAME = re.compile(r"[^\\:\0]+\.md")
_INTERRUPTED = "it was interrupted, and changed nothing"
_holding = threading.local()


class CommitError(MemtoolError):
    """The files were written, and git failed to commit them."""


@dataclass(frozen=True)
class Receipt:
    paths: tuple[str, ...]
    commit: str | None


def machine_name(where: Workspace | Path) -> str:
    """This clone's stable and unique name, valid as a file name. It takes a workspace or its state folder."""
    return repository.machine_name(where if isinstance(where, Path) else where.state)


@contextmanager
def lock(ws: Workspace, timeout: float = _LOCK_SECONDS) -> Iterator[None]:
    """Keep out every other memtool writer, to read, change and write. A thread may nest it."""
    held: set[Path] = vars(_holding).setdefault("states", set())
    if ws.state in held:
        yield
        return
    with files.locked(ws.state / "write.lock", timeout):
        held.add(ws.state)
        try:
            # Whoever tries to commit meets any trouble again, and reports it.
            with suppress(MemtoolError, OSError):
                recover(ws)
            _end_killed_write(ws)
            yield
        finally:
            held.remove(ws.state)


def recover(ws: Workspace) -> None:
    """Finish what a killed commit or sync left half done. The caller holds the lock."""
    repository = ws.repository
    if repository.unmanaged() or not repository.scratch.is_dir() or not os.listdir(repository.scratch):
        return
    from memtool.git import checkout

    commits.finish_interrupted(repository)
    checkout.finish_interrupted(repository)
    files_changed(ws)


def end_killed_write(ws: Workspace) -> None:
    """For a reader that finds a write under way: end it if its process is dead. It never waits or fails."""
    try:
        with lock(ws, timeout=0):
            pass
    except files.LockBusyError:
        pass
    except (MemtoolError, OSError) as error:
        ws.reporter.notice(_reason(error))


def _end_killed_write(ws: Workspace) -> None:
    folder = ws.state / transaction.FOLDER
    if not folder.exists():
        return
    if not (killed := Transaction.load(ws.root, folder)):
        transaction.discard(folder)
        return
    what = f"an interrupted `{killed.owed.intent.operation}`"
    try:
        finished = killed.resume(ws.reporter)
    except OSError as error:
        raise MemtoolError(f"{what} cannot be finished yet: {explain(error)}") from None
    finally:
        files_changed(ws)
    if not killed.owed.intent.automatic:
        ws.reporter.notice(f"{what} was {'finished' if finished else 'rolled back'}")
    if not finished:
        _end(ws, killed.emptied(_INTERRUPTED), keep=True)
        return
    if killed.owed.intent.undoes:
        commands.note_finished_undo(ws.state)
    try:
        _commit(ws, killed, keep=True)  # the commit may take in an editor's later saves
    except CommitError as error:
        ws.reporter.notice(str(error))


@contextmanager
def under_way(ws: Workspace) -> Iterator[None]:
    """Mark work that `recover` can finish, so that even a reader does so if this process is killed."""
    (ws.state / transaction.FOLDER).mkdir(exist_ok=True)
    yield
    (ws.state / transaction.FOLDER).rmdir()


def files_changed(ws: Workspace) -> None:
    if "keeper" in vars(ws):
        ws.keeper.invalidate()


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
    wanted = policy.check_write(ws, _prepare(ws.root, changes), operation, allow_secrets=allow_secrets)
    if not allow_secrets and not undoes:  # what an undo puts back was here before; its commit is screened
        _refuse_credentials(wanted)
    paths = tuple(change.path for change in wanted)
    if dry_run or not wanted:
        _check_unchanged(ws.root, wanted)
        return Receipt(paths, None)
    with lock(ws):
        _check_unchanged(ws.root, wanted)
        _refuse_amid_git_operation(ws, paths)
        now, number = commits.stamp(ws.clock()), commands.next_number(ws.state, automatic=automatic)
        intent = commits.Intent(operation, message, ws.actor, now, automatic, undoes, number)
        owed = commits.Owed(paths, intent, not commit, allow_secrets)
        try:
            begun, unsaved = _replace_all(ws, wanted, owed)
        except OSError as error:
            raise MemtoolError(f"{explain(error)}; nothing was changed") from None
        finally:
            files_changed(ws)
        return Receipt(paths, _commit(ws, begun, keep=bool(unsaved)))


def not_undoable(ws: Workspace, operation: str, message: str, remedy: str) -> None:
    """Record a command that changed nothing in the vault, so that `undo` does not take the one before it."""
    with lock(ws):
        now, number = commits.stamp(ws.clock()), commands.next_number(ws.state)
        owed = commits.Owed((), commits.Intent(operation, message, ws.actor, now, command=number))
        begun = Transaction.begin(ws.root, ws.state / transaction.FOLDER, owed, (), {})
        commands.keep(ws.state, begun.emptied(f"it changed no file of the vault; {remedy}"))


def _prepare(root: Path, changes: Iterable[Change]) -> list[Change]:
    """The changes that change something, each under the path of the real file that it touches."""
    prepared: dict[str, Change] = {}
    checked: set[str] = set()
    for change in changes:
        if change.before == change.after:
            continue
        folder, _, name = (path := change.path).rpartition("/")
        # Resolving every path would be a fifth of the work of a large import.
        if (
            folder not in checked
            or path[:1] == "/"
            or not _PLAIN_NAME.fullmatch(name)
            or os.path.islink(f"{root}/{path}")
        ):
            path = _real_path(root, change)
        if path == change.path:
            checked.add(folder)
        if path in prepared:
            raise UsageError(f"{path}: one write cannot change a file twice")
        if path.lower().endswith(".md") and len(change.after or b"") > LARGEST_NOTE:
            raise MemtoolError(f"{path}: a note may hold at most 10 MB; split it")
        prepared[path] = change if path == change.path else replace(change, path=path)
    return list(prepared.values())


def _real_path(root: Path, change: Change) -> str:
    """Writing to a symlink changes its target, and deleting one does not."""
    file = files.inside(root, change.path)
    real = (
        Path(os.path.realpath(file.parent), file.name)
        if change.after is None
        else Path(os.path.realpath(file))
    )
    if not real.is_relative_to(root):
        raise UsageError(f"{change.path!r} leads outside the vault")
    return real.relative_to(root).as_posix()


def _refuse_credentials(changes: Sequence[Change]) -> None:
    known = None
    for change in changes:
        text = read_text(change.after or b"")
        for credential in credentials.find(text):
            if known is None:
                known = "\n".join(read_text(other.before or b"") for other in changes)
            if credential.value not in known and not is_binary(text):
                # The name of a new note may have been made from the credential.
                named = change.before is not None or not credentials.echoes(change.path, text)
                where = f"{credentials.redact(change.path)}: line" if named else "the new note's line"
                raise CredentialError(
                    f"{where} {credential.line} looks like a credential ({credential.kind}), "
                    "and history is permanent; nothing was saved. Remove it, or pass --allow-secrets"
                )


def _refuse_amid_git_operation(ws: Workspace, paths: Sequence[str]) -> None:
    """Leaving a rebase, merge or detached HEAD resets the files that git knows, and spares all others."""
    repository = ws.repository
    if not repository.exists or not git_installed():
        return
    if command := repository.unfinished():
        reason = f"a git {command} is in progress; finish it, or run `git {command} --abort`"
    elif not repository.unmanaged() and repository.is_detached():
        reason = "git is not on a branch; `git switch BRANCH` returns to one"
    else:
        return
    names = repository.pathspecs(paths)
    if repository.run("ls-files", *names) or repository.run("rev-list", "--all", "--max-count=1", *names):
        raise MemtoolError(f"nothing was changed, as git could discard it: {reason}")


def _respelt(root: Path, changes: Sequence[Change]) -> dict[str, str]:
    """New path to old, for moves that change only letter case where the file system ignores it."""
    deleted = {change.path.casefold(): change.path for change in changes if change.after is None}
    pairs = ((c.path, deleted.get(c.path.casefold())) for c in changes if c.before is None)
    return {
        new: old for new, old in pairs if old and (root / new).exists() and (root / new).samefile(root / old)
    }


def _check_unchanged(root: Path, changes: Sequence[Change]) -> None:
    respelt = _respelt(root, changes)
    for change in changes:
        try:
            found = files.read_if_present(root / change.path)
        except OSError as error:
            raise MemtoolError(f"{explain(error)}; nothing was changed") from None
        if found != change.before and change.path not in respelt:
            cause = "already exists" if change.before is None else "has changed since it was read"
            raise ConflictError(f"{change.path} {cause}; nothing was changed")


def _preserve(ws: Workspace, changes: Sequence[Change], commit: bool) -> set[str]:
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
        folder = commits.rescue(ws.state, texts, ws.clock())
        what = next(iter(texts)) if len(texts) == 1 else f"{len(texts)} files"
        ws.reporter.notice(f"the earlier text of {what} is not in git, so it was copied to {folder}")
    return unsaved


def _keeps_lines(before: bytes, after: bytes | None) -> bool:
    return after is not None and (after.startswith(before) or {*before.splitlines()} <= {*after.splitlines()})


def _commit_earlier_work(ws: Workspace, paths: list[str]) -> set[str]:
    """Make owed commits, then commit hand edits of these files. Returns those that git still lacks."""
    repository, touched = ws.repository, set(paths)
    if not repository.obstacle():
        recover(ws)
        commits.pay_owed(repository, lambda owed: not owed.batched or not touched.isdisjoint(owed.paths))
    if not paths:
        return set()
    status = repository.status(paths, ignored=True)
    unsaved = {edit.path for edit in status.edits} | set(status.unresolved)
    if free := screen(repository, status.edits)[0]:
        with suppress(GitError):
            commits.require_ready(repository)
            recover(ws)
            commits.record_edits(repository, repository.resolve("HEAD"), free, PERSON, ws.clock())
            unsaved -= {edit.path for edit in free}
    return unsaved | {path for path in paths if _in_nested_repository(ws.root, path)}


def _in_nested_repository(root: Path, path: str) -> bool:
    return any(os.path.lexists(root / folder / ".git") for folder in Path(path).parents[:-1])


def _replace_all(
    ws: Workspace, changes: Sequence[Change], owed: commits.Owed
) -> tuple[Transaction, set[str]]:
    """Returns the transaction, which the commit ends, and the files whose earlier text git may lack."""
    _end_killed_write(ws)  # an earlier write under the same lock may have failed to roll back
    folder = ws.state / transaction.FOLDER
    begun = Transaction.begin(ws.root, folder, owed, changes, _respelt(ws.root, changes))
    try:
        unsaved = _preserve(ws, changes, commit=not owed.batched)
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


def _commit(ws: Workspace, written: Transaction, *, keep: bool) -> str | None:
    """End a transaction with its commit. It is kept for `undo` if asked, or if the commit differs from it."""
    repository, owed = ws.repository, written.owed
    unmanaged = repository.unmanaged()
    if unmanaged or owed.batched:
        if not unmanaged:
            commits.add(ws.state, owed)
        elif not owed.batched:
            ws.reporter.notice(f"saved, but not committed: {unmanaged}")
        _end(ws, written, keep=True)
        return None
    try:
        recover(ws)
        recorded = commits.record(repository, owed)
        left_out = commits.left_out(repository, owed.paths, recorded)
    except (MemtoolError, OSError) as error:
        commits.add(ws.state, owed)
        _end(ws, written, keep=True)
        if owed.intent.automatic or repository.obstacle() or str(error) == UNRESOLVED:
            ws.reporter.notice(f"saved, but not committed yet: {_reason(error)}")
            return None
        what = owed.paths[0] if len(owed.paths) == 1 else f"the change to {len(owed.paths)} files"
        raise CommitError(
            f"{what} is saved, but not committed: {_reason(error)}. Do not repeat the command: "
            "once git works, the next write or sync commits it"
        ) from None
    created = {step.path for step in written.steps if step.before is None}
    is_exact = len(recorded.paths) == len(owed.paths) and created.isdisjoint(recorded.replaced)
    _end(ws, written, keep=keep or not is_exact)
    for held in left_out[:_LISTED]:
        ws.reporter.notice(f"{held.path} is saved, but not committed: {held.reason}")
    if left_out[_LISTED:]:
        ws.reporter.notice(f"{len(left_out) - _LISTED} more files are saved, but not committed")
    return recorded.commit


def _end(ws: Workspace, ended: Transaction, *, keep: bool) -> None:
    if keep and not ended.owed.intent.automatic:
        commands.keep(ws.state, ended)
    else:
        transaction.discard(ended.folder)


def _reason(error: Exception) -> str:
    return explain(error) if isinstance(error, OSError) else str(error)
