import os
import subprocess
import sys
import time

import pytest

from memtool.watch import client
from tests.conftest import MEMTOOL

if sys.platform == "win32":
    collect_ignore_glob = ["test_*.py"]  # they need signals and Unix sockets


def until(condition, seconds=60):
    """Wait for something that must happen. The limit only keeps a failure from hanging."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.03)
    return value


class Running:
    def __init__(self, folder, log, arguments, env):
        self.folder, self._log = folder, log
        with open(log, "wb") as file:
            command = [MEMTOOL, "watch", "--vault", folder, *arguments]
            self.process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stderr=file, env=os.environ | env
            )

    @property
    def log(self):
        return self._log.read_text()

    def count(self, name):
        return until(lambda: client.exchange(str(self.folder), "status", None, 30))[name]

    def recall(self, *arguments, cwd=None, agent=""):
        """The exit code, output and notices of a recall that the watcher itself answered."""
        request = (["recall", *arguments], 100, False, cwd, agent)
        code, pieces = until(lambda: client.exchange(str(self.folder), "command", request, 30))
        return code, *(
            "".join(text for is_error, text in pieces if is_error == flag) for flag in (False, True)
        )

    def found(self, query):
        code, out, err = self.recall(query, "--paths")
        assert code == 0, err
        return sorted(os.path.relpath(line, self.folder) for line in out.splitlines())


@pytest.fixture
def start(folder, tmp_path):
    """Start a watcher on `folder`, and wait until it answers."""
    started = []

    def begin(*arguments, env=None):
        watcher = Running(folder, tmp_path / f"watcher-{len(started)}.log", arguments, env or {})
        started.append(watcher)
        until(lambda: "watching" in watcher.log or watcher.process.poll() is not None)
        assert watcher.process.poll() is None, watcher.log
        return watcher

    yield begin
    for watcher in started:
        watcher.process.terminate()
        try:
            watcher.process.wait(30)
        finally:
            watcher.process.kill()
        assert "Traceback" not in watcher.log, watcher.log
