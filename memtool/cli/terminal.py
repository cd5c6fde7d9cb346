"""The person or program at the other end of a command. Data goes to `out`, everything else to `err`."""

import io
import os
import re
import shlex
import stat
import sys
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TextIO

from memtool.cli import AGENT_VARIABLES, agent_variable, is_terminal, surroundings
from memtool.errors import Reporter, UsageError
from memtool.text import clip, read_text

if TYPE_CHECKING:
    from memtool.vault import Vault


_STYLES = {"bold": "1", "dim": "2", "red": "31", "green": "32", "yellow": "33", "cyan": "36", "mark": "1;33"}
_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan"}
# Our own styles are written with a private mark, so that escape codes in a note can never pass for them.
_MARK = f"\0{os.urandom(4).hex()}"
# Also changes of direction, and Unicode's tags, which a model reads and a person does not see.
_CONTROLS = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\U000e0000-\U000e007f]"
)
_NAMED = 5


class Terminal(Reporter):
    def __init__(
        self, out: TextIO, err: TextIO, *, width: int, color: bool, cwd: str | None, agent_variable: str = ""
    ) -> None:
        self.out, self.err, self.width, self.color, self.cwd = out, err, width, color, cwd
        self.agent_variable = agent_variable  # empty when a person runs the command
        self.vault_path: str | None = None
        self.wants_json = False
        self.left_to_watcher: list[Any] = []  # what the watcher began to save, and gave no answer for
        self._opened: Vault | None = None
        self._started: dict[str, float] = {}
        self._drawn = 0.0

    @classmethod
    def of_process(cls) -> "Terminal":
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                encoding = None if stream.isatty() else "utf-8"
                stream.reconfigure(encoding=encoding, errors="replace", newline="\n")  # on Windows too
        width, color, cwd = surroundings()
        return cls(sys.stdout, sys.stderr, width=width, color=color, cwd=cwd, agent_variable=agent_variable())

    @property
    def actor(self) -> str:
        from memtool.workspace import PERSON

        return f"agent:{AGENT_VARIABLES[self.agent_variable]}" if self.agent_variable else PERSON

    def vault(self) -> "Vault":
        if self._opened is None:
            self._opened = self.open(self)
        return self._opened

    def open(self, reporter: Reporter) -> "Vault":
        """The vault, for whoever runs the command."""
        from memtool.vault import Vault

        return Vault(
            self.vault_path,
            actor=self.actor,
            actor_variable=self.agent_variable,
            cwd=self.cwd,
            reporter=reporter,
        )

    def paint(self, text: str, style: str) -> str:
        """Text in a style, for `say`."""
        return f"{_MARK}[{_STYLES[style]}m{text}{_MARK}[0m" if self.color and text else text

    def paint_diff(self, lines: Sequence[str]) -> list[str]:
        return [
            self.paint(line, _DIFF_STYLES[line[0]]) if line[:1] in _DIFF_STYLES else line for line in lines
        ]

    def snippet(self, text: str, indent: int) -> str:
        """The start of a text, as one indented line."""
        return " " * indent + clip(text, max(self.width - indent - 1, 60))

    def say(self, text: str = "") -> None:
        """Print a line. Control characters in it are shown as marks, not obeyed."""
        self.out.write(_harmless(text) + "\n")

    def report(self, result: object, *lines: str, otherwise: str = "") -> None:
        """Print a result as JSON if asked to; else its lines, or with none the notice `otherwise`."""
        if self.wants_json:
            import json

            from memtool.serial import dumps

            text = dumps(result, indent=2 if self.color else None)
            if not text.isascii():  # JSON itself escapes only the controls of ASCII
                text = _CONTROLS.sub(lambda found: json.dumps(found[0])[1:-1], text)
            self.out.write(text + "\n")
        elif lines:
            self.say("\n".join(lines))
        elif otherwise:
            self.notice(otherwise)

    def notice(self, message: str) -> None:
        self.err.write(f"{self._erase()}memtool: {_harmless(message)}\n")

    def progress(self, task: str, done: int, total: int) -> None:
        """Silent for the first second; then a bar on a terminal, and a single line elsewhere."""
        now = time.monotonic()
        started = self._started.setdefault(task, now)
        if done == total:
            del self._started[task]
            self.err.write(self._erase())
        elif now - started > 1 and now - self._drawn > 0.1:
            if self.err.isatty() and (sys.platform != "win32" or is_terminal(2)):
                filled = 20 * done // total if total else 0
                amount = f"[{'#' * filled:-<20}] {100 * done // total}%" if total else f"{done:,}"
                self.err.write(f"\r\x1b[K{_harmless(task)[: max(self.width - 29, 10)]} {amount}")
                self._drawn = now
            else:
                self.notice(f"{task}...")
                self._started[task] = float("inf")
        self.err.flush()

    def _erase(self) -> str:
        drawn, self._drawn = self._drawn, 0.0
        return "\r\x1b[K" if drawn else ""

    @property
    def interactive(self) -> bool:
        return sys.stdin is not None and sys.stdin.isatty() and (sys.platform != "win32" or is_terminal(0))

    @property
    def has_input(self) -> bool:
        """Whether standard input is a pipe or a file, and not a terminal or nothing."""
        try:
            return not stat.S_ISCHR(os.fstat(0).st_mode)
        except OSError:
            return False

    def read_input(self) -> str:
        return read_text(sys.stdin.buffer.read()) if sys.stdin else ""

    def text_or_input(self, text: str | None) -> str | None:
        """An argument's text, where `-` stands for standard input."""
        return self.read_input() if text == "-" else text

    def confirm(self, question: str, *, otherwise: str = "pass --yes") -> bool:
        """Ask a yes-or-no question. Without a terminal it is an error that says what to do instead."""
        if not self.interactive:
            raise UsageError(f"there is no terminal to ask on; {otherwise}")
        return self.ask(f"{question} [y/N]").lower() in ("y", "yes")

    def ask(self, question: str) -> str:
        self.out.flush()
        self.err.write(f"{_harmless(question)} ")
        self.err.flush()
        return sys.stdin.readline().strip()


def _harmless(text: str) -> str:
    return "\x1b".join(_CONTROLS.sub("\ufffd", piece) for piece in text.replace("\r\n", "\n").split(_MARK))


def at_most(most: int, items: Sequence[str], hint: str = "") -> list[str]:
    """The first items, and then how many more there are."""
    more = [f"and {len(items) - most:,} more{hint}"] if len(items) > most else []
    return [*items[:most], *more]


def first_few(names: Sequence[str]) -> str:
    return ", ".join(at_most(_NAMED, names))


def section(heading: str, lines: Sequence[str]) -> list[str]:
    """Lines indented under a heading, or nothing if there are none."""
    return ["", heading, *(f"  {line}" for line in lines)] if lines else []


def needs_approval(rule_id: str) -> str:
    return f"a rule waits for approval: memtool rules approve {shlex.quote(rule_id)}"
