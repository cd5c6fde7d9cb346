"""#tags in a note's text, read as Obsidian reads them."""

import re
from collections.abc import Iterator

from memtool.notes.dialects import MARKDOWN, Dialect

# Anything but white space and punctuation. U+200D joins the parts of an emoji.
_LETTER = (
    r"""[^\s!"#$%&'()*+,.:;<=>?@\[\\\]^`{|}~"""
    r"\u2000-\u200b\u200e-\u206f\u3001-\u3003\u3008-\u3011！（），：；？]"
)
_START = r"(?<!\S)(?P<emphasis>[*_=~]{0,6})#"
_TAG = re.compile(rf"{_START}(?P<name>{_LETTER}+)")
_DOTTED_TAG = re.compile(rf"{_START}(?!\d)(?P<name>{_LETTER}+(?:\.{_LETTER}+)*)")
_HTML_BLOCKS = "div|table|p|svg|pre|details|center|section|ul|ol|figure|iframe|blockquote"
_NOT_PROSE = re.compile(
    r"\$\$[^$]{1,5000}\$\$|\$(?![\s\d])[^$\n]{1,500}(?<!\s)\$(?!\d)"  # formulas
    r"|<(style|script)\b(?:[^<]|<(?!/?\1))*+|<!--(?:[^<-]|-(?!->)|<(?!!--))*+-->"
    rf"|^ {{0,3}}<(?:{_HTML_BLOCKS})\b.*(?:\n.+)*"  # up to the next blank line
    r"|<[a-z][^<>]{0,2000}>|\[\[[^\[\]\n]{0,500}\]\]|\]\([^()\n]{0,500}\)",
    re.MULTILINE | re.IGNORECASE,
)


def find_tags(prose: str, dialect: Dialect = MARKDOWN) -> list[str]:
    """The tags outside HTML, formulas and links. Code is masked out first, by `blocks.mask_code`."""
    if "#" not in prose or not _TAG.search(prose):
        return []
    bracketed = re.findall(r"(?<!\S)#\[\[([^\[\]\n]{1,200})\]\]", prose) if dialect.named_pages else []
    return [*(name for name, _, _ in tag_spans(_NOT_PROSE.sub("`", prose), dialect)), *bracketed]


def tag_spans(text: str, dialect: Dialect = MARKDOWN) -> Iterator[tuple[str, int, int]]:
    """Each tag in plain text: its name, and where it stands with its `#`."""
    for found in (_DOTTED_TAG if dialect.dotted_tags else _TAG).finditer(text):
        name = found["name"].rstrip("_") if "_" in found["emphasis"] else found["name"]
        if name and not name.isdigit():
            yield name, found.start("name") - 1, found.start("name") + len(name)


def writable(tag: str) -> str:
    """The nearest tag that Obsidian accepts: `c++` is `cpp`, `node.js` is `node-js`, `2024` is `y2024`."""
    if not re.fullmatch(f"{_LETTER}+", tag):
        spelt = re.sub(r"(?<=\w)#$", "sharp", tag).replace("++", "pp").replace("+", " plus ")
        tag = "-".join(re.findall(f"{_LETTER}+", spelt))
    if tag.isdigit():
        return f"y{tag}" if re.fullmatch(r"(?:19|20)\d\d", tag) else f"n{tag}"
    return tag
