"""The life cycle: the table itself, and that every command follows it."""

import pytest

from memtool import MemtoolError
from memtool.notes import lifecycle
from memtool.notes.note import LIFECYCLES
from memtool.notes.parse import parse_note

VERBS = ("archive", "forget", "unarchive", "supersede", "reinstate", "accept", "reject", "fade", "merge")
RULE = "Never touch the production database"


def after(verb, state, type="fact", extra=""):
    """The note that the verb leaves, or None if it is refused."""
    data = f"---\ntype: {type}\nlifecycle: {state}\napproved: x\n{extra}---\nText\n".encode()
    try:
        return parse_note("n.md", lifecycle.apply("n.md", data, verb, "[[other]]")).note
    except MemtoolError:
        return None


@pytest.mark.parametrize("type", ["fact", "rule"])
@pytest.mark.parametrize("held", ["pending", "rejected"])
def test_no_chain_of_verbs_leads_around_review(type, held):
    reached = [held]
    for state in reached:
        steps = (after(verb, state, type) for verb in VERBS if verb != "accept")
        reached += {note.lifecycle for note in steps if note} - set(reached)
    assert "active" not in reached


@pytest.mark.parametrize("state", LIFECYCLES)
def test_a_rule_loses_its_approval_whenever_it_changes_state_and_upkeep_never_changes_it(state):
    assert after("fade", state, "rule") is after("merge", state, "rule") is None
    for verb in ("archive", "forget", "unarchive", "supersede", "reinstate", "reject"):
        note = after(verb, state, "rule")
        assert note.lifecycle == state or (note.lifecycle != "active" and not note.text("approved"))


@pytest.mark.parametrize("type", ["fact", "rule"])
@pytest.mark.parametrize("verb", ["archive", "forget", "supersede", "fade", "merge"])
def test_protection_stops_whatever_takes_a_note_out_of_recall(verb, type):
    assert after(verb, "active", type, "protected: true\n") is None


COMMANDS = {
    "archive": lambda vault, id: vault.archive(id),
    "forget": lambda vault, id: vault.forget(id),
    "rules archive": lambda vault, id: vault.archive_rule(id),
    "unarchive": lambda vault, id: vault.unarchive(id),
    "supersede": lambda vault, id: vault.link("newer", id, "supersedes"),
}
# From active, pending, rejected, archived and superseded.
EXPECTED = {
    ("fact", "archive"): "archived refused refused archived superseded",
    ("fact", "forget"): "archived rejected rejected archived archived",
    ("fact", "unarchive"): "active refused refused active active",
    ("fact", "supersede"): "superseded rejected rejected superseded superseded",
    ("entry", "archive"): "archived refused refused archived superseded",
    ("entry", "unarchive"): "active refused refused active active",
    ("rule", "archive"): "archived archived archived archived superseded",
    ("rule", "rules archive"): "archived archived archived archived superseded",
    ("rule", "forget"): "archived rejected rejected archived archived",
    ("rule", "unarchive"): "active pending pending pending pending",
    ("rule", "supersede"): "superseded superseded rejected superseded superseded",
}


@pytest.mark.parametrize(("kind", "command"), EXPECTED)
def test_each_command_in_each_state(plain, note, write, kind, command):
    note("newer", "The successor")
    entries = (f"## 09:00 {state}\nlifecycle:: {state}\n\nText\n" for state in LIFECYCLES)
    write("journal/2030-01-01.md", "\n".join(entries))
    for state in LIFECYCLES:
        note(state, "Text", type=kind, lifecycle=state)
    found = []
    for state in LIFECYCLES:
        id = f"journal/2030-01-01#09-00-{state}" if kind == "entry" else state
        try:
            COMMANDS[command](plain, id)
            found.append(plain.show(id).lifecycle)
        except MemtoolError as error:
            found.append("refused" if "Nothing was changed" in str(error) else str(error))
    assert found == EXPECTED[kind, command].split()


WAYS_OUT = {
    **{name: COMMANDS[name] for name in ("archive", "forget", "rules archive", "supersede")},
    "update": lambda vault, id: vault.update(id, set={"lifecycle": "archived"}),
}


@pytest.fixture
def rule(note):
    def make(vault):
        note("newer", "The successor")
        note("rule", RULE, type="rule")
        vault.approve_rule("rule")

    return make


def is_back_in_review(vault):
    return not vault.approved_rules() and [item.note for item in vault.review("rule")] == ["rule"]


@pytest.mark.parametrize("way", WAYS_OUT)
def test_a_rule_that_is_unarchived_is_back_in_review(plain, rule, way):
    rule(plain)
    WAYS_OUT[way](plain, "rule")
    plain.unarchive("rule")
    assert is_back_in_review(plain)


@pytest.mark.parametrize(
    "back",
    [
        lambda vault: vault.unarchive("rule"),
        lambda vault: vault.update("rule", set={"lifecycle": "active"}),
        lambda vault: vault.update("rule", unset=["lifecycle"]),
    ],
)
def test_so_is_one_that_was_archived_with_its_approval_left_in(plain, rule, folder, back):
    rule(plain)
    file = folder / "rule.md"
    file.write_text(file.read_text().replace("type: rule", "type: rule\nlifecycle: archived"))
    back(plain)
    assert is_back_in_review(plain)


def test_so_is_one_whose_state_is_set_and_then_removed_by_update(plain, rule):
    rule(plain)
    plain.update("rule", set={"lifecycle": "archived"})
    assert plain.update("rule", unset="lifecycle").lifecycle == "pending"
    assert is_back_in_review(plain)


def test_so_is_one_that_is_unlinked_from_its_successor(plain, rule):
    rule(plain)
    plain.link("newer", "rule", "supersedes")
    plain.unlink("newer", "rule")
    assert is_back_in_review(plain)


def test_so_is_one_that_is_restored_but_not_one_whose_archiving_is_undone(kept, rule):
    rule(kept)
    kept.archive("rule")
    kept.undo()
    assert kept.rule("rule").in_force
    kept.archive("rule")
    kept.restore("rule")
    assert is_back_in_review(kept)


def test_an_entry_of_an_archived_journal_can_be_brought_back_alone(plain):
    first, second = plain.jot("Kettles whistle"), plain.jot("Kettles rust")
    plain.archive(first.path)
    plain.unarchive(first.id)
    assert [hit.id for hit in plain.recall("kettles")] == [first.id] != [second.id]


def test_only_memories_fade(plain, note, write):
    write("essay.md", "---\ndate: 2024-01-05\nconfidence: high\n---\nOn the habits of owls\n")
    note("hunch", "Owls nest in the barn", age=2000, type="fact", confidence="high")
    assert [faded.id for faded in plain.consolidate().archived] == ["hunch"]
    assert [(hit.id, hit.confidence) for hit in plain.recall("owls")] == [("essay", 0.9)]
