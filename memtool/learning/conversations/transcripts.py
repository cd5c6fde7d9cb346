"""What people and agents said, without what programs put into the conversation.

The agents' transcript formats are internal and change, so a line that is not understood is skipped.
"""

import json
import os
import re
from collections.abc import Container, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from itertools import count
from typing import IO, Any

from memtool.errors import MemtoolError, Reporter
from memtool.text import plain

_TAIL = 2**20
_LONGEST_LINE = 24 * 2**20  # bytes; a longer one is tool output, and parsing it would take several times that
_AT_ONCE = 5.0  # seconds in which an agent may write to a transcript before the prompt is in it
_WRAPPERS = (
    r"memtool(?:-[\w-]+)?|system-reminder|(?:local-)?command-[\w-]+|ide_\w+|bash-\w+|task-notification"
    r"|[\w-]+-hook|hook_context|environment_context|user_instructions|permissions|INSTRUCTIONS"
    r"|persisted-output|session_context|turn_aborted|user_shell_command|subagent_notification|teammate-message"
)
_WRAPPED = re.compile(rf"<({_WRAPPERS})(?:\s[^<>]{{0,500}})?>.*?(?:</\1\s*>|\Z)", re.DOTALL)
_NOT_SPEECH = ("[Request interrupted", "API Error", "Caveat: The messages below", "# AGENTS.md instructions")
_NOT_TYPED = ("isMeta", "isSidechain", "isCompactSummary", "isApiErrorMessage")
_ROLES = dict.fromkeys(("user", "human"), "user") | dict.fromkeys(
    ("assistant", "model", "gemini"), "assistant"
)
# How Claude Code passes on what the user typed when refusing a tool call. It may add a note of its own.
_REFUSAL = re.compile(
    r"(?:The user doesn't want to|Permission for this tool use was denied).{0,400}?the user said:\s*(.*?)"
    r"(?:\n\nNote: The user's next message.*)?",
    re.DOTALL,
)

Record = dict[str, Any]
Place = tuple[int, int]  # a record's line, from 1, and its place among the records on that line


@dataclass(frozen=True)
class Turn:
    role: str  # user or assistant
    text: str
    line: int = field(default=0, compare=False)  # in the transcript, from 1
    time: datetime | None = field(default=None, compare=False)


def spoken(text: str) -> str:
    """A message without our injections, the agent's wrappers and hidden spans; empty if it is a notice."""
    text = re.sub(r"\x1b\[[\d;]*[A-Za-z]", "", text) if "\x1b" in text else text  # a terminal's colours
    text = plain(_without_hidden(_WRAPPED.sub("", text) if "<" in text else text)).strip()
    return "" if text.startswith(_NOT_SPEECH) else text


def _without_hidden(text: str) -> str:
    """As in a note. In a message, a closed `<private>` holds in code too, since that is where pastes go."""
    if "%%" not in text and "<private" not in text.lower():
        return text
    from memtool.notes import hidden

    return re.sub(r"(?is)<private>(?:(?!<private>).)*?</private>", "", hidden.strip(text))


def pieces(text: str, size: int) -> Iterator[str]:
    """A long turn in pieces of about `size` characters, cut between paragraphs where it can be."""
    start, fence = 0, ""
    while start < len(text):
        end = start + size
        if end < len(text):
            cuts = (text.rfind(gap, start + size // 2, end) for gap in ("\n\n", "\n", "。", ". ", " "))
            end = next((cut + 1 for cut in cuts if cut > 0), end)
        piece = fence + text[start:end]
        yield piece
        start, fence = end, "```\n" if f"\n{piece}".count("\n```") % 2 else ""  # code stays code


def parse(text: str, name: str, reporter: Reporter) -> list[Turn] | None:
    """The conversation in JSON lines or a JSON list of messages; None if the text is not JSON."""
    whole = _json(text) if text.lstrip().startswith(("{", "[")) else None
    lines = [] if whole is not None else [line for line in text.split("\n") if line.strip()]
    values = [whole] if whole is not None else [_json(line) for line in lines if "{" in line[:9]]
    valid = sum(isinstance(value, dict) for value in values)
    if whole is None and valid <= len(lines) // 2:
        if re.match(r'[\s\[]*\{\s*"', text) and not valid:
            raise MemtoolError(f"{name}: it starts like JSON, but is not valid JSON or JSON lines")
        if not valid or not text.lstrip().startswith("{"):
            return None
    records = list(_records(enumerate(values, 1)))
    if not any(_said(record)[0] for _, record in records):
        raise MemtoolError(f"{name}: this JSON holds no messages with a `role` and a `content`")
    if valid < len(lines):
        reporter.notice(f"{name}: skipped {len(lines) - valid} of {len(lines)} lines, as not valid JSON")
    return list(_turns(records, _Outline(records).kept()))


class Transcript:
    """A transcript of any size. It is read twice, so that only one line at a time is in memory."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._path = os.fspath(path)
        outline = _Outline(self._records())
        self.folder = outline.folder  # where the agent was started, if the transcript says
        self._kept = outline.kept()

    def turns(self) -> Iterator[Turn]:
        return _turns(self._records({line for line, _ in self._kept}), self._kept)

    def _records(self, wanted: Container[int] | None = None) -> Iterator[tuple[Place, Record]]:
        with open(self._path, "rb") as file:
            lines = _lines(file) if not self._path.endswith(".json") else [(1, file.read(4 * _LONGEST_LINE))]
            yield from _records((n, _json(line)) for n, line in lines if wanted is None or n in wanted)


def _lines(file: IO[bytes]) -> Iterator[tuple[int, bytes]]:
    for number in count(1):
        if not (line := file.readline(_LONGEST_LINE)):
            return
        if len(line) < _LONGEST_LINE:
            yield number, line
        while len(line) == _LONGEST_LINE and not line.endswith(b"\n"):
            line = file.readline(_LONGEST_LINE)


def recent(path: str | os.PathLike[str]) -> list[Turn]:
    """The turns in the last megabyte of a transcript; none if it cannot be read."""
    if not os.path.isfile(path):  # a pipe would block
        return []
    try:
        with open(path, "rb") as file:
            file.seek(max(0, os.fstat(file.fileno()).st_size - _TAIL))
            tail = file.read(_TAIL)
    except OSError:
        return []
    lines = [tail] if os.fspath(path).endswith(".json") and _json(tail) else tail.split(b"\n")
    records = list(_records(enumerate(map(_json, lines), 1)))
    return list(_turns(records, _Outline(records).kept()))


def last_said(path: str | os.PathLike[str], role: str) -> str:
    """The latest thing that the `user` or the `assistant` said in a transcript."""
    return next((turn.text for turn in reversed(recent(path)) if turn.role == role), "")


def said_before(path: str, prompt: str, when: float) -> str:
    """The assistant's last message before a prompt that came at the time `when`."""
    turns = recent(path)
    if turns and os.path.getmtime(path) > when:  # the conversation may have gone on since
        places = [place for place, turn in enumerate(turns) if turn == Turn("user", prompt)]
        if places or os.path.getmtime(path) > when + _AT_ONCE:
            turns = turns[: places[-1]] if places else []
    return next((turn.text for turn in reversed(turns) if turn.role == "assistant"), "")


def _json(text: str | bytes) -> Any:
    """None for what is not valid JSON, which is UTF-8. A crash can leave NULs before a good line."""
    try:
        return json.loads(text if isinstance(text, str) else text.strip(b"\0"))
    except (ValueError, RecursionError):
        return None


def _records(values: Iterable[tuple[int, Any]]) -> Iterator[tuple[Place, Record]]:
    """A line is one record, or holds a list of them: Gemini CLI's older files, and its checkpoints."""
    for line, value in values:
        listed = _part(value, "$set").get("messages") or _part(value).get("messages")
        found = value if isinstance(value, list) else [value, *(listed if isinstance(listed, list) else ())]
        yield from (((line, at), record) for at, record in enumerate(found) if isinstance(record, dict))


def _part(value: object, *keys: str) -> Record:
    """The object that these keys lead to; an empty one if they lead to anything else."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}


class _Outline:
    """Which records are the conversation as it stands, without what the user rewound."""

    def __init__(self, records: Iterable[tuple[Place, Record]]) -> None:
        self.folder = ""
        self._is_subagent = False
        self._said: dict[object, tuple[Place, str]] = {}  # in order, by id: where each is, and its role
        self._has_typed_events = False
        # Claude Code's lines form a tree. Nodes are numbered in the order of the file.
        self._numbers: dict[str, int] = {}
        self._parents: list[int] = []
        self._nodes: dict[Place, int] = {}  # the node that has to be on the last branch
        self._leaf = -1
        for place, record in records:
            self._add(place, record)

    def kept(self) -> set[Place]:
        branch, node = {-1}, self._leaf
        while node >= 0:
            branch.add(node)
            node = self._parents[node]
        places = () if self._is_subagent else (place for place, _ in self._said.values())
        return {place for place in places if self._nodes.get(place, -1) in branch}

    def _add(self, place: Place, record: Record) -> None:
        payload, role = _part(record, "payload"), _said(record)[0]
        if not self.folder and isinstance(folder := record.get("cwd") or payload.get("cwd"), str):
            self.folder = folder
        if record.get("kind") == "subagent" or "subagent" in _part(payload, "source"):
            self._is_subagent = True
        if record.get("isSidechain") or not self._add_node(place, record):
            return
        self._rewind(record)
        if role == "user" and record.get("type") in ("event_msg", "response_item"):
            role = self._codex_role(record["type"])
        if role:  # Gemini CLI writes a message again, under its id, when it grows
            self._said[str(record["id"]) if "id" in record and "timestamp" in record else place] = place, role

    def _add_node(self, place: Place, record: Record) -> bool:
        """False for a line that was written before. One whose parent is absent follows the line above it."""
        if not isinstance(uuid := record.get("uuid"), str) or "parentUuid" not in record:
            return True
        if uuid in self._numbers:
            return False
        node, named = len(self._parents), record["parentUuid"] or record.get("logicalParentUuid")
        is_root = not named and record.get("subtype") != "compact_boundary"
        self._parents.append(-1 if is_root else self._numbers.get(str(named), node - 1))
        self._numbers[uuid] = node
        if "message" in record or _said(record)[0]:
            self._leaf = node
            # Of tool calls made together, each result is a twig of its own.
            is_result = any(_part(block).get("type") == "tool_result" for block in _said(record)[1])
            self._nodes[place] = self._parents[node] if is_result else node
        return True

    def _codex_role(self, type: str) -> str:
        """Codex sends its own context in the user's role, and records what the user typed as an event too."""
        if type == "response_item":
            return "" if self._has_typed_events else "untyped"
        self._has_typed_events = True
        while self._said and next(reversed(self._said.values()))[1] == "untyped":
            self._said.popitem()
        return "user"

    def _rewind(self, record: Record) -> None:
        """Gemini CLI names the first message to drop, and Codex counts the user's turns."""
        if isinstance(first := record.get("$rewindTo"), str):
            while first in self._said:
                self._said.popitem()
        payload = _part(record, "payload")
        if payload.get("type") == "thread_rolled_back" and isinstance(left := payload.get("num_turns"), int):
            while left > 0 and self._said:
                left -= self._said.popitem()[1][1] != "assistant"


def _said(record: Record) -> tuple[str, list[Any]]:
    """A record's role and blocks of content. The role is empty if it is not a message."""
    message, type = _part(record, "message") or _part(record, "payload") or record, record.get("type")
    role, content = (
        message.get("role") or record.get("role") or type,
        message.get("displayContent") or message.get("content"),
    )
    if type == "event_msg":  # Codex
        item = _part(message, "item")
        is_typed = message.get("type") == "user_message" or item.get("type") == "UserMessage"
        role, content = is_typed and "user", message.get("message") or item.get("content")
    elif (queued := _part(record, "attachment")).get("type") == "queued_command":  # typed while Claude worked
        is_typed = queued.get("commandMode", "prompt") == "prompt" and not _is_automatic(queued)
        role, content = is_typed and "user", queued.get("prompt")
    elif type in ("user.message", "assistant.message"):  # Copilot
        data = _part(record, "data")
        is_relayed = record.get("agentId") or data.get("parentToolCallId")  # to or from a subagent
        is_injected = data.get("isAutopilotContinuation") or data.get("source") not in (None, "", "user")
        role, content = not (is_relayed or is_injected) and type.removesuffix(".message"), data.get("content")
    elif "sessionId" in record and type is not None and str(type) not in _ROLES:
        role = ""  # Claude Code also logs its requests, tool output included
    return _ROLES.get(str(role).lower(), ""), content if isinstance(content, list) else [content]


def _is_automatic(record: Record) -> bool:
    return (
        any(record.get(key) for key in _NOT_TYPED)
        or _part(record, "message").get("model") == "<synthetic>"
        or _part(record, "origin").get("kind", "human") != "human"
        or record.get("promptSource") == "system"
    )


def _turns(records: Iterable[tuple[Place, Record]], kept: Container[Place]) -> Iterator[Turn]:
    for place, record in records:
        if place in kept and not _is_automatic(record):
            role, blocks = _said(record)
            text = "\n\n".join(filter(None, map(_block_text, blocks)))
            if text := spoken(_typed(text) if role == "user" else text):
                yield Turn(role, text, place[0], _time(record))


def _block_text(block: object) -> str:
    """Of a tool's result, only what the user typed in refusing the call."""
    if not isinstance(block, dict):
        return block if isinstance(block, str) else ""
    if block.get("type") == "tool_result" and block.get("is_error"):
        parts = content if isinstance(content := block.get("content"), list) else [content]
        refusal = _REFUSAL.fullmatch("".join(map(_block_text, parts)))
        return refusal[1] if refusal else ""
    is_text = block.get("type", "text") in ("text", "input_text", "output_text") and not block.get("thought")
    text = block.get("text")
    return text if is_text and isinstance(text, str) and not text.startswith(_NOT_SPEECH) else ""


def _typed(text: str) -> str:
    """A prompt without the files and the editor's state that Cursor, Codex and Gemini CLI put around it."""
    if text.lstrip().startswith("<") and (query := re.search(r"(?s)<user_query>(.*)</user_query>", text)):
        return query[1]
    if text.lstrip().startswith("# "):
        text = text.rpartition("## My request for Codex:")[2]
    return text.partition("--- Content from referenced files ---")[0]


def _time(record: Record) -> datetime | None:
    with suppress(ValueError, OverflowError, OSError):
        return datetime.fromisoformat(str(record.get("timestamp"))).astimezone()
    return None
