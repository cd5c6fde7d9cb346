"""Careful file handling: staying inside a folder, atomic replacement, and locks between processes."""

import json
import os
import stat
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

from memtool.errors import MemtoolError, UsageError
from memtool.locations import make_private

TEMPORARY_SUFFIX = ".memtool-tmp"
_IN_USE_SECONDS = 2.0

T = TypeVar("T")


def inside(root: Path, relative: str) -> Path:
    """`root/relative`, refused if it or a symlink on the way leads outside `root` or into `.git`."""
    parts = relative.replace("\\", "/").lower().split("/")
    if "\0" not in relative and not os.path.isabs(relative) and not {"..", ".git"} & set(parts):
        real = Path(os.path.realpath(root / relative))
        if real.is_relative_to(root) and ".git" not in real.relative_to(root).parts:
            return root / relative
    raise UsageError(f"{relative!r} leads outside the vault")


def read_if_present(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        return None


def stage(path: Path, data: bytes, mode: int = 0o666, *, temporary: Path | None = None) -> Path:
    """Write `data` to a hidden file beside `path`, with its permissions, ready to be renamed over it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if temporary:
        temporary.unlink(missing_ok=True)
    else:
        temporary = path.with_name(f".{os.urandom(6).hex()}{TEMPORARY_SUFFIX}")
    try:
        with open(temporary, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            if sys.platform != "win32":  # there the mode is only "read-only", which bars deleting the file
                with suppress(FileNotFoundError):
                    os.chmod(temporary, stat.S_IMODE(path.stat().st_mode))
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
    except BaseException as error:
        with suppress(OSError):
            temporary.unlink()
        if isinstance(error, OSError):
            error.filename = str(path)
        raise
    return temporary


def write_atomically(path: Path, data: bytes, mode: int = 0o666) -> None:
    """Replace a file so that a crash leaves the old bytes or the new. A symlink stays a symlink."""
    path = Path(os.path.realpath(path))
    staged = stage(path, data, mode)
    try:
        if sys.platform == "darwin":  # or the drive may store the new name before the new bytes
            sync_folder(path.parent)
        replace(staged, path)
    except BaseException:
        staged.unlink(missing_ok=True)
        raise
    sync_folder(path.parent)


def replace(source: Path, target: Path) -> None:
    """`os.replace`, waiting for a reader of either file. An error names the target."""
    _when_not_in_use(target, lambda: os.replace(source, target))


def remove(path: Path) -> None:
    """Delete a file, waiting for its reader."""
    _when_not_in_use(path, path.unlink)


def _when_not_in_use(path: Path, change: Callable[[], None]) -> None:
    """Windows refuses to change a file that is open, as in the watcher, git or a virus scanner."""
    deadline = time.monotonic() + _IN_USE_SECONDS
    while True:
        try:
            return change()
        except OSError as error:
            if sys.platform != "win32" or not isinstance(error, PermissionError):
                raise OSError(error.errno, error.strerror, str(path)) from None
            if time.monotonic() >= deadline:
                cause = "it is read-only, or open in another program"
                raise PermissionError(error.errno, cause, str(path)) from None
        time.sleep(0.02)


def read_json(path: Path, build: Callable[[Any], T]) -> T | None:
    """`build` applied to one of memtool's own JSON files. None if it is missing, damaged or misshapen."""
    try:
        return build(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError, LookupError, AttributeError):
        return None


def write_json(path: Path, value: object) -> None:
    """Replace one of memtool's own JSON files atomically. Only its user can read it or enter its folder."""
    make_private(path.parent)
    write_atomically(path, json.dumps(value).encode(), 0o600)


def sync_folder(folder: Path) -> None:
    """Make a rename in `folder` durable, where the system can.

    On macOS `fsync` only hands data to the drive. F_FULLFSYNC empties the drive's cache, so one call here
    also covers all the files that were staged before it.
    """
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            if sys.platform == "darwin":
                import fcntl

                with suppress(OSError):  # a network drive may not know it
                    fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
                    return
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


class LockBusyError(MemtoolError):
    """Another process kept a lock for longer than the caller would wait."""


@contextmanager
def locked(path: Path, timeout: float) -> Iterator[None]:
    """Hold an OS lock, which ends with its process. It excludes other threads too, and is not re-entrant.

    The filelock package does this as well, but imports asyncio, which costs a tenth of a recall.
    """
    make_private(path.parent)
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        deadline = time.monotonic() + timeout
        while not _try_lock(descriptor):
            if time.monotonic() >= deadline:
                raise LockBusyError(f"another memtool process is holding {path}; try again shortly")
            time.sleep(0.01)
        yield
    finally:
        os.close(descriptor)


def _try_lock(descriptor: int) -> bool:
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        return False
    return True
