"""Showing and changing settings, and choosing a model. None of it needs the vault to exist yet."""

from __future__ import annotations

import os
import re
import tomllib
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from memtool import files, locations, policy, settings
from memtool.errors import ConflictError, MemtoolError, Reporter, UsageError
from memtool.models.http import names_endpoint
from memtool.notes.names import clean_scope
from memtool.operations.setting_checks import check_settings
from memtool.text import decode
from memtool.workspace import Workspace

if TYPE_CHECKING:
    from memtool.models.library import ModelInfo
    from memtool.recall.projects import CurrentScope

ENDPOINTS = {"embedding": "model", "extract": "extract.model"}  # with the setting that names the model
HIDDEN = "(hidden)"
# A user and password end at the host. Where no host and port begin the address, they end at the last `@`.
_USER = re.compile(r"(?<=//)(?:[^/?#]*|(?![^/?#:]*(?::\d+)?[/?#]).*)@")


@dataclass(frozen=True)
class Setting:
    key: str
    value: Any  # HIDDEN for a secret that is set
    default: Any
    place: str  # vault, user or local
    file: Path
    about: str
    commit: str | None = field(default=None, compare=False)  # if this call changed the vault's file


@dataclass(frozen=True)
class SettingsEdit:
    """What a save did to one settings file. The bytes may hold API keys."""

    file: Path
    before: bytes | None = field(repr=False)
    after: bytes | None = field(repr=False)
    commit: str | None = None


def config(
    ws: Workspace, key: str | None = None, value: object | None = None, *, unset: bool = False
) -> tuple[Setting, ...]:
    """Every setting, or just `key`: after setting it to `value`, or with `unset` to its default."""
    is_change = unset or value is not None
    if key is None:
        if is_change:
            raise UsageError("name the setting to change")
        return tuple(_describe(ws, name) for name in settings.KEYS)
    if not is_change:
        return (_describe(ws, key),)
    edits = _save(ws, {key: None if unset else value}, try_model=False)
    return (replace(_describe(ws, key), commit=edits[0].commit if edits else None),)


def save_settings(ws: Workspace, values: Mapping[str, object | None]) -> tuple[SettingsEdit, ...]:
    """Store all of `values` or none; None restores a default. A new search model is tried first."""
    return _save(ws, values, try_model=True)


def restore_settings(ws: Workspace, edits: Sequence[SettingsEdit]) -> None:
    """Reverse what `save_settings` returned, unless the settings have changed since."""
    policy.require_person(ws, "restore earlier settings")
    with _locked(ws, [edit.file for edit in edits]):
        for edit in edits:
            if files.read_if_present(edit.file) != edit.after:
                raise ConflictError(f"{edit.file} has changed since that save; nothing was undone")
        _write(ws, [SettingsEdit(e.file, e.after, e.before) for e in edits], "Restore earlier settings")


def model(ws: Workspace, use: str | None = None, *, fetch: bool = False, rerank: bool = False) -> ModelInfo:
    """The embedding model: after switching to `use`, or a `fetch`. `rerank` fetches the reranker."""
    from memtool.models import library

    wanted = ws.settings
    if use is not None and not use.strip():
        raise UsageError("name a model, or `none`")
    if fetch or rerank:
        _require_online(ws)
    if fetch and use is None:
        library.fetch(wanted, ws.reporter)
    if rerank:
        from memtool.models.rerank import fetch_reranker

        fetch_reranker(wanted, ws.reporter)
    if use is not None:
        wanted = settings.changed(wanted, {"model": _normal("model", use.strip())})
        _save(ws, {"model": wanted.model}, try_model=True)
    return library.describe(wanted)


def set_scope(ws: Workspace, scope: str | None) -> CurrentScope:
    """Make a scope the active one on this machine; None clears it."""
    from memtool.recall import projects

    _save(ws, {"scope": scope or None}, try_model=False)
    return projects.scope(ws)


def workspace(path: str | None, reporter: Reporter) -> Workspace:
    """Enough of a vault to configure it, also before there is one."""
    root = Path(locations.find_vault(path))
    return Workspace(root, settings.load(root, reporter), reporter, lambda: datetime.now().astimezone())


def without_credentials(url: str) -> str:
    """Some services take their key in the address."""
    return re.sub(r"\?.*", f"?{HIDDEN}", _USER.sub(f"{HIDDEN}@", url, count=1))


def _describe(ws: Workspace, name: str) -> Setting:
    key, value = settings.find_key(name), ws.settings.value(name)
    if name.endswith(".url") and policy.is_agent(ws):
        value = without_credentials(value)
    file = _file_of(ws, key.place)
    return Setting(name, HIDDEN if key.secret and value else value, key.default, key.place, file, key.about)


def _file_of(ws: Workspace, place: str) -> Path:
    return ws.root / locations.VAULT_FILE if place == "vault" else Path(locations.config_file())


def _save(ws: Workspace, values: Mapping[str, object | None], *, try_model: bool) -> tuple[SettingsEdit, ...]:
    """Store all of the values or none; None restores a default. `try_model` tries a search model first."""
    values = {name: None if value is None else _normal(name, value) for name, value in values.items()}
    wanted = settings.changed(ws.settings, values)
    check_settings(ws, wanted, values)
    for name in values:
        if settings.KEYS[name].place != "user" and not ws.root.is_dir():
            raise MemtoolError(f"{name} belongs to a vault, and {ws.root} does not exist; run `memtool init`")
    if try_model:
        _try_model(ws, wanted, values)
    by_file: dict[Path, dict[str, object | None]] = {}
    for name, value in values.items():
        by_file.setdefault(_describe(ws, name).file, {})[name] = value
    shared = by_file.get(_file_of(ws, "vault"), {})
    verb = "Unset" if all(value is None for value in shared.values()) else "Set"
    with _locked(ws, list(by_file)):
        edits = [edit for file, own in by_file.items() if (edit := _edit(ws, file, own))]
        commit = _write(ws, edits, f"{verb} {', '.join(shared)}")
    if "model" in values and (override := os.environ.get("MEMTOOL_MODEL")):
        ws.reporter.notice(f"saved, but MEMTOOL_MODEL={override} overrides it")
    _mention_missing_address(ws, values)
    return tuple(replace(edit, commit=commit) for edit in edits)


def _try_model(ws: Workspace, wanted: settings.Settings, names: Mapping[str, object]) -> None:
    """A model is stored only once it has worked, so a typo cannot switch recall by meaning off."""
    from memtool.models import library

    # Removing a key must work though the server will then refuse.
    moved = "embedding.url" in names or names.get("embedding.key")
    if "model" in names or "encoder" in names or (moved and names_endpoint(wanted.model)):
        _require_online(ws)
        library.fetch(wanted, ws.reporter)


def _require_online(ws: Workspace) -> None:
    if ws.offline:
        raise MemtoolError("a model cannot be fetched, since the vault was opened offline")


def _normal(name: str, value: object) -> object:
    """A value that means the same from any working folder."""
    if name == "scope":
        return clean_scope(str(value))
    if name == "vault" and not str(value).strip():
        raise UsageError("vault must be a folder; `memtool config unset vault` restores the default")
    is_path = name == "vault" or (name in ("model", "encoder", "rerank.model") and os.path.isdir(str(value)))
    return os.path.abspath(str(value)) if is_path and not str(value).startswith("~") else value


@contextmanager
def _locked(ws: Workspace, paths: Sequence[Path]) -> Iterator[None]:
    with ExitStack() as stack:
        if _file_of(ws, "vault") in paths:
            from memtool import write

            stack.enter_context(write.lock(ws))
        if _file_of(ws, "user") in paths:
            stack.enter_context(files.locked(Path(locations.state_home(), "config.lock"), 10))
        yield


def _edit(ws: Workspace, file: Path, values: Mapping[str, object | None]) -> SettingsEdit | None:
    """The edit of one file. The result must parse, since an unreadable file would stop every command."""
    before = files.read_if_present(file)
    fresh = f"format = {settings.FORMAT}\n".encode() if file == _file_of(ws, "vault") else b""
    start = after = fresh if before is None else before
    for name, value in values.items():
        try:
            after = settings.edited(after, ws.root, name, value)
            tomllib.loads(decode(after)[0])
        except ValueError as error:
            raise MemtoolError(f"{file}: cannot change {name}: {error}; edit it by hand") from None
    return None if after == start else SettingsEdit(file, before, after)


def _write(ws: Workspace, edits: Sequence[SettingsEdit], message: str) -> str | None:
    """Returns the commit. The user's file goes first: it can be put back if the vault's is refused."""
    commit = None
    shared = next((edit for edit in edits if edit.file == _file_of(ws, "vault")), None)
    own = next((edit for edit in edits if edit is not shared), None)
    if own:
        _write_user_file(own.file, own.after)
    try:
        if shared:
            from memtool import write

            change = write.Change(locations.VAULT_FILE, shared.before, shared.after)
            commit = write.save(ws, [change], operation="config", message=message).commit
    except BaseException:
        if own:
            _write_user_file(own.file, own.before)
        raise
    ws.settings = settings.load(ws.root, Reporter())
    return commit


def _write_user_file(file: Path, data: bytes | None) -> None:
    """It may hold API keys, so only the user may read it."""
    if data is None:
        file.unlink()
        return
    if file.exists():
        file.chmod(0o600)
    files.write_atomically(file, data, 0o600)


def _mention_missing_address(ws: Workspace, names: Collection[str]) -> None:
    """A model without its address is only a notice, since the two are set one at a time."""
    for section, name in ENDPOINTS.items():
        model, url = ws.settings.value(name), f"{section}.url"
        if (name in names or url in names) and model.startswith("openai:") and not ws.settings.value(url):
            ws.reporter.notice(f"{model} cannot work until {url} is set")
