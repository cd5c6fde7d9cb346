"""What an agent may see, and which notes are memories."""

import json
import random

import pytest

from memtool import Vault
from memtool.errors import CredentialError, MemtoolError, NotFoundError
from memtool.git import process
from memtool.notes import hidden
from memtool.serial import jsonable

TOKEN = "ghp_" + "a1B2c3D4e5" * 4
FILLER = "Words that fill a passage. " * 20


def everything(vault, *ids):
    """All that the library tells about the vault, as one text."""
    told = [vault.recall("kiln zebra", expand=True, include="all"), vault.recall(), vault.list(include="all")]
    told += [each(id) for id in ids for each in (vault.show, vault.neighbors)]
    return json.dumps([jsonable(each) for each in told]).lower()


HIDDEN = {
    "private": ("zebra.md", "---\nprivate: true\n---\n"),
    "private, mistyped": ("zebra.md", "---\nPrivate: ture\n---\n"),
    "by pattern": ("People/deep/zebra.md", ""),
    "by pattern, in another case": ("people/zebra.md", ""),
    "excluded in Obsidian": ("Old/zebra.md", ""),
    "excluded by an expression": ("2019/zebra.md", ""),
    "unreadable": ("zebra.md", "---\ntitle: Cache: Redis\nlifecycle: pending\n---\n"),
    "private, with no space": ("zebra.md", "---\nprivate:true\ntags: [a]\n---\n"),
    "private, below a broken line": ("zebra.md", "---\nPay and perks\nprivate: true\n---\n"),
    "private, and again by a template": ("zebra.md", "---\nprivate: true\ntags: [a]\nprivate:\n---\n"),
    "private, below blank lines": ("zebra.md", "\n\n \n\n\n---\nprivate: true\n---\n"),
    "named for a credential": (f"zebra {TOKEN}.md", ""),
    "pending": ("zebra.md", "---\nlifecycle: pending\n---\n"),
    "rejected": ("zebra.md", "---\nlifecycle: rejected\n---\n"),
    "an unapproved rule": ("zebra.md", "---\ntype: rule\n---\n"),
}


@pytest.mark.parametrize(("path", "head"), HIDDEN.values(), ids=HIDDEN)
def test_a_hidden_note_does_not_exist_for_an_agent(folder, write, notices, path, head):
    write("memtool.toml", 'format = 1\nprivate = ["People/"]\n')
    write(".obsidian/app.json", json.dumps({"userIgnoreFilters": ["Old/", r"/^\d{4}/", "/(/"]}))
    write(path, f"{head}The kiln of a zebra. See [[open]].\n")
    write("open.md", "The kiln.\n")
    agent = Vault(folder, actor="agent:test", reporter=notices)
    assert "zebra" not in everything(agent, "open") + str(notices.lines)
    assert agent.list(include="all").total == 1
    for name in (path, path[:-3], "zebra", "zebr"):
        with pytest.raises(NotFoundError) as error:
            agent.show(name)
        assert str(error.value) == f"there is no note {name!r}; `memtool recall` and `memtool list` find ids"
    person = Vault(folder)
    assert person.recall("zebra", include="all")[0].path == path
    assert [hit.id for hit in person.recall("kiln", reviewed_only=True)] == ["open"]


def test_a_link_does_not_name_a_private_note(folder, write):
    write("zebra pay.md", "---\nprivate: yes\n---\nMuch.\n")
    text = "The kiln: [[zebra pay|a zebra]], ![[zebra pay#Top]], [zebra](zebra%20pay.md) and [[other]].\n"
    write("open.md", f"---\nrelated:\n  - '[[zebra pay]]'\n---\n{text}")
    write("other.md", "Other.\n")
    agent = Vault(folder, actor="agent:test")
    assert "zebra" not in everything(agent, "open")
    assert "[[other]]" in agent.show("open").body
    assert Vault(folder).show("open").body == text


def test_privacy_takes_hold_in_a_running_process(folder, write):
    write("a/zebra.md", "Kiln.\n")
    write("b/zebra.md", "Kiln.\n")
    vault = Vault(folder)

    def seen():
        vault.reload()
        with vault.workspace.request(actor="agent:test"):
            return [hit.id for hit in vault.list(sort="path")]

    assert seen() == ["a/zebra", "b/zebra"]
    write("memtool.toml", 'format = 1\nprivate = ["a/"]\n')
    assert seen() == ["b/zebra"]
    write("b/zebra.md", "---\nprivate: true\n---\nKiln.\n")
    assert (seen(), len(vault.list())) == ([], 2)


SPANS = {
    "inline": "The kiln %%zebra%% is hot.",
    "tag": "The kiln <PRIVATE>zebra <private>x</private> zebra</private> is hot.",
    "across passages": f"The kiln is hot.\n\n%%\n{FILLER}\n\n# Zebra\n\n{FILLER} zebra #zebra [[other]]\n%%",
    "never closed": "The kiln is hot.\n\n<private>\n\nzebra",
    "around code": "The kiln is hot. %%\n```\na %% b\n```\nzebra %%",
    "closed by an indented line": "%%\n\n    zebra %%\n\nThe kiln is hot. %%zebra%%",
    "in the title": "# Kiln %%zebra%%\n\nIt is hot.",
    "in the header": "---\ndescription: Hot %%zebra%%\n---\nThe kiln is hot.",
}


@pytest.mark.parametrize("text", SPANS.values(), ids=SPANS)
def test_hidden_spans_are_neither_shown_nor_matched(folder, write, text):
    write("open.md", f"{text}\n")
    write("other.md", "Other.\n")
    agent, person = Vault(folder, actor="agent:test"), Vault(folder)
    assert "zebra" not in everything(agent, "open", "other")
    assert (len(agent.recall("zebra")), agent.show("other").backlinks) == (0, ())
    assert "hot" in agent.show("open").body
    assert [hit.id for hit in agent.recall("kiln")] == [hit.id for hit in person.recall("zebra")] == ["open"]
    assert len(agent.list()) == len(person.list()) == 2


def test_code_hides_nothing():
    text = "Use `%%` or `<private>`.\n\n```python\n%%time\n```\n\n    100%%\n\nEnd.\n"
    assert hidden.strip(text) == text


def test_stripping_keeps_lines_and_loses_only_what_is_marked():
    chance = random.Random(7)
    for _ in range(200):
        pieces = [chance.choice(["open", "\n", "\n\n", "# open", "- open", None]) for _ in range(12)]
        marks = ("%%shut%%", "%%\nshut\n\n# shut\n%%", "<private>shut %% shut\n</private>", "%%<private>%%")
        text = "".join(piece or chance.choice(marks) for piece in pieces)
        stripped = hidden.strip(text)
        assert "shut" not in stripped
        assert [stripped.count(each) for each in ("open", "\n")] == [text.count("open"), text.count("\n")]


def test_credentials_are_redacted_for_an_agent_alone(folder, write):
    write("open.md", f"---\ntitle: {TOKEN} for the kiln\n---\nThe kiln takes {TOKEN}.\n")
    agent = Vault(folder, actor="agent:test")
    assert TOKEN.lower() not in everything(agent, "open")
    assert agent.recall("kiln")[0].text == "The kiln takes [redacted]."
    assert not agent.recall(TOKEN)
    assert TOKEN in Vault(folder).recall("kiln")[0].text


def test_an_unreviewed_entry_is_left_out_of_its_journal(folder, write):
    day = "journal/2026-03-01"
    write(f"{day}.md", "# Day\n\n## 09:00 Zebra\ncaptured:: hook\n\nKiln zebra.\n\n## 10:00 Mine\n\nKiln.\n")
    agent = Vault(folder, actor="agent:test")
    assert "zebra" not in everything(agent, day)
    assert [agent.show(hit.id).body for hit in agent.recall("kiln")] == ["Kiln."]


def test_only_a_memory_expires(folder, write):
    write(".memtool/projects/shop-1.json", '{"scope": "projects/shop"}')
    heads = {
        "passport": "type: document\n",
        "projects/unrecorded/a": "",
        "projects/shop/opted-out": "type: fact\nmemory: false\n",
        "marked": "memory: true\n",
        "typed": "type: Decision\n",
        "projects/shop/deep/a": "",
    }
    for id, head in heads.items():
        write(f"{id}.md", f"---\n{head}expires: 2020-01-01\n---\nKiln.\n")
    assert {hit.id for hit in Vault(folder).recall("kiln")} == set([*heads][:3])


def test_what_was_saved_without_a_mark_stays_a_memory(vault, folder, write, git, monkeypatch):
    def save(name, operation, actor, title, text):
        write(f"{name}.md", f"---\ntitle: {title}\ntype: note\nexpires: 2020-01-01\n---\n{text}\n")
        git("add", ".")
        git("commit", "-m", f"Save\n\nMemtool-Operation: {operation}\nMemtool-Actor: {actor}")

    save("derived", "remember", "agent:old", "Auth uses Okta", "Auth uses Okta")
    save("given", "remember", "person", "Okta notes", "Auth uses Okta as well")
    save("own", "edit", "person", "Auth uses Okta", "Auth uses Okta, in the library")
    for name in ("derived", "given", "own"):
        file = folder / f"{name}.md"
        file.write_text(file.read_text().replace("---\nAuth uses Okta", "---\nAuth uses Auth0"))
    assert [hit.id for hit in vault.recall("auth0")] == ["own"]
    vault.move("derived", "moved")
    assert Vault(folder).show("moved").title == "Auth uses Auth0"

    monkeypatch.setattr(process, "_start", lambda *_, **__: pytest.fail("git was run"))
    hits = Vault(folder).recall("auth0", include="expired")
    assert {hit.id: (hit.title, hit.saved_by) for hit in hits} == {
        "moved": ("Auth uses Auth0", "agent:old"),
        "given": ("Okta notes", None),
        "own": ("Auth uses Okta", None),
    }


def test_a_derived_title_follows_the_text_until_it_is_changed_by_hand(folder):
    vault, agent = Vault(folder), Vault(folder, actor="agent:test")
    file = folder / vault.remember("Auth uses Okta").path
    file.write_text(file.read_text().replace("---\nAuth uses Okta", "---\nAuth uses Auth0"))
    assert agent.recall("auth")[0].title == vault.show(file.stem).title == "Auth uses Auth0"
    assert "Okta" not in agent.show(file.stem).content
    vault.update(file.stem, "Auth uses Keycloak")
    assert "title: Auth uses Keycloak\n" in file.read_text()
    file.write_text(file.read_text().replace("title: Auth uses Keycloak", "title: Login"))
    assert agent.recall("auth")[0].title == "Login"


def test_a_derived_title_and_file_name_quote_no_hidden_text(folder):
    saved = Vault(folder).remember("The kiln <private>of zebra</private> is hot")
    assert (saved.id, saved.title) == ("the-kiln-is-hot", "The kiln is hot")


def test_a_move_out_of_a_private_folder_says_so(folder, write, notices):
    write("memtool.toml", 'format = 1\nprivate = ["People/"]\n')
    write("People/dana.md", "Pay.\n")
    Vault(folder, reporter=notices).move("dana", "/")
    assert any("agents can read it there" in line for line in notices.lines)


@pytest.mark.parametrize("change", [{"lifecycle": "pending"}, {"confidence": 0.1}])
def test_an_agent_cannot_send_a_protected_note_back_to_review(folder, change):
    id = Vault(folder).remember("The kiln is hot.", protected=True).id
    with pytest.raises(MemtoolError, match="protected"):
        Vault(folder, actor="agent:test").update(id, set=change)
    assert Vault(folder).show(id).lifecycle == "active"


@pytest.mark.parametrize("text", ["The kiln's password is Xk39dkeL2q", "DB_PASSWORD=Xk39dkeL2q"])
def test_a_password_is_refused_from_an_agent_and_a_person_is_warned(folder, notices, text):
    agent = Vault(folder, actor="agent:test")
    id = agent.remember("The kiln's password is in the safe.").id
    for save in (agent.remember, agent.jot, lambda text: agent.update(id, append=text)):
        with pytest.raises(CredentialError) as error:
            save(text)
        assert "Xk39" not in str(error.value)
    assert not any("Xk39" in file.read_text() for file in folder.rglob("*.md"))
    Vault(folder, reporter=notices).update(id, append=text)
    assert "seems to hold a password" in str(notices.lines)
    assert agent.update(id, append="It is changed yearly.").changed


def test_nothing_is_saved_among_a_notes_apps_backups(folder, write):
    write("logseq/config.edn", "{}")
    with pytest.raises(MemtoolError, match="is ignored"):
        Vault(folder).remember("The kiln.", scope="logseq/bak")


@pytest.mark.parametrize("change", [{"superseded_by": "[[other]]"}, {"code": ["gone.py"]}])
def test_an_agent_cannot_mark_an_approved_rule_as_outdated(folder, change):
    person = Vault(folder)
    id = person.remember("Never open the kiln.", type="rule").id
    person.approve_rule(id)
    with pytest.raises(MemtoolError, match="change an approved rule"):
        Vault(folder, actor="agent:test").update(id, set=change)
