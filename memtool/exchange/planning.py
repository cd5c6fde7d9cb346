"""From admitted records to the changes of one commit: what is new, where it goes, and its bytes."""

import os
import posixpath
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from memtool import files
from memtool.errors import MemtoolError, UsageError, explain
from memtool.exchange import ledger
from memtool.exchange.admission import check_size
from memtool.exchange.origin import BadRecordError
from memtool.exchange.records import Copy, Draft, Jotting, Page, Skip, fingerprint
from memtool.exchange.relink import Relinker, compose_draft
from memtool.exchange.spool import Item, Spool
from memtool.index.snapshot import Snapshot
from memtool.notes.names import Files, fold
from memtool.notes.note import LARGEST_NOTE
from memtool.operations import journal
from memtool.operations.lookup import NewPaths
from memtool.text import read_text
from memtool.workspace import Workspace
from memtool.write import Change


@dataclass
class Plan:
    changes: list[Change] = field(default_factory=list)
    lines: list[ledger.Line] = field(default_factory=list)
    added: int = 0
    unchanged: int = 0
    pending: int = 0
    skips: list[Skip] = field(default_factory=list)
    left_out: Counter[tuple[str, str]] = field(default_factory=Counter)  # by kind and reason
    notices: list[str] = field(default_factory=list)

    @contextmanager
    def skipping(self, *items: Item) -> Iterator[None]:
        try:
            yield
        except MemtoolError as error:
            for item in items:
                self.skips.append(item.place.skip(str(error)))
                item.path, item.is_skipped = "", True


def make_plan(ws: Workspace, items: Sequence[Item], spool: Spool) -> Plan:
    """Find the records that are new, give each a path, and render them. The caller holds the lock."""
    plan = Plan()
    imported = ledger.load(ws.root, (source for item in items for source in (item.source, item.bare_source)))
    for item in items:
        if item.bare_source and (item.bare_source, item.digest) in imported:
            item.source = item.bare_source
    if all((item.source, item.digest) in imported for item in items):  # no need for the index
        plan.unchanged = len(items)
        plan.notices += ledger.absent(ws, [imported[item.source, item.digest] for item in items])
        return plan
    snapshot = ws.snapshot()
    by_source = {source: note for note in snapshot.notes() if (source := note.text("source"))}
    sources = {source for source, _ in imported}
    placer = _Placer(ws.root, snapshot)
    first: dict[tuple[str, str], Item] = {}
    for item in items:
        key, note = (item.source, item.digest), by_source.get(item.source)
        if key in first:
            item.path = first[key].path
        elif key in imported and os.path.lexists(ws.root / imported[key].path):
            item.path = imported[key].path
        elif key in imported or (note and item.source not in sources):  # or it came in an export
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


def _is_there(ws: Workspace, item: Item) -> bool:
    """Whether the vault has this very file, as when it was copied in by hand or exported from here."""
    if item.kind in (Page, Copy):
        with suppress(OSError, ValueError, MemtoolError):
            if (ws.root / item.path).stat().st_size <= LARGEST_NOTE:
                data = files.inside(ws.root, item.path).read_bytes()
                return fingerprint(read_text(data) if item.kind is Page else data) == item.digest
    return False


class _Placer(NewPaths):
    """NewPaths that never lead through a symbolic link, and that can give an exported note its own path."""

    def __init__(self, root: Path, snapshot: Snapshot) -> None:
        super().__init__(root, snapshot)
        self._exact: dict[str, bool] = {}  # whether it is a file, and not a folder above one
        other_case = Path(str(root).swapcase())
        self._ignores_case = other_case != root and os.path.exists(other_case) and other_case.samefile(root)

    def folder(self, wanted: str) -> str:
        if (key := fold(wanted)) in self.folders:
            return self.folders[key]
        try:
            folder = super().folder(wanted)
            if not self._real(folder).is_dir() and key in self.taken:
                raise UsageError(f"{folder} is a file, so it cannot be a folder")
        except (MemtoolError, OSError) as error:
            self.folders.pop(key, None)  # so that the next record for this folder is refused too
            raise BadRecordError(explain(error) if isinstance(error, OSError) else str(error)) from None
        return folder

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


def _placed(item: Item, placer: _Placer) -> str:
    folder, name = posixpath.split(item.path)
    if item.kind is Jotting:
        return posixpath.join(placer.folder(folder), name)
    if item.kind is Copy and name.lower().endswith(".md"):
        return placer.exact(item.path)
    return placer.claim(item.path, renamable=item.kind is Draft)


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
        if not (item := by_source.get(source)):
            return None
        return vault.shortest(item.path) + (f"#{item.anchor}" if item.anchor else "")

    for item in (item for item in new if item.kind is not Jotting):
        with plan.skipping(item):
            if not item.is_final:
                match item.load(spool):
                    case Draft() as draft:
                        data = compose_draft(draft, target)
                        loose = sum(not target(end) for ends in draft.links.values() for end in set(ends))
                        plan.left_out["link", "to a record that is not in the vault"] += loose
                    case Page() as page:
                        data = relinker.relinked(page, item.path).encode()
                check_size(data)
                item.ticket = spool.put(data)
            plan.changes.append(spool.new_file(item.path, item.ticket))


def _journal(ws: Workspace, path: str, items: list[Item], spool: Spool) -> Change:
    pairs = [(item, entry) for item in items if isinstance(entry := item.load(spool), Jotting)]
    pairs.sort(key=lambda pair: pair[1].moment.time())
    drafts = [journal.NewEntry(e.moment, e.text, e.title, {**e.fields, "source": e.source}) for _, e in pairs]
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
