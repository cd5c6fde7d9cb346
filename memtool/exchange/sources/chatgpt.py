"""A ChatGPT export: a note for each conversation, and one for each memory that ChatGPT saved in it."""

import re
from collections.abc import Iterator
from dataclasses import replace

from memtool.exchange.origin import BadRecordError, Origin
from memtool.exchange.records import Draft, Skip
from memtool.exchange.rows import Row, converted, has_keys, json_rows
from memtool.exchange.sources import pasted
from memtool.notes.parse import title_from

EXPECTED = "a ChatGPT export: its zip, or a conversations.json whose records have a `mapping`"
SCOPE = "chatgpt"
_SPEAKERS = {"user": "You", "assistant": "ChatGPT"}
_FILE = re.compile(r"(?:^|/)conversations(?:[-_ ]?\(?\d+\)?)?\.json$", re.IGNORECASE)
_CITATION = re.compile("\ue200(?:file)?cite\ue202[^\ue201]{0,500}\ue201")  # a mark that only its app can show
_FENCE = re.compile(r"^ {0,3}(`{3,}(?=[^`\n]*$)|~{3,})(.*)", re.MULTILINE)


def recognise(origin: Origin) -> bool:
    return any(
        has_keys(origin.head(name), "mapping", "current_node|create_time|parent") for name in _files(origin)
    )


def _files(origin: Origin) -> list[str]:
    return [name for name in origin.members if origin.is_file or _FILE.search(name)]


def read(origin: Origin) -> Iterator[Draft | Skip]:
    if (
        origin.is_file and pasted.recognise(origin) and not recognise(origin)
    ):  # memories copied from its settings
        return pasted.read(origin)
    return converted(json_rows(origin, _files(origin)), _conversation)


def _conversation(row: Row) -> Iterator[Draft | Skip]:
    title, created = row.word("title"), row.date("create_time")
    source = f"chatgpt:{row.word('conversation_id', 'id') or created or title}"
    turns, memories, opening = [], [], ""
    for message in _thread(row):
        role, content = message.inner("author").text("role"), message.inner("content")
        recipient = message.text("recipient") or "all"
        is_hidden = message.inner("metadata").flag("is_visually_hidden_from_conversation")
        if saved := content.text("model_set_context"):
            memories += [pasted.memory(line) for line in pasted.numbered_rows(message, saved)]
        elif role == "assistant" and recipient == "bio" and (text := _text(content)):
            memories.append(pasted.memory(replace(message, values={**message.values, "content": text})))
        elif role in _SPEAKERS and recipient == "all" and not is_hidden and (text := _text(content)):
            turns.append(f"## {_SPEAKERS[role]}\n\n{text}")
            opening = opening or title_from(text)
    if turns:
        fields = {"type": "conversation", "created": created, "updated": row.date("update_time")}
        yield Draft(
            row.place, source, "\n\n".join(turns), title or opening, "conversations", fields, is_memory=False
        )
    elif not memories:
        raise BadRecordError("the conversation has no text")
    for memory in memories:
        if re.match(r"(?i)forget\b", memory.text):
            yield row.place.skip(
                "ChatGPT was told here to forget a memory; archive that one if it was imported"
            )
        else:
            named = memory.source.replace("list:", "chatgpt:memory:")
            yield replace(memory, source=named, scope="memories", links={"related": [source]})


def _thread(row: Row) -> list[Row]:
    """The messages as the person last saw them, without the branches that an edit or a retry left."""
    nodes = row.inner("mapping")
    if not nodes.values:
        raise BadRecordError("it has no `mapping` of messages")
    current = row.text("current_node")
    if current not in nodes.values:
        parents = {nodes.inner(key).text("parent") for key in nodes.values}
        current = next((key for key in reversed(list(nodes.values)) if key not in parents), "")
    thread: dict[str, Row] = {}
    while current in nodes.values and current not in thread:
        node = nodes.inner(current)
        thread[current], current = node.inner("message"), node.text("parent")
    return list(reversed(thread.values()))


def _text(content: Row) -> str:
    parts = content.get("parts")
    strings = [part for part in parts if isinstance(part, str)] if isinstance(parts, list) else []
    text = replace(content, values={"text": "\n\n".join(strings)}).text("text") or content.text("text")
    if text and content.text("content_type") == "code":
        fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`{3,}", text))])
        return f"{fence}\n{text}\n{fence}"
    return _closed(_CITATION.sub("", text))


def _closed(text: str) -> str:
    """An answer that was cut off inside a code block would take the following turns into it."""
    opened = ""
    for fence, rest in _FENCE.findall(text) if "```" in text or "~~~" in text else ():
        opened = fence if not opened else "" if fence.startswith(opened) and not rest.strip() else opened
    return f"{text}\n{opened}" if opened else text
