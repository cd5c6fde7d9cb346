"""`watch`, `look` and `dashboard`."""

import argparse
import os
import signal
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

from memtool import locations
from memtool.cli.declare import argument, command, flag
from memtool.cli.terminal import Terminal
from memtool.errors import UsageError


def _seconds(text: str) -> float:
    try:
        if 0.1 <= (seconds := float(text)) <= 86_400:
            return seconds
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not a number of seconds from 0.1 to 86400")


def _port(text: str) -> int:
    if not text.isdecimal() or int(text) > 65535:
        raise argparse.ArgumentTypeError(f"{text!r} is not a port from 0 to 65535")
    return int(text)


_sync = flag("--sync", "also sync, every `sync.every_minutes`")
_poll = argument(
    "--poll",
    nargs="?",
    const=5.0,
    type=_seconds,
    metavar="SECONDS",
    help="scan at intervals (5 by default) and do without file events, as a network drive needs",
)


@command("watch")
@_sync
@_poll
@flag("--install", "the same as `watch install`", one_of="service")
@flag("--uninstall", "the same as `watch uninstall`", one_of="service")
@flag("--dry-run", "show what --install or --uninstall would do")
def watch(terminal: Terminal, install: bool, uninstall: bool, dry_run: bool, **options: Any) -> int:
    """Keep the index current, commit edits and answer recall faster.

    examples:
      memtool watch                     until Ctrl-C
      memtool watch install --sync      from now on, with backup
      memtool watch --poll 30           for a vault on a network drive
    """
    if install:
        return install_service(terminal, dry_run, **options)
    if uninstall:
        return uninstall_service(terminal, dry_run)
    if dry_run:
        raise UsageError("--dry-run goes with --install or --uninstall")
    from memtool.watch import server

    server.watch(terminal.vault_path, terminal, actor=terminal.actor, **options)
    return 0


@command("watch install")
@_sync
@_poll
@flag("--dry-run", "only show the service's file")
def install_service(terminal: Terminal, dry_run: bool, **options: Any) -> int:
    """Run the watcher now and at login, by systemd or launchd."""
    from memtool.watch.service import install

    service = install(terminal.vault().path, dry_run=dry_run, **options)
    if dry_run:
        terminal.report(service, f"Would write {service.file}:", "", service.text.rstrip())
    else:
        terminal.report(service, f"Wrote {service.file}" + (" and started it" if service.started else ""))
    if service.problem:
        terminal.notice(f"it is not running: {service.problem}; `memtool watch` runs it by hand")
    return 1 if service.problem else 0


@command("watch uninstall")
@flag("--dry-run", "only say what would be removed")
def uninstall_service(terminal: Terminal, dry_run: bool) -> int:
    """Stop and remove the watcher's service."""
    from memtool.watch.service import uninstall

    root = Path(locations.find_vault(terminal.vault_path))
    service = uninstall(root, dry_run=dry_run)
    done = f"{'Would remove' if dry_run else 'Removed'} {service.file}"
    terminal.report(service, done if service.text else f"No service is installed for {root}")
    if service.problem:
        terminal.notice(f"it may still be running: {service.problem}")
    return 0


@command("look")
@argument("--port", type=_port, help="the port to listen on; 0 picks a free one")
@flag("--no-browser", "only print the address")
def look(terminal: Terminal, port: int | None, no_browser: bool) -> None:
    """Open the vault in a browser.

    examples:
      memtool look
      memtool look --no-browser --port 8123    then, elsewhere: ssh -L 8123:127.0.0.1:8123 HOST
    """
    from memtool.web.app import serve

    def announce(url: str) -> None:
        terminal.report({"url": url, "vault": vault.path}, url)
        terminal.out.flush()
        terminal.notice(f"{vault.path} is at that address until Ctrl-C; whoever has it can change the vault")

    vault = terminal.vault()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        serve(vault, terminal.cwd, port, not no_browser, announce)


@command("dashboard")
@argument(
    "--output", "-o", metavar="FILE", help="where to write it (default: dashboard.html in the vault's cache)"
)
def write_dashboard(terminal: Terminal, output: str | None) -> None:
    """Write an overview as one HTML file.

    examples:
      memtool dashboard
      memtool dashboard --output ~/Desktop/memories.html
    """
    from memtool import files
    from memtool.web.dashboard import dashboard

    vault = terminal.vault()
    if output:
        file = Path(os.path.abspath(os.path.expanduser(output)))
    else:  # the working folder may be the vault, which this command must leave as it is
        file = Path(locations.cache_folder(str(vault.path)), "dashboard.html")
        locations.make_private(file.parent)
    if file.is_dir() or file.suffix.lower() not in (".html", ".htm"):
        raise UsageError(f"{file}: the dashboard needs a file name that ends in .html")
    data = dashboard(vault, datetime.now().astimezone()).encode()
    files.write_atomically(file, data)
    terminal.report({"path": file, "bytes": len(data)}, str(file))
