"""What is promoted is read from the AGENTS.md itself."""

import pytest

from memtool import MemtoolError, Vault

PNPM = "Use pnpm, not npm."


@pytest.fixture
def person_in(folder, notices, clock):
    return lambda cwd: Vault(folder, reporter=notices, clock=clock, cwd=cwd)


@pytest.fixture
def file(repository):
    return repository("shop").resolve() / "AGENTS.md"


@pytest.fixture
def shop(person_in, approved, file):
    """The vault, opened in a repository to which `pnpm` is promoted."""
    approved("pnpm", PNPM)
    person_in(file.parent).promote_rule("pnpm")
    return person_in(file.parent)


def test_a_copy_is_reported_through_editing_approving_and_archiving(shop, person, file, notices):
    assert [(copy.file, copy.current, copy.here) for copy in shop.rule("pnpm").copies] == [
        (str(file), True, True)
    ]
    for step in (lambda id: person.edit_rule(id, "Use bun."), person.approve_rule, person.archive_rule):
        notices.lines.clear()
        step("pnpm")
        assert any(f"{file} still holds a copy" in line for line in notices.lines)
        (rule,) = person.rules()
        assert rule.status != "promoted"
        assert [(copy.text, copy.current, copy.here) for copy in rule.copies] == [(PNPM, False, False)]
    shop.promote_rule("pnpm", remove=True)
    assert (file.read_text(), person.rules()) == ("", ())


@pytest.mark.parametrize(
    "retire",
    [
        lambda vault: vault.archive("pnpm"),
        lambda vault: vault.forget("pnpm"),
        lambda vault: vault.forget("pnpm", delete=True),
        lambda vault: vault.reject_rule("pnpm"),
        lambda vault: vault.review_accept(vault.propose("Use bun.", type="rule", supersedes=["pnpm"]).id),
    ],
)
def test_each_way_of_retiring_a_rule_names_the_file(shop, person, file, notices, retire):
    retire(person)
    assert any(f"{file} still holds a copy" in line for line in notices.lines)


def test_removing_from_another_repository_is_refused(shop, person_in, repository, file):
    blog = person_in(repository("blog"))
    with pytest.raises(MemtoolError, match=r"nothing was removed; it is in .*shop"):
        blog.promote_rule("pnpm", remove=True)
    assert PNPM in file.read_text() and shop.rule("pnpm").status == "promoted"


def test_an_item_deleted_by_hand_is_not_promoted(shop, person, file):
    file.write_text("# Ours\n")
    assert shop.rule("pnpm").status == person.rule("pnpm").status == "approved"


def test_reverting_a_second_promotion_brings_the_first_text_back(shop, file):
    first = file.read_text()
    shop.edit_rule("pnpm", "Use bun.")
    shop.approve_rule("pnpm")
    shop.promote_rule("pnpm")
    file.write_text(file.read_text() + "\nWritten since.\n")
    assert shop.promote_rule("pnpm", revert=True).rule.status == "approved"
    assert file.read_text() == first + "\nWritten since.\n"


def test_undo_reverses_promotions_one_by_one(vault, shop, file):
    first = file.read_text()
    shop.review_accept(shop.edit_rule("pnpm", "Use bun.").id)
    shop.promote_rule("pnpm")
    shop.promote_rule("pnpm", remove=True)
    shop.undo()
    assert "Use bun." in file.read_text()
    shop.undo()
    assert file.read_text() == first


def test_a_rule_that_has_moved_keeps_its_one_item(shop, file):
    shop.move("pnpm", "rules/packages")
    assert shop.rule("packages").status == "promoted"
    shop.promote_rule("packages")
    assert file.read_text().count(PNPM) == 1 and "<!-- rules/packages -->" in file.read_text()


def test_a_promotion_made_elsewhere_is_believed_only_where_no_file_can_be_read(
    person, person_in, approved, folder, file, notices
):
    note = folder / approved("pnpm", PNPM).path
    note.write_text(note.read_text().replace("type: rule", "type: rule\npromoted: AGENTS.md"))
    assert (person.rule("pnpm").status, person_in(file.parent).rule("pnpm").status) == (
        "promoted",
        "approved",
    )
    person.review_accept(person.edit_rule("pnpm", "Use bun.").id)
    notices.lines.clear()
    person.archive_rule("pnpm")
    assert any("promoted to an AGENTS.md elsewhere" in line for line in notices.lines)


def test_a_damaged_block_stops_promotion_but_not_the_rules(shop, file):
    file.write_text(file.read_text().replace("<!-- memtool:rules:end -->", ""))
    assert [rule.id for rule in shop.approved_rules()] == ["pnpm"]
    with pytest.raises(MemtoolError, match=r"AGENTS\.md: line 1"):
        shop.promote_rule("pnpm")


def test_what_is_hidden_from_agents_is_not_promoted(person, approved, agent_in, file):
    approved("pnpm", "Use pnpm. %%Dana broke npm%%")
    approved("quiet", "No calls on clinic days.", "private: true\n")
    assert person.promote_rule("pnpm", file).rule.status == "promoted"
    with pytest.raises(MemtoolError, match="is private"):
        person.promote_rule("quiet", file)
    assert "- Use pnpm. <!-- pnpm -->" in file.read_text() and "clinic" not in file.read_text()
    assert [(rule.text, rule.body) for rule in agent_in().approved_rules()] == [("Use pnpm.",) * 2]
