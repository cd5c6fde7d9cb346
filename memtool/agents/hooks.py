"""What each hook does. This runs in the hook's own process, or in the watcher on its behalf."""

import json
import os
import re
import time
import zlib
from _blake2 import blake2b
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from memtool import files, locations
from memtool.agents.hook_common import OutOfTime, log
from memtool.credentials import redact
from memtool.errors import MemtoolError
from memtool.learning import events
from memtool.learning.briefing import clip, tokens
from memtool.learning.events import Event, ends
from memtool.learning.transcripts import last_said, spoken
from memtool.vault import Vault

if TYPE_CHECKING:
    from memtool.learning.briefing import Briefing


_PROMPT_TOKENS, _REPLY_TOKENS = 80, 220
_LEAST_TOKENS = 20
_SENTENCE = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])|\n")
_CODE = re.compile(r"(?ms)^[ \t]*(```|~~~).*?(?:^[ \t]*\1|\Z)")
_COMMENT = re.compile(r"(?s)<!--(?:(?!<!--).)*?-->")
_MARKUP = re.compile(r"^(?:\s*(?:[#>*+-]+|\d+\.)\s)+|^\W+$")
_SMALL_TALK = (
    r"(?i)\W*(?:(?:hi|hello|hey|there|good (?:morning|afternoon|evening|night)|thanks?|you|thx|cheers|bye"
    r"|a lot|so much|how are|你好|您好|谢谢|謝謝|再见|再見)\W*)+"
)
_PLEASANTRY = (
    r"(?i)\W*(?:hi\b|hello\b|you're welcome|(?:how|what) (?:can|would|shall|should) (?:i|you|we)\b"
    r"|let me know|feel free|happy to|is there anything|would you like|want me to)"
)
_PROVIDER_ERROR = (
    r"(?i)\W*(?:api error|error: ?\d{3}\b|you(?:'ve| have) (?:hit|reached|exceeded) your|credit balance is"
    r"|(?:claude (?:ai )?)?usage limit reached|quota exceeded|prompt is too long|request timed out)"
)


@dataclass(frozen=True)
class Entry:
    topic: str
    text: str
    sentences: tuple[int, ...]


def _sentences(text: str) -> list[str]:
    return [found for part in _SENTENCE.split(text) if (found := _MARKUP.sub("", part).strip())]


def _fingerprint(sentence: str) -> int:
    return zlib.crc32("".join(filter(str.isalnum, sentence.casefold())).encode())


def fingerprints(text: str) -> list[int]:
    """Of each sentence, so that it is known again when an agent repeats it."""
    return [_fingerprint(sentence) for sentence in _sentences(text.replace("&lt;", "<"))]


def _is_known(sentence: str, known: Collection[int]) -> bool:
    """An agent often leads into a quotation: `According to your notes: ...`."""
    return any(
        _fingerprint(part) in known for part in (sentence, *re.split("[:：,]", sentence, maxsplit=1)[1:])
    )


def _is_small_talk(prompt: str) -> bool:
    return len(prompt) < 60 and bool(re.fullmatch(_SMALL_TALK, prompt))


def _for_journal(text: str) -> str:
    return redact(_COMMENT.sub("", spoken(text)))


def short_prompt(prompt: str) -> str:
    return clip(" ".join(_for_journal(prompt).split()), _PROMPT_TOKENS)


def entry_from(prompt: str, reply: str, known: Collection[int]) -> Entry | None:
    """None for a greeting, a provider's error, or a reply that only repeats what is `known`."""
    asked, reply = short_prompt(prompt), _for_journal(reply)
    if _is_small_talk(asked) or re.match(_PROVIDER_ERROR, reply):
        return None
    said = _sentences(_CODE.sub("", reply))[:200]
    new = [
        sentence for sentence in said if not (_is_known(sentence, known) or re.match(_PLEASANTRY, sentence))
    ]
    if tokens(outcome := " ".join(new)) < _LEAST_TOKENS:
        return None
    text = f"Outcome: {clip(outcome, _REPLY_TOKENS)}"
    topic = clip(_sentences(asked)[0] if _sentences(asked) else new[0], 18).removesuffix(" …")
    return Entry(topic, f"Asked: {asked}\n\n{text}" if asked else text, tuple(map(_fingerprint, new)))


_KEPT_DAYS = 30  # as long as Claude Code keeps a conversation that can be resumed
_MOST = {"seen": 2000, "sentences": 2000, "prompt": 2000, "waiting": 50}


@dataclass
class Conversation:
    seen: list[str] = field(default_factory=list)  # passages that are in the agent's context
    sentences: list[int] = field(default_factory=list)  # fingerprints of what was handed over or journaled
    prompt: str = ""  # of the turn under way; kept only where capture is on
    waiting: list[list[str]] = field(default_factory=list)  # writes put off while the vault was locked


@contextmanager
def resumed(state: Path, name: str, patience: float) -> Iterator[Conversation]:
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


def forget_old(state: Path) -> None:
    oldest = time.time() - _KEPT_DAYS * 86_400
    for file in (state / "conversations").glob("*.lock"):
        memory = file.with_suffix(".json")
        with suppress(OSError):
            if (memory if memory.exists() else file).stat().st_mtime < oldest:
                memory.unlink(missing_ok=True)
                file.unlink()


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
        resumed(state, event.listener, _TURN_SECONDS) as memory,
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
            memory.sentences += fingerprints(briefing.text)
        return event.reply(briefing.text)


def _session_start(call: Call) -> "Briefing":
    if call.event.text("source") not in ("resume", "fork"):  # otherwise its context is empty again
        call.memory.seen.clear()
    forget_old(call.state)
    return call.vault.context(seen=set(call.memory.seen))


def _prompt(call: Call) -> "Briefing":
    prompt = spoken(call.event.text("prompt"))
    call.memory.prompt = short_prompt(prompt) if _captures(call) else ""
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
    if entry := entry_from(prompt, reply, set(call.memory.sentences)):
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
