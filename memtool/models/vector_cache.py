"""Vectors kept by their text's hash, so that no text is embedded twice."""

import os
import sqlite3
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from hashlib import blake2b
from pathlib import Path

import numpy as np

from memtool.locations import make_private
from memtool.models.folders import Floats

CACHE_BYTES = 2 << 30

_SCHEMA = """
PRAGMA synchronous = OFF;
CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, day INTEGER NOT NULL, vector BLOB NOT NULL);
CREATE INDEX IF NOT EXISTS by_day ON vectors (day);
"""


class VectorCache:
    """Only a saving, so it never raises: with no folder, or a damaged, busy or full one, it keeps nothing."""

    def __init__(self, folder: Path | None, model: str) -> None:
        self._model = model.encode()
        self._path = folder / "vectors.sqlite" if folder else None
        self._database: sqlite3.Connection | None = None
        self._today = int(time.time() // 86400)
        if self._path:
            with self._tolerant():
                make_private(self._path.parent)
                if not self._path.exists():  # Closing a second descriptor would drop SQLite's locks.
                    os.close(os.open(self._path, os.O_CREAT | os.O_WRONLY, 0o600))
                self._database = sqlite3.connect(self._path, timeout=2)
                self._database.executescript(_SCHEMA)

    def get(self, texts: Iterable[str]) -> dict[str, Floats]:
        found: dict[str, Floats] = {}
        if database := self._database:
            with self._tolerant(), database:
                for text in texts:
                    key = self._key(text)
                    row = database.execute("SELECT day, vector FROM vectors WHERE key = ?", (key,)).fetchone()
                    if row:
                        found[text] = np.frombuffer(row[1], np.float32)
                    if row and row[0] != self._today:
                        database.execute("UPDATE vectors SET day = ? WHERE key = ?", (self._today, key))
        return found

    def put(self, vectors: Mapping[str, Floats]) -> None:
        """Keep these. Once the file is at its limit, the longest unused make way."""
        if database := self._database:
            with self._tolerant(), database:
                pages, free, size = (
                    database.execute(f"PRAGMA {name}").fetchone()[0]
                    for name in ("page_count", "freelist_count", "page_size")
                )
                if (pages - free) * size >= CACHE_BYTES:
                    oldest = "SELECT rowid FROM vectors ORDER BY day, rowid LIMIT ?"
                    database.execute(f"DELETE FROM vectors WHERE rowid IN ({oldest})", (2 * len(vectors),))
                rows = [(self._key(text), self._today, vector.tobytes()) for text, vector in vectors.items()]
                database.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?, ?)", rows)

    def clear(self) -> None:
        self.close()
        if self._path:
            with suppress(OSError):
                self._path.unlink()

    def close(self) -> None:
        if self._database:
            self._database.close()
        self._database = None

    def _key(self, text: str) -> bytes:
        return blake2b(text.encode(), key=self._model, digest_size=16).digest()

    @contextmanager
    def _tolerant(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.OperationalError):  # Busy, full or read-only: the file itself is sound.
            self.close()
        except (sqlite3.DatabaseError, ValueError, TypeError):
            self.clear()
