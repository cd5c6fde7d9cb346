import random

import pytest

from memtool import MemtoolError, Vault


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


def test_no_series_of_moves_changes_what_a_link_means(plain, write):
    chance = random.Random(11)
    ids = ["p", "a/q", "a/r", "b/r", "b/c/s"]
    for id_ in ids:
        links = [chance.choice(["[[{}]]", "[x](/{}.md)", "[[{}.md|x]]"]).format(other) for other in ids]
        write(f"{id_}.md", f"# Note {id_}\n\n{' '.join(links)}\n\n[[q]] [[s]]\n")

    def graph():
        return {
            note.title: [plain.show(link.id).title for link in note.links] for note in map(plain.show, ids)
        }

    before = graph()
    for _ in range(25):
        new = chance.choice(["", "a/", "b/", "b/c/", "b/a/"]) + chance.choice("pqrst")
        if new not in ids:
            ids[index] = plain.move(ids[index := chance.randrange(len(ids))], new).id
            assert graph() == before
            assert not [found for found in plain.doctor() if "link" in found.kind]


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
