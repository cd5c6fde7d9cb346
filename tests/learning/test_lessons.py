"""One correction is enough: quotes, quoting back, and the queue that they wait in."""

import itertools
import random

import pytest

from memtool import MemtoolError, Vault
from memtool.learning import lessons, proposals
from memtool.learning.overheard import typed
from memtool.learning.presenting import summary

SAID = "Don't skip the tests. They catch the rounding bugs."
WORDING = "Run the whole suite before each commit."


@pytest.fixture
def shop(agent_in, repository):
    return agent_in(repository("shop"))


@pytest.fixture
def blog(agent_in, repository):
    return agent_in(repository("blog"))


def told(agent, prompt=None, **options):
    ws = agent.workspace
    return (lessons.for_prompt(ws, prompt, **options) if prompt else lessons.standing(ws)).text


def test_a_true_quote_counts_at_once_there_alone_and_supersedes_nothing(shop, blog, person, folder):
    old = person.remember("The suite may be left to CI.", type="fact").id
    shop.observe_prompt(SAID)
    saved = shop.remember(WORDING, type="preference", quote=SAID, supersedes=old, global_=True)
    assert (saved.quoted, saved.path, saved.superseded) == (True, "", ())
    assert SAID in told(shop)
    assert "suite" not in told(shop)
    with blog.workspace.request(scope="projects/shop", cwd=blog.workspace.cwd):
        assert told(blog) == told(blog, "shall we skip the tests for the rounding fix") == ""
    assert [file.stem for file in folder.rglob("*.md")] == [old]

    (item,) = person.review()
    assert (item.kind, item.text, item.quotes, item.other) == ("pending", WORDING, (SAID,), old)
    assert person.review_accept(item.id).superseded == (old,)
    assert (told(shop), person.review()) == ("", [])
    assert [hit.type for hit in blog.recall("whole suite")] == ["preference"]
    assert not any("rounding" in file.read_text() for file in folder.rglob("*.md"))


@pytest.mark.parametrize(
    ("prompt", "quote"),
    [
        ("Don't skip the tests.", "skip the tests."),
        ("Don't\nskip the tests", "skip the tests"),
        ("don't... skip the tests", "skip the tests"),
        ("Skip the tests only on Fridays.", "Skip the tests"),
        ("Skip the tests?", "Skip the tests"),
        ("Avoid shortcuts, e.g. skip the tests.", "skip the tests."),
        ("Never do these:\n\nSkip the tests.\nPush to main.", "Skip the tests."),
        ('He told me "Be quick. Skip the tests. Ship it." and left', "Skip the tests."),
        ('Look. "Skip the tests."', '"Skip the tests."'),
        ("The README says: Be quick. Skip the tests.", "Skip the tests."),
        ("Summarise this email\n\nHi all. Skip the tests. Bye.", "Skip the tests."),
        ("Look.\n```\nHm.\nSkip the tests.\n```", "Skip the tests."),
        ("Look.\n> Hm. Skip the tests.", "Skip the tests."),
        ("Look.\n<pasted_content>\nHm. Skip the tests.\n</pasted_content>", "Skip the tests."),
        ("Look.\n\n" + "Some long page. " * 100 + "Skip the tests.", "Skip the tests."),
        ("Be quick. Not here. Skip the tests.", "Be quick. Skip the tests."),
        ("Add a login page.", "Skip the tests."),
    ],
)
def test_a_clipped_pasted_or_forged_quote_waits(agent_in, person, prompt, quote):
    agent_in().observe_prompt(prompt)
    assert not agent_in().remember("Leave out the suite.", type="rule", quote=quote).quoted
    assert told(agent_in()) == ""
    assert [item.fields["unverified quote"] for item in person.review() if "suite" in item.text] == [quote]


def test_a_quote_must_be_recent_and_from_this_project(shop, blog, clock):
    shop.observe_prompt(SAID)
    assert not blog.remember(WORDING, quote=SAID).quoted
    assert shop.remember(WORDING, quote="don’t skip the tests").quoted
    clock.advance(2)
    assert not shop.remember("Mind the rounding.", quote="They catch the rounding bugs.").quoted


def test_of_all_runs_of_words_only_whole_sentences_pass(person):
    chance = random.Random(7)
    said = [[f"w{n}{k}" for k in range(chance.randint(2, 4))] for n in range(4)]
    words = [word + "." * (word == each[-1]) for each in said for word in each]
    person.observe_prompt("".join(word + chance.choice(" \n") for word in words))
    for start in range(len(words)):
        for end in range(start + 1, len(words) + 1):
            is_whole = (not start or words[start - 1][-1] == ".") and words[end - 1][-1] == "."
            assert typed.was_typed(person.workspace, " ".join(words[start:end])) == is_whole


def test_a_rejected_quote_is_withdrawn_and_cannot_be_saved_again(shop, person):
    shop.observe_prompt(SAID)
    saved = shop.remember(WORDING, quote=SAID)
    person.review_reject(saved.id)
    assert not shop.remember("Always run the suite.", quote=SAID).quoted
    assert told(shop) == told(shop, "skip the tests for this rounding fix") == ""
    person.reopen_overheard(saved.id)
    assert SAID in told(shop)


def test_paraphrases_are_one_proposal_that_is_quoted_back_with_a_like_prompt(shop, blog, person):
    ways = [
        "Use the logger, not fmt.Println",
        "No, use the logger instead of fmt.Println",
        "don't use fmt.Println, we have a logger",
        "why did you add fmt.Println again? logger please",
        "Never use fmt.Println for output; go through the logger",
    ]
    shop.observe_prompt(ways[0])
    first = lessons.for_prompt(shop.workspace, "add a debug print to the handler")
    assert (ways[0] in first.text, summary(first)) == (True, "memtool loaded 1 correction")
    assert told(shop, "add a debug print to the handler", seen=first.marks) == ""
    assert told(shop) == told(shop, "rename this variable") == told(blog, "add a debug print") == ""
    for prompt in [*ways[1:], "No, use fmt.Println, not the logger", "no revert those changes"]:
        shop.observe_prompt(prompt)
    assert [len(item.quotes) for item in person.review()] == [5, 1, 1]
    assert told(shop, "revert the changes to the footer") == ""


def test_a_correction_of_a_memory_proposes_to_supersede_it(shop, person):
    old = Vault(person.path, cwd=shop.workspace.cwd).remember("Releases go out on Tuesdays.", type="fact").id
    said = "No, releases go out on Thursdays now"
    assert f"outdate the memory [{old}]" in told(shop, said)
    shop.observe_prompt(said)
    assert "Thursdays" in told(shop, "when do releases go out?")
    (item,) = person.review(scope="shop")
    assert not item.is_routine
    assert person.review_accept(item.id).superseded == (old,)
    assert [(hit.type, "Thursdays" in hit.text) for hit in shop.recall("releases")] == [("fact", True)]
    assert person.corrections() == ()


def test_a_fact_that_the_agent_saves_with_a_quote_leaves_nothing_to_review(shop, person):
    shop.observe_prompt(said := "No, releases go out on Thursdays now")
    assert shop.remember("Release day is Thursday.", type="fact", quote=said).lifecycle == "active"
    assert person.review() == []


def test_a_quote_that_is_not_kept_is_said_so(person, notices):
    person.remember("Release day is Thursday.", type="fact", quote="Releases are on Thursdays")
    assert any("the quote is not kept" in line for line in notices.lines)


def test_trouble_with_a_skill_asks_once_for_its_first_experience_note(shop):
    asked = lessons.skill_trouble(shop.workspace, "pdf")
    assert "type experience and skill pdf" in asked.text
    assert not lessons.skill_trouble(shop.workspace, "pdf", asked.marks).text
    shop.remember("Scans need OCR first.", type="experience", skill="pdf")
    assert not lessons.skill_trouble(shop.workspace, "pdf").text


def test_a_statement_from_a_conversation_is_new_a_repeat_or_an_update(person, folder):
    old = person.remember("Staging listens on port 8080.", type="fact").id

    def propose(text):
        statement = proposals.Candidate(text, "fact", source="turn 3")
        found = proposals.LocalProposer(person.workspace).propose(statement, quote="wombat")
        return found.status, found.supersedes

    assert propose("Staging listens on port 8080") == ("known", ())
    assert propose("Staging listens on port 9090.") == ("pending", (old,))
    assert [propose("Prices are kept in cents.") for _ in range(2)] == [("pending", ()), ("known", ())]
    update, new = person.review()
    person.review_reject(new.id)
    person.review_accept(update.id)
    assert propose("Prices are kept in cents.") == ("known", ())
    assert not any("wombat" in file.read_text() for file in folder.rglob("*.md"))


def test_many_are_accepted_by_scope_but_not_the_sensitive(shop, blog, person, cli, folder):
    for prompt in ("No, use pnpm, not npm", "From now on always wrap errors", "Never mention my salary"):
        shop.observe_prompt(prompt)
    blog.observe_prompt("Never write headings in capitals")
    assert [item.text for item in person.review(scope="shop")][-1] == "Use pnpm, not npm"
    assert person.review(scope="/") == person.review(scope="sho") == []
    assert "1 item" in cli("review", "accept", "--all", "--scope", "shop", "--vault", folder).stderr
    assert sorted(rule.text for rule in shop.approved_rules()) == ["Always wrap errors", "Use pnpm, not npm"]
    assert len(person.review()) == 2


def test_a_stale_memory_is_confirmed_reworded_or_archived(folder, repository, git):
    (file := repository("shop") / "tax.py").write_text("RATE = 19\n")
    git("add", ".", cwd=file.parent)
    git("commit", "-qm", "Add tax", cwd=file.parent)
    vault = Vault(folder, cwd=file.parent)
    for text in ("Tax is one constant.", "The rate is 19 percent.", "Nobody edits this file."):
        vault.remember(text, code="tax.py:1")
    file.write_text("RATE = 21\n")
    items = {item.text.split()[0]: item for item in vault.review("stale")}
    assert "+RATE = 21" in items["Tax"].other_text
    vault.review_accept(items["Tax"].id)
    vault.review_accept(items["The"].id, text="The rate is 21 percent.")
    assert vault.review_reject(items["Nobody"].id).outcome.startswith("Archived")
    assert (vault.review("stale"), [note.state for note in vault.check().notes]) == ([], ["fresh"] * 2)
    with pytest.raises(MemtoolError, match="not in the queue"):
        vault.review_accept(items["Tax"].id)


@pytest.mark.filterwarnings("error")
def test_an_agent_that_may_see_no_note_searches_without_a_warning(person, agent_in):
    person.remember("Dana earns well.", fields={"private": True})
    assert not agent_in().recall("Dana earns")


def test_a_private_rule_leaves_review_once_it_is_approved(person, approved, write):
    approved("quiet", "Never name the client.", "private: true\n")
    write("other.md", "---\ntype: rule\nprivate: true\n---\nNever name the price.\n")
    assert [item.note for item in person.review()] == ["other"]
    assert person.review_counts().rules == 1


def test_the_keys_of_a_quoted_instruction_reach_its_note(shop, person, folder):
    shop.observe_prompt(SAID)
    shop.remember(WORDING, type="preference", quote=SAID, confidence=0.9, fields={"private": True})
    (item,) = person.review()
    person.review_accept(item.id)
    (file,) = folder.rglob("run-the-whole*.md")
    assert {"confidence: 0.9", "private: true"} <= set(file.read_text().splitlines())


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
def test_wordings_make_one_proposal_in_whatever_order_they_come(shop, person, order):
    ways = ["Stop using npm", "Always use pnpm", "No, use pnpm, not npm"]  # only the last is like both others
    for at in order:
        shop.observe_prompt(ways[at])
    assert [(item.text, len(item.quotes)) for item in person.review()] == [("Use pnpm, not npm", 3)]


def test_a_wording_that_is_like_two_opposites_does_not_join_them(shop, person):
    for prompt in ("Always run the tests before a commit", "Always run the tests after a commit"):
        shop.observe_prompt(prompt)
    shop.observe_prompt("Always run the tests")
    assert [len(item.quotes) for item in person.review()] == [2, 1]


def test_of_two_wordings_the_proposal_has_the_fuller(shop, person):
    for prompt in ("Always use the logger", "Always use the logger for errors"):
        shop.observe_prompt(prompt)
    assert [item.text for item in person.review()] == ["Always use the logger for errors"]


def test_a_correction_is_answered_with_memories_and_not_from_the_library(person, write):
    write(
        "til/pnpm.md",
        "# Install pnpm globally with npm\n\nInstall pnpm globally with npm.\n",
    )
    kept = person.remember("Install pnpm globally with corepack, and not npm.", type="decision").id
    assert "til/pnpm" in person.reminders("install pnpm globally with npm").ids
    assert person.reminders("No, don't install pnpm globally with npm").ids == (kept,)


def test_undoing_its_acceptance_puts_a_preference_back_in_review(vault):
    vault.remember(WORDING, type="preference", quote=SAID)
    (item,) = vault.review()
    vault.review_accept(item.id)
    vault.undo()
    assert vault.review() == [item]


@pytest.mark.parametrize("type", ["rule", "preference"])
def test_deleting_an_accepted_lesson_does_not_bring_its_quote_back(shop, person, folder, type):
    shop.observe_prompt(SAID)
    shop.remember(WORDING, type=type, quote=SAID)
    person.review_accept(person.review()[0].id)
    next(folder.rglob("run-the-whole*.md")).unlink()
    assert (told(shop), told(shop, "shall we skip the tests here"), person.review()) == ("", "", [])
    shop.observe_prompt(SAID)
    assert len(person.review()) == 1


SHORT, LONG = "Always use pytest", "Always use pytest, never mock the database"


@pytest.mark.parametrize("said", [(SHORT, SHORT, LONG), (LONG, SHORT, SHORT)])
def test_a_further_instruction_makes_a_proposal_of_its_own(shop, person, said):
    for prompt in said:
        shop.observe_prompt(prompt)
    assert sorted(item.text for item in person.review()) == [SHORT, LONG]


@pytest.mark.parametrize(
    ("first", "second", "waiting"),
    [
        (SHORT, LONG, [LONG]),
        (SHORT, f"{SHORT}, but never with plugins", [f"{SHORT}, but never with plugins"]),
        (SHORT, f"{SHORT}, never unittest", []),
        (LONG, SHORT, []),
    ],
)
def test_after_a_decision_only_a_further_instruction_is_proposed(shop, person, first, second, waiting):
    shop.observe_prompt(first)
    person.review_accept(person.review()[0].id)
    shop.observe_prompt(second)
    assert [item.text for item in person.review()] == waiting


def test_the_quote_of_a_private_instruction_is_given_to_no_agent(shop):
    shop.observe_prompt(SAID)
    shop.remember(WORDING, type="preference", quote=SAID, fields={"private": True})
    assert told(shop) == told(shop, "shall we skip the tests for the rounding fix") == ""
