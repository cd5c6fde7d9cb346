"""Shell completion. The scripts pass on the line so far; the commands' parsers say what may follow."""

import argparse
import os
import re
import shlex
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from memtool import locations
from memtool.cli import agent_variable, command_name
from memtool.cli.app import COMMANDS, HIDDEN, parser_for
from memtool.cli.terminal import Terminal
from memtool.errors import MemtoolError

Candidates = dict[str, str]  # each with its description
_FILES = ":files"  # tells the script to complete file names itself

# What an argument takes, by its metavar or else its name.
_NOTES = {"id", "from", "to"}
_SCOPES = {"scope", "folder"}
_PATHS = {"path", "file", "model"}


def configure_completion(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("shell", choices=("bash", "zsh", "fish"))
    parser.add_argument("--line", help=argparse.SUPPRESS)
    parser.epilog = """examples:
  eval "$(memtool completion bash)"     in ~/.bashrc
  eval "$(memtool completion zsh)"      in ~/.zshrc, after compinit
  memtool completion fish > ~/.config/fish/completions/memtool.fish"""


def run_completion(args: argparse.Namespace, terminal: Terminal) -> None:
    if args.line is None:
        script = Path(locations.bundled("templates", "completion", args.shell)).read_text("utf-8")
        terminal.report({"shell": args.shell, "script": script}, script.rstrip())
        return
    (*words, typed), quote = _split(args.line)
    found = {text: about for text, about in complete(words[1:], typed).items() if text.isprintable()}
    for text, about in found.items():
        if text == _FILES:
            terminal.say(text)
        elif args.shell == "bash":
            terminal.say(_for_bash(text, typed, quote, args.line))
        elif args.shell == "zsh":
            terminal.say(re.sub(r"[\\:]", r"\\\g<0>", text) + (f":{about}" if about else ""))
        else:
            terminal.say(f"{text}\t{about}" if about else text)


def _split(line: str) -> tuple[list[str], str]:
    """The words of a line, of which the last may be empty, and the quote that is still open."""
    for quote in ("", "'", '"'):
        with suppress(ValueError):
            *words, last = shlex.split(f"{line}x{quote}")
            return [*words, last[:-1]], quote
    return [""], ""


def _for_bash(text: str, typed: str, quote: str, line: str) -> str:
    """Bash inserts a candidate as it is, in place of what follows the open quote or the last `=` or `:`."""
    if quote:
        before = _split(line.rpartition(quote)[0])[0][-1]
        rest = text[len(before) :]
        return (
            rest.replace("'", "'\\''")
            if quote == "'"
            else re.sub(r'[$`"\\]', r"\\\g<0>", rest).replace("!", '"\\!"')
        )
    broken = re.search(r"(?<!\\)[=:](?:\\.|[^\s=:\\])*$", line)
    start = len(_split(line[: broken.start() + 1])[0][-1]) if broken else 0
    return re.sub(r"[^\w/.,+\x80-\U0010ffff-]", r"\\\g<0>", text[start:]) + (
        "" if text.endswith("/") else " "
    )


def complete(words: list[str], typed: str) -> Candidates:
    """What may stand in place of `typed`, after `words`."""
    name = command_name(words)
    if not name and words[-1:] != ["--vault"]:
        commands = {command: about for command, (_, about) in COMMANDS.items() if command not in HIDDEN}
        options = {"--vault": "the vault to use", "--help": "list the commands", "--version": ""}
        return _starting(options if typed.startswith("-") else commands, typed)
    if name not in COMMANDS:
        return {} if name else {_FILES: ""}
    rest = list(words)
    rest.remove(name)
    parser = parser_for(name)
    awaited, vault, said = _read(parser, rest)
    flag, equals, value = typed.partition("=")
    if not awaited and equals and flag in parser._option_string_actions:
        found = _values(name, parser._option_string_actions[flag], vault, said, value)
        return {text if text == _FILES else f"{flag}={text}": about for text, about in found.items()}
    if not awaited and typed.startswith("-") and "--" not in words:
        flags = parser._option_string_actions.items()
        return _starting({flag: a.help or "" for flag, a in flags if a.help != argparse.SUPPRESS}, typed)
    action = awaited or _positional(parser, len(said))
    return _values(name, action, vault, said, typed) if action else {}


def _read(
    parser: argparse.ArgumentParser, words: list[str]
) -> tuple[argparse.Action | None, str | None, list[str]]:
    """The option that awaits its value, the vault, and the positional words."""
    awaited, vault, said = None, None, list[str]()
    for word in words:
        flag, equals, value = word.partition("=")
        if awaited:
            vault, awaited = word if awaited.dest == "vault" else vault, None
        elif option := parser._option_string_actions.get(flag):
            vault = value if flag == "--vault" and equals else vault
            awaited = None if equals or option.nargs in (0, "?") else option
        elif not word.startswith("-"):
            said.append(word)
    return awaited, vault, said


def _positional(parser: argparse.ArgumentParser, position: int) -> argparse.Action | None:
    actions = [action for action in parser._actions if not action.option_strings]
    return next((a for index, a in enumerate(actions) if index == position or a.nargs in ("*", "+")), None)


def _values(name: str, action: argparse.Action, vault: str | None, said: list[str], typed: str) -> Candidates:
    if action.choices:
        return _starting(dict.fromkeys(map(str, action.choices), ""), typed)
    if name == "config" and not action.option_strings:
        return _starting(_for_config(said), typed)
    if known := _vocabulary(name, action.dest):
        return _starting(dict.fromkeys(known, ""), typed)
    kind = str(action.metavar or action.dest).lower()
    with suppress(MemtoolError, OSError):
        if agent_variable():  # folders and tags would name private notes, and agents press no Tab
            return {}
        if kind in _NOTES or kind in _SCOPES or action.dest == "scope":
            return _from_folders(locations.find_vault(vault), typed, notes=kind in _NOTES)
        if action.dest in ("type", "tags"):
            return _from_notes(vault, action.dest, typed)
    return {_FILES: ""} if kind in _PATHS else {}


def _vocabulary(name: str, destination: str) -> Iterable[str]:
    """Values that their command checks itself, so its parser has no choices."""
    if destination == "include":
        from memtool.notes.note import LIFECYCLES

        return (*LIFECYCLES[1:], "expired", "all")
    if destination == "key" and name in ("link", "unlink"):
        from memtool.operations.edges import EDGES

        return EDGES
    if destination == "agents":
        from memtool.agents.catalog import known_agents

        return known_agents()
    return ()


def _for_config(said: list[str]) -> Candidates:
    from memtool.settings import KEYS

    if not said:
        return dict.fromkeys(("list", "get", "set", "unset"), "")
    if said[-1] in KEYS:
        return dict.fromkeys(("true", "false") if isinstance(KEYS[said[-1]].default, bool) else (), "")
    return {name: key.about for name, key in KEYS.items()} if said in (["get"], ["set"], ["unset"]) else {}


def _from_folders(root: str, typed: str, *, notes: bool) -> Candidates:
    """Ids one folder at a time, or else the file names that begin so. The index would be slower to load."""
    from memtool.files import inside
    from memtool.operations.doctor import visible_files

    folder = typed[: typed.rfind("/") + 1]
    found = []
    with suppress(OSError), os.scandir(inside(Path(root), folder)) as entries:
        for entry in entries:
            if not entry.name.startswith("."):
                found += [f"{folder}{entry.name}/"] if entry.is_dir() else _ids([folder + entry.name] * notes)
    nearby = _starting(dict.fromkeys(sorted(found), ""), typed)
    if nearby or folder or not notes:
        return nearby
    names = [path.rpartition("/")[2] for path in visible_files(Path(root))]
    return _starting(dict.fromkeys(sorted(_ids(names)), ""), typed)


def _ids(paths: Iterable[str]) -> list[str]:
    return [path[:-3] for path in paths if path.lower().endswith(".md")]


def _from_notes(vault: str | None, key: str, typed: str) -> Candidates:
    from memtool.vault import Vault

    hits = Vault(vault, offline=True).list()
    if key == "type":
        templates = Path(locations.bundled("templates", "notes")).glob("*.md")
        values = {hit.type for hit in hits if hit.type} | {template.stem for template in templates}
    else:
        values = {tag for hit in hits for tag in hit.tags}
    earlier = typed[: typed.rfind(",") + 1]
    return _starting({earlier + value: "" for value in sorted(values)}, typed)


def _starting(candidates: Candidates, typed: str) -> Candidates:
    return {text: about for text, about in candidates.items() if text.startswith(typed)}
