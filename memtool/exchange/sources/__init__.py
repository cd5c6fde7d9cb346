"""The table of importers, and choosing one for a source."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from memtool.errors import MemtoolError, UsageError
from memtool.exchange.origin import Origin
from memtool.exchange.records import LeftOut, PatchFile, Record, Skip
from memtool.exchange.sources import (
    chats,
    claude_code,
    cognitive_memory,
    deep_memory,
    dsh,
    lists,
    markdown,
    mcp_memory,
    memory_graph,
    own_export,
)


@dataclass(frozen=True)
class Importer:
    recognise: Callable[[Origin], bool]
    read: Callable[[Origin], Iterator[Record | PatchFile | Skip | LeftOut]]
    expected: str  # what it reads, for an error message
    scope: str = ""  # where its notes go unless the user says; empty if the source has folders of its own


# The first to recognise a source gets it, so the general ones come last.
IMPORTERS = {
    "memtool": Importer(
        own_export.is_export, own_export.read_export, "a memtool export: JSON lines with `path` and `content`"
    ),
    "dsh-long-memory": Importer(
        dsh.is_database,
        dsh.read_database,
        "dsh-long-memory's SQLite database, long-memory.db, with a `memories` table",
        scope="dsh-long-memory",
    ),
    "chatgpt": Importer(
        chats.is_chatgpt,
        chats.read_chatgpt,
        "a ChatGPT export: its zip, or a conversations.json whose records have a `mapping`",
        scope="chatgpt",
    ),
    "claude-ai": Importer(
        chats.is_claude_ai,
        chats.read_claude_ai,
        "a Claude.ai export: its zip, or a conversations.json whose records have `chat_messages`",
        scope="claude-ai",
    ),
    "mem0": Importer(
        lists.is_mem0, lists.read_mem0, "a mem0 listing: JSON records with `id` and `memory`", scope="mem0"
    ),
    "deep-memory": Importer(
        deep_memory.is_workspace,
        deep_memory.read_workspace,
        "a deep-memory or auto-skill workspace: knowledge-base/, experience/ or cold-notes/raw.jsonl",
    ),
    "mcp-memory": Importer(
        mcp_memory.is_mcp_memory,
        mcp_memory.read_mcp_memory,
        "the MCP memory server's file: JSON lines whose `type` is entity or relation",
        scope="mcp-memory",
    ),
    "cognitive-memory": Importer(
        cognitive_memory.is_cognitive_memory,
        cognitive_memory.read_cognitive_memory,
        "cognitive-memory's folder of `<domain>/<id>.json` files, each with `id` and `content`",
    ),
    "memory-graph": Importer(
        memory_graph.is_patch,
        memory_graph.read_patch,
        "a memory-graph patch: one YAML file with `nodes` or `edges`",
        scope="memory-graph",
    ),
    "claude-code": Importer(
        claude_code.is_claude_code,
        claude_code.read_claude_code,
        "Claude Code's memory: Markdown files in ~/.claude/projects/<project>/memory",
        scope="claude-code",
    ),
    "basic-memory": Importer(
        markdown.is_basic_memory,
        markdown.read_basic_memory,
        "a basic-memory project: a folder of Markdown files",
    ),
    "markdown": Importer(markdown.is_markdown, markdown.read_markdown, "Markdown files"),
    "list": Importer(
        lists.is_list,
        lists.read_list,
        "a list of memories: text with one to a line, or JSON strings or records with `content`",
        scope="imported",
    ),
}
_OTHER_NAMES = {
    "auto-skill": "deep-memory",
    "claude": "claude-code",
    "claude.ai": "claude-ai",
    "dsh": "dsh-long-memory",
    "mcp": "mcp-memory",
}


def named(format: str) -> str:
    name = format.strip().lower()
    if (name := _OTHER_NAMES.get(name, name)) not in IMPORTERS:
        raise UsageError(f"there is no format {format!r}; choose from {', '.join(sorted(IMPORTERS))}")
    return name


def recognise(origin: Origin) -> str:
    is_page = origin.is_file and origin.name.lower().endswith(markdown.ENDINGS)  # whatever JSON it quotes
    for name in ("deep-memory", "claude-code", "basic-memory", "markdown") if is_page else IMPORTERS:
        if IMPORTERS[name].recognise(origin):
            return name
    expected = (
        "JSON or JSON lines, a chat export's zip, a SQLite database, a YAML patch, Markdown, or a .txt list"
        if origin.is_file
        else "Markdown files, a ChatGPT or Claude.ai export, or another memory tool's folder"
    )
    detail = f" ({origin.refused[0]})" if origin.refused else ""
    raise MemtoolError(
        f"{origin.name}: not a source that memtool recognises{detail}; expected {expected}. "
        f"--from names a format: {', '.join(sorted(IMPORTERS))}"
    )
