"""`jot`, `refine`, `protect`, `archive` and `consolidate`."""

from typing import Any

from memtool.cli.declare import NOTE_HELP, allow_secrets, argument, command, flag
from memtool.cli.terminal import Terminal, at_most, section
from memtool.text import counted

_SHOWN = 20  # pairs of each kind
_ids = argument("ids", nargs="+", metavar="ID", help=NOTE_HELP)
_dry_run = flag("--dry-run", "only say what would change")


@command("protect")
@_ids
@_dry_run
def protect(terminal: Terminal, ids: list[str], dry_run: bool) -> None:
    """Keep a note from decaying, merging or being archived.

    examples:
      memtool protect rollback-steps
    """
    _mark(terminal, "protect", ids, dry_run)


@command("unprotect")
@_ids
@_dry_run
def unprotect(terminal: Terminal, ids: list[str], dry_run: bool) -> None:
    """Reverse protect.

    examples:
      memtool unprotect rollback-steps
    """
    _mark(terminal, "unprotect", ids, dry_run)


@command("archive")
@_ids
@_dry_run
def archive(terminal: Terminal, ids: list[str], dry_run: bool) -> None:
    """Keep notes out of recall.

    examples:
      memtool archive old-staging-port projects/shop/ftp-deploys
    """
    _mark(terminal, "archive", ids, dry_run)


@command("unarchive")
@_ids
@_dry_run
def unarchive(terminal: Terminal, ids: list[str], dry_run: bool) -> None:
    """Reverse archive.

    examples:
      memtool unarchive old-staging-port
    """
    _mark(terminal, "unarchive", ids, dry_run)


def _mark(terminal: Terminal, method: str, ids: list[str], dry_run: bool) -> None:
    marked = getattr(terminal.vault(), method)(*ids, dry_run=dry_run)
    verb = f"Would {method}" if dry_run else method.capitalize().removesuffix("e") + "ed"
    unchanged = (f"Nothing to {method}: {id}" for id in marked.unchanged)
    terminal.report(marked, *(f"{verb} {id}" for id in marked.ids), *unchanged)


@command("consolidate")
@_dry_run
def consolidate(terminal: Terminal, dry_run: bool) -> None:
    """Merge duplicates and archive what has faded.

    examples:
      memtool consolidate --dry-run
      memtool consolidate                                   # `memtool undo` reverses it
      memtool config set consolidate.every_minutes 1440     # let the watcher run it daily
    """
    done = terminal.vault().consolidate(dry_run=dry_run)
    merge, archive = ("Would merge", "Would archive") if dry_run else ("Merged", "Archived")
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


@command("jot")
@argument("text", nargs="*", help="what to note down; - or a pipe gives it on standard input")
@argument("--topic", help="the entry's heading; by default its first words")
@argument("--tags", "--tag", action="append", metavar="A,B", help="tags, separated by commas")
@argument("--skill", metavar="NAME", help="the tool or skill that it is about")
@argument("--kind", metavar="KIND", help="what `refine` makes of it: knowledge (default), experience or both")
@argument("--scope", metavar="FOLDER", help="this scope's journal, not the current project's", one_of="where")
@flag("--global", "the journal of no project", dest="global_", one_of="where")
@allow_secrets
def jot(terminal: Terminal, text: list[str], **options: Any) -> None:
    """Add an entry to today's journal.

    examples:
      memtool jot "The flaky test only fails after midnight UTC"
      memtool jot "Prune before blaming the disk" --topic "Full disk" --skill docker --kind experience
      make test 2>&1 | tail | memtool jot --topic "Failing build" --tags ci
    """
    vault = terminal.vault()
    is_piped = text == ["-"] or not (text or terminal.interactive)
    jotted = vault.jot(terminal.read_input() if is_piped else " ".join(text), **options)
    terminal.report(jotted, f"Jotted {jotted.id}")


@command("refine")
@argument("ids", nargs="*", metavar="ID", help="entries or journals; by default every entry not yet reviewed")
@flag("--apply", "write the notes and mark the entries", one_of="mode")
@flag("--dry-run", "only preview, which is the default", one_of="mode")
@argument("--scope", metavar="FOLDER", help="entries in this folder or below it")
@argument("--skill", metavar="NAME", help="entries about this skill")
@argument("--since", metavar="DATE", help="entries written since then: 2026-03-01, 7d, today")
def refine(terminal: Terminal, ids: list[str], dry_run: bool, **options: Any) -> None:
    """Promote journal entries to notes.

    examples:
      memtool refine
      memtool refine --skill docker --apply
      memtool refine 'journal/2026-12-25#14-05-full-disk' --apply
    """
    refined = terminal.vault().refine(*ids, **options)
    lines = []
    for note in refined.notes:
        lines += [
            f"{terminal.paint(note.id, 'bold')} ({note.type})",
            terminal.paint(f"  from {note.entry}", "dim"),
        ]
        if not refined.applied:
            lines.append(terminal.snippet(note.text, 2))
    notes = counted(len(refined.notes), "note")
    ending = f"Wrote {notes}." if refined.applied else f"With --apply, this writes {notes}."
    terminal.report(refined, *lines, ending if refined.notes else "No journal entry is left to refine.")
