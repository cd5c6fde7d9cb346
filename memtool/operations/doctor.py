"""Everything that is wrong with a vault, by file and line. Nothing is changed."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import timedelta
from pathlib import Path

from memtool import files, locations, settings, write
from memtool.errors import Collector, MemtoolError, explain
from memtool.models.library import describe
from memtool.notes.dates import parse_date
from memtool.notes.note import Problem
from memtool.operations import note_problems
from memtool.operations.disclosure import HiddenPaths, masked
from memtool.operations.git_problems import git_problems
from memtool.operations.lookup import all_files, visible_files
from memtool.operations.watcher import watcher_state
from memtool.text import read_text
from memtool.workspace import Workspace

# Kinds that put no text at risk. Every other kind is listed before them.
_HARMLESS = ("value", "name", "edge", "ambiguous-link", "broken-link", "broken-anchor")
_FEW = 5
_HOOK_DAYS, _HOOK_LINES = 7, 5


def doctor(ws: Workspace) -> tuple[Problem, ...]:
    """What is wrong, the worst first. Paths are relative to the vault, except for this machine's files."""
    snapshot = ws.snapshot()
    notes, paths = snapshot.notes(), list(visible_files(ws.root))
    hidden = HiddenPaths(ws)
    unseen = hidden.among(paths)
    paths = [path for path in paths if path not in unseen]
    problems = [
        *ws.snapshot(whole=True).problems,
        *note_problems.link_problems(ws.root, notes, all_files(ws.snapshot(teams=True), paths)),
        *note_problems.edge_problems(snapshot),
        *note_problems.value_problems(ws.root, notes),
        *note_problems.name_problems(paths),
        *git_problems(ws),
        *_settings_problems(ws.root),
        *_machine_problems(ws),
        *_hook_problems(ws),
        *_unfinished_write(ws),
    ]
    ordered = sorted(dict.fromkeys(problems), key=lambda each: (each.kind in _HARMLESS, each.path, each.line))
    unseen = hidden.among(problem.path for problem in ordered)
    shown = [problem for problem in ordered if problem.path not in unseen]
    if len(shown) < len(ordered):
        message = "files hidden from agents have problems too; the user's own `memtool doctor` lists them"
        shown.append(Problem(".", 0, "private", message))
    return masked(ws, tuple(shown))


def abridged(problems: Sequence[Problem]) -> tuple[list[Problem], dict[str, int]]:
    """All that endangers data and the first few of each other kind, with how many more there are of those."""
    counts: Counter[str] = Counter()
    shown = []
    for problem in problems:
        counts[problem.kind] += problem.kind in _HARMLESS
        if counts[problem.kind] <= _FEW:
            shown.append(problem)
    return shown, {kind: count - _FEW for kind, count in counts.items() if count > _FEW}


def _settings_problems(root: Path) -> Iterator[Problem]:
    """The notices that loading the settings gives. Each starts with its file, and then names the key."""
    settings.load(root, collector := Collector())
    vault_file = str(root / locations.VAULT_FILE)
    for notice in collector.notices:
        file = vault_file if notice.startswith(f"{vault_file}: ") else locations.config_file()
        message = notice.removeprefix(f"{file}: ")
        key = re.match(r"(?:there is no setting ')?([^ ']*)", message)
        leaf = re.escape(key[1].rpartition(".")[2]) if key else ""
        line = note_problems.first_line(Path(file), rf"[^#=]*\b{leaf}[\"']?[ \t]*=")
        yield Problem(locations.VAULT_FILE if file == vault_file else file, line, "setting", message)


def _machine_problems(ws: Workspace) -> Iterator[Problem]:
    if problem := describe(ws.settings).problem:
        yield Problem(locations.models_home(), 0, "model", f"recall works by keyword only: {problem}")
    for job in watcher_state(ws.root).jobs:
        if job.error and job.name not in ("commit", "sync"):  # those are among git's problems
            yield Problem(str(ws.state / "watch"), 0, "watcher", f"could not {job.name}: {job.error}")


def _unfinished_write(ws: Workspace) -> Iterator[Problem]:
    """Taking the lock ends a killed write, or fails with the reason why it cannot be ended."""
    if not (left := ws.state / "unfinished").exists():
        return
    try:
        with write.lock(ws, timeout=0):
            pass
    except files.LockBusyError:
        pass  # its writer is still at work
    except (MemtoolError, OSError) as error:
        message = f"no write can be made until this is put right: {explain(error)}"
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
