"""Keeping one vault's index current. Every answer starts with `Keeper.current`."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from memtool import files
from memtool.errors import MemtoolError, ModelError, Reporter
from memtool.index.reconcile import Pass, Update, is_current
from memtool.index.scan import Scan
from memtool.index.scanner import Scanner
from memtool.index.segment import SCHEMA, Manifest, Store
from memtool.index.snapshot import Snapshot
from memtool.locations import make_private
from memtool.models import library
from memtool.models.folders import TOKENIZER, require_tokenizers
from memtool.models.static import StaticModel
from memtool.settings import Settings

_FEW = 500  # Up to this many files are indexed in memory sooner than another process's lock is free.
_FEW_BYTES = 2_000_000
_UNSAVED_FILES, _UNSAVED_BYTES = 20, 20_000  # More changes than these are cheaper saved than reread.
_SLOW_TOKENIZER_BYTES = 6_000_000
_UNUSED_SECONDS = 7 * 86400


class Keeper:
    def __init__(self, root: Path, cache: Path, scanner: Scanner, *, of_team: bool) -> None:
        self.root, self.cache, self._scanner, self._of_team = root, cache, scanner, of_team
        self.unchanged: Callable[[], bool] | None = None  # True when file events show that no scan is needed
        self.last = Pass()
        self.renames: dict[str, str] = {}  # of `Update.renames`, until the workspace takes them
        self.names_files = not of_team  # False keeps quiet about broken files, whose names may be private
        self._snapshot: Snapshot | None = None
        self._found: Scan | None = None  # None when a scan is due
        self._is_reconciled = False  # whether `_snapshot` agrees with that scan
        self._settings: Settings | None = None  # of the last answer
        self._distrusted = False
        self._words_only: Snapshot | None = None

    def invalidate(self) -> None:
        """Files have changed: scan before the next answer."""
        self._forget_scan()
        self._scanner.forget()

    @contextmanager
    def one_scan(self) -> Iterator[None]:
        """Within this, only the first answer looks for changes, unless memtool itself writes."""
        usual = self.unchanged

        def first_check() -> bool:
            self.unchanged = lambda: True
            return usual is not None and usual()

        self.unchanged = first_check
        try:
            yield
        finally:
            self.unchanged = usual

    def rebuild(self) -> None:
        """Start the next pass from nothing."""
        self._distrusted, self._snapshot = True, None
        self.invalidate()

    def current(self, settings: Settings, reporter: Reporter, *, semantic: bool, offline: bool) -> Snapshot:
        """The index as the files now are. `semantic` allows fetching a model; without one, keywords do."""
        self._forget_if_outdated(settings)
        self.last = Pass()
        try:
            model = self._snapshot.model if self._snapshot else None
            if not (self._is_reconciled and model):
                model = _model(model, settings, reporter, semantic and not offline)
            if semantic and model:
                require_tokenizers()
            return self._reconciled(model, settings, reporter)
        except ModelError as error:
            if semantic:
                reporter.notice(f"searching by keyword only: {error}")
            return self._reconciled(None, settings, reporter)

    def beside(self, other: Snapshot, settings: Settings, reporter: Reporter) -> Snapshot:
        """As `current`, with the model of another vault's index, so that the two can be joined."""
        self._forget_if_outdated(settings)
        return self._reconciled(other.model, settings, reporter)

    def keyword_snapshot(self, settings: Settings, reporter: Reporter) -> Snapshot:
        """As fresh as `current`, but good only for words.

        A few changed notes are read and not saved to the index, which spares loading the model for them.
        """
        if self._snapshot is None and not self._distrusted:
            self._forget_if_outdated(settings)
            if self._words_only:
                return self._words_only
            update = self._since_saved(settings)
            if update.old.paths and update.is_within(_UNSAVED_FILES, _UNSAVED_BYTES):
                return self._keep_words(update)
        return self.current(settings, reporter, semantic=False, offline=True)

    def words_only(self, settings: Settings) -> Snapshot:
        """The saved index and all changes since, without loading a model or saving anything."""
        self._forget_if_outdated(settings)
        return self._words_only or self._keep_words(self._since_saved(settings))

    def model_is_slow_to_load(self, settings: Settings) -> bool:
        """Whether a large tokenizer, such as a multilingual one, has yet to be read."""
        with suppress(OSError):
            if self._snapshot is None and (model := _installed_model(settings)):
                return (model.folder / TOKENIZER).stat().st_size > _SLOW_TOKENIZER_BYTES
        return False

    def paths_if_far_behind(self, settings: Settings) -> list[str]:
        """Every note's path if catching up would take longer than a hook has. It indexes nothing."""
        if self._snapshot:
            return []
        self._forget_if_outdated(settings)
        update = self._since_saved(settings)
        return [] if update.is_within(_FEW, _FEW_BYTES) else update.found.paths

    def _forget_if_outdated(self, settings: Settings) -> None:
        if not (self.unchanged is not None and self.unchanged() and self._settings == settings):
            self._forget_scan()
        self._settings = settings

    def _forget_scan(self) -> None:
        self._found, self._is_reconciled, self._words_only = None, False, None

    def _scan(self, settings: Settings) -> Scan:
        if not self._found:
            if not self.root.is_dir():
                raise MemtoolError(f"the vault {self.root} is no longer there")
            self._found = self._scanner.scan(settings.ignore)
        return self._found

    def _since_saved(self, settings: Settings) -> Update:
        """What has changed since the index was saved, as an update that uses no model and saves nothing."""
        saved = self._store(_installed_model(settings)).load() or Manifest()
        found = self._scan(settings)
        update = Update(self.root, saved, found, None, None, Reporter(), self._of_team)
        self.renames |= update.renames()
        return update

    def _keep_words(self, update: Update) -> Snapshot:
        self._words_only = Snapshot(update.words_only(), None)
        return self._words_only

    def _store(self, model: StaticModel | None) -> Store:
        """Each model has an index of its own, so that a fallback to keywords costs nothing afterwards."""
        return Store(
            self.cache
            / "index"
            / f"{SCHEMA}-{'team-' * self._of_team}{model.fingerprint if model else 'keywords'}"
        )

    def _reconciled(self, model: StaticModel | None, settings: Settings, reporter: Reporter) -> Snapshot:
        store, snapshot = self._store(model), self._snapshot
        if snapshot and (snapshot.model is not model or not store.is_intact(snapshot.manifest)):
            snapshot = None
        if snapshot and self._is_reconciled:
            return snapshot
        self._is_reconciled = False
        if not snapshot and not self._distrusted and (saved := store.load()):
            snapshot = Snapshot(saved, model)  # before the scan, which may be under way on other cores
        manifest = snapshot.manifest if snapshot else None
        found = self._scan(settings)
        if not manifest or not is_current(manifest, found):
            notices = reporter if self.names_files else Reporter()
            manifest = self._updated(store, manifest, found, model, notices)
        if not snapshot or snapshot.manifest is not manifest:
            snapshot = Snapshot(manifest, model)
        self._snapshot, self._is_reconciled, self._distrusted = snapshot, True, False
        return snapshot

    def _updated(
        self,
        store: Store,
        known: Manifest | None,
        found: Scan,
        model: StaticModel | None,
        reporter: Reporter,
    ) -> Manifest:
        few = abs(found.count - (len(known.paths) if known else 0)) < _FEW
        with ExitStack() as stack:
            try:
                make_private(self.cache)
                _lock(stack, self.cache / "index.lock", 0.3 if few else 900, reporter)
            except (files.LockBusyError, OSError):
                update = Update(self.root, known or Manifest(), found, model, None, reporter, self._of_team)
            else:
                self._scanner.remember(found)
                saved = None if self._distrusted else store.load(known)
                if saved and is_current(saved, found):
                    return saved
                if not saved:
                    if not self._distrusted and store.file.exists():
                        reporter.notice("the index was damaged, and is being rebuilt from the notes")
                    _drop_unused(store.folder)
                update = Update(self.root, saved or Manifest(), found, model, store, reporter, self._of_team)
            self.renames |= update.renames()
            manifest, self.last = update.run()
            return manifest


def _lock(stack: ExitStack, file: Path, seconds: float, reporter: Reporter) -> None:
    task, deadline = "Waiting for another process to finish indexing", time.monotonic() + seconds
    try:
        while True:
            try:
                return stack.enter_context(files.locked(file, 0.3))
            except files.LockBusyError:
                if time.monotonic() >= deadline:
                    raise
                reporter.progress(task, 0, 1)
    finally:
        reporter.progress(task, 1, 1)


def _model(
    in_use: StaticModel | None, settings: Settings, reporter: Reporter, online: bool
) -> StaticModel | None:
    """The model to index with; the one already in use if it is the same, since that is warm.

    An endpoint belongs to the second stage, and its first is by keyword.
    """
    if not isinstance(model := library.load(settings, reporter, fetch=online), StaticModel):
        return None
    return in_use if in_use and in_use.fingerprint == model.fingerprint else model


def _installed_model(settings: Settings) -> StaticModel | None:
    with suppress(ModelError):
        return _model(None, settings, Reporter(), online=False)
    return None


def _drop_unused(wanted: Path) -> None:
    """Delete the indexes of other models and schemas that nothing has written for a week."""
    import shutil

    with suppress(OSError):
        for entry in os.scandir(wanted.parent):
            if entry.name != wanted.name and time.time() - entry.stat().st_mtime > _UNUSED_SECONDS:
                shutil.rmtree(entry.path, ignore_errors=True)
