import codecs
import random
import tomllib

import pytest

from memtool.git import merge_text, merge_trees
from memtool.notes import approval, header
from memtool.notes.parse import parse_file

JOURNAL = "shop/journal/2031-02-03.md"


def merge(base, ours, theirs, name="note.md"):
    merged = merge_text.merge(name, None if base is None else base.encode(), ours.encode(), theirs.encode())
    return merged.data.decode(), merged.other and merged.other.decode()


def note(front):
    return f"---\n{front}\n---\nBody\n"


@pytest.mark.parametrize(
    ("base", "ours", "theirs", "expected"),
    [
        ("a: 1\n# why\nb: '2'", "a: 5\n# why\nb: '2'", "a: 1\n# why\nb: '3'", "a: 5\n# why\nb: '3'"),
        ("a: 1", "a: 1\nb: 2\nc: 3", "a: 1\nc: 3", "a: 1\nb: 2\nc: 3"),
        ("a: 1\nb: 2", "b: 2", "a: 1\nb: 3", "b: 3"),
        ("tags: [x, y]", "tags: [x, y, o]", "tags: [y, t]", "tags: [y, o, t]"),
        ("tags:\n  - x", "tags:\n  - x\n  - o", "tags: [x, t]", "tags:\n  - x\n  - o\n  - t"),
        ("a: 1", "a: 1\ntags: o", "a: 1\ntags: t, u", "a: 1\ntags: [o, t, u]"),
        ("l: [x]", "l: [x, o]", "l:\n- x\n- one, two", 'l: ["x", "o", "one, two"]'),
        ("l: []", 'l: ["[[é]]"] # mine', 'l: ["[[茶]]"]', 'l: ["[[é]]", "[[茶]]"]\n# mine'),
        ("title: no", 'title: "no"', "title: yes", "title: yes"),
        ("updated: 2031-01-01", "updated: 2031-02-01", "updated: 3 March 2031", "updated: 3 March 2031"),
        ("approved: old\na: 1", "approved: new\na: 1", "a: 1", "a: 1"),
    ],
)
def test_frontmatter_merges_key_by_key_and_lists_as_sets(base, ours, theirs, expected):
    assert merge(note(base), note(ours), note(theirs)) == (note(expected), None)


def test_a_clash_keeps_two_whole_notes_that_differ_only_where_they_clash():
    ours, other = merge(
        "---\nport: 1\n---\none\ntwo\nthree\n",
        "---\nport: 2\n---\nONE\nours\nthree\n",
        "---\nport: 3\nnew: x\n---\none\ntheirs\nthree\nfour\n",
    )
    assert ours == "---\nport: 2\nnew: x\n---\nONE\nours\nthree\nfour\n"
    assert other == "---\nport: 3\nnew: x\n---\none\ntheirs\nthree\nfour\n"


@pytest.mark.parametrize(
    ("base", "ours", "theirs", "expected"),
    [
        ("a\nb\n", "A\nb\n", "a\nB\n", "A\nB\n"),
        ("a\n", "a\no\n", "a\nt\n", "a\no\nt\n"),
        ("a", "a\no", "a\nt", "a\no\nt"),
        ("a\n", "A\n", "A\nt\n", "A\nt\n"),
        (None, "a\n", "a\nmore\n", "a\nmore\n"),
        ("a\n", "---\nk: v\n---\na\n", "top\na\n", "---\nk: v\n---\ntop\na\n"),
    ],
)
def test_bodies_merge_by_lines(base, ours, theirs, expected):
    assert merge(base, ours, theirs) == (expected, None)


def test_merging_two_approved_edits_of_a_rule_does_not_approve_the_mixture():
    def parsed(text):
        return parse_file("rule.md", text.encode())[0][0]

    def approved(body):
        return f"---\ntype: rule\napproved: {approval.text_hash(parsed(body))}\n---\n{body}"

    base, ours, theirs = map(approved, ("Use npm.\nTest.\n", "Use pnpm.\nTest.\n", "Use npm.\nDeploy.\n"))
    merged, other = merge(base, ours, theirs)
    assert (parsed(merged).body, other) == ("Use pnpm.\nDeploy.\n", None)
    assert [approval.is_approved(parsed(text)) for text in (ours, theirs, merged)] == [True, True, False]


def test_two_new_notes_of_one_name_stay_apart():
    assert merge(None, note("a: 1") + "ours\n", "theirs\n") == (note("a: 1") + "ours\n", "theirs\n")


def test_a_broken_header_on_one_side_does_not_break_the_other():
    ours, other = merge(note("a: 1"), note("a: 1\nb: 2"), note("a: 1\ntags: [open"))
    assert (ours, other) == (note("a: 1\nb: 2"), note("a: 1\ntags: [open"))


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: text.encode("utf-16"),
        lambda text: text.encode("cp1252"),
    ],
)
def test_a_note_saved_another_way_merges_alike_and_keeps_that_way(saved):
    base, ours, theirs, expected = (note(f"tags: [crème{more}]") for more in ("", ", o", ", t", ", o, t"))
    assert merge_text.merge("n.md", *map(saved, (base, ours, theirs))) == merge_text.Merged(saved(expected))
    assert merge_text.merge("n.md", base.encode(), ours.encode(), saved(theirs)) == merge_text.Merged(
        saved(expected)
    )


@pytest.mark.parametrize("base", [None, "# Day\n\n## 08:00 Start\nup\n"])
def test_journal_entries_from_two_machines_are_kept_in_time_order(base):
    start = base or "# Day\n"
    ours = start + "\n## 9:15 Deploy\nours\n\n## 16:00 Log\n```\n## 01:00 not an entry\n```\n"
    theirs = start + "\n## 9:15 Deploy\ntheirs\n\n## 12:00 Lunch\nsoup\n"
    assert merge(base, ours, theirs, JOURNAL) == (
        start + "\n## 9:15 Deploy\nours\n\n## 9:15 Deploy\ntheirs\n\n## 12:00 Lunch\nsoup\n"
        "\n## 16:00 Log\n```\n## 01:00 not an entry\n```\n",
        None,
    )


def test_an_edited_journal_entry_is_not_doubled():
    base = "## 08:00 Start\nup\n"
    edited = "## 08:00 Start\nreviewed:: yes\nup\n"
    assert merge(base, edited, base + "\n## 09:00 Tea\nhot\n", JOURNAL) == (
        edited + "\n## 09:00 Tea\nhot\n",
        None,
    )


def test_settings_merge_by_key():
    base = 'format = 1\nignore = ["a"]\n'
    merged, other = merge(
        base, base.replace('"a"', '"a", "o"'), base.replace('"a"', '"t"') + "[x]\ny = 1\n", "memtool.toml"
    )
    assert (tomllib.loads(merged), other) == ({"format": 1, "ignore": ["o", "t"], "x": {"y": 1}}, None)


@pytest.mark.parametrize("name", ["a.md", "x/a.b.png", "LICENSE", ".gitignore", "a.clash-0123abcd.md"])
def test_a_copy_tells_which_file_it_is_of(name):
    assert merge_trees.parse_copy_name(merge_trees.copy_name(name, b"x"))[::2] == (name, False)
    assert merge_trees.parse_copy_name(merge_trees.deletion_notice(name, b"x")[0])[::2] == (name, True)


def test_random_merges_lose_no_line_invent_none_and_leave_a_header_that_parses():
    def edited(chance, front, body, side):
        front, body = dict(front), list(body)
        for number in range(chance.randrange(4)):
            word, at = f"{side}{number}", chance.randint(0, len(body))
            if chance.random() < 0.4:
                front[chance.choice("abc")] = chance.choice([word, f"[{word}]", f"\n  - {word}", None])
            else:
                body[at : at + chance.randrange(3)] = chance.choice([[], [word], [word, ""]])
        lines = "".join(f"{key}: {value}\n" for key, value in front.items() if value)
        return f"---\n{lines}---\n" + "".join(f"{line}\n" for line in body)

    def words(*texts):
        return {
            word.strip("[],")
            for text in texts
            for word in (text or "").split()
            if word.strip("[],")[-1:].isdigit()
        }

    for seed in range(600):
        chance = random.Random(seed)
        front, body = {"a": "k0", "b": "[k1]"}, [chance.choice([f"line{n}", ""]) for n in range(6)]
        base = "---\na: k0\nb: [k1]\n---\n" + "".join(f"{line}\n" for line in body)
        ours, theirs = (edited(chance, front, body, side) for side in ("o", "t"))
        wanted = (words(ours, theirs) - words(base)) | (words(ours) & words(theirs))
        joined = merge_text.merge_both("n.md", base.encode(), ours.encode(), theirs.encode()).decode()
        for results in (merge(base, ours, theirs), [joined]):
            assert wanted <= words(*results) <= words(ours, theirs), seed
            for text in filter(None, results):
                header.read(text)
