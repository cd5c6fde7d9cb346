"""Parsing a command line, running it, and turning errors into a line and an exit code.

The module has `configure_<name>(parser)` and `run_<name>(args, terminal)`, and is imported only when used.
"""

import argparse
from functools import cache
from importlib import import_module
from typing import Any, NoReturn

from memtool import __version__
from memtool.cli import command_name
from memtool.cli.terminal import Terminal
from memtool.errors import MemtoolError, UsageError, explain

GROUPS: dict[str, dict[str, tuple[str, str]]] = {
    "Everyday": {
        "init": ("everyday", "Make a folder a vault, or set up a second machine"),
        "remember": ("everyday", "Save a new note"),
        "recall": ("recall", "Find notes by meaning"),
        "show": ("everyday", "Print a note or one section, with its links"),
        "list": ("recall", "List notes"),
        "edit": ("everyday", "Open a note in your editor"),
        "update": ("everyday", "Change a note's text or keys"),
        "move": ("everyday", "Rename a note and rewrite the links to it"),
        "forget": ("everyday", "Archive notes, or delete them"),
        "jot": ("journal", "Add an entry to today's journal"),
    },
    "Running": {
        "index": ("running", "Bring the index up to date"),
        "watch": ("watch", "Keep the index current, commit edits and answer recall faster"),
        "status": ("running", "Show counts, model, index, watcher and backup"),
        "doctor": ("running", "List what is wrong with the vault"),
        "model": ("running", "Show, fetch or switch the embedding model"),
        "config": ("running", "Get and set settings"),
        "scope": ("journal", "Show, set or clear the active scope"),
        "completion": ("completion", "Print a completion script for bash, zsh or fish"),
    },
    "History": {
        "sync": ("history", "Commit, merge with the remote, and push"),
        "history": ("history", "Show who changed what"),
        "diff": ("history", "Show how a note changed"),
        "restore": ("history", "Bring back an earlier or deleted note"),
        "undo": ("history", "Reverse a command with a new commit"),
    },
    "Graph and upkeep": {
        "link": ("graph", "Add a typed edge between two notes"),
        "unlink": ("graph", "Remove a typed edge"),
        "neighbors": ("graph", "Walk the links around a note"),
        "tree": ("graph", "Show scopes with their counts"),
        "apply": ("graph", "Preview and apply a patch of notes and edges"),
        "protect": ("upkeep", "Keep a note from decaying, merging or being archived"),
        "unprotect": ("upkeep", "Reverse protect"),
        "archive": ("upkeep", "Keep notes out of recall"),
        "unarchive": ("upkeep", "Reverse archive"),
        "consolidate": ("upkeep", "Merge duplicates and archive what has faded"),
        "refine": ("journal", "Promote journal entries to notes"),
        "review": ("review", "Go through what awaits your decision"),
    },
    "Agents": {
        "mcp": ("agents", "Serve the vault to an agent over MCP"),
        "hook": ("agents", "Handle an event from a coding agent"),
        "install": ("agents", "Connect a coding agent"),
        "uninstall": ("agents", "Disconnect a coding agent"),
        "context": ("agents", "Print what an agent should know"),
        "corrections": ("learning", "List, ignore or promote recorded corrections"),
        "rules": ("learning", "List, approve and manage rules"),
        "persona": ("learning", "Build a note that describes how you work"),
        "extract": ("learning", "Queue memories from a transcript, document or journal"),
    },
    "Looking": {
        "look": ("looking", "Open the vault in a browser"),
        "dashboard": ("looking", "Write an overview as one HTML file"),
    },
    "Exchange": {
        "import": ("exchange", "Bring in memories from another tool"),
        "export": ("exchange", "Write notes as JSONL"),
    },
}
HIDDEN = {"merge-driver": ("history", "Merge three versions of a note, for git")}
COMMANDS = {name: entry for group in GROUPS.values() for name, entry in group.items()} | HIDDEN


class _HelpError(Exception):
    """Carries the help text out of argparse, which would print it and exit."""


class Parser(argparse.ArgumentParser):
    def __init__(self, *args: Any, **options: Any) -> None:
        options.setdefault("formatter_class", argparse.RawDescriptionHelpFormatter)
        options["allow_abbrev"] = False  # or every new option could break an old command line
        super().__init__(*args, **options)

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message} (see `{self.prog} --help`)")

    def print_help(self, file: Any = None) -> None:
        raise _HelpError(self.format_help())


@cache
def parser_for(name: str) -> Parser:
    parser = Parser(prog=f"memtool {name}", description=f"{COMMANDS[name][1]}.")
    _function("configure", name)(parser)
    parser.add_argument("--vault", metavar="PATH", help="the vault to use")
    parser.add_argument("--json", action="store_true", help="print JSON")
    return parser


def _function(verb: str, name: str) -> Any:
    return getattr(import_module(f"memtool.cli.{COMMANDS[name][0]}"), f"{verb}_{name.replace('-', '_')}")


def overview() -> str:
    lines = ["usage: memtool [--vault PATH] COMMAND ...", "", "Long-term memory, kept as Markdown in git."]
    for group, commands in GROUPS.items():
        lines += ["", f"{group}:", *(f"  {name:<12} {about}" for name, (_, about) in commands.items())]
    return "\n".join([*lines, "", "Start with `memtool init`. `memtool COMMAND --help` has examples."])


def run(arguments: list[str], terminal: Terminal) -> int:
    try:
        return _run(list(arguments), terminal)
    except _HelpError as text:
        terminal.out.write(str(text))
        return 0
    except BrokenPipeError:
        raise
    except (MemtoolError, OSError) as error:
        terminal.notice(explain(error) if isinstance(error, OSError) else str(error))
        return 2 if isinstance(error, UsageError) else 1
    except UnicodeEncodeError as error:
        terminal.notice(f"{error.object[-80:]!a} cannot be written as {error.encoding}; set PYTHONUTF8=1")
        return 1


def _run(arguments: list[str], terminal: Terminal) -> int:
    name = command_name(arguments)
    if not name:
        if unknown := [w for w in arguments if w[0] == "-" and w not in ("-h", "--help", "--version")]:
            raise UsageError(f"{unknown[0]} needs a command (see `memtool --help`)")
        terminal.say(f"memtool {__version__}" if "--version" in arguments else overview())
        return 0
    if name not in COMMANDS:
        import difflib

        close = "".join(
            f"; did you mean {match!r}?" for match in difflib.get_close_matches(name, COMMANDS, 1)
        )
        raise UsageError(f"there is no command {name!r}{close} (see `memtool --help`)")
    del arguments[
        next(i for i, w in enumerate(arguments) if w == name and arguments[i - 1 : i] != ["--vault"])
    ]
    args = _parse(parser_for(name), arguments)
    terminal.vault_path, terminal.wants_json = args.vault, args.json
    return _function("run", name)(args, terminal) or 0


def _parse(parser: Parser, arguments: list[str]) -> argparse.Namespace:
    """Options may stand between words. A command with a `query` takes unknown `-x` words as part of it."""
    literal = arguments[arguments.index("--") :] if "--" in arguments else []
    if literal:  # intermixed parsing forgets the `--`
        return parser.parse_args(arguments)
    args, rest = parser.parse_known_args(arguments)
    if rest and isinstance(getattr(args, "query", None), list) and not any(w[:2] == "--" for w in rest):
        args.query += rest
    elif rest:
        return parser.parse_intermixed_args(arguments)
    return args
