"""A body's Markdown structure: its blocks, its sections, and the passages that are searched."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

from memtool.notes.note import Passage

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

PASSAGE_WORDS = 70  # whole blocks are gathered until a passage has this many words
_LONGEST = 900  # characters; a longer block is cut at a line, a sentence or a word
_CODE_SPAN = re.compile(
    r"\[\[(?:[^\[\]\r\n`]|`[^\[\]\r\n`]{1,200}+`){1,500}+\]\]"  # code in a wikilink is a part of its name
    r"|(?<![`\\])(`{1,8})(?!`)(?:[^\r\n]|\r?\n(?!\r?\n)){1,2000}?(?<!`)\1(?!`)"
)
_MARKUP = re.compile(r"^[^\w\n]|^\d+[.)]|^_", re.MULTILINE)
_OUTLINE = re.compile(r"\t+-(?:\s|$)")
_BREAKS = (re.compile(r"\n"), re.compile(r"[.!?]\s+|[。！？]"), re.compile(r"\s"))


@dataclass(frozen=True)
class Block:
    start: int  # lines of the body, from 0, the end excluded
    end: int
    level: int = 0  # of a heading
    heading: str = ""
    code: bool = False
    nested: bool = False  # code inside a list or a quotation, which is a block too


@cache
def _parser(*disabled: str) -> "MarkdownIt":
    from markdown_it import MarkdownIt

    return MarkdownIt("commonmark", {"html": False}).disable(["inline", "text_join", "reference", *disabled])


def find_blocks(body: str) -> list[Block]:
    """The top-level blocks, and code at any depth. The body has LF line endings."""
    if not _MARKUP.search(body):  # only paragraphs, which is common and needs no parser
        return list(_paragraphs(body))
    blocks = []
    tokens = _parser().parse(body)
    if "\t-" in body:
        lines = body.split("\n")
        if any(
            each.type == "code_block" and each.map and _OUTLINE.match(lines[each.map[0]]) for each in tokens
        ):
            tokens = _parser("code").parse(body)  # an outline that is indented by tabs, as Logseq writes it
    for index, token in enumerate(tokens):
        code = token.type in ("fence", "code_block")
        if token.map and token.type == "heading_open" and token.level == 0:
            words = " ".join(tokens[index + 1].content.split())
            blocks.append(Block(token.map[0], token.map[1], int(token.tag[1]), words))
        elif token.map and (token.level == 0 or code):
            blocks.append(Block(token.map[0], token.map[1], code=code, nested=token.level > 0))
    return blocks


def _paragraphs(body: str) -> Iterator[Block]:
    start = 0
    for number, line in enumerate([*body.split("\n"), ""]):
        if not line:
            if number > start:
                yield Block(start, number)
            start = number + 1


def mask_code(body: str, blocks: Sequence[Block] | None = None) -> str:
    """The body, of the same length and with any line endings, with all code blanked out."""
    if blocks is None:
        blocks = find_blocks(re.sub(r"\r\n?", "\n", body))
    if code := [block for block in blocks if block.code]:
        pieces = re.split(r"(\r\n|\r|\n)", body)
        for block in code:
            for index in range(2 * block.start, min(2 * block.end, len(pieces)), 2):
                pieces[index] = " " * len(pieces[index])
        body = "".join(pieces)
    return _CODE_SPAN.sub(_blanked, body) if "`" in body else body


def _blanked(span: re.Match[str]) -> str:
    return re.sub(r"[^\r\n]", "`", span[0]) if span[1] else span[0]


def cut_passages(lines: Sequence[str], blocks: Sequence[Block], first_line: int) -> Iterator[Passage]:
    """Runs of whole blocks under one heading. A heading with nothing under it is a passage too."""
    trail: list[Block] = []
    start, words = None, 0
    blocks = [block for block in blocks if not block.nested]
    for block, following in zip(blocks, [*blocks[1:], None], strict=False):
        if block.level:
            trail = [*(above for above in trail if above.level < block.level), block]
            if following and not 0 < following.level <= block.level:
                continue
        start = block.start if start is None else start
        words += sum(
            len(line.split()) if line.isascii() else len(line.encode()) // 6
            for line in lines[block.start : block.end]
        )
        if words >= PASSAGE_WORDS or following is None or following.level:
            heading = " > ".join(above.heading[:200] for above in trail)
            yield from _bounded(heading, first_line + start, "\n".join(lines[start : block.end]))
            start, words = None, 0


def _bounded(heading: str, line: int, text: str) -> Iterator[Passage]:
    position = 0
    while position < len(text):
        left = len(text) - position
        end = position + left // -(-left // _LONGEST)  # pieces of about equal length
        if end < len(text):
            breaks = (pattern.search(text, end - _LONGEST // 8, end + _LONGEST // 4) for pattern in _BREAKS)
            end = next((found.end() for found in breaks if found), end)
        piece = text[position:end]
        if piece.strip():
            yield Passage(heading, line + len(piece) - len(piece.lstrip("\n")), piece.strip("\n").rstrip())
        line += piece.count("\n")
        position = end
