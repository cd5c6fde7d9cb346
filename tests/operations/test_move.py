import itertools
import json
import os
import posixpath
import random
from collections import Counter
from contextlib import suppress
from urllib.parse import quote

import pytest

from memtool import MemtoolError, Vault
from memtool.errors import ConflictError, UsageError
from memtool.notes.links import find_links
from memtool.notes.names import Files
from memtool.recall import usage


@pytest.fixture
def plain(folder, notices):
    return Vault(folder, reporter=notices)


def test_links_of_every_form_follow_in_one_commit_and_code_stays(vault, write, git):
    def text(name, path, relative):
        head = f'---\r\nrelated:\r\n  - "[[{name}]]" # why\r\n---\r\n'
        wiki = (
            f"[[{name}|label]] ![[{name}#Key]] [[{path}.md#^b]] | [[{name}\\|x]] | [a]({relative}.md#Key)\r\n"
        )
        return f"\ufeff{head}{wiki}`[[map]]` [[roadmap]] [b](https://example.com/map.md)\r\n```\r\n[[map]]\r\n```"

    write("a/map.md", "# Key\n")
    write("roadmap.md", "Other.\n")
    file = write("b/user.md", text("map", "a/map", "../a/map"))
    git("add", ".")
    git("commit", "-m", "Add")
    assert vault.move("map", "c/sea chart", dry_run=True).relinked == ("b/user",)
    assert git("status", "--porcelain") == ""
    moved = vault.move("map", "c/sea chart")
    assert file.read_bytes() == text("sea chart", "c/sea chart", "../c/sea%20chart").encode()
    changed = git("show", "--name-only", "--no-renames", "--format=", moved.commit).splitlines()
    assert changed == ["a/map.md", "b/user.md", "c/sea chart.md"]
    assert not (vault.path / "a").exists()


def test_the_moved_note_keeps_its_own_links_and_pictures(plain, write):
    write("a/pic.png", b"\x89PNG")
    write("a/peer.md", "Peer.\n")
    write("b/deep/peer.md", "A namesake.\n")
    write("a/n.md", "![](pic.png) ![[pic.png]] [p](peer.md) [[peer]] [[#Top]] [[n#Top]]\n")
    plain.move("a/n", "b/deep/")
    expected = "![](../../a/pic.png) ![[pic.png]] [p](../../a/peer.md) [[a/peer]] [[#Top]] [[n#Top]]\n"
    assert plain.show("b/deep/n").body == expected


def test_definitions_html_addresses_and_canvases_follow(plain, write):
    def texts(name):
        note = (
            f"[k]: {name}.md 'Kiln'\n[[{name}|a [b] c]] <a class=x href=\"{name}.md#top\">k</a>\n"
            f"[o](obsidian://open?vault=vault&file={name}%23Top) obsidian://vault/vault/{name}.\n"
        )
        nodes = [
            {"type": "file", "file": f"{name}.md"},
            {"type": "text", "text": f'"Sée"\n[[{name}]] `[[kiln]]`'},
        ]
        return note, json.dumps({"nodes": nodes}, indent="\t", ensure_ascii=False)

    write("kiln.md", "# Top\n")
    files = write("user.md", texts("kiln")[0]), write("board.canvas", texts("kiln")[1])
    moved = plain.move("kiln", "furnace")
    assert tuple(file.read_text("utf-8") for file in files) == texts("furnace")
    assert (moved.relinked, moved.left, plain.doctor()) == (("board.canvas", "user"), (), ())
    (plain.path / "furnace.md").unlink()
    assert Counter(problem.path for problem in plain.doctor()) == {"board.canvas": 2, "user.md": 5}


def test_what_cannot_be_rewritten_is_listed(plain, write, notices):
    write("a/kiln.md", "One.\n")
    write("b/kiln.md", "Two.\n")
    write("user.md", "[[kiln]]\nobsidian://open?vault=Other&file=a%2Fkiln\n")
    write(".gitignore", "drafts/\n")
    write("drafts/idea.md", "[[a/kiln]]\n")
    write("list.base", 'filters:\n  and:\n    - file.hasLink("a/kiln")\n')
    left = [(each.path, each.line, each.kind) for each in plain.move("a/kiln", "furnace").left]
    assert left == [
        ("user.md", 1, "ambiguous-link"),
        ("user.md", 2, "vault"),
        ("drafts/idea.md", 0, "ignored"),
        ("list.base", 3, "mention"),
    ]
    assert sum(line.startswith("not rewritten") for line in notices.lines) == 4


def test_a_folder_takes_all_its_files_and_commits_only_what_git_may_hold(vault, write, git, contents):
    write("til/zsh/glob.md", "![](img/a.png) [up](../index.md) [[til/zsh/glob]]\n")
    write("til/zsh/img/a.png", b"\x89PNG\0")
    write("til/index.md", "[all](zsh/) ![[til/zsh/img/a.png|100]] [[glob]]\n")
    git("add", ".")
    git("commit", "-m", "Add")
    write("til/zsh/.netrc", "machine m\n").chmod(0o600)
    write("til/zsh/Passwords.csv", "a,b\n")
    before = contents()
    vault.move("til/zsh", "shell/zsh")
    assert vault.show("glob").body == "![](img/a.png) [up](../../til/index.md) [[shell/zsh/glob]]\n"
    assert vault.show("index").body == "[all](../shell/zsh/) ![[shell/zsh/img/a.png|100]] [[glob]]\n"
    assert git("ls-files", "shell").split() == ["shell/zsh/glob.md", "shell/zsh/img/a.png"]
    assert (vault.path / "shell/zsh/.netrc").stat().st_mode & 0o777 == 0o600
    assert not (vault.path / "til/zsh").exists()
    vault.undo()
    assert contents() == before


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("memtool.toml", 'private = ["work/hr/"]'),
        (".gitignore", "/work/hr/"),
        (".git/info/exclude", "/work/hr/"),
    ],
)
def test_a_folder_is_not_moved_out_from_under_a_pattern(vault, write, contents, file, text):
    write("work/hr/pay.md", "Pay.\n")
    write(file, f"{text}\n")
    before = contents()
    with pytest.raises(MemtoolError, match=r"work/hr/pay\.md is"):
        Vault(vault.path).move("work", "job")
    assert contents() == before


FORMS = [
    "[[{bare}]]",
    "[[{id}|x [y]]]",
    "![[{path}#a]]",
    "[x]({near})",
    "[x](</{path}>)",
    "[r]: {near}",
    '<img src="{near}">',
]
FORMS += ["obsidian://open?file={quoted}", "[[./{raw}]]"]


def test_after_any_move_links_lead_where_they_led_and_undo_restores_every_byte(vault, write, git, contents):
    chance = random.Random(0)
    paths = ["p.md", "a/q.md", "a/r.md", "b/r.md", "b/c/s t.md", "b/c/pic.png", "a/pic.png", "a/b/p.md"]
    for number, path in enumerate(paths):
        lines = []
        for other, form in itertools.product(paths, FORMS):
            raw, id_ = (
                posixpath.relpath(f"/{other}", posixpath.dirname(f"/{path}")),
                other.removesuffix(".md"),
            )
            names = {"bare": posixpath.basename(id_), "near": quote(raw), "quoted": quote(id_, safe="")}
            lines.append(form.format(id=id_, path=other, raw=raw, **names))
        write(path, chance.choice(["\n", "\r\n"]).join([f"File {number}", *chance.sample(lines, 40)]))
    git("add", ".")
    git("commit", "-m", "Add")

    def targets():
        """For each link, the file that it means, known by its first line."""
        texts = {path: data.decode() for path, data in contents().items() if data.startswith(b"File")}
        files = Files(
            [p for p in texts if p.endswith(".md")], unsearched=[p for p in texts if p.endswith(".png")]
        )
        return {
            (text[:6], number): [texts[path][:6] for path in files.resolve(found.link, source)]
            for source, text in texts.items()
            for number, found in enumerate(find_links(text) if source.endswith(".md") else ())
        }

    wanted, states = {link: meant for link, meant in targets().items() if len(meant) == 1}, []
    assert len(wanted) > 200
    while len(states) < 12:
        present = sorted(path for path, data in contents().items() if data.startswith(b"File"))
        old = chance.choice(present)
        old = f"{posixpath.dirname(old)}/" if "/" in old and chance.random() < 0.5 else old
        before = contents()
        with suppress(UsageError, ConflictError):
            vault.move(
                old,
                chance.choice(["", "a/", "b/", "b/c/", "é (1)/"])
                + chance.choice(["p", "r", "b", "pic", "s t"]),
            )
            states.append(before)
        assert {link: meant for link, meant in targets().items() if link in wanted} == wanted
    for before in reversed(states):
        vault.undo()
        assert contents() == before


def test_recall_counts_follow_a_rename_in_an_editor_and_are_never_doubled(plain, write):
    file = write("kiln.md", "Firing clay.\n")
    plain.recall("clay")
    file.rename(file.with_name("furnace.md"))
    plain = Vault(plain.path)
    plain.recall("clay")
    plain.move("furnace", "kiln")
    plain.move("kiln", "furnace")
    assert usage.totals(plain.workspace)["furnace"].count == 2


def test_a_path_from_the_top_stays_exact_for_other_programs(plain, write):
    write("site/a/n.md", "N.\n")
    file = write("user.md", "[x](/site/a/n.md) [y](/a/n.md) [[site/a/n]] [[n]]\n")
    plain.move("site/a", "site/b/site/a")
    assert file.read_text() == "[x](/site/b/site/a/n.md) [y](/b/site/a/n.md) [[site/b/site/a/n]] [[n]]\n"


def test_a_name_means_the_note_and_a_slash_the_folder(plain, write):
    write("zsh/zsh.md", "About it.\n")
    assert plain.move("zsh", "zsh/index").id == "zsh/index"
    assert plain.move("zsh/", "shell/").path == "shell/zsh"
    with pytest.raises(MemtoolError, match="only a person can move a folder"):
        Vault(plain.path, actor="agent:test").move("shell/", "other")


def test_a_move_may_change_only_letter_case(plain, write):
    write("plan.md", "Text.\n")
    assert plain.move("plan", "Plan").id == "Plan"
    assert [file.name for file in plain.path.iterdir()] == ["Plan.md"]


@pytest.mark.parametrize(
    "to", ["Taken", "../out", ".hidden/a", ".a", "why?", "a#b", "a[1]", "nul", "a", "", "/etc/a"]
)
def test_a_bad_destination_changes_nothing(plain, write, to):
    write("a.md", "A.\n")
    write("taken.md", "Taken.\n")
    with pytest.raises(MemtoolError):
        plain.move("a", to)
    assert sorted(file.name for file in plain.path.iterdir()) == ["a.md", "taken.md"]


def test_a_name_that_would_break_a_header_is_refused(plain, write):
    write("a.md", "A.\n")
    file = write("b.md", text := "---\nrelated: '[[a]]'\n---\n")
    with pytest.raises(MemtoolError, match=r"b\.md"):
        plain.move("a", "it's")
    assert file.read_text() == text


@pytest.mark.skipif(os.name == "nt", reason="needs symbolic links")
def test_a_symlink_is_not_made_a_copy_of_its_target(plain, write, folder):
    (folder / "link.md").symlink_to(write("People/dana.md", "Pay.\n"))
    with pytest.raises(MemtoolError, match="symlink"):
        plain.move("link", "open")
    assert (folder / "link.md").is_symlink() and not (folder / "open.md").exists()


@pytest.mark.parametrize(
    ("link", "target", "moved"),
    [
        ("link.md", "People/dana.md", "dana"),
        (".claude/link.md", "../People/dana.md", "People/"),
        ("staff", "People", "People/"),
    ],
)
def test_a_move_breaks_no_symlink(plain, write, folder, link, target, moved):
    write("People/dana.md", "Pay.\n")
    write("People/eli.md", "Tea.\n")
    (folder / link).parent.mkdir(exist_ok=True)
    (folder / link).symlink_to(target)
    with pytest.raises(MemtoolError, match=f"symlink {link}"):
        plain.move(moved, "elsewhere")
    assert (folder / link).exists() and plain.move("eli", "elsewhere").id == "elsewhere"
