"""`extract`: from a transcript, a document or the journal to proposed memories."""

import math
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

from memtool import credentials, files, policy
from memtool.errors import MemtoolError, ModelError, NotFoundError, UsageError
from memtool.learning.conversations import transcript_files, transcripts
from memtool.learning.conversations.transcripts import Turn, spoken
from memtool.learning.extraction import text_prompt, wording
from memtool.learning.extraction.distiller import Distiller, Volume
from memtool.learning.extraction.models import chosen, model_for, request_size
from memtool.learning.proposals import Candidate, Proposal, queue
from memtool.notes import hidden, likeness
from memtool.notes.dates import parse_moment
from memtool.notes.names import clean_scope
from memtool.notes.note import JOURNAL, Note, note_id
from memtool.notes.parse import parse_file, parse_note
from memtool.recall.filters import select
from memtool.text import is_binary, plain, read_text, sha256_hash
from memtool.workspace import Workspace

_LARGEST = 200 * 2**20  # a transcript is mostly tool output
_LARGEST_TEXT = 10 * 2**20
_DONE = "extracted"


@dataclass(frozen=True)
class Extraction:
    source: str
    method: str  # the model's name, "patterns", or both when the model failed part of the way
    proposals: tuple[Proposal, ...]
    known: int  # how many more were left out, since the vault has or has rejected them
    dry_run: bool
    volume: Volume | None = None  # with `conversations`


@dataclass(frozen=True)
class _Material:
    turns: Sequence[Turn]  # a document is one turn, whose role is "writer"
    source: str
    scope: str | None = None
    origin: str = ""
    mark: str = ""  # of a journal entry, to remember that it has been read
    agent: str = ""  # whose conversation it is, where that is known
    private: bool = False  # no model may read it, and what comes of it is private too


def extract(
    ws: Workspace,
    source: str | os.PathLike[str] | None = None,
    *,
    text: str | None = None,
    conversations: bool = False,
    since: str | datetime | None = None,
    scope: str | None = None,
    patterns: bool = False,
    dry_run: bool = False,
) -> Extraction:
    """Queue memories from a transcript or document, from `text`, or else from new journal entries.

    `patterns` leaves the configured model out. `conversations` reads agents' past conversations instead, from
    `since` on: what it proposes waits on this machine, and its dry run only measures what would be sent.
    """
    if (source is not None) + (text is not None) + conversations > 1:
        raise UsageError("extract from one of a file, a text and the conversations, not both")
    if since and not conversations:
        raise UsageError("--since goes with --conversations")
    scope = scope and clean_scope(scope)
    if conversations:
        distiller = Distiller(ws, scope=scope, patterns=patterns, dry_run=dry_run)
        start = parse_moment(since, ws.clock()).timestamp() if since else -math.inf
        distiller.run(transcript_files.find_all(), since=start)
        done = _outcome("conversations", distiller.methods, distiller.proposals, dry_run)
        return replace(done, volume=distiller.volume)
    if text is not None:
        name, materials = "text", [_Material(_turns(ws, plain(text).removeprefix("\ufeff"), "the text"), "")]
    elif source is not None:
        name, materials = os.fspath(source), _from_file(ws, os.fspath(source))
    else:
        name, materials = JOURNAL, _new_entries(ws)
    reader = _Reader(ws, use_model=bool(ws.settings.extract_model) and not patterns and not ws.offline)
    candidates: list[Candidate] = []
    private = {path for path in {each.origin for each in materials} if path and policy.is_private(ws, path)}
    materials = [replace(each, private=True) if each.origin in private else each for each in materials]
    models = [(material, reader.model_for(material)) for material in materials]
    chunks = [
        (material, model, chunk)
        for material, model in models
        for chunk in _chunks(material.turns, request_size(model))
    ]
    for number, (material, model, chunk) in enumerate(chunks, 1):
        place = material.scope if scope is None else scope
        for candidate in reader.read(chunk, model):
            found = replace(candidate, source=material.source, origin=material.origin)
            candidates.append(replace(found, scope=place, private=material.private))
        ws.reporter.progress("Extracting", number, len(chunks))
    results = queue(ws, candidates, "extract", dry_run=dry_run) if candidates else []
    if not dry_run and len(results) == len(candidates):
        _mark_done(ws, {material.mark for material in materials if material.mark})
    return _outcome(name, reader.methods, results, dry_run)


def _outcome(name: str, methods: Iterable[str], results: Sequence[Proposal], dry_run: bool) -> Extraction:
    new = tuple(result for result in results if result.status != "known")
    method = " and ".join(methods) or "patterns"
    return Extraction(name, method, new, len(results) - len(new), dry_run)


class _Reader:
    """The model until it fails; patterns from then on, and wherever it talks nonsense."""

    def __init__(self, ws: Workspace, *, use_model: bool) -> None:
        self._ws, self._use_model = ws, use_model
        self._warned: set[str] = set()
        self.methods: dict[str, None] = {}

    def model_for(self, material: _Material) -> str:
        """Empty for patterns. What one agent wrote goes to another's command only if the user chose that."""
        settings = self._ws.settings
        if not self._use_model or material.private:
            return ""
        writer = material.agent if chosen(settings.extract_model) else ""
        if not (model := model_for(settings, writer)):
            self._warn(f"extracting with patterns from what {writer} wrote; extract.also_from would send it")
        return model

    def read(self, chunk: Sequence[Turn], model: str) -> list[Candidate]:
        if self._use_model and model and (found := self._ask(chunk, model)) is not None:
            self.methods[model] = None
            return found
        self.methods["patterns"] = None
        return [candidate for turn in chunk for candidate in wording.find(turn.text, turn.role)]

    def _ask(self, chunk: Sequence[Turn], model: str) -> list[Candidate] | None:
        text = "\n\n".join(t.text if t.role == "writer" else f"{t.role.title()}: {t.text}" for t in chunk)
        try:
            found = text_prompt.ask(self._ws, model, text)
        except ModelError as error:
            self._use_model = False
            self._warn(f"extracting with patterns instead: {error}")
            return None
        if found is None:
            self._warn(f"extracting with patterns where {model} gives no usable answer")
        return found

    def _warn(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            self._ws.reporter.notice(message)


def _chunks(turns: Sequence[Turn], most: int) -> Iterator[list[Turn]]:
    """Whole turns while they fit, without credentials or hidden spans. A longer one is cut into pieces."""
    chunk: list[Turn] = []
    size = 0
    for turn in turns:
        for piece in transcripts.pieces(credentials.redact(hidden.strip(turn.text)), most):
            if chunk and size + len(piece) > most:
                yield chunk
                chunk, size = [], 0
            chunk.append(Turn(turn.role, piece))
            size += len(piece)
    if any(len(likeness.terms(turn.text)) > 1 for turn in chunk):
        yield chunk


def _from_file(ws: Workspace, name: str) -> list[_Material]:
    """A file anywhere, or else a note of the vault by any of its names."""
    file = Path(os.path.realpath((ws.cwd or Path()) / os.path.expanduser(name)))
    entry = None
    if not os.path.exists(file):
        try:
            note = ws.snapshot().find(name)
        except NotFoundError as error:
            raise NotFoundError(f"there is no file {name!r}, and {error}") from None
        file, entry = files.inside(ws.root, note.path), note.id if note.is_entry else None
    if not file.is_file():
        raise UsageError(f"{name} is not a file; name one transcript or document")
    if file.stat().st_size > _LARGEST:
        raise MemtoolError(f"{name}: over the limit of 200 MB; split it")
    data = file.read_bytes()
    path = file.relative_to(ws.root).as_posix() if file.is_relative_to(ws.root) else ""
    if not path.lower().endswith(".md"):
        private = bool(path and policy.private_paths(ws, [path]))
        if private and policy.is_agent(ws):
            raise NotFoundError(f"there is no file or note {name!r}")
        turns, agent = _turns(ws, read_text(data), name), transcript_files.written_by(file)
        return [_Material(turns, file.name, agent=agent, private=private)]
    if policy.is_agent(ws):
        if (seen := policy.visible(ws, path, data)) is None:
            raise NotFoundError(f"there is no file or note {name!r}")
        data = seen.content.encode()
    if entries := [item for item in parse_file(path, data)[0] if item.note.is_entry]:
        return [_entry(item.note, item.body) for item in entries if entry in (None, item.note.id)]
    return [
        _Material(_turns(ws, read_text(data), name), f"[[{note_id(path)}]]", path.rpartition("/")[0], path)
    ]


def _turns(ws: Workspace, text: str, name: str) -> list[Turn]:
    if is_binary(text):
        raise MemtoolError(f"{name}: not a text file; save it as text or Markdown first")
    if (turns := transcripts.parse(text, name, ws.reporter)) is not None:
        return turns
    if len(text) > _LARGEST_TEXT:
        raise MemtoolError(f"{name}: a document may hold at most 10 MB; split it")
    return [Turn("writer", spoken(parse_note("document.md", text.encode()).body))]


def _entry(note: Note, text: str) -> _Material:
    scope = note.scope.rpartition("/")[0]  # above journal/
    mark = sha256_hash(f"{note.id}\0{text}", 16)
    said, *answer = re.split(r"(?m)^Outcome: ", spoken(text), maxsplit=1)  # as the stop hook writes a turn
    turns = [Turn("user" if answer else "writer", said.removeprefix("Asked: "))]
    turns += [Turn("assistant", reply) for reply in answer]
    return _Material(turns, f"[[{note.id}]]", scope, note.path, mark, note.text("captured"), note.private)


def _new_entries(ws: Workspace) -> list[_Material]:
    """Those that this machine has not read in their present form, so no model is asked twice."""
    snapshot, done = ws.snapshot(), _done(ws)
    entries = [_entry(note, snapshot.text(note)) for note in select(ws, {"type": JOURNAL}) if note.is_entry]
    return [entry for entry in entries if entry.mark not in done]


def _done(ws: Workspace) -> set[str]:
    return set(read_text(files.read_if_present(ws.state / _DONE) or b"").split())


def _mark_done(ws: Workspace, marks: set[str]) -> None:
    if marks:
        with files.locked(ws.state / f"{_DONE}.lock", 10):
            files.write_atomically(ws.state / _DONE, "\n".join(sorted(_done(ws) | marks)).encode(), 0o600)
