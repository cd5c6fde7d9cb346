import os
import shutil
import socket
import subprocess
import sys
from datetime import datetime, timedelta

import pytest

from benchmarks import histories
from memtool.errors import MemtoolError, NotFoundError
from memtool.git import checkout, process
from memtool.operations import doctor

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs shell hooks, fork or symlinks")


def change(clone, old, new, path="ferry.md"):
    clone.save(path, clone.read(path).replace(old, new))


def sync(*clones):
    return [clone.vault.sync() for clone in clones][-1]


def problems(clone):
    return {(problem.path, problem.kind) for problem in doctor.git_problems(clone.ws)}


@pytest.fixture
def clashed(a, b):
    change(a, "nine", "ten")
    change(b, "nine", "eleven")
    assert sync(a, b).clashes == ("ferry.md",)
    sync(a)


def test_edits_to_one_note_on_two_machines_are_merged(a, b, remote):
    change(a, "[boat]", "[boat, sea]")
    change(b, "[boat]", "[boat, trip]")
    change(b, "on board", "online")
    b.save("map.png", b"\x89PNG\0\1\2\3")
    result = sync(a, b, a)
    assert set(result.received) == {"ferry.md", "map.png"}
    assert a.tree() == b.tree()
    assert (
        a.read("ferry.md")
        == "---\ntags: [boat, trip, sea]\n---\n# Ferry\n\nLeaves at nine.\n\nTickets online.\n"
    )
    assert a.git("-C", remote, "rev-parse", "main").strip() == result.commit
    assert a.vault.backup_state().summary == f"Backed up to {remote}"
    assert problems(a) == set()


def test_a_clash_keeps_both_texts_is_listed_everywhere_and_blocks_nothing(a, b, clashed):
    (clash,) = a.vault.clashes()
    assert ("eleven" in clash.ours, "ten" in clash.theirs) == (True, True)
    assert b.vault.clashes() == [clash]
    b.save("new.md", "later\n")
    sync(b, a)
    assert a.tree() == b.tree()
    assert a.vault.backup_state().summary.endswith("1 clash to settle")
    assert a.vault.history(clash.copy)[0].operation == "sync"
    (a.root / clash.copy).unlink()  # settled in an editor
    sync(a, b)
    assert b.vault.clashes() == []


@pytest.mark.parametrize(
    ("choice", "kept"),
    [
        ({"keep": "ours"}, "\nLeaves at eleven.\n\n"),
        ({"keep": "theirs"}, "\nLeaves at ten.\n\n"),
        ({"keep": "both"}, "\nLeaves at eleven.\nLeaves at ten.\n\n"),
        ({"text": "Ask at the pier.\n"}, "Ask at the pier.\n"),
    ],
)
def test_settling_a_clash(a, clashed, choice, kept):
    a.vault.settle_clash("ferry", **choice)
    assert kept in a.read("ferry.md")
    with pytest.raises(NotFoundError):
        a.vault.settle_clash("ferry")


def test_a_clash_in_a_clash_copy_is_settled_by_its_id(a, b, clashed):
    (outer,) = a.vault.clashes()
    change(a, "ten", "noon", outer.copy)
    change(b, "ten", "dusk", outer.copy)
    sync(a, b, a)
    (inner,) = [clash for clash in a.vault.clashes() if clash.path == outer.copy]
    with pytest.raises(NotFoundError, match="names several clashes"):
        a.vault.settle_clash(outer.copy)
    a.vault.settle_clash(inner.id, "both")
    a.vault.settle_clash(outer.id, "both")
    assert all(word in a.read("ferry.md") for word in ("eleven", "noon", "dusk"))
    assert a.vault.clashes() == []


def test_a_clash_copied_to_another_folder_has_an_id_of_its_own(a, clashed):
    (first,) = a.vault.clashes()
    for path in (first.path, first.copy):
        a.save(f"trips/{path}", a.read(path))
    here, there = a.vault.clashes()
    a.vault.settle_clash(there.id, "theirs")
    assert ("ten" in a.read("trips/ferry.md"), "eleven" in a.read(here.path)) == (True, True)
    assert a.vault.clashes() == [first]


@pytest.mark.parametrize("deleter_first", [True, False])
def test_an_edit_against_a_deletion_is_kept_and_listed(a, b, deleter_first):
    (a.root / "ferry.md").unlink()
    change(b, "nine", "ten")
    sync(*((a, b, a) if deleter_first else (b, a, b)))
    assert a.tree() == b.tree()
    assert "ten" in a.read("ferry.md")
    assert [(clash.path, clash.kind) for clash in a.vault.clashes()] == [("ferry.md", "deletion")]
    a.vault.settle_clash("ferry", "theirs")
    assert not [path for path in a.tree() if "ferry" in path]


def test_an_edit_follows_a_move(a, b):
    (a.root / "ferry.md").rename(a.root / "boat.md")
    change(b, "nine", "ten")
    assert sync(a, b).clashes == ()
    assert "ten" in b.read("boat.md")
    assert not (b.root / "ferry.md").exists()


@pytest.mark.parametrize(
    ("first", "second"), [("plan.md", "plan.md"), ("Plan.md", "plan.md"), ("a.png", "a.png"), ("x", "x/y.md")]
)
def test_two_new_files_of_one_name_are_both_kept(a, b, first, second):
    a.save(first, "from a\n")
    if first == "x":
        a.git("add", first)
    b.save(second, "from b\n")
    sync(a, b, a)
    assert a.tree() == b.tree()
    assert {b"from a\n", b"from b\n"} <= set(a.tree().values())
    assert len(a.vault.clashes()) == 1
    a.vault.settle_clash(a.vault.clashes()[0].id, "both")
    assert all(text in b"".join(a.tree().values()) for text in (b"from a\n", b"from b\n"))


def test_unrelated_vaults_on_differently_named_branches_are_joined(a, b, machine, remote):
    c = machine("c")
    c.git("branch", "-m", "master")
    c.save("own.md", "mine\n")
    c.save(".gitignore", c.read(".gitignore") + "drafts/\n")
    assert c.vault.sync(str(remote)).clashes == ()
    sync(a)
    assert a.tree() == c.tree()
    assert {"own.md", "ferry.md"} <= a.tracked()


def test_a_repository_with_no_commit_takes_in_the_remote(a, b, machine, remote):
    c = machine("c", prepare=False)
    c.git("init")
    c.vault.sync(str(remote))
    assert c.tree() == a.tree()


def test_line_ending_conversion_is_no_edit(a, b):
    b.git("config", "core.autocrlf", "true")
    for old, new in (("nine", "ten"), ("ten", "noon")):
        change(a, old, new)
        assert sync(a, b).clashes == ()
    assert b.read("ferry.md") == a.read("ferry.md").replace("\n", "\r\n")
    assert b.vault.backup_state().backed_up


@posix
def test_a_lost_race_is_retried(a, b):
    a.write("first.md", "a\n")
    b.hook("pre-push", f"unset GIT_DIR; git -C '{a.root}' push -q; rm \"$0\"")
    b.save("second.md", "b\n")
    assert sync(b).received == ("first.md",)
    assert b.vault.backup_state().backed_up


@posix
def test_a_refusal_by_the_remote_is_a_failure_with_its_reason(a, b, remote):
    hook = remote / "hooks/pre-receive"
    hook.write_text("#!/bin/sh\necho over quota >&2; exit 1\n")
    hook.chmod(0o755)
    a.save("new.md", "text\n")
    with pytest.raises(MemtoolError, match="over quota"):
        sync(a)
    state = a.vault.backup_state()
    assert (state.failing, state.backed_up, state.unpushed) == (True, False, 1)
    assert "over quota" in a.vault.backup_warning()
    hook.unlink()
    sync(a)
    assert a.vault.backup_warning() is None


def test_the_command_succeeds_only_when_the_remote_holds_the_commit(a, cli, remote):
    def run(*arguments, code):
        return cli("sync", "--vault", a.root, *arguments, code=code)

    assert "--remote URL" in run(code=1).stderr
    assert "cannot reach" in run("--remote", remote.with_name("typo.git"), code=1).stderr
    assert a.git("remote") == ""
    commit = run("--remote", remote, "--json", code=0).data["commit"]
    assert a.git("-C", remote, "rev-parse", "main").strip() == commit
    remote.rename(remote.with_name("gone"))
    assert "cannot reach" in run(code=1).stderr


def test_a_plain_git_clone_of_the_remote_has_the_notes(a, b, remote, tmp_path):
    a.git("clone", remote, tmp_path / "plain")
    assert (tmp_path / "plain/ferry.md").read_text() == a.read("ferry.md")


def test_a_second_machine_finds_the_notes_when_the_remotes_head_names_no_branch(a, b, machine, remote):
    a.git("-C", remote, "symbolic-ref", "HEAD", "refs/heads/unborn")
    assert machine("c", remote).tree() == a.tree()


def test_an_empty_folder_becomes_a_remote(a, machine, tmp_path):
    (tmp_path / "disk").mkdir()
    a.vault.sync(str(tmp_path / "disk"))
    assert machine("b", tmp_path / "disk").tree() == a.tree()
    with pytest.raises(MemtoolError, match="inside the vault"):
        a.vault.sync(str(a.root / "backup"))


def test_backup_is_overdue_after_days_until_anything_pushes(a, b):
    a.write("new.md", "text\n")
    assert (a.vault.backup_state().overdue, a.vault.backup_warning()) == (False, None)
    a.now = datetime.now().astimezone() + timedelta(days=4)
    assert a.vault.backup_state().overdue
    assert "4 days" in a.vault.backup_warning()
    a.git("push")
    assert (a.vault.backup_state().overdue, a.vault.backup_warning()) == (False, None)


def test_a_purged_history_is_not_brought_back(a, b, remote):
    sync(b)
    a.git("commit", "--amend", "-m", "Purged")
    a.git("push", "--force")
    with pytest.raises(MemtoolError, match="rewritten"):
        sync(b)
    b.git("fetch")  # as an editor does, unasked
    with pytest.raises(MemtoolError, match="rewritten"):
        sync(b)
    assert sync(a).sent == 0
    assert b.vault.sync(str(remote)).sent


def test_editor_state_and_env_files_stay_out_even_without_a_gitignore(a, b, token):
    (a.root / ".gitignore").unlink()
    private = {".obsidian/workspace.json", ".obsidian/plugins/x/data.json", ".env", "ferry.md~"}
    for path in private:
        a.save(path, token)
    assert sync(a).held == ()
    assert not private & a.tracked()


def test_editor_state_that_is_tracked_already_never_clashes_and_doctor_flags_it(a, b):
    state = ".obsidian/workspace.json"
    a.save(state, "first")
    a.git("add", "--force", state)
    a.git("commit", "-m", "Track it")
    b.save(state, "b's own")
    assert sync(a, b).clashes == ()
    assert problems(b) == {(state, "tracked")}
    a.git("rm", "--cached", state)
    a.git("commit", "-m", "Stop tracking it")
    sync(a, b)
    assert b.read(state) == "b's own"


def test_a_note_with_a_credential_is_held_back_while_the_rest_and_its_own_updates_go_on(a, b, token):
    b.save("ferry.md", b.read("ferry.md") + token + "\n")
    b.save("other.md", "see 3f786850e387550fdab836ed7e6dc881de23001b\n")
    change(a, "nine", "ten")
    assert [(held.path, held.kind) for held in sync(a, b).held] == [("ferry.md", "credential")]
    assert "ten" in b.read("ferry.md") and token in b.read("ferry.md")
    assert token not in b.git("log", "-p", "--all")
    assert "other.md" in b.tracked()
    assert "ferry.md: line 9 looks like a credential" in b.vault.backup_state().summary
    b.vault.sync(allow_secrets=True)
    assert token in b.git("show", "origin/main:ferry.md")


def test_a_sync_stops_rather_than_disturb_a_staged_file(a, b):
    change(a, "nine", "ten")
    change(b, "on board", "online")
    b.git("add", "ferry.md")
    with pytest.raises(MemtoolError, match=r"you staged ferry\.md"):
        sync(a, b)
    assert b.git("status", "--short") == "M  ferry.md\n"


def test_deleting_much_of_the_vault_waits_for_a_yes_but_moving_it_does_not(a, b, cli):
    for number in range(6):
        a.save(f"old/{number}.md", f"note {number}\n")
    sync(a)
    (a.root / "old").rename(a.root / "new")
    assert sync(a).held == ()
    shutil.rmtree(a.root / "new")
    assert "--allow-deletions" in cli("sync", "--vault", a.root, code=1).stderr
    assert "new/0.md" in a.tracked()
    assert len(a.vault.restore(missing=True).paths) == 6
    shutil.rmtree(a.root / "new")
    a.vault.sync(allow_deletions=True)
    assert "new/0.md" not in a.tracked()


def test_an_unreadable_folder_is_not_taken_for_a_deletion(a, b):
    a.write("sub/note.md", "text\n")
    (a.root / "sub").chmod(0)
    try:
        if os.access(a.root / "sub", os.R_OK):
            pytest.skip("this user can read every folder")
        sync(a)
    finally:
        (a.root / "sub").chmod(0o755)
    assert "sub/note.md" in a.tracked()


def test_edits_are_committed_once_they_settle_with_a_message_that_says_what_changed(a, b):
    (a.root / "ferry.md").rename(a.root / "boat.md")
    a.save("tea.md", "oolong\n")
    assert a.vault.commit_edits(settle=60).unsettled
    os.utime(a.root / "tea.md", (0, 0))
    assert a.vault.commit_edits(settle=60).paths == ("tea.md",)
    assert not a.vault.commit_edits().unsettled
    assert [event.message for event in a.vault.history(limit=2)] == ["Move ferry to boat", "Add tea"]


def test_conflict_markers_are_never_committed_but_an_example_of_them_is(a):
    markers = "<<<<<<< ours\na\n=======\nb\n>>>>>>> theirs\n"
    a.save("broken.md", markers)
    a.save("lesson.md", f"```\n{markers}```\n")
    assert a.vault.commit_edits().paths == ("lesson.md",)
    assert problems(a) == {("broken.md", "conflict")}


@pytest.mark.parametrize("then", ["nothing", "git restore", "edit"])
def test_a_checkout_that_stopped_halfway_is_finished_and_never_committed(a, b, monkeypatch, then):
    a.save("zebra.md", "one\n\ntwo\n")
    sync(a, b)
    change(a, "nine", "ten")
    change(a, "one", "ONE", "zebra.md")
    sync(a)
    place = checkout._place

    def fail_on_second(repository, difference, staged):
        if difference.name == "zebra.md":
            raise OSError(28, "No space left on device")
        return place(repository, difference, staged)

    with monkeypatch.context() as patch:
        patch.setattr(checkout, "_place", fail_on_second)
        with pytest.raises(MemtoolError, match="No space"):
            sync(b)
        assert "No space" in b.vault.commit_edits().blocked
        with pytest.raises(MemtoolError, match="saved, but not committed"):
            b.write("new.md", "saved all the same\n")
    if then == "git restore":
        b.git("restore", ".")
    if then == "edit":
        change(b, "two", "TWO", "zebra.md")
    assert sync(b, a).clashes == ()
    assert a.tree() == b.tree()
    assert "ten" in a.read("ferry.md")
    assert a.read("zebra.md") == ("ONE\n\nTWO\n" if then == "edit" else "ONE\n\ntwo\n")


@posix
def test_an_incoming_file_is_not_written_through_a_symlink(a, b, tmp_path):
    (tmp_path / "outside").mkdir()
    (b.root / "sub").symlink_to(tmp_path / "outside")
    b.save(".git/info/exclude", "sub\n")
    a.save("sub/note.md", "text\n")
    sync(a, b)
    assert list((tmp_path / "outside").iterdir()) == []
    assert b.read("sub/note.md") == "text\n"


@pytest.mark.parametrize("how", ["--no-rebase", "--rebase"])
def test_plain_git_pull_merges_notes_too_and_a_clash_keeps_both_texts(a, b, how):
    for clone, word in ((a, "ten"), (b, "noon")):
        clone.write(
            "ferry.md", clone.read("ferry.md").replace("boat]", f"boat, {word}]").replace("nine", word)
        )
        clone.write("journal/2031-02-03.md", f"## 1{len(word)}:00 {word}\n")
    a.git("push")
    b.git("pull", how)
    assert b.read("journal/2031-02-03.md") == "## 13:00 ten\n\n## 14:00 noon\n"
    committed = b.git("show", "HEAD:ferry.md")
    assert committed.count("tags:") == 1
    assert "at ten." in committed and "at noon." in committed and "<<<" not in committed
    assert b.vault.backup_state().clashes == ("ferry.md",)


def test_a_driver_whose_program_is_gone_leaves_markers_and_doctor_explains(a, b):
    driver = b.git("config", "merge.memtool.driver")
    b.git("config", "merge.memtool.driver", "/gone/python" + driver[driver.index(" -P") :].strip("\n"))
    a.write("ferry.md", "ten\n")
    b.write("ferry.md", "noon\n")
    a.git("push")
    b.git("pull", check=False)
    assert b.read("ferry.md") == "<<<<<<< ours\nnoon\n=======\nten\n>>>>>>> theirs\n"
    assert problems(b) == {(".git", "git"), (".git", "driver"), ("ferry.md", "conflict")}
    with pytest.raises(MemtoolError, match="merge is in progress"):
        sync(b)
    b.git("merge", "--abort")
    assert sync(b).clashes == ("ferry.md",)
    assert problems(b) == {("ferry.md", "clash")}


@posix
def test_two_machines_sync_over_the_git_protocol_on_loopback(a, machine, remote):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    daemon = os.path.join(a.git("--exec-path").strip(), "git-daemon")
    options = ["--listen=127.0.0.1", f"--port={port}", "--export-all", "--enable=receive-pack", "--verbose"]
    url = f"git://127.0.0.1:{port}/remote.git"
    with subprocess.Popen(
        [daemon, *options, f"--base-path={remote.parent}"], stderr=subprocess.PIPE
    ) as server:
        try:
            assert b"Ready" in server.stderr.readline()
            a.vault.sync(url)
            b = machine("b", url)
            a.save("one.md", "1\n")
            b.save("two.md", "2\n")
            sync(a, b, a)
        finally:
            server.terminate()
    assert a.tree() == b.tree()
    assert {"one.md", "two.md"} <= a.tracked()


@posix
def test_a_server_that_never_answers_is_given_up_on_and_its_password_is_not_shown(a, monkeypatch):
    monkeypatch.setattr(process, "SILENCE_SECONDS", 0.3)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with (
        socket.create_server(("127.0.0.1", 0)) as silent,
        pytest.raises(MemtoolError, match="no answer") as error,
    ):
        a.vault.sync(f"http://me:hunter2@127.0.0.1:{silent.getsockname()[1]}/notes.git")
    assert "hunter2" not in str(error.value)


def test_a_server_that_wants_a_password_is_an_error_and_not_a_prompt(a, monkeypatch):
    import http.server
    import threading

    class Challenge(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(401)
            self.send_header("WWW-Authenticate", 'Basic realm="notes"')
            self.end_headers()

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with http.server.HTTPServer(("127.0.0.1", 0), Challenge) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        with pytest.raises(MemtoolError, match="prompts disabled"):
            a.vault.sync(f"http://127.0.0.1:{server.server_port}/notes.git")
        server.shutdown()


def test_sync_loads_neither_the_index_nor_numpy(a, b):
    script = f"""
import sys
from memtool.cli import main
assert main(["sync", "--vault", {str(a.root)!r}]) == 0
assert not {{"numpy", "whoosh", "yaml", "markdown_it", "git"}} & set(sys.modules)
"""
    a.save("new.md", "text\n")
    subprocess.run([sys.executable, "-c", script], check=True)


@posix
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("seed", [*range(5), 251])  # 251 kills a sync that is merging an editor's save
def test_random_histories_of_three_clones_lose_nothing(seed, tmp_path):
    assert histories.run(seed, tmp_path)["lines checked"] > 0
