"""Checking values before they go into frontmatter."""

import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from datetime import datetime

from memtool.errors import UsageError
from memtool.notes import header
from memtool.notes.dates import parse_date, parse_span, stamp
from memtool.notes.names import clean_tags
from memtool.notes.note import LIFECYCLES, fraction
from memtool.notes.tags import writable
from memtool.settings import BOOLEANS


def checked(fields: Mapping[str, object], now: datetime) -> dict[str, object]:
    """The fields as they will be written. Keys with a meaning are validated; others pass as they are."""
    result: dict[str, object] = {}
    for given, value in fields.items():
        key = str(given).strip()
        if not key or not key.isprintable():
            raise UsageError(f"{given!r} cannot be a frontmatter key")
        if key.lower() not in _CHECKS:
            result[key] = value
        elif value is None or value == "":
            raise UsageError(f"{key} needs a value; to remove the key, unset it")
        else:
            result[key.lower()] = _CHECKS[key.lower()](key, value, now)
    return result


def _line(key: str, value: object, now: datetime) -> str:
    if isinstance(value, list | tuple | Mapping) or not str(value).strip():
        raise UsageError(f"{key} must be one line of text, not {value!r}")
    return " ".join(str(value).split())


def _type(key: str, value: object, now: datetime) -> str:
    return _line(key, value, now).lower()


def _fraction(key: str, value: object, now: datetime) -> float:
    if (number := fraction(str(value).strip())) is None:
        raise UsageError(f"{key} must be a number from 0 to 1, or high, medium or low, not {value!r}")
    return round(number, 4)


def _flag(key: str, value: object, now: datetime) -> bool:
    if str(value).lower() not in BOOLEANS:
        raise UsageError(f"{key} must be true or false, not {value!r}")
    return BOOLEANS[str(value).lower()]


def _lifecycle(key: str, value: object, now: datetime) -> str:
    if str(value).lower() not in LIFECYCLES:
        raise UsageError(f"{key} must be one of {', '.join(LIFECYCLES)}, not {value!r}")
    return str(value).lower()


def _tags(key: str, value: object, now: datetime) -> tuple[str, ...]:
    given = clean_tags(map(str, value) if isinstance(value, list | tuple) else str(value))
    return clean_tags(map(writable, given))


def _aliases(key: str, value: object, now: datetime) -> list[str]:
    items = value if isinstance(value, list | tuple) else str(value).split(",")
    return [text for item in items if (text := str(item).strip())]


def _date(key: str, value: object, now: datetime) -> str:
    moment = value.astimezone() if isinstance(value, datetime) else parse_date(value)
    if moment is None:
        also = ", or a span such as 30d" if key.lower() == "expires" else ""
        raise UsageError(f"{key}: {value!r} is not a date, or is ambiguous; write 2027-03-01{also}")
    return stamp(moment) if ":" in str(value) else moment.date().isoformat()


def _expiry(key: str, value: object, now: datetime) -> str:
    text = str(value).strip().lower().replace("tomorrow", "1d")
    if (span := parse_span(text.removeprefix("in ").removeprefix("+"))) is not None:
        with suppress(OverflowError):
            return stamp(now + span)
    return _date(key, value, now)


_CHECKS: dict[str, Callable[[str, object, datetime], object]] = {
    "title": _line,
    "type": _type,
    "tags": _tags,
    "aliases": _aliases,
    "skill": _line,
    "confidence": _fraction,
    "importance": _fraction,
    "protected": _flag,
    "lifecycle": _lifecycle,
    "created": _date,
    "updated": _date,
    "expires": _expiry,
}


def typed(value: object) -> object:
    """Text that is plainly a number or a boolean as one, so that it is written without quotes."""
    if not isinstance(value, str):
        return value
    if value in ("true", "false"):
        return value == "true"
    if re.fullmatch(r"-?\d{1,15}(\.\d{1,10})?", value, re.ASCII):
        number = float(value) if "." in value else int(value)
        return number if str(number) == value else value
    return value


def assignments(pairs: Iterable[str]) -> dict[str, object]:
    """`KEY=VALUE` arguments as fields. `[a, b]` is a list, and so are wikilinks with commas between them."""
    fields: dict[str, object] = {}
    for pair in pairs:
        key, equals, text = pair.partition("=")
        if not equals or not key.strip():
            raise UsageError(f"{pair!r} is not KEY=VALUE")
        fields[key.strip()] = _listed(text.strip()) if text.lstrip().startswith("[") else typed(text)
    return fields


def _listed(text: str) -> object:
    if text.startswith("[["):
        links = re.findall(r"\[\[[^\[\]]+\]\]", text)
        return links if len(links) > 1 and not re.sub(r"\[\[[^\[\]]+\]\]|[,\s]", "", text) else text
    try:
        items = header.parse(f"key: {text}").get("key")
    except header.HeaderError:
        return text
    is_flat = isinstance(items, list) and all(isinstance(item, str) for item in items)
    return [typed(item) for item in items or ()] if is_flat else text
