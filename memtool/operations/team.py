"""`team`: joining and leaving team vaults, and what is new in them."""

import os
import re
import shutil
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

from memtool import files, locations, policy, settings, teams, write
from memtool.errors import MemtoolError, Reporter, UsageError
from memtool.git import remotes, unpushed
from memtool.git.process import run
from memtool.git.repository import Repository
from memtool.git.screening import is_per_machine
from memtool.notes.note import note_id
from memtool.operations import backup, init
from memtool.recall.checkouts import address, find_checkout
from memtool.teams import Team
from memtool.text import counted
from memtool.workspace import Workspace

# They outrank any .gitattributes of the team's, which could else choose the user's filters and drivers.
_ATTRIBUTES = "* -filter -ident !working-tree-encoding !diff !merge\n*.md merge=memtool\n"
_NAMED = 3


@dataclass(frozen=True)
class TeamState:
    name: str
    folder: Path
    remote: str | None  # None for a folder in a code repository
    notes: int
    summary: str  # whether all is pushed
    new: tuple[str, ...] = ()  # the notes that teammates have added since the user last looked


@dataclass(frozen=True)
class Left:
    name: str
    kept: Path | None  # a folder that is still there


def team_join(ws: Workspace, url: str, *, name: str | None = None) -> TeamState:
    """Clone a team's vault, or start one in an empty remote. `url` may be a folder in a code repository."""
    policy.require_person(ws, "join a team")
    url = remotes.address(url)
    around = _repository_around(url)
    name = _free_name(ws, name, around or url)
    root = Path(os.path.realpath(url)) if around else teams.clone_folder(name)
    for known in (ws.root, *(team.root for team in ws.settings.teams)):
        if any(each.is_relative_to(known) or known.is_relative_to(each) for each in (root, Path(url))):
            raise UsageError(f"{url} and the vault {known} overlap; a team's vault must lie apart")
    for other in (ws, *(ws.of_team(team) for team in ws.settings.teams if team.is_clone)):
        if any(same_remote(url, known) for known in remote_urls(other.repository)):
            whose = f"joined already, as {other.team.name}" if other.team else "your private vault's remote"
            raise UsageError(f"{remotes.shown(url)} is {whose}")
    team = Team(name, root)
    if not around:
        _clone(ws, team, url)
    _forget(team)
    _record(ws, name, str(root))
    write.not_undoable(ws, "team", f"Join @{name}", f"take it back by `memtool team leave {name}`")
    return replace(next(each for each in team_list(ws, looked=True) if each.name == name), new=())


def _repository_around(url: str) -> str | None:
    """The working tree that a folder lies in, if it is to be joined where it is, and is not a remote."""
    if not os.path.isdir(url) or url.endswith(".git") or os.path.isfile(os.path.join(url, "HEAD")):
        return None
    folder, checkout = os.path.realpath(url), find_checkout(os.path.realpath(url))
    if checkout and checkout.top == folder:
        raise UsageError(f"{url} is a working copy; give its remote's URL, or a folder inside it")
    return checkout.top if checkout and checkout.top != os.path.realpath(os.path.expanduser("~")) else None


def _free_name(ws: Workspace, name: str | None, url: str) -> str:
    last = re.split(r"[/\\:]", url.rstrip("/\\"))[-1].removesuffix(".git")
    suggested = re.sub(r"[^a-z0-9_]+", "-", last.lower()).strip("-_")[:40] or "team"
    name = (name or suggested).removeprefix("@").lower()
    if not teams.NAME.fullmatch(name):
        raise UsageError(f"{name!r} cannot name a team; use up to 40 letters, digits and dashes")
    if any(team.name == name for team in ws.settings.teams) or os.path.lexists(ws.root / f"@{name}"):
        raise UsageError(f"the name @{name} is taken; choose another with --name")
    return name


def _clone(ws: Workspace, team: Team, url: str) -> None:
    locations.make_private(team.root.parent)
    if os.path.lexists(team.root):  # left by a join that was killed, or by editing the config
        ws.reporter.notice(f"an earlier folder of that name is kept as {_set_aside(team)}")
    if os.path.isdir(url) and not os.listdir(url):
        run(Path(url), ["-c", "init.defaultBranch=main", "init", "--quiet", "--bare", url], {})
    # A relative core.hooksPath in the user's git config would find its hooks among the team's files.
    hooks = run(team.root.parent, ["config", "--path", "core.hooksPath"], {}).output.decode().strip()
    hooks = hooks if os.path.isabs(hooks) else ".git/hooks"
    options = [f"--config=core.{each}" for each in (f"hooksPath={hooks}", "symlinks=false", "fsmonitor=")]
    with tempfile.TemporaryDirectory() as template:
        Path(template, "info").mkdir()
        Path(template, "info", "attributes").write_text(_ATTRIBUTES, "utf-8")
        shutil.copyfile(
            locations.bundled("templates", "vault", "gitignore"), Path(template, "info", "exclude")
        )
        init.clone(url, team.root, ws.reporter, options=[f"--template={template}", *options])
    repository, problem = Repository(team.root, team.state), ""
    if repository.holds_code():
        problem = "holds source code; join a folder inside your checkout of it"
    elif ws.repository.head() and is_in_history(repository, ws.repository, "HEAD"):
        problem = "holds your private vault"
    if problem:
        shutil.rmtree(team.root, ignore_errors=True)
        raise UsageError(f"{remotes.shown(url)} {problem}")


def remote_urls(repository: Repository) -> list[str]:
    config = repository.config() if repository.exists else {}
    return [url for key, url in config.items() if re.fullmatch(r"remote\..*\.(?:push)?url", key)]


def same_remote(one: str, other: str) -> bool:
    first, second = (address(url) or os.path.realpath(url.removeprefix("file://")) for url in (one, other))
    return first == second


def is_in_history(team: Repository, own: Repository, commit: str) -> bool:
    """Whether a commit of the private repository descends from a first commit of a team's."""
    firsts = team.text("rev-list", "--max-parents=0", "--remotes", "--").split()
    return any(own.attempt("merge-base", "--is-ancestor", first, commit).status == 0 for first in firsts)


def _set_aside(team: Team) -> Path:
    return team.root.rename(team.root.with_name(f"{team.name}.left-{os.urandom(3).hex()}"))


def _forget(team: Team) -> None:
    """This machine's approvals, and the index."""
    for file in (team.decisions_file, *team.state.glob("seen-*.json")):
        file.unlink(missing_ok=True)
    shutil.rmtree(locations.cache_folder(str(team.root)), ignore_errors=True)


def _record(ws: Workspace, name: str, folder: str | None) -> None:
    file = Path(locations.config_file())
    with files.locked(Path(locations.state_home(), "config.lock"), 10):
        after = settings.with_value(files.read_if_present(file), ["teams", name], folder)
        files.write_atomically(file, after, 0o600)
    ws.settings = settings.load(ws.root, Reporter())


def team_leave(ws: Workspace, name: str, *, force: bool = False) -> Left:
    """Stop using a team's vault, and delete the clone. It refuses while that holds what is not pushed.

    With `force` such a clone is kept, under another name. A folder in a code repository is never touched.
    """
    policy.require_person(ws, "leave a team")
    left = _leave(ws, teams.chosen(ws.settings.teams, name), force)
    write.not_undoable(ws, "team", f"Leave @{left.name}", "take it back by `memtool team join`")
    return left


def _leave(ws: Workspace, team: Team, force: bool) -> Left:
    if not (team.is_clone and team.is_present):
        _record(ws, team.name, None)
        _forget(team)
        return Left(team.name, team.root if team.is_present else None)
    other = ws.of_team(team)
    with files.locked(other.state / "sync.lock", 300), write.lock(other):
        if (unsent := _unsent(other.repository)) and not force:
            raise MemtoolError(
                f"@{team.name} has {unsent} that its remote lacks; run `memtool sync` first, "
                "or leave with --force, which keeps the folder"
            )
        _record(ws, team.name, None)
        kept = _set_aside(team)
        _forget(team)
        if not unsent:
            shutil.rmtree(kept, ignore_errors=True)
    shutil.rmtree(team.state / "commands", ignore_errors=True)
    return Left(team.name, kept if unsent else None)


def _unsent(repository: Repository) -> str:
    """In words, what deleting the clone would lose."""
    status = repository.status(ignored=True)
    upstream = remotes.find_upstream(repository.config(), status.branch or "")
    if upstream:
        unpushed.drop_undone(repository, repository.resolve(upstream.tracking))
    commits = repository.text("rev-list", "--all", "--not", "--remotes", "--", ".").split()
    paths = (edit.path for edit in status.edits)
    edits = [path for path in paths if not (is_per_machine(path) or path.startswith(".obsidian"))]
    counts = ((len(commits), "commit"), (len(edits) + len(status.unresolved), "changed file"))
    return " and ".join(counted(number, noun) for number, noun in counts if number)


def team_list(ws: Workspace, *, looked: bool = False) -> tuple[TeamState, ...]:
    """The joined teams. Once a person has `looked`, the notes in `new` are new no longer."""
    if not ws.settings.teams:
        return ()
    with ws.one_scan():
        paths = ws.snapshot(teams=True).paths
        new = news(ws, "user", looked=looked and not policy.is_agent(ws))
    found = []
    for team in ws.settings.teams:
        remote, summary = None, "in a code repository, where you commit it"
        if not team.is_present:
            summary = f"its folder {team.root} is missing"
        elif team.is_clone:
            state = backup.backup_state(ws.of_team(team))
            remote = state.remote
            is_clear = not (state.unpushed or state.uncommitted or state.failing or state.clashes)
            if is_clear:
                summary = "all is pushed"
            elif policy.is_agent(ws):  # the reason may name a file
                summary = "it needs the user's `memtool sync`"
            else:
                summary = state.summary.replace("Not backed up", "not all is pushed")
        notes = sum(path.startswith(team.prefix) for path in paths)
        found.append(TeamState(team.name, team.root, remote, notes, summary, new.get(team.name, ())))
    return tuple(found)


def news(ws: Workspace, reader: str, *, looked: bool) -> dict[str, tuple[str, ...]]:
    """By team, the notes that others have added since the user, or this `reader`, last looked."""
    from memtool.recall.filters import passing  # `sync` imports this module, and needs no index

    snapshot, found = ws.snapshot(teams=True), {}
    columns = snapshot.columns
    rows = passing(columns, {}, ws.clock()) & ~columns["raw"] & ~columns.sharing[1]
    paths = [snapshot.paths[file] for file in sorted(set(columns.file_of[rows].tolist()))]
    for team in ws.settings.teams:
        seen = {
            who: files.read_json(team.state / f"seen-{who}.json", set) or set() for who in ("user", reader)
        }
        known = seen["user"] | seen[reader]
        if new := [path for path in paths if path.startswith(team.prefix) and path not in known]:
            found[team.name] = tuple(map(note_id, new))
            if looked:
                files.write_json(team.state / f"seen-{reader}.json", sorted({*seen[reader], *new}))
    return found


def describe_news(ids: tuple[str, ...]) -> str:
    more = f" and {len(ids) - _NAMED} more" if ids[_NAMED:] else ""
    return f"teammates added {', '.join(id[:100] for id in ids[:_NAMED])}{more}"
