"""Opening a vault: what all of the facade's methods share."""

import os
from collections.abc import Callable
from datetime import datetime
from pathlib import Path

from memtool import locations, settings
from memtool.errors import MemtoolError
from memtool.reporting import Reporter
from memtool.workspace import PERSON, Workspace


def _now() -> datetime:
    return datetime.now().astimezone()


class Base:
    def __init__(
        self,
        path: str | os.PathLike[str] | None = None,
        *,
        actor: str = PERSON,
        cwd: str | os.PathLike[str] | None = None,
        reporter: Reporter | None = None,
        clock: Callable[[], datetime] = _now,
        offline: bool = False,
        actor_variable: str = "",
    ) -> None:
        """Open the vault at `path`, or the one that the command would use.

        `actor` is recorded in commits, `cwd` decides the current project, `reporter` hears notices and
        progress, and `offline` forbids downloads and endpoints. One thread at a time may use a Vault.
        An actor named `agent:...` sees and does only what an agent may; `actor_variable` is the environment
        variable that showed it to be one, which refusals then name.
        """
        root = Path(locations.find_vault(path))
        if not root.is_dir():
            cause = "is not a folder" if root.exists() else "does not exist"
            raise MemtoolError(f"the vault {root} {cause}; create one with `memtool init`, or pass --vault")
        reporter = reporter or Reporter()
        folder = None if cwd is None else Path(cwd)
        self._workspace = Workspace(
            root, settings.load(root, reporter), reporter, clock, actor, folder, offline, actor_variable
        )
        self._end_killed_write()

    def _end_killed_write(self) -> None:
        """No command may see half of a write whose process was killed. Usually this is one stat."""
        if os.path.exists(self._workspace.state / "unfinished"):
            from memtool import changes

            changes.end_killed_write(self._workspace)

    @property
    def path(self) -> Path:
        return self._workspace.root

    def reload(self) -> None:
        """Read the settings again, as a long-lived process should before each request."""
        self._end_killed_write()
        self._workspace.settings = settings.load(self.path, self._workspace.reporter)
