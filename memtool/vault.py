"""`Vault`, which every front end calls. It opens a vault, and binds each operation to it as a method."""

import inspect
import os
from collections.abc import Callable
from datetime import datetime
from functools import wraps
from importlib import import_module
from pathlib import Path
from types import MethodType
from typing import TYPE_CHECKING, Any, Concatenate, Generic, Literal, ParamSpec, Self, TypeVar, cast, overload

from memtool import locations, settings
from memtool.errors import MemtoolError, Reporter, UsageError
from memtool.settings import Settings
from memtool.workspace import PERSON, Workspace


class _Name:
    """A dotted name that is not imported yet, since importing every operation takes longer than a recall."""

    def __init__(self, dotted: str) -> None:
        self._dotted = dotted

    def __getattr__(self, part: str) -> "_Name":
        return _Name(f"{self._dotted}.{part}")

    def _load(self) -> Any:
        module, _, name = self._dotted.rpartition(".")
        return getattr(import_module(module), name)


if TYPE_CHECKING:
    import memtool.exchange.export
    import memtool.exchange.importing
    import memtool.learning.briefing
    import memtool.learning.extraction.extract
    import memtool.learning.overheard.corrections
    import memtool.learning.overheard.failures
    import memtool.learning.overheard.observe
    import memtool.learning.persona
    import memtool.learning.proposals
    import memtool.learning.reminders
    import memtool.learning.review.counts
    import memtool.learning.review.decisions
    import memtool.learning.review.queue
    import memtool.learning.rules.decisions
    import memtool.learning.rules.promotion
    import memtool.learning.rules.reading
    import memtool.operations.backup
    import memtool.operations.check
    import memtool.operations.clashes
    import memtool.operations.commit_edits
    import memtool.operations.config
    import memtool.operations.consolidate
    import memtool.operations.create
    import memtool.operations.disclosure
    import memtool.operations.doctor
    import memtool.operations.graph
    import memtool.operations.history
    import memtool.operations.journal
    import memtool.operations.lifecycle
    import memtool.operations.linking
    import memtool.operations.move
    import memtool.operations.patch
    import memtool.operations.recall
    import memtool.operations.refine
    import memtool.operations.share
    import memtool.operations.show
    import memtool.operations.status
    import memtool.operations.sync
    import memtool.operations.team
    import memtool.operations.undo
    import memtool.operations.update
    import memtool.recall.projects
    import memtool.recall.results
else:
    memtool = _Name("memtool")

Options = ParamSpec("Options")
Result = TypeVar("Result")


class _Operation(Generic[Options, Result]):
    """A function of a Workspace, as a method of Vault with the same signature and docstring."""

    def __init__(
        self,
        function: Callable[Concatenate[Workspace, Options], Result],
        teams: Literal["span", "route", ""] = "",
    ) -> None:
        """`teams`: it reads the joined vaults too, or else it runs in the vault that its ids name."""
        self._function, self._teams = cast(_Name, function), teams

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    @overload
    def __get__(self, vault: None, owner: type) -> Callable[Concatenate["Vault", Options], Result]: ...
    @overload
    def __get__(self, vault: "Vault", owner: type) -> Callable[Options, Result]: ...
    def __get__(self, vault: "Vault | None", owner: type) -> Callable[..., Result]:
        function: Callable[Concatenate[Workspace, Options], Result] = self._function._load()
        teams = self._teams

        @wraps(function)
        def method(self: Vault, /, *args: Options.args, **options: Options.kwargs) -> Result:
            ws = self._workspace
            if not (teams and ws.settings.teams):
                return function(ws, *args, **options)
            if teams == "route":
                from memtool.operations.team_edits import routed

                return cast(Result, routed(ws, function, *args, **options))
            with ws.spanning():
                return function(ws, *args, **options)

        if vault is not None:
            return MethodType(method, vault)
        # `help(Vault)` reads this signature, which would otherwise begin with `ws`.
        declared = inspect.signature(function)
        first, *others = declared.parameters.values()
        first = first.replace(name="self", annotation=first.empty)
        vars(method)["__signature__"] = declared.replace(parameters=[first, *others])
        method.__name__ = self._name
        return method


def _now() -> datetime:
    return datetime.now().astimezone()


class Vault:
    """A folder of Markdown notes. Each command of `memtool` is the method of the same name."""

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

    @classmethod
    def init(
        cls,
        path: str | os.PathLike[str] | None = None,
        *,
        starter: bool = False,
        source: str | None = None,
        reporter: Reporter | None = None,
    ) -> Self:
        """Make a new or existing folder a vault and open it. `source` is a git remote to clone first."""
        from memtool.operations import init

        root = Path(locations.find_vault(path))
        if root.exists() and not root.is_dir():
            raise UsageError(f"{root} is a file; a vault is a folder")
        if source:
            init.clone(source, root, reporter or Reporter())
        root.mkdir(parents=True, exist_ok=True)
        vault = cls(root, reporter=reporter)
        init.prepare(vault._workspace)
        if starter:
            init.add_starter(vault._workspace)
        return vault

    @property
    def workspace(self) -> Workspace:
        """What the operations are handed. For memtool's own front ends."""
        return self._workspace

    @property
    def path(self) -> Path:
        return self._workspace.root

    def reload(self) -> None:
        """Read the settings again, as a long-lived process should before each request."""
        self._end_killed_write()
        self._workspace.settings = settings.load(self.path, self._workspace.reporter)

    @property
    def settings(self) -> Settings:
        return self._workspace.settings

    def _end_killed_write(self) -> None:
        """No command may see half of a write whose process was killed. Usually this is one stat."""
        if os.path.exists(self._workspace.state / "unfinished"):
            from memtool import write

            write.finish_interrupted_write(self._workspace)

    masked = _Operation(memtool.operations.disclosure.masked)
    commit_batched = _Operation(memtool.operations.commit_edits.commit_batched)
    remember = _Operation(memtool.operations.create.remember)
    draft = _Operation(memtool.operations.create.draft)
    show = _Operation(memtool.operations.show.show)
    update = _Operation(memtool.operations.update.update, teams="route")
    check = _Operation(memtool.operations.check.check, teams="span")
    confirm = _Operation(memtool.operations.check.confirm, teams="route")
    move = _Operation(memtool.operations.move.move)
    forget = _Operation(memtool.operations.lifecycle.forget, teams="route")
    link = _Operation(memtool.operations.linking.link, teams="span")
    unlink = _Operation(memtool.operations.linking.unlink, teams="span")
    neighbors = _Operation(memtool.operations.graph.neighbors, teams="span")
    tree = _Operation(memtool.operations.graph.tree, teams="span")
    apply = _Operation(memtool.operations.patch.apply)
    sync = _Operation(memtool.operations.sync.sync)
    commit_edits = _Operation(memtool.operations.commit_edits.commit_edits)
    backup_state = _Operation(memtool.operations.backup.backup_state)
    backup_warning = _Operation(memtool.operations.backup.backup_warning)
    history = _Operation(memtool.operations.history.history, teams="route")
    diff = _Operation(memtool.operations.history.diff, teams="route")
    restore = _Operation(memtool.operations.undo.restore, teams="route")
    undo = _Operation(memtool.operations.undo.undo)
    clashes = _Operation(memtool.operations.clashes.clashes)
    settle_clash = _Operation(memtool.operations.clashes.settle_clash)
    index = _Operation(memtool.operations.status.index, teams="span")
    status = _Operation(memtool.operations.status.status)
    doctor = _Operation(memtool.operations.doctor.doctor)
    config = _Operation(memtool.operations.config.config)
    save_settings = _Operation(memtool.operations.config.save_settings)
    restore_settings = _Operation(memtool.operations.config.restore_settings)
    model = _Operation(memtool.operations.config.model)
    jot = _Operation(memtool.operations.journal.jot)
    refine = _Operation(memtool.operations.refine.refine)
    set_scope = _Operation(memtool.operations.config.set_scope)
    protect = _Operation(memtool.operations.lifecycle.protect, teams="route")
    unprotect = _Operation(memtool.operations.lifecycle.unprotect, teams="route")
    archive = _Operation(memtool.operations.lifecycle.archive, teams="route")
    unarchive = _Operation(memtool.operations.lifecycle.unarchive, teams="route")
    consolidate = _Operation(memtool.operations.consolidate.consolidate)

    recall = _Operation(memtool.operations.recall.recall, teams="span")
    list = _Operation(memtool.recall.results.list_, teams="span")
    scope = _Operation(memtool.recall.projects.scope)

    context = _Operation(memtool.learning.briefing.context, teams="span")
    reminders = _Operation(memtool.learning.reminders.reminders, teams="span")
    observe_prompt = _Operation(memtool.learning.overheard.observe.observe_prompt)
    observe_spooled = _Operation(memtool.learning.overheard.observe.observe_spooled)
    observe_error = _Operation(memtool.learning.overheard.failures.observe_error)
    corrections = _Operation(memtool.learning.overheard.corrections.corrections)
    correction = _Operation(memtool.learning.overheard.corrections.correction)
    ignore_correction = _Operation(memtool.learning.overheard.corrections.ignore_correction)
    promote_correction = _Operation(memtool.learning.overheard.corrections.promote_correction)
    delete_correction = _Operation(memtool.learning.overheard.corrections.delete_correction)
    reopen_overheard = _Operation(memtool.learning.overheard.corrections.reopen_overheard)
    rules = _Operation(memtool.learning.rules.reading.rules)
    rule = _Operation(memtool.learning.rules.reading.rule)
    approved_rules = _Operation(memtool.learning.rules.reading.approved_rules)
    rule_overlaps = _Operation(memtool.learning.rules.reading.rule_overlaps)
    approve_rule = _Operation(memtool.learning.rules.decisions.approve_rule)
    edit_rule = _Operation(memtool.learning.rules.decisions.edit_rule)
    reject_rule = _Operation(memtool.learning.rules.decisions.reject_rule)
    archive_rule = _Operation(memtool.learning.rules.decisions.archive_rule)
    promote_rule = _Operation(memtool.learning.rules.promotion.promote_rule)
    persona = _Operation(memtool.learning.persona.persona)
    persona_text = _Operation(memtool.learning.persona.persona_text)
    extract = _Operation(memtool.learning.extraction.extract.extract)
    propose = _Operation(memtool.learning.proposals.propose)
    review = _Operation(memtool.learning.review.queue.review)
    review_item = _Operation(memtool.learning.review.queue.review_item)
    review_counts = _Operation(memtool.learning.review.counts.review_counts)
    review_accept = _Operation(memtool.learning.review.decisions.review_accept)
    review_reject = _Operation(memtool.learning.review.decisions.review_reject)

    team_join = _Operation(memtool.operations.team.team_join)
    team_list = _Operation(memtool.operations.team.team_list)
    team_leave = _Operation(memtool.operations.team.team_leave)
    share = _Operation(memtool.operations.share.share)

    import_notes = _Operation(memtool.exchange.importing.import_notes)
    export = _Operation(memtool.exchange.export.export)
