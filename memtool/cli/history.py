"""sync, history, diff, restore, undo, and the merge driver that git calls."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from memtool.cli.declare import argument, command, count, flag
from memtool.cli.terminal import Terminal, first_few
from memtool.errors import MemtoolError
from memtool.text import counted

if TYPE_CHECKING:
    from memtool.git.log import Event
    from memtool.operations.sync import Synced

_WHEN = "a commit from `memtool history`, or a date: 2026-03-01, yesterday, 7d"


@command("sync")
@argument("--remote", metavar="URL", help="the git URL or folder to sync with from now on")
@flag("--allow-secrets", "commit what looks like a credential")
@flag("--allow-deletions", "commit deleting much of the vault")
def sync(terminal: Terminal, remote: str | None, allow_deletions: bool, **options: Any) -> int:
    """Commit, merge with the remote, and push.

    examples:
      memtool sync --remote git@example.com:me/memories.git
      memtool sync
    """
    vault = terminal.vault()
    options["interactive"] = terminal.interactive
    result = vault.sync(remote, allow_deletions=allow_deletions, **options)
    lost = [held.path for held in result.held if held.kind == "deletion"]
    question = (
        f"{counted(len(lost), 'file')} deleted or emptied here: {first_few(lost)}. Do so on every machine?"
    )
    if lost and terminal.interactive and terminal.confirm(question):
        result = vault.sync(remote, allow_deletions=True, **options)
    lines = [_synced(terminal, each) for each in (result, *result.teams) if each.remote]
    if not result.remote:
        terminal.notice("your own vault is not backed up; `memtool sync --remote URL` gives it a remote")
    terminal.report(result, *lines)
    return int(any(held.kind == "deletion" for each in (result, *result.teams) for held in each.held))


def _synced(terminal: Terminal, result: "Synced") -> str:
    """The line for one vault, after notices of what is amiss in it."""
    by_reason: dict[str, list[str]] = {}
    for held in (*result.held, *result.left_out):
        by_reason.setdefault(held.reason, []).append(held.path)
    missed = f"sent to @{result.team}" if result.team else "backed up"
    for reason, paths in by_reason.items():
        terminal.notice(f"not {missed}: {first_few(paths)}: {reason}")
    if result.clashes:
        terminal.notice(
            f"clash in {first_few(result.clashes)}: every text is kept; `memtool review` settles it"
        )
    moved = [
        *([f"sent {counted(result.sent, 'commit')}"] if result.sent else []),
        *([f"received {counted(len(result.received), 'file')}"] if result.received else []),
    ]
    summary = ", ".join(moved) or ("nothing else is new" if result.exceptions else "nothing new")
    whose = f"@{result.team} " if result.team else ""
    return f"Synced {whose}with {result.remote}{result.exceptions}: {summary}."


@command("history")
@argument("id", nargs="?", metavar="ID", help="one note, also a deleted one")
@argument("--actor", metavar="WHO", help="person, upkeep, agent, an agent's name or a machine's")
@argument("--since", metavar="DATE", help="changes since then: 2026-03-01, 7d, today")
@argument("--until", metavar="DATE", help="changes up to then")
@argument("-n", "--limit", type=count, default=20, metavar="N", help="at most N (20); 0 for all")
def history(terminal: Terminal, **options: Any) -> None:
    """Show who changed what.

    examples:
      memtool history recipes/soda-bread
      memtool history --actor agent --since 7d
    """
    events = terminal.vault().history(**options)
    widest = max((len(event.actor) for event in events), default=0)
    lines = (_line(event, widest, terminal) for event in events)
    terminal.report({"events": events}, *lines, otherwise="no commits match")


def _line(event: "Event", widest: int, terminal: Terminal) -> str:
    columns = (
        terminal.paint(event.commit[:8], "yellow"),
        terminal.paint(f"{event.moment.astimezone():%Y-%m-%d %H:%M}", "dim"),
        terminal.paint(event.actor.ljust(widest), "cyan"),
        event.message,
    )
    return "  ".join(columns)


@command("diff")
@argument("id", metavar="ID", help="the note")
@argument("rev", nargs="?", metavar="REV", help=f"show all changes since {_WHEN}")
@flag("--only", "show what REV itself changed")
def diff(terminal: Terminal, **options: Any) -> None:
    """Show how a note changed.

    examples:
      memtool diff soda-bread
      memtool diff soda-bread 7d
    """
    found = terminal.vault().diff(**options)
    lines = terminal.paint_diff(found.patch.split("\n")[:-1])
    terminal.report(found, *lines, otherwise=f"no change in {found.path}")


@command("restore")
@argument("id", nargs="?", metavar="ID", help="the note, also a deleted one")
@argument("--at", metavar="REV", help=f"{_WHEN}; by default the version before this one")
@flag("--missing", "all files whose deletion is not committed yet")
@flag("--dry-run", "say what would change")
def restore(terminal: Terminal, dry_run: bool, **options: Any) -> None:
    """Bring back an earlier or deleted note.

    examples:
      memtool restore soda-bread
      memtool restore soda-bread --at yesterday
    """
    done = terminal.vault().restore(dry_run=dry_run, **options)
    verb = "Would restore" if dry_run else "Restored"
    line = f"{verb} {first_few(done.paths)} from {(done.source or '')[:8]}."
    terminal.report(done, line if done.paths else "Nothing to restore.")


@command("undo")
@argument("rev", nargs="?", metavar="REV", help="a commit; by default this machine's last command")
@flag("--dry-run", "say what would change")
def undo(terminal: Terminal, rev: str | None, dry_run: bool) -> None:
    """Reverse a command with a new commit.

    examples:
      memtool undo
      memtool undo 3fa9c1d2 --dry-run
    """
    from memtool.operations.undo import AmbiguousUndoError, describe

    try:
        done = terminal.vault().undo(rev, dry_run=dry_run)
    except AmbiguousUndoError as doubt:
        if not terminal.interactive or terminal.wants_json:
            raise
        done = terminal.vault().undo(_ask_which(doubt.candidates, terminal), dry_run=dry_run)
    verb = "Would undo" if dry_run else "Undid"
    lines = [f"{verb} {describe(done.undone)}: {first_few(done.paths)}"]
    if done.pushed:
        lines.append(
            f"It was already pushed: `memtool sync` takes it from @{done.team}, but their history keeps it."
        )
    terminal.report(done, *lines)


def _ask_which(candidates: Sequence["Event"], terminal: Terminal) -> str:
    terminal.say("You and an agent both wrote within minutes:")
    for number, event in enumerate(candidates, 1):
        terminal.say(f"  {number}  {event.moment.astimezone():%H:%M:%S}  {event.actor}  {event.message}")
    choices = {str(number): event.commit for number, event in enumerate(candidates, 1)}
    if chosen := choices.get(terminal.ask("Undo which? [1, 2, or Enter for neither]")):
        return chosen
    raise MemtoolError("nothing was undone")


@command("merge-driver")
@argument("base")
@argument("ours")
@argument("theirs")
@argument("name")
def merge_driver(terminal: Terminal, base: str, ours: str, theirs: str, name: str) -> None:
    """Merge three versions of a note, for git."""
    from pathlib import Path

    from memtool.git import driver

    if copy := driver.merge_files(Path(base), Path(ours), Path(theirs), name):
        terminal.notice(f"clash in {name}: it now holds both texts; tidy it, then delete {copy}")
