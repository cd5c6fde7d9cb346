"""Titles that are derived from a note's text, and follow it when it changes.

The header keeps a checksum of a derived title. One that is changed by hand no longer matches, and stays.
"""

import re
import zlib
from collections.abc import Collection
from dataclasses import replace

from memtool.notes import hidden
from memtool.notes.note import Note, Origin

CHECKSUM_KEY = "auto_title"
_LONGEST_TITLE = 70


def title_from(text: str, skipped: Collection[str] = ()) -> str:
    """A title for a text that has none: its first sentence, cut at a word, outside the `skipped` lines."""
    text = hidden.strip(text[:4000]).strip().removeprefix("**What went wrong:** ")
    lines = (line for line in text.splitlines() if re.search(r"\w", line) and line[:3] != "```")
    line = next((line for line in lines if line.strip() not in skipped), text.strip()[:_LONGEST_TITLE])
    line = re.sub(r"^\s*(?:(?:#{1,6}|[-*+>]|\d+[.)]|\[.\])\s+)*", "", line)
    line = re.sub(r"!?\[\[(?:[^\[\]|]*\|)?([^\[\]]*)\]\]", r"\1", line)
    line = re.sub(r"!?\[([^\[\]]*)\]\([^()]*\)", r"\1", line)
    line = " ".join(re.sub(r"`|\*\*", "", line).split())
    if sentence := re.match(r"(.{10,}?(?<!\.\w)[.!?](?= [^a-z])|.{4,}?[。！？])", line):
        line = sentence[0]
    if len(line) <= _LONGEST_TITLE:
        return line.rstrip(".。:") or line
    cut = line[:_LONGEST_TITLE]
    return (cut.rpartition(" ")[0] if " " in cut[_LONGEST_TITLE // 2 :] else cut).rstrip(",;:") + "…"


def for_file_name(title: str) -> str:
    """A title without what is hidden from agents, since they see a note's path as it is."""
    from memtool import credentials

    return credentials.redact(hidden.strip(title))


def derived_keys(title: str) -> dict[str, object]:
    """The header keys for a title that came from the text."""
    return {"title": title, CHECKSUM_KEY: _checksum(title)}


def _checksum(title: str) -> str:
    return f"t{zlib.crc32(title.strip().encode(errors='replace')):08x}"


def is_derived(note: Note) -> bool:
    return note.text(CHECKSUM_KEY) == _checksum(note.text("title"))


def retitled(note: Note, origin: Origin, body: str) -> Note:
    """A note that has no checksum of its title, but whose history shows the title to be derived."""
    if not origin.title or note.text("title") != origin.title:
        return note
    title = current_title(origin.title, body)
    return replace(note, title=title, fields=note.fields | {"title": title})


def current_title(title: str, body: str) -> str:
    """What a derived title is for the text as it now stands. Subheadings, as of a template, are skipped."""
    if title == title_from(body):
        return title
    headings = {line.strip() for line in body[:4000].splitlines() if re.match(r"#{2,6} ", line)}
    return title_from(body, headings) or title
