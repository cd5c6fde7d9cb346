"""Reading a query. Any text is valid, and only balanced quotation marks mean anything."""

import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from string import ascii_lowercase

import numpy as np

from memtool.index.batch import Array
from memtool.index.columns import Columns
from memtool.index.snapshot import Snapshot
from memtool.models.static import StaticModel
from memtool.notes import terms
from memtool.notes.dates import MONTH_NUMBERS, UNIT_DAYS, add_months
from memtool.recall.keywords import Matches, look_up
from memtool.text import plain

_DAY = 86400
_CUES = {*MONTH_NUMBERS, "today", "yesterday", "last", "past", "this", "ago"}
_MONTH = "|".join(sorted(MONTH_NUMBERS, key=len, reverse=True))
_CALENDAR = (
    r"\b(?P<y>(?:19|20)\d\d)[-年](?P<m>\d\d?)(?:[-月](?P<d>\d\d?))?(?!\d)",
    rf"\b(?P<d>\d\d?)(?:st|nd|rd|th)?(?: of)? (?P<m>{_MONTH})\b(?:,? ?(?P<y>\d{{4}}))?",
    rf"\b(?P<m>{_MONTH}) (?P<d>\d\d?)(?:st|nd|rd|th)?\b(?:,? ?(?P<y>\d{{4}}))?",
    rf"\b(?P<m>{_MONTH})(?:,| of)? (?P<y>\d{{4}})\b",
    rf"\b(?:in|of|during|from|last|this|early|mid|late)[ -](?P<m>{_MONTH})\b",
    r"\b(?:in|of|during|from) (?P<y>(?:19|20)\d\d)\b",
)
_RELATIVE = (
    r"\b(?:(?P<day>today|yesterday)|(?P<which>this|last|past) (?P<count>\d{1,3} )?"
    r"(?P<unit>day|week|month|year)s?"
    r"|(?P<ago>\d{1,3}|an?|two|three) (?P<units>day|week|month|year)s? ago)\b"
)


@dataclass(frozen=True)
class Period:
    spans: tuple[tuple[float, float], ...]  # epoch seconds; one for each year when no year was named
    words: str

    def nearness(self, times: Array) -> Array:
        """1 inside the period. It fades slowly after it, since people write about what has just happened."""
        starts, ends = np.array(self.spans).T[:, :, None]
        days = np.maximum((starts - times) / 1.5, (times - ends) / 5) / _DAY
        nearness: Array = 0.5 ** np.maximum(days.min(axis=0), 0)
        return nearness


def find_period(text: str, now: datetime) -> Period | None:
    text = text[:500].lower()
    if _CUES.isdisjoint(re.findall("[a-z]+", text)) and not re.search(r"(?:19|20)\d\d", text):
        return None
    for pattern in _CALENDAR:
        if (found := re.search(pattern, text)) and (spans := _calendar(found.groupdict(), now)):
            return Period(spans, found[0])
    if found := re.search(_RELATIVE, text):
        with suppress(ValueError, OverflowError):
            start, end = _relative(found.groupdict(), now)
            return Period(((start.timestamp(), end.timestamp()),), found[0])
    return None


def _calendar(parts: dict[str, str | None], now: datetime) -> tuple[tuple[float, float], ...]:
    year, month, day = parts.get("y"), parts.get("m"), parts.get("d")
    spans = []
    for each in [int(year)] if year else range(now.year - 15, now.year + 1):
        with suppress(ValueError, OverflowError):
            number = MONTH_NUMBERS.get(month or "jan") or int(month or 1)
            start = datetime(each, number, int(day or 1), tzinfo=now.tzinfo)
            end = start + timedelta(days=1) if day else add_months(start, 1 if month else 12)
            spans.append((start.timestamp(), end.timestamp()))
    return tuple(spans)


def _relative(parts: dict[str, str | None], now: datetime) -> tuple[datetime, datetime]:
    today = now.replace(hour=0, minute=0, second=0, microsecond=0)
    if parts["day"]:
        start = today - timedelta(days=parts["day"] == "yesterday")
        return start, start + timedelta(days=1)
    unit = (parts["unit"] or parts["units"] or "d")[0]
    length = timedelta(days=UNIT_DAYS[unit])
    if ago := parts["ago"]:
        middle = now - length * ({"a": 1, "an": 1, "two": 2, "three": 3}.get(ago) or int(ago))
        return middle - length / 2, middle + length / 2
    if parts["count"] or parts["which"] == "past" or unit == "d":
        return now - length * int(parts["count"] or 1), now
    start = {
        "w": today - timedelta(days=today.weekday()),
        "m": today.replace(day=1),
        "y": today.replace(month=1, day=1),
    }[unit]
    if parts["which"] == "this":
        return start, now
    return start - length if unit == "w" else add_months(start, -1 if unit == "m" else -12), start


LONGEST = 10_000  # characters; of a longer query, the start and the end are read
_MOST_WORDS = 48
_MOST_TYPOS = 3
# Words that frame a question. A small vault holds few of them, and so would take them for its subject.
_LIGHT = """get gets got getting go goes went going gone make makes made making take takes took taken put give
gave given come came happen happens happened know knew say says said tell told mention mentioned need needs
want wants wanted use used using thing things stuff something anything someone kind kinds sort way ways many
please really"""
_LIGHT_WORDS = frozenset(_LIGHT.split())


@dataclass(frozen=True)
class Word:
    text: str  # folded; corrected if it was a typo
    weight: float
    matches: Matches
    corrected: bool = False

    @property
    def is_identifier(self) -> bool:
        """Whether only this very spelling will do: `TKT-0917` and `load_rows`, but not `well-known`."""
        if self.text[0] == terms.EXACT:
            return not self.text[1:].replace("-", "").isalpha()
        return self.text.isascii() and not self.text.isalpha() and len(self.text) > 3


@dataclass(frozen=True)
class Query:
    text: str
    words: tuple[Word, ...]
    phrases: tuple[str, ...]
    period: Period | None


def read_query(text: str, snapshot: Snapshot, now: datetime, *, phrases: bool = True) -> Query:
    text = plain(text)
    if len(text) > 10 * LONGEST:
        text = f"{text[: 5 * LONGEST]}\n{text[-5 * LONGEST :]}"
    spoken = terms.split_words(text)
    counted = Counter(word for word in spoken if word not in terms.STOP_WORDS) or Counter(spoken)
    found = {terms.term(word): word for word in reversed(counted)}
    words = [
        Word(word, _weight(word), look_up(snapshot.columns, term)) for term, word in reversed(found.items())
    ]
    if len(words) > _MOST_WORDS or len(text) > LONGEST:
        telling = sorted(words, key=lambda word: (not len(word.matches.passages), -word.matches.idf))
        kept = {word.text for word in telling[:_MOST_WORDS]}
        words = [word for word in words if word.text in kept]
    if period := find_period(text, now):  # "March" is then a time; as a word it counts only where it occurs
        named = set(terms.split_words(period.words))
        words = [word for word in words if word.text not in named or len(word.matches.passages)]
    absent = [index for index, word in enumerate(words) if not len(word.matches.passages)]
    for index in absent if len(absent) <= _MOST_TYPOS else ():
        words[index] = _corrected(words[index], snapshot)
    return Query(text, tuple(words), _phrases(text) if phrases else (), period)


def _weight(word: str) -> float:
    """A pair of Chinese or Japanese characters may straddle two words, and repeats what each one says.

    So does a hyphenated word, whose parts count already.
    """
    is_hyphenated = word[0] == terms.EXACT and word[1:].replace("-", "").isalpha()
    is_pair = len(word) == 2 and terms.is_dense(word)
    return 0.4 if is_hyphenated or is_pair or word in _LIGHT_WORDS else 1.0


def _phrases(text: str) -> tuple[str, ...]:
    """Quotation marks in pasted text of several lines, such as a traceback, are only text."""
    pieces = re.split('["“”]', text.strip())
    if len(pieces) % 2 == 0 or "\n" in text.strip() or len(text) > LONGEST:
        return ()
    return tuple(piece for piece in pieces[1::2] if terms.split_words(piece))


def spelled(text: str) -> str:
    """Text as a phrase is sought in it: folded words with a space on either side of each."""
    parts = (
        word for word in terms.split_words(text.casefold()) if word[0] != terms.EXACT or word[-1] in "+#"
    )
    return f" {' '.join(word for word in parts if not (terms.is_dense(word) and len(word) > 1))} "


def _corrected(word: Word, snapshot: Snapshot) -> Word:
    """A word that no note has, as the commonest one that is a single slip away."""
    text, model = word.text, snapshot.model
    if not text.isalpha() or not 4 <= len(text) <= 24:
        return word
    if (
        isinstance(model, StaticModel)
        and len(ids := model.tokenize([text])[0]) == 1
        and ids != [model.unknown]
    ):
        return word  # a real word, which meaning will match
    best = max(_neighbours(text, snapshot.columns), key=lambda each: len(each.matches.passages), default=word)
    return best if len(best.matches.passages) else word


def _neighbours(text: str, columns: Columns) -> list[Word]:
    letters = set(text) | set(ascii_lowercase if text.isascii() else "")
    cuts = [(text[:at], text[at:]) for at in range(len(text) + 1)]
    slips = {left + right[1:] for left, right in cuts} if len(text) > 4 else set()
    slips |= {left + right[1] + right[0] + right[2:] for left, right in cuts[:-2]}
    slips |= {left + letter + right for left, right in cuts for letter in letters}
    if len(text) > 4:
        slips |= {left + letter + right[1:] for left, right in cuts[:-1] for letter in letters}
    stems = {terms.term(slip): slip for slip in sorted(slips - terms.STOP_WORDS, reverse=True)}
    known = (term for term in sorted(stems) if any(segment.postings(term) for segment in columns.segments))
    return [Word(stems[term], 1.0, look_up(columns, term), True) for term in known]
