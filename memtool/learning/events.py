"""A hook's payload, in whichever agent's dialect, as one kind of record."""

import json
import re
from dataclasses import dataclass
from typing import Any

from memtool.errors import UsageError
from memtool.learning.spool import SEPARATOR
from memtool.text import plain

EVENTS = ("session-start", "prompt", "skill", "tool-failure", "stop", "session-end")
IGNORED = ""
_LONGEST = 8000  # characters of a prompt or an error that are recorded or searched for
# Agents' own names for them, without case or dashes. Compaction needs nothing: a session-start follows it.
_NAMES = {event.replace("-", ""): event for event in EVENTS} | {
    "userpromptsubmit": "prompt",
    "beforesubmitprompt": "prompt",
    "beforeagent": "prompt",
    "posttooluse": "skill",
    "posttoolusefailure": "tool-failure",
    "aftertool": "tool-failure",
    "afteragent": "stop",
    "precompact": IGNORED,
    "postcompact": IGNORED,
    "precompress": IGNORED,
    "subagentstop": IGNORED,
}
_TRIGGERS = {
    "session-start": "SessionStart",
    "prompt": "UserPromptSubmit",
    "skill": "PostToolUse",
    "tool-failure": "PostToolUseFailure",
}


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
    def listener(self) -> str:
        """Whose context the output goes to: a subagent has its own."""
        return self.session + self.text("agent_id")

    @property
    def skill(self) -> str:
        """The skill that a tool call loaded, or that a prompt calls as `/name` or `$name`."""
        if self.text("tool_name").lower() in ("skill", "activate_skill"):
            called = "/" + _text(self.fields.get("tool_input"), "skill", "name", "command").lstrip("/")
        else:
            called = self.text("prompt").lstrip()
        found = re.match(r"[/$](?:[\w.-]+:)?([\w.-]+)(?!\S)", called)  # a plugin's name may come first
        return found[1] if found else ""

    @property
    def command(self) -> str:
        """A tool's command or file. What an edit would write is left out."""
        return _text(self.fields.get("tool_input"), "command", "file_path")

    @property
    def error(self) -> str:
        """Why a tool failed. Gemini CLI has no event for that, and reports it inside the tool's response."""
        if self.fields.get("is_interrupt"):
            return ""
        response = self.fields.get("tool_response")
        reported = response.get("error") if isinstance(response, dict) else None
        output = _text(response, "llmContent")
        return (
            self.text("error", "error_message")
            or _text(reported, "message")
            or _text(response, "error")
            or (output if re.search(r"(?m)^Exit Code: [1-9]", output) else "")
        )

    def reply(self, context: str) -> str:
        """The output that adds to the agent's context. It can never block anything."""
        if not context:
            return ""
        trigger = self.text("hook_event_name") or _TRIGGERS[self.name]
        return (
            json.dumps({"hookSpecificOutput": {"hookEventName": trigger, "additionalContext": context}})
            + "\n"
        )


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
    roots = fields.get("workspace_roots")
    folder = _text(fields, "cwd") or (str(roots[0]) if isinstance(roots, list) and roots else folder)
    agent = "cursor" if "cursor_version" in fields else agent or "claude"  # Cursor runs Claude Code's hooks
    return Event(event, agent, folder, float(deadline), fields)


def _text(fields: object, *keys: str) -> str:
    values = map(fields.get, keys) if isinstance(fields, dict) else ()
    return next((plain(value) for value in values if isinstance(value, str) and value), "")


def start_and_end(text: str) -> str:
    """Shorten a long text to its start and its end, which say most in a log."""
    return text if len(text) <= _LONGEST else f"{text[: _LONGEST // 2]}\n{text[-_LONGEST // 2 :]}"
