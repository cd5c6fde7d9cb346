"""How a memory's confidence fades while it is neither edited nor recalled."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING

from memtool import policy
from memtool.notes.note import Note
from memtool.recall.usage import Use, totals

if TYPE_CHECKING:
    from memtool.index.snapshot import Snapshot
    from memtool.workspace import Workspace

GRACE_DAYS = 7  # before an unused memory begins to fade
HALF_LIFE_DAYS = 180
PROTECTING_EDGES = 3  # A note with this many neighbours does not fade.


class Decay:
    """The vault at one moment. Make one for a whole query: it looks at the usage files once, if at all."""

    def __init__(self, ws: Workspace, snapshot: Snapshot) -> None:
        self._ws, self._snapshot, self._now = ws, snapshot, ws.clock()

    @cached_property
    def _recalls(self) -> Mapping[str, Use]:
        return totals(self._ws)

    @cached_property
    def _hits(self) -> Mapping[str, Use]:
        return totals(self._ws, "hit")

    def is_protected(self, note: Note) -> bool:
        return note.protected or (note.type != "rule" and self._snapshot.degree(note) >= PROTECTING_EDGES)

    def confidence(self, note: Note, edited: datetime | None = None) -> float | None:
        """None for a note that states none. `edited` is an edit that its header does not show."""
        if (written := note.confidence) is None:
            return None
        if not policy.is_memory(self._ws, note):
            return written
        last = max(note.changed, edited or note.changed)
        if self._idle_days(last) > 0:
            uses = (self._recalls.get(note.id), self._hits.get(note.id) if note.type == "rule" else None)
            last = max([last, *(use.last for use in uses if use)])
        if (idle := self._idle_days(last)) <= 0 or self.is_protected(note):
            return written
        return round(written * float(0.5 ** (idle / HALF_LIFE_DAYS)), 3)

    def _idle_days(self, last: datetime) -> float:
        return (self._now - last).total_seconds() / 86400 - GRACE_DAYS
