"""Keeping admitted records in a temporary file, so that a large import needs little memory."""

import os
import pickle
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from typing import IO

from memtool.exchange.admission import Admitted
from memtool.exchange.records import Draft, Page, Place, Record
from memtool.write import Change

Ticket = tuple[int, int]  # offset and length


@dataclass(slots=True)
class Item:
    """What stays in memory of a record. The rest waits in the spool."""

    kind: type[Record]
    place: Place
    source: str
    digest: str
    path: str  # first where it would like to go, then where it is; empty if it is nowhere
    names: Sequence[str]
    pending: bool
    remark: str
    is_final: bool  # the spool has its bytes, and not the record
    ticket: Ticket
    turns: int = 0
    bare_source: str = ""
    anchor: str = ""
    is_skipped: bool = False

    @classmethod
    def of(cls, admitted: Admitted, spool: "Spool") -> "Item":
        record = admitted.record
        names = record.names if isinstance(record, Page) else ()
        known = (admitted.digest, admitted.path, names, admitted.pending, admitted.remark)
        ticket = spool.put(admitted.data if admitted.is_final else pickle.dumps(record))
        turns = record.turns if isinstance(record, Draft) else 0
        bare = record.bare_source if isinstance(record, Page) else ""
        return cls(type(record), record.place, record.source, *known, admitted.is_final, ticket, turns, bare)

    def load(self, spool: "Spool") -> Record:
        record: Record = pickle.loads(spool.get(self.ticket))  # only ever what `of` wrote a moment ago
        return record


class Spool:
    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._lock = threading.Lock()  # the write path stages files from several threads

    def put(self, data: bytes) -> Ticket:
        with self._lock:
            return self._file.seek(0, os.SEEK_END), self._file.write(data)

    def get(self, ticket: Ticket) -> bytes:
        with self._lock:
            self._file.seek(ticket[0])
            return self._file.read(ticket[1])

    def new_file(self, path: str, ticket: Ticket) -> Change:
        return _Spooled(path, self, ticket)


class _Spooled(Change):
    """A new file whose bytes are fetched whenever the write path asks for them."""

    _spool: Spool
    _ticket: Ticket

    def __init__(self, path: str, spool: Spool, ticket: Ticket) -> None:
        vars(self).update(path=path, before=None, _spool=spool, _ticket=ticket)

    @property
    def after(self) -> bytes:
        return self._spool.get(self._ticket)
