"""Many writers, killed writers and a full disk."""

import errno
import os
import subprocess
import sys

import pytest

from memtool import MemtoolError

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and limits")

WRITER = """
import sys
from memtool import Vault
vault, name = Vault(sys.argv[1]), sys.argv[2]
vault.remember(f"Written by {name}.", title="Same title")
for number in range(13):
    vault.update("shared", append=f"- {name} {number}")
"""
# The writer sends itself SIGKILL at its nth call that touches the disk or starts git.
VICTIM = """
import os, subprocess, sys
from memtool import Vault
vault, left = Vault(sys.argv[1]), int(sys.argv[2])
def fatal(function):
    def call(*arguments, **options):
        global left
        if (left := left - 1) == 0:
            os.kill(os.getpid(), 9)
        return function(*arguments, **options)
    return call
os.fsync, os.replace, os.unlink = map(fatal, (os.fsync, os.replace, os.unlink))
subprocess.Popen.__init__ = fatal(subprocess.Popen.__init__)
exec(sys.argv[3])
"""


def python(code, *arguments):
    return subprocess.Popen([sys.executable, "-c", code, *map(str, arguments)])


def test_eight_processes_writing_at_once_lose_nothing(vault, git):
    vault.remember("- start", title="Shared")
    writers = [python(WRITER, vault.path, f"w{number}") for number in range(8)]
    victim = python(VICTIM, vault.path, 2, "vault.update('shared', append='- killed')")
    assert [writer.wait(300) for writer in writers] == [0] * 8
    victim.wait(300)
    vault.update("shared", append="- end")
    lines = [line for line in vault.show("shared").body.splitlines() if line[2] == "w"]
    assert sorted(lines) == sorted(f"- w{w} {n}" for w in range(8) for n in range(13))
    bodies = {vault.show(file.name).body for file in vault.path.glob("same-title*.md")}
    assert bodies == {f"Written by w{number}.\n" for number in range(8)}
    assert git("status", "--porcelain") == ""
    assert git("log", "--format=%s").count("Update shared") >= 8 * 13 + 1
    git("fsck")


@posix_only
def test_kill_9_at_any_step_of_an_update_leaves_the_old_text_or_the_new(vault, git):
    vault.remember("- start", title="A")
    for step in range(1, 100):
        before = vault.show("a").body
        status = python(VICTIM, vault.path, step, f"vault.update('a', append='- {step}')").wait(60)
        assert vault.show("a").body in (before, f"{before}- {step}\n")
        assert vault.update("a", append=f"- after {step}").commit
        assert git("status", "--porcelain") == ""
        if status == 0:
            break
    assert status == 0 and step > 4
    git("fsck")


@posix_only
def test_kill_9_in_a_move_never_loses_the_note_or_breaks_a_link(folder, write):
    for step in range(1, 100):
        (folder / "new.md").unlink(missing_ok=True)
        write("old.md", "Precious.\n")
        user = write("user.md", "[[old]]\n")
        status = python(VICTIM, folder, step, "vault.move('old', 'new')").wait(60)
        assert (folder / f"{user.read_text().strip('[]' + chr(10))}.md").read_text() == "Precious.\n"
        if status == 0:
            break
    assert status == 0 and step > 4


@posix_only
def test_a_file_that_does_not_fit_is_reported_and_changes_nothing(vault, git):
    vault.remember("Small.", title="A")
    limited = (
        "import resource, sys; from memtool.cli import main; "
        "resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000)); sys.exit(main())"
    )
    for command in (["update", "a", "-"], ["remember", "--title", "B"]):
        arguments = [sys.executable, "-c", limited, "--vault", vault.path, *command]
        done = subprocess.run(arguments, input="word " * 10_000, capture_output=True, text=True, check=False)
        assert done.returncode == 1
        assert ".md: File too large; nothing was changed" in done.stderr
    assert vault.show("a").body == "Small.\n"
    assert git("status", "--porcelain", "--ignored") == ""


def test_a_disk_that_fills_between_two_files_leaves_both_as_they_were(vault, git, monkeypatch):
    vault.remember("Old.")
    real, calls = os.fsync, []

    def filling(descriptor):
        if len(list(vault.path.glob(".*-tmp"))) > 1:
            calls.append(descriptor)
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        real(descriptor)

    monkeypatch.setattr(os, "fsync", filling)
    with pytest.raises(MemtoolError, match="No space left"):
        vault.remember("New.", supersedes="old")
    assert calls
    assert git("status", "--porcelain", "--ignored") == ""
