"""Finding the command that a line names, parsing its arguments, and turning errors into an exit code."""

import argparse
from collections.abc import Collection, Iterable
from functools import cache
from importlib import import_module
from typing import Any, NoReturn

from memtool import __version__
from memtool.cli.declare import DECLARED, Argument, Command, argument, flag
from memtool.cli.terminal import Terminal
from memtool.errors import MemtoolError, UsageError, explain

# The headings of `memtool --help`, with each command's module. Only the module that is needed is imported.
GROUPS = {
    "A normal day": {
        "remember": "notes", "recall": "recall", "show": "notes", "list": "recall", "edit": "notes",
        "update": "notes", "forget": "notes", "jot": "upkeep", "review": "review", "undo": "history",
        "sync": "history", "look": "serve",
    },
    "Setting up and checking": {
        "init": "init", "status": "status", "doctor": "status", "index": "status", "watch": "serve",
        "config": "config", "model": "config", "scope": "config", "completion": "completion",
    },
    "Teams": {"team": "team", "share": "team"},
    "History": {"history": "history", "diff": "history", "restore": "history"},
    "Graph and upkeep": {
        "move": "notes", "link": "graph", "unlink": "graph", "neighbors": "graph", "tree": "graph",
        "apply": "graph", "protect": "upkeep", "unprotect": "upkeep", "archive": "upkeep",
        "unarchive": "upkeep", "consolidate": "upkeep", "refine": "upkeep", "check": "check",
    },
    "Agents": {
        "install": "install", "uninstall": "install", "mcp": "agents", "hook": "agents", "context": "agents",
        "corrections": "learning", "rules": "learning", "persona": "learning", "extract": "extract",
    },
    "Import and export": {"import": "exchange", "export": "exchange", "dashboard": "serve"},
}  # fmt: skip
LISTED = {name: module for group in GROUPS.values() for name, module in group.items()}
COMMANDS = LISTED | {"merge-driver": "history"}  # which only git calls
VAULT = argument("--vault", metavar="PATH", help="the vault to use")
JSON = flag("--json", "print JSON")


def run(arguments: list[str], terminal: Terminal) -> int:
    """Run a command line, and return its exit code."""
    try:
        name, rest = split_command(arguments)
        if not name:
            return _run_without_command(rest, terminal)
        options = vars(_parse(name, rest))
        terminal.vault_path, terminal.wants_json = options.pop("vault"), options.pop("json")
        return load(name).function(terminal, **options) or 0
    except _HelpError as text:
        terminal.out.write(str(text))
        return 0
    except BrokenPipeError:
        raise
    except (MemtoolError, OSError) as error:
        terminal.notice(explain(error))
        return 2 if isinstance(error, UsageError) else 1
    except UnicodeEncodeError as error:
        terminal.notice(f"{error.object[-80:]!a} cannot be written as {error.encoding}; set PYTHONUTF8=1")
        return 1


def load(name: str) -> Command:
    """A command such as `recall`, or a subcommand such as `rules approve`."""
    import_module(f"memtool.cli.{COMMANDS[name.split()[0]]}")
    return DECLARED[name]


def subcommands(name: str) -> list[str]:
    """Their full names. A default, such as `rules list`, is the command itself and is not among them."""
    load(name)
    return [other for other in DECLARED if other.startswith(f"{name} ")]


def actions(name: str) -> dict[str, str]:
    """Each word that may follow a command's name, with the command that it stands for."""
    default = load(name).default
    return ({default: name} if default else {}) | {full.split()[1]: full for full in subcommands(name)}


def split_command(arguments: list[str]) -> tuple[str, list[str]]:
    """The command or subcommand that a line names, if any, and the other words. Options may come first."""
    name, rest = _take_word(arguments, VAULT.names)
    if not name:
        return "", arguments
    if name not in COMMANDS:
        raise _unknown("command", name, COMMANDS, "memtool")
    if not (known := actions(name)):
        return name, rest
    options = [VAULT, *(each for full in (name, *known.values()) for each in load(full).arguments)]
    with_value = {text for each in options if each.is_option_with_value for text in each.names}
    word, after = _take_word(rest, with_value)
    if word in known:
        return known[word], after
    if word and all(each.is_option for each in load(name).arguments):
        raise _unknown("subcommand", word, known, f"memtool {name}")
    return name, rest


def _take_word(words: list[str], options_with_value: Collection[str]) -> tuple[str, list[str]]:
    """The first word that is neither an option nor an option's value, and all the others."""
    for index, word in enumerate(words):
        is_value = index > 0 and words[index - 1] in options_with_value
        if not word.startswith("-") and not is_value:
            return word, words[:index] + words[index + 1 :]
    return "", words


def _unknown(kind: str, word: str, known: Iterable[str], program: str) -> UsageError:
    import difflib

    close = "".join(f"; did you mean {match!r}?" for match in difflib.get_close_matches(word, known, 1))
    return UsageError(f"there is no {kind} {word!r}{close} (see `{program} --help`)")


def _run_without_command(arguments: list[str], terminal: Terminal) -> int:
    for word in arguments:
        if word.startswith("-") and word not in ("-h", "--help", "--version"):
            raise UsageError(f"{word} needs a command (see `memtool --help`)")
    terminal.say(f"memtool {__version__}" if "--version" in arguments else _overview())
    return 0


def _overview() -> str:
    lines = ["usage: memtool [--vault PATH] COMMAND ...", "", "Long-term memory, kept as Markdown in git."]
    for heading, names in GROUPS.items():
        lines += ["", f"{heading}:", *(f"  {name:<12} {load(name).summary.rstrip('.')}" for name in names)]
    return "\n".join([*lines, "", "Start with `memtool init`. `memtool COMMAND --help` has examples."])


def _parse(name: str, arguments: list[str]) -> argparse.Namespace:
    """Options may stand between words. A command with a `query` takes unknown `-x` words as part of it."""
    parser = parser_for(name)
    if "--" in arguments:  # intermixed parsing forgets the `--`
        return parser.parse_args(arguments)
    parsed, rest = parser.parse_known_args(arguments)
    if not rest:
        return parsed
    if hasattr(parsed, "query") and not any(word.startswith("--") for word in rest):
        parsed.query = [*parsed.query, *rest]
        return parsed
    for other in subcommands(name.split()[0]):
        for option in load(other).arguments:
            if option.is_option and option.names[0] in rest:
                raise UsageError(f"{option.names[0]} goes only with `{other}`")
    return parser.parse_intermixed_args(arguments)


class _HelpError(Exception):
    """Carries the help text out of argparse, which would print it and exit."""


class Parser(argparse.ArgumentParser):
    """Raises where argparse would print and exit, since the watcher runs command lines too."""

    def __init__(self, **options: Any) -> None:
        # With abbreviations, every new option could break an old command line.
        super().__init__(formatter_class=argparse.RawDescriptionHelpFormatter, allow_abbrev=False, **options)

    def add_declared(self, arguments: Iterable[Argument]) -> None:
        headings = cache(self.add_argument_group)
        exclusive = cache(lambda _: self.add_mutually_exclusive_group())
        for each in arguments:
            if each.one_of:
                exclusive(each.one_of).add_argument(*each.names, **each.settings)
            elif each.heading:
                headings(each.heading).add_argument(*each.names, **each.settings)
            else:
                self.add_argument(*each.names, **each.settings)

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message} (see `{self.prog} --help`)")

    def print_help(self, file: Any = None) -> None:
        raise _HelpError(self.format_help())


@cache
def parser_for(name: str) -> Parser:
    command = load(name)
    epilog = "\n\n".join(filter(None, [_subcommand_help(name), command.preface(), command.details]))
    parser = Parser(prog=f"memtool {name}", description=command.summary, epilog=epilog)
    parser.add_declared([*command.arguments, VAULT, JSON])
    return parser


def _subcommand_help(name: str) -> str:
    lines = []
    for word, full in actions(name).items():
        options = [each.names[0] for each in load(full).arguments if each.is_option]
        about = "The default" if full == name else load(full).summary.rstrip(".")
        lines.append(f"  {word:<10} {about}" + (f" ({', '.join(options)})" if options else ""))
    return "\n".join(["subcommands, each with its own --help:", *lines]) if lines else ""
