"""`forget`: archiving or deleting notes, by name or by filter."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

from memtool import changes
from memtool.changes import Change
from memtool.editing import finding, promoted
from memtool.errors import MemtoolError, UsageError
from memtool.notes import lifecycle
from memtool.notes.parse import parse_note
from memtool.recall.decay import Decay
from memtool.recall.filters import Filters
from memtool.workspace import Workspace

_LONGEST_AGE = 100_000  # days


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


def forget(
    ws: Workspace,
    names: Sequence[str],
    filters: Filters,
    older_than: float | None,
    *,
    delete: bool = False,
    dry_run: bool = False,
) -> Forgotten:
    """A named note that cannot be forgotten is an error; one that a filter chose is passed over."""
    _check_choice(names, filters, older_than)
    with changes.lock(ws), ws.one_scan():
        named = [finding.locate(ws, name) for name in names]
        paths, kept = (named, []) if names else _chosen(ws, filters, older_than)
        wanted = []
        for path in dict.fromkeys(paths):
            try:
                change = _forgetting(ws, path, delete)
            except MemtoolError as error:
                if names:
                    raise
                kept.append(Kept(path[:-3], str(error)))
                continue
            if change.before == change.after:
                kept.append(Kept(path[:-3], "it is forgotten already"))
            else:
                wanted.append(change)
        ids = tuple(change.path[:-3] for change in wanted)
        orphaned = _linking_to(ws, ids) if delete else []
        message = f"{'Delete' if delete else 'Archive'} {ids[0] if len(ids) == 1 else f'{len(ids)} notes'}"
        receipt = changes.write(ws, wanted, operation="forget", message=message, dry_run=dry_run)
    promoted.mention(ws, [] if dry_run else wanted)
    if orphaned:
        more = f" and {len(orphaned) - 5} more" if len(orphaned) > 5 else ""
        ws.reporter.notice(f"deleting breaks links in {', '.join(orphaned[:5])}{more}")
    return Forgotten(ids, delete, tuple(kept), dry_run, receipt.commit)


def _check_choice(names: Sequence[str], filters: Filters, older_than: float | None) -> None:
    given = {key: value for key, value in filters.items() if key != "include" and value not in (None, {}, [])}
    for key, value in given.items():
        if not str(value).strip("[]()'\",#./\\ "):  # as from an unset shell variable
            raise UsageError(f"the filter {key} is empty, which would choose every note")
    if bool(names) == bool(given or older_than is not None):
        raise UsageError("name the notes to forget, or choose them with filters such as --scope; not both")
    if older_than is not None and not 0 <= older_than <= _LONGEST_AGE:
        raise UsageError(f"the age must be from 0 to {_LONGEST_AGE} days, not {older_than}")


def _forgetting(ws: Workspace, path: str, delete: bool) -> Change:
    before = finding.read(ws, path)
    note = parse_note(path, before).note
    if note.protected:
        raise MemtoolError(f"{path} is protected; `memtool unprotect` lifts that")
    if delete:
        return Change(path, before, None)
    after = lifecycle.apply(path, before, "forget")
    if lifecycle.next_state(note, "forget") == "rejected":
        ws.reporter.notice(f"{note.id} was waiting for review, so forgetting it rejects it")
    return Change(path, before, after)


def _chosen(ws: Workspace, filters: Filters, older_than: float | None) -> tuple[list[str], list[Kept]]:
    """The files that the filters choose. A journal counts only if all of its entries do."""
    from memtool.recall.selection import select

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
    return paths, [Kept(path[:-3], reason) for path, reason in sorted(reasons.items())]


def _linking_to(ws: Workspace, ids: Sequence[str]) -> list[str]:
    snapshot = ws.snapshot()
    notes = filter(None, map(snapshot.get, ids))
    return sorted({edge.source for note in notes for edge in snapshot.edges_to(note)} - set(ids))
