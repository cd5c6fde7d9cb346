"""Refusing a setting that the caller may not change, or a value that cannot work."""

import os
from collections.abc import Callable, Collection
from typing import Any

from memtool import policy
from memtool.errors import ModelError, UsageError
from memtool.models.http import OLLAMA_URL, Endpoint, names_endpoint
from memtool.settings import Settings
from memtool.workspace import Workspace


def check_settings(ws: Workspace, wanted: Settings, names: Collection[str]) -> None:
    """`wanted` holds the new values of the settings with these `names`."""
    for name in names:
        new = wanted.value(name)
        policy.check_setting(ws, name, ws.settings.value(name), new)
        try:
            if name in _CHECKS and new != "":
                _CHECKS[name](name, new)
        except ModelError as error:
            raise UsageError(str(error)) from None


def _check_endpoint_model(name: str, value: str) -> None:
    Endpoint.parse(value, OLLAMA_URL, "", "embedding" if name == "model" else "extract")


def _check_extract_model(name: str, value: str) -> None:
    from memtool.learning.extraction.models import chosen

    if names_endpoint(value):
        _check_endpoint_model(name, value)
    elif not chosen(value):
        raise UsageError(f"{name} must be claude, codex, gemini, ollama:NAME or openai:NAME, not {value!r}")


def _check_agents(name: str, agents: tuple[str, ...]) -> None:
    from memtool.learning.conversations.transcript_files import AGENTS

    if unknown := [agent for agent in agents if agent not in AGENTS]:
        raise UsageError(f"{name}: there is no agent {unknown[0]!r}; choose from {', '.join(AGENTS)}")


def _check_local_model(name: str, value: str) -> None:
    from memtool.models.download import named_folder

    named_folder(value.strip())


def _check_optional_model(name: str, value: str) -> None:
    if value.strip().lower() != "none":
        _check_local_model(name, value)


def _check_search_model(name: str, value: str) -> None:
    if names_endpoint(value):
        _check_endpoint_model(name, value)
    else:
        _check_optional_model(name, value)


def _check_address(name: str, value: str) -> None:
    Endpoint.parse("ollama:any", value, "", name.partition(".")[0])


def _check_api_key(name: str, value: str) -> None:
    Endpoint.parse("ollama:any", "", value, name.partition(".")[0])


def _check_folder(name: str, value: str) -> None:
    if os.path.isfile(os.path.expanduser(value)):
        raise UsageError(f"{name} must be a folder, and {value} is a file")


def _check_patterns(name: str, patterns: tuple[str, ...]) -> None:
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


def _check_above_zero(name: str, value: float) -> None:
    if not value:
        raise UsageError(f"{name} must be more than 0")


_CHECKS: dict[str, Callable[[str, Any], None]] = {
    "vault": _check_folder,
    "ignore": _check_patterns,
    "private": _check_patterns,
    "model": _check_search_model,
    "encoder": _check_optional_model,
    "embedding.url": _check_address,
    "embedding.key": _check_api_key,
    "rerank.model": _check_local_model,
    "extract.model": _check_extract_model,
    "extract.also_from": _check_agents,
    "extract.url": _check_address,
    "extract.key": _check_api_key,
    "extract.timeout_seconds": _check_above_zero,
    "hooks.budget_seconds": _check_above_zero,
}
