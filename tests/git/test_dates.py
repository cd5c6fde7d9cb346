"""A note with no date of its own has the same one on every machine."""

import os
from datetime import UTC, datetime

from memtool import Vault
from memtool.git.repository import Repository


def years(vault):
    return {note.id: note.changed.year for note in Vault(vault.path).workspace.snapshot().notes()}


def test_dates_come_from_history_and_survive_adoption_moves_and_cloning(
    folder, write, git, tmp_path, monkeypatch
):
    git("init")
    write("old.md", "Old. [[loose]]\n")
    write("edited.md", "First.\n")
    git("add", ".")
    git("commit", "-m", "Add", "--date=2015-06-01T12:00:00Z")
    write("edited.md", "Second.\n")
    git("commit", "-am", "Edit", "--date=2017-06-01T12:00:00Z")
    os.utime(
        write("loose.md", "Never committed.\n"),
        (moment := datetime(2019, 6, 1, tzinfo=UTC).timestamp(), moment),
    )
    vault = Vault.init(folder)
    assert years(vault) == {"old": 2015, "edited": 2017, "loose": 2019}

    git("add", ".")
    git("commit", "-m", "Add the rest")
    vault.move("loose", "a/moved")
    expected = {"old": 2015, "edited": 2017, "a/moved": 2019}
    assert years(vault) == years(Vault.init(tmp_path / "second", source=str(folder))) == expected

    write("edited.md", "Third.\n")
    assert years(vault)["edited"] == datetime.now().year
    git("commit", "-am", "Edit", "--date=2021-06-01T12:00:00Z")
    assert years(vault) == expected | {"edited": 2021}

    write("old.md", "An edit that is not committed.\n")
    monkeypatch.setattr(Repository, "attempt", None)  # reading runs no git until the next commit
    assert years(vault)["edited"] == 2021
