import errno
import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

from memtool import files
from memtool.errors import ConflictError, CredentialError, MemtoolError, UsageError
from memtool.git.repository import machine_name
from memtool.notes.note import LARGEST_NOTE
from memtool.operations import init
from memtool.write import Change, CommitError, Receipt, lock, save

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs shell hooks, signals or symlinks")


def write(clone, *planned, **options):
    return save(clone.ws, planned, operation="test", message="Test", **options)


def test_a_write_commits_only_its_own_file_with_trailers_and_without_an_identity(a):
    a.save("a1.md", "not mine\n")
    receipt = a.write("a[1].md", "mine\n", actor="agent:codex", operation="remember")
    assert a.git("show", "--name-only", "--format=", receipt.commit) == "a[1].md\n"
    trailers = a.git("log", "-1", "--format=%(trailers)")
    assert "Memtool-Operation: remember\nMemtool-Actor: agent:codex\n" in trailers
    assert f"Memtool-Machine: {machine_name(a.ws.state)}" in trailers
    assert a.git("status", "--short") == "?? a1.md\n"


def test_what_the_user_staged_is_neither_taken_along_nor_disturbed(a):
    a.save("staged.md", "half\n")
    a.git("add", "staged.md")
    a.save("staged.md", "half and more\n")
    a.write("note.md", "text\n")
    assert [held.kind for held in a.vault.commit_edits().held] == ["staged"]
    assert "staged.md" not in a.tracked()
    assert a.git("status", "--short") == "AM staged.md\n"
    assert a.git("show", ":staged.md") == "half\n"


def test_one_stale_file_stops_the_whole_write(a):
    a.save("two.md", "edited meanwhile\n")
    with pytest.raises(ConflictError, match=r"two\.md has changed"):
        write(a, Change("one.md", None, b"1"), Change("two.md", b"as read\n", b"2"))
    assert not (a.root / "one.md").exists()


@pytest.mark.parametrize("step", ["fsync", "replace"])
def test_a_full_disk_leaves_every_file_as_it_was(a, monkeypatch, step):
    a.write("one.md", "old\n")
    before, real, calls = a.tree(), getattr(os, step), []

    def fail_second(*arguments):
        calls.append(arguments)
        if len(calls) == 2:
            raise OSError(errno.ENOSPC, "No space left on device")
        return real(*arguments)

    monkeypatch.setattr(os, step, fail_second)
    with pytest.raises(MemtoolError, match="No space left"):
        write(a, Change("one.md", b"old\n", b"new\n"), Change("sub/two.md", None, b"2"))
    assert a.tree() == before
    assert not (a.root / "sub").exists()


@pytest.mark.parametrize("path", ["../out.md", ".git/config", "{outside}/out.md", "..\\out.md"])
def test_no_path_leads_outside(a, path, tmp_path):
    with pytest.raises(UsageError):
        write(a, Change("fine.md", None, b"x"), Change(path.format(outside=tmp_path), None, b"x"))


@posix
def test_a_symlinked_note_is_written_through_only_inside_the_vault(a, tmp_path):
    a.write("real.md", "old")
    (a.root / "link.md").symlink_to("real.md")
    (a.root / "out.md").symlink_to(tmp_path / "out.md")
    assert write(a, Change("x.md", None, b"x"), Change("link.md", b"old", b"new")).paths == (
        "x.md",
        "real.md",
    )
    assert (a.root / "link.md").is_symlink()
    with pytest.raises(UsageError):
        write(a, Change("y.md", None, b"y"), Change("out.md", None, b"x"))


def test_a_note_over_the_limit_is_refused(a):
    with pytest.raises(MemtoolError, match=r"big\.md.*10 MB"):
        write(a, Change("big.md", None, b"x" * (LARGEST_NOTE + 1)))


def test_a_dry_run_and_a_change_of_nothing_write_nothing(a):
    assert write(a, Change("new.md", None, b"x"), dry_run=True) == Receipt(("new.md",), None)
    assert write(a, Change("same.md", b"x", b"x")) == Receipt((), None)
    assert a.git("status", "--short") == ""


def test_a_new_credential_is_refused_but_an_allowed_one_can_be_edited_around_and_moved(a, token):
    with pytest.raises(CredentialError, match=r"key\.md: line 2") as refusal:
        a.write("key.md", f"key\n{token}\n")
    assert token not in str(refusal.value)
    assert a.write("key.md", f"{token}\n", allow_secrets=True, message=f"Remember {token}").commit
    assert token not in a.git("log", "--format=%B")
    text = f"{token}\nmore\n"
    assert a.write("key.md", text).commit
    assert write(a, Change("key.md", text.encode(), None), Change("moved.md", None, text.encode())).commit


def test_a_command_does_not_commit_a_credential_that_was_typed_into_the_note(a, token):
    a.save("key.md", f"{token}\n")
    assert a.write("key.md", f"{token}\nmore\n").commit is None
    assert "key.md is saved, but not committed: line 1 looks like a credential" in a.notices


def test_hand_edits_are_committed_before_they_are_overwritten(a):
    a.save("note.md", "by hand\n")
    a.write("note.md", "replaced\n")
    assert a.git("show", "HEAD~:note.md") == "by hand\n"


@pytest.mark.parametrize("why", ["no repository", "ignored", "credential", "locked"])
def test_text_that_cannot_be_committed_is_copied_to_a_folder_that_the_notice_names(machine, token, why):
    a = machine("a", prepare=why != "no repository")
    text = token if why == "credential" else "precious"
    a.save("private/note.md", text)
    if why == "ignored":
        a.save(".gitignore", "private/\n")
    if why == "locked":
        a.save(".git/index.lock", "")
        os.utime(a.root / ".git/index.lock", (0, 0))
    a.write("private/note.md", None)
    folder = Path(re.search(r"copied to (.*)", a.notices)[1])
    assert (folder / "private/note.md").read_text() == text
    assert not folder.is_relative_to(a.root)
    assert sys.platform == "win32" or folder.stat().st_mode & 0o077 == 0


def test_a_leftover_lock_is_left_alone_and_the_commit_is_made_later_under_its_own_name(a):
    lock = a.root / ".git/index.lock"
    lock.touch()
    os.utime(lock, (0, 0))
    assert a.write("note.md", "text\n", actor="agent:codex", operation="remember").commit is None
    assert a.read("note.md").endswith("text\n")
    assert "index.lock" in a.vault.backup_state().summary
    assert "index.lock" in a.vault.backup_warning()
    assert "index.lock" in a.vault.commit_edits().blocked
    lock.unlink()
    a.write("other.md", "text\n")
    assert [(e.actor, e.operation) for e in a.vault.history("note")] == [("agent:codex", "remember")]
    assert a.vault.backup_warning() is None


@pytest.mark.parametrize("command", ["merge", "rebase"])
def test_nothing_is_committed_during_the_users_own_merge_or_rebase(a, command):
    a.write("list.csv", "base\n")
    a.git("switch", "-c", "side")
    a.write("list.csv", "side\n")
    a.git("switch", "main")
    a.write("list.csv", "main\n")
    a.git(command, "side", check=False)
    head = a.git("rev-parse", "HEAD")
    a.write("note.md", "text\n")
    assert f"a git {command} is in progress" in a.notices
    assert command in a.vault.commit_edits().blocked
    assert a.git("rev-parse", "HEAD") == head
    assert "UU list.csv" in a.git("status", "--short")


def test_without_git_the_note_is_saved_with_a_notice(a, monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert a.write("note.md", "text\n").commit is None
    assert a.read("note.md") == "text\n"
    assert "git is not installed" in a.notices
    assert "git is not installed" in a.vault.backup_state().summary


def test_a_batched_append_does_not_load_git_and_is_committed_later_as_its_actor(a):
    script = f"""
import sys
from memtool import Vault, write
ws = Vault({str(a.root)!r}, actor="agent:claude").workspace
for before, after in ((None, b"1"), (b"1", b"12")):
    change = write.Change("journal/2031-02-03.md", before, after)
    write.save(ws, [change], operation="jot", message="Jot", commit=False)
assert "subprocess" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)
    assert a.vault.commit_edits(settle=60).unsettled
    assert len(a.vault.commit_edits().commits) == 1
    assert [event.actor for event in a.vault.history("2031-02-03")] == ["agent:claude"]


@posix
def test_undo_does_not_pass_over_a_command_whose_commit_git_refuses(a):
    a.write("one.md", "1")
    a.hook("pre-commit", "exit 1")
    with pytest.raises(CommitError):
        a.write("two.md", "2")
    assert a.vault.undo().paths == ("two.md",)
    assert a.read("one.md") == "1"


@posix
def test_the_users_hooks_and_filters_apply(a):
    a.git("config", "filter.upper.clean", "tr a-z A-Z")
    a.save(".git/info/attributes", "*.md filter=upper\n")
    a.hook("pre-commit", "echo not today >&2; exit 1")
    with pytest.raises(CommitError, match=r"note\.md is saved, but not committed.*not today"):
        a.write("note.md", "text\n")
    assert a.git("status", "--short") == "?? note.md\n"
    a.hook("pre-commit", "exit 0")
    a.vault.commit_edits()
    assert a.git("show", "HEAD:note.md") == "TEXT\n"


def test_variables_inherited_from_another_repositorys_hook_are_not_followed(a, machine, monkeypatch):
    other = machine("other")
    with monkeypatch.context() as patch:
        patch.setenv("GIT_DIR", str(other.root / ".git"))
        patch.setenv("GIT_INDEX_FILE", str(other.root / ".git/index"))
        a.write("note.md", "text\n")
    assert "note.md" in a.tracked() - other.tracked()
    assert a.git("status", "--short") == other.git("status", "--short") == ""


def test_many_files_make_one_commit(a):
    receipt = write(a, *(Change(f"d{n % 7}/{n}.md", None, b"%d" % n) for n in range(150)))
    assert len(a.git("show", "--name-only", "--format=", receipt.commit).split()) == 150
    assert a.git("status", "--short") == ""


@posix
def test_a_writer_killed_while_git_commits_leaves_nothing_staged(a):
    a.hook("pre-commit", f"touch {a.root}/.git/started; sleep 0.3")
    script = f"""
from memtool import Vault, write
ws = Vault({str(a.root)!r}).workspace
write.save(ws, [write.Change("one.md", None, b"1")], operation="x", message="x")
"""
    with subprocess.Popen([sys.executable, "-c", script]) as writer:
        while not (a.root / ".git/started").exists() and writer.poll() is None:
            time.sleep(0.01)
        writer.kill()
    (a.root / ".git/hooks/pre-commit").unlink()
    a.write("two.md", "2")
    assert {"one.md", "two.md", ".gitignore"} <= a.tracked()
    assert a.git("status", "--short") == ""


def test_processes_appending_to_one_note_lose_nothing(a):
    script = f"""
import sys
from memtool import Vault, write, files
ws = Vault({str(a.root)!r}).workspace
for n in range(5):
    with write.lock(ws):
        old = files.read_if_present(ws.root / "log.md")
        new = (old or b"") + f"{{sys.argv[1]}}-{{n}}\\n".encode()
        write.save(ws, [write.Change("log.md", old, new)], operation="update", message="Append")
"""
    writers = [subprocess.Popen([sys.executable, "-c", script, name]) for name in "wxyz"]
    assert [writer.wait() for writer in writers] == [0] * 4
    assert len(set(a.git("show", "HEAD:log.md").split())) == 20


def test_the_lock_nests_and_keeps_others_out(a):
    with lock(a.ws), lock(a.ws), pytest.raises(files.LockBusyError):  # noqa: SIM117
        with files.locked(a.ws.state / "write.lock", 0):
            pass


def test_set_up_keeps_notes_history_and_the_users_rules_and_is_idempotent(machine):
    a = machine("a", prepare=False)
    a.git("init")
    a.save("note.md", "text\n")
    a.save(".gitignore", b"\xef\xbb\xbf!.env.shared\r\n")
    a.git("add", ".")
    a.git("commit", "-m", "Mine")
    init.prepare(a.ws)
    assert a.git("log", "--format=%s").splitlines() == ["Set up the vault", "Mine"]
    assert a.git("check-ignore", ".env", ".env.shared", ".obsidian/app.json").split() == [
        ".env",
        ".obsidian/app.json",
    ]
    assert init.prepare(a.ws) == Receipt((), None)


def test_a_vault_inside_a_larger_repository_is_committed_only_on_request(machine, tmp_path):
    outer = machine("outer")
    outer.save("code.py", "pass\n")
    inner = machine("outer/notes")
    assert not (inner.root / ".git").exists()
    assert inner.write("note.md", "text\n").commit is None
    with pytest.raises(MemtoolError, match=r"git\.enclosing"):
        inner.vault.sync()
    inner.ws.repository.enclosing = True
    assert "note.md" in inner.vault.commit_edits().paths
    assert outer.git("status", "--short") == "?? code.py\n"
    inner.ws.repository.enclosing = False
    assert inner.vault.history("note")[0].changes[0].path == "note.md"


@pytest.mark.skipif(not shutil.which("ssh-keygen") or sys.platform == "win32", reason="needs ssh-keygen")
def test_commits_and_merges_are_signed_if_the_user_signs(a, b, tmp_path):
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", tmp_path / "key"], check=True)
    for key, value in {
        "gpg.format": "ssh",
        "user.signingkey": tmp_path / "key",
        "commit.gpgsign": "true",
    }.items():
        b.git("config", key, value)
    a.save("one.md", "1\n")
    a.vault.sync()
    for commit in (b.write("two.md", "2\n").commit, b.vault.sync().commit):
        assert "gpgsig" in b.git("cat-file", "commit", commit)


def test_a_team_is_not_told_the_name_of_the_host(a):
    (a.ws.state / "machine").write_text("annas-laptop-3fa9c1\n")
    a.ws.repository.of_team = True
    save(a.ws, [Change("one.md", None, b"1\n")], operation="share", message="Share one")
    assert "Memtool-Machine: 3fa9c1\n" in a.git("log", "-1", "--format=%B")
