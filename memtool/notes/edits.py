"""Edits from bytes to bytes. The encoding, byte-order mark, line endings and other lines stay."""

from collections.abc import Callable, Iterable, Mapping

from memtool.errors import MemtoolError
from memtool.notes import header
from memtool.text import decode, is_binary, plain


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
    """The text with a paragraph added after a blank line; a list item joins the list that ends it."""
    end, tail = header.newline(text), plain(text[-2000:])
    last_line = tail.rstrip("\n").rpartition("\n")[2]
    wanted = 1 if last_line.startswith(("- ", "* ")) and addition.startswith(last_line[:2]) else 2
    present = len(tail) - len(tail.rstrip("\n"))
    return text + (end * max(0, wanted - present) if text else "") + _lines(addition, end)


def _lines(text: str, end: str) -> str:
    text = plain(text)
    return (text if text.endswith("\n") or not text else text + "\n").replace("\n", end)
