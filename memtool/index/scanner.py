"""Scanning one vault again and again, and beginning a scan before it is needed. It imports no NumPy."""

import marshal
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from memtool.index.forking import forked, usable_cores
from memtool.index.scan import Scan, scan

_WORTH_A_PROCESS = 2000  # notes


class Scanner:
    """What the last scan learnt is kept in a file. It only saves time, so it may be old, torn or missing."""

    def __init__(self, root: Path, cache: Path) -> None:
        self._root, self._file = root, cache / "scanned"
        self._begun: dict[tuple[str, ...], Callable[[], Scan]] = {}  # by the setting `ignore`
        self._count, self._ignored = 0, dict[int, list[str]]()
        with suppress(OSError, ValueError, EOFError, TypeError):
            count, ignored = marshal.loads(self._file.read_bytes())
            self._count, self._ignored = int(count), dict(ignored)

    def scan(self, ignore: Sequence[str]) -> Scan:
        begun = self._begun.pop(tuple(ignore), None)
        return begun() if begun else scan(self._root, ignore, self._ignored)

    @contextmanager
    def ahead(self, ignore: Sequence[str]) -> Iterator[None]:
        """Begin the block's first scan now, on other cores, unless the vault is small."""
        if self._count < _WORTH_A_PROCESS or usable_cores() == 1:
            yield
            return
        with forked(partial(scan, self._root, ignore, self._ignored)) as self._begun[tuple(ignore)]:
            try:
                yield
            finally:
                self.forget()

    def forget(self) -> None:
        """Files have changed, so a scan that has begun may have missed it."""
        self._begun.clear()

    def remember(self, found: Scan) -> None:
        """Keep what helps the next scan. The caller holds the index's lock."""
        if (found.count, found.ignored) != (self._count, self._ignored):
            self._count, self._ignored = found.count, found.ignored
            with suppress(OSError):
                self._file.write_bytes(marshal.dumps((self._count, self._ignored)))
