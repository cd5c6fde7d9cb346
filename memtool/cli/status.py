"""`index`, `status`, `doctor`, `model` and `config`."""

import argparse
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from memtool.cli.terminal import Terminal, at_most, counted
from memtool.errors import Reporter, UsageError

if TYPE_CHECKING:
    from memtool.models.library import ModelInfo
    from memtool.operations.status import Status, WatcherState
    from memtool.workspace import Workspace


def configure_index(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--rebuild", action="store_true", help="discard the index and build it again")
    parser.epilog = """Every command does this as needed; running it spares the next one the wait.

examples:
  memtool index
  memtool index --rebuild"""


def run_index(args: argparse.Namespace, terminal: Terminal) -> None:
    done = terminal.vault().index(rebuild=args.rebuild)
    size = f"{counted(done.notes, 'note')} in {counted(done.passages, 'passage')}"
    terminal.report(
        done, f"Indexed {size}{'' if done.model else ', by keyword only'}: {done.changes or 'no changes'}"
    )


def configure_status(parser: argparse.ArgumentParser) -> None:
    parser.epilog = """examples:
  memtool status
  memtool status --json | jq .backup.backed_up"""


def run_status(args: argparse.Namespace, terminal: Terminal) -> None:
    status = terminal.vault().status()
    if status.watcher.running and not status.watcher.problem:
        from memtool.watch.client import why_unanswered

        status = replace(status, watcher=replace(status.watcher, problem=why_unanswered(str(status.vault))))
    rows = _status_rows(status).items()
    terminal.report(
        status, *(f"{terminal.paint(f'{name:<8}', 'bold')} {text}" for name, text in rows if text)
    )


def _status_rows(status: "Status") -> dict[str, str]:
    numbers, index, backup = status.statistics, status.index, status.backup
    states = [f"{count:,} {state}" for state, count in numbers.lifecycles.items() if state != "active"]
    notes = f"{status.notes:,}" + (f" ({', '.join(states)})" if states else "")
    notes += f", {counted(numbers.entries, 'journal entry', 'journal entries')}" if numbers.entries else ""
    types = [f"{count:,} {name or 'untyped'}" for name, count in numbers.types.items()]
    troubles = (
        f"; {counted(index.problems, 'file')} not fully read (`memtool doctor`)" if index.problems else ""
    )
    review = status.review
    kinds = {
        ("memory", "memories"): review.pending,
        ("rule", "rules"): review.rules,
        ("clash", "clashes"): review.clashes,
        ("captured entry", "captured entries"): review.captured,
    }
    waiting = ", ".join(counted(count, *nouns) for nouns, count in kinds.items() if count)
    return {
        "Vault": str(status.vault),
        "Scope": status.scope or "",
        "Notes": f"{notes}, {counted(numbers.links, 'link')}",
        "Types": ", ".join(types[:6]) + (", ..." if types[6:] else "") if any(numbers.types) else "",
        "Model": _model_line(status.model),
        "Index": f"{counted(index.passages, 'passage')}, {index.bytes / 1e6:,.1f} MB, up to date{troubles}",
        "Watcher": _watcher_line(status.watcher),
        "Backup": backup.summary,
        "Held": _listed([f"{held.path}: {held.reason}" for held in (*backup.held, *backup.left_out)]),
        "Clashes": _listed(list(backup.clashes)),
        "Review": waiting and f"{waiting} (`memtool review`)",
    }


def _listed(lines: list[str]) -> str:
    return f"\n{'':9}".join(at_most(10, lines))


def _watcher_line(watcher: "WatcherState") -> str:
    if not watcher.running:
        return "not running (`memtool watch`)"
    traits = [f"process {watcher.pid}", *["polling"] * watcher.polling, *["syncing"] * watcher.sync]
    lines = [f"running ({', '.join(traits)})"]
    lines += [f"it does not answer recall: {watcher.problem}"] if watcher.problem else []
    return _listed(lines + [f"it could not {job.name}: {job.error}" for job in watcher.jobs if job.error])


def _model_line(model: "ModelInfo") -> str:
    if model.ready:
        return model.name + (f", {model.dimensions} dimensions" if model.dimensions else "")
    return f"none, so recall is by keyword only{f': {model.problem}' if model.problem else ''}"


def configure_doctor(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--strict", action="store_true", help="exit with 1 if there is any problem")
    parser.epilog = """examples:
  memtool doctor
  vim -q <(memtool doctor)     from the vault's folder, step through the problems
  memtool doctor --strict      in CI"""


def run_doctor(args: argparse.Namespace, terminal: Terminal) -> int:
    # Opened without a reporter: what it would warn of is in the list.
    problems = terminal.open(_ProgressOnly(terminal)).doctor()
    lines = [f"{problem} {terminal.paint(f'[{problem.kind}]', 'dim')}" for problem in problems]
    terminal.report({"problems": problems}, *lines or ["No problems found."])
    if problems and not terminal.wants_json:
        terminal.out.flush()
        terminal.notice(counted(len(problems), "problem"))
    return int(args.strict and bool(problems))


class _ProgressOnly(Reporter):
    def __init__(self, terminal: Terminal) -> None:
        self._terminal = terminal

    def progress(self, task: str, done: int, total: int) -> None:
        self._terminal.progress(task, done, total)


def configure_model(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("action", nargs="?", choices=("show", "fetch", "use"), help="show by default")
    parser.add_argument(
        "name",
        nargs="?",
        metavar="MODEL",
        help="for use: a hub id, a folder, ollama:NAME, openai:NAME or none",
    )
    parser.add_argument("--rerank", action="store_true", help="for fetch: the model of `recall --rerank` too")
    parser.epilog = """examples:
  memtool model
  memtool model fetch --rerank
  memtool model use minishlab/potion-multilingual-128M
  memtool model use none"""


def _workspace(args: argparse.Namespace, terminal: Terminal) -> "Workspace":
    from memtool.operations import config

    ws = config.workspace(args.vault, terminal)
    return replace(ws, actor=terminal.actor, actor_variable=terminal.agent_variable)


def run_model(args: argparse.Namespace, terminal: Terminal) -> None:
    from memtool.operations import config  # not through a Vault, since there may be none yet

    if (args.action == "use") != (args.name is not None):
        raise UsageError("`use`, and only `use`, takes a model's name (see `memtool model --help`)")
    if args.rerank and args.action != "fetch":
        raise UsageError("--rerank goes with `memtool model fetch`")
    ws = _workspace(args, terminal)
    model = config.model_configuration(ws, args.name, args.action == "fetch", args.rerank)
    lines = [_model_line(model), *([f"kept in {model.folder}"] if model.folder else [])]
    terminal.report(model, *lines, *([f"{ws.settings.rerank_model} is ready"] if args.rerank else []))


_CONFIG_ACTIONS = {"list": "no argument", "get": "KEY", "set": "KEY and VALUE", "unset": "KEY"}


def configure_config(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("action", nargs="?", metavar="ACTION", help="list (the default), get, set or unset")
    parser.add_argument("key", nargs="?", metavar="SETTING", help="the setting's name")
    parser.add_argument("value", nargs="?", metavar="VALUE", help="a list is a,b,c; - reads standard input")
    parser.epilog = """`get` and `set` may be left out.

examples:
  memtool config
  memtool config get model
  memtool config set ignore 'drafts/,*.excalidraw.md'
  memtool config set embedding.key - < key.txt
  memtool config unset watch.settle_seconds"""


def run_config(args: argparse.Namespace, terminal: Terminal) -> None:
    from memtool.operations import config  # not through a Vault, since there may be none yet

    words = [word for word in (args.action, args.key, args.value) if word is not None]
    if not words or words[0] not in _CONFIG_ACTIONS:
        words.insert(0, ("list", "get", "set", "set")[len(words)])
    action, *words = words
    if len(words) != {"list": 0, "set": 2}.get(action, 1):
        raise UsageError(f"`config {action}` takes {_CONFIG_ACTIONS[action]} (see `memtool config --help`)")
    key, value = [*words, None, None][:2]
    if value == "-":
        value = terminal.read_input().strip()
    found = config.config_configuration(_workspace(args, terminal), key, value, action == "unset")
    if action == "list":
        lines = [
            terminal.paint(
                f"{item.key} = {_spelled(item.value)}", "dim" if item.value == item.default else "bold"
            )
            for item in found
        ]
        terminal.report({"settings": found}, *lines)
    elif action == "get":
        terminal.report(found[0], _spelled(found[0].value))
    else:
        terminal.report(found[0], f"{key} = {_spelled(found[0].value)} (in {found[0].file})")


def _spelled(value: Any) -> str:
    """A value as `config set` would take it."""
    if isinstance(value, tuple):
        return ",".join(value)
    return value if isinstance(value, str) else str(value).lower().removesuffix(".0")
