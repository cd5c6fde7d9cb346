"""The facade: corrections, rules, extraction and the persona."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from memtool.errors import MemtoolError, NotFoundError
from memtool.vault.base import Base

if TYPE_CHECKING:
    from os import PathLike

    from memtool.learning.results import (
        Approval,
        Correction,
        Extraction,
        Overlap,
        Persona,
        Promotion,
        Proposal,
        Rule,
    )


class LearningMethods(Base):
    def observe_prompt(
        self, prompt: str, previous: str | Callable[[], str] = "", session: str = ""
    ) -> "Correction | None":
        """Count hits of the rules that a prompt is relevant to, and record it if it is a correction.

        `previous` is the agent's last message, or a function that is called only when that is needed.
        """
        from memtool.learning.observing import observe_prompt

        return observe_prompt(self._workspace, prompt, previous, session)

    def observe_spooled(self) -> None:
        """Observe each prompt and error that the hook command has received and left on disk."""
        from memtool.learning.observing import observe_spooled

        observe_spooled(self._workspace)

    def observe_error(self, tool: str, input: object, error: str, session: str = "") -> "Correction | None":
        """Record a failure once it has recurred. An empty `tool` means an error of the agent itself."""
        from memtool.learning.failures import observe_error

        return observe_error(self._workspace, tool, input, error, session)

    def corrections(self, status: str = "pending") -> "tuple[Correction, ...]":
        """Those that are `pending`, `kept`, `promoted` or `ignored`, or `all`; the most repeated first."""
        from memtool.learning.corrections import list_corrections

        self.observe_spooled()
        return list_corrections(self._workspace, status)

    def correction(self, id: str) -> "Correction":
        from memtool.learning.corrections import find_correction

        return find_correction(self._workspace, id)

    def ignore_correction(self, id: str) -> "Correction":
        """Set a correction aside. Its repeats are then not recorded."""
        from memtool.learning.corrections import ignore

        return ignore(self._workspace, id)

    def promote_correction(self, id: str, text: str | None = None, *, global_: bool = False) -> "Rule":
        """Propose a rule from a correction and those like it, in their words or as `text`."""
        from memtool.learning.corrections import promote

        return self.rule(promote(self._workspace, id, text, global_))

    def delete_correction(self, id: str) -> "Correction":
        """Erase an overheard correction from this machine, with any unapproved rule proposed from it."""
        from memtool.learning.corrections import delete

        return delete(self._workspace, id)

    def reopen_overheard(self, id: str) -> None:
        """Take back ignoring or promoting a correction, or rejecting a rule that was proposed from some."""
        from memtool.learning.drafts import reopen

        reopen(self._workspace, id)

    def rules(self, status: str | Sequence[str] | None = None) -> "tuple[Rule, ...]":
        """The rules with these statuses, or `all`. By default, all but the rejected and archived."""
        from memtool.learning.drafts import list_rules

        self.observe_spooled()
        return list_rules(self._workspace, status)

    def rule(self, id: str) -> "Rule":
        from memtool.learning.drafts import find_rule

        return find_rule(self._workspace, id)

    def approved_rules(self) -> "tuple[Rule, ...]":
        """What may be injected here: the current project's rules, then the general ones, most hit first."""
        from memtool.learning.rules import approved_rules

        return approved_rules(self._workspace)

    def rule_overlaps(self, id: str) -> "tuple[Overlap, ...]":
        """The other rules that share over 0.6 of their words with this one."""
        from memtool.learning.rules import overlaps

        return overlaps(self._workspace, self.rule(id))

    def approve_rule(self, id: str, *, expected: str | None = None) -> "Approval":
        """Put a rule in force. Only a person may. `expected` is the `Rule.hash` of the text they read."""
        from memtool.learning.drafts import approve

        return approve(self._workspace, id, expected)

    def edit_rule(self, id: str, text: str, *, expected: str | None = None) -> "Rule":
        """Replace a rule's text. It then awaits review."""
        from memtool.learning.drafts import edit

        return edit(self._workspace, id, text, expected)

    def reject_rule(self, id: str) -> "Rule":
        from memtool.learning.drafts import retire

        return retire(self._workspace, id, "rejected")

    def archive_rule(self, id: str) -> "Rule":
        from memtool.learning.drafts import retire

        return retire(self._workspace, id, "archived")

    def promote_rule(
        self,
        id: str,
        file: "str | PathLike[str] | None" = None,
        *,
        remove: bool = False,
        revert: bool = False,
        dry_run: bool = False,
    ) -> "Promotion":
        """Write an approved rule into a marked block of `file`: by default, the repository's AGENTS.md.

        `revert` puts the item back as it was before the last promotion or removal.
        """
        from memtool.learning import promotion

        with suppress(NotFoundError):  # the copy of a deleted rule can still be removed
            if not (rule := self.rule(id)).path:
                raise MemtoolError(f"{rule.id} is {rule.status}; only an approved rule can be promoted")
            id = rule.id
        if revert:
            return promotion.revert(self._workspace, id, file, dry_run)
        return promotion.promote(self._workspace, id, file, remove, dry_run)

    def persona(self, *, dry_run: bool = False) -> "Persona":
        """Build or refresh persona.md from preferences and approved rules, keeping the user's edits."""
        from memtool.learning.persona import build

        return build(self._workspace, dry_run)

    def persona_text(self) -> str:
        """The persona as it may be injected; empty if there is none. This writes nothing."""
        from memtool.learning.persona import for_agents

        return for_agents(self._workspace)

    def extract(
        self,
        source: "str | PathLike[str] | None" = None,
        *,
        text: str | None = None,
        scope: str | None = None,
        patterns: bool = False,
        dry_run: bool = False,
    ) -> "Extraction":
        """Queue memories from a transcript or document, from `text`, or else from new journal entries.

        `patterns` leaves the configured model out.
        """
        from memtool.learning.extraction import extract

        return extract(self._workspace, source, text, scope, patterns, dry_run)

    def propose(
        self,
        text: str,
        *,
        type: str = "fact",
        title: str | None = None,
        tags: str | Sequence[str] | None = None,
        scope: str | None = None,
        global_: bool = False,
        confidence: float | None = None,
        source: str | None = None,
        based_on: Sequence[str] = (),
        supersedes: Sequence[str] = (),
        sensitive: bool = False,
    ) -> "Proposal":
        """Queue one memory, or with `type="rule"` one rule, for a person to review."""
        from memtool.learning.proposals import Candidate, propose
        from memtool.notes.names import clean_tags

        candidate = Candidate(
            text,
            type,
            title=title or "",
            tags=clean_tags(tags),
            scope="" if global_ else scope,
            confidence=confidence,
            source=source or "",
            based_on=tuple(based_on),
            supersedes=tuple(supersedes),
            sensitive=sensitive,
        )
        return propose(self._workspace, candidate)
