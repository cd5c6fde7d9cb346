"""Note templates: default frontmatter, and a body around `{{text}}` with prompts as comments."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from memtool import files, locations
from memtool.errors import MemtoolError
from memtool.notes import header
from memtool.notes.names import slug
from memtool.text import read_text
from memtool.workspace import Workspace

OVERRIDES = ".memtool/templates"
_VARIABLE = re.compile(r"\{\{\s*(\w+)[^{}\n]*\}\}")
_MARKED = re.compile(r"MEMTOOL_(\w+?)_MEMTOOL")  # YAML would take `{{date}}` for a mapping
_PROMPT = re.compile(r"<!--.*?-->", re.DOTALL)
_HEADING = re.compile(r"(#{1,6})(?:\s|$)")
_BARE = re.compile(r"\s*(?:[-*+>]|\d+\.)?\s*(?:\[ \])?\s*(?:\**[\w ]{1,30}(?::\**|\*+:))?\s*")


@dataclass(frozen=True)
class Template:
    fields: dict[str, Any]
    body: str

    @property
    def sections(self) -> list[str]:
        return [line.strip() for line in self.body.split("\n") if line.startswith("##")]

    def defaults(self, title: str, now: datetime) -> dict[str, Any]:
        return {key: _filled(value, _variables(title, now)) for key, value in self.fields.items()}

    def around(self, text: str, title: str, now: datetime) -> str:
        """A body for `text`, without the prompts and without the headings and labels left empty."""
        frame = _filled(_PROMPT.sub("", self.body), _variables(title, now) | {"text": "\0"})
        lines = [line for line in frame.split("\n") if not line.strip() or not _BARE.fullmatch(line)]
        frame = "\n".join(_without_empty_sections(lines, set(lines)))
        return re.sub(r"\n\s*\n", "\n\n", frame).strip().replace("\0", text, 1).replace("\0", "")

    def draft(self, text: str, title: str, now: datetime) -> str:
        """The body with its prompts, for an editor."""
        return str(_filled(self.body, _variables(title, now) | {"text": text}))


def load(ws: Workspace, kind: str) -> Template:
    """The vault's template for a type, else the bundled one, else that of `note`."""
    for name in (f"{slug(kind)}.md", "note.md"):
        own = files.inside(ws.root, f"{OVERRIDES}/{name}")
        for file in (own, Path(locations.bundled("templates", "notes", name))):
            if (data := files.read_if_present(file)) is not None:
                return _parse(file, data)
    raise MemtoolError("the note templates are missing; reinstall memtool")


def _parse(file: Path, data: bytes) -> Template:
    text = _VARIABLE.sub(lambda found: f"MEMTOOL_{found[1].lower()}_MEMTOOL", read_text(data))
    try:
        fields = header.read(text)
    except header.HeaderError as error:
        raise MemtoolError(f"{file}:{error.line}: {error}") from None
    body = header.split(text).body.replace("MEMTOOL_content_", "MEMTOOL_text_")
    if "MEMTOOL_text_MEMTOOL" not in body:
        heading = re.match(r"\s*# .*\n*", body)
        cut = heading.end() if heading else 0
        body = f"{body[:cut].strip()}\n\nMEMTOOL_text_MEMTOOL\n\n{body[cut:]}".lstrip()
    return Template(fields, body)


def _variables(title: str, now: datetime) -> dict[str, str]:
    return {"title": title, "date": f"{now:%Y-%m-%d}", "time": f"{now:%H:%M}"}


def _filled(value: Any, variables: Mapping[str, str]) -> Any:
    if isinstance(value, str):
        return _MARKED.sub(lambda found: variables.get(found[1], ""), value)
    if isinstance(value, list):
        return [filled for item in value if (filled := _filled(item, variables))]
    return value


def finished(typed: str, draft: str) -> str:
    """An edited draft without its prompts, and without the keys and headings that were left empty."""
    parts, ours = header.split(typed), set(draft.split("\n"))
    body = parts.body
    for prompt in _PROMPT.findall(header.split(draft).body):
        body = re.sub(rf"(?m)^{re.escape(prompt)}[ \t]*$\n?", "", body).replace(prompt, "")
    lines = [line for line in body.split("\n") if not (line and line in ours and _BARE.fullmatch(line))]
    head = re.sub(r"(?m)^(?:title|tags): *(?:\[\])? *\n(?=\w|---)", "", parts.head)
    return head + "\n".join(_without_empty_sections(lines, ours)).strip("\n")


def _without_empty_sections(lines: list[str], removable: set[str]) -> list[str]:
    kept: list[str] = []
    below = 0  # the level of the next heading; 0 at the end, and 7 when text comes first
    for line in reversed(lines):
        level = len(heading[1]) if (heading := _HEADING.match(line)) else 0
        if level and line in removable and (below <= level or not line.strip("# ")):
            while kept and not kept[-1].strip():
                kept.pop()
            continue
        kept.append(line)
        if line.strip():
            below = level or 7
    return kept[::-1]
