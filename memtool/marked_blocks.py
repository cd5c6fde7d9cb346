"""A block that memtool owns inside someone's Markdown file, between two HTML comments.

All other text stays as it is, line endings included, and `remove` undoes `put` exactly.
"""

import re

from memtool.errors import MemtoolError

_NEWLINE = re.compile(r"\r\n|\r|\n")


def get(text: str, name: str) -> str | None:
    """What the block holds, with LF line endings; None if there is no such block."""
    span = _find(text, name)
    return "\n".join(_NEWLINE.split(text[span[0] : span[1]])[1:-1]) if span else None


def put(text: str, name: str, content: str) -> str:
    """The text with the block replaced where it stands, or else added at the end."""
    span = _find(text, name)
    end = ["\n", *_NEWLINE.findall(text[: span[1]] if span else text)][-1]
    inside = re.sub(r"<!--(?=\s*memtool:)", "&lt;!--", content).strip("\r\n")  # it cannot end the block
    lines = _NEWLINE.split(inside) if inside else []
    block = end.join([f"<!-- memtool:{name}:start -->", *lines, f"<!-- memtool:{name}:end -->"])
    if span:
        return text[: span[0]] + block + text[span[1] :]
    if not text:
        return block + end
    # A file that lacked its last line ending still lacks it, which is how `remove` knows.
    return text + end + block + end if text.endswith(end) else text + end + end + block


def remove(text: str, name: str) -> str:
    """The text without the block and the blank line that `put` set before it."""
    span = _find(text, name)
    if not span:
        return text
    before, after = text[: span[0]], text[span[1] :]
    end = _NEWLINE.findall(text[span[0] : span[1]])[0]
    if not after:
        return before.removesuffix(end).removesuffix(end)
    after = _NEWLINE.sub("", after, count=1)
    if not before:
        return after.removeprefix(end)
    separated = before.endswith(end + end) and (not after or after.startswith(end))
    return (before.removesuffix(end) if separated else before) + after


def _find(text: str, name: str) -> tuple[int, int] | None:
    """From the start of the first marker's line to the end of the second's, without its line ending."""
    marker = rf"(?<![^\r\n])[ \t]*<!-- *memtool:{re.escape(name)}:(start|end) *-->[ \t]*(?![^\r\n])"
    found = list(re.finditer(marker, text, re.IGNORECASE))
    if not found:
        return None
    if [match[1].lower() for match in found] != ["start", "end"]:
        line = len(_NEWLINE.findall(text, 0, found[-1].start())) + 1
        raise MemtoolError(
            f"line {line}: the comments `memtool:{name}:start` and `memtool:{name}:end` must each appear "
            "once, in that order; repair or delete them"
        )
    return found[0].start(), found[1].end()
