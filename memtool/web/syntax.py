"""markdown-it, taught what Obsidian adds to Markdown and no plugin provides."""

import re
from functools import cache

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock, html_block
from markdown_it.rules_inline import StateInline
from markdown_it.rules_inline.state_inline import Delimiter

from memtool.notes.links import WIKILINK
from memtool.web.html_tags import DRAWING, KNOWN

_OPENING_TAG = re.compile(r"<!--|</?([a-zA-Z][\w-]*)")
_SCRIPTED = re.compile(r"\s*(?:javascript:|vbscript:|data:(?!image/))", re.IGNORECASE)


class _Parser(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        return not _SCRIPTED.match(url)


@cache
def body_parser(*, outline: bool) -> MarkdownIt:
    """In an `outline`, as Logseq writes them, what is indented is never code."""
    from mdit_py_plugins.dollarmath import dollarmath_plugin
    from mdit_py_plugins.footnote import footnote_plugin

    parser = _with_links(_Parser("js-default", {"html": True})).use(footnote_plugin)
    # So that "$5 and $10" are prices, and a stray `$$` does not swallow the paragraphs after it.
    parser.use(
        dollarmath_plugin, allow_space=False, allow_digits=False, allow_blank_lines=False, double_inline=True
    )
    parser.block.ruler.at("html_block", _known_html_block, {"alt": ["paragraph", "reference", "blockquote"]})
    parser.inline.ruler.before("html_inline", "drawing", _drawing)
    parser.inline.ruler.before("emphasis", "mark", _mark_sign)
    parser.inline.ruler2.before("emphasis", "mark", _pair_marks)
    return parser.disable("code") if outline else parser


@cache
def property_parser() -> MarkdownIt:
    """In a property, only links are markup."""
    return _with_links(_Parser("zero").enable("link"))


def _with_links(parser: MarkdownIt) -> MarkdownIt:
    from mdit_py_plugins.gfm_autolink import gfm_autolink_plugin

    parser.inline.ruler.before("link", "wikilink", _wikilink)
    return parser.use(gfm_autolink_plugin)


def _wikilink(state: StateInline, silent: bool) -> bool:
    return _take(state, silent, WIKILINK, "wikilink")


def _drawing(state: StateInline, silent: bool) -> bool:
    return _take(state, silent, DRAWING, "drawing")


def _take(state: StateInline, silent: bool, pattern: re.Pattern[str], name: str) -> bool:
    if not (found := pattern.match(state.src, state.pos, state.posMax)):
        return False
    if not silent:
        state.push(name, "", 0).content = found[0]
    state.pos = found.end()
    return True


def _known_html_block(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """A line that starts with `<name>` or `<private>` is an ordinary paragraph, whose Markdown is read."""
    tag = _OPENING_TAG.match(state.src, state.bMarks[start] + state.tShift[start])
    return bool(tag and (tag[1] or "p").lower() in KNOWN) and html_block(state, start, end, silent)


def _mark_sign(state: StateInline, silent: bool) -> bool:
    """Each `==` is text until markdown-it pairs it with another, as it does `**`."""
    if silent or not state.src.startswith("==", state.pos):
        return False
    run = state.scanDelims(state.pos, True)
    state.push("text", "", 0).content = "=" * run.length
    if run.length == 2:
        position = len(state.tokens) - 1
        state.delimiters.append(Delimiter(ord("="), 0, position, -1, run.can_open, run.can_close))
    state.pos += run.length
    return True


def _pair_marks(state: StateInline) -> None:
    nested = (meta["delimiters"] for meta in state.tokens_meta if meta and "delimiters" in meta)
    for delimiters in (state.delimiters, *nested):
        for opening in delimiters:
            if opening.marker == ord("=") and opening.end >= 0:
                first, last = state.tokens[opening.token], state.tokens[delimiters[opening.end].token]
                first.type, first.tag, first.nesting = "mark_open", "mark", 1
                last.type, last.tag, last.nesting = "mark_close", "mark", -1
