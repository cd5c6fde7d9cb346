"""`archive`, `forget`, `protect` and their reverses. What each does in each state is in notes/lifecycle."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Unpack

from memtool import write
from memtool.errors import MemtoolError, UsageError
from memtool.learning.rules import agents_md
from memtool.notes import lifecycle
from memtool.notes.note import Note, note_id, strings
from memtool.notes.parse import parse_file, parse_note
from memtool.operations import journal, lookup
from memtool.operations.create import superseding
from memtool.operations.texts import NoteTexts
from memtool.recall import usage
from memtool.recall.decay import Decay
from memtool.recall.filters import Filters, select
from memtool.workspace import Workspace
from memtool.write import Change

_LONGEST_AGE = 100_000  # days


@dataclass(frozen=True)
class Marked:
    ids: tuple[str, ...]
    unchanged: tuple[str, ...]  # those that were so already
    commit: str | None
    dry_run: bool


@dataclass(frozen=True)
class Kept:
    id: str
    reason: str


@dataclass(frozen=True)
class Forgotten:
    ids: tuple[str, ...]
    deleted: bool  # and not just archived
    kept: tuple[Kept, ...]
    dry_run: bool
    commit: str | None


def archive(ws: Workspace, *ids: str, dry_run: bool = False) -> Marked:
    """Keep notes or journal entries out of recall. They stay where they are, so links keep working."""
    return _mark(ws, "archive", ids, dry_run)


def unarchive(ws: Workspace, *ids: str, dry_run: bool = False) -> Marked:
    """Bring back notes that were archived, merged or superseded. A rule comes back to review."""
    return _mark(ws, "unarchive", ids, dry_run)


def protect(ws: Workspace, *ids: str, dry_run: bool = False) -> Marked:
    """Keep notes from decaying, merging and being archived."""
    return _mark(ws, "protect", ids, dry_run)


def unprotect(ws: Workspace, *ids: str, dry_run: bool = False) -> Marked:
    """Let notes decay, merge and be archived again."""
    return _mark(ws, "unprotect", ids, dry_run)


def forget(
    ws: Workspace,
    ids: str | Sequence[str] | None = None,
    *,
    delete: bool = False,
    older_than: float | None = None,
    dry_run: bool = False,
    **filters: Unpack[Filters],
) -> Forgotten:
    """Archive or delete the named notes, or those that pass the filters and are `older_than` days.

    A named note that cannot be forgotten is an error; one that a filter chose is passed over.
    """
    names = strings(ids)
    _check_choice(names, filters, older_than)
    with write.lock(ws), ws.one_scan():
        named = [lookup.locate(ws, name) for name in names]
        paths, kept = (named, []) if names else _chosen_by_filters(ws, filters, older_than)
        wanted = []
        for path in dict.fromkeys(paths):
            try:
                change = _forget_one(ws, path, delete)
            except MemtoolError as error:
                if names:
                    raise
                kept.append(Kept(note_id(path), str(error)))
                continue
            if change.before == change.after:
                kept.append(Kept(note_id(path), "it is forgotten already"))
            else:
                wanted.append(change)
        forgotten = tuple(note_id(change.path) for change in wanted)
        orphaned = _linking_to(ws, forgotten) if delete else []
        message = _message("delete" if delete else "archive", forgotten)
        receipt = write.save(ws, wanted, operation="forget", message=message, dry_run=dry_run)
    if not dry_run:
        agents_md.warn_of_stale_copies(ws, wanted)
    if orphaned:
        more = f" and {len(orphaned) - 5} more" if len(orphaned) > 5 else ""
        ws.reporter.notice(f"deleting breaks links in {', '.join(orphaned[:5])}{more}")
    return Forgotten(forgotten, delete, tuple(kept), dry_run, receipt.commit)


def _mark(ws: Workspace, action: str, names: Sequence[str], dry_run: bool) -> Marked:
    if not names:
        raise UsageError(f"name the notes to {action}")
    with write.lock(ws):
        texts = NoteTexts(ws)
        named = {note.id: note for note in (_find(ws, name) for name in names)}
        notes = [note for note in named.values() if _keys(action, note)]
        ids = tuple(note.id for note in notes)
        planned = plan(texts, notes, action)
        if action == "unarchive":
            planned += _kept_apart(ws, texts, notes)
        receipt = write.save(ws, planned, operation=action, message=_message(action, ids), dry_run=dry_run)
    if action == "archive" and not dry_run:
        agents_md.warn_of_stale_copies(ws, planned)
    if action == "unarchive":
        if not dry_run:
            usage.record(ws, ids)  # counts as a use, or the next `consolidate` would archive it again
        for note in notes:
            if lifecycle.next_state(note, action) == "pending":
                ws.reporter.notice(f"{note.id} goes back to review; `memtool rules approve` puts it in force")
    return Marked(ids, tuple(id for id in named if id not in ids), receipt.commit, dry_run)


def _message(action: str, ids: Sequence[str]) -> str:
    what = ids[0] if len(ids) == 1 else f"{len(ids)} notes"
    return f"{action.capitalize()} {what}"


def _find(ws: Workspace, name: str) -> Note:
    if path := lookup.exact_path(ws, name):
        parsed = parse_file(path, lookup.read(ws, path))[0]
        if parsed:
            return parsed[0].note
    return ws.snapshot().find(name)


def _keys(action: str, note: Note) -> dict[str, object]:
    """What an action sets, with None for what it removes. Empty if the note is so already."""
    if action == "protect":
        return {} if note.protected else {"protected": True}
    if action == "unprotect":
        return {"protected": None} if note.protected else {}
    return lifecycle.keys_for(note, action)


def plan(texts: NoteTexts, notes: Sequence[Note], action: str) -> list[Change]:
    """The changes that do an action, or a verb of the life cycle, to notes and journal entries."""
    by_path: dict[str, list[Note]] = {}
    for note in notes:
        by_path.setdefault(note.path, []).append(note)
    planned = []
    for path, group in by_path.items():
        before = after = texts.data(group[0])
        for whole in (note for note in group if not note.is_entry):
            after = lifecycle.with_keys(path, after, _keys(action, whole))
        if entries := [note for note in group if note.is_entry]:
            file = parse_note(path, after).note
            fields = {journal.anchor_of(entry): _fields(_keys(action, entry), file) for entry in entries}
            after = journal.edit_entries(after, path, fields)
        planned.append(Change(path, before, after))
    return planned


def _fields(keys: dict[str, object], file: Note) -> dict[str, str]:
    """Keys as the fields of an entry, which has its file's state unless it states its own."""
    fields = {key: "" if value is None else str(value).lower() for key, value in keys.items()}
    if fields.get("lifecycle") == "" and file.lifecycle != "active":
        fields["lifecycle"] = "active"
    return fields


def _kept_apart(ws: Workspace, texts: NoteTexts, notes: Sequence[Note]) -> list[Change]:
    """A note that is brought back from a merge is not to be merged with the same note again."""
    if not (merged := [note for note in notes if "merged_into" in note.fields]):
        return []
    from memtool.operations import pairs  # it loads numpy

    snapshot = ws.snapshot()
    return [
        change
        for note in merged
        for edge in snapshot.edges_from(note)
        if edge.key == "merged_into" and (keeper := snapshot.get(edge.target))
        for change in pairs.dismissal(ws, texts, note, keeper)
    ]


def _check_choice(names: Sequence[str], filters: Filters, older_than: float | None) -> None:
    given = {key: value for key, value in filters.items() if key != "include" and value not in (None, {}, [])}
    for key, value in given.items():
        if not str(value).strip("[]()'\",#./\\ "):  # as from an unset shell variable
            raise UsageError(f"the filter {key} is empty, which would choose every note")
    if bool(names) == bool(given or older_than is not None):
        raise UsageError("name the notes to forget, or choose them with filters such as --scope; not both")
    if older_than is not None and not 0 <= older_than <= _LONGEST_AGE:
        raise UsageError(f"the age must be from 0 to {_LONGEST_AGE} days, not {older_than}")


def _forget_one(ws: Workspace, path: str, delete: bool) -> Change:
    before = lookup.read(ws, path)
    note = parse_note(path, before).note
    if note.protected:
        raise MemtoolError(f"{path} is protected; `memtool unprotect` lifts that")
    if delete:
        return Change(path, before, None)
    after = lifecycle.apply(path, before, "forget")
    if lifecycle.next_state(note, "forget") == "rejected":
        ws.reporter.notice(f"{note.id} was waiting for review, so forgetting it rejects it")
    return Change(path, before, after)


def _chosen_by_filters(
    ws: Workspace, filters: Filters, older_than: float | None
) -> tuple[list[str], list[Kept]]:
    """The files that the filters choose. A journal counts only if all of its entries do."""
    cutoff = None if older_than is None else ws.clock() - timedelta(days=older_than)
    notes = [note for note in select(ws, filters) if cutoff is None or note.changed < cutoff]
    snapshot = ws.snapshot()
    decay, ids = Decay(ws, snapshot), {note.id for note in notes}
    partly = {n.path for n in snapshot.notes() if n.is_entry and n.lifecycle == "active" and n.id not in ids}
    reasons = {
        note.path: "it is protected" if note.protected else "it has 3 or more links, which protects it"
        for note in notes
        if decay.is_protected(note)
    } | {note.path: "some of its entries were not chosen" for note in notes if note.path in partly}
    paths = sorted({note.path for note in notes} - reasons.keys())
    return paths, [Kept(note_id(path), reason) for path, reason in sorted(reasons.items())]


def _linking_to(ws: Workspace, ids: Sequence[str]) -> list[str]:
    snapshot = ws.snapshot()
    notes = filter(None, map(snapshot.get, ids))
    return sorted({edge.source for note in notes for edge in snapshot.edges_to(note)} - set(ids))


def replaced_by(ws: Workspace, note: Note) -> list[Note]:
    """The active notes that this one's `supersedes` names, as links or as plain ids."""
    if "supersedes" not in note.fields:
        return []
    snapshot = ws.snapshot()
    resolved = (snapshot.files.resolve(link, note.path) for link in note.links if link.key == "supersedes")
    ids = [*(note_id(paths[0]) for paths in resolved if len(paths) == 1), *note.values("supersedes")]
    named = {old.id: old for old in map(snapshot.get, ids) if old and old.id != note.id}
    return [old for old in named.values() if old.lifecycle == "active" and not old.is_entry]


def retirements(ws: Workspace, note: Note) -> list[Change]:
    """The changes that retire what `note` supersedes, for when it is accepted after waiting for review."""
    return [superseding(ws, old.path, ws.snapshot().files, note.path) for old in replaced_by(ws, note)]
