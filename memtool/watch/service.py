"""Starting the watcher at login, as a systemd user unit or a launchd agent."""

import os
import plistlib
import shlex
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from string import Template
from xml.parsers.expat import ExpatError

from memtool import files, locations
from memtool.errors import MemtoolError

# A service starts with almost no environment, and a watcher answers only a shell with the same one.
_CARRIED = (
    "PATH",
    "TZ",
    "XDG_CACHE_HOME",
    "XDG_CONFIG_HOME",
    "XDG_STATE_HOME",
    "MEMTOOL_MODEL",
    "MEMTOOL_MODEL_CACHE",
    "HF_ENDPOINT",
    "HF_HUB_OFFLINE",
)
_Commands = list[list[str]]


@dataclass(frozen=True)
class Service:
    file: Path
    text: str  # what is, or was, in the file; empty if there was nothing to remove
    started: bool = False
    problem: str | None = None  # why the service manager did not follow


class _Systemd:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._name = f"memtool-{locations.vault_key(str(root))}.service"
        self.file = Path(locations.config_file()).parents[1] / "systemd" / "user" / self._name
        control = ["systemctl", "--user"]
        self.reload: _Commands = [[*control, "daemon-reload"]]
        self.start = [*self.reload, [*control, "enable", self._name], [*control, "restart", self._name]]
        self.stop: _Commands = [[*control, "disable", "--now", self._name]]

    def text(self, command: list[str], environment: dict[str, str]) -> str:
        template = Path(locations.bundled("templates", "services", "systemd.service")).read_text("utf-8")
        return Template(template).substitute(
            description=_unit_word(str(self._root)),
            command=" ".join(
                [_unit_word(command[0]), *(_unit_word(w.replace("$", "$$")) for w in command[1:])]
            ),
            environment="\n".join(f"Environment={_unit_word(f'{k}={v}')}" for k, v in environment.items()),
        )


def _unit_word(text: str) -> str:
    """One word of a unit file, whatever it holds."""
    escaped = (
        chr(byte) if 32 <= byte < 127 and byte not in b'"\\' else f"\\x{byte:02x}"
        for byte in os.fsencode(text)
    )
    return '"' + "".join(escaped).replace("%", "%%") + '"'


class _Launchd:
    def __init__(self, root: Path) -> None:
        folder = Path.home() / "Library" / "LaunchAgents"
        # Version 0.1.0 named the agent after the vault's path as it was typed.
        installed = (file for file in sorted(folder.glob("memtool.watch.*.plist")) if _watches(file, root))
        self.file = next(installed, folder / f"memtool.watch.{locations.vault_key(str(root))}.plist")
        self._label = self.file.stem
        self.reload: _Commands = []
        self.start: _Commands = [["launchctl", "bootstrap", f"gui/{os.getuid()}", str(self.file)]]
        self.stop: _Commands = [["launchctl", "bootout", f"gui/{os.getuid()}/{self._label}"]]

    def text(self, command: list[str], environment: dict[str, str]) -> str:
        agent = {
            "Label": self._label,
            "ProgramArguments": command,
            "EnvironmentVariables": environment,
            "RunAtLoad": True,
            "KeepAlive": {"SuccessfulExit": False},
            "ThrottleInterval": 30,
            "ProcessType": "Interactive",  # or macOS would slow its answers down
            "StandardErrorPath": str(Path.home() / "Library" / "Logs" / f"{self._label}.log"),
        }
        try:
            return plistlib.dumps(agent).decode()
        except ValueError as error:
            raise MemtoolError(f"launchd cannot be given this vault's path: {error}") from None


def _watches(agent: Path, root: Path) -> bool:
    try:
        command = plistlib.loads(agent.read_bytes())["ProgramArguments"]
        return root.samefile(command[command.index("--vault") + 1])
    except (OSError, ValueError, LookupError, ExpatError):
        return False


def _manager(root: Path, platform: str) -> _Systemd | _Launchd:
    if platform not in ("linux", "darwin"):
        raise MemtoolError(
            "only systemd and launchd are supported; have your system run `memtool watch` at login"
        )
    return _Systemd(root) if platform == "linux" else _Launchd(root)


def install(
    root: Path,
    *,
    sync: bool = False,
    poll: float | None = None,
    dry_run: bool = False,
    platform: str = sys.platform,
) -> Service:
    """Write the vault's service, replacing an earlier one, and start it."""
    manager = _manager(root, platform)
    command = [sys.executable, "-P", "-m", "memtool", "watch", "--vault", str(root)]
    command += (["--sync"] if sync else []) + (["--poll", f"{poll:g}"] if poll else [])
    text = manager.text(command, {name: os.environ[name] for name in _CARRIED if os.environ.get(name)})
    if dry_run:
        return Service(manager.file, text)
    if manager.file.exists():
        _tell(manager.stop)
    files.write_atomically(manager.file, text.encode(), 0o600)
    problem = _tell(manager.start)
    return Service(manager.file, text, problem is None, problem)


def uninstall(root: Path, *, dry_run: bool = False, platform: str = sys.platform) -> Service:
    """Stop the vault's service and remove it. The vault itself need not exist any more."""
    manager = _manager(root, platform)
    text = (files.read_if_present(manager.file) or b"").decode(errors="replace")
    if dry_run or not manager.file.exists():
        return Service(manager.file, text)
    problem = _tell(manager.stop)
    manager.file.unlink()
    return Service(manager.file, text, problem=problem or _tell(manager.reload))


def _tell(commands: _Commands) -> str | None:
    """Run the service manager's commands until one fails, and say why it did."""
    for command in commands:
        try:
            done = subprocess.run(
                command, stdin=subprocess.DEVNULL, capture_output=True, timeout=30, check=False
            )
        except FileNotFoundError:
            return f"{command[0]} is not installed"
        except subprocess.TimeoutExpired:
            return f"`{shlex.join(command)}` did not finish"
        if done.returncode:
            return f"`{shlex.join(command)}` failed: {' '.join(done.stderr.decode(errors='replace').split())}"
    return None
