"""The private vault and the joined ones as one snapshot, and who last changed a team's note."""

import os
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np

from memtool import files, teams
from memtool.errors import MemtoolError
from memtool.index.batch import label
from memtool.index.joined import join
from memtool.index.snapshot import Snapshot
from memtool.notes.names import fold
from memtool.notes.note import Note
from memtool.notes.project_records import read_records
from memtool.notes.team_approval import Decisions
from memtool.recall import projects
from memtool.teams import Team

if TYPE_CHECKING:
    from memtool.workspace import Workspace


def joined(ws: "Workspace", own: Snapshot, index_of: "Callable[[Workspace], Snapshot]") -> Snapshot:
    """It is kept until a vault's notes, its projects or the user's approvals change."""
    ws.team_heads.clear()
    present = [team for team in ws.settings.teams if team.is_present]
    parts = [index_of(ws.of_team(team)) for team in present]
    folders = {team.prefix: project_folders(ws, team) for team in present}
    basis = (parts, folders, [Decisions.read(team) for team in present])
    known = own.columns.memo.get("joined")
    if not known or known[0] != basis:
        manifests = {team.prefix: part.manifest for team, part in zip(present, parts, strict=True)}
        whole = Snapshot(join(own.manifest, manifests, folders), own.model)
        times = np.concatenate([part.columns.modified for part in (own, *parts)])
        if len(times) == len(whole.paths):
            whole.columns.modified = times
        else:
            ws.reporter.notice(
                "a folder of your vault is named like a team, @NAME, which hides it; rename it"
            )
        whole.columns.unapproved = {path for path, verdict in instructions(ws, whole).items() if not verdict}
        known = own.columns.memo["joined"] = basis, whole
    found: Snapshot = known[1]
    return found


def instructions(ws: "Workspace", whole: Snapshot) -> dict[str, bool | None]:
    """By path, the teams' notes that need approval: approved, rejected, or None if undecided."""
    columns, found = whole.columns, dict[str, bool | None]()
    decided = {team: Decisions.read(team) for team in ws.settings.teams}
    for type in teams.NEED_APPROVAL:
        for file in columns.file_of[columns.having(label("key", "type", type))].tolist():
            team, path = teams.split(ws.settings.teams, whole.paths[file])
            if team:
                found[whole.paths[file]] = None
                with suppress(OSError):
                    found[whole.paths[file]] = decided[team].on(path, (team.root / path).read_bytes())
    return found


def shared_as(snapshot: Snapshot, word: str) -> list[Note]:
    """The originals and copies that have this word in common."""
    rows = snapshot.columns.having(label("key", teams.SHARED_AS, fold(word)))
    return [snapshot.columns.note(row) for row in rows.tolist()]


def project_folders(ws: "Workspace", team: Team) -> dict[str, str]:
    """For each folder that a team has recorded as a project's, folded, that project's folder here.

    A team's record places the team's notes alone. It never decides the current project, or where notes go.
    """
    theirs = [each for each in read_records(team.root).values() if projects.project_folder(each.scope)]
    if not theirs:
        return {}
    mine = list(read_records(ws.root).values())
    with suppress(OSError, MemtoolError):
        mine[:0] = filter(None, [projects.current_project(ws, by_commit=not all(e.remote for e in theirs))])
    found: dict[str, str] = {}
    for own in mine:
        for project in filter(own.is_same, theirs):
            found.setdefault(fold(project.scope), own.scope)
    for project in theirs:  # so that it is not taken for a project of the same name here
        found.setdefault(fold(project.scope), f"{project.scope}@{team.name}")
    return found


def changed_by(ws: "Workspace", snapshot: Snapshot, note: Note) -> str | None:
    """The author of the last commit to a team's note, as git has it."""
    team, path = teams.split(ws.settings.teams, note.path)
    if not team:
        return None
    if team not in ws.team_heads:
        ws.team_heads[team] = ws.of_team(team).repository.head()
    head, memo = ws.team_heads[team], snapshot.columns.memo
    if (key := ("authors", team, head)) not in memo:
        memo[key] = _authors(ws.of_team(team), head) if head else {}
    found: str | None = memo[key].get(path)
    return None if found == "memtool" else found  # what memtool signs with, where git has no name


def _authors(ws: "Workspace", head: str) -> dict[str, str]:
    """By path. Only the commits since the last time are read."""
    file, repository = ws.cache / "authors-2.json", ws.repository
    seen, found = files.read_json(file, lambda stored: (str(stored[0]), dict(stored[1]))) or ("", {})
    if seen != head:
        from memtool.git import log

        with suppress(MemtoolError, OSError):
            if not seen or repository.attempt("merge-base", "--is-ancestor", seen, head).status:
                seen, found = "", {}
            commits = f"{seen}..{head}" if seen else head
            for event in reversed(log.read(repository, "--no-merges", commits, *repository.pathspecs())):
                author = " ".join(os.fsencode(event.author).decode(errors="replace").split())[:60]
                found |= {change.path: author for change in event.changes}
            files.write_json(file, [head, found])
    return found
