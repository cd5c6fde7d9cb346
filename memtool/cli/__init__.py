"""The `memtool` command. This module loads nothing that a call answered by the watcher does not need."""

import atexit
import gc
import os
import sys

# What coding agents set for the commands that they run, and the agent's name in commits. Variables that a
# person sets, or that an editor sets in every terminal (CODEX_HOME, CURSOR_TRACE_ID), do not belong here.
AGENT_VARIABLES = {
    "CLAUDECODE": "claude",
    "CLAUDE_CODE_CHILD_SESSION": "claude",
    "CODEX_THREAD_ID": "codex",
    "CODEX_SANDBOX": "codex",
    "GEMINI_CLI": "gemini",
    "CURSOR_AGENT": "cursor",
    "COPILOT_CLI": "copilot",
    "COPILOT_AGENT": "copilot",
    "OPENCODE": "opencode",
    "AI_AGENT": "unknown",
}
_ESCAPE_CODES = 4  # Windows' ENABLE_VIRTUAL_TERMINAL_PROCESSING


def main(argv: list[str] | None = None) -> int:
    arguments = sys.argv[1:] if argv is None else argv
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # starting its threads costs more than they save
    if sys.platform == "win32":  # or a `git.exe` in the working folder, as in anyone's repository, would run
        os.environ["NoDefaultCurrentDirectoryInExePath".upper()] = "1"
    returned: list[int] = []
    if argv is None:
        gc.set_threshold(200_000)  # collecting during imports finds nothing, slowly
        atexit.register(_exit_at_once, returned)  # before any other, so that it runs last
    try:
        code = _dispatch(arguments)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    returned.append(code)
    return code


def _exit_at_once(returned: list[int]) -> None:
    """After a command that returned, skip Python's freeing of every module, which can be a tenth of it."""
    if returned:
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(returned[0])


def command_name(arguments: list[str]) -> str:
    """The first word that is neither an option nor the value of `--vault`."""
    words = iter(arguments)
    for word in words:
        if word == "--vault":
            next(words, None)
        elif not word.startswith("-"):
            return word
    return ""


def is_terminal(descriptor: int) -> bool:
    """On Windows `isatty` is true of NUL too, and a console obeys escape codes only once it is asked to."""
    if sys.platform == "win32" and os.isatty(descriptor):
        import ctypes
        import msvcrt

        console, mode = ctypes.c_void_p(msvcrt.get_osfhandle(descriptor)), ctypes.c_ulong()
        if not ctypes.windll.kernel32.GetConsoleMode(console, ctypes.byref(mode)):
            return False
        if descriptor:
            ctypes.windll.kernel32.SetConsoleMode(console, mode.value | _ESCAPE_CODES)
    return os.isatty(descriptor)


def surroundings() -> tuple[int, bool, str | None]:
    """This process's terminal width, whether it wants colour, and its working folder if that exists."""
    columns = os.environ.get("COLUMNS", "")
    try:
        width = int(columns) if columns.isdecimal() else os.get_terminal_size(sys.stdout.fileno()).columns
    except (OSError, ValueError):
        width = 0
    is_wanted = not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    color = is_wanted and sys.stdout.isatty() and (sys.platform != "win32" or is_terminal(1))
    try:
        cwd = os.getcwd()
    except FileNotFoundError:
        cwd = None
    return max(width or 100, 20), color, cwd


def agent_variable() -> str:
    """The variable that shows that an agent is running this command. Empty for a person."""
    # Claude Code's editor extensions also set CLAUDECODE in the terminals where the person types.
    in_editor = os.environ.get("TERM_PROGRAM") == "vscode" or "TERMINAL_EMULATOR" in os.environ
    is_typed = in_editor and (is_terminal(0) or is_terminal(2))
    for name in AGENT_VARIABLES:
        if os.environ.get(name, "") not in ("", "0") and not (name == "CLAUDECODE" and is_typed):
            return name
    return ""


def _dispatch(arguments: list[str]) -> int:
    if "_ARGCOMPLETE" in os.environ:  # the shell asks what Tab should offer
        from memtool.cli.completion import answer_shell

        answer_shell()
        return 0
    name = command_name(arguments)
    if name == "hook":  # it must exit 0 whatever its arguments are
        from memtool.cli.hook import run_hook

        return run_hook(arguments)
    agreed: list[object] | None = [] if name == "remember" else None
    if name in ("recall", "remember"):
        from memtool.watch.client import forward

        if (code := forward(arguments, *surroundings(), agent_variable(), agreed)) is not None:
            return code
    from memtool.cli.app import run
    from memtool.cli.terminal import Terminal

    terminal = Terminal.of_process()
    terminal.left_to_watcher = agreed or []
    return run(arguments, terminal)
