"""Checking named arguments against a function's signature, for MCP tools and the browser's routes."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError, create_model

from memtool.errors import UsageError

_MOST_FAULTS = 5
# By the first word of pydantic's error type, such as `int_parsing`.
_KINDS = {"string": "text", "int": "a whole number", "bool": "true or false", "dict": "an object"}


class Checker:
    """What a function takes after its first parameter. Unless `strict`, "5" passes for 5, and 5 for "5"."""

    def __init__(self, name: str, function: Callable[..., object], *, strict: bool) -> None:
        _, *parameters = inspect.signature(function).parameters.values()
        fields: dict[str, Any] = {
            item.name: (item.annotation, ... if item.default is item.empty else item.default)
            for item in parameters
        }
        config = ConfigDict(extra="forbid", strict=strict, coerce_numbers_to_str=not strict)
        self._name = name
        self._model: type[BaseModel] = create_model(function.__name__, __config__=config, **fields)

    def schema(self) -> dict[str, Any]:
        return self._model.model_json_schema()

    def check(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """The arguments to call the function with. Null is as good as absent."""
        present = {key: value for key, value in given.items() if value is not None}
        try:
            return dict(self._model.model_validate(present))
        except ValidationError as error:
            raise UsageError(self._explain(error)) from None

    def _explain(self, error: ValidationError) -> str:
        faults, unknown = [], ""
        for fault in error.errors():
            name = str(fault["loc"][0])[:80] if fault["loc"] else "a name"
            if fault["type"] == "extra_forbidden":
                unknown = unknown or f", and not {name!r}"
            elif fault["type"] == "missing":
                faults.append(f"{self._name} needs {name}")
            elif kind := _KINDS.get(fault["type"].partition("_")[0]):
                faults.append(f"{name} must be {kind}")
            else:
                faults.append(f"{name}: {fault['msg']}")
        takes = ", ".join(self._model.model_fields) or "no arguments"
        return "; ".join([*faults[:_MOST_FAULTS], f"{self._name} takes {takes}{unknown}"])
