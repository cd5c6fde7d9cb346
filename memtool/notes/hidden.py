"""The spans that a note hides from agents: `%%comments%%` and `<private>…</private>`, outside code."""

import re
from collections.abc import Iterator

from memtool.notes.blocks import find_blocks, mask_code
from memtool.text import spliced

_OPENING = re.compile(r"%%|<private(?:\s[^<>]*)?>", re.IGNORECASE)
_PRIVATE_TAG = re.compile(r"<(/?)private(?:\s[^<>]*)?>", re.IGNORECASE)
_FENCE = re.compile(r"```|~~~")


def strip(body: str, *, keep_private: bool = False) -> str:
    """The text without its hidden spans. Their line breaks stay, so that lines keep their numbers."""
    spans = ((start, end) for start, end in _spans(body) if not (keep_private and body[start] == "<"))
    return spliced(body, ((start, end, "\n" * body.count("\n", start, end)) for start, end in spans))


def closed(text: str, gap: str) -> str:
    """The text, with `gap` and the end of a span that it leaves open. That would pair with a later one."""
    start = next((start for start, end in _spans(f"{text}\n\n.") if end > len(text)), None)
    if start is None:
        return text
    return text + gap + ("%%" if text[start] == "%" else "</private>" * text.lower().count("<private", start))


def _spans(body: str) -> Iterator[tuple[int, int]]:
    """Where they start and end. One that is never closed runs to the end, as it does in Obsidian."""
    if not _OPENING.search(body):
        return
    lines, blocks = body.split("\n"), find_blocks(body)
    prose = mask_code(body, blocks)
    # Text that is indented inside a span is not code, so it can close the span.
    unfenced = mask_code(body, [block for block in blocks if _FENCE.search(lines[block.start])])
    end = 0
    while opening := _OPENING.search(prose, end):
        end = _end(unfenced, opening)
        yield opening.start(), end


def _end(text: str, opening: re.Match[str]) -> int:
    if opening[0] == "%%":
        closing = text.find("%%", opening.end())
        return len(text) if closing < 0 else closing + 2
    depth = 1
    for tag in _PRIVATE_TAG.finditer(text, opening.end()):
        depth += -1 if tag[1] else 1
        if not depth:
            return tag.end()
    return len(text)
