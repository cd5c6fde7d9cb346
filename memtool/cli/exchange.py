"""import and export."""

import sys
from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from memtool.cli import options
from memtool.cli.terminal import Terminal, at_most, counted
from memtool.errors import UsageError

if TYPE_CHECKING:
    from memtool.exchange.records import Imported

_PREVIEWED = 20


def configure_import(parser: ArgumentParser) -> None:
    parser.add_argument("path", metavar="PATH", help="a file, folder or zip archive; - reads standard input")
    parser.add_argument("--from", dest="format", metavar="FORMAT", help="the format, if it is not recognised")
    parser.add_argument("--scope", metavar="FOLDER", help="put the notes under this folder")
    parser.add_argument("--dry-run", action="store_true", help="show what would be added, and add nothing")
    parser.add_argument("--allow-secrets", action="store_true", help="import what looks like a credential")
    parser.add_argument(
        "--keep-approvals", action="store_true", help="trust the rules in your export from another machine"
    )
    parser.epilog = (
        "formats:\n"
        "  basic-memory, chatgpt, claude-code, cognitive-memory, deep-memory (also auto-skill),\n"
        "  dsh-long-memory, list, markdown, mcp-memory, mem0, memory-graph, memtool\n\n"
        "examples:\n"
        "  memtool import ~/.claude --dry-run\n"
        "  memtool import chatgpt-export.zip\n"
        "  memtool import ~/notes --scope old-notes\n"
        "  pbpaste | memtool import -"
    )


def run_import(args: Namespace, terminal: Terminal) -> None:
    if not args.path or (args.path == "-" and sys.stdin is None):
        raise UsageError("give the file or folder to import")
    if args.path == "-" and terminal.interactive:
        terminal.notice("paste the memories, one to a line, then press Ctrl-D")
    result = terminal.vault().import_notes(
        sys.stdin.buffer if args.path == "-" else args.path,
        format=args.format,
        scope=args.scope,
        dry_run=args.dry_run,
        allow_secrets=args.allow_secrets,
        keep_approvals=args.keep_approvals,
    )
    for skip in () if terminal.wants_json else result.skips:
        terminal.notice(f"skipped {skip}")
    terminal.report(result, *_summary(result))


def _summary(result: "Imported") -> list[str]:
    added = "would be added" if result.dry_run else "added"
    counts = f"{result.added:,} {added}, {result.unchanged:,} unchanged, {result.skipped:,} skipped"
    paths = at_most(_PREVIEWED, result.paths, " (--json lists all)") if result.dry_run else []
    lines = [f"  {path}" for path in paths]
    if result.pending:
        lines.append(f"{result.pending:,} of the new notes will wait for you in `memtool review`.")
    return [*lines, f"{'Dry run' if result.dry_run else 'Imported'} from {result.format}: {counts}."]


def configure_export(parser: ArgumentParser) -> None:
    parser.add_argument("-o", "--output", metavar="FILE", help="write to this file, not to standard output")
    options.add_filters(parser)
    parser.epilog = (
        "Archived and pending notes are exported too, unless --include says which to take.\n\n"
        "examples:\n"
        "  memtool export > memories.jsonl\n"
        "  memtool export --scope recipes --include active -o recipes.jsonl"
    )


def run_export(args: Namespace, terminal: Terminal) -> None:
    to_file = args.output not in (None, "-")
    result = terminal.vault().export(args.output if to_file else terminal.out, **options.filters_from(args))
    for skip in result.skips:
        terminal.notice(f"skipped {skip}")
    if to_file:
        terminal.report(result, f"Exported {counted(result.exported, 'note')} to {args.output}.")
