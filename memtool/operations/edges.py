"""Typed edges: which keys there are, what each may join, and adding and removing them in a note's bytes."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from memtool.errors import MemtoolError, UsageError
from memtool.notes import header
from memtool.notes.edits import edit
from memtool.notes.links import find_links
from memtool.notes.names import Files
from memtool.notes.note import Link
from memtool.operations.lookup import wikilink
from memtool.text import read_text

KINDS = ("note", "rule", "concept", "asset", "basis", "skill", "action")
_COUNTS_AS = {"preference": "rule", "correction": "basis"}


@dataclass(frozen=True)
class Edge:
    source: str
    target: str
    key: str  # empty for a link in the body


@dataclass(frozen=True)
class Ends:
    sources: tuple[str, ...] = KINDS
    targets: tuple[str, ...] = KINDS


EDGES = {
    "describes": Ends(("note", "rule"), ("concept", "asset")),
    "based_on": Ends(("note", "rule"), ("basis",)),
    "applies_to": Ends(("rule", "skill"), ("concept", "asset")),
    "requires": Ends(("action", "skill"), ("asset", "rule", "concept")),
    "produced": Ends(("action",), ("asset", "basis")),
    "next": Ends(("skill", "action"), ("skill", "action")),
    "uses": Ends(("action", "skill", "concept", "asset"), ("concept", "asset")),
    "contains": Ends(("concept", "asset"), ("concept", "asset")),
    "causes": Ends(("action", "basis"), ("basis",)),
    "related": Ends(),
    "supersedes": Ends(),
}


def kind_of(type_: str) -> str:
    """The kind that a note's type counts as. Any type that the table does not know is a note."""
    return type_ if type_ in KINDS else _COUNTS_AS.get(type_, "note")


def edge_key(name: str) -> str:
    """The key that `based_on`, `BASED_ON`, `based-on` or `BasedOn` means."""
    letters = re.sub(r"[\s_-]", "", name).lower().replace("relatedto", "related")
    for key in EDGES:
        if key.replace("_", "") == letters:
            return key
    raise UsageError(f"there is no edge type {name!r}; choose one of {', '.join(EDGES)}")


def allowed(source_type: str, target_type: str) -> list[str]:
    source, target = kind_of(source_type), kind_of(target_type)
    return [key for key, ends in EDGES.items() if source in ends.sources and target in ends.targets]


def objection(key: str, source_type: str, target_type: str) -> str | None:
    """Why an edge breaks the table, and what would be allowed; None if it is fine."""
    if key not in EDGES or key in (fitting := allowed(source_type, target_type)):
        return None
    ends = EDGES[key]
    source, target = (type_ or "note" for type_ in (source_type, target_type))
    turned = "; it would fit the other way round" if key in allowed(target_type, source_type) else ""
    return (
        f"{key} goes from {' or '.join(ends.sources)} to {' or '.join(ends.targets)}, not from {source} "
        f"to {target}{turned}. From {source} to {target} these are allowed: {', '.join(fitting)}"
    )


def with_edge(data: bytes, path: str, key: str, target: str, files: Files) -> bytes:
    """The note with an edge to the path `target`, unless it has that already in any spelling."""
    items = _items(data, path, key)
    if any(files.resolve(found.link, path) == [target] for item in items for found in find_links(item)):
        return data
    return edit(data, path, assign={key: [*items, wikilink(files, target)]})


def without_edges(data: bytes, path: str, key: str, is_unwanted: Callable[[Link], bool]) -> bytes:
    """The note without some of a key's links, and without the key if they were all that it held."""
    items, kept = _items(data, path, key), []
    for item in items:
        unwanted = [is_unwanted(found.link) for found in find_links(item)]
        if any(unwanted) and not all(unwanted):
            raise MemtoolError(f"{path}: one item of {key} holds several links; edit it by hand")
        kept += [] if any(unwanted) else [item]
    if kept == items:
        return data
    return edit(data, path, assign={key: kept}) if kept else edit(data, path, unset=[key])


def _items(data: bytes, path: str, key: str) -> list[str]:
    """A key's values as a list of text."""
    try:
        fields = header.read(read_text(data))
    except header.HeaderError as error:
        raise MemtoolError(f"{path}:{error.line}: {error}; nothing was changed") from None
    value = fields.get(key, next((fields[name] for name in fields if name.lower() == key), []))
    items = []
    for item in value if isinstance(value, list) else [value]:
        if isinstance(item, list):  # YAML reads an unquoted [[link]] as a list in a list
            words = item[0] if item and isinstance(item[0], list) else item
            item = f"[[{', '.join(map(str, words))}]]"
        if not isinstance(item, str):
            raise MemtoolError(f"{path}: {key} is not a list of links; nothing was changed")
        items += [] if item in ("", "null", "~") else [item]
    return items
