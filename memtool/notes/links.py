"""Links in text, in every form. Which file one means is in `names.Files`, and which lines in `anchors`.

markdown-it's inline tokens carry no positions, which `move` needs, so links are found by patterns here, and
the browser hands its tokens to `read_wikilink` and `read_address`. Code is masked out first.
"""

import html
import json
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import quote, unquote

from memtool.notes.dialects import MARKDOWN, Dialect
from memtool.notes.names import fold
from memtool.notes.note import Link

# A label may hold single brackets, as in [[kiln|a [b] c]].
_WIKI = r"\[\[(?P<inner>[^\[\]\r\n|]{0,1000}+(?:\|(?:[^\[\]\r\n]|\[[^\[\]\r\n]{0,200}+\]){0,500}+)?)\]\]"
WIKILINK = re.compile(rf"(?P<embed>!?){_WIKI}")
_TITLE = r"""(?:\s{1,9}(?:"[^"\r\n]{0,500}"|'[^\r\n]{0,500}?'|\([^()\r\n]{0,500}\)))?"""
_FORMS = {  # each after a text that it cannot occur without; group 1 is the address
    "[[": ("wiki", re.compile(rf"(?<!\\){_WIKI}")),
    "](": (
        "markdown",
        re.compile(
            r"(?<!\\)\]\([ \t]{0,9}"
            r"(<[^<>\r\n]{1,500}>|(?!\[\[|\(\()(?:[^\s()\\]|\\.|\([^\s()]{0,100}\)){1,500}+)"
            rf"{_TITLE}[ \t]{{0,9}}\)"
        ),
    ),
    "]:": (
        "markdown",
        re.compile(
            r"(?<![^\r\n])[ >]{0,9}\[(?!\^)(?=[^\[\]\r\n]{1,500}\]:)[^\]]+\]:[ \t]*"
            rf"(<[^<>\r\n]{{1,500}}>|(?!\[\[)[^\s<]\S{{0,500}}+){_TITLE}[ \t]*(?![^\r\n])"
        ),
    ),
    "<": (
        "html",
        re.compile(
            r"<(?:a|img|audio|video|source|embed|iframe|object)\s(?:[^<>]{0,1000}?\s)??(?:href|src|data)\s?=\s?"
            r"""("[^"<>]{1,500}"|'[^'<>]{1,500}'|[^\s"'<>]{1,500})[^<>]{0,1000}>""",
            re.IGNORECASE,
        ),
    ),
    "obsidian://": ("uri", re.compile(r"""(obsidian://(?:[^\s<>"'()\[\]]|\([^\s()]{0,100}\)){1,1000})""")),
}
_EXTERNAL = re.compile(r"[a-zA-Z][\w+.-]*:|//|\{\{|\?")
_URI = re.compile(
    r"obsidian://(?:vault/(?P<vault>[^/]+)/|(?:open|adv-uri|advanced-uri)/?\?(?:[^&]*&(?:amp;)?)*?file(?:path)?=)"
    r"(?P<target>(?:(?!%23)[^&#])+)(?:(?:%23|#)(?P<anchor>[^&]*))?"
)
_LABEL = r"\[(?:[^\[\]\r\n]|\[[^\[\]\r\n]{0,500}+\]){0,500}+"
_CANVAS_VALUE = re.compile(r'"(file|background|text|url)"\s*:\s*("(?:[^"\\]|\\.)*+")')
_CONCEALED = "(a private note)"


@dataclass(frozen=True)
class LinkSpan:
    link: Link
    start: int  # where the target is in the text, without its anchor
    end: int
    form: str  # wiki, markdown, html or uri
    whole: tuple[int, int]  # the link's own syntax, but not a label that stands before or after it

    def spell(self, target: str) -> str:
        """Another target, escaped so that it can stand in the place of this one."""
        if self.form == "uri":
            return quote(target, safe="")
        return target if self.form == "wiki" else re.sub(r"""[\s%()<>"'&#?]""", lambda m: quote(m[0]), target)


def find_links(
    text: str, dialect: Dialect = MARKDOWN, *, key: str = "", first_line: int = 1
) -> Iterator[LinkSpan]:
    """The links to files of the vault, in order."""
    matches = [
        (match, form)
        for sign, (form, pattern) in _FORMS.items()
        if sign in text
        for match in pattern.finditer(text)
    ]
    line, counted, taken = first_line, 0, 0
    for match, form in sorted(matches, key=lambda pair: pair[0].start(1)):
        if match.start(1) < taken or not (read := _READERS[form](match[1], dialect)):
            continue
        line += text.count("\n", counted, match.start(1))
        counted, taken = match.span(1)
        target, anchor, start, end = read
        is_definition = match.re is _FORMS["]:"][1]
        name = match[0].partition("[")[2].partition("]")[0] if is_definition else ""
        if is_definition and not re.search(r"[./]", target) and text.find(f"[{name}]", 0, match.start()) < 0:
            continue  # prose such as `[Note]: important`
        link = Link(target, anchor, key, line, form in ("markdown", "html"), name)
        yield LinkSpan(link, counted + start, counted + end, form, match.span())


def is_canvas(path: str) -> bool:
    return path.lower().endswith(".canvas")


def canvas_values(text: str) -> Iterator[tuple[str, str, tuple[int, int]]]:
    """The keys of a canvas that may link, each with its value and where that stands in the JSON.

    `file` and `background` are paths from the top of the vault; `text` and `url` are read as Markdown.
    """
    for found in _CANVAS_VALUE.finditer(text):
        with suppress(ValueError):
            yield found[1], json.loads(found[2]), found.span(2)


def read_wikilink(inner: str, dialect: Dialect) -> tuple[Link, str]:
    """The link in the `inner` group of WIKILINK, and its label."""
    target, anchor, _, _ = _read_wiki(inner, dialect) or ("", "", 0, 0)
    first, bar, second = inner.partition("|")
    label = first.removesuffix("\\") if bar and dialect.label_first else second
    return Link(target, anchor, "", 0, False), label.strip()


def read_address(address: str, dialect: Dialect) -> Link | None:
    """The link in a Markdown or HTML address; None if that leads out of the vault."""
    if page := WIKILINK.fullmatch(unquote(address)):  # Logseq's [label]([[page]])
        return read_wikilink(page["inner"], dialect)[0]
    is_uri = address.startswith("obsidian://")
    read = (_read_uri if is_uri else _read_path)(address, dialect)
    return Link(read[0], read[1], "", 0, not is_uri) if read else None


_Read = tuple[str, str, int, int] | None  # the target, the anchor, and where the target stands


def _read_wiki(inner: str, dialect: Dialect) -> _Read:
    first, bar, second = inner.partition("|")
    start, address = 0, first.removesuffix("\\") if bar else first
    if bar and dialect.label_first:
        start, address = len(first) + 1, second
    target, _, anchor = address.partition("#")
    if dialect.named_pages and not re.match(r"[\d^]", anchor):  # [[C# tips]]; ours lead to journal entries
        target, anchor = address, ""
    return (target.strip(), anchor.strip(), start, start + len(target)) if target.strip() or anchor else None


def _read_path(address: str, dialect: Dialect) -> _Read:
    start = int(address[:1] + address[-1:] in ("<>", '""', "''"))
    address = address[start : len(address) - start]
    if _EXTERNAL.match(address):
        return None
    path, _, anchor = address.partition("#")
    path = re.sub(r"\?\w+=.*", "", path)  # as in picture.png?raw=true
    target = re.sub(r"\\([^\w\s]|_)|&#?\w+;", lambda odd: odd[1] or html.unescape(odd[0]), path)
    return unquote(target), unquote(anchor), start, start + len(path)


def _read_uri(address: str, dialect: Dialect) -> _Read:
    if not (found := _URI.match(address.rstrip(".,;:!?"))):
        return None
    named = re.search(r"[?&;]vault=([^&]+)", found.string)
    vault = unquote(found["vault"] or (named[1] if named else ""))
    if vault and dialect.vault and fold(vault) != fold(dialect.vault):
        return None
    return unquote(found["target"]), unquote(found["anchor"] or ""), *found.span("target")


_READERS = {"wiki": _read_wiki, "markdown": _read_path, "html": _read_path, "uri": _read_uri}


def conceal_links(
    text: str, is_concealed: Callable[[Link], bool], dialect: Dialect = MARKDOWN, known: Iterable[Link] = ()
) -> str:
    """The text with the chosen links, and their labels, replaced by words that name nothing.

    `known` are the links of the whole note, whose definitions a part of it may refer to.
    """
    spans = list(find_links(text, dialect._replace(vault="")))
    pieces, position = [], 0
    for found in spans:
        if found.link.target and is_concealed(found.link):
            start, end = _with_label(text, *found.whole)
            pieces += [text[position:start], _CONCEALED + "\n" * text.count("\n", max(start, position), end)]
            position = max(position, end)
    text = "".join([*pieces, text[position:]])
    for link in {*known, *(found.link for found in spans)}:
        if link.reference and link.target and is_concealed(link):
            name = re.escape(link.reference)
            text = re.sub(rf"(?i)!?(?:{_LABEL}\])?\[{name}\](?:\[\]|(?![(\[\]]))", _CONCEALED, text)
    return text


def _with_label(text: str, start: int, end: int) -> tuple[int, int]:
    """A link's span, widened to what stands around its address: `![label](…)` or `<a href="…">label</a>`."""
    before, own = text[max(0, start - 600) : start], text[start:end]
    if own.startswith("]("):
        opening = re.search(rf"!?{_LABEL}\Z", before)
    else:
        opening = re.search(rf"!?{_LABEL}\]\(<?\Z|<a\s[^<>]*\Z|!\Z", before)
    lead = opening[0] if opening else ""
    if (lead + own)[:2].lower() == "<a":
        closing = re.match(r"(?is).{0,2000}?</a>", text[end : end + 2010])
    else:
        closing = re.match(rf">?{_TITLE}\)", text[end : end + 600]) if lead.endswith(("](", "](<")) else None
    return start - len(lead), end + (closing.end() if closing else 0)
