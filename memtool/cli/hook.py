"""`memtool hook EVENT`: whatever happens, it exits 0 within its budget.

An agent takes exit code 2 as a veto, and waits for the hook before every prompt and after most tool calls.
When there is nothing to say, or the watcher answers, little else runs, so this imports next to nothing.
"""

import _json  # type: ignore[import-not-found, unused-ignore]  # `json` would import re
import _signal  # type: ignore[import-not-found]  # `signal` would import enum
import _thread
import os
import sys
import time

from memtool import locations
from memtool.agents.hook_common import OutOfTime, log, log_verbatim
from memtool.code.concerns import may_concern
from memtool.errors import MemtoolError
from memtool.learning import spool, tool_calls

DEFAULT_SECONDS = 3.0  # of hooks.budget_seconds
_WIND_UP = 0.15  # the share of the budget that is left for interrupted work to clean up
_LEAST_SECONDS = 0.5  # that reading and spooling the event may take, however small the budget
_NEVER_SPOOLED = ("session-start", "subagent-start", "skill", "compact", "stop", "session-end")
_SPOOLED = ('"prompt"', '"error', "Exit Code:")  # found without parsing, which would take time to import
_LARGEST_INPUT = 32 * 2**20


def run_hook(arguments: list[str]) -> int:
    started = time.time()
    root, spooled, finished = "", _thread.allocate_lock(), _thread.allocate_lock()
    spooled.acquire()
    finished.acquire()
    words, options = _parse(arguments)
    event = words[1] if len(words) > 1 else ""
    try:
        try:
            if {"-h", "--help"} & {*arguments} or not (event or _is_piped()):
                return _help()
            if os.environ.get("MEMTOOL_EXTRACTING"):  # we started this agent, to read a conversation
                return 0
            root = locations.find_vault(options.get("--vault"), enclosing=False)
            budget = _budget()
            _limit(budget, spooled, finished, root, event)
            request = _receive(root, event, options.get("--agent", ""))
            spooled.release()
            deadline = started + budget * (1 - _WIND_UP)
            output = _answer(root, request, deadline) if request else b""
        finally:
            finished.release()
        while output:
            output = output[os.write(1, output) :]
    except OutOfTime:
        log_verbatim(root, f"{event}: stopped after {time.time() - started:.1f} s; `memtool index` may help")
    except BaseException as error:  # noqa: BLE001
        cause = str(error) if isinstance(error, MemtoolError) else f"{type(error).__name__}: {error}"
        log(root, f"{event}: {cause}")
    return 0


def _parse(arguments: list[str]) -> tuple[list[str], dict[str, str]]:
    """Words and options. One that a later version writes into a config must do no harm here."""
    words, options, rest = [], {}, iter(arguments)
    for word in rest:
        name, equals, value = word.partition("=")
        if name in ("--vault", "--agent"):
            options[name] = value if equals else next(rest, "")
        elif not word.startswith("-"):
            words.append(word)
    return words, options


def _help() -> int:
    from memtool.cli.app import run
    from memtool.cli.terminal import Terminal

    return run(["hook", "--help"], Terminal.of_process())


def _is_piped() -> bool:
    return sys.stdin is not None and not sys.stdin.isatty()


def _budget() -> float:
    """The TOML parser is loaded only if the setting is there, and not in its usual spelling."""
    try:
        with open(locations.config_file(), "rb") as file:
            config = b"\n" + file.read()
        if b"budget_seconds" not in config.lower().replace(b"\0", b""):
            return DEFAULT_SECONDS
        table = config.partition(b"\n[hooks]")[2].partition(b"\n[")[0]
        usual = table.partition(b"\nbudget_seconds = ")[2].partition(b"\n")[0].strip()
        if usual.replace(b".", b"", 1).isdigit():
            seconds = float(usual)
        else:
            hooks = locations.read_toml(locations.config_file())["hooks"]
            seconds = float(hooks["budget_seconds"] if isinstance(hooks, dict) else DEFAULT_SECONDS)
    except (OSError, MemtoolError, KeyError, TypeError, ValueError):
        return DEFAULT_SECONDS
    return min(seconds, 600) if seconds >= 0 else DEFAULT_SECONDS


def _limit(
    budget: float, spooled: _thread.LockType, finished: _thread.LockType, root: str, event: str
) -> None:
    """Interrupt the work near the end of the budget, which every write survives; at the end, exit."""
    main = _thread.get_ident()

    def interrupt(*_: object) -> None:
        if finished.locked():
            raise OutOfTime

    def watch() -> None:
        deadline = time.monotonic() + budget * (1 - _WIND_UP)
        spooled.acquire(timeout=max(budget * (1 - _WIND_UP), _LEAST_SECONDS))
        if finished.acquire(timeout=max(deadline - time.monotonic(), 0)):
            finished.release()
            return
        if sys.platform == "win32":
            _thread.interrupt_main()
        else:
            _signal.pthread_kill(main, _signal.SIGINT)
        if finished.acquire(timeout=budget * _WIND_UP):
            finished.release()
            return
        log_verbatim(root, f"{event}: ended after {budget:g} s")
        os._exit(0)

    _signal.signal(_signal.SIGINT, interrupt)
    _thread.start_new_thread(watch, ())


def _receive(root: str, event: str, agent: str) -> list[str]:
    """The parts of the request but for its deadline, if it needs an answer. A prompt or error is spooled."""
    payload = _read_payload() if _is_piped() else ""
    if agent != "cursor" and '"cursor_version"' in payload and _cursor_has_own_hooks():
        return []
    if (agent, event) == ("copilot", "prompt") and _is_copilots_subagent(_parsed(payload)):
        return []
    try:
        folder = os.environ.get("CLAUDE_PROJECT_DIR") or os.getcwd()
    except FileNotFoundError:
        folder = ""
    if event == "tool" and isinstance(fields := _parsed(payload), dict):
        is_spooled = bool(tool_calls.error(fields))
        if not (is_spooled or may_concern(root, *tool_calls.files(fields, folder))):
            return []
    else:
        is_spooled = event not in _NEVER_SPOOLED and any(mark in payload for mark in _SPOOLED)
    request = [event, agent, folder, payload]
    if is_spooled and os.path.isdir(root):
        try:
            spool.add(root, _joined(request, 0))
        except OSError as error:  # the briefing is still worth having
            log(root, f"{event}: {error}")
    return request


def _cursor_has_own_hooks() -> bool:
    """Cursor runs Claude Code's hooks too, and would be given everything twice."""
    try:
        with open(os.path.expanduser("~/.cursor/hooks.json"), "rb") as file:
            return b" hook prompt --agent cursor" in file.read().replace(b"\0", b"")
    except OSError:
        return False


def _is_copilots_subagent(fields: object) -> bool:
    """A subagent's task comes as the user's prompt. Only a conversation of the user's has a folder."""
    session = fields.get("sessionId") if isinstance(fields, dict) else None
    folder = os.path.expanduser(os.path.join(os.environ.get("COPILOT_HOME") or "~/.copilot", "session-state"))
    return bool(session) and os.path.isdir(folder) and not os.path.exists(os.path.join(folder, str(session)))


class _JsonSettings:
    strict, object_hook, object_pairs_hook = False, None, None
    parse_float = parse_constant = float
    parse_int = int


def _parsed(payload: str) -> object:
    """What `json.loads` gives; None for bad JSON, which the code that answers will report."""
    try:
        return _json.make_scanner(_JsonSettings)(payload.lstrip(), 0)[0]  # type: ignore[arg-type, unused-ignore]
    except Exception:  # noqa: BLE001 - which one is raised depends on the version of Python
        return None


def _joined(request: list[str], deadline: float) -> str:
    *heading, payload = request
    return spool.SEPARATOR.join([*heading, repr(deadline), payload])


def _answer(root: str, request: list[str], deadline: float) -> bytes:
    from memtool.watch import client

    patience = (deadline - time.time()) * 0.7
    output = client.ask(root, "hook", _joined(request, time.time() + patience), patience)
    if output is None:
        from memtool.agents.hooks import answer
        from memtool.vault import Vault

        output = answer(Vault(root, offline=True), _joined(request, deadline), is_cold=True)
    return output.encode()


def _read_payload() -> str:
    """Standard input up to the end of one JSON object, since some agents never close it."""
    data = b""
    while piece := os.read(0, 2**20):
        data += piece
        if len(data) > _LARGEST_INPUT:
            raise MemtoolError("the event is larger than 32 MB")
        if piece.rstrip().endswith(b"}"):
            parts = data.replace(b"\\\\", b"").replace(b'\\"', b"").split(b'"')
            outside_strings = b"".join(parts[::2])
            if len(parts) % 2 and outside_strings.count(b"{") == outside_strings.count(b"}"):
                break
    if data.isascii() and b"\0" not in data[:4]:
        return data.decode()
    from memtool.text import read_text

    return read_text(data)
