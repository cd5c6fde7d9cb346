"""The title of a memory that was given none. It is taken from the text at each reading, and so follows it."""

import re
from collections.abc import Collection

from memtool.notes.names import slug
from memtool.notes.note import Note

_LONGEST_TITLE = 70
_SECTION = re.compile(r"#{2,6} ")


def title_from(text: str, skipped: Collection[str] = ()) -> str:
    """A title for a text that has none: its first sentence, cut at a word, outside the `skipped` lines."""
    lines = (line for line in text[:4000].splitlines() if re.search(r"\w", line) and line[:3] != "```")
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


def derived_title(body: str) -> str:
    """The first sentence under the section headings, which a template may have put there."""
    text = body.lstrip().removeprefix("**What went wrong:** ")
    return title_from(text, [line.strip() for line in text[:4000].splitlines() if _SECTION.match(line)])


def title_of(note: Note, body: str, heading: str) -> str:
    """A note's title, given the heading that names it, if any. Empty where its file name must do."""
    if written := note.text("title"):
        return derived_title(body) if _is_outdated_copy(note, body) else written
    return heading or (derived_title(body) if note.text("memory") else "")


def _is_outdated_copy(note: Note, body: str) -> bool:
    """Whether the title is the first sentence as it was before a few of its words were replaced.

    0.1.0 stored a derived title like a given one, so only its header, its file name and its words tell.
    """
    if "memory" in note.fields or list(note.fields)[:2] != ["title", "type"] or not note.text("created"):
        return False
    title = note.text("title")
    if note.type == "rule" or not re.fullmatch(rf"(?:.*/)?{re.escape(slug(title))}(?:-\d+)?", note.id):
        return False
    then, now = title.lower().split(), derived_title(body).lower().split()
    if len(then) < 3 or len(then) != len(now) or then[0] != now[0]:
        return False
    return 0 < sum(old != new for old, new in zip(then, now, strict=True)) <= len(then) // 3
