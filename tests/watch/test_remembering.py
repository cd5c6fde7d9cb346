"""A note that is handed to the watcher is saved once, as the command itself would have saved it."""

import os
import subprocess
import sys

import pytest

from memtool import Vault
from memtool.watch import client
from tests.conftest import MEMTOOL
from tests.watch.conftest import until

# The watcher's own code, except that it dies in a function of the write path.
DYING = """
import os, sys
from memtool import write
from memtool.cli import main
from memtool.git import transaction
owner = transaction.Transaction if hasattr(transaction.Transaction, sys.argv[1]) else write
setattr(owner, sys.argv[1], lambda *_, **__: os._exit(9))
main(["watch", "--vault", sys.argv[2]])
"""


def handed_over(folder, *words, agent="", terminal=False, agreed=None):
    command = (["remember", *words], 100, False, None, agent)
    agreed = [] if agreed is None else agreed
    return client.exchange(str(folder), "remember", (client.writer(), terminal, command), 30, agreed)


def notes(folder):
    return sorted(file.name for file in folder.glob("*.md"))


def test_each_note_is_committed_as_its_own_actor(vault, folder, start):
    start()
    until(lambda: handed_over(folder, "Ferry at nine", agent="CODEX_THREAD_ID"))
    assert until(lambda: handed_over(folder, "Tea is oolong")) == (0, [(False, "Saved tea-is-oolong\n")])
    assert [event.actor for event in vault.history(limit=2)] == ["person", "agent:codex"]
    assert notes(folder) == ["ferry-at-nine.md", "tea-is-oolong.md"]


def test_what_needs_the_clients_process_is_left_to_it_unsaved(vault, folder, start, monkeypatch):
    vault.remember("Staging listens on port 8080")
    start()
    assert handed_over(folder) is None  # standard input, or an editor
    assert handed_over(folder, "Staging listens on port 9090", terminal=True) is None  # a question
    command = (["remember", "Never agreed to"], 100, False, None, "")
    until(lambda: client.exchange(str(folder), "remember", (client.writer(), False, command), 30))
    with monkeypatch.context() as patch:
        patch.setenv("GIT_AUTHOR_NAME", "Another")
        assert handed_over(folder, "By another author") is None
    (hook := folder / ".git/hooks/pre-commit").parent.mkdir(exist_ok=True)
    hook.touch()
    assert handed_over(folder, "Past a hook") is None
    hook.unlink()
    assert notes(folder) == ["staging-listens-on-port-8080.md"]
    _, pieces = until(lambda: handed_over(folder, "Staging listens on port 9090"))
    assert "--as supersedes" in pieces[-1][1]


def test_the_question_about_superseding_is_still_asked(vault, folder, start):
    old = vault.remember("Staging listens on port 8080")
    start()
    keyboard, terminal = os.openpty()
    os.write(keyboard, b"y\n")
    command = [MEMTOOL, "remember", "--vault", folder, "Staging listens on port 9090"]
    done = subprocess.run(command, stdin=terminal, capture_output=True, text=True, check=True)
    os.close(keyboard)
    os.close(terminal)
    assert f"It supersedes {old.id}" in done.stdout and len(notes(folder)) == 2


@pytest.mark.parametrize("function", ["_replace_all", "_mark", "_place", "_commit", "_end"])
def test_a_note_is_saved_once_wherever_the_watcher_dies(vault, folder, cli, git, function):
    saved = []
    with subprocess.Popen(
        [sys.executable, "-c", DYING, function, folder], stderr=subprocess.DEVNULL
    ) as watcher:
        try:
            until(lambda: client.exchange(str(folder), "status", None, 30))
            while watcher.poll() is None and len(saved) < 20:  # a busy watcher leaves the work to the command
                saved.append(cli("remember", "--json", f"Note {len(saved)}").data)
            assert watcher.poll() == 9
        finally:
            watcher.kill()
    assert notes(folder) == sorted(each["path"] for each in saved)
    assert saved[-1]["commit"] == git("rev-parse", "HEAD").strip() and not git("status", "--porcelain")
    Vault(folder).undo()
    assert len(notes(folder)) == len(saved) - 1
