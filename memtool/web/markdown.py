"""Markdown, as Obsidian shows it, from markdown-it's tokens to a tree of elements."""

import re
from collections.abc import Iterable, Iterator
from typing import Protocol

from markdown_it.token import Token

from memtool.notes import hidden
from memtool.notes.dialects import Dialect
from memtool.notes.tags import tag_spans
from memtool.web import syntax, typeset
from memtool.web.elements import Element, Tree, text_of
from memtool.web.html_tags import EMBEDDING, read_html

_DEEPEST = 40
_BLOCK_ID = re.compile(r"(?:^|\s+)\^[A-Za-z0-9-]+\s*$")
_HEADING_ID = re.compile(r"\s*\{#[^{}\s]+\}$")
_CALLOUT = re.compile(r"\[!([^\]|\s]+)(?:\|[^\]]*)?\]([+-]?)\s*")
_TASK = re.compile(r"\[(.)\](?: |$)")
_LINKS = ("link", "note", "file", "unresolved")
_LINE_ENDS = ("softbreak", "hardbreak")
_CLOSED_BY_THE_NEXT = ("p", "li", "td", "th", "tr", "dt", "dd")


class Links(Protocol):
    """What the links of the text lead to."""

    @property
    def dialect(self) -> Dialect: ...
    def wikilink(self, written: str) -> Element: ...
    def link(self, address: str) -> Element: ...
    def embed(self, address: str, label: str) -> Element: ...


def render(text: str, links: Links) -> Tree:
    tree = _Builder(links)
    parser = syntax.body_parser(outline=links.dialect.named_pages)
    tree.add(parser.parse(hidden.strip(text, keep_private=True)))
    return tree.root.children


def render_property(text: str, links: Links) -> Tree:
    tree = _Builder(links, with_tags=False)
    tree.add(syntax.property_parser().parseInline(text))
    return tree.root.children


class _Builder:
    """Markdown's tokens are balanced. HTML's need not be, so they close only what HTML opened."""

    def __init__(self, links: Links, with_tags: bool = True) -> None:
        self.root = Element("")
        self._links, self._with_tags = links, with_tags
        self._open: list[tuple[Element, bool]] = [(self.root, False)]  # and whether HTML opened it

    def add(self, tokens: Iterable[Token]) -> None:
        for token in tokens:
            if token.hidden:  # the paragraph around an item of a tight list
                continue
            if token.type == "inline":
                self.add(_without_block_ids(token.children or []))
            elif token.type in ("html_block", "html_inline"):
                self.add(read_html(token.content))
            elif token.type == "html_close":
                self._close_html(token.tag)
            elif token.nesting > 0:
                self._begin(token)
            elif token.nesting < 0:
                self._close()
            elif token.type == "text" and self._with_tags and not self._is_in_link():
                self._open[-1][0].children.extend(_tagged(token.content, self._links.dialect))
            elif leaf := self._leaf(token):
                self._open[-1][0].children.append(leaf)

    def _is_in_link(self) -> bool:
        return any(element.tag in _LINKS for element, _ in self._open)

    def _begin(self, token: Token) -> None:
        is_html = token.type == "html_open"
        if is_html and token.tag in _CLOSED_BY_THE_NEXT and self._open[-1][0].tag == token.tag:
            self._close_html(token.tag)
        element = parent = self._open[-1][0]
        if len(self._open) < _DEEPEST:
            parent.children.append(element := self._opened(token))
        elif is_html:
            return
        self._open.append((element, is_html))

    def _close(self) -> None:
        while self._open[-1][1]:
            self._open.pop()
        element, _ = self._open.pop()
        if element is not (parent := self._open[-1][0]):
            parent.children[-1] = _closed(element)

    def _close_html(self, tag: str) -> None:
        for depth, (element, is_html) in reversed(list(enumerate(self._open))):
            if not is_html:
                return
            if element.tag == tag or (tag == "a" and element.tag in _LINKS):
                del self._open[depth:]
                return

    def _opened(self, token: Token) -> Element:
        attrs = {name: str(value) for name, value in token.attrs.items()}
        if token.tag == "a" and attrs.get("href"):
            return self._links.link(attrs["href"])
        if token.type == "footnote_block_open":
            return Element("footnotes")
        if token.type == "footnote_open":
            return Element("li", {"footnote": str(token.meta["id"] + 1)})
        if "style" in attrs:  # of a table's cell
            attrs = {"align": attrs["style"].removeprefix("text-align:")}
        if token.map and (token.level == 0 or token.tag in ("li", "p") or token.type == "heading_open"):
            attrs["line"] = str(token.map[0])
        return Element(token.tag, attrs)

    def _leaf(self, token: Token) -> Element | str:
        match token.type:
            case "code_inline":
                return Element("code", {}, [token.content])
            case "fence" | "code_block":
                return typeset.code_block(token.content, "".join(token.info.split()[:1]))
            case "math_inline" | "math_inline_double" | "math_block" | "math_block_label":
                return typeset.formula(token.content, block=token.type != "math_inline")
            case "softbreak" | "hardbreak":
                return Element("br")
            case "hr":
                return Element("hr")
            case "image" if token.tag in EMBEDDING:
                link = self._links.link(str(token.attrs["src"]))
                label = token.content.partition("|")[0] or str(token.attrs["src"])
                return Element(link.tag, link.attrs | {"embed": "true"}, [label])
            case "image":
                return self._links.embed(str(token.attrs["src"]), token.content)
            case "wikilink":
                return self._links.wikilink(token.content)
            case "footnote_ref" | "footnote_anchor":
                tag = "footnote" if token.type == "footnote_ref" else "footnote-return"
                is_repeat = tag == "footnote-return" and token.meta["subId"]
                return "" if is_repeat else Element(tag, {"number": str(token.meta["id"] + 1)})
            case "drawing":
                return Element("drawing", {"svg": token.content})
            case "private":
                return Element("private", {}, [token.content])
        return token.content


def _without_block_ids(tokens: list[Token]) -> list[Token]:
    """`^id` ends a line, or stands on the last line alone."""
    for token, following in zip(tokens, [*tokens[1:], None], strict=False):
        if token.type == "text" and "^" in token.content and (not following or following.type in _LINE_ENDS):
            token.content = _BLOCK_ID.sub("", token.content)
    while tokens and tokens[-1].type in (*_LINE_ENDS, "text") and not tokens[-1].content:
        tokens.pop()
    return tokens


def _tagged(text: str, dialect: Dialect) -> Iterator[Element | str]:
    position = 0
    for name, start, end in tag_spans(text, dialect) if "#" in text else ():
        yield from filter(None, [text[position:start], Element("tag", {"name": name}, [text[start:end]])])
        position = end
    yield from filter(None, [text[position:]])


def _closed(element: Element) -> Element:
    """What an element turns out to be, once its content is known."""
    first, last = (element.children[0], element.children[-1]) if element.children else ("", "")
    opening = first.children if isinstance(first, Element) and first.tag == "p" else element.children
    words = opening[0] if opening and isinstance(opening[0], str) else ""
    if re.fullmatch(r"h\d", element.tag) and isinstance(last, str) and last:
        element.children[-1] = _HEADING_ID.sub("", last)
    elif element.tag == "li" and (task := _TASK.match(words)):
        opening[:1] = [Element("task", {"done": "" if task[1] == " " else "true"}), words[task.end() :]]
    elif element.tag == "blockquote" and (callout := _CALLOUT.match(words)):
        end = opening.index(Element("br")) if Element("br") in opening else len(opening)
        title = Element("summary", {}, [words[callout.end() :], *opening[1:end]])
        del opening[: end + 1]
        if not text_of(title):
            title.children.append(callout[1].capitalize())
        content = element.children if opening else element.children[1:]
        attrs = element.attrs | {"kind": callout[1].lower(), "fold": callout[2]}
        return Element("callout", attrs, [title, *content])
    return element
