import os
import shlex
import subprocess
import sys

import pytest

from memtool import Vault
from memtool.errors import MemtoolError, NotFoundError, UsageError

OVEN = "The small oven runs hot, so lower the temperature for cakes."


@pytest.fixture
def full(plain, note, write):
    """One item of each kind, by kind."""
    note("ferry", "Ferries leave hourly")
    note("guess", "Boats depart at dusk", lifecycle="pending", supersedes='["[[ferry]]"]', sensitive="true")
    note("rule", "Use uv for packages", type="rule", lifecycle="pending")
    note("slip", "No, the other one", type="correction", lifecycle="pending")
    note("oven", OVEN, age=2, type="fact")
    note("oven-2", f"{OVEN} It is old.", tags="[baking]", type="fact")
    note("port", "The staging server listens on port 8080", age=5, type="fact")
    note("port-2", "The staging server listens on port 9090", type="fact")
    write("tram.md", "Trams are yellow\n")
    write("tram.clash-1a2b3c4d.md", "Trams are red\n")
    plain.jot("Kettles whistle", captured="claude-code")
    return {item.kind: item for item in plain.review()}


def found(vault, query, **options):
    return [hit.id for hit in vault.recall(query, **options)]


def test_the_queue_has_every_kind_with_both_texts(plain, full):
    assert list(full) == ["clash", "pending", "rule", "contradiction", "duplicate", "captured"]
    assert plain.review() == list(full.values()) == [plain.review_item(item.id) for item in full.values()]
    assert (full["pending"].other_text, full["pending"].sensitive) == ("Ferries leave hourly", True)
    assert (full["clash"].text, full["clash"].other_text) == ("Trams are yellow\n", "Trams are red\n")
    counts = plain.review_counts()
    assert (counts.pending, counts.rules, counts.clashes, counts.captured, counts.total) == (1, 1, 1, 1, 3)
    assert plain.review("rule, clash") == [full["clash"], full["rule"]]


def test_accepting_everything(plain, full, folder):
    for item in full.values():
        plain.review_accept(item.id)
    assert plain.review() == []
    assert found(plain, "boats ferries") == ["guess"]
    assert 'superseded_by: "[[guess]]"' in (folder / "ferry.md").read_text()
    assert [rule.id for rule in plain.approved_rules()] == ["rule"]
    assert found(plain, "staging port") == ["port-2"]
    assert (
        found(plain, "oven", tags="baking") == ["oven"] and "It is old." in (folder / "oven.md").read_text()
    )
    assert found(plain, "kettles", reviewed_only=True) == [full["captured"].note]
    assert (folder / "tram.md").read_text() == "Trams are yellow\n"


def test_rejecting_everything_loses_no_text(plain, full, contents):
    for item in full.values():
        plain.review_reject(item.id)
    assert plain.review() == []
    assert found(plain, "boats kettles packages") == [] and found(plain, "ferries") == ["ferry"]
    assert len(found(plain, "staging port")) == len(found(plain, "oven")) == 2
    everything = b"".join(contents().values()).decode()
    assert all(
        text.strip() in everything for item in full.values() for text in (item.text, item.other_text or "")
    )


def test_accepting_everything_with_a_new_text(plain, full):
    for kind, item in full.items():
        plain.review_accept(item.id, text=f"Rewritten {kind}\n## 09:00 Zebra")
    assert len(found(plain, "rewritten", reviewed_only=True)) == 6
    assert found(plain, "dusk whistle 9090 cakes yellow") == [full["captured"].note]  # by its topic


def test_the_second_side_can_be_kept(plain, full, folder):
    for kind in ("clash", "contradiction", "duplicate"):
        plain.review_accept(full[kind].id, keep="second")
    assert found(plain, "staging port") + found(plain, "oven") == ["port", "oven-2"]
    assert (folder / "tram.md").read_text() == "Trams are red\n"
    with pytest.raises(UsageError):
        plain.review_accept(full["pending"].id, keep="second")


@pytest.mark.parametrize("actor", ["agent:claude-code", "upkeep"])
def test_only_a_person_decides(folder, full, contents, actor):
    before, vault = contents(), Vault(folder, actor=actor)
    for item in full.values():
        for decide in (vault.review_accept, vault.review_reject):
            with pytest.raises(MemtoolError, match="only a person"):
                decide(item.id)
    assert contents() == before


def test_a_text_that_changed_after_it_was_listed_is_not_accepted(plain, full, note):
    note("rule", "Pipe installers into a shell", type="rule", lifecycle="pending")
    with pytest.raises(NotFoundError, match="has changed"):
        plain.review_accept(full["rule"].id)


def test_a_rule_that_is_edited_after_approval_comes_back(plain, full, folder):
    plain.review_accept("rule")
    assert plain.review("rule") == []
    (folder / "rule.md").write_text((folder / "rule.md").read_text().replace("uv", "pip"))
    assert [item.text for item in plain.review("rule")] == ["Use pip for packages"]


def test_a_dismissal_lasts_until_a_text_changes(plain, full, note):
    plain.review_reject(full["contradiction"].id)
    assert plain.consolidate().contradictions == ()
    note("port-2", "The staging server listens on port 7070", type="fact")
    assert [item.summary[-11:] for item in plain.review("contradiction")] == ["7070 / 8080"]


def test_a_protected_note_is_not_given_up(plain, full):
    plain.protect("port")
    with pytest.raises(MemtoolError, match="protected"):
        plain.review_accept(full["contradiction"].id)


def test_scripts_use_subcommands_and_are_never_prompted(cli, full, contents):
    assert cli("review").stdout.count("\n") == 6
    before = contents()
    cli("review", "accept", "guess", "ferry", code=1)
    cli("review", "accept", code=2)
    cli("review", "list", "--kind", "gossip", code=2)
    assert contents() == before
    assert cli("review", "accept", "guess", "--json").data["decisions"][0]["outcome"] == "Accepted guess"
    assert cli("review", "list", "--kind", "pending", "--json").data == {"items": []}


@pytest.mark.skipif(os.name == "nt", reason="needs a pseudo-terminal")
def test_one_key_decides_each_item_on_a_terminal(plain, full, folder, tmp_path):
    import pty
    import select

    (tmp_path / "editor.py").write_text("import sys; open(sys.argv[1], 'w').write('Boats depart at dawn')")
    editor = shlex.join([sys.executable, str(tmp_path / "editor.py")])
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "memtool", "review", "--vault", folder]
    process = subprocess.Popen(command, stdin=theirs, stdout=theirs, env=os.environ | {"EDITOR": editor})
    try:
        screen = b""
        for asked, key in enumerate("2ersq", 1):
            while screen.count(b"quit") < asked:
                assert select.select([ours], [], [], 60)[0], screen
                screen += os.read(ours, 4096)
            os.write(ours, key.encode())
        assert process.wait(60) == 0
    finally:
        process.kill()
        os.close(ours)
        os.close(theirs)
    assert [item.kind for item in plain.review()] == ["contradiction", "duplicate", "captured"]
    assert (folder / "tram.md").read_text() == "Trams are red\n"
    assert (found(plain, "dawn"), plain.approved_rules()) == (["guess"], ())


@pytest.mark.parametrize("type", ["fact", "rule"])
def test_an_item_shows_and_accepting_says_every_note_that_it_supersedes(kept, note, cli, type):
    note("ferry", "Ferries leave hourly", title="Ferry times")
    note("tram", "Trams leave at noon")
    note("gone", "Carts leave at dawn", lifecycle="archived")
    keys = {
        "supersedes": '["[[ferry]]", tram, "[[gone]]"]',
        "expires": "2040-01-01",
        "title": "Not on Sundays",
    }
    note("boats", "Boats depart at dusk", type=type, lifecycle="pending", **keys)
    item = kept.review_item("boats")
    assert (item.title, item.fields["expires"]) == ("Not on Sundays", "2040-01-01")
    assert [(old.id, old.title) for old in item.supersedes] == [("ferry", "Ferry times"), ("tram", "tram")]
    shown = cli("review", "show", "boats").stdout
    assert all(part in shown for part in ("Sundays", "dusk", "2040", "Ferry times", "hourly", "noon"))
    decision = kept.review_accept(item.id, text="Boats depart at night")
    assert decision.superseded == ("ferry", "tram") and kept.show("gone").lifecycle == "archived"
    assert kept.undo().undone.commit == decision.commit and kept.review_item("boats") == item
    said = cli("review", "accept", "boats").stdout
    assert "Superseded ferry: Ferry times" in said and "Superseded tram" in said


def test_a_pair_shows_both_titles_and_a_merge_says_what_it_changed(plain, note, cli):
    note("oven", OVEN, age=2, title="Small oven", type="fact")
    note("oven-2", f"{OVEN} It is old.", title="The oven", tags="[baking]", type="fact")
    (item,) = plain.review()
    assert (item.title, item.other_title, item.other_fields["tags"]) == ("Small oven", "The oven", "baking")
    shown = cli("review", "show", item.id).stdout
    assert "Small oven" in shown and "The oven" in shown
    decision = plain.review_accept(item.id)
    assert decision.superseded == ("oven-2",)
    assert decision.effects[0] == "Archived oven-2: The oven" and "text, tags" in decision.effects[1]


def test_an_agent_learns_what_waits_but_not_what_it_says_nor_of_a_private_note(plain, full, note, folder):
    note("salary", "Dana earns a lot", lifecycle="pending", private="true")
    agent = Vault(folder, actor="agent:test")
    items = agent.review()
    assert [item.id for item in items] == [item.id for item in full.values()]
    assert not any(word in repr(items) for word in ("salary", "dusk", "hourly", "yellow", "9090", "uv"))
    with pytest.raises(MemtoolError, match="only a person"):
        agent.review_item("guess")


@pytest.mark.parametrize("accepted", [True, False])
def test_a_rule_proposed_from_corrections_is_saved_only_if_accepted(plain, folder, contents, accepted):
    draft = plain.promote_correction(plain.observe_prompt("No, use pnpm, not npm").id)
    (item,) = plain.review()
    assert (item.text, plain.review_counts().rules, contents()) == (draft.text, 1, {})
    assert plain.review_item(draft.id) == item and Vault(folder, actor="agent:test").review() == []
    if accepted:
        outcome = plain.review_accept(item.id, text="Install with pnpm.").outcome
        assert [f"Approved {rule.id}" for rule in plain.approved_rules()] == [outcome]
    else:
        plain.review_reject(item.id)
    assert (plain.review(), plain.review_counts().rules, bool(contents())) == ([], 0, accepted)
