"""`memtool hook` as an agent runs it: a real process."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

from memtool import Vault, files, locations
from memtool.agents import hook_common, hooks
from memtool.cli import hook
from memtool.learning.spool import SEPARATOR
from memtool.settings import Settings
from memtool.workspace import Workspace
from tests.conftest import MEMTOOL

pytestmark = pytest.mark.usefixtures("notes")
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX processes")

PROMPT = json.dumps({"session_id": "s", "prompt": 'deploy the "release" branch } \\'})


@pytest.fixture(autouse=True)
def patient(configure):
    configure("[hooks]\nbudget_seconds = 60\n")


def start(folder, *arguments):
    command = [MEMTOOL, "hook", *arguments, "--vault", str(folder)]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True)


def assert_nothing_is_left(process):
    with pytest.raises(ProcessLookupError):
        for _ in range(200):  # orphans take a moment to be reaped
            os.killpg(process.pid, 0)
            time.sleep(0.05)


def imports(cli, *arguments, input):
    done = cli(*arguments, input=input, env={"PYTHONPROFILEIMPORTTIME": "1"})
    return done.stdout, {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}


@pytest.mark.parametrize(
    ("arguments", "payload", "logged"),
    [
        (["nonsense", "--from-the-future"], "{}", "there is no event 'nonsense'"),
        (["prompt", "--agent"], "{not json", "not JSON"),
        (["prompt"], "[1]", "JSON object"),
        ([], "", "there is no event"),
    ],
)
def test_bad_arguments_and_input_exit_0_and_are_logged(cli, state, arguments, payload, logged):
    assert cli("hook", *arguments, input=payload).stdout == ""
    assert logged in (state / "hooks.log").read_text()


def test_doctor_shows_a_failure_and_the_log_stays_small(cli, folder, state):
    for number in range(700):
        hook_common.log(str(folder), f"stop: {number}\n" + "x" * 200)
    cli("hook", "prompt", input="{")
    assert (state / "hooks.log").stat().st_size < 70_000
    assert (
        "not JSON"
        in subprocess.run([MEMTOOL, "doctor", "--vault", folder], capture_output=True, text=True).stdout
    )


def test_a_missing_vault_or_a_broken_config_exits_0(cli, tmp_path, configure):
    assert cli("hook", "prompt", "--vault", tmp_path / "gone", input=PROMPT).stdout == ""
    configure("vault = 'x\nbudget_seconds")
    assert cli("hook", "prompt", input=PROMPT).stdout == ""
    assert "not valid TOML" in cli("hook", "prompt", input=PROMPT, env={"MEMTOOL_VAULT": ""}).stderr


def test_fields_of_the_wrong_type_are_passed_over(hook):
    odd = {
        "prompt": 7,
        "cwd": [],
        "tool_input": "x",
        "tool_response": 3,
        "error": {},
        "transcript_path": None,
    }
    for event in ("prompt", "skill", "tool-failure", "stop", "session-end"):
        assert hook(event, session=1, **odd) == ""


def test_a_vault_around_the_working_folder_is_never_used(cli, folder, write):
    write("memtool.toml", "format = 1\n")
    assert cli("hook", "session-start", input="{}", cwd=folder, env={"MEMTOOL_VAULT": ""}).stdout == ""
    assert "release branch" in cli("context", cwd=folder, env={"MEMTOOL_VAULT": ""}).stdout


def test_help_is_shown(cli):
    assert "session-start" in cli("hook", "--help").stdout
    assert Settings().hook_seconds == hook.DEFAULT_SECONDS


def test_it_answers_with_input_left_open_every_lock_held_and_no_model(vault, folder, state, monkeypatch):
    monkeypatch.delenv("MEMTOOL_MODEL")
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    cache = Path(locations.cache_folder(str(folder)))
    with (
        files.locked(state / "write.lock", 0),
        files.locked(cache / "index.lock", 0),
        start(folder, "prompt") as process,
    ):
        for piece in (PROMPT[: PROMPT.index("}") + 1], PROMPT[PROMPT.index("}") + 1 :]):
            process.stdin.write(piece.encode())
            process.stdin.flush()
            time.sleep(0.2)
        assert b"Tag the release branch" in process.stdout.read()
        assert process.wait(30) == 0
    assert not os.path.exists(locations.models_home())


def test_a_prompt_is_answered_while_another_hook_of_its_conversation_is_at_work(vault, state):
    hooks.answer(vault, SEPARATOR.join(["stop", "", "", "0", PROMPT]))
    (lock,) = (state / "conversations").glob("*.lock")
    with files.locked(lock, 0):
        request = SEPARATOR.join(["prompt", "", "", str(time.time() + 0.2), PROMPT])
        assert "Tag the release branch" in hooks.answer(vault, request)


def test_when_time_runs_out_in_the_model_the_hook_answers_by_keyword(vault, state, monkeypatch):
    def interrupted(ws, *arguments, **options):
        if not ws.words_only:
            raise hook_common.OutOfTime
        return usual(ws, *arguments, **options)

    usual = Workspace.snapshot
    vault.index()
    monkeypatch.setattr(Workspace, "snapshot", interrupted)
    request = SEPARATOR.join(["prompt", "", "", "0", PROMPT])
    assert "Tag the release branch" in hooks.answer(vault, request, is_cold=True)
    assert "by keyword only" in (state / "hooks.log").read_text()


def test_input_that_never_comes_ends_at_the_budget(folder, state, configure):
    configure("[hooks]\nbudget_seconds = 0.3\n")
    with start(folder, "prompt") as process:
        assert process.wait(30) == 0
    assert "prompt: " in (state / "hooks.log").read_text()


@posix_only
def test_twenty_sessions_that_end_abruptly_leave_nothing_running(folder):
    for number in range(20):
        with start(folder, "session-start") as process:
            process.stdin.write(json.dumps({"session_id": str(number)}).encode())
            process.stdin.close()
            if number % 2:
                time.sleep(number / 100)
                process.kill()
            else:
                assert b"additionalContext" in process.stdout.read()
        assert_nothing_is_left(process)
    with start(folder, "prompt") as process:
        assert b"additionalContext" in process.communicate(PROMPT.encode())[0]


@posix_only
def test_a_slow_commit_is_cut_off_cleanly_and_made_later(vault, folder, configure, hook, write, git):
    hook("prompt", "s", prompt="No, use pnpm, not npm")
    configure("[hooks]\nbudget_seconds = 3\n")
    slow = write(
        ".git/hooks/pre-commit", "#!/bin/sh\nfor _ in $(seq 300); do kill -0 $PPID || exit; sleep 0.1; done\n"
    )
    slow.chmod(0o755)
    with start(folder, "session-end") as process:
        process.communicate(b'{"session_id": "s"}', timeout=15)
    assert process.returncode == 0
    assert_nothing_is_left(process)
    slow.unlink()
    assert vault.commit_edits().blocked is None
    assert git("status", "--short") == ""


def test_an_ordinary_prompt_loads_no_parser_and_no_git(vault, cli):
    vault.index()
    output, loaded = imports(cli, "hook", "prompt", input=PROMPT)
    assert "Tag the release branch" in output
    assert not loaded & {"git", "yaml", "markdown_it", "mcp", "subprocess", "argparse"}
    assert "numpy" not in imports(cli, "hook", "stop", input=PROMPT)[1]


def test_a_tool_call_gives_a_files_memory_once_and_otherwise_loads_nothing(folder, cli, repository):
    shop = repository("shop")
    for name in ("pay.py", "other.py"):
        (shop / name).write_text("from pay import error\n")
    Vault(folder, cwd=shop).remember("Amounts are in cents.", code="pay.py")
    time.sleep(0.05)  # what has only just changed is not trusted to stay as it is

    def read(name):
        fields = {"session_id": "s", "cwd": str(shop), "tool_name": "Read", "tool_input": {"file_path": name}}
        return imports(cli, "hook", "tool", input=json.dumps(fields | {"tool_response": "pay.py: error"}))

    assert "in cents" in read("pay.py")[0]
    assert read("pay.py")[0] == ""
    output, loaded = read("other.py")
    assert output == ""
    assert not loaded & {"json", "tomllib", "memtool.vault", "memtool.watch.client"}


def test_an_agent_that_extraction_started_gets_nothing(cli):
    assert cli("hook", "prompt", input=PROMPT, env={"MEMTOOL_EXTRACTING": "1"}).stdout == ""


@posix_only
def test_the_watcher_answers_for_the_hook(vault, folder, cli):
    from memtool.watch import client

    with subprocess.Popen([MEMTOOL, "watch", "--vault", folder], stderr=subprocess.DEVNULL) as watcher:
        try:
            for attempt in range(100):
                if client.exchange(str(folder), "status", None, 1):
                    payload = PROMPT.replace('"s"', f'"s{attempt}"')
                    output, loaded = imports(cli, "hook", "prompt", input=payload)
                    if "numpy" not in loaded:
                        break
                time.sleep(0.1)
            assert "Tag the release branch" in output
            assert "memtool.vault" not in loaded
        finally:
            watcher.terminate()
    assert cli("hook", "prompt", input=payload).stdout == ""
