"""Clones of one vault around a real bare repository."""

import subprocess
from datetime import datetime

import pytest

from memtool import Vault, write
from memtool.operations import init
from tests.conftest import Notices


class Clone:
    """A vault on one machine, with its editor, its git and its clock."""

    def __init__(self, root):
        root.mkdir(exist_ok=True)
        self.root = root.resolve()
        self.now = None
        self.heard = Notices()
        self.vault = self.open()
        self.ws = self.vault.workspace

    def open(self, actor="person"):
        clock = lambda: self.now or datetime.now().astimezone()  # noqa: E731
        return Vault(self.root, reporter=self.heard, clock=clock, actor=actor)

    @property
    def notices(self):
        return "\n".join(self.heard.lines)

    def save(self, path, content):
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content if isinstance(content, bytes) else content.encode())

    def read(self, path):
        return (self.root / path).read_bytes().decode()

    def write(self, path, text, actor="person", **options):
        """Change a file through memtool."""
        file = self.root / path
        change = write.Change(path, file.read_bytes() if file.exists() else None, text and text.encode())
        options = {"operation": "update", "message": f"Update {path}"} | options
        return write.save(self.open(actor).workspace, [change], **options)

    def git(self, *arguments, check=True):
        command = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com", *map(str, arguments)]
        done = subprocess.run(command, cwd=self.root, capture_output=True, encoding="utf-8", check=False)
        assert not check or done.returncode == 0, done.stderr + done.stdout
        return done.stdout

    def hook(self, name, script):
        self.save(f".git/hooks/{name}", f"#!/bin/sh\n{script}\n")
        (self.root / ".git/hooks" / name).chmod(0o755)

    def tracked(self):
        return set(self.git("ls-tree", "-rz", "--name-only", "HEAD").split("\0")[:-1])

    def tree(self):
        found = (file for file in self.root.rglob("*") if file.is_file() and ".git" not in file.parts)
        return {file.relative_to(self.root).as_posix(): file.read_bytes() for file in found}


@pytest.fixture
def machine(tmp_path):
    """Makes a vault by name: a plain folder, one set up afresh, or a clone of `url`."""

    def make(name, url=None, prepare=True):
        if url:
            init.clone(str(url), tmp_path / name, Notices(), interactive=False)
        clone = Clone(tmp_path / name)
        if prepare:
            init.prepare(clone.ws)
        return clone

    return make


@pytest.fixture
def remote(tmp_path):
    subprocess.run(["git", "init", "--quiet", "--bare", tmp_path / "remote.git"], check=True)
    return tmp_path / "remote.git"


@pytest.fixture
def a(machine):
    return machine("a")


@pytest.fixture
def b(a, machine, remote):
    """A second machine. Both hold `ferry.md`, and are in step."""
    a.save("ferry.md", "---\ntags: [boat]\n---\n# Ferry\n\nLeaves at nine.\n\nTickets on board.\n")
    a.vault.sync(str(remote))
    return machine("b", remote)


@pytest.fixture
def token():
    """Made up, and put together here so that no scanner takes this file for a leak."""
    return "ghp_" + "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7cF0iL3oR6"
