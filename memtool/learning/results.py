"""What the learning commands return."""

from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING

from memtool.errors import NotFoundError
from memtool.notes.names import fold
from memtool.notes.note import Note
from memtool.recall.filters import select
from memtool.recall.projects import PROJECTS, current_scope, project_scope
from memtool.workspace import Workspace

if TYPE_CHECKING:
    from memtool.index.snapshot import Snapshot


CORRECTION_STATUSES = ("pending", "kept", "promoted", "ignored")
RULE_STATUSES = ("proposed", "changed", "approved", "promoted", "rejected", "archived")


@dataclass(frozen=True)
class Correction:
    id: str
    path: str  # empty unless it is a note in the vault
    text: str  # what the person said, or the error
    context: str  # what was being corrected
    trigger: str  # user, tool-error or agent-error
    count: int
    status: str
    scope: str
    last_seen: datetime
    rule: str | None  # the id of the rule that it led to


@dataclass(frozen=True)
class Copy:
    """A rule's item in an AGENTS.md, as that file has it now."""

    file: str
    text: str
    current: bool  # the rule is in force, and this is its present text
    here: bool  # the file is this repository's


@dataclass(frozen=True)
class Rule:
    id: str
    path: str  # empty while it is only a proposal on this machine
    title: str
    text: str  # all that an agent is told
    status: str  # `proposed` and `changed` await review; `approved` and `promoted` are in force
    project: str | None  # the scope that it is confined to; None if it applies everywhere
    sources: tuple[str, ...]  # the ids in `based_on`
    hash: str  # of the present text: pass it to `approve_rule` to approve only what was shown
    hits: int
    last_hit: datetime | None
    suggest_promotion: bool
    body: str = ""  # the text without the title: what `edit_rule` replaces
    copies: tuple[Copy, ...] = ()
    suggest_archiving: bool = False  # no prompt has touched on it for 90 days

    @property
    def awaits_review(self) -> bool:
        return self.status in ("proposed", "changed")

    @property
    def in_force(self) -> bool:
        return self.status in ("approved", "promoted")


@dataclass(frozen=True)
class Overlap:
    id: str
    text: str
    similarity: float


@dataclass(frozen=True)
class Approval:
    rule: Rule
    overlaps: tuple[Overlap, ...]
    superseded: tuple[str, ...] = ()
    commit: str | None = None


@dataclass(frozen=True)
class Promotion:
    rule: Rule
    file: str
    diff: str  # empty if the file already said so
    dry_run: bool
    commit: str | None = None


@dataclass(frozen=True)
class Proposal:
    id: str
    path: str
    type: str
    text: str
    status: str  # pending, accepted, or known: the vault has it already, under this id
    confidence: float | None
    sensitive: bool = False
    supersedes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Extraction:
    source: str
    method: str  # the model's name, "patterns", or both when the model failed part of the way
    proposals: tuple[Proposal, ...]
    known: int  # how many more were left out, since the vault has or has rejected them
    dry_run: bool


@dataclass(frozen=True)
class Persona:
    id: str
    path: str
    text: str  # the note's body
    changed: bool
    dry_run: bool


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


def all_of_type(ws: Workspace, type: str) -> list[Note]:
    """In every scope and lifecycle."""
    return select(ws, {"type": type, "include": "all"})


def find_of_type(ws: Workspace, name: str, type: str) -> Note:
    note = ws.snapshot().find(name)
    if note.type != type:
        raise NotFoundError(f"{note.id} is not a {type}; `memtool {type}s` lists them")
    return note


def linked(snapshot: "Snapshot", note: Note, key: str) -> tuple[str, ...]:
    """The ids that one of a note's keys links to."""
    return tuple(dict.fromkeys(edge.target for edge in snapshot.edges_from(note) if edge.key == key))
