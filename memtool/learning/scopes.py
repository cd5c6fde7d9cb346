"""Which project a scope belongs to."""

from memtool.notes.names import fold
from memtool.recall.projects import PROJECTS, current_scope, project_scope
from memtool.workspace import Workspace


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
