"""Edits from bytes to bytes. The encoding, byte-order mark, line endings and other lines stay."""

import re
from collections.abc import Callable, Iterable, Mapping

from memtool.errors import MemtoolError
from memtool.notes import header
from memtool.text import decode, is_binary, plain

# A line that goes on from another of its kind: a table's row, a list's item or a numbered item.
_CONTINUING = (re.compile(r" {0,3}\|.*\|"), re.compile(r"\s*[-*+] "), re.compile(r"\s*\d{1,9}[.)] "))


def compose(fields: Mapping[str, object], body: str) -> bytes:
    """A new note. Keys with no value are left out."""
    lines = [
        f"{header.render(key)}: {header.render(value)}\n"
        for key, value in fields.items()
        if value not in (None, "", [], ())
    ]
    body = _lines(body, "\n")
    return ("".join(["---\n", *lines, "---\n", body]) if lines else body).encode()


def transform(data: bytes, path: str, change: Callable[[str], str]) -> bytes:
    """Apply a change to a file's text, which has its own line endings, and save it as it was saved."""
    text, style = decode(data)
    if is_binary(text):
        raise MemtoolError(f"{path}: not a text file; nothing was changed")
    try:
        changed = change(text)
    except header.HeaderError as error:
        raise MemtoolError(f"{path}:{error.line}: {error}; nothing was changed") from None
    return data if changed == text else style.encode(changed, path)


def edit(
    data: bytes,
    path: str,
    *,
    assign: Mapping[str, object] | None = None,
    unset: Iterable[str] = (),
    body: str | None = None,
    append: str | None = None,
) -> bytes:
    """Set and remove keys, replace the body, or add a paragraph to it."""

    def change(text: str) -> str:
        end = header.newline(text)
        if body is not None:
            header.read(text)  # where a header is broken, nobody knows where the body starts
            head = header.split(text).head
            text = head + (end if head and head[-1] not in "\r\n" else "") + _lines(body, end)
        if append:
            text = appended(text, append)
        for key, value in (assign or {}).items():
            text = header.set_key(text, key, value)
        for key in unset:
            text = header.unset_key(text, key)
        return text

    return transform(data, path, change)


def appended(text: str, addition: str) -> str:
    """The text with a paragraph added after a blank line; an item or a row joins the list or table above."""
    end, tail = header.newline(text), plain(text[-2000:])
    last_line = tail.rstrip("\n").rpartition("\n")[2]
    is_new_table = re.match(r".*\n[ |:]*-[-|: ]*(?:\n|$)", addition) and addition.startswith("|")
    joins = not is_new_table and any(kind.match(last_line) and kind.match(addition) for kind in _CONTINUING)
    wanted, present = 1 if joins else 2, len(tail) - len(tail.rstrip("\n"))
    if joins and present > 1 and last_line.lstrip().startswith("|"):  # a blank line would end the table
        text, present = text.rstrip("\r\n"), 0
    return text + (end * max(0, wanted - present) if text else "") + _lines(addition, end)


def _lines(text: str, end: str) -> str:
    text = plain(text)
    return (text if text.endswith("\n") or not text else text + "\n").replace("\n", end)
