"""Finding links and #tags in text. Code is masked out first, by `blocks.mask_code`."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from urllib.parse import unquote

from memtool.notes.note import Link

_LINK = re.compile(
    r"(?<!\\)\[\[(?P<wiki>[^\[\]\r\n|#]{0,500}?)(?:#(?P<anchor>[^\[\]\r\n|]{0,500}?))?"
    r"(?:\\?\|[^\[\]\r\n]{0,500})?\]\]"
    r"|\]\([ \t]?(?:<(?P<angled>[^<>\r\n]{1,500})>|(?P<bare>(?:[^\s()]|\([^\s()]{0,100}\)){1,500}))"
    r"""(?:[ \t]"[^"\r\n]{0,200}")?[ \t]?\)"""
)
_EXTERNAL = re.compile(r"[a-zA-Z][\w+.-]*:|//")
_TAG = re.compile(r"(?<!\S)#((?:[\w/-]|[\u0300-\u036f\u0900-\u0963\u0966-\u0e7f\U0001f300-\U0001faff])+)")


@dataclass(frozen=True)
class LinkSpan:
    link: Link
    start: int  # where the target is in the text, without its anchor
    end: int


def find_links(text: str, *, key: str = "", first_line: int = 1) -> Iterator[LinkSpan]:
    """The links to files of the vault, in order."""
    if "[[" not in text and "](" not in text:
        return
    line, counted = first_line, 0
    for match in _LINK.finditer(text):
        line += text.count("\n", counted, match.start())
        counted = match.start()
        if match["wiki"] is not None:
            if match["wiki"].strip() or match["anchor"]:
                link = Link(match["wiki"].strip(), (match["anchor"] or "").strip(), key, line, False)
                yield LinkSpan(link, *match.span("wiki"))
            continue
        group = "angled" if match["angled"] else "bare"
        if not _EXTERNAL.match(match[group]):
            target, _, anchor = match[group].partition("#")
            link = Link(unquote(target), unquote(anchor), key, line, True)
            yield LinkSpan(link, match.start(group), match.start(group) + len(target))


def find_tags(text: str) -> list[str]:
    return [tag for tag in _TAG.findall(text) if not tag.isdigit()] if "#" in text else []


def conceal_links(text: str, is_concealed: Callable[[Link], bool]) -> str:
    """The text with the chosen links, and their labels, replaced by words that name nothing."""

    def replacement(match: re.Match[str]) -> str:
        is_chosen = any(found.link.target and is_concealed(found.link) for found in find_links(match[0]))
        return "(a private note)" if is_chosen else match[0]

    return re.sub(rf"!?(?:\[[^\[\]\r\n]{{0,500}}(?=\]\())?(?:{_LINK.pattern})", replacement, text)
