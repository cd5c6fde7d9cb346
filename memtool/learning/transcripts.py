"""What people and agents said, without what programs put into the conversation.

Claude Code calls its transcript format internal, so a line that is not understood is skipped.
"""

import json
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from memtool.errors import MemtoolError, Reporter
from memtool.text import plain

_TAIL = 2**20
_AT_ONCE = 5.0  # seconds in which an agent may write to a transcript before the prompt is in it
_WRAPPERS = (
    r"memtool(?:-[\w-]+)?|system-reminder|(?:local-)?command-[\w-]+|ide_\w+|bash-\w+|task-notification"
    r"|[\w-]+-hook|hook_context|environment_context|user_instructions|permissions|INSTRUCTIONS"
    r"|persisted-output"
)
_WRAPPED = re.compile(rf"<({_WRAPPERS})(?:\s[^<>]{{0,500}})?>.*?(?:</\1\s*>|\Z)", re.DOTALL)
_NOT_SPEECH = ("[Request interrupted", "API Error", "Caveat: The messages below", "# AGENTS.md instructions")
_NOT_TYPED = ("isMeta", "isSidechain", "isCompactSummary", "isApiErrorMessage")
_ROLES = {"user": "user", "human": "user", "assistant": "assistant", "model": "assistant"}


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


def parse(text: str, name: str, reporter: Reporter) -> list[Turn] | None:
    """The conversation in JSON lines or a JSON list of messages; None if the text is not JSON."""
    whole = _json(text) if text.lstrip().startswith(("{", "[")) else None
    whole = whole.get("messages", [whole]) if isinstance(whole, dict) else whole
    lines = [] if isinstance(whole, list) else [line for line in text.split("\n") if line.strip()]
    records = _records(whole if isinstance(whole, list) else (_json(x) for x in lines if "{" in x[:9]))
    if whole is None and len(records) <= len(lines) // 2:
        if re.match(r'[\s\[]*\{\s*"', text) and not records:
            raise MemtoolError(f"{name}: it starts like JSON, but is not valid JSON or JSON lines")
        if not records or not text.lstrip().startswith("{"):
            return None
    if not any(_role(record) for record in records):
        raise MemtoolError(f"{name}: this JSON holds no messages with a `role` and a `content`")
    if len(records) < len(lines):
        reporter.notice(
            f"{name}: skipped {len(lines) - len(records)} of {len(lines)} lines, as not valid JSON"
        )
    return list(_turns(_main_branch(records)))


def recent(path: str | os.PathLike[str]) -> list[Turn]:
    """The turns in the last megabyte of a transcript; none if it cannot be read."""
    if not os.path.isfile(path):  # a pipe would block
        return []
    try:
        with open(path, "rb") as file:
            file.seek(max(0, os.fstat(file.fileno()).st_size - _TAIL))
            lines = file.read(_TAIL).decode("utf-8-sig", "replace").split("\n")
    except OSError:
        return []
    return list(_turns(_main_branch(_records(map(_json, lines)))))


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


def _json(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def _records(values: Iterable[object]) -> list[dict[str, Any]]:
    return [value for value in values if isinstance(value, dict)]


def _main_branch(records: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Lines form a tree. What the person rewound is not on the way from the last message to the root."""
    nodes = {r["uuid"]: r for r in records if isinstance(r.get("uuid"), str) and not r.get("isSidechain")}
    if not any("parentUuid" in record for record in nodes.values()):
        return records
    branch = []
    uuid = next((key for key in reversed(nodes) if "message" in nodes[key]), None)
    while isinstance(uuid, str) and (record := nodes.pop(uuid, None)):
        branch.append(record)
        uuid = record.get("parentUuid") or record.get("logicalParentUuid")  # the second spans a compaction
    return branch[::-1]


def _message(record: dict[str, Any]) -> dict[str, Any]:
    inner = record.get("message") or record.get("payload")
    return inner if isinstance(inner, dict) else record


def _role(record: dict[str, Any]) -> str | None:
    return _ROLES.get(str(_message(record).get("role") or record.get("type")).lower())


def _turns(records: Iterable[dict[str, Any]]) -> Iterator[Turn]:
    for record in records:
        message, role = _message(record), _role(record)
        if not role or any(record.get(key) for key in _NOT_TYPED) or message.get("model") == "<synthetic>":
            continue
        blocks = content if isinstance(content := message.get("content"), list) else [content]
        if text := "\n\n".join(filter(None, (spoken(_block_text(block)) for block in blocks))):
            yield Turn(role, text)


def _block_text(block: object) -> str:
    if isinstance(block, dict) and block.get("type", "text") in ("text", "input_text", "output_text"):
        block = block.get("text")
    return block if isinstance(block, str) else ""
