"""How often and how lately each note was recalled.

This machine's running totals are in its state folder. `flush` copies them to the machine's own file in the
vault and never clears them, so a flush that fails or is repeated loses and doubles nothing. There a note
goes by a digest of its id, so that a note which is deleted leaves no word of its title behind.
"""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

from memtool import files
from memtool.errors import MemtoolError
from memtool.notes import dates
from memtool.text import read_text, short_hash

if TYPE_CHECKING:
    from memtool.git.transaction import Change
    from memtool.workspace import Workspace


SHARED = ".memtool/usage"

_LOG = "usage.jsonl"
_COMPACT_EVERY = 2**17  # bytes appended
_WAIT_SECONDS = 0.2

_Table = dict[tuple[str, str], tuple[int, str]]  # (kind, id) to (count, last in UTC, which sorts as text)
_Stamp = tuple[int, int, int]
_tables: dict[str, tuple[_Stamp, _Table]] = {}


@dataclass(frozen=True)
class Use:
    count: int
    last: datetime


class _Totals(Mapping[str, Use]):
    """The machines' tables, ours first, added up only for the ids that are asked about.

    Iteration gives a digest for a note that only other machines have used.
    """

    def __init__(self, tables: list[_Table], kind: str) -> None:
        self._tables, self._kind = tables, kind

    def __getitem__(self, id: str) -> Use:
        found = _rows(self._tables, self._kind, id)
        if not found:
            raise KeyError(id)
        return Use(sum(row[0] for row in found), datetime.fromisoformat(max(row[1] for row in found)))

    def __iter__(self) -> Iterator[str]:
        ids = (id for table in reversed(self._tables) for kind, id in table if kind == self._kind)
        return iter({digest(id): id for id in ids}.values())

    def __len__(self) -> int:
        return sum(1 for _ in self)


def digest(name: str) -> str:
    """What stands for a name in a record that is committed. No id or path begins with a slash."""
    return name if is_digest(name) else f"/{short_hash(name)}"


def is_digest(name: str) -> bool:
    return len(name) == 17 and name[0] == "/"


def _rows(tables: list[_Table], kind: str, id: str) -> list[tuple[int, str]]:
    shared_key = (kind, digest(id))
    found = [tables[0].get((kind, id)), *(table.get(shared_key) for table in tables[1:])]
    return [row for row in found if row]


def record(ws: Workspace, ids: Iterable[str], kind: str = "recall") -> None:
    """Count one use of each note. It never fails: a count is not worth a recall."""
    now = dates.stamp(ws.clock())
    _append(ws, {(kind, id): (1, now) for id in ids})


def carry(ws: Workspace, moved: Mapping[str, str]) -> None:
    """Let notes that were renamed, from old id to new, keep their use. Doing so again adds nothing."""
    rows: _Table = {}
    tables = _all_tables(ws)
    for kind in {kind for table in tables for kind, _ in table}:
        for old, new in moved.items():
            earlier, present = _rows(tables, kind, old), _rows(tables, kind, new)
            if (missing := sum(row[0] for row in earlier) - sum(row[0] for row in present)) > 0:
                rows[kind, new] = missing, max(row[1] for row in earlier)
    _append(ws, rows)


def totals(ws: Workspace, kind: str = "recall") -> Mapping[str, Use]:
    """Use on every machine, by id."""
    return _Totals(_all_tables(ws), kind)


def flush(ws: Workspace) -> list[Change]:
    """The change that shares this machine's totals; none if the vault has them already."""
    from memtool.git.transaction import Change

    if not (local := _table(os.path.join(ws.state, _LOG))):
        return []
    path = f"{SHARED}/{_own_file(ws)}"
    before = files.read_if_present(files.inside(ws.root, path))
    shared = _parse_shared(before or b"")
    merged = _by_digest([*shared.items(), *local.items()])
    return [] if merged == shared else [Change(path, before, _render(merged))]


def convert_shared(ws: Workspace) -> list[Change]:
    """The changes that put digests in place of the ids which 0.1.0 wrote, in any machine's file."""
    from memtool.git.transaction import Change

    found = []
    for file in sorted(files.inside(ws.root, SHARED).glob("*.jsonl")):
        data = b"" if file.is_symlink() else file.read_bytes()
        if data.count(b'"id"') != data.count(b'"id": "/'):
            found.append(Change(f"{SHARED}/{file.name}", data, _render(_parse_shared(data))))
    return found


def _own_file(ws: Workspace) -> str:
    from memtool.git.repository import machine_name  # Most recalls need nothing of git.

    return f"{machine_name(ws.state)}.jsonl"


def _by_digest(rows: Iterable[tuple[tuple[str, str], tuple[int, str]]]) -> _Table:
    """Each row is a running total, so of two for one note, as a merge may leave, the later stands."""
    table: _Table = {}
    for (kind, id), row in rows:
        key = (kind, digest(id))
        table[key] = max(row, table.get(key, row), key=_last_then_count)
    return table


def _last_then_count(row: tuple[int, str]) -> tuple[str, int]:
    return row[1], row[0]


def _all_tables(ws: Workspace) -> list[_Table]:
    tables = [_table(os.path.join(ws.state, _LOG))]
    with suppress(OSError, MemtoolError), os.scandir(os.path.join(ws.root, SHARED)) as listing:
        own = _own_file(ws) if tables[0] else ""
        for file in listing:
            is_usage = file.name.endswith(".jsonl") and ".clash-" not in file.name
            if is_usage and file.name != own and file.is_file(follow_symlinks=False):
                tables.append(_table(file.path, shared=True))
    return tables


def _append(ws: Workspace, rows: _Table) -> None:
    if not rows:
        return
    log, data = os.path.join(ws.state, _LOG), _render(rows)
    with suppress(OSError, MemtoolError), files.locked(ws.state / "usage.lock", _WAIT_SECONDS):
        with open(log, "ab", buffering=0) as file:
            before = _stamp(os.fstat(file.fileno()))
            file.write(b"\n" + data)  # the newline ends any line that a full disk cut short
            after = _stamp(os.fstat(file.fileno()))
        if (known := _tables.get(log)) and known[0] == before:
            for key, row in rows.items():
                _add(known[1], key, *row)
            _tables[log] = after, known[1]
        if before[0] // _COMPACT_EVERY != after[0] // _COMPACT_EVERY:
            files.write_atomically(Path(log), _render(_parse(Path(log).read_bytes())), 0o600)


def _stamp(status: os.stat_result) -> _Stamp:
    return status.st_size, status.st_mtime_ns, status.st_ino


def _table(path: str, *, shared: bool = False) -> _Table:
    try:
        stamp = _stamp(os.stat(path))
        if path not in _tables or _tables[path][0] != stamp:
            _tables[path] = stamp, (_parse_shared if shared else _parse)(Path(path).read_bytes())
    except OSError:
        return {}
    return _tables[path][1]


def _parse(data: bytes) -> _Table:
    table: _Table = {}
    for key, row in _read_rows(data):
        _add(table, key, *row)
    return table


def _parse_shared(data: bytes) -> _Table:
    return _by_digest(_read_rows(data))


def _read_rows(data: bytes) -> Iterator[tuple[tuple[str, str], tuple[int, str]]]:
    for line in filter(None, read_text(data).split("\n")):
        try:
            row = json.loads(line)
            moment = datetime.fromisoformat(last := row["last"])
            if len(last) != len("2026-12-25T14:05:00Z") or last[-1] != "Z":
                last = dates.stamp(moment)
            if 0 <= (count := int(row["count"])) < 2**63:
                yield (str(row.get("kind", "recall")), str(row["id"])), (count, last)
        except (ValueError, TypeError, KeyError, OverflowError, RecursionError):
            continue  # a damaged line costs only itself


def _add(table: _Table, key: tuple[str, str], count: int, last: str) -> None:
    earlier, then = table.get(key, (0, ""))
    table[key] = earlier + count, max(last, then)


def _render(table: _Table) -> bytes:
    rows = (
        {"id": id, "kind": kind, "count": n, "last": last} for (kind, id), (n, last) in sorted(table.items())
    )
    return "".join(json.dumps(row) + "\n" for row in rows).encode()
