"""Keeping one vault's index current. Every answer starts with `Keeper.current`."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from memtool import files
from memtool.errors import MemtoolError, ModelError, Reporter
from memtool.index.reconcile import Pass, Update, WidthChangedError, is_current
from memtool.index.scan import Scan, scan
from memtool.index.segment import SCHEMA, Manifest, Store
from memtool.index.snapshot import Snapshot
from memtool.locations import make_private
from memtool.models import library
from memtool.models.folders import require_tokenizers
from memtool.models.static import StaticModel
from memtool.settings import Settings

_FEW = 500  # Up to this many files are indexed in memory sooner than another process's lock is free.
_FEW_BYTES = 2_000_000
_UNSAVED_FILES, _UNSAVED_BYTES = 20, 20_000  # More changes than these are cheaper saved than reread.
_UNUSED_SECONDS = 7 * 86400


class Keeper:
    def __init__(self, root: Path, cache: Path) -> None:
        self.root, self.cache = root, cache
        self.unchanged: Callable[[], bool] | None = None  # True when file events show that no scan is needed
        self.last = Pass()
        self.names_files = True  # False keeps quiet about broken files, whose names may be private
        self._snapshot: Snapshot | None = None
        self._settings: Settings | None = None  # None when a scan is due
        self._distrusted = False

    def invalidate(self) -> None:
        """Files have changed: scan before the next answer."""
        self._settings = None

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

    def current(self, settings: Settings, reporter: Reporter, *, semantic: bool, offline: bool) -> Snapshot:
        """The index as the files now are. `semantic` allows fetching a model; without one, keywords do."""
        is_fresh = self.unchanged is not None and self.unchanged() and self._settings == settings
        if not is_fresh:
            self.invalidate()
        self.last = Pass()
        try:
            model = self._snapshot.model if self._snapshot else None
            if not (is_fresh and isinstance(model, StaticModel)):
                model = _model(model, settings, reporter, semantic and not offline)
            if semantic and isinstance(model, StaticModel):
                require_tokenizers()
            try:
                return self._reconciled(model, settings, reporter)
            except WidthChangedError:
                self.rebuild()
                return self._reconciled(model, settings, reporter)
        except ModelError as error:
            if semantic:
                reporter.notice(f"searching by keyword only: {error}")
            return self._reconciled(None, settings, reporter)

    def keyword_snapshot(self, settings: Settings, reporter: Reporter) -> Snapshot:
        """As fresh as `current`, but good only for words.

        A few changed notes are read and not saved to the index, which spares loading the model for them.
        """
        with suppress(ModelError):
            is_cold = self._snapshot is None and not self._distrusted
            if is_cold and (saved := self._store(_model(None, settings, Reporter(), False)).load()):
                update = self._unsaved_update(saved, settings)
                if len(update.stale) <= _UNSAVED_FILES and update.stale_bytes <= _UNSAVED_BYTES:
                    return Snapshot(update.words_only(), None)
        return self.current(settings, reporter, semantic=False, offline=True)

    def paths_if_far_behind(self, settings: Settings) -> list[str]:
        """Every note's path if catching up would take longer than a hook has. It indexes nothing."""
        if self._snapshot is not None:
            return []
        try:
            model = _model(None, settings, Reporter(), False)
        except ModelError:
            model = None
        update = self._unsaved_update(self._store(model).load() or Manifest(), settings)
        return update.found.paths if len(update.stale) > _FEW or update.stale_bytes > _FEW_BYTES else []

    def _unsaved_update(self, saved: Manifest, settings: Settings) -> Update:
        """What has changed since `saved`, as an update that uses no model and saves nothing."""
        found = scan(self.root, settings.ignore, saved.ignored)
        return Update(self.root, saved, found, None, None, self.cache, Reporter())

    def _store(self, model: library.Model | None) -> Store:
        """Each model has an index of its own, so that a fallback to keywords costs nothing afterwards."""
        return Store(self.cache / "index" / f"{SCHEMA}-{model.fingerprint if model else 'keywords'}")

    def _reconciled(self, model: library.Model | None, settings: Settings, reporter: Reporter) -> Snapshot:
        store, snapshot = self._store(model), self._snapshot
        if snapshot and (snapshot.model is not model or not store.is_intact(snapshot.manifest)):
            snapshot = None
        if snapshot and self._settings:
            return snapshot
        self.invalidate()
        if not self.root.is_dir():
            raise MemtoolError(f"the vault {self.root} is no longer there")
        manifest = snapshot.manifest if snapshot else None if self._distrusted else store.load()
        found = scan(self.root, settings.ignore, manifest.ignored if manifest else {})
        if not manifest or not is_current(manifest, found):
            notices = reporter if self.names_files else Reporter()
            manifest = self._updated(store, manifest, found, model, notices)
        if not snapshot or snapshot.manifest is not manifest:
            snapshot = Snapshot(manifest, model)
        self._snapshot, self._settings, self._distrusted = snapshot, settings, False
        return snapshot

    def _updated(
        self,
        store: Store,
        known: Manifest | None,
        found: Scan,
        model: library.Model | None,
        reporter: Reporter,
    ) -> Manifest:
        few = abs(len(found.paths) - (len(known.paths) if known else 0)) < _FEW
        with ExitStack() as stack:
            try:
                make_private(self.cache)
                _lock(stack, self.cache / "index.lock", 0.3 if few else 900, reporter)
            except (files.LockBusyError, OSError):
                update = Update(self.root, known or Manifest(), found, model, None, self.cache, reporter)
            else:
                saved = None if self._distrusted else store.load(known)
                if saved and is_current(saved, found):
                    return saved
                if not saved:
                    if not self._distrusted and store.file.exists():
                        reporter.notice("the index was damaged, and is being rebuilt from the notes")
                    _drop_unused(store.folder)
                update = Update(self.root, saved or Manifest(), found, model, store, self.cache, reporter)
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
    in_use: library.Model | None, settings: Settings, reporter: Reporter, online: bool
) -> library.Model | None:
    """The model to index with; the one already in use if it is the same, since that is warm."""
    model = library.load(settings, reporter, fetch=online)
    if model and not online and not isinstance(model, StaticModel):
        return None
    return in_use if model and in_use and in_use.fingerprint == model.fingerprint else model


def _drop_unused(wanted: Path) -> None:
    """Delete the indexes of other models and schemas that nothing has written for a week."""
    import shutil

    with suppress(OSError):
        for entry in os.scandir(wanted.parent):
            if entry.name != wanted.name and time.time() - entry.stat().st_mtime > _UNUSED_SECONDS:
                shutil.rmtree(entry.path, ignore_errors=True)
