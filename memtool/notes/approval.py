"""A rule's approval: the key `approved` holds a hash of the text that a person read."""

import hashlib
import re
import unicodedata
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from memtool.notes.parse import Parsed

KEY = "approved"
PREFIX = "sha256-"


def rule_body(parsed: "Parsed") -> str:
    """The body, without what editors change unasked. Else the title."""
    text = "\n".join(line.rstrip() for line in parsed.body.split("\n")).strip("\n")
    return unicodedata.normalize("NFC", text or parsed.note.title)


def rule_text(parsed: "Parsed") -> str:
    """What is shown and told: the `title` key, unless a line of the body starts so, and the body."""
    body, title = rule_body(parsed), unicodedata.normalize("NFC", parsed.note.title)
    is_repeated = any(_letters(line).startswith(_letters(title)) for line in body.split("\n"))
    if is_repeated or not parsed.note.text("title"):
        return body
    return title + ("" if title[-1] in ".:!?。：！？" else ":") + ("\n" if "\n" in body else " ") + body


def _letters(text: str) -> str:
    """Without marks, addresses and list numbers, which a title made from a text leaves out."""
    return re.sub(r"^\W*(?:\d+[.)]|\[x\]) |\]\([^()]*\)|\[\[[^\[\]|]*\||[\W_]", "", text.casefold())


def text_hash(parsed: "Parsed") -> str:
    """It covers the `title` key and the body."""
    title = unicodedata.normalize("NFC", parsed.note.text("title"))
    covered = f"{title}\0{rule_body(parsed)}".encode(errors="replace")
    return PREFIX + hashlib.sha256(covered).hexdigest()[:32]


def is_approved(parsed: "Parsed") -> bool:
    recorded = parsed.note.text(KEY)
    return bool(recorded) and recorded == text_hash(parsed)
