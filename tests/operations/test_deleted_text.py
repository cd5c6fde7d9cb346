"""A deleted note's text is kept from agents, whatever happens at its path later."""

import pytest

from memtool import Vault
from memtool.errors import MemtoolError


@pytest.fixture
def vault(tmp_path):
    return Vault(Vault.init(tmp_path / "memories").path)


@pytest.fixture
def agent(vault):
    return Vault(vault.workspace.root, actor="agent:claude")


@pytest.mark.parametrize("way", ["deleted", "moved, then deleted", "moved onto", "deleted by hand"])
def test_a_new_note_at_the_path_does_not_open_the_old_one(vault, agent, way):
    then = vault.remember("Dana earns 90,000", title="Pay").commit
    if way == "deleted by hand":
        (vault.workspace.root / "pay.md").unlink()
    else:
        vault.forget([vault.move("pay", "old").id if way == "moved, then deleted" else "pay"], delete=True)
    since = agent.remember("Wages go out on Fridays", title="Day" if way == "moved onto" else "Pay").commit
    if way == "moved onto":
        since = vault.move("day", "pay").commit
    for attempt in (
        lambda: agent.show("pay", at=then),
        lambda: agent.restore("pay", at=then),
    ):
        with pytest.raises(MemtoolError):
            attempt()
    patches = [agent.diff("pay"), agent.diff("pay", then), agent.diff("pay", then, only=True)]
    assert "90,000" not in repr([patches, agent.history("pay"), agent.recall("Dana", as_of=then)])
    vault.update("pay", text="Wages go out on Mondays")
    assert "Fridays" in agent.show("pay", at=since).body
    assert "90,000" in vault.recall("Dana", as_of=then)[0].text


def test_a_deletion_that_is_undone_hides_nothing(vault, agent):
    then = vault.remember("Dana likes oolong", title="Tea").commit
    vault.update("tea", text="Dana likes sencha")
    vault.forget(["tea"], delete=True)
    vault.undo()
    assert "oolong" in agent.show("tea", at=then).body


def test_a_deletion_that_a_merge_overruled_hides_nothing(vault, agent):
    then = vault.remember("Dana likes oolong", title="Tea").commit
    git = vault.workspace.repository.run
    git("branch", "other")
    vault.update("tea", text="Dana likes sencha")
    git("checkout", "-q", "other")
    vault.forget(["tea"], delete=True)
    git("checkout", "-q", "-")
    git("-c", "user.name=A", "-c", "user.email=a@example.com", "merge", "-s", "ours", "-m", "Merge", "other")
    assert "oolong" in agent.show("tea", at=then).body
