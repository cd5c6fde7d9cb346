"""Folders of Markdown, with the pictures and documents that their notes link to.

- Any such folder.
- A basic-memory project, whose links name a title or a permalink and not a file.
- Claude Code's memory: one `memory` folder, or all of those under `~/.claude`.
"""

import posixpath
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial

from memtool.exchange.origin import Origin
from memtool.exchange.records import Copy, Page, Place, Skip
from memtool.exchange.rows import Row, each_file
from memtool.notes import header
from memtool.notes.links import find_links
from memtool.notes.names import Files, slug

ENDINGS = (".md", ".markdown")
_DATES = ("created", "date", "updated", "modified")  # without one, the file's own date is its only one
_ATTACHMENTS = (
    "avif bmp gif jpeg jpg png svg webp flac m4a mp3 ogg wav mkv mov mp4 webm pdf base canvas csv txt"
)
_OBSERVATION = re.compile(r"^\s{0,8}[-*] \[[^\[\]\n]{2,40}\] \S", re.MULTILINE)
_RELATION = re.compile(r'^\s{0,8}[-*] (?:[a-z]+_\w+|"[^"\n]+") \[\[', re.MULTILINE)
_INDEX = "memory.md"
_TYPES = ("user", "feedback", "project", "reference")
_IN_MEMORY = re.compile(r"(?:(?:\.claude/)?projects/)?(?:([^/]+)/)?memory/(.+\.md)", re.IGNORECASE)
_PROJECT = re.compile(r"(?:[A-Za-z]-)?-")  # a path whose punctuation has become dashes


def is_markdown(origin: Origin) -> bool:
    return any(name.lower().endswith(ENDINGS) for name in origin.members)


def read_markdown(origin: Origin) -> Iterator[Page | Copy | Skip]:
    return _pages(
        origin, lambda row, text: [Page(row.place, f"markdown:{row.place.file}", row.place.file, text)]
    )


def files(origin: Origin) -> list[str]:
    """A file that was given by itself may also be plain text."""
    is_text = origin.is_file and posixpath.splitext(origin.name)[1].lower() in ("", ".txt")
    return [name for name in origin.members if is_text or name.lower().endswith(ENDINGS)]


def _pages(
    origin: Origin, convert: Callable[[Row, str], Iterable[Page | Skip]], names: Iterable[str] | None = None
) -> Iterator[Page | Copy | Skip]:
    """What `convert` makes of each file's frontmatter and text, then the attachments."""
    endings = tuple(f".{ending}" for ending in _ATTACHMENTS.split())
    attachments = [name for name in origin.members if name.lower().endswith(endings) and not origin.is_file]
    available = Files(attachments)
    linked: dict[str, None] = {}

    def page(name: str) -> Iterable[Page | Skip]:
        text = origin.text(name).lstrip("\n").rstrip() + "\n"
        for found in find_links(text) if attachments else ():
            linked.update(dict.fromkeys(available.resolve(found.link, name) if found.link.target else ()))
        row = _frontmatter(origin, name, text)
        for record in convert(row, text):
            if isinstance(record, Page) and not (
                row.get(*_DATES) or re.search(r"\d{4}-\d\d-\d\d[^/]*$", name)
            ):
                record = replace(record, fields={**record.fields, "updated": origin.members[name].day})
            yield record

    yield from each_file(files(origin) if names is None else names, page)
    yield from each_file(linked, lambda name: [Copy(Place(name), f"file:{name}", name, origin.data(name))])


def _frontmatter(origin: Origin, name: str, text: str) -> Row:
    try:
        return Row(Place(name), header.read(text), origin.reporter)
    except header.HeaderError:
        return Row(Place(name), {}, origin.reporter)


def _samples(origin: Origin) -> Iterator[tuple[Row, str]]:
    """How the first few notes begin, for telling one tool's Markdown from another's."""
    for name in [name for name in origin.members if name.lower().endswith(ENDINGS)][:20]:
        head = origin.head(name)
        yield _frontmatter(origin, name, head), head


def is_basic_memory(origin: Origin) -> bool:
    return any(
        (row.text("permalink") and row.text("title") and (row.text("type") or _OBSERVATION.search(text)))
        or _RELATION.search(text)
        for row, text in _samples(origin)
    )


def read_basic_memory(origin: Origin) -> Iterator[Page | Copy | Skip]:
    return _pages(origin, _basic_memory_page)


def _basic_memory_page(row: Row, text: str) -> Iterator[Page]:
    name, permalink = row.place.file, row.word("permalink")
    names = [row.word("title"), permalink, f"memory://{permalink}"]
    yield Page(row.place, f"basic-memory:{permalink or name}", name, text, names=names)


def is_claude_code(origin: Origin) -> bool:
    names = [name for name in origin.members if name.lower().endswith(".md")]
    inside = [found for name in names if (found := _IN_MEMORY.fullmatch(name))]
    if any(_PROJECT.match(found[1] or origin.name) for found in inside) or (
        inside and len(inside) == len(names)
    ):
        return True
    return not inside and (
        any(name.lower() == _INDEX and origin.name == "memory" for name in names)
        or any(
            row.text("name") and row.text("description") and _claude_code_type(row) in _TYPES
            for row, _ in _samples(origin)
        )
    )


def read_claude_code(origin: Origin) -> Iterator[Page | Copy | Skip]:
    names = files(origin)
    inside = [name for name in names if _IN_MEMORY.fullmatch(name)]
    return _pages(origin, partial(_claude_code_page, origin), inside or names)


def _claude_code_type(row: Row) -> str:
    return (row.word("type") or row.inner("metadata").word("type")).lower()


def _claude_code_page(origin: Origin, row: Row, text: str) -> Iterator[Page | Skip]:
    name = row.place.file
    found = _IN_MEMORY.fullmatch(name)
    project, file = (found[1], found[2]) if found else ("", name)
    if file.lower() == _INDEX:
        yield from _check_index(origin, name, text)
        if not any(_says_something(line) for line in text.split("\n")):
            return
    fields = {"title": row.word("name"), "type": _claude_code_type(row), "memory": True}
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
