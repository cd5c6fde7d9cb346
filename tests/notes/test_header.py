"""Reading frontmatter and changing it, with seeded random notes."""

import codecs
import random
from datetime import UTC, datetime

import pytest
import yaml

from memtool import MemtoolError
from memtool.notes import edits, header
from memtool.notes.dates import parse_date
from memtool.notes.parse import parse_file, parse_note
from memtool.text import decode

LINES = [
    "zone: b",
    "area: 'north'  # checked",
    "# a comment",
    "",
    "tags:\n  - one\n  - two # second",
    "flow: [a, 'b c']",
    "empty:",
    "text: |\n  first\n  second",
    "folded: >-\n  a\n  b",
    "nested:\n  key: value\n  other: [1, 2]",
    '"quoted key": 1.10',
    "émoji: 🙂 ok",
    "flush:\n- x\n- y",
]
VALUES = [
    "no",
    "12:30",
    "a: b",
    "[[note]]",
    "#x",
    "",
    " pad ",
    "two\nlines",
    "é\u2028",
    0.5,
    True,
    ["a", "b, c"],
    [],
]
SAVED = [
    lambda text: text.encode(),
    lambda text: codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode(),
    lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    lambda text: text.encode("utf-16-be"),
    lambda text: text.replace("\n", "\r").encode(),
]


@pytest.mark.parametrize("seed", range(8))
def test_setting_a_key_changes_that_key_and_nothing_else(seed):
    chance = random.Random(seed)
    for _ in range(40):
        text = (
            "---\nfirst: 1\n"
            + "".join(f"{x}\n" for x in chance.sample(LINES, 6))
            + "---\n  body\n\n---\nmore"
        )
        data, value = chance.choice(SAVED)(text), chance.choice(VALUES)
        before = parse_note("n.md", data)
        key = chance.choice([*before.note.fields, "new"])
        changed = edits.edit(data, "n.md", assign={key: value})
        after = parse_note("n.md", changed)
        assert after.note.fields == before.note.fields | {key: header.as_read(value)}
        assert after.body == before.body == "  body\n\n---\nmore"
        assert ("# a comment" in decode(changed)[0]) == ("# a comment" in text)
        if key == "new":
            assert edits.edit(changed, "n.md", unset=[key]) == data


@pytest.mark.parametrize(
    "value", [v for v in VALUES if isinstance(v, str)] + ["null", "1.10", "0123", "on", "~"]
)
def test_text_is_still_text_to_other_yaml_readers(value):
    assert yaml.safe_load(f"key: {header.render(value)}") == {"key": value}


def test_any_bytes_survive_decoding_and_parse_without_error():
    chance = random.Random(1)
    pieces = [
        b"---\n",
        b"a: ",
        b"[[",
        b"]]",
        b"\r\n",
        b"\xff\xfe",
        b"\xe9",
        "é".encode(),
        b"# ",
        b"`",
        b"\0",
        b"*",
        b"\n",
    ]
    for _ in range(1500):
        data = b"".join(chance.choices(pieces, k=chance.randint(0, 14)))
        text, style = decode(data)
        assert style.damaged or style.encode(text) == data
        notes, problems = parse_file("n.md", data)
        assert notes or problems


@pytest.mark.parametrize(
    "text", ["---\n\nA rule, then prose.\n\n---\nMore.\n", '{\n"a": 1\n}\nText\n', "---\n- a\n---\nb\n"]
)
def test_what_only_looks_like_frontmatter_stays_in_the_body(text):
    assert parse_note("n.md", text.encode()).body == text


@pytest.mark.parametrize(
    ("head", "cause"),
    [("a: &x [1]\nb: *x", "alias"), ("a: " + "[" * 50_000, "nest"), ("a: " + "x" * 300_000, "256 KB")],
    ids=["alias", "depth", "size"],
)
def test_a_header_beyond_the_limits_is_refused_and_the_body_kept(head, cause):
    data = f"---\n{head}\n---\nthe body\n".encode()
    notes, problems = parse_file("n.md", data)
    assert cause in problems[0].message
    assert notes[0].passages[0].text == "the body"
    with pytest.raises(MemtoolError, match=r"n\.md"):
        edits.edit(data, "n.md", assign={"k": "v"})


@pytest.mark.parametrize(
    "spelling",
    [
        "2026-03-14",
        "2026/3/14",
        "14.03.2026",
        "March 14, 2026",
        "14 Mar 2026",
        "3/14/2026",
        "14/03/2026",
        "2026年3月14日",
    ],
)
def test_dates_are_read_as_people_spell_them(spelling):
    assert parse_date(spelling) == datetime(2026, 3, 14).astimezone()


def test_epoch_times_are_read_and_ambiguous_dates_are_not_guessed():
    moment = datetime(2026, 3, 1, 9, tzinfo=UTC)
    assert parse_date(1772355600) == parse_date("1772355600000") == moment
    assert parse_date("Sun, 01 Mar 2026 10:00:00 +0100") == moment
    assert parse_date("01/02/2026") is None


def test_passages_keep_their_heading_and_line_and_lose_no_word():
    chance = random.Random(2)
    for _ in range(60):
        lines, count = ["---", "a: b", "---"], 0
        for _ in range(chance.randint(1, 12)):
            words = " ".join(f"w{(count := count + 1)}" for _ in range(chance.choice([1, 20, 400])))
            lines += [
                *chance.choice([[f"## h{count}", words], [words], ["```", words, "```"], [f"- {words}"]]),
                "",
            ]
        passages = parse_note("n.md", "\n".join(lines).encode()).passages
        found = [word for passage in passages for word in passage.text.split() if word[0] == "w"]
        assert found == [f"w{number + 1}" for number in range(count)]
        for passage in passages:
            assert passage.text.split()[0] in lines[passage.line - 1].split()
            above = [line[3:] for line in lines[: passage.line] if line.startswith("## ")]
            assert passage.heading == (above[-1] if above else "")


@pytest.mark.parametrize(
    ("text", "title"),
    [
        ("---\nTitle: no\n---\n# Other", "no"),
        ("Intro\n\n# Heading", "Heading"),
        ("## Opening\ntext\n### Part", "Opening"),
        ("## One\ntext\n## Two", "File name"),
        ("text\n\n### Far down", "File name"),
    ],
)
def test_the_title_is_the_key_else_the_notes_own_heading_else_the_file_name(text, title):
    assert parse_note("a/File name.md", text.encode()).note.title == title
