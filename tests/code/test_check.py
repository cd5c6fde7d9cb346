import os
import textwrap
import time
from itertools import count
from types import SimpleNamespace

import pytest

from memtool import UsageError, Vault
from memtool.code import checker, new_ties
from memtool.code.checker import Checker
from memtool.code.concerns import CLOCK_TICK
from memtool.code.ties import Tie
from memtool.code.tree import Tree
from tests.code.conftest import CHARGE, PAY, Repository


def found(vault, id=()):
    return [f"{place.state} {place}" for note in vault.check(id).notes for place in note.code]


@pytest.fixture
def memory(shop):
    return shop.remember("Charges must be positive", code="src/pay.py:6-11").id


EDITS = {
    "moved down": ("import os\n\n" + PAY, "fresh src/pay.py:8-13"),
    "other line endings": (PAY.replace("\n", "\r\n"), "fresh src/pay.py:6-11"),
    "put in a class": (
        PAY.replace(CHARGE, "class Till:\n" + textwrap.indent(CHARGE, "  ")),
        "fresh src/pay.py:7-12",
    ),
    "wrapped": (
        PAY.replace("(card, amount, timeout=TIMEOUT)", "(\n card,\n amount, timeout=TIMEOUT,\n)"),
        "fresh src/pay.py:6-14",
    ),
    "a neighbour edited": (PAY.replace("True", "False"), "fresh src/pay.py:6-11"),
    "edited": (PAY.replace("<= 0", "< 0"), "changed src/pay.py:6-11"),
    "renamed": (PAY.replace("def charge", "def take"), "changed src/pay.py:6-11"),
    "grown at its end": (PAY.replace(".number\n", ".number\n    log()\n"), "changed src/pay.py:6-12"),
    "decorated": (PAY.replace("def charge", "@retry\ndef charge"), "changed src/pay.py:6-12"),
    "a line put in the block above": (
        PAY.replace("    receipt =", "        receipt ="),
        "changed src/pay.py:6-11",
    ),
    "rewritten": (PAY.replace(CHARGE, "take = bank.take\n"), "changed src/pay.py:6"),
    "deleted": (PAY.replace(CHARGE, ""), "gone src/pay.py:6-11"),
    "commented out": (PAY.replace(CHARGE, textwrap.indent(CHARGE, "# ")), "gone src/pay.py:6-11"),
}


def test_each_edit_gives_its_state_and_a_revert_heals_it(shop, repo, memory):
    for name, (text, expected) in EDITS.items():
        repo.write("src/pay.py", text)
        assert found(shop) == [expected], name
        repo.write("src/pay.py", PAY)
        assert found(shop) == ["fresh src/pay.py:6-11"], name


def test_code_is_followed_into_another_file_even_after_it_was_missed(shop, repo, memory):
    repo.write("src/pay.py", PAY.replace(CHARGE, ""))
    repo.commit()
    assert found(shop) == ["gone src/pay.py:6-11"]
    repo.write("lib/cards.py", "import ledger\n" + CHARGE)
    assert found(shop) == ["fresh lib/cards.py:2-7"]
    repo.write("lib/cards.py", "import ledger\n" + CHARGE.replace("<= 0", "< 0"))
    assert found(shop) == ["changed lib/cards.py:2-7"]


def test_renames_are_followed_before_and_after_they_are_committed(shop, repo):
    shop.remember("All payments", code=["src/pay.py"])
    shop.remember("Charges", code="src/pay.py:6-11")
    shop.remember("Sources", code="src/")
    os.renames(repo.top / "src/pay.py", repo.top / "lib/pay.py")
    assert found(shop) == ["fresh lib/pay.py", "fresh lib/pay.py:6-11", "fresh lib"]
    repo.commit()
    repo.git("mv", "lib/pay.py", "lib/money.py")
    repo.write("lib/money.py", PAY.replace("<= 0", "< 0"))
    expected = ["fresh lib/money.py", "changed lib/money.py:6-11", "fresh lib"]
    assert found(shop) == expected
    repo.commit()
    assert found(shop) == expected
    repo.git("rm", "lib/money.py")
    assert [line.split()[0] for line in found(shop)] == ["gone"] * 3


def test_more_renames_than_one_git_command_is_given_are_followed(repo):
    old = [f"old/m{number}.py" for number in range(450)]
    for path in old:
        repo.write(path, f"NAME = {path!r}\n")
    repo.commit()
    os.rename(repo.top / "old", repo.top / "new")
    expected = {path: path.replace("old", "new") for path in old}
    assert Tree(str(repo.top)).renames(old) == expected
    repo.commit()
    assert Tree(str(repo.top)).renames(old) == expected


def test_a_copy_that_was_there_already_does_not_stand_in(shop, repo):
    method = "    def close(self):\n        self.file.close(now=True)\n"
    text = f"class Reader:\n{method}\nclass Writer:\n{method}"
    repo.write("io.py", text)
    repo.write("old/pay.py", PAY)
    shop.remember("Closing", code=["io.py:6-7", "src/pay.py:6-11"])
    repo.write("io.py", text.replace("True", "False", 1))
    assert found(shop)[0] == "fresh io.py:6-7"
    repo.write("io.py", text.removesuffix("True)\n") + "False)\n")
    repo.write("src/pay.py", PAY.replace(CHARGE, ""))
    assert found(shop) == ["changed io.py:6-7", "gone src/pay.py:6-11"]


def test_a_constant_with_a_new_value_is_changed(shop, repo):
    shop.remember("The bank is slow", code="src/pay.py:3")
    for value in ("60", "30 * 2"):
        repo.write("src/pay.py", PAY.replace("= 30", f"= {value}"))
        assert found(shop) == ["changed src/pay.py:3"]


def test_a_tie_to_uncommitted_code_survives_a_squash_and_holds_in_a_clone(shop, repo, git, tmp_path):
    repo.write("src/pay.py", PAY.replace("<= 0", "<= 1"))
    saved = shop.remember("The least charge", code="src/pay.py:6-11")
    assert "ledger" not in (shop.path / saved.path).read_text()
    repo.write("src/pay.py", "# Payments\n" + PAY.replace("<= 0", "<= 1"))
    repo.commit("--amend")
    git("clone", "-q", repo.top, tmp_path / "other")
    clone = Vault(shop.path, cwd=tmp_path / "other" / "src")
    assert found(clone) == ["fresh src/pay.py:7-12"]
    (tmp_path / "other/src/pay.py").write_text(PAY)
    assert "-    if amount <= 1:\n+    if amount <= 0:" in clone.check().notes[0].code[0].diff


def test_without_its_checkout_a_memory_is_unknown(shop, memory, tmp_path, git):
    shop.remember("A general one", code="src/pay.py:3", global_=True)
    other = Repository(tmp_path / "blog", git)
    other.write("src/pay.py", "TIMEOUT = 1\n")
    assert {line.split()[0] for line in found(shop)} == {"fresh"}
    for cwd in (None, tmp_path, other.top, shop.path):
        assert [note.state for note in Vault(shop.path, cwd=cwd).check().notes] == ["unknown"] * 2


@pytest.mark.parametrize(
    "code",
    [
        "nothing.py",
        "../secret",
        "link",
        ".git/config",
        "src/pay.py:0",
        "src/pay.py:9-3",
        "src/pay.py:5-99",
        "src/pay.py:4-5",
        "src:1",
    ],
)
def test_bad_ties_are_refused(shop, repo, tmp_path, code):
    (tmp_path / "secret").write_text("hidden\n")
    (repo.top / "link").symlink_to(tmp_path / "secret")
    with pytest.raises(UsageError):
        shop.remember("Anything", code=code)
    assert not shop.list()


def test_a_vault_cannot_point_outside_the_repository(shop, repo, memory, tmp_path, write):
    (tmp_path / "secret.py").write_text(PAY)
    (repo.top / "up").symlink_to(tmp_path)
    os.mkfifo(repo.top / "pipe.py")
    lines = shop.show(memory).fields["code"][0].removeprefix("src/pay.py")
    paths = [
        "../secret.py",
        tmp_path / "secret.py",
        "up/secret.py",
        ".git/config",
        "pipe.py",
        "a\\0b",
        "a\\nb",
    ]
    entries = ", ".join(f'"{path}{lines}"' for path in paths)
    write("projects/shop/odd.md", f"---\ncode: [{entries}]\n---\nOdd\n")
    assert [place.state for place in shop.check("odd").notes[0].code] == ["unknown"] * len(paths)
    write("projects/shop/odd.md", '---\ncode: ["--output=made", ":(top)*", "$(touch made)"]\n---\nOdd\n')
    assert [place.state for place in shop.check("odd").notes[0].code] == ["gone"] * 3
    assert not (repo.top / "made").exists()


def test_a_file_that_the_text_names_is_tied(shop, repo):
    repo.write(".gitignore", ".env\n")
    for path in (".env", "a/util.py", "b/util.py", "Makefile", "test", "secret.py"):
        repo.write(path, "x\n")
    text = "We test pay.py:6-11 with the Makefile, not util.py, .env or gone.py. %%secret.py%%"
    id = shop.remember(text).id
    assert found(shop) == ["fresh src/pay.py:6-11", "fresh Makefile"]
    shop.update(id, unset="code")
    shop.update(id, append="See `a/util.py`.")
    shop.remember("Every project has a Makefile", global_=True)
    assert found(shop) == ["fresh a/util.py"]


def test_no_hash_of_an_ignored_file_enters_the_vault(shop, repo, folder):
    repo.write(".gitignore", ".env\nlocal/\n")
    for path in (".env", "local/keys/pin.txt"):
        repo.write(path, "PIN=4821\n")
        with pytest.raises(UsageError, match="git ignores"):
            shop.remember("The PIN is set here", code=f"{path}:1")
        typed = shop.remember("The PIN is set there", fields={"code": [f"{path}:1"]})
        assert "@" not in (folder / typed.path).read_text()
    assert shop.check(shop.remember("Settings", code=".env").id).notes[0].state == "fresh"


def test_confirming_ties_anew_and_checking_writes_nothing(shop, repo, memory, git):
    shop.update(memory, code="src/pay.py:14-16")
    repo.write(
        "src/pay.py", PAY.partition("\n\ndef refund")[0].replace("    return", "    log()\n    return")
    )
    head, index = git("rev-parse", "HEAD"), (repo.top / ".git/index").read_bytes()
    assert found(shop) == ["changed src/pay.py:6-12", "gone src/pay.py:14-16"]
    assert (git("status", "--porcelain"), git("rev-parse", "HEAD")) == ("", head)
    assert (repo.top / ".git/index").read_bytes() == index
    assert [str(place) for place in shop.confirm(memory).dropped] == ["src/pay.py:14-16"]
    assert found(shop) == ["fresh src/pay.py:6-12"]
    shop.undo()
    assert shop.check().notes[0].state == "gone"


def test_lines_typed_by_hand_are_unknown_until_confirmed(shop, repo, memory, write):
    write("projects/shop/typed.md", "---\ncode:\n  - src/pay.py:3\n  - src/pay.py\n---\nTyped\n")
    write("library.md", "---\ncode: src/pay.py\n---\nNot a memory\n")
    assert found(shop, "typed") == ["unknown src/pay.py:3", "fresh src/pay.py"]
    shop.confirm("typed")
    assert [note.state for note in shop.check().notes] == ["fresh"] * 2


def test_the_command_shows_the_diff_and_is_strict_on_request(cli, repo, memory):
    repo.write("src/pay.py", PAY.replace("<= 0", "< 0"))
    assert "+    if amount < 0:" in cli("check", cwd=repo.top).stdout
    note = cli("check", "--strict", "--json", cwd=repo.top, code=1).data["notes"][0]
    assert (note["id"], note["state"], note["code"][0]["start"]) == (memory, "changed", 6)
    assert "tied to src/pay.py:6-11" in cli("check", "--confirm", memory, cwd=repo.top).stdout
    cli("check", "--strict", cwd=repo.top)


def test_a_stored_tie_keeps_its_meaning(shop, repo, memory, write):
    """If this fails, the tokens or hashes have changed, and every tie that users have stored would alarm."""
    tie = "src/pay.py:6-11 @a5df440d47.110030.d7e36f83bb678ed7.2fa43c21a8012814502fa43c2deb0e2745f0"
    write("projects/shop/old.md", f"---\ncode: {tie}\n---\nOld\n")
    repo.write("src/pay.py", "\n" + PAY)
    assert found(shop, "old") == ["fresh src/pay.py:7-12"]


@pytest.mark.parametrize("home", ["old.py", "new.py", "empty/new.py", "a/b/new.py"])
def test_lost_code_is_found_wherever_it_turns_up_and_git_is_spared(repo, home, tmp_path, monkeypatch):
    def check():
        time.sleep(2 * CLOCK_TICK / 1e9)
        return [f"{place.state} {place}" for place in Checker(str(repo.top), tmp_path / "cache").check(ties)]

    ties = new_ties.make(Tree(str(repo.top)), [Tie("src/pay.py", 6, 11)])
    repo.write("src/pay.py", PAY.replace(CHARGE, ""))
    repo.write("old.py", "")
    repo.commit()
    (repo.top / "empty").mkdir()
    assert check() == ["gone src/pay.py:6-11"]
    with monkeypatch.context() as patch:
        patch.setattr(Tree, "_git", None)
        for path in ("old.py", "src/pay.py"):
            repo.write(path, (repo.top / path).read_text() + "# edited\n")
            assert check() == ["gone src/pay.py:6-11"]
    repo.write(home, CHARGE)
    assert check() == [f"fresh {home}:1-6"]


def test_a_search_that_runs_out_of_time_is_no_alarm_and_is_resumed(repo, tmp_path, monkeypatch):
    ties = new_ties.make(Tree(str(repo.top)), [Tie("src/pay.py", 6, 11), Tie("src/pay.py", 14, 16)])
    for path, text in {"cards.py": CHARGE, "a.py": "", "b.py": "", "src/pay.py": "import ledger\n"}.items():
        repo.write(path, text)
        time.sleep(2 * CLOCK_TICK / 1e9)
    monkeypatch.setattr(checker, "time", SimpleNamespace(time_ns=time.time_ns, monotonic=count().__next__))
    rounds = [Checker(str(repo.top), tmp_path / "cache", seconds=2).check(ties) for _ in range(2)]
    assert [[place.state for place in each] for each in rounds] == [["unknown"] * 2, ["fresh", "gone"]]
