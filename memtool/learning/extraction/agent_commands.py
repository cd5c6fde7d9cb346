"""Asking a model through an agent's own command, which needs no key and spends the user's quota.

The command gets no tools, runs no hooks and keeps no conversation.
"""

import json
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from memtool import files, locations
from memtool.errors import ModelError
from memtool.learning.conversations.transcript_files import agent_home
from memtool.text import clip, read_text
from memtool.workspace import Workspace

GUARD = "MEMTOOL_EXTRACTING"  # set for the command: memtool's hooks then do nothing, and nothing extracts
# What tells an agent that it runs inside another of its kind.
_NESTING = ("CLAUDECODE", "CLAUDE_CODE_CHILD_SESSION", "CLAUDE_PROJECT_DIR", "CODEX_THREAD_ID", "GEMINI_CLI")
_CODEX_FEATURES = """hooks shell_tool unified_exec view_image multi_agent apps plugins memories goals
sleep_tool image_generation browser_use computer_use tool_suggest shell_snapshot daemon_auto_start"""
# What Codex's catalog of models says of a model in order to give it tools, whatever the settings are.
_CODEX_NO_TOOLS: dict[str, object] = {
    **dict.fromkeys(("apply_patch_tool_type", "tool_mode", "multi_agent_version")),
    "supports_search_tool": False,
    "experimental_supported_tools": [],
}
_GEMINI_SETTINGS = {
    "hooksConfig": {"enabled": False},
    "skills": {"enabled": False},
    "tools": {"core": ["list_directory"]},  # Google's service refuses an empty list, and the folder is empty
}
_CATALOG_SECONDS = 20.0
_AT = "\uff20"  # sent in place of "@", since agents attach the file that `@path` names


class DailyCapError(ModelError):
    """Today's calls are used up."""


def ask_agent(ws: Workspace, agent: str, model: str, instructions: str, text: str) -> str:
    """`model` is empty for the agent's usual one."""
    if os.environ.get(GUARD):
        raise ModelError(f"{agent} is not run from within an extraction, since {GUARD} is set")
    if not (found := _program(agent)):
        raise ModelError(f"extract.model names {agent}, but no such command is on the PATH")
    seconds = ws.settings.extract_seconds
    with files.locked(_state() / "lock", seconds), _empty_folder() as folder:
        if _calls_today(ws) + 1 > ws.settings.extract_daily_calls:
            raise DailyCapError(
                f"today's {ws.settings.extract_daily_calls:g} calls (extract.daily_calls) are used"
            )
        files.write_json(_state() / "calls.json", {str(ws.clock().date()): _calls_today(ws) + 1})
        command = [found, *_OPTIONS[agent](found, folder), *(["--model", model] if model else [])]
        reply = _run(agent, command, f"{instructions}\n\n{text}\n".replace("@", _AT), folder, seconds)
    return reply.replace(_AT, "@").replace("\\uff20", "@")


def _program(agent: str) -> str | None:
    """A service has a short PATH, so the places where Claude Code installs itself are tried too."""
    folders = [*os.get_exec_path(), *map(os.path.expanduser, ("~/.local/bin", "~/.claude/local"))]
    found = shutil.which(agent, path=os.pathsep.join(filter(os.path.isabs, folders)))
    return found if found and os.path.isabs(found) else None  # Windows looks in the working folder first


def _state() -> Path:
    """One for all vaults, as the quota is."""
    return Path(locations.state_home(), "extraction")


def _calls_today(ws: Workspace) -> int:
    return files.read_json(_state() / "calls.json", lambda calls: int(calls[str(ws.clock().date())])) or 0


@contextmanager
def _empty_folder() -> Iterator[Path]:
    """No project's instructions, hooks or servers apply in it. Gemini CLI always saves, so we delete that."""
    folder = _state().resolve() / "memtool-extraction"  # always the same: agents list the folders they ran in
    locations.make_private(folder)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)
        for mark in agent_home("gemini").glob(".gemini/tmp/*/.project_root"):
            with suppress(OSError):
                if read_text(mark.read_bytes()).strip() == str(folder):
                    shutil.rmtree(mark.parent)


def _claude(program: str, folder: Path) -> list[str]:
    return [
        *("--print", "--tools", "", "--strict-mcp-config", "--disable-slash-commands"),
        *("--no-session-persistence", "--settings", '{"disableAllHooks": true, "autoMemoryEnabled": false}'),
        *("--system-prompt", "You read a text and reply with JSON only."),
    ]


def _codex(program: str, folder: Path) -> list[str]:
    """The user's config stays in force, since it says which provider may be given the text."""
    servers = locations.read_toml(str(agent_home("codex") / "config.toml")).get("mcp_servers")
    names = [json.dumps(name, ensure_ascii=False) for name in servers] if isinstance(servers, dict) else []
    off = ", ".join(f"{name} = {{enabled = false}}" for name in names)
    settings = [f"features.{name}=false" for name in _CODEX_FEATURES.split()]
    settings += [f"mcp_servers={{{off}}}", 'web_search="disabled"', "notify=[]", "project_doc_max_bytes=0"]
    with suppress(ModelError, ValueError, LookupError, TypeError):  # older versions have no catalog
        catalog = json.loads(_run("codex", [program, "debug", "models"], "", folder, _CATALOG_SECONDS))
        models = [model | _CODEX_NO_TOOLS for model in catalog["models"]]
        files.write_json(folder / "models.json", {"models": models})
        settings.append(f"model_catalog_json={json.dumps(str(folder / 'models.json'), ensure_ascii=False)}")
    return [
        *("exec", "--ephemeral", "--skip-git-repo-check", "--sandbox", "read-only", "--color", "never"),
        *(word for setting in settings for word in ("-c", setting)),
    ]


def _gemini(program: str, folder: Path) -> list[str]:
    """It has no flag for tools or hooks, so the folder's own settings switch them off."""
    files.write_json(folder / ".gemini" / "settings.json", _GEMINI_SETTINGS)
    return [
        *("--skip-trust", "--extensions", "none", "--allowed-mcp-server-names", "none"),
        *("--approval-mode", "default", "--output-format", "text", "--prompt", "Reply with JSON only."),
    ]


_OPTIONS = {"claude": _claude, "codex": _codex, "gemini": _gemini}


def _run(agent: str, command: list[str], prompt: str, folder: Path, seconds: float) -> str:
    """The text goes in by standard input, since other users can read a command line."""
    env = {name: value for name, value in os.environ.items() if name not in _NESTING}
    env |= {GUARD: "1", "PWD": str(folder), "GEMINI_CLI_TRUST_WORKSPACE": "true"}
    pipe = subprocess.PIPE
    try:
        process = subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=pipe, cwd=folder, env=env, start_new_session=True
        )
    except OSError as error:
        raise ModelError(f"{command[0]} cannot be run: {error.strerror}") from None
    with process:
        try:
            output, errors = process.communicate(prompt.encode(), seconds)
        except subprocess.TimeoutExpired:
            raise ModelError(f"{agent} gave no answer in {seconds:g} s (extract.timeout_seconds)") from None
        finally:  # with whatever it started
            with suppress(OSError):
                process.kill() if sys.platform == "win32" else os.killpg(process.pid, signal.SIGKILL)
    if process.returncode:
        last = (read_text(output).strip() or read_text(errors).strip()).rpartition("\n")[2]
        raise ModelError(f"{agent} ended with code {process.returncode}: {clip(last, 300)}")
    return read_text(output)
