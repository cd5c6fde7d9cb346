"""The facade: what agents are told, and acting for one."""

import os
from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from memtool import policy
from memtool.vault.base import Base

if TYPE_CHECKING:
    from memtool.briefing.passages import Briefing


class AgentMethods(Base):
    def context(self, query: str = "", *, budget: int = 2000, seen: Collection[str] = ()) -> "Briefing":
        """Approved rules, the persona, the main notes or those about `query`, and what needs attention.

        `budget` is in tokens. Notes among `seen`, the `marks` of earlier briefings, are left out.
        Whoever asks, it holds only what an agent may see.
        """
        from memtool.briefing.context import context

        with self._workspace.as_agent_sees(), self.one_scan():
            return context(self._workspace, query, budget, seen)

    def reminders(
        self, text: str = "", *, skill: str = "", type: str | None = None, seen: Collection[str] = ()
    ) -> "Briefing":
        """Up to three reviewed passages that bear on `text`, after any experience notes about `skill`."""
        from memtool.briefing.passages import reminders

        with self._workspace.as_agent_sees():
            return reminders(self._workspace, text, skill, type, seen)

    def require_person(self, action: str) -> None:
        """Raise unless a person is acting: for what a front end does itself, such as serving the browser."""
        policy.require_person(self._workspace, action)

    def masked(self, message: str) -> str:
        """A message from elsewhere, without the paths of private notes if an agent is to read it."""
        from memtool.backup.disclosure import masked

        return masked(self._workspace, message)

    def commit_batched(self) -> None:
        """Commit what was written with `commit=False`. With nothing of the kind, git is not run."""
        from memtool.briefing.batches import commit_batched

        commit_batched(self._workspace)

    def one_scan(self) -> AbstractContextManager[None]:
        """For a while, check the disk once and not before every answer: for one request of several calls."""
        return self._workspace.one_scan()

    @contextmanager
    def acting_as(self, actor: str, variable: str = "") -> Iterator[None]:
        """For a while, see and do what `actor` may, as the watcher does for each client."""
        ws = self._workspace
        earlier = ws.actor, ws.actor_variable
        ws.actor, ws.actor_variable = actor, variable
        try:
            yield
        finally:
            ws.actor, ws.actor_variable = earlier

    @contextmanager
    def as_agent(self, name: str, cwd: str | os.PathLike[str] | None, *, scope: str = "") -> Iterator[None]:
        """For a while, act for an agent that works in `cwd`, or in `scope`."""
        ws = self._workspace
        earlier = ws.actor, ws.cwd, ws.settings
        plain = "".join(letter if letter.isalnum() else "-" for letter in name.lower()).strip("-")[:40]
        ws.actor, ws.cwd = f"agent:{plain or 'unknown'}", Path(cwd) if cwd else None
        ws.settings = replace(ws.settings, scope=scope) if scope else ws.settings
        try:
            yield
        finally:
            ws.actor, ws.cwd, ws.settings = earlier
