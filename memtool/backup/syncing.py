"""Commit, fetch, merge, push."""

import os
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace

from memtool import changes, files, policy
from memtool.backup import edits, ledger, obsidian, state
from memtool.backup.disclosure import masked
from memtool.errors import MemtoolError, explain
from memtool.history import commits, recording, registration, remotes
from memtool.history.process import GitError
from memtool.history.remotes import RemoteError, Upstream
from memtool.history.repository import Repository
from memtool.history.screening import Held
from memtool.workspace import Workspace

_ATTEMPTS = 8
_WAIT_FOR_OTHER_SYNC = 300.0


@dataclass(frozen=True)
class Synced:
    """A sync that worked: the remote holds `commit`."""

    remote: str
    branch: str
    commit: str | None  # None while neither side has any
    committed: tuple[str, ...] = ()  # files whose edits were committed first
    received: tuple[str, ...] = ()  # files that changed here
    sent: int = 0  # commits
    clashes: tuple[str, ...] = ()  # files with a clash that is new here
    held: tuple[Held, ...] = ()  # changed files that were held back
    left_out: tuple[Held, ...] = ()  # notes that git ignores, and submodules

    @property
    def exceptions(self) -> str:
        """What to add to the word "synced" to make it true."""
        return state.exceptions((*self.held, *self.left_out))


def sync(
    ws: Workspace,
    remote: str | None = None,
    *,
    allow_secrets: bool = False,
    allow_deletions: bool = False,
    interactive: bool = False,
) -> Synced:
    """Returns only when the remote holds our commit. Git may prompt only if `interactive`."""
    if allow_secrets or allow_deletions:
        policy.require_person(ws, "allow secrets" if allow_secrets else "confirm a deletion")
    repository = ws.repository
    if reason := repository.unmanaged():
        raise MemtoolError(f"cannot sync: {reason}")
    if url := None if remote is None else remotes.address(remote):
        remotes.make_bare(repository, url)
    # The write lock is held only for local work, so that a slow network never delays a `remember`.
    with files.locked(ws.state / "sync.lock", _WAIT_FOR_OTHER_SYNC):
        try:
            with changes.lock(ws):
                commits.require_ready(repository)
                obsidian.adopt_excluded_files(ws)
                _update_records(ws)
                local, status = edits.commit_now(
                    ws, allow_secrets=allow_secrets, allow_deletions=allow_deletions
                )
            config, branch = repository.config(), status.branch or ""
            registration.register(repository, config)
            upstream = _upstream(ws, config, branch, url, interactive)
            result = Synced(remotes.shown(upstream.url), upstream.branch, None, local.paths, held=local.held)
            if url:
                ledger.update(ws.state, synced="")
            result = _exchange(ws, config, upstream, result, interactive)
            result = replace(result, left_out=state.left_out(ws, result.held))
        except (MemtoolError, OSError) as error:
            reason = explain(error) if isinstance(error, OSError) else str(error)
            if reason != remotes.NO_REMOTE and (url is None or not isinstance(error, RemoteError)):
                ledger.update(ws.state, error=reason)
            raise (RemoteError if isinstance(error, RemoteError) else MemtoolError)(
                f"not synced: {masked(ws, reason)}"
            ) from None
        synced = f"{result.commit} {upstream.tracking}" if result.commit else ""
        ledger.update(ws.state, error=None, last_sync=recording.stamp(ws.clock()), synced=synced)
        return masked(ws, result)


def _update_records(ws: Workspace) -> None:
    from memtool.recall import projects, usage

    changes.write(ws, usage.flush(ws), operation="usage", message="Share recall counts", automatic=True)
    message = "Follow the folders of projects"
    changes.write(ws, projects.follow_folders(ws), operation="sync", message=message, automatic=True)
    _remove_names(ws)


def _remove_names(ws: Workspace) -> None:
    from memtool.backup import traces
    from memtool.recall import usage

    wanted = [*usage.convert_shared(ws), *traces.convert_import_ledgers(ws.root)]
    changes.write(ws, wanted, operation="usage", message="Take note names out of records", automatic=True)


def _upstream(
    ws: Workspace, config: Mapping[str, str], branch: str, url: str | None, interactive: bool
) -> Upstream:
    known = remotes.find_upstream(config, branch)
    if url is None and known and known.chosen:
        return known
    if url := url or (known.url if known else None):
        return remotes.connect(
            ws.repository,
            known.remote if known else "origin",
            url,
            branch,
            ws.reporter,
            interactive=interactive,
        )
    raise GitError(remotes.NO_REMOTE)


def _exchange(
    ws: Workspace, config: Mapping[str, str], upstream: Upstream, result: Synced, interactive: bool
) -> Synced:
    repository = ws.repository
    for attempt in range(_ATTEMPTS):
        theirs = remotes.fetch(repository, upstream, interactive=interactive)
        head = repository.resolve(f"refs/heads/{upstream.local}")
        ahead, behind = _distance(repository, head, theirs)
        if theirs and ahead:
            _refuse_if_rewritten(ws, upstream, theirs)
        if theirs and behind:
            result = _receive(ws, config, upstream, theirs, result)
            head = repository.resolve(f"refs/heads/{upstream.local}")
            ahead = _distance(repository, head, theirs)[0]
        if not (head and ahead) or remotes.push(repository, upstream, head, interactive=interactive):
            if ahead and f"remote.{upstream.remote}.pushurl" in config:
                _check_arrival(repository, upstream, head, interactive)
            return replace(result, commit=head, sent=ahead)
        time.sleep(attempt * 0.2 * os.urandom(1)[0] / 255)
    raise RemoteError(f"the remote changed or stayed locked through {_ATTEMPTS} attempts to push; try again")


def _refuse_if_rewritten(ws: Workspace, upstream: Upstream, theirs: str) -> None:
    """The fetch notices a purge too, but not once the user or an editor has run `git fetch`."""
    commit, _, branch = ledger.load(ws.state).synced.partition(" ")

    def is_within(tip: str) -> bool:
        return ws.repository.attempt("merge-base", "--is-ancestor", commit, tip).status == 0

    if branch == upstream.tracking and commit != theirs and not is_within(theirs) and is_within("HEAD"):
        raise remotes.rewritten(upstream)


def _check_arrival(repository: Repository, upstream: Upstream, head: str | None, interactive: bool) -> None:
    """A remote with a push address of its own may lead to two different repositories."""
    repository.run("update-ref", "-d", upstream.tracking)
    if _distance(repository, head, remotes.fetch(repository, upstream, interactive=interactive))[0]:
        raise RemoteError(
            f"git pushed to remote.{upstream.remote}.pushurl, and {remotes.shown(upstream.url)} does not "
            "hold the commit; make both addresses lead to one repository"
        )


def _distance(repository: Repository, head: str | None, theirs: str | None) -> tuple[int, int]:
    """How many commits only we have, and how many only they have."""
    if head == theirs:
        return 0, 0
    if head and theirs:
        ahead, behind = repository.text(
            "rev-list", "--count", "--left-right", f"{head}...{theirs}", "--"
        ).split()
        return int(ahead), int(behind)
    count = int(repository.text("rev-list", "--count", head or theirs or "", "--"))
    return (count, 0) if head else (0, count)


def _receive(
    ws: Workspace, config: Mapping[str, str], upstream: Upstream, theirs: str, result: Synced
) -> Synced:
    from memtool.backup import clashes
    from memtool.history import checkout
    from memtool.history import local as local_files

    repository = ws.repository
    with changes.lock(ws):
        late, status = edits.commit_now(ws)  # whatever was saved while the network was busy
        if status.branch != upstream.local:
            raise GitError(f"git left the branch {upstream.local} in the meantime")
        head = late.commits[-1] if late.commits else status.head
        known = set(clashes.find_copies(ws))
        try:
            new = _merge_commit(ws, config, head, theirs) if head else theirs
            with changes.under_way(ws):
                differences = checkout.move_to(repository, head, new)
        finally:
            changes.files_changed(ws)
        _remove_names(ws)
        held = late.held
        if local_files.load(repository):  # the merge may have added to these
            held = tuple(edits.sort_edits(repository, repository.status())[1])
        clashed = [clashes.path_of(copy) for copy in clashes.find_copies(ws) if copy not in known]
    prefix = repository.prefix
    received = [d.name.removeprefix(prefix) for d in differences if d.name.startswith(prefix)]
    return replace(
        result,
        committed=tuple(dict.fromkeys([*result.committed, *late.paths])),
        received=tuple(dict.fromkeys([*result.received, *received])),
        clashes=tuple(dict.fromkeys([*result.clashes, *clashed])),
        held=held,
    )


def _merge_commit(ws: Workspace, config: Mapping[str, str], head: str, theirs: str) -> str:
    from memtool.history import trees

    repository = ws.repository
    bases = trees.merge_bases(repository, head, theirs)
    if bases in ([head], [theirs]):
        return theirs if bases == [head] else head
    merged = trees.merge_trees(repository, trees.combine(repository, bases), head, theirs)
    message = "Merge notes from another machine\n\n" + "".join(
        f"Clash in {name}\n" for name in merged.clashes
    )
    intent = commits.Intent("sync", message, ws.actor, recording.stamp(ws.clock()), automatic=True)
    signed = config.get("commit.gpgsign", "").lower() in ("true", "yes", "on", "1")
    return repository.text(
        *("commit-tree", *(["-S"] if signed else []), "-p", head, "-p", theirs, merged.tree),
        feed=intent.text(changes.machine_name(ws)),
        env=commits.authorship(config, intent),
    )
