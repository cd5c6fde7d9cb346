"""The facade's journal, life cycle and review."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from memtool.vault.base import Base

if TYPE_CHECKING:
    from memtool.recall.projects import CurrentScope
    from memtool.upkeep.consolidation import Consolidated
    from memtool.upkeep.decisions import Decision
    from memtool.upkeep.journal import Jotted
    from memtool.upkeep.lifecycle import Marked
    from memtool.upkeep.refining import Refined
    from memtool.upkeep.review import ReviewCounts, ReviewItem


class UpkeepMethods(Base):
    def jot(
        self,
        text: str,
        *,
        topic: str | None = None,
        tags: str | Iterable[str] | None = None,
        skill: str | None = None,
        kind: str | None = None,
        scope: str | None = None,
        global_: bool = False,
        captured: str | None = None,
        commit: bool = True,
        allow_secrets: bool = False,
    ) -> "Jotted":
        """Add an entry to today's journal. One that names who `captured` it awaits review.

        With `commit=False` it is committed with the next automatic commit.
        """
        from memtool.upkeep import journal

        return journal.jot(
            self._workspace,
            text,
            topic=topic,
            tags=tags,
            skill=skill,
            kind=kind,
            scope=scope,
            global_=global_,
            captured=captured,
            commit=commit,
            allow_secrets=allow_secrets,
        )

    def refine(
        self,
        *ids: str,
        apply: bool = False,
        scope: str | None = None,
        skill: str | None = None,
        since: str | None = None,
    ) -> "Refined":
        """The notes that these entries or journals would become, or all raw entries; `apply` writes them."""
        from memtool.upkeep.refining import refine

        return refine(self._workspace, ids, {"scope": scope, "skill": skill, "since": since}, apply)

    def scope(self) -> "CurrentScope":
        """Where notes go and recall looks first, and why."""
        from memtool.recall.projects import describe

        return describe(self._workspace)

    def set_scope(self, scope: str | None) -> "CurrentScope":
        """Make a scope the active one on this machine; None clears it."""
        from memtool.health.configuration import config

        config(self._workspace, "scope", scope or None, not scope)
        return self.scope()

    def protect(self, *ids: str, dry_run: bool = False) -> "Marked":
        """Keep notes from decaying, merging and being archived."""
        return self._mark("protect", ids, dry_run)

    def unprotect(self, *ids: str, dry_run: bool = False) -> "Marked":
        return self._mark("unprotect", ids, dry_run)

    def archive(self, *ids: str, dry_run: bool = False) -> "Marked":
        """Keep notes or journal entries out of recall. They stay where they are, so links keep working."""
        return self._mark("archive", ids, dry_run)

    def unarchive(self, *ids: str, dry_run: bool = False) -> "Marked":
        """Bring back notes that were archived, merged or superseded. A rule comes back to review."""
        return self._mark("unarchive", ids, dry_run)

    def _mark(self, action: str, ids: tuple[str, ...], dry_run: bool) -> "Marked":
        from memtool.upkeep.lifecycle import mark

        return mark(self._workspace, action, ids, dry_run)

    def consolidate(self, *, dry_run: bool = False) -> "Consolidated":
        """Archive what has faded, merge duplicates and share recall counts, in one commit."""
        from memtool.learning.rules import stale_rules
        from memtool.upkeep.consolidation import consolidate

        return consolidate(self._workspace, stale_rules, dry_run)

    def review(self, kinds: str | Iterable[str] | None = None) -> "list[ReviewItem]":
        """What awaits a decision: clash, pending, rule, contradiction, duplicate and captured items."""
        from memtool.learning.observing import observe_spooled
        from memtool.upkeep.queueing import queue

        observe_spooled(self._workspace)
        return queue(self._workspace, kinds)

    def review_item(self, id: str) -> "ReviewItem":
        """One item, by its id or by the name of the note that waits."""
        from memtool.upkeep.queueing import find_item
        from memtool.upkeep.sources import Sources

        return find_item(self._workspace, Sources(self._workspace), id)

    def review_counts(self) -> "ReviewCounts":
        """How many of each kind wait, but for duplicates and contradictions, which take a search."""
        from memtool.upkeep.review import review_counts

        return review_counts(self._workspace)

    def review_accept(self, id: str, *, keep: str = "first", text: str | None = None) -> "Decision":
        """Admit a note, entry or rule, or `keep` one side of a pair or clash; perhaps with a new `text`."""
        from memtool.learning import drafts
        from memtool.upkeep.decisions import accept

        def approve(rule: str, expected: str | None, text: str | None) -> tuple[str, str | None]:
            done = drafts.approve(self._workspace, rule, expected, text)
            return done.rule.id, done.commit

        return accept(self._workspace, id, keep, text, approve)

    def review_reject(self, id: str) -> "Decision":
        """Keep a note, entry or rule out for good. Of a pair or a clash, keep both sides."""
        from memtool.learning import drafts
        from memtool.upkeep.decisions import reject

        return reject(self._workspace, id, lambda rule: drafts.retire(self._workspace, rule, "rejected"))
