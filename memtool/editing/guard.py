"""Superseded by `memtool.policy`."""

from memtool.policy import HELD, PERSONA, is_agent, require_person
from memtool.policy import as_saved as guarded
from memtool.workspace import Workspace

__all__ = ["HELD", "PERSONA", "check_removal", "guarded", "is_agent", "require_person"]


def check_removal(ws: Workspace, path: str, before: bytes) -> None:
    if is_agent(ws):
        require_person(ws, "delete a note")
