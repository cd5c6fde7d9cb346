import os
import time

from memtool.code import concerns
from memtool.code.concerns import CLOCK_TICK, may_concern
from memtool.learning.file_reminders import file_reminders
from tests.code.conftest import CHARGE, PAY


def given(vault, repo, path, seen=()):
    """As the hook does it: the quick test, and only then the vault."""
    time.sleep(2 * CLOCK_TICK / 1e9)  # times that are more recent are not trusted
    file = str(repo.top / path)
    if not may_concern(str(vault.path), file):
        return None
    return file_reminders(vault.workspace, [file], seen=seen)


def test_a_memory_comes_once_with_its_file_and_follows_its_code(shop, repo):
    id = shop.remember("Charges must be positive", code="src/pay.py:6-11").id
    shop.remember("Nobody may know", code="src/pay.py", fields={"private": True})
    first = given(shop, repo, "src/pay.py")
    assert first.ids == (id,)
    assert not given(shop, repo, "src/pay.py", first.marks).text
    assert given(shop, repo, "src/other.py") is None
    repo.write("src/pay.py", PAY.replace(CHARGE, ""))
    assert "code gone: src/pay.py" in given(shop, repo, "src/pay.py").text
    repo.write("src/cards.py", "import os\n")
    assert given(shop, repo, "src/cards.py") is None
    repo.write("src/cards.py", CHARGE)
    assert given(shop, repo, "src/cards.py").ids == (id,)
    os.rename(repo.top / "src/cards.py", repo.top / "src/till.py")
    assert given(shop, repo, "src/till.py").ids == (id,)


def test_the_quick_test_sees_a_note_that_is_edited_by_hand(shop, repo, write):
    path = shop.remember("Payments go through the ledger").path
    assert not given(shop, repo, "src/pay.py").text
    shop.jot("Wrote some code today")
    assert given(shop, repo, "src/pay.py") is None
    write(path, "---\ncode: src\n---\nPayments go through the ledger\n")
    assert "through the ledger" in given(shop, repo, "src/pay.py").text


def test_a_rule_with_paths_comes_only_with_such_a_file(shop, repo):
    rule = shop.remember(
        "Never edit an applied migration", type="rule", fields={"paths": ["db/**/*.{sql,ddl}"]}
    )
    assert not given(shop, repo, "db/old/1.sql").text
    shop.approve_rule(rule.id)
    assert "applied migration" in given(shop, repo, "db/old/1.ddl").text
    assert given(shop, repo, "src/pay.py") is None
    assert "applied" not in shop.context().text + shop.reminders("Edit an applied migration").text
    assert [hit.id for hit in shop.list(code="db/2.sql")] == [rule.id]


def test_a_doubtful_memory_is_marked_and_ranked_lower(shop, repo, cli):
    charge = shop.remember("Ledger calls", code="src/pay.py:6-11").id
    refund = shop.remember("Ledger calls are logged by the night shift in Oslo", code="src/pay.py:14-16").id
    assert [hit.id for hit in shop.recall("ledger calls")] == [charge, refund]
    repo.write("src/pay.py", PAY.replace("<= 0", "< 0"))
    assert [hit.id for hit in shop.recall("ledger calls")] == [refund, charge]
    assert "code changed: src/pay.py" in shop.context().text
    assert "code changed: src/pay.py:6-11" in cli("show", charge, cwd=repo.top).stdout
    assert [hit.id for hit in shop.list(code="src/pay.py:15")] == [refund]
    assert (len(shop.list(code="src")), len(shop.list(code="src/other.py"))) == (2, 0)


def test_stale_memories_are_counted_with_what_awaits_review(shop, repo):
    shop.remember("Charges must be positive", code="src/pay.py:6-11")
    shop.remember("Nobody may know", code="src/pay.py:6-11", fields={"private": True})
    assert shop.review_counts().total == 0
    repo.write("src/pay.py", PAY.replace("<= 0", "< 0"))
    assert shop.review_counts().total == shop.review_counts().stale == len(shop.review("stale")) == 2
    assert "`memtool review`: 1 stale note." in shop.context().text


def test_a_large_vault_is_looked_at_in_full_only_when_something_tells_of_a_change(
    shop, repo, write, monkeypatch
):
    monkeypatch.setattr(concerns, "_MOST_WATCHED", 0)  # as if the notes below were all among the oldest
    path = shop.remember("Payments go through the ledger").path
    told = {
        "a recall": lambda: shop.recall("anything"),
        "an agent's edit": lambda: may_concern(str(shop.path), str(shop.path / path)),
        "another write": lambda: shop.jot("Wrote some code today"),
        "a minute": lambda: monkeypatch.setattr(concerns, "_TRUSTED", 0),
    }
    for number, (name, tell) in enumerate(told.items()):
        repo.write(file := f"src/{number}.py", "")
        assert not any(found and found.text for found in (given(shop, repo, file) for _ in range(2)))
        with monkeypatch.context() as patch:
            patch.setattr(concerns, "_note_times", None)
            assert given(shop, repo, file) is None
        write(path, f"---\ncode: {file}\n---\nPayments go through the ledger\n")
        tell()
        assert "through the ledger" in given(shop, repo, file).text, name


def test_code_that_moves_into_a_file_is_noticed_among_many_tied_files(shop, repo, monkeypatch):
    monkeypatch.setattr(concerns, "_MOST_WATCHED", 0)
    id = shop.remember("Charges must be positive", code="src/pay.py:6-11").id
    assert not given(shop, repo, "src/other.py").text
    os.rename(repo.top / "src", repo.top / "lib")
    assert given(shop, repo, "lib/pay.py").ids == (id,)


def test_a_memory_comes_once_the_file_that_hid_it_is_deleted(shop, repo, write):
    path = shop.remember("Payments go through the ledger", code="src/pay.py").path
    write(rules := f"{os.path.dirname(path)}/.gitignore", "*.md\n")
    assert not any(found and found.text for found in (given(shop, repo, "src/pay.py") for _ in range(3)))
    (shop.path / rules).unlink()
    assert "through the ledger" in given(shop, repo, "src/pay.py").text
