"""Merging two versions of a journal, entry by entry."""

import re
from collections import Counter
from itertools import pairwise

from memtool.git.merge_lines import Keep, merge_lines
from memtool.notes.blocks import find_blocks
from memtool.notes.parse import find_entries


def merge_journal_bodies(base: str, ours: str, theirs: str, keep: Keep) -> str:
    (old_top, *old), (my_top, *mine), (other_top, *other) = (
        _journal_parts(base),
        _journal_parts(ours),
        _journal_parts(theirs),
    )
    (my_versions, my_new), (other_versions, other_new) = _match_entries(old, mine), _match_entries(old, other)
    entries = [
        _merge_journal_entry(*texts, keep) for texts in zip(old, my_versions, other_versions, strict=True)
    ]
    entries += my_new + list((Counter(other_new) - Counter(my_new)).elements())
    entries.sort(key=lambda entry: [int(number) for number in re.findall(r"\d+", entry)[:2]])
    return "\n".join(filter(None, [merge_lines(old_top, my_top, other_top, keep), *entries]))


def _journal_parts(body: str) -> list[str]:
    """What comes before the first entry, then the entries, each without its trailing blank lines."""
    lines = body.split("\n")
    starts = [entry.start for entry in find_entries(lines, find_blocks(body.replace("\r", " ")))]
    parts = ("\n".join(lines[start:end]).rstrip("\n") for start, end in pairwise([0, *starts, len(lines)]))
    return [part and part + "\n" for part in parts]


def _heading(entry: str) -> str:
    return entry.partition("\n")[0]


def _match_entries(base: list[str], side: list[str]) -> tuple[list[str], list[str]]:
    """What became of each entry of the base ("" if it is gone), and the entries that are new."""
    versions, new = [""] * len(base), list(side)
    for likeness in (str, _heading):  # two entries may share a heading, so unchanged ones pair off first
        waiting: dict[str, list[int]] = {}
        for position, entry in enumerate(base):
            if not versions[position]:
                waiting.setdefault(likeness(entry), []).append(position)
        unmatched = []
        for entry in new:
            if positions := waiting.get(likeness(entry)):
                versions[positions.pop(0)] = entry
            else:
                unmatched.append(entry)
        new = unmatched
    return versions, new


def _merge_journal_entry(base: str, ours: str, theirs: str, keep: Keep) -> str:
    if bool(ours) == bool(theirs) or base in (ours, theirs):
        return merge_lines(base, ours, theirs, keep)
    return {"ours": ours, "theirs": theirs, "both": ours or theirs}[keep]
