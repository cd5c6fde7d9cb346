"""The agents that memtool can connect, and where each keeps its settings."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from memtool.errors import UsageError


@dataclass(frozen=True)
class Hook:
    trigger: str  # the agent's name for the event
    event: str  # ours
    timeout: int  # in the agent's unit
    matcher: str = ""


@dataclass(frozen=True)
class Agent:
    name: str
    title: str
    folder: Path  # it exists once the agent has been used
    servers_file: Path
    rules_file: Path
    skills_folder: Path
    hooks_file: Path
    hooks: tuple[Hook, ...]
    # Handlers in groups that share a matcher, or in one list for each trigger, or a script of ours.
    hooks_layout: Literal["grouped", "flat", "plugin"] = "grouped"
    windows_shell: Literal["powershell", "bash"] = "powershell"
    servers_key: str = "mcpServers"
    transport: str = ""  # the `type` in its server entries
    other_rules_files: tuple[Path, ...] = ()  # which file it reads may have changed since the install
    extracts: bool = False  # its own command can be the `extract.model`
    remark: str = ""


_CLAUDE_HOOKS = (
    Hook("SessionStart", "session-start", 10),
    Hook("SubagentStart", "subagent-start", 10),
    Hook("UserPromptSubmit", "prompt", 10),
    Hook("PostToolUse", "skill", 10, "Skill"),
    Hook("PostToolUse", "tool", 10, "Read|Edit|MultiEdit|Write|NotebookEdit|Bash"),
    Hook("PostToolUseFailure", "tool-failure", 10),
    Hook("Stop", "stop", 10),
    Hook("SessionEnd", "session-end", 10),
)
_CODEX_HOOKS = (
    Hook("SessionStart", "session-start", 10),
    Hook("SubagentStart", "subagent-start", 10),
    Hook("UserPromptSubmit", "prompt", 10),
    Hook("PostToolUse", "tool", 10, "Bash|apply_patch"),
    Hook("Stop", "stop", 10),
    Hook("SessionEnd", "session-end", 3),  # the most that Codex allows
)
_COPILOT_HOOKS = (
    Hook("sessionStart", "session-start", 10),
    Hook("subagentStart", "subagent-start", 10),
    Hook("userPromptSubmitted", "prompt", 10),
    Hook("postToolUse", "skill", 10, "skill"),
    Hook("postToolUse", "tool", 10, "view|edit|create|str_replace_editor|apply_patch|bash|powershell"),
    Hook("postToolUseFailure", "tool-failure", 10),
    Hook("preCompact", "compact", 10),
    Hook("agentStop", "stop", 10),
    Hook("sessionEnd", "session-end", 10),
)
_CURSOR_HOOKS = (
    Hook("sessionStart", "session-start", 10),
    Hook("beforeSubmitPrompt", "prompt", 10),
    Hook("postToolUse", "tool", 10, "Read|Write|Shell"),
    Hook("postToolUseFailure", "tool-failure", 10),
    Hook("preCompact", "compact", 10),
    Hook("afterAgentResponse", "stop", 10),  # its own `stop` comes without the reply
    Hook("sessionEnd", "session-end", 10),
)
_GEMINI_HOOKS = (
    Hook("SessionStart", "session-start", 10_000),
    Hook("BeforeAgent", "prompt", 10_000),
    Hook("AfterTool", "skill", 10_000, "activate_skill"),
    Hook("AfterTool", "tool", 10_000, "^(read_file|write_file|replace|run_shell_command)$"),
    Hook("PreCompress", "compact", 10_000, "manual"),  # `auto` comes before every call of the model
    Hook("AfterAgent", "stop", 10_000),
    Hook("SessionEnd", "session-end", 10_000),
)
_OTHER_NAMES = {"claude-code": "claude", "copilot-cli": "copilot", "gemini-cli": "gemini"}


def known_agents() -> dict[str, Agent]:
    home = Path.home()
    claude = _moved("CLAUDE_CONFIG_DIR", home / ".claude")
    codex = _moved("CODEX_HOME", home / ".codex")
    cursor = home / ".cursor"
    gemini = _moved("GEMINI_CLI_HOME", home) / ".gemini"
    copilot = _moved("COPILOT_HOME", home / ".copilot")
    opencode = _moved("XDG_CONFIG_HOME", home / ".config") / "opencode"
    # Each reads only the first of its rules files that it finds, so a new file would hide the user's own.
    codex_rules = (codex / "AGENTS.override.md", codex / "AGENTS.md")
    opencode_rules = (opencode / "AGENTS.md", home / ".claude" / "CLAUDE.md")
    is_overridden = codex_rules[0].is_file() and codex_rules[0].read_bytes().strip()
    commented = opencode / "opencode.jsonc"
    agents = (
        Agent(
            "claude",
            "Claude Code",
            claude,
            servers_file=_moved("CLAUDE_CONFIG_DIR", home) / ".claude.json",
            rules_file=claude / "CLAUDE.md",
            skills_folder=claude / "skills",
            hooks_file=claude / "settings.json",
            hooks=_CLAUDE_HOOKS,
            extracts=True,
            windows_shell="bash",
            transport="stdio",
        ),
        Agent(
            "codex",
            "Codex",
            codex,
            servers_file=codex / "config.toml",
            rules_file=codex_rules[0] if is_overridden else codex_rules[1],
            other_rules_files=codex_rules,
            skills_folder=home / ".agents" / "skills",
            hooks_file=codex / "hooks.json",
            hooks=_CODEX_HOOKS,
            extracts=True,
            servers_key="mcp_servers",
            remark="Codex runs new hooks only once you have trusted them: type /hooks in it.",
        ),
        Agent(
            "copilot",
            "Copilot CLI",
            copilot,
            servers_file=copilot / "mcp-config.json",
            rules_file=copilot / "copilot-instructions.md",
            skills_folder=home / ".agents" / "skills",
            hooks_file=copilot / "hooks" / "memtool.json",
            hooks=_COPILOT_HOOKS,
            hooks_layout="flat",
            transport="stdio",
        ),
        Agent(
            "cursor",
            "Cursor",
            cursor,
            servers_file=cursor / "mcp.json",
            rules_file=cursor / "rules" / "memtool.mdc",
            skills_folder=home / ".agents" / "skills",
            hooks_file=cursor / "hooks.json",
            hooks=_CURSOR_HOOKS,
            hooks_layout="flat",
            transport="stdio",
            remark="Cursor may not read ~/.cursor/rules. If so, paste this into its User Rules:\n\n{rules}",
        ),
        Agent(
            "gemini",
            "Gemini CLI",
            gemini,
            servers_file=gemini / "settings.json",
            rules_file=gemini / "GEMINI.md",
            skills_folder=gemini.parent / ".agents" / "skills",
            hooks_file=gemini / "settings.json",
            hooks=_GEMINI_HOOKS,
            extracts=True,
        ),
        Agent(
            "opencode",
            "OpenCode",
            opencode,
            servers_file=commented if commented.exists() else opencode / "opencode.json",
            rules_file=next(filter(Path.exists, opencode_rules), opencode_rules[0]),
            other_rules_files=opencode_rules,
            skills_folder=home / ".agents" / "skills",
            hooks_file=opencode / "plugins" / "memtool.js",
            hooks=(),
            hooks_layout="plugin",
            servers_key="mcp",
            transport="local",
        ),
    )
    return {agent.name: agent for agent in agents}


def _moved(variable: str, default: Path) -> Path:
    return Path(os.environ.get(variable) or default).expanduser().absolute()


def choose(names: list[str]) -> list[Agent]:
    """The agents named, or with no names those that have been used on this machine."""
    known = known_agents()
    if not names:
        return [agent for agent in known.values() if agent.folder.is_dir() or agent.servers_file.exists()]
    wanted = {_OTHER_NAMES.get(name.lower(), name.lower()) for name in names}
    if unknown := sorted(wanted - {*known, "all"}):
        raise UsageError(f"there is no agent {unknown[0]!r}; choose from {', '.join(known)} or all")
    return [agent for agent in known.values() if wanted & {agent.name, "all"}]
