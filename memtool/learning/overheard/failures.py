"""Telling a failure of a tool that keeps coming back from an ordinary one."""

import os
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING

from memtool import credentials, files
from memtool.learning.conversations.transcripts import spoken
from memtool.recall.projects import current_scope
from memtool.text import clip, sha256_hash
from memtool.workspace import Workspace

if TYPE_CHECKING:
    from memtool.learning.overheard.records import Correction

_CONVERSATIONS = 3  # in which an error must occur before it is kept
_MOST_ERRORS_TALLIED = 500
_STATES_A_CAUSE = re.compile(
    r"(?i)error|\berr\b|fatal|exception|not found|no such|denied|refused|cannot|can't|unable|unknown|invalid"
    r"|missing|错误|失败|找不到"
)
# Failing tests and checks are the work itself; the rest passes by itself and teaches nothing.
_ORDINARY_FAILURE = re.compile(
    r"(?i)\b\d+ (?:tests? )?fail(?:ed|ing)|\bAssertionError|--- FAIL|test result: FAILED|\bfound \d+ errors?"
    r"|rate.?limit|\bquota\b|usage limit|overloaded|credit balance|interrupted|cancell?ed|timed out"
)


def observe_error(
    ws: Workspace, tool: str, input: object, error: str, session: str = ""
) -> "Correction | None":
    """Record a failure once it has recurred. An empty `tool` means an error of the agent itself."""
    if not ws.settings.capture_corrections:
        return None
    error = credentials.redact(
        spoken(error if len(error) < 40_000 else f"{error[:20_000]}\n{error[-20_000:]}")
    )
    cause = _cause(error)
    if not cause or _ORDINARY_FAILURE.search(error):
        return None
    command = credentials.redact(_command(input)[:20_000])
    subject = _program(command) or tool or "the agent"
    signature = _digest(subject, re.sub(r"0x[0-9a-f]+|\b[0-9a-f]{7,}\b|\d+|/tmp/\S+", "", cause.lower()))
    if not _has_recurred(ws, _digest(signature, current_scope(ws) or ""), session):
        return None
    from memtool.learning.overheard.repeats import record_correction

    text = f"`{subject}` failed: {cause}" if tool else f"The agent failed: {cause}"
    context = f"{clip(f'{tool}: {command}', 200)}\n{error}" if tool else error
    return record_correction(ws, text, context, "tool-error" if tool else "agent-error", session, signature)


def _cause(error: str) -> str:
    """The line that says what went wrong: the last of a traceback, else the first that sounds like it."""
    lines = [line.strip() for line in error.split("\n") if line.strip()]
    lines = [line for line in lines if not re.fullmatch(r"(?i)(?:error: )?exit (?:code|status):? \d+", line)]
    if "Traceback (most recent call last)" in error:
        lines.reverse()
    return clip(
        next((line for line in lines if _STATES_A_CAUSE.search(line)), lines[0] if lines else ""), 200
    )


def _command(input: object) -> str:
    """A shell command, or the file that a tool was given. What an edit would write is left out."""
    if isinstance(input, Mapping):
        return str(input.get("command") or input.get("file_path") or "")
    return input if isinstance(input, str) else ""


def _program(command: str) -> str:
    """`npm install` from `cd web && CI=1 npm install left-pad`."""
    found = re.match(r"\s*(?:cd [^&;]+(?:&&|;)\s*|\w+=\S*\s+)*([\w.-]+(?: [a-z][a-z-]*)?)(?:\s|$)", command)
    return found[1] if found else ""


def _digest(*parts: str) -> str:
    return sha256_hash("\0".join(parts), 12)


def _has_recurred(ws: Workspace, key: str, session: str) -> bool:
    """Count one more conversation with this error. Only hashes are kept, and only on this machine."""
    file, conversation = ws.state / "errors.json", _digest(session) if session else os.urandom(6).hex()
    with files.locked(ws.state / "errors.lock", 1.0):
        seen = files.read_json(file, lambda tally: {key: list(ids) for key, ids in dict(tally).items()}) or {}
        earlier = seen.pop(key, [])
        if conversation in earlier:
            return False
        seen[key] = [*earlier[-20:], conversation]
        files.write_json(file, dict(list(seen.items())[-_MOST_ERRORS_TALLIED:]))
    return len(seen[key]) >= _CONVERSATIONS
