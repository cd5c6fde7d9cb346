"""Plain listings of memories.

- A list: one to a line, or JSON strings or records with `content`, `text` or `memory`.
- A listing from mem0: `{"results": [...]}` or a bare list.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import replace

from memtool.exchange.json_stream import is_json
from memtool.exchange.origin import Origin
from memtool.exchange.records import MIXED_ENCODING, BadRecordError, Draft, LeftOut, Place, Skip, fingerprint
from memtool.exchange.rows import Row, converted, each_file, has_keys, json_rows, text_of
from memtool.notes.dates import parse_date
from memtool.notes.names import anchor
from memtool.notes.note import MEMORY_TYPES
from memtool.text import has_unread_bytes, is_binary

_TEXT_ENDINGS = (".txt", ".text", ".list")
_BULLET = re.compile(r"(?:[-*+•·–]|\d{1,6}[.)])\s+")
_DATED = re.compile(r"\[([^\[\]]{6,40})\](?!\()[\s.:–—-]*(.+)")
_DECORATION = re.compile(r"```\w*|[\W_]*|#{1,6} .*")
_MEM0_KEYS = ("user_id", "agent_id", "run_id", "actor_id", "role", "attributed_to")


def is_list(origin: Origin) -> bool:
    if not origin.is_file or is_binary(head := origin.head(origin.name)):
        return False
    is_text = "." not in origin.name or origin.name.lower().endswith(_TEXT_ENDINGS)
    return (is_text and not head.startswith(("<", "%PDF"))) or is_json(head)


def read_list(origin: Origin) -> Iterator[Draft | Skip | LeftOut]:
    def rows(name: str) -> Iterator[Row | Skip | LeftOut]:
        if is_json(origin.head(name)):
            return json_rows(origin, [name])
        return _lines(origin, name)

    names = origin.named(*_TEXT_ENDINGS, ".json", ".jsonl")
    return converted(each_file(names, rows), lambda row: [listed_memory(row)])


def _lines(origin: Origin, name: str) -> Iterator[Row | Skip | LeftOut]:
    if is_binary(origin.head(name)):
        raise BadRecordError("it is not a text file")
    with origin.stream(name) as read:
        lines = read(-1).split("\n")
    for number, line in enumerate(lines, 1):
        if has_unread_bytes(line):
            yield Skip(name, number, MIXED_ENCODING)
        else:
            yield from listed_rows(Row(Place(name, number), {}, origin.reporter), line)


def listed_rows(within: Row, text: str) -> Iterator[Row | LeftOut]:
    """A row for each line, without its bullet or number. It may start with a date: `[2026-03-01] - ...`."""
    for line in filter(None, (text_of(line).lstrip("\ufeff") for line in text.split("\n"))):
        if _DECORATION.fullmatch(line):
            yield LeftOut("line", "a heading, or no words")
            continue
        line = line[bullet.end() :] if (bullet := _BULLET.match(line)) else line
        dated = _DATED.fullmatch(line)
        values = {"date": dated[1], "text": dated[2]} if dated and parse_date(dated[1]) else {"text": line}
        yield replace(within, values=values)


def listed_memory(row: Row) -> Draft:
    text = row.need("content", "text", "memory")
    kind = row.word("type").lower()
    fields = {
        "type": kind if kind in MEMORY_TYPES else "fact",
        "tags": row.tags("tags"),
        **row.dates(),
        "private": row.flag("private") or None,
    }
    return Draft(row.place, f"list:{fingerprint(text)}", text, row.word("title"), fields=fields)


def is_mem0(origin: Origin) -> bool:
    marks = "hash|user_id|agent_id|run_id|created_at|results"
    return origin.is_file and has_keys(origin.head(origin.name), "id", "memory", marks)


def read_mem0(origin: Origin) -> Iterator[Draft | Skip]:
    return converted(json_rows(origin, origin.named(".json", ".jsonl")), _mem0_memory)


def _mem0_memory(row: Row) -> Iterator[Draft]:
    text, metadata = row.need("memory"), row.inner("metadata")
    fields: dict[str, object] = {
        "type": "fact",
        "tags": list(dict.fromkeys([*row.tags("categories"), *row.tags("tags"), *metadata.tags("tags")])),
        **row.dates(),
        "expires": row.date("expiration_date"),
        **{key: row.word(key) for key in _MEM0_KEYS},
    }
    for key, value in sorted(metadata.values.items()):  # prefixed, since they may be called anything
        if key != "tags":
            fields[f"meta_{anchor(key[:60]).replace('-', '_')}"] = _flat(value)
    yield Draft(row.place, f"mem0:{row.word('id') or fingerprint(text)}", text, fields=fields)


def _flat(value: object) -> object:
    """Frontmatter stays flat, so anything but a scalar or a list of them is kept as JSON."""
    if isinstance(value, list) and all(isinstance(item, str | int | float) for item in value):
        return list(map(text_of, value))
    try:
        return text_of(json.dumps(value, ensure_ascii=False) if isinstance(value, dict | list) else value)
    except RecursionError:
        raise BadRecordError("its metadata is nested too deeply") from None
