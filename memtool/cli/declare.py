"""The decorators that make a function a command.

    @command("move")
    @argument("id", metavar="ID", help="the note")
    @flag("--dry-run", "show what would change")
    def move(terminal: Terminal, **options: Any) -> None:

The function gets the terminal, and each argument as a keyword. It may return an exit code. The first line of
its docstring is its summary, and the rest ends its `--help`. A name of two words is a subcommand.
"""

import argparse
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, TypeVar

Function = TypeVar("Function", bound=Callable[..., int | None])


class Argument:
    """An argument or option, in the terms of argparse's `add_argument`.

    In the help it stands under `heading`. Options with the same `one_of` exclude each other.
    """

    def __init__(self, *names: str, heading: str = "", one_of: str = "", **settings: Any) -> None:
        self.names, self.heading, self.one_of, self.settings = names, heading, one_of, settings

    def __call__(self, function: Function) -> Function:
        _ARGUMENTS[function].insert(0, self)  # decorators are applied from the bottom up
        return function

    @property
    def is_option(self) -> bool:
        return self.names[0].startswith("-")

    @property
    def is_option_with_value(self) -> bool:
        return self.is_option and self.settings.get("action") in (None, "append")


class Command(NamedTuple):
    function: Callable[..., int | None]
    arguments: list[Argument]
    summary: str
    details: str
    default: str  # the subcommand that is another name for this command
    preface: Callable[[], str]  # help that is slow to make, and comes before the details


DECLARED: dict[str, Command] = {}  # by the modules that are imported so far
_ARGUMENTS: dict[object, list[Argument]] = defaultdict(list)


def command(
    name: str, *, default: str = "", preface: Callable[[], str] = str
) -> Callable[[Function], Function]:
    def declare(function: Function) -> Function:
        summary, _, rest = (function.__doc__ or "").partition("\n")
        indent = "\n" + " " * (len(rest.lstrip("\n")) - len(rest.lstrip()))  # Python 3.13 removes it itself
        details = rest.replace(indent, "\n").strip()
        DECLARED[name] = Command(function, _ARGUMENTS[function], summary, details, default, preface)
        return function

    return declare


argument = Argument  # as a decorator


def flag(names: str, help: str, **settings: Any) -> Argument:
    """An option that is on or off. Its spellings are separated by spaces."""
    return argument(*names.split(), action="store_true", help=help, **settings)


def count(text: str) -> int:
    """The type of an argument that is a whole number of 0 or more."""
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of 0 or more")
    return int(text)


class _AddCondition(argparse.Action):
    """Gathers each `KEY=VALUE` into a dict, where a bare `KEY` has the value None."""

    def __call__(
        self, parser: object, namespace: argparse.Namespace, text: Any, option: object = None
    ) -> None:
        key, equals, value = text.partition("=")
        namespace.where = {**namespace.where, key: value if equals else None}


NOTE_HELP = "a note's id, file name, alias or title"
allow_secrets = flag("--allow-secrets", "save what looks like a credential")
_filter = partial(argument, heading="filters")
_FILTERS = (
    _filter("--type", action="append", metavar="TYPE", help="notes of any of these types"),
    _filter(
        "--tag", "--tags", action="append", dest="tags", metavar="TAG", help="notes with all of these tags"
    ),
    _filter("--scope", metavar="FOLDER", help="notes in this folder or below it"),
    _filter("--skill", metavar="NAME", help="notes about this skill"),
    _filter("--code", metavar="PATH", help="memories tied to this file or folder, and the rules for it"),
    _filter(
        "--where",
        action=_AddCondition,
        default={},
        metavar="KEY[=VALUE]",
        help="notes with this frontmatter key or value",
    ),
    _filter("--since", metavar="DATE", help="notes written since then: 2026-03-01, 7d, today"),
    _filter("--until", metavar="DATE", help="notes written up to then"),
    _filter(
        "--include",
        action="append",
        metavar="STATE",
        help="also archived, superseded, expired, pending or rejected notes, or all",
    ),
    _filter(
        "--include-archived",
        action="append_const",
        const="archived",
        dest="include",
        help="also archived notes",
    ),
)


def filter_options(function: Function) -> Function:
    """Adds the options that choose notes. They arrive as the keywords of `recall.filters.Filters`."""
    for option in reversed(_FILTERS):
        option(function)
    return function
