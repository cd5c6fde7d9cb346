"""Running a function on another core. Threads would not help: they take turns for each system call."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TypeVar, cast

T = TypeVar("T")


@contextmanager
def forked(work: Callable[[], T]) -> Iterator[Callable[[], T]]:
    """Start `work`, which must only read, and yield a function that gives its result.

    If there can be no child process, or it fails, that function does the work itself.
    """
    import pickle

    if sys.platform != "linux" or not _has_one_thread():
        yield work
        return
    reading, writing = os.pipe()
    child = None
    with suppress(OSError):
        child = os.fork()
    if child == 0:
        try:
            os.close(reading)
            with open(writing, "wb") as sent:
                sent.write(pickle.dumps(work()))
        finally:
            os._exit(0)
    os.close(writing)

    def result() -> T:
        with suppress(EOFError, pickle.UnpicklingError):
            return cast(T, pickle.loads(received.read()))
        return work()

    try:
        with open(reading, "rb") as received:
            yield result
    finally:
        if child:
            with suppress(ChildProcessError):
                os.waitpid(child, 0)


def _has_one_thread() -> bool:
    """A child would inherit the locks that other threads hold, and nobody to release them."""
    with suppress(OSError):
        return len(os.listdir("/proc/self/task")) == 1
    return False
