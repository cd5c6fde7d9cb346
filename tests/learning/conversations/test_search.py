import random
import shutil

import pytest

from memtool import UsageError, Vault
from memtool.learning.conversations import index
from tests.learning.conversations.conftest import TOKEN
from tests.models.endpoint_server import EndpointServer
from tests.models.tiny import write_tiny_model


def texts(vault, query, **options):
    return [hit.text for hit in vault.recall(query, conversations=True, **options)]


@pytest.mark.parametrize("agent", ["claude", "codex", "gemini", "cursor"])
def test_a_hit_says_who_where_and_when_with_the_turns_around_it(agent, held, repository, person, folder):
    file = held(agent, repository("web-shop"), "Why do deploys fail?", "The migrations hold a lock.")
    [hit] = person.recall("migration locks", conversations=True)
    assert (hit.agent, hit.project, hit.role, hit.path) == (agent, "web-shop", "assistant", str(file))
    assert "hold a lock" in file.read_text().splitlines()[hit.line - 1]
    assert ([turn.text for turn in hit.before], hit.after) == (["Why do deploys fail?"], ())
    assert 0.35 < hit.score <= 1
    assert agent != "claude" or hit.date.isoformat().startswith("2026-03-01")
    assert not person.recall("migration locks")
    assert not list(folder.iterdir())


def test_tool_output_credentials_and_private_spans_are_not_indexed(held, person, tmp_path):
    output = [{"type": "tool_result", "content": "walrus"}]
    held("claude", tmp_path, f"Push with {TOKEN} <private>as Beatrix</private> today", ("user", output))
    assert texts(person, "push") == ["Push with [redacted]  today"]
    stored = b"".join(file.read_bytes() for file in person.workspace.cache.rglob("*.sqlite*")).lower()
    assert b"push" in stored
    assert not [secret for secret in (b"walrus", b"beatrix", b"a1b2c3") if secret in stored]


def test_an_agent_gets_only_the_users_turns_of_its_own_project(held, repository, agent_in, git, tmp_path):
    shop, namesake = repository("shop"), tmp_path / "other" / "shop"
    namesake.mkdir(parents=True)
    git("init", "-q", cwd=namesake)
    (shop / "src").mkdir()
    held("claude", shop / "src", "Deploy on Mondays.", "I will deploy then.", "Thanks a lot.", name="own")
    held("claude", namesake, "Deploy the walrus.", name="other")
    held("claude", "", "Deploy from nowhere.", name="unknown")
    for options in ({}, {"all_projects": True}, {"scope": "projects"}):
        found = agent_in(shop).recall("deploy walrus", conversations=True, **options)
        assert ([hit.text for hit in found], found.total) == (["Deploy on Mondays."], 1)
        assert [turn.text for turn in found[0].after] == ["Thanks a lot."]
    assert texts(agent_in(shop), "") == ["Thanks a lot.", "Deploy on Mondays."]
    assert texts(agent_in(), "deploy") == texts(agent_in(tmp_path), "deploy") == []


def test_a_person_gets_the_current_project_first_and_can_filter(held, repository, folder):
    shop = repository("shop")
    held("claude", shop, "Deploy the shop.", name="a")
    held("claude", repository("blog"), "Deploy the blog with C++ tools.", name="b", when="2025-01-01T12:00Z")
    vault = Vault(folder, cwd=shop)
    assert texts(vault, "deploying") == ["Deploy the shop."]
    assert vault.recall("c++", conversations=True).scope == "fallback"
    assert len(texts(vault, "deploy", all_projects=True)) == 2
    assert texts(vault, "deploy", all_projects=True, since="2026") == ["Deploy the shop."]
    assert texts(vault, "deploy", scope="projects/blog") == texts(vault, '"the blog" deploy') != []
    assert texts(vault, '"blog the"') == texts(vault, '" OR * NEAR( ^') == []
    with pytest.raises(UsageError, match="no tags"):
        texts(vault, "deploy", tags="ops")


def test_a_cursor_folder_that_two_projects_fit_belongs_to_neither(held, repository, agent_in, tmp_path):
    held("cursor", shop := repository("web-shop"), "Deploy on Mondays.", "Yes.")
    (tmp_path / "web" / "shop").mkdir(parents=True)
    assert texts(agent_in(shop), "deploy") == []


def test_only_changed_files_are_read_and_the_index_equals_a_fresh_one(held, person, tmp_path, monkeypatch):
    chance, talks = random.Random(2), {"a": [], "b": []}
    read, original = [], index._read
    monkeypatch.setattr(index, "_read", lambda db, file: read.append(file) or original(db, file))

    def everything():
        return sorted((h.id, h.text, h.after) for h in person.recall("word", 100, conversations=True))

    for step in range(25):
        name = chance.choice("ab")
        talks[name] = [*talks[name][: chance.choice([0, 2, 9, 9])], *[f"word {step}"] * chance.randrange(2)]
        file = held("claude", tmp_path, *talks[name], name=name)
        read.clear()
        found = everything()
        assert [each.path for each in read] == [file]
        assert sorted(text for _, text, _ in found) == sorted(talks["a"] + talks["b"])
    shutil.rmtree(person.workspace.cache)
    assert found == everything() != []
    shutil.rmtree(file.parent)
    assert everything() == []


def test_a_damaged_index_is_built_again_and_a_forks_copies_count_once(held, person, tmp_path):
    for name in ("talk", "fork"):
        held("claude", tmp_path, "部署在星期一", name=name)
    assert texts(person, "部署") == ["部署在星期一"]
    next(person.workspace.cache.rglob("*.sqlite")).write_bytes(b"not a database" * 100)
    assert texts(person, "部署") == ["部署在星期一"]


def test_a_local_model_finds_other_words_and_an_endpoint_is_sent_nothing(held, folder, tmp_path, monkeypatch):
    model = write_tiny_model(tmp_path / "model", [["database", "db"], ["wiped", "erased"], ["lunch"]])
    monkeypatch.setenv("MEMTOOL_MODEL", str(model))
    for turns in (
        ["Lunch is late."],
        ["Lunch is late.", "Yes."],
        ["Lunch is late.", "The database is wiped."],
    ):
        held("claude", tmp_path, *turns)
        assert texts(Vault(folder), "db erased") == [turn for turn in turns if "wiped" in turn]
    monkeypatch.setenv("MEMTOOL_MODEL", "ollama:small")
    with EndpointServer() as server:
        Vault(folder).config("embedding.url", server.url)
        assert texts(Vault(folder), "lunch") == ["Lunch is late."]
        assert not server.requests


def test_of_equal_turns_the_one_that_answers_a_like_question_leads(held, person, tmp_path):
    held("claude", tmp_path, "Who cooks lunch?", "The port is 80.", name="a")
    held("claude", tmp_path, "Where is staging?", "The port is 81.", name="b", when="2025-01-01T12:00Z")
    assert next(text for text in texts(person, "staging port") if "port" in text) == "The port is 81."


def test_the_command(held, repository, cli):
    held("claude", repository("shop"), "Why do deploys fail?", "The migrations hold a lock.")
    printed = cli("recall", "--conversations", "lock").stdout
    assert "claude · shop · 2026-03-01 · assistant" in printed
    assert "user: Why do deploys fail?" in printed
    [hit] = cli("recall", "--conversations", "lock", "--json").data["results"]
    assert {"id", "path", "text", "score", "agent", "project", "date", "before", "after"} <= hit.keys()
