"""Where agents keep their transcripts, and which folder each conversation was held in."""

import hashlib
import os
import re
import stat
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from memtool import files
from memtool.text import read_text

# For each agent: the variable that moves its folder, the usual value, and the transcripts below that.
# Subagents' transcripts lie deeper, and hold nothing that the user said.
_PLACES = {
    "claude": ("CLAUDE_CONFIG_DIR", "~/.claude", ("projects/*/*.jsonl",)),
    "codex": ("CODEX_HOME", "~/.codex", ("sessions/**/rollout-*.jsonl", "archived_sessions/rollout-*.jsonl")),
    "gemini": ("GEMINI_CLI_HOME", "~", (".gemini/tmp/*/chats/session-*.json*",)),
    "cursor": (
        "",
        "~/.cursor",
        ("projects/*/agent-transcripts/*.jsonl", "projects/*/agent-transcripts/*/*.jsonl"),
    ),
}
AGENTS = tuple(_PLACES)


@dataclass(frozen=True)
class TranscriptFile:
    agent: str
    path: Path
    modified: float
    stamp: str  # changes when the file does


def agent_home(agent: str) -> Path:
    variable, usual, _ = _PLACES[agent]
    return Path(os.path.realpath(os.path.expanduser(os.environ.get(variable) or usual)))


def find_all() -> list[TranscriptFile]:
    """Every agent's transcripts on this machine, newest first."""
    found = []
    for agent, (_, _, patterns) in _PLACES.items():
        for path in (path for pattern in patterns for path in agent_home(agent).glob(pattern)):
            if file := described(agent, path):
                found.append(file)
    return sorted(found, key=lambda file: (-file.modified, file.path))


def described(agent: str, path: Path) -> TranscriptFile | None:
    """None if it is not a file that can hold a transcript."""
    with suppress(OSError):
        if stat.S_ISREG((status := path.stat()).st_mode) and _is_current(path):
            stamp = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
            return TranscriptFile(agent, path, status.st_mtime, stamp)
    return None


def _is_current(path: Path) -> bool:
    """On resuming a `.json` conversation, Gemini CLI copies it to a `.jsonl`."""
    return path.suffix == ".jsonl" or (path.suffix == ".json" and not path.with_suffix(".jsonl").exists())


def written_by(path: Path) -> str:
    """The agent whose transcript this is, by where it lies; empty for any other file."""
    return next((file.agent for file in find_all() if os.path.realpath(file.path) == str(path)), "")


def working_folder(file: TranscriptFile) -> str:
    """For the agents whose transcripts do not say. Empty if it cannot be told for sure."""
    if file.agent == "gemini":
        own = file.path.parent.parent
        if marked := files.read_if_present(own / ".project_root"):
            return read_text(marked).strip()
        known = files.read_json(own.parent.parent / "projects.json", lambda data: [*data["projects"]]) or []
        return next((path for path in known if hashlib.sha256(os.fsencode(path)).hexdigest() == own.name), "")
    if file.agent == "cursor":
        own = next(folder for folder in file.path.parents if folder.name == "agent-transcripts").parent
        if named := files.read_json(own / ".workspace-trusted", lambda data: str(data["workspacePath"])):
            return named
        fitting = list(folders_named(own.name, Path(file.path.anchor)))
        return str(fitting[0]) if len(fitting) == 1 else ""
    return ""


def _dashed(path: object) -> str:
    return re.sub(r"[^a-z0-9]+", "-", str(path).lower()).strip("-")


def folders_named(name: str, below: Path) -> Iterator[Path]:
    """Agents name a project by its path with dashes for all punctuation, so several folders may fit."""
    name = _dashed(name)
    with suppress(OSError):
        for folder in below.iterdir():
            dashed = _dashed(folder)
            if dashed != _dashed(below) and f"{name}-".startswith(f"{dashed}-") and os.path.isdir(folder):
                yield from [folder] if dashed == name else folders_named(name, folder)
