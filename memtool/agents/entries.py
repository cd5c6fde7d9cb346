"""Our entries in an agent's files: adding and removing them, as functions from text to text."""

import json
import re
import shlex
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import tomlkit

from memtool import marked_blocks
from memtool.agents import jsonc
from memtool.agents.catalog import Hook
from memtool.errors import MemtoolError

SERVER = "memtool"
BLOCK = "agent"
# `memtool hook ...` by any path, and nothing else: a user's pipeline around it is the user's.
_OUR_HOOK = re.compile(
    r"""(?: (['"]) .*? [/\\] memtool (?:\.exe)? \1 | (?:\S*[/\\])? memtool (?:\.exe)?
          | (?: '[^']*' | "[^"]*" | [^\s'"] )+ \ (?:-P\ )? -m\ memtool )
        \ hook\ (?P<event>[\w-]+) (?: '[^']*' | "[^"]*" | [^'"&|;<>] )*""",
    re.VERBOSE,
)


def parse_json(text: str) -> dict[str, Any]:
    try:
        settings = {} if jsonc.is_blank(text) else jsonc.loads(text)
    except json.JSONDecodeError as error:
        raise MemtoolError(f"not valid JSON: {error}") from None
    except RecursionError:
        raise MemtoolError("not valid JSON: nested too deeply") from None
    if not isinstance(settings, dict):
        raise MemtoolError("it must hold a JSON object")
    return settings


def parse_toml(text: str) -> tomlkit.TOMLDocument:
    try:
        return tomlkit.parse(text)
    except tomlkit.exceptions.TOMLKitError as error:
        raise MemtoolError(f"not valid TOML: {error}") from None


def _part(settings: Mapping[str, Any], *keys: str, kind: type = dict) -> Any:
    """What the keys lead to, which must be of this kind; an empty one if it is absent."""
    for key in keys[:-1]:
        settings = _part(settings, key)
    found = settings.get(keys[-1], kind())
    if not isinstance(found, kind):
        raise MemtoolError(f"`{keys[-1]}` must be {'a list' if kind is list else 'an object or table'}")
    return found


def _put(text: str, pointer: jsonc.Pointer, value: object) -> str:
    if jsonc.is_blank(text):
        text += "\n{}\n" if text.strip() else "{}\n"
    return jsonc.put(text, pointer, value)


def empty_containers(text: str) -> list[str]:
    """The places for our entries that are there already and empty, which an uninstall must leave."""
    settings = parse_json(text)
    hooks = settings.get("hooks")
    names = [name for name in ("mcpServers", "hooks") if settings.get(name) == {}]
    return names + [name for name, groups in (hooks if isinstance(hooks, dict) else {}).items() if not groups]


def _prune(text: str, pointer: Sequence[str], kept: Collection[str]) -> str:
    return jsonc.remove(text, pointer) if pointer[-1] not in kept and jsonc.is_empty(text, pointer) else text


def add_json_server(text: str, entry: Mapping[str, Any]) -> str:
    """Keys that the user added to the entry, and variables to its `env`, stay."""
    present = _part(parse_json(text), "mcpServers", SERVER)
    if not present:
        return _put(text, ["mcpServers", SERVER], entry)
    for key, value in _updates(present, entry):
        text = _put(text, ["mcpServers", SERVER, key], value)
    return text


def _updates(present: Mapping[str, Any], entry: Mapping[str, Any]) -> list[tuple[str, Any]]:
    merged = {**entry, "env": {**_part(present, "env"), **entry["env"]}} if "env" in entry else entry
    return [(key, value) for key, value in merged.items() if present.get(key) != value]


def remove_json_server(text: str, kept: Collection[str]) -> str:
    if SERVER not in _part(parse_json(text), "mcpServers"):
        return text
    return _prune(jsonc.remove(text, ["mcpServers", SERVER]), ["mcpServers"], kept)


def add_toml_server(text: str, entry: Mapping[str, Any]) -> str:
    document = parse_toml(text)
    servers = _part(document, "mcp_servers")
    if SERVER in servers:
        for key, value in _updates(_part(servers, SERVER), entry):
            servers[SERVER][key] = _inline(value)
    elif isinstance(servers, tomlkit.items.InlineTable):
        servers[SERVER] = _inline(entry)
    else:
        return _append_table(text, entry)
    return tomlkit.dumps(document)


def _inline(value: Any) -> Any:
    if not isinstance(value, Mapping):
        return value
    table = tomlkit.inline_table()
    table.update({key: _inline(item) for key, item in value.items()})
    return table


def _append_table(text: str, entry: Mapping[str, Any]) -> str:
    """As with a marked block, a file that lacked its last line ending still lacks it."""
    end = "\r\n" if "\r\n" in text else "\n"
    lines = [f"{key} = {tomlkit.item(_inline(value)).as_string()}" for key, value in entry.items()]
    table = end.join([f"[mcp_servers.{SERVER}]", *lines])
    if text and not text.endswith("\n"):
        return text + end + end + table
    return text + (end if text else "") + table + end


def remove_toml_server(text: str) -> str:
    """By lines where that gives the right settings, as tomlkit would take the comments below the table."""
    document = parse_toml(text)
    if SERVER not in _part(document, "mcp_servers"):
        return text
    del _part(document, "mcp_servers")[SERVER]
    table = (
        rf"(?m)(?:^\r?\n)?^\[mcp_servers\.{SERVER}(?:\.[^\]\n]+)?\].*\n?"
        r"(?:(?:[ \t]*(?:#.*)?\r?\n)*[ \t]*[^\s#\[].*\n?)*"
    )
    cut = re.sub(table, "", text)
    if not text.endswith("\n"):
        cut = cut.removesuffix("\n").removesuffix("\r")
    wanted: dict[str, Any] = {"mcp_servers": {}} | document.unwrap()
    try:
        return cut if {"mcp_servers": {}} | parse_toml(cut).unwrap() == wanted else tomlkit.dumps(document)
    except MemtoolError:
        return tomlkit.dumps(document)


def _our_hooks(settings: Mapping[str, Any]) -> Iterator[tuple[str, int, int, re.Match[str]]]:
    for trigger, groups in _part(settings, "hooks").items():
        for group_number, group in enumerate(groups if isinstance(groups, list) else ()):
            handlers = group.get("hooks") if isinstance(group, dict) else None
            for number, handler in enumerate(handlers if isinstance(handlers, list) else ()):
                if isinstance(handler, dict) and (found := _OUR_HOOK.fullmatch(str(handler.get("command")))):
                    yield trigger, group_number, number, found


def set_hooks(text: str, wanted: Mapping[Hook, Sequence[str]], kept: Collection[str]) -> str:
    """Make our hooks exactly these, each with its command. A time-out that the user changed stays."""
    missing = {(hook.trigger, hook.event): hook for hook in wanted}
    for trigger, group_number, number, found in reversed(list(_our_hooks(parse_json(text)))):
        group: list[str | int] = ["hooks", trigger, group_number]
        if hook := missing.pop((trigger, found["event"]), None):
            if found[0] != shlex.join(wanted[hook]):
                text = jsonc.put(text, [*group, "hooks", number, "command"], shlex.join(wanted[hook]))
            continue
        text = jsonc.remove(text, [*group, "hooks", number])
        if jsonc.is_empty(text, [*group, "hooks"]):
            text = _prune(_prune(jsonc.remove(text, group), ["hooks", trigger], kept), ["hooks"], kept)
    for hook in missing.values():
        handler = {"type": "command", "command": shlex.join(wanted[hook]), "timeout": hook.timeout}
        added = ({"matcher": hook.matcher} if hook.matcher else {}) | {"hooks": [handler]}
        groups = _part(parse_json(text), "hooks", hook.trigger, kind=list)
        text = _put(text, ["hooks", hook.trigger, len(groups)], added)
    return text


def add_block(text: str, content: str, header: str = "") -> str:
    return marked_blocks.put(text or header, BLOCK, content)


def remove_block(text: str, header: str = "") -> str:
    rest = marked_blocks.remove(text, BLOCK)
    return "" if rest == header else rest
