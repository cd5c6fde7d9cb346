"""This machine's commands in the order in which they ran, which is what `undo` goes by.

Each command has a number, which its commit repeats in a trailer. Usually the commit is all that `undo` needs.
Where it is missing or differs from the write, the finished transaction is kept under that number instead.
"""

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from memtool.git import log, transaction
from memtool.git.log import Event, FileChange
from memtool.git.repository import Repository, git_installed, machine_name
from memtool.git.transaction import Transaction
from memtool.locations import make_private

_FOLDER, _COUNTER, _FINISHED_UNDO = "commands", "last-command", "finished-undo"
_KEPT = 50  # transactions


@dataclass(frozen=True)
class Command:
    event: Event  # without a commit, its `commit` is the command's number
    kept: Transaction | None = None  # None if the commit tells all


def undoable(repository: Repository) -> Iterator[Command]:
    """This machine's deliberate commands, newest first, without undos and what they reversed."""
    machine, undone = machine_name(repository.state), set()
    for command in _newest_first(repository):
        event = command.event
        if event.commit in undone or (event.machine == machine and event.command in undone):
            continue
        if event.undoes:
            if not (command.kept and command.kept.refusal):  # or it was itself rolled back
                undone.add(event.undoes)
        elif event.machine == machine and not event.automatic:
            yield command


def of_commit(repository: Repository, event: Event) -> Command:
    ours = event.machine == machine_name(repository.state)
    return Command(event, _load_kept(repository, event.command) if ours else None)


def numbered(repository: Repository, number: str) -> Command | None:
    """The kept command of this number."""
    if not (kept := _load_kept(repository, number)):
        return None
    intent, machine = kept.intent, machine_name(repository.state)
    changes = tuple(FileChange(step.path, log.action(step.before, step.after)) for step in kept.steps)
    event = Event(
        commit=number,
        time=intent.time,
        message=intent.subject,
        actor=intent.actor,
        operation=intent.operation,
        machine=machine,
        author="",
        automatic=False,
        undoes=intent.undoes or None,
        parents=(),
        changes=changes,
        command=number,
    )
    return Command(event, kept)


def next_number(state: Path, *, automatic: bool = False) -> str:
    """The time in milliseconds, or more if the clock has been set back. The caller holds the lock."""
    number = time.time_ns() // 10**6
    with suppress(OSError, ValueError):
        number = max(number, int((state / _COUNTER).read_bytes()) + 1)
    (state / _COUNTER).write_bytes(b"%d" % number)
    if not automatic:
        take_finished_undo(state, dry_run=False)
    return str(number)


def keep(state: Path, ended: Transaction) -> None:
    """Keep a transaction for `undo`. The oldest is emptied, not removed, so that undoing stops there."""
    folder = state / _FOLDER
    make_private(folder)
    os.rename(ended.folder, folder / ended.intent.command)
    for age, number in enumerate(_kept_numbers(state)[_KEPT:]):
        if age == 0 and (oldest := Transaction.load(ended.root, folder / str(number))):
            oldest.emptied("git does not hold it, and it is too old to be remembered")
        else:
            transaction.discard(folder / str(number))


def note_finished_undo(state: Path) -> None:
    """Record that a killed undo was finished, so that running it again does not undo a second command."""
    (state / _FINISHED_UNDO).touch()


def take_finished_undo(state: Path, *, dry_run: bool) -> bool:
    """True once, if the last command was a killed undo that has been finished since."""
    found = (state / _FINISHED_UNDO).exists()
    if found and not dry_run:
        (state / _FINISHED_UNDO).unlink()
    return found


def _newest_first(repository: Repository) -> Iterator[Command]:
    """The vault's commits, with the kept commands in their places."""
    machine, waiting = machine_name(repository.state), _kept_numbers(repository.state)
    kept = set(waiting)
    committed: dict[int, Command] = {}

    def newer_than(number: int) -> Iterator[Command]:
        while waiting and waiting[0] > number:
            newest = waiting.pop(0)
            if command := committed.get(newest) or numbered(repository, str(newest)):
                yield command

    if not repository.unmanaged() and git_installed() and repository.resolve("HEAD"):
        for event in log.pages(repository, "--full-history"):
            if event.machine == machine and not event.automatic:
                number = int(event.command) if event.command and event.command.isdecimal() else 0
                if number in kept:  # its commit may have been made long after it ran
                    committed[number] = of_commit(repository, event)
                    continue
                yield from newer_than(number)
            yield Command(event)
    yield from newer_than(0)


def _kept_numbers(state: Path) -> list[int]:
    """Newest first."""
    with suppress(FileNotFoundError):
        return sorted((int(name) for name in os.listdir(state / _FOLDER) if name.isdecimal()), reverse=True)
    return []


def _load_kept(repository: Repository, number: str | None) -> Transaction | None:
    if not (number and number.isdecimal()):
        return None
    return Transaction.load(repository.root, repository.state / _FOLDER / number)
