"""The policy, applied to what git and the disk report: paths, past names and commit subjects.

The index knows only the notes that exist now. Reports of history and backup also name attachments, deleted
notes, and the names that a note had before it was made private.
"""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import fields, is_dataclass, replace
from functools import cache, cached_property
from typing import Any, TypeVar

from memtool import credentials, policy
from memtool.git import log
from memtool.git.log import Event, FileChange
from memtool.index.scan import is_note
from memtool.notes import hidden
from memtool.notes.names import fold, stem
from memtool.notes.note import note_id
from memtool.workspace import Workspace

MASK = "(private)"
_LONGEST_PATH = 250
Report = TypeVar("Report")


def masked(ws: Workspace, report: Report) -> Report:
    """A report or a message without the paths of private files, if an agent asked. It needs no index."""
    if not policy.is_agent(ws):
        return report
    texts: set[str] = set()

    def collect(text: str) -> str:
        texts.add(text)
        return text

    _map_strings(report, collect)
    private = sorted(_private_paths_in(ws, texts), key=len, reverse=True)

    @cache
    def mask(text: str) -> str:
        for path in private:
            text = text.replace(path, MASK)
        return credentials.redact(text)

    result: Report = _map_strings(report, mask)
    return result


class HiddenPaths:
    """The paths that an agent is not told of. A past name is hidden if the note that left it now is."""

    def __init__(self, ws: Workspace) -> None:
        self._ws = ws

    def among(self, paths: Iterable[str]) -> set[str]:
        if not policy.is_agent(self._ws):
            return set()
        paths = list(paths)
        return policy.private_paths(self._ws, paths) | self._hidden_ever.intersection(paths)

    def screened(self, event: Event) -> Event | None:
        """A commit as the caller may know of it. None if it changed only what is hidden."""
        if not policy.is_agent(self._ws):
            return event
        unseen = self.among(
            path for change in event.changes for path in (change.path, change.previous) if path
        )
        changes = tuple(
            replace(change, action="added", previous=None) if change.previous in unseen else change
            for change in event.changes
            if change.path not in unseen
        )
        if event.changes and not changes:
            return None
        gives_away = unseen or self._is_named_in(event.message)
        message = MASK if gives_away else credentials.redact(hidden.strip(event.message))
        return replace(event, message=message, changes=changes)

    def _is_named_in(self, subject: str) -> bool:
        subject = fold(subject)
        found = (name for name in self._names if name in subject)
        return any(re.search(rf"(?<![\w-]){re.escape(name)}(?![\w-])", subject) for name in found)

    @cached_property
    def _names(self) -> set[str]:
        whole = self._ws.snapshot(whole=True)
        titles = {fold(note.title) for path in self._hidden_now if (note := whole.get(note_id(path)))}
        return ({stem(path) for path in self._hidden_ever} | titles) - {""}

    @cached_property
    def _hidden_now(self) -> set[str]:
        with self._ws.one_scan():
            whole, seen = self._ws.snapshot(whole=True), self._ws.snapshot()
        return {path for path in whole.paths if seen.row(note_id(path)) is None}

    @cached_property
    def _hidden_ever(self) -> set[str]:
        ws, repository = self._ws, self._ws.repository
        if not repository.head():
            return self._hidden_now
        history = log.path_changes(repository)
        changes = [change for together in history.values() for change in together]
        known = {change.path for change in changes}
        unindexed = {path for path in known - set(ws.snapshot(whole=True).paths) if is_note(path)}
        found = self._hidden_now | policy.private_paths(ws, list(known))
        found |= {path for path in unindexed if os.path.lexists(ws.root / path)}  # ignored, or unreadable
        deleted = {change.path for change in changes if change.action == "deleted" and is_note(change.path)}
        # A note whose deletion is not committed may have been moved to a hidden path that git does not know.
        if self._hidden_now - known:
            found |= unindexed - deleted - {change.previous for change in changes}
        versions = _last_versions(ws, (unindexed | deleted) - found, history)
        found |= {path for path, data in versions if not policy.may_open(ws, path, data)}
        sources: dict[str, set[str]] = defaultdict(set)
        for together in history.values():  # a move that git cannot recognise is a deletion and an addition
            lost = {change.path for change in together if change.action == "deleted"}
            for change in together:
                if change.action != "deleted":
                    sources[change.path] |= {change.previous} if change.previous else lost
        waiting = list(found)
        while waiting:
            earlier = sources[waiting.pop()] - found
            found |= earlier
            waiting += earlier
        return found


def _private_paths_in(ws: Workspace, texts: set[str]) -> set[str]:
    """Of the texts that are paths, and of the paths within the others, those that are private."""
    whole = {text for text in texts if re.fullmatch(r"[^\0\n/:][^\0\n:]*(?:/|\.\w+)", text)}
    within = {part for text in texts for part in _possible_paths(text) if os.path.lexists(ws.root / part)}
    found = policy.private_paths(ws, list(whole | within))
    notes = {path for path in (whole | within) - found if is_note(path)}
    present = {path for path in notes if os.path.isfile(ws.root / path)}
    found |= {
        path for path in present if not os.access(ws.root / path, os.R_OK) or policy.is_private(ws, path)
    }
    if (gone := notes - present) and ws.repository.head():
        versions = _last_versions(ws, gone, log.path_changes(ws.repository))
        found |= {path for path, data in versions if policy.is_private(ws, path, data)}
    return found


def _last_versions(
    ws: Workspace, paths: set[str], history: dict[str, list[FileChange]]
) -> list[tuple[str, bytes]]:
    """What these notes held at HEAD, and before each commit of `history` that deleted or moved one."""
    places = [("HEAD", path) for path in paths]
    for commit, changes in history.items():
        places += [(f"{commit}^", c.vacated) for c in changes if c.vacated and c.vacated in paths]
    names = {f"{revision}:{ws.repository.prefix}{path}": path for revision, path in places}
    return [(names[name], data) for name, data in ws.repository.read_blobs(names).items()]


def _possible_paths(text: str) -> Iterator[str]:
    """A name may hold spaces, so each word before an extension may be where it starts."""
    for end in re.finditer(r"\.\w+", text):
        before = text[max(end.start() - _LONGEST_PATH, 0) : end.end()]
        for start in re.finditer(r"(?:^|(?<=[\s'\"`(]))[^\s/]", before):
            yield before[start.start() :]


def _map_strings(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, str):
        return change(value)
    if isinstance(value, list | tuple):
        return type(value)(_map_strings(item, change) for item in value)
    if is_dataclass(value) and not isinstance(value, type):
        return replace(value, **{f.name: _map_strings(getattr(value, f.name), change) for f in fields(value)})
    return value
