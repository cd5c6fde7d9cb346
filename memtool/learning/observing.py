"""What is learnt from each prompt. This runs in every prompt hook, so the usual case reads no file."""

import os
from collections.abc import Callable
from contextlib import suppress
from copy import copy
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

from memtool import files
from memtool.errors import UsageError
from memtool.index.batch import label
from memtool.learning import events, signals, spool
from memtool.learning.places import project_of, projects_in_force
from memtool.learning.transcripts import said_before, spoken
from memtool.notes.likeness import terms
from memtool.recall import usage
from memtool.workspace import Workspace

if TYPE_CHECKING:
    from memtool.index.snapshot import Snapshot
    from memtool.learning.results import Correction

_LOCK_SECONDS = 0.5
_READ = 2000  # characters of a prompt in which a rule's words are looked for

_Words = tuple[str, str | None, frozenset[str], frozenset[str]]  # a rule's id, project, words and tags


def observe_spooled(ws: Workspace) -> None:
    """Look at the prompts and errors that hooks have left. Each stays on disk until that is done."""
    if not spool.waiting(str(ws.root)):
        return
    with suppress(files.LockBusyError), files.locked(ws.state / "spool.lock", _LOCK_SECONDS), ws.one_scan():
        for file in map(Path, spool.waiting(str(ws.root))):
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
        from memtool.learning.failures import observe_error

        observe_error(then, event.text("tool_name"), event.command, event.error, event.session)
        return
    prompt = spoken(event.text("prompt"))

    def previous() -> str:
        return said_before(event.text("transcript_path"), prompt, when)

    observe_prompt(then, events.ends(prompt), previous, event.session, file.name)


def observe_prompt(
    ws: Workspace, prompt: str, previous: str | Callable[[], str], session: str, event: str = ""
) -> "Correction | None":
    prompt = spoken(prompt)
    _count_hits(ws, prompt[:_READ])
    if not ws.settings.capture_corrections or not _corrects(ws, prompt):
        return None
    from memtool.learning.capturing import record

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
