"""Asking a vault's watcher. Every failure is None, and the caller then does the work itself.

This is all that a `memtool recall` answered by the watcher runs, so it imports next to nothing: `socket`
or `json` alone would cost more than the answer.

The client sends `(environment, kind, payload)`. The watcher sends one byte when it begins, then its answer,
which is None if it declines. Both ends use `marshal`, and trust only their user.

A note must be saved exactly once. So the watcher, holding the write lock, first says what it is about to
save, and saves only when the client agrees. A client that agreed and got no answer looks for that note.
"""

import _socket
import marshal
import os
import sys
import time

import memtool
from memtool import locations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

BEGUN, AGREED = b".", b"!"
FORMAT = 4  # of marshal, which every supported Python reads
_BEGIN_SECONDS = 0.4  # about what doing the work without the watcher costs
_ANSWER_SECONDS = 5.0
_LONGEST_ADDRESS = 100  # bytes; macOS allows 104
# Standard input and the width of help belong to this process; indexing the past would keep others waiting.
# So does an editor, and a quote is saved outside the write path.
_KEPT_HERE = ("-", "-h", "--help", "--as-of", "--at", "--edit", "--quote")
_NOT_FOR_COMMITS = ("GIT_ASKPASS", "GIT_EDITOR", "GIT_PAGER", "GIT_SSH", "GIT_TERMINAL_PROMPT")


def forward(
    arguments: list[str],
    width: int,
    color: bool,
    cwd: str | None,
    agent_variable: str,
    agreed: "list[Any] | None" = None,
) -> int | None:
    """Have the watcher run a command line, print what it printed, and return its exit code.

    For a command that writes, `agreed` is given what the watcher was allowed to save.
    """
    given = None
    for word, following in zip(arguments, [*arguments[1:], None], strict=False):
        name, equals, value = word.partition("=")
        if word == "--":
            break
        if name in _KEPT_HERE:
            return None
        if name == "--vault":
            given = value if equals else following
    try:
        root = locations.find_vault(given)
    except (memtool.MemtoolError, OSError):
        return None
    command = (arguments, width, color, cwd, agent_variable)
    if agreed is None:
        answer = exchange(root, "command", command, _ANSWER_SECONDS)
    elif os.access(root, os.W_OK):  # the watcher is no way out of a sandbox
        answer = exchange(root, "remember", (writer(), os.isatty(0), command), _ANSWER_SECONDS, agreed)
    else:
        return None
    if not isinstance(answer, tuple):
        return None
    code, pieces = answer
    for is_error, text in pieces:
        stream = sys.stderr if is_error else sys.stdout
        if reconfigure := getattr(stream, "reconfigure", None):
            reconfigure(encoding=None if stream.isatty() else "utf-8", errors="replace")
        stream.write(text)
        stream.flush()
    return int(code)


def ask(root: str, kind: str, payload: str, timeout: float) -> str | None:
    """The watcher's answer to a request in text, if it gives one within `timeout` seconds."""
    answer = exchange(root, kind, payload, timeout)
    return answer if isinstance(answer, str) else None


def why_unanswered(root: str) -> str | None:
    """Why a running watcher would leave this process's requests to itself."""
    answer = exchange(root, "status", None, _ANSWER_SECONDS)
    if not isinstance(answer, dict):
        return "it is busy, stuck or from an older version; restart it"
    differing = [name for name, value in environment().items() if answer["environment"].get(name) != value]
    return f"its {' and '.join(differing)} is not this shell's; restart it" if differing else None


def exchange(
    root: str, kind: str, payload: "Any", timeout: float, agreed: "list[Any] | None" = None
) -> object:
    if not can_listen() or timeout <= 0:
        return None
    deadline = time.monotonic() + timeout
    try:
        path = address(root)
        if not (is_private(os.path.dirname(path)) and is_private(path)):
            return None
        connection = _socket.socket(_socket.AF_UNIX, _socket.SOCK_STREAM)
        try:
            connection.settimeout(min(timeout, _BEGIN_SECONDS))
            connection.connect(path)
            connection.sendall(marshal.dumps((environment(), kind, payload), FORMAT))
            answer = receive(connection, deadline) if connection.recv(1) == BEGUN else None
            if agreed is not None and isinstance(answer, list):
                agreed += answer
                connection.sendall(AGREED)
                answer = receive(connection, deadline)
            return answer
        finally:
            connection.close()
    except (OSError, EOFError, ValueError, TypeError):
        return None


def receive(connection: _socket.socket, deadline: float) -> object:
    """The next message. One that is cut or garbled raises as `marshal` does."""
    data = bytearray()
    while True:
        connection.settimeout(max(deadline - time.monotonic(), 0.001))
        data += (piece := connection.recv(1 << 18))
        try:
            return marshal.loads(data)
        except EOFError:
            if not piece:
                raise


def can_listen() -> bool:
    return hasattr(_socket, "AF_UNIX") and sys.platform != "win32"


def address(root: str) -> str:
    """The path of a vault's socket: in its state folder, unless that is too long for a socket."""
    path = os.path.join(locations.state_folder(root), "watch", "socket")
    if len(os.fsencode(path)) <= _LONGEST_ADDRESS:
        return path
    return f"/tmp/memtool-{os.getuid()}/{locations.vault_key(path)}"


def is_private(path: str) -> bool:
    """Whether only this user can use a file. A symlink does not count, since anyone may have placed it."""
    found = os.lstat(path)
    return found.st_uid == os.getuid() and not found.st_mode & 0o077 and not os.path.islink(path)


def environment() -> dict[str, str]:
    """What can change an answer but is not in the vault. The watcher declines unless its own is the same."""
    model = os.environ.get("MEMTOOL_MODEL", "")
    return {
        "version": _VERSION,
        "model": os.path.abspath(model) if os.path.isdir(model) else model,
        "model cache": os.path.abspath(locations.models_home()),
        "config file": locations.config_file(),
        "cache folder": locations.cache_home(),
        "time zone": f"{os.environ.get('TZ', '')} {time.localtime().tm_gmtoff}",
    }


def writer() -> dict[str, str]:
    """What can change a new file or its commit. The watcher saves only if its own is the same."""
    os.umask(mask := os.umask(0o077))
    return {"umask": str(mask)} | {
        name: value
        for name, value in os.environ.items()
        if name in ("HOME", "EMAIL") or (name.startswith("GIT_") and not name.startswith(_NOT_FOR_COMMITS))
    }


def _version() -> str:
    """An install from git can change the code and keep the number, so the time of installing counts too."""
    return f"{memtool.__version__} {os.stat(__file__).st_mtime_ns}"


_VERSION = _version()
