"""Merging two versions of one file, by what kind of file it is."""

import json
import re
from collections.abc import Callable, MutableMapping
from dataclasses import dataclass
from typing import Any

from memtool.git.merge_headers import merge_headers
from memtool.git.merge_journals import merge_journal_bodies
from memtool.git.merge_lines import Keep, changed, contains, join_both, merge_lines, split_lines
from memtool.notes.header import split
from memtool.notes.note import LARGEST_NOTE
from memtool.notes.parse import journal_day
from memtool.text import EncodingError, decode, is_binary

# Base (None if both sides made the file), ours, theirs: text with LF endings. None declines.
_Merger = Callable[[str | None, str, str, Keep], str | None]


@dataclass(frozen=True)
class Merged:
    """Both hold every change that could be merged. Where the sides clash, `data` has ours, `other` theirs."""

    data: bytes
    other: bytes | None = None


def merge(name: str, base: bytes | None, ours: bytes, theirs: bytes) -> Merged:
    if ours == theirs or base in (ours, theirs):
        return Merged(theirs if ours == base else ours)
    mine, other = (_merge_keeping(name, base, ours, theirs, keep) for keep in ("ours", "theirs"))
    if mine is None or other is None:
        return Merged(ours, theirs)
    return Merged(mine, None if other == mine else other)


def merge_both(name: str, base: bytes | None, ours: bytes, theirs: bytes) -> bytes | None:
    """One file with every text, the clashing lines one after the other. None if it cannot be joined."""
    return _merge_keeping(name, base, ours, theirs, "both")


def _merge_keeping(name: str, base: bytes | None, ours: bytes, theirs: bytes, keep: Keep) -> bytes | None:
    merger = next((merger for pattern, merger in _MERGERS if re.search(pattern, name)), None)
    merger = _merge_journal if journal_day(name) else merger
    if merger is None or max(len(ours), len(theirs)) > LARGEST_NOTE:
        return None
    texts, styles = zip(
        *(decode(data) for data in (ours if base is None else base, ours, theirs)), strict=True
    )
    if any(map(is_binary, texts)):
        return None
    endings = [_line_ending(text) for text in texts]
    plain = [text.replace("\r\n", "\n").replace(end, "\n") for text, end in zip(texts, endings, strict=True)]
    old, mine, other = ("".join(split_lines(text)) for text in plain)
    merged = merger(None if base is None else old, mine, other, keep)
    if merged is None:
        return None
    if not changed(*(text.endswith("\n") for text in plain)):
        merged = merged.removesuffix("\n")
    merged = merged.replace("\n", changed(*endings))
    same_style = (styles[0].codec, styles[0].mark) == (styles[1].codec, styles[1].mark)
    try:
        data: bytes = styles[2 if same_style else 1].encode(merged)
    except EncodingError:
        return None
    return data


def _line_ending(text: str) -> str:
    both = text.count("\r\n")
    counts = {"\n": text.count("\n") - both, "\r\n": both, "\r": text.count("\r") - both}
    return max(counts, key=counts.__getitem__)


def _merge_note(base: str | None, ours: str, theirs: str, keep: Keep) -> str | None:
    if base is None:  # two new notes of one name are one note only if one is the other with additions
        bodies = sorted((split_lines(_split(text)[1]) for text in (ours, theirs)), key=len)
        if not contains(bodies[1], bodies[0]):
            if keep != "both":
                return None
            return _merge_parts("", ours, theirs, keep, lambda _, mine, other, __: join_both(mine, other))
    return _merge_parts(base or "", ours, theirs, keep, merge_lines)


def _merge_journal(base: str | None, ours: str, theirs: str, keep: Keep) -> str | None:
    return _merge_parts(base or "", ours, theirs, keep, merge_journal_bodies)


def _merge_parts(
    base: str, ours: str, theirs: str, keep: Keep, merge_bodies: Callable[[str, str, str, Keep], str]
) -> str | None:
    found, bodies = zip(*map(_split, (base, ours, theirs)), strict=True)
    body = merge_bodies(bodies[0], bodies[1], bodies[2], keep)
    old, mine, other = (header or "" for header in found)
    header = merge_headers(old, mine, other, keep)
    if header is None:
        return None
    return f"---\n{header}---\n{body}" if header or changed(*found) is not None else body


def _split(text: str) -> tuple[str | None, str]:
    """A note's frontmatter, if it has any, and its body."""
    parts = split(text)
    return parts.header if parts.opening else None, parts.body


def _merge_text(base: str | None, ours: str, theirs: str, keep: Keep) -> str | None:
    return None if base is None and keep != "both" else merge_lines(base or "", ours, theirs, keep)


def _merge_records(base: str | None, ours: str, theirs: str, keep: Keep) -> str:
    """A file whose lines each stand alone, so that two of them never clash."""
    return join_both(ours, theirs) if base is None else merge_lines(base, ours, theirs, "both")


def _merge_toml(base: str | None, ours: str, theirs: str, keep: Keep) -> str | None:
    import tomllib

    import tomlkit

    try:
        document = tomlkit.parse(ours)
        _merge_table(document, *map(tomllib.loads, (base or "", ours, theirs)), keep=keep)
        merged = tomlkit.dumps(document)
    except (ValueError, RecursionError):
        return None
    comments = [line for line in split_lines(theirs) if line.startswith("#")]
    return merged + "".join(line for line in comments if line not in merged and line not in (base or ""))


def _merge_json(base: str | None, ours: str, theirs: str, keep: Keep) -> str | None:
    try:
        tables = [json.loads(text) for text in (ours, base or "{}", ours, theirs)]
    except (ValueError, RecursionError):
        return None
    if not all(isinstance(table, dict) for table in tables):
        return None
    _merge_table(*tables, keep=keep)
    return json.dumps(tables[0], indent=2, ensure_ascii=False) + "\n"


def _merge_table(target: MutableMapping[str, Any], *tables: Any, keep: Keep) -> None:
    """Bring their changes into `target`, which starts as ours. The tables are base, ours and theirs."""
    for key in {**tables[0], **tables[2]}:
        old, mine, other = (table.get(key) for table in tables)
        if other in (old, mine):
            continue
        if isinstance(mine, dict) and isinstance(other, dict):
            _merge_table(target[key], old if isinstance(old, dict) else {}, mine, other, keep=keep)
        elif isinstance(mine, list) and isinstance(other, list):
            was = old if isinstance(old, list) else []
            kept = [item for item in mine if item in other or item not in was]
            target[key] = kept + [item for item in other if item not in mine and item not in was]
        elif mine == old or keep == "theirs":
            if other is None:
                del target[key]
            else:
                target[key] = other


# Anything else is an attachment, and two versions of one are both kept whole.
_MERGERS: tuple[tuple[str, _Merger], ...] = (
    (r"(?i)\.(?:md|markdown)$", _merge_note),
    (r"(?i)\.txt$", _merge_text),
    (r"(?:\.jsonl|(?:^|/)\.git(?:ignore|attributes))$", _merge_records),
    (r"(?:^|/)(?:memtool|\.memtool/.*)\.toml$", _merge_toml),
    (r"(?:^|/)\.memtool/.*\.json$", _merge_json),
)
