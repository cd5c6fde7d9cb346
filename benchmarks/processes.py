"""Timing whole processes, and running a watcher beside them. Linux and macOS only."""

import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from memtool.watch import client

MEMTOOL = str(Path(sys.executable).with_name("memtool"))
# A child's peak memory starts at its parent's size, so a small parent does the starting and the timing.
_LAUNCHER = """
import os, sys, time
started = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ), 0)
open(sys.argv[1], "w").write(f"{time.perf_counter() - started} {usage.ru_maxrss} {sum(usage[:2])}")
sys.exit(os.waitstatus_to_exitcode(status))
"""


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float = 0.0
    cpu_seconds: float = 0.0  # with its children's


def run(*command, stdin="", cwd=None, codes=(0,)):
    with tempfile.NamedTemporaryFile("r") as figures:
        launch = [sys.executable, "-S", "-c", _LAUNCHER, figures.name, *map(str, command)]
        done = subprocess.run(launch, input=stdin, cwd=cwd, capture_output=True, text=True, check=False)
        if done.returncode not in codes:
            raise SystemExit(f"{command[:3]} failed: {done.stderr}")
        seconds, peak, cpu = map(float, figures.read().split())
    return Cost(seconds, peak / (2**20 if sys.platform == "darwin" else 2**10), cpu)


def typical(costs):
    """The median time and the greatest memory."""
    costs = list(costs)
    return Cost(statistics.median(cost.seconds for cost in costs), max(cost.megabytes for cost in costs))


def in_turns(commands, runs, cwd=None):
    """By name, each command's median CPU time and peak memory, in words. A command is `(words, input)`."""
    costs = {name: [] for name in commands}
    for name in list(commands) * runs:
        words, given = commands[name]
        costs[name].append(run(*words, stdin=given, cwd=cwd))
    seconds = {name: statistics.median(cost.cpu_seconds for cost in own) for name, own in costs.items()}
    return {name: f"{1000 * seconds[name]:.1f} ms, {typical(costs[name]).megabytes:.0f} MB" for name in costs}


@contextmanager
def watching(vault):
    with subprocess.Popen([MEMTOOL, "watch", "--vault", vault], stderr=subprocess.DEVNULL) as process:
        try:
            while client.exchange(str(vault), "status", None, 5) is None:
                if process.poll() is not None:
                    raise SystemExit("the watcher did not start")
                time.sleep(0.1)
            yield process
        finally:
            process.terminate()


def warm(vault, query):
    """One query over the watcher's socket: the freshness check, the search and the JSON."""
    request = (["recall", "--json", "--", query], 100, False, None, "")
    for _ in range(100):  # A watcher that is busy indexing declines.
        started = time.perf_counter()
        answer = client.exchange(str(vault), "command", request, 60)
        if answer and answer[0] == 0:
            return Cost(time.perf_counter() - started)
    raise SystemExit(f"the watcher did not answer: {answer}")


def inside(vault, query):
    """The same by the watcher's own clock, which leaves out the socket."""
    warm(vault, query)
    return Cost(client.exchange(str(vault), "status", None, 5)["last_seconds"])


def resident_megabytes(process):
    return int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(process.pid)])) / 1024
