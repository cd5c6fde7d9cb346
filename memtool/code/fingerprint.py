"""Hashes by which some lines of code are known again, without keeping their text."""

import re
from _blake2 import blake2b
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from zlib import crc32

from memtool.code.probes import probe, words
from memtool.code.tokens import COMMENTS, Language, Source, read

MOST_TWINS = 4
_LEAST_TO_FOLLOW = 8  # tokens; anything shorter turns up in other files by chance
_LONGEST_ANCHOR = 15  # tokens, so that the count is one hex digit
_NO_ANCHOR = "000000"
_NEAR = 2  # rows that may have come between a block and its neighbour
_CLOSERS = (")", "]", "}", "end", "fi", "done")
# Vaults store fingerprints. A change to tokens or hashes needs new kinds, which old versions call unknown.
_LINES, _BLOCK, _COMMENTS = range(3)
# The file, four small counts with the size, the digest, the probes, the anchors, and the twins.
_SPELLING = re.compile(
    r"([0-9a-f]{10})\.([0-2][0-9a-f]{3})([0-9a-f]{1,8})\.([0-9a-f]{8})((?:[0-9a-f]{4}){0,2})"
    r"\.((?:[0-9a-f]{6}){3,6})(?:\.((?:[0-9a-f]{4}){1,4}))?"
)
Span = tuple[int, int]  # the first row and the last


@dataclass(frozen=True)
class Fingerprint:
    blob: str  # the start of git's name for the file as it was
    kind: int  # any lines, one block such as a function, or comments alone
    copies: int  # of this code in its file
    lead: int  # its rows before its first anchor
    others: int  # the rows between its neighbours that are not its own
    size: int  # in tokens
    digest: str
    probes: tuple[int, ...]  # of two of its words, to rule out files quickly; none if it is not followed
    head: str  # the anchor of its name, which other rows may share
    neighbours: tuple[str, ...]  # the anchors of the nearest rows above and below that have one
    anchors: tuple[str, ...]  # each of the start of a row, which no other row of the file starts with
    twins: tuple[int, ...] = ()  # probes of the paths of other files that already had this code

    @classmethod
    def parse(cls, text: str) -> "Fingerprint | None":
        if not (found := _SPELLING.fullmatch(text)):
            return None
        blob, counts, size, digest, probes, anchors, twins = found.groups("")
        kind, copies, lead, others = (int(digit, 16) for digit in counts)
        rows = _cut(anchors, 6)
        parts = (_numbers(probes), rows[0], rows[1:3], rows[3:], _numbers(twins))
        return cls(blob, kind, copies, lead, others, int(size, 16), digest, *parts)

    def __str__(self) -> str:
        counts = "".join(f"{min(count, 15):x}" for count in (self.kind, self.copies, self.lead, self.others))
        probes, twins = ("".join(f"{each:04x}" for each in own) for own in (self.probes, self.twins))
        anchors = "".join((self.head, *self.neighbours, *self.anchors))
        return ".".join([self.blob, f"{counts}{self.size:x}", self.digest + probes, anchors, twins]).rstrip(
            "."
        )


def _cut(text: str, size: int) -> tuple[str, ...]:
    return tuple(text[at : at + size] for at in range(0, len(text), size))


def _numbers(text: str) -> tuple[int, ...]:
    return tuple(int(each, 16) for each in _cut(text, 4))


@dataclass
class Code:
    """A file's text, in which fingerprints are taken and looked for."""

    text: str
    language: Language
    _anchors: dict[int, dict[str, list[int]]] = field(default_factory=dict)

    @cached_property
    def source(self) -> Source:
        return read(self.text, self.language)

    @cached_property
    def comments(self) -> "Code":
        return Code(self.text, COMMENTS)

    @cached_property
    def _ends(self) -> list[int]:
        return [self.source.end(row) for row in range(len(self.source.rows))]

    @cached_property
    def _row_ending_at(self) -> dict[int, int]:
        return {end: row for row, end in enumerate(self._ends)}

    @cached_property
    def _word_counts(self) -> Counter[bytes]:
        return Counter(words(self.text.encode()))

    def lines(self, span: Span) -> tuple[int, int]:
        return self.source.rows[span[0]].line, self.source.rows[span[1]].last_line

    def fingerprint(self, start: int, end: int, blob: str) -> Fingerprint | None:
        """None if those lines are blank."""
        rows = self.source.rows
        own = [number for number, row in enumerate(rows) if start <= row.line <= end]
        if not own:
            return None if self.language is COMMENTS else self.comments.fingerprint(start, end, blob)
        first, last = own[0], own[-1]
        size, digest = self._ends[last] - rows[first].first, self._digest((first, last))
        anchored = [row for row in own if self._anchor(row)]
        chosen = dict.fromkeys(anchored[at] for at in (0, len(anchored) // 2, -1) if anchored)
        above = next((row for row in range(first - 1, -1, -1) if self._anchor(row)), -1)
        below = next((row for row in range(last + 1, len(rows)) if self._anchor(row)), len(rows))
        is_block = last > first and self._block_end(first) == last
        used = set(words(" ".join(self.source.tokens[rows[first].first : self._ends[last]]).encode()))
        counts = self._word_counts
        rarest = sorted(used & counts.keys(), key=lambda word: (counts[word] / len(word) ** 2, word))
        return Fingerprint(
            blob=blob,
            kind=_COMMENTS if self.language is COMMENTS else _BLOCK if is_block else _LINES,
            copies=len(self.copies(size, digest)),
            lead=anchored[0] - first if anchored else 0,
            others=below - above - 1 - len(own),
            size=size,
            digest=digest,
            probes=tuple(map(probe, rarest[:2])) if size >= _LEAST_TO_FOLLOW else (),
            head=self._head(first, last),
            neighbours=tuple(self._anchor(row) or _NO_ANCHOR for row in (above, below)),
            anchors=tuple(map(self._anchor, chosen)),
        )

    def as_for(self, known: Fingerprint) -> "Code":
        return self.comments if known.kind == _COMMENTS else self

    def copies(self, size: int, digest: str) -> list[Span]:
        """Every run of whole rows with this digest."""
        ending = self._row_ending_at
        spans = [
            (at, ending[row.first + size])
            for at, row in enumerate(self.source.rows)
            if row.first + size in ending
        ]
        return [span for span in spans if self._digest(span) == digest]

    def unchanged(self, known: Fingerprint, line: int) -> Span | None:
        """The code itself. Where it had copies and one has gone, its neighbours tell which."""
        found = self.copies(known.size, known.digest)
        if known.copies > 1 or len(found) > 1:
            above, below = map(self._row_of, known.neighbours)
            ours = [
                (first, last)
                for first, last in found
                if (above is not None and 0 < first - above <= known.others + 1)
                or (below is not None and 0 < below - last <= known.others + 1)
            ]
            if gap := self._between_neighbours(known):
                ours = [span for span in found if gap[0] <= span[0] and span[1] <= gap[1]]
            if ours or len(found) < known.copies:
                found = ours
        return min(found, key=lambda span: abs(self.lines(span)[0] - line), default=None)

    def evidence(self, known: Fingerprint) -> int:
        """How much is left of the code: its first anchor counts twice."""
        return sum(
            1 + (not at) for at, anchor in enumerate(known.anchors) if self._row_of(anchor) is not None
        )

    def edited(self, known: Fingerprint, length: int) -> Span | None:
        """Where an edited form of the code seems to be, given that it had `length` lines."""
        rows, gap = self.source.rows, self._between_neighbours(known)
        found = [self._row_of(anchor) for anchor in known.anchors]
        left = [row for row in found if row is not None]
        if known.kind == _BLOCK and (block := self._edited_block(known, left, gap)):
            return block
        if not left:  # something else may stand in its place
            return gap if gap and gap[1] - gap[0] + 1 > known.others else None
        if gap and not gap[0] <= left[0] <= gap[1]:
            gap = None
        first = gap[0] if gap else left[0]
        if found[0] is not None:
            first = max(found[0] - known.lead, 0)
        if gap and gap[1] - known.others >= left[-1] and found[-1] is None:
            return first, max(first, gap[1] - known.others)
        limit = rows[first].line + max(length, 1)
        return first, max(left[-1], *(row for row in range(first, len(rows)) if rows[row].line < limit))

    def _edited_block(self, known: Fingerprint, left: list[int], gap: Span | None) -> Span | None:
        """The block that opens as it did and has most of its anchors or its place; else, a renamed one."""
        rows, near = self.source.rows, known.others + _NEAR
        above, below = map(self._row_of, known.neighbours)

        def fit(block: Span) -> tuple[int, int]:
            first, last = block
            beside = (above is not None and 0 < first - above <= near) + (
                below is not None and 0 < below - last <= near
            )
            is_between = gap is not None and gap[0] <= first <= gap[1]
            return sum(first <= row <= last for row in left), beside + is_between

        blocks = [self._block_around(row) for row in self._rows_of(known.head)]
        if blocks and any(fit(best := max(blocks, key=fit))):
            return best
        if not left:
            return None
        if (first := self._row_of(known.anchors[0])) is not None:
            return self._block_around(max(first - known.lead, 0))
        outer = [left[0]]  # and the rows that enclose it, as far as the neighbour above
        for row in range(left[0], -1 if above is None else above, -1):
            if rows[row].indent < rows[outer[-1]].indent and self._opening(row) not in _CLOSERS:
                outer.append(row)
        whole = (row for row in outer[1:] if above is None and self._block_end(row) >= left[-1])
        return self._block_around(next(whole, outer[-1]))

    def _opening(self, row: int) -> str:
        return self.source.tokens[self.source.rows[row].first].strip()

    def _head(self, first: int, last: int) -> str:
        """The anchor of a block's name: the tokens before the bracket, in the row after any decorators."""
        rows = self.source.rows
        outer = (row for row in range(first, last + 1) if rows[row].indent == rows[first].indent)
        row = next((row for row in outer if self._opening(row) not in ("@", *_CLOSERS)), first)
        own = self.source.tokens[rows[row].first : self._ends[row]][:_LONGEST_ANCHOR]
        count = next((at for at, token in enumerate(own) if at > 1 and token in "({:="), len(own))
        return self._start(rows[row].first, count)

    def _block_around(self, head: int) -> Span:
        """What begins at a row, with the decorators above it."""
        rows, first = self.source.rows, head
        for row in range(head - 1, -1, -1):
            if rows[row].indent == rows[head].indent and self._opening(row) == "@":
                first = row
            elif rows[row].indent <= rows[head].indent and self._opening(row) != ")":
                break
        return first, self._block_end(head)

    def _between_neighbours(self, known: Fingerprint) -> Span | None:
        above, below = (
            edge if anchor == _NO_ANCHOR else self._row_of(anchor)
            for anchor, edge in zip(known.neighbours, (-1, len(self.source.rows)), strict=True)
        )
        return None if above is None or below is None or below <= above else (above + 1, below - 1)

    def _block_end(self, first: int) -> int:
        """The last row of what begins at a row: decorators, all that is indented, and closing brackets."""
        rows, last, is_decorator = self.source.rows, first, self._opening(first) == "@"
        for row in range(first + 1, len(rows)):
            is_level, opening = rows[row].indent == rows[first].indent, self._opening(row)
            is_inside = rows[row].indent > rows[first].indent or (self.language.lines and not rows[row].step)
            if not (is_inside or (is_level and (opening in _CLOSERS or opening == "{"))):
                if not (is_level and is_decorator):
                    break
                is_decorator = opening == "@"
            last = row
        return last

    def _digest(self, span: Span) -> str:
        """Without braces, a block can grow at either end and keep all its rows, so its edges count too."""
        rows, tokens = self.source.rows, self.source.tokens
        first, last = span
        own = "\0".join(tokens[rows[first].first : self._ends[last]]).lstrip(" ")
        if self.language.nesting:
            goes_on = last + 1 < len(rows) and rows[last + 1].indent > rows[first].indent
            above = next((row for row in range(first - 1, -1, -1) if rows[row].step), None)
            own += f"\0{goes_on}{above is not None and tokens[rows[above].first] == '@'}"
        return blake2b(own.encode(), digest_size=4).hexdigest()

    def _anchor(self, row: int) -> str:
        """The count and hash of the fewest tokens that tell a row from all others; empty if none do."""
        if 0 <= row < len(self.source.rows):
            start = self.source.rows[row].first
            length = min(self._ends[row] - start, _LONGEST_ANCHOR)
            for count in range(max(min(2, length), 1), length + 1):
                has_word = any(token[-1:].isalnum() for token in self.source.tokens[start : start + count])
                if has_word and self._row_of(anchor := self._start(start, count)) == row:
                    return anchor
        return ""

    def _start(self, position: int, count: int) -> str:
        text = "\0".join(self.source.tokens[position : position + count]).lstrip(" ")
        return f"{count:x}{crc32(text.encode()) & 0xFFFFF:05x}"

    def _rows_of(self, anchor: str) -> list[int]:
        if (count := int(anchor[0], 16)) not in self._anchors:
            table = self._anchors[count] = {}
            for number, row in enumerate(self.source.rows if count else ()):
                table.setdefault(self._start(row.first, count), []).append(number)
        return self._anchors[count].get(anchor, [])

    def _row_of(self, anchor: str) -> int | None:
        """The row that has an anchor, if only one does."""
        return rows[0] if len(rows := self._rows_of(anchor)) == 1 else None
