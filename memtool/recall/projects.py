"""Which scope is the current one: the active scope, or that of the code repository we are in.

A project is recorded in `.memtool/projects/`, in files that are named for their contents and never changed,
so that no two machines can clash over one. When its folder is renamed, a new record replaces the old.
"""

import json
import os
import re
from _blake2 import blake2b
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from memtool import files, locations, policy
from memtool.errors import MemtoolError, UsageError
from memtool.locations import make_private, vault_key
from memtool.notes.names import clean_scope, fold, slug
from memtool.text import read_text
from memtool.workspace import Workspace

if TYPE_CHECKING:
    from memtool.write import Change


_SECTION = re.compile(r'\s*\[\s*([\w.-]+)(?:\s+"(.*)")?\s*\](.*)')
_SETTING = re.compile(r'\s*([\w-]+)\s*=\s*((?:"[^"]*"|[^"#;])*)')
_URL = re.compile(r"(?!file:)[\w+.-]+://(?:.*@)?([^/:]+)(?::\d*)?(.*)|(?:.*@)?([^/\\:]{2,}):(?!//)(.*)")
_SSH_HOSTS = {"ssh.github.com": "github.com", "altssh.gitlab.com": "gitlab.com"}
_GIT_SECONDS = 2.0
_LONGEST_CHAIN = 4  # of clones of local clones


@dataclass(frozen=True)
class Checkout:
    top: str  # of the working tree
    git: str  # the git folder that its worktrees share; for a clone of a local repository, that one's
    remote: str  # as `address` gives it
    chosen: str  # `git config memtool.project`

    @property
    def name(self) -> str:
        folder, last = os.path.split(self.git)
        own = os.path.basename(folder) if last.startswith(".") else last.removesuffix(".git")
        return self.remote.rpartition("/")[2] or own


def find_checkout(folder: str) -> Checkout | None:
    while not (os.path.lexists(os.path.join(folder, ".git")) and (git := _git_folder(folder))):
        folder, name = os.path.split(folder)
        if not name:
            return None
    config = _config(git)
    chosen, origin = config.get("memtool..project", ""), folder
    for _ in range(_LONGEST_CHAIN):
        url = _remote_url(config)
        if not url or address(url):
            break
        origin = os.path.realpath(os.path.join(origin, url.removeprefix("file://")))
        if not (source := _git_folder(origin)):
            break
        git, config = source, _config(source)
    return Checkout(folder, git, address(_remote_url(config)), chosen)


def address(url: str) -> str:
    """`host/owner/name`, however the URL is spelt and without its credentials; empty for a local folder."""
    if not (found := _URL.fullmatch(url.strip().lower())):
        return ""
    host, path = found[1] or found[3], re.split("[?#]", found[2] or found[4] or "")[0]
    path = path.strip("/").removesuffix(".git").strip("/")
    if host == "ssh.dev.azure.com":
        host, path = "dev.azure.com", path.removeprefix("v3/")
    return f"{_SSH_HOSTS.get(host, host).removeprefix('www.')}/{path.replace('/_git/', '/')}".strip("/")


def first_commit(checkout: Checkout, state: Path) -> str:
    """The root of the history; empty if there is none to be had. Git is asked once, and the answer kept."""
    with suppress(OSError):
        cache = state / "first-commits" / vault_key(checkout.git)
        made = f"{os.stat(os.path.join(checkout.git, 'config')).st_mtime_ns} "  # tells a new repository
        if (known := _read_checkouts(cache)).startswith(made):
            return known.removeprefix(made)
        if not (commit := _ask_git(checkout.git)):
            return ""
        with suppress(OSError):
            make_private(state)
            files.write_atomically(cache, (made + commit).encode())
        return commit
    return ""


def _ask_git(git: str) -> str:
    names = set(os.listdir(git))
    has_commits = names & {"packed-refs", "reftable"} or os.listdir(os.path.join(git, "refs", "heads"))
    if "shallow" in names or not has_commits:
        return ""
    import subprocess

    command = ["git", f"--git-dir={git}", "rev-list", "--max-parents=0", "--first-parent", "HEAD", "--"]
    environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    try:
        answer = subprocess.run(
            command, capture_output=True, env=environment, timeout=_GIT_SECONDS, check=True
        )
    except subprocess.SubprocessError:
        return ""
    return answer.stdout.decode("ascii", "replace").strip()


def _git_folder(folder: str) -> str | None:
    """Through the `.git` file of a worktree or submodule, too. `folder` may be a bare repository."""
    git = os.path.join(folder, ".git")
    if os.path.isfile(git):
        git = os.path.join(folder, _read_checkouts(git).removeprefix("gitdir:").strip())
    elif not os.path.isdir(git):
        git = folder
    if not os.path.isfile(os.path.join(git, "HEAD")):
        return None
    return os.path.realpath(os.path.join(git, _read_checkouts(os.path.join(git, "commondir"))))


def _config(git: str) -> dict[str, str]:
    """`section.subsection.key` to its first value."""
    values: dict[str, str] = {}
    section = ""
    for line in _read_checkouts(os.path.join(git, "config")).split("\n"):
        if found := _SECTION.match(line):
            section, line = f"{found[1].lower()}.{found[2] or ''}", found[3]
        if found := _SETTING.match(line):
            value = found[2].strip().replace('"', "").replace("\\\\", "\\")
            values.setdefault(f"{section}.{found[1].lower()}", value)
    return values


def _remote_url(config: dict[str, str]) -> str:
    urls = (url for key, url in config.items() if key.startswith("remote.") and key.endswith(".url"))
    return config.get("remote.origin.url") or next(urls, "")


def _read_checkouts(path: str | Path) -> str:
    try:
        with open(path, "rb") as file:
            return read_text(file.read(2**20)).replace("\0", "").strip()
    except OSError:
        return ""


PROJECTS = "projects"
RECORDS = ".memtool/projects"


@dataclass(frozen=True)
class Project:
    scope: str
    remote: str = ""
    commit: str = ""  # the first
    folder: str = ""  # a hash of where it is, for a repository that has neither yet

    @property
    def key(self) -> str:
        return self.remote or self.commit or self.folder

    def is_same(self, other: "Project") -> bool:
        """Judged by the best that both have: two remotes with one first commit may share only a template."""
        pairs = ((self.remote, other.remote), (self.commit, other.commit), (self.folder, other.folder))
        return next((mine == theirs for mine, theirs in pairs if mine and theirs), False)


@dataclass(frozen=True)
class CurrentScope:
    scope: str | None
    active: str | None
    project: str | None  # the scope of the repository around the current folder


_records: dict[str, tuple[int, Project | None]] = {}


def current_scope(ws: Workspace) -> str | None:
    """The active scope, else the current project's. It writes nothing into the vault, and never fails."""
    with suppress(OSError, MemtoolError):
        return clean_scope(ws.settings.scope) or project_scope(ws)
    return None


def describe(ws: Workspace) -> CurrentScope:
    active, project = clean_scope(ws.settings.scope) or None, project_scope(ws)
    return CurrentScope(active or project, active, project)


def project_scope(ws: Workspace) -> str | None:
    """The scope of the repository around the current folder, whatever scope is active."""
    if not (checkout := _checkout(ws)):
        return None
    recorded = _recorded(ws)
    if chosen := _chosen_scope(checkout):
        return _followed(ws, chosen, [])
    scope = _identify(ws, checkout, recorded).scope
    return _followed(ws, scope, recorded) if any(known.scope == scope for known in recorded) else scope


def claim_scope(ws: Workspace) -> "tuple[str, list[Change]]":
    """The scope to write into ("" if there is none), and the change that records a project that is new."""
    if active := clean_scope(ws.settings.scope):
        return active, []
    if not (checkout := _checkout(ws)):
        return "", []
    if chosen := _chosen_scope(checkout):
        return _followed(ws, chosen, []), []
    recorded = _recorded(ws)
    project = _identify(ws, checkout, recorded)
    if any((known.key, known.scope) == (project.key, project.scope) for known in recorded):
        scope = _followed(ws, project.scope, recorded)
        return scope, _rerecorded(ws, project.scope, scope)
    commit = first_commit(checkout, ws.state)
    project = replace(project, commit=commit, folder="" if project.remote or commit else project.folder)
    return project.scope, _recording(ws, project)


def follow_folders(ws: Workspace) -> "list[Change]":
    """The changes that bring every record up to date with a folder that was renamed."""
    recorded = _recorded(ws)
    scopes = sorted({project.scope for project in recorded})
    return [change for old in scopes for change in _rerecorded(ws, old, _followed(ws, old, recorded))]


def _followed(ws: Workspace, scope: str, recorded: list[Project]) -> str:
    """A project's scope, or its folder's new name. A move that cannot be followed is reported."""
    with suppress(OSError), os.scandir(ws.root / scope) as listing:
        if any(not file.name.startswith(".") for file in listing):
            return scope
    from memtool.git.log import new_place

    if not (place := new_place(ws.repository, scope)):
        # Without commits, nothing tells a renamed folder from an emptied one.
        if recorded and ws.repository.unmanaged() and _has_unrecorded_folder(ws, recorded):
            remedy = "run `git config memtool.project NEW-NAME` in the project's repository"
            ws.reporter.notice(f"the folder {scope} is gone; if you renamed it, {remedy}")
        return scope
    if policy.is_agent(ws) and policy.private_paths(ws, [f"{place}/"]):
        return scope
    if not place.startswith(f"{PROJECTS}/"):
        remedy = f"move {place} to {scope}, or to another name in {PROJECTS}/"
    elif any(fold(known.scope) == fold(place) for known in recorded):
        remedy = f"run `git config memtool.project {place.removeprefix(f'{PROJECTS}/')}` in its repository"
    else:
        return place
    ws.reporter.notice(f"the notes of {scope} are now in {place}; to keep them that project's, {remedy}")
    return scope


def _has_unrecorded_folder(ws: Workspace, recorded: list[Project]) -> bool:
    folders = {fold(f"{PROJECTS}/{file.name}") for file in ws.root.glob(f"{PROJECTS}/*") if file.is_dir()}
    return bool(folders - {fold(project.scope) for project in recorded})


def _rerecorded(ws: Workspace, old: str, new: str) -> "list[Change]":
    from memtool.write import Change

    found = {}
    for name, project in _record_files(ws).items() if old != new else ():
        if project.scope == old:
            path = f"{RECORDS}/{name}"
            found[path] = Change(path, (ws.root / path).read_bytes(), None)
            found |= {change.path: change for change in _recording(ws, replace(project, scope=new))}
    return list(found.values())


def _recording(ws: Workspace, project: Project) -> "list[Change]":
    from memtool.write import Change

    text = json.dumps({key: value for key, value in asdict(project).items() if value}, indent=2) + "\n"
    path = f"{RECORDS}/{slug(project.scope.rpartition('/')[2])}-{_digest(text, 5)}.json"
    return [] if os.path.lexists(ws.root / path) else [Change(path, None, text.encode())]


def _checkout(ws: Workspace) -> Checkout | None:
    """A vault's own repository is no project, and nor is a home folder that is kept in git."""
    if ws.cwd is None or not (checkout := find_checkout(os.path.realpath(ws.cwd))):
        return None
    if checkout.chosen:
        return checkout
    holder = find_checkout(str(ws.root)) if ws.root.is_relative_to(checkout.top) else None
    is_vault = checkout == holder or os.path.exists(os.path.join(checkout.top, locations.VAULT_FILE))
    return None if is_vault or checkout.top == os.path.realpath(os.path.expanduser("~")) else checkout


def _chosen_scope(checkout: Checkout) -> str:
    try:
        name = clean_scope(checkout.chosen)
    except UsageError as error:
        raise UsageError(f"memtool.project in the git config of {checkout.top}: {error}") from None
    return name and f"{PROJECTS}/{name.removeprefix(f'{PROJECTS}/')}"


def _identify(ws: Workspace, checkout: Checkout, recorded: list[Project]) -> Project:
    name = f"{PROJECTS}/{slug(checkout.name)}"
    project = Project(name, checkout.remote, folder=locations.vault_key(checkout.git))
    matches = [known for known in recorded if known.remote and known.remote == project.remote]
    if not matches:
        if not project.remote or any(not known.remote for known in recorded):
            project = replace(project, commit=first_commit(checkout, ws.state))
        matches = [known for known in recorded if known.is_same(project)]
        # Once a repository has gained a remote, its earlier record no longer speaks for other remotes.
        bound = {known.scope for known in recorded if known.remote} if project.remote else set()
        matches = [known for known in matches if known.scope not in bound]
    for known in matches:
        if not _displaced(known, recorded):
            return replace(project, scope=known.scope)
    taken = any(fold(known.scope) == fold(name) for known in recorded)
    return replace(project, scope=f"{name}-{_digest(project.key, 3)}") if taken else project


def _displaced(project: Project, recorded: list[Project]) -> bool:
    """Two machines may give one name to different repositories. After a sync, all agree who keeps it."""
    return any(
        other.scope == project.scope
        and other.key < project.key
        and not other.folder
        and not project.folder
        and not other.is_same(project)
        for other in recorded
    )


def _recorded(ws: Workspace) -> list[Project]:
    return list(_record_files(ws).values())


def _record_files(ws: Workspace) -> dict[str, Project]:
    found = {}
    with suppress(OSError), os.scandir(os.path.join(ws.root, RECORDS)) as listing:
        for file in sorted(listing, key=lambda file: file.name):
            if file.name.endswith(".json") and file.is_file(follow_symlinks=False):
                stamp = file.stat().st_mtime_ns
                if file.path not in _records or _records[file.path][0] != stamp:
                    _records[file.path] = stamp, _read(file.path)
                found[file.name] = _records[file.path][1]
    return {name: project for name, project in found.items() if project}


def _read(path: str) -> Project | None:
    with suppress(OSError, ValueError, TypeError, KeyError, AttributeError, RecursionError, UsageError):
        with open(path, "rb") as file:
            record = json.loads(read_text(file.read(2**16)))
        if scope := clean_scope(record["scope"]):
            return Project(scope, *(str(record.get(key, "")) for key in ("remote", "commit", "folder")))
    return None


def _digest(text: str, size: int) -> str:
    return blake2b(text.encode(errors="replace"), digest_size=size).hexdigest()


def scope(ws: Workspace) -> "CurrentScope":
    """Where notes go and recall looks first, and why."""

    return describe(ws)
