"""Keeping the bytes of new files in a temporary file, so that a large import needs little memory."""

import os
import threading
from collections.abc import Callable
from functools import partial
from typing import IO

from memtool.write import Change


class Spool:
    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._lock = threading.Lock()  # the write path stages files from several threads

    def put(self, data: bytes) -> Callable[[], bytes]:
        """Store the bytes, and give a function that reads them back."""
        with self._lock:
            return partial(self._read, self._file.seek(0, os.SEEK_END), self._file.write(data))

    def _read(self, offset: int, length: int) -> bytes:
        with self._lock:
            self._file.seek(offset)
            return self._file.read(length)


class SpooledChange(Change):
    """A change whose new bytes are fetched whenever the write path asks for them.

    It takes the bytes themselves too, since the policy may call `dataclasses.replace` on it.
    """

    _after: bytes | Callable[[], bytes]

    def __init__(self, path: str, before: bytes | None, after: bytes | Callable[[], bytes]) -> None:
        vars(self).update(path=path, before=before, _after=after)

    @property
    def after(self) -> bytes:
        return self._after if isinstance(self._after, bytes) else self._after()
