"""Reading a JSON list or JSON lines of any size, one record at a time, and going on after a bad one.

The standard decoder reads each record. Streaming parsers give no lines and stop at the first fault.
"""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress

from memtool.exchange.records import LARGEST_RECORD, MIXED_ENCODING, TOO_LARGE, BadRecordError
from memtool.text import has_unread_bytes

_WRAPPERS = ("results", "memories", "conversations", "data", "items")
_CHUNK = 2**18
_DECODER = json.JSONDecoder(strict=False)
_BETWEEN = re.compile(r"(?:[\s,\ufeff\0]++|```\w*+|//.*+)*+")  # also what a chat puts around JSON
_STRUCTURE = re.compile(r'\\.|["\[\]{},\n]')
_LOG_LINE = re.compile(r'\[\w[^\n{["]*+\n\s*+\{')  # among JSON lines, and not the start of a list
_LIST = re.compile(
    r"""(?:\{\s*+(?:"\w++"\s*+:\s*+(?:"[^"]*+"|[\w.+-]++)\s*+,\s*+)*+"(?:%s)"\s*+:\s*+)?\["""  # noqa: UP031
    % "|".join(_WRAPPERS),
    re.IGNORECASE,
)
_STRING = r'"(?:[^"\\]|\\.)*+"'
_KEY = re.compile(rf"\s*+,\s*+({_STRING})\s*+:\s*+")
_OPENING = re.compile(rf"\{{\s*+{_STRING}")
_SEPARATOR = re.compile(r"\s*+(,?)\s*+")
_NEXT_RECORD = re.compile(r',\s*+(?=\{\s*+"|")')
_AFTER_RECORD = re.compile(r'[ \t]*+(?:[,\]{\n/`]|\Z)|[ \t]++"')
_AFTER_LIST = re.compile(r'[\s\0]*+(?:\Z|```|//|[{\[]\s*+[{"])')
_STRAY_BRACKET = re.compile(rf'\](?:[ \t]*+[{{"]|\s*+(?:\]|,\s*+(?:\{{|{_STRING}\s*+[,\]])))')


class _InvalidError(BadRecordError):
    def __init__(self, cause: str, offset: int) -> None:
        super().__init__(f"it is not valid JSON: {cause[0].lower()}{cause[1:]}")
        self.offset = offset  # of the fault, from the start of the record


def values(read: Callable[[int], str], limit: int = LARGEST_RECORD) -> Iterator[tuple[int, object]]:
    """Each record and its line. What cannot be read comes as a BadRecordError in its place."""
    window = _Window(read)
    while window.next_character():
        opening = _LIST.match(window.text, window.position)
        if opening and not _LOG_LINE.match(window.text, window.position):
            window.move(opening.end())
            yield from _items(window, limit, wrapped=opening[0] != "[")
            if opening[0] != "[":  # the wrapper's other keys; another page of a listing may follow
                yield from _other_lists(window, limit)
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


def is_json(head: str) -> bool:
    """A bad first line does not hide the JSON lines after it."""
    head = _BETWEEN.sub("", head, count=1)
    return bool(re.match(r'\[\s*(?:[{"\]]|(?:null|\d+)\s*,)|\{\s*["}]|(?:.*\n){1,5}\{"', head))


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
            self.move(_BETWEEN.match(self.text, self.position).end())  # type: ignore[union-attr]
            if len(self.text) - self.position > 4096 or not self.extend():
                return self.text[self.position : self.position + 1]

    def pass_over(self, mark: str) -> None:
        """Go to the last character of the next `mark`, or to the end of the file."""
        while (found := self.text.find(mark, self.position)) < 0:
            self.move(max(self.position, len(self.text) - len(mark)))
            if not self.extend():
                return self.move(len(self.text))
        return self.move(found + len(mark) - 1)


def _unwrapped(value: object) -> list[object]:
    for key in _WRAPPERS:
        if isinstance(value, dict) and isinstance(inner := value.get(key), list | dict):
            found = inner if isinstance(inner, list) else _unwrapped(inner)
            if found != [inner] and not {"content", "text", "memory", "name"} & value.keys():
                others = (_unread_list(name, value[name]) for name in value if name != key)
                return [*found, *(error for errors in others for error in errors)]
    return [value]


def _other_lists(window: _Window, limit: int) -> Iterator[tuple[int, object]]:
    with suppress(BadRecordError):
        while key := _KEY.match(window.text, window.position):
            window.move(key.end())
            line = window.line
            yield from ((line, error) for error in _unread_list(key[1][1:-1], _decode(window, limit)))


def _unread_list(key: str, value: object) -> Iterator[BadRecordError]:
    """A wrapper may hold a second list of records, such as mem0's `relations`."""
    for item in value if isinstance(value, list) else ():
        if isinstance(item, dict) or key in _WRAPPERS:
            yield BadRecordError(f"it is under `{key[:40]}`, and only one list of a file is read")


def _items(window: _Window, limit: int, *, wrapped: bool) -> Iterator[tuple[int, object]]:
    while (character := window.next_character()) != "]" or _STRAY_BRACKET.match(window.text, window.position):
        line = window.line
        if character == "]":
            window.move(window.position + 1)
            continue
        if not character:
            yield line, BadRecordError("the file ends before its list does, so it may have been cut short")
            return
        before = window.text[max(window.position - 40, 0) : window.position]
        indent = re.search(r"\n[ \t]*\Z", before)
        try:
            yield line, _decode(window, limit, in_list=True)
        except BadRecordError as error:
            is_passed = isinstance(error, _InvalidError) and _find_next(window, error.offset, limit, wrapped)
            if not is_passed and not _pass_broken(window, indent[0] + character if indent else ""):
                yield line, BadRecordError(f"{error}; it runs to the end of the file, which may be cut short")
                return
            yield line, error
    window.move(window.position + 1)


def _decode(window: _Window, limit: int, *, in_list: bool = False) -> object:
    while True:
        try:
            value, end = _DECODER.raw_decode(window.text, window.position)
        except json.JSONDecodeError as error:
            unfinished = error.msg.startswith("Unterminated") or error.pos > len(window.text) - 16
            if unfinished and len(window.text) - window.position > limit:
                raise BadRecordError(TOO_LARGE) from None
            if not (unfinished and window.extend()):
                cause = re.sub(r"( starting)? at$", "", error.msg)
                raise _InvalidError(cause, error.pos - window.position) from None
        except (ValueError, RecursionError):
            raise BadRecordError(
                "it is nested too deeply, or holds a number of thousands of digits"
            ) from None
        else:
            if end - window.position > limit:
                raise BadRecordError(TOO_LARGE)
            if end > len(window.text) - 256 and window.extend():  # to see what follows it
                continue
            if in_list and not _is_whole(value, window.text, end):
                raise _InvalidError("a quote or bracket is unbalanced", end - window.position)
            is_misread = has_unread_bytes(window.text[window.position : end])
            window.move(end)
            return BadRecordError(MIXED_ENCODING) if is_misread else value


def _is_whole(value: object, text: str, end: int) -> bool:
    """An unbalanced quote can end a record early, and a stray `[` makes one value of all that follow."""
    if isinstance(value, list):
        return bool(re.compile(r"\s*+[,\]]").match(text, end)) and not _KEY.match(text, end)
    return bool(_AFTER_RECORD.match(text, end))


def _find_next(window: _Window, offset: int, limit: int, wrapped: bool) -> bool:
    """Go to the next record on the line of a broken one, whose quotes and brackets cannot be trusted.

    The values that follow a comma are records, unless they belong to the broken one: then they run into
    its fault, or into the end of a list within it.
    """
    while len(window.text) - window.position < 2 * limit and window.extend():
        pass
    text, position, fault = window.text, window.position, window.position + offset
    opening = _OPENING.match(text, position)
    line_end = found if (found := text.find("\n", position)) >= 0 else len(text)
    while (comma := _NEXT_RECORD.search(text, position)) and comma.start() < line_end:
        count, last, stop = _run(text, start := comma.end())
        if count and text.startswith("]", stop) and _ends_list(text[stop + 1 : stop + _CHUNK], wrapped):
            is_next = True
        elif count:
            is_piece = opening is not None and text[start] == '"' and text[comma.start() - 1] != "}"
            is_next = stop != fault and not text.startswith("]", stop) and not is_piece
        else:  # perhaps a second broken record
            is_next = stop != fault and opening is not None and text.startswith(opening[0], start)
        if is_next:
            window.move(start)
            return True
        position = last
    return False


def _run(text: str, position: int) -> tuple[int, int, int]:
    """How many values follow one another from here, where the last one tried starts, and where they stop."""
    count = 0
    while True:
        try:
            end = _DECODER.raw_decode(text, position)[1]
        except (ValueError, RecursionError) as error:
            return count, position, getattr(error, "pos", position)
        separator = _SEPARATOR.match(text, end)
        assert separator
        if (is_closed := text.startswith("]", separator.end())) or not separator[1]:
            return count + is_closed, position, separator.end()
        count, position = count + 1, separator.end()


def _ends_list(rest: str, wrapped: bool) -> bool:
    """Whether this is what follows the list of records, and not a list within one of them."""
    try:
        rest = rest[_DECODER.raw_decode('{"":0 ' + rest)[1] - 6 :] if wrapped else rest
    except (ValueError, RecursionError):
        return False
    return bool(_AFTER_LIST.match(rest)) and (wrapped or not _STRAY_BRACKET.match("]" + rest))


def _pass_broken(window: _Window, sibling: str, depth: int = 0) -> bool:
    """Go past a record by its brackets, or to a line that starts as it did. False at the end of the file."""
    quoted, first = False, not depth
    while True:
        more = len(window.text) - window.position > 4096 or window.extend()
        end = len(window.text) - (64 if more else 0)  # so that an escape or an indent is seen whole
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
                    window.move(mark.start() if closes_list else mark.end())
                    return True
        window.move(max(end, window.position))
        if not more:
            return False
