"""Comparing a new statement with the notes, drafts and corrections that are known."""

import re
from collections.abc import Sequence

from memtool.notes import likeness
from memtool.notes.note import JOURNAL, Note
from memtool.notes.wording import Wording
from memtool.recall.duplicates import disagreeing, near_duplicates
from memtool.recall.projects import project_of
from memtool.workspace import Workspace

NEVER_PROPOSED = (JOURNAL, "correction", "persona")
_CLOSE = 0.55  # a cosine; short instructions in other words are further apart than notes
_READABLE = 0.7
_MOST_ENCODED = 12
# A clause that is an instruction by itself. "Never" with a single word only names the alternative.
_INSTRUCTION = (
    r"(?i)(?:^|[,;.!]\s+|\b(?:and|but|also|please|we) )"
    r"(?:always|never(?= \S+ \w)|don['’]?t|do not|avoid|make sure) ((?:(?![,;.!](?:\s|$)| and | but ).)+)"
)


def neighbours(ws: Workspace, text: str, scope: str | None) -> list[Note]:
    """The active notes most like a text, among those that count in its project."""
    found = near_duplicates(ws, ws.snapshot(), text, limit=10, threshold=0.01)
    return [note for note, _ in found if _counts_in(note, scope)]


def contradicted(ws: Workspace, text: str, scope: str | None) -> Note | None:
    """The memory that a statement would take the place of, if there is one."""
    found = (note for note, _ in disagreeing(ws, ws.snapshot(), Wording(text), None))
    return next((note for note in found if _counts_in(note, scope) and not note.is_entry), None)


def _counts_in(note: Note, scope: str | None) -> bool:
    return note.type not in NEVER_PROPOSED and project_of(note.scope) in (None, project_of(scope))


def cosines(ws: Workspace, text: str, others: Sequence[str], *, keep: bool = True) -> Sequence[float | None]:
    """How close each of the others is in meaning; None without an encoder that can read the text."""
    from memtool.recall import vectors

    if others and vectors.known(ws, text) >= _READABLE:
        own = vectors.of_texts(ws, [text], keep="overheard" if keep else "")
        if own is not None and (rest := vectors.of_texts(ws, others, keep="overheard")) is not None:
            return [float(cosine) for cosine in rest @ own[0]]
    return [None] * len(others)


def paraphrases(ws: Workspace, text: str, others: Sequence[str]) -> list[bool]:
    """Which of the others ask for all that this text does. Only those that share a word are encoded."""
    near = [other for other in dict.fromkeys(others) if likeness.overlap(text, other)]
    near = sorted(near, key=lambda other: -likeness.overlap(text, other))[:_MOST_ENCODED]
    alike = {
        other
        for other, cosine in zip(near, cosines(ws, text, near), strict=True)
        if likeness.agree(text, other)
        or ((cosine or 0) >= _CLOSE and likeness.agree(text, other, 1.0))  # close, so the words decide
    }
    return [other in alike and not asks_more(text, other) for other in others]


def asks_more(text: str, other: str) -> bool:
    """Whether a text holds an instruction about something that the other does not mention."""
    subjects = map(likeness.terms, re.findall(_INSTRUCTION, text))
    return any(subject and subject.isdisjoint(likeness.terms(other)) for subject in subjects)
