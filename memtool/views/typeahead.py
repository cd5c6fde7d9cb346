"""Searching while the last word is still being typed."""

import re
from collections import Counter

from memtool.notes import terms
from memtool.recall.keywords import look_up
from memtool.workspace import Workspace

_LAST_WORD = re.compile(r"(?<!\S)[^\W\d_]{2,30}\Z")


def completed(ws: Workspace, text: str) -> str:
    """The text with its last word finished from titles and tags, if no note has that word as it stands."""
    if not (last := _LAST_WORD.search(text)):
        return text
    snapshot, start = ws.snapshot(), last[0].lower()
    if len(look_up(snapshot.columns, terms.term(terms.unaccent(start))).passages):
        return text
    names = "\n".join(name for note in snapshot.notes() for name in (note.title, *note.tags))
    endings = Counter(re.findall(rf"\b{re.escape(start)}([^\W\d_]+)", names.lower()))
    return text + endings.most_common(1)[0][0] if endings else text
