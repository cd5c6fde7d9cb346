"""`install` and `uninstall`: the questions and the report. `agents/installer.py` makes the edits."""

import argparse
import textwrap
from typing import TYPE_CHECKING

from memtool.cli.declare import argument, command, flag
from memtool.cli.terminal import Terminal
from memtool.errors import MemtoolError

if TYPE_CHECKING:
    from memtool.agents.catalog import Agent
    from memtool.agents.installer import Plan
    from memtool.vault import Vault

_AGENTS = "claude, codex, copilot, cursor, gemini, opencode or all"


@command("install")
@argument("names", nargs="*", metavar="AGENT", help=f"{_AGENTS}; by default, those in use")
@argument(
    "--capture", choices=("all", "project", "off"), help="journal turns everywhere, in this project, or not"
)
@argument(
    "--watch", action=argparse.BooleanOptionalAction, help="run a watcher that commits and syncs, from login"
)
@flag("--no-hooks", "only the MCP server, rules block and skill")
@flag("--dry-run", "show the diff and change nothing")
def install(
    terminal: Terminal,
    names: list[str],
    capture: str | None,
    watch: bool | None,
    no_hooks: bool,
    dry_run: bool,
) -> None:
    """Connect a coding agent.

    In a terminal it asks about capture, extraction and the watcher. Elsewhere they stay as they are.

    examples:
      memtool install claude --dry-run
      memtool install claude codex --capture project --watch
    """
    from memtool.agents import catalog, installer

    if not (agents := catalog.choose(names)):
        raise MemtoolError(f"found no agent's settings on this machine; name one: {_AGENTS}")
    vault = terminal.vault()
    hooked = not no_hooks
    installer.plan_install(agents, vault.path, hooks=hooked)  # a broken file is refused before any question
    asks = terminal.interactive and not (dry_run or terminal.wants_json or terminal.agent_variable)
    if hooked and not terminal.wants_json:
        terminal.say(_what_hooks_do(vault, capture, terminal.width) + "\n")
    if capture is None and asks and hooked:
        capture = _ask_capture(vault, terminal)
    readers = [agent for agent in agents if agent.extracts and hooked and not vault.settings.extract_model]
    extracts = bool(readers) and asks and _ask_extraction(vault, readers, terminal)
    if watch is None and asks:
        watch = _ask_watch(vault, terminal)
    plan = installer.plan_install(agents, vault.path, hooks=hooked)
    if capture:
        installer.plan_capture(plan, vault, capture)
    lines = _carry_out(plan, dry_run, terminal)
    if not dry_run:
        ending = "New conversations will use it." if plan.edits else "Nothing had to change."
        lines.append(f"Connected {_titles(agents)} to {vault.path}. {ending}")
        rules = installer.template("rules.md").strip()
        remarks = (agent.remark for agent in agents if plan.edits and (hooked or "{rules}" in agent.remark))
        lines += [remark.format(rules=rules) for remark in remarks if remark]
    if extracts:
        vault.config("extract.model", ",".join(agent.name for agent in readers))
    elif readers and not (asks or dry_run):
        lines.append(f"To learn from past conversations: memtool config set extract.model {readers[0].name}")
    if hooked and not dry_run:
        vault.index(encode=False)  # a hook has no time for a first index, and never downloads the model
    service = _install_watcher(vault, dry_run, terminal) if watch else None
    if service:
        lines.append(f"{'Would install' if dry_run else 'Installed'} the syncing watcher: {service}")
    elif watch is None and not _has_watcher(vault):
        lines.append("For faster hooks and automatic backup, add --watch.")
    terminal.report(_result(agents, plan, dry_run) | {"vault": vault.path, "watcher": service}, *lines)


def _what_hooks_do(vault: "Vault", capture: str | None, width: int) -> str:
    """What each hook will do, given the settings and the choice on this command line."""
    settings, nothing = vault.settings, "Records nothing."
    capture = capture or (
        "all" if settings.capture_all else "project" if settings.capture_projects else "off"
    )
    corrections = "Keeps a correction on this machine, with the start of the agent's last message."
    errors = "Keeps an error that recurs in three conversations on this machine, with its command."
    turns = "the start of your prompt and of the reply"
    last = "Secrets are redacted, but the journal's git history is permanent, and `memtool sync` pushes it."
    if settings.capture_corrections:
        last += " To record no corrections or errors: memtool config set capture.corrections false"
    else:
        corrections = errors = nothing
    hooks = {
        "session-start": f"Gives the briefing: rules, preferences and the main memories. {nothing}",
        "subagent-start": f"Gives a subagent the same, in brief. {nothing}",
        "prompt": f"Gives up to three passages. {corrections}",
        "tool": f"Gives the memories about a file that is read or edited. {nothing}",
        "skill": f"Gives experience notes about the skill. {nothing}",
        "tool-failure": f"Gives experience notes about the error. {errors}",
        "compact": f"Has the briefing given again. {nothing}",
        "stop": {
            "all": f"Journals {turns}, in every project.",
            "project": f"Journals {turns}, in the projects you chose.",
            "off": f"{nothing} With --capture it journals {turns}.",
        }[capture],
        "session-end": "Commits what was journaled."
        + (f" Has {settings.extract_model} propose memories." if settings.extract_model else ""),
    }
    rows = (
        textwrap.fill(text, max(width, 50), initial_indent=f"  {name:<16}", subsequent_indent=" " * 18)
        for name, text in hooks.items()
    )
    return "\n".join(["What the hooks do:", *rows, textwrap.fill(last, width)])


def _ask_capture(vault: "Vault", terminal: Terminal) -> str | None:
    settings = vault.settings
    if settings.capture_all or settings.capture_projects:
        return None
    if terminal.confirm("Journal each turn that has real content, in every project?"):
        return "all"
    project = vault.scope().project
    return "project" if project and terminal.confirm(f"Only in {project}?") else None


def _ask_extraction(vault: "Vault", agents: "list[Agent]", terminal: Terminal) -> bool:
    most = vault.settings.extract_daily_calls
    terminal.say(
        f"{_titles(agents)} can read its own finished conversations and propose memories to review.\n"
        f"That runs in the background and spends your quota: at most {most:g} calls a day."
    )
    return terminal.confirm("Turn that on?")


def _has_watcher(vault: "Vault") -> bool:
    """Whether a watcher service is installed. Also true where none can be, so that none is offered."""
    from memtool.watch import service

    try:
        return bool(service.uninstall(vault.path, dry_run=True).text)
    except MemtoolError:
        return True


def _ask_watch(vault: "Vault", terminal: Terminal) -> bool:
    question = "Run a watcher from login, to speed up hooks, commit edits and sync?"
    return not _has_watcher(vault) and terminal.confirm(question)


def _install_watcher(vault: "Vault", dry_run: bool, terminal: Terminal) -> str:
    from memtool.watch import service

    installed = service.install(vault.path, sync=True, dry_run=dry_run)
    if installed.problem:
        terminal.notice(f"the watcher is installed but not running: {installed.problem}")
    return str(installed.file)


@command("uninstall")
@argument("names", nargs="*", metavar="AGENT", help=f"{_AGENTS}; by default, all")
@flag("--dry-run", "show the diff and change nothing")
def uninstall(terminal: Terminal, names: list[str], dry_run: bool) -> None:
    """Disconnect a coding agent.

    The vault, memtool's settings and the watcher stay; `memtool watch --uninstall` removes the watcher.

    examples:
      memtool uninstall cursor
    """
    from memtool.agents import catalog, installer

    agents = catalog.choose(names or ["all"])
    plan = installer.plan_uninstall(agents)
    lines = _carry_out(plan, dry_run, terminal)
    if not (plan.edits or dry_run):
        lines.append(f"Nothing of memtool's is in the settings of {_titles(agents)}.")
    terminal.report(_result(agents, plan, dry_run), *lines)


def _carry_out(plan: "Plan", dry_run: bool, terminal: Terminal) -> list[str]:
    if not dry_run:
        plan.carry_out()
        return [f"{edit.action:<8} {edit.path}" for edit in plan.edits]
    diff = [line for edit in plan.edits for line in edit.diff.split("\n")]
    return terminal.paint_diff(diff) or ["Nothing would change."]


def _result(agents: "list[Agent]", plan: "Plan", dry_run: bool) -> dict[str, object]:
    edits = [{"path": edit.path, "action": edit.action, "diff": edit.diff} for edit in plan.edits]
    return {"agents": [agent.name for agent in agents], "files": edits, "dry_run": dry_run}


def _titles(agents: "list[Agent]") -> str:
    return ", ".join(agent.title for agent in agents)
