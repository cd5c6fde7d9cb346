"""What is learnt from each prompt and each failure of a tool."""

import hashlib
import json
import os
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from copy import copy
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

from memtool import credentials, files
from memtool.errors import UsageError
from memtool.index.batch import label
from memtool.learning import events, signals
from memtool.learning.results import Correction, project_of, projects_in_force
from memtool.learning.transcripts import said_before, spoken
from memtool.notes.likeness import terms
from memtool.recall import usage
from memtool.text import clip
from memtool.workspace import Workspace

if TYPE_CHECKING:
    from memtool.index.snapshot import Snapshot
    from memtool.learning.results import (
        Correction,
    )


_LOCK_SECONDS = 0.5
_READ = 2000  # characters of a prompt in which a rule's words are looked for

_Words = tuple[str, str | None, frozenset[str], frozenset[str]]  # a rule's id, project, words and tags


def observe_spooled_observing(ws: Workspace) -> None:
    """Look at the prompts and errors that hooks have left. Each stays on disk until that is done."""
    if not events.waiting(str(ws.root)):
        return
    with suppress(files.LockBusyError), files.locked(ws.state / "spool.lock", _LOCK_SECONDS), ws.one_scan():
        for file in map(Path, events.waiting(str(ws.root))):
            with suppress(UsageError, ValueError, FileNotFoundError):  # the hook has logged a bad request
                _observe_file(ws, file)
            file.unlink(missing_ok=True)


def _observe_file(ws: Workspace, file: Path) -> None:
    event, when = events.parse(file.read_bytes().decode()), os.path.getmtime(file)
    if event.name not in ("prompt", "tool-failure"):
        return
    then = copy(ws)  # shares the index
    then.cwd, then.clock = (
        Path(event.folder) if event.folder else None,
        datetime.fromtimestamp(when).astimezone,
    )
    if event.name == "tool-failure":
        observe_error_failures(then, event.text("tool_name"), event.command, event.error, event.session)
        return
    prompt = spoken(event.text("prompt"))

    def previous() -> str:
        return said_before(event.text("transcript_path"), prompt, when)

    observe_prompt_observing(then, events.ends(prompt), previous, event.session, file.name)


def observe_prompt_observing(
    ws: Workspace, prompt: str, previous: str | Callable[[], str], session: str, event: str = ""
) -> "Correction | None":
    prompt = spoken(prompt)
    _count_hits(ws, prompt[:_READ])
    if not ws.settings.capture_corrections or not _corrects(ws, prompt):
        return None
    from memtool.learning.corrections import record

    context = spoken(previous if isinstance(previous, str) else previous())
    # After a question, "no" is an answer, so the rest must be a correction by itself.
    if context.endswith(("?", "？")) and not _corrects(ws, signals.without_no(prompt)):
        return None
    return record(ws, prompt, context, "user", session, event=event)


def _corrects(ws: Workspace, prompt: str) -> bool:
    return signals.is_correction(prompt, ws.settings.correction_signals, ws.settings.correction_ignored)


def _count_hits(ws: Workspace, prompt: str) -> None:
    """A rule is relevant when the prompt has one of its tags, or two of its words (one of up to four).

    This is generous on purpose: a hit too many costs nothing, and a rule without any looks unused.
    """
    if not (rules := _rule_words(ws.snapshot())):
        return
    asked = terms(prompt)
    relevant = {
        id: project
        for id, project, words, tags in rules
        if len(words & asked) >= (1 if len(words) <= 4 else 2) or tags & asked
    }
    if relevant:
        here = projects_in_force(ws) if any(relevant.values()) else {None}
        usage.record(ws, [id for id, project in relevant.items() if project in here], "hit")


def _rule_words(snapshot: "Snapshot") -> list[_Words]:
    """Of the approved rules, kept for as long as the snapshot is."""
    columns = snapshot.columns
    if __name__ not in columns.memo:
        rows = columns.having(label("key", "type", "rule"))
        notes = [columns.note(row) for row in rows[~columns["withheld"][rows]].tolist()]
        columns.memo[__name__] = [
            (note.id, project_of(note.scope), terms(snapshot.text(note)), terms(" ".join(note.tags)))
            for note in notes
            if note.lifecycle == "active"
        ]
    found: list[_Words] = columns.memo[__name__]
    return found


CONVERSATIONS = 3  # in which an error must occur before it is kept
_REMEMBERED = 500
_TELLING = re.compile(
    r"(?i)error|\berr\b|fatal|exception|not found|no such|denied|refused|cannot|can't|unable|unknown|invalid"
    r"|missing|错误|失败|找不到"
)
# Failing tests and checks are the work itself; the rest passes by itself and teaches nothing.
_ORDINARY = re.compile(
    r"(?i)\b\d+ (?:tests? )?fail(?:ed|ing)|\bAssertionError|--- FAIL|test result: FAILED|\bfound \d+ errors?"
    r"|rate.?limit|\bquota\b|usage limit|overloaded|credit balance|interrupted|cancell?ed|timed out"
)


def observe_error_failures(
    ws: Workspace, tool: str, input: object, error: str, session: str
) -> Correction | None:
    if not ws.settings.capture_corrections:
        return None
    error = credentials.redact(
        spoken(error if len(error) < 40_000 else f"{error[:20_000]}\n{error[-20_000:]}")
    )
    cause = _cause(error)
    if not cause or _ORDINARY.search(error):
        return None
    from memtool.recall.projects import current_scope

    command = credentials.redact(_command(input)[:20_000])
    subject = _program(command) or tool or "the agent"
    signature = _digest(subject, re.sub(r"0x[0-9a-f]+|\b[0-9a-f]{7,}\b|\d+|/tmp/\S+", "", cause.lower()))
    if not _has_recurred(ws, _digest(signature, current_scope(ws) or ""), session):
        return None
    from memtool.learning.corrections import record

    text = f"`{subject}` failed: {cause}" if tool else f"The agent failed: {cause}"
    context = f"{clip(f'{tool}: {command}', 200)}\n{error}" if tool else error
    return record(ws, text, context, "tool-error" if tool else "agent-error", session, signature)


def _cause(error: str) -> str:
    """The line that says what went wrong: the last of a traceback, else the first that sounds like it."""
    lines = [line.strip() for line in error.split("\n") if line.strip()]
    lines = [line for line in lines if not re.fullmatch(r"(?i)(?:error: )?exit (?:code|status):? \d+", line)]
    if "Traceback (most recent call last)" in error:
        lines.reverse()
    return clip(next((line for line in lines if _TELLING.search(line)), lines[0] if lines else ""), 200)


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
    return hashlib.sha256("\0".join(parts).encode(errors="replace")).hexdigest()[:12]


def _has_recurred(ws: Workspace, key: str, session: str) -> bool:
    """Count one more conversation with this error. Only hashes are kept, and only on this machine."""
    file, conversation = ws.state / "errors.json", _digest(session) if session else os.urandom(6).hex()
    with files.locked(ws.state / "errors.lock", 1.0):
        seen: dict[str, list[str]] = {}
        with suppress(OSError, ValueError, TypeError, AttributeError):  # a damaged tally starts again
            seen = {name: list(value) for name, value in json.loads(file.read_bytes()).items()}
        earlier = seen.pop(key, [])
        if conversation in earlier:
            return False
        seen[key] = [*earlier[-20:], conversation]
        files.write_atomically(file, json.dumps(dict(list(seen.items())[-_REMEMBERED:])).encode(), 0o600)
    return len(seen[key]) >= CONVERSATIONS


def observe_prompt(
    ws: Workspace, prompt: str, previous: str | Callable[[], str] = "", session: str = ""
) -> "Correction | None":
    """Count hits of the rules that a prompt is relevant to, and record it if it is a correction.

    `previous` is the agent's last message, or a function that is called only when that is needed.
    """

    return observe_prompt_observing(ws, prompt, previous, session)


def observe_spooled(ws: Workspace) -> None:
    """Observe each prompt and error that the hook command has received and left on disk."""

    observe_spooled_observing(ws)


def observe_error(
    ws: Workspace, tool: str, input: object, error: str, session: str = ""
) -> "Correction | None":
    """Record a failure once it has recurred. An empty `tool` means an error of the agent itself."""

    return observe_error_failures(ws, tool, input, error, session)
