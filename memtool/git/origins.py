"""Notes that memtool saved before it wrote `memory: true`. The trailers of its commits tell which."""

import json
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from memtool import files
from memtool.errors import MemtoolError
from memtool.notes.note import Origin

if TYPE_CHECKING:
    from memtool.git.log import Event
    from memtool.git.repository import Repository

_SAVING = ("remember", "apply", "refine", "extract", "import")
_LIBRARY_IMPORTS = ("(markdown): ", "(memtool): ", "(chatgpt): ", "(basic-memory): ")


class Origins:
    """A cache of those notes. Git is asked only when a note is new here, and only about new commits."""

    def __init__(self, file: Path) -> None:
        self._file = file
        self._head, self._stamp = "", 0
        self._asked: set[str] = set()
        self.saved: dict[str, Origin] = {}
        with suppress(OSError, ValueError, TypeError, KeyError, AttributeError):
            stored: dict[str, Any] = json.loads(file.read_bytes())
            self.saved = {path: Origin(*origin) for path, origin in stored["saved"].items()}
            self._head, self._stamp, self._asked = stored["head"], stored["stamp"], set(stored["asked"])

    def knows(self, root: Path, paths: Collection[str]) -> bool:
        """Whether the cache covers these notes.

        A note that has gone may have been renamed by hand, which only a later commit will show.
        """
        is_waiting = bool(self.saved.keys() - set(paths)) and self._stamp != _stamp(root)
        return self._asked.issuperset(paths) and not is_waiting

    def learn(self, repository: "Repository", paths: Collection[str]) -> None:
        with suppress(MemtoolError, OSError):
            if not repository.unmanaged() and (head := repository.resolve("HEAD")) and head != self._head:
                self._read_log(repository, head)
            self._asked.update(paths)
            self._stamp = _stamp(repository.root)
            saved = {path: [origin.actor, origin.title] for path, origin in self.saved.items()}
            stored = {"head": self._head, "stamp": self._stamp, "asked": sorted(self._asked), "saved": saved}
            files.write_json(self._file, stored)

    def _read_log(self, repository: "Repository", head: str) -> None:
        from memtool.git import commits, log

        since = [f"^{self._head}"] if self._head and repository.resolve(self._head) else []
        chosen = ("--diff-filter=ADR", head, *(since or [f"--grep=^{commits.OPERATION}: "]))
        events = log.read(repository, *chosen, *repository.pathspecs())
        titles = _derived_titles(repository, events)
        for event in reversed(events):
            for change in event.changes:
                if change.action == "added" and _saves_memories(event):
                    self.saved[change.path] = Origin(event.actor, titles.get((event.commit, change.path), ""))
                elif change.action == "added" and event.operation not in ("undo", "restore"):
                    self.saved.pop(change.path, None)
                elif change.previous in self.saved:
                    self.saved[change.path] = self.saved.pop(change.previous)
        self._head = head


def _stamp(root: Path) -> int:
    """A number that changes with every commit, and is known without running git."""
    with suppress(OSError):
        return (root / ".git" / "index").stat().st_mtime_ns
    return 0


def _derived_titles(repository: "Repository", events: "list[Event]") -> dict[tuple[str, str], str]:
    """By commit and path, the titles that `remember` took from the text."""
    from memtool.notes.parse import parse_note
    from memtool.notes.titles import current_title

    names = {
        f"{event.commit}:{repository.prefix}{change.path}": (event.commit, change.path)
        for event in events
        for change in event.changes
        if event.operation == "remember" and change.path.endswith(".md")
    }
    found = {}
    for name, data in repository.read_blobs(names).items():
        parsed = parse_note(names[name][1], data)
        if (
            (title := parsed.note.text("title"))
            and parsed.body.strip()
            and current_title(title, parsed.body) == title
        ):
            found[names[name]] = title
    return found


def _saves_memories(event: "Event") -> bool:
    is_library = event.operation == "import" and any(name in event.message for name in _LIBRARY_IMPORTS)
    return event.operation in _SAVING and not is_library
