"""`watch`, `look` and `dashboard`."""

import argparse
import io
import os
import signal
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn, TextIO, cast

from memtool import locations
from memtool.cli import app, command_name
from memtool.cli.terminal import Terminal
from memtool.errors import UsageError

if TYPE_CHECKING:
    from memtool.vault import Vault


_Pieces = list[tuple[bool, str]]  # whether it is for stderr, and the text


def configure_watch(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--sync", action="store_true", help="also sync, every `sync.every_minutes`")
    parser.add_argument(
        "--poll",
        nargs="?",
        const=5.0,
        type=_seconds,
        metavar="SECONDS",
        help="scan at intervals (5 by default) and do without file events, as a network drive needs",
    )
    service = parser.add_mutually_exclusive_group()
    service.add_argument(
        "--install", action="store_true", help="run it now and at login (systemd or launchd)"
    )
    service.add_argument("--uninstall", action="store_true", help="stop and remove that service")
    parser.add_argument("--dry-run", action="store_true", help="show what --install or --uninstall would do")
    parser.epilog = """examples:
  memtool watch                     until Ctrl-C
  memtool watch --sync --install    from now on, with backup
  memtool watch --poll 30           for a vault on a network drive"""


def _seconds(text: str) -> float:
    try:
        if 0.1 <= (seconds := float(text)) <= 86_400:
            return seconds
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not a number of seconds from 0.1 to 86400")


def run_watch(args: argparse.Namespace, terminal: Terminal) -> int:
    if args.install:
        return _install(args, terminal)
    if args.uninstall:
        return _uninstall(args, terminal)
    if args.dry_run:
        raise UsageError("--dry-run goes with --install or --uninstall")
    from memtool.watch.server import watch

    watch(args.vault, answer_command, terminal, actor=terminal.actor, sync=args.sync, poll=args.poll)
    return 0


def _install(args: argparse.Namespace, terminal: Terminal) -> int:
    from memtool.watch.service import install

    service = install(terminal.vault().path, sync=args.sync, poll=args.poll, dry_run=args.dry_run)
    if args.dry_run:
        terminal.report(service, f"Would write {service.file}:", "", service.text.rstrip())
    else:
        terminal.report(service, f"Wrote {service.file}" + (" and started it" if service.started else ""))
    if service.problem:
        terminal.notice(f"it is not running: {service.problem}; `memtool watch` runs it by hand")
    return 1 if service.problem else 0


def _uninstall(args: argparse.Namespace, terminal: Terminal) -> int:
    from memtool.watch.service import uninstall

    root = Path(locations.find_vault(args.vault))
    service = uninstall(root, dry_run=args.dry_run)
    done = f"{'Would remove' if args.dry_run else 'Removed'} {service.file}"
    terminal.report(service, done if service.text else f"No service is installed for {root}")
    if service.problem:
        terminal.notice(f"it may still be running: {service.problem}")
    return 0


class _NeedsClientError(Exception):
    """The command wants its own standard input."""


class _Stream(io.TextIOBase):
    def __init__(self, pieces: _Pieces, *, is_error: bool) -> None:
        self._pieces, self._is_error = pieces, is_error

    def write(self, text: str, /) -> int:
        if text:
            self._pieces.append((self._is_error, text))
        return len(text)


class _ClientTerminal(Terminal):
    def __init__(
        self,
        vault: "Vault",
        warnings: list[str],
        width: int,
        color: bool,
        cwd: str | None,
        agent_variable: str,
    ) -> None:
        self.pieces: _Pieces = []
        out, err = (cast(TextIO, _Stream(self.pieces, is_error=flag)) for flag in (False, True))
        super().__init__(out, err, width=width, color=color, cwd=cwd, agent_variable=agent_variable)
        self.opened, self._warnings = vault, warnings

    def vault(self) -> "Vault":
        warnings, self._warnings = self._warnings, []
        for warning in warnings:  # as opening it would
            self.notice(warning)
        return super().vault()

    def progress(self, task: str, done: int, total: int) -> None:
        """It would arrive after the work was done."""

    @property
    def interactive(self) -> NoReturn:
        raise _NeedsClientError

    def read_input(self) -> NoReturn:
        raise _NeedsClientError


def answer_command(
    vault: "Vault", warnings: list[str], request: tuple[list[str], int, bool, str | None, str]
) -> tuple[int, _Pieces] | None:
    """The exit code and output of a client's `memtool recall`, for whoever runs that client."""
    arguments, width, color, cwd, agent_variable = request
    if command_name(arguments) != "recall":
        return None
    terminal = _ClientTerminal(vault, warnings, width, color, cwd, agent_variable)
    try:
        with vault.lent(reporter=terminal, cwd=cwd), vault.acting_as(terminal.actor, agent_variable):
            return app.run(arguments, terminal), terminal.pieces
    except _NeedsClientError:
        return None


def configure_look(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--port", type=_port, help="the port to listen on; 0 picks a free one")
    parser.add_argument("--no-browser", action="store_true", help="only print the address")
    parser.epilog = """examples:
  memtool look
  memtool look --no-browser --port 8123    then, elsewhere: ssh -L 8123:127.0.0.1:8123 HOST"""


def _port(text: str) -> int:
    if not text.isdecimal() or int(text) > 65535:
        raise argparse.ArgumentTypeError(f"{text!r} is not a port from 0 to 65535")
    return int(text)


def run_look(args: argparse.Namespace, terminal: Terminal) -> None:
    from memtool.web.app import serve

    def announce(url: str) -> None:
        terminal.report({"url": url, "vault": vault.path}, url)
        terminal.out.flush()
        terminal.notice(f"{vault.path} is at that address until Ctrl-C; whoever has it can change the vault")

    vault = terminal.vault()
    vault.require_person("open the browser page, which shows private notes and decides reviews")
    vault.index()  # so that a first index or a download shows its progress here, and keeps no page waiting
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        serve(vault, terminal.cwd, args.port, not args.no_browser, announce)


def configure_dashboard(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--output",
        "-o",
        metavar="FILE",
        help="where to write it (default: dashboard.html in the vault's cache)",
    )
    parser.epilog = """examples:
  memtool dashboard
  memtool dashboard --output ~/Desktop/memories.html"""


def run_dashboard(args: argparse.Namespace, terminal: Terminal) -> None:
    from memtool import files, locations
    from memtool.web.dashboard import dashboard

    vault = terminal.vault()
    if args.output:
        file = Path(os.path.abspath(os.path.expanduser(args.output)))
    else:  # the working folder may be the vault, which this command must leave as it is
        file = Path(locations.cache_folder(str(vault.path)), "dashboard.html")
        locations.make_private(file.parent)
    if file.is_dir() or file.suffix.lower() not in (".html", ".htm"):
        raise UsageError(f"{file}: the dashboard needs a file name that ends in .html")
    data = dashboard(vault, datetime.now().astimezone()).encode()
    files.write_atomically(file, data)
    terminal.report({"path": file, "bytes": len(data)}, str(file))
