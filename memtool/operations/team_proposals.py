"""An agent's proposals to share a note or to change a team's. They wait on this machine for review."""

from dataclasses import asdict, dataclass

from memtool import files
from memtool.workspace import Workspace

_PROPOSALS = "team-proposals.json"


@dataclass(frozen=True)
class Proposal:
    team: str
    path: str  # of a private note to share, or of a team's note, with its prefix, to change
    before: str | None = None  # that note's text, and what it is to be
    after: str | None = None


def proposals(ws: Workspace) -> list[Proposal]:
    found = files.read_json(ws.state / _PROPOSALS, lambda stored: [Proposal(**each) for each in stored])
    return [each for each in found or () if any(team.name == each.team for team in ws.settings.teams)]


def propose(ws: Workspace, new: Proposal) -> None:
    """The caller holds the lock, as for `withdraw`."""
    files.write_json(ws.state / _PROPOSALS, [asdict(each) for each in dict.fromkeys([*proposals(ws), new])])


def withdraw(ws: Workspace, old: Proposal) -> None:
    files.write_json(ws.state / _PROPOSALS, [asdict(each) for each in proposals(ws) if each != old])
