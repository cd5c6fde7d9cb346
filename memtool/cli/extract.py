"""`extract`."""

from typing import TYPE_CHECKING, Any

from memtool.cli.declare import argument, command, flag
from memtool.cli.terminal import Terminal
from memtool.text import counted

if TYPE_CHECKING:
    from memtool.learning.extraction.extract import Extraction


@command("extract")
@argument("source", nargs="?", metavar="FILE", help="a file, a note or - for stdin; else new journal entries")
@flag("--conversations", "read agents' past conversations")
@argument("--since", metavar="DATE", help="with --conversations: only from then on, such as 30d")
@argument("--scope", metavar="FOLDER", help="where the memories go")
@flag("--patterns", "do not ask the configured model")
@flag("--dry-run", "show what would be proposed; of conversations, how much would be sent")
def extract(terminal: Terminal, source: str | None, dry_run: bool, **options: Any) -> None:
    """Queue memories from conversations, a document or the journal.

    examples:
      memtool extract
      memtool extract meeting.md --dry-run
      memtool config set extract.model claude && memtool extract --conversations --since 30d
    """
    source, text = (None, terminal.read_input()) if source == "-" else (source, None)
    done = terminal.vault().extract(source, text=text, dry_run=dry_run, **options)
    lines = []
    for item in done.proposals:
        facts = [item.type, *["sensitive"] * item.sensitive, *(f"replaces {id}" for id in item.supersedes)]
        status = terminal.paint(f"{item.status:<9}", "yellow" if item.status == "pending" else "dim")
        lines.append(f"{status} {item.id}  {terminal.paint(', '.join(facts), 'dim')}")
        lines.append(terminal.snippet(item.text.replace("**", ""), 10))
    terminal.report(done, *lines, _summary(done, terminal.vault().settings.extract_daily_calls))


def _summary(done: "Extraction", daily_calls: float) -> str:
    summary = f"{len(done.proposals)} new, {done.known} already known, by {done.method}."
    if volume := done.volume:
        if not (volume.turns or volume.left):
            return "There are no unread conversations."
        read = f"{counted(volume.turns, 'turn')} of {counted(volume.conversations, 'conversation')}"
        if done.dry_run and done.method == "patterns":
            return f"Would read {read} with patterns, and send nothing."
        if done.dry_run:
            calls = f"{counted(volume.calls, 'call')} (an agent gets at most {daily_calls:g} a day)"
            return f"Would send {read} to {done.method}: {volume.characters:,} characters in {calls}."
        left = f", and left {volume.left} for another run" if volume.left else ""
        summary = f"Read {read}{left}." + f" {summary}" * bool(volume.turns)
    if done.dry_run:
        return f"{summary} Nothing was saved."
    is_waiting = any(item.status == "pending" for item in done.proposals)
    return summary + " Decide on them with `memtool review`." * is_waiting
