"""Routes for the few settings that the page offers. A stored key is never sent to the page."""

import secrets
from collections.abc import Mapping
from typing import Any

from memtool import settings
from memtool.errors import ConflictError, UsageError
from memtool.operations.config import ENDPOINTS, HIDDEN, SettingsEdit, without_credentials
from memtool.vault import Vault
from memtool.web.routing import Routes

route = Routes()

OFFERED = (
    "embedding.url",
    "embedding.key",
    "model",
    "rerank.model",
    "extract.url",
    "extract.key",
    "extract.model",
    "extract.accept_above",
    "extract.every_minutes",
    "capture.corrections",
    "corrections.signals",
    "corrections.ignore",
)
_MOST_UNDOABLE = 20
# The latest saves, by the token that undoes each. They stay here since they hold keys and whole addresses.
_saves: dict[str, tuple[SettingsEdit, ...]] = {}


@route("GET", "settings")
def read(vault: Vault) -> dict[str, object]:
    shown = [_shown(settings.KEYS[name], vault.settings.value(name)) for name in OFFERED]
    model = vault.model()
    return {"settings": shown, "model": {"name": model.name, "kind": model.kind, "ready": model.ready}}


@route("POST", "settings", slow=True)
def write(vault: Vault, *, values: dict[str, Any] | None = None, undo: str | None = None) -> object:
    if values is not None and undo is None:
        token = _save(vault, values)
        return {**read(vault), "undo": token}
    if undo is None or values is not None:
        raise UsageError("settings needs either values or undo")
    if undo not in _saves:
        raise ConflictError("that save can no longer be undone")
    vault.restore_settings(_saves[undo])
    del _saves[undo]
    return read(vault)


def _shown(key: settings.Key, value: Any) -> dict[str, object]:
    if key.name.endswith(".url"):
        value = without_credentials(value)
    shown = None if key.secret else value
    return {"name": key.name, "value": shown, "secret": key.secret, "is_set": bool(value), "about": key.about}


def _save(vault: Vault, values: Mapping[str, Any]) -> str | None:
    """The token that undoes the save, or None if it changed nothing."""
    for name, value in values.items():
        _check(vault, name, value)
    if any(_moves_key(vault, section, values) and f"{section}.key" not in values for section in ENDPOINTS):
        raise ConflictError(
            "the stored API key would be sent to a new address; enter the key for that address with it, "
            "or remove the stored one first"
        )
    edits = vault.save_settings(
        {name: None if value in ("", []) else value for name, value in values.items()}
    )
    if not edits:
        return None
    token = secrets.token_urlsafe(12)
    _saves[token] = edits
    if len(_saves) > _MOST_UNDOABLE:
        del _saves[next(iter(_saves))]
    return token


def _check(vault: Vault, name: str, value: object) -> None:
    if name not in OFFERED:
        raise UsageError(f"{name[:80]!r} cannot be set here; use `memtool config`")
    if value is None or HIDDEN in str(value):
        raise UsageError(f"{name} needs its whole value, with nothing left as {HIDDEN}")
    if value != "":
        settings.changed(vault.settings, {name: value})


def _moves_key(vault: Vault, section: str, values: Mapping[str, Any]) -> bool:
    """Whether a stored key would go elsewhere. Without an address, the model's prefix decides where."""
    names = (f"{section}.url", ENDPOINTS[section])
    before = [vault.settings.value(name) for name in names]
    after = [values.get(name, old) for name, old in zip(names, before, strict=True)]
    old, new = (url.strip() or model.rpartition(":")[0].partition(":")[0] for url, model in (before, after))
    return old != new and bool(vault.settings.value(f"{section}.key"))
