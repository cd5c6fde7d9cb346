"""What `memtool export` wrote."""

import base64
import os
import re
from collections.abc import Iterator

from memtool.exchange.export import VERSION
from memtool.exchange.origin import Origin
from memtool.exchange.records import LARGEST_RECORD, BadRecordError, Copy, Skip
from memtool.exchange.rows import Row, converted, has_keys, json_rows
from memtool.index.scan import is_note

_MARK = re.compile(r'(?<!\\)"memtool"\s*:\s*"?\d')


def is_export(origin: Origin) -> bool:
    if origin.is_blank:  # the export of an empty vault
        return True
    head = origin.head(origin.name) if origin.is_file else ""
    return has_keys(head, "path") and bool(_MARK.search(head))


def read_export(origin: Origin) -> Iterator[Copy | Skip]:
    """A line is longer than its note, by its escapes. The limit on the note itself is checked later."""
    return converted(json_rows(origin, origin.named(".jsonl"), 3 * LARGEST_RECORD), _file)


def _file(row: Row) -> Iterator[Copy]:
    path, text, packed = (row.values.get(key) for key in ("path", "content", "base64"))
    if (version := row.word("memtool").removesuffix(".0")) not in ("", str(VERSION)):
        raise BadRecordError(f"it is in version {version[:20]} of the format; a newer memtool may read it")
    if not isinstance(path, str) or not isinstance(text if packed is None else packed, str):
        raise BadRecordError("it has no `path` and `content`")
    try:
        parts = os.fsencode(path).split(b"/")
        data = str(text).encode() if packed is None else base64.b64decode(packed, validate=True)
    except ValueError:
        raise BadRecordError("its path or content is damaged") from None
    if not all(
        0 < len(part) <= 255 and b"\0" not in part and part[:1] != b"." for part in parts
    ) or not is_note(path):
        raise BadRecordError(f"{path[:200]!r} is not the path of a note inside a vault")
    yield Copy(row.place, f"memtool:{path}", path, data, row.word("seal"), row.flag("private"))
