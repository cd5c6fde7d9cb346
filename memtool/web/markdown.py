"""Markdown, with Obsidian's additions, as a tree of elements.

It is a tree and not HTML so that a page never parses a note's text: every string in it stays a string.
"""

import posixpath
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cache
from urllib.parse import unquote

from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

from memtool.notes.names import anchor
from memtool.notes.note import Link

_SUBTYPES = {name: name for name in ("png", "jpeg", "gif", "webp", "avif", "bmp")}
_SUBTYPES |= {"jpg": "jpeg", "svg": "svg+xml"}
Resolver = Callable[[Link], str | None]  # the id of the note that a link means
_DEEPEST = 60
_WEB = re.compile(r"https?://|mailto:", re.IGNORECASE)
_OUTSIDE = re.compile(r"[\w+.-]*:|//")
_WIKILINK = re.compile(
    r"(!?)\[\[([^\[\]\n|#]{0,500}?)(?:#([^\[\]\n|]{0,500}?))?(?:\\?\|([^\[\]\n]{0,500}))?\]\]"
)
_IN_TEXT = re.compile(
    r"(?P<url>\bhttps?://[^\s<>]{0,2000}[^\s<>.,;:!?'\")\]])"
    r"|(?<!\S)#(?P<tag>(?!\d+(?![\w/-]))[\w/-]+)"
    r"|==(?P<mark>[^=\s][^=]{0,500})=="
    r"|(?<!\S)\^(?P<block>[A-Za-z0-9-]+)$"
)
_CALLOUT = re.compile(r"\[!([\w-]+)\]([+-]?)\s*")
_TASK = re.compile(r"\[(.)\] ")


@dataclass(frozen=True)
class Element:
    """`tag` is HTML's, or one of: link, note, image, remote-image, tag, task, anchor, callout."""

    tag: str
    attrs: dict[str, str] = field(default_factory=dict)
    children: list["Element | str"] = field(default_factory=list)


def render(text: str, resolve: Resolver) -> list[Element | str]:
    return _tree(_parser().parse(text), resolve)


def media_type(name: str) -> str | None:
    subtype = _SUBTYPES.get(posixpath.splitext(name)[1][1:].lower())
    return subtype and f"image/{subtype}"


class _Parser(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        """Any address but a web page's, a mailbox's or a file's of the vault stays text."""
        return bool(_WEB.match(url)) or not _OUTSIDE.match(url)


@cache
def _parser() -> MarkdownIt:
    parser = _Parser("js-default", {"html": False})
    parser.inline.ruler.before("link", "wikilink", _read_wikilink)
    return parser


def _read_wikilink(state: StateInline, silent: bool) -> bool:
    if not (found := _WIKILINK.match(state.src, state.pos, state.posMax)) or not (found[2] or found[3]):
        return False
    if not silent:
        state.push("wikilink", "", 0).meta = {"parts": [part.strip() for part in found.groups("")]}
    state.pos = found.end()
    return True


def _tree(tokens: Iterable[Token], resolve: Resolver) -> list[Element | str]:
    root = Element("")
    stack = [root]
    for token in tokens:
        if token.hidden:  # the paragraph around an item of a tight list
            continue
        if token.nesting > 0:
            stack.append(_opened(token, resolve) if len(stack) < _DEEPEST else stack[-1])
        elif token.nesting < 0:
            if (element := stack.pop()) is not stack[-1]:
                stack[-1].children.append(_closed(element))
        elif token.type == "inline":
            stack[-1].children.extend(_tree(token.children or (), resolve))
        elif token.type == "text":
            linked = any(above.tag in ("link", "note") for above in stack)
            stack[-1].children.extend([token.content] if linked else _marked(token.content))
        else:
            stack[-1].children.append(_leaf(token, resolve))
    return root.children


def _opened(token: Token, resolve: Resolver) -> Element:
    attrs = {name: str(value) for name, value in token.attrs.items()}
    if token.type == "link_open":
        if _WEB.match(attrs["href"]):
            return Element("link", {"href": attrs["href"]})
        target, _, section = attrs["href"].partition("#")
        return _note(Link(unquote(target), unquote(section), "", 0, True), resolve)
    if "style" in attrs:
        return Element(token.tag, {"align": attrs["style"].removeprefix("text-align:")})
    return Element(token.tag, attrs)


def _note(link: Link, resolve: Resolver) -> Element:
    section = link.anchor if link.anchor.startswith("^") else anchor(link.anchor.rpartition("#")[2])
    return Element("note", {"id": resolve(link) or "", "target": link.target, "anchor": section})


def _leaf(token: Token, resolve: Resolver) -> Element | str:
    match token.type:
        case "code_inline":
            return Element("code", {}, [token.content])
        case "fence" | "code_block":
            return Element("pre", {}, [Element("code", {}, [token.content])])
        case "softbreak" | "hardbreak":
            return "\n" if token.type == "softbreak" else Element("br")
        case "hr":
            return Element("hr")
        case "image":
            source = str(token.attrs["src"])
            if _WEB.match(source):
                return Element("remote-image", {"href": source, "alt": token.content})
            return _image(unquote(source.partition("#")[0]), token.content)
        case "wikilink":
            embedded, target, section, label = token.meta["parts"]
            if embedded and media_type(target):
                return _image(target, label)
            note = _note(Link(target, section, "", 0, False), resolve)
            note.children.append(label or " › ".join(filter(None, [target, *section.split("#")])))
            return Element("note", note.attrs | {"embed": "true"}, note.children) if embedded else note
    return token.content


def _image(name: str, label: str) -> Element:
    """Obsidian reads a number at the end of the label as the width."""
    words, _, size = label.rpartition("|")
    if width := re.fullmatch(r"(\d{1,4})(?:x\d+)?", size.strip()):
        return Element("image", {"name": name, "alt": words, "width": width[1]})
    return Element("image", {"name": name, "alt": label})


def _marked(text: str) -> Iterable[Element | str]:
    """Plain text, with the addresses, #tags, ==highlights== and ^block-ids in it picked out."""
    position = 0
    for found in _IN_TEXT.finditer(text):
        if found.start() > position:
            yield text[position : found.start()]
        position = found.end()
        if found["url"]:
            yield Element("link", {"href": found[0]}, [found[0]])
        elif found["tag"]:
            yield Element("tag", {"name": found["tag"]}, [found[0]])
        elif found["mark"]:
            yield Element("mark", {}, [found["mark"]])
        else:
            yield Element("anchor", {"anchor": found[0]})
    if position < len(text):
        yield text[position:]


def _closed(element: Element) -> Element:
    """What an element turns out to be, once its content is known."""
    first = element.children[0] if element.children else ""
    opening = first.children if isinstance(first, Element) and first.tag == "p" else element.children
    words = opening[0] if opening and isinstance(opening[0], str) else ""
    if re.fullmatch(r"h\d", element.tag):
        element.attrs["anchor"] = anchor(text_of(element))
    elif element.tag == "li" and (task := _TASK.match(words)):
        opening[:1] = [Element("task", {"done": "" if task[1] == " " else "true"}), words[task.end() :]]
    elif element.tag == "blockquote" and (callout := _CALLOUT.match(words)):
        end = next((i for i, item in enumerate(opening) if item in ("\n", Element("br"))), len(opening))
        title = Element("summary", {}, [words[callout.end() :], *opening[1:end]])
        del opening[: end + 1]
        if not text_of(title):
            title.children.append(callout[1].capitalize())
        content = element.children if opening else element.children[1:]
        return Element("callout", {"kind": callout[1].lower(), "fold": callout[2]}, [title, *content])
    return element


def text_of(item: Element | str) -> str:
    return item if isinstance(item, str) else "".join(map(text_of, item.children))
