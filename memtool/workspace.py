"""One open vault: what every operation below the facade is handed."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from memtool import files, locations, policy, teams
from memtool.errors import MemtoolError, Reporter
from memtool.notes.note import Origin, may_hold_links
from memtool.notes.project_records import read_records
from memtool.settings import Settings
from memtool.teams import Team

if TYPE_CHECKING:
    from memtool.git.origins import Origins
    from memtool.git.repository import Repository
    from memtool.index.keeper import Keeper
    from memtool.index.scanner import Scanner
    from memtool.index.snapshot import Snapshot
    from memtool.models.encoder import Encoder
    from memtool.models.vector_store import VectorStore

PERSON = policy.PERSON
UPKEEP = "upkeep"


@dataclass
class Workspace:
    """The vault's folder and settings, who is asking, and its index and repository, opened on first use."""

    root: Path  # a real path
    settings: Settings
    reporter: Reporter
    clock: Callable[[], datetime]  # local time, with its zone
    actor: str = PERSON  # or UPKEEP, or "agent:<name>"
    cwd: Path | None = None  # the folder that decides the current project
    offline: bool = False  # no download and no endpoint
    actor_variable: str = ""  # the environment variable that showed the actor to be an agent
    words_only: bool = False  # The same index, but no model is loaded: for a hook that is short of time.
    team: Team | None = None  # if this is a joined vault, and not the user's own
    spans: bool = field(default=False, init=False)  # see `spanning`

    @cached_property
    def cache(self) -> Path:
        return Path(locations.cache_folder(str(self.root)))

    @cached_property
    def state(self) -> Path:
        return Path(locations.state_folder(str(self.root)))

    @cached_property
    def repository(self) -> "Repository":
        from memtool.git.repository import Repository

        return Repository(
            self.root, self.state, enclosing=self.settings.git_enclosing, of_team=bool(self.team)
        )

    @cached_property
    def keeper(self) -> "Keeper":
        from memtool.index.keeper import Keeper

        return Keeper(self.root, self.cache, self._scanner, of_team=bool(self.team))

    @cached_property
    def _scanner(self) -> "Scanner":
        from memtool.index.scanner import Scanner

        return Scanner(self.root, self.cache)

    def scanning_ahead(self) -> AbstractContextManager[None]:
        """For a command that has yet to import NumPy: meanwhile, other cores look for changed files."""
        return self._scanner.ahead(self.settings.ignore)

    def file(self, path: str) -> Path:
        """Where a note or an attachment is, in this vault or a joined one. It is refused if it leads out."""
        team, inner = teams.split(self.settings.teams, path)
        return files.inside(team.root if team else self.root, inner)

    def of_team(self, team: Team) -> "Workspace":
        """A joined vault, for the same caller. Its settings are the user's, and none comes from its files."""
        if not team.is_present:
            raise MemtoolError(f"the folder of @{team.name}, {team.root}, is missing")
        if not (other := self._joined.get(team)):
            other = self._joined[team] = replace(self, root=team.root, team=team, words_only=True)
        other.settings = replace(self.settings, teams=(), private=(), ignore=(), scope="")
        for name in ("reporter", "clock", "actor", "actor_variable", "cwd", "offline"):
            setattr(other, name, getattr(self, name))
        return other

    @cached_property
    def _joined(self) -> "dict[Team, Workspace]":
        return {}

    @cached_property
    def team_heads(self) -> dict[Team, str | None]:
        """Each team's last commit, looked up once for each snapshot that needs it."""
        return {}

    @contextmanager
    def spanning(self) -> Iterator[None]:
        """Within this, a snapshot has the teams' notes too. Readers ask for it; upkeep and writers do not."""
        spans, self.spans = self.spans, True
        try:
            yield
        finally:
            self.spans = spans

    def encoder(self, *, fetch: bool = False) -> "Encoder | None":
        """The sentence encoder, or None if there is to be none. Raises ModelError if it cannot be had."""
        if self.words_only:
            return None
        names = self.settings.model, self.settings.encoder
        if names not in self._encoders:
            from memtool.models.library import load_encoder

            if not (found := load_encoder(self.settings, self.reporter, fetch=fetch and not self.offline)):
                return None
            self._encoders.clear()
            self._encoders[names] = found
        return self._encoders[names]

    @cached_property
    def _encoders(self) -> "dict[tuple[str, str], Encoder]":
        return {}

    @cached_property
    def vector_stores(self) -> "dict[Path, VectorStore]":
        return {}

    def snapshot(self, *, semantic: bool = False, whole: bool = False, teams: bool = False) -> "Snapshot":
        """The index, reconciled with the disk, as the actor may see it; or the `whole` of it.

        Only a `semantic` caller may fetch or call a model. It has the joined vaults with `teams`, or while
        `spanning` unless it is `whole`.
        """
        self.keeper.names_files = not policy.is_agent(self)
        teams = teams or (self.spans and not whole)
        if self.words_only:
            found = self.keeper.words_only(self.settings)
            return self._view(found, whole, teams, lambda other: other.keeper.words_only(other.settings))
        found = self.keeper.current(self.settings, self.reporter, semantic=semantic, offline=self.offline)
        return self._view(
            found, whole, teams, lambda other: other.keeper.beside(found, other.settings, self.reporter)
        )

    def keyword_snapshot(self) -> "Snapshot":
        """As fresh as `snapshot` and quicker, but it may lack vectors, so it is for keyword search only."""
        if self.words_only:
            return self.snapshot()
        self.keeper.names_files = not policy.is_agent(self)
        found = self.keeper.keyword_snapshot(self.settings, self.reporter)
        if found.model and self.spans and self.settings.teams:
            return self.snapshot()
        return self._view(found, False, self.spans, lambda other: other.keeper.words_only(other.settings))

    def _view(
        self, found: "Snapshot", whole: bool, teams: bool, index_of: "Callable[[Workspace], Snapshot]"
    ) -> "Snapshot":
        """What the actor may see of an index, perhaps joined with the `index_of` each team."""
        from memtool.index import views

        found = self._with_history(found)
        if teams and self.settings.teams:
            from memtool.recall.teams import joined

            found = joined(self, found, lambda other: other._with_history(index_of(other)))
        return views.view(self, found, self._origins.saved, agent=policy.is_agent(self) and not whole)

    def _with_history(self, found: "Snapshot") -> "Snapshot":
        """Git is asked about unmarked and undated notes once for each index."""
        from memtool.index import snapshot

        if self.keeper.renames and not self.team:
            from memtool.recall import usage

            usage.carry(self, self.keeper.renames)
            self.keeper.renames = {}
        if "view" not in found.columns.memo:
            found.columns.memo["view"] = True
            if not self.team and not self._origins.knows(self.root, paths := snapshot.unmarked_paths(found)):
                self._origins.learn(self.repository, paths)
            if len(undated := snapshot.undated_files(found)):
                from memtool.git.dates import CommitDates

                dates, indexed = CommitDates(self.cache), found.manifest.files
                dates.update(lambda: self.repository, found.paths, indexed, undated)
                found.columns.modified = dates.times(indexed["digest"], found.columns.modified)
        return found

    @contextmanager
    def request(
        self,
        *,
        actor: str = "",
        actor_variable: str = "",
        cwd: str | os.PathLike[str] | None = None,
        scope: str = "",
        reporter: Reporter | None = None,
        offline: bool = False,
    ) -> Iterator[None]:
        """Serve one caller of a long-lived process, and keep what is loaded for the next.

        What is not given stays as it is, except `cwd`: the server's folder is not the caller's project.
        """
        own = (self.actor, self.actor_variable, self.cwd, self.reporter, self.offline)
        own_settings = self.settings
        if actor:
            self.actor, self.actor_variable = actor, actor_variable
        if scope:
            self.settings = replace(self.settings, scope=scope)
        self.cwd = Path(cwd) if cwd else None
        self.reporter = reporter or self.reporter
        self.offline = offline or self.offline
        try:
            yield
        finally:
            self.actor, self.actor_variable, self.cwd, self.reporter, self.offline = own
            if scope:
                self.settings = own_settings

    @contextmanager
    def as_agent_sees(self) -> Iterator[None]:
        """For text that a person asks for, but that is meant for an agent or a model."""
        actor = self.actor
        self.actor = actor if policy.is_agent(self) else "agent:unknown"
        try:
            yield
        finally:
            self.actor = actor

    @cached_property
    def _origins(self) -> "Origins":
        from memtool.git.origins import Origins

        return Origins(self.cache / "origins.json")

    def origins(self) -> Mapping[str, Origin]:
        """By path, the memories that were saved without `memory: true`, as of the latest snapshot."""
        if "_origins" not in vars(self):
            self.keyword_snapshot()
        return self._origins.saved

    def project_folders(self) -> set[str]:
        return {project.scope for project in read_records(self.root).values()}

    def conceal_links(self, text: str, path: str) -> str:
        """The text of the note at `path`, without the links that would name a private note to an agent."""
        if may_hold_links(text) and (conceal := self.keyword_snapshot().columns.conceal):
            return conceal(text, path)
        return text

    @contextmanager
    def one_scan(self) -> Iterator[None]:
        """For one command of several steps: look at the disk once, and again only after a write of ours."""
        with ExitStack() as stack:
            for each in (self, *(self.of_team(team) for team in self.settings.teams if team.is_present)):
                stack.enter_context(each.keeper.one_scan())
            yield
