"""What comes with a prompt or an error, and what the briefing spends its tokens on."""

import pytest

from memtool import Vault
from memtool.learning import fence

FACTS = {
    "staging": "The staging database is wiped every Sunday night.",
    "prices": "Prices are kept in cents, as integers.",
    "invoices": "Invoices are numbered per calendar year.",
    "fonts": "The exporter needs the font folder on its path.",
    "rota": "The support rota changes on Mondays.",
}


@pytest.fixture
def memory(write):
    return lambda id, text, type="fact", keys="": write(f"{id}.md", f"---\ntype: {type}\n{keys}---\n{text}\n")


@pytest.fixture
def facts(memory):
    for id, text in FACTS.items():
        memory(id, text)


def test_a_prompt_gets_its_memory_or_nothing(vault, facts):
    assert vault.reminders("why are the prices in cents in this table?").ids == ("prices",)
    for prompt in ("rename this variable to something clearer", "move the path helper to another module"):
        assert vault.reminders(prompt).ids == ()


def test_a_misspelt_word_is_corrected_aloud(cli, facts):
    assert "searched for “invoices”" in cli("recall", "invocies").stderr
    assert cli("recall", "invocies", "--json").data["corrections"] == {"invocies": "invoices"}


def test_the_agents_last_message_adds_to_a_vague_prompt(vault, facts):
    prompt, previous = "fine, patch the exporter", "It fails because the font folder is not on its path."
    assert vault.reminders(prompt).ids == ()
    assert vault.reminders(prompt, previous=previous).ids == ("fonts",)


def test_the_library_needs_a_stronger_match_and_can_be_left_out(folder, write, memory, configure):
    text = "Glaze firing in the gas kiln takes nine hours."
    weak, strong = (
        "draft a glaze firing schedule for the studio website",
        "how many hours does glaze firing in the gas kiln take?",
    )
    write("pots.md", text)
    assert [Vault(folder).reminders(prompt).ids for prompt in (weak, strong)] == [(), ("pots",)]
    configure("[hooks]\nlibrary = false\n")
    assert Vault(folder).reminders(strong).ids == ()
    memory("pots", text)
    assert Vault(folder).reminders(weak).ids == ("pots",)


def test_notes_that_say_the_same_fill_one_place(vault, memory):
    for number, start in enumerate(("Prices are", "All prices are", "Our prices are always", "Prices get")):
        memory(f"same{number}", f"{start} stored in cents in the orders table.")
    memory("tax", "The orders table has tax in cents too, in a column of its own.")
    ids = vault.reminders("are prices stored in cents in the orders table, and tax?").ids
    assert sorted(id[:4] for id in ids) == ["same", "tax"]
    assert vault.context().text.count("stored in cents") == 1


@pytest.mark.parametrize(
    "text",
    [
        "error: externally-managed-environment\n\nMake a virtual environment first.",
        "```\nerror: externally-managed-environment\n```\nMake a virtual environment first.",
        "# error: externally-managed-environment\n\nMake a virtual environment first.",
    ],
)
def test_an_error_gets_the_note_that_begins_with_it(vault, write, text):
    write("pip.md", text)
    write("essay.md", "On packaging. People meet an externally managed environment error sooner or later.")
    error = "Exit code 1\nerror: externally-managed-environment\n× This environment is externally managed"
    assert vault.reminders(error, is_error=True).ids == ("pip",)
    assert vault.reminders("Exit code 1\nerror: no such environment", is_error=True).ids == ()


def test_the_briefing_has_preferences_then_memories_once_each_and_counts_the_rest(vault, facts, write):
    write("essay.md", "A long essay.")
    liked = vault.remember("I prefer short commit messages.", type="preference")
    whole = vault.context(budget=8000)
    assert whole.ids[0] == liked.id and set(whole.ids[1:]) == set(FACTS)
    assert all(
        whole.text.count(text[:-1]) == 1 for text in (*FACTS.values(), "I prefer short commit messages.")
    )
    assert "Not shown: 1 library note." in whole.text
    short = vault.context(budget=220)
    assert fence.tokens(short.text) <= 220 and 1 < len(short.ids) < 5
    assert f"Not shown: {6 - len(short.ids)} more memories and 1 library note." in short.text


def test_a_memory_that_is_often_used_gets_into_a_short_briefing(vault, facts):
    last = vault.context().ids[-1]
    assert last not in vault.context(budget=130).ids
    for _ in range(3):
        vault.recall(FACTS[last], limit=1)
    assert last in vault.context(budget=130).ids


def test_edits_to_the_persona_hold_in_the_briefing(vault, folder, approve):
    approve("Never push to main.")
    for text in ("I prefer short answers.", "I like tabs.", "Write tests first."):
        vault.remember(text, type="preference")
    vault.persona()
    file = folder / "persona.md"
    lines = file.read_text().replace("I like tabs", "I love tabs").splitlines()
    file.write_text("\n".join(line for line in lines if "tests first" not in line))
    told = vault.context().text
    texts = ("Never push to main", "short answers", "love tabs", "like tabs", "tests first")
    assert [told.count(text) for text in texts] == [1, 1, 1, 0, 0]


def test_the_real_model_finds_a_memory_in_other_words(folder, facts, real_models, monkeypatch):
    monkeypatch.delenv("MEMTOOL_MODEL")
    monkeypatch.setenv("MEMTOOL_MODEL_CACHE", str(real_models))
    vault = Vault(folder)
    vault.index()
    if vault.workspace.snapshot(semantic=True).model is None:
        pytest.skip("the model cannot be fetched")
    assert vault.reminders("when does the db get erased?").ids == ("staging",)
    assert vault.reminders("rename this variable to something clearer").ids == ()
    again = vault.remember("Each Sunday night the staging db gets erased.")
    assert [(other.id, other.difference) for other in again.similar] == [("staging", "")]
