"""`protect`, `archive`, their reverses, and `consolidate`."""

import argparse
from functools import partial

from memtool.cli.phrases import at_most, section
from memtool.cli.terminal import Terminal

_SHOWN = 20  # pairs of each kind


def _configure_marking(command: str, example: str, parser: argparse.ArgumentParser) -> None:
    parser.add_argument("ids", nargs="+", metavar="ID", help="a note's id, file name, alias or title")
    parser.add_argument("--dry-run", action="store_true", help="only say what would change")
    parser.epilog = f"examples:\n  memtool {command} {example}"


def _run_marking(command: str, done: str, args: argparse.Namespace, terminal: Terminal) -> None:
    marked = getattr(terminal.vault(), command)(*args.ids, dry_run=args.dry_run)
    verb = f"Would {command}" if args.dry_run else done
    unchanged = (f"Nothing to {command}: {id}" for id in marked.unchanged)
    terminal.report(marked, *(f"{verb} {id}" for id in marked.ids), *unchanged)


configure_protect = partial(_configure_marking, "protect", "rollback-steps")
configure_unprotect = partial(_configure_marking, "unprotect", "rollback-steps")
configure_archive = partial(_configure_marking, "archive", "old-staging-port projects/shop/ftp-deploys")
configure_unarchive = partial(_configure_marking, "unarchive", "old-staging-port")
run_protect = partial(_run_marking, "protect", "Protected")
run_unprotect = partial(_run_marking, "unprotect", "Unprotected")
run_archive = partial(_run_marking, "archive", "Archived")
run_unarchive = partial(_run_marking, "unarchive", "Unarchived")


def configure_consolidate(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--dry-run", action="store_true", help="only say what would change")
    parser.epilog = """examples:
  memtool consolidate --dry-run
  memtool consolidate                                   # `memtool undo` reverses it
  memtool config set consolidate.every_minutes 1440     # let the watcher run it daily"""


def run_consolidate(args: argparse.Namespace, terminal: Terminal) -> None:
    done = terminal.vault().consolidate(dry_run=args.dry_run)
    merge, archive = ("Would merge", "Would archive") if args.dry_run else ("Merged", "Archived")
    changed = [
        *(f"{merge} {each.archived} into {each.kept} ({each.similarity:.0%} alike)" for each in done.merged),
        *(f"{archive} {each.id} (confidence {each.confidence:.2f})" for each in done.archived),
    ]
    contradictions = [f"{pair.first}, {pair.second}: {pair.difference}" for pair in done.contradictions]
    duplicates = [f"{pair.first}, {pair.second}: {pair.similarity:.0%} alike" for pair in done.duplicates]
    terminal.report(
        done,
        *changed or ["Nothing to merge or archive."],
        *section(terminal.paint("Possible contradictions", "bold"), at_most(_SHOWN, contradictions)),
        *section(terminal.paint("Possible duplicates", "bold"), at_most(_SHOWN, duplicates)),
        *(["", "`memtool review` goes through these pairs."] if contradictions or duplicates else []),
        *section(terminal.paint("Rules that no prompt has touched on for 90 days", "bold"), done.stale_rules),
        *(["", "They stay in force; `memtool rules archive ID` withdraws one."] if done.stale_rules else []),
    )
