"""A source's records as rows, whose values are read however they are spelled."""

import json
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property, lru_cache
from typing import Any, TypeVar

from memtool.errors import Reporter
from memtool.exchange.json_stream import is_json, values
from memtool.exchange.origin import Origin
from memtool.exchange.records import LARGEST_RECORD, BadRecordError, LeftOut, Place, Skip
from memtool.notes.dates import parse_date, stamp
from memtool.notes.names import clean_tags
from memtool.notes.note import CREATED_KEYS, UPDATED_KEYS, fraction
from memtool.text import plain

T = TypeVar("T")
Other = TypeVar("Other", bound=Skip | LeftOut)
_NOISE = re.compile(r"\0|\x1b\[[\d;]*m")  # with the colours of pasted terminal output


@dataclass(frozen=True)
class Row:
    """Keys match in any letter case, with or without `_`. Of several keys, the first with a value counts."""

    place: Place
    values: Mapping[str, Any]
    reporter: Reporter

    def get(self, *keys: str) -> Any:
        for key in keys:
            value = self.values[key] if key in self.values else self._loosely.get(_bare(key))
            if value is not None and value != "":
                return value
        return None

    @cached_property
    def _loosely(self) -> dict[str, Any]:
        return {_bare(name): value for name, value in self.values.items()}

    def inner(self, *keys: str) -> "Row":
        value = self.get(*keys)
        return Row(self.place, value if isinstance(value, dict) else {}, self.reporter)

    def rows(self, *keys: str) -> list["Row"]:
        """The items of the lists under all of these keys. One that is no object is `{"text": ...}`."""
        items = (item for key in keys if isinstance(found := self.get(key), list) for item in found)
        return [
            Row(self.place, item if isinstance(item, dict) else {"text": item}, self.reporter)
            for item in items
        ]

    def text(self, *keys: str) -> str:
        return text_of(self.get(*keys))

    def word(self, *keys: str) -> str:
        """A value that belongs on one line."""
        return " ".join(self.text(*keys).split())

    def need(self, *keys: str) -> str:
        if text := self.text(*keys):
            return text
        raise BadRecordError(f"it has no text under {' or '.join(f'`{key}`' for key in keys)}")

    def texts(self, *keys: str) -> list[str]:
        """A list, which may be one value, or JSON inside a string as databases keep it."""
        value = self.get(*keys)
        if isinstance(value, str) and isinstance(inner := _embedded_json(value), list):
            value = inner
        return [text for item in (value if isinstance(value, list) else [value]) if (text := text_of(item))]

    def tags(self, *keys: str) -> list[str]:
        return list(clean_tags(self.texts(*keys)))

    def flag(self, *keys: str) -> bool:
        return self.text(*keys).lower() in ("true", "yes", "on", "1", "1.0")

    def fraction(self, key: str) -> float | None:
        number = fraction(text := self.text(key))
        if text and number is None:
            self._remark(f"{key} {text[:40]!r} is not a number from 0 to 1, and was left out")
        return None if number is None else round(number, 4)

    def date(self, *keys: str) -> str:
        """A date as memtool writes it. One that cannot be read is kept as it is, with a notice."""
        text = self.word(*keys)
        if text in ("", "0"):
            return ""
        if moment := parse_date(text):
            is_day = ":" not in text and not text.replace(".", "", 1).isdigit() and _is_midnight(moment)
            return moment.date().isoformat() if is_day else stamp(moment)
        self._remark(f"the date {text[:60]!r} is ambiguous or unreadable, and was kept as it is written")
        return text[:60]

    def dates(self) -> dict[str, str]:
        """`created` and `updated`, under any of their usual names, here or in `metadata`."""
        names = {
            "created": (*CREATED_KEYS, "create_time", "timestamp"),
            "updated": (*UPDATED_KEYS, "update_time"),
        }
        return {key: self.date(*keys) or self.inner("metadata").date(*keys) for key, keys in names.items()}

    def _remark(self, message: str) -> None:
        self.reporter.notice(str(self.place.skip(message)))


@lru_cache(256)
def _bare(key: str) -> str:
    return re.sub(r"[\s_-]", "", key.lower())


def _is_midnight(moment: datetime) -> bool:
    return not (moment.hour or moment.minute or moment.second)


def text_of(value: object) -> str:
    """A string or a number as clean text; empty for anything else."""
    if isinstance(value, str):
        return unicodedata.normalize("NFC", _NOISE.sub("", plain(value))).strip()
    return str(value) if isinstance(value, int | float) else ""


def _embedded_json(text: str) -> object:
    try:
        return json.loads(text) if text.lstrip().startswith(("[", "{")) else None
    except (ValueError, RecursionError):
        return None


def json_rows(origin: Origin, names: Iterable[str], limit: int = LARGEST_RECORD) -> Iterator[Row | Skip]:
    """The records of these files. A bare string is read as `{"text": ...}`."""
    for name in names:
        line = 0
        try:
            with origin.stream(name) as read:
                for line, value in values(read, limit):
                    place = Place(name, line)
                    if isinstance(value, dict | str):
                        yield Row(
                            place, {"text": value} if isinstance(value, str) else value, origin.reporter
                        )
                    elif isinstance(value, BadRecordError):
                        yield place.skip(str(value))
                    else:
                        yield place.skip("it is not a JSON object")
        except BadRecordError as error:
            yield Skip(name, line, str(error))


def converted(
    rows: Iterable[Row | Other], convert: Callable[[Row], Iterable[T]]
) -> Iterator[T | Other | Skip]:
    """What `convert` makes of each row. A bad one becomes a Skip."""
    for row in rows:
        if not isinstance(row, Row):
            yield row
            continue
        try:
            yield from convert(row)
        except BadRecordError as error:
            yield row.place.skip(str(error))


def each_file(names: Iterable[str], read: Callable[[str], Iterable[T]]) -> Iterator[T | Skip]:
    """What `read` makes of each file. A bad one becomes a Skip."""
    for name in names:
        try:
            yield from read(name)
        except BadRecordError as error:
            yield Skip(name, 0, str(error))


def has_keys(head: str, *keys: str) -> bool:
    """Whether the start of a file is JSON with all of these keys; `a|b` stands for either."""
    patterns = (rf'(?<!\\)"\s*(?:{key.replace("_", "[_ -]?")})\s*"\s*:' for key in keys)
    return is_json(head) and all(re.search(pattern, head, re.IGNORECASE) for pattern in patterns)
