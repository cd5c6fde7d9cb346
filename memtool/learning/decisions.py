"""Accepting and rejecting what is in the review queue. Rules are approved by `learning`."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from memtool import write
from memtool.errors import UsageError
from memtool.learning import promoted
from memtool.learning.review import ReviewItem, as_written, find_item
from memtool.notes.approval import text_hash
from memtool.notes.lifecycle import apply, next_state
from memtool.notes.note import Note
from memtool.notes.parse import parse_note
from memtool.operations import clashes, consolidate, journal, lifecycle, pairs
from memtool.operations.edges import with_edge
from memtool.operations.lifecycle import retirements
from memtool.operations.lookup import Sources, wikilink
from memtool.operations.update import Revision, revised
from memtool.policy import require_person
from memtool.workspace import Workspace
from memtool.write import Change

if TYPE_CHECKING:
    from memtool.learning.review import ReviewItem


_SIDES = {"first": "ours", "second": "theirs", "both": "both"}


@dataclass(frozen=True)
class Decision:
    id: str
    kind: str
    outcome: str  # what was done, in a line
    commit: str | None
    superseded: tuple[str, ...] = ()  # the notes that have left recall for it, merged ones too
    effects: tuple[str, ...] = ()  # all else that was done, in a line each


# Puts a rule in force, given its id, the hash of what was read and any new text. Gives its id and commit.
_Approve = Callable[[str, str | None, str | None], tuple[str, str | None]]


def accept(ws: Workspace, name: str, keep: str, text: str | None, approve: _Approve) -> Decision:
    if keep not in _SIDES:
        raise UsageError(f"keep must be first, second or both, not {keep!r}")
    if text is not None and not text.strip():
        raise UsageError("the text is empty; to drop it, reject it")
    require_person(ws, "accept or reject")
    with write.lock(ws):
        sources = Sources(ws)
        item = find_item(ws, sources, name)
        if item.kind == "clash":
            return _settle(ws, item, _SIDES[keep], text)
        is_pair = item.similarity is not None
        if keep == "both" and is_pair and text is None:
            return _keep_both(ws, sources, item)
        if keep != "first" and not (is_pair and keep == "second"):
            raise UsageError(f"--keep {keep} does not apply to {item.id}, which is {item.kind}")
        snapshot = ws.snapshot()
        if item.kind == "rule":
            rule = snapshot.get(item.note)  # one that was proposed from corrections has no note yet
            expected = text_hash(parse_note(rule.path, sources.data(rule))) if rule else None
            id, commit = approve(item.note, expected, text)
            return _accepted(item, f"Approved {id}", commit)
        note = snapshot.find(item.note)
        if is_pair and item.other:
            other = snapshot.find(item.other)
            kept, dropped = (note, other) if keep == "first" else (other, note)
            return _resolve(ws, sources, item, kept, dropped, text)
        outcome = f"Accepted {note.id}"
        return _accepted(item, outcome, _write(ws, outcome, _admit(ws, sources, note, text)))


def _accepted(item: ReviewItem, outcome: str, commit: str | None) -> Decision:
    effects = tuple(f"Superseded {old.id}: {old.title}" for old in item.supersedes)
    return Decision(item.id, item.kind, outcome, commit, tuple(old.id for old in item.supersedes), effects)


def reject(ws: Workspace, name: str, reject_draft: Callable[[str], object]) -> Decision:
    """A note is kept, out of recall. Of a pair or a clash, both sides stay."""
    require_person(ws, "accept or reject")
    with write.lock(ws):
        sources = Sources(ws)
        item = find_item(ws, sources, name)
        if item.kind == "clash":
            return _settle(ws, item, "both", None)
        if item.similarity is not None:
            return _keep_both(ws, sources, item)
        outcome = f"Rejected {item.note}"
        if (note := ws.snapshot().get(item.note)) is None:
            reject_draft(item.note)
            return Decision(item.id, item.kind, outcome, None)
        planned = lifecycle.plan(sources, [note], "reject")
        return Decision(item.id, item.kind, outcome, _write(ws, outcome, planned))


def _keep_both(ws: Workspace, sources: Sources, item: ReviewItem) -> Decision:
    one, other = map(ws.snapshot().find, (item.note, str(item.other)))
    outcome = f"Kept both {one.id} and {other.id}"
    return Decision(
        item.id, item.kind, outcome, _write(ws, outcome, pairs.dismissal(ws, sources, one, other))
    )


def _write(ws: Workspace, outcome: str, planned: list[Change]) -> str | None:
    receipt = write.save(ws, planned, operation="review", message=f"Review: {outcome}")
    promoted.mention(ws, planned)
    return receipt.commit


def _settle(ws: Workspace, item: ReviewItem, keep: str, text: str | None) -> Decision:
    ending = "" if text is None or text.endswith("\n") else "\n"
    receipt = clashes.settle(ws, item.id, keep, text and text + ending)
    return Decision(item.id, item.kind, f"Settled {item.note}", receipt.commit)


def _admit(ws: Workspace, sources: Sources, note: Note, text: str | None) -> list[Change]:
    before = sources.data(note)
    if note.is_entry:
        anchor, reviewed = journal.anchor_of(note), {"reviewed": ws.clock().date().isoformat()}
        after = journal.edit_entries(before, note.path, {anchor: reviewed}, {anchor: text} if text else None)
        return [Change(note.path, before, after)]
    after = apply(note.path, revised(ws, note.path, before, Revision(text)), "accept")
    return [Change(note.path, before, after), *retirements(ws, as_written(sources, note))]


def _resolve(
    ws: Workspace, sources: Sources, item: ReviewItem, kept: Note, dropped: Note, text: str | None
) -> Decision:
    snapshot, before = ws.snapshot(), sources.data(kept)
    start = revised(ws, kept.path, before, Revision(text))
    if item.kind == "duplicate":
        next_state(dropped, "merge")  # refuses a protected note
        outcome = f"Merged {dropped.id} into {kept.id}"
        planned = consolidate.merge(snapshot, sources, kept, [dropped], None if text is None else start)
        effects = [f"Archived {dropped.id}: {dropped.title}", *_gains(planned[0])]
    else:
        outcome, old = f"Superseded {dropped.id} with {kept.id}", sources.data(dropped)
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


def review(ws: Workspace, kinds: str | Iterable[str] | None = None) -> "list[ReviewItem]":
    """What awaits a decision: clash, pending, rule, contradiction, duplicate and captured items."""
    from memtool.learning.observe import observe_spooled_observing
    from memtool.learning.review import queue

    observe_spooled_observing(ws)
    return queue(ws, kinds)


def review_accept(ws: Workspace, id: str, *, keep: str = "first", text: str | None = None) -> "Decision":
    """Admit a note, entry or rule, or `keep` one side of a pair or clash; perhaps with a new `text`."""
    from memtool.learning import drafts

    def approve(rule: str, expected: str | None, text: str | None) -> tuple[str, str | None]:
        done = drafts.approve(ws, rule, expected, text)
        return done.rule.id, done.commit

    return accept(ws, id, keep, text, approve)


def review_reject(ws: Workspace, id: str) -> "Decision":
    """Keep a note, entry or rule out for good. Of a pair or a clash, keep both sides."""
    from memtool.learning import drafts

    return reject(ws, id, lambda rule: drafts.retire(ws, rule, "rejected"))
