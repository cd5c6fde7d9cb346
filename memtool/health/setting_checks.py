"""Refusing a setting when it is set: a value that cannot work, or one that an agent may not choose."""

import os
from collections.abc import Callable, Collection
from typing import Any

from memtool import policy
from memtool.errors import ModelError, UsageError
from memtool.models.http import OLLAMA_URL, Endpoint, names_endpoint
from memtool.settings import Settings
from memtool.workspace import Workspace

ENDPOINTS = {"embedding": "model", "extract": "extract.model"}  # with the setting that names the model


def check(ws: Workspace, wanted: Settings, names: Collection[str]) -> None:
    """`wanted` is what the settings would be once `names` are stored."""
    for name in names:
        new = wanted.value(name)
        policy.check_setting(ws, name, ws.settings.value(name), new)
        try:
            if name in _CHECKS and new != "":
                _CHECKS[name](name, new)
        except ModelError as error:
            raise UsageError(str(error)) from None


def mention_missing_address(ws: Workspace, names: Collection[str]) -> None:
    """A model and its address are set one at a time, in either order, so a half is allowed."""
    for section, name in ENDPOINTS.items():
        model, url = ws.settings.value(name), f"{section}.url"
        if (name in names or url in names) and model.startswith("openai:") and not ws.settings.value(url):
            ws.reporter.notice(f"{model} cannot work until {url} is set")


def _endpoint_model(name: str, value: str) -> None:
    Endpoint.parse(value, OLLAMA_URL, "", "embedding" if name == "model" else "extract")


def _local_model(name: str, value: str) -> None:
    from memtool.models.store import named_folder

    named_folder(value.strip())


def _search_model(name: str, value: str) -> None:
    if names_endpoint(value):
        _endpoint_model(name, value)
    elif value.strip().lower() != "none":
        _local_model(name, value)


def _address(name: str, value: str) -> None:
    Endpoint.parse("ollama:any", value, "", name.partition(".")[0])


def _api_key(name: str, value: str) -> None:
    Endpoint.parse("ollama:any", "", value, name.partition(".")[0])


def _folder(name: str, value: str) -> None:
    if os.path.isfile(os.path.expanduser(value)):
        raise UsageError(f"{name} must be a folder, and {value} is a file")


def _patterns(name: str, patterns: tuple[str, ...]) -> None:
    from pathspec import GitIgnoreSpec

    for pattern in patterns:
        try:
            usable = any(each.include is not None for each in GitIgnoreSpec.from_lines([pattern]).patterns)
        except ValueError:
            usable = False
        if not usable or pattern.startswith(("./", "../", "~/")):
            raise UsageError(
                f"{name}: {pattern!r} would match nothing; write patterns as in .gitignore, such as drafts/"
            )


def _above_zero(name: str, value: float) -> None:
    if not value:
        raise UsageError(f"{name} must be more than 0")


_CHECKS: dict[str, Callable[[str, Any], None]] = {
    "vault": _folder,
    "ignore": _patterns,
    "private": _patterns,
    "model": _search_model,
    "embedding.url": _address,
    "embedding.key": _api_key,
    "rerank.model": _local_model,
    "extract.model": _endpoint_model,
    "extract.url": _address,
    "extract.key": _api_key,
    "hooks.budget_seconds": _above_zero,
}
