"""`config`, `model` and `scope`. The first two use no Vault, since they must work before there is one."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from memtool.cli.declare import argument, command, flag
from memtool.cli.status import model_line
from memtool.cli.terminal import Terminal
from memtool.errors import UsageError

if TYPE_CHECKING:
    from memtool.operations.config import Setting
    from memtool.recall.projects import CurrentScope
    from memtool.workspace import Workspace

_VALUE_HELP = "a list is a,b,c; - reads standard input"
_key = argument("key", metavar="SETTING", help="the setting's name")


@command("config")
@argument("key", nargs="?", metavar="SETTING", help="the setting's name")
@argument("value", nargs="?", metavar="VALUE", help=_VALUE_HELP)
def config(terminal: Terminal, key: str | None, value: str | None) -> None:
    """Get and set settings.

    `list`, `get` and `set` may be left out.

    examples:
      memtool config
      memtool config get model
      memtool config set ignore 'drafts/,*.excalidraw.md'
      memtool config set embedding.key - < key.txt
      memtool config unset watch.settle_seconds
    """
    if key is None:
        list_settings(terminal)
    elif value is None:
        get_setting(terminal, key)
    else:
        set_setting(terminal, key, value)


@command("config list")
def list_settings(terminal: Terminal) -> None:
    """Print every setting."""
    found = _configure(terminal)
    lines = (
        terminal.paint(
            f"{item.key} = {_spelled(item.value)}", "dim" if item.value == item.default else "bold"
        )
        for item in found
    )
    terminal.report({"settings": found}, *lines)


@command("config get")
@_key
def get_setting(terminal: Terminal, key: str) -> None:
    """Print a setting's value."""
    (setting,) = _configure(terminal, key)
    terminal.report(setting, _spelled(setting.value))


@command("config set")
@_key
@argument("value", metavar="VALUE", help=_VALUE_HELP)
def set_setting(terminal: Terminal, key: str, value: str) -> None:
    """Check a value, and save it in the file where it belongs."""
    _save(terminal, key, terminal.read_input().strip() if value == "-" else value)


@command("config unset")
@_key
def unset_setting(terminal: Terminal, key: str) -> None:
    """Go back to a setting's default."""
    _save(terminal, key, None)


def _configure(terminal: Terminal, *key_and_value: str | None, **options: Any) -> "tuple[Setting, ...]":
    from memtool.operations import config as config_module

    return config_module.config(_workspace(terminal), *key_and_value, **options)


def _save(terminal: Terminal, key: str, value: str | None) -> None:
    (setting,) = _configure(terminal, key, value, unset=value is None)
    terminal.report(setting, f"{setting.key} = {_spelled(setting.value)} (in {setting.file})")


def _spelled(value: object) -> str:
    """A value as `config set` would take it."""
    if isinstance(value, tuple):
        return ",".join(value)
    return value if isinstance(value, str) else str(value).lower().removesuffix(".0")


@command("model", default="show")
def show_model(terminal: Terminal) -> None:
    """Show, fetch or switch the embedding model.

    examples:
      memtool model
      memtool model fetch --rerank
      memtool model use minishlab/potion-multilingual-128M
      memtool model use none
    """
    _model(terminal)


@command("model fetch")
@flag("--rerank", "the model of `recall --rerank` too")
def fetch_model(terminal: Terminal, rerank: bool) -> None:
    """Download the model now."""
    _model(terminal, fetch=True, rerank=rerank)


@command("model use")
@argument("name", metavar="MODEL", help="a hub id, a folder, ollama:NAME, openai:NAME or none")
def use_model(terminal: Terminal, name: str) -> None:
    """Switch to another model."""
    _model(terminal, use=name)


def _model(terminal: Terminal, *, rerank: bool = False, **options: Any) -> None:
    from memtool.operations import config as config_module

    ws = _workspace(terminal)
    model = config_module.model(ws, rerank=rerank, **options)
    lines = [model_line(model), *([f"kept in {model.folder}"] if model.folder else [])]
    terminal.report(model, *lines, *([f"{ws.settings.rerank_model} is ready"] if rerank else []))


def _workspace(terminal: Terminal) -> "Workspace":
    from memtool.operations import config as config_module

    ws = config_module.workspace(terminal.vault_path, terminal)
    return replace(ws, actor=terminal.actor, actor_variable=terminal.agent_variable)


@command("scope", default="show")
@argument("folder", nargs="?", metavar="FOLDER", help="the same as `scope set FOLDER`")
@flag("--clear", "the same as `scope clear`")
def scope(terminal: Terminal, folder: str | None, clear: bool) -> None:
    """Show, set or clear the active scope.

    examples:
      memtool scope
      memtool scope recipes
      memtool scope clear
      git config memtool.project shop     # in a code repository: choose its project's name
    """
    if folder and clear:
        raise UsageError("give a scope or --clear, not both")
    if folder == "unset":
        raise UsageError("use `scope clear`; a folder of that name is unset/")
    vault = terminal.vault()
    _report_scope(terminal, vault.set_scope(folder) if clear or folder is not None else vault.scope())


@command("scope set")
@argument("folder", metavar="FOLDER", help="a folder of the vault")
def set_scope(terminal: Terminal, folder: str) -> None:
    """Make a folder the active scope."""
    _report_scope(terminal, terminal.vault().set_scope(folder))


@command("scope clear")
def clear_scope(terminal: Terminal) -> None:
    """Go back to the current repository's scope."""
    _report_scope(terminal, terminal.vault().set_scope(None))


def _report_scope(terminal: Terminal, current: "CurrentScope") -> None:
    why = "active until `memtool scope clear`" if current.active else "this repository's project"
    line = (
        f"{current.scope} ({why})" if current.scope else "No scope: none is active, and this is no project."
    )
    terminal.report(current, line)
