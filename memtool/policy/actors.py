"""Who is asking, who saved a note, and whether it is a memory or the user's library."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Protocol

from memtool.errors import MemtoolError, Reporter
from memtool.notes.names import fold
from memtool.notes.note import Note, Origin
from memtool.settings import Settings
from memtool.teams import Team

PERSON = "person"
PERSONA = "persona.md"
SAVED_BY = "saved_by"
UNACCEPTED = ("pending", "rejected")  # the states of a note that no person has accepted
INSTRUCTIONS = ("rule", "preference")


class Caller(Protocol):
    """What the policy needs of a Workspace."""

    root: Path
    settings: Settings
    actor: str
    actor_variable: str
    team: Team | None
    reporter: Reporter

    def file(self, path: str) -> Path: ...
    def project_folders(self) -> Collection[str]: ...
    def origins(self) -> Mapping[str, Origin]: ...
    def conceal_links(self, text: str, path: str) -> str: ...


def agent_actor(name: str) -> str:
    """The actor for an agent's own name for itself, made fit for a header and a commit trailer."""
    plain = "".join(letter if letter.isalnum() else "-" for letter in name.lower()).strip("-")[:40]
    return f"agent:{plain or 'unknown'}"


def is_agent(ws: Caller) -> bool:
    return ws.actor.startswith("agent:")


def require_person(ws: Caller, action: str) -> None:
    """For deciding a review, reading or exporting private text, loosening privacy, secrets and deleting."""
    if ws.actor != PERSON:
        raise MemtoolError(f"only a person can {action}, not {ws.actor}{how_known(ws)}")


def how_known(ws: Caller) -> str:
    """For a refusal: the variable that made this command an agent's, if one did."""
    if not ws.actor_variable:
        return ""
    return f" ({ws.actor_variable} is set, so this runs as an agent; use a terminal of your own)"


def is_memory(ws: Caller, note: Note) -> bool:
    """Upkeep acts on memories alone. Every other note is the library, where the keys are the user's own."""
    if note.memory is not None:
        return note.memory
    return in_project(ws.project_folders(), f"{note.scope}/") or note.path in ws.origins()


def in_project(folders: Collection[str], path: str) -> bool:
    return any(fold(path).startswith(f"{fold(folder)}/") for folder in folders)


def saved_by(ws: Caller, note: Note) -> str | None:
    """The agent that saved this note, if one did."""
    actor = note.text(SAVED_BY)
    if not actor and note.is_unmarked and (origin := ws.origins().get(note.path)):
        actor = origin.actor
    return actor if actor.startswith("agent:") else None
