"""Merging two versions of a note's frontmatter, key by key."""

import json
import re
from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import yaml

from memtool.git.merge_lines import Keep, changed, merge_lines, split_lines
from memtool.notes.dates import parse_date
from memtool.notes.header import HeaderError, parse

_Loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_LISTS = ("tags", "aliases")  # lists even when written as a single value
_DATES = {"created": min, "updated": max, "modified": max}


def merge_headers(base: str, ours: str, theirs: str, keep: Keep) -> str | None:
    """By key, or else by line. A valid header never becomes a broken one: None if both cannot be kept."""
    if ours == theirs or base in (ours, theirs):
        return changed(base, ours, theirs)
    header = _merge_by_key(base, ours, theirs, keep)
    if header is None:
        header = merge_lines(base, ours, theirs, keep)
    if not _is_valid_header(header) and (_is_valid_header(ours) or _is_valid_header(theirs)):
        return {"ours": ours, "theirs": theirs}.get(keep)
    return header


def _is_valid_header(header: str) -> bool:
    """Whether a header is a mapping without repeated keys."""
    try:
        fields = parse(header)
    except HeaderError:
        return False
    return not fields or len(fields) == len(getattr(_compose(header), "value", ()))


def _merge_by_key(base: str, ours: str, theirs: str, keep: Keep) -> str | None:
    """None if one of them cannot be taken apart by key."""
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
