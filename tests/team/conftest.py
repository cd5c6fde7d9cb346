"""Ana and Ben, each with a HOME and a private vault, in the team `acme`."""

import os
import subprocess
from contextlib import contextmanager
from unittest import mock

import pytest

from memtool import Vault


class Member:
    def __init__(self, home, notices):
        self.home, self.notices = home, notices
        home.mkdir()
        (home / ".gitconfig").write_text(
            f"[user]\nname = {home.name.title()}\nemail = {home.name}@example.com\n"
        )
        with self.at_home():
            self.root = Vault.init(home / "memories").path

    def at_home(self):
        return mock.patch.dict(os.environ, HOME=str(self.home), USERPROFILE=str(self.home))

    @contextmanager
    def __call__(self, actor="person", cwd=None):
        with self.at_home():
            yield Vault(self.root, actor=actor, cwd=cwd, reporter=self.notices)

    @property
    def clone(self):
        with self() as vault:
            return vault.settings.teams[0].root

    def publish(self, files):
        """Save files in the clone as an editor would, and push them with plain git."""
        for path, text in files.items():
            (self.clone / path).parent.mkdir(parents=True, exist_ok=True)
            (self.clone / path).write_text(text, "utf-8")
        with self.at_home():
            for command in ("add -Af", "commit -qm Edit", "push -q origin HEAD:main"):
                subprocess.run(["git", *command.split()], cwd=self.clone, check=True)


@pytest.fixture
def remote(tmp_path):
    (tmp_path / "acme.git").mkdir()
    return (tmp_path / "acme.git").resolve()


@pytest.fixture
def objects(remote):
    """All that the remote holds, reachable or not."""
    command = ["git", "-C", remote, "cat-file", "--batch-all-objects", "--batch"]
    return lambda: subprocess.run(command, capture_output=True, check=True).stdout.decode("latin-1")


def joined(home, remote, notices):
    member = Member(home, notices)
    with member() as vault:
        vault.team_join(str(remote))
    return member


@pytest.fixture
def ana(tmp_path, remote, notices):
    return joined(tmp_path.resolve() / "ana", remote, notices)


@pytest.fixture
def ben(tmp_path, remote, notices):
    return joined(tmp_path.resolve() / "ben", remote, notices)


@pytest.fixture
def checkout(tmp_path, git):
    def make(name, url):
        (folder := tmp_path.resolve() / name).mkdir()
        git("init", "-q", cwd=folder)
        git("remote", "add", "origin", url, cwd=folder)
        (folder / "pay.py").write_text("def pay(amount):\n    return round(amount * 100)\n")
        git("add", "-A", cwd=folder)
        git("commit", "-qm", name, cwd=folder)
        return folder

    return make
