"""`recall` and `list`."""

import os
import re
from bisect import bisect_right
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from memtool.cli.columns import cut, width_of, wrapped
from memtool.cli.declare import argument, command, count, filter_options, flag
from memtool.cli.terminal import Terminal
from memtool.notes.note import LOW_CONFIDENCE

if TYPE_CHECKING:
    from memtool.recall.highlight import Highlighter
    from memtool.recall.results import Hit, Results

_LINES = 3  # of a passage
_paths_option = flag("--paths", "print only the files' full paths")


@command("recall")
@argument("query", nargs="*", help='any text; a "quoted phrase" must match; - reads stdin')
@argument("-n", "--limit", type=count, default=10, metavar="N", help="at most N notes (10)")
@argument(
    "--min-score",
    type=float,
    default=0.0,
    metavar="X",
    help="leave out weaker matches; 0.35 drops most noise",
)
@flag("--all", "search every project alike", dest="all_projects")
@flag("--conversations", "search agents' past conversations, not notes")
@flag("--expand", "add the notes linked to each result")
@flag("--rerank", "reorder with the cross-encoder: slower, better")
@flag("--explain", "show what each signal gave")
@argument("--as-of", "--at", metavar="DATE-OR-REV", help="search the vault as it was then")
@_paths_option
@filter_options
def recall(terminal: Terminal, query: list[str], paths: bool, **options: Any) -> None:
    """Find notes by meaning.

    examples:
      memtool recall how do we roll back a deploy
      memtool recall '"connection refused" postgres' --tag ops --since 30d
      memtool recall                      # what matters most lately
    """
    text = terminal.read_input() if query == ["-"] else " ".join(query)
    vault = terminal.vault()
    with vault.workspace.scanning_ahead():  # while looking up `recall` imports NumPy
        results = vault.recall(text, **options)
    if not _print_for_programs(terminal, results, paths, options["conversations"]):
        for typed, corrected in results.corrections.items():
            terminal.notice(f"no note has “{typed}”; searched for “{corrected}”")
        if results.scope == "fallback":
            terminal.notice("nothing fits in this project; these include other projects' notes")
        _print_hits(terminal, results, " ".join([text, *results.corrections.values()]))


@command("list")
@argument("-n", "--limit", type=count, metavar="N", help="at most N notes; 0 is all")
@argument("--offset", type=count, default=0, metavar="N", help="skip the first N")
@argument("--sort", choices=("updated", "created", "path"), default="updated", help="the order (updated)")
@_paths_option
@filter_options
def list_notes(terminal: Terminal, paths: bool, **options: Any) -> None:
    """List notes.

    examples:
      memtool list --type decision --since 2026-03
      memtool list --where status=draft --paths
    """
    results = terminal.vault().list(**options)
    if not _print_for_programs(terminal, results, paths):
        _print_table(terminal, results)


def _print_for_programs(
    terminal: Terminal, results: "Results", paths: bool, conversations: bool = False
) -> bool:
    """Print JSON, paths, or that nothing was found. False if there are results to show to a person."""
    if terminal.wants_json:
        terminal.report(results)
    elif paths:
        for path in dict.fromkeys(hit.path for hit in results):
            terminal.say(_full_path(terminal, path))
    elif conversations and not results.total:
        terminal.notice(
            "no conversation to search; memtool reads those of Claude Code, Codex, Gemini CLI and Cursor, "
            "and gives an agent only its own project's"
        )
    elif not results:
        terminal.notice(
            "nothing found" if results.total else "no notes; check the filters, or `memtool remember` one"
        )
    return bool(terminal.wants_json or paths or not results)


def _print_hits(terminal: Terminal, hits: Sequence["Hit"], query: str) -> None:
    from memtool.recall.highlight import Highlighter

    highlighter, width = Highlighter(query), terminal.width
    for number, hit in enumerate(hits):
        heading = hit.heading.rpartition(" > ")[2]
        title = hit.title if hit.title in heading or not heading else f"{hit.title} › {heading}"
        score = f"  {hit.score:.2f}" if hit.score else ""
        lines = [""] if number else []
        lines.append(terminal.paint(cut(title, width - len(score)), "bold") + terminal.paint(score, "dim"))
        place = f"{hit.path if hit.team else _openable(terminal, hit.path)}:{hit.line}"
        remarks = _remarks(hit)
        beside = remarks and width_of(f"{place}  {remarks}") <= width
        lines.append(terminal.paint(place, "cyan") + terminal.paint(f"  {remarks}" if beside else "", "dim"))
        lines += [terminal.paint(f"! {mark.text}", "bold") for mark in hit.marks]
        if remarks and not beside:
            lines.append(terminal.paint(cut(remarks, width), "dim"))
        lines += _turns(terminal, getattr(hit, "before", ())[-1:])
        lines += _excerpt(terminal, _flowing(hit.text), highlighter)
        lines += _turns(terminal, getattr(hit, "after", ())[:1])
        signals = " ".join(f"{name}={value:.2f}" for name, value in (hit.signals or {}).items())
        lines += [terminal.paint(f"  {signals[a:b]}", "dim") for a, b in wrapped(signals, width - 2)]
        terminal.say("\n".join(lines))


def _turns(terminal: Terminal, turns: Sequence[Any]) -> list[str]:
    """What was said around a passage of a conversation."""
    lines = (f"  {turn.role}: {_flowing(turn.text)}" for turn in turns)
    return [terminal.paint(cut(line, terminal.width), "dim") for line in lines]


def _flowing(text: str) -> str:
    """A passage as one line, without what is only layout: a table's rule and the tags that style text."""
    if "|" in text or "<" in text:
        text = re.sub(r"(?m)^\|[-:| ]+$|</?(?:span|div|br|img|kbd)\b[^<>\n]{0,200}>", " ", text) or text
        text = re.sub(r"\|\s*\n\s*\|", "·", text)
    return " ".join(text.split())


def _excerpt(terminal: Terminal, text: str, highlighter: "Highlighter") -> list[str]:
    """The few lines of a passage that hold the most of the query's words."""
    rows, marks = wrapped(text, terminal.width - 4), highlighter.spans(text)
    starts = [start for start, _ in rows]
    found: list[set[str]] = [set() for _ in rows]
    for start, end in marks:
        found[bisect_right(starts, start) - 1].add(text[start:end].lower())
    gains = [len(set().union(*found[at : at + _LINES])) for at in range(len(rows))]
    first = gains.index(max(gains)) if gains else 0
    lines = []
    for number, (position, stop) in enumerate(rows[first : first + _LINES], first):
        line = "… " if number == first > 0 else "  "
        for start, end in marks if terminal.color else ():
            if end > position and start < stop:
                start, end = max(start, position), min(end, stop)
                line, position = line + text[position:start] + terminal.paint(text[start:end], "mark"), end
        lines.append(
            line + text[position:stop] + (" …" if number == first + _LINES - 1 < len(rows) - 1 else "")
        )
    return lines


def _print_table(terminal: Terminal, hits: Sequence["Hit"]) -> None:
    """One line a note. Marks are never cut, nor is the id, which the next command needs."""
    column = min(max(width_of(hit.id) for hit in hits), terminal.width // 2)
    for hit in hits:
        day, id = f"{hit.updated.astimezone():%Y-%m-%d}", hit.id + " " * (column - width_of(hit.id))
        marks = "".join(f"! {mark.text}  " for mark in hit.marks)
        room = terminal.width - width_of(id) - len(day) - 4 - width_of(marks)
        title = cut(hit.title, room)
        remarks = cut(_remarks(hit), room - width_of(title) - 2)
        parts = [
            terminal.paint(day, "dim"),
            terminal.paint(id, "cyan"),
            marks + title,
            terminal.paint(remarks, "dim"),
        ]
        terminal.say("  ".join(parts).rstrip())


def _full_path(terminal: Terminal, path: str) -> str:
    vault = terminal.vault()
    return str(vault.workspace.file(path) if path.startswith("@") else vault.path / path)


def _openable(terminal: Terminal, path: str) -> str:
    """The path as an editor started here would need it."""
    full = _full_path(terminal, path)
    for folder, short in ((terminal.cwd, ""), (os.path.expanduser("~"), f"~{os.sep}")):
        if folder and full.startswith(folder + os.sep):
            return short + full[len(folder) + 1 :]
    return full


def _remarks(hit: "Hit") -> str:
    remarks = [
        hit.lifecycle if hit.lifecycle != "active" and not hit.superseded_by else "",
        f"superseded by {hit.superseded_by}" if hit.superseded_by else "",
        f"low confidence {hit.confidence:.2f}"
        if hit.confidence is not None and hit.confidence < LOW_CONFIDENCE
        else "",
        f"@{hit.team}" + (f", changed by {hit.changed_by}" if hit.changed_by else "") if hit.team else "",
        f"saved by {hit.saved_by}" if hit.saved_by else "",
        f"linked with {hit.via}" if hit.via else "",
        hit.type or "",
        " ".join(f"#{tag}" for tag in hit.tags[:5]),
    ]
    return " · ".join(filter(None, remarks))
