"""A recall through the watcher is the recall that the command would have made itself."""

import json
import os
import random
import shutil
import signal
import socket
import stat
import subprocess
import sys
from pathlib import Path

import pytest

from memtool import Vault, locations
from memtool.watch import client
from tests.watch.conftest import until


@pytest.fixture
def notes(write):
    write("kiln.md", "---\ntags: [clay]\n---\n# Kiln\n\nFire the kiln slowly.\n")
    write("café/窯.md", "# 窯\n\nThe kiln by the café, \x1b[31m in red.\n")


def test_output_notices_and_exit_codes_are_the_same_with_and_without(start, cli, notes, write):
    write("memtool.toml", "format = 1\ncolour = []\n")
    calls = [
        (0, "recall", "kiln"),
        (0, "--json", "recall", "kiln", "--tag", "clay"),
        (0, "recall", "--paths", "--", "-kiln"),
        (0, "recall", "absent"),
        (2, "recall", "kiln", "--limit", "many"),
        (2, "recall", "kiln", "--since", "whenever"),
    ]

    def outputs():
        return [(done.stdout, done.stderr) for code, *words in calls if (done := cli(*words, code=code))]

    alone = outputs()
    watcher = start()
    assert outputs() == alone
    assert "窯" in alone[0][0] and "no setting 'colour'" in alone[0][1]
    assert watcher.count("answers") >= len(calls) - 2  # on a busy machine, a client may not wait


def test_the_client_loads_nothing_heavy(start, folder, notes):
    start()
    code = (
        "import sys; known = set(sys.modules); from memtool.cli import main; "
        f"main(['recall', 'kiln', '--vault', {str(folder)!r}]); print(*set(sys.modules) - known)"
    )

    def loaded_when_answered():
        out = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
        loaded = set(out.splitlines()[-1].split())
        return "Fire the kiln" in out and "memtool.cli.app" not in loaded and loaded

    others = {name for name in until(loaded_when_answered) if "memtool" not in name}
    assert others <= {"_socket", "_blake2", *sys.builtin_module_names}


def test_the_project_is_the_clients_not_the_watchers(start, vault, git, tmp_path):
    shop = tmp_path / "shop"
    git("init", shop)
    git("remote", "add", "origin", "https://example.com/shop.git", cwd=shop)
    Vault(vault.path, cwd=shop).remember("Deploy from the release branch")
    watcher = start()
    inside, outside = (
        json.loads(watcher.recall("deploy", "--json", cwd=str(at))[1]) for at in (shop, tmp_path)
    )
    assert inside["scope"] == Vault(vault.path, cwd=shop).recall("deploy").scope != outside["scope"]


def test_another_environment_is_declined_and_status_says_why(start, cli, folder, notes, monkeypatch):
    watcher = start()
    for name, value in {"TZ": "Pacific/Chatham", "MEMTOOL_MODEL": "NONE", "XDG_CONFIG_HOME": "/else"}.items():
        with monkeypatch.context() as patch:
            patch.setenv(name, value)
            assert client.forward(["recall", "--vault", str(folder)], 80, False, None, "") is None
    monkeypatch.setattr(client, "_VERSION", "0.0.1 0")
    assert client.forward(["recall", "--vault", str(folder)], 80, False, None, "") is None
    assert watcher.count("answers") == 0
    assert "time zone" in cli("status", "--json", env={"TZ": "Pacific/Chatham"}).data["watcher"]["problem"]


def test_standard_input_stays_with_the_client(start, cli, notes):
    start()
    assert cli("recall", "--json", "--", "-", input="slowly").data["results"][0]["id"] == "kiln"


def test_a_stuck_watcher_is_passed_over_and_does_not_answer_later(start, cli, notes):
    watcher = start()
    watcher.process.send_signal(signal.SIGSTOP)
    try:
        assert "Fire the kiln" in cli("recall", "kiln").stdout
    finally:
        watcher.process.send_signal(signal.SIGCONT)
    assert watcher.count("answers") == 0


def test_a_cut_garbled_or_silent_client_does_not_stop_it(start, folder, notes):
    watcher = start()
    for message in (b"", b"\xff not marshal", b"N"):
        with socket.socket(socket.AF_UNIX) as connection:
            connection.connect(client.address(str(folder)))
            connection.sendall(message)
    with socket.socket(socket.AF_UNIX) as silent:
        silent.connect(client.address(str(folder)))
        assert watcher.found("slowly") == ["kiln.md"]
    assert client.exchange(str(folder), "command", (["forget", "kiln"], 80, False, None, ""), 30) is None
    assert client.ask(str(folder), "unknown", "", 30) is None


def test_the_socket_is_private_and_is_not_used_once_it_is_not(start, folder, notes):
    watcher = start()
    path = Path(client.address(str(folder)))
    assert [stat.S_IMODE(each.stat().st_mode) for each in (path, path.parent)] == [0o600, 0o700]
    assert watcher.found("slowly")
    path.parent.chmod(0o777)
    try:
        assert client.exchange(str(folder), "status", None, 30) is None
    finally:
        path.parent.chmod(0o700)


def test_a_state_folder_too_deep_for_a_socket_still_works(start, notes, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / ("deep" * 30)))
    assert start().found("slowly") == ["kiln.md"]


def test_settings_and_ignore_rules_take_effect_at_once(start, cli, folder, notes, write):
    watcher = start()
    assert len(watcher.found("kiln")) == 2
    write(".gitignore", "café/\n")
    assert watcher.found("kiln") == ["kiln.md"]
    write("memtool.toml", 'ignore = ["kiln.md"]\n')
    assert watcher.found("kiln") == []
    write("memtool.toml", "ignore = [")
    assert "not valid TOML" in cli("recall", "kiln", code=1).stderr
    (folder / "memtool.toml").unlink()
    assert watcher.found("kiln") == ["kiln.md"]
    Path(locations.config_file()).parent.mkdir(parents=True)
    Path(locations.config_file()).write_text('ignore = ["kiln.md"]\n')
    assert watcher.found("kiln") == []


def test_no_answer_is_stale_whatever_was_done_a_moment_before(start, folder, write, tmp_path):
    watcher, chance, present = start(), random.Random(7), set()
    for step in range(80):
        action = chance.choice(["add", "add", "add", "edit", "delete", "move", "move out", "move in"])
        path = chance.choice(sorted(present)) if present else None
        top = path and path.partition("/")[0]
        if action == "edit" and path:
            write(path, f"heron word{step}x")
            assert watcher.found(f'"word{step}x"') == [path]
        elif action == "delete" and path:
            (folder / path).unlink()
        elif action == "move" and path:
            (folder / top).rename(folder / f"moved{step}")
        elif action == "move out" and path:
            (folder / top).rename(tmp_path / f"out{step}")
        elif action == "move in":
            (tmp_path / f"in{step}" / "deep").mkdir(parents=True)
            (tmp_path / f"in{step}" / "deep" / "note.md").write_text("heron")
            shutil.move(tmp_path / f"in{step}", folder)
        else:
            write(f"f{chance.randrange(4)}/g{chance.randrange(3)}/n{step}.md", "heron")
        present = {str(file.relative_to(folder)) for file in folder.rglob("*.md")}
        out = watcher.recall("heron", "--paths", "--limit", "100")[1]
        assert {os.path.relpath(line, folder) for line in out.splitlines()} == present, (step, action)


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere every answer begins with a scan")
def test_a_change_through_a_hard_link_is_in_the_next_answer(start, write, tmp_path):
    os.link(write("a.md", "ferry"), tmp_path / "outside.md")
    watcher = start()
    for word in ("heron", "egret"):
        (tmp_path / "outside.md").write_text(word)
        assert watcher.found(word) == ["a.md"]


def test_a_quiet_vault_is_neither_scanned_nor_touched(start, folder, notes):
    watcher, before = start(), folder.stat()
    scans = watcher.count("scans")
    for _ in range(30):
        assert watcher.found("slowly") == ["kiln.md"]
    assert watcher.count("scans") - scans < 15  # none, unless the machine is too busy to deliver a marker
    assert (folder.stat().st_mtime_ns, folder.stat().st_ctime_ns) == (before.st_mtime_ns, before.st_ctime_ns)


@pytest.mark.skipif(sys.platform != "linux", reason="it is inotify's queue")
def test_an_overflow_of_events_loses_no_change(start, folder, notes, write):
    limit = int(Path("/proc/sys/fs/inotify/max_queued_events").read_text())
    if limit > 100_000:
        pytest.skip("the queue is too long to fill quickly")
    noise = [write(f".noise{number}", "") for number in range(2)]
    watcher = start()
    watcher.process.send_signal(signal.SIGSTOP)
    try:
        for number in range(limit + 1000):
            os.utime(noise[number % 2])
        write("late/a.md", "heron")
    finally:
        watcher.process.send_signal(signal.SIGCONT)
    until(lambda: "indexed: 1 added" in watcher.log)
    write("late/a.md", "egret")
    assert watcher.found("egret") == ["late/a.md"]


def test_a_prompt_hook_is_answered_by_the_watcher(start, cli, vault, tmp_path):
    vault.remember("Fire the kiln slowly, or the glaze cracks", global_=True)
    watcher, sessions = start(), iter(range(1000))

    def prompt():
        event = {
            "session_id": f"s{next(sessions)}",
            "cwd": str(tmp_path),
            "prompt": "why do kiln glaze cracks form",
        }
        out = cli("hook", "prompt", input=json.dumps(event)).stdout
        return watcher.count("answers") and out

    vault.config("hooks.min_score", 0)
    assert "Fire the kiln slowly" in until(prompt)
