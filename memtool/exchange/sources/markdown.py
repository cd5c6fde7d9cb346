"""Folders of Markdown, with the pictures and documents that their notes link to.

- Any such folder.
- A basic-memory project, whose links name a title or a permalink and not a file.
"""

import posixpath
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from memtool.exchange.origin import Origin
from memtool.exchange.records import Copy, LeftOut, Page, Place, Skip
from memtool.exchange.rows import Row, each_file
from memtool.notes import header
from memtool.notes.dates import day_in_name
from memtool.notes.links import find_links
from memtool.notes.names import Files
from memtool.notes.note import CREATED_KEYS, UPDATED_KEYS

ENDINGS = (".md", ".markdown")
_ATTACHMENTS = (
    "avif bmp gif jpeg jpg png svg webp flac m4a mp3 ogg wav mkv mov mp4 webm pdf base canvas csv txt"
)
_OBSERVATION = re.compile(r"^\s{0,8}[-*] \[[^\[\]\n]{2,40}\] \S", re.MULTILINE)
_RELATION = re.compile(r'^\s{0,8}[-*] (?:[a-z]+_\w+|"[^"\n]+") \[\[', re.MULTILINE)


def is_markdown(origin: Origin) -> bool:
    return any(name.lower().endswith(ENDINGS) for name in origin.members)


def read_markdown(origin: Origin) -> Iterator[Page | Copy | Skip | LeftOut]:
    return pages(
        origin, lambda row, text: [Page(row.place, f"markdown:{row.place.file}", row.place.file, text)]
    )


def files(origin: Origin) -> list[str]:
    """A file that was given by itself may also be plain text."""
    is_text = origin.is_file and posixpath.splitext(origin.name)[1].lower() in ("", ".txt")
    return [name for name in origin.members if is_text or name.lower().endswith(ENDINGS)]


def pages(
    origin: Origin,
    convert: Callable[[Row, str], Iterable[Page | Skip | LeftOut]],
    names: Iterable[str] | None = None,
) -> Iterator[Page | Copy | Skip | LeftOut]:
    """What `convert` makes of each file's frontmatter and text, then the attachments."""
    endings = tuple(f".{ending}" for ending in _ATTACHMENTS.split())
    attachments = [name for name in origin.members if name.lower().endswith(endings) and not origin.is_file]
    available = Files(attachments)
    linked: dict[str, None] = {}

    def page(name: str) -> Iterable[Page | Skip | LeftOut]:
        text = origin.text(name).lstrip("\n").rstrip() + "\n"
        for found in find_links(text) if attachments else ():
            linked.update(dict.fromkeys(available.resolve(found.link, name) if found.link.target else ()))
        row = _frontmatter(origin, name, text)
        for record in convert(row, text):
            if isinstance(record, Page):
                record = replace(record, fields={**record.fields, **_missing_dates(origin, row)})
            yield record

    yield from each_file(files(origin) if names is None else names, page)
    yield from each_file(linked, lambda name: [Copy(Place(name), f"file:{name}", name, origin.data(name))])


def _missing_dates(origin: Origin, row: Row) -> dict[str, str]:
    """For a file without a date that memtool reads: those under `metadata`, or else the file's own."""
    name = row.place.file
    if row.get(*CREATED_KEYS, *UPDATED_KEYS) or day_in_name(posixpath.splitext(posixpath.basename(name))[0]):
        return {}
    return dates if any((dates := row.dates()).values()) else {"updated": origin.members[name].day}


def _frontmatter(origin: Origin, name: str, text: str) -> Row:
    try:
        return Row(Place(name), header.read(text), origin.reporter)
    except header.HeaderError:
        return Row(Place(name), {}, origin.reporter)


def samples(origin: Origin) -> Iterator[tuple[Row, str]]:
    """How the first few notes begin, for telling one tool's Markdown from another's."""
    for name in [name for name in origin.members if name.lower().endswith(ENDINGS)][:20]:
        head = origin.head(name)
        yield _frontmatter(origin, name, head), head


def is_basic_memory(origin: Origin) -> bool:
    return any(
        (row.text("permalink") and row.text("title") and (row.text("type") or _OBSERVATION.search(text)))
        or _RELATION.search(text)
        for row, text in samples(origin)
    )


def read_basic_memory(origin: Origin) -> Iterator[Page | Copy | Skip | LeftOut]:
    return pages(origin, _basic_memory_page)


def _basic_memory_page(row: Row, text: str) -> Iterator[Page]:
    name, permalink = row.place.file, row.word("permalink")
    names = [row.word("title"), permalink, f"memory://{permalink}"]
    yield Page(row.place, f"basic-memory:{permalink or name}", name, text, names=names)
