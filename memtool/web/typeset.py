"""Code in colours and formulas as MathML. The libraries are imported by the first note that needs them."""

import html
import re
from functools import lru_cache
from itertools import groupby
from typing import TYPE_CHECKING
from xml.etree import ElementTree

from memtool.web.elements import Element, Tree

if TYPE_CHECKING:
    from pygments.lexer import Lexer

_LONGEST_COLOURED = 20_000  # characters
_LONGEST_FORMULA = 4_000
_COLOURS = {  # by the start of Pygments' name for a token
    "comment": ("Comment",),
    "keyword": ("Keyword", "Operator.Word", "Name.Tag", "Generic.Heading", "Generic.Subheading"),
    "string": ("Literal.String", "Generic.Inserted"),
    "number": ("Literal.Number", "Name.Constant", "Name.Variable", "Name.Attribute"),
    "name": ("Name.Function", "Name.Class", "Name.Builtin", "Name.Decorator"),
    "removed": ("Generic.Deleted",),
}
_MACRO = re.compile(r"\\(?:def|(?:re)?newcommand|newenvironment)(?![a-z])")  # these can expand without bound


def code_block(text: str, language: str) -> Element:
    lexer = _lexer(language.lower()) if language and len(text) <= _LONGEST_COLOURED else None
    pieces: Tree = []
    for colour, run in groupby(lexer.get_tokens(text) if lexer else (), lambda token: _colour(str(token[0]))):
        words = "".join(words for _, words in run)
        pieces.append(Element("token", {"kind": colour}, [words]) if colour else words)
    return Element("pre", {"language": language} if language else {}, [Element("code", {}, pieces or [text])])


@lru_cache(200)
def _lexer(language: str) -> "Lexer | None":
    from pygments.lexers import get_lexer_by_name
    from pygments.util import ClassNotFound

    try:
        return get_lexer_by_name(language, stripnl=False, ensurenl=False)
    except ClassNotFound:
        return None


def _colour(token: str) -> str:
    name = token.removeprefix("Token.")
    return next((colour for colour, starts in _COLOURS.items() if name.startswith(starts)), "")


def formula(latex: str, *, block: bool) -> Element:
    """What cannot be typeset is shown as code."""
    from latex2mathml.converter import convert_to_element

    source = code_block(latex.strip(), "latex") if block else Element("code", {}, [latex])
    if len(latex) > _LONGEST_FORMULA or latex.count("{") > 200 or _MACRO.search(latex):
        return source
    try:
        return _mathml(convert_to_element(latex.strip(), display="block" if block else "inline"))
    except Exception:  # noqa: BLE001 - its errors share no base class
        return source


def _mathml(node: ElementTree.Element, depth: int = 0) -> Element:
    if depth > 30:
        raise ValueError("nested too deeply")
    text = [html.unescape(node.text)] if node.text else []
    return Element(node.tag, dict(node.attrib), [*text, *(_mathml(child, depth + 1) for child in node)])
