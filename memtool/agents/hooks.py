"""What each hook does. This runs in the hook's own process, or in the watcher on its behalf."""

import json
import os
import time
from _blake2 import blake2b
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from memtool import files, policy
from memtool.agents.capture import entry_from, fingerprints, short_prompt
from memtool.agents.hook_common import OutOfTime, log
from memtool.credentials import redact
from memtool.errors import MemtoolError
from memtool.learning import events
from memtool.learning.events import Event, start_and_end
from memtool.learning.transcripts import last_said, spoken
from memtool.vault import Vault

if TYPE_CHECKING:  # the hooks that end a turn have no need to load recall
    from memtool.learning.reminders import Briefing

_KEPT_DAYS = 30  # as long as Claude Code keeps a conversation that can be resumed
_MOST = {"seen": 2000, "sentences": 2000, "prompt": 2000, "waiting": 50}
_WITHOUT_INDEX = ("stop", "session-end")
_LOCK_SECONDS = 0.1
_TURN_SECONDS = 1.0  # waiting for another hook of the same conversation


@dataclass
class Conversation:
    """What the hooks of one conversation remember from call to call, in the state folder."""

    seen: list[str] = field(default_factory=list)  # passages that are in the agent's context
    sentences: list[int] = field(default_factory=list)  # fingerprints of what was handed over or journaled
    prompt: str = ""  # of the turn under way; kept only where capture is on
    waiting: list[list[str]] = field(default_factory=list)  # writes deferred while the vault was locked


@dataclass(frozen=True)
class Call:
    vault: Vault
    state: Path
    event: Event
    memory: Conversation

    def last_said(self, role: str) -> str:
        return last_said(self.event.text("transcript_path"), role)

    def log(self, message: str) -> None:
        log(str(self.vault.path), f"{self.event.name}: {message}")

    def defer(self, kind: str, *texts: str) -> None:
        """Queue a write, for this hook or a later one to make when the vault is not locked."""
        self.memory.waiting.append([kind, *(start_and_end(redact(text)) for text in texts)])


def answer(vault: Vault, payload: str) -> str:
    """The hook's output for a request that the hook command put together."""
    event = events.parse(payload)
    if event.name == events.IGNORED:
        return ""
    ws = vault.workspace
    with (
        ws.request(actor=policy.agent_actor(event.agent), cwd=event.folder),
        nullcontext() if event.name in _WITHOUT_INDEX else ws.one_scan(),
        _remembered(ws.state, event.listener, _TURN_SECONDS) as memory,
    ):
        call = Call(vault, ws.state, event, memory)
        briefing = _HANDLERS[event.name](call)
        try:
            _overhear(call)
            _write_deferred(call)
        except OutOfTime:  # the briefing is still worth having
            call.log("stopped while recording")
        if not (briefing and briefing.text):
            return ""
        if time.time() < event.deadline:  # else nobody may be listening any more
            memory.seen += briefing.marks
            memory.sentences += fingerprints(briefing.text)
        return event.reply(briefing.text)


def _session_start(call: Call) -> "Briefing":
    if call.event.text("source") not in ("resume", "fork"):  # otherwise its context is empty again
        call.memory.seen.clear()
    _forget_old_conversations(call.state)
    return call.vault.context(seen=set(call.memory.seen))


def _prompt(call: Call) -> "Briefing":
    prompt = spoken(call.event.text("prompt"))
    call.memory.prompt = short_prompt(prompt) if _captures(call) else ""
    return call.vault.reminders(prompt, skill=call.event.skill, seen=set(call.memory.seen))


def _skill(call: Call) -> "Briefing | None":
    if not call.event.skill:
        return None
    return call.vault.reminders(skill=call.event.skill, seen=set(call.memory.seen))


def _tool_failure(call: Call) -> "Briefing | None":
    if not (error := call.event.error):
        return None
    return call.vault.reminders(start_and_end(error), type="experience", seen=set(call.memory.seen))


def _stop(call: Call) -> None:
    if not _captures(call):
        return
    prompt = call.memory.prompt or call.event.text("prompt") or call.last_said("user")
    reply = call.event.text("last_assistant_message", "prompt_response") or call.last_said("assistant")
    if entry := entry_from(prompt, reply, set(call.memory.sentences)):
        call.memory.sentences += entry.sentences
        call.defer("turn", entry.topic, entry.text)
    call.memory.prompt = ""


def _session_end(call: Call) -> None:
    call.memory.prompt = ""
    call.defer("commit")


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
            call.log(str(error))


def _write_deferred(call: Call) -> None:
    """Make the writes that were deferred. While a sync or another writer is at work, a later hook will."""
    waiting, event = call.memory.waiting, call.event
    is_last = event.name == "session-end"
    patience = min(_TURN_SECONDS, (event.deadline - time.time()) / 2) if is_last else _LOCK_SECONDS
    while waiting and time.time() < event.deadline and _write_lock_is_free(call.state, patience):
        kind, *texts = waiting.pop(0)
        try:
            _write(call, kind, texts)
        except (MemtoolError, OSError) as error:
            call.log(str(error))
    if is_last and (lost := [kind for kind, *_ in waiting if kind != "commit"]):
        call.log(f"the vault was busy, so {len(lost)} events were not recorded")


def _write_lock_is_free(state: Path, patience: float) -> bool:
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


@contextmanager
def _remembered(state: Path, name: str, patience: float) -> Iterator[Conversation]:
    """A conversation's memory, saved on leaving. Hooks of parallel tool calls take turns."""
    if not name:
        yield Conversation()
        return
    file = state / "conversations" / f"{blake2b(name.encode(), digest_size=12).hexdigest()}.json"
    with files.locked(file.with_suffix(".lock"), patience):
        try:
            before = file.read_bytes()
            conversation = Conversation(**json.loads(before))
        except (OSError, ValueError, TypeError):
            before, conversation = b"", Conversation()
        try:
            yield conversation
        finally:  # a hook that runs out of time still leaves its writes for the next
            kept = {key: value[-_MOST[key] :] for key, value in vars(conversation).items()}
            if (after := json.dumps(kept).encode()) != before:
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
