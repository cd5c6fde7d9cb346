"""From admitted records to the changes of one commit: what is new, where it goes, and its bytes.

So a record is known after its note was edited, moved or deleted, and on every clone, until `undo`.
Sources and paths are stored as digests, since they hold the words of titles.
"""

import os
import pickle
import posixpath
import threading
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, TYPE_CHECKING

from memtool import files
from memtool.errors import MemtoolError, UsageError, explain
from memtool.exchange.admission import Admitted, Relinker, check_size, compose_draft
from memtool.exchange.origin import BadRecordError
from memtool.exchange.records import Copy, Draft, Jotting, Page, Place, Record, Skip, fingerprint
from memtool.notes.names import Files, fold
from memtool.notes.note import LARGEST_NOTE
from memtool.operations import journal, sync
from memtool.operations.create import linked_namesakes
from memtool.operations.lookup import spelt_as_on_disk
from memtool.recall.usage import digest, is_digest
from memtool.text import read_text
from memtool.workspace import Workspace
from memtool.write import Change

if TYPE_CHECKING:
    from memtool.index.snapshot import Snapshot


class Placer:
    def __init__(self, root: Path, snapshot: "Snapshot") -> None:
        self._root, self._snapshot = root, snapshot
        self._folders: dict[str, str] = {}  # folded, to as it is spelt
        self._taken: set[str] = set()  # folded
        self._tried: Counter[str] = Counter()
        self._exact: dict[str, bool] = {}  # whether it is a file, and not a folder above one
        other_case = Path(str(root).swapcase())
        self._ignores_case = other_case != root and os.path.exists(other_case) and other_case.samefile(root)

    def free(self, wanted: str, *, renamable: bool = False) -> str:
        """The path, numbered if it is taken in any letter case.

        A `renamable` note also keeps clear of names that the vault's links use for other notes.
        """
        folder, name = posixpath.split(wanted)
        folder, (stem, ending) = self.folder(folder), posixpath.splitext(name)
        key = fold(wanted)
        if renamable and not self._tried[key] and self._snapshot.files.named(stem):
            self._taken.update(map(fold, linked_namesakes(self._snapshot, folder, stem)))
        while True:
            self._tried[key] += 1
            number = f"-{self._tried[key]}" if self._tried[key] > 1 else ""
            path = posixpath.join(folder, f"{stem}{number}{ending}")
            if fold(path) not in self._taken and fold(path) not in self._folders:
                self._taken.add(fold(path))
                return path

    def folder(self, wanted: str) -> str:
        """A folder in the letter case that it already has, on disk or in this import."""
        if (key := fold(wanted)) not in self._folders:
            parent, name = posixpath.split(wanted)
            folder = posixpath.join(self.folder(parent), name) if wanted else ""
            try:
                folder = spelt_as_on_disk(self._root, folder)
                names = os.listdir(found) if (found := self._real(folder)).exists() else []
            except (UsageError, OSError) as error:
                raise BadRecordError(explain(error) if isinstance(error, OSError) else str(error)) from None
            if key in self._taken and not found.is_dir():
                raise BadRecordError(f"{folder} is a file, so it cannot be a folder")
            self._taken.update(fold(posixpath.join(folder, name)) for name in names)
            self._folders[key] = folder
        return self._folders[key]

    def exact(self, path: str) -> str:
        """This very path, for a note of an export."""
        key = fold(path) if self._ignores_case else path
        above = [key[:index] for index, character in enumerate(key) if character == "/"]
        try:
            self._real(path).lstat()
        except FileNotFoundError:
            is_free = key not in self._exact and not any(map(self._exact.get, above))
        except (UsageError, OSError, ValueError) as error:
            raise BadRecordError(f"{path} cannot be written: {getattr(error, 'strerror', error)}") from None
        else:
            is_free = False
        if not is_free:
            raise BadRecordError(f"{path} is there already, with other text; --scope imports beside it")
        self._exact |= dict.fromkeys(above, False) | {key: True}
        return path

    def _real(self, path: str) -> Path:
        file = files.inside(self._root, path)
        if os.path.realpath(file) != str(file):
            raise UsageError(f"{path} goes through a symbolic link")
        return file


Ticket = tuple[int, int]  # offset and length


class Spool:
    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._lock = threading.Lock()  # the write path stages files from several threads

    def put(self, data: bytes) -> Ticket:
        with self._lock:
            return self._file.seek(0, os.SEEK_END), self._file.write(data)

    def get(self, ticket: Ticket) -> bytes:
        with self._lock:
            self._file.seek(ticket[0])
            return self._file.read(ticket[1])

    def new_file(self, path: str, ticket: Ticket) -> Change:
        return _Spooled(path, self, ticket)


class _Spooled(Change):
    """A new file whose bytes are fetched whenever the write path asks for them."""

    _spool: Spool
    _ticket: Ticket

    def __init__(self, path: str, spool: Spool, ticket: Ticket) -> None:
        vars(self).update(path=path, before=None, _spool=spool, _ticket=ticket)

    @property
    def after(self) -> bytes:
        return self._spool.get(self._ticket)


@dataclass(frozen=True)
class Line:
    source: str
    digest: str  # of the record's text as the source had it
    path: str  # where it was put; if no such file is left, words that tell which is meant
    file: str = ""  # the ledger that has this line


def load(root: Path, sources: Iterable[str] = ()) -> dict[tuple[str, str], Line]:
    """Every line, by source and digest. A source that is not among `sources` may be left as its digest."""
    if not (ledgers := list(sync.import_ledgers(root))):
        return {}
    names, lines = {digest(name): name for name in (*sources, *_paths(root))}, {}
    for file, data in ledgers:
        for source, text_digest, path in sync.import_rows(data):
            source, path = names.get(source, source), names.get(path, path)
            if is_digest(path):
                path = "a note" if is_digest(source) else f"the note from {source}"
            lines[source, text_digest] = Line(source, text_digest, path, file)
    return lines


def _paths(root: Path) -> Iterator[str]:
    for folder, subfolders, names in os.walk(root):
        subfolders[:] = [name for name in subfolders if not name.startswith(".")]
        start = Path(folder).relative_to(root).as_posix()
        yield from (name if start == "." else f"{start}/{name}" for name in names)


def record(root: Path, format: str, lines: Sequence[Line]) -> Change:
    """Named after its content, so that two clones which import the same thing merge without a clash."""
    data = "".join(sync.import_line(line.source, line.digest, line.path) for line in lines).encode()
    path = f"{sync.IMPORTS}/{format}-{fingerprint(data)}.jsonl"
    return Change(path, files.read_if_present(root / path), data)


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
    lines: list[Line] = field(default_factory=list)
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
    imported = load(ws.root, (item.source for item in items))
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
    plan.lines = [Line(item.source, item.digest, item.path) for item in added]
    plan.added, plan.pending = len(added), sum(item.pending for item in added)
    plan.notices += [str(item.place.skip(item.remark)) for item in added if item.remark]
    if changed := sum(item.source in sources for item in added):
        plan.notices.append(
            f"{changed} of the new notes share a `source` with earlier ones, but not their text"
        )
    return plan


def absent(ws: Workspace, lines: Sequence[Line]) -> Iterator[str]:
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
