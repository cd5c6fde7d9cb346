"""A parsed note. This module imports no parser, so that recall can use it cheaply."""

import math
import re
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from memtool.notes.dates import parse_date

LARGEST_NOTE = 10 * 2**20
LIFECYCLES = ("active", "pending", "rejected", "archived", "superseded")
LEVELS = {"high": 0.9, "medium": 0.6, "low": 0.3}
LOW_CONFIDENCE = 0.5  # below it, a note is shown as doubtful
JOURNAL = "journal"  # the type of a journal file and of its entries
MEMORY_TYPES = ("fact", "decision", "insight", "pattern", "preference", "experience", "correction", "rule")
# The keys that apps and their plugins keep dates in. Our own come first.
CREATED_KEYS = (
    *("created", "date", "date created", "date_created", "date-created", "datecreated", "creation date"),
    *("created_at", "created-at", "createdat", "created on", "creation_date", "created_date"),
)
UPDATED_KEYS = (
    *("updated", "modified", "date modified", "date_modified", "date-modified", "datemodified", "lastmod"),
    *("updated_at", "updated-at", "updatedat", "date updated", "last updated", "last_updated"),
    *("last modified", "last_modified", "last_modified_at", "modification date", "modified_date"),
)
_NO = ("false", "no", "off", "0")


def note_id(path: str) -> str:
    """The id of the note at a path: `a/b.md` is `a/b`. Any other text is returned as it is."""
    return path[:-3] if path[-3:].lower() == ".md" else path


def note_name(path: str) -> str:
    """The file name of a note, without its folder or `.md`."""
    return note_id(path.rpartition("/")[2])


def may_hold_links(text: str) -> bool:
    """A quick test that is false for most text without a link of any form."""
    return re.search(r"\]|obsidian://|<\w", text) is not None


@dataclass(frozen=True)
class Problem:
    path: str
    line: int
    kind: str
    message: str

    def __str__(self) -> str:
        return f"{self.path}:{self.line}: {self.message}" if self.line else f"{self.path}: {self.message}"


@dataclass(frozen=True)
class Link:
    target: str  # as written, without anchor or label; percent-decoded
    anchor: str
    key: str  # the frontmatter key that holds it; empty in the body
    line: int
    markdown: bool  # [label](target) or HTML, which is relative to its note, and not [[target]]
    reference: str = ""  # the name that a definition, `[name]: target`, gives it


@dataclass(frozen=True)
class Passage:
    heading: str  # the headings above it, joined by " > "
    line: int
    text: str


@dataclass(frozen=True)
class Origin:
    """What history says of a memory that was saved without `memory: true`."""

    actor: str
    title: str  # its first title, if that was derived from its text


@dataclass(frozen=True)
class Note:
    """A Markdown file, or one entry of a journal. `fields` holds the frontmatter with scalars as typed."""

    id: str
    path: str
    title: str
    fields: dict[str, Any]
    tags: tuple[str, ...] = ()  # from the header and the body
    links: tuple[Link, ...] = ()
    line: int = 1
    modified: float = 0.0  # when its text was last committed, or else the file's mtime
    team: str = ""  # the name of the joined vault that holds it
    folder: str | None = None  # for a team's note, its folder as the private vault would call it

    def text(self, key: str) -> str:
        """A key's value as one string: the first item of a list, and empty for anything else."""
        value = self.fields.get(key)
        if isinstance(value, list) and value:
            value = value[0]
        return value.strip() if isinstance(value, str) and value not in ("null", "~") else ""

    def values(self, key: str) -> tuple[str, ...]:
        return strings(self.fields.get(key))

    def flag(self, key: str) -> bool:
        return self.text(key).lower() in ("true", "yes", "on", "1")

    @property
    def scope(self) -> str:
        return self.path.rpartition("/")[0] if self.folder is None else self.folder

    @property
    def is_entry(self) -> bool:
        return len(self.id) > len(self.path) - len(".md")

    @property
    def awaits_review(self) -> bool:
        """Captured automatically: it can be searched, but is not handed to an agent."""
        return self.is_entry and bool(self.text("captured")) and not self.text("reviewed")

    @property
    def type(self) -> str:
        return self.text("type").lower()

    @property
    def aliases(self) -> tuple[str, ...]:
        return self.values("aliases") + self.values("alias")

    @property
    def lifecycle(self) -> str:
        return found if (found := self.text("lifecycle").lower()) in LIFECYCLES else "active"

    @property
    def confidence(self) -> float | None:
        """As written, before any decay."""
        return fraction(self.text("confidence"))

    @property
    def importance(self) -> float | None:
        return fraction(self.text("importance"))

    @property
    def protected(self) -> bool:
        return self.flag("protected")

    @property
    def private(self) -> bool:
        """Anything but a clear no counts, so that a slip of the pen hides a note."""
        return bool(self.fields.get("private")) and self.text("private").lower() not in _NO

    @property
    def memory(self) -> bool | None:
        """Whether its header makes it a memory or the library's. None leaves that to `policy.is_memory`."""
        if self.text("memory").lower() in _NO:
            return False
        return True if self.flag("memory") or self.type in MEMORY_TYPES else None

    @property
    def is_unmarked(self) -> bool:
        """Whether memtool may have saved it before it marked memories. It gave each a type or a source."""
        has_keys = "type" in self.fields or "source" in self.fields
        return has_keys and "memory" not in self.fields and self.type != JOURNAL

    @property
    def created(self) -> datetime | None:
        return next(iter(self._dates(CREATED_KEYS)), None)

    @property
    def updated(self) -> datetime | None:
        return max(self._dates(UPDATED_KEYS), default=None)  # an editor's plugin may keep its own key

    def _dates(self, keys: tuple[str, ...]) -> list[datetime]:
        """Those that can be read. One may be a link to the day's note."""
        dates = (parse_date(self.text(key).strip("[]")) for key in keys if key in self.fields)
        return list(filter(None, dates))

    @property
    def expires(self) -> datetime | None:
        return parse_date(self.text("expires"))

    @property
    def changed(self) -> datetime:
        """When it was last written, by its header, its name, git, or else its file."""
        return self.updated or self.created or datetime.fromtimestamp(max(self.modified, 86400)).astimezone()


def strings(value: object) -> tuple[str, ...]:
    """The scalars of a frontmatter value, whether it is one or a list of them."""
    items = value if isinstance(value, list | tuple) else [value]
    return tuple(text for item in items if isinstance(item, str) and (text := item.strip()))


def fraction(text: str) -> float | None:
    """`0.9`, `0,9`, `90%` or `high` as a number from 0 to 1; None for anything else."""
    if not text or text.lower() in LEVELS:
        return LEVELS.get(text.lower())
    try:
        number = float(text.rstrip("% ").replace(",", ".")) / (100 if text.endswith("%") else 1)
    except ValueError:
        return None
    return number if math.isfinite(number) and 0 <= number <= 1 else None
