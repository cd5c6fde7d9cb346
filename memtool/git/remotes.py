"""The other end of a sync: which it is, and fetching from and pushing to it."""

import itertools
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from memtool.errors import Reporter, UsageError
from memtool.git.process import GitError, Outcome, run_remote
from memtool.git.repository import Repository

NO_REMOTE = "no remote is set; `memtool sync --remote URL` sets one"
_LOST_RACE = "fetch first|non-fast-forward|failed to update ref|cannot lock ref|incorrect old value|exists"


class RemoteError(GitError):
    """The remote cannot be reached, or refuses us."""


class Upstream(NamedTuple):
    remote: str
    url: str
    local: str  # our branch
    branch: str  # its name at the remote
    chosen: bool  # whether git's config names the branch, or it is only our guess

    @property
    def tracking(self) -> str:
        return f"refs/remotes/{self.remote}/{self.branch}"


def address(url: str) -> str:
    """A remote as typed, in the form to store: a local folder must not depend on the current one."""
    url = url.strip()
    if not url or url.startswith("-") or not url.isprintable():
        raise UsageError(f"{url!r} is not a git URL or a folder")
    is_url = re.match(r"[^/\\]{2,}:", url) and not os.path.exists(url)
    return url if is_url else os.path.abspath(os.path.expanduser(url))


def shown(url: str) -> str:
    """A URL without the password or token that it may hold."""
    return re.sub(r"^(https?://)[^/]*@|(?<=://)([^/:]*):[^/]*(?=@)", lambda m: m[1] or m[2], url)


def likeliest_branch(branches: Sequence[str], preferred: str) -> str | None:
    """Which of a remote's branches holds the vault."""
    usual = (name for name in (preferred, "main", "master") if name in branches)
    return next(usual, branches[0] if len(branches) == 1 else None)


def find_upstream(config: Mapping[str, str], branch: str) -> Upstream | None:
    urls = {
        key[7:-4]: url for key, url in config.items() if key.startswith("remote.") and key.endswith(".url")
    }
    remote, merge = config.get(f"branch.{branch}.remote", ""), config.get(f"branch.{branch}.merge")
    if remote in urls and merge:
        return Upstream(remote, urls[remote], branch, merge.removeprefix("refs/heads/"), chosen=True)
    remote = next(iter(urls)) if len(urls) == 1 else "origin"
    return Upstream(remote, urls[remote], branch, branch, chosen=False) if remote in urls else None


def _call(repository: Repository, *arguments: str, interactive: bool) -> Outcome:
    return run_remote(repository.top, arguments, repository.environment(), interactive=interactive)


def _unreachable(url: str, outcome: Outcome) -> RemoteError:
    return RemoteError(f"cannot reach {shown(url)}: {outcome.reason.replace(url, shown(url))}")


def make_bare(repository: Repository, folder: str) -> None:
    """Make an empty folder, such as one on a second disk, a remote. A missing one is more likely a typo."""
    if os.path.isabs(folder) and Path(os.path.realpath(folder)).is_relative_to(repository.top):
        raise UsageError(f"{folder} is inside the vault, so it cannot be its backup")
    if os.path.isabs(folder) and os.path.isdir(folder) and not os.listdir(folder):
        hashing = f"--object-format={repository.text('rev-parse', '--show-object-format')}"
        repository.run("-c", "init.defaultBranch=main", "init", "--quiet", "--bare", hashing, "--", folder)


def connect(
    repository: Repository, remote: str, url: str, branch: str, reporter: Reporter, *, interactive: bool
) -> Upstream:
    """Make a URL the upstream of a branch, once it has answered. An earlier URL is kept under another name.

    Two machines whose gits call the first branch `main` and `master` must still meet on one branch.
    """
    outcome = _call(
        repository, "ls-remote", "--symref", "--", url, "HEAD", "refs/heads/*", interactive=interactive
    )
    if outcome.status:
        raise _unreachable(url, outcome)
    listing = os.fsdecode(outcome.output)
    branches = re.findall(r"(?m)^\w+\trefs/heads/(.+)$", listing)
    default = re.search(r"(?m)^ref: refs/heads/(.+)\tHEAD$", listing)
    if branch not in branches and (branch in ("main", "master") or not repository.resolve("HEAD")):
        theirs = likeliest_branch(branches, default[1] if default else branch) or branch
    else:
        theirs = branch
    folder = Path(repository.top, url.removeprefix("file://"))
    if not branches and os.path.isfile(folder / "HEAD"):  # as hosts do, so that `git clone` finds the notes
        repository.attempt(f"--git-dir={folder}", "symbolic-ref", "HEAD", f"refs/heads/{theirs}")
    upstream = Upstream(remote, url, branch, theirs, chosen=True)
    config = repository.config()
    old = config.get(f"remote.{remote}.url")
    if old and shown(old) != shown(url):
        names = (f"{remote}-old{f'-{number}' if number > 1 else ''}" for number in itertools.count(1))
        kept = next(name for name in names if f"remote.{name}.url" not in config)
        repository.run("remote", "rename", remote, kept)  # with its push address and what we knew of it
        reporter.notice(f"{remote} was {shown(old)}, which is kept as the git remote {kept}")
        old = None
    if old != url:
        repository.run("remote", "set-url" if old else "add", "--", remote, url)
    repository.run("config", f"branch.{branch}.remote", remote)
    repository.run("config", f"branch.{branch}.merge", f"refs/heads/{theirs}")
    if theirs != branch and "push.default" not in config:
        repository.run("config", "push.default", "upstream")  # so that a plain `git push` works too
    return upstream


def rewritten(upstream: Upstream) -> RemoteError:
    return RemoteError(
        f"the history at {shown(upstream.url)} was rewritten, and a sync would bring back what was "
        "removed. After a purge, set this machine up again with `memtool init --from`; "
        "to merge all the same, run `git fetch` and then `memtool sync --remote` with that address"
    )


def fetch(repository: Repository, upstream: Upstream, *, interactive: bool) -> str | None:
    """The remote's latest commit, now held locally; None if it has none."""
    refspec = f"refs/heads/{upstream.branch}:{upstream.tracking}"
    options = ("--progress", "--no-tags", "--no-recurse-submodules", "--refmap=")
    outcome = _call(repository, "fetch", *options, "--", upstream.remote, refspec, interactive=interactive)
    if not outcome.status:
        return repository.resolve(upstream.tracking)
    if "couldn't find remote ref" in outcome.errors:
        repository.run("update-ref", "-d", upstream.tracking)
        return None
    if "non-fast-forward" in outcome.errors:
        raise rewritten(upstream)
    raise _unreachable(upstream.url, outcome)


def push(repository: Repository, upstream: Upstream, commit: str, *, interactive: bool) -> bool:
    """Send a commit, never by force. False means that another machine got there first."""
    refspec = f"{commit}:refs/heads/{upstream.branch}"
    arguments = ("push", "--progress", "--porcelain", "--", upstream.remote, refspec)
    outcome = _call(repository, *arguments, interactive=interactive)
    if not outcome.status:
        if repository.resolve(upstream.tracking) != commit:  # as in a clone of a single other branch
            repository.run("update-ref", upstream.tracking, commit)
        return True
    verdict = os.fsdecode(outcome.output)
    if "rejected]" in verdict and re.search(_LOST_RACE, verdict + outcome.errors):
        return False
    raise RemoteError(f"cannot push to {shown(upstream.url)}: {outcome.reason}")
