"""The watcher and a team's vault."""

import sys

import pytest


@pytest.mark.skipif(sys.platform == "win32", reason="the watcher answers on a Unix socket")
def test_its_answers_follow_a_team_that_is_joined_and_edited_later(vault, home, start, cli):
    watcher = start()
    (home / "acme.git").mkdir()
    clone = vault.team_join(str(home / "acme.git")).folder
    for word in ("hourly", "daily", "weekly"):
        (clone / "ferry.md").write_text(f"Ferries run {word}.\n")
        assert word in cli("recall", "ferries").stdout
    vault.team_leave("acme", force=True)
    assert not cli("recall", "ferries").stdout
    assert watcher.count("answers") == 4
