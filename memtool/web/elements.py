"""The tree that a note is rendered to.

It is a tree and not HTML so that a page never parses a note's text: every string in it stays a string.
"""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Element:
    """`tag` is HTML's, MathML's inside `math`, or one of those that `SPECIAL` in prose.js builds."""

    tag: str
    attrs: dict[str, str] = field(default_factory=dict)
    children: list["Element | str"] = field(default_factory=list)


Tree = list[Element | str]


def text_of(item: Element | str) -> str:
    return item if isinstance(item, str) else "".join(map(text_of, item.children))
