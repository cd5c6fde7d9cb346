"""What chat assistants remember.

- A list of memories: one to a line, or JSON strings or records with `content`, `text` or `memory`.
- A listing from mem0: `{"results": [...]}` or a bare list.
- A ChatGPT export: a note for each conversation, and one for each memory that ChatGPT saved in it.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import replace

from memtool.exchange.json_stream import is_json
from memtool.exchange.origin import BadRecordError, Origin
from memtool.exchange.records import Draft, Place, Skip, fingerprint
from memtool.exchange.rows import Row, converted, each_file, has_keys, json_rows, text_of
from memtool.notes.dates import parse_date
from memtool.notes.names import anchor
from memtool.notes.titles import title_from
from memtool.text import is_binary

_TEXT_ENDINGS = ("txt", "text", "list", "json", "jsonl")
_BULLET = re.compile(r"(?:[-*+•·–]|\d{1,6}[.)])\s+")
_DATED = re.compile(r"\[([^\[\]]{6,40})\](?!\()[\s.:–—-]*(.+)")
_DECORATION = re.compile(r"```\w*|[\W_]*|#{1,6} .*")
_MEM0_KEYS = ("user_id", "agent_id", "run_id", "actor_id", "role", "attributed_to")
_SPEAKERS = {"user": "You", "assistant": "ChatGPT"}
_CHATGPT_FILE = re.compile(r"(?:^|/)conversations(?:[-_ ]?\(?\d+\)?)?\.json$", re.IGNORECASE)
_CITATION = re.compile("\ue200(?:file)?cite\ue202[^\ue201]{0,500}\ue201")  # a mark that only its app can show
_FENCE = re.compile(r"^ {0,3}(`{3,}(?=[^`\n]*$)|~{3,})(.*)", re.MULTILINE)


def is_list(origin: Origin) -> bool:
    if not origin.is_file or is_binary(head := origin.head(origin.name)):
        return False
    _, dot, ending = origin.name.lower().rpartition(".")
    is_text = (not dot or ending in _TEXT_ENDINGS[:3]) and not head.startswith(("<", "%PDF"))
    return is_text or is_json(head)


def read_list(origin: Origin) -> Iterator[Draft | Skip]:
    def rows(name: str) -> Iterator[Row | Skip]:
        if is_json(origin.head(name)):
            return json_rows(origin, [name])
        return _lines(origin, name)

    return converted(each_file(origin.named(*_TEXT_ENDINGS), rows), lambda row: [_listed_memory(row)])


def _lines(origin: Origin, name: str) -> Iterator[Row]:
    if is_binary(origin.head(name)):
        raise BadRecordError("it is not a text file")
    with origin.stream(name) as read:
        lines = read(-1).split("\n")
    for number, line in enumerate(lines, 1):
        yield from _listed_rows(Row(Place(name, number), {}, origin.reporter), line)


def _listed_rows(within: Row, text: str) -> Iterator[Row]:
    """A row for each line, without its bullet or number. It may start with a date: `[2026-03-01] - ...`."""
    for line in text.split("\n"):
        if _DECORATION.fullmatch(line := text_of(line).lstrip("\ufeff")):
            continue
        line = line[bullet.end() :] if (bullet := _BULLET.match(line)) else line
        dated = _DATED.fullmatch(line)
        values = {"date": dated[1], "text": dated[2]} if dated and parse_date(dated[1]) else {"text": line}
        yield replace(within, values=values)


def _listed_memory(row: Row) -> Draft:
    text = row.need("content", "text", "memory")
    fields = {
        "type": "fact",
        "tags": row.tags("tags"),
        "created": row.date("created_at", "created", "create_time", "date", "timestamp"),
        "updated": row.date("updated_at", "updated"),
    }
    return Draft(row.place, f"list:{fingerprint(text)}", text, row.word("title"), fields=fields)


def is_mem0(origin: Origin) -> bool:
    marks = "hash|user_id|agent_id|run_id|created_at|results"
    return origin.is_file and has_keys(origin.head(origin.name), "id", "memory", marks)


def read_mem0(origin: Origin) -> Iterator[Draft | Skip]:
    return converted(json_rows(origin, origin.named(".json", ".jsonl")), _mem0_memory)


def _mem0_memory(row: Row) -> Iterator[Draft]:
    text, metadata = row.need("memory"), row.inner("metadata")
    fields: dict[str, object] = {
        "type": "fact",
        "tags": list(dict.fromkeys([*row.tags("categories"), *row.tags("tags"), *metadata.tags("tags")])),
        "created": row.date("created_at"),
        "updated": row.date("updated_at"),
        "expires": row.date("expiration_date"),
        **{key: row.word(key) for key in _MEM0_KEYS},
    }
    for key, value in sorted(metadata.values.items()):  # prefixed, since they may be called anything
        if key != "tags":
            fields[f"meta_{anchor(key[:60]).replace('-', '_')}"] = _flat(value)
    yield Draft(row.place, f"mem0:{row.word('id') or fingerprint(text)}", text, fields=fields)


def _flat(value: object) -> object:
    """Frontmatter stays flat, so anything but a scalar or a list of them is kept as JSON."""
    if isinstance(value, list) and all(isinstance(item, str | int | float) for item in value):
        return list(map(text_of, value))
    try:
        return text_of(json.dumps(value, ensure_ascii=False) if isinstance(value, dict | list) else value)
    except RecursionError:
        raise BadRecordError("its metadata is nested too deeply") from None


def is_chatgpt(origin: Origin) -> bool:
    return any(
        has_keys(origin.head(name), "mapping", "current_node|create_time|parent")
        for name in _chatgpt_files(origin)
    )


def read_chatgpt(origin: Origin) -> Iterator[Draft | Skip]:
    if is_list(origin) and not is_chatgpt(origin):  # memories copied from its settings
        return read_list(origin)
    return converted(json_rows(origin, _chatgpt_files(origin)), _conversation)


def _chatgpt_files(origin: Origin) -> list[str]:
    return [name for name in origin.members if origin.is_file or _CHATGPT_FILE.search(name)]


def _conversation(row: Row) -> Iterator[Draft | Skip]:
    title, created = row.word("title"), row.date("create_time")
    source = f"chatgpt:{row.word('conversation_id', 'id') or created or title}"
    turns, memories, opening = [], [], ""
    for message in _thread(row):
        role, content = message.inner("author").text("role"), message.inner("content")
        recipient = message.text("recipient") or "all"
        is_hidden = message.inner("metadata").flag("is_visually_hidden_from_conversation")
        if saved := content.text("model_set_context"):
            memories += [_listed_memory(line) for line in _listed_rows(message, saved)]
        elif role == "assistant" and recipient == "bio" and (text := _message_text(content)):
            memories.append(_listed_memory(replace(message, values={**message.values, "content": text})))
        elif role in _SPEAKERS and recipient == "all" and not is_hidden and (text := _message_text(content)):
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


def _message_text(content: Row) -> str:
    parts = content.get("parts")
    strings = [part for part in parts if isinstance(part, str)] if isinstance(parts, list) else []
    text = replace(content, values={"text": "\n\n".join(strings)}).text("text") or content.text("text")
    if text and content.text("content_type") == "code":
        fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`{3,}", text))])
        return f"{fence}\n{text}\n{fence}"
    return _with_fence_closed(_CITATION.sub("", text))


def _with_fence_closed(text: str) -> str:
    """An answer that was cut off inside a code block would take the following turns into it."""
    opened = ""
    for fence, rest in _FENCE.findall(text) if "```" in text or "~~~" in text else ():
        if not opened:
            opened = fence
        elif fence.startswith(opened) and not rest.strip():
            opened = ""
    return f"{text}\n{opened}" if opened else text
