"""Answering clients from one warm Vault, exactly as a process of their own would."""

import marshal
import os
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from memtool import files, locations
from memtool.agents import hooks
from memtool.errors import MemtoolError, Reporter, explain
from memtool.locations import make_private
from memtool.vault import Vault
from memtool.watch import client
from memtool.watch.jobs import Collected

# Given the vault, the warnings that opening it would print, and the request, it returns the reply or None.
CommandHandler = Callable[[Vault, list[str], Any], Any]


class Answers:
    def __init__(self, vault: Vault, command: CommandHandler, log: Reporter) -> None:
        self._vault, self._command, self._log = vault, command, log
        self._settings_files = (vault.path / locations.VAULT_FILE, Path(locations.config_file()))
        self._settings_read: list[bytes | None] = []
        self._warnings: list[str] = []
        self._usable = False
        self.counts = {"answers": 0, "passes": 0, "scans": 0}
        self._last_seconds = 0.0  # that the latest answer took

    def reload_settings(self) -> bool:
        """Read the settings again if their files have changed. False while they cannot be read."""
        try:
            found = [files.read_if_present(file) for file in self._settings_files]
            if found != self._settings_read:
                self._settings_read, self._usable, heard = found, False, Collected()
                with self._vault.lent(reporter=heard):
                    self._vault.reload()
                self._warnings, self._usable = heard.lines, True
                for warning in heard.lines:
                    self._log.notice(warning)
        except (MemtoolError, OSError) as error:
            self._usable = False
            self._log.notice(explain(error) if isinstance(error, OSError) else str(error))
            if isinstance(error, OSError):
                self._settings_read = []
        return self._usable

    def answer(self, environment: dict[str, str], kind: str, payload: Any) -> Any:
        """None declines: the client then does the work, and meets any error, itself."""
        started, own = time.perf_counter(), client.environment()
        if kind == "status":
            return {"environment": own, "last_seconds": self._last_seconds, **self.counts}
        if environment != own or kind not in ("command", "hook") or not self.reload_settings():
            return None
        reply = self._hook(payload) if kind == "hook" else self._command(self._vault, self._warnings, payload)
        self.counts["answers"] += reply is not None
        self._last_seconds = time.perf_counter() - started
        return reply

    def _hook(self, payload: str) -> str:
        with self._vault.lent(reporter=Reporter(), offline=True):
            return hooks.answer(self._vault, payload)


_CLIENT_SECONDS = 0.25  # a client that stalls must not keep the others waiting


@contextmanager
def listening(root: Path) -> Iterator[socket.socket]:
    """A socket that only this user can open. The caller holds the lock, so one found there is dead."""
    if not client.can_listen():
        raise MemtoolError("this system has no Unix sockets")
    path = Path(client.address(str(root)))
    make_private(path.parent)
    if not client.is_private(str(path.parent)):
        raise MemtoolError(f"{path.parent} is not private to you")
    path.unlink(missing_ok=True)
    with socket.socket(socket.AF_UNIX, socket.SOCK_STREAM) as listener:
        try:
            listener.bind(str(path))
            os.chmod(path, 0o600)
            listener.listen(64)
            listener.setblocking(False)
            yield listener
        finally:
            path.unlink(missing_ok=True)


def serve_one(listener: socket.socket, answer: Callable[[dict[str, str], str, Any], Any]) -> None:
    """Answer the next client. One that has left or makes no sense is dropped, and nothing is run for it."""
    try:
        connection, _ = listener.accept()
    except OSError:
        return
    with connection:
        try:
            request: Any = client.receive(connection, time.monotonic() + _CLIENT_SECONDS)
            environment, kind, payload = request
            connection.sendall(client.BEGUN)
        except (OSError, EOFError, ValueError, TypeError):
            return
        reply = marshal.dumps(answer(environment, kind, payload), client.FORMAT)
        with suppress(OSError):
            connection.settimeout(_CLIENT_SECONDS)
            connection.sendall(reply)
