"""A basic-memory project: Markdown whose links name a title or a permalink, not a file."""

import re
from collections.abc import Iterator

from memtool.exchange.origin import Origin
from memtool.exchange.records import Copy, Page, Skip
from memtool.exchange.rows import Row
from memtool.exchange.sources import markdown

EXPECTED = "a basic-memory project: a folder of Markdown files"
SCOPE = ""
_OBSERVATION = re.compile(r"^\s{0,8}[-*] \[[^\[\]\n]{2,40}\] \S", re.MULTILINE)
_RELATION = re.compile(r'^\s{0,8}[-*] (?:[a-z]+_\w+|"[^"\n]+") \[\[', re.MULTILINE)


def recognise(origin: Origin) -> bool:
    return any(
        (row.text("permalink") and row.text("title") and (row.text("type") or _OBSERVATION.search(text)))
        or _RELATION.search(text)
        for row, text in markdown.samples(origin)
    )


def read(origin: Origin) -> Iterator[Page | Copy | Skip]:
    return markdown.pages(origin, _page)


def _page(row: Row, text: str) -> Iterator[Page]:
    name, permalink = row.place.file, row.word("permalink")
    names = [row.word("title"), permalink, f"memory://{permalink}"]
    yield Page(row.place, f"basic-memory:{permalink or name}", name, text, names=names)
