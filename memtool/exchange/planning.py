"""From admitted records to the changes of one commit: what is new, where it goes, and its bytes."""

import os
import posixpath
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from memtool import files, policy
from memtool.errors import MemtoolError, UsageError, explain
from memtool.exchange import ledger
from memtool.exchange.admission import Item, check_size, compose_draft
from memtool.exchange.ledger import Ledger
from memtool.exchange.records import BadRecordError, Copy, Draft, Jotting, Page, Skip, fingerprint
from memtool.exchange.relink import Relinker
from memtool.exchange.spool import Spool, SpooledChange
from memtool.index.snapshot import Snapshot
from memtool.notes.names import Files, fold
from memtool.notes.note import LARGEST_NOTE
from memtool.operations import journal
from memtool.operations.new_paths import NewPaths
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
                self.skips.append(item.record.place.skip(str(error)))
                item.path, item.is_skipped = "", True


def make_plan(ws: Workspace, items: Sequence[Item], spool: Spool) -> Plan:
    """Find the records that are new, give each a path, and render them. The caller holds the lock."""
    plan, imported = Plan(), Ledger(ws.root)
    for item in items:
        if isinstance(page := item.record, Page) and imported.find(page.bare_source, item.digest):
            item.record = replace(page, source=page.bare_source)
    earlier = [imported.find(item.record.source, item.digest) for item in items]
    plan.notices += imported.notices(filter(None, earlier))
    if all(earlier):  # no need for the index
        plan.unchanged = len(items)
        return plan
    snapshot = ws.snapshot()
    by_source = {source: note for note in snapshot.notes() if (source := note.text("source"))}
    placer = _Placer(ws.root, snapshot)
    new: dict[tuple[str, str], Item] = {}
    for item, line in zip(items, earlier, strict=True):
        source = item.record.source
        key, note = (source, item.digest), by_source.get(source)
        if key in new:  # the source has it twice
            item.path = new[key].path
        elif line:
            item.path = imported.present_path(line) or (note.path if note else "")
        elif note and not imported.has_source(source):  # it came in an export, or its ledger was removed
            item.path = note.path
        elif not _is_there(ws, item):
            with plan.skipping(item):
                item.path = placer.place(item)
                new[key] = item
            continue
        plan.unchanged += 1
        item.anchor = journal.anchor_of(note) if note and note.is_entry else ""
    _add_journals(ws, plan, list(new.values()))  # first, since links to entries need their anchors
    vault = Files({*snapshot.paths, *(item.path for item in items if item.path)})
    _add_files(plan, list(new.values()), items, spool, vault)
    added = [item for item in new.values() if item.path]
    plan.lines = [ledger.Line(item.record.source, item.digest, item.path) for item in added]
    plan.added, plan.pending = len(added), sum(item.pending for item in added)
    if policy.is_agent(ws):  # the instructions and guesses that it imports wait too
        allowed = policy.check_write(ws, plan.changes, "import")
        plan.pending += sum(mine is not theirs for mine, theirs in zip(plan.changes, allowed, strict=True))
    plan.notices += [str(item.record.place.skip(item.remark)) for item in added if item.remark]
    if changed := sum(imported.has_source(item.record.source) for item in added):
        plan.notices.append(
            f"{changed} of the new notes share a `source` with earlier ones, but not their text"
        )
    return plan


def _is_there(ws: Workspace, item: Item) -> bool:
    """Whether the vault has this very file, as when it was copied in by hand or exported from here."""
    if isinstance(item.record, Page | Copy):
        with suppress(OSError, ValueError, MemtoolError):
            if (ws.root / item.path).stat().st_size <= LARGEST_NOTE:
                data = files.inside(ws.root, item.path).read_bytes()
                return fingerprint(read_text(data) if isinstance(item.record, Page) else data) == item.digest
    return False


class _Placer(NewPaths):
    """NewPaths that never lead through a symbolic link, and that can give an exported note its own path."""

    def __init__(self, root: Path, snapshot: Snapshot) -> None:
        super().__init__(root, snapshot)
        self._exact: dict[str, bool] = {}  # whether it is a file, and not a folder above one
        other_case = Path(str(root).swapcase())
        self._ignores_case = other_case != root and os.path.exists(other_case) and other_case.samefile(root)

    def place(self, item: Item) -> str:
        if isinstance(item.record, Jotting):
            folder, name = posixpath.split(item.path)
            return posixpath.join(self.folder(folder), name)
        if isinstance(item.record, Copy) and item.record.is_note:
            return self._exactly(item.path)
        return self.claim(item.path, renamable=isinstance(item.record, Draft))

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

    def _exactly(self, path: str) -> str:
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


def _add_files(plan: Plan, new: Sequence[Item], items: Sequence[Item], spool: Spool, vault: Files) -> None:
    """Plan the files of the `new` items, with links that lead to where all of the `items` are."""
    placed = [item for item in items if item.path]
    by_source = {item.record.source: item for item in placed}
    moved = {item.record.place.file: item.path for item in placed if isinstance(item.record, Page | Copy)}
    names = [(page.place.file, page.names) for item in placed if isinstance(page := item.record, Page)]
    relinker = Relinker(moved, names, vault)

    def target(source: str) -> str | None:
        if not (item := by_source.get(source)):
            return None
        return vault.shortest(item.path) + (f"#{item.anchor}" if item.anchor else "")

    for item in (item for item in new if not isinstance(item.record, Jotting)):
        record, data = item.record, None
        with plan.skipping(item):
            if isinstance(record, Page):
                data = relinker.relinked(item.read().decode(), record.place.file, item.path).encode()
            elif isinstance(record, Draft) and record.has_links:
                data = compose_draft(record, target)
                loose = sum(not target(end) for ends in record.links.values() for end in set(ends))
                plan.left_out["link", "to a record that is not in the vault"] += loose
            if data is not None:
                check_size(data)
                item.read = spool.put(data)
            plan.changes.append(SpooledChange(item.path, None, item.read))


def _add_journals(ws: Workspace, plan: Plan, new: Sequence[Item]) -> None:
    journals = defaultdict(list)
    for item in new:
        if isinstance(item.record, Jotting):
            journals[item.path].append((item, item.record))
    for path, pairs in journals.items():
        pairs.sort(key=lambda pair: pair[1].moment.time())
        with plan.skipping(*(item for item, _ in pairs)):
            plan.changes.append(_journal(ws, path, pairs))


def _journal(ws: Workspace, path: str, pairs: list[tuple[Item, Jotting]]) -> Change:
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
