"""Routes for what a person decides: the review queue, corrections, rules and the persona."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from memtool import serial, write
from memtool.errors import MemtoolError, NotFoundError
from memtool.learning.review.queue import KINDS
from memtool.vault import Vault
from memtool.web import pages
from memtool.web.routing import PAGE, Routes, paged

route = Routes()

_USUAL_KINDS = tuple(kind for kind in KINDS if kind != "captured")  # nobody need get through those
_LONGEST_SOURCE = 600  # characters


def _undoable(vault: Vault, action: Callable[[], object]) -> dict[str, Any]:
    """An action's result with the commit that it made. No other writer's can come in between."""
    with write.lock(vault.workspace):
        before = _recent_commands(vault)
        result = serial.jsonable(action())
        made = [commit for commit in _recent_commands(vault) if commit not in before]
    return {"commit": made[0] if len(made) == 1 else None, **result}


def _recent_commands(vault: Vault) -> list[str]:
    with suppress(MemtoolError):  # a folder without history
        events = vault.history(limit=10)
        return [e.commit for e in events if e.actor == "person" and not e.automatic and e.operation != "edit"]
    return []


@route("GET", "review", slow=True)
def review(vault: Vault, *, kind: str = "", scope: str = "", offset: int = 0, limit: int = PAGE) -> object:
    items = vault.review(kind or _USUAL_KINDS, scope=scope)
    return paged([vars(item) | {"routine": item.is_routine} for item in items], offset, limit)


@route("POST", "review/accept")
def accept(vault: Vault, *, id: str, keep: str = "first", text: str | None = None) -> object:
    return vault.review_accept(id, keep=keep, text=text)


@route("POST", "review/reject")
def reject(vault: Vault, *, id: str) -> object:
    return vault.review_reject(id)


@route("GET", "corrections")
def corrections(vault: Vault, *, status: str = "pending", offset: int = 0, limit: int = PAGE) -> object:
    return paged(vault.corrections(status), offset, limit)


@route("POST", "correction/ignore")
def ignore_correction(vault: Vault, *, id: str) -> object:
    return _undoable(vault, lambda: vault.ignore_correction(id))


@route("POST", "correction/promote")
def promote_correction(vault: Vault, *, id: str, text: str | None = None) -> object:
    return _undoable(vault, lambda: vault.promote_correction(id, text))


@route("POST", "correction/delete")
def delete_correction(vault: Vault, *, id: str) -> object:
    return vault.delete_correction(id)


@route("POST", "overheard/reopen")
def reopen(vault: Vault, *, id: str) -> object:
    vault.reopen_overheard(id)
    return {"id": id}


@route("GET", "rules")
def rules(vault: Vault, *, status: str = "", offset: int = 0, limit: int = PAGE) -> object:
    return paged(vault.rules(status.split(",") if status else None), offset, limit)


@route("GET", "rule")
def rule(vault: Vault, *, id: str) -> object:
    found = vault.rule(id)
    sources = [_source(vault, source) for source in found.sources]
    return {"rule": found, "sources": sources, "overlaps": vault.rule_overlaps(id)}


def _source(vault: Vault, id: str) -> dict[str, str]:
    """The `path` is empty for a correction that is kept only on this machine."""
    try:
        correction = vault.correction(id)
        path, text = correction.path, correction.text
    except MemtoolError:  # any note can be a rule's source
        path, text = "", "This correction has been deleted."
        with suppress(NotFoundError):
            note = vault.show(id)
            path, text = note.path, note.body.strip()
    return {"id": id, "path": path, "text": text[:_LONGEST_SOURCE]}


@route("POST", "rule/approve")
def approve_rule(vault: Vault, *, id: str, expected: str) -> object:
    return vault.approve_rule(id, expected=expected)


@route("POST", "rule/edit")
def edit_rule(vault: Vault, *, id: str, text: str, expected: str) -> object:
    return _undoable(vault, lambda: vault.edit_rule(id, text, expected=expected))


@route("POST", "rule/reject")
def reject_rule(vault: Vault, *, id: str) -> object:
    return _undoable(vault, lambda: vault.reject_rule(id))


@route("POST", "rule/archive")
def archive_rule(vault: Vault, *, id: str) -> object:
    return _undoable(vault, lambda: vault.archive_rule(id))


@route("POST", "rule/promote")
def promote_rule(
    vault: Vault, *, id: str, remove: bool = False, revert: bool = False, dry_run: bool = False
) -> object:
    """A request cannot name the file: it is the AGENTS.md of the repository that `look` was started in."""
    return vault.promote_rule(id, remove=remove, revert=revert, dry_run=dry_run)


@route("GET", "persona")
def persona(vault: Vault) -> object:
    fresh = vault.persona(dry_run=True)
    try:
        page = pages.page(vault.workspace, fresh.path)
    except NotFoundError:
        page = None
    return {"note": page if page and page.path == fresh.path else None, "stale": fresh.changed}


@route("POST", "persona")
def build_persona(vault: Vault) -> object:
    return _undoable(vault, vault.persona)
