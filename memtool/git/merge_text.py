"""Merging two versions of one file, by what kind of file it is.

It differs from git's in two ways that suit prose: edits to neighbouring lines do not clash, and nor do
two additions at one place.
"""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, MutableMapping, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import pairwise
from typing import Any, Literal, NamedTuple, TypeVar

import yaml

from memtool.notes.blocks import find_blocks
from memtool.notes.dates import parse_date
from memtool.notes.header import HeaderError, parse, split
from memtool.notes.note import LARGEST_NOTE
from memtool.notes.parse import find_entries, journal_day
from memtool.text import EncodingError, decode, is_binary

# What to keep where the sides clash. A merge is clean when "ours" and "theirs" come out the same.
Keep = Literal["ours", "theirs", "both"]
T = TypeVar("T")
# Base (None if both sides made the file), ours, theirs: text with LF endings. None declines.
_Merger = Callable[[str | None, str, str, Keep], str | None]
_Loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_LISTS = ("tags", "aliases")  # lists even when written as a single value
_DATES = {"created": min, "updated": max, "modified": max}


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


def changed(base: T, ours: T, theirs: T) -> T:
    """Whichever side made a change; ours if both did."""
    return theirs if ours == base else ours


def split_lines(text: str) -> list[str]:
    """Lines that each end in a newline. `str.splitlines` would also cut at form feeds and the like."""
    return [line + "\n" for line in text.removesuffix("\n").split("\n")] if text else []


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
        if not _contains(bodies[1], bodies[0]):
            if keep != "both":
                return None
            return _merge_parts("", ours, theirs, keep, lambda _, mine, other, __: _join_both(mine, other))
    return _merge_parts(base or "", ours, theirs, keep, _merge_lines)


def _merge_journal(base: str | None, ours: str, theirs: str, keep: Keep) -> str | None:
    return _merge_parts(base or "", ours, theirs, keep, _merge_journal_bodies)


def _merge_parts(
    base: str, ours: str, theirs: str, keep: Keep, merge_bodies: Callable[[str, str, str, Keep], str]
) -> str | None:
    found, bodies = zip(*map(_split, (base, ours, theirs)), strict=True)
    body = merge_bodies(bodies[0], bodies[1], bodies[2], keep)
    old, mine, other = (header or "" for header in found)
    if mine == other or old in (mine, other):
        header: str | None = changed(old, mine, other)
    else:
        header = _merge_headers(old, mine, other, keep)
        if header is None:
            header = _merge_lines(old, mine, other, keep)
        if not _is_valid_header(header) and (_is_valid_header(mine) or _is_valid_header(other)):
            header = {"ours": mine, "theirs": other}.get(keep)
    if header is None:
        return None
    return f"---\n{header}---\n{body}" if header or changed(*found) is not None else body


def _split(text: str) -> tuple[str | None, str]:
    """A note's frontmatter, if it has any, and its body."""
    parts = split(text)
    return parts.header if parts.opening else None, parts.body


def _merge_text(base: str | None, ours: str, theirs: str, keep: Keep) -> str | None:
    return None if base is None and keep != "both" else _merge_lines(base or "", ours, theirs, keep)


def _merge_records(base: str | None, ours: str, theirs: str, keep: Keep) -> str:
    """A file whose lines each stand alone, so that two of them never clash."""
    return _join_both(ours, theirs) if base is None else _merge_lines(base, ours, theirs, "both")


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


# Lines


class _Hunk(NamedTuple):
    start: int
    end: int
    lines: list[str]
    ours: bool


def _contains(longer: Sequence[str], shorter: Sequence[str]) -> bool:
    """Whether `longer` has every line of `shorter`, in order."""
    remaining = iter(longer)
    return all(line in remaining for line in shorter)


def _merge_lines(base: str, ours: str, theirs: str, keep: Keep) -> str:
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


def _join_both(ours: str, theirs: str) -> str:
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
    if _contains(longer, shorter) and (not base or (same_edit_and_more and set(base).isdisjoint(longer))):
        return longer
    if not base or keep == "both":
        return ours + theirs
    return ours if keep == "ours" else theirs


# Journals, entry by entry


def _merge_journal_bodies(base: str, ours: str, theirs: str, keep: Keep) -> str:
    """Three bodies, merged."""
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
    return "\n".join(filter(None, [_merge_lines(old_top, my_top, other_top, keep), *entries]))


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
        return _merge_lines(base, ours, theirs, keep)
    return {"ours": ours, "theirs": theirs, "both": ours or theirs}[keep]


# Frontmatter, key by key


def _is_valid_header(header: str) -> bool:
    """Whether a header is a mapping without repeated keys."""
    try:
        fields = parse(header)
    except HeaderError:
        return False
    return not fields or len(fields) == len(getattr(_compose(header), "value", ()))


def _merge_headers(base: str, ours: str, theirs: str, keep: Keep) -> str | None:
    """The merged header, or None if one of them cannot be taken apart by key."""
    if ours == theirs or base in (ours, theirs):
        return changed(base, ours, theirs)
    old, mine, other = _header_entries(base) or {}, _header_entries(ours), _header_entries(theirs)
    if mine is None or other is None:
        return None
    merged = (
        _merge_header_key(key, old.get(key, ""), mine.get(key, ""), other.get(key, ""), keep)
        for key in _order(mine, other)
    )
    return "".join(merged)


def _compose(text: str) -> Any:
    """The YAML's nodes, which know where they are in the text. None if it is broken or over a limit."""
    try:
        parse(text)
        return yaml.compose(text, _Loader)
    except (HeaderError, yaml.YAMLError, UnicodeError):
        return None


def _header_entries(header: str) -> dict[str, str] | None:
    """Each key's lines. A comment between keys is an entry of its own, under its own text."""
    root = _compose(header)
    if (
        not _is_valid_header(header)
        or (root and root.flow_style)
        or re.search("[\r\x85\u2028\u2029]", header)
    ):
        return None
    keys = [key for key, _ in root.value] if root else []
    if any(key.start_mark.column for key in keys):
        return None
    lines = split_lines(header)
    starts = [("#", 0), *((str(key.value), key.start_mark.line) for key in keys), ("", len(lines))]
    entries: dict[str, str] = {}
    for (name, start), (_, end) in pairwise(starts):
        last = end
        while last > start and (lines[last - 1].startswith("#") or not lines[last - 1].strip()):
            last -= 1
        if last > start:
            entries[name] = "".join(lines[start:last])
        for line in lines[last:end]:
            label = line if line.strip() else f"\n{name}"
            entries[label] = entries.get(label, "") + line
    return entries


def _order(ours: Mapping[str, str], theirs: Mapping[str, str]) -> list[str]:
    """Our keys, with each of the others after the key that it follows on their side."""
    following: dict[str | None, list[str]] = {}
    anchor = None
    for key in theirs:
        if key in ours:
            anchor = key
        else:
            following.setdefault(anchor, []).append(key)
    return following.get(None, []) + [key for own in ours for key in (own, *following.get(own, []))]


def _node(entry: str) -> Any:
    root = _compose(entry)
    return root.value[0][1] if isinstance(root, yaml.MappingNode) else None


def _value(entry: str) -> object:
    """What an entry says, whatever its quoting and layout."""
    node = _node(entry)
    if node is None:
        return entry
    spans = [(n.start_mark.index, n.end_mark.index) for n in _items(node) or [node]]
    for start, end in reversed(spans):
        entry = entry[:start] + entry[end:]
    return _plain(node), tuple(re.findall(r"(?<!\S)#.*", entry))


def _plain(node: Any) -> object:
    if isinstance(node, yaml.MappingNode):
        return tuple((_plain(key), _plain(value)) for key, value in node.value)
    return tuple(map(_plain, node.value)) if isinstance(node, yaml.SequenceNode) else node.value


def _items(node: Any) -> list[Any]:
    return list(node.value) if isinstance(node, yaml.SequenceNode) else []


def _merge_header_key(key: str, base: str, ours: str, theirs: str, keep: Keep) -> str:
    if ours == theirs or base in (ours, theirs):
        return changed(base, ours, theirs)
    old, mine, other = _value(base), _value(ours), _value(theirs)
    if mine == other or old in (mine, other):
        return theirs if mine == old else ours
    if key.lower() == "approved":  # a hash of one side's text: never made here, and a withdrawal wins
        return ours if theirs else ""
    nodes = [_node(ours), _node(theirs)]
    if key.lower() in _DATES:
        moments = [parse_date(node.value) if node else None for node in nodes]
        if moments[0] and moments[1]:
            return ours if _DATES[key.lower()](moments[0], moments[1]) == moments[0] else theirs
    listed = key.lower() in _LISTS or any(isinstance(node, yaml.SequenceNode) for node in nodes)
    if listed and (merged := _merge_list(key, base, ours, theirs)) is not None:
        return merged
    if keep == "both" and theirs:  # a key cannot be there twice
        return ours + "".join(f"# {line}" for line in split_lines(theirs)) if ours else theirs
    return theirs if keep == "theirs" else ours


def _members(key: str, entry: str) -> dict[object, str] | None:
    """A list's values, each with the text that spells it."""
    node = _node(entry)
    if isinstance(node, yaml.MappingNode):
        return None
    if isinstance(node, yaml.ScalarNode) and key.lower() in _LISTS:
        return {word: word for part in node.value.split(",") if (word := part.strip())}
    items = [node] if isinstance(node, yaml.ScalarNode) and node.value else _items(node)
    return {_plain(item): entry[item.start_mark.index : item.end_mark.index].rstrip() for item in items}


def _merge_list(key: str, base: str, ours: str, theirs: str) -> str | None:
    """Lists as sets: what either side added is added, and what either removed is removed."""
    old, mine, other = _members(key, base) or {}, _members(key, ours), _members(key, theirs)
    if mine is None or other is None:
        return None
    kept = {
        v: text for v, text in (mine | other | mine).items() if v not in old or (v in mine and v in other)
    }
    if not kept and not (ours and theirs):
        return ""
    model = ours or theirs
    name = model[: _compose(model).value[0][0].end_mark.index]
    dash = re.search(r"(?m)^ *- ", model)
    was, *now = (
        value[1] if isinstance(value := _value(entry), tuple) else () for entry in (base, ours, theirs)
    )
    comments = [c for c in dict.fromkeys(now[0] + now[1]) if c not in was or all(c in side for side in now)]
    quoted = [json.dumps(v, ensure_ascii=False) if isinstance(v, str) else text for v, text in kept.items()]
    for texts in (list(kept.values()), quoted):  # what is plain in one style of list may not be in the other
        if dash and texts:
            entry = f"{name}:\n" + "".join(f"{dash[0]}{text}\n" for text in texts)
        else:
            entry = f"{name}: [{', '.join(texts)}]\n"
        if (node := _node(entry)) and _plain(node) == tuple(kept):
            return entry + "".join(f"{comment}\n" for comment in comments)
    return None
