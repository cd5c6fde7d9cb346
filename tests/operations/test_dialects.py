"""Vaults of other apps: backlinks, doctor, show, move and concealment agree on what each link means."""

import pytest

from memtool import Vault


def sources(vault, name):
    return sorted({link.id for link in vault.show(name).backlinks})


def test_logseq(plain, write):
    write("logseq/config.edn", "{}")
    write("logseq/bak/pages/user.md", "- an old copy\n")
    write("pages/Art___Clay.md", "alias:: Mud, [[Wet earth]]\ntags:: craft, [[slow work]]\n\n- # Part\n")
    write("pages/x.md", "title:: C# tips?\n\n- text\n")
    write("journals/2020_01_02.md", "- [[mud]] #[[two words]]\n")
    text = "## Top\n\t- [[{}]] [[Wet earth]] [[no file yet]]\n\t\t- [see]([[C# tips?]]) [[Jan 2nd, 2020]]\n"
    user = write("pages/user.md", text.format("art/clay"))
    clay = plain.show("[[Art/Clay]]")
    assert (clay.title, clay.tags) == ("Art/Clay", ("craft", "slow-work"))
    assert sources(plain, "Mud") == ["journals/2020_01_02", "pages/user"]
    assert sources(plain, "pages/x") == sources(plain, "Jan 2nd, 2020") == ["pages/user"]
    assert plain.doctor() == ()
    assert not plain.recall("old copy")
    plain.move("Art/Clay", "pages/Craft___Clay")
    assert user.read_text() == text.format("Craft/Clay")


def test_dendron(plain, write):
    write("main/a.kiln.md", "## Start\nHot.\n## Next\n")
    write("other/a.kiln.md", "A namesake.\n")
    text = "[[The kiln|{0}]] [[dendron://main/{0}#start]] "
    text += "![[Label|dendron://main/{0}#start,1:#*]] ![[a.*]] #a.b.\n"
    user = write("main/user.md", text.format("a.kiln"))
    assert plain.doctor()
    write("dendron.yml", "version: 5\n")  # what was indexed before is read again
    assert plain.doctor() == ()
    assert (sources(plain, "main/a.kiln"), sources(plain, "other/a.kiln")) == (["main/user"], [])
    assert plain.show("user").tags == ("a.b",)
    assert plain.show("[[x|dendron://main/a.kiln#start,1:#*]]").body == "Hot.\n"
    plain.move("main/a.kiln", "main/b.oven")
    assert user.read_text() == text.format("b.oven")
    plain.move("main/b.oven", "other/")
    assert user.read_text() == text.format("b.oven").replace("//main", "//other")


def test_foam_has_placeholders_but_a_missing_picture_is_broken(plain, write):
    write(".vscode/foam.json", "{}")
    write("a.md", "[[later]]\n![[gone.png]]\n")
    assert [(problem.line, problem.kind) for problem in plain.doctor()] == [(2, "broken-link")]


def test_show_takes_every_anchor_that_doctor_accepts(plain, write):
    write("log.md", '## Breaking\none\n## Breaking\ntwo\n## Other {#id}\n<a id="spot"></a>three\n')
    names = {"breaking-1": "two", "id": "three", "spot": "three"}
    write("user.md", " ".join(f"[x](log.md#{name})" for name in names))
    assert plain.doctor() == ()
    assert all(plain.show(f"log#{name}").body.endswith(f"{word}\n") for name, word in names.items())


def test_tags_that_obsidian_rejects_are_respelt_and_found_either_way(plain):
    saved = plain.remember("Templates are slow to compile.", tags="c++,2024")
    assert plain.show(saved.id).tags == ("cpp", "y2024")
    assert [hit.id for hit in plain.recall("templates", tags="c++")] == [saved.id]


@pytest.mark.parametrize(
    ("marker", "link"),
    [
        (".obsidian/x", "[[salary|a [Salary] c]]"),
        (".obsidian/x", "[a [Salary] c](salary.md 'Salary')"),
        (".obsidian/x", "[Salary][k] and [k]\n\n## Far below\n\n[k]: salary.md 'Salary'"),
        (".obsidian/x", '<a href="salary.md">Salary</a> <img alt="Salary" src="salary.md">'),
        (
            ".obsidian/x",
            '[Salary](obsidian://open?vault=Any&file=salary) <a href="obsidian://vault/v/salary">Salary</a>',
        ),
        ("dendron.yml", "[[Salary|salary]] ![[dendron://vault/salary#a,1:#*]]"),
        ("logseq/config.edn", "[[Wages]] [Salary]([[Wages]])\n## Top\n\t- <private>Salary</private>"),
    ],
)
def test_a_link_of_any_form_does_not_name_a_private_note_to_an_agent(folder, write, marker, link):
    write(marker, "")
    write("salary.md", "private:: true\nalias:: Wages\n\nText.\n")
    write("user.md", f"Walrus {link}\n")
    agent = Vault(folder, actor="agent:test")
    seen = repr([agent.show("user"), agent.recall("walrus"), agent.doctor()]).lower()
    assert "(a private note)" in seen
    assert "salary" not in seen
    assert "wages" not in seen


def test_adopting_ends_with_a_true_summary(cli, write, folder):
    for path in ("a.md", "b.md", "pic.png", "Passwords.csv", "dendron.yml"):
        write(path, "text\n")
    write("c.md", "---\nprivate: true\n---\n")
    told = cli("init", str(folder)).stdout
    for words in (
        "3 notes and 1 attachment",
        "Dendron",
        "5 files to commit; 1 held back (Passwords.csv)",
        "read 2 notes; 1 private",
    ):
        assert words in told


def test_a_typed_edge_names_a_logseq_page_as_logseq_does(plain, write):
    write("logseq/config.edn", "{}")
    write("pages/Art___Clay.md", "- Wet.\n")
    user = write("pages/user.md", "---\nrelated: ['[[Art/Clay]]']\n---\n- Text\n")
    assert not plain.link("user", "Art/Clay").changed
    plain.unlink("user", "Art/Clay")
    assert "related" not in user.read_text()
