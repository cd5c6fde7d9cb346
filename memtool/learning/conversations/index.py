"""The index of past conversations: the notes' terms and static vectors, kept in SQLite.

The notes' index is built in memory, which transcripts outgrow. This one lies in the cache, is derived from
the agents' files alone, and forgets a conversation once its agent has deleted it.
"""

import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from functools import lru_cache
from pathlib import Path

import numpy as np

from memtool import files, policy
from memtool.credentials import redact
from memtool.errors import MemtoolError, explain
from memtool.index import segment
from memtool.index.batch import Array
from memtool.index.build import WIDTH
from memtool.learning.conversations import transcript_files
from memtool.learning.conversations.transcript_files import TranscriptFile
from memtool.learning.conversations.transcripts import Transcript, pieces
from memtool.models.folders import unit_rows
from memtool.models.static import StaticModel
from memtool.notes import terms
from memtool.recall import projects
from memtool.recall.checkouts import find_checkout
from memtool.workspace import Workspace

_SCHEMA = 1  # Raise it with any change to what is read or how it is stored.
_TABLES = """
CREATE TABLE IF NOT EXISTS files (id INTEGER PRIMARY KEY, path BLOB UNIQUE, stamp, agent, folder, origin);
CREATE TABLE IF NOT EXISTS passages (id INTEGER PRIMARY KEY, file, turn, line, role, time, text);
CREATE INDEX IF NOT EXISTS by_turn ON passages (file, turn);
CREATE TABLE IF NOT EXISTS vectors (id INTEGER PRIMARY KEY, vector);
CREATE TABLE IF NOT EXISTS model (fingerprint);
CREATE VIRTUAL TABLE IF NOT EXISTS words USING fts5(
    terms, detail = full, tokenize = "ascii tokenchars '=-_./:@>+#'"
);
PRAGMA secure_delete = ON;
PRAGMA synchronous = NORMAL;
"""
_PASSAGE = 1500  # characters
_STEP = 1000  # passages whose vectors are in memory together
_SCALE = 127  # a vector is stored as bytes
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
            if not policy.is_agent(ws):  # its path names another project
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
    database.execute(f"DELETE FROM vectors WHERE id IN (SELECT id {chosen})", (file, first))
    database.execute(f"DELETE {chosen}", (file, first))


def embed(ws: Workspace, database: sqlite3.Connection, model: StaticModel) -> None:
    """Give a vector to each passage that lacks one by this model."""
    if database.execute("SELECT fingerprint FROM model").fetchone() != (model.fingerprint,):
        database.executescript("DELETE FROM vectors; DELETE FROM model")
        database.execute("INSERT INTO model VALUES (?)", (model.fingerprint,))
    last = database.execute("SELECT coalesce(max(id), 0) FROM vectors").fetchone()[0]  # new ones come last
    total = database.execute("SELECT count(*) FROM passages WHERE id > ?", (last,)).fetchone()[0]
    for done in range(0, total, _STEP):
        following = "SELECT id, text FROM passages WHERE id > ? ORDER BY id LIMIT ?"
        ids, texts = zip(*database.execute(following, (last, _STEP)), strict=True)
        packed = map(bytes, np.rint(_vectors(model, texts) * _SCALE).astype("i1"))
        database.executemany("INSERT INTO vectors VALUES (?, ?)", zip(ids, packed, strict=True))
        database.commit()
        last = ids[-1]
        ws.reporter.progress("Embedding conversations", done + len(ids), total)


def cosines(database: sqlite3.Connection, model: StaticModel, query: str) -> Array:
    """Each passage's likeness to the query, by its id."""
    wanted = _vectors(model, [query])[0] / _SCALE
    found = np.zeros(database.execute("SELECT coalesce(max(id), 0) + 1 FROM vectors").fetchone()[0], "f4")
    rows = database.execute("SELECT id, vector FROM vectors")
    while some := rows.fetchmany(_STEP):
        ids, packed = zip(*some, strict=True)
        found[list(ids)] = np.frombuffer(b"".join(packed), "i1").reshape(len(ids), -1) @ wanted
    return found


def _vectors(model: StaticModel, texts: Sequence[str]) -> Array:
    return unit_rows(model.encode(texts)[:, :WIDTH])


def terms_of(text: str) -> str:
    """With spaces between them."""
    return " ".join(map(_chunk_terms, text.split()))


@lru_cache(100_000)
def _chunk_terms(chunk: str) -> str:
    return " ".join(terms.term(word).strip() for word in terms.words(chunk))


def scope_of(ws: Workspace, folder: str) -> str:
    """The scope of the project that a conversation was held in; empty if it was in none."""
    if not os.path.isabs(folder) or not folder.isprintable():
        return ""
    with ws.request(cwd=folder):
        return projects.project_scope(ws) or ""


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
