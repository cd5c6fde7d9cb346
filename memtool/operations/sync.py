"""`sync`: commit, fetch, merge, push."""

import os
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial

from memtool import files, policy, write
from memtool.errors import MemtoolError, explain
from memtool.git import commits, driver, hand_edits, local_files, old_corrections, remotes
from memtool.git.formats import Status
from memtool.git.process import GitError, together
from memtool.git.remotes import RemoteError, Upstream
from memtool.git.repository import Repository
from memtool.git.screening import Held
from memtool.operations import backup, obsidian_exclusions
from memtool.operations.commit_edits import EditsCommitted, commit_edits, commit_now
from memtool.recall import projects, usage
from memtool.workspace import Workspace

_ATTEMPTS = 8
_FEW = 20  # files
_WAIT_FOR_OTHER_SYNC = 300.0


class PartlySyncedError(MemtoolError):
    """Some vaults were synced, and others were not."""


@dataclass(frozen=True)
class Synced:
    """A sync that worked: the remote holds `commit`."""

    remote: str  # empty if only teams were synced, since the private vault has none
    branch: str
    commit: str | None  # None while neither side has any
    committed: tuple[str, ...] = ()  # files whose edits were committed first
    received: tuple[str, ...] = ()  # files that changed here
    sent: int = 0  # commits
    clashes: tuple[str, ...] = ()  # files with a clash that is new here
    held: tuple[Held, ...] = ()  # changed files that were held back
    left_out: tuple[Held, ...] = ()  # notes that git ignores, and submodules
    team: str | None = None
    teams: "tuple[Synced, ...]" = ()  # the joined vaults' own results

    @property
    def exceptions(self) -> str:
        """What to add to the word "synced" to make it true."""
        return backup.exceptions((*self.held, *self.left_out))


def sync(
    ws: Workspace,
    remote: str | None = None,
    *,
    allow_secrets: bool = False,
    allow_deletions: bool = False,
    interactive: bool = False,
) -> Synced:
    """Commit, fetch, merge and push; `remote` sets the URL first. It raises unless the remote has it all.

    Files that may not be committed are in the result's `held`. Git may prompt only if `interactive`.
    Each team's vault is synced too, whatever becomes of the others; the options are for the private one.
    """
    if allow_secrets or allow_deletions:
        policy.require_person(ws, "allow secrets" if allow_secrets else "confirm a deletion")
    own = partial(_sync_one, ws, remote, allow_secrets, allow_deletions, interactive)
    if not (clones := [ws.of_team(each) for each in ws.settings.teams if each.is_clone]):
        return own()
    from memtool.operations import team

    urls = [remotes.address(remote)] if remote else team.remote_urls(ws.repository)
    steps = {f"@{each.team.name}": partial(_sync_team, each, interactive) for each in clones if each.team}
    if urls and (remote or not ws.repository.unmanaged()):
        steps = {"your vault": own, **steps}
    else:
        commit_edits(ws)
    done, failed = {}, []
    for name, step in steps.items():
        try:
            done[name] = step()
        except (MemtoolError, OSError) as error:
            failed.append(f"{name}: {explain(error)}")
    if any(each.team and each.received[_FEW:] for each in done.values()):
        ws.snapshot(teams=True)  # now, since a hook could not wait for so much indexing
    if failed and done:
        raise PartlySyncedError("\n".join([*failed, f"The rest is synced: {', '.join(done)}."]))
    if failed:
        raise MemtoolError("\n".join(failed))
    return replace(done.pop("your vault", Synced("", "", None)), teams=tuple(done.values()))


def _sync_team(ws: Workspace, interactive: bool) -> Synced:
    assert ws.team
    try:
        result = replace(_sync_one(ws, None, False, False, interactive), team=ws.team.name)
    except RemoteError as error:
        advice = f"Nothing is lost: your work is kept in {ws.root}"
        if "cannot push" in str(error):
            advice += (
                ". If the remote is read-only or protected, get write access, or push a branch from there"
            )
        raise RemoteError(f"{str(error).rstrip('.')}. {advice}") from None
    if policy.is_agent(ws):  # the name of a rule that is not approved says what the rule does
        return replace(result, committed=(), received=(), clashes=(), held=(), left_out=())
    by_hand = f"a team's vault takes that only from `git commit`, in {ws.root}"
    held = (replace(each, reason=by_hand) if "--allow-" in each.reason else each for each in result.held)
    return replace(result, held=tuple(held))


def _refuse_teams_remote(ws: Workspace, url: str, theirs: str | None = None) -> None:
    """The private vault never goes to a team's remote, which is known by its address or by its history."""
    for joined in (each for each in ws.settings.teams if each.is_clone):
        from memtool.operations import team

        other = ws.of_team(joined).repository
        if any(team.same_remote(url, known) for known in team.remote_urls(other)) or (
            theirs and team.is_in_history(other, ws.repository, theirs)
        ):
            raise RemoteError(
                f"{remotes.shown(url)} is the remote of the team @{joined.name}, and must not get your "
                "private vault; give that one of its own with `memtool sync --remote URL`"
            )


def _sync_one(
    ws: Workspace, remote: str | None, allow_secrets: bool, allow_deletions: bool, interactive: bool
) -> Synced:
    repository = ws.repository
    if reason := repository.unmanaged():
        raise MemtoolError(f"cannot sync: {reason}")
    if url := None if remote is None else remotes.address(remote):
        _refuse_teams_remote(ws, url)
        remotes.make_bare(repository, url)
    # The write lock is held only for local work, so that a slow network never delays a `remember`.
    with files.locked(ws.state / "sync.lock", _WAIT_FOR_OTHER_SYNC):
        try:
            committed, config = together(
                lambda: _commit_everything(ws, allow_secrets, allow_deletions), repository.config
            )
            local, status = committed
            driver.register(repository, config)
            upstream = _upstream(ws, config, status.branch or "", url, interactive)
            result = Synced(remotes.shown(upstream.url), upstream.branch, None, local.paths, held=local.held)
            if url:
                backup.record(ws.state, synced="")
            result = _exchange(ws, config, upstream, result, interactive)
            if result.received:  # the ignore rules may have changed
                status = repository.status()
            result = replace(result, left_out=backup.left_out(ws, status, result.held))
        except (MemtoolError, OSError) as error:
            reason = explain(error)
            if reason != remotes.NO_REMOTE and (url is None or not isinstance(error, RemoteError)):
                backup.record(ws.state, error=reason)
            kind = RemoteError if isinstance(error, RemoteError) else MemtoolError
            raise kind(f"not synced: {backup.masked(ws, reason)}") from None
        synced = f"{result.commit} {upstream.tracking}" if result.commit else ""
        backup.record(ws.state, error=None, last_sync=commits.timestamp(ws.clock()), synced=synced)
        return backup.masked(ws, result)


def _commit_everything(
    ws: Workspace, allow_secrets: bool, allow_deletions: bool
) -> tuple[EditsCommitted, Status]:
    with write.lock(ws):
        commits.require_ready(ws.repository)
        if not ws.team:  # no recall count or other record of this user's goes to a team
            obsidian_exclusions.make_private(ws)
            write.save(ws, usage.flush(ws), operation="usage", message="Share recall counts", automatic=True)
            message = "Follow the folders of projects"
            write.save(ws, projects.follow_folders(ws), operation="sync", message=message, automatic=True)
            _remove_names(ws)
        return commit_now(ws, allow_secrets=allow_secrets, allow_deletions=allow_deletions)


def _remove_names(ws: Workspace) -> None:
    """Recall counts and import ledgers hold digests. Convert those of 0.1.0, which hold names."""
    wanted = usage.convert_shared(ws)
    if (ws.root / ".memtool/imports").exists():
        from memtool.exchange.ledger import convert_import_ledgers

        wanted += convert_import_ledgers(ws.root)
    write.save(ws, wanted, operation="usage", message="Take note names out of records", automatic=True)


def _upstream(
    ws: Workspace, config: Mapping[str, str], branch: str, url: str | None, interactive: bool
) -> Upstream:
    known = remotes.find_upstream(config, branch)
    if url is None and known and known.chosen:
        return known
    if url := url or (known.url if known else None):
        name = known.remote if known else "origin"
        return remotes.connect(ws.repository, name, url, branch, ws.reporter, interactive=interactive)
    raise GitError(remotes.NO_REMOTE)


def _exchange(
    ws: Workspace, config: Mapping[str, str], upstream: Upstream, result: Synced, interactive: bool
) -> Synced:
    """Fetch, merge and push, again and again until the push wins."""
    repository = ws.repository
    for attempt in range(_ATTEMPTS):
        theirs, may_leak = together(
            lambda: remotes.fetch(repository, upstream, interactive=interactive),
            lambda: old_corrections.may_be_unpushed(repository),
        )
        if ws.team:
            from memtool.git import unpushed

            with write.lock(ws):
                unpushed.drop_undone(repository, theirs)
        head = repository.resolve(f"refs/heads/{upstream.local}")
        ahead, behind = _distance(repository, head, theirs)
        if ahead or behind:
            _refuse_teams_remote(ws, upstream.url, theirs if behind else None)
        if theirs and ahead:
            _refuse_if_rewritten(ws, upstream, theirs)
        if ahead and may_leak:
            result = _withhold_overheard(ws, upstream, result)
        if theirs and behind:
            result = _receive(ws, config, upstream, theirs, result)
        if (latest := repository.resolve(f"refs/heads/{upstream.local}")) != head:
            head, ahead = latest, _distance(repository, latest, theirs)[0]
        if not (head and ahead) or remotes.push(repository, upstream, head, interactive=interactive):
            if ahead and f"remote.{upstream.remote}.pushurl" in config:
                _check_arrival(repository, upstream, head, interactive)
            return replace(result, commit=head, sent=ahead)
        time.sleep(attempt * 0.2 * os.urandom(1)[0] / 255)  # another machine pushed first
    raise RemoteError(f"the remote changed or stayed locked through {_ATTEMPTS} attempts to push; try again")


def _withhold_overheard(ws: Workspace, upstream: Upstream, result: Synced) -> Synced:
    """Keep back the corrections that 0.1.0 committed and never pushed."""
    from memtool.git import withholding

    repository = ws.repository
    with write.lock(ws):
        if not (found := withholding.find(repository)).blobs:
            return result
        head = _require_branch(upstream, commits.ready_status(repository, None)).head or ""
        kept = withholding.remove(repository, head, found)
        write.files_changed(ws)
        held = commit_now(ws)[0].held
    ws.reporter.notice(
        "commits that were never pushed held what memtool 0.1.0 overheard, so they were made again without "
        f"it. The notes are still in the vault, and the earlier commits stay on this machine as {kept}"
    )
    return replace(result, held=held)


def _require_branch(upstream: Upstream, status: Status) -> Status:
    if status.branch != upstream.local:
        raise GitError(f"git left the branch {upstream.local} in the meantime")
    return status


def _refuse_if_rewritten(ws: Workspace, upstream: Upstream, theirs: str) -> None:
    """The fetch notices a purge too, but not once the user or an editor has run `git fetch`."""
    commit, _, branch = backup.last_attempts(ws.state).synced.partition(" ")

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
    from memtool.git import checkout
    from memtool.operations import clashes

    repository = ws.repository
    with write.lock(ws):
        late, status = commit_now(ws)  # whatever was saved while the network was busy
        _require_branch(upstream, status)
        head = late.commits[-1] if late.commits else status.head
        known = set(clashes.find_copies(ws))
        try:
            new = _merge_commit(ws, config, head, theirs) if head else theirs
            with write.marked_unfinished(ws):
                differences = checkout.move_to(repository, head, new)
        finally:
            write.files_changed(ws)
        if not ws.team:
            _remove_names(ws)
        held = late.held
        if local_files.load(repository):  # the merge may have added to these
            held = tuple(hand_edits.sort_edits(repository, repository.status())[1])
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
    from memtool.git import merge_trees

    repository = ws.repository
    bases = merge_trees.merge_bases(repository, head, theirs)
    if bases in ([head], [theirs]):
        return theirs if bases == [head] else head
    merged = merge_trees.merge_trees(repository, merge_trees.combine(repository, bases), head, theirs)
    message = "Merge notes from another machine\n\n" + "".join(
        f"Clash in {name}\n" for name in merged.clashes
    )
    intent = commits.Intent("sync", message, ws.actor, commits.timestamp(ws.clock()), automatic=True)
    return commits.commit_tree(repository, config, merged.tree, [head, theirs], intent)
