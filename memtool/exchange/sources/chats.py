"""Exports of ChatGPT and Claude.ai: a note for each conversation, and for each memory that they saved.

Every turn is in its conversation's note, or is counted with the reason why not.
"""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace

from memtool.exchange.origin import CHATS, Origin
from memtool.exchange.records import BadRecordError, Draft, LeftOut, Skip, fingerprint
from memtool.exchange.rows import Row, converted, has_keys, json_rows, text_of
from memtool.exchange.sources import lists
from memtool.notes.titles import title_from

Found = Draft | Skip | LeftOut

_BRANCH = "replaced by an edit or a retry"
_TOOL = "a tool call or its result"
_REASONING = "the model's reasoning"
_FILE = "a picture, recording or file"
_NO_TEXT = "no text"
_PARTS = {
    **dict.fromkeys(("tool_use", "tool_result"), _TOOL),
    **dict.fromkeys(("thinking", "thoughts", "reasoning_recap"), _REASONING),
}
# Marks that only ChatGPT's app can show. The first has a kind and arguments, between private characters.
_MARK = re.compile("\ue200(\\w*)\ue202?([^\ue200\ue201]*)\ue201|[\ue203\ue204\ue206]")
_CITATION = re.compile(r"【\d[\d:]*†[^【】\n]{0,200}】|:?contentReference\[oaicite:\d+\]\{index=\d+\}")
_UNSUPPORTED = re.compile(r"```\nThis block is not supported on your current device yet\.\n```\n*")
_FENCE = re.compile(r"^ {0,3}(`{3,}(?=[^`\n]*$)|~{3,})(.*)", re.MULTILINE)


@dataclass
class _Conversation:
    row: Row
    source: str
    turns: list[tuple[str, str]] = field(default_factory=list)  # speaker and text
    left_out: list[LeftOut] = field(default_factory=list)

    def say(self, speaker: str, parts: Iterable[str | LeftOut]) -> None:
        """Add a turn. One with no text is left out whole, for the reason that its first part is."""
        parts = list(parts)
        lost = [part for part in parts if isinstance(part, LeftOut)]
        if text := _joined(parts):
            self.turns.append((speaker, _with_fence_closed(text)))
            self.left_out += lost
        else:
            self.omit(lost[0].reason if lost else _NO_TEXT)

    def omit(self, reason: str, count: int = 1) -> None:
        self.left_out.append(LeftOut("turn", reason, count))

    def records(self, *, may_be_empty: bool = False) -> Iterator[Found]:
        yield from self.left_out
        if self.turns:
            text = "\n\n".join(f"## {speaker}\n\n{said}" for speaker, said in self.turns)
            title = self.row.word("title", "name") or title_from(self.turns[0][1])
            fields = {"type": "conversation", **self.row.dates()}
            draft = Draft(self.row.place, self.source, text, title, "conversations", fields, is_memory=False)
            yield replace(draft, turns=len(self.turns))
        elif not may_be_empty:
            raise BadRecordError("the conversation has no text")


def _joined(parts: Iterable[str | LeftOut]) -> str:
    return text_of("\n\n".join(part for part in parts if isinstance(part, str)))


def _files(origin: Origin) -> list[str]:
    return [name for name in origin.members if origin.is_file or CHATS.search(name)]


def _last_seen(parents: Mapping[str, str], current: str) -> list[str]:
    """The ids of the messages as the person last saw them, without what an edit or a retry replaced."""
    if current not in parents:
        answered = set(parents.values())
        current = next((id for id in reversed(list(parents)) if id not in answered), "")
    thread: dict[str, None] = {}
    while current in parents and current not in thread:
        thread[current], current = None, parents[current]
    return list(reversed(thread))


def is_chatgpt(origin: Origin) -> bool:
    marks = "current_node|create_time|parent"
    return any(has_keys(origin.head(name), "mapping", marks) for name in _files(origin))


def read_chatgpt(origin: Origin) -> Iterator[Found]:
    if lists.is_list(origin) and not is_chatgpt(origin):  # memories copied from its settings
        return lists.read_list(origin)
    return converted(json_rows(origin, _files(origin)), _chatgpt_conversation)


def _chatgpt_conversation(row: Row) -> Iterator[Found]:
    if not (nodes := row.inner("mapping")).values:
        raise BadRecordError("it has no `mapping` of messages")
    name = row.word("conversation_id", "id") or row.date("create_time") or row.word("title")
    talk = _Conversation(row, f"chatgpt:{name}")
    saved: list[Row | LeftOut] = []
    messages = {id: message for id in nodes.values if (message := nodes.inner(id).inner("message")).values}
    parents = {id: nodes.inner(id).text("parent") for id in nodes.values}
    thread = [messages[id] for id in _last_seen(parents, row.text("current_node")) if id in messages]
    talk.omit(_BRANCH, len(messages) - len(thread))
    for message in thread:
        role, content = message.inner("author").text("role"), message.inner("content")
        recipient = message.text("recipient") or "all"
        if listed := content.text("model_set_context"):
            saved += lists.listed_rows(message, listed)
            talk.omit("saved memories, which are records of their own")
        elif role == "assistant" and recipient == "bio" and (text := _joined(_chatgpt_parts(content, role))):
            saved.append(replace(message, values={**message.values, "content": text}))
            talk.omit("saved memories, which are records of their own")
        elif role == "system" or message.inner("metadata").flag("is_visually_hidden_from_conversation"):
            talk.omit("hidden instructions")
        elif role not in ("user", "assistant") or recipient != "all":
            talk.omit(_TOOL)
        else:
            talk.say("You" if role == "user" else "ChatGPT", _chatgpt_parts(content, role))
    yield from talk.records(may_be_empty=bool(saved))
    yield from converted(saved, lambda memory: _chatgpt_memory(memory, talk))


def _chatgpt_memory(row: Row, talk: _Conversation) -> Iterator[Draft]:
    memory = lists.listed_memory(row)
    if re.match(r"(?i)forget\b", memory.text):
        raise BadRecordError("ChatGPT was told here to forget a memory; archive that one if it was imported")
    source = memory.source.replace("list:", "chatgpt:memory:")
    yield replace(
        memory, source=source, scope="memories", links={"related": [talk.source] if talk.turns else []}
    )


def _chatgpt_parts(content: Row, role: str) -> Iterator[str | LeftOut]:
    """A part is a string or an object. What was spoken is the `text` of an object."""
    kind, parts = content.text("content_type"), content.get("parts")
    if kind in _PARTS:
        yield LeftOut("part", _PARTS[kind])
        return
    for part in parts if isinstance(parts, list) and any(parts) else [parts or content.text("text")]:
        text = part.get("text") if isinstance(part, dict) else part
        if not isinstance(text, str):
            yield LeftOut("part", _FILE if part else _NO_TEXT)
        elif kind == "code" and (code := text_of(text)):
            fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`{3,}", code))])
            yield f"{fence}\n{code}\n{fence}"
        else:
            text, citations = _CITATION.subn("", text) if role == "assistant" else (text, 0)
            unshown = sum(bool(mark[1]) and not _shown(mark) for mark in _MARK.finditer(text))
            yield _MARK.sub(_shown, text)
            if citations + unshown:
                yield LeftOut("part", "a citation mark or widget", citations + unshown)


def _shown(mark: re.Match[str]) -> str:
    """The words that the app shows in a sentence for a mark: a name, a link or a formula."""
    kind, arguments = mark[1] or "", (mark[2] or "").split("\ue202")
    if kind in ("url", "video", "link_title"):
        is_address = re.fullmatch(r"https?://[^\s<>]+", arguments[-1]) and arguments[1:]
        return f"[{arguments[0]}](<{arguments[-1]}>)" if is_address else arguments[0]
    with suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
        if kind.endswith("entity"):
            return text_of(json.loads(arguments[0])[1])
        if kind == "genui":
            [(widget, values)] = json.loads(arguments[0]).items()
            return f"${text_of(values['content'])}$" if "math" in widget else ""
    return arguments[0] if kind.endswith("entity") else ""


def is_claude_ai(origin: Origin) -> bool:
    return any(has_keys(origin.head(name), "chat_messages|conversations_memory") for name in _files(origin))


def read_claude_ai(origin: Origin) -> Iterator[Found]:
    return converted(json_rows(origin, _files(origin)), _claude_record)


def _claude_record(row: Row) -> Iterator[Found]:
    if {"conversations_memory", "project_memories"} & row.values.keys():
        yield from _claude_memories(row)
        return
    if not isinstance(row.get("chat_messages"), list):
        raise BadRecordError("it has no list of `chat_messages`")
    name = row.word("uuid", "id") or row.date("created_at") or row.word("name")
    talk, messages = _Conversation(row, f"claude-ai:{name}"), row.rows("chat_messages")
    thread, by_id = messages, {message.text("uuid"): message for message in messages}
    parents = {id: message.text("parent_message_uuid") for id, message in by_id.items()}
    if len(by_id) == len(messages) and all(parents.values()) and by_id.keys() & parents.values():
        thread = [by_id[id] for id in _last_seen(parents, row.text("current_leaf_message_uuid"))]
    talk.omit(_BRANCH, len(messages) - len(thread))
    for message in thread:
        is_user = message.text("sender", "role").lower() in ("human", "user")
        talk.say("You" if is_user else "Claude", _claude_parts(message))
    yield from talk.records()


def _claude_parts(message: Row) -> Iterator[str | LeftOut]:
    """`text` repeats the blocks of `content`, with the reasoning mixed in. Older exports have only it."""
    blocks = message.rows("content")
    if not any(block.text("text") or block.text("type") in _PARTS for block in blocks):
        yield _UNSUPPORTED.sub("", message.text("text", "content"))
    for block in blocks:
        kind = block.text("type")
        if kind in _PARTS:
            yield LeftOut("part", _PARTS[kind])
        elif text := block.text("text"):
            yield text
        elif kind not in ("text", "token_budget", ""):
            yield LeftOut("part", _FILE)
    for file in message.rows("attachments", "files"):
        is_pasted = re.fullmatch(r"(paste(-\d+)?\.txt)?", file.text("file_name"))
        yield (is_pasted and file.text("extracted_content")) or LeftOut("part", _FILE)


def _claude_memories(row: Row) -> Iterator[Found]:
    """What it knows of the user is a memory. What it knows of one of its projects joins the library."""
    projects = row.inner("project_memories")
    texts = [(text, True) for text in row.texts("conversations_memory")]
    texts += [(projects.text(id), False) for id in projects.values]
    texts += [(item.text("content", "text"), False) for item in row.rows("project_memories", "memory_files")]
    for text, is_general in texts:
        if not text:
            yield row.place.skip("this memory has no text")
            continue
        title, type = ("What Claude remembers", "fact") if is_general else ("", "note")
        source = f"claude-ai:memory:{fingerprint(text)}"
        yield Draft(row.place, source, text, title, "memories", {"type": type}, is_memory=is_general)


def _with_fence_closed(text: str) -> str:
    """An answer that was cut off inside a code block would take the following turns into it."""
    opened = ""
    for fence, rest in _FENCE.findall(text) if "```" in text or "~~~" in text else ():
        if not opened:
            opened = fence
        elif fence.startswith(opened) and not rest.strip():
            opened = ""
    return f"{text}\n{opened}" if opened else text
