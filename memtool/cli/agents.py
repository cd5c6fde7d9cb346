"""Commands for coding agents: mcp, hook, install, uninstall and context."""

import argparse
import textwrap
from typing import TYPE_CHECKING

from memtool.cli.options import count
from memtool.cli.terminal import Terminal
from memtool.errors import MemtoolError

if TYPE_CHECKING:
    from memtool.agents.catalog import Agent
    from memtool.agents.installer import Plan
    from memtool.vault import Vault

_AGENTS = "claude, codex, cursor, gemini or all"


def configure_mcp(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--agent", metavar="NAME", help="the name in commits; by default the client's own")
    parser.epilog = """\
It speaks MCP on standard input and output, and ends when its input closes.
`memtool install` registers it. For another client:
  {"mcpServers": {"memtool": {"command": "memtool", "args": ["mcp"]}}}

examples:
  memtool mcp --vault ~/notes"""


def run_mcp(args: argparse.Namespace, terminal: Terminal) -> None:
    from memtool.agents.server import serve

    if terminal.interactive:
        terminal.notice("waiting for an MCP client on standard input; Ctrl-D ends it")
    serve(args.vault, args.agent, terminal.cwd)


def configure_hook(parser: argparse.ArgumentParser) -> None:
    from memtool.learning.events import EVENTS

    parser.add_argument("event", choices=EVENTS, metavar="EVENT", help=", ".join(EVENTS))
    parser.add_argument("--agent", metavar="NAME", help="the name in commits (default: claude)")
    parser.epilog = """\
It reads the agent's JSON on standard input and always exits 0.
`memtool install` sets the hooks up, and `memtool doctor` shows their failures.

examples:
  echo '{"prompt": "how do we deploy?"}' | memtool hook prompt"""


def configure_context(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("query", nargs="*", metavar="QUERY", help="give notes about this, not the main ones")
    parser.add_argument("--budget", type=count, default=2000, metavar="N", help="at most N tokens (2000)")
    parser.epilog = """\
examples:
  memtool context > briefing.txt
  memtool context "database migrations" --budget 800"""


def run_context(args: argparse.Namespace, terminal: Terminal) -> None:
    briefing = terminal.vault().context(" ".join(args.query), budget=args.budget)
    result = {"text": briefing.text, "tokens": briefing.tokens, "ids": briefing.ids}
    terminal.report(result, *filter(None, [briefing.text]))


def configure_install(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("agents", nargs="*", metavar="AGENT", help=f"{_AGENTS}; by default, those in use")
    parser.add_argument(
        "--capture",
        choices=("all", "project", "off"),
        help="journal turns everywhere, in this project, or not",
    )
    parser.add_argument(
        "--watch",
        action=argparse.BooleanOptionalAction,
        help="run a watcher that commits and syncs, from login",
    )
    parser.add_argument("--no-hooks", action="store_true", help="only the MCP server, rules block and skill")
    parser.add_argument("--dry-run", action="store_true", help="show the diff and change nothing")
    parser.epilog = """\
In a terminal it asks about capture and the watcher. Elsewhere they stay as they are.

examples:
  memtool install claude --dry-run
  memtool install claude codex --capture project --watch"""


def run_install(args: argparse.Namespace, terminal: Terminal) -> None:
    from memtool.agents import catalog, installer

    if not (agents := catalog.choose(args.agents)):
        raise MemtoolError(f"found no agent's settings on this machine; name one: {_AGENTS}")
    vault = terminal.vault()
    hooked = not args.no_hooks and any(agent.hooks for agent in agents)
    installer.plan_install(agents, vault.path, hooks=hooked)  # a broken file is refused before any question
    asks = terminal.interactive and not (args.dry_run or terminal.wants_json or terminal.agent_variable)
    if hooked and not terminal.wants_json:
        terminal.say(_records(vault, args.capture, terminal.width) + "\n")
    capture = args.capture or (_ask_capture(vault, terminal) if asks and hooked else None)
    watch = args.watch or (args.watch is None and asks and _ask_watch(vault, terminal))
    plan = installer.plan_install(agents, vault.path, hooks=hooked)
    if capture:
        installer.plan_capture(plan, vault, capture)
    lines = _carry_out(plan, args.dry_run, terminal)
    if not args.dry_run:
        ending = "New conversations will use it." if plan.edits else "Nothing had to change."
        lines.append(f"Connected {_titles(agents)} to {vault.path}. {ending}")
        rules = installer.template("rules.md").strip()
        remarks = (agent.remark for agent in agents if plan.edits and (hooked or not agent.hooks))
        lines += [remark.format(rules=rules) for remark in remarks if remark]
    if hooked and not args.dry_run:
        vault.index()  # a hook has no time for a first index, and never downloads the model
    service = _install_watcher(vault, args.dry_run, terminal) if watch else None
    if service:
        lines.append(f"{'Would install' if args.dry_run else 'Installed'} the syncing watcher: {service}")
    elif args.watch is None and not asks and not _has_watcher(vault):
        lines.append("For faster hooks and automatic backup, add --watch.")
    terminal.report(_result(agents, plan, args.dry_run) | {"vault": vault.path, "watcher": service}, *lines)


def _records(vault: "Vault", capture: str | None, width: int) -> str:
    """What each hook will do, given the settings and the choice on this command line."""
    settings, nothing = vault.settings, "Records nothing."
    capture = capture or (
        "all" if settings.capture_all else "project" if settings.capture_projects else "off"
    )
    corrections = "Records a prompt that corrects the agent, with the start of its last message."
    errors = "Records an error that recurs in three conversations, with its command."
    turns = "the start of your prompt and of the reply"
    last = "Records have secrets redacted, but git history is permanent, and `memtool sync` pushes it."
    if settings.capture_corrections:
        last += " To record no corrections or errors: memtool config set capture.corrections false"
    else:
        corrections = errors = nothing
    hooks = {
        "session-start": f"Gives the rules, the persona and the main notes. {nothing}",
        "prompt": f"Gives up to three passages. {corrections}",
        "skill": f"Gives experience notes about the skill. {nothing}",
        "tool-failure": f"Gives experience notes about the error. {errors}",
        "stop": {
            "all": f"Journals {turns}, in every project.",
            "project": f"Journals {turns}, in the projects you chose.",
            "off": f"{nothing} With --capture it journals {turns}.",
        }[capture],
        "session-end": "Commits what was recorded.",
    }
    rows = (
        textwrap.fill(text, max(width, 50), initial_indent=f"  {name:<15}", subsequent_indent=" " * 17)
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


def _has_watcher(vault: "Vault") -> bool:
    """Or cannot have one: some systems have no service manager that memtool knows."""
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


def configure_uninstall(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("agents", nargs="*", metavar="AGENT", help=f"{_AGENTS}; by default, all")
    parser.add_argument("--dry-run", action="store_true", help="show the diff and change nothing")
    parser.epilog = """\
The vault, memtool's settings and the watcher stay; `memtool watch --uninstall` removes the watcher.

examples:
  memtool uninstall cursor"""


def run_uninstall(args: argparse.Namespace, terminal: Terminal) -> None:
    from memtool.agents import catalog, installer

    agents = catalog.choose(args.agents or ["all"])
    plan = installer.plan_uninstall(agents)
    lines = _carry_out(plan, args.dry_run, terminal)
    if not (plan.edits or args.dry_run):
        lines.append(f"Nothing of memtool's is in the settings of {_titles(agents)}.")
    terminal.report(_result(agents, plan, args.dry_run), *lines)


def _carry_out(plan: "Plan", dry_run: bool, terminal: Terminal) -> list[str]:
    if not dry_run:
        plan.carry_out()
        return [f"{edit.action:<8} {edit.path}" for edit in plan.edits]
    colors = {"+": "green", "-": "red", "@": "cyan"}
    diff = [line for edit in plan.edits for line in edit.diff.split("\n")]
    painted = [terminal.paint(line, colors[line[0]]) if line[:1] in colors else line for line in diff]
    return painted or ["Nothing would change."]


def _result(agents: "list[Agent]", plan: "Plan", dry_run: bool) -> dict[str, object]:
    edits = [{"path": edit.path, "action": edit.action, "diff": edit.diff} for edit in plan.edits]
    return {"agents": [agent.name for agent in agents], "files": edits, "dry_run": dry_run}


def _titles(agents: "list[Agent]") -> str:
    return ", ".join(agent.title for agent in agents)
