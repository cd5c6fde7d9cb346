"""The texts of indexed notes, read from their files for comparing, merging and editing."""

import re

from memtool import files, policy
from memtool.notes import header
from memtool.notes.note import Note
from memtool.notes.parse import parse_file
from memtool.notes.wording import Wording
from memtool.text import read_text, short_hash
from memtool.workspace import Workspace

_TITLE = re.compile(r"\s*# (.*)")


class NoteTexts:
    """Reads each file once, for a command that looks at the texts of many notes."""

    def __init__(self, ws: Workspace) -> None:
        self._ws = ws
        self._data: dict[str, bytes] = {}
        self._entries: dict[str, str] = {}
        self._wordings: dict[str, Wording] = {}

    def data(self, note: Note) -> bytes:
        """The bytes of the note's file; empty if it has just been deleted."""
        if note.path not in self._data:
            self._data[note.path] = (
                files.read_if_present(self._ws.file(note.path) if note.team else self._ws.root / note.path)
                or b""
            )
        return self._data[note.path]

    def is_all_visible(self, note: Note) -> bool:
        """Whether the caller may read every word, and so may be told how it differs from another note."""
        if not policy.is_agent(self._ws):
            return True
        seen = policy.visible(self._ws, note.path, self.data(note))
        return seen is not None and seen.content == read_text(self.data(note))

    def body(self, note: Note) -> str:
        if not note.is_entry:
            return header.split(read_text(self.data(note))).body.strip("\n").rstrip()
        if note.id not in self._entries:
            self._entries |= {item.note.id: item.body for item in parse_file(note.path, self.data(note))[0]}
        return self._entries.get(note.id, "")

    def title_and_text(self, note: Note) -> tuple[str, str]:
        """The title that was written (a file name is none), and the body without it."""
        body = self.body(note)
        if heading := _TITLE.match(body):
            return f"{note.text('title')}\n{heading[1]}".strip(), body[heading.end() :]
        return note.text("title"), body

    def wording(self, note: Note) -> Wording:
        if note.id not in self._wordings:
            title, text = self.title_and_text(note)
            self._wordings[note.id] = Wording(text, title)
        return self._wordings[note.id]

    def mark(self, note: Note) -> str:
        """A short name for this note with this text, the same on every machine."""
        said = " ".join([note.title, *note.values("supersedes"), *self.body(note).split()])
        return name_mark(note) + short_hash(said, 3)


def name_mark(note: Note) -> str:
    """The start of `NoteTexts.mark`, which depends on the id alone."""
    return short_hash(note.id, 2)
