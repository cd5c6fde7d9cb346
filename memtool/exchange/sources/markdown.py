"""Any folder of Markdown, with the pictures and documents that its notes link to."""

import posixpath
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from memtool.exchange.origin import Origin
from memtool.exchange.records import Copy, Page, Place, Skip
from memtool.exchange.rows import Row, each_file
from memtool.notes import header
from memtool.notes.links import find_links
from memtool.notes.names import Files

EXPECTED = "Markdown files"
SCOPE = ""
ENDINGS = (".md", ".markdown")
_DATES = ("created", "date", "updated", "modified")  # without one, the file's own date is its only one
_ATTACHMENTS = (
    "avif bmp gif jpeg jpg png svg webp flac m4a mp3 ogg wav mkv mov mp4 webm pdf base canvas csv txt"
)


def recognise(origin: Origin) -> bool:
    return any(name.lower().endswith(ENDINGS) for name in origin.members)


def read(origin: Origin) -> Iterator[Page | Copy | Skip]:
    return pages(
        origin, lambda row, text: [Page(row.place, f"markdown:{row.place.file}", row.place.file, text)]
    )


def files(origin: Origin) -> list[str]:
    """A file that was given by itself may also be plain text."""
    is_text = origin.is_file and posixpath.splitext(origin.name)[1].lower() in ("", ".txt")
    return [name for name in origin.members if is_text or name.lower().endswith(ENDINGS)]


def pages(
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
        row = frontmatter(origin, name, text)
        for record in convert(row, text):
            if isinstance(record, Page) and not (
                row.get(*_DATES) or re.search(r"\d{4}-\d\d-\d\d[^/]*$", name)
            ):
                record = replace(record, fields={**record.fields, "updated": origin.members[name].day})
            yield record

    yield from each_file(files(origin) if names is None else names, page)
    yield from each_file(linked, lambda name: [Copy(Place(name), f"file:{name}", name, origin.data(name))])


def frontmatter(origin: Origin, name: str, text: str) -> Row:
    try:
        return Row(Place(name), header.read(text), origin.reporter)
    except header.HeaderError:
        return Row(Place(name), {}, origin.reporter)


def samples(origin: Origin) -> Iterator[tuple[Row, str]]:
    """How the first few notes begin, for telling one tool's Markdown from another's."""
    for name in [name for name in origin.members if name.lower().endswith(ENDINGS)][:20]:
        head = origin.head(name)
        yield frontmatter(origin, name, head), head
