"""Connecting and disconnecting agents. Every edit is worked out before any file is written."""

import difflib
import json
import os
import sys
import sysconfig
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from memtool import files, locations, policy, settings
from memtool.agents import entries
from memtool.agents.catalog import Agent, known_agents
from memtool.credentials import redact
from memtool.errors import ConflictError, MemtoolError, UsageError, explain
from memtool.text import decode, is_binary, read_text
from memtool.vault import Vault

# Agents start servers with a bare environment, where these would point at other locks, models and settings.
_PASSED_ON = ("XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_STATE_HOME", "MEMTOOL_MODEL", "MEMTOOL_MODEL_CACHE")
_ON_WINDOWS = sys.platform == "win32"
_FILE = "."  # in the record: the file itself existed before the install


@dataclass(frozen=True)
class FileEdit:
    path: Path
    before: bytes | None
    after: bytes | None

    @property
    def action(self) -> str:
        return "created" if self.before is None else "deleted" if self.after is None else "changed"

    @property
    def diff(self) -> str:
        old, new = (read_text(data or b"").splitlines() for data in (self.before, self.after))
        lines = difflib.unified_diff(old, new, str(self.path), str(self.path), n=2, lineterm="")
        return redact("\n".join(lines))  # the lines around ours are other servers', with their keys


class Plan:
    """Edits to files, and a record of what each held at first, so that uninstalling leaves just that."""

    def __init__(self) -> None:
        self._edits: dict[str, FileEdit] = {}
        self._record_file = Path(locations.state_home(), "installed.json")
        self._record: dict[str, list[str]] = files.read_json(self._record_file, dict) or {}

    @property
    def edits(self) -> list[FileEdit]:
        return [edit for edit in self._edits.values() if edit.before != edit.after]

    def kept(self, path: Path) -> list[str]:
        """What the file had before the install, and so must keep even when it is empty."""
        return self._record.get(os.path.realpath(path), [])

    def change(self, path: Path, change: Callable[[str], str], *, only_ours: bool = False) -> None:
        key = os.path.realpath(path)  # several agents' rules are often links to one file
        with _naming(path):
            found = None if key in self._edits else files.read_if_present(path)
            edit = self._edits.setdefault(key, FileEdit(path, found, found))
            text, style = decode(edit.after or b"")
            if only_ours and entries.SERVER not in text:
                return
            if is_binary(text):
                raise MemtoolError("it is not text")
            if entries.SERVER not in text or key not in self._record:
                empty = entries.empty_containers(text) if path.suffix in (".json", ".jsonc") else []
                existed = edit.after is not None and entries.SERVER not in text
                self._record[key] = [*empty, _FILE] if existed else empty
            if (changed := change(text)) == text:
                return
        gone = changed.strip() in ("", "{}") and _FILE not in self._record[key] and not path.is_symlink()
        self._edits[key] = FileEdit(edit.path, edit.before, None if gone else style.encode(changed))

    def take_out(self, path: Path, change: Callable[[str], str]) -> None:
        """Like `change`, but a file with no entry of ours is left alone, even if it is broken."""
        self.change(path, change, only_ours=True)

    def carry_out(self) -> None:
        """Write all of the files or none. An agent that is running may rewrite its own at any moment."""
        staged: dict[Path, Path] = {}
        try:
            for edit in self.edits:
                with _naming(edit.path):
                    if edit.before is not None and not os.access(edit.path, os.W_OK):
                        raise MemtoolError("it is read-only")
                    if edit.after is not None:
                        staged[edit.path] = files.stage(edit.path.resolve(), edit.after, 0o600)
            for edit in self.edits:
                if files.read_if_present(edit.path) != edit.before:
                    raise ConflictError(f"{edit.path} has just changed; nothing was changed, so try again")
            if self.edits:
                files.write_json(self._record_file, self._record)
            for edit in self.edits:
                if edit.after is None:
                    _delete(edit.path)
                else:
                    files.replace(staged[edit.path], edit.path.resolve())
        finally:
            for temporary in staged.values():
                temporary.unlink(missing_ok=True)


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except MemtoolError as error:
        raise MemtoolError(f"{path}: {error}; nothing was changed") from None
    except OSError as error:
        raise MemtoolError(f"{explain(error)}; nothing was changed") from None


def _delete(file: Path) -> None:
    file.unlink()
    with suppress(OSError):  # the first folder that holds anything else ends this
        for folder in file.parents:
            if folder.name not in (entries.SERVER, "skills", "rules", "hooks", "plugins", ".agents"):
                break
            folder.rmdir()


def template(name: str) -> str:
    return read_text(Path(locations.bundled("templates", "agents", name)).read_bytes())


def _program() -> list[str]:
    """How to start this very memtool, since an agent's PATH is often not the shell's."""
    name = "memtool.exe" if sys.platform == "win32" else "memtool"
    script = Path(sysconfig.get_path("scripts"), name)
    return (
        [script.as_posix()] if script.is_file() else [Path(sys.executable).as_posix(), "-P", "-m", "memtool"]
    )


def _skill_file(agent: Agent) -> Path:
    return agent.skills_folder / entries.SERVER / "SKILL.md"


def _with_current_header(skill: str) -> str:
    """The header lies outside our block, so it is replaced only if the user has not changed it."""
    return skill.replace(template("skill-header-0.1.0.md"), template("skill-header.md"), 1)


def _rules_header(agent: Agent) -> str:
    return template("cursor-header.md") if agent.rules_file.suffix == ".mdc" else ""


def _server_entry(agent: Agent, command: list[str]) -> dict[str, object]:
    environment = {name: os.environ[name] for name in _PASSED_ON if os.environ.get(name)}
    entry: dict[str, object] = {"type": agent.transport}
    if agent.transport == "local":  # OpenCode's
        entry |= {"command": command, "environment": environment}
    else:
        entry |= {"command": command[0], "args": command[1:], "env": environment}
    return {key: value for key, value in entry.items() if value}


def _hooks_edit(plan: Plan, agent: Agent, program: list[str], options: list[str]) -> Callable[[str], str]:
    """The change that makes an agent's hooks run this program, or with no program removes them."""
    if agent.hooks_layout == "plugin":
        script = template(f"{agent.name}.js").replace('["COMMAND"]', json.dumps([*program, "hook", *options]))
        return partial(entries.set_plugin, script=script if program else "")
    shell = agent.windows_shell if _ON_WINDOWS else "bash"
    wanted = {
        hook: entries.command_line([*program, "hook", hook.event, *options], shell)
        for hook in agent.hooks
        if program
    }
    flat = agent.hooks_layout == "flat"
    return lambda text: entries.set_hooks(text, wanted, plan.kept(agent.hooks_file), flat)


def plan_install(agents: Sequence[Agent], vault: Path, *, hooks: bool = True) -> Plan:
    plan, program = Plan(), _program()
    for agent in agents:
        options = ["--agent", agent.name, "--vault", vault.as_posix()]
        entry = _server_entry(agent, [*program, "mcp", *options])
        if agent.servers_file.suffix == ".toml":
            plan.change(agent.servers_file, partial(entries.add_toml_server, entry=entry))
        else:
            add = partial(entries.add_json_server, servers=agent.servers_key, entry=entry)
            plan.change(agent.servers_file, add)
        plan.change(agent.hooks_file, _hooks_edit(plan, agent, program if hooks else [], options))
        plan.change(_skill_file(agent), _with_current_header)
        for file, name, header in (
            (agent.rules_file, "rules.md", _rules_header(agent)),
            (_skill_file(agent), "skill.md", template("skill-header.md")),
        ):
            plan.change(file, partial(entries.add_block, content=template(name), header=header))
    return plan


def plan_capture(plan: Plan, vault: Vault, where: str) -> None:
    """Turn capture on for `all` projects or only for this `project` and those chosen before, or `off`."""
    if where != "off":
        policy.require_person(vault.workspace, "turn on the capture of conversations")
    projects = () if where == "off" else vault.settings.capture_projects
    if where == "project":
        if not (project := vault.scope().project):
            raise UsageError("`--capture project` must be run inside the project's git repository")
        projects = tuple(dict.fromkeys([*projects, project]))

    def change(text: str) -> str:
        data = settings.edited(text.encode(), vault.path, "capture.all", where == "all" or None)
        return settings.edited(data, vault.path, "capture.projects", projects or None).decode()

    plan.change(Path(locations.config_file()), change)


def plan_uninstall(agents: Sequence[Agent]) -> Plan:
    plan = Plan()
    staying = [agent for agent in known_agents().values() if agent not in agents and is_connected(agent)]
    shared = {file.resolve() for agent in staying for file in (agent.rules_file, _skill_file(agent))}
    for agent in agents:
        plan.take_out(agent.hooks_file, _hooks_edit(plan, agent, [], []))
        if agent.servers_file.suffix == ".toml":
            plan.take_out(agent.servers_file, entries.remove_toml_server)
        else:
            kept = plan.kept(agent.servers_file)
            remove = partial(entries.remove_json_server, servers=agent.servers_key, kept=kept)
            plan.take_out(agent.servers_file, remove)
        blocks = {agent.rules_file: _rules_header(agent), _skill_file(agent): template("skill-header.md")}
        blocks |= dict.fromkeys(agent.other_rules_files, "")
        for file, header in blocks.items():
            if file.resolve() not in shared:
                plan.take_out(file, _with_current_header)
                plan.take_out(file, partial(entries.remove_block, header=header))
    return plan


def is_connected(agent: Agent) -> bool:
    is_toml = agent.servers_file.suffix == ".toml"
    try:
        text = read_text(agent.servers_file.read_bytes())
        found = entries.parse_toml(text).unwrap() if is_toml else entries.parse_json(text)
        return entries.SERVER in found[agent.servers_key]
    except (OSError, MemtoolError, KeyError, TypeError):
        return False
