"""What hooks overheard, and what was proposed from it. It is kept on this machine, outside the vault.

Nothing here enters git by itself. Accepting an item writes a new note of the text that the person read.
"""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, fields
from datetime import datetime
from typing import Any

from memtool import files
from memtool.errors import MemtoolError, NotFoundError
from memtool.notes.note import note_id
from memtool.notes.titles import title_from
from memtool.text import short_hash
from memtool.workspace import Workspace

ACCEPTED_KEY = "proposal"  # in a note, the `key` of the item that it was made from
_FILE = "overheard.json"
_FORMAT = 1
_LOCK_SECONDS = 5.0
_MOST_UNDECIDED = 2000


@dataclass(frozen=True)
class Item:
    id: str  # shaped like a note's, and never written into the vault
    kind: str  # correction; rule or memory, a draft; or repeat, the count for a correction that is a note
    text: str
    scope: str  # where it was heard, or where it would apply
    last_seen: datetime
    status: str = "pending"  # or rejected; or archived, as a draft is once it has become a note
    count: int = 1
    context: str = ""  # the agent's last message, or a failing command and its output
    trigger: str = "user"
    session: str = ""
    signature: str = ""  # errors with one signature are the same error
    folder: str = ""  # in the code repository that `scope` stands for, if it stands for one
    claim: str = ""  # the path of that project's record, if the vault had none yet
    sources: tuple[str, ...] = ()  # the ids of what it was proposed from
    event: str = ""  # the last one counted, so that handling an event twice counts it once
    origin: str = ""  # of a draft that no person asked for: noticed, agent or conversation
    quote: str = ""  # the user's words that a draft rests on
    place: str = ""  # where the hook saw the user type a correction or a quote, as `typed.place` names it
    supersedes: tuple[str, ...] = ()  # the notes that accepting a draft retires
    fields: dict[str, Any] = field(default_factory=dict)  # for the header of a draft's note
    key: str = field(default_factory=lambda: f"p{os.urandom(6).hex()}")

    @property
    def type(self) -> str:
        return str(self.fields.get("type", self.kind))

    @property
    def title(self) -> str:
        return str(self.fields.get("title") or title_from(self.text))

    @property
    def mark(self) -> str:
        """Its id in review, which changes with the text and with where it would apply."""
        return short_hash(f"{self.key}\0{self.scope}\0{self.text}", 5)


def load(ws: Workspace, kind: str | None = None) -> dict[str, Item]:
    """The items of one kind, or of all, by id and oldest first."""
    file = ws.state / _FILE
    if (data := files.read_if_present(file)) is None:
        return {}
    try:
        stored = json.loads(data)
        if stored["format"] != _FORMAT:
            raise MemtoolError(f"{file} was written by a later version of memtool; upgrade it")
        items = [_item(record) for record in stored["items"]]
    except (ValueError, TypeError, KeyError) as error:
        aside = file.with_name(f"overheard-damaged-{os.urandom(3).hex()}.json")
        os.replace(file, aside)
        ws.reporter.notice(f"{file} could not be read ({error}), so it was moved to {aside.name}")
        return {}
    return {item.id: item for item in items if kind in (None, item.kind)}


def version(ws: Workspace) -> str:
    """A short text that differs once an item does."""
    try:
        return f"{(ws.state / _FILE).stat().st_mtime_ns:x}"
    except FileNotFoundError:
        return ""


def _record(item: Item) -> dict[str, Any]:
    return asdict(item) | {"last_seen": item.last_seen.isoformat()}


def _item(record: dict[str, Any]) -> Item:
    known = {key.name: record[key.name] for key in fields(Item) if key.name in record}
    known.update(last_seen=datetime.fromisoformat(record["last_seen"]), sources=tuple(record["sources"]))
    known["supersedes"] = tuple(record.get("supersedes", ()))
    return Item(**known)


@contextmanager
def editing(ws: Workspace) -> Iterator[dict[str, Item]]:
    """All items by id, to change in place. They are saved on leaving, unless by an exception.

    It is not re-entrant. Whoever needs the vault's lock as well takes that first.
    """
    with files.locked(ws.state / "overheard.lock", _LOCK_SECONDS):
        items = load(ws)
        before = dict(items)
        yield items
        if items != before:
            records = [_record(item) for item in _within_limit(list(items.values()))]
            files.write_json(ws.state / _FILE, {"format": _FORMAT, "items": records})


def _within_limit(items: list[Item]) -> list[Item]:
    """Drop the oldest undecided corrections beyond the limit, with the drafts that were only noticed."""
    unasked = [item for item in items if item.origin == "noticed" and item.status == "pending"]
    keys = {item.key for item in unasked}
    used = {source for item in items if item.key not in keys for source in item.sources}
    loose = [i for i in items if i.kind == "correction" and i.status == "pending" and i.id not in used]
    dropped = {item.id for item in sorted(loose, key=lambda item: item.last_seen)[:-_MOST_UNDECIDED]}
    dropped |= {item.id for item in unasked if dropped.issuperset(item.sources)}
    return [item for item in items if item.id not in dropped]


def named(items: Sequence[Item], name: str) -> Item | None:
    """The item with this id, or whose id ends in this name, or with this text."""
    name = note_id(name.strip())
    found = [item for item in items if item.id == name] or [
        item for item in items if item.id.endswith(f"/{name}") or item.text.casefold() == name.casefold()
    ]
    if len(found) > 1:
        raise NotFoundError(f"{name!r} names several: {', '.join(item.id for item in found)}")
    return found[0] if found else None
