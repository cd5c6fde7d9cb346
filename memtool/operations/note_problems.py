"""What is wrong with the links, edges, values and file names of notes, for `doctor`."""

import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

from memtool import files
from memtool.errors import MemtoolError
from memtool.git.kinds import is_content
from memtool.git.screening import is_per_machine
from memtool.index.snapshot import Snapshot
from memtool.notes import anchors, header, names
from memtool.notes.blocks import mask_code
from memtool.notes.dates import parse_date
from memtool.notes.dialects import Dialect
from memtool.notes.links import canvas_values, find_links, is_canvas
from memtool.notes.note import LARGEST_NOTE, LIFECYCLES, Link, Note, Problem, fraction, note_id
from memtool.operations.edges import EDGES, objection
from memtool.text import read_text

_FRACTION = (lambda text: fraction(text) is not None, "a number from 0 to 1, or high, medium or low")
_DATE = (lambda text: parse_date(text) is not None, "a date such as 2026-03-01")
_SWITCHES = ("true", "yes", "on", "1", "false", "no", "off", "0")
_VALUES: dict[str, tuple[Callable[[str], bool], str]] = {
    "confidence": _FRACTION,
    "importance": _FRACTION,
    "created": _DATE,
    "updated": _DATE,
    "expires": _DATE,
    "lifecycle": (lambda text: text.lower() in LIFECYCLES, f"one of {', '.join(LIFECYCLES)}"),
    "protected": (lambda text: text.lower() in _SWITCHES, "true or false"),
}


def link_problems(root: Path, notes: Sequence[Note], on_disk: names.Files) -> Iterator[Problem]:
    aliases = {names.fold(alias): note for note in notes for alias in note.aliases}
    text_of = cache(lambda path: _text(root, path))
    body_of = cache(lambda path: header.split(text_of(path)).body)
    links = [(note.path, link) for note in notes for link in note.links]
    for path in filter(is_canvas, on_disk):
        links += [(path, link) for link in _canvas_links(text_of(path), on_disk.dialect)]
    anchored = []
    for path, link in links:
        found, shown = on_disk.resolve(link, path), _as_written(link)
        if len(found) > 1:
            choices = ", ".join(sorted(found)[:5]) + (", ..." if len(found) > 5 else "")
            yield Problem(path, link.line, "ambiguous-link", f"{shown} could mean {choices}")
        elif not found and (reason := _why_missing(root, path, link, on_disk.dialect)):
            if named := aliases.get(names.fold(link.target)):
                reason = f"names an alias; write [[{on_disk.shortest(named.path)}|{link.target}]]"
            yield Problem(path, link.line, "broken-link", f"{shown} {reason}")
        elif found and link.anchor and found[0] != note_id(found[0]):  # anything may follow a PDF's name
            anchored.append((found[0], path, link))
    for target, path, link in sorted(anchored, key=lambda each: each[0]):  # so that each is parsed once
        if text_of(target) and not anchors.section(body_of(target), link.anchor):
            what = "block" if link.anchor.startswith("^") else "heading"
            yield Problem(
                path, link.line, "broken-anchor", f"{_as_written(link)}: {target} has no such {what}"
            )


def _canvas_links(text: str, dialect: Dialect) -> Iterator[Link]:
    for key, value, (start, _) in canvas_values(text):
        line = text.count("\n", 0, start) + 1
        if key in ("text", "url"):
            yield from (replace(found.link, line=line) for found in find_links(mask_code(value), dialect))
        else:
            yield Link(value, "", "", line, False)


def _as_written(link: Link) -> str:
    target = f"{link.target}#{link.anchor}" if link.anchor else link.target
    return f"the link to {target}" if link.markdown else f"[[{target}]]"


def _why_missing(root: Path, source: str, link: Link, dialect: Dialect) -> str | None:
    """None for what needs no file: a folder or a hidden file, a page yet to be written, Dendron's `a.*`."""
    if not link.markdown:
        is_placeholder = dialect.placeholders and not is_content(link.target)
        return (
            None
            if is_placeholder or (dialect.label_first and link.target.endswith("*"))
            else "leads to no file"
        )
    path = posixpath.normpath(posixpath.join(posixpath.dirname(source), link.target)).lstrip("/")
    try:
        return None if path == "." or os.path.lexists(files.inside(root, path)) else "leads to no file"
    except MemtoolError:
        return "leads outside the vault"


def _text(root: Path, path: str) -> str:
    """Empty if it cannot be read, which is a problem of another kind."""
    with suppress(MemtoolError, OSError):
        if (file := files.inside(root, path)).is_file() and file.stat().st_size <= LARGEST_NOTE:
            return read_text(file.read_bytes()) or "\n"
    return ""


def edge_problems(snapshot: Snapshot) -> list[Problem]:
    """The edges in frontmatter that break the table."""
    problems = []
    for edge in snapshot.edges():
        if edge.key not in EDGES:
            continue
        source, target = snapshot.get(edge.source), snapshot.get(edge.target)
        if source and target and (reason := objection(edge.key, source.type, target.type)):
            problems.append(Problem(source.path, edge.line, "edge", f"the edge to {target.id}: {reason}"))
    return problems


def name_problems(paths: Sequence[str]) -> Iterator[Problem]:
    """A folder is reported once, and not for each file in it."""
    everything = {path for path in paths if not is_per_machine(path)}
    folders = {path.rpartition("/")[0] for path in everything}
    everything |= {folder[: end.start()] for folder in folders for end in re.finditer("/|$", folder)} - {""}
    spellings = defaultdict(list)
    for path in sorted(everything):
        folder, _, name = path.rpartition("/")
        spellings[folder, names.fold(name)].append(path)
        if reason := names.unportable(name):
            yield Problem(path, 0, "name", f"this name will not work on every system: {reason}")
    for first, *others in spellings.values():
        for path in others:
            yield Problem(path, 0, "case-clash", f"macOS and Windows cannot tell this name from {first}")


def value_problems(root: Path, notes: Sequence[Note]) -> Iterator[Problem]:
    for note in notes:
        for key in _VALUES.keys() & note.fields.keys():
            is_valid, wanted = _VALUES[key]
            if (text := note.text(key)) and not is_valid(text):
                message = f"{key} is {text[:80]!r}, which is ignored; it must be {wanted}"
                with suppress(MemtoolError):
                    line = first_line(files.inside(root, note.path), rf"[\"']?{key}[\"']?[ \t]*:", note.line)
                    yield Problem(note.path, line, "value", message)


def first_line(file: Path, pattern: str, start: int = 1) -> int:
    """The first line from `start` on that begins with `pattern`."""
    with suppress(OSError):
        for number, line in enumerate(read_text(file.read_bytes()).split("\n")[start - 1 :], start):
            if re.match(pattern, line, re.IGNORECASE):
                return number
    return start
