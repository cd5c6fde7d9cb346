"""`undo` and `restore`. Neither rewrites history: each makes a new commit."""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from itertools import dropwhile, islice
from pathlib import Path

from memtool import files, policy, write
from memtool.errors import ConflictError, MemtoolError, NotFoundError, UsageError
from memtool.git import (
    checkout,
    commands,
    commits,
    hand_edits,
    log,
    merge_text,
    merge_trees,
    pending,
    undoable,
)
from memtool.git.formats import Blob
from memtool.git.log import Event
from memtool.git.process import GitError
from memtool.git.transaction import Transaction
from memtool.git.undoable import Command
from memtool.notes import lifecycle
from memtool.notes.note import note_id
from memtool.notes.parse import journal_day
from memtool.operations import history
from memtool.operations.deletions import deleted_since
from memtool.operations.disclosure import HiddenPaths
from memtool.recall import usage
from memtool.teams import SHARED_AS
from memtool.workspace import Workspace
from memtool.write import Change

_TOGETHER = timedelta(minutes=5)  # a person's and an agent's commands this close make `undo` ask


class AmbiguousUndoError(MemtoolError):
    """A person and an agent both wrote within minutes, so either may be the command that is meant."""

    def __init__(self, candidates: Sequence[Event]) -> None:
        self.candidates = candidates  # the last command of each, newest first
        lines = (f'\n  memtool undo {revision_of(e)}    # {e.actor}: "{e.message}"' for e in candidates)
        super().__init__(f"you and an agent both wrote within minutes; say which to undo:{''.join(lines)}")


@dataclass(frozen=True)
class Undone:
    undone: Event
    paths: tuple[str, ...]
    commit: str | None
    dry_run: bool
    team: str | None = None  # the joined vault in which it was undone
    pushed: bool = False  # that team has the command already, and its history keeps it


@dataclass(frozen=True)
class Restored:
    paths: tuple[str, ...]  # empty if nothing had to change
    source: str | None  # the commit that the text came from
    commit: str | None
    dry_run: bool


def undo(ws: Workspace, rev: str | None = None, *, dry_run: bool = False) -> Undone:
    """Reverse a commit with a new one: by default, this machine's last deliberate command.

    That command need not have been committed. An agent undoes only its own commands. Where a person and
    an agent both wrote within minutes, it raises an error whose `candidates` are the two commands.
    """
    if ws.settings.teams and not policy.is_agent(ws) and (other := _team_to_undo_in(ws, rev)):
        return _undo_in_team(ws, other, rev, dry_run)
    with write.lock(ws):
        if rev is None and commands.take_finished_undo(ws.state, dry_run=dry_run):
            raise MemtoolError("the interrupted undo has been finished; run it again only to go further back")
        command = _last_command(ws) if rev is None else _named_command(ws, rev)
        if policy.is_agent(ws) and command.event.actor != ws.actor:
            raise MemtoolError(f"an agent undoes only its own commands, and {rev} is not one of them")
        event, planned = _plan_reversal(ws, command)
        receipt = write.save(
            ws,
            planned,
            operation="undo",
            message=f"Undo: {event.message}",
            undoes=event.commit,
            allow_secrets=not (command.kept and command.kept.steps),  # a commit's text is in history already
            dry_run=dry_run,
        )
        if not receipt.paths:
            raise MemtoolError(f"nothing is left of {describe(event)} to undo{_offer_earlier(ws, event)}")
    if event.operation in ("rules", "review") and not dry_run:
        from memtool.learning.overheard.drafts import reopen_undone

        reopen_undone(ws, planned)
    if event.operation == "rules" and event.parents and not dry_run:
        from memtool.learning.rules.promotion import follow_undo

        follow_undo(ws, event.commit)
    return Undone(event, receipt.paths, receipt.commit, dry_run)


def _team_to_undo_in(ws: Workspace, rev: str | None) -> Workspace | None:
    """The joined vault that has this revision, or else the latest command; None for the private one."""

    def claim(each: Workspace) -> int:
        repository = each.repository
        if rev is None:
            last = next(_own_commands(each), None)
            return int(last.event.command or 1) if last else 0
        return bool(
            undoable.numbered(repository, rev) or (not repository.unmanaged() and repository.resolve(rev))
        )

    chosen = max([ws, *(ws.of_team(team) for team in ws.settings.teams if team.is_present)], key=claim)
    return None if chosen is ws else chosen


def _undo_in_team(ws: Workspace, other: Workspace, rev: str | None, dry_run: bool) -> Undone:
    from memtool.git.unpushed import is_pushed
    from memtool.operations.share import follow_undo as follow_share

    assert other.team
    with write.lock(ws), write.lock(other):
        before, done = other.snapshot(), undo(other, rev, dry_run=dry_run)
        if done.undone.operation == "share" and not dry_run:
            follow_share(
                ws,
                other,
                {note.text(SHARED_AS) for path in done.paths if (note := before.get(note_id(path)))},
            )
    commit = other.team.is_clone and other.repository.resolve(done.undone.commit)
    paths = tuple(other.team.prefix + path for path in done.paths)
    return replace(
        done, paths=paths, team=other.team.name, pushed=bool(commit and is_pushed(other.repository, commit))
    )


def restore(
    ws: Workspace,
    id: str | None = None,
    *,
    at: str | date | None = None,
    missing: bool = False,
    dry_run: bool = False,
) -> Restored:
    """Bring back a note's previous version, or the one `at` a revision or date; deleted notes too.

    With `missing` and no id, bring back every file whose deletion is not committed yet.
    """
    if missing == (id is not None) or (missing and at is not None):
        raise UsageError("name one note to restore, or ask for all that are missing with --missing")
    with write.lock(ws):
        if id is None:
            return _restore_missing(ws, dry_run)
        trail = history.trail(ws, id)
        if "#" in id and "#" not in trail.path and journal_day(trail.path):
            raise UsageError(f"{id} is one entry; `memtool restore {trail.path}` restores its whole journal")
        version = history.previous_version(ws, trail) if at is None else history.version_at(ws, trail, at)
        if version is None:
            when = "has no earlier version" if at is None else f"did not exist at {at}"
            raise NotFoundError(f"{trail.path} {when}; `memtool history` shows what there is")
        if policy.is_agent(ws) and deleted_since(ws, version.commit, [version.path]):
            policy.require_person(ws, "restore a deleted note")
        current, data = files.read_if_present(files.inside(ws.root, trail.path)), version.data
        if trail.path.lower().endswith(".md"):
            data = lifecycle.without_stale_approval(trail.path, current, data)
        change = Change(trail.path, current, data)
        message = f"Restore {note_id(trail.path)} from {version.commit[:8]}"
        # Any credential in it is in history already.
        receipt = write.save(
            ws, [change], operation="restore", message=message, allow_secrets=True, dry_run=dry_run
        )
        return Restored(receipt.paths, version.commit, receipt.commit, dry_run)


def revision_of(event: Event) -> str:
    """What `memtool undo` takes to name this command."""
    return event.commit if event.commit == event.command else event.commit[:8]


def describe(event: Event) -> str:
    return f'{revision_of(event)} "{event.message}"'


def _last_command(ws: Workspace) -> Command:
    """Undoing again goes further back."""
    found = _own_commands(ws)
    if not (last := next(found, None)):
        whose = "this agent's" if policy.is_agent(ws) else "this machine's"
        raise MemtoolError(f"no command of {whose} is left to undo; `memtool undo REV` takes any commit")
    for earlier in found:
        if last.event.moment - earlier.event.moment > _TOGETHER:
            break
        if _by_agent(earlier.event) != _by_agent(last.event):
            raise AmbiguousUndoError([last.event, earlier.event])
    return last


def _named_command(ws: Workspace, revision: str) -> Command:
    repository = ws.repository
    if command := undoable.numbered(repository, revision):
        return command
    if reason := repository.unmanaged():
        raise MemtoolError(f"cannot undo: {reason}")
    history.require_history(ws)
    commit = repository.resolve(revision)
    if commit is None:
        raise NotFoundError(f"there is no commit {revision!r}; `memtool history` lists them")
    return undoable.of_commit(repository, log.read_one(repository, commit))


def _own_commands(ws: Workspace) -> Iterator[Command]:
    """What this actor may undo without naming it, newest first."""
    found = undoable.newest_first(ws.repository)
    return (command for command in found if not policy.is_agent(ws) or command.event.actor == ws.actor)


def _by_agent(event: Event) -> bool:
    return event.actor.startswith("agent:")


def _offer_earlier(ws: Workspace, event: Event) -> str:
    earlier = dropwhile(lambda command: command.event.command != event.command, _own_commands(ws))
    before = next(islice(earlier, 1, None), None)
    return f". For the command before it, run `memtool undo {revision_of(before.event)}`" if before else ""


def _plan_reversal(ws: Workspace, command: Command) -> tuple[Event, list[Change]]:
    """The command with its files, and the changes that take it back. Refused if later ones build on it."""
    event, kept = command.event, command.kept
    if kept and kept.refusal and not event.parents:
        raise MemtoolError(f"cannot undo {describe(event)}: {kept.refusal}{_offer_earlier(ws, event)}")
    if kept and kept.steps:
        planned, clashes = _reversal_of_kept(ws, kept)
    else:
        event = _require_commit(ws, event)
        planned, clashes = _reversal_of_commit(ws, event)
    if clashes:
        raise ConflictError(
            f"cannot undo {describe(event)}: {clashes[0]} has been changed since. Undo the later change "
            "first, or go back with `memtool restore` or `memtool forget`"
        )
    return event, planned


def _require_commit(ws: Workspace, event: Event) -> Event:
    """The commit with its files, if git can reverse it now."""
    if len(event.parents) > 1:
        raise MemtoolError(f"{describe(event)} is a merge; undo one of the commits that it brought in")
    try:
        commits.ready_status(ws.repository, ["memtool.toml"])
        pending.commit_queued(ws.repository, lambda entry: not entry.intent.automatic)
    except GitError as error:
        raise MemtoolError(f"cannot undo now: {error}") from None
    return log.with_files(ws.repository, [event])[0]


def _reversal_of_commit(ws: Workspace, event: Event) -> tuple[list[Change], list[str]]:
    """The changes that take a commit back, merged with later commits and with uncommitted edits."""
    repository, prefix = ws.repository, ws.repository.prefix
    head = repository.resolve("HEAD") or ""
    merged = merge_trees.merge_trees(
        repository, event.commit, head, merge_trees.combine(repository, event.parents)
    )
    counts = f"{prefix}{usage.SHARED}/"  # they only grow, so they are not taken back
    if clashing := [name.removeprefix(prefix) for name in merged.clashes if not name.startswith(counts)]:
        return [], clashing
    differences = {
        found.name.removeprefix(prefix): found
        for found in repository.differences(head, merged.tree)
        if found.name.startswith(prefix)
        and not found.name.startswith(counts)
        and all(blob.is_file for blob in (found.old, found.new) if blob)
    }
    edited = {edit.path for edit in repository.status(list(differences), ignored=True).edits}
    bases = _contents(ws, {path: found.old for path, found in differences.items() if path in edited})
    targets = _contents(ws, {path: found.new for path, found in differences.items()})
    planned, clashes = [], []
    for path in differences:
        current, target = files.read_if_present(files.inside(ws.root, path)), targets.get(path)
        if change := _taken_back(path, bases.get(path) if path in edited else current, current, target):
            planned.append(change)
        else:
            clashes.append(path)
    return planned, clashes


def _reversal_of_kept(ws: Workspace, kept: Transaction) -> tuple[list[Change], list[str]]:
    """The changes that take back a command that git does not hold exactly, merged with later edits."""
    planned, clashes = [], []
    for step in kept.steps:
        if step.path.startswith(f"{usage.SHARED}/"):
            continue
        current = files.read_if_present(files.inside(ws.root, step.path))
        change = _taken_back(step.path, kept.text(step.after), current, kept.text(step.before))
        if change is None:
            clashes.append(step.path)
        elif step.source:
            planned += [Change(step.source, None, change.after), Change(step.path, current, None)]
        else:
            planned.append(change)
    return planned, clashes


def _taken_back(
    path: str, written: bytes | None, current: bytes | None, target: bytes | None
) -> Change | None:
    """The change from `written` to `target`, merged with later edits. None if they clash."""
    if current in (written, target):
        return Change(path, current, target)
    both = merge_text.merge(path, written, current, target) if current and target else None
    return None if both is None or both.other is not None else Change(path, current, both.data)


def _restore_missing(ws: Workspace, dry_run: bool) -> Restored:
    status = ws.repository.status()
    lost = hand_edits.lost_files(ws.root, [edit for edit in status.edits if not edit.staged])
    lost -= HiddenPaths(ws).among(lost)
    texts = _contents(ws, {edit.path: edit.committed for edit in status.edits if edit.path in lost})
    planned = [Change(path, files.read_if_present(ws.root / path), data) for path, data in texts.items()]
    receipt = write.save(
        ws, planned, operation="restore", message="Restore missing files", allow_secrets=True, dry_run=dry_run
    )
    return Restored(receipt.paths, status.head, receipt.commit, dry_run)


def _contents(ws: Workspace, blobs: Mapping[str, Blob | None]) -> dict[str, bytes]:
    """The bytes that a checkout would give to these paths. Symlinks and submodules are left out."""
    prefix = ws.repository.prefix
    wanted = {path: blob for path, blob in blobs.items() if blob and blob.is_file}
    with tempfile.TemporaryDirectory(dir=ws.state) as folder:
        checkout.export(ws.repository, {prefix + path: blob for path, blob in wanted.items()}, Path(folder))
        return {path: Path(folder, prefix + path).read_bytes() for path in wanted}
