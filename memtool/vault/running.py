"""The facade: a vault's state and settings, and what a long-lived process needs."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from memtool.reporting import Reporter
from memtool.settings import Settings
from memtool.vault.base import Base

if TYPE_CHECKING:
    from memtool.health.configuration import Setting, SettingsEdit
    from memtool.health.indexing import Indexed
    from memtool.health.status import Status
    from memtool.models.library import ModelInfo
    from memtool.notes.note import Problem


class RunningMethods(Base):
    def index(self, *, rebuild: bool = False) -> "Indexed":
        """Bring the index up to date, as every answer does first; or `rebuild` it from nothing."""
        from memtool.health.indexing import index

        return index(self._workspace, rebuild)

    def status(self) -> "Status":
        """Counts and statistics; the state of the model, index, watcher and backup; what awaits review."""
        from memtool.health.status import status

        return status(self._workspace)

    def doctor(self) -> "tuple[Problem, ...]":
        """What is wrong, by file and line."""
        from memtool.health.doctor import doctor

        return doctor(self._workspace)

    def config(
        self, key: str | None = None, value: object | None = None, *, unset: bool = False
    ) -> "tuple[Setting, ...]":
        """Every setting, or just `key`: after setting it to `value`, or with `unset` to its default."""
        from memtool.health.configuration import config

        return config(self._workspace, key, value, unset)

    def save_settings(self, values: Mapping[str, object | None]) -> "tuple[SettingsEdit, ...]":
        """Store all of `values` or none; None restores a default. A new search model is tried first."""
        from memtool.health.configuration import save

        return save(self._workspace, values, try_model=True)

    def restore_settings(self, edits: "Sequence[SettingsEdit]") -> None:
        """Reverse what `save_settings` returned, unless the settings have changed since."""
        from memtool.health.configuration import restore

        restore(self._workspace, edits)

    def model(self, use: str | None = None, *, fetch: bool = False, rerank: bool = False) -> "ModelInfo":
        """The embedding model: after switching to `use`, or a `fetch`. `rerank` fetches the reranker."""
        from memtool.health.configuration import model

        return model(self._workspace, use, fetch, rerank)

    @property
    def settings(self) -> Settings:
        return self._workspace.settings

    def follow(self, unchanged: Callable[[], bool] | None) -> None:
        """Skip the scan of the disk whenever `unchanged` vouches for the time since its last call."""
        self._workspace.keeper.unchanged = unchanged

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep every other memtool writer out, so that several calls see no write but their own."""
        from memtool import changes

        with changes.lock(self._workspace):
            yield

    @contextmanager
    def lent(
        self, *, reporter: Reporter, cwd: str | os.PathLike[str] | None = None, offline: bool = False
    ) -> Iterator[None]:
        """For one request, act as if opened with these arguments, but keep what is loaded."""
        ws = self._workspace
        own = (ws.reporter, ws.cwd, ws.offline, ws.actor)
        ws.reporter, ws.cwd, ws.offline = reporter, None if cwd is None else Path(cwd), ws.offline or offline
        try:
            yield
        finally:
            ws.reporter, ws.cwd, ws.offline, ws.actor = own
