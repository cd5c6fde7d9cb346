"""Everything that is wrong with a vault, by file and line. Nothing is changed."""

import os
import posixpath
import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from functools import cache
from pathlib import Path

from memtool import files, locations, settings, write
from memtool.errors import Collector, MemtoolError, explain
from memtool.git import checkout, driver, remotes
from memtool.git.kinds import is_content
from memtool.git.repository import GitError, Repository, split_fields
from memtool.git.screening import has_conflict_markers, is_per_machine
from memtool.models.library import describe
from memtool.notes import anchors, header, names
from memtool.notes.blocks import mask_code
from memtool.notes.dates import parse_date
from memtool.notes.dialects import Dialect
from memtool.notes.links import canvas_values, find_links, is_canvas
from memtool.notes.note import LARGEST_NOTE, LIFECYCLES, Link, Note, Problem, fraction, note_id
from memtool.operations import backup, clashes
from memtool.operations.disclosure import HiddenPaths, masked
from memtool.operations.edges import edge_problems
from memtool.operations.lookup import all_files, visible_files
from memtool.operations.watcher import watcher_state
from memtool.text import read_text
from memtool.workspace import Workspace

# Kinds that put no text at risk. Every other kind is listed before them.
_HARMLESS = ("value", "name", "edge", "ambiguous-link", "broken-link", "broken-anchor")
_FEW = 5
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
    """What is wrong, the worst first. Paths are relative to the vault, except for this machine's files."""
    snapshot = ws.snapshot()
    notes, paths = snapshot.notes(), list(visible_files(ws.root))
    hidden = HiddenPaths(ws)
    unseen = hidden.among(paths)
    paths = [path for path in paths if path not in unseen]
    problems = [
        *ws.snapshot(whole=True).problems,
        *_link_problems(ws.root, notes, all_files(ws.snapshot(teams=True), paths)),
        *edge_problems(snapshot),
        *_value_problems(ws.root, notes),
        *_name_problems(paths),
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


def _link_problems(root: Path, notes: Sequence[Note], on_disk: names.Files) -> Iterator[Problem]:
    aliases = {names.fold(alias): note for note in notes for alias in note.aliases}
    text_of = cache(lambda path: _text(root, path))
    body_of = cache(lambda path: header.split(text_of(path)).body)
    links = [(note.path, link) for note in notes for link in note.links]
    for path in filter(is_canvas, on_disk):
        links += [(path, link) for link in _canvas_links(text_of(path), on_disk.dialect)]
    anchored = []
    for path, link in links:
        found, shown = on_disk.resolve(link, path), _as_written(link)
        if len(found) > 1:
            choices = ", ".join(sorted(found)[:5]) + (", ..." if len(found) > 5 else "")
            yield Problem(path, link.line, "ambiguous-link", f"{shown} could mean {choices}")
        elif not found and (reason := _why_missing(root, path, link, on_disk.dialect)):
            if named := aliases.get(names.fold(link.target)):
                reason = f"names an alias; write [[{on_disk.shortest(named.path)}|{link.target}]]"
            yield Problem(path, link.line, "broken-link", f"{shown} {reason}")
        elif found and link.anchor and found[0] != note_id(found[0]):  # anything may follow a PDF's name
            anchored.append((found[0], path, link))
    for target, path, link in sorted(anchored, key=lambda each: each[0]):  # so that each is parsed once
        if text_of(target) and not anchors.section(body_of(target), link.anchor):
            what = "block" if link.anchor.startswith("^") else "heading"
            yield Problem(
                path, link.line, "broken-anchor", f"{_as_written(link)}: {target} has no such {what}"
            )


def _canvas_links(text: str, dialect: Dialect) -> Iterator[Link]:
    for key, value, (start, _) in canvas_values(text):
        line = text.count("\n", 0, start) + 1
        if key in ("text", "url"):
            yield from (replace(found.link, line=line) for found in find_links(mask_code(value), dialect))
        else:
            yield Link(value, "", "", line, False)


def _as_written(link: Link) -> str:
    target = f"{link.target}#{link.anchor}" if link.anchor else link.target
    return f"the link to {target}" if link.markdown else f"[[{target}]]"


def _why_missing(root: Path, source: str, link: Link, dialect: Dialect) -> str | None:
    """None for what needs no file: a folder or a hidden file, a page yet to be written, Dendron's `a.*`."""
    if not link.markdown:
        is_placeholder = dialect.placeholders and not is_content(link.target)
        return (
            None
            if is_placeholder or (dialect.label_first and link.target.endswith("*"))
            else "leads to no file"
        )
    path = posixpath.normpath(posixpath.join(posixpath.dirname(source), link.target)).lstrip("/")
    try:
        return None if path == "." or os.path.lexists(files.inside(root, path)) else "leads to no file"
    except MemtoolError:
        return "leads outside the vault"


def _text(root: Path, path: str) -> str:
    """Empty if it cannot be read, which is a problem of another kind."""
    with suppress(MemtoolError, OSError):
        if (file := files.inside(root, path)).is_file() and file.stat().st_size <= LARGEST_NOTE:
            return read_text(file.read_bytes()) or "\n"
    return ""


def _name_problems(paths: Sequence[str]) -> Iterator[Problem]:
    """A folder is reported once, and not for each file in it."""
    everything = {path for path in paths if not is_per_machine(path)}
    folders = {path.rpartition("/")[0] for path in everything}
    everything |= {folder[: end.start()] for folder in folders for end in re.finditer("/|$", folder)} - {""}
    spellings = defaultdict(list)
    for path in sorted(everything):
        folder, _, name = path.rpartition("/")
        spellings[folder, names.fold(name)].append(path)
        if reason := names.unportable(name):
            yield Problem(path, 0, "name", f"this name will not work on every system: {reason}")
    for first, *others in spellings.values():
        for path in others:
            yield Problem(path, 0, "case-clash", f"macOS and Windows cannot tell this name from {first}")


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


def _settings_problems(root: Path) -> Iterator[Problem]:
    """The notices that loading the settings gives. Each starts with its file, and then names the key."""
    settings.load(root, collector := Collector())
    vault_file = str(root / locations.VAULT_FILE)
    for notice in collector.notices:
        file = vault_file if notice.startswith(f"{vault_file}: ") else locations.config_file()
        message = notice.removeprefix(f"{file}: ")
        key = re.match(r"(?:there is no setting ')?([^ ']*)", message)
        leaf = re.escape(key[1].rpartition(".")[2]) if key else ""
        line = _line(Path(file), rf"[^#=]*\b{leaf}[\"']?[ \t]*=")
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


def git_problems(ws: Workspace) -> list[Problem]:
    """Problems of the vault as a whole have the path `.git`."""
    problems = [
        Problem(clash.path, 0, "clash", f"{clash.summary}; settle it with `memtool review`")
        for clash in clashes.clashes(ws)
    ]
    if ws.repository.unmanaged():  # a choice, which `status` reports
        return problems
    try:
        problems.extend(_repository_problems(ws))
    except GitError as error:
        problems.append(Problem(".git", 0, "git", str(error)))
    return list(dict.fromkeys(problems))


def _repository_problems(ws: Workspace) -> Iterator[Problem]:
    repository = ws.repository
    if reason := repository.obstacle():
        yield Problem(".git", 0, "git", reason)
    status, config, known = repository.status(), repository.config(), backup.last_attempts(ws.state)
    for path in status.unresolved:
        yield Problem(path, _marker_line(ws, path) or 0, "conflict", _explain_conflict(repository, path))
    for held in backup.sort_edits(repository, status)[1]:
        line = re.match(r"line (\d+)", held.reason)
        yield Problem(held.path, int(line[1]) if line else 0, held.kind, f"not committed: {held.reason}")
    if checkout.is_interrupted(repository):
        yield Problem(".git", 0, "git", "a sync was interrupted; `memtool sync` finishes it")
    if known.error:
        yield Problem(".git", 0, "sync", f"the last sync failed: {known.error}")
    for path in _paths(repository, "ls-files", "-z"):
        if is_per_machine(path):
            remedy = f"run `git rm --cached {shlex.quote(path)}` and commit"
            yield Problem(path, 0, "tracked", f"this belongs to one machine, but git tracks it; {remedy}")
    explained = {*status.unresolved, *(edit.path for edit in status.edits)}
    for path in _paths(repository, "grep", "-lzI", "--full-name", "--no-color", "-e", "^>>>>>>> "):
        if path not in explained and (number := _marker_line(ws, path)):
            yield Problem(path, number, "conflict", "git's conflict markers were committed; edit them out")
    if remotes.find_upstream(config, status.branch or "") and not driver.works(config):
        remedy = "`memtool init` or `memtool sync` sets it up"
        yield Problem(
            ".git", 0, "driver", f"with no merge driver, `git pull` merges notes as plain text; {remedy}"
        )


def _paths(repository: Repository, *command: str) -> list[str]:
    names = split_fields(repository.attempt(*command, *repository.pathspecs()).output)
    return [name.removeprefix(repository.prefix) for name in names]


def _marker_line(ws: Workspace, path: str) -> int | None:
    text = clashes.text_of(ws.root, path) or ""
    found = re.search(r"(?m)^<{7} ", text)
    return text.count("\n", 0, found.start()) + 1 if found and has_conflict_markers(text) else None


def _explain_conflict(repository: Repository, path: str) -> str:
    entries = split_fields(repository.run("ls-files", "--unmerged", "-z", *repository.pathspecs([path])))
    stages = {entry.split("\t")[0][-1] for entry in entries}
    cause = (
        "changed on both sides"
        if {"2", "3"} <= stages
        else "deleted or moved on one side, changed on the other"
    )
    return (
        f"git stopped because this was {cause}. Edit it, `git add` it and continue; "
        "or abort, and `memtool sync` will keep both texts"
    )
