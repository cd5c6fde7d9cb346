"""The time that a query names, such as "in March" or "two weeks ago"."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np

from memtool.index.batch import Array
from memtool.notes.dates import MONTH_NUMBERS, UNIT_DAYS, add_months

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
