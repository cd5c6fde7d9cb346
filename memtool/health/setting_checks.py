"""Refusing a setting when it is set: a value that cannot work, or one that an agent may not choose."""

import os
from collections.abc import Callable, Collection
from typing import Any

from memtool.errors import ModelError, UsageError
from memtool.models.http import OLLAMA_URL, Endpoint, names_endpoint
from memtool.policy import require_person
from memtool.settings import Settings
from memtool.workspace import Workspace

ENDPOINTS = {"embedding": "model", "extract": "extract.model"}  # with the setting that names the model


def check(ws: Workspace, wanted: Settings, names: Collection[str]) -> None:
    """`wanted` is what the settings would be once `names` are stored."""
    for name in names:
        old, new = ws.settings.value(name), wanted.value(name)
        if name in _LOOSENS and _LOOSENS[name](old, new):
            require_person(ws, f"loosen the privacy setting {name}")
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


def _hides_less(old: tuple[str, ...], new: tuple[str, ...]) -> bool:
    """Order matters only once a pattern begins with `!`, which brings files back."""
    if any(pattern.startswith("!") for pattern in new):
        return new[: len(old)] != old or any(pattern.startswith("!") for pattern in new[len(old) :])
    return not {pattern for pattern in old if not pattern.startswith("!")} <= set(new)


def _differs(old: object, new: object) -> bool:
    return old != new


def _turns_on(old: object, new: object) -> bool:
    return bool(new) and old != new


# For each setting that guards the user's text: whether a change from `old` to `new` guards it less.
_LOOSENS: dict[str, Callable[[Any, Any], bool]] = {
    "vault": _differs,
    "ignore": _hides_less,
    "private": _hides_less,
    "model": lambda old, new: names_endpoint(new),
    "embedding.url": _differs,
    "embedding.key": _turns_on,
    "git.enclosing": _turns_on,
    "extract.model": _turns_on,
    "extract.url": _differs,
    "extract.key": _turns_on,
    "extract.accept_above": lambda old, new: new < old,
    "extract.every_minutes": lambda old, new: bool(new) and not old,
    "capture.all": _turns_on,
    "capture.projects": lambda old, new: not set(new) <= set(old),
    "capture.corrections": _turns_on,
}
