import random
from urllib.parse import unquote

import pytest
from markdown_it import MarkdownIt

from memtool.notes import anchors, edits, tags
from memtool.notes.parse import parse_note


def note(text, path="a.md"):
    return parse_note(path, text.encode()).note


def test_markdown_links_are_those_that_markdown_it_finds():
    chance, parser = random.Random(5), MarkdownIt()
    addresses = [
        "a.md",
        "b%20c.md",
        "<b c.md>",
        "d(1).md",
        r"e\_f.md",
        "g&amp;h.md",
        "../é.md",
        "https://x.org/a.md",
    ]
    titles = ["", ' "T"', " 'T'", " (T)"]
    forms = [
        "[x]({})",
        "![a [b] c]({})",
        "[x]( {} )",
        "`[x]({})`",
        "[x][r{n}]\n\n[r{n}]: {}",
        "```\n[r]: {}\n```",
    ]
    for _ in range(200):
        parts = (
            chance.choice(forms).format(chance.choice(addresses) + chance.choice(titles), n=n)
            for n in range(4)
        )
        text = "\n\n".join(parts)
        inline = [child for token in parser.parse(text) for child in token.children or ()]
        expected = [unquote(url) for each in inline if (url := each.attrGet("href") or each.attrGet("src"))]
        assert [link.target for link in note(text).links] == [url for url in expected if "//" not in url], (
            text
        )


@pytest.mark.parametrize(
    "text", ["[Note]: important", "[^1]: a.md", "[x]: see a.md now", "[b](((64ab-12)))", "a[1]: b.md"]
)
def test_prose_is_no_link(text):
    assert note(text).links == ()


@pytest.mark.parametrize(
    "unit", ["[a]: ", "<a ", "<style", "<!--", "$a ", "obsidian://open?a&", "[[a|[", "](a '"]
)
def test_a_flood_of_openings_is_read_to_its_end(unit):
    assert note(f"#tag\n\n{unit * 10_000}\n\n[[end]]").links[-1].target == "end"


@pytest.mark.parametrize(
    ("text", "found"),
    [
        (
            "#☕ **#bold** _#slanted_ ==#marked== #a/b_c, #日本語。#no",
            ["☕", "bold", "slanted", "marked", "a/b_c", "日本語"],
        ),
        ('<span style="color: #ff00aa">#in</span> $a #ff00aa b$\n\n$$\n\\color{ #f0a }\n$$', []),
        (
            "<style>\na { color: #ff00aa }\n\nb { color: #abc }\n</style>\n\n<div>\n #abc\n</div>\n\n#after",
            ["after"],
        ),
        ("$5 for #tea and $6 #1984 a#b [[x #y]] `#code` #v1.2", ["tea", "v1"]),
    ],
)
def test_tags_are_read_as_obsidian_reads_them(text, found):
    assert list(note(text).tags) == found


@pytest.mark.parametrize(
    ("given", "written"),
    [("c++", "cpp"), ("C#", "Csharp"), ("2024", "y2024"), ("node.js", "node-js"), ("a/☕", "a/☕")],
)
def test_a_tag_is_written_so_that_it_reads_back(given, written):
    assert tags.writable(given) == written
    assert note(f"#{written}").tags == (written,)


BODY = """# Log
## Breaking
one ^para
## Breaking
- a ^item
  - child
- b

^list
## What's new? {#news}
### C++
### C#
<a id="old"></a>
## Last
end"""


@pytest.mark.parametrize(
    ("anchor", "span"),
    [
        *[("breaking", (1, 3)), ("breaking-1", (3, 9)), ("breaking-2", None), ("Log#Breaking", (1, 3))],
        *[
            ("Last#Breaking", None),
            ("whats-new", (9, 13)),
            ("news", (9, 13)),
            ("old", (13, 15)),
            ("c#", (11, 13)),
        ],
        *[("^para", (2, 3)), ("^item", (4, 6)), ("^list", (4, 9)), ("^none", None), ("^par", None)],
        *[("breaking,1:#*", (2, 3)), ("^para:#^item", (2, 6)), ("log:#last", (0, 13)), ("log:#none", None)],
    ],
)
def test_an_anchor_means_these_lines(anchor, span):
    assert anchors.section(BODY, anchor) == span


@pytest.mark.parametrize(
    ("before", "addition", "between"),
    [
        ("| 1 | 2 |\n", "| 3 | 4 |", "\n"),
        ("| 1 | 2 |\n\n", "| 3 | 4 |", "\n"),
        ("| 1 | 2 |\n", "| a | b |\n|---|---|", "\n\n"),
        ("1. one", "2. two", "\n"),
        ("- one\n\t- under\n", "- two", "\n"),
        ("- one\n", "Prose", "\n\n"),
    ],
)
def test_a_row_or_an_item_joins_its_like(before, addition, between):
    assert edits.appended(before, addition) == f"{before.rstrip()}{between}{addition}\n"


def test_code_in_a_wikilink_is_a_part_of_it():
    assert [(link.target, link.anchor) for link in note("[[a#`b`]] `[[c]]` [[ `]]`").links] == [("a", "`b`")]


def test_one_of_several_top_headings_is_no_title():
    assert note("# Monday\n\n# Tuesday\n", "plan.md").title == "plan"


@pytest.mark.parametrize(
    ("path", "header"),
    [
        ("a.md", "date created: Thursday, January 2nd 2020, 4:05:06 pm"),
        ("a.md", "Date Modified: 2020-01-02\ncreated: 2019-01-01"),
        ("a.md", 'created: "[[2020-01-02]]"'),
        ("a.md", "updated: 2019-01-01\nlastmod: 2020-01-02"),
        ("journals/2020_01_02.md", ""),
        ("daily.journal.2020.01.02.md", ""),
        ("202001021530 Idea.md", ""),
        ("Standup 2020-01-02.md", "date: soon"),
    ],
)
def test_a_note_is_dated_by_its_header_or_its_name(path, header):
    assert f"{note(f'---{chr(10)}{header}{chr(10)}---', path).changed:%F}" == "2020-01-02"


@pytest.mark.parametrize("name", ["2020-13-45", "order 20200102", "v2020.01.023"])
def test_other_numbers_in_a_name_are_no_date(name):
    assert note("", f"{name}.md").created is None
