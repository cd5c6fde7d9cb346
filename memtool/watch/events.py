"""File events as hints of what to do, and the proof that none is still on its way.

The proof is a marker: a change of our own, whose event comes after all earlier ones. That order holds only
within one inotify watch, since watchdog gives each watch its own thread. So the marker is a file in the vault
itself, opened with O_TMPFILE: it has no name, so neither git, an editor nor a sync tool can see it. Network
drives, where events miss what other machines do, have no such files; nor do macOS and Windows. There nothing
is ever proven, and every answer begins with a scan. So it does while a note can change without an event:
through a hard link, or on another drive that is mounted inside the vault.
"""

import logging
import os
import threading
from collections.abc import Callable, Iterable
from pathlib import Path

from watchdog import events
from watchdog.observers import Observer
from watchdog.observers.api import BaseObserver

from memtool.git.screening import is_per_machine
from memtool.index.scan import is_note
from memtool.locations import VAULT_FILE

_MARKER_SECONDS = 0.05  # watchdog holds everything for half a second behind a move; a scan is quicker
_STEERING = (".gitignore", VAULT_FILE)
_WANTED: list[type[events.FileSystemEvent]] = [  # no opens, or the index's own reads would wake us for ever
    events.FileCreatedEvent,
    events.FileModifiedEvent,
    events.FileClosedEvent,  # after writing, which is the only sign of a change through mmap
    events.FileAttribEvent,
    events.FileMovedEvent,
    events.FileDeletedEvent,
    events.DirCreatedEvent,
    events.DirAttribEvent,
    events.DirMovedEvent,
    events.DirDeletedEvent,
    events.EventsLostEvent,
]


class Events(events.FileSystemEventHandler):
    """Sets flags from the observer's thread, and calls `wake` when it has set one."""

    def __init__(self, root: Path, wake: Callable[[], None]) -> None:
        self._root, self._prefix, self._wake = root, os.path.join(root, ""), wake
        self._observer: BaseObserver | None = None
        self._marker = ""
        self._doubted: set[str] = set()  # notes that may change without an event
        self._caught_up = threading.Event()
        self._complaints = _Complaints(self.distrust)
        self.stale = True  # the index may differ from the disk
        self.edited = True  # there may be something to commit
        self.heard = 0  # events that bear on the index
        self.needs_restart = False  # a folder may have become readable, and has no watch yet
        self.problem: str | None = None  # why events cannot be relied on

    def start(self) -> None:
        """Begin to listen, or begin afresh. A failure is left in `problem`."""
        self.stop()
        self.needs_restart = False
        logging.getLogger("watchdog").addHandler(self._complaints)
        self._observer = Observer()
        try:
            self._observer.schedule(self, str(self._root), recursive=True, event_filter=_WANTED)
            self._observer.start()
        except OSError as error:
            self.stop()
            self.distrust(error.strerror or str(error))
        self._caught_up.set()
        self.stale = True

    def stop(self) -> None:
        observer, self._observer = self._observer, None
        if observer is not None:
            observer.stop()
            if observer.is_alive():
                observer.join()
        logging.getLogger("watchdog").removeHandler(self._complaints)

    def distrust(self, reason: str) -> None:
        self.problem = self.problem or reason
        self._wake()

    def unchanged(self) -> bool:
        """Whether no note has changed since the last call. The caller scans after a False."""
        proven = not self.stale and self.prove_delivery()
        if proven and not self.stale and not self._doubted:
            return True
        self.stale = False
        self._doubted -= {path for path in self._doubted.copy() if self._has_events(path)}
        return False

    def doubt(self, paths: Iterable[str]) -> None:
        """Have the next call of `unchanged` find out whether every change to these notes has an event."""
        self._doubted.update(paths)

    def _has_events(self, path: str) -> bool:
        try:
            folder = os.stat(os.path.dirname(self._prefix + path))
            return os.lstat(self._prefix + path).st_nlink == 1 and folder.st_dev == self._root.stat().st_dev
        except OSError:  # it is gone
            return True

    def prove_delivery(self) -> bool:
        """Whether every change made before this call has had its event."""
        flag = getattr(os, "O_TMPFILE", None)
        if flag is None or self._observer is None or self.problem or self.needs_restart:
            return False
        if not self._caught_up.is_set():  # one marker at a time, since its inode number will be used again
            return False
        try:
            descriptor = os.open(self._root, flag | os.O_WRONLY, 0o600)
            try:
                self._marker = f"#{os.fstat(descriptor).st_ino}"  # the kernel's name for it in events
                self._caught_up.clear()
                os.utime(descriptor)
            finally:
                os.close(descriptor)
        except OSError:
            return False
        return self._caught_up.wait(_MARKER_SECONDS) and not self.needs_restart

    @property
    def is_behind(self) -> bool:
        """A marker has not come back."""
        return self._observer is not None and not self._caught_up.is_set()

    def dispatch(self, event: events.FileSystemEvent) -> None:
        for full in filter(None, (event.src_path, event.dest_path)):
            path = os.fsdecode(full)[len(self._prefix) :].replace(os.sep, "/")
            if isinstance(event, events.FileClosedEvent) and not is_note(path):
                continue  # it may be an earlier marker's, and must not pass for this one's
            if path and path == self._marker:
                self._caught_up.set()
            elif not event.is_directory:
                if isinstance(event, events.FileCreatedEvent | events.FileMovedEvent) and is_note(path):
                    self._doubted.add(path)
                is_content = "/.git/" not in f"/{path}" and not is_per_machine(path)
                self._flag(stale=is_note(path) or path.endswith(_STEERING), edited=is_content)
            elif "/." not in f"/{path}":
                if isinstance(event, events.DirAttribEvent) or not path:  # no path: lost events, or the vault
                    self.needs_restart = True
                self._flag(stale=True, edited=True)

    def _flag(self, *, stale: bool, edited: bool) -> None:
        """The main thread clears a flag and then acts, so one that is still set needs no second call."""
        self.heard += stale
        if stale and not self.stale:
            self.stale = True
            self._wake()
        if edited and not self.edited:
            self.edited = True
            self._wake()


class _Complaints(logging.Handler):
    """When it runs out of watches for a new folder, watchdog only logs that."""

    def __init__(self, distrust: Callable[[str], None]) -> None:
        super().__init__(logging.WARNING)
        self._distrust = distrust

    def emit(self, record: logging.LogRecord) -> None:
        if "Unable" in record.getMessage():  # it recovers from an overflow by itself
            self._distrust(record.getMessage())
