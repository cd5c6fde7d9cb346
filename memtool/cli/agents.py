"""The commands that coding agents call: `mcp`, `hook` and `context`."""

from memtool.cli.declare import argument, command, count
from memtool.cli.terminal import Terminal
from memtool.learning.events import EVENTS


@command("mcp")
@argument("--agent", metavar="NAME", help="the name in commits; by default the client's own")
def mcp(terminal: Terminal, agent: str | None) -> None:
    """Serve the vault to an agent over MCP.

    It speaks MCP on standard input and output, and ends when its input closes.
    `memtool install` registers it. For another client:
      {"mcpServers": {"memtool": {"command": "memtool", "args": ["mcp"]}}}

    examples:
      memtool mcp --vault ~/notes
    """
    from memtool.agents.server import serve

    if terminal.interactive:
        terminal.notice("waiting for an MCP client on standard input; Ctrl-D ends it")
    serve(terminal.vault_path, agent, terminal.cwd)


@command("hook")
@argument("event", choices=EVENTS, metavar="EVENT", help=", ".join(EVENTS))
@argument("--agent", metavar="NAME", help="the name in commits (default: claude)")
def hook(terminal: Terminal, event: str, agent: str | None) -> int:
    """Handle an event from a coding agent.

    It reads the agent's JSON on standard input and always exits 0.
    `memtool install` sets the hooks up, and `memtool doctor` shows their failures.

    examples:
      echo '{"prompt": "how do we deploy?"}' | memtool hook prompt
    """
    from memtool.cli.hook import run_hook  # `main` calls this directly, to save the time of parsing

    return run_hook(["hook", event, f"--agent={agent or ''}", f"--vault={terminal.vault_path or ''}"])


@command("context")
@argument("query", nargs="*", metavar="QUERY", help="give notes about this, not the main ones")
@argument("--budget", type=count, default=2000, metavar="N", help="at most N tokens (2000)")
def context(terminal: Terminal, query: list[str], budget: int) -> None:
    """Print what an agent should know.

    examples:
      memtool context > briefing.txt
      memtool context "database migrations" --budget 800
    """
    briefing = terminal.vault().context(" ".join(query), budget=budget)
    result = {"text": briefing.text, "tokens": briefing.tokens, "ids": briefing.ids}
    terminal.report(result, *filter(None, [briefing.text]))
