"""`refine`: journal entries become notes, in their own words."""

import posixpath
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from memtool import policy, write
from memtool.errors import MemtoolError, UsageError
from memtool.index.snapshot import Snapshot
from memtool.notes import titles
from memtool.notes.edits import compose
from memtool.notes.names import Files, slug
from memtool.notes.note import JOURNAL, Note, note_id
from memtool.operations import journal, lookup
from memtool.operations.new_paths import NewPaths
from memtool.operations.texts import NoteTexts
from memtool.recall.filters import Filters, select
from memtool.workspace import PERSON, Workspace
from memtool.write import Change

EXPERIENCE = "experience"
_TYPES = {"knowledge": ("note",), EXPERIENCE: (EXPERIENCE,), "both": ("note", EXPERIENCE)}


@dataclass(frozen=True)
class Promotion:
    entry: str
    id: str  # of the new note
    path: str
    type: str
    title: str
    text: str


@dataclass(frozen=True)
class Refined:
    notes: tuple[Promotion, ...]
    applied: bool
    commit: str | None


def refine(
    ws: Workspace,
    *ids: str,
    apply: bool = False,
    scope: str | None = None,
    skill: str | None = None,
    since: str | None = None,
) -> Refined:
    """The notes that these entries or journals would become, or all raw entries; `apply` writes them."""
    if apply and ws.actor != PERSON:
        raise MemtoolError("refining marks entries as reviewed, which only a person can do")
    with write.lock(ws):
        entries = _chosen_entries(ws, ids, {"scope": scope, "skill": skill, "since": since})
        snapshot, texts = ws.snapshot(), NoteTexts(ws)
        made = list(_promotions(ws, snapshot, texts, entries))
        files = Files([*snapshot.paths, *(promotion.path for _, promotion in made)])
        private = {path for path in {entry.path for entry in entries} if policy.is_private(ws, path)}
        planned = [
            Change(new.path, None, _note(files, entry, new, private=entry.private or entry.path in private))
            for entry, new in made
        ]
        receipt = write.save(
            ws,
            planned + _marked(ws, files, texts, made),
            operation="refine",
            message=f"Refine {entries[0].id if len(entries) == 1 else f'{len(entries)} journal entries'}",
            dry_run=not apply,
        )
    return Refined(tuple(promotion for _, promotion in made), apply, receipt.commit)


def _chosen_entries(ws: Workspace, names: Sequence[str], filters: Filters) -> list[Note]:
    """An entry that was captured, or is reviewed already, is promoted only when it is named."""
    entries = [note for note in select(ws, {**filters, "type": JOURNAL}) if note.is_entry]
    raw = [entry for entry in entries if not entry.text("reviewed") and not entry.text("captured")]
    chosen = {} if names else {entry.id: entry for entry in raw}
    for note in map(ws.snapshot().find, names):
        if note.is_entry and note.text("refined"):
            raise MemtoolError(f"{note.id} is refined already, as {note.text('refined')}")
        if not note.is_entry and note.type != JOURNAL:
            raise UsageError(f"{note.id} is not a journal, or an entry of one")
        found = [note] if note.is_entry else [entry for entry in raw if entry.path == note.path]
        chosen |= {entry.id: entry for entry in found}
    return list(chosen.values())


def _promotions(
    ws: Workspace, snapshot: Snapshot, texts: NoteTexts, entries: Sequence[Note]
) -> Iterator[tuple[Note, Promotion]]:
    paths = NewPaths(ws.root, snapshot)
    for entry in entries:
        text, scope, skill = texts.body(entry), posixpath.dirname(entry.scope), entry.text("skill")
        title = entry.title if any(map(str.isalpha, entry.title)) else ""
        if not (text or title):
            continue
        if title in ("", journal.first_words(text)):
            title = titles.title_from(text)
        for kind in _TYPES.get(entry.text("kind").lower(), _TYPES["knowledge"]):
            below = [EXPERIENCE, *([slug(skill)] if skill else [])] if kind == EXPERIENCE else []
            path = paths.take(posixpath.join(scope, *below), titles.for_file_name(title))
            yield entry, Promotion(entry.id, note_id(path), path, kind, title, text)


def _note(files: Files, entry: Note, promotion: Promotion, *, private: bool) -> bytes:
    heading = journal.anchor_of(entry).replace("-", " ")  # a link matches a heading by its words
    place = f"#{heading}" if titles.for_file_name(entry.title) == entry.title else ""
    is_derived = promotion.title == titles.title_from(promotion.text)
    fields = {
        **(titles.derived_keys(promotion.title) if is_derived else {"title": promotion.title}),
        "type": promotion.type,
        "tags": entry.tags,
        "created": entry.created,
        "memory": True,
        "private": private or None,
        "skill": entry.text("skill"),
        "source": f"{lookup.wikilink(files, entry.path)[:-2]}{place}]]",
    }
    return compose(fields, promotion.text)


def _marked(
    ws: Workspace, files: Files, texts: NoteTexts, made: Sequence[tuple[Note, Promotion]]
) -> list[Change]:
    """The journals, with each entry marked as reviewed and linked to the notes made from it."""
    marks: dict[str, dict[str, dict[str, str]]] = {}
    before = {}
    for entry, promotion in made:
        before[entry.path] = texts.data(entry)
        new = {"reviewed": ws.clock().date().isoformat(), "refined": ""}
        fields = marks.setdefault(entry.path, {}).setdefault(journal.anchor_of(entry), new)
        fields["refined"] += f" {lookup.wikilink(files, promotion.path)}"
    return [
        Change(path, before[path], journal.edit_entries(before[path], path, marks[path])) for path in marks
    ]
