"""Which model may read a text, and asking it: an agent's own command, or an endpoint."""

import re
from typing import Any

from memtool.errors import ModelError
from memtool.learning.extraction.agent_commands import ask_agent
from memtool.settings import Settings
from memtool.workspace import Workspace

COMMANDS = ("claude", "codex", "gemini")


def chosen(setting: str) -> dict[str, str]:
    """The agents that `extract.model` names, each with its model's name or "". Empty for an endpoint."""
    parts = [part.strip().partition(":") for part in setting.split(",")]
    if parts[0][0].lower() not in COMMANDS:
        return {}
    for agent, colon, name in parts:
        if agent.lower() not in COMMANDS or (colon and not re.fullmatch(r"\w[\w.:/@\[\]-]*", name)):
            raise ModelError(
                f"extract.model cannot hold {agent + colon + name!r}; write claude, codex or gemini, "
                "each with an optional :MODEL, and with commas between them"
            )
    return {agent.lower(): name for agent, _, name in parts}


def model_for(settings: Settings, writer: str = "") -> str:
    """The agent's command, or the endpoint's model, that may read what the agent `writer` wrote; else "".

    Without a writer, it is the one for documents.
    """
    agents = chosen(settings.extract_model)
    if writer in agents:
        return writer
    is_allowed = not writer or writer in settings.extract_also_from
    return next(iter(agents), settings.extract_model) if is_allowed else ""


def request_size(model: str) -> int:
    """In characters. An endpoint's must fit the smallest context that servers default to."""
    return 40_000 if model in COMMANDS else 6000


def ask(ws: Workspace, model: str, instructions: str, text: str, schema: dict[str, Any] | None = None) -> str:
    """The reply of a model that `model_for` gave. Only an endpoint is sent the JSON `schema`."""
    if model in COMMANDS:
        return ask_agent(ws, model, chosen(ws.settings.extract_model)[model], instructions, text)
    from memtool.models.chat import complete

    return complete(ws.settings, instructions, text, schema=schema)
