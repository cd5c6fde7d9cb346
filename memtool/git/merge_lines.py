"""Merging two versions of a text, line by line.

It differs from git's in two ways that suit prose: edits to neighbouring lines do not clash, and nor do
two additions at one place.
"""

from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from typing import Literal, NamedTuple, TypeVar

# What to keep where the sides clash. A merge is clean when "ours" and "theirs" come out the same.
Keep = Literal["ours", "theirs", "both"]
T = TypeVar("T")


def changed(base: T, ours: T, theirs: T) -> T:
    """Whichever side made a change; ours if both did."""
    return theirs if ours == base else ours


def split_lines(text: str) -> list[str]:
    """Lines that each end in a newline. `str.splitlines` would also cut at form feeds and the like."""
    return [line + "\n" for line in text.removesuffix("\n").split("\n")] if text else []


class _Hunk(NamedTuple):
    start: int
    end: int
    lines: list[str]
    ours: bool


def contains(longer: Sequence[str], shorter: Sequence[str]) -> bool:
    """Whether `longer` has every line of `shorter`, in order."""
    remaining = iter(longer)
    return all(line in remaining for line in shorter)


def merge_lines(base: str, ours: str, theirs: str, keep: Keep) -> str:
    if ours == theirs or base in (ours, theirs):
        return changed(base, ours, theirs)
    old = split_lines(base)
    hunks = [*_hunks(old, split_lines(ours), ours=True), *_hunks(old, split_lines(theirs), ours=False)]
    merged: list[str] = []
    position = 0
    for group in _overlapping(hunks):
        start, end = group[0].start, max(hunk.end for hunk in group)
        mine, other = (
            _applied(old, start, end, [h for h in group if h.ours == side]) for side in (True, False)
        )
        merged += old[position:start] + _settle_overlap(old[start:end], mine, other, keep)
        position = end
    return "".join(merged + old[position:])


def join_both(ours: str, theirs: str) -> str:
    """Two versions with no common base: shared lines once, and where they differ ours and then theirs."""
    mine, other = split_lines(ours), split_lines(theirs)
    for hunk in reversed(list(_hunks(mine, other, ours=False))):
        mine[hunk.end : hunk.end] = hunk.lines
    return "".join(mine)


def _hunks(old: list[str], new: list[str], *, ours: bool) -> Iterator[_Hunk]:
    most = min(len(old), len(new))
    head = next((i for i in range(most) if old[i] != new[i]), most)
    tail = next((i for i in range(most - head) if old[-1 - i] != new[-1 - i]), most - head)
    old, new = old[head : len(old) - tail], new[head : len(new) - tail]
    for tag, start, end, first, last in SequenceMatcher(None, old, new).get_opcodes():
        if tag != "equal":
            yield _Hunk(head + start, head + end, new[first:last], ours)


def _overlapping(hunks: list[_Hunk]) -> list[list[_Hunk]]:
    groups: list[list[_Hunk]] = []
    start = end = -1
    for hunk in sorted(hunks, key=lambda hunk: (hunk.start, hunk.end)):
        if hunk.start < end or start == end == hunk.start == hunk.end:
            groups[-1].append(hunk)
            end = max(end, hunk.end)
        else:
            groups.append([hunk])
            start, end = hunk.start, hunk.end
    return groups


def _applied(old: list[str], start: int, end: int, hunks: list[_Hunk]) -> list[str]:
    lines: list[str] = []
    for hunk in hunks:
        lines += old[start : hunk.start] + hunk.lines
        start = hunk.end
    return lines + old[start:end]


def _settle_overlap(base: list[str], ours: list[str], theirs: list[str], keep: Keep) -> list[str]:
    if ours == theirs or base in (ours, theirs):
        return changed(base, ours, theirs)
    shorter, longer = sorted((ours, theirs), key=len)
    same_edit_and_more = any(line.strip() and line not in base for line in shorter)
    if contains(longer, shorter) and (not base or (same_edit_and_more and set(base).isdisjoint(longer))):
        return longer
    if not base or keep == "both":
        return ours + theirs
    return ours if keep == "ours" else theirs
