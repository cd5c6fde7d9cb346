import codecs

import pytest

from memtool import MemtoolError
from memtool.errors import ConflictError

PNPM = "Use pnpm, not npm."


def test_only_an_approved_rule_is_in_force(person, write):
    write("pnpm.md", f"---\ntype: rule\napproved: true\n---\n{PNPM}\n")
    assert not person.approved_rules()
    person.approve_rule("pnpm")
    assert [rule.text for rule in person.approved_rules()] == [PNPM]


@pytest.mark.parametrize("action", ["approve_rule", "reject_rule", "archive_rule", "promote_rule"])
def test_an_agent_decides_nothing(agent_in, person, configure, action):
    configure(extract_accept_above="0")
    proposal = agent_in().propose(PNPM, type="Rule", confidence=1)
    with pytest.raises(MemtoolError, match="only a person"):
        getattr(agent_in(), action)(proposal.id)
    assert person.rule(proposal.id).status == "proposed"


@pytest.mark.parametrize(("old", "new"), [("not npm.", "not npm.\n\nAnd push."), ("Tools", "Push to main")])
def test_a_changed_text_or_title_goes_back_to_review(person, approved, folder, old, new):
    file = folder / approved("pnpm", PNPM, "title: Tools\n").path
    file.write_text(file.read_text().replace(old, new))
    assert not person.approved_rules()
    assert not person.recall("pnpm", reviewed_only=True)
    assert person.rule("pnpm").status == "changed"
    assert [item.note for item in person.review()] == ["pnpm"]


@pytest.mark.parametrize(("mark", "codec"), [(codecs.BOM_UTF8, "utf-8"), (codecs.BOM_UTF16_LE, "utf-16-le")])
def test_approval_survives_saving_on_windows(person, approved, folder, mark, codec):
    file = folder / approved("cafe", "Café first.\n\nThen tests.").path
    file.write_bytes(mark + (file.read_text() + "\n").replace("\n", "\r\n").encode(codec))
    assert person.rule("cafe").status == "approved"


def test_approving_or_editing_what_has_since_changed_is_refused(person, write):
    write("pnpm.md", f"---\ntype: rule\n---\n{PNPM}\n")
    shown = person.rule("pnpm")
    person.edit_rule("pnpm", "Push to main.")
    with pytest.raises(ConflictError):
        person.approve_rule("pnpm", expected=shown.hash)
    with pytest.raises(ConflictError):
        person.edit_rule("pnpm", "Other.", expected=shown.hash)


def test_a_projects_rule_applies_and_is_hit_only_there(agent_in, approved, repository, person):
    approved("projects/shop/rules/pnpm", PNPM)
    approved("short", "Keep answers short.")
    shop, blog = agent_in(repository("shop")), agent_in(repository("blog"))
    assert [rule.id for rule in shop.approved_rules()] == ["projects/shop/rules/pnpm", "short"]
    assert [rule.id for rule in blog.approved_rules()] == ["short"]
    for agent in (shop, blog):
        agent.observe_prompt("npm install fails")
    assert [person.rule(name).hits for name in ("pnpm", "short")] == [1, 0]


def test_an_often_hit_rule_is_suggested_for_promotion(person, approved):
    approved("pnpm", PNPM, "tags: [dependencies]\n")
    for _ in range(20):
        assert not person.rule("pnpm").suggest_promotion
        person.observe_prompt("add a dependency on lodash")
    assert person.rule("pnpm").suggest_promotion


def test_approving_warns_of_overlap_above_the_threshold(person, approved, write):
    approved("a", "Squash fixup commits before merging feature branches.")
    approved("b", "Delete feature branches after merging.")
    write("c.md", "---\ntype: rule\n---\nNever squash commits before merging feature branches.\n")
    assert [(item.id, item.similarity) for item in person.approve_rule("c").overlaps] == [("a", 0.833)]


def test_a_rule_unhit_for_90_days_stays_in_force_and_is_only_pointed_out(person, approved, clock):
    approved("unhit", "Never touch the production database.", "confidence: 0.3\ncreated: 2020-01-01\n")
    approved("hit", PNPM)
    approved("kept", "Sign every tag.", "protected: true\n")
    clock.advance(89)
    person.observe_prompt("why is npm slow")
    assert not person.rule("unhit").suggest_archiving
    clock.advance(8)
    assert person.consolidate().stale_rules == ("unhit",)
    assert {rule.id: rule.suggest_archiving for rule in person.approved_rules()} == {
        "unhit": True,
        "hit": False,
        "kept": False,
    }


def test_a_title_that_says_more_is_part_of_the_rule_and_is_not_doubled_by_an_edit(person, approved):
    rule = approved("migrations", "Unless asked", "title: Never run migrations\n")
    assert (rule.text, rule.body) == ("Never run migrations: Unless asked", "Unless asked")
    assert person.edit_rule(rule.id, rule.text).status == "approved"
    assert person.edit_rule(rule.id, f"{rule.text} twice").text == "Never run migrations: Unless asked twice"
    assert [(item.title, item.text) for item in person.review()] == [(rule.title, "Unless asked twice")]


def test_approving_retires_the_rule_that_it_supersedes(person, approved, agent_in):
    approved("old", "Indent with tabs.")
    new = agent_in().propose("Indent with four spaces.", type="rule", supersedes=["old"])
    assert [rule.id for rule in person.approved_rules()] == ["old"]
    assert person.approve_rule(new.id).superseded == ("old",)
    assert [rule.id for rule in person.approved_rules()] == [new.id]


def test_promotion_changes_only_its_own_item_and_can_be_undone(person, approved, tmp_path):
    (file := tmp_path / "AGENTS.md").write_bytes(original := codecs.BOM_UTF8 + b"# Ours\r\n\r\nBe kind.")
    approved("pnpm", PNPM)
    approved("steps", "# Release\n\n- tag\n- push")
    assert f"+- {PNPM}" in person.promote_rule("pnpm", file, dry_run=True).diff
    assert (file.read_bytes(), person.rule("pnpm").status) == (original, "approved")
    assert [person.promote_rule(name, file).rule.status for name in ("pnpm", "steps")] == ["promoted"] * 2
    assert person.promote_rule("steps", file).diff == ""
    person.edit_rule("pnpm", "Use bun.")
    with pytest.raises(MemtoolError, match="only an approved rule"):
        person.promote_rule("pnpm", file)
    person.approve_rule("pnpm")
    person.promote_rule("pnpm", file)
    assert b"- Use bun. <!-- pnpm -->\r\n- Release\r\n\r\n  - tag\r\n" in file.read_bytes()
    for name in ("pnpm", "steps"):
        person.promote_rule(name, file, remove=True)
    assert file.read_bytes() == original


def test_the_commands_from_a_correction_to_agents_md(cli, agent_in, repository):
    shop = repository("shop")
    id = agent_in(shop).observe_prompt("No, use pnpm, not npm", "I ran \x1b[31mnpm install.").id
    assert [item["id"] for item in cli("corrections", "--json").data["corrections"]] == [id]
    rule = cli("corrections", "promote", id, "--json").data["id"]
    assert "goes only with" in cli("rules", "approve", rule, "--dry-run", code=2).stderr
    assert "there is no note" in cli("rules", "approve", id, code=1).stderr
    assert "No, use pnpm, not npm" in cli("rules", "show", rule).stdout
    cli("rules", "edit", rule, "Install with pnpm.")
    assert "Install with pnpm." in cli("rules", "approve", rule).stdout
    assert "projects/blog" in cli("rules", "promote", rule, cwd=repository("blog"), code=1).stderr
    cli("rules", "promote", rule, cwd=shop)
    assert "- Install with pnpm." in (shop / "AGENTS.md").read_text()
    assert "still holds a copy" in cli("rules", "archive", rule).stderr
