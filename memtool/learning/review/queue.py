"""The review queue: listing what awaits a person's decision, and finding one item of it."""

import posixpath
import re
from collections.abc import Iterable

from memtool import policy
from memtool.errors import NotFoundError, UsageError
from memtool.index.snapshot import Snapshot
from memtool.learning.overheard import drafts, store
from memtool.learning.overheard.observe import observe_spooled
from memtool.learning.review import of_teams
from memtool.learning.review.counts import waiting_notes
from memtool.learning.review.items import (
    PRIORITY,
    ReviewItem,
    clash_item,
    draft_item,
    note_item,
    pair_item,
    stale_items,
    team_item,
)
from memtool.notes.names import clean_scope, fold
from memtool.operations import clashes, pairs
from memtool.operations.disputes import dismissed
from memtool.operations.pair_search import open_pairs
from memtool.operations.texts import NoteTexts, name_mark
from memtool.recall.duplicates import living
from memtool.recall.projects import PROJECTS, project_of
from memtool.workspace import Workspace

KINDS = ("clash", "pending", "rule", "stale", "contradiction", "duplicate", "captured")
_MARKS = re.compile(r"[0-9a-f]{10}(?:-[0-9a-f]{10})?")
_TEAMS = re.compile(r"t[0-9a-f]{16}$|@")


def review(ws: Workspace, kinds: str | Iterable[str] | None = None, *, scope: str = "") -> list[ReviewItem]:
    """What awaits a decision, best first; perhaps only some `kinds`, or only what is in a `scope`."""
    observe_spooled(ws)
    joined = kinds if isinstance(kinds, str) else ",".join(kinds or ())
    wanted = {kind.strip().lower() for kind in joined.split(",") if kind.strip()} or set(KINDS)
    if unknown := wanted - set(KINDS):
        raise UsageError(f"there is no kind {min(unknown)!r} in review; choose from {', '.join(KINDS)}")
    with ws.one_scan():
        found = [item for item in _items(ws, wanted) if item.kind in wanted and _is_within(item, scope)]
        found.sort(key=lambda item: -(item.priority or PRIORITY[item.kind]))
        return [shown for item in found if (shown := _as_shown(ws, item))]


def _is_within(item: ReviewItem, scope: str) -> bool:
    """`/` is what belongs to no project, and a project may go by its bare name."""
    if not scope.strip():
        return True
    wanted, own = fold(clean_scope(scope)), fold(item.scope or posixpath.dirname(item.note.partition("#")[0]))
    if not wanted:
        return project_of(own) is None
    return f"{own}/".startswith((f"{wanted}/", f"{PROJECTS}/{wanted}/"))


def _items(ws: Workspace, wanted: set[str]) -> list[ReviewItem]:
    snapshot, texts = ws.snapshot(), NoteTexts(ws)
    items = [clash_item(clash) for clash in clashes.clashes(ws)] if "clash" in wanted else []
    for kind, notes in waiting_notes(ws).items():
        items += [note_item(ws, texts, kind, note) for note in notes if kind in wanted]
    heard = store.load(ws)
    items += [draft_item(ws, draft, heard) for draft in reversed(_drafts(ws))]
    items += map(team_item, for_teams(ws))
    items += stale_items(ws, texts) if "stale" in wanted else []
    if wanted & {"duplicate", "contradiction"}:
        found = open_pairs(ws, snapshot, texts)
        items += [pair_item(snapshot, texts, pair) for pair in found]
    return items


def for_teams(ws: Workspace, name: str | None = None) -> list[of_teams.Waiting]:
    """All, or those with this id or note. An agent gets none, since a rule's name gives its text away."""
    if not ws.settings.teams or policy.is_agent(ws) or not (name is None or _TEAMS.match(name.strip())):
        return []
    found = [each for each in of_teams.waiting(ws) if name is None or name.strip() in (each.id, each.note)]
    if name and len(found) > 1:
        raise NotFoundError(f"{name!r} names several: {', '.join(each.id for each in found)}")
    return found


def review_item(ws: Workspace, id: str) -> ReviewItem:
    """One item, by its id or by the name of the note that waits."""
    return find_item(ws, NoteTexts(ws), id)


def find_item(ws: Workspace, texts: NoteTexts, name: str) -> ReviewItem:
    """`texts` keeps the bytes that were read, so that a decision fails if a note changes meanwhile."""
    policy.require_person(ws, "read or decide what awaits review")
    snapshot, name = ws.snapshot(), name.strip()
    if of_team := for_teams(ws, name):
        return team_item(of_team[0])
    local = _drafts(ws)
    if draft := next((each for each in local if each.mark == name), None):
        return draft_item(ws, draft, store.load(ws))
    if _MARKS.fullmatch(name):
        if "-" in name:
            return _find_pair(ws, snapshot, texts, name)
        for kind, notes in waiting_notes(ws).items():
            for note in notes:
                if name.startswith(name_mark(note)) and texts.mark(note) == name:
                    return note_item(ws, texts, kind, note)
        if stale := next((item for item in stale_items(ws, texts) if item.id == name), None):
            return stale
        raise _gone(name)
    if clash := clashes.find(ws, name):
        return clash_item(clash)
    if not snapshot.get(name) and (draft := store.named(local, name)):
        return draft_item(ws, draft, store.load(ws))
    note = snapshot.find(name)
    for kind, notes in waiting_notes(ws).items():
        if any(each.id == note.id for each in notes):
            return note_item(ws, texts, kind, note)
    if stale := next((item for item in stale_items(ws, texts) if item.note == note.id), None):
        return stale
    raise NotFoundError(f"{note.id} does not await review; a pair goes by its id in `memtool review list`")


def _as_shown(ws: Workspace, item: ReviewItem) -> ReviewItem | None:
    """An agent learns which notes wait, but not what they say, and nothing of a private one."""
    if not policy.is_agent(ws):
        return item
    note = ws.snapshot(whole=True).get(item.note)
    paths = [item.note, item.other] if item.kind == "clash" else [note and note.path]
    if any(policy.is_private(ws, path) for path in paths if path):
        return None
    other = item.other if item.similarity is not None else None
    return ReviewItem(item.id, item.kind, "only the user can read it", item.note, None, other)


def _find_pair(ws: Workspace, snapshot: Snapshot, texts: NoteTexts, id: str) -> ReviewItem:
    """A pair's id is made of its two notes' marks, so no search is needed."""
    marks = id.split("-")
    starts = tuple(mark[:4] for mark in marks)
    rows = living(ws, snapshot).nonzero()[0].tolist()
    named = [note for note in map(snapshot.columns.note, rows) if name_mark(note) in starts]
    notes = [note for note in named if texts.mark(note) in marks]
    if len(notes) != 2 or id in dismissed(ws):
        raise _gone(id)
    one, other = notes
    similarity = pairs.similarity(snapshot, texts, one, other)
    return pair_item(snapshot, texts, pairs.describe(texts, one, other, similarity))


def _gone(id: str) -> NotFoundError:
    return NotFoundError(
        f"{id} is not in the queue: it is decided, or has changed; see `memtool review list`"
    )


def _drafts(ws: Workspace) -> list[store.Item]:
    """Even their ids are made of what was overheard, so an agent gets none."""
    return [] if policy.is_agent(ws) else drafts.waiting(ws)
