"""The git side of `init`."""

import os
from pathlib import Path

from memtool import changes, files, locations
from memtool.backup import obsidian
from memtool.changes import Change, Receipt
from memtool.encoding import decode
from memtool.errors import MemtoolError, UsageError
from memtool.history import process, registration, remotes
from memtool.history.process import GitError
from memtool.history.repository import SOURCE_CODE, Repository
from memtool.reporting import Reporter
from memtool.workspace import Workspace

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
    with changes.lock(ws):
        if process.git_installed():
            _create_repository(ws.repository)
            if not ws.repository.unmanaged():
                registration.register(ws.repository, ws.repository.config())
        # A program's .gitignore and .gitattributes are not ours to edit.
        paths = [locations.VAULT_FILE] if ws.repository.unmanaged() == SOURCE_CODE else _TEMPLATES
        wanted = [_with_template(ws.root, path, _TEMPLATES[path]) for path in paths]
        receipt = changes.write(ws, wanted, operation="init", message="Set up the vault", automatic=True)
        obsidian.adopt_excluded_files(ws)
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
    chosen = process.run(repository.root, ["config", "init.defaultBranch"], environment).status == 0
    arguments = [*([] if chosen else ["-c", "init.defaultBranch=main"]), "init", "--quiet"]
    if (outcome := process.run(repository.root, arguments, environment)).status:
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
        outcome = process.run_remote(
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
    registration.register(repository, repository.config())
