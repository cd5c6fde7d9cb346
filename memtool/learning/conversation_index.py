"""The index of past conversations: the terms of the notes' analyser, in SQLite's full-text tables.

The notes' index is built in memory, which transcripts outgrow. This one lies in the cache, is derived from
the agents' files alone, and forgets a conversation once its agent has deleted it.
"""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import lru_cache
from pathlib import Path

from memtool import files
from memtool.credentials import redact
from memtool.errors import MemtoolError, explain
from memtool.index import segment
from memtool.learning import transcript_files
from memtool.learning.transcript_files import TranscriptFile
from memtool.learning.transcripts import Transcript, pieces
from memtool.notes import terms
from memtool.recall.checkouts import find_checkout
from memtool.workspace import Workspace

_SCHEMA = 1  # Raise it with any change to what is read or how it is stored.
_TABLES = """
CREATE TABLE IF NOT EXISTS files (id INTEGER PRIMARY KEY, path BLOB UNIQUE, stamp, agent, folder, origin);
CREATE TABLE IF NOT EXISTS passages (id INTEGER PRIMARY KEY, file, turn, line, role, time, text);
CREATE INDEX IF NOT EXISTS by_turn ON passages (file, turn);
CREATE VIRTUAL TABLE IF NOT EXISTS words USING fts5(
    terms, detail = full, tokenize = "ascii tokenchars '=-_./:@>+#'"
);
PRAGMA secure_delete = ON;
PRAGMA synchronous = NORMAL;
"""
_PASSAGE = 1500  # characters
_LOCK_SECONDS = 600.0


@contextmanager
def current(ws: Workspace) -> Iterator[sqlite3.Connection]:
    """The index, brought up to date. A damaged one is built again."""
    file = ws.cache / "conversations" / f"{_SCHEMA}.{segment.SCHEMA}.sqlite"
    with files.locked(ws.cache / "conversations.lock", _LOCK_SECONDS):
        try:
            try:
                database = _refreshed(ws, file)
            except sqlite3.DatabaseError as error:
                if isinstance(error, sqlite3.OperationalError):  # such as a full disk
                    raise
                file.unlink()
                database = _refreshed(ws, file)
            with closing(database):
                yield database
        except sqlite3.DatabaseError as error:
            file.unlink(missing_ok=True)
            raise MemtoolError(f"{file}: {error}; the next search builds it again") from None


def _refreshed(ws: Workspace, file: Path) -> sqlite3.Connection:
    if not file.exists():
        for outdated in file.parent.glob("*"):
            outdated.unlink()
        files.write_atomically(file, b"", 0o600)
    database = sqlite3.connect(file)
    try:
        database.executescript(_TABLES)
        _refresh(ws, database)
    except BaseException:
        database.close()
        raise
    return database


def _refresh(ws: Workspace, database: sqlite3.Connection) -> None:
    """Work is committed in steps, so that an interrupted first search need not start again."""
    known = {path: (id, stamp) for id, path, stamp in database.execute("SELECT id, path, stamp FROM files")}
    found = {bytes(file.path): file for file in transcript_files.find_all()}
    for path in known.keys() - found.keys():
        _delete_passages(database, known[path][0])
        database.execute("DELETE FROM files WHERE path = ?", (path,))
    changed = [file for path, file in found.items() if known.get(path, (0, ""))[1] != file.stamp]
    for done, file in enumerate(changed, 1):
        try:
            _read(database, file)
        except OSError as error:
            ws.reporter.notice(f"a conversation is not searched: {explain(error)}")
        if done % 20 == 0:
            database.commit()
        ws.reporter.progress("Indexing conversations", done, len(changed))
    database.commit()


def _read(database: sqlite3.Connection, file: TranscriptFile) -> None:
    """Keep the passages that are as they were, up to the first that is not."""
    transcript, path = Transcript(file.path), bytes(file.path)
    folder = transcript.folder or transcript_files.working_folder(file)
    # The origin is kept from the first reading, since a worktree may be gone by the next.
    row = (path, file.agent, folder.encode(errors="replace").decode(), os.fsencode(origins(folder)[0]))
    database.execute("INSERT OR IGNORE INTO files (path, agent, folder, origin) VALUES (?, ?, ?, ?)", row)
    database.execute(
        "UPDATE files SET folder = ?, origin = ? WHERE path = ? AND folder = ''", (*row[2:], path)
    )
    id = database.execute("SELECT id FROM files WHERE path = ?", (path,)).fetchone()[0]
    earlier = "SELECT id, turn, line, role, text FROM passages WHERE file = ? ORDER BY turn, id"
    old = iter([(first, hash(tuple(rest))) for first, *rest in database.execute(earlier, (id,))])
    for number, turn in enumerate(transcript.turns()):
        time = turn.time.timestamp() if turn.time else file.modified
        for text in pieces(redact(turn.text), _PASSAGE):
            if before := next(old, None):
                if before[1] == hash((number, turn.line, turn.role, text)):
                    continue
                _delete_passages(database, id, before[0])
                old = iter(())
            values = (id, number, turn.line, turn.role, time, text)
            added = database.execute("INSERT INTO passages VALUES (NULL, ?, ?, ?, ?, ?, ?)", values).lastrowid
            database.execute("INSERT INTO words (rowid, terms) VALUES (?, ?)", (added, terms_of(text)))
    if before := next(old, None):
        _delete_passages(database, id, before[0])
    database.execute("UPDATE files SET stamp = ? WHERE id = ?", (file.stamp, id))


def _delete_passages(database: sqlite3.Connection, file: int, first: int = 0) -> None:
    chosen = "FROM passages WHERE file = ? AND id >= ?"
    database.execute(f"DELETE FROM words WHERE rowid IN (SELECT id {chosen})", (file, first))
    database.execute(f"DELETE {chosen}", (file, first))


def terms_of(text: str) -> str:
    """With spaces between them."""
    return " ".join(map(_chunk_terms, text.split()))


@lru_cache(100_000)
def _chunk_terms(chunk: str) -> str:
    return " ".join(terms.term(word).strip() for word in terms.words(chunk))


def origins(folder: str) -> list[str]:
    """What tells a folder's project from others of the same name, the most lasting first.

    A home folder that is kept in git does not make all below it one project.
    """
    if not os.path.isabs(folder) or not folder.isprintable():
        return [""]
    checkout = find_checkout(real := os.path.realpath(folder))
    if not checkout or checkout.top == os.path.realpath(os.path.expanduser("~")):
        return [real]
    return [*filter(None, [checkout.remote]), checkout.git, checkout.top]
