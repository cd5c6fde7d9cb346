"""Every test gets its own HOME and no model, unless it asks for one."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from memtool import Reporter, Vault
from memtool.cli import AGENT_VARIABLES

CHECKOUT = Path(__file__).parent.parent
MEMTOOL = str(Path(sys.executable).with_name("memtool"))
MODELS = Path(os.environ.get("MEMTOOL_TEST_MODELS") or CHECKOUT / ".pytest_cache" / "models")


class Notices(Reporter):
    def __init__(self):
        self.lines = []

    def notice(self, message):
        self.lines.append(message)


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("home")
    for name in list(os.environ):
        if name.startswith(("MEMTOOL_", "XDG_", "CLAUDE_", "CODEX_", "GIT_")) and name != "GIT_SSL_CAINFO":
            monkeypatch.delenv(name)
    for name in (*AGENT_VARIABLES, "EDITOR", "VISUAL", "NO_COLOR", "COLUMNS"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.setenv("USERPROFILE", str(folder))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("MEMTOOL_MODEL", "none")
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture(scope="session")
def real_models():
    """A model cache that outlives the test run, so that models are fetched once."""
    MODELS.mkdir(parents=True, exist_ok=True)
    return MODELS


@pytest.fixture
def notices():
    return Notices()


@pytest.fixture
def folder(tmp_path):
    """An empty folder for notes, with no git."""
    (tmp_path / "vault").mkdir()
    return (tmp_path / "vault").resolve()


@pytest.fixture
def vault(folder, notices):
    """`folder`, set up as `memtool init` does."""
    return Vault.init(folder, reporter=notices)


@pytest.fixture
def write(folder):
    """Save a file in `folder` as an editor would."""

    def save(path, content):
        file = folder / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return file

    return save


@pytest.fixture
def cli(folder):
    """Run the installed command on `folder` and check its exit code. With `--json`, `.data` is the output."""

    def run(*arguments, code=0, input="", env=None, cwd=None):
        done = subprocess.run(
            [MEMTOOL, *map(str, arguments)],
            input=input,
            capture_output=True,
            encoding="utf-8",
            env=os.environ | {"MEMTOOL_VAULT": str(folder)} | (env or {}),
            cwd=cwd,
            timeout=300,
            check=False,
        )
        assert "Traceback" not in done.stderr, done.stderr
        assert done.returncode == code, done.stderr
        done.data = json.loads(done.stdout) if "--json" in arguments and done.stdout else None
        return done

    return run


@pytest.fixture
def git(folder):
    """Run git in `folder` and return its output."""

    def run(*arguments, cwd=folder):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
        command = ["git", *identity, *map(str, arguments)]
        return subprocess.run(command, cwd=cwd, capture_output=True, encoding="utf-8", check=True).stdout

    return run
