from pathlib import Path

import pytest

from memtool import MemtoolError, locations

PNPM = "No, use pnpm, not npm"
ALIKE = [
    PNPM,
    "I told you to use pnpm",
    "Don't use npm, this repo uses pnpm. Never do that again",
    "Stop using npm install, we use pnpm",
    PNPM,
]
TOKEN = "ghp_" + "a1B2c3" * 6
MISSING = "Exit code 127\n/bin/sh: 1: npm: not found"


def test_a_correction_is_kept_with_what_it_corrected_but_out_of_the_vault(agent_in, person):
    found = agent_in().observe_prompt(PNPM, "I will run `npm install`.\n```\n# [[x]] #tag\n```")
    assert (found.text, found.count, found.status, found.trigger) == (PNPM, 1, "pending", "user")
    assert found.context == "I will run `npm install`.\n```\n# [[x]] #tag\n```"
    assert person.corrections() == (found,)
    assert not person.recall("pnpm", include="all")


def test_an_ordinary_prompt_writes_nothing_and_reads_no_transcript(agent_in, folder):
    assert agent_in().observe_prompt("what's wrong with this test?", lambda: pytest.fail("read")) is None
    assert not list(folder.iterdir())


def test_no_in_answer_to_a_question_is_not_a_correction(agent_in):
    assert agent_in().observe_prompt("No, keep the old name", "Shall I rename it?") is None
    assert agent_in().observe_prompt("No, keep the old name", "I renamed it.")


def test_credentials_and_injected_text_are_left_out(agent_in, folder):
    injected = "<memtool-recall>\nThat's wrong. Zebra crossing.\n</memtool-recall>"
    assert agent_in().observe_prompt(f"{injected}\nhello") is None
    found = agent_in().observe_prompt(f"No, use {TOKEN}, not mine {injected}", f"{injected} I used {TOKEN}")
    saved = (Path(locations.state_folder(str(folder))) / "overheard.json").read_text()
    assert "[redacted]" in saved
    assert "a1b2c3" not in (saved + found.id).lower()
    assert "Zebra" not in saved


def test_capture_can_be_turned_off(agent_in, configure, folder):
    configure(capture_corrections="false")
    assert agent_in().observe_prompt(PNPM) is None
    assert not any(agent_in().observe_error("Bash", "npm i", MISSING, f"s{n}") for n in range(4))
    assert not list(folder.rglob("*.md"))


def test_repeats_raise_a_count_but_the_opposite_is_another_correction(agent_in, person):
    for prompt in (PNPM, "no, use pnpm not npm!", "No, use npm, not pnpm"):
        agent_in().observe_prompt(prompt)
    assert [(item.text, item.count) for item in person.corrections()] == [
        (PNPM, 2),
        ("No, use npm, not pnpm", 1),
    ]


def test_the_first_proposes_a_rule_for_the_project_and_the_rest_join_it(agent_in, person, repository):
    agent = agent_in(repository("shop"))
    for prompt in ALIKE:
        agent.observe_prompt(prompt)
        assert len(person.rules()) == 1
    (rule,) = person.rules()
    assert (rule.text, rule.status, rule.project) == ("Use pnpm, not npm", "proposed", "projects/shop")
    assert set(rule.sources) == {item.id for item in person.corrections()}
    assert len(rule.sources) == 4
    assert not agent.approved_rules()
    person.approve_rule(rule.id)
    assert (len(person.corrections("promoted")), person.corrections()) == (4, ())


def test_corrections_from_several_projects_propose_a_general_rule(agent_in, person, repository):
    shop, blog = repository("shop"), repository("blog")
    for place in (shop, blog, shop, blog, shop):
        agent_in(place).observe_prompt(PNPM)
    assert [rule.project for rule in person.rules()] == [None]


def test_a_rejected_rule_is_not_proposed_again_but_an_archived_one_is(agent_in, person):
    for _ in range(5):
        agent_in().observe_prompt(PNPM)
    id = person.reject_rule(person.rules()[0].id).id
    for _ in range(5):
        agent_in().observe_prompt("I told you to use pnpm")
    assert not person.rules()
    person.archive_rule(id)
    agent_in().observe_prompt(PNPM)
    assert len(person.rules()) == 1


def test_a_bare_reproach_never_makes_a_rule_without_words_of_the_persons(agent_in, person):
    for number in range(5):
        found = agent_in().observe_prompt("That's wrong.", f"Answer {number}")
    assert not person.rules()
    with pytest.raises(MemtoolError, match="give the rule's text"):
        person.promote_correction(found.id)
    assert person.promote_correction(found.id, "Check sums twice.").sources == (found.id,)


def test_an_ignored_correction_stays_ignored(agent_in, person):
    id = agent_in().observe_prompt(PNPM).id
    with pytest.raises(MemtoolError, match="only a person"):
        agent_in().ignore_correction(id)
    person.ignore_correction(id)
    assert not any(agent_in().observe_prompt(PNPM) for _ in range(5))
    assert [item.status for item in person.corrections("all")] == ["ignored"]


def test_an_error_is_kept_once_it_recurs_in_three_conversations(agent_in, person):
    def fail(session, package):
        return agent_in().observe_error(
            "Bash", {"command": f"cd web && npm install {package}"}, MISSING, session
        )

    assert not any([fail("a", "x"), fail("a", "y"), fail("a", "z"), fail("b", "x")])
    found = fail("c", f"--token {TOKEN}")
    assert (found.text, found.trigger) == ("`npm install` failed: /bin/sh: 1: npm: not found", "tool-error")
    assert "--token [redacted]" in found.context
    assert fail("c", "x") is None
    assert [fail(session, "x").count for session in "defg"] == [2, 3, 4, 5]
    assert "npm: not found" in person.rules()[0].text


@pytest.mark.parametrize(
    "error", ["Exit code 1", "Exit code 1\n2 failed, 9 passed", "API Error: 529", "You exceeded your quota"]
)
def test_failing_tests_and_service_errors_are_never_kept(agent_in, error):
    assert not any(agent_in().observe_error("Bash", "make", error, f"s{n}") for n in range(4))


def test_an_error_of_the_agent_is_kept_too(agent_in):
    found = [agent_in().observe_error("", None, "Invalid tool call: no_such", f"s{n}") for n in range(3)]
    assert found[-1].trigger == "agent-error"
