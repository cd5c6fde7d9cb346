"""The facade's history and sync."""

from datetime import date
from typing import TYPE_CHECKING

from memtool.vault.base import Base

if TYPE_CHECKING:
    from memtool.backup.clashes import Clash
    from memtool.backup.edits import EditsCommitted
    from memtool.backup.past import Diff
    from memtool.backup.reverting import Restored, Undone
    from memtool.backup.state import BackupState
    from memtool.backup.syncing import Synced
    from memtool.changes import Receipt
    from memtool.history.log import Event


class HistoryMethods(Base):
    def sync(
        self,
        remote: str | None = None,
        *,
        allow_secrets: bool = False,
        allow_deletions: bool = False,
        interactive: bool = False,
    ) -> "Synced":
        """Commit, fetch, merge and push; `remote` sets the URL first. It raises unless the remote has it all.

        Files that may not be committed are in the result's `held`. Git may prompt only if `interactive`.
        """
        from memtool.backup import syncing

        return syncing.sync(
            self._workspace,
            remote,
            allow_secrets=allow_secrets,
            allow_deletions=allow_deletions,
            interactive=interactive,
        )

    def commit_edits(self, *, settle: float = 0) -> "EditsCommitted":
        """Commit editor changes older than `settle` seconds. What stops it is in `blocked`, not raised."""
        from memtool.backup import edits

        return edits.commit_edits(self._workspace, settle=settle)

    def backup_state(self) -> "BackupState":
        """What is not backed up yet, and why. It does not use the network."""
        from memtool.backup import state

        return state.backup_state(self._workspace)

    def backup_warning(self) -> str | None:
        """One line if backup is failing or overdue. It runs no git."""
        from memtool.backup import state

        return state.warning(self._workspace)

    def history(
        self,
        id: str | None = None,
        *,
        actor: str | None = None,
        since: str | date | None = None,
        until: str | date | None = None,
        limit: int | None = 20,
    ) -> "list[Event]":
        """The commits of the vault, or of one note through its renames, newest first. Limit 0 is all."""
        from memtool.backup import past

        return past.history(self._workspace, id, actor=actor, since=since, until=until, limit=limit)

    def diff(self, id: str, rev: str | date | None = None, *, only: bool = False) -> "Diff":
        """A note's latest change, or all since a revision or date, or `only` what that revision changed."""
        from memtool.backup import past

        return past.diff(self._workspace, id, rev, only=only)

    def restore(
        self,
        id: str | None = None,
        *,
        at: str | date | None = None,
        missing: bool = False,
        dry_run: bool = False,
    ) -> "Restored":
        """Bring back a note's previous version, or the one `at` a revision or date; deleted notes too.

        With `missing` and no id, bring back every file whose deletion is not committed yet.
        """
        from memtool.backup import reverting

        return reverting.restore(self._workspace, id, at=at, missing=missing, dry_run=dry_run)

    def undo(self, rev: str | None = None, *, dry_run: bool = False) -> "Undone":
        """Reverse a commit with a new one: by default, this machine's last deliberate command.

        That command need not have been committed. An agent undoes only its own commands. Where a person and
        an agent both wrote within minutes, it raises an error whose `candidates` are the two commands.
        """
        from memtool.backup import reverting

        done = reverting.undo(self._workspace, rev, dry_run=dry_run)
        if done.undone.operation == "rules" and done.undone.parents and not dry_run:
            from memtool.learning.promotion import follow_undo

            follow_undo(self._workspace, done.undone.commit)
        return done

    def clashes(self) -> "list[Clash]":
        """What syncs have kept twice, until a person settles it."""
        from memtool.backup import clashes

        return clashes.clashes(self._workspace)

    def settle_clash(self, id: str, keep: str = "ours", text: str | None = None) -> "Receipt":
        """Keep "ours", "theirs" or "both", or else `text`. `id` is the clash's or the note's."""
        from memtool.backup import clashes

        return clashes.settle(self._workspace, id, keep, text)
