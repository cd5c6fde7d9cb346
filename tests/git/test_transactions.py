"""A command is whole or absent, says what git lacks of it, and is what `undo` reverses."""

import io
import json
import os
import subprocess
import sys
from datetime import datetime, timedelta

import pytest

from benchmarks.histories import killed_at
from memtool import Vault, write
from memtool.errors import ConflictError, MemtoolError
from memtool.git import commands
from memtool.operations.undo import AmbiguousUndoError
from tests.conftest import MEMTOOL

pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs fork, shell hooks or a pty")
AGENT = "agent:codex"


@pytest.fixture
def linked(a):
    """`t` and three notes that link to it."""
    a.save("t.md", "Target.\n")
    for name in "xyz":
        a.save(f"{name}.md", "See [[t]].\n\nMiddle.\n\nEnd.\n")
    a.vault.commit_edits()
    return a


def kill_at_rename(clone, action, number):
    """Run an action in a process that dies just before it renames a note into place for the nth time."""
    if (child := os.fork()) == 0:
        real, renamed = os.replace, []

        def replace(source, target):
            renamed.extend([target] if str(target).endswith(".md") else [])
            return os._exit(9) if len(renamed) == number else real(source, target)

        os.replace = replace
        try:
            action(clone.vault)
        finally:
            os._exit(0)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 9


def move(vault):
    vault.move("t", "u")


@posix
def test_a_write_killed_at_any_step_is_whole_or_absent_and_undo_never_takes_the_command_before(a):
    a.write("old.md", "old\n")
    a.write("edited.md", "before\n")
    before = a.tree()
    planned = [
        write.Change("sub/new.md", None, b"new\n"),
        write.Change("edited.md", b"before\n", b"after\n"),
        write.Change("old.md", b"old\n", None),
    ]
    whole = {**before, "sub/new.md": b"new\n", "edited.md": b"after\n"}
    del whole["old.md"]
    step, outcomes = 2, set()  # the first step saves the plan
    while killed_at(step, lambda: write.save(a.ws, planned, operation="test", message="Test")):
        a.open()
        assert a.tree() in (before, whole)
        outcomes.add(a.tree() == whole)
        if a.tree() == whole:
            assert a.git("status", "--short") == ""
            a.vault.undo()
        elif step > 3:
            with pytest.raises(MemtoolError, match="interrupted, and changed nothing"):
                a.vault.undo()
        assert a.tree() == before
        step += 2
    assert outcomes == {True, False}


@posix
@pytest.mark.parametrize("command", ["doctor", "recall Target"])
def test_a_reading_command_finishes_a_killed_move(linked, command):
    kill_at_rename(linked, move, 3)
    assert {"t.md", "u.md"} <= linked.tree().keys()
    arguments = [MEMTOOL, *command.split(), "--vault", linked.root]
    done = subprocess.run(arguments, capture_output=True, text=True, check=False)
    assert command == "doctor" or "an interrupted `move` was finished" in done.stderr
    assert [name for name in "xyz" if "[[u]]" in linked.read(f"{name}.md")] == list("xyz")
    assert linked.git("status", "--short", "--ignored") == ""
    assert linked.vault.history(limit=1)[0].operation == "move"


@posix
def test_a_killed_import_is_finished_as_one_commit_and_is_not_repeated(a):
    export = json.dumps({"results": [{"memory": f"Shelf {n} holds jars"} for n in range(70)]}).encode()
    kill_at_rename(a, lambda vault: vault.import_notes(io.BytesIO(export), format="mem0"), 30)
    a.vault.reload()
    assert len(list(a.root.rglob("*.md"))) == 70
    assert a.git("status", "--short", "--ignored") == ""
    a.vault.import_notes(io.BytesIO(export), format="mem0")
    assert len(list(a.root.rglob("*.md"))) == 70


@posix
@pytest.mark.parametrize(("edited", "finished"), [("x", True), ("z", False), ("t", False), ("xz", True)])
def test_what_an_editor_saves_after_the_kill_is_kept(linked, edited, finished):
    kill_at_rename(linked, move, 3)
    assert "[[u]]" in linked.read("x.md") and "[[t]]" in linked.read("z.md")
    for name in edited:
        linked.save(f"{name}.md", linked.read(f"{name}.md") + "Typed later.\n")
    linked.open()
    there, gone = ("u", "t") if finished else ("t", "u")
    assert {path for path in linked.tree() if path[0] != "." or "tmp" in path} == {
        *(f"{name}.md" for name in (there, *"xyz")),
        "memtool.toml",
    }
    assert not any(f"[[{gone}]]" in linked.read(f"{name}.md") for name in "xyz")
    if finished:
        linked.vault.undo()
        assert "[[t]]" in linked.read("x.md")
    assert all(linked.read(f"{name}.md").endswith("Typed later.\n") for name in edited)


@posix
def test_a_killed_undo_that_is_run_again_does_not_undo_twice(linked):
    linked.write("keep.md", "Keep.\n")
    move(linked.vault)
    kill_at_rename(linked, lambda vault: vault.undo(), 2)
    with pytest.raises(MemtoolError, match="interrupted undo has been finished"):
        linked.vault.undo()
    assert {"keep.md", "t.md"} <= linked.tree().keys()
    assert linked.vault.undo().paths == ("keep.md",)


def test_a_reader_leaves_a_living_writer_alone(a):
    (a.ws.state / "unfinished").mkdir()
    with write.files.locked(a.ws.state / "write.lock", 0):
        a.open()
        assert (a.ws.state / "unfinished").exists()
    a.open()
    assert not (a.ws.state / "unfinished").exists()


@pytest.mark.parametrize("why", ["excluded", "held", "locked", "no repository", "batched"])
def test_undo_reverses_a_command_that_is_in_no_commit(machine, token, why):
    a = machine("a", prepare=why != "no repository")
    a.write("keep.md", "Keep.\n")
    first = f"{token}\n" if why == "held" else "First.\n"
    a.save("diary.md", first)
    if why == "excluded":
        a.save(".git/info/exclude", "diary.md\n")
    if why == "locked":
        a.save(".git/index.lock", "")
        os.utime(a.root / ".git/index.lock", (0, 0))
    assert a.write("diary.md", first + "Second.\n", commit=why != "batched").commit is None
    assert why == "batched" or "not committed" in a.notices
    assert a.vault.undo().paths == ("diary.md",)
    assert (a.read("keep.md"), a.read("diary.md")) == ("Keep.\n", first)
    (a.root / ".git/index.lock").unlink(missing_ok=True)
    a.vault.commit_edits()
    assert a.vault.undo().paths == ("keep.md",)
    assert a.read("diary.md") == first


def test_undo_does_not_bring_back_a_namesake_that_was_deleted_by_hand(a):
    a.write("plan.md", "Old.\n")
    (a.root / "plan.md").unlink()
    a.write("plan.md", "New.\n")
    a.vault.undo()
    assert "plan.md" not in a.tree()


def test_a_note_that_recall_could_not_find_is_refused(a):
    a.save(".gitignore", "private/\n")
    with pytest.raises(MemtoolError, match="recall could not find"):
        a.vault.remember("Diary", scope="private")
    assert not (a.root / "private").exists()


def test_without_git_undo_merges_refuses_redoes_and_ends_at_the_oldest_command_kept(machine, monkeypatch):
    monkeypatch.setattr(commands, "_KEPT", 4)
    a = machine("a", prepare=False)
    a.write("first.md", "1\n")
    a.write("note.md", "one\n\ntwo\n\nthree\n")
    a.write("note.md", "ONE\n\ntwo\n\nthree\n")
    a.save("note.md", "ONE\n\ntwo\n\nTHREE\n")
    a.vault.undo()
    assert a.read("note.md") == "one\n\ntwo\n\nTHREE\n"
    with pytest.raises(ConflictError, match="changed since"):
        a.vault.undo()
    a.vault.undo(max(os.listdir(a.ws.state / "commands")))
    assert a.read("note.md") == "ONE\n\ntwo\n\nTHREE\n"
    with pytest.raises(MemtoolError, match="too old"):
        a.vault.undo(min(os.listdir(a.ws.state / "commands")))


def test_undo_does_not_pass_over_a_command_that_changed_no_file(a):
    commit = a.write("keep.md", "Keep.\n").commit
    write.not_undoable(a.ws, "corrections", "Ignore a correction", "promote it instead")
    with pytest.raises(MemtoolError, match=f"promote it instead.*memtool undo {commit[:8]}"):
        a.vault.undo()


def test_undo_asks_only_where_both_wrote_within_minutes(a):
    mine, theirs = a.write("mine.md", "1\n").commit, a.write("theirs.md", "2\n", actor=AGENT).commit
    with pytest.raises(AmbiguousUndoError, match=rf"(?s)memtool undo {theirs[:8]}.*memtool undo {mine[:8]}"):
        a.vault.undo()
    a.now = datetime.now().astimezone() + timedelta(minutes=20)
    a.write("later.md", "3\n", actor=AGENT)
    assert a.vault.undo().paths == ("later.md",)


def test_an_agent_undoes_only_its_own_commands(a):
    a.write("theirs.md", "1\n", actor=AGENT)
    a.write("other.md", "2\n", actor="agent:gemini")
    mine, agent = a.write("mine.md", "3\n").commit, a.open(AGENT)
    with pytest.raises(MemtoolError, match="only its own") as refusal:
        agent.undo(mine)
    assert "mine.md" not in str(refusal.value)
    assert agent.undo().paths == ("theirs.md",)
    with pytest.raises(MemtoolError, match="no command of this agent's"):
        agent.undo()


@posix
def test_on_a_terminal_undo_asks_which(a):
    a.write("mine.md", "1\n")
    a.write("theirs.md", "2\n", actor=AGENT)
    keyboard, terminal = os.openpty()
    os.write(keyboard, b"2\n")
    arguments = [MEMTOOL, "undo", "--vault", a.root]
    done = subprocess.run(arguments, stdin=terminal, capture_output=True, text=True, check=True)
    os.close(keyboard)
    os.close(terminal)
    assert "Undo which?" in done.stderr
    assert {"mine.md", "theirs.md"} & a.tree().keys() == {"theirs.md"}


@pytest.mark.parametrize(
    ("stop", "leave"),
    [
        ("rebase side", "rebase --abort"),
        ("merge side", "merge --abort"),
        ("cherry-pick side", "cherry-pick --abort"),
        ("bisect start main main~2", "bisect reset"),
        ("switch --detach main~1", "switch main"),
    ],
)
def test_amid_a_git_operation_a_write_is_refused_or_outlives_it(a, stop, leave):
    a.write("one.md", "One.\n")
    a.write("list.csv", "base\n")
    a.git("switch", "-c", "side")
    a.write("list.csv", "side\n")
    a.git("switch", "main")
    a.write("list.csv", "main\n")
    a.git(*stop.split(), check=False)
    with pytest.raises(MemtoolError, match="nothing was changed"):
        a.vault.update("one", append="X")
    assert a.write("new.md", "New.\n").commit is None
    a.git(*leave.split())
    a.vault.commit_edits()
    assert (a.read("one.md"), a.git("show", "main:new.md")) == ("One.\n", "New.\n")


def test_a_split_index_without_checksums_still_commits(a):
    a.git("config", "core.splitIndex", "true")
    a.git("config", "feature.manyFiles", "true")
    assert a.write("one.md", "1\n").commit and a.write("two.md", "2\n").commit
    assert {"one.md", "two.md", "memtool.toml"} <= a.tracked()
    assert a.git("status", "--short") == ""


@posix
def test_a_commit_that_leaves_the_file_out_is_a_failure(a):
    a.hook("pre-commit", "git read-tree HEAD")
    done = subprocess.run(
        [MEMTOOL, "remember", "One", "--vault", a.root], capture_output=True, text=True, check=False
    )
    assert (done.returncode, done.stdout) == (1, "")
    assert "one.md is saved, but not committed: git refused the commit: it left out one.md" in done.stderr
    assert "left out one.md" in Vault(a.root).commit_edits().blocked


@posix
def test_no_commit_is_made_from_an_index_that_has_lost_other_files(a):
    a.hook("post-index-change", '[ "$INNER" ] || INNER=1 git update-index --force-remove memtool.toml')
    with pytest.raises(MemtoolError, match=r"its index has lost memtool\.toml"):
        a.write("one.md", "1\n")
    (a.root / ".git/hooks/post-index-change").unlink()
    a.vault.commit_edits()
    assert {"one.md", "memtool.toml"} <= a.tracked()
