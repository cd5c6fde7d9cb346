"""Which scope is the current one: the active scope, or that of the code repository we are in.

A project is recorded in `.memtool/projects/`, in files that are named for their contents and never changed,
so that no two machines can clash over one. When its folder is renamed, a new record replaces the old.
"""

from __future__ import annotations

import json
import os
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING

from memtool import locations, policy
from memtool.errors import MemtoolError, UsageError
from memtool.notes.names import clean_scope, fold, slug
from memtool.notes.project_records import RECORDS, Project, read_records
from memtool.recall.checkouts import Checkout, find_checkout, first_commit
from memtool.text import short_hash

if TYPE_CHECKING:
    from memtool.git.transaction import Change
    from memtool.workspace import Workspace


PROJECTS = "projects"


@dataclass(frozen=True)
class CurrentScope:
    scope: str | None
    active: str | None
    project: str | None  # the scope of the repository around the current folder


def scope(ws: Workspace) -> CurrentScope:
    """Where notes go and recall looks first, and why."""
    active, project = clean_scope(ws.settings.scope) or None, project_scope(ws)
    _report_lost_name(ws)
    return CurrentScope(active or project, active, project)


def current_scope(ws: Workspace) -> str | None:
    """The active scope, else the current project's. It writes nothing into the vault, and never fails."""
    with suppress(OSError, MemtoolError):
        return clean_scope(ws.settings.scope) or project_scope(ws)
    return None


def project_scope(ws: Workspace) -> str | None:
    """The scope of the repository around the current folder, whatever scope is active."""
    if not (checkout := _checkout(ws, ws.cwd)):
        return None
    recorded = _recorded(ws)
    if chosen := _chosen_scope(checkout):
        return _after_renames(ws, chosen, [])
    scope = _identify(ws, checkout, recorded).scope
    return _after_renames(ws, scope, recorded) if any(known.scope == scope for known in recorded) else scope


def current_project(ws: Workspace, *, by_commit: bool) -> Project | None:
    """The repository around the current folder. Its first commit is looked up if needed or asked for."""
    if not (checkout := _checkout(ws, ws.cwd)) or not (scope := project_scope(ws)):
        return None
    commit = first_commit(checkout, ws.state) if by_commit or not checkout.remote else ""
    return Project(scope, checkout.remote, commit)


def project_folder(scope: str | None) -> str | None:
    """`projects/Shop` for that scope and those below it; None for a scope outside the projects."""
    top, *below = (scope or "").split("/")
    return f"{top}/{below[0]}" if below and fold(top) == PROJECTS else None


def project_of(scope: str | None) -> str | None:
    """The project's folder, folded for comparing."""
    return (folder := project_folder(scope)) and fold(folder)


def projects_in_force(ws: Workspace) -> set[str | None]:
    """The projects whose rules apply here. None stands for the rules that apply everywhere."""
    found = {None, project_of(scope := current_scope(ws))}
    if scope and ws.settings.scope:  # choosing where notes go does not lift the repository's rules
        found.add(project_of(project_scope(ws)))
    return found


def claim_scope(ws: Workspace) -> tuple[str, list[Change]]:
    """The scope to write into ("" if there is none), and the change that records a project that is new."""
    if active := clean_scope(ws.settings.scope):
        return active, []
    _report_lost_name(ws)
    return claim_project(ws, ws.cwd, [])


def claim_project(
    ws: Workspace, folder: str | os.PathLike[str] | None, new: list[Project]
) -> tuple[str, list[Change]]:
    """The same for the repository around any folder. `new` gathers the projects that one write records."""
    if not (checkout := _checkout(ws, folder)):
        return "", []
    if chosen := _chosen_scope(checkout):
        return _after_renames(ws, chosen, []), []
    recorded = [*_recorded(ws), *new]
    project = _identify(ws, checkout, recorded)
    if any((known.key, known.scope) == (project.key, project.scope) for known in recorded):
        if any(known.scope == project.scope for known in new):
            return project.scope, add_record(ws, next(known for known in new if known.scope == project.scope))
        scope = _after_renames(ws, project.scope, recorded)
        return scope, _replace_records(ws, project.scope, scope)
    commit = first_commit(checkout, ws.state)
    project = replace(project, commit=commit, folder="" if project.remote or commit else project.folder)
    new.append(project)
    return project.scope, add_record(ws, project)


def follow_folders(ws: Workspace) -> list[Change]:
    """The changes that bring every record up to date with a folder that was renamed."""
    recorded = _recorded(ws)
    scopes = sorted({project.scope for project in recorded})
    return [
        change for old in scopes for change in _replace_records(ws, old, _after_renames(ws, old, recorded))
    ]


def _after_renames(ws: Workspace, scope: str, recorded: list[Project]) -> str:
    """A project's scope, or its folder's new name. A move that cannot be followed is reported."""
    with suppress(OSError), os.scandir(ws.root / scope) as listing:
        if any(not file.name.startswith(".") for file in listing):
            return scope
    from memtool.git.moved_folders import find_moved_folder

    if not (place := find_moved_folder(ws.repository, scope)):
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


def _replace_records(ws: Workspace, old: str, new: str) -> list[Change]:
    from memtool.git.transaction import Change

    if old == new:
        return []
    found = {}
    for name, project in read_records(ws.root).items():
        if project.scope == old:
            path = f"{RECORDS}/{name}"
            found[path] = Change(path, (ws.root / path).read_bytes(), None)
            found |= {change.path: change for change in add_record(ws, replace(project, scope=new))}
    return list(found.values())


def add_record(ws: Workspace, project: Project) -> list[Change]:
    from memtool.git.transaction import Change

    text = json.dumps({key: value for key, value in asdict(project).items() if value}, indent=2) + "\n"
    path = f"{RECORDS}/{slug(project.scope.rpartition('/')[2])}-{short_hash(text, 5)}.json"
    return [] if os.path.lexists(ws.root / path) else [Change(path, None, text.encode())]


def _checkout(ws: Workspace, folder: str | os.PathLike[str] | None) -> Checkout | None:
    """A vault's own repository is no project, and nor is a home folder that is kept in git."""
    if folder is None or not (checkout := find_checkout(os.path.realpath(folder))):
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
        if not _lost_its_name(known, recorded):
            return replace(project, scope=known.scope)
    taken = any(fold(known.scope) == fold(name) for known in recorded)
    return replace(project, scope=f"{name}-{short_hash(project.key, 3)}") if taken else project


def _report_lost_name(ws: Workspace) -> None:
    """Only the user knows which notes are whose, so they are told until they delete the old record."""
    records = read_records(ws.root)
    recorded = list(records.values())
    if policy.is_agent(ws) or not (checkout := _checkout(ws, ws.cwd)) or checkout.chosen:
        return
    for name, known in records.items():
        is_its_record = known.remote == checkout.remote and _lost_its_name(known, recorded)
        if is_its_record and (known.remote or known.commit == first_commit(checkout, ws.state)):
            ws.reporter.notice(
                f"another machine gave {known.scope} to a different repository, whose agents now get this "
                f"one's earlier notes; move those with `memtool move ID {project_scope(ws)}/`, "
                f"then delete {RECORDS}/{name}"
            )


def _lost_its_name(project: Project, recorded: list[Project]) -> bool:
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
    return list(read_records(ws.root).values())
