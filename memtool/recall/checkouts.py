"""The code repository around a folder, read from git's own files: starting git would slow every recall."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from memtool import files
from memtool.locations import make_private, vault_key
from memtool.text import read_text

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
        if (known := _read(cache)).startswith(made):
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
    from memtool.code.tree import git_output

    arguments = ("--git-dir=.", "rev-list", "--max-parents=0", "--first-parent", "HEAD", "--")
    return git_output(git, *arguments, seconds=_GIT_SECONDS).decode("ascii", "replace").strip()


def _git_folder(folder: str) -> str | None:
    """Through the `.git` file of a worktree or submodule, too. `folder` may be a bare repository."""
    git = os.path.join(folder, ".git")
    if os.path.isfile(git):
        git = os.path.join(folder, _read(git).removeprefix("gitdir:").strip())
    elif not os.path.isdir(git):
        git = folder
    if not os.path.isfile(os.path.join(git, "HEAD")):
        return None
    return os.path.realpath(os.path.join(git, _read(os.path.join(git, "commondir"))))


def _config(git: str) -> dict[str, str]:
    """`section.subsection.key` to its first value."""
    values: dict[str, str] = {}
    section = ""
    for line in _read(os.path.join(git, "config")).split("\n"):
        if found := _SECTION.match(line):
            section, line = f"{found[1].lower()}.{found[2] or ''}", found[3]
        if found := _SETTING.match(line):
            value = found[2].strip().replace('"', "").replace("\\\\", "\\")
            values.setdefault(f"{section}.{found[1].lower()}", value)
    return values


def _remote_url(config: dict[str, str]) -> str:
    urls = (url for key, url in config.items() if key.startswith("remote.") and key.endswith(".url"))
    return config.get("remote.origin.url") or next(urls, "")


def _read(path: str | Path) -> str:
    try:
        with open(path, "rb") as file:
            return read_text(file.read(2**20)).replace("\0", "").strip()
    except OSError:
        return ""
