"""import and export."""

import sys
from typing import TYPE_CHECKING, Any

from memtool.cli.declare import argument, command, filter_options, flag
from memtool.cli.terminal import Terminal, at_most
from memtool.errors import UsageError
from memtool.text import counted

if TYPE_CHECKING:
    from memtool.exchange.records import Imported

_PREVIEWED = 20


@command("import")
@argument("path", metavar="PATH", help="a file, folder or zip archive; - reads standard input")
@argument("--from", dest="format", metavar="FORMAT", help="the format, if it is not recognised")
@argument("--scope", metavar="FOLDER", help="put the notes under this folder")
@flag("--dry-run", "show what would be added, and add nothing")
@flag("--allow-secrets", "import what looks like a credential")
@flag("--keep-approvals", "trust the rules in your export from another machine")
def import_notes(terminal: Terminal, path: str, **options: Any) -> None:
    """Bring in memories from another tool.

    formats:
      basic-memory, chatgpt, claude-ai, claude-code, cognitive-memory,
      deep-memory (also auto-skill), dsh-long-memory, list, markdown, mcp-memory, mem0,
      memory-graph, memtool

    examples:
      memtool import ~/.claude --dry-run
      memtool import chatgpt-export.zip
      memtool import ~/notes --scope old-notes
      pbpaste | memtool import -
    """
    if not path or (path == "-" and sys.stdin is None):
        raise UsageError("give the file or folder to import")
    if path == "-" and terminal.interactive:
        terminal.notice("paste the memories, one to a line, then press Ctrl-D")
    result = terminal.vault().import_notes(sys.stdin.buffer if path == "-" else path, **options)
    for skip in () if terminal.wants_json else result.skips:
        terminal.notice(f"skipped {skip}")
    terminal.report(result, *_summary(result))


def _summary(result: "Imported") -> list[str]:
    added = "would be added" if result.dry_run else "added"
    counts = f"{result.added:,} {added}, {result.unchanged:,} unchanged, {result.skipped:,} skipped"
    paths = at_most(_PREVIEWED, result.paths, " (--json lists all)") if result.dry_run else []
    lines = [f"  {path}" for path in paths]
    if result.turns:
        lines.append(f"The conversations hold {counted(result.turns, 'turn')}.")
    lines += [f"Left out {counted(each.count, each.kind)}: {each.reason}." for each in result.left_out]
    if result.pending:
        lines.append(f"{result.pending:,} of the new notes will wait for you in `memtool review`.")
    return [*lines, f"{'Dry run' if result.dry_run else 'Imported'} from {result.format}: {counts}."]


@command("export")
@argument("-o", "--output", metavar="FILE", help="write to this file, not to standard output")
@filter_options
def export(terminal: Terminal, output: str | None, **filters: Any) -> None:
    """Write notes as JSONL.

    Archived and pending notes are exported too, unless --include says which to take.

    examples:
      memtool export > memories.jsonl
      memtool export --scope recipes --include active -o recipes.jsonl
    """
    result = terminal.vault().export(
        output if output is not None and output != "-" else terminal.out, **filters
    )
    for skip in result.skips:
        terminal.notice(f"skipped {skip}")
    if output not in (None, "-"):
        terminal.report(result, f"Exported {counted(result.exported, 'note')} to {output}.")
