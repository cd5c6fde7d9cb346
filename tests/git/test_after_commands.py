"""Going back after the commands that people really ran."""

import pytest

from memtool import UsageError, Vault


def test_consolidate_is_undone_also_after_a_sync_shared_newer_counts(vault, git, tmp_path):
    git("init", "--bare", tmp_path / "remote.git")
    vault.remember("The oven runs hot", confidence=0.8)
    vault.remember("The oven runs hot.", confidence=0.7)
    vault.recall("oven")
    assert vault.consolidate().merged
    vault.recall("oven")
    vault.sync(str(tmp_path / "remote.git"))
    assert vault.undo().paths and len(vault.recall("oven")) == 2
    assert len(list(vault.path.glob(".memtool/usage/*"))) == 1


@pytest.mark.parametrize("first", ["", "kitchen"])
def test_a_moved_and_deleted_note_is_restored_where_it_last_was(vault, first):
    vault.remember("The kettle leaks.", title="Kettle", scope=first)
    vault.move("kettle", "home/")
    vault.forget("kettle", delete=True)
    assert vault.restore("kettle", dry_run=True).dry_run
    assert vault.restore("kettle").paths == ("home/kettle.md",)


def test_naming_one_entry_does_not_roll_back_its_journal(vault):
    first, second = vault.jot("First"), vault.jot("Second")
    with pytest.raises(UsageError, match="one entry"):
        vault.restore(first.id)
    assert "Second" in vault.show(second.id).body


def test_init_without_git_says_that_git_is_missing(folder, notices, monkeypatch):
    monkeypatch.setenv("PATH", "")
    vault = Vault.init(folder, reporter=notices)
    assert "git is not installed" in notices.lines[0]
    assert "git is not installed" in vault.backup_state().summary
