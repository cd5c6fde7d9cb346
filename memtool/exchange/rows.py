"""Records from a JSON list or JSON lines, one at a time, with values read however they are spelled.

The standard decoder reads each record. Streaming parsers give no lines and stop at the first fault.
"""

import json
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property, lru_cache
from typing import Any, TypeVar

from memtool.errors import Reporter
from memtool.exchange.origin import LARGEST_RECORD, TOO_LARGE, BadRecordError, Origin
from memtool.exchange.records import Place, Skip
from memtool.notes.dates import parse_date, stamp
from memtool.notes.names import clean_tags
from memtool.notes.note import fraction
from memtool.text import plain

WRAPPERS = ("results", "memories", "conversations", "data", "items")
_CHUNK = 2**18
_DECODER = json.JSONDecoder(strict=False)
BETWEEN = re.compile(r"(?:[\s,\ufeff\0]++|```\w*+|//.*+)*+")  # also what a chat puts around JSON
_STRUCTURE = re.compile(r'\\.|["\[\]{},\n]')
_LOG_LINE = re.compile(r'\[\w[^\n{["]*+\n\s*+\{')  # among JSON lines, and not the start of a list
_LIST = re.compile(
    r"""(?:\{\s*+(?:"\w++"\s*+:\s*+(?:"[^"]*+"|[\w.+-]++)\s*+,\s*+)*+"(?:%s)"\s*+:\s*+)?\["""  # noqa: UP031
    % "|".join(WRAPPERS),
    re.IGNORECASE,
)


class _Window:
    """The part of a text that has been read and not yet passed."""

    def __init__(self, read: Callable[[int], str]) -> None:
        self._read = read
        self.text, self.position, self.line = "", 0, 1

    def extend(self) -> bool:
        """Read on, doubling what lies ahead. False at the end of the file."""
        if more := self._read(max(_CHUNK, len(self.text) - self.position)):
            self.text, self.position = self.text[self.position :] + more, 0
        return bool(more)

    def move(self, position: int) -> None:
        self.line += self.text.count("\n", self.position, position)
        self.position = position

    def next_character(self) -> str:
        """Go to the start of the next record, with some of it in view. Empty at the end of the file."""
        while True:
            self.move(BETWEEN.match(self.text, self.position).end())  # type: ignore[union-attr]
            if len(self.text) - self.position > 4096 or not self.extend():
                return self.text[self.position : self.position + 1]

    def pass_over(self, mark: str) -> None:
        """Go to the last character of the next `mark`, or to the end of the file."""
        while (found := self.text.find(mark, self.position)) < 0:
            self.move(max(self.position, len(self.text) - len(mark)))
            if not self.extend():
                return self.move(len(self.text))
        return self.move(found + len(mark) - 1)


def values(read: Callable[[int], str], limit: int = LARGEST_RECORD) -> Iterator[tuple[int, object]]:
    """Each record and its line. What cannot be read comes as a BadRecordError in its place."""
    window = _Window(read)
    while window.next_character():
        opening = _LIST.match(window.text, window.position)
        if opening and not _LOG_LINE.match(window.text, window.position):
            window.move(opening.end())
            yield from _items(window, limit)
            if opening[0] != "[":  # the wrapper's other keys; another page of a listing may follow
                _pass_broken(window, "", depth=1)
            continue
        line, spread = window.line, window.text.startswith("{\n", window.position)
        try:
            if window.text[window.position] not in '{"':
                raise BadRecordError("it is not a JSON object")
            yield from ((line, item) for item in _unwrapped(_decode(window, limit)))
        except BadRecordError as error:
            yield line, error
            window.pass_over("\n{" if spread else "\n")


def _unwrapped(value: object) -> list[object]:
    for key in WRAPPERS:
        if isinstance(value, dict) and isinstance(inner := value.get(key), list | dict):
            found = inner if isinstance(inner, list) else _unwrapped(inner)
            if found != [inner] and not {"content", "text", "memory", "name"} & value.keys():
                return found
    return [value]


def _items(window: _Window, limit: int) -> Iterator[tuple[int, object]]:
    while (character := window.next_character()) != "]":
        line = window.line
        if not character:
            yield line, BadRecordError("the file ends before its list does, so it may have been cut short")
            return
        before = window.text[max(window.position - 40, 0) : window.position]
        indent = re.search(r"\n[ \t]*\Z", before)
        try:
            yield line, _decode(window, limit)
        except BadRecordError as error:
            if not _pass_broken(window, indent[0] + character if indent else ""):
                yield line, BadRecordError(f"{error}; it runs to the end of the file, which may be cut short")
                return
            yield line, error
    window.move(window.position + 1)


def _decode(window: _Window, limit: int) -> object:
    while True:
        try:
            value, end = _DECODER.raw_decode(window.text, window.position)
        except json.JSONDecodeError as error:
            unfinished = error.msg.startswith("Unterminated") or error.pos > len(window.text) - 16
            if unfinished and len(window.text) - window.position > limit:
                raise BadRecordError(TOO_LARGE) from None
            if not (unfinished and window.extend()):
                cause = re.sub(r"( starting)? at$", "", error.msg)
                raise BadRecordError(f"it is not valid JSON: {cause[0].lower()}{cause[1:]}") from None
        except (ValueError, RecursionError):
            raise BadRecordError(
                "it is nested too deeply, or holds a number of thousands of digits"
            ) from None
        else:
            if end - window.position > limit:
                raise BadRecordError(TOO_LARGE)
            window.move(end)
            return value


def _pass_broken(window: _Window, sibling: str, depth: int = 0) -> bool:
    """Go past a record by its brackets, or to a line that starts as it did. False at the end of the file."""
    quoted, first = False, not depth
    while True:
        more = len(window.text) - window.position > 4096 or window.extend()
        end = len(window.text) - 64 * more  # so that an escape or an indent is seen whole
        for mark in _STRUCTURE.finditer(window.text, window.position):
            if mark.start() >= end:
                break
            end, sign = max(end, mark.end()), mark[0]
            if sign == "\n" and sibling and window.text.startswith(sibling, mark.start()):
                window.move(mark.end())
                return True
            if sign in '"\n':
                quoted = sign == '"' and not quoted
            elif not quoted and sign in "[]{},":
                depth += (sign in "[{") - (sign in "]}")
                if depth <= 0:
                    closes_list = depth < 0 and sign == "]" and first
                    window.move(mark.end() - closes_list)
                    return True
        window.move(max(end, window.position))
        if not more:
            return False


T = TypeVar("T")
_NOISE = re.compile(r"\0|\x1b\[[\d;]*m")  # with the colours of pasted terminal output


@lru_cache(256)
def _bare(key: str) -> str:
    return re.sub(r"[\s_-]", "", key.lower())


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
        if isinstance(value, str) and isinstance(inner := embedded_json(value), list):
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

    def _remark(self, message: str) -> None:
        self.reporter.notice(str(self.place.skip(message)))


def _is_midnight(moment: datetime) -> bool:
    return not (moment.hour or moment.minute or moment.second)


def text_of(value: object) -> str:
    """A string or a number as clean text; empty for anything else."""
    if isinstance(value, str):
        return unicodedata.normalize("NFC", _NOISE.sub("", plain(value))).strip()
    return str(value) if isinstance(value, int | float) else ""


def embedded_json(text: str) -> object:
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


def converted(rows: Iterable[Row | Skip], convert: Callable[[Row], Iterable[T]]) -> Iterator[T | Skip]:
    """What `convert` makes of each row. A bad one becomes a Skip."""
    for row in rows:
        if isinstance(row, Skip):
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


def is_json(head: str) -> bool:
    """A bad first line does not hide the JSON lines after it."""
    head = BETWEEN.sub("", head, count=1)
    return bool(re.match(r'\[\s*(?:[{"\]]|(?:null|\d+)\s*,)|\{\s*["}]|(?:.*\n){1,5}\{"', head))
