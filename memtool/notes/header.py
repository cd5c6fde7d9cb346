"""Frontmatter: finding it, reading it with scalars as typed, and changing one key's lines.

python-frontmatter's handler finds and loads the header. Its `loads` and `dumps` are not used: the first drops
text without a word, and the second rewrites every line.
"""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from typing import Any

import yaml
from frontmatter.default_handlers import YAMLHandler

from memtool.errors import MemtoolError
from memtool.notes.dates import stamp
from memtool.text import plain

LARGEST_HEADER = 256 * 1024
_DEEPEST = 20
_LOADER: Any = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_OPENING = re.compile(r"\A(?:[ \t\r\n]*[\r\n])?---[ \t]*(?:\r\n|\r|\n)")
_CLOSING = r"(?<=[\r\n])(?:---|\.\.\.)[ \t]*(?:\r\n|\r|\n|\Z)"
# The stock boundary swallows the blank lines after a rule, and knows neither CR line endings nor `...`.
_HANDLER = YAMLHandler(fm_boundary=re.compile(f"{_OPENING.pattern}|{_CLOSING}"))
_KEY_LINE = re.compile(r"""(?:[ \t]*(?:#.*)?\n)*[ \t]*(?:[\w"'][\w "'.-]{0,60}:(?:\s|$)|\{\s*")""")
# However broken the rest is, a header with such a line must not be taken for text that agents may read.
_HIDING_LINE = r"(?im)^[ \t]*(?:private|lifecycle)[ \t]*[:=]"
_PRIVATE_KEY = re.compile(r"""(?im)^["']?private["']?[ \t]*:""")
_PLAIN = re.compile(r"[^\W_][\w ./@+()'?!&%=~:-]*(?<![ :])")
_DATE = re.compile(r"\d{4}-\d\d-\d\d(?:T\d\d:\d\d:\d\d(?:Z|[-+]\d\d:\d\d)?)?")
_NEWLINE = re.compile(r"\r\n|\r|\n")


class HeaderError(MemtoolError):
    def __init__(self, cause: str, line: int = 1) -> None:
        super().__init__(cause)
        self.line = line


@dataclass(frozen=True)
class Parts:
    """A note's text in four pieces that join to the whole. Without frontmatter, all of it is the body."""

    opening: str
    header: str
    closing: str
    body: str

    @property
    def head(self) -> str:
        return self.opening + self.header + self.closing


def newline(text: str) -> str:
    return found[0] if (found := _NEWLINE.search(text)) else "\n"


def split(text: str) -> Parts:
    """Cut off the frontmatter. Prose between two `---` rules is not frontmatter."""
    if opening := _OPENING.match(text):
        with suppress(ValueError):  # it is never closed
            header, body = _HANDLER.split(text)
            if (
                _KEY_LINE.match(lines := plain(header))
                or re.search(_HIDING_LINE, lines)
                or _is_mapping(lines)
            ):
                closing = text[opening.end() + len(header) : len(text) - len(body)]
                return Parts(opening[0], header, closing, body)
    return Parts("", "", "", text)


def _is_mapping(header: str) -> bool:
    try:
        # Only comments would read as an empty mapping, but after a blank line they are headings.
        return bool(parse(header)) or not header.strip() or header.startswith("#")
    except HeaderError:
        return False


def read(text: str) -> dict[str, Any]:
    """A note's frontmatter. Raises HeaderError, with the line in the note, when it is broken."""
    return read_parts(split(text))


def read_parts(parts: Parts) -> dict[str, Any]:
    if not parts.opening and (opening := _OPENING.match(parts.body)):
        following = plain(parts.body[opening.end() : opening.end() + 200])
        if not following.startswith("\n") and _KEY_LINE.match(following):
            raise HeaderError("the frontmatter is never closed with ---")
    try:
        return parse(parts.header)
    except HeaderError as error:
        raise HeaderError(str(error), error.line + plain(parts.opening).count("\n")) from None


def parse(header: str) -> dict[str, Any]:
    """The YAML between the rules. Every scalar stays text, so `no`, `1.10` and `12:30` keep their form."""
    if not header:
        return {}
    header = plain(header)
    if len(header.encode()) > LARGEST_HEADER:
        raise HeaderError("the frontmatter is over the limit of 256 KB")
    try:
        if "*" in header or len(header) > 200:
            _refuse_explosions(header)
        fields = _HANDLER.load(header, Loader=_LOADER)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        cause = getattr(error, "problem", None) or getattr(error, "reason", "unreadable")
        line = min(mark.line + 1, header.count("\n")) if mark else 1
        raise HeaderError(f"the frontmatter is not valid YAML: {cause}", line) from None
    if fields is None:
        return {}
    if not isinstance(fields, dict):
        raise HeaderError("the frontmatter is not a set of `key: value` lines")
    if repeated := list(_PRIVATE_KEY.finditer(header))[1:]:  # YAML takes the last, which may be empty
        raise HeaderError(
            "the frontmatter has `private` twice", header.count("\n", 0, repeated[0].start()) + 1
        )
    return fields


def _refuse_explosions(header: str) -> None:
    """A few hundred bytes of aliases expand to gigabytes, and deep nesting overflows the stack."""
    depth = 0
    for event in yaml.parse(header, Loader=_LOADER):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if isinstance(event, yaml.AliasEvent) or depth > _DEEPEST:
            cause = "is nested too deeply" if depth > _DEEPEST else "uses a YAML alias (*); quote the value"
            raise HeaderError(f"the frontmatter {cause}", getattr(event.start_mark, "line", 0) + 1)


def as_read(value: object) -> Any:
    """What `parse` returns for a value once it is written."""
    if isinstance(value, Mapping):
        return {plain(str(key)): as_read(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [as_read(item) for item in value]
    if isinstance(value, bool):
        return str(value).lower()
    return stamp(value) if isinstance(value, datetime) else "" if value is None else plain(str(value))


def render(value: object) -> str:
    """A value as one line of YAML. Text that another reader would take for something else is quoted."""
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{render(str(key))}: {render(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(render(item) for item in value) + "]"
    text: str = as_read(value)
    if isinstance(value, bool | int | float) or _DATE.fullmatch(text) or _is_plain(text):
        return text
    quoted = json.dumps(text, ensure_ascii=False)
    return re.sub("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]", lambda odd: f"\\u{ord(odd[0]):04x}", quoted)


@lru_cache(1024)
def _is_plain(text: str) -> bool:
    if not _PLAIN.fullmatch(text) or re.search(r": |\?|:\W", text.replace("://", "")):
        return False
    tag = yaml.resolver.Resolver().resolve(yaml.ScalarNode, text, (True, False))  # type: ignore[no-untyped-call]
    return str(tag).endswith(":str")


def set_key(text: str, key: str, value: object) -> str:
    """The note with a key set, in place if it is there in any letter case, else as the last line."""
    return _splice(text, key, value, remove=False)


def unset_key(text: str, key: str) -> str:
    return _splice(text, key, None, remove=True)


def _splice(text: str, key: str, value: object, *, remove: bool) -> str:
    fields, parts, end = read(text), split(text), newline(text)
    if key not in fields:
        key = next((name for name in fields if name.lower() == key.lower()), key)
    expected = {name: item for name, item in fields.items() if name != key}
    if not remove:
        expected[key] = as_read(value)
    if expected == fields:
        return text
    try:
        header = _spliced(parts.header, key, value, remove, end)
        if remove and not header and not _OPENING.match(parts.body):
            return parts.body
        result = (parts.opening or f"---{end}") + header + (parts.closing or f"---{end}") + parts.body
        if read(result) == expected and split(result).body == parts.body:
            return result
    except (HeaderError, yaml.YAMLError):
        pass
    raise HeaderError(f"{key!r} cannot be changed without disturbing the frontmatter; edit it by hand")


def _spliced(header: str, key: str, value: object, remove: bool, end: str) -> str:
    # The pure-Python loader's marks count characters. It refuses surrogates, so each becomes a `?`.
    root = yaml.compose(re.sub("[\ud800-\udfff]", "?", header), Loader=yaml.BaseLoader)
    pairs = root.value if root else []
    for name, old in pairs:
        if name.value != key:
            continue
        start, stop = name.start_mark.index, max(_end(header, old), name.end_mark.index + 1)
        if remove:
            rest = _NEWLINE.search(header, stop)
            return header[: start - name.start_mark.column] + header[rest.end() if rest else len(header) :]
        written = " " + render(value)
        is_block_list = isinstance(old, yaml.SequenceNode) and not old.flow_style
        if is_block_list and value and isinstance(value, list | tuple):
            return _relisted(header, name, old, value, end)
        return header[: name.end_mark.index] + ":" + written + header[stop:]
    indent = " " * pairs[0][0].start_mark.column if pairs else ""
    return f"{header}{indent}{render(key)}: {render(value)}{end}"


def _relisted(header: str, name: Any, old: Any, value: Any, end: str) -> str:
    """A block list rewritten so that the items that stay keep their lines, quotes and comments."""
    lines: dict[str, str] = {}
    position = start = _line_end(header, name.end_mark.index)
    for item in old.value:
        stop = _line_end(header, _end(header, item))
        if isinstance(item, yaml.ScalarNode):
            lines.setdefault(item.value, header[position:stop])
        position = stop
    written = []
    for item in value:
        kept = lines.get(text) if isinstance(text := as_read(item), str) else None
        written.append(kept or f"{' ' * old.start_mark.column}- {render(item)}{end}")
    return header[:start] + "".join(written) + header[position:]


def _line_end(header: str, index: int) -> int:
    return found.end() if (found := _NEWLINE.search(header, index)) else len(header)


def _end(header: str, node: Any) -> int:
    """Where a value's own text ends: a block's end mark lies beyond the comments that follow it."""
    while isinstance(node, yaml.CollectionNode) and not node.flow_style:
        node = node.value[-1][1] if isinstance(node, yaml.MappingNode) else node.value[-1]
    end: int = node.end_mark.index
    while header[end - 1 : end].isspace():
        end -= 1
    return end
