"""Keeping the names of private notes out of what an agent is told about backup."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from memtool import policy
from memtool.history import copies
from memtool.history.process import GitError
from memtool.history.screening import Held
from memtool.workspace import Workspace

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

HIDDEN = "(a private note)"
_PATH_FIELDS = ("committed", "uncommitted", "received", "clashes", "paths")
_HELD_FIELDS = ("held", "left_out")
_TEXT_FIELDS = ("blocked", "error")

Report = TypeVar("Report", bound="DataclassInstance")


def for_caller(ws: Workspace, report: Report) -> Report:
    """A result as this caller may see it. Private notes are still counted."""
    if not policy.is_agent(ws):
        return report
    values: dict[str, Any] = {field.name: getattr(report, field.name) for field in fields(report)}
    paths = [path for name in _PATH_FIELDS for path in values.get(name, ())]
    paths += [entry.path for name in _HELD_FIELDS for entry in values.get(name, ())]
    private = _private_among(ws, paths)
    for name, value in values.items():
        if name in _PATH_FIELDS:
            values[name] = tuple(HIDDEN if path in private else path for path in value)
        elif name in _HELD_FIELDS:
            hidden = "the user can see why with `memtool status`"
            values[name] = tuple(Held(HIDDEN, e.kind, hidden) if e.path in private else e for e in value)
        elif name in _TEXT_FIELDS and value:
            values[name] = without_names(ws, value)
    return replace(report, **values)


def without_names(ws: Workspace, message: str) -> str:
    """A message, such as one of git's, with no private note's path in it."""
    named = []
    for folder, subfolders, names in os.walk(ws.root):
        subfolders[:] = [name for name in subfolders if not name.startswith(".")]
        named += (Path(folder, name).relative_to(ws.root).as_posix() for name in names if name in message)
    for path in sorted(_private_among(ws, named), key=len, reverse=True):
        message = message.replace(path, HIDDEN).replace(os.path.basename(path), HIDDEN)
    return message


def _private_among(ws: Workspace, paths: Sequence[str]) -> set[str]:
    found = policy.private_paths(ws, paths)
    for path in set(paths) - found:
        clash = copies.original(path)
        if any(_says_private(ws, note) for note in (path, *(clash or ())[:1])):
            found.add(path)
    return found


def _says_private(ws: Workspace, path: str) -> bool:
    """A note that is gone is judged by its last committed text."""
    if not path.lower().endswith(".md"):
        return False
    with suppress(OSError, GitError):
        if os.path.lexists(ws.root / path):
            return policy.is_private(ws, path)
        repository = ws.repository
        commit = repository.text("rev-list", "-1", "--all", *repository.pathspecs([path]))
        versions = repository.read_blobs(f"{at}:{repository.prefix}{path}" for at in (commit, f"{commit}^"))
        return any(policy.is_private(ws, path, data) for data in versions.values())
    return True
