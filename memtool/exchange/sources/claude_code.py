"""Claude Code's memory: one `memory` folder, or all of those under `~/.claude`, each with its project."""

import json
import os
import posixpath
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from memtool.exchange.origin import Origin
from memtool.exchange.records import Copy, LeftOut, Page, Project, Skip
from memtool.exchange.rows import Row
from memtool.exchange.sources import markdown
from memtool.learning.conversations.transcript_files import folders_named
from memtool.notes.links import find_links
from memtool.notes.names import slug

_INDEX = "memory.md"
_TYPES = ("user", "feedback", "project", "reference")
_IN_MEMORY = re.compile(r"(?:(?:\.claude/)?projects/)?(?:([^/]+)/)?memory/(.+\.md)", re.IGNORECASE)
_PROJECT = re.compile(r"(?:[A-Za-z]-)?-")  # a path whose punctuation has become dashes
_LONGEST_NAME = 200  # a longer one is cut, and ends in a hash
_POINTER = re.compile(r"[\s*+|-]*(?:\[[^\]]*\]\([^)]*\.md\)|[`*\[]*[\w./-]+\.md\b)")


def is_claude_code(origin: Origin) -> bool:
    names = [name for name in origin.members if name.lower().endswith(".md")]
    inside = [found for name in names if (found := _IN_MEMORY.fullmatch(name))]
    if any(_PROJECT.match(found[1] or origin.name) for found in inside) or (
        inside and len(inside) == len(names)
    ):
        return True
    return not inside and (
        (origin.name == "memory" and any(_marks_memory_folder(origin, name) for name in names))
        or any(
            row.text("name") and row.text("description") and _type(row) in _TYPES
            for row, _ in markdown.samples(origin)
        )
    )


def _marks_memory_folder(origin: Origin, name: str) -> bool:
    return name.lower() == _INDEX or bool(_PROJECT.match(_enclosing(origin, name)))


def read_claude_code(origin: Origin) -> Iterator[Page | Copy | Skip | LeftOut]:
    names = markdown.files(origin)
    inside = [name for name in names if _IN_MEMORY.fullmatch(name)]
    convert = partial(_page, origin, cache(partial(_project, origin)))
    return markdown.pages(origin, convert, inside or names)


def _type(row: Row) -> str:
    return (row.word("type") or row.inner("metadata").word("type")).lower()


def _page(
    origin: Origin, project_named: Callable[[str], Project], row: Row, text: str
) -> Iterator[Page | Skip | LeftOut]:
    name = row.place.file
    found = _IN_MEMORY.fullmatch(name)
    folder, file = (found[1], found[2]) if found else ("", name)
    if file.lower() == _INDEX:
        yield from _check_index(origin, name, text)
        if not any(_says_something(line) for line in text.split("\n")):
            yield LeftOut("file", "only an index of the other memories")
            return
    fields = {"title": row.word("name"), "type": _type(row), "memory": True}
    path, source = posixpath.join(slug(folder[-80:]) if folder else "", file), f"claude-code:{file}"
    page = Page(row.place, source, path, text, fields, [row.word("name")])
    if _PROJECT.match(folder := folder or _enclosing(origin, name)):
        project = project_named(folder)
        page = replace(page, source=f"claude-code:{project.name}/{file}", project=project, bare_source=source)
    yield page


def _enclosing(origin: Origin, name: str) -> str:
    """The name of the folder that holds `memory`, when the source is that folder or lies in it."""
    path = origin.members[name].path
    above = Path(os.path.realpath(path)).parents if path else ()
    return next((folder.parent.name for folder in above if folder.name == "memory"), origin.name)


def _project(origin: Origin, name: str) -> Project:
    """A name fits several paths, so transcripts are asked first. They expire, and then the disk is."""
    fitting = {folder for folder in _worked_in(origin, name) if _is_named(folder, name)}
    if not fitting:
        drive = Path(f"{name[0]}:/" if name[0] != "-" else "/")
        fitting = {folder for folder in folders_named(name, drive) if _is_named(folder, name)}
    here = [str(folder) for folder in fitting if folder.is_absolute() and os.path.isdir(folder)]
    return Project(slug(name[-80:]), here[0] if len(fitting) == 1 and here else "")


def _worked_in(origin: Origin, project: str) -> Iterator[Path]:
    """The folders in which some of the project's conversations began, and those above them."""
    inside = [
        name for name in origin.named(".jsonl") if (name.split("/")[-2:-1] or [origin.name]) == [project]
    ]
    for name in inside[:10]:
        with suppress(ValueError):
            if found := re.search(r'"cwd":\s*("(?:[^"\\]|\\.)*")', origin.head(name)):
                yield (folder := Path(json.loads(found[1])))
                yield from folder.parents


def _is_named(folder: Path, name: str) -> bool:
    return re.sub("[^A-Za-z0-9]", "-", str(folder))[:_LONGEST_NAME].lower() == name[:_LONGEST_NAME].lower()


def _says_something(line: str) -> bool:
    """The index lists the other files, but may hold memories of its own."""
    return bool(re.search(r"\w", line)) and not line.startswith("#") and not _POINTER.match(line)


def _check_index(origin: Origin, name: str, text: str) -> Iterator[Skip]:
    for found in find_links(text):
        target = posixpath.normpath(posixpath.join(posixpath.dirname(name), found.link.target))
        if found.link.markdown and found.link.target and target not in origin.members and not origin.is_file:
            reason = f"it lists {found.link.target!r}, which is missing or outside the folder"
            yield Skip(name, found.link.line, reason)
