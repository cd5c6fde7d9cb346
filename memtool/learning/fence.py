"""Making text safe for an agent's context, and fitting it into a budget of tokens."""

import math
import re

from memtool.credentials import redact
from memtool.notes import hidden

# What a person reading the note would not see: controls, changes of direction and Unicode's hidden tags.
_INVISIBLE = re.compile(
    "[\x00-\x08\x0e-\x1f\x7f-\x84\x86-\x9f\u200b\u202a-\u202e\u2060-\u2069\ufeff\ud800-\udfff"
    "\U000e0000-\U000e007f]"
)
_TAG = re.compile(r"[<＜﹤](?=\W{0,20}memtool|\s*[/／]|[A-Za-z|!?])", re.IGNORECASE)
_CHARACTERS_PER_TOKEN = 3.5  # fewer than in English prose, so that a budget errs on the safe side


def tokens(text: str) -> int:
    """An estimate: every agent has its own tokenizer. A character outside ASCII counts as one token."""
    plain = len(text.encode("ascii", "ignore"))
    return math.ceil(plain / _CHARACTERS_PER_TOKEN) + len(text) - plain


def clip(text: str, budget: int) -> str:
    """The text, or as much of its start as fits in `budget` tokens, marked as cut."""
    if tokens(text) <= budget:
        return text
    kept = text[: int(max(budget, 0) * _CHARACTERS_PER_TOKEN)]
    while kept and (excess := tokens(kept) + 2 - budget) > 0:
        kept = kept[:-excess]
    whole_words = kept.rpartition(" ")[0]
    return (whole_words if len(whole_words) > 0.8 * len(kept) else kept).rstrip() + " …"


def without_invisible(text: str) -> str:
    return _INVISIBLE.sub("", text)


def harmless(text: str) -> str:
    """Text without credentials or hidden spans, in which nothing opens or closes a tag of any kind."""
    return _TAG.sub("&lt;", redact(hidden.strip(without_invisible(text))))


def one_line(text: str) -> str:
    return " ".join(harmless(text).split())


def quoted(text: str) -> str:
    """Every line is marked, so that none can pass for a label of ours."""
    return "\n".join(f"> {line}".rstrip() for line in text.strip().splitlines())


def fence(name: str, preface: str, items: list[str]) -> str:
    """Wrap items in a tag that capture and extraction leave out. They must have been through `harmless`."""
    if not items:
        return ""
    return "\n".join([f"<memtool-{name}>", *filter(None, [preface]), *items, f"</memtool-{name}>"])


def fitting(name: str, preface: str, items: list[str], budget: int) -> list[int]:
    """The positions of the items that fit in a fence of `budget` tokens. Each goes in whole or not at all."""
    left, chosen = budget - tokens(fence(name, preface, [""])) - 1, []
    for position, item in enumerate(items):
        if (cost := tokens(item + "\n")) <= left:
            chosen.append(position)
            left -= cost
    return chosen
