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
_PLUGIN_MARK = "Written by `memtool install`"
# `memtool hook ...` by any path, and nothing else: a user's pipeline around it is the user's.
_OUR_HOOK = re.compile(
    r"""(?:&\ )?
        (?: (['"]) .*? [/\\] memtool (?:\.exe)? \1 | (?:\S*[/\\])? memtool (?:\.exe)?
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
    names = [name for name in ("mcpServers", "mcp", "hooks") if settings.get(name) == {}]
    names += ["version"] if "version" in settings else []
    return names + [name for name, groups in (hooks if isinstance(hooks, dict) else {}).items() if not groups]


def _prune(text: str, pointer: Sequence[str], kept: Collection[str]) -> str:
    return jsonc.remove(text, pointer) if pointer[-1] not in kept and jsonc.is_empty(text, pointer) else text


def add_json_server(text: str, servers: str, entry: Mapping[str, Any]) -> str:
    """Keys that the user added to the entry, and variables to its environment, stay."""
    present = _part(parse_json(text), servers, SERVER)
    if not present:
        return _put(text, [servers, SERVER], entry)
    for key, value in _updates(present, entry):
        text = _put(text, [servers, SERVER, key], value)
    return text


def _updates(present: Mapping[str, Any], entry: Mapping[str, Any]) -> list[tuple[str, Any]]:
    merged = {
        key: {**_part(present, key), **value} if isinstance(value, Mapping) else value
        for key, value in entry.items()
    }
    return [(key, value) for key, value in merged.items() if present.get(key) != value]


def remove_json_server(text: str, servers: str, kept: Collection[str]) -> str:
    if SERVER not in _part(parse_json(text), servers):
        return text
    return _prune(jsonc.remove(text, [servers, SERVER]), [servers], kept)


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


def command_line(words: Sequence[str], shell: str) -> str:
    """PowerShell takes a quoted first word for a string unless `&` precedes it, and has curly quotes too."""
    if shell != "powershell":
        return shlex.join(words)
    line = " ".join(
        word if re.fullmatch(r"[\w:./-]+", word, re.ASCII) else _in_powershell_quotes(word) for word in words
    )
    return f"& {line}" if line.startswith("'") else line


def _in_powershell_quotes(word: str) -> str:
    return "'" + re.sub("['\u2018-\u201b]", r"\g<0>\g<0>", word) + "'"


def _our_hooks(settings: Mapping[str, Any]) -> Iterator[tuple[str, list[str | int], re.Match[str]]]:
    """Each handler's trigger, its place and its command, whether it stands in a group or by itself."""
    for trigger, items in _part(settings, "hooks").items():
        for number, item in enumerate(items if isinstance(items, list) else ()):
            group = item.get("hooks") if isinstance(item, dict) else None
            handlers: list[tuple[list[str | int], object]] = [([], item)]
            if isinstance(group, list):
                handlers = [(["hooks", inner], handler) for inner, handler in enumerate(group)]
            for place, handler in handlers:
                if isinstance(handler, dict) and (found := _OUR_HOOK.fullmatch(str(handler.get("command")))):
                    yield trigger, ["hooks", trigger, number, *place], found


def set_hooks(text: str, wanted: Mapping[Hook, str], kept: Collection[str], flat: bool) -> str:
    """Make our hooks exactly these, each with its command. A time-out that the user changed stays."""
    missing = {(hook.trigger, hook.event): hook for hook in wanted}
    ours = list(_our_hooks(parse_json(text)))
    if flat and wanted and "version" not in parse_json(text):
        text = _put(text, ["version"], 1)
    for trigger, place, found in reversed(ours):
        if hook := missing.pop((trigger, found["event"]), None):
            if found[0] != wanted[hook]:
                text = jsonc.put(text, [*place, "command"], wanted[hook])
            continue
        text, group = jsonc.remove(text, place), place[:3]
        if place != group and jsonc.is_empty(text, [*group, "hooks"]):
            text = jsonc.remove(text, group)
        text = _prune(_prune(text, ["hooks", trigger], kept), ["hooks"], kept)
    for hook in missing.values():
        handler = {"type": "command", "command": wanted[hook], "timeout": hook.timeout}
        added = ({"matcher": hook.matcher} if hook.matcher else {}) | (
            handler if flat else {"hooks": [handler]}
        )
        items = _part(parse_json(text), "hooks", hook.trigger, kind=list)
        text = _put(text, ["hooks", hook.trigger, len(items)], added)
    if flat and ours and "version" not in kept and list(parse_json(text)) == ["version"]:
        text = jsonc.remove(text, ["version"])
    return text


def set_plugin(text: str, script: str) -> str:
    """Replace our script with another, or with nothing. Someone else's file of that name stays."""
    if _PLUGIN_MARK in text or not text.strip():
        return script
    if script:
        raise MemtoolError("memtool did not write this file; move it away")
    return text


def add_block(text: str, content: str, header: str = "") -> str:
    return marked_blocks.put(text or header, BLOCK, content)


def remove_block(text: str, header: str = "") -> str:
    rest = marked_blocks.remove(text, BLOCK)
    return "" if rest == header else rest
