"""Where things live on this machine.

The watcher's client imports this on every call, so it uses plain strings and not pathlib.
"""

import os
from _blake2 import blake2b  # hashlib's own, without the cost of loading OpenSSL

from memtool.errors import MemtoolError

VAULT_FILE = "memtool.toml"
OBSIDIAN_SETTINGS = ".obsidian/app.json"
_USUAL_VAULT = "~/memories"


def _base(variable: str, default: str) -> str:
    chosen = os.environ.get(variable, "")
    return os.path.join(chosen if os.path.isabs(chosen) else os.path.expanduser(default), "memtool")


def config_file() -> str:
    return os.path.join(_base("XDG_CONFIG_HOME", "~/.config"), "config.toml")


def cache_home() -> str:
    return _base("XDG_CACHE_HOME", "~/.cache")


def state_home() -> str:
    return _base("XDG_STATE_HOME", "~/.local/state")


def models_home() -> str:
    return os.path.expanduser(os.environ.get("MEMTOOL_MODEL_CACHE") or os.path.join(cache_home(), "models"))


def vault_key(root: str) -> str:
    """A short name for a vault's real path."""
    return blake2b(os.fsencode(os.path.realpath(root)), digest_size=8).hexdigest()


def cache_folder(root: str) -> str:
    """A vault's derived files: deleting them loses nothing."""
    return os.path.join(cache_home(), "vaults", vault_key(root))


def state_folder(root: str) -> str:
    """A vault's per-machine state: locks, counters, logs and rescued text."""
    return os.path.join(state_home(), vault_key(root))


def make_private(folder: str | os.PathLike[str]) -> None:
    """Create a folder that only its user can enter, since it will hold the text of notes."""
    os.makedirs(folder, mode=0o700, exist_ok=True)


def bundled(*parts: str) -> str:
    """A path under `templates/` or `vault/`, which a wheel carries inside the package."""
    package = os.path.dirname(__file__)
    inside = os.path.join(package, "bundled")
    return os.path.join(inside if os.path.isdir(inside) else os.path.dirname(package), *parts)


def find_vault(given: str | os.PathLike[str] | None = None, *, enclosing: bool = True) -> str:
    """The vault's real path: as given, MEMTOOL_VAULT, the enclosing vault, the config, or ~/memories."""
    chosen = (
        given
        or os.environ.get("MEMTOOL_VAULT")
        or (enclosing and _enclosing_vault())
        or _configured_vault()
        or _USUAL_VAULT
    )
    typed = os.path.realpath(os.path.expanduser(chosen))
    root = _as_spelled_on_disk(typed)
    if root != typed and os.path.isdir(earlier := state_folder(typed)):
        _adopt_state(earlier, state_folder(root))
    return root


def _as_spelled_on_disk(path: str) -> str:
    """One spelling for `~/Memories` and `~/memories`, where the disk takes them for one folder.

    The vault's lock is named after its path, and macOS reports file events in the disk's spelling.
    Only on Windows does `realpath` see to this.
    """
    parent, name = os.path.split(path)
    if not name or os.name == "nt":
        return path
    parent = _as_spelled_on_disk(parent)
    try:
        if os.access(os.path.join(parent, name.swapcase()), os.F_OK) and name not in os.listdir(parent):
            wanted = os.lstat(path)
            for other in os.listdir(parent):
                if os.path.samestat(os.lstat(os.path.join(parent, other)), wanted):
                    return os.path.join(parent, other)
    except OSError:
        pass
    return os.path.join(parent, name)


def _adopt_state(earlier: str, state: str) -> None:
    """Version 0.1.0 kept a state folder for each spelling. What both folders have is left in both."""
    try:
        make_private(state)
        for name in set(os.listdir(earlier)) - set(os.listdir(state)):
            os.rename(os.path.join(earlier, name), os.path.join(state, name))
        os.rmdir(earlier)
    except OSError:
        pass


def default_is_vacant() -> bool:
    """Whether the user has no default vault: none is named, and there is none in the usual place."""
    named = os.environ.get("MEMTOOL_VAULT") or _configured_vault()
    return not named and not os.path.lexists(os.path.expanduser(_USUAL_VAULT))


def _enclosing_vault() -> str | None:
    try:
        folder = os.getcwd()
    except FileNotFoundError:
        return None
    while not os.path.isfile(os.path.join(folder, VAULT_FILE)):
        folder, name = os.path.split(folder)
        if not name:
            return None
    return folder


def _configured_vault() -> str | None:
    """The usual spelling is read without tomllib, whose import costs more than an answer from the watcher."""
    try:
        with open(config_file(), "rb") as file:
            top = ("\n" + file.read().decode("utf-8", "replace")).partition("\n[")[0]
    except (FileNotFoundError, NotADirectoryError):
        return None
    if not any(mark in top for mark in ("[", "\\", "'", '"""', "\0", "\ufffd", "\ufeff")):
        lines = [line.strip() for line in top.splitlines() if "vault" in line]
        if not lines:
            return None
        if len(lines) == 1 and lines[0].startswith('vault = "') and lines[0].count('"') == 2:
            return lines[0].split('"')[1]
    vault = read_toml(config_file()).get("vault")
    return vault if isinstance(vault, str) else None


def read_toml(path: str) -> dict[str, object]:
    """A TOML file's contents; empty when there is no such file."""
    try:
        with open(path, "rb") as file:
            data = file.read()
    except (FileNotFoundError, NotADirectoryError):
        return {}
    import tomllib

    from memtool.text import decode

    try:
        return tomllib.loads(decode(data)[0])
    except tomllib.TOMLDecodeError as error:
        raise MemtoolError(f"{path}: not valid TOML: {error}") from None
