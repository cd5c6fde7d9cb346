"""`look` and `dashboard`."""

import argparse
import os
import signal
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from memtool.cli.terminal import Terminal
from memtool.errors import UsageError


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
    from memtool.web.server import serve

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
