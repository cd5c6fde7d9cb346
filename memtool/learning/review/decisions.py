"""Accepting or rejecting what awaits review."""

from dataclasses import dataclass, replace

from memtool import policy, write
from memtool.errors import UsageError
from memtool.learning.overheard import drafts, store
from memtool.learning.overheard.accepting import note_from
from memtool.learning.review.items import ReviewItem, as_written
from memtool.learning.review.queue import find_item, for_teams
from memtool.learning.rules import agents_md
from memtool.learning.rules.decisions import approve_with_text
from memtool.notes.approval import text_hash
from memtool.notes.lifecycle import apply, next_state
from memtool.notes.note import Note, note_id
from memtool.notes.parse import parse_note
from memtool.operations import clashes, journal, lifecycle, pairs
from memtool.operations.check import confirm
from memtool.operations.edges import with_edge
from memtool.operations.lifecycle import retirements
from memtool.operations.lookup import wikilink
from memtool.operations.merging import merge
from memtool.operations.texts import NoteTexts
from memtool.operations.update import revised
from memtool.workspace import Workspace
from memtool.write import Change

_SIDES = {"first": "ours", "second": "theirs", "both": "both"}


@dataclass(frozen=True)
class Decision:
    id: str
    kind: str
    outcome: str  # what was done, in a line
    commit: str | None
    superseded: tuple[str, ...] = ()  # the notes that have left recall for it, merged ones too
    effects: tuple[str, ...] = ()  # all else that was done, in a line each


def review_accept(ws: Workspace, id: str, *, keep: str = "first", text: str | None = None) -> Decision:
    """Admit a note, entry or rule, or `keep` one side of a pair or clash; perhaps with a new `text`."""
    if keep not in _SIDES:
        raise UsageError(f"keep must be first, second or both, not {keep!r}")
    if text is not None and not text.strip():
        raise UsageError("the text is empty; to drop it, reject it")
    policy.require_person(ws, "accept or reject")
    with write.lock(ws), ws.one_scan():
        if of_team := for_teams(ws, id):
            return Decision(of_team[0].id, of_team[0].kind, *of_team[0].accept(_SIDES[keep], text))
        texts = NoteTexts(ws)
        item = find_item(ws, texts, id)
        if item.kind == "clash":
            return _settle(ws, item, _SIDES[keep], text)
        is_pair = item.similarity is not None
        if keep == "both" and is_pair and text is None:
            return _keep_both(ws, texts, item)
        if keep != "first" and not (is_pair and keep == "second"):
            raise UsageError(f"--keep {keep} does not apply to {item.id}, which is {item.kind}")
        snapshot = ws.snapshot()
        if item.kind == "rule":
            rule = snapshot.get(item.note)  # one that was proposed from corrections has no note yet
            expected = text_hash(parse_note(rule.path, texts.data(rule))) if rule else None
            done = approve_with_text(ws, item.note, expected, text)
            return _accepted(item, f"Approved {done.rule.id}", done.commit)
        if item.local:
            return _accept_draft(ws, item, text)
        note = snapshot.find(item.note)
        if item.kind == "stale":
            return _confirm(ws, texts, item, note, text)
        if is_pair and item.other:
            other = snapshot.find(item.other)
            kept, dropped = (note, other) if keep == "first" else (other, note)
            return _resolve(ws, texts, item, kept, dropped, text)
        outcome = f"Accepted {note.id}"
        return _accepted(item, outcome, _write(ws, outcome, _admit(ws, texts, note, text)))


def review_reject(ws: Workspace, id: str) -> Decision:
    """Keep a note, entry or rule out, or archive a stale memory. Of a pair or a clash, keep both."""
    policy.require_person(ws, "accept or reject")
    with write.lock(ws), ws.one_scan():
        if of_team := for_teams(ws, id):
            return Decision(of_team[0].id, of_team[0].kind, *of_team[0].reject())
        texts = NoteTexts(ws)
        item = find_item(ws, texts, id)
        if item.kind == "clash":
            return _settle(ws, item, "both", None)
        if item.similarity is not None:
            return _keep_both(ws, texts, item)
        outcome = f"Rejected {item.note}"
        if item.local:
            write.not_undoable(
                ws, "corrections", outcome, f"take it back by `memtool review reopen {item.note}`"
            )
            with store.editing(ws) as items:
                items[item.note] = replace(items[item.note], status="rejected")
            return Decision(item.id, item.kind, outcome, None)
        note = ws.snapshot().find(item.note)
        verb, outcome = ("archive", f"Archived {note.id}") if item.kind == "stale" else ("reject", outcome)
        planned = lifecycle.plan(texts, [note], verb)
        return Decision(item.id, item.kind, outcome, _write(ws, outcome, planned))


def _accepted(item: ReviewItem, outcome: str, commit: str | None) -> Decision:
    effects = tuple(f"Superseded {old.id}: {old.title}" for old in item.supersedes)
    return Decision(item.id, item.kind, outcome, commit, tuple(old.id for old in item.supersedes), effects)


def _accept_draft(ws: Workspace, item: ReviewItem, text: str | None) -> Decision:
    draft = store.load(ws)[item.note]
    planned = note_from(ws, replace(draft, text=(text or draft.text).strip()), {})
    outcome = f"Accepted {note_id(planned[0].path)}"
    commit = _write(ws, outcome, planned)
    drafts.close(ws, draft)
    return _accepted(item, outcome, commit)


def _confirm(ws: Workspace, texts: NoteTexts, item: ReviewItem, note: Note, text: str | None) -> Decision:
    if text is not None:
        before = texts.data(note)
        _write(ws, f"Rewrote {note.id}", [Change(note.path, before, revised(ws, note.path, before, text))])
    done = confirm(ws, note.id)
    effects = tuple(f"Untied it from {place}, which is gone" for place in done.dropped)
    return Decision(item.id, item.kind, f"Confirmed {note.id}", done.commit, (), effects)


def _keep_both(ws: Workspace, texts: NoteTexts, item: ReviewItem) -> Decision:
    one, other = map(ws.snapshot().find, (item.note, str(item.other)))
    outcome = f"Kept both {one.id} and {other.id}"
    return Decision(item.id, item.kind, outcome, _write(ws, outcome, pairs.dismissal(ws, texts, one, other)))


def _write(ws: Workspace, outcome: str, planned: list[Change]) -> str | None:
    receipt = write.save(ws, planned, operation="review", message=f"Review: {outcome}")
    agents_md.warn_of_stale_copies(ws, planned)
    return receipt.commit


def _settle(ws: Workspace, item: ReviewItem, keep: str, text: str | None) -> Decision:
    ending = "" if text is None or text.endswith("\n") else "\n"
    receipt = clashes.settle_clash(ws, item.id, keep, text and text + ending)
    return Decision(item.id, item.kind, f"Settled {item.note}", receipt.commit)


def _admit(ws: Workspace, texts: NoteTexts, note: Note, text: str | None) -> list[Change]:
    before = texts.data(note)
    if note.is_entry:
        anchor, reviewed = journal.anchor_of(note), {"reviewed": ws.clock().date().isoformat()}
        after = journal.edit_entries(before, note.path, {anchor: reviewed}, {anchor: text} if text else None)
        return [Change(note.path, before, after)]
    after = apply(note.path, revised(ws, note.path, before, text), "accept")
    return [Change(note.path, before, after), *retirements(ws, as_written(texts, note))]


def _resolve(
    ws: Workspace, texts: NoteTexts, item: ReviewItem, kept: Note, dropped: Note, text: str | None
) -> Decision:
    snapshot, before = ws.snapshot(), texts.data(kept)
    start = revised(ws, kept.path, before, text)
    if item.kind == "duplicate":
        next_state(dropped, "merge")  # refuses a protected note
        outcome = f"Merged {dropped.id} into {kept.id}"
        planned = merge(snapshot, texts, kept, [dropped], None if text is None else start)
        effects = [f"Archived {dropped.id}: {dropped.title}", *_gains(planned[0])]
    else:
        outcome, old = f"Superseded {dropped.id} with {kept.id}", texts.data(dropped)
        successor = wikilink(snapshot.files, kept.path)
        planned = [
            Change(
                kept.path, before, with_edge(start, kept.path, "supersedes", dropped.path, snapshot.files)
            ),
            Change(dropped.path, old, apply(dropped.path, old, "supersede", successor)),
        ]
        effects = [f"Rewrote {kept.id}"] if start != before else []
    return Decision(item.id, item.kind, outcome, _write(ws, outcome, planned), (dropped.id,), tuple(effects))


def _gains(change: Change) -> list[str]:
    """What a merge did to the note that it kept."""
    old, new = (parse_note(change.path, data or b"") for data in (change.before, change.after))
    parts = ["text"] if old.body.strip() != new.body.strip() else []
    parts += [key for key, value in new.note.fields.items() if old.note.fields.get(key) != value]
    return [f"Changed in {old.note.id}: {', '.join(parts)}"] if parts else []
