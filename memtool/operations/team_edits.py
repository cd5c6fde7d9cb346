"""Commands on a team's note. A person's are run in that vault; an agent may only propose a change."""

from collections.abc import Callable
from dataclasses import fields, is_dataclass, replace
from typing import Any

from memtool import policy, teams
from memtool.errors import MemtoolError, NotFoundError, UsageError
from memtool.notes.note import strings
from memtool.teams import Team
from memtool.workspace import Workspace

_NAMING = {"id", "ids", "path", "paths", "unchanged", "kept"}  # the fields of results that name notes


def routed(ws: Workspace, operation: Callable[..., Any], /, *args: Any, **options: Any) -> Any:
    """Run an operation in the vault that its ids name. They are its first argument, or else all of them."""
    count = len(args) if operation.__name__ in ("archive", "unarchive", "protect", "unprotect") else 1
    key = next((key for key in ("id", "ids") if key in options), "")
    named = [id for given in ([options[key]] if key else args[:count]) for id in strings(given)]
    places = [teams.split(ws.settings.teams, id.removeprefix("./")) for id in named]
    if not (team := next((team for team, _ in places if team), None)):
        try:
            return operation(ws, *args, **options)
        except NotFoundError:
            _offer_whole_id(ws, named)
            raise
    if any(other != team for other, _ in places):
        raise UsageError("name the notes of one vault at a time")
    if policy.is_agent(ws):
        if operation.__name__ == "update":  # which proposes the change
            return operation(ws, *args, **options)
        raise MemtoolError(
            f"{named[0]} is the team's: an agent can read it as it is now, and propose a change with `update`"
        )

    def inner(given: Any) -> Any:
        if isinstance(given, str):
            return given.strip().replace(team.prefix, "", 1)
        return [inner(each) for each in given]

    if key:
        options[key] = inner(options[key])
    else:
        args = (*map(inner, args[:count]), *args[count:])
    return with_prefix(team, operation(ws.of_team(team), *args, **options))


def _offer_whole_id(ws: Workspace, names: list[str]) -> None:
    """A bare name never changes a team's note, which would reach other people."""
    for name in names:
        try:
            note = ws.snapshot(teams=True).find(name)
        except NotFoundError:
            continue
        if note.team:
            raise NotFoundError(f"{name!r} is a team's note, which goes by its whole id: {note.id}") from None


def with_prefix(team: Team, result: Any) -> Any:
    """The result of an operation in a team's vault, with the ids and paths that the user knows."""
    if not is_dataclass(result) or isinstance(result, type):
        return result
    changed: dict[str, Any] = {}
    for name in _NAMING.intersection(each.name for each in fields(result)):
        value = getattr(result, name)
        if named := tuple(team.prefix + each for each in strings(value or ())):
            changed[name] = named[0] if isinstance(value, str) else named
    return replace(result, **changed)
