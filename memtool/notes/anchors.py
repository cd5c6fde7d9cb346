"""Which lines of a note the anchor after a link's `#` means. `show`, `doctor` and the browser all ask here.

Heading, heading-slug, Top#Below   the heading's section; letter case and punctuation do not count
heading-1                          the second heading of that name, as GitHub and Dendron number them
id                                 a heading that ends in {#id}, or the place of <a id="id"> or <a name>
^id                                the paragraph or list item that ends so, or the block above that line
start,1:#end                       Dendron's range, less one line; the end may be * for the next heading
"""

import re
from functools import lru_cache

from memtool.notes.blocks import Block, find_blocks, mask_code
from memtool.notes.names import anchor, fold
from memtool.notes.parse import find_entries

Span = tuple[int, int]  # lines of the body, from 0, the end excluded

_RANGE = re.compile(r"(.+?)(?:,(\d{1,4}))?(?::#(.+))?")
_HEADING_ID = re.compile(r"\s*\{:?\s*#([^\s{}]+)[^{}]*\}$")
_HTML_ID = re.compile(r"""<\w+\s(?:[^<>]{0,500}?\s)??(?:id|name)=["']?([^\s"'<>]+)""")
_BLOCK_ID = re.compile(r"(?:^|[\s\]])(\^[\w-]+)[ \t|]*$")
_ITEM = re.compile(r"[\s>]*(?:[-*+]|\d+[.)])\s")


def section(body: str, name: str) -> Span | None:
    """The lines that an anchor means in a body with LF line endings; None if there are none."""
    outline = _outline(body)
    parts = _RANGE.fullmatch(name)
    if not parts or parts[1] == name or any(fold(each.heading) == fold(name) for each in outline.headings):
        return outline.find(name)
    if not (span := outline.find(parts[1])):
        return None if parts[3] else outline.find(name)
    start, end = span
    if parts[3] == "*":
        end = next((each.start for each in outline.headings if each.start > start), len(outline.lines))
    elif parts[3]:
        if not (last := outline.find(parts[3])):
            return None
        end = last[1] if parts[3].startswith("^") else last[0]
    start += int(parts[2] or 0)
    return start, max(start, end)


class _Outline:
    def __init__(self, body: str) -> None:
        self.lines, self._blocks = body.split("\n"), find_blocks(body)
        self.headings = [block for block in self._blocks if block.level]
        self._ids: dict[str, Span] = {
            "^begin": (0, self.headings[0].start if self.headings else len(self.lines))
        }
        self._ids["^end"] = (len(self.lines), len(self.lines))  # these two are Dendron's
        self._top = [block for block in self._blocks if not block.nested]
        for number, line in enumerate(mask_code(body, self._blocks).split("\n")):
            if "^" in line and (marked := _BLOCK_ID.search(line)):
                self._ids[fold(marked[1])] = self._marked_block(number, alone=line.strip() == marked[1])
            for found in [*_HTML_ID.finditer(line), *_HEADING_ID.finditer(line[-200:].rstrip())]:
                self._ids.setdefault(fold(found[1]), self._from(number))
        self._entries = {
            each.anchor: (each.start, each.end) for each in find_entries(self.lines, self._blocks)
        }

    def find(self, name: str) -> Span | None:
        whole = (0, len(self.lines))
        if span := self._ids.get(fold(name)) or self._entries.get(name) or self._heading(name, whole):
            return span
        *above, last = re.split("#| > ", name)
        for part in filter(None, above):
            whole = self._heading(part, whole) or (0, 0)
        return (self._ids.get(fold(last)) or self._heading(last, whole)) if above else None

    def _heading(self, name: str, within: Span) -> Span | None:
        inside = [block for block in self.headings if within[0] <= block.start < within[1]]
        found = [block for block in inside if fold(block.heading) == fold(name)]
        if not found and not name.startswith("^") and (wanted := _letters(name)):
            found = [block for block in inside if _letters(block.heading) == wanted]
            if not found and (numbered := re.fullmatch(r"(.+)-(\d{1,4})", name)):
                alike = [block for block in inside if _letters(block.heading) == _letters(numbered[1])]
                found = alike[int(numbered[2]) :]
        return self._under(found[0]) if found else None

    def _under(self, heading: Block) -> Span:
        later = (
            each.start for each in self.headings if each.start > heading.start and each.level <= heading.level
        )
        return heading.start, next(later, len(self.lines))

    def _from(self, line: int) -> Span:
        """The section of a heading on this line, or next after a line of tags; else the line's own block."""
        is_bare = not re.sub(r"<[^<>]*>", "", self.lines[line]).strip()
        own, *rest = [block for block in self._top if block.end > line][:2] or [Block(line, line + 1)]
        block = rest[0] if is_bare and rest and own.end == line + 1 else own
        return self._under(block) if block.level else (line, block.end)

    def _marked_block(self, line: int, *, alone: bool) -> Span:
        *above, own = [block for block in self._top if block.start <= line][-2:] or [Block(line, line + 1)]
        if alone:
            return (above[0].start if above and own.start == line else own.start), line + 1
        start = next((n for n in range(line, own.start - 1, -1) if _ITEM.match(self.lines[n])), None)
        if start is None:
            return self._under(own) if own.level else (own.start, own.end)
        depth = _indent(self.lines[start])
        ends = (
            n for n in range(line + 1, own.end) if self.lines[n].strip() and _indent(self.lines[n]) <= depth
        )
        return start, next(ends, own.end)


@lru_cache(16)
def _outline(body: str) -> _Outline:
    return _Outline(body)


def _indent(line: str) -> int:
    line = line.expandtabs(4)
    return len(line) - len(line.lstrip(" >"))


@lru_cache(4096)
def _letters(heading: str) -> str:
    """Obsidian and GitHub differ in the punctuation that they keep, so none is compared."""
    words = re.sub(r"\]\([^()]*\)|</?(?:a|span)\b[^<>]*>|\s\^[\w-]+$", "", _HEADING_ID.sub("", heading[:500]))
    return anchor(words).replace("-", "")
