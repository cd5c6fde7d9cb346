"""Sharing work between cores. Threads would not help: they take turns, even for each system call."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import IO, TypeVar, cast

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_CORES = 4


def usable_cores() -> int:
    """1 if this process must not fork: a child would inherit the locks that other threads hold."""
    with suppress(OSError):
        if sys.platform == "linux" and len(os.listdir("/proc/self/task")) == 1:
            return min(len(os.sched_getaffinity(0)), _MOST_CORES)
    return 1


@contextmanager
def forked(work: Callable[[], Result]) -> Iterator[Callable[[], Result]]:
    """Start `work` as `shared` does, and yield a function that gives its result once."""
    with shared(lambda _: work(), [None], usable_cores()) as results:
        yield results.__next__


@contextmanager
def shared(
    work: Callable[[Item], Result], items: Sequence[Item], cores: int, tick: Callable[[], None] = lambda: None
) -> Iterator[Iterator[Result]]:
    """`map(work, items)`, begun at once in as many child processes as `cores`, if that is more than 1.

    `work` must only read. Where a child cannot be started, or fails, this process does its work.
    `tick` is called a few times a second while a child is waited for.
    """
    if cores == 1:
        yield map(work, items)
        return
    import pickle
    import select

    def result(number: int) -> Result:
        poll, pipe = select.poll(), pipes[number % cores]
        poll.register(pipe, select.POLLIN)
        while not poll.poll(250):
            tick()
        with suppress(EOFError, pickle.UnpicklingError):
            return cast(Result, pickle.load(pipe))
        return work(items[number])

    with ExitStack() as children:
        shares = (items[first::cores] for first in range(min(cores, len(items))))
        pipes = [children.enter_context(_child(map(pickle.dumps, map(work, share)))) for share in shares]
        yield map(result, range(len(items)))


@contextmanager
def _child(output: Iterator[bytes]) -> Iterator[IO[bytes]]:
    """A pipe from a process that writes `output` to it, and that does not outlive this block."""
    import signal

    reading, writing = os.pipe()
    child = None
    with suppress(OSError):
        child = os.fork()
    if child == 0:
        try:
            os.close(reading)
            with open(writing, "wb") as sent:
                for piece in output:
                    sent.write(piece)
                    sent.flush()
        finally:
            os._exit(0)
    os.close(writing)
    try:
        with open(reading, "rb") as received:
            yield received
    finally:
        with suppress(ChildProcessError):
            if child and not os.waitpid(child, os.WNOHANG)[0]:
                os.kill(child, signal.SIGKILL)
                os.waitpid(child, 0)
