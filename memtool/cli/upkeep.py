"""`jot`, `refine`, `scope`, `protect`, `archive` and `consolidate`."""

import argparse
from functools import partial

from memtool.cli.terminal import Terminal, at_most, counted, section
from memtool.errors import UsageError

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


def configure_jot(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("text", nargs="*", help="what to note down; - or a pipe gives it on standard input")
    add("--topic", help="the entry's heading; by default its first words")
    add("--tags", "--tag", action="append", metavar="A,B", help="tags, separated by commas")
    add("--skill", metavar="NAME", help="the tool or skill that it is about")
    add("--kind", metavar="KIND", help="what `refine` makes of it: knowledge (default), experience or both")
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--scope", metavar="FOLDER", help="this scope's journal, not the current project's")
    where.add_argument("--global", action="store_true", dest="global_", help="the journal of no project")
    add("--allow-secrets", action="store_true", help="save what looks like a credential")
    parser.epilog = """examples:
  memtool jot "The flaky test only fails after midnight UTC"
  memtool jot "Prune before blaming the disk" --topic "Full disk" --skill docker --kind experience
  make test 2>&1 | tail | memtool jot --topic "Failing build" --tags ci"""


def run_jot(args: argparse.Namespace, terminal: Terminal) -> None:
    vault = terminal.vault()
    is_piped = args.text == ["-"] or not (args.text or terminal.interactive)
    jotted = vault.jot(
        terminal.read_input() if is_piped else " ".join(args.text),
        topic=args.topic,
        tags=args.tags,
        skill=args.skill,
        kind=args.kind,
        scope=args.scope,
        global_=args.global_,
        allow_secrets=args.allow_secrets,
    )
    terminal.report(jotted, f"Jotted {jotted.id}")


def configure_refine(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("ids", nargs="*", metavar="ID", help="entries or journals; by default every entry not yet reviewed")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--apply", action="store_true", help="write the notes and mark the entries")
    mode.add_argument("--dry-run", action="store_true", help="only preview, which is the default")
    add("--scope", metavar="FOLDER", help="entries in this folder or below it")
    add("--skill", metavar="NAME", help="entries about this skill")
    add("--since", metavar="DATE", help="entries written since then: 2026-03-01, 7d, today")
    parser.epilog = """examples:
  memtool refine
  memtool refine --skill docker --apply
  memtool refine 'journal/2026-12-25#14-05-full-disk' --apply"""


def run_refine(args: argparse.Namespace, terminal: Terminal) -> None:
    refined = terminal.vault().refine(
        *args.ids, apply=args.apply, scope=args.scope, skill=args.skill, since=args.since
    )
    lines = []
    for note in refined.notes:
        lines += [
            f"{terminal.paint(note.id, 'bold')} ({note.type})",
            terminal.paint(f"  from {note.entry}", "dim"),
        ]
        if not refined.applied:
            lines.append(f"  {' '.join(note.text.split())[: max(terminal.width - 2, 40)]}")
    notes = counted(len(refined.notes), "note")
    ending = f"Wrote {notes}." if refined.applied else f"With --apply, this writes {notes}."
    terminal.report(refined, *lines, ending if refined.notes else "No journal entry is left to refine.")


def configure_scope(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", nargs="?", metavar="FOLDER", help="make this the active scope")
    parser.add_argument("--clear", action="store_true", help="go back to the current repository's scope")
    parser.epilog = """examples:
  memtool scope
  memtool scope recipes
  memtool scope --clear
  git config memtool.project shop     # in a code repository: choose its project's name"""


def run_scope(args: argparse.Namespace, terminal: Terminal) -> None:
    if args.folder and args.clear:
        raise UsageError("give a scope or --clear, not both")
    if args.folder in ("clear", "set", "show", "unset"):
        raise UsageError(f"use `scope FOLDER` or `scope --clear`; a folder of that name is {args.folder}/")
    vault = terminal.vault()
    current = vault.set_scope(args.folder) if args.clear or args.folder is not None else vault.scope()
    why = "active until `memtool scope --clear`" if current.active else "this repository's project"
    line = (
        f"{current.scope} ({why})" if current.scope else "No scope: none is active, and this is no project."
    )
    terminal.report(current, line)
