"""Fitting text into the columns of a terminal, where a character may take two or none."""

import unicodedata


def width_of(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(
        0
        if unicodedata.category(each) in ("Mn", "Me", "Cf")
        else 1 + (unicodedata.east_asian_width(each) in "WF")
        for each in text
    )


def _head(text: str, width: int) -> str:
    """The longest start of the text that fits."""
    text = text[: max(width, 0)]
    while (excess := width_of(text) - max(width, 0)) > 0:
        text = text[: -((excess + 1) // 2)]
    return text


def cut(text: str, width: int) -> str:
    if width_of(text) <= width:
        return text
    return _head(text, width - 1) + "…" if width > 3 else ""


def wrapped(text: str, width: int) -> list[tuple[int, int]]:
    """Where each line starts and ends. textwrap is slow, and counts a wide character as one column."""
    rows, start = [], 0
    while start < len(text):
        end = start + len(_head(text[start : start + width], width))
        if end < len(text) and (space := text.rfind(" ", start + (end - start) // 2, end + 1)) > start:
            end = space
        rows.append((start, end))
        start = end + text.startswith(" ", end)
    return rows
