"""Making an MCP tool of a function: a compact schema, forgiving arguments, and a result of bounded size."""

import json
import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated, Any, Literal

from mcp import types
from pydantic import BeforeValidator

from memtool.arguments import Checker
from memtool.learning import fence
from memtool.notes.names import clean_tags
from memtool.serial import dumps
from memtool.text import plain
from memtool.vault import Vault

RESULT_TOKENS = 6000
Result = dict[str, Any]


@dataclass
class Caller:
    """One client's connection."""

    vault: Vault
    scope: str = ""  # the active scope that this client chose; other clients keep their own
    secret: bytes = field(default_factory=lambda: os.urandom(16))  # signs previews


@dataclass(frozen=True)
class Tool:
    """The function's docstring is the description, and its parameters after the caller are the schema."""

    function: Callable[..., Result]
    effect: Literal["reads", "adds", "replaces"]
    idempotent: bool = False
    always_loaded: bool = False  # otherwise Claude Code shows the model only its name, until asked

    @cached_property
    def _checker(self) -> Checker:
        return Checker(self.function.__name__, self.function, strict=False)

    def listing(self) -> types.Tool:
        full = self._checker.schema()
        properties = {name: _compact(schema) for name, schema in full["properties"].items()}
        required = {"required": full["required"]} if "required" in full else {}
        reads = self.effect == "reads"
        return types.Tool(
            name=self.function.__name__,
            description=" ".join((self.function.__doc__ or "").split()),
            input_schema={"type": "object", "properties": properties, **required},
            _meta={"anthropic/alwaysLoad": True} if self.always_loaded else None,
            annotations=types.ToolAnnotations(
                read_only_hint=reads,
                destructive_hint=self.effect == "replaces",
                idempotent_hint=self.idempotent or None,
                open_world_hint=False,
            ),
        )

    def call(self, caller: Caller, arguments: dict[str, Any]) -> Result:
        return self.function(caller, **self._checker.check(arguments))


def _compact(schema: dict[str, Any]) -> dict[str, Any]:
    """Schemas are paid for in every conversation. Some clients also refuse `anyOf`."""
    merged = schema.get("anyOf", [{}])[0] | schema
    kept = ("type", "items", "enum", "description")
    default = {"default": merged["default"]} if merged.get("default") else {}
    return {key: merged[key] for key in kept if key in merged} | default


def _from_json(value: object) -> object:
    """Models often send a list or an object as a string that holds its JSON."""
    if isinstance(value, str) and value.lstrip().startswith(("[", "{")):
        with suppress(ValueError, RecursionError):
            return json.loads(value)
    return value


def _as_list(value: object) -> object:
    value = _from_json(value)
    if isinstance(value, str):
        return [value] if value else []
    return value


def _as_tags(value: object) -> object:
    return clean_tags(map(str, value) if isinstance(value, list) else str(value))


# Parameter types that accept what models really send.
Names = Annotated[tuple[str, ...], BeforeValidator(_as_list)]
Tags = Annotated[tuple[str, ...], BeforeValidator(_as_tags)]
Keys = Annotated[dict[str, Any], BeforeValidator(_from_json)]


def cost(value: object) -> int:
    """In tokens, as JSON."""
    return fence.tokens(dumps(value))


def fit(result: Result) -> Result:
    """The result within `RESULT_TOKENS`: whatever is largest is shortened until it is, and that is said.

    A page of `text` stays whole, since the next page begins where it was meant to end.
    """
    result = dict(_clean(result))
    while (size := cost(result)) > RESULT_TOKENS:
        key = max(result.keys() - {"text"}, key=lambda key: (cost(result[key]), key))
        result |= {key: _shortened(result[key], min(0.9, RESULT_TOKENS / size)), "truncated": True}
    return result


def _shortened(value: Any, share: float) -> Any:
    length = int(len(value) * max(share, 0.5))
    return dict(list(value.items())[:length]) if isinstance(value, dict) else value[:length]


def _clean(value: Any) -> Any:
    """Without keys that are null, stray bytes that JSON cannot carry, and what a person would not see."""
    if isinstance(value, dict):
        return {_clean(key): _clean(item) for key, item in value.items() if item is not None}
    if isinstance(value, list):
        return [_clean(item) for item in value]
    return fence.without_invisible(plain(value)) if isinstance(value, str) else value
