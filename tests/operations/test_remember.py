import os
import sys
from datetime import UTC, datetime
from pathlib import Path

import pytest
import yaml

from memtool import MemtoolError, NotFoundError, UsageError, Vault, locations
from memtool.notes.names import unportable
from memtool.notes.titles import title_from
from tests.models.tiny import write_tiny_model

NOW = datetime(2026, 3, 1, 9, 30, tzinfo=UTC)
TYPES = """fact decision insight pattern preference experience correction
rule concept note basis asset skill action"""


@pytest.fixture
def plain(folder, notices):
    """A vault without git, whose clock stands still."""
    return Vault(folder, reporter=notices, clock=lambda: NOW)


def test_a_note_is_one_commit_that_holds_only_its_file(vault, write, git):
    write("staged.md", "Mine.\n")
    git("add", "staged.md")
    saved = vault.remember("Tag release, never main.", title="Deploying", scope="shop")
    assert (saved.id, saved.path) == ("shop/deploying", "shop/deploying.md")
    assert git("show", "--name-only", "--format=", saved.commit).split() == ["shop/deploying.md"]
    assert git("status", "--porcelain") == "A  staged.md\n"


def test_every_flag_becomes_a_flat_key(cli, folder, write):
    write("kiln.md", "The kiln.\n")
    flags = "--type Fact --tags a,b --tag c --skill firing --confidence high --importance 0.2 --protected"
    more = "--source manual --related kiln --expires 2031-02-03 --set cone=6 --set glazes=[ash,tenmoku]"
    saved = cli("remember", "Fire", "slowly.", *flags.split(), *more.split(), "--json").data
    _, head, body = (folder / saved["path"]).read_text().split("---\n")
    fields = yaml.safe_load(head)
    assert isinstance(fields.pop("created"), datetime)
    assert fields.pop("auto_title")
    assert fields == {
        "title": "Fire slowly",
        "memory": True,
        "type": "fact",
        "tags": ["a", "b", "c"],
        "skill": "firing",
        "confidence": 0.9,
        "importance": 0.2,
        "protected": True,
        "source": "manual",
        "related": ["[[kiln]]"],
        "expires": datetime(2031, 2, 3).date(),
        "cone": 6,
        "glazes": ["ash", "tenmoku"],
    }
    assert body == "Fire slowly.\n"


@pytest.mark.parametrize("kind", TYPES.split())
def test_a_template_prompts_in_the_editor_and_adds_nothing_to_a_given_text(plain, kind):
    assert Path(locations.bundled("templates", "notes", f"{kind}.md")).is_file()
    assert "<!--" in plain.draft(fields={"type": kind})
    text = "Use {{title}} <!-- mine -->\n\n\n## Why\n\n    indented"
    assert plain.show(plain.remember(text, type=kind).id).body == text + "\n"


def test_a_vault_overrides_a_template(plain, write):
    template = "---\ntags: [log]\nday: {{date}}\nstatus: open\nowner:\n---\n# {{title}}\n\n{{text}}\n\n"
    write(".memtool/templates/meeting.md", template + "## Actions\n- [ ]\n\n**Who:** {{who}}\n")
    note = plain.show(plain.remember("We agreed.", title="Q: 1", type="meeting", tags="x").id)
    assert note.body == "# Q: 1\n\nWe agreed.\n"
    assert (note.tags, note.fields["day"], note.fields["status"]) == (("log", "x"), "2026-03-01", "open")
    assert "owner" not in note.fields


def test_a_template_that_has_no_place_for_the_text_still_keeps_it(plain, write):
    write(".memtool/templates/note.md", "# {{title}}\n## Details\n".encode("utf-16"))
    assert plain.show(plain.remember("Kept.", title="T").id).body == "# T\n\nKept.\n"


@pytest.mark.parametrize("tags", ['["tea","oolong"]', "tea, oolong", ["#tea", "oolong"]])
def test_tags_in_any_form_become_a_list(plain, tags):
    assert "\ntags: [tea, oolong]\n" in plain.show(plain.remember("Steep.", tags=tags).id).content


def test_a_title_saved_twice_keeps_both_bodies(plain):
    ids = [plain.remember(text, title="Build notes").id for text in ("First.", "Second.")]
    assert [plain.show(id_).body for id_ in ids] == ["First.\n", "Second.\n"]


def test_awkward_titles_get_portable_distinct_names_and_stay_as_typed(plain, write):
    write("PLAN.md", "By hand.\n")
    titles = ["Why: retries?", "nul", "数" * 300, "Plan", "plan", "../../x", "no", "1984", "🙂", "[[a]] #b"]
    saved = [plain.remember("Text.", title=title) for title in titles]
    assert len({note.path.casefold() for note in saved} | {"plan.md"}) == len(titles) + 1
    assert not any(unportable(n.path) or "/" in n.path or len(n.path.encode()) > 100 for n in saved)
    assert [plain.show(note.id).title for note in saved] == titles


def test_a_scope_takes_the_letter_case_of_its_folder(plain, write):
    write("Recipes/soup.md", "Soup.\n")
    assert plain.remember("Bread.", scope="recipes/").id == "Recipes/bread"


def test_a_new_name_never_makes_an_old_link_ambiguous(plain, write):
    write("a/plan.md", "The plan.\n")
    write("index.md", "[[plan]]\n")
    assert plain.remember("Another.", title="Plan", scope="b").id == "b/plan-2"
    assert [link.id for link in plain.show("index").links] == ["a/plan"]


@pytest.mark.parametrize(
    ("text", "title"),
    [
        ("Use pnpm in this repository. It is faster.", "Use pnpm in this repository"),
        ("Prefer tools, e.g. Ruff, that are fast", "Prefer tools, e.g. Ruff, that are fast"),
        ("- [ ] See [[a/b|the plan]] and `v1.2`", "See the plan and v1.2"),
        ("```sh\nmake test\n```", "make test"),
        ("部署之前先备份数据库。然后重启。", "部署之前先备份数据库"),
        ("word " * 40, "word " * 13 + "word…"),
    ],
)
def test_a_missing_title_is_the_first_sentence(text, title):
    assert title_from(text) == title


def test_a_text_with_frontmatter_keeps_it_and_gets_no_second_header(cli, folder):
    text = "\ufeff---\r\nzone: b # by hand\r\ntype: fact\r\n---\r\n# Kiln\r\n\r\nHot.\r\n"
    saved = cli("remember", "--tags", "x", "--json", input=text).data
    content = (folder / saved["path"]).read_text()
    assert saved["id"] == "kiln"
    assert content.startswith("---\nzone: b # by hand\ntype: fact\n")
    assert content.endswith("tags: [x]\n---\n# Kiln\n\nHot.\n")


def test_a_near_duplicate_is_mentioned_and_saved(cli, write):
    write("oven.md", "The small oven runs twenty degrees hot.\n")
    done = cli("remember", "Our small oven runs twenty degrees hot", "--json")
    assert [other["id"] for other in done.data["similar"]] == ["oven"]
    assert "similar to oven" in done.stderr


def test_saving_sees_edits_that_the_index_lacks_and_leaves_their_meaning_to_recall(
    vault, folder, write, tmp_path, monkeypatch
):
    write_tiny_model(tmp_path / "model", [["car", "automobile"], ["doctor", "physician"]])
    monkeypatch.setenv("MEMTOOL_MODEL", str(tmp_path / "model"))
    write("gone.md", "The automobile needs a physician.")
    write("changed.md", "Nothing yet.")
    Vault(folder).index()
    (folder / "gone.md").unlink()
    write("changed.md", "The automobile needs a physician.")
    first = Vault(folder).remember("The automobile needs a physician.")
    second = Vault(folder).remember("An automobile needs a physician.")
    assert [other.id for other in first.similar] == ["changed"]
    assert {other.id for other in second.similar} == {"changed", first.id}
    result = Vault(folder).index()
    assert (result.added, result.changed, result.removed) == (2, 1, 1)
    assert {hit.id for hit in Vault(folder).recall("car doctor")} == {"changed", first.id, second.id}


def test_a_superseded_note_leaves_recall_and_points_to_its_successor(vault, git):
    old = vault.remember("Staging listens on 8080.")
    new = vault.remember("Staging listens on 9090.", supersedes=old.id)
    assert [hit.id for hit in vault.recall("staging")] == [new.id]
    assert (vault.show(old.id).superseded_by, new.similar) == (new.id, ())
    assert git("show", "--name-only", "--format=").split() == [old.path, new.path]


def test_a_rule_waits_for_approval_and_retires_nothing_meanwhile(cli, plain, write):
    write("old.md", "Use npm.\n")
    done = cli("remember", "Use pnpm", "--type", "rule", "--supersedes", "old", "--set", "lifecycle=active")
    assert "memtool rules approve use-pnpm" in done.stderr
    assert (plain.show("use-pnpm").lifecycle, plain.show("old").lifecycle) == ("pending", "active")


def test_a_span_expires_from_now(plain):
    assert plain.show(plain.remember("Freeze.", expires="30d").id).fields["expires"] == "2026-03-31T09:30:00Z"


def test_inside_a_repository_notes_go_to_its_project_unless_global(vault, git, tmp_path):
    git("init", "shop", cwd=tmp_path)
    inside = Vault(vault.path, cwd=tmp_path / "shop")
    assert inside.remember("Local.").id == "projects/shop/local"
    assert inside.remember("General.", global_=True).id == "general"


@pytest.mark.parametrize(
    ("options", "error", "said"),
    [
        ({"text": " \n"}, UsageError, "empty"),
        ({"text": "\0\1\2\3" * 50}, UsageError, "not text"),
        ({"text": "x" * 11 * 2**20}, MemtoolError, "10 MB"),
        ({"text": "---\ntitle: a: b\n---\nx"}, UsageError, "line 2"),
        ({"text": "key ghp_" + "aB3dE5gH7jK9mN1pQ2sT4vW6yZ8cF0iL2oR4"}, MemtoolError, "credential"),
        ({"confidence": 1.5}, UsageError, "0 to 1"),
        ({"importance": "nan"}, UsageError, "0 to 1"),
        ({"expires": "01/02/2027"}, UsageError, "ambiguous"),
        ({"scope": "../out"}, UsageError, "outside"),
        ({"scope": ".git"}, UsageError, "hidden"),
        ({"scope": "a", "global_": True}, UsageError, "only one"),
        ({"related": "nothing"}, NotFoundError, "nothing"),
        ({"fields": {"a\nb": 1}}, UsageError, "key"),
        ({"fields": {"big": "x" * 300_000}}, MemtoolError, "256 KB"),
    ],
)
def test_bad_input_is_named_and_saves_nothing(plain, folder, options, error, said):
    with pytest.raises(error, match=said):
        plain.remember(**{"text": "Text."} | options)
    assert not list(folder.iterdir())


def test_without_git_the_note_is_saved_with_a_notice(vault, cli):
    done = cli("remember", "Still saved", env={"PATH": os.path.dirname(sys.executable)})
    assert (vault.path / "still-saved.md").is_file()
    assert "not committed" in done.stderr


def test_a_protected_note_is_not_superseded(folder, write):
    file = write("port.md", "---\nprotected: true\n---\nThe port is 8080.\n")
    with pytest.raises(MemtoolError, match="port is protected"):
        Vault(folder).remember("The port is 9090.", supersedes="port")
    assert list(folder.iterdir()) == [file] and "superseded" not in file.read_text()


def test_a_derived_title_follows_the_text_and_a_given_one_stays(plain, folder):
    derived, given = plain.remember("Auth uses Okta"), plain.remember("Login uses Okta", title="Okta login")
    for saved in (derived, given):
        head, _, body = (folder / saved.path).read_text().rpartition("---\n")
        (folder / saved.path).write_text(f"{head}---\n{body.replace('Okta', 'Auth0')}")
    assert {hit.title for hit in plain.list()} == {"Auth uses Auth0", "Okta login"}


@pytest.mark.parametrize(
    ("text", "value"), [("Ferries", "true"), ("---\nmemory: false\n---\nFerries", "false")]
)
def test_what_is_remembered_is_a_memory_unless_it_says_otherwise(plain, folder, text, value):
    assert f"memory: {value}\n" in (folder / plain.remember(text).path).read_text()


@pytest.mark.parametrize("secret", ["%%9100%%", "<private>9100</private>", "ghp_" + "9100aB3dE6gH" * 3])
def test_a_file_name_holds_nothing_that_is_hidden_from_agents(plain, secret):
    for text, title in ((f"# Pay {secret}\n\nMonthly.", None), ("Monthly.", f"Pay {secret}")):
        assert "9100" not in plain.remember(text, title=title, allow_secrets=True).path
    assert "9100" not in plain.remember(f"Pay is {secret}", allow_secrets=True).path
