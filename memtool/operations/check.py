"""`check`: whether the code that memories are tied to is still as it was; and `confirm`, which ties anew."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from memtool import policy
from memtool.code.ties import DOUBTFUL, GONE, STATES, UNKNOWN, Place, Tie
from memtool.errors import UsageError
from memtool.notes.note import strings
from memtool.recall.code import KEY, Here, checked, here, rows_with
from memtool.recall.filters import passing
from memtool.workspace import Workspace


@dataclass(frozen=True)
class Checked:
    id: str
    title: str
    state: str  # the worst of its ties: fresh, unknown, changed or gone
    code: tuple[Place, ...]


@dataclass(frozen=True)
class Report:
    notes: tuple[Checked, ...]
    repository: str | None  # what they were checked against

    @property
    def doubtful(self) -> list[Checked]:
        return [note for note in self.notes if note.state in DOUBTFUL]


@dataclass(frozen=True)
class Confirmed:
    id: str
    code: tuple[Place, ...]  # its ties now
    dropped: tuple[Place, ...]  # those whose code is gone
    commit: str | None


def check(ws: Workspace, ids: str | Sequence[str] = (), *, diffs: bool = True) -> Report:
    """Check these memories, or all active ones with ties, against the current repository's working tree."""
    snapshot, at = ws.snapshot(), here(ws)
    if not (notes := [snapshot.find(id) for id in strings(ids)]):
        active = passing(snapshot.columns, {}, ws.clock())
        notes = [snapshot.columns.note(row) for row in rows_with(snapshot.columns, KEY) if active[row]]
    found = checked(ws, notes, at)
    if ids and not all(found):
        raise UsageError(f"{notes[found.index([])].id} is tied to no code; `memtool update --code` ties it")
    doubtful = [pair for own in found for pair in own if diffs and pair[1].state in DOUBTFUL]
    changes = _diffs(ws, at, doubtful) if at and doubtful else {}
    results = []
    for note, own in zip(notes, found, strict=True):
        code = tuple(replace(pair[1], diff=changes[pair]) if pair in changes else pair[1] for pair in own)
        if code:
            state = max((place.state for place in code), key=STATES.index)
            results.append(Checked(note.id, note.title, state, code))
    return Report(tuple(results), at.checker.tree.top if at else None)


def _diffs(ws: Workspace, at: Here, pairs: list[tuple[Tie, Place]]) -> dict[tuple[Tie, Place], str | None]:
    from memtool.code.diffs import diffs
    from memtool.credentials import redact

    found = zip(pairs, diffs(at.checker.tree, pairs), strict=True)
    return {pair: redact(diff) if diff and policy.is_agent(ws) else diff for pair, diff in found}


def describe(note: Checked) -> str:
    """Each doubtful place, with its diff if git has the old code."""
    places = (place for place in note.code if place.state in DOUBTFUL)
    return "\n".join(line for place in places for line in (f"{place.state}: {place}", place.diff) if line)


def confirm(ws: Workspace, id: str) -> Confirmed:
    """Say that a memory is still true: tie it to its code as that is now, and drop ties to what is gone."""
    from memtool import write
    from memtool.code import new_ties
    from memtool.notes.edits import edit
    from memtool.notes.parse import parse_note
    from memtool.operations import lookup

    path, at = lookup.locate(ws, id), here(ws)
    with write.lock(ws):
        before = lookup.read(ws, path)
        note = parse_note(path, before).note
        if not (pairs := checked(ws, [note], at)[0]):
            raise UsageError(f"{note.id} is tied to no code; `memtool update --code` ties it")
        if not at or not any(at.owns(note, tie) for tie, _ in pairs):
            raise UsageError(f"{note.id} can be confirmed only in a checkout of the code that it is tied to")
        ties = []
        for tie, place in pairs:
            if place.state == UNKNOWN and not (at.owns(note, tie) and at.checker.tree.status(place.path)):
                ties.append(tie)
            elif place.state != GONE:
                moved = replace(tie, path=place.path, start=place.start, end=place.end)
                ties += new_ties.make(at.checker.tree, [moved])
        entries = list(dict.fromkeys(map(str, ties)))
        after = edit(before, path, assign={KEY: entries}) if entries else edit(before, path, unset=[KEY])
        change = write.Change(path, before, before if tuple(entries) == note.values(KEY) else after)
        receipt = write.save(ws, [change], operation="confirm", message=f"Confirm {note.id}")
    now = checked(ws, [parse_note(path, after).note], at)[0]
    dropped = tuple(place for _, place in pairs if place.state == GONE)
    return Confirmed(note.id, tuple(place for _, place in now), dropped, receipt.commit)
