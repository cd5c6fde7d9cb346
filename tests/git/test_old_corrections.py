"""Corrections that 0.1.0 wrote into the vault and had not pushed when it was upgraded."""

import json
import os
import sys

import pytest

NAME = "no-use-password-swordfish42-33f8"
CORRECTION, RULE = f"projects/shop/corrections/{NAME}.md", "projects/shop/rules/use-swordfish42.md"
RECORD = ".memtool/projects/shop-8501ff0a82.json"


def as_left_by_the_first_release(clone, *, queued):
    header = "title: No, use password swordfish42\ntype: correction\nlifecycle: pending\ntrigger: user\n"
    clone.save(CORRECTION, f"---\n{header}session: s1\n---\nNo, use password swordfish42\n")
    clone.save(RULE, f'---\ntype: rule\nlifecycle: pending\nbased_on: ["[[{NAME}]]"]\n---\nUse swordfish42\n')
    clone.save(RECORD, "{}")
    intent = {"operation": "correction", "message": f"Record the correction {NAME}", "actor": "agent:claude"}
    intent |= {"time": "2026-03-01T09:00:00+00:00", "automatic": True, "undoes": ""}
    entry = {"paths": [RECORD, CORRECTION], "intent": intent, "batched": True, "allow_secrets": False}
    if queued:
        (clone.ws.state / "pending.json").write_text(json.dumps([entry]))


@pytest.mark.parametrize("queued", [True, False])
def test_they_stay_out_of_git_until_the_user_decides(a, remote, queued):
    as_left_by_the_first_release(a, queued=queued)
    a.save("corrections/proofs-2024.md", "---\ntype: correction\n---\nA note of the user's own.\n")
    a.vault.commit_batched()
    assert {held.path for held in a.vault.sync(str(remote)).held} == {CORRECTION, RULE}
    assert {RECORD, "corrections/proofs-2024.md"} <= a.tracked()
    a.vault.reject_rule(RULE)
    a.vault.update(CORRECTION, append="Said in haste.")
    a.vault.sync()
    assert "swordfish" not in a.git("log", "--all", "--patch")
    a.vault.forget([CORRECTION, RULE], delete=True)
    assert not a.vault.sync().held
    assert "swordfish" not in a.git("log", "--all", "--patch")


def test_approving_the_rule_commits_it(a):
    as_left_by_the_first_release(a, queued=True)
    a.vault.approve_rule(RULE)
    assert RULE in a.tracked()
    assert CORRECTION not in a.tracked()


def commit_as_the_first_release(clone, operation, message, trailers=""):
    clone.git("add", "--all")
    block = f"Memtool-Operation: {operation}\nMemtool-Actor: person\nMemtool-Machine: old\n{trailers}"
    clone.git("commit", "--message", f"{message}\n\n{block}")
    return clone.git("rev-parse", "HEAD").strip()


def commit_overheard(clone):
    as_left_by_the_first_release(clone, queued=False)
    counts = {"id": CORRECTION[:-3], "kind": "repeat", "count": 4, "last": "2026-03-01T09:00:00Z"}
    clone.save(".memtool/usage/old.jsonl", json.dumps(counts) + "\n")
    return commit_as_the_first_release(clone, "correction", f"Record the correction {CORRECTION[:-3]}")


def all_at(remote, clone):
    return clone.git(f"--git-dir={remote}", "log", "--all", "--patch", "--cc")


def test_committed_ones_do_not_leave_and_the_rest_of_the_history_does(a, b, remote):
    commit_overheard(a)
    b.save("from-b.md", "B\n")
    b.vault.sync()
    a.git("pull", "--no-edit")
    a.save("tea é.md", "Oolong\n")
    saved = commit_as_the_first_release(a, "remember", "Remember tea")
    (a.root / "tea é.md").unlink()
    commit_as_the_first_release(a, "undo", "Undo: Remember tea", f"Memtool-Undoes: {saved}")
    b.save("later.md", "B again\n")
    b.vault.sync()
    before = a.tree()

    assert {held.path for held in a.vault.sync().held} == {CORRECTION, RULE}
    assert "swordfish" not in all_at(remote, a) and "+Oolong" in all_at(remote, a)
    assert all(a.tree()[path] == data for path, data in before.items() if "usage" not in path)
    assert {RECORD, "from-b.md", "later.md", ".memtool/usage/old.jsonl"} <= a.tracked()
    undo, undone = (event for event in a.vault.history() if "tea" in event.message)
    assert undo.undoes == undone.commit != saved
    kept = a.git("for-each-ref", "--format=%(refname)", "refs/memtool").strip()
    assert kept in a.notices and "swordfish42" in a.git("show", f"{kept}:{CORRECTION}")

    a.vault.forget([RULE], delete=True)  # the two remedies that the message gives
    a.git("add", CORRECTION)
    a.git("commit", "--message", "Keep this one")
    assert not a.vault.sync().held
    assert "+No, use password swordfish42" in all_at(remote, a)
    assert "Use swordfish42" not in all_at(remote, a)


def test_a_first_sync_sends_neither_a_deleted_one_nor_the_draft_of_an_approved_rule(a, remote):
    commit_overheard(a)
    (a.root / CORRECTION).unlink()
    a.save(RULE, "---\ntype: rule\napproved: 0123\n---\nAsk for the password\n")
    commit_as_the_first_release(a, "edit", f"Delete {CORRECTION[:-3]}")
    assert not a.vault.sync(str(remote)).held
    assert "+Ask for the password" in all_at(remote, a)
    assert NAME not in all_at(remote, a) and "Use swordfish42" not in all_at(remote, a)


def test_those_that_the_remote_has_are_left_alone(a, b):
    commit_overheard(a)
    a.git("push")
    a.save(CORRECTION, a.read(CORRECTION) + "More.\n")
    head = commit_as_the_first_release(a, "edit", "Edit it")
    assert not a.vault.sync().held
    assert head in a.git("rev-list", "HEAD")


@pytest.mark.skipif(not hasattr(os, "fork"), reason="it forks")
@pytest.mark.parametrize("command", ["fast-import", "read-tree"])
def test_a_sync_that_is_killed_while_it_takes_them_out_is_finished_by_the_next(a, b, remote, command):
    def die(event, given):
        if event == "subprocess.Popen" and command in given[1]:
            os._exit(9)

    commit_overheard(a)
    if (child := os.fork()) == 0:
        try:
            sys.addaudithook(die)
            a.vault.sync()
        finally:
            os._exit(0)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 9
    held = {each.path: each.kind for each in a.vault.sync().held}
    assert held == {CORRECTION: "overheard", RULE: "overheard"}
    assert "swordfish" not in all_at(remote, a)
