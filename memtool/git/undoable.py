"""The commands that `undo` may take back: this machine's commits, and the transactions that were kept."""

from collections.abc import Iterator
from dataclasses import dataclass

from memtool.git import commands, log
from memtool.git.log import Event, FileChange
from memtool.git.process import git_installed
from memtool.git.repository import Repository
from memtool.git.transaction import Transaction


@dataclass(frozen=True)
class Command:
    event: Event  # without a commit, its `commit` is the command's number
    kept: Transaction | None = None  # None if the commit tells all


def newest_first(repository: Repository) -> Iterator[Command]:
    """This machine's deliberate commands, newest first, without undos and what they reversed."""
    machine, undone = repository.machine, set()
    for command in _in_order(repository):
        event = command.event
        if event.commit in undone or (event.machine == machine and event.command in undone):
            continue
        if event.undoes:
            if not (command.kept and command.kept.refusal):  # or it was itself rolled back
                undone.add(event.undoes)
        elif event.machine == machine and not event.automatic:
            yield command


def of_commit(repository: Repository, event: Event) -> Command:
    ours = event.machine == repository.machine
    return Command(event, commands.load_kept(repository, event.command) if ours else None)


def numbered(repository: Repository, number: str) -> Command | None:
    """The kept command of this number."""
    if not (kept := commands.load_kept(repository, number)):
        return None
    intent, machine = kept.intent, repository.machine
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


def _in_order(repository: Repository) -> Iterator[Command]:
    """The vault's commits, with the kept commands in their places."""
    machine, waiting = repository.machine, commands.kept_numbers(repository.state)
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
