"""Recording this machine's commands in the order in which they ran, which is what `undo` goes by.

Each command has a number, which its commit repeats in a trailer. Usually the commit is all that `undo` needs.
Where it is missing or differs from the write, the finished transaction is kept under that number instead.
"""

import os
import time
from contextlib import suppress
from pathlib import Path

from memtool.git import transaction
from memtool.git.repository import Repository
from memtool.git.transaction import Transaction
from memtool.locations import make_private

_FOLDER, _COUNTER, _FINISHED_UNDO = "commands", "last-command", "finished-undo"
_KEPT = 50  # transactions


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
    for age, number in enumerate(kept_numbers(state)[_KEPT:]):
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


def kept_numbers(state: Path) -> list[int]:
    """Newest first."""
    with suppress(FileNotFoundError):
        return sorted((int(name) for name in os.listdir(state / _FOLDER) if name.isdecimal()), reverse=True)
    return []


def load_kept(repository: Repository, number: str | None) -> Transaction | None:
    if not (number and number.isdecimal()):
        return None
    return Transaction.load(repository.root, repository.state / _FOLDER / number)
