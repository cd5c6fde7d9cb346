"""check."""

from collections import Counter

from memtool.cli.declare import NOTE_HELP, argument, command, flag
from memtool.cli.terminal import Terminal
from memtool.errors import UsageError
from memtool.text import counted


@command("check")
@argument("ids", nargs="*", metavar="ID", help=f"{NOTE_HELP}; without one, every memory that is tied to code")
@flag("--strict", "exit with 1 if any code has changed or is gone", one_of="mode")
@argument("--confirm", metavar="ID", help="it is still true: tie it to the code as it is now", one_of="mode")
def check(terminal: Terminal, ids: list[str], strict: bool, confirm: str | None) -> int:
    """Find memories whose code has changed.

    examples:
      memtool check
      memtool check --strict
      memtool check --confirm refunds-are-idempotent
    """
    from memtool.code.ties import DOUBTFUL, STATES, UNKNOWN

    if confirm is not None:
        if ids:
            raise UsageError("--confirm takes one memory at a time")
        done = terminal.vault().confirm(confirm)
        lines = [f"  tied to {place}" for place in done.code]
        lines += [f"  no longer tied to {place}, which is gone" for place in done.dropped]
        terminal.report(done, f"Confirmed {done.id}", *lines)
        return 0
    report, lines = terminal.vault().check(ids), []
    for note in report.notes if ids else report.doubtful:
        lines.append(f"{terminal.paint(note.id, 'cyan')}  {note.title}")
        for place in note.code:
            lines.append(
                terminal.paint(f"  {place.state}: {place}", "yellow" if place.state in DOUBTFUL else "dim")
            )
            lines += [f"    {line}" for line in terminal.paint_diff((place.diff or "").split("\n")[2:])]
        lines.append("")
    counts = Counter(note.state for note in report.notes)
    summary = ", ".join(f"{counts[state]:,} {state}" for state in STATES if counts[state])
    total = counted(len(report.notes), "memory", "memories")
    lines.append(f"{total} tied to code: {summary}" if summary else "No memory is tied to code")
    terminal.report(report, *lines)
    if report.doubtful and not terminal.wants_json:
        terminal.notice("if one is still true: memtool check --confirm ID; otherwise update or forget it")
    elif counts[UNKNOWN] and not report.repository:
        terminal.notice("run this in a code repository to check its memories")
    return int(strict and bool(report.doubtful))
