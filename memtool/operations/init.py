"""`init`: making a folder a vault.

To Obsidian an entry is the start of a path, or a regular expression between slashes, in any letter case.
"""

import os
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from memtool import files, locations, policy, settings, write
from memtool.errors import MemtoolError, Reporter, UsageError
from memtool.git import driver, remotes
from memtool.git.repository import SOURCE_CODE, GitError, Repository, git_installed, run, run_remote
from memtool.notes.names import stem
from memtool.operations.lookup import namesake
from memtool.text import decode
from memtool.workspace import Workspace
from memtool.write import Change, Receipt

_FILE = ".obsidian/app.json"
_LITERAL = re.compile(r"(\^?)((?:[^\\^$.*+?()\[\]{}|]|\\\W)+)(\$?)")


def adopt_excluded_files(ws: Workspace) -> None:
    """It only adds patterns, and the caller holds the lock."""
    entries = policy.excluded_in_obsidian(ws.root)
    if not (wanted := [pattern for entry in entries for pattern in _patterns(ws, entry)]):
        return
    known = settings.load(ws.root, ws.reporter).private  # a sync may have changed it
    if new := [pattern for pattern in dict.fromkeys(wanted) if pattern not in known]:
        before = files.read_if_present(ws.root / locations.VAULT_FILE)
        after = settings.edited(before, ws.root, "private", [*known, *new])
        change = write.Change(locations.VAULT_FILE, before, after)
        message = "Make Obsidian's excluded files private"
        write.save(ws, [change], operation="config", message=message, automatic=True)
        ws.settings = replace(ws.settings, private=(*known, *new))
        ws.reporter.notice("what Obsidian excludes is now hidden from agents; see `memtool config private`")


def _patterns(ws: Workspace, entry: str) -> list[str]:
    """An entry in .gitignore's syntax. An expression that has no such form gives what it matches today."""
    if len(entry) < 3 or not entry[0] == entry[-1] == "/":
        return [_pattern(entry.lstrip("/"), at_start=True, at_end=False)]
    literals = [_LITERAL.fullmatch(choice) for choice in entry[1:-1].split("|")]
    if all(literals):
        return [
            _pattern(re.sub(r"\\(.)", r"\1", found[2]), at_start=bool(found[1]), at_end=bool(found[3]))
            for found in literals
            if found
        ]
    try:
        expression = re.compile(re.sub(r"\(\?<(?=\w)", "(?P<", entry[1:-1]), re.IGNORECASE)
    except re.error as error:
        ws.reporter.notice(f"{_FILE}: {entry} cannot be read ({error}); add those notes to `private`")
        return []
    return [_pattern(path, at_start=True, at_end=True) for path in _matching(ws.root, expression)]


def _pattern(text: str, *, at_start: bool, at_end: bool) -> str:
    start = "/" if at_start else "**" if text.startswith("/") else "**/*" if "/" in text[:-1] else "*"
    end = "" if at_end or text.endswith("/") else "*"
    return start + re.sub(r"[\\*?\[\]]", r"\\\g<0>", text) + end


def _matching(root: Path, expression: re.Pattern[str]) -> Iterator[str]:
    """Matching notes, or their folder where any note in it would match."""
    for folder, subfolders, names in os.walk(root):
        start = "" if folder == str(root) else f"{Path(folder).relative_to(root).as_posix()}/"
        notes = sorted(start + name for name in names if name.lower().endswith(".md"))
        if start and all(map(expression.search, [start, f"{start}_", *notes])):
            subfolders.clear()
            yield start
        else:
            subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
            yield from filter(expression.search, notes)


_TEMPLATES = {
    locations.VAULT_FILE: "memtool.toml",
    ".gitignore": "gitignore",
    ".gitattributes": "gitattributes",
}


def prepare(ws: Workspace) -> Receipt:
    """Make a folder a vault. Its notes and its history stay as they are, and a second call changes nothing.

    Notes that were there already are not committed by this; the next sync or the watcher does that.
    """
    ws.root.mkdir(parents=True, exist_ok=True)
    with write.lock(ws):
        if git_installed():
            _create_repository(ws.repository)
            if not ws.repository.unmanaged():
                driver.register(ws.repository, ws.repository.config())
        # A program's .gitignore and .gitattributes are not ours to edit.
        paths = [locations.VAULT_FILE] if ws.repository.unmanaged() == SOURCE_CODE else _TEMPLATES
        wanted = [_with_template(ws.root, path, _TEMPLATES[path]) for path in paths]
        receipt = write.save(ws, wanted, operation="init", message="Set up the vault", automatic=True)
        adopt_excluded_files(ws)
        ws.repository.unmanaged()  # settles that a new repository holds notes, so that no hook has to ask
        return receipt


def _create_repository(repository: Repository) -> None:
    """A folder that a larger repository ignores, as one of dotfiles in HOME may, gets its own."""
    if repository.exists and (
        repository.top == repository.root
        or repository.attempt("check-ignore", "--quiet", "--", f"./{repository.prefix}").status
    ):
        return
    environment = _alone(repository.root)
    chosen = run(repository.root, ["config", "init.defaultBranch"], environment).status == 0
    arguments = [*([] if chosen else ["-c", "init.defaultBranch=main"]), "init", "--quiet"]
    if (outcome := run(repository.root, arguments, environment)).status:
        raise GitError(f"{repository.root}: git could not make a repository: {outcome.reason}")
    assert repository.exists


def _alone(root: Path) -> dict[str, str]:
    """Overrides for what a git hook of another repository would have passed down to us."""
    ours = {"GIT_DIR": root / ".git", "GIT_WORK_TREE": root, "GIT_INDEX_FILE": root / ".git" / "index"}
    return {variable: str(value) for variable, value in ours.items() if variable in os.environ}


def _with_template(root: Path, path: str, template: str) -> Change:
    """A file as the template has it. In one that exists our rules go first, so that the user's prevail."""
    wanted = Path(locations.bundled("templates", "vault", template)).read_text("utf-8")
    before = files.read_if_present(root / path)
    if before is None:
        return Change(path, None, wanted.encode())
    text, style = decode(before)
    present = {line.strip() for line in text.splitlines()}
    missing = [line for line in wanted.splitlines() if line and line[0] != "#" and line not in present]
    heading = "# Added by memtool."
    if path == locations.VAULT_FILE or not missing or present & {heading, wanted.partition("\n")[0]}:
        return Change(path, before, before)
    newline = "\r\n" if "\r\n" in text else "\n"
    return Change(path, before, style.encode(newline.join([heading, *missing, "", text])))


def clone(url: str, root: Path, reporter: Reporter, *, interactive: bool | None = None) -> None:
    """Fetch a vault into a new or empty folder; `prepare` then finishes the set-up.

    Git may ask for a password only if `interactive`, which by default is whether there is a terminal.
    """
    if root.exists() and (not root.is_dir() or any(root.iterdir())):
        raise UsageError(
            f"{root} is not empty; to join its notes to those at the remote, "
            "run `memtool init` and then `memtool sync --remote URL` in it"
        )
    root.parent.mkdir(parents=True, exist_ok=True)
    address = remotes.address(url)
    arguments = ["-c", "init.defaultBranch=main", "clone", "--progress", "--origin=origin", "--"]
    reporter.progress("Cloning", 0, 0)
    try:
        outcome = run_remote(
            root.parent,
            [*arguments, address, str(root)],
            _alone(root),
            interactive=os.isatty(0) if interactive is None else interactive,
        )
    finally:
        reporter.progress("Cloning", 1, 1)
    if outcome.status:
        raise MemtoolError(f"cannot clone {remotes.shown(address)}: {outcome.reason}")
    repository = Repository(root, Path(locations.state_folder(str(root))))
    if not repository.resolve("HEAD"):  # the remote's HEAD names a branch that nobody pushed
        listed = repository.text("for-each-ref", "--format=%(refname:lstrip=3)", "refs/remotes/origin")
        if branch := remotes.likeliest([name for name in listed.split() if name != "HEAD"], "main"):
            repository.run("checkout", "--quiet", "--track", f"refs/remotes/origin/{branch}")
    driver.register(repository, repository.config())


def add_starter(ws: Workspace) -> None:
    """Copy the starter notes in one commit, except any whose name is in use: links would become ambiguous."""
    source = Path(locations.bundled("vault"))
    with write.lock(ws):
        paths = (file.relative_to(source).as_posix() for file in sorted(source.rglob("*.md")))
        present = ws.snapshot().files
        wanted = [
            Change(path, None, (source / path).read_bytes())
            for path in paths
            if not present.named(stem(path)) and not namesake(ws.root, path)
        ]
        write.save(ws, wanted, operation="init", message="Add the starter notes")
