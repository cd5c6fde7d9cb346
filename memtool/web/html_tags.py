"""HTML in a note. The tags listed here pass, as markdown-it tokens; every other stays text."""

import re
from html.parser import HTMLParser

from markdown_it.token import Token

_VOID = frozenset(["br", "hr", "img", "wbr", "col", "colgroup", "source"])
EMBEDDING = frozenset(["iframe", "video", "audio", "source"])  # they become a link to what they would load
_RENAMED = {"del": "s", "strike": "s", "font": "span", "center": "div", "tt": "code", "picture": "span"}
_PLAIN = frozenset({
    "a", "abbr", "b", "blockquote", "caption", "cite", "code", "dd", "details", "div", "dl", "dt",
    "em", "figcaption", "figure", "h1", "h2", "h3", "h4", "h5", "h6", "i", "ins", "kbd", "li", "mark", "ol",
    "p", "pre", "q", "rp", "rt", "ruby", "s", "samp", "section", "small", "span", "strong", "sub", "summary",
    "sup", "table", "tbody", "td", "tfoot", "th", "thead", "tr", "u", "ul", "var",
})  # fmt: skip
KNOWN = _PLAIN | _VOID | EMBEDDING | _RENAMED.keys()
_ATTRIBUTES = ("align", "colspan", "rowspan", "start", "open", "title")
DRAWING = re.compile(r"<svg[\s>](?:(?!<svg[\s>]).){0,50000}?</svg>", re.DOTALL)


def read_html(text: str) -> list[Token]:
    """A fragment, in which tags may be left open, or close those of an earlier fragment."""
    reader, position = _Reader(), 0
    try:
        for drawing in DRAWING.finditer(text):
            reader.feed(text[position : drawing.start()])
            reader.tokens.append(Token("drawing", "", 0, content=drawing[0]))
            position = drawing.end()
        reader.feed(text[position:])
        reader.close()
    except AssertionError:  # how older versions of the parser refuse `<![odd`
        return [Token("text", "", 0, content=text)]
    return reader.tokens


class _Reader(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.tokens: list[Token] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        given = {name: value or "" for name, value in attrs}
        if tag == "private":
            self.tokens.append(Token("private", "", 0, content="private: no agent sees this"))
        elif tag not in KNOWN:
            self.handle_data(self.get_starttag_text() or "")
        elif tag == "img" or tag in EMBEDDING:
            label = "|".join(filter(None, [given.get("alt") or given.get("title"), given.get("width")]))
            if source := given.get("src"):
                self.tokens.append(Token("image", tag, 0, attrs={"src": source}, content=label))
        elif tag in ("br", "hr"):
            self.tokens.append(Token("hardbreak" if tag == "br" else "hr", tag, 0))
        elif tag not in _VOID:
            kept = (*_ATTRIBUTES, "href") if tag == "a" else _ATTRIBUTES
            token = Token("html_open", _RENAMED.get(tag, tag), 1)
            token.attrs = {name: given[name] for name in kept if name in given}
            self.tokens.append(token)

    def handle_startendtag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.handle_starttag(tag, attrs)
        if tag in KNOWN:
            self.handle_endtag(tag)

    def handle_endtag(self, tag: str) -> None:
        if tag == "private":
            self.tokens.append(Token("private", "", 0, content="end of private"))
        elif tag in KNOWN:
            self.tokens.append(Token("html_close", _RENAMED.get(tag, tag), -1))
        else:
            self.handle_data(f"</{tag}>")

    def handle_data(self, data: str) -> None:
        self.tokens.append(Token("html_text", "", 0, content=data))
