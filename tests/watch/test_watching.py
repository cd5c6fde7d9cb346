"""The watcher as a process: what it notices, what it commits, and how it starts and ends."""

import json
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

from memtool import Vault, locations
from memtool.operations.watcher import watcher_state
from memtool.watch import client
from tests.conftest import MEMTOOL
from tests.models.tiny import write_tiny_model
from tests.watch.conftest import until


@pytest.fixture
def quick(vault):
    vault.config("watch.settle_seconds", 0.2)
    return vault


def last_run(folder, name):
    return next((job for job in watcher_state(folder).jobs if job.name == name), None)


def test_a_save_by_rename_leaves_one_note_with_the_new_text(start, folder, write):
    note = write("a.md", "ferry at nine")
    watcher = start()
    note.rename(folder / "a.md~")
    write(".a.md.swp", "ferry swap")
    write("a.md", "ferry at eleven")
    assert watcher.found("ferry") == ["a.md"]
    (folder / "a.md~").unlink()
    assert (watcher.found("eleven"), watcher.found("nine")) == (["a.md"], [])


def test_one_edit_is_one_pass_and_one_commit_and_then_nothing(start, quick, folder, write, git):
    watcher = start()
    until(lambda: last_run(folder, "commit"))
    commits = int(git("rev-list", "--count", "HEAD"))
    write("ferry.md", "# Ferry\n\nAt nine.\n")
    until(lambda: "committed ferry.md" in watcher.log and "indexed: 1 added" in watcher.log)
    quiet = (watcher.count("passes"), last_run(folder, "commit"), watcher.log)
    for file in folder.rglob("*.md"):
        file.read_bytes()
    write(".obsidian/workspace.json", "{}")
    assert git("status", "--porcelain") == ""
    time.sleep(1.5)
    assert (watcher.count("passes"), last_run(folder, "commit"), watcher.log) == quiet
    assert watcher.log.count("indexed: 1 ") == 1
    assert int(git("rev-list", "--count", "HEAD")) == commits + 1


def test_what_changed_while_it_was_away_is_indexed_and_committed(start, quick, folder, write, git):
    gone, edited = (quick.remember(text).path for text in ("Ferry at nine", "Ferry at ten"))
    quick.index()
    (folder / gone).unlink()
    write(edited, "Bus at ten")
    os.utime(write("old.md", "Ferry at noon"), (1e9, 1e9))
    watcher = start()
    assert watcher.found("noon nine") == ["old.md"]
    assert watcher.found("bus") == [edited]
    until(lambda: git("--no-optional-locks", "status", "--porcelain") == "")


def test_polling_indexes_and_commits_without_events(start, quick, folder, write, git):
    watcher = start("--poll", "0.2")
    until(lambda: last_run(folder, "commit"))
    write("a.md", "ferry")
    assert watcher.found("ferry") == ["a.md"]  # so it is an answer, not a poll, that meets the change
    until(lambda: "a.md" in git("ls-files"))
    assert watcher_state(folder).polling


def test_notes_get_vectors_however_they_arrive(start, vault, folder, write, git, tmp_path, monkeypatch):
    monkeypatch.setenv("MEMTOOL_MODEL", str(write_tiny_model(tmp_path / "model", [["boat", "ferry"]])))
    text = "The ferry"
    watcher = start()
    git("clone", folder, tmp_path / "other")
    (tmp_path / "other" / "pulled.md").write_text(text)
    git("add", ".", cwd=tmp_path / "other")
    git("commit", "-m", "Add", cwd=tmp_path / "other")
    until(lambda: last_run(folder, "commit"))
    git("pull", "--ff-only", tmp_path / "other")
    write("edited.md", text)
    Vault(folder).remember(text, title="saved")
    incremental = watcher.recall("boat", "--json", "--explain")[1]
    fresh = Vault(folder)
    assert fresh.index(rebuild=True).model
    hits = fresh.recall("boat", explain=True)
    assert {hit.id for hit in hits} == {"pulled", "edited", "saved"}
    assert {hit["id"]: hit["score"] for hit in json.loads(incremental)["results"]} == {
        h.id: h.score for h in hits
    }


def test_writers_take_turns_and_a_cut_index_is_rebuilt(start, vault, cli, folder, write):
    for number in range(30):
        write(f"n{number}.md", f"heron {number}")
    watcher = start()
    calls = [["index", "--rebuild"], ["remember", "egret one"], ["remember", "egret two"]]
    others = [
        subprocess.Popen([MEMTOOL, "--vault", folder, *call], stdout=subprocess.DEVNULL) for call in calls
    ]
    assert [process.wait(120) for process in others] == [0, 0, 0]
    assert len(watcher.found("egret")) == 2
    index = Path(locations.cache_folder(str(folder)), "index")
    largest = max((file for file in index.rglob("*") if file.is_file()), key=lambda file: file.stat().st_size)
    os.truncate(largest, largest.stat().st_size // 2)
    assert len(cli("recall", "heron egret", "--json", "--limit", 99).data["results"]) == 32
    assert watcher.process.poll() is None


def test_an_unreadable_folder_is_neither_dropped_nor_committed_as_deleted(
    start, quick, folder, write, git, tmp_path
):
    write("locked/a.md", "heron")
    (tmp_path / "probe").mkdir(0)
    if os.access(tmp_path / "probe", os.R_OK):
        pytest.skip("root can read any folder")
    watcher = start()
    until(lambda: "locked/a.md" in git("ls-files"))
    ran = until(lambda: last_run(folder, "commit"))
    (folder / "locked").chmod(0)
    try:
        until(lambda: "cannot be read" in watcher.log and last_run(folder, "commit") != ran)
        assert watcher.found("heron") == ["locked/a.md"]
        assert "locked/a.md" in git("ls-tree", "-r", "HEAD")
    finally:
        (folder / "locked").chmod(0o755)
    assert watcher.found("heron")
    write("locked/a.md", "egret")
    assert watcher.found("egret") == ["locked/a.md"]


def test_there_is_one_watcher_and_a_killed_one_is_no_obstacle(start, cli, folder, write):
    write("a.md", "ferry")
    first = start()
    assert f"already running for {folder} (process {first.process.pid})" in cli("watch", code=1).stderr
    first.process.kill()
    first.process.wait()
    assert not watcher_state(folder).running
    assert "ferry" in cli("recall", "ferry").stdout
    second = start()
    assert second.found("ferry") == ["a.md"]
    assert f"running (process {second.process.pid})" in cli("status").stdout


@pytest.mark.parametrize("name", ["SIGTERM", "SIGINT"])
def test_a_signal_ends_it_cleanly(start, folder, name):
    if signal.getsignal(getattr(signal, name)) == signal.SIG_IGN:
        pytest.skip("the tests were started with this signal ignored")
    watcher = start()
    watcher.process.send_signal(getattr(signal, name))
    assert watcher.process.wait(60) == 0
    assert not os.path.exists(client.address(str(folder)))


def test_it_ends_when_its_vault_is_deleted(start, folder, write):
    write("a.md", "ferry")
    watcher = start()
    shutil.rmtree(folder)
    assert watcher.process.wait(60) == 1
    assert "is gone" in watcher.log


def test_a_blocked_commit_is_made_once_git_is_free(start, quick, folder, write, git):
    lock = write(".git/index.lock", "")
    write("a.md", "ferry")
    watcher = start()
    until(lambda: "could not commit" in watcher.log)
    lock.unlink()
    until(lambda: "a.md" in git("ls-files"))


def test_sync_fails_while_the_remote_is_away_and_then_catches_up(start, quick, folder, write, git, tmp_path):
    remote = tmp_path / "remote.git"
    git("init", "--bare", remote)
    quick.sync(str(remote))
    quick.config("sync.every_minutes", 0.005)
    remote.rename(tmp_path / "away")
    write("a.md", "ferry")
    watcher = start("--sync")
    until(lambda: "could not sync" in watcher.log)
    assert watcher.found("ferry") == ["a.md"]
    (tmp_path / "away").rename(remote)
    until(lambda: "a.md" in git("log", "--all", "--name-only", cwd=remote))


def test_a_hanging_remote_delays_no_answer_and_does_not_outlive_it(start, vault, write, git, tmp_path):
    pid_file, hang = tmp_path / "pid", tmp_path / "hang"
    hang.write_text(f'#!/bin/sh\necho $$ > "{pid_file}"\nexec sleep 120\n')
    hang.chmod(0o755)
    git("init", "--bare", tmp_path / "remote.git")
    vault.sync(str(tmp_path / "remote.git"))
    git("config", "remote.origin.uploadpack", hang)
    git("config", "remote.origin.receivepack", hang)
    watcher = start("--sync")
    pid = until(lambda: pid_file.exists() and pid_file.read_text().strip())
    write("a.md", "ferry")
    assert watcher.found("ferry") == ["a.md"]
    watcher.process.terminate()
    assert watcher.process.wait(60) == 0
    state = ["ps", "-o", "stat=", "-p", pid]
    until(lambda: subprocess.run(state, capture_output=True, check=False).stdout.strip()[:1] in (b"", b"Z"))


def test_upkeep_runs_when_asked_for_under_its_own_name(start, vault, folder, git):
    vault.jot("We decided to use pnpm for every package, because npm broke the lock file.")
    for title in ("one", "two"):
        text = "The ferry to the island leaves from the north pier each morning, weather permitting."
        vault.remember(text, title="Ferry", scope="trips", confidence=0.8, tags=[title])
    for name in ("consolidate", "extract"):
        vault.config(f"{name}.every_minutes", 60)
    watcher = start()
    until(lambda: last_run(folder, "consolidate") and last_run(folder, "extract"))
    assert "could not" not in watcher.log
    assert len(vault.history(actor="upkeep")) == 2
    assert vault.status().review.pending == 1
