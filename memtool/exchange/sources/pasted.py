"""A list of memories: one to a line, or JSON strings or records with `content`, `text` or `memory`."""

import re
from collections.abc import Iterator
from dataclasses import replace

from memtool.exchange.origin import BadRecordError, Origin
from memtool.exchange.records import Draft, Place, Skip, fingerprint
from memtool.exchange.rows import Row, converted, each_file, is_json, json_rows, text_of
from memtool.notes.dates import parse_date
from memtool.text import is_binary

EXPECTED = "a list of memories: text with one to a line, or JSON strings or records with `content`"
SCOPE = "imported"
_TEXT_ENDINGS = ("txt", "text", "list", "json", "jsonl")
_BULLET = re.compile(r"(?:[-*+•·–]|\d{1,6}[.)])\s+")
_DATED = re.compile(r"\[([^\[\]]{6,40})\](?!\()[\s.:–—-]*(.+)")
_DECORATION = re.compile(r"```\w*|[\W_]*|#{1,6} .*")


def recognise(origin: Origin) -> bool:
    if not origin.is_file or is_binary(head := origin.head(origin.name)):
        return False
    _, dot, ending = origin.name.lower().rpartition(".")
    is_text = (not dot or ending in _TEXT_ENDINGS[:3]) and not head.startswith(("<", "%PDF"))
    return is_text or is_json(head)


def read(origin: Origin) -> Iterator[Draft | Skip]:
    def rows(name: str) -> Iterator[Row | Skip]:
        if is_json(origin.head(name)):
            return json_rows(origin, [name])
        return _lines(origin, name)

    return converted(each_file(origin.named(*_TEXT_ENDINGS), rows), lambda row: [memory(row)])


def _lines(origin: Origin, name: str) -> Iterator[Row]:
    if is_binary(origin.head(name)):
        raise BadRecordError("it is not a text file")
    with origin.stream(name) as read:
        lines = read(-1).split("\n")
    for number, line in enumerate(lines, 1):
        yield from numbered_rows(Row(Place(name, number), {}, origin.reporter), line)


def numbered_rows(within: Row, text: str) -> Iterator[Row]:
    """A row for each line, without its bullet or number. It may start with a date: `[2026-03-01] - ...`."""
    for line in text.split("\n"):
        if _DECORATION.fullmatch(line := text_of(line).lstrip("\ufeff")):
            continue
        line = line[bullet.end() :] if (bullet := _BULLET.match(line)) else line
        dated = _DATED.fullmatch(line)
        values = {"date": dated[1], "text": dated[2]} if dated and parse_date(dated[1]) else {"text": line}
        yield replace(within, values=values)


def memory(row: Row) -> Draft:
    text = row.need("content", "text", "memory")
    fields = {
        "type": "fact",
        "tags": row.tags("tags"),
        "created": row.date("created_at", "created", "create_time", "date", "timestamp"),
        "updated": row.date("updated_at", "updated"),
    }
    return Draft(row.place, f"list:{fingerprint(text)}", text, row.word("title"), fields=fields)
