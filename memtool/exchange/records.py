"""What importers yield. A record's `source` names it: in the vault, and in the links of other records."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from hashlib import blake2b

from memtool.errors import MemtoolError

LARGEST_RECORD = 10 * 2**20
TOO_LARGE = "it is over the limit of 10 MB for one record"
MIXED_ENCODING = "it has bytes that do not fit the encoding of the file's start; save the file as UTF-8"


class BadRecordError(MemtoolError):
    """Why one record or file cannot be imported. The rest goes on."""


@dataclass(frozen=True)
class Skip:
    """A record that was left out. `line` is its row in a database table, and 0 for a whole file."""

    file: str
    line: int
    reason: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.reason}" if self.line else f"{self.file}: {self.reason}"


@dataclass(frozen=True)
class LeftOut:
    """Things that are no fault and get no note, such as a conversation's tool calls."""

    kind: str  # turn, part (of a turn), file, line, row, observation or link
    reason: str
    count: int = 1


@dataclass(frozen=True)
class Imported:
    format: str
    added: int
    unchanged: int
    skipped: int
    pending: int  # of those added, how many wait for review
    skips: tuple[Skip, ...]
    paths: tuple[str, ...]  # the files written, or that would be
    commit: str | None
    dry_run: bool
    turns: int = 0  # in the conversations that were added or are unchanged
    left_out: tuple[LeftOut, ...] = ()


@dataclass(frozen=True)
class Place:
    file: str
    line: int = 0

    def skip(self, reason: str) -> Skip:
        return Skip(self.file, self.line, reason)


@dataclass(frozen=True)
class Relation:
    """A link that is written as a line of the body, such as `- depends_on [[orders-db]]`."""

    label: str
    target: str  # a source
    name: str  # what to write if no note has that source


@dataclass(frozen=True)
class Draft:
    """A note to compose."""

    place: Place
    source: str
    text: str
    title: str = ""  # without one, the note is named after its first words
    scope: str = ""
    fields: Mapping[str, object] = field(default_factory=dict)
    links: Mapping[str, Sequence[str]] = field(default_factory=dict)  # frontmatter key to sources
    relations: Sequence[Relation] = ()
    is_memory: bool = True  # a conversation is not, and joins the library
    turns: int = 0

    @property
    def has_links(self) -> bool:
        return bool(self.relations) or any(self.links.values())


@dataclass(frozen=True)
class Jotting:
    """An entry for the journal of a scope."""

    place: Place
    source: str
    text: str
    title: str
    scope: str
    moment: datetime
    fields: Mapping[str, str]


@dataclass(frozen=True)
class Project:
    """The code project that another tool kept a memory for."""

    name: str
    folder: str  # where it is on this machine; empty if it was not found


@dataclass(frozen=True)
class Page:
    """A Markdown file that keeps its name and text, but for added keys and links that must follow it."""

    place: Place
    source: str
    path: str
    text: str
    fields: Mapping[str, object] = field(default_factory=dict)
    names: Sequence[str] = ()  # what links may call it, besides its file name
    project: Project | None = None
    bare_source: str = ""  # its source in an import that did not know its project, as 0.1.0's
    is_private: bool = False  # by its path in the source


@dataclass(frozen=True)
class Copy:
    """A file to write byte for byte."""

    place: Place
    source: str
    path: str
    data: bytes
    seal: str = ""
    is_private: bool = False  # by its path in the vault that it came from

    @property
    def is_note(self) -> bool:
        """From an export, and so bound to its path. An attachment may be renamed."""
        return self.path.lower().endswith(".md")


@dataclass(frozen=True)
class PatchFile:
    """The text of a patch for `apply`."""

    place: Place
    text: str


Record = Draft | Jotting | Page | Copy


def fingerprint(content: str | bytes) -> str:
    """A short hash. Blank lines and other spacing in text make no difference."""
    data = content if isinstance(content, bytes) else " ".join(content.split()).encode(errors="replace")
    return blake2b(data, digest_size=8).hexdigest()
