"""Answering clients from one warm Vault, exactly as a process of their own would."""

import io
import marshal
import os
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any, NoReturn, TextIO, cast

from memtool import files, locations, write
from memtool.agents import hooks
from memtool.cli import app, command_name
from memtool.cli.terminal import Terminal
from memtool.errors import Collector, MemtoolError, Reporter, explain
from memtool.locations import make_private
from memtool.vault import Vault
from memtool.watch import client

_CLIENT_SECONDS = 0.25  # a client that stalls must not keep the others waiting
_Pieces = list[tuple[bool, str]]  # of output: whether it is for stderr, and the text
_Reply = tuple[int, _Pieces]  # with the exit code
_Command = tuple[list[str], int, bool, str | None, str]  # as `client.forward` takes it
Agrees = Callable[[list[Any]], bool]  # asks the client whether this may be saved


class Answers:
    def __init__(self, vault: Vault, log: Reporter) -> None:
        self._vault, self._log = vault, log
        self._settings_files = (vault.path / locations.VAULT_FILE, Path(locations.config_file()))
        self._settings_read: list[bytes | None] = []
        self._warnings: list[str] = []
        self._usable = False
        self.counts = {"answers": 0, "passes": 0, "scans": 0}
        self._last_seconds = 0.0  # that the latest answer took
        self._writer = client.writer()

    def reload_settings(self) -> bool:
        """Read the settings again if their files have changed. False while they cannot be read."""
        try:
            found = [files.read_if_present(file) for file in self._settings_files]
            if found != self._settings_read:
                self._settings_read, self._usable, heard = found, False, Collector()
                with self._vault.workspace.request(reporter=heard):
                    self._vault.reload()
                self._warnings, self._usable = heard.notices, True
                for warning in heard.notices:
                    self._log.notice(warning)
        except (MemtoolError, OSError) as error:
            self._usable = False
            self._log.notice(explain(error))
            if isinstance(error, OSError):
                self._settings_read = []
        return self._usable

    def answer(self, environment: dict[str, str], kind: str, payload: Any, agrees: Agrees) -> Any:
        """None declines: the client then does the work, and meets any error, itself."""
        started, own = time.perf_counter(), client.environment()
        if kind == "status":
            return {"environment": own, "last_seconds": self._last_seconds, **self.counts}
        if environment != own or kind not in ("command", "hook", "remember") or not self.reload_settings():
            return None
        reply: object
        if kind == "remember":
            reply = self._remember(agrees, *payload)
        else:
            reply = self._hook(payload) if kind == "hook" else self._recall(payload)
        self.counts["answers"] += reply is not None
        self._last_seconds = time.perf_counter() - started
        return reply

    def _hook(self, payload: str) -> str:
        with self._vault.workspace.request(reporter=Reporter(), offline=True):
            return hooks.answer(self._vault, payload)

    def _recall(self, command: _Command) -> _Reply | None:
        with suppress(_NeedsClientError), self._serving(command) as terminal:
            if command_name(command[0]) == "recall":
                return app.run(command[0], terminal), terminal.pieces
        return None

    def _remember(
        self, agrees: Agrees, writer: dict[str, str], has_terminal: bool, command: _Command
    ) -> _Reply | None:
        if command_name(command[0]) != "remember" or writer != self._writer or not self.may_commit():
            return None
        with (
            suppress(_NeedsClientError, files.LockBusyError),
            self._serving(command) as terminal,
            write.lock(self._vault.workspace, timeout=0),  # others' questions must not wait for a sync
        ):
            terminal.agrees, terminal.has_terminal = agrees, has_terminal
            return app.run(command[0], terminal), terminal.pieces
        return None

    def may_commit(self) -> bool:
        """Not if a commit runs the user's programs: they may be slow, or need the client's terminal."""
        repository = self._vault.workspace.repository
        if repository.obstacle() or repository.prefix or not (repository.top / ".git").is_dir():
            return False
        config, folder = repository.config(), repository.git_folder
        attributes = (repository.top / ".gitattributes", folder / "info" / "attributes")
        return not (
            config.get("commit.gpgsign", "false") != "false"
            or any(key.startswith(("core.hookspath", "hook.")) for key in config)
            or any(hook.suffix != ".sample" for hook in folder.glob("hooks/*"))
            or any(b"filter=" in (files.read_if_present(file) or b"") for file in attributes)
        )

    @contextmanager
    def _serving(self, command: _Command) -> Iterator["_ClientTerminal"]:
        """The vault and a terminal, for whoever runs that client."""
        _, width, color, cwd, agent_variable = command
        vault = self._vault
        terminal = _ClientTerminal(
            vault, self._warnings, width=width, color=color, cwd=cwd, agent_variable=agent_variable
        )
        with vault.workspace.request(
            reporter=terminal, cwd=cwd, actor=terminal.actor, actor_variable=agent_variable
        ):
            yield terminal


class _NeedsClientError(Exception):
    """The command wants its own standard input, or its client has stopped waiting. Nothing was saved."""


class _Stream(io.TextIOBase):
    def __init__(self, pieces: _Pieces, *, is_error: bool) -> None:
        self._pieces, self._is_error = pieces, is_error

    def write(self, text: str, /) -> int:
        if text:
            self._pieces.append((self._is_error, text))
        return len(text)


class _ClientTerminal(Terminal):
    """Keeps a command's output in order, for the client to print."""

    def __init__(self, vault: Vault, warnings: list[str], **surroundings: Any) -> None:
        self.pieces: _Pieces = []
        out, err = (cast(TextIO, _Stream(self.pieces, is_error=flag)) for flag in (False, True))
        super().__init__(out, err, **surroundings)
        self._warm_vault, self._warnings = vault, warnings
        self.agrees: Agrees = lambda _: False
        self.has_terminal = True

    def before_remembering(self, expected: Any, text: str) -> None:
        will_ask = self.has_terminal and any(other.difference for other in expected.similar)
        if will_ask or not self.agrees([asdict(expected), text]):
            raise _NeedsClientError

    def open(self, reporter: Reporter) -> Vault:
        """The watcher's vault, with the warnings that opening it anew would give."""
        for warning in self._warnings:
            reporter.notice(warning)
        return self._warm_vault

    def progress(self, task: str, done: int, total: int) -> None:
        """Dropped, since it would arrive after the work was done."""

    @property
    def interactive(self) -> bool:
        if self.has_terminal:
            raise _NeedsClientError
        return False

    @property
    def has_input(self) -> NoReturn:
        raise _NeedsClientError

    def read_input(self) -> NoReturn:
        raise _NeedsClientError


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


def serve_one(listener: socket.socket, answer: Callable[[dict[str, str], str, Any, Agrees], Any]) -> None:
    """Answer the next client. One that has left or makes no sense is dropped, and nothing is run for it."""
    try:
        connection, _ = listener.accept()
    except OSError:
        return

    def agrees(offer: list[Any]) -> bool:
        with suppress(OSError):
            connection.settimeout(_CLIENT_SECONDS)
            connection.sendall(marshal.dumps(offer, client.FORMAT))
            return connection.recv(1) == client.AGREED
        return False

    with connection:
        try:
            request: Any = client.receive(connection, time.monotonic() + _CLIENT_SECONDS)
            environment, kind, payload = request
            connection.sendall(client.BEGUN)
        except (OSError, EOFError, ValueError, TypeError):
            return
        reply = marshal.dumps(answer(environment, kind, payload, agrees), client.FORMAT)
        with suppress(OSError):
            connection.settimeout(_CLIENT_SECONDS)
            connection.sendall(reply)
