"""Captured turns on their way to the journal.

Each waits in the state folder until the vault can be written: it may be locked, in a rebase or on no branch.
"""

import os
import time
from copy import copy
from dataclasses import asdict, dataclass
from datetime import datetime
from pathlib import Path

from memtool import files, policy
from memtool.errors import MemtoolError
from memtool.workspace import Workspace

_FOLDER = "turns"


@dataclass(frozen=True)
class Turn:
    topic: str
    text: str
    agent: str
    folder: str
    time: float


def keep(ws: Workspace, turn: Turn) -> None:
    files.write_json(ws.state / _FOLDER / f"{time.time_ns():020}-{os.urandom(3).hex()}.json", asdict(turn))


def write_waiting(ws: Workspace, patience: float, deadline: float) -> None:
    """Journal the turns that wait, oldest first. `patience` is for the write lock, in seconds."""
    if not (waiting := sorted((ws.state / _FOLDER).glob("*.json"))):
        return
    from memtool import write

    with write.lock(ws, patience):
        for file in waiting:
            if time.time() >= deadline:
                return
            try:
                if turn := files.read_json(file, lambda fields: Turn(**fields)):
                    _jot(ws, turn)
            except MemtoolError:
                if ws.repository.exists and ws.repository.why_off_branch():
                    return
                file.replace(file.with_suffix(".refused"))  # or it would hold up the rest for ever
                raise
            file.unlink(missing_ok=True)


def _jot(ws: Workspace, turn: Turn) -> None:
    """In the project, at the time and under the name of the turn's own conversation."""
    from memtool.operations.journal import jot

    then = copy(ws)
    then.actor, then.cwd = policy.agent_actor(turn.agent), Path(turn.folder) if turn.folder else None
    then.clock = datetime.fromtimestamp(turn.time).astimezone
    jot(then, turn.text, topic=turn.topic, captured=turn.agent, commit=False)
