"""What each hook does. This runs in the hook's own process, or in the watcher on its behalf."""

import time
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from memtool import files, locations
from memtool.agents import capture, conversation
from memtool.agents.conversation import Conversation
from memtool.agents.hook_common import OutOfTime, log
from memtool.credentials import redact
from memtool.errors import MemtoolError
from memtool.learning import events
from memtool.learning.events import Event, ends
from memtool.learning.transcripts import last_said, spoken
from memtool.vault import Vault

if TYPE_CHECKING:
    from memtool.briefing.passages import Briefing

_WITHOUT_INDEX = ("stop", "session-end")
_LOCK_SECONDS = 0.1
_TURN_SECONDS = 1.0  # waiting for another hook of the same conversation


@dataclass(frozen=True)
class Call:
    vault: Vault
    state: Path
    event: Event
    memory: Conversation

    def said_last(self, role: str) -> str:
        return last_said(self.event.text("transcript_path"), role)

    def put_off(self, kind: str, *texts: str) -> None:
        self.memory.waiting.append([kind, *(ends(redact(text)) for text in texts)])


def answer(vault: Vault, payload: str) -> str:
    """The hook's output for a request that the hook command put together."""
    event = events.parse(payload)
    if event.name == events.IGNORED:
        return ""
    state = Path(locations.state_folder(str(vault.path)))
    with (
        vault.as_agent(event.agent, event.folder),
        nullcontext() if event.name in _WITHOUT_INDEX else vault.one_scan(),
        conversation.resumed(state, event.listener, _TURN_SECONDS) as memory,
    ):
        call = Call(vault, state, event, memory)
        briefing = _HANDLERS[event.name](call)
        try:
            _overhear(call)
            _record(call)
        except OutOfTime:  # the briefing is still worth having
            log(str(vault.path), f"{event.name}: stopped while recording")
        if not (briefing and briefing.text):
            return ""
        if time.time() < event.deadline:  # else nobody may be listening any more
            memory.seen += briefing.marks
            memory.sentences += capture.fingerprints(briefing.text)
        return event.reply(briefing.text)


def _session_start(call: Call) -> "Briefing":
    if call.event.text("source") not in ("resume", "fork"):  # otherwise its context is empty again
        call.memory.seen.clear()
    conversation.forget_old(call.state)
    return call.vault.context(seen=set(call.memory.seen))


def _prompt(call: Call) -> "Briefing":
    prompt = spoken(call.event.text("prompt"))
    call.memory.prompt = capture.short_prompt(prompt) if _captures(call) else ""
    return call.vault.reminders(prompt, skill=call.event.skill, seen=set(call.memory.seen))


def _skill(call: Call) -> "Briefing | None":
    return (
        call.vault.reminders(skill=skill, seen=set(call.memory.seen)) if (skill := call.event.skill) else None
    )


def _tool_failure(call: Call) -> "Briefing | None":
    if not (error := call.event.error):
        return None
    return call.vault.reminders(ends(error), type="experience", seen=set(call.memory.seen))


def _stop(call: Call) -> None:
    if not _captures(call):
        return
    prompt = call.memory.prompt or call.event.text("prompt") or call.said_last("user")
    reply = call.event.text("last_assistant_message", "prompt_response") or call.said_last("assistant")
    if entry := capture.entry(prompt, reply, set(call.memory.sentences)):
        call.memory.sentences += entry.sentences
        call.put_off("turn", entry.topic, entry.text)
    call.memory.prompt = ""


def _session_end(call: Call) -> None:
    call.memory.prompt = ""
    call.put_off("commit")


_HANDLERS: dict[str, Callable[[Call], "Briefing | None"]] = {
    "session-start": _session_start,
    "prompt": _prompt,
    "skill": _skill,
    "tool-failure": _tool_failure,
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
            log(str(call.vault.path), f"{call.event.name}: {error}")


def _record(call: Call) -> None:
    """Make the writes that were put off. While a sync or another writer is at work, a later hook will."""
    waiting, event = call.memory.waiting, call.event
    is_last = event.name == "session-end"
    patience = min(_TURN_SECONDS, (event.deadline - time.time()) / 2) if is_last else _LOCK_SECONDS
    while waiting and time.time() < event.deadline and _is_free(call.state, patience):
        kind, *texts = waiting.pop(0)
        try:
            _write(call, kind, texts)
        except (MemtoolError, OSError) as error:
            log(str(call.vault.path), f"{event.name}: {error}")
    if is_last and (lost := [kind for kind, *_ in waiting if kind != "commit"]):
        log(
            str(call.vault.path), f"{event.name}: the vault was busy, so {len(lost)} events were not recorded"
        )


def _is_free(state: Path, patience: float) -> bool:
    try:
        with files.locked(state / "write.lock", patience):
            return True
    except files.LockBusyError:
        return False


def _write(call: Call, kind: str, texts: list[str]) -> None:
    if kind == "turn":
        call.vault.jot(texts[1], topic=texts[0], captured=call.event.agent, commit=False)
    elif kind == "commit":
        call.vault.commit_batched()
