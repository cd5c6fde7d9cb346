"""Distilling finished conversations in a process of its own, which a hook starts and does not wait for.

It starts only once the user has chosen a model that may read conversations, and ends when they are read.
"""

import os
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

from memtool import files
from memtool.errors import Collector, MemtoolError, explain
from memtool.learning.conversations import transcript_files
from memtool.learning.extraction import models
from memtool.learning.extraction.agent_commands import GUARD
from memtool.workspace import UPKEEP, Workspace

LOG = "extraction.log"
_IDLE_SECONDS = 3600  # after which a conversation counts as finished, though no hook said so
_CATCH_UP_SECONDS = 7 * 86_400


def start(ws: Workspace, ended: str = "", agent: str = "") -> None:
    """`ended` is the transcript of a conversation that has just ended, if one has, and `agent` its writer."""
    settings = ws.settings
    readable = any(models.model_for(settings, name) for name in transcript_files.AGENTS)
    if not (readable and settings.extract_automatic) or os.environ.get(GUARD):
        return
    with suppress(OSError, ValueError):
        process = subprocess.Popen(
            # -P: nothing in the working folder may be imported.
            [sys.executable, "-P", "-m", __name__, str(ws.root), ended, agent],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            cwd=ws.root,
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),  # Windows' way to leave the terminal
        )
        threading.Thread(target=process.wait, daemon=True).start()  # so that the watcher keeps no zombie


def distil_finished(ws: Workspace, ended: str = "", agent: str = "") -> str:
    """Read that conversation, and those left idle since the first such run. Returns a line for the log."""
    from memtool.learning.extraction.distiller import Distiller

    now, first_run = ws.clock().timestamp(), ws.state / "distilling-since.json"
    if (began := files.read_json(first_run, float)) is None:
        files.write_json(first_run, began := now)
    found, finished = transcript_files.find_all(), []
    if ended and not transcript_files.written_by(Path(ended).resolve()):
        found += _elsewhere(agent, Path(ended))
    for file in found:
        has_ended = bool(ended) and file.path.resolve() == Path(ended).resolve()
        is_idle = max(began, now - _CATCH_UP_SECONDS) <= file.modified <= now - _IDLE_SECONDS
        if (has_ended or is_idle) and models.model_for(ws.settings, file.agent):
            finished.append(file)
    distiller = Distiller(ws)
    distiller.run(finished, patience=2 * ws.settings.extract_seconds if ended else 0)
    turns = distiller.volume.turns
    return f"read {turns} turns, and proposed {distiller.new}" if turns else ""


def _elsewhere(agent: str, path: Path) -> list[transcript_files.TranscriptFile]:
    """A transcript outside the known folders, as when the watcher lacks the agent's CLAUDE_CONFIG_DIR.

    Other agents run Claude Code's hooks too, but their transcripts do not name a working folder.
    """
    from memtool.learning.conversations.transcripts import Transcript

    file = transcript_files.described(agent, path) if agent else None
    return [file] if file and Transcript(path).folder else []


def _main(root: str, ended: str, agent: str) -> None:
    from memtool.operations.config import workspace

    ws = workspace(root, heard := Collector())
    ws.actor = UPKEEP
    try:
        heard.notice(distil_finished(ws, ended, agent))
    except files.LockBusyError:
        return  # another run is at work, and a later one reads what it leaves
    except (MemtoolError, OSError) as error:
        heard.notice(explain(error))
    if lines := [f"{ws.clock():%Y-%m-%d %H:%M} {line}\n" for line in heard.notices if line]:
        files.write_atomically(ws.state / LOG, "".join(lines).encode(errors="replace"), 0o600)


if __name__ == "__main__":
    _main(*sys.argv[1:])
