"""Handing text to the person's editor, without ever losing what they typed."""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from memtool import locations
from memtool.cli.terminal import Terminal
from memtool.errors import MemtoolError, UsageError
from memtool.text import read_text

_FALLBACKS = ("notepad",) if sys.platform == "win32" else ("sensible-editor", "nano", "vi")
_NEED_A_TERMINAL = {"vi", "vim", "nvim", "nano", "pico", "emacs", "ed", "hx", "micro", "kak", "joe", "editor"}


def editor_command(terminal: Terminal) -> list[str]:
    """$VISUAL, else $EDITOR, else one that is installed. It is split as a shell would, but none is run."""
    chosen = os.environ.get("VISUAL", "").strip() or os.environ.get("EDITOR", "").strip()
    if not chosen:
        found = next(filter(shutil.which, _FALLBACKS), None) if terminal.interactive else None
        if found is None:
            raise UsageError("there is no editor to open; set $EDITOR, or give the text as an argument")
        return [found]
    try:
        words = [chosen] if os.path.isfile(chosen) else shlex.split(chosen, posix=sys.platform != "win32")
    except ValueError as error:
        raise UsageError(f"cannot read the editor's command {chosen!r}: {error}") from None
    program, *options = (word.strip('"') for word in words)
    if Path(program).stem in _NEED_A_TERMINAL and not terminal.interactive:
        raise UsageError(f"there is no terminal to run {program} on")
    return [shutil.which(os.path.expanduser(program)) or program, *options]


@contextmanager
def editing(terminal: Terminal, text: str, name: str = "note.md") -> Iterator[str]:
    """Yield `text` as the person edited it, in a private file whose name ends with `name`.

    Save it inside the `with` block: if that raises, the file is kept and a notice says where.
    """
    command = editor_command(terminal)
    folder = Path(locations.state_home(), "drafts")
    locations.make_private(folder)
    descriptor, created = tempfile.mkstemp(prefix="", suffix=f"-{name[-50:]}", dir=folder)
    draft = Path(created)
    with open(descriptor, "wb") as file:
        file.write(text.encode())
    try:
        seconds = _run([*command, str(draft)], terminal)
        edited = read_text(draft.read_bytes())
        if edited == text and seconds < 1 and terminal.interactive:
            terminal.notice("the editor returned at once; a graphical one needs a flag, as in `code --wait`")
        yield edited
    except BaseException:
        if draft.exists() and read_text(draft.read_bytes()).strip() not in (text.strip(), ""):
            terminal.notice(f"what you typed is kept in {draft}")
        else:
            draft.unlink(missing_ok=True)
        raise
    draft.unlink(missing_ok=True)


def _run(command: list[str], terminal: Terminal) -> float:
    """Run the editor to its end, and return how long that took."""
    terminal.out.flush()
    started = time.monotonic()
    try:
        process = subprocess.Popen(command, stdout=None if terminal.out.isatty() else 2)  # stdout is for data
    except OSError as error:
        raise MemtoolError(f"cannot run the editor {command[0]}: {error.strerror}") from None
    while process.returncode is None:
        with suppress(KeyboardInterrupt):  # Ctrl-C is a key of the editor's
            process.wait()
    if process.returncode:
        raise MemtoolError(f"the editor exited with status {process.returncode}; nothing was changed")
    return time.monotonic() - started
