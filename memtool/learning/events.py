"""A hook's payload, in whichever agent's dialect, as one kind of record."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from memtool.errors import UsageError
from memtool.learning import tool_calls
from memtool.learning.spool import SEPARATOR
from memtool.text import plain

EVENTS = (
    "session-start",
    "subagent-start",
    "prompt",
    "tool",
    "skill",
    "tool-failure",
    "compact",
    "stop",
    "session-end",
)
IGNORED = ""
_LONGEST = 8000  # characters of a prompt or an error that are recorded or searched for
# Agents' own names for them, without case or dashes.
_NAMES = {event.replace("-", ""): event for event in EVENTS} | {
    "userpromptsubmit": "prompt",
    "userpromptsubmitted": "prompt",
    "beforesubmitprompt": "prompt",
    "beforeagent": "prompt",
    "posttooluse": "tool",
    "aftertool": "tool",
    "posttoolusefailure": "tool-failure",
    "precompact": "compact",
    "precompress": "compact",
    "afteragent": "stop",
    "afteragentresponse": "stop",
    "agentstop": "stop",
    "postcompact": IGNORED,
    "subagentstop": IGNORED,
}
_TRIGGERS = {
    "session-start": "SessionStart",
    "subagent-start": "SubagentStart",
    "prompt": "UserPromptSubmit",
    "tool-failure": "PostToolUseFailure",
}
_COPILOT_KEYS = {
    "sessionId": "session_id",
    "transcriptPath": "transcript_path",
    "agentId": "agent_id",
    "toolName": "tool_name",
    "toolArgs": "tool_input",
}
_NOT_THE_USER = ("system", "schedule_wakeup", "loop_wakeup")  # as a prompt's `source`
_SKILL_TOOLS = ("skill", "activate_skill")


@dataclass(frozen=True)
class Event:
    name: str  # one of EVENTS, or IGNORED
    agent: str
    folder: str
    deadline: float  # as `time.time` counts
    fields: dict[str, Any]

    def text(self, *keys: str) -> str:
        """The first of these fields that holds text."""
        return _text(self.fields, *keys)

    @property
    def session(self) -> str:
        return self.text("session_id", "conversation_id", "transcript_path")

    @property
    def transcript(self) -> str:
        return self.text("transcript_path")

    @property
    def listener(self) -> str:
        """Whose context the output goes to: a subagent has its own, which older Copilots do not name."""
        if self.name == "subagent-start" and not self.text("agent_id"):
            return ""
        return self.session + self.text("agent_id")

    @property
    def skill(self) -> str:
        """The skill that a tool call loaded, or that a prompt calls as `/name` or `$name`."""
        if self.text("tool_name").lower() in _SKILL_TOOLS:
            called = "/" + _text(self.fields.get("tool_input"), "skill", "name", "command").lstrip("/")
        else:
            called = self.text("prompt").lstrip()
        found = re.match(r"[/$](?:[\w.-]+:)?([\w.-]+)(?!\S)", called)  # a plugin's name may come first
        return found[1] if found else ""

    @property
    def command(self) -> str:
        """A tool's command or file. What an edit would write is left out."""
        return _text(self.fields.get("tool_input"), "command", "file_path", "path")

    @property
    def error(self) -> str:
        error = tool_calls.error(self.fields)
        if error and error == self.fields.get("tool_output"):  # Cursor's, as JSON
            with suppress(ValueError, RecursionError):
                return _text(json.loads(error), "stderr", "stdout", "output")
        return plain(error)

    def reply(self, context: str, line: str = "") -> str:
        """The output that adds to the agent's context and shows the user a line. It never blocks anything."""
        objects: list[dict[str, object]]
        if self.agent == "cursor":  # it shows a message only with a refusal
            objects = [{"additional_context": context}]
        elif self.agent == "copilot":
            objects = [{"type": "progress", "message": line}] if line else []
            objects.append({"additionalContext": context})
        else:
            trigger = self.text("hook_event_name") or _TRIGGERS.get(self.name, "PostToolUse")
            context = _without_angle_brackets(context) if self.agent == "gemini" else context
            shown = {"systemMessage": line} if line else {}
            objects = [
                {"hookSpecificOutput": {"hookEventName": trigger, "additionalContext": context}, **shown}
            ]
        return "".join(json.dumps(value) + "\n" for value in objects)


def _without_angle_brackets(context: str) -> str:
    """Fences and quoted lines for Gemini CLI, which would show the model `&lt;` and `&gt;`."""
    context = re.sub(r"(?m)^<(memtool[\w-]*)>$", r"=== \1 ===", context)
    context = re.sub(r"(?m)^</(memtool[\w-]*)>$", r"=== end of \1 ===", context)
    return re.sub(r"(?m)^>", "|", context)


def parse(request: str) -> Event:
    """The event in a request that the hook command put together."""
    name, agent, folder, deadline, payload = request.split(SEPARATOR, 4)
    try:
        fields = json.loads(payload, strict=False) if payload.strip() else {}
    except (ValueError, RecursionError) as error:
        raise UsageError(f"standard input is not JSON: {error}") from None
    if not isinstance(fields, dict):
        raise UsageError("standard input must be a JSON object")
    name = name or _text(fields, "hook_event_name")
    if (event := _NAMES.get(name.lower().replace("-", "").replace("_", ""))) is None:
        raise UsageError(f"there is no event {name!r}; choose from {', '.join(EVENTS)}")
    fields = {_COPILOT_KEYS.get(key, key): value for key, value in fields.items()}
    roots = fields.get("workspace_roots")
    if isinstance(roots, list) and roots:
        folder = re.sub(r"^/(?=[A-Za-z]:)", "", str(roots[0]))  # Cursor on Windows writes /c:/src
    agent = "cursor" if "cursor_version" in fields else agent or "claude"  # Cursor runs Claude Code's hooks
    return Event(_refined(event, fields), agent, _text(fields, "cwd") or folder, float(deadline), fields)


def _refined(event: str, fields: dict[str, Any]) -> str:
    """The event that the payload shows it to be."""
    if event == "prompt" and _text(fields, "source") in _NOT_THE_USER:
        return IGNORED
    if event in ("prompt", "stop") and _text(fields, "agent_id"):  # the turn of a subagent
        return IGNORED
    if event == "tool" and tool_calls.error(fields):
        return "tool-failure"
    if event == "tool" and _text(fields, "tool_name").lower() in _SKILL_TOOLS:
        return "skill"
    return event


def _text(fields: object, *keys: str) -> str:
    values = map(fields.get, keys) if isinstance(fields, dict) else ()
    return next((plain(value) for value in values if isinstance(value, str) and value), "")


def start_and_end(text: str) -> str:
    """Shorten a long text to its start and its end, which say most in a log."""
    return text if len(text) <= _LONGEST else f"{text[: _LONGEST // 2]}\n{text[-_LONGEST // 2 :]}"
