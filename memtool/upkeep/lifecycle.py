"""`protect`, `archive` and their reverses. They set keys, and move nothing."""

from collections.abc import Sequence
from dataclasses import dataclass

from memtool import changes
from memtool.changes import Change
from memtool.editing import finding, promoted
from memtool.errors import UsageError
from memtool.notes import lifecycle
from memtool.notes.note import Note
from memtool.notes.parse import parse_file, parse_note
from memtool.recall import usage
from memtool.upkeep import journal
from memtool.upkeep.sources import Sources
from memtool.workspace import Workspace


@dataclass(frozen=True)
class Marked:
    ids: tuple[str, ...]
    unchanged: tuple[str, ...]  # those that were so already
    commit: str | None
    dry_run: bool


def mark(ws: Workspace, action: str, names: Sequence[str], dry_run: bool) -> Marked:
    if not names:
        raise UsageError(f"name the notes to {action}")
    with changes.lock(ws):
        sources = Sources(ws)
        named = list({note.id: note for note in (_find(ws, name) for name in names)}.values())
        notes = [note for note in named if _keys(action, note)]
        planned = plan(sources, notes, action)
        if action == "unarchive":
            planned += _kept_apart(ws, sources, notes)
        what = notes[0].id if len(notes) == 1 else f"{len(notes)} notes"
        receipt = changes.write(
            ws, planned, operation=action, message=f"{action.capitalize()} {what}", dry_run=dry_run
        )
    ids = tuple(note.id for note in notes)
    if action == "unarchive" and not dry_run:
        usage.record(ws, ids)  # or it would have faded already
    promoted.mention(ws, planned if action == "archive" and not dry_run else [])
    for note in notes if action == "unarchive" else ():
        if lifecycle.next_state(note, action) == "pending":
            ws.reporter.notice(f"{note.id} goes back to review; `memtool rules approve` puts it in force")
    return Marked(ids, tuple(note.id for note in named if note.id not in ids), receipt.commit, dry_run)


def _find(ws: Workspace, name: str) -> Note:
    if path := finding.exact_path(ws, name):
        parsed = parse_file(path, finding.read(ws, path))[0]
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


def plan(sources: Sources, notes: Sequence[Note], action: str) -> list[Change]:
    """The changes that do an action, or a verb of the life cycle, to notes and journal entries."""
    by_path: dict[str, list[Note]] = {}
    for note in notes:
        by_path.setdefault(note.path, []).append(note)
    planned = []
    for path, group in by_path.items():
        before = after = sources.data(group[0])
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


def _kept_apart(ws: Workspace, sources: Sources, notes: Sequence[Note]) -> list[Change]:
    """A note that is brought back from a merge is not to be merged with the same note again."""
    if not (merged := [note for note in notes if "merged_into" in note.fields]):
        return []
    from memtool.upkeep import pairs

    snapshot = ws.snapshot()
    return [
        change
        for note in merged
        for edge in snapshot.edges_from(note)
        if edge.key == "merged_into" and (keeper := snapshot.get(edge.target))
        for change in pairs.dismissal(ws, sources, note, keeper)
    ]
