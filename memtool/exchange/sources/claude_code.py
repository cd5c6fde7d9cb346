"""Claude Code's memory: one `memory` folder, or all of those under `~/.claude`."""

import posixpath
import re
from collections.abc import Iterator
from functools import partial

from memtool.exchange.origin import Origin
from memtool.exchange.records import Copy, Page, Skip
from memtool.exchange.rows import Row
from memtool.exchange.sources import markdown
from memtool.notes.links import find_links
from memtool.notes.names import slug

EXPECTED = "Claude Code's memory: Markdown files in ~/.claude/projects/<project>/memory"
SCOPE = "claude-code"
_INDEX = "memory.md"
_TYPES = ("user", "feedback", "project", "reference")
_IN_MEMORY = re.compile(r"(?:(?:\.claude/)?projects/)?(?:([^/]+)/)?memory/(.+\.md)", re.IGNORECASE)
_PROJECT = re.compile(r"(?:[A-Za-z]-)?-")  # a path whose punctuation has become dashes


def recognise(origin: Origin) -> bool:
    names = [name for name in origin.members if name.lower().endswith(".md")]
    inside = [found for name in names if (found := _IN_MEMORY.fullmatch(name))]
    if any(_PROJECT.match(found[1] or origin.name) for found in inside) or (
        inside and len(inside) == len(names)
    ):
        return True
    return not inside and (
        any(name.lower() == _INDEX and origin.name == "memory" for name in names)
        or any(
            row.text("name") and row.text("description") and _type(row) in _TYPES
            for row, _ in markdown.samples(origin)
        )
    )


def read(origin: Origin) -> Iterator[Page | Copy | Skip]:
    names = markdown.files(origin)
    inside = [name for name in names if _IN_MEMORY.fullmatch(name)]
    return markdown.pages(origin, partial(_page, origin), inside or names)


def _type(row: Row) -> str:
    return (row.word("type") or row.inner("metadata").word("type")).lower()


def _page(origin: Origin, row: Row, text: str) -> Iterator[Page | Skip]:
    name = row.place.file
    found = _IN_MEMORY.fullmatch(name)
    project, file = (found[1], found[2]) if found else ("", name)
    if file.lower() == _INDEX:
        yield from _check_index(origin, name, text)
        if not any(_says_something(line) for line in text.split("\n")):
            return
    fields = {"title": row.word("name"), "type": _type(row), "memory": True}
    path = posixpath.join(slug(project[-80:]) if project else "", file)
    # The project is no part of the source, so that one folder and all of them import to the same notes.
    yield Page(row.place, f"claude-code:{file}", path, text, fields, [row.word("name")])


def _says_something(line: str) -> bool:
    """The index lists the other files, but may hold memories of its own."""
    return bool(re.search(r"\w", line)) and not line.startswith("#") and not re.search(r"\.md\b", line)


def _check_index(origin: Origin, name: str, text: str) -> Iterator[Skip]:
    for found in find_links(text):
        target = posixpath.normpath(posixpath.join(posixpath.dirname(name), found.link.target))
        if found.link.markdown and found.link.target and target not in origin.members and not origin.is_file:
            reason = f"it lists {found.link.target!r}, which is missing or outside the folder"
            yield Skip(name, found.link.line, reason)
