"""The ties of notes, checked against the repository around the current folder."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import TYPE_CHECKING

from memtool import policy, teams
from memtool.errors import UsageError
from memtool.notes.names import fold
from memtool.notes.note import Note
from memtool.recall.checkouts import find_checkout
from memtool.recall.projects import PROJECTS, project_of, project_scope
from memtool.workspace import Workspace

if TYPE_CHECKING:  # a recall that meets no tie loads none of these
    from memtool.code.checker import Checker
    from memtool.code.ties import Place, Tie
    from memtool.index.columns import Columns

KEY = "code"
HASTY = 0.5  # seconds that marking may spend on looking through other files


@dataclass(frozen=True)
class Here:
    """The repository that ties are made in and checked against."""

    checker: "Checker"
    project: str | None  # its scope; None if the repository holds the vault
    folder: str  # the current one, as a real path
    team_folders: Callable[[str], Mapping[str, str]]  # by a team's name, its `project_folders`

    def relative(self, path: str) -> str:
        """A path as typed, from the current folder or else the top of the repository, as one from the top."""
        top = self.checker.tree.top
        options = [os.path.join(base, os.path.expanduser(path)) for base in (self.folder, top)]
        is_dotted = path.startswith(("./", "../"))
        chosen = options[0] if is_dotted or os.path.lexists(options[0]) else options[1]
        real = os.path.realpath(chosen)
        if not real.startswith(os.path.join(top, "")):
            raise UsageError(f"{path} is not inside the repository {top}")
        return os.path.relpath(real, top).replace(os.sep, "/")

    def owns(self, note: Note, tie: "Tie") -> bool:
        """Whether a tie is about this repository. One that names no project, in a general note, may be."""
        project = fold(f"{PROJECTS}/{tie.project}") if tie.project else project_of(note.scope)
        if project and tie.project and note.team:  # it names the project as the team's vault does
            project = project_of(self.team_folders(note.team).get(project, project))
        return project is None or project == project_of(self.project)


def here(ws: Workspace, seconds: float = float("inf")) -> Here | None:
    """None outside a repository. The vault's own is not one, and nor is a home folder that is kept in git."""
    if ws.cwd is None or not (checkout := find_checkout(folder := os.path.realpath(ws.cwd))):
        return None
    if checkout.top in (str(ws.root), os.path.realpath(os.path.expanduser("~"))):
        return None
    from memtool.code.checker import Checker

    checker = Checker(checkout.top, ws.cache, seconds=seconds)
    return Here(checker, project_scope(ws), folder, cache(partial(_team_folders, ws)))


def _team_folders(ws: Workspace, name: str) -> dict[str, str]:
    from memtool.recall.teams import project_folders

    return project_folders(ws, teams.chosen(ws.settings.teams, name))


def ties_of(ws: Workspace, note: Note) -> "list[Tie]":
    """In the library, the key `code` is the user's own."""
    if KEY not in note.fields or note.is_entry or not policy.is_memory(ws, note):
        return []
    from memtool.code.ties import Tie

    return [Tie.parse(entry) for entry in note.values(KEY)]


def checked(ws: Workspace, notes: Sequence[Note], at: Here | None) -> "list[list[tuple[Tie, Place]]]":
    """For each note, its ties and what has become of them."""
    from memtool.code.ties import GONE, UNKNOWN

    ties = [(note, ties_of(ws, note)) for note in notes]
    ours = [tie for note, own in ties for tie in own if at and at.owns(note, tie)]
    found = dict(zip(ours, at.checker.check(ours), strict=True)) if at and ours else {}

    def place(note: Note, tie: "Tie") -> "Place":
        if not at or not at.owns(note, tie):
            return tie.at(UNKNOWN)
        names_no_project = not (tie.project or project_of(note.scope))
        if found[tie].state == GONE and names_no_project and not at.checker.ever_had(tie.path):
            return tie.at(UNKNOWN)  # it is about some other repository
        return found[tie]

    return [[(tie, place(note, tie)) for tie in own] for note, own in ties]


def places(ws: Workspace, note: Note) -> "tuple[Place, ...]":
    """Where a note's code is now, and in what state."""
    return tuple(place for _, place in checked(ws, [note], here(ws, HASTY))[0]) if KEY in note.fields else ()


def doubts(ws: Workspace, notes: Sequence[Note]) -> list[list[tuple[str, str]]]:
    """For each note, `changed` or `gone` with the words that say so; nothing if its code is not in doubt."""
    if not any(KEY in note.fields for note in notes) or not (at := here(ws, HASTY)):
        return [[] for _ in notes]
    return [doubts_in([place for _, place in own]) for own in checked(ws, notes, at)]


def doubts_in(found: "Sequence[Place]") -> list[tuple[str, str]]:
    from memtool.code.ties import DOUBTFUL

    paths = {
        state: list(dict.fromkeys(each.path for each in found if each.state == state)) for state in DOUBTFUL
    }
    return [(state, f"code {state}: {', '.join(own[:3])}") for state, own in paths.items() if own]


def rows_with(columns: "Columns", key: str) -> list[int]:
    from memtool.index.batch import label

    return list(dict.fromkeys(columns.having(label("key", key)).tolist()))


def rows_about(ws: Workspace, columns: "Columns", typed: str) -> list[int]:
    """The memories tied to a file, to some of its lines or to anything in a folder; and the rules for it."""
    from memtool import patterns
    from memtool.code.ties import FRESH, Tie, globs

    asked, at = Tie.parse(typed), here(ws)
    if at:
        is_top = os.path.realpath(os.path.join(at.folder, typed)) == at.checker.tree.top
        asked = replace(asked, path="" if is_top else at.relative(asked.path))
    wanted, rows = asked.at(FRESH), rows_with(columns, KEY)
    found = [
        row
        for row, pairs in zip(rows, checked(ws, [columns.note(row) for row in rows], at), strict=True)
        for tie, place in pairs
        if (not at or at.owns(columns.note(row), tie)) and (not wanted.path or wanted.overlaps(place))
    ]
    for row in rows_with(columns, "paths"):
        note = columns.note(row)
        applies = note.type == "rule" and (not at or project_of(note.scope) in (None, project_of(at.project)))
        if applies and patterns.matching_paths(globs(note.values("paths")), [wanted.path]):
            found.append(row)
    return found
