"""Hiding from agents the files that the user has excluded in Obsidian."""

import os
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from memtool import files, locations, policy, settings, write
from memtool.locations import OBSIDIAN_SETTINGS
from memtool.workspace import Workspace
from memtool.write import Change

_LITERAL = re.compile(r"(\^?)((?:[^\\^$.*+?()\[\]{}|]|\\\W)+)(\$?)")


def make_private(ws: Workspace) -> None:
    """Add Obsidian's excluded files to the `private` setting. The caller holds the lock."""
    entries = policy.excluded_in_obsidian(ws.root)
    if not (wanted := [pattern for entry in entries for pattern in _patterns(ws, entry)]):
        return
    known = settings.load(ws.root, ws.reporter).private  # a sync may have changed it
    if new := [pattern for pattern in dict.fromkeys(wanted) if pattern not in known]:
        before = files.read_if_present(ws.root / locations.VAULT_FILE)
        after = settings.edited(before, ws.root, "private", [*known, *new])
        change = Change(locations.VAULT_FILE, before, after)
        message = "Make Obsidian's excluded files private"
        write.save(ws, [change], operation="config", message=message, automatic=True)
        ws.settings = replace(ws.settings, private=(*known, *new))
        ws.reporter.notice("what Obsidian excludes is now hidden from agents; see `memtool config private`")


def _patterns(ws: Workspace, entry: str) -> list[str]:
    """One of Obsidian's entries in .gitignore's syntax.

    An entry is the start of a path, or a regular expression between slashes, in any letter case. An
    expression that has no such form gives what it matches today.
    """
    if len(entry) < 3 or not entry[0] == entry[-1] == "/":
        return [_pattern(entry.lstrip("/"), at_start=True, at_end=False)]
    literals = [_LITERAL.fullmatch(choice) for choice in entry[1:-1].split("|")]
    if all(literals):
        return [
            _pattern(re.sub(r"\\(.)", r"\1", found[2]), at_start=bool(found[1]), at_end=bool(found[3]))
            for found in literals
            if found
        ]
    try:
        expression = re.compile(re.sub(r"\(\?<(?=\w)", "(?P<", entry[1:-1]), re.IGNORECASE)
    except re.error as error:
        ws.reporter.notice(
            f"{OBSIDIAN_SETTINGS}: {entry} cannot be read ({error}); add those notes to `private`"
        )
        return []
    return [_pattern(path, at_start=True, at_end=True) for path in _matching(ws.root, expression)]


def _pattern(text: str, *, at_start: bool, at_end: bool) -> str:
    start = "/" if at_start else "**" if text.startswith("/") else "**/*" if "/" in text[:-1] else "*"
    end = "" if at_end or text.endswith("/") else "*"
    return start + re.sub(r"[\\*?\[\]]", r"\\\g<0>", text) + end


def _matching(root: Path, expression: re.Pattern[str]) -> Iterator[str]:
    """Matching notes, or their folder where any note in it would match."""
    for folder, subfolders, names in os.walk(root):
        start = "" if folder == str(root) else f"{Path(folder).relative_to(root).as_posix()}/"
        notes = sorted(start + name for name in names if name.lower().endswith(".md"))
        if start and all(map(expression.search, [start, f"{start}_", *notes])):
            subfolders.clear()
            yield start
        else:
            subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
            yield from filter(expression.search, notes)
