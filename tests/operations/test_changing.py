"""show, update and forget, on files as people really save them."""

import codecs
import json
import random
from datetime import UTC, datetime, timedelta

import pytest

from memtool import ConflictError, MemtoolError, NotFoundError, UsageError, Vault
from memtool.serial import dumps

NOW = datetime(2026, 3, 1, 9, 30, tzinfo=UTC)
BY_HAND = "---\nzone: b\n# checked by hand\narea: 'north'\n---\n# Café\n\nOpen.\n"
SAVED_AS = {
    "plain": str.encode,
    "BOM and CRLF": lambda text: codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode(),
    "UTF-16": lambda text: text.encode("utf-16"),
    "Latin-1": lambda text: text.encode("latin-1"),
}


@pytest.fixture
def plain(folder, notices):
    return Vault(folder, reporter=notices, clock=lambda: NOW)


@pytest.mark.parametrize(
    "broken", ["title: Cache: eviction rules\n---", "title: *draft*\n---", "title: open"]
)
def test_one_broken_header_hides_nothing_and_is_named_once(plain, write, notices, broken):
    write("a.md", "Walrus one.\n")
    write("b.md", f"---\n{broken}\nWalrus two.\n")
    write("c.md", "---\ntype: fact\n---\nWalrus three.\n")
    for _ in range(2):
        assert {hit.id for hit in plain.recall("walrus")} == {"a", "b", "c"}
    assert len([line for line in notices.lines if "b.md:" in line]) == 1
    assert "Walrus two." in plain.show("b").body


@pytest.mark.parametrize("change", [{"set": {"tags": "x"}}, {"text": "New."}, {"unset": "tags"}])
def test_a_broken_header_is_never_stacked_on_or_dropped(plain, write, change):
    file = write("pots.md", text := "---\ntags: [kiln, glaze\n---\nBody.\n")
    with pytest.raises(MemtoolError, match=r"pots\.md:2: .*YAML"):
        plain.update("pots", **change)
    assert file.read_text() == text


def test_reading_leaves_files_and_git_as_they_were(vault, write, git):
    files = [write("bare.md", "Walrus [[headed]].\n"), write("headed.md", BY_HAND)]
    git("add", ".")
    git("commit", "-m", "Add")
    before = [file.stat().st_mtime_ns for file in files]
    assert vault.recall("walrus") and vault.show("bare").links and vault.neighbors("bare") and vault.tree()
    assert [file.stat().st_mtime_ns for file in files] == before
    assert git("status", "--porcelain") == ""


@pytest.mark.parametrize("save", SAVED_AS.values(), ids=SAVED_AS)
def test_an_edit_changes_its_own_lines_and_no_other_byte(plain, write, save):
    file = write("a.md", save(BY_HAND))
    assert plain.show("a").fields == {"zone": "b", "area": "north"}
    plain.update("a", set={"status": "done"})
    assert file.read_bytes() == save(BY_HAND.replace("'\n", "'\nstatus: done\n"))
    plain.update("a", unset="status", append="Até.")
    assert file.read_bytes() == save(BY_HAND + "\nAté.\n")
    plain.update("a", "Shut.")
    assert file.read_bytes() == save(BY_HAND.replace("Open", "Shut"))
    plain.update("a", content=BY_HAND + "More.\n")
    assert file.read_bytes() == save(BY_HAND + "More.\n")


def test_whole_content_keeps_the_bytes_of_the_lines_it_keeps(plain, write):
    chance = random.Random(5)
    for _ in range(30):
        lines = [b"\xc3\xa9\xc3\xa9 %d" % n + chance.choice([b"\n", b"\r\n", b"\xff\n"]) for n in range(8)]
        file = write("a.md", b"".join(lines))
        shown, gone = plain.show("a").content.split("\n"), chance.randrange(8)
        del shown[gone], lines[gone]
        plain.update("a", content="\n".join(shown))
        assert file.read_bytes() == b"".join(lines)


@pytest.mark.parametrize(
    ("line", "title", "tags"),
    [
        ("tags: [{a: b}]", "a", []),
        ("tags:", "a", []),
        ("tags: solo", "a", ["solo"]),
        ("title: 1984", "1984", []),
        ("title: no", "no", []),
        ("2031: plan", "a", []),
        ("due: 2031-02-03", "a", []),
    ],
)
def test_values_of_unexpected_types_are_shown_as_typed(plain, write, line, title, tags):
    write("a.md", f"---\n{line}\n---\nBody.\n")
    shown = json.loads(dumps(plain.show("a")))
    assert (shown["title"], shown["tags"]) == (title, tags)


def test_a_new_text_renews_the_date_and_a_title_that_came_from_the_old_text(plain):
    derived, named = plain.remember("Port is 8080."), plain.remember("Port is 8080.", title="Port")
    for saved, title in ((derived, "Port is 9090"), (named, "Port")):
        plain.update(saved.id, "Port is 9090.")
        note = plain.show(saved.id)
        assert (note.title, note.fields["updated"]) == (title, "2026-03-01T09:30:00Z")


def test_the_same_text_again_makes_no_commit(vault):
    result = vault.update(vault.remember("Same.").id, "Same.")
    assert (result.changed, result.commit) == (False, None)


def test_a_stale_version_is_a_conflict(plain, write):
    file = write("a.md", "One.\n")
    version = plain.update("a", content="Two.\n", expected=plain.show("a").version).version
    assert version == plain.show("a").version
    file.write_text("Theirs.\n")
    with pytest.raises(ConflictError):
        plain.update("a", content="Mine.\n", expected=version)
    assert file.read_text() == "Theirs.\n"


def test_update_on_the_command_line(cli, write):
    file = write("a.md", "- one\n")
    cli("update", "a", "--append", "- two")
    cli("update", "a", "- three", "--append")
    cli(
        "update",
        "a",
        "--append",
        "--set",
        "tags=x, y",
        "--set",
        "v=1.10",
        "--set",
        "up=[[b]]",
        input="- four",
    )
    assert (
        file.read_text() == '---\ntags: [x, y]\nv: "1.10"\nup: "[[b]]"\n---\n- one\n- two\n- three\n- four\n'
    )
    assert "KEY=VALUE" in cli("update", "a", "--set", "oops", code=2).stderr


@pytest.mark.parametrize(
    "change", [{}, {"text": " "}, {"set": {"lifecycle": "gone"}}, {"set": {"a": 1}, "unset": "a"}]
)
def test_a_meaningless_update_is_refused(plain, write, change):
    write("a.md", "Text.\n")
    with pytest.raises(UsageError):
        plain.update("a", **change)


def test_a_change_never_guesses_or_leaves_the_vault(plain, write, tmp_path):
    write("a/plan.md", "A.\n")
    write("b/plan.md", "B.\n")
    (tmp_path / "outside.md").write_text("Outside.\n")
    with pytest.raises(NotFoundError, match="a/plan, b/plan"):
        plain.update("plan", "New.")
    for name in ("../outside", str(tmp_path / "outside.md"), "pla", "\0"):
        with pytest.raises(NotFoundError):
            plain.update(name, "New.")


def test_links_skip_code_and_never_match_the_end_of_a_name(plain, write):
    write("map.md", "# Key\n")
    write("roadmap.md", "Later.\n")
    write("a.md", "[[map]], [[map#Key]], [[missing]] and `[[ -d out ]]` `[[roadmap]]`.\n")
    assert [link.id for link in plain.show("a").links] == ["map"]
    assert [link.id for link in plain.show("map").backlinks] == ["a"]
    assert plain.show("roadmap").backlinks == ()


def test_one_section(plain, write, cli):
    write("a.md", "---\ntype: fact\n---\n# A\n## Why\nBecause.\n### More\nYes.\n## How\nSo.\n")
    for shown in (plain.show("a", section="why"), plain.show("a#Why"), plain.show("[[a#Why|label]]")):
        assert (shown.body, shown.line) == ("## Why\nBecause.\n### More\nYes.\n", 5)
    assert cli("show", "a#How", "--raw").stdout == "## How\nSo.\n"
    with pytest.raises(NotFoundError, match="A, Why, More, How"):
        plain.show("a", section="When")


def test_show_does_not_obey_escape_codes_and_marks_low_confidence(cli, write):
    write("a.md", "---\nconfidence: 0.2\n---\nRed \x1b[31m.\n")
    shown = cli("show", "a").stdout
    assert "\x1b" not in shown and "low confidence" in shown


def test_show_at_an_earlier_commit_also_after_deletion(vault):
    saved = vault.remember("First.", title="A")
    vault.update("a", "Second.")
    vault.forget("a", delete=True)
    assert vault.show("a", at=saved.commit).body == "First.\n"


def test_forget_archives_in_place_and_delete_warns_of_broken_links(vault, write, notices):
    saved = vault.remember("Walrus.")
    write("b.md", "[[walrus|see]]\n")
    assert vault.forget("walrus").ids == ("walrus",)
    assert "walrus" not in [hit.id for hit in vault.recall("walrus")]
    assert vault.show("b").links[0].id == "walrus"
    assert vault.forget("walrus").commit is None
    vault.forget("walrus", delete=True)
    assert not (vault.path / saved.path).exists()
    assert "breaks links in b" in notices.lines[-1]


def test_forgetting_a_pending_note_rejects_it(plain):
    plain.forget(rule := plain.remember("Use pnpm.", type="rule").id)
    assert plain.show(rule).lifecycle == "rejected"


def test_forget_by_age_spares_the_young_the_protected_and_other_scopes(plain, write):
    for name, days in {"x/old": 100, "x/young": 10, "x/guarded": 100, "x/hub": 100, "y/old": 100}.items():
        extra = "protected: true\n" if "guarded" in name else ""
        links = "[[young]] [[guarded]] [[y/old]]" if "hub" in name else "Text."
        write(f"{name}.md", f"---\ncreated: {NOW - timedelta(days=days):%Y-%m-%d}\n{extra}---\n{links}\n")
    preview = plain.forget(scope="x", older_than=30, dry_run=True)
    assert (preview.ids, [kept.id for kept in preview.kept]) == (("x/old",), ["x/guarded", "x/hub"])
    assert plain.show("x/old").lifecycle == "active"
    assert plain.forget(scope="x", older_than=30).ids == preview.ids
    assert plain.show("x/old").lifecycle == "archived"
    with pytest.raises(MemtoolError, match="unprotect"):
        plain.forget(["x/young", "x/guarded"])
    assert plain.show("x/young").lifecycle == "active"


def test_a_journal_goes_only_when_all_of_its_entries_are_chosen(plain, write):
    write("journal/2025-01-01.md", "# Day\n\n## 09:00 A\ntags:: x\n\nOne.\n\n## 10:00 B\n\nTwo.\n")
    assert plain.forget(tags="x", delete=True).ids == ()
    assert plain.forget(scope="journal", older_than=30).ids == ("journal/2025-01-01",)


def test_forgetting_everything_is_never_an_accident(cli, write):
    file = write("x/a.md", "Text.\n")
    cli("forget", code=2)
    for empty in (["--scope", "/"], ["--tag", ""], ["--scope", "", "--older-than", "0"]):
        assert "every note" in cli("forget", *empty, code=2).stderr
    assert "--yes" in cli("forget", "--scope", "x", "--delete", code=2).stderr
    assert file.read_text() == "Text.\n"
    cli("forget", "--scope", "x", "--delete", "--yes")
    assert not file.exists()
