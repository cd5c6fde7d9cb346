"""Everything that is wrong with a vault, by file and line. Nothing is changed."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

from memtool import files, locations, settings
from memtool.backup.disclosure import HiddenPaths, masked
from memtool.encoding import read_text
from memtool.errors import MemtoolError
from memtool.health.links import link_problems
from memtool.health.names import name_problems, visible_files
from memtool.health.watcher import watcher_state
from memtool.notes.dates import parse_date
from memtool.notes.note import LIFECYCLES, Note, Problem, fraction
from memtool.reporting import Reporter
from memtool.workspace import Workspace

_HOOK_DAYS, _HOOK_LINES = 7, 5
_FRACTION = (lambda text: fraction(text) is not None, "a number from 0 to 1, or high, medium or low")
_DATE = (lambda text: parse_date(text) is not None, "a date such as 2026-03-01")
_SWITCHES = ("true", "yes", "on", "1", "false", "no", "off", "0")
_VALUES: dict[str, tuple[Callable[[str], bool], str]] = {
    "confidence": _FRACTION,
    "importance": _FRACTION,
    "created": _DATE,
    "updated": _DATE,
    "expires": _DATE,
    "lifecycle": (lambda text: text.lower() in LIFECYCLES, f"one of {', '.join(LIFECYCLES)}"),
    "protected": (lambda text: text.lower() in _SWITCHES, "true or false"),
}


def doctor(ws: Workspace) -> tuple[Problem, ...]:
    """Paths are relative to the vault, except those of this machine's own files."""
    from memtool.backup.checks import git_problems
    from memtool.upkeep.edges import edge_problems

    snapshot = ws.snapshot()
    notes, paths = snapshot.notes(), list(visible_files(ws.root))
    hidden = HiddenPaths(ws)
    unseen = hidden.among(paths)
    paths = [path for path in paths if path not in unseen]
    problems = [
        *ws.snapshot(whole=True).problems,
        *link_problems(ws.root, notes, paths),
        *edge_problems(snapshot),
        *_value_problems(ws.root, notes),
        *name_problems(paths),
        *git_problems(ws),
        *_settings_problems(ws.root),
        *_machine_problems(ws),
        *_hook_problems(ws),
        *_unfinished_write(ws),
    ]
    ordered = sorted(dict.fromkeys(problems), key=lambda problem: (problem.path, problem.line))
    unseen = hidden.among(problem.path for problem in ordered)
    shown = [problem for problem in ordered if problem.path not in unseen]
    if len(shown) < len(ordered):
        message = "files hidden from agents have problems too; the user's own `memtool doctor` lists them"
        shown.append(Problem(".", 0, "private", message))
    return masked(ws, tuple(shown))


def _value_problems(root: Path, notes: Sequence[Note]) -> Iterator[Problem]:
    for note in notes:
        for key in _VALUES.keys() & note.fields.keys():
            is_valid, wanted = _VALUES[key]
            if (text := note.text(key)) and not is_valid(text):
                message = f"{key} is {text[:80]!r}, which is ignored; it must be {wanted}"
                with suppress(MemtoolError):
                    line = _line(files.inside(root, note.path), rf"[\"']?{key}[\"']?[ \t]*:", note.line)
                    yield Problem(note.path, line, "value", message)


def _line(file: Path, pattern: str, start: int = 1) -> int:
    """The first line from `start` on that begins with `pattern`."""
    with suppress(OSError):
        for number, line in enumerate(read_text(file.read_bytes()).split("\n")[start - 1 :], start):
            if re.match(pattern, line, re.IGNORECASE):
                return number
    return start


def _settings_problems(root: Path) -> list[Problem]:
    problems = []
    shown = {str(root / locations.VAULT_FILE): locations.VAULT_FILE}

    class Listener(Reporter):
        def notice(self, message: str) -> None:
            file = next((file for file in shown if message.startswith(f"{file}: ")), locations.config_file())
            message = message.removeprefix(f"{file}: ")
            key = re.match(r"(?:there is no setting ')?([^ ']*)", message)
            leaf = re.escape(key[1].rpartition(".")[2]) if key else ""
            line = _line(Path(file), rf"[^#=]*\b{leaf}[\"']?[ \t]*=")
            problems.append(Problem(shown.get(file, file), line, "setting", message))

    settings.load(root, Listener())
    return problems


def _machine_problems(ws: Workspace) -> Iterator[Problem]:
    from memtool.models.library import describe

    if problem := describe(ws.settings).problem:
        yield Problem(locations.models_home(), 0, "model", f"recall works by keyword only: {problem}")
    for job in watcher_state(ws.root).jobs:
        if job.error and job.name not in ("commit", "sync"):  # those are among git's problems
            yield Problem(str(ws.state / "watch"), 0, "watcher", f"could not {job.name}: {job.error}")


def _unfinished_write(ws: Workspace) -> Iterator[Problem]:
    """Opening the vault finishes a killed write, so one that is still there could not be finished."""
    if (left := ws.state / "unfinished").exists():
        message = "a write is under way, or was killed and cannot be finished yet; `memtool status` says why"
        yield Problem(str(left), 0, "interrupted", message)


def _hook_problems(ws: Workspace) -> list[Problem]:
    """The latest of each distinct failure. Each line of the log begins with its time."""
    log, latest = ws.state / "hooks.log", {}
    since = ws.clock() - timedelta(days=_HOOK_DAYS)
    for number, line in enumerate(read_text(files.read_if_present(log) or b"").split("\n"), 1):
        time, _, failure = line.partition(" ")
        if (moment := parse_date(time)) and moment >= since:
            latest[failure] = Problem(str(log), number, "hook", f"a hook failed at {time}: {failure[:300]}")
    return sorted(latest.values(), key=lambda problem: problem.line)[-_HOOK_LINES:]
