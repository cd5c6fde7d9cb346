"""Asking a chat model at an Ollama or OpenAI-compatible server for a reply."""

from contextlib import suppress
from typing import Any

from memtool.models.http import Endpoint, RefusedError
from memtool.settings import Settings
from memtool.text import plain

CHAT_SECONDS = 300.0  # A local model may need minutes.


def complete(settings: Settings, system: str, prompt: str, *, schema: dict[str, Any] | None = None) -> str:
    """The model's reply. Not every server holds it to the JSON `schema`, so the caller must check it."""
    endpoint = Endpoint.parse(settings.extract_model, settings.extract_url, settings.extract_key, "extract")
    messages = [{"role": "system", "content": plain(system)}, {"role": "user", "content": plain(prompt)}]
    try:
        answer = _chat(endpoint, messages, schema)
        choice = answer if endpoint.protocol == "ollama" else answer["choices"][0]
        reply, refusal = choice["message"].get("content"), choice["message"].get("refusal")
    except (LookupError, TypeError, AttributeError):
        raise endpoint.error("the answer holds no reply") from None
    if "length" in (choice.get("done_reason"), choice.get("finish_reason")):
        raise endpoint.error("the reply was cut off at the model's length limit")
    if not isinstance(reply, str):
        raise endpoint.error(f"the model refused ({refusal})" if refusal else "the answer holds no reply")
    return plain(reply)


def _chat(endpoint: Endpoint, messages: list[dict[str, str]], schema: dict[str, Any] | None) -> Any:
    """Ask for the schema; where the server refuses that, for any JSON, and then for no format."""
    body: dict[str, Any] = {"messages": messages, "stream": False}
    if endpoint.protocol == "ollama":
        route, key, formats = "chat", "format", [schema, "json"]
        body["options"] = {"temperature": 0}
    else:  # No temperature: OpenAI's reasoning models reject any.
        strict = {"type": "json_schema", "json_schema": {"name": "answer", "schema": schema}}
        route, key, formats = "chat/completions", "response_format", [strict, {"type": "json_object"}]
    for format in formats if schema is not None else ():
        with suppress(RefusedError):
            return endpoint.post(route, body | {key: format}, CHAT_SECONDS)
    return endpoint.post(route, body, CHAT_SECONDS)
