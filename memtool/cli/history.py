"""sync, history, diff, restore, undo, and the merge driver that git calls."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from typing import TYPE_CHECKING

from memtool.cli import options
from memtool.cli.terminal import Terminal, at_most, counted
from memtool.errors import MemtoolError

if TYPE_CHECKING:
    from memtool.git.log import Event
    from memtool.operations.sync import Synced

_LISTED = 5
_WHEN = "a commit from `memtool history`, or a date: 2026-03-01, yesterday, 7d"


def _some(paths: Sequence[str]) -> str:
    return ", ".join(at_most(_LISTED, paths))


def configure_sync(parser: ArgumentParser) -> None:
    parser.add_argument("--remote", metavar="URL", help="the git URL or folder to sync with from now on")
    parser.add_argument("--allow-secrets", action="store_true", help="commit what looks like a credential")
    parser.add_argument("--allow-deletions", action="store_true", help="commit deleting much of the vault")
    parser.epilog = "examples:\n  memtool sync --remote git@example.com:me/memories.git\n  memtool sync"


def run_sync(args: Namespace, terminal: Terminal) -> int:
    def sync(allow_deletions: bool) -> "Synced":
        return terminal.vault().sync(
            args.remote,
            allow_secrets=args.allow_secrets,
            allow_deletions=allow_deletions,
            interactive=terminal.interactive,
        )

    result = sync(args.allow_deletions)
    lost = [held.path for held in result.held if held.kind == "deletion"]
    question = f"{counted(len(lost), 'file')} deleted or emptied here: {_some(lost)}. Do so on every machine?"
    if lost and terminal.interactive and terminal.confirm(question):
        result = sync(allow_deletions=True)
    by_reason: dict[str, list[str]] = {}
    for held in (*result.held, *result.left_out):
        by_reason.setdefault(held.reason, []).append(held.path)
    for reason, paths in by_reason.items():
        terminal.notice(f"not backed up: {_some(paths)}: {reason}")
    if result.clashes:
        terminal.notice(f"clash in {_some(result.clashes)}: every text is kept; `memtool review` settles it")
    moved = [
        *([f"sent {counted(result.sent, 'commit')}"] if result.sent else []),
        *([f"received {counted(len(result.received), 'file')}"] if result.received else []),
    ]
    summary = ", ".join(moved) or ("nothing else is new" if result.exceptions else "nothing new")
    terminal.report(result, f"Synced with {result.remote}{result.exceptions}: {summary}.")
    return int(any(held.kind == "deletion" for held in result.held))


def configure_history(parser: ArgumentParser) -> None:
    parser.add_argument("id", nargs="?", metavar="ID", help="one note, also a deleted one")
    parser.add_argument(
        "--actor", metavar="WHO", help="person, upkeep, agent, an agent's name or a machine's"
    )
    parser.add_argument("--since", metavar="DATE", help="changes since then: 2026-03-01, 7d, today")
    parser.add_argument("--until", metavar="DATE", help="changes up to then")
    parser.add_argument(
        "-n", "--limit", type=options.count, default=20, metavar="N", help="at most N (20); 0 for all"
    )
    parser.epilog = (
        "examples:\n  memtool history recipes/soda-bread\n  memtool history --actor agent --since 7d"
    )


def run_history(args: Namespace, terminal: Terminal) -> None:
    events = terminal.vault().history(
        args.id, actor=args.actor, since=args.since, until=args.until, limit=args.limit
    )
    if not events and not terminal.wants_json:
        terminal.notice("no commits match")
    widest = max((len(event.actor) for event in events), default=0)
    terminal.report({"events": events}, *(_line(event, widest, terminal) for event in events))


def _line(event: "Event", widest: int, terminal: Terminal) -> str:
    columns = (
        terminal.paint(event.commit[:8], "yellow"),
        terminal.paint(f"{event.moment.astimezone():%Y-%m-%d %H:%M}", "dim"),
        terminal.paint(event.actor.ljust(widest), "cyan"),
        event.message,
    )
    return "  ".join(columns)


def configure_diff(parser: ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID", help="the note")
    parser.add_argument("rev", nargs="?", metavar="REV", help=f"show all changes since {_WHEN}")
    parser.add_argument("--only", action="store_true", help="show what REV itself changed")
    parser.epilog = "examples:\n  memtool diff soda-bread\n  memtool diff soda-bread 7d"


def run_diff(args: Namespace, terminal: Terminal) -> None:
    found = terminal.vault().diff(args.id, args.rev, only=args.only)
    if not found.patch and not terminal.wants_json:
        terminal.notice(f"no change in {found.path}")
    styles = {"+": "green", "-": "red", "@": "cyan"}
    lines = found.patch.split("\n")[:-1]
    terminal.report(found, *(terminal.paint(ln, styles[ln[0]]) if ln[0] in styles else ln for ln in lines))


def configure_restore(parser: ArgumentParser) -> None:
    parser.add_argument("id", nargs="?", metavar="ID", help="the note, also a deleted one")
    parser.add_argument("--at", metavar="REV", help=f"{_WHEN}; by default the version before this one")
    parser.add_argument(
        "--missing", action="store_true", help="all files whose deletion is not committed yet"
    )
    parser.add_argument("--dry-run", action="store_true", help="say what would change")
    parser.epilog = "examples:\n  memtool restore soda-bread\n  memtool restore soda-bread --at yesterday"


def run_restore(args: Namespace, terminal: Terminal) -> None:
    done = terminal.vault().restore(args.id, at=args.at, missing=args.missing, dry_run=args.dry_run)
    verb = "Would restore" if args.dry_run else "Restored"
    line = (
        f"{verb} {_some(done.paths)} from {(done.source or '')[:8]}." if done.paths else "Nothing to restore."
    )
    terminal.report(done, line)


def configure_undo(parser: ArgumentParser) -> None:
    parser.add_argument(
        "rev", nargs="?", metavar="REV", help="a commit; by default this machine's last command"
    )
    parser.add_argument("--dry-run", action="store_true", help="say what would change")
    parser.epilog = "examples:\n  memtool undo\n  memtool undo 3fa9c1d2 --dry-run"


def run_undo(args: Namespace, terminal: Terminal) -> None:
    from memtool.operations.undo import AmbiguousUndoError, describe

    try:
        done = terminal.vault().undo(args.rev, dry_run=args.dry_run)
    except AmbiguousUndoError as doubt:
        if not terminal.interactive or terminal.wants_json:
            raise
        done = terminal.vault().undo(_ask_which(doubt.candidates, terminal), dry_run=args.dry_run)
    verb = "Would undo" if args.dry_run else "Undid"
    terminal.report(done, f"{verb} {describe(done.undone)}: {_some(done.paths)}")


def _ask_which(candidates: Sequence["Event"], terminal: Terminal) -> str:
    terminal.say("You and an agent both wrote within minutes:")
    for number, event in enumerate(candidates, 1):
        terminal.say(f"  {number}  {event.moment.astimezone():%H:%M:%S}  {event.actor}  {event.message}")
    terminal.out.flush()
    terminal.err.write("Undo which? [1, 2, or Enter for neither] ")
    terminal.err.flush()
    choices = {str(number): event.commit for number, event in enumerate(candidates, 1)}
    if chosen := choices.get(sys.stdin.readline().strip()):
        return chosen
    raise MemtoolError("nothing was undone")


def configure_merge_driver(parser: ArgumentParser) -> None:
    for name in ("base", "ours", "theirs", "name"):
        parser.add_argument(name)


def run_merge_driver(args: Namespace, terminal: Terminal) -> None:
    from pathlib import Path

    from memtool.git import driver

    if copy := driver.merge_files(Path(args.base), Path(args.ours), Path(args.theirs), args.name):
        terminal.notice(f"clash in {args.name}: it now holds both texts; tidy it, then delete {copy}")
