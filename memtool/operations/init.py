"""`init`: making a folder a vault, or cloning one."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from memtool import files, locations, write
from memtool.errors import MemtoolError, Reporter, UsageError
from memtool.git import driver, remotes
from memtool.git.process import GitError, git_installed, require_recent_git, run, run_remote
from memtool.git.repository import SOURCE_CODE, Repository
from memtool.notes.names import stem
from memtool.operations import obsidian_exclusions
from memtool.operations.lookup import version_of
from memtool.operations.new_paths import namesake
from memtool.text import decode
from memtool.workspace import Workspace
from memtool.write import Change, Receipt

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
            require_recent_git(ws.root)
            _create_repository(ws.repository)
            if not ws.repository.unmanaged():
                driver.register(ws.repository, ws.repository.config())
        # A program's .gitignore and .gitattributes are not ours to edit.
        paths = [locations.VAULT_FILE] if ws.repository.unmanaged() == SOURCE_CODE else _TEMPLATES
        wanted = [_with_template(ws.root, path, _TEMPLATES[path]) for path in paths]
        if wanted[0].before is None and not ws.repository.unmanaged() and git_installed():
            wanted += _adoption_dates(ws)
        receipt = write.save(ws, wanted, operation="init", message="Set up the vault", automatic=True)
        obsidian_exclusions.make_private(ws)
        ws.repository.unmanaged()  # settles that a new repository holds notes, so that no hook has to ask
        return receipt


def _adoption_dates(ws: Workspace) -> list[Change]:
    """The record of when the notes were written that git does not hold yet; see `git/dates.py`."""
    from memtool.index.scan import scan

    if not (notes := scan(ws.root, ws.settings.ignore, {}).paths):
        return []
    from memtool.git import dates

    with suppress(MemtoolError, OSError):
        if record := dates.adoption_record(ws.repository, notes):
            path = f"{dates.ADOPTED}/{version_of(record)}.json"
            return [Change(path, files.read_if_present(ws.root / path), record)]
    return []


def clone(
    url: str, root: Path, reporter: Reporter, *, interactive: bool | None = None, options: Sequence[str] = ()
) -> None:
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
    arguments = ["-c", "init.defaultBranch=main", "clone", "--progress", "--origin=origin", *options, "--"]
    reporter.progress("Cloning", 0, 0)
    try:
        outcome = run_remote(
            root.parent,
            [*arguments, address, str(root)],
            _own_environment(root),
            interactive=os.isatty(0) if interactive is None else interactive,
        )
    finally:
        reporter.progress("Cloning", 1, 1)
    if outcome.status:
        raise MemtoolError(f"cannot clone {remotes.shown(address)}: {outcome.reason}")
    repository = Repository(root, Path(locations.state_folder(str(root))))
    if not repository.resolve("HEAD"):  # the remote's HEAD names a branch that nobody pushed
        listed = repository.text("for-each-ref", "--format=%(refname:lstrip=3)", "refs/remotes/origin")
        if branch := remotes.likeliest_branch([name for name in listed.split() if name != "HEAD"], "main"):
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


def _create_repository(repository: Repository) -> None:
    """A folder that a larger repository ignores, as one of dotfiles in HOME may, gets its own."""
    if repository.exists and (
        repository.top == repository.root
        or repository.attempt("check-ignore", "--quiet", "--", f"./{repository.prefix}").status
    ):
        return
    environment = _own_environment(repository.root)
    chosen = run(repository.root, ["config", "init.defaultBranch"], environment).status == 0
    arguments = [*([] if chosen else ["-c", "init.defaultBranch=main"]), "init", "--quiet"]
    if (outcome := run(repository.root, arguments, environment)).status:
        raise GitError(f"{repository.root}: git could not make a repository: {outcome.reason}")
    assert repository.exists


def _own_environment(root: Path) -> dict[str, str]:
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
