"""What is learnt from each prompt and each failure of a tool: hits of rules, and corrections.

This runs after every prompt, so `repeats`, which is slow to import, is loaded only to record something.
"""

import os
from collections.abc import Callable
from contextlib import suppress
from copy import copy
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from memtool import files
from memtool.errors import UsageError
from memtool.index.batch import label
from memtool.learning import events, spool
from memtool.learning.conversations.transcripts import said_before, spoken
from memtool.learning.overheard import signals, typed
from memtool.learning.overheard.failures import observe_error
from memtool.notes.likeness import terms
from memtool.recall import usage
from memtool.recall.projects import project_of, projects_in_force
from memtool.settings import Settings
from memtool.workspace import Workspace

if TYPE_CHECKING:
    from memtool.index.snapshot import Snapshot
    from memtool.learning.overheard.records import Correction

_LOCK_SECONDS = 0.5
_READ = 2000  # characters of a prompt in which a rule's words are looked for
_Words = tuple[str, str | None, frozenset[str], frozenset[str]]  # a rule's id, project, words and tags


def observe_spooled(ws: Workspace) -> None:
    """Observe each prompt and error that the hook command has left on disk. Each stays there until then."""
    if not spool.waiting(str(ws.root)):
        return
    with suppress(files.LockBusyError), files.locked(ws.state / "spool.lock", _LOCK_SECONDS), ws.one_scan():
        for file in map(Path, spool.waiting(str(ws.root))):
            with suppress(UsageError, ValueError, FileNotFoundError):  # the hook has logged a bad request
                _observe_file(ws, file)
            file.unlink(missing_ok=True)


def _observe_file(ws: Workspace, file: Path) -> None:
    event, when = events.parse(file.read_bytes().decode()), os.path.getmtime(file)
    then = copy(ws)  # in the folder and at the time of the event; it shares the index
    then.cwd = Path(event.folder) if event.folder else None
    then.clock = datetime.fromtimestamp(when).astimezone
    if event.name == "tool-failure":
        observe_error(then, event.text("tool_name"), event.command, event.error, event.session)
    elif event.name == "prompt":
        prompt = spoken(event.text("prompt"))
        previous = partial(said_before, event.text("transcript_path"), prompt, when)
        observe_prompt(then, events.start_and_end(prompt), previous, event.session, file.name)


def observe_prompt(
    ws: Workspace, prompt: str, previous: str | Callable[[], str] = "", session: str = "", event: str = ""
) -> "Correction | None":
    """Count hits of the rules that a prompt is relevant to, and record it if it is a correction.

    `previous` is the agent's last message, or a function that is called only when that is needed.
    A correction is counted once for each `event`, however often that is observed.
    """
    prompt = spoken(prompt)
    _count_hits(ws, prompt[:_READ])
    if not ws.settings.capture_corrections:
        return None
    typed.record(ws, prompt)
    text, context = noticed(ws.settings, prompt, previous)
    if not text:
        return None
    from memtool.learning.overheard.repeats import record_correction

    return record_correction(ws, text, context, "user", session, event=event)


def noticed(settings: Settings, prompt: str, previous: str | Callable[[], str] = "") -> tuple[str, str]:
    """The part of a prompt that holds a lesson, if any does, and the message that it answers."""
    find = partial(signals.lesson, signals=settings.correction_signals, ignored=settings.correction_ignored)
    if not (text := find(prompt)):
        return "", ""
    context = spoken(previous if isinstance(previous, str) else previous())
    # After a question, "no" is an answer, so the rest must be a correction by itself.
    is_answer = context.endswith(("?", "？")) and not find(signals.without_no(prompt))
    return ("", "") if is_answer else (text, context)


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
