"""Reading a patch: YAML or JSON with `summary`, `nodes` and `edges`. Each fault names its line."""

import difflib
import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import yaml

from memtool.errors import MemtoolError
from memtool.notes.names import fold
from memtool.notes.note import LARGEST_NOTE
from memtool.operations.edges import edge_key
from memtool.text import is_binary, plain

T = TypeVar("T")
_LOADER: Any = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_TOP_KEYS = ("summary", "scope", "nodes", "edges")
_NODE_KEYS = ("id", "type", "title", "summary", "tags", "confidence", "importance", "source")
_EDGE_KEYS = ("from", "to", "type")
_EDGE_SYNONYMS = {"source": "from", "target": "to"}
_FENCED = re.compile(r"\A(\s*)```\w*[ \t]*(\n.*\n)```\s*\Z", re.DOTALL)
_PREFIXED = re.compile(r"([A-Za-z][\w-]*):(\S.*)")
_DEEPEST = 10
_SHOWN_FAULTS = 20


@dataclass(frozen=True, eq=False)  # two items may be alike, and on one line
class PatchNode:
    line: int
    id: str
    type: str  # as given, else from the id's prefix, else empty
    summary: str
    fields: dict[str, Any]  # title, tags and the like


@dataclass(frozen=True, eq=False)
class PatchEdge:
    line: int
    source: str
    target: str
    key: str


@dataclass(frozen=True)
class Patch:
    summary: str
    scope: str | None
    nodes: tuple[PatchNode, ...]
    edges: tuple[PatchEdge, ...]


@dataclass(frozen=True)
class Fault:
    line: int
    message: str
    item: PatchNode | PatchEdge | None = None  # the item that is at fault, if it could be read


class PatchError(MemtoolError):
    def __init__(self, name: str, faults: Sequence[Fault]) -> None:
        self.faults = faults
        found = sorted({(fault.line, fault.message) for fault in faults})
        lines = [f"{name or 'patch'}:{line}: {message}" for line, message in found]
        if len(lines) > _SHOWN_FAULTS:
            lines[_SHOWN_FAULTS:] = [f"and {len(lines) - _SHOWN_FAULTS} more"]
        super().__init__("\n  ".join(["the patch cannot be applied; nothing was changed", *lines]))


class Faults:
    """What is wrong with a patch, gathered so that it can be put right in one go."""

    def __init__(self, name: str) -> None:
        self._name = name
        self.found: list[Fault] = []

    def add(self, line: int, message: str) -> None:
        self.found.append(Fault(line, message))

    @contextmanager
    def at(self, item: PatchNode | PatchEdge, prefix: str = "") -> Iterator[None]:
        """Record an error as a fault of this item, and go on."""
        try:
            yield
        except MemtoolError as error:
            message = f"{prefix}{error}".removesuffix("; nothing was changed")
            self.found.append(Fault(item.line, message, item))

    def raise_any(self) -> None:
        if self.found:
            raise PatchError(self._name, self.found)


def read_patch(text: str, name: str = "", skipped: list[Fault] | None = None) -> Patch:
    """Any fault is an error. With `skipped`, a faulty item is left out, and its first fault is put there."""
    faults = Faults(name)
    root = _compose(_FENCED.sub(r"\1\2", plain(text).removeprefix("\ufeff")), faults)
    faults.raise_any()
    top = _mapping(root, "a patch", _TOP_KEYS, faults)
    lines: dict[str, int] = {}  # of each folded id

    def items(key: str, read: Callable[[Any, Faults], T]) -> Iterator[T]:
        for item in _items(top, key, faults):
            found = read(item, own := Faults(name))
            if not own.found:
                yield found
            elif skipped is None:
                faults.found += own.found
            else:
                skipped.append(own.found[0])

    nodes, edges = tuple(items("nodes", partial(_node, lines))), tuple(items("edges", _edge))
    patch = Patch(_text(top, "summary", faults), _text(top, "scope", faults) or None, nodes, edges)
    if not (nodes or edges or skipped or faults.found):
        faults.add(1, "there are no nodes and no edges")
    faults.raise_any()
    return patch


def split_id(id_: str) -> tuple[str, str]:
    """The type and the name in `note:reuse-node-modules`; no type for an id without a prefix."""
    found = _PREFIXED.fullmatch(id_)
    return (found[1].lower(), found[2]) if found else ("", id_)


def _compose(text: str, faults: Faults) -> Any:
    if len(text) > LARGEST_NOTE or is_binary(text):
        faults.add(1, "a patch is YAML text of at most 10 MB")
        return None
    try:
        depth = 0
        for event in yaml.parse(text, Loader=_LOADER):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if isinstance(event, yaml.AliasEvent) or depth > _DEEPEST:
                faults.add(_line(event), "YAML aliases (*) and deep nesting are not allowed; quote the value")
                return None
        documents = [node for node in yaml.compose_all(text, Loader=_LOADER) if node.value]
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        cause = getattr(error, "problem", None) or getattr(error, "reason", "unreadable")
        faults.add(mark.line + 1 if mark else 1, f"not valid YAML: {cause}{_hint(text, str(cause))}")
        return None
    if len(documents) != 1:
        faults.add(
            _line(documents[1]) if documents else 1,
            "a second document starts" if documents else "it is empty",
        )
    return documents[0] if documents else None


def _hint(text: str, cause: str) -> str:
    if re.search(r"(?m)^ *\t", text):
        return "; indent with spaces, not tabs"
    if re.search(r"(?m)^ *\xa0|^[ \w-]+:\xa0", text):
        return "; replace the no-break spaces with plain ones"
    return "; quote a value that holds a colon" if "mapping values" in cause else ""


def _line(node: Any) -> int:
    return int(node.start_mark.line) + 1


def _mapping(node: Any, what: str, keys: Sequence[str], faults: Faults) -> dict[str, Any]:
    if not isinstance(node, yaml.MappingNode):
        faults.add(_line(node), f"{what} must be a set of `key: value` lines, with {', '.join(keys)}")
        return {}
    found = {}
    for name, value in node.value:
        key = name.value.strip().lower() if isinstance(name.value, str) else "?"
        key = _EDGE_SYNONYMS.get(key, key) if keys is _EDGE_KEYS else key
        if key not in keys:
            close = difflib.get_close_matches(key, keys, 1)
            hint = f"did you mean {close[0]}?" if close else f"it has {', '.join(keys)}"
            faults.add(_line(name), f"{what} has no key {key!r}; {hint}")
        elif key in found:
            faults.add(_line(name), f"{key} is given twice")
        elif value.value and not (value.value in ("null", "Null", "NULL", "~") and not value.style):
            found[key] = value
    return found


def _items(mapping: dict[str, Any], key: str, faults: Faults) -> Iterator[Any]:
    if isinstance(node := mapping.get(key), yaml.SequenceNode):
        yield from node.value
    elif node is not None:
        faults.add(_line(node), f"{key} must be a list, with - before each item")


def _text(mapping: dict[str, Any], key: str, faults: Faults) -> str:
    node = mapping.get(key)
    if node is not None and not isinstance(node, yaml.ScalarNode):
        faults.add(_line(node), f"{key} must be text; put it in quotes")
    return str(node.value).strip() if isinstance(node, yaml.ScalarNode) else ""


def _node(lines: dict[str, int], item: Any, faults: Faults) -> PatchNode:
    given = _mapping(item, "a node", _NODE_KEYS, faults)
    listed = isinstance(given.get("tags"), yaml.SequenceNode)
    tags = [_text({"a tag": tag}, "a tag", faults) for tag in given.pop("tags").value] if listed else None
    fields: dict[str, Any] = {key: text for key in given if (text := _text(given, key, faults))}
    id_, kind, summary = (fields.pop(key, "") for key in ("id", "type", "summary"))
    if not id_ and isinstance(item, yaml.MappingNode):
        faults.add(_line(item), "a node needs an id")
    elif id_ and fold(id_) in lines:
        faults.add(_line(item), f"the id {id_} is used on line {lines[fold(id_)]} too")
    lines.setdefault(fold(id_), _line(item))
    fields |= {"tags": tags} if tags else {}
    kind = unicodedata.normalize("NFKC", kind).lower()
    if kind and not re.fullmatch(r"\w[\w -]*", kind):
        faults.add(_line(item), f"{kind!r} is not a type; write a word such as Note or Concept")
    return PatchNode(_line(item), id_, kind or split_id(id_)[0], summary, fields)


def _edge(item: Any, faults: Faults) -> PatchEdge:
    given = _mapping(item, "an edge", _EDGE_KEYS, faults)
    source, target, kind = (_text(given, key, faults) for key in _EDGE_KEYS)
    if source and target and kind:
        try:
            kind = edge_key(kind)
        except MemtoolError as error:
            faults.add(_line(item), str(error))
    elif isinstance(item, yaml.MappingNode):
        faults.add(_line(item), "an edge needs from, to and type")
    return PatchEdge(_line(item), source, target, kind)
