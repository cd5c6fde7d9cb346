"""Dates as people and programs spell them."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from memtool.errors import UsageError

MONTHS = "january february march april may june july august september october november december"
MONTH_NUMBERS = {
    name: number for number, month in enumerate(MONTHS.split(), 1) for name in (month, month[:3])
} | {"sept": 9}
UNIT_DAYS = {"h": 1 / 24, "d": 1, "w": 7, "m": 30, "y": 365}

_SPELLINGS = (
    r"(?P<y>\d{4})\s?[-/.年]\s?(?P<m>\d\d?|[a-z]{3,9})\s?[-/.月]\s?(?P<d>\d\d?)日?",
    r"(?P<d>\d\d?)(?:st|nd|rd|th|\.)?[-/ ]?(?P<m>[a-z]{3,9})[-/., ]*(?P<y>\d{4})",
    r"(?P<m>[a-z]{3,9})\.? (?P<d>\d\d?)(?:st|nd|rd|th)?,? (?P<y>\d{4})",
    r"(?P<d>\d\d?)\.(?P<m>\d\d?)\.(?P<y>\d{4})",
    r"(?P<a>\d\d?)[-/](?P<b>\d\d?)[-/](?P<y>\d{4})",
)
_TIME = (
    r"(?:(?:t|,? +(?:at )?)(?P<H>\d\d?)[:.](?P<M>\d\d)(?::(?P<S>\d\d)(?:[.,]\d+)?)? ?(?P<half>[ap]m)?"
    r" ?(?P<utc>z|utc|gmt)? ?(?P<offset>[-+]\d\d(?::?\d\d)?)?)?"
)


def parse_date(value: object) -> datetime | None:
    """A moment with its zone (local when none is given); None if unreadable, or ambiguous like 01/02/2026."""
    text = " ".join(str(value).split()) if value else ""
    if not text or len(text) > 60:
        return None
    with suppress(ValueError, OverflowError, OSError):
        moment = _read(text)
        if moment and 1900 < moment.year < 9000:
            return moment if moment.tzinfo else moment.astimezone()
    return None


def _read(text: str) -> datetime | None:
    if text.replace(".", "", 1).isdigit() and float(text) >= 1e8:
        seconds = float(text)
        while seconds >= 1e11:  # milli-, micro- or nanoseconds
            seconds /= 1000
        return datetime.fromtimestamp(seconds, UTC)
    with suppress(ValueError):
        return datetime.fromisoformat(text)
    text = re.sub(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? ", "", text.lower())
    for spelling in _SPELLINGS:
        if found := re.fullmatch(spelling + _TIME, text):
            return _assemble(found.groupdict(""))
    return None


def _assemble(parts: dict[str, str]) -> datetime | None:
    if "a" in parts:
        low, high = sorted((int(parts["a"]), int(parts["b"])))
        if low != high <= 12:
            return None
        parts |= {"m": str(low), "d": str(high)}
    month = MONTH_NUMBERS.get(parts["m"]) or int(parts["m"])
    hour = int(parts["H"] or 0)
    if parts["half"]:
        hour = hour % 12 + 12 * (parts["half"] == "pm")
    clock = f"{hour:02}:{parts['M'] or '00'}:{parts['S'] or '00'}"
    zone = parts["offset"] or ("Z" if parts["utc"] else "")
    return datetime.fromisoformat(f"{parts['y']}-{month:02}-{int(parts['d']):02}T{clock}{zone}")


def day_in_name(name: str) -> str | None:
    """The day in a file name such as `2020_01_02`, `daily.2020.01.02` or `202001021530 Idea`."""
    found = re.search(r"(?<![^\W_])((?:19|20)\d\d)([-_.])(\d\d)\2(\d\d)(?!\d)", name) or re.match(
        r"((?:19|20)\d\d)()(\d\d)(\d\d)(?:[0-2]\d[0-5]\d(?:[0-5]\d)?)?(?!\d)", name
    )
    day = f"{found[1]}-{found[3]}-{found[4]}" if found else None
    return day if parse_date(day) else None


def day_names(file_name: str) -> list[str]:
    """What Logseq may call the page `2020_01_02`, with its default, `Jan 2nd, 2020`, first.

    Empty for a name that is not just a day.
    """
    if len(file_name) != len("2020_01_02") or not (day := parse_date(day_in_name(file_name))):
        return []
    ending = "th" if 11 <= day.day <= 13 else {1: "st", 2: "nd", 3: "rd"}.get(day.day % 10, "th")
    month = MONTHS.split()[day.month - 1].capitalize()
    spelt = [f"{name} {day.day}{ending}, {day.year}" for name in (month[:3], month)]
    spelt += [f"{day.day}{ending} {name} {day.year}" for name in (month[:3], month)]
    return [*spelt, *(f"{day:%Y{mark}%m{mark}%d}" for mark in ("-", "/", ""))]


def parse_span(text: str) -> timedelta | None:
    """A length of time in lower case, such as `7d` or `2 weeks`."""
    found = re.fullmatch(r"(\d{1,4}) ?(h|d|w|m|y|hour|day|week|month|year)s?", text)
    return timedelta(days=int(found[1]) * UNIT_DAYS[found[2][0]]) if found else None


def parse_moment(value: str | datetime, now: datetime, *, end: bool = False) -> datetime:
    """A date given as an argument: also `2026-03`, `yesterday`, `7d` or `2 weeks ago`.

    With `end`, a day, month or year means its last moment.
    """
    if isinstance(value, datetime):
        return value if value.tzinfo else value.astimezone()
    text = value.strip().lower()
    if (span := parse_span(text.removesuffix(" ago"))) is not None:
        with suppress(OverflowError):
            return now - span
    if text in ("today", "yesterday"):
        text = (now - timedelta(days=text == "yesterday")).strftime("%Y-%m-%d")
    period = re.fullmatch(r"\d{4}(-\d\d)?", text)
    start = parse_date(f"{text}-01-01"[:10] if period else value if ":" in text else text)
    if start is None:
        raise UsageError(f"{value!r} is not a date, or is ambiguous; write 2026-03-01, 2026-03, today or 7d")
    if not end or ":" in text or (text.isdigit() and len(text) > 8):
        return start
    after = add_months(start, 1 if period[1] else 12) if period else start + timedelta(days=1)
    return after - timedelta(microseconds=1)


def add_months(moment: datetime, months: int) -> datetime:
    """The first day of the month that is `months` later."""
    year, month = divmod(moment.year * 12 + moment.month - 1 + months, 12)
    return moment.replace(year=year, month=month + 1, day=1)


def stamp(moment: datetime) -> str:
    """A moment as memtool writes it in a header."""
    return moment.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
