"""Every name that users and their programs may depend on, gathered from the running code."""

import ast
import dataclasses
import inspect
import io
import json
import re
import shutil
import sys
from collections import defaultdict
from functools import cache
from pathlib import Path
from typing import get_args, get_type_hints

import memtool
from memtool import Reporter, Vault
from memtool.agents.catalog import known_agents
from memtool.agents.tools import TOOLS
from memtool.cli.app import COMMANDS, actions, parser_for, run
from memtool.cli.terminal import Terminal
from memtool.exchange.sources import IMPORTERS
from memtool.operations.edges import EDGES
from memtool.recall.filters import Filters
from memtool.settings import KEYS
from memtool.web.app import ROUTES

CHECKOUT = Path(__file__).parents[2]
FILE = Path(__file__).with_name("surface.txt")
FIXTURE = CHECKOUT / "tests" / "fixtures" / "vault-format-1"
_HEADING = """\
# Released names, which must keep working. `python -m tests.project.regenerate` only adds to them.
# 1:name is a parameter's position, name= has a default, and <1> is a command's first argument.
"""

# Run in order on a copy of the fixture. What precedes a `:` is the name under which the keys are pinned.
TOUR = """\
init:
remember: Kilns cool slowly --title Kiln
recall: kiln
list:
show: kiln
update: kiln --append Overnight
move: kiln pottery/
jot: Fired [[what-is-not-there]]
index:
status:
doctor:
check:
model:
config:
config get: model
scope:
completion: bash
history:
diff: kiln
restore: kiln --dry-run
undo: --dry-run
link: kiln oleo
neighbors: kiln --mermaid
unlink: kiln oleo
tree:
apply: patch.yaml --dry-run
protect: kiln
unprotect: kiln
archive: kiln
unarchive: kiln
forget: kiln --dry-run
consolidate: --dry-run
refine:
review list:
install: claude --no-hooks
uninstall: claude --dry-run
context:
corrections: --status all
rules:
rules show: use-pnpm-not-npm
rules promote: use-pnpm-not-npm --file AGENTS.md --dry-run
rules approve: never-force-push-a-shared-branch
remember: Always sign tags --type rule
review reject: always-sign-tags
persona: --dry-run
extract: memories.txt --dry-run
dashboard: --output dashboard.html
import: memories.txt --dry-run
export: --output notes.jsonl
sync: --remote remote.git
team join: team.git --name crew
share: kiln
team list:
team leave: crew --force
"""
# They serve, or wait for an editor; `edit` reports as `update` does.
NOT_TOURED = {"edit", "watch", "mcp", "hook", "look", "merge-driver"}


def internal_methods():
    """The methods that docs/api.md leaves out of the promise."""
    page = (CHECKOUT / "docs" / "api.md").read_text("utf-8")
    return set(re.findall(r"`(\w+)`", page.partition("## Internal methods")[2]))


def gather(folder):
    """Names by subject. `folder` is empty, and is the current folder."""
    found = defaultdict(set)
    for source in (_commands(), _json(folder), _services(), _python()):
        for subject, names in source:
            found[subject].update(names)
    return found


def read():
    lines = (line for line in FILE.read_text("utf-8").splitlines() if line and line[0] != "#")
    return {subject: set(names.split()) for subject, _, names in (line.partition(" |") for line in lines)}


def render(surface):
    lines = (" ".join([subject, "|", *sorted(names)]) for subject, names in sorted(surface.items()))
    return _HEADING + "\n".join(lines) + "\n"


def lacking(wanted, present):
    """What `wanted` has and `present` has not, a line for each subject. A parameter may gain a default."""
    lines = []
    for subject, names in sorted(wanted.items()):
        there = present.get(subject, set())
        missing = sorted(name for name in names if name not in there and f"{name}=" not in there)
        if missing or subject not in present:
            lines.append(" ".join([subject, "|", *missing]))
    return lines


def _commands():
    """A subcommand's name is its command's first argument, and its own arguments are counted after it."""
    for name in COMMANDS:
        yield f"command {name}", _arguments(name, first=1)
        for word, full in actions(name).items():
            yield f"command {name}", ["<1>", f"<1>={word}", *_arguments(full, first=1 if full == name else 2)]
            if full != name:
                yield f"command {full}", _arguments(full, first=1)


def _arguments(name, first):
    declared = parser_for(name)._actions
    positional = [action for action in declared if not action.option_strings]
    for action in declared:
        spellings = action.option_strings or [f"<{positional.index(action) + first}>"]
        yield from spellings
        yield from (f"{spellings[-1]}={choice}" for choice in action.choices or ())


class _Recorder(Terminal):
    def report(self, result, *lines, **options):
        self.result = result
        super().report(result, *lines, **options)


def _json(folder):
    from git import Repo

    vault = shutil.copytree(FIXTURE, folder / "vault")
    tour = TOUR
    for remote in ("remote.git", "team.git"):
        Repo.init(folder / remote, bare=True).close()
        tour = tour.replace(remote, (folder / remote).as_uri())
    (folder / "patch.yaml").write_text("nodes:\n  - {id: glaze, type: concept, title: Glaze}\n", "utf-8")
    (folder / "memories.txt").write_text("- I prefer tabs to spaces\n- We decided to use Postgres\n", "utf-8")
    for line in tour.splitlines():
        name, _, rest = line.partition(":")
        terminal = _Recorder(io.StringIO(), io.StringIO(), width=100, color=False, cwd=str(folder))
        code = run([*name.split(), *rest.split(), "--json", "--vault", str(vault)], terminal)
        assert code == 0, f"{line}: {terminal.err.getvalue()}"
        keys = set(_keys_of_value(terminal.result))
        assert json.loads(terminal.out.getvalue()).keys() == {key for key in keys if "." not in key}, line
        yield f"json {name}", keys


def _keys_of_value(value):
    """Dataclasses are read by their declared types, so that an empty list hides no key."""
    if isinstance(value, dict):
        for key, item in value.items():
            assert item not in ([], ()), f"the tour leaves {key} empty, which hides its keys"
            yield from (key, *(f"{key}.{inner}" for inner in _keys_of_value(item)))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _keys_of_value(item)
    else:
        yield from _keys_of_type(type(value), as_json=True)


def _keys_of_type(kind, *, as_json=False, within=()):
    for argument in get_args(kind):
        yield from _keys_of_type(argument, as_json=as_json, within=within)
    if dataclasses.is_dataclass(kind) and kind not in within:
        hints = _hints(kind)
        for field in dataclasses.fields(kind):
            name = field.name.rstrip("_") if as_json else field.name
            inner = _keys_of_type(hints[field.name], as_json=as_json, within=(*within, kind))
            yield from (name, *(f"{name}.{key}" for key in inner))


def _hints(thing):
    return get_type_hints(thing, _names_for_types(thing.__module__), {})


@cache
def _names_for_types(module):
    """A module's names, with those that it imports only for the type checker."""
    names = dict(vars(sys.modules[module]))
    for node in ast.parse(inspect.getsource(sys.modules[module])).body:
        if isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING":
            exec(compile(ast.Module(node.body, []), module, "exec"), names)
    return names


def _services():
    for name, tool in TOOLS.items():
        schema = tool.listing().input_schema
        for key, about in schema["properties"].items():
            optional = "" if key in schema.get("required", ()) else "="
            yield f"mcp {name}", [key + optional, *(f"{key}={value}" for value in about.get("enum", ()))]
        yield f"mcp {name}", []
    for route in ROUTES:
        yield f"http /api/{route.path} {route.method}", _parameters(route.handler)
    yield "names of agents", known_agents()
    yield "names of edges", EDGES
    yield "names of import formats", IMPORTERS
    yield "names of settings", KEYS


def _python():
    yield "python memtool", memtool.__all__
    yield "python filters", Filters.__annotations__
    yield "python Vault", _parameters(Vault.__init__)
    for kind in (Vault, Reporter):
        for name in {name for name in dir(kind) if name[0] != "_"} - internal_methods():
            member, subject = getattr(kind, name), f"python {kind.__name__}.{name}"
            function = member.fget if isinstance(member, property) else inspect.unwrap(member)
            function = function.__func__ if inspect.ismethod(function) else function  # a class method
            yield subject, _parameters(function)
            if attributes := set(_keys_of_type(_hints(function).get("return"))):
                yield f"{subject} result", attributes


def _parameters(function):
    """All but the first, which is the instance or the vault."""
    for position, item in enumerate(list(inspect.signature(function).parameters.values())[1:], 1):
        mark = {item.POSITIONAL_OR_KEYWORD: f"{position}:", item.VAR_POSITIONAL: "*", item.VAR_KEYWORD: "**"}
        yield mark.get(item.kind, "") + item.name + ("" if item.default is item.empty else "=")
