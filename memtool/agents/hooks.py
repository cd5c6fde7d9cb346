"""What each hook does. This runs in the hook's own process, or in the watcher on its behalf."""

import json
import os
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import TYPE_CHECKING

from memtool import files, policy
from memtool.agents import turns
from memtool.agents.capture import entry_from, fingerprints, short_prompt
from memtool.agents.hook_common import OutOfTime, log
from memtool.errors import MemtoolError
from memtool.learning import events, tool_calls
from memtool.learning.conversations.transcripts import last_said, spoken
from memtool.learning.events import Event, start_and_end
from memtool.text import short_hash
from memtool.vault import Vault
from memtool.workspace import Workspace

if TYPE_CHECKING:  # the hooks that end a turn have no need to load recall
    from memtool.learning.presenting import Briefing

_KEPT_DAYS = 30  # as long as Claude Code keeps a conversation that can be resumed
_MOST = {"seen": 2000, "sentences": 2000, "prompt": 2000, "skill": 200}
_SUBAGENT_TOKENS = 1200
_COMPRESSED = b"<state_snapshot>"  # how Gemini CLI begins the summary that replaces a conversation
_WITHOUT_INDEX = ("compact", "stop", "session-end")
_LOCK_SECONDS = 0.1
_LAST_LOCK_SECONDS = 1.0  # at the end of a conversation


@dataclass
class Conversation:
    """What the hooks of one conversation remember from call to call, in the state folder."""

    seen: list[str] = field(default_factory=list)  # passages that are in the agent's context
    sentences: list[int] = field(default_factory=list)  # fingerprints of what was handed over or journaled
    prompt: str = ""  # of the turn under way; kept only where capture is on
    skill: str = ""  # the one last loaded
    compacted: bool = False  # and no briefing has followed yet
    transcript_size: int = 0  # at the last prompt, for Gemini CLI


@dataclass(frozen=True)
class Call:
    vault: Vault
    event: Event
    memory: Conversation

    @property
    def ws(self) -> Workspace:
        return self.vault.workspace

    def last_said(self, role: str) -> str:
        return last_said(self.event.transcript, role)

    def log(self, message: str) -> None:
        log(str(self.vault.path), f"{self.event.name}: {message}")


def answer(vault: Vault, payload: str, *, is_cold: bool = False) -> str:
    """The hook's output for a request that the hook command put together.

    `is_cold` means the hook's own process, which has loaded no model and ends after this.
    """
    event = events.parse(payload)
    if event.name == events.IGNORED:
        return ""
    ws = vault.workspace
    if is_cold and event.name not in _WITHOUT_INDEX:
        ws.words_only = ws.keeper.model_is_slow_to_load(ws.settings)  # that cannot be interrupted
    with (
        ws.request(actor=policy.agent_actor(event.agent), cwd=event.folder),
        nullcontext() if event.name in _WITHOUT_INDEX else ws.one_scan(),
        _remembered(ws.state, event.listener, (event.deadline - time.time()) / 2) as memory,
    ):
        call = Call(vault, event, memory)
        briefing = _handle_in_time(call)
        if not (briefing and briefing.text):
            return ""
        if is_cold or time.time() < event.deadline:  # the watcher's client may have stopped listening
            memory.seen += briefing.marks
            memory.sentences += fingerprints(briefing.text)
        from memtool.learning.presenting import summary

        return event.reply(briefing.text, "" if event.name == "subagent-start" else summary(briefing))


def _handle_in_time(call: Call) -> "Briefing | None":
    """When time runs out, a little of the budget is left to answer with what can be had at once."""
    handle = _HANDLERS[call.event.name]
    try:
        briefing = handle(call)
    except OutOfTime:
        if call.ws.words_only or call.event.name in _WITHOUT_INDEX:
            raise
        call.ws.words_only = True
        briefing = handle(call)
        call.log("answered by keyword only, for lack of time; `memtool watch` keeps the model loaded")
        return briefing
    try:
        _overhear(call)
        _write_waiting(call)
    except OutOfTime:
        call.log("stopped while recording")
    return briefing


def _session_start(call: Call) -> "Briefing":
    if call.event.text("source") not in ("resume", "fork"):  # otherwise its context is empty again
        call.memory.seen.clear()
    call.memory.compacted = False
    _forget_old_conversations(call.ws.state)
    _start_extracting(call)
    return call.vault.context(seen=set(call.memory.seen))


def _subagent_start(call: Call) -> "Briefing":
    return call.vault.context(budget=_SUBAGENT_TOKENS)


def _compact(call: Call) -> None:
    """For agents that start no new session after compacting: their next prompt brings the briefing."""
    event = call.event
    if event.agent == "gemini" and event.text("trigger") == "auto" and os.path.isfile(event.transcript):
        return  # it says so whether or not it then compresses; the transcript will tell
    call.memory.seen.clear()
    call.memory.compacted = event.agent != "cursor"  # which keeps the briefing in its system prompt


def _was_compressed(call: Call) -> bool:
    """Whether Gemini CLI has put a summary in the conversation's place since the last prompt."""
    if call.event.agent != "gemini" or not os.path.isfile(call.event.transcript):
        return False
    with open(call.event.transcript, "rb") as file:
        file.seek(call.memory.transcript_size)
        found = any(_COMPRESSED in line for line in file)
        call.memory.transcript_size = os.fstat(file.fileno()).st_size
    return found


def _briefing_again(call: Call) -> "list[Briefing]":
    call.memory.compacted |= _was_compressed(call)
    if not call.memory.compacted:
        return []
    call.memory.seen.clear()
    return [call.vault.context()]


def _prompt(call: Call) -> "Briefing":
    from memtool.learning import lessons
    from memtool.learning.presenting import joined

    prompt = spoken(call.event.text("prompt"))
    call.memory.prompt = short_prompt(prompt) if _captures(call) else ""
    call.memory.skill = call.event.skill or call.memory.skill
    again = _briefing_again(call)
    seen = set(call.memory.seen).union(*(part.marks for part in again))
    previous = call.last_said("assistant")
    found = call.vault.reminders(prompt, skill=call.event.skill, previous=previous, seen=seen)
    said = lessons.for_prompt(call.ws, prompt, call.memory.skill, seen)
    call.memory.compacted = False
    return joined(*again, found, said)


def _tool(call: Call) -> "Briefing | None":
    from memtool.learning.file_reminders import file_reminders

    paths = tool_calls.files(call.event.fields, call.event.folder)
    return file_reminders(call.ws, paths, seen=set(call.memory.seen)) if paths else None


def _skill(call: Call) -> "Briefing | None":
    if not call.event.skill:
        return None
    call.memory.skill = call.event.skill
    return call.vault.reminders(skill=call.event.skill, seen=set(call.memory.seen))


def _tool_failure(call: Call) -> "Briefing | None":
    from memtool.learning import lessons
    from memtool.learning.presenting import joined

    if not (error := call.event.error):
        return None
    seen = set(call.memory.seen)
    found = call.vault.reminders(start_and_end(error), is_error=True, seen=seen)
    return joined(found, lessons.skill_trouble(call.ws, call.memory.skill, seen))


def _stop(call: Call) -> None:
    if not _captures(call):
        return
    event = call.event
    prompt = call.memory.prompt or event.text("prompt") or call.last_said("user")
    reply = event.text("last_assistant_message", "prompt_response", "text") or call.last_said("assistant")
    if entry := entry_from(prompt, reply, set(call.memory.sentences)):
        call.memory.sentences += entry.sentences
        turn = turns.Turn(entry.topic, entry.text, event.agent, event.folder, time.time())
        turns.keep(call.ws, turn)
    call.memory.prompt = ""


def _session_end(call: Call) -> None:
    call.memory.prompt = ""
    _start_extracting(call, call.event.transcript)


def _start_extracting(call: Call, ended: str = "") -> None:
    """Have finished conversations read in the background, if the user has chosen a model for that."""
    if call.vault.settings.extract_model:
        from memtool.learning.extraction.background import start

        start(call.ws, ended, call.event.agent)


_HANDLERS: dict[str, Callable[[Call], "Briefing | None"]] = {
    "session-start": _session_start,
    "subagent-start": _subagent_start,
    "prompt": _prompt,
    "tool": _tool,
    "skill": _skill,
    "tool-failure": _tool_failure,
    "compact": _compact,
    "stop": _stop,
    "session-end": _session_end,
}


def _captures(call: Call) -> bool:
    settings = call.vault.settings
    if settings.capture_all or not settings.capture_projects:
        return settings.capture_all
    project = (call.vault.scope().project or "").casefold()
    chosen = {name.casefold().strip("/").removeprefix("projects/") for name in settings.capture_projects}
    return bool(project) and project.removeprefix("projects/") in chosen


def _overhear(call: Call) -> None:
    """Keep corrections and recurring errors. They stay on this machine, so a busy vault delays neither."""
    if call.event.name in ("prompt", "tool-failure", "session-end"):
        try:
            call.vault.observe_spooled()
        except (MemtoolError, OSError) as error:
            call.log(str(error))


def _write_waiting(call: Call) -> None:
    """Journal captured turns, and commit them at the end. While the vault is busy, a later hook will."""
    event, ws = call.event, call.ws
    if event.name not in ("session-start", "stop", "session-end"):
        return
    is_last = event.name == "session-end"
    patience = min(_LAST_LOCK_SECONDS, (event.deadline - time.time()) / 2) if is_last else _LOCK_SECONDS
    try:
        turns.write_waiting(ws, patience, event.deadline)
        if is_last:
            from memtool import write

            with write.lock(ws, patience):
                call.vault.commit_batched()
    except files.LockBusyError:
        return
    except (MemtoolError, OSError) as error:
        call.log(str(error))


@contextmanager
def _remembered(state: Path, name: str, patience: float) -> Iterator[Conversation]:
    """A conversation's memory, saved on leaving. Hooks that run at the same time take turns.

    One that has waited too long answers all the same, and saves nothing.
    """
    if not name:
        yield Conversation()
        return
    file = state / "conversations" / f"{short_hash(name, 12)}.json"
    with ExitStack() as stack:
        has_turn = False
        with suppress(files.LockBusyError):
            stack.enter_context(files.locked(file.with_suffix(".lock"), patience))
            has_turn = True
        try:
            before = file.read_bytes()
            saved, known = json.loads(before), {key.name for key in fields(Conversation)}
            conversation = Conversation(**{key: saved[key] for key in known.intersection(saved)})
        except (OSError, ValueError, TypeError):
            before, conversation = b"", Conversation()
        try:
            yield conversation
        finally:
            ends = {key: getattr(conversation, key)[-most:] for key, most in _MOST.items()}
            if has_turn and (after := json.dumps(vars(conversation) | ends).encode()) != before:
                temporary = file.with_suffix(".new")  # no fsync: a power cut ends the conversation too
                temporary.write_bytes(after)
                os.replace(temporary, file)


def _forget_old_conversations(state: Path) -> None:
    oldest = time.time() - _KEPT_DAYS * 86_400
    for file in (state / "conversations").glob("*.lock"):
        memory = file.with_suffix(".json")
        with suppress(OSError):
            if (memory if memory.exists() else file).stat().st_mtime < oldest:
                memory.unlink(missing_ok=True)
                file.unlink()
