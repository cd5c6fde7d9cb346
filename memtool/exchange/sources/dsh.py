"""dsh-long-memory's SQLite database: memories, edges, the confirmation queue, corrections and rules."""

import os
import shutil
import sqlite3
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from functools import partial
from itertools import pairwise
from pathlib import Path

from memtool.exchange.origin import Origin
from memtool.exchange.records import BadRecordError, Draft, LeftOut, Place, Relation, Skip
from memtool.exchange.rows import Row, converted, each_file
from memtool.learning.overheard import corrections
from memtool.notes.names import clean_tags, slug
from memtool.text import read_text

_TRIGGERS = {"user_correction": "user", "tool_error": "tool-error", "agent_error": "agent-error"}
_CORRECTIONS = {"promoted": "archived", "ignored": "rejected"}
_RETIRED = ("archived", "superseded", "rejected")


def is_database(origin: Origin) -> bool:
    return any(origin.head(name).startswith("SQLite format 3\0") for name in _files(origin))


def read_database(origin: Origin) -> Iterator[Draft | Skip | LeftOut]:
    return each_file(_files(origin), partial(_database, origin))


def _files(origin: Origin) -> list[str]:
    return origin.named("long-memory.db")


@contextmanager
def _opened(origin: Origin, name: str) -> Iterator[sqlite3.Connection]:
    """A private copy. Even a read-only connection makes files beside a WAL database, or misses its log."""
    with tempfile.TemporaryDirectory() as folder:
        copy, path = Path(folder, "copy.db"), origin.members[name].path
        for _ in range(5):  # its program may be running, and move the log into it between our two reads
            before = path and path.stat().st_mtime_ns
            for ending in ("", "-wal", "-journal"):
                _copy(origin, name, ending, Path(f"{copy}{ending}"))
            if before == (path and path.stat().st_mtime_ns):
                break
        else:
            raise BadRecordError("it keeps changing; stop the program that is writing to it")
        with closing(sqlite3.connect(copy)) as database:
            database.text_factory = read_text
            yield database


def _copy(origin: Origin, name: str, ending: str, copy: Path) -> None:
    copy.unlink(missing_ok=True)
    if name + ending in origin.members:
        with origin.binary(name + ending) as file, copy.open("wb") as target:
            shutil.copyfileobj(file, target)
    elif origin.is_file and (path := origin.members[name].path):
        with suppress(FileNotFoundError):
            shutil.copyfile(os.path.realpath(path) + ending, copy)


def _table(origin: Origin, name: str, database: sqlite3.Connection, table: str) -> Iterator[Row | Skip]:
    """Older databases lack some tables. A row's number stands in for its line."""
    file, number = f"{name}:{table}", 0
    try:
        query = "SELECT 1 FROM sqlite_master WHERE type = 'table' AND lower(name) = ?"
        if not database.execute(query, [table]).fetchone():
            if table == "memories":
                raise BadRecordError("it has no `memories` table")
            return
        cursor = database.execute(f"SELECT * FROM {table}")
        columns = [column[0] for column in cursor.description]
        for number, cells in enumerate(cursor, 1):
            values = [read_text(cell) if isinstance(cell, bytes) else cell for cell in cells]
            yield Row(Place(file, number), dict(zip(columns, values, strict=True)), origin.reporter)
    except (sqlite3.Error, UnicodeError, MemoryError) as error:
        yield Skip(file, number + 1, f"the table cannot be read from here on: {error}")


def _database(origin: Origin, name: str) -> Iterator[Draft | Skip | LeftOut]:
    with _opened(origin, name) as database:
        table = partial(_table, origin, name, database)
        memories = list(table("memories"))
        known = {row.word("id"): row for row in memories if isinstance(row, Row)}
        relations, tags = defaultdict(list), {}
        for row in table("edges"):
            if isinstance(row, Skip):
                yield row
            elif row.word("src") in known and row.word("dst") in known:
                target = row.word("dst")
                relations[row.word("src")].append(
                    Relation(row.word("predicate") or "related", _source(target), target)
                )
            else:
                yield row.place.skip("this edge joins a memory that is not in the database")
        queue = []
        for row in table("confirm_queue"):
            if (
                isinstance(row, Row)
                and row.word("status").lower() == "approved"
                and row.word("memory_id") in known
            ):
                tags[row.word("memory_id")] = row.tags("tags")  # only the queue has any
                yield LeftOut("row", "an approved entry of the queue, whose memory is a record of its own")
            else:
                queue.append(row)
        successions = _successions(list(known.values()))

        def memory(row: Row) -> Iterator[Draft]:
            id, status = row.word("id"), row.word("status").lower()
            draft = _memory(row, id, status if status in _RETIRED else "", tags.get(id, []))
            yield replace(draft, relations=list(dict.fromkeys(relations[id])), links=successions.get(id, {}))

        yield from converted(memories, memory)
        yield from converted(queue, _queued)
        yield from converted(table("corrections"), _correction)
        promoted = defaultdict(list)
        for row in (row for row in table("corrections") if isinstance(row, Row)):
            promoted[row.word("rule_id")].append(row.word("id"))
        yield from converted(table("rules"), lambda row: _rule(row, promoted[row.word("id")]))


def _source(id: str, kind: str = "") -> str:
    return f"dsh-long-memory:{kind}{id}"


def _successions(memories: list[Row]) -> dict[str, dict[str, list[str]]]:
    """Memories that share a supersession key replace one another, in the order they were observed."""
    chains: dict[tuple[str, str], list[Row]] = defaultdict(list)
    for row in memories:
        if key := row.word("supersession_key"):
            chains[row.word("scope"), key].append(row)
    links: dict[str, dict[str, list[str]]] = defaultdict(dict)
    for chain in chains.values():
        chain.sort(key=lambda row: (row.word("status").lower() != "superseded", row.date("observed_at")))
        for old, new in pairwise(chain):
            if old.word("status").lower() == "superseded":
                links[old.word("id")]["superseded_by"] = [_source(new.word("id"))]
                links[new.word("id")]["supersedes"] = [_source(old.word("id"))]
    return links


def _memory(row: Row, id: str, lifecycle: str, tags: list[str]) -> Draft:
    fields = {
        "type": row.word("type").lower() or "fact",
        "tags": tags,
        "created": row.date("observed_at", "created_at"),
        "confidence": row.fraction("confidence"),
        "lifecycle": lifecycle,
        "origin": row.word("origin"),
    }
    scope = row.word("scope")
    return Draft(row.place, _source(id), row.need("content"), "", scope and slug(scope), fields)


def _queued(row: Row) -> Iterator[Draft]:
    lifecycle = {"approved": "", "rejected": "rejected"}.get(row.word("status").lower(), "pending")
    yield _memory(row, f"queue:{row.word('queue_id')}", lifecycle, row.tags("tags"))


def _correction(row: Row) -> Iterator[Draft]:
    lesson = row.need("correct_action", "rule", "error_summary", "root_cause")
    parts = {"": "error_summary", "Cause: ": "root_cause", "Rule: ": "rule", "Context: ": "context"}
    said = [
        label + text
        for label, key in parts.items()
        if (text := row.text(key)) not in ("", "{}", "[]", lesson)
    ]
    fields = {
        "type": "correction",
        "created": row.date("created_at"),
        "lifecycle": _CORRECTIONS.get(row.word("status").lower(), "pending"),
        "trigger": _TRIGGERS.get(row.word("trigger").lower(), "user"),
    }
    text = corrections.imported_body(lesson, "\n".join(said))
    yield Draft(row.place, _source(row.word("id"), "correction:"), text, "", "corrections", fields)


def _rule(row: Row, promoted: list[str]) -> Iterator[Draft]:
    status = row.word("status").lower()
    fields = {
        "type": "rule",
        "tags": list(clean_tags([row.word("category"), *row.tags("tags")])),
        "created": row.date("created_at"),
        "lifecycle": status if status in _RETIRED else "pending",
    }
    based_on = [_source(id, "correction:") for id in [*row.texts("source_corrections"), *promoted]]
    source = _source(row.word("id"), "rule:")
    yield Draft(row.place, source, row.need("content"), "", "rules", fields, {"based_on": based_on})
