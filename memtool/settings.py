"""Settings: which exist, where each is kept, and reading and changing them.

A vault may be cloned from anyone, so its `memtool.toml` can supply only the settings marked `vault`.
"""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, Literal

from memtool import locations, teams
from memtool.errors import MemtoolError, Reporter, UsageError
from memtool.teams import Team

FORMAT = 1
DEFAULT_MODEL = "minishlab/potion-base-8M"

# vault: memtool.toml, shared by sync. user: the user's config. local: the user's config, for one vault.
Place = Literal["vault", "user", "local"]


@dataclass(frozen=True)
class Key:
    name: str
    default: Any
    place: Place
    about: str
    secret: bool = False
    most: float = float("inf")


def _key(name: str, default: Any, place: Place, about: str, **extra: Any) -> Any:
    return field(default=default, metadata={"key": Key(name, default, place, about, **extra)})


@dataclass(frozen=True)
class Settings:
    vault: str = _key("vault", "~/memories", "user", "The vault to use when nothing else names one.")
    ignore: tuple[str, ...] = _key("ignore", (), "vault", "Patterns, as in .gitignore, that are not indexed.")
    private: tuple[str, ...] = _key(
        "private", (), "vault", "Patterns, as in .gitignore, of notes that agents never see."
    )
    scope: str = _key("scope", "", "local", "The active scope: where notes go and recall looks first.")
    model: str = _key(
        "model", DEFAULT_MODEL, "user", "A hub id, a folder, ollama:NAME, openai:NAME, or none."
    )
    encoder: str = _key(
        "encoder", "", "user", "The sentence encoder: a hub id, a folder or none. Empty follows `model`."
    )
    embedding_url: str = _key("embedding.url", "", "user", "The address of an embedding endpoint.")
    embedding_key: str = _key("embedding.key", "", "user", "That endpoint's API key.", secret=True)
    rerank_model: str = _key(
        "rerank.model", "cross-encoder/ms-marco-MiniLM-L6-v2", "user", "The model of `recall --rerank`."
    )
    git_enclosing: bool = _key(
        "git.enclosing", False, "local", "Commit and sync though the vault is inside a larger repository."
    )
    watch_settle: float = _key(
        "watch.settle_seconds", 30.0, "user", "How long an edit rests before the watcher commits it."
    )
    sync_minutes: float = _key("sync.every_minutes", 5.0, "user", "How often `watch --sync` syncs.")
    consolidate_minutes: float = _key(
        "consolidate.every_minutes", 0.0, "local", "How often the watcher consolidates; 0 is never."
    )
    extract_minutes: float = _key(
        "extract.every_minutes", 0.0, "local", "How often the watcher extracts from the journal; 0 is never."
    )
    extract_model: str = _key(
        "extract.model", "", "user", "claude, codex, gemini, ollama:NAME or openai:NAME; empty for patterns."
    )
    extract_automatic: bool = _key(
        "extract.automatic", True, "user", "Give each finished conversation to that model, if it may read it."
    )
    extract_also_from: tuple[str, ...] = _key(
        "extract.also_from", (), "user", "Agents whose conversations may go to a model other than their own."
    )
    extract_daily_calls: float = _key(
        "extract.daily_calls", 30.0, "user", "The most times a day that `extract` runs an agent's command."
    )
    extract_seconds: float = _key(
        "extract.timeout_seconds", 300.0, "user", "The longest that one such run may take."
    )
    extract_url: str = _key("extract.url", "", "user", "The address of that model's endpoint.")
    extract_key: str = _key("extract.key", "", "user", "That endpoint's API key.", secret=True)
    extract_accept_above: float = _key(
        "extract.accept_above", 1.0, "user", "Extracted memories above this confidence skip review.", most=1
    )
    capture_all: bool = _key("capture.all", False, "user", "Journal agents' turns in every project.")
    capture_projects: tuple[str, ...] = _key(
        "capture.projects", (), "user", "Journal agents' turns in these projects."
    )
    capture_corrections: bool = _key(
        "capture.corrections", True, "user", "Record corrections and errors that the hooks see."
    )
    correction_signals: tuple[str, ...] = _key(
        "corrections.signals", (), "vault", "Further phrases that mark a prompt as a correction."
    )
    correction_ignored: tuple[str, ...] = _key(
        "corrections.ignore", (), "vault", "Phrases that never mark a prompt as a correction."
    )
    hook_min_score: float = _key(
        "hooks.min_score", 0.35, "user", "The least score of a passage handed to an agent.", most=1
    )
    hook_library: bool = _key(
        "hooks.library", True, "user", "Hand agents strong matches from the library too, not only memories."
    )
    hook_seconds: float = _key("hooks.budget_seconds", 3.0, "user", "The longest that a hook may take.")
    teams: tuple[Team, ...] = ()  # no key: only `team join` and `team leave` change it

    def value(self, name: str) -> Any:
        """A setting by its dotted name."""
        return getattr(self, _ATTRIBUTES[find_key(name).name])


KEYS: dict[str, Key] = {f.metadata["key"].name: f.metadata["key"] for f in fields(Settings) if f.metadata}
_ATTRIBUTES = {f.metadata["key"].name: f.name for f in fields(Settings) if f.metadata}
_HIDING = ("private", "ignore")  # the settings that keep notes from agents
BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


def find_key(name: str) -> Key:
    if name not in KEYS:
        import difflib

        close = difflib.get_close_matches(name.lower(), KEYS, 1, 0.5)
        hint = f"did you mean {close[0]!r}?" if close else "`memtool config` lists them."
        raise UsageError(f"there is no setting {name!r}; {hint}")
    return KEYS[name]


def load(root: Path, reporter: Reporter) -> Settings:
    """The settings in force for a vault.

    A bad entry is reported and left at its default, unless that would show notes that it was meant to hide.
    """
    shared_file, user_file = str(root / locations.VAULT_FILE), locations.config_file()
    shared, user = _read(shared_file), _read(user_file)
    found = shared.pop("format", FORMAT)
    if str(found) not in (str(FORMAT), str(float(FORMAT))):
        raise MemtoolError(f"{shared_file}: format {found!r}, but this memtool reads {FORMAT}; upgrade it")
    vaults = user.pop("vaults", {})
    local = vaults.get(str(root), {}) if isinstance(vaults, dict) else {}
    values: dict[str, Any] = {"teams": teams.from_config(user.pop("teams", {}), user_file)}
    if joined := next((team for team in values["teams"] if root.is_relative_to(team.root)), None):
        raise MemtoolError(f"{root} is the team's vault @{joined.name}; work from your own, with --vault")
    private: dict[str, tuple[str, ...]] = {}
    for place, file, table in (
        ("user", user_file, user),
        ("vault", shared_file, shared),
        ("local", user_file, local),
    ):
        for name, value in _flatten(table):
            try:
                key = find_key(name)
                if place == "vault" and key.place != "vault":
                    raise UsageError(f"{name} is ignored here; set it with `memtool config set {name}`")
                values[_ATTRIBUTES[name]] = _typed(key, value)
                if name == "private":
                    private[place] = values["private"]
            except UsageError as error:
                _report_bad_entry(file, name, error, reporter)
                if name == "capture.corrections" and place != "vault":
                    values["capture_corrections"] = False
    # The lists add up, and the user's come last, so that a cloned vault cannot lift their patterns.
    lists = [
        private.get("vault", ()),
        *_private_in_clash_copies(root),
        private.get("user", ()),
        private.get("local", ()),
    ]
    values["private"] = tuple(pattern for patterns in lists for pattern in patterns)
    if model := os.environ.get("MEMTOOL_MODEL"):
        values["model"] = model
    return Settings(**values)


def _private_in_clash_copies(root: Path) -> Iterator[tuple[str, ...]]:
    """The private patterns of each other version of memtool.toml that a sync has kept beside it."""
    with suppress(FileNotFoundError, NotADirectoryError):
        for name in sorted(name for name in os.listdir(root) if name.startswith("memtool.clash-")):
            if name.endswith(".toml"):
                patterns = _typed(KEYS["private"], _read(str(root / name)).get("private", ()))
                yield tuple(pattern for pattern in patterns if not pattern.startswith("!"))


def _read(file: str) -> dict[str, object]:
    if os.path.islink(file) and not os.path.exists(file):
        raise MemtoolError(f"{file} is a link that leads nowhere, so the settings are unknown; mend it")
    return locations.read_toml(file)


def _report_bad_entry(file: str, name: str, error: UsageError, reporter: Reporter) -> None:
    """Report a bad entry. One that seems meant to hide notes stops the command instead."""
    import difflib

    if meant := [
        found
        for part in name.split(".")
        for found in difflib.get_close_matches(part, _HIDING, 1, 0.8)
        if name != "corrections.ignore"
    ]:
        raise MemtoolError(
            f"{file}: cannot read {name}, so it is unknown which notes are hidden; "
            f'write {meant[0]} = ["folder/"] above any [table]'
        )
    reporter.notice(f"{file}: {error}")


def _flatten(table: Mapping[str, object], prefix: str = "") -> Iterator[tuple[str, object]]:
    for name, value in table.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{name.lower()}.")
        else:
            yield prefix + name.lower(), value


def _typed(key: Key, value: object) -> Any:
    """A value from a file or a command line, as the key's type."""
    if isinstance(key.default, tuple):
        items = value.split(",") if isinstance(value, str) else value
        if not isinstance(items, list | tuple) or any(isinstance(item, list | dict) for item in items):
            raise UsageError(f"{key.name} must be a list of texts, not {value!r}")
        return tuple(text for item in items if (text := str(item).strip()))
    if isinstance(key.default, bool):
        if str(value).lower() not in BOOLEANS:
            raise UsageError(f"{key.name} must be true or false, not {value!r}")
        return BOOLEANS[str(value).lower()]
    if isinstance(key.default, float):
        try:
            if 0 <= (number := float(str(value))) <= min(key.most, 1e9):
                return number
        except ValueError:
            pass
        span = "from 0 to 1" if key.most == 1 else "of 0 or more"
        raise UsageError(f"{key.name} must be a number {span}, not {value!r}")
    if not isinstance(value, str):
        raise UsageError(f"{key.name} must be text" + ("" if key.secret else f", not {value!r}"))
    return value


def changed(current: Settings, values: Mapping[str, object | None]) -> Settings:
    """`current` with these values, by dotted name. None stands for the default."""
    typed = {
        name: find_key(name).default if value is None else _typed(find_key(name), value)
        for name, value in values.items()
    }
    return replace(current, **{_ATTRIBUTES[name]: value for name, value in typed.items()})


def edited(data: bytes | None, root: Path, name: str, value: object | None) -> bytes:
    """A settings file with one setting changed, or removed when `value` is None."""
    key = find_key(name)
    typed = None if value is None else _typed(key, value)
    names = (["vaults", str(root)] if key.place == "local" else []) + name.split(".")
    return with_value(data, names, list(typed) if isinstance(typed, tuple) else typed)


def with_value(data: bytes | None, names: list[str], value: object | None) -> bytes:
    """TOML with the key of these tables set, or removed when `value` is None. Comments survive."""
    import tomlkit

    from memtool.text import decode

    text, style = decode(data or b"")
    document = tomlkit.parse(text)
    *parents, leaf = names
    table: Any = document
    for parent in parents:
        if parent not in table:
            if value is None:
                return data or b""
            table[parent] = tomlkit.table()
        table = table[parent]
        if not isinstance(table, dict):
            raise MemtoolError(f"cannot set {'.'.join(names)}: {parent!r} is not a table in its file")
    if value is None:
        table.pop(leaf, None)
    else:
        table[leaf] = value
    return style.encode(tomlkit.dumps(document))
