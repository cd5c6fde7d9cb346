"""The starter notes teach the user, and take neither an agent's attention nor a place in review."""

from memtool import Vault


def test_the_starter_notes_are_found_but_not_briefed(folder):
    vault = Vault.init(folder, starter=True)
    assert vault.recall("what is worth saving")[0].id == "writing/what-is-worth-saving"
    assert not vault.review()
    vault.remember("Oleo means margarine.", title="Oleo")
    briefed = [line for line in vault.context().text.splitlines() if line.startswith("[")]
    assert [line.split()[0] for line in briefed] == ["[oleo]"]


def test_the_examples_freeze_has_expired_as_it_says(folder):
    vault = Vault.init(folder, starter=True)
    assert "example/release-freeze" not in [hit.id for hit in vault.recall("release freeze")]
    assert vault.recall("release freeze", include="expired")[0].id == "example/release-freeze"
