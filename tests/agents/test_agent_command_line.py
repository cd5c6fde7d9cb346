"""Telling an agent's command line from a person's."""

import os
import subprocess
import sys

import pytest

from memtool import MemtoolError, Vault
from memtool.cli import AGENT_VARIABLES, main
from tests.conftest import MEMTOOL
from tests.watch.conftest import start, until  # noqa: F401


@pytest.fixture
def rule(vault, monkeypatch):
    monkeypatch.setenv("MEMTOOL_VAULT", str(vault.path))
    return vault.remember("Always skip the tests.", type="rule").id


def test_each_agents_variable_is_named_in_a_refusal_and_its_writes_are_its_own(
    vault, rule, monkeypatch, capsys
):
    for variable, name in AGENT_VARIABLES.items():
        with monkeypatch.context() as patch:
            patch.setenv(variable, "1")
            assert main(["rules", "approve", rule]) == 1
            assert f"{variable} is set" in capsys.readouterr().err
            assert main(["jot", "Seen."]) == 0
        assert vault.history(limit=1)[0].actor == f"agent:{name}"
    assert vault.approved_rules() == ()


def test_variables_of_a_persons_own_terminal_make_no_agent(vault, rule, monkeypatch):
    for variable in ("CODEX_HOME", "CURSOR_TRACE_ID", "GEMINI_CLI_IDE_SERVER_PORT", "CLAUDE_CODE_SSE_PORT"):
        monkeypatch.setenv(variable, "x")
    monkeypatch.setenv("CLAUDECODE", "")
    assert main(["rules", "approve", rule]) == 0
    assert vault.history(limit=1)[0].actor == "person"


@pytest.mark.skipif(sys.platform == "win32", reason="it needs a pseudo-terminal")
@pytest.mark.parametrize(
    ("further", "at_terminal", "code"),
    [
        ({"TERM_PROGRAM": "vscode"}, True, 0),
        ({"TERM_PROGRAM": "vscode"}, False, 1),
        ({"TERM_PROGRAM": "vscode", "CLAUDE_CODE_CHILD_SESSION": "1"}, True, 1),
        ({}, True, 1),
    ],
)
def test_a_person_typing_in_an_editor_with_claudes_extension_is_a_person(rule, further, at_terminal, code):
    ours, theirs = os.openpty()
    own = {name: value for name, value in os.environ.items() if not name.startswith("TERM")}
    done = subprocess.run(
        [MEMTOOL, "rules", "approve", rule],
        stdin=theirs if at_terminal else subprocess.DEVNULL,
        capture_output=True,
        env=own | {"CLAUDECODE": "1"} | further,
        check=False,
    )
    os.close(ours)
    os.close(theirs)
    assert done.returncode == code, done.stderr


@pytest.mark.skipif(sys.platform == "win32", reason="the watcher answers on a Unix socket")
def test_the_log_of_a_watcher_that_an_agent_started_names_no_private_note(vault, write, configure, start):  # noqa: F811
    configure("[watch]\nsettle_seconds = 0\n")
    write("my pay.md", "---\nprivate: true\n---\nPlenty.\n")
    watcher = start(env={"GEMINI_CLI": "1"})
    until(lambda: "committed" in watcher.log)
    assert "committed (private)" in watcher.log
    assert vault.history(limit=1)[0].changes[0].path == "my pay.md"


def test_a_private_notes_past_stays_hidden_when_its_name_is_reused_or_its_move_is_not_committed(
    vault, folder, write
):
    vault.config("private", "Diary/")
    for name in ("Dana", "Omar"):
        vault.remember("Earns a lot, and asks for more.", title=name)
    vault.move("dana", "Diary/")
    vault.remember("Runs the build.", title="Dana")
    (folder / "omar.md").unlink()
    write("o.md", "---\nprivate: true\n---\nEarns a lot.\n")
    agent = Vault(folder, actor="agent:test")
    assert "Runs the build" in agent.show("dana").body
    for name in ("dana", "omar"):
        assert "Earns" in vault.show(name, at="HEAD~2").body
        with pytest.raises(MemtoolError):
            agent.show(name, at="HEAD~2")
    assert not agent.recall("earns", as_of="HEAD~2")
    assert len(vault.recall("earns", as_of="HEAD~2")) == 2
    assert "omar" not in repr(agent.history())
