"""The importers. Each is a module that recognises its source and yields records."""

from collections.abc import Iterator
from typing import Protocol

from memtool.errors import MemtoolError, UsageError
from memtool.exchange.origin import Origin
from memtool.exchange.records import Patch, Record, Skip
from memtool.exchange.sources import (
    basic_memory,
    chatgpt,
    claude_code,
    cognitive_memory,
    deep_memory,
    dsh,
    markdown,
    mcp_memory,
    mem0,
    memory_graph,
    own,
    pasted,
)


class Importer(Protocol):
    EXPECTED: str  # what it reads, for an error message
    SCOPE: str  # where its notes go unless the user says; empty if the source has folders of its own

    def recognise(self, origin: Origin) -> bool: ...

    def read(self, origin: Origin) -> Iterator[Record | Patch | Skip]: ...


# The first to recognise a source gets it, so the general ones come last.
IMPORTERS: dict[str, Importer] = {
    "memtool": own,
    "dsh-long-memory": dsh,
    "chatgpt": chatgpt,
    "mem0": mem0,
    "deep-memory": deep_memory,
    "mcp-memory": mcp_memory,
    "cognitive-memory": cognitive_memory,
    "memory-graph": memory_graph,
    "claude-code": claude_code,
    "basic-memory": basic_memory,
    "markdown": markdown,
    "list": pasted,
}
_OTHER_NAMES = {
    "auto-skill": "deep-memory",
    "claude": "claude-code",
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
        "JSON or JSON lines, a ChatGPT zip, a SQLite database, a YAML patch, Markdown, or a .txt list"
        if origin.is_file
        else "Markdown files, a ChatGPT export, or another memory tool's folder"
    )
    detail = f" ({origin.refused[0]})" if origin.refused else ""
    raise MemtoolError(
        f"{origin.name}: not a source that memtool recognises{detail}; expected {expected}. "
        f"--from names a format: {', '.join(sorted(IMPORTERS))}"
    )
