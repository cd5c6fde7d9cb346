"""Tab completion. argcomplete talks to the shell and reads the line; this says what each argument may be."""

import argparse
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from memtool import locations
from memtool.cli import agent_variable, app
from memtool.cli.declare import argument, command, flag
from memtool.cli.terminal import Terminal
from memtool.errors import MemtoolError, UsageError

Candidates = dict[str, str]  # each with its description


@command("completion")
@argument("shell", choices=("bash", "zsh", "fish"))
def completion(terminal: Terminal, shell: str) -> None:
    """Print a completion script for bash, zsh or fish.

    examples:
      eval "$(memtool completion bash)"     in ~/.bashrc
      eval "$(memtool completion zsh)"      in ~/.zshrc, after compinit
      memtool completion fish > ~/.config/fish/completions/memtool.fish
    """
    from argcomplete.shell_integration import shellcode

    script = shellcode(["memtool"], use_defaults=False, shell=shell)
    terminal.report({"shell": shell, "script": script}, script.rstrip())


def answer_shell() -> None:
    """Give the shell the candidates for the line in its environment, and end the process."""
    import argcomplete

    line = os.environ.get("COMP_LINE", "")
    words = argcomplete.split_line(line, int(os.environ.get("COMP_POINT", len(line))))[3]
    try:
        name, rest = app.split_command(words[1:])
    except UsageError:
        return
    # A subcommand's parser starts afresh, so a --vault before its name is read here.
    early = app.Parser(add_help=False)
    early.add_declared([app.VAULT])
    vault = None
    with suppress(UsageError):
        vault = early.parse_known_args(rest)[0].vault

    def completer(prefix: str, action: argparse.Action, **_: Any) -> Candidates:
        with suppress(MemtoolError, OSError):
            found = _candidates(name, action, prefix, vault, rest)
            return {text: about for text, about in found.items() if text.isprintable()}
        return {}

    options: dict[str, Any] = {"always_complete_options": False, "default_completer": completer}
    argcomplete.autocomplete(_parser(name), **options)


def _parser(name: str) -> app.Parser:
    """A parser of the whole line. It knows only the command that is named, so no other is imported."""
    top = parser = app.Parser(prog="memtool")
    for word in name.split():
        parser.add_declared([app.VAULT, app.JSON])
        parser = parser.add_subparsers().add_parser(word)
    if not name:
        top.add_declared([argument("command"), app.VAULT, flag("--version", "print the version")])
        return top
    arguments = app.load(name).arguments
    if app.actions(name) and all(each.is_option for each in arguments):
        arguments = [argument("subcommand"), *arguments]
    parser.add_declared([*arguments, app.VAULT, app.JSON])
    return top


def _candidates(
    name: str, action: argparse.Action, typed: str, vault: str | None, words: list[str]
) -> Candidates:
    if action.dest == "command":
        return {each: app.load(each).summary for each in app.LISTED if each.startswith(typed)}
    kind = str(action.metavar or action.dest).upper()
    found = {}
    if kind in ("SUBCOMMAND", "SETTING", "FOLDER") and not action.option_strings:
        found = {word: app.load(full).summary for word, full in app.actions(name).items()}
    if kind in ("SETTING", "VALUE"):
        return found | _from_settings(kind, words)
    values = _fixed_values(kind, typed)
    if not values and not agent_variable():  # folders and tags would name private notes
        values = _from_vault(kind, action.dest, typed, vault)
    return found | dict.fromkeys(values, "")


def _from_settings(kind: str, words: list[str]) -> Candidates:
    from memtool.settings import KEYS

    if kind == "SETTING":
        return {name: key.about for name, key in KEYS.items()}
    is_switch = any(word in KEYS and isinstance(KEYS[word].default, bool) for word in words)
    return {"true": "", "false": ""} if is_switch else {}


def _fixed_values(kind: str, typed: str) -> Iterable[str]:
    """Values that need no vault. Their commands check them, so the parsers have no choices."""
    if kind == "STATE":
        from memtool.notes.note import LIFECYCLES

        return (*LIFECYCLES[1:], "expired", "all")
    if kind == "EDGE":
        from memtool.operations.edges import EDGES

        return EDGES
    if kind == "AGENT":
        from memtool.agents.catalog import known_agents

        return known_agents()
    if kind in ("PATH", "FILE", "MODEL"):
        from argcomplete.completers import FilesCompleter

        return list(FilesCompleter()(typed))
    return ()


def _from_vault(kind: str, destination: str, typed: str, vault: str | None) -> Iterable[str]:
    if kind in ("ID", "FROM", "TO"):
        return _ids(Path(locations.find_vault(vault)), typed)
    if kind in ("SCOPE", "FOLDER"):
        return [name for name in _listing(Path(locations.find_vault(vault)), typed) if name.endswith("/")]
    if destination not in ("type", "tags"):
        return ()
    from memtool.vault import Vault

    hits = Vault(vault, offline=True).list()
    if destination == "type":
        templates = Path(locations.bundled("templates", "notes")).glob("*.md")
        return sorted({hit.type for hit in hits if hit.type} | {template.stem for template in templates})
    earlier = typed[: typed.rfind(",") + 1]
    return sorted({earlier + tag for hit in hits for tag in hit.tags})


def _ids(root: Path, typed: str) -> list[str]:
    """Ids one folder at a time, or else the file names that begin so. The index would be slower to load."""
    from memtool.notes.note import note_id, note_name

    nearby = [note_id(name) for name in _listing(root, typed) if name.lower().endswith(("/", ".md"))]
    if nearby or "/" in typed:
        return nearby
    from memtool.operations.lookup import visible_files

    return sorted(note_name(path) for path in visible_files(root) if path.lower().endswith(".md"))


def _listing(root: Path, typed: str) -> list[str]:
    """The paths that begin with `typed`, in the folder that it names. Those of folders end with a slash."""
    from memtool.files import inside

    folder = typed[: typed.rfind("/") + 1]
    with os.scandir(inside(root, folder)) as entries:
        paths = [folder + e.name + ("/" if e.is_dir() else "") for e in entries if not e.name.startswith(".")]
    return sorted(path for path in paths if path.startswith(typed))
