"""From admitted records to the changes of one commit: what is new, where it goes, and its bytes."""

import os
import pickle
import posixpath
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from memtool import files
from memtool.changes import Change
from memtool.encoding import read_text
from memtool.errors import MemtoolError
from memtool.exchange import ledger
from memtool.exchange.admission import Admitted, check_size
from memtool.exchange.origin import BadRecordError
from memtool.exchange.placing import Placer
from memtool.exchange.records import Copy, Draft, Jotting, Page, Place, Record, fingerprint
from memtool.exchange.rendering import Relinker, compose_draft
from memtool.exchange.results import Skip
from memtool.exchange.spool import Spool, Ticket
from memtool.notes.names import Files
from memtool.notes.note import LARGEST_NOTE
from memtool.upkeep import journal
from memtool.workspace import Workspace


@dataclass(slots=True)
class Item:
    """What stays in memory of a record. The rest waits in the spool."""

    kind: type[Record]
    place: Place
    source: str
    digest: str
    path: str  # first where it would like to go, then where it is; empty if it is nowhere
    names: Sequence[str]
    pending: bool
    remark: str
    is_final: bool  # the spool has its bytes, and not the record
    ticket: Ticket
    anchor: str = ""

    @classmethod
    def of(cls, admitted: Admitted, spool: Spool) -> "Item":
        record = admitted.record
        names = record.names if isinstance(record, Page) else ()
        known = (admitted.digest, admitted.path, names, admitted.pending, admitted.remark)
        ticket = spool.put(admitted.data if admitted.is_final else pickle.dumps(record))
        return cls(type(record), record.place, record.source, *known, admitted.is_final, ticket)

    def load(self, spool: Spool) -> Record:
        record: Record = pickle.loads(spool.get(self.ticket))  # only ever what `of` wrote a moment ago
        return record


@dataclass
class Plan:
    changes: list[Change] = field(default_factory=list)
    lines: list[ledger.Line] = field(default_factory=list)
    added: int = 0
    unchanged: int = 0
    pending: int = 0
    skips: list[Skip] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)

    @contextmanager
    def skipping(self, *items: Item) -> Iterator[None]:
        try:
            yield
        except MemtoolError as error:
            for item in items:
                self.skips.append(item.place.skip(str(error)))
                item.path = ""


def make_plan(ws: Workspace, items: Sequence[Item], spool: Spool) -> Plan:
    """The caller holds the lock."""
    plan = Plan()
    imported = ledger.load(ws.root, (item.source for item in items))
    if all((item.source, item.digest) in imported for item in items):  # no need for the index
        plan.unchanged = len(items)
        plan.notices += absent(ws, [imported[item.source, item.digest] for item in items])
        return plan
    snapshot = ws.snapshot()
    held = {source: note for note in snapshot.notes() if (source := note.text("source"))}
    sources = {source for source, _ in imported}
    placer = Placer(ws.root, snapshot)
    first: dict[tuple[str, str], Item] = {}
    for item in items:
        key, note = (item.source, item.digest), held.get(item.source)
        if key in first:
            item.path = first[key].path
        elif key in imported and os.path.lexists(ws.root / imported[key].path):
            item.path = imported[key].path
        elif key in imported or (note and item.source not in sources):  # the latter came by way of an export
            item.path = note.path if note else ""
        elif not _is_there(ws, item):
            with plan.skipping(item):
                item.path = _placed(item, placer)
                first[key] = item
            continue
        plan.unchanged += 1
        item.anchor = note.id.partition("#")[2] if note and note.is_entry else ""
    vault = Files({*snapshot.paths, *(item.path for item in items if item.path)})
    _render(ws, plan, list(first.values()), items, spool, vault)
    added = [item for item in first.values() if item.path]
    plan.lines = [ledger.Line(item.source, item.digest, item.path) for item in added]
    plan.added, plan.pending = len(added), sum(item.pending for item in added)
    plan.notices += [str(item.place.skip(item.remark)) for item in added if item.remark]
    if changed := sum(item.source in sources for item in added):
        plan.notices.append(
            f"{changed} of the new notes share a `source` with earlier ones, but not their text"
        )
    return plan


def absent(ws: Workspace, lines: Sequence[ledger.Line]) -> Iterator[str]:
    if gone := [line for line in lines if not os.path.lexists(ws.root / line.path)]:
        yield (
            f"moved or deleted since the import, and not added again: {gone[0].path}"
            f"{f' and {len(gone) - 1} more' if gone[1:] else ''}; "
            f"to get deleted ones back, remove {gone[0].file} from the vault and import again"
        )


def _is_there(ws: Workspace, item: Item) -> bool:
    """Whether the vault has this very file, as when it was copied in by hand or exported from here."""
    if item.kind in (Page, Copy):
        with suppress(OSError, ValueError, MemtoolError):
            if (ws.root / item.path).stat().st_size <= LARGEST_NOTE:
                data = files.inside(ws.root, item.path).read_bytes()
                return fingerprint(read_text(data) if item.kind is Page else data) == item.digest
    return False


def _placed(item: Item, placer: Placer) -> str:
    folder, name = posixpath.split(item.path)
    if item.kind is Jotting:
        return posixpath.join(placer.folder(folder), name)
    if item.kind is Copy and name.lower().endswith(".md"):
        return placer.exact(item.path)
    return placer.free(item.path, renamable=item.kind is Draft)


def _render(
    ws: Workspace, plan: Plan, new: Sequence[Item], items: Sequence[Item], spool: Spool, vault: Files
) -> None:
    journals = defaultdict(list)
    for item in new:
        if item.kind is Jotting:
            journals[item.path].append(item)
    for path, entries in journals.items():  # first, since links to entries need their anchors
        with plan.skipping(*entries):
            plan.changes.append(_journal(ws, path, entries, spool))
    by_source = {item.source: item for item in items if item.path}
    filed = [item for item in items if item.path and item.kind in (Page, Copy)]
    moved = {item.place.file: item.path for item in filed}
    relinker = Relinker(moved, ((item.place.file, item.names) for item in filed), vault)

    def target(source: str) -> str | None:
        item = by_source.get(source)
        return f"{vault.shortest(item.path)}{'#' * bool(item.anchor)}{item.anchor}" if item else None

    for item in (item for item in new if item.kind is not Jotting):
        with plan.skipping(item):
            if not item.is_final:
                match item.load(spool):
                    case Draft() as draft:
                        data = compose_draft(draft, target)
                    case Page() as page:
                        data = relinker.relinked(page, item.path).encode()
                check_size(data)
                item.ticket = spool.put(data)
            plan.changes.append(spool.new_file(item.path, item.ticket))


def _journal(ws: Workspace, path: str, items: list[Item], spool: Spool) -> Change:
    pairs = [(item, entry) for item in items if isinstance(entry := item.load(spool), Jotting)]
    pairs.sort(key=lambda pair: pair[1].moment.time())
    drafts = [journal.Draft(e.moment, e.text, e.title, {**e.fields, "source": e.source}) for _, e in pairs]
    try:
        before = files.read_if_present(files.inside(ws.root, path))
    except OSError as error:
        raise BadRecordError(f"{path}: {error.strerror}") from None
    after, entries = journal.add_entries(before, path, drafts)
    if len(after) > LARGEST_NOTE:
        raise BadRecordError(f"{path} would be over the limit of 10 MB for a note")
    for (item, _), written in zip(pairs, entries, strict=True):
        item.anchor = written.anchor
    return Change(path, before, after)
