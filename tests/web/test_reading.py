"""A note as a tree of elements: Obsidian's Markdown, HTML, embeds, and why a link leads nowhere."""

import ast
import random
import re
from pathlib import Path

import pytest

from memtool import Vault, serial
from memtool.web import assets, html_tags, pages
from memtool.web.elements import Element, text_of
from memtool.web.wording import for_page

KNOWN = """# Known

Opening. ^first

## Two words

Cited.[^n] See ![[p.png]].

- one
    - two ^item
- three

## Last

[^n]: The source.
"""


@pytest.fixture
def render(folder, write):
    write("sub/known.md", KNOWN)
    write("sub/p.png", "")
    ws = Vault(folder).workspace
    return lambda text: pages.preview(ws, text, "here.md").tree


def walk(tree):
    for item in tree:
        if isinstance(item, Element):
            yield item
            yield from walk(item.children)


def elements(tree, tag):
    return [element for element in walk(tree) if element.tag == tag]


def outline(item):
    """`p(a b(c))` for `<p>a <b>c</b></p>`."""
    if isinstance(item, list):
        return "".join(map(outline, item))
    return item if isinstance(item, str) else f"{item.tag}({outline(item.children)})"


SHOWN = {
    "1 High St\nLeeds  \nUK": "p(1 High Stbr()Leedsbr()UK)",
    "a<br>b<p/>c <kbd>K</kbd> <span class=x>*d*</span>": "p(abr()bp()c kbd(K) span(em(d)))",
    "<details>\n<summary>S</summary>\n\n**in**\n\n</details>": "details(\nsummary(S)\np(strong(in)))",
    "<ul><li>a<li>b</ul>": "ul(li(a)li(b))",
    "> <div>open\n\nafter </div></blockquote>": "blockquote(div(open\n))p(after )",
    "<name> in **Vec<String>**": "p(<name> in strong(Vec<String>))",
    "==a **b**== c == d, x===y": "p(mark(a strong(b)) c == d, x===y)",
    "a %%b%% <!-- c -->`%%d%%`": "p(a  code(%%d%%))",
    "<private>x</private>": "p(private(private: no agent sees this)xprivate(end of private))",
    "a[^1]\n\n[^1]: b": "p(afootnote())footnotes(li(p(bfootnote-return())))",
    "$x^2$ for $5 or $10": "p(math(mrow(msup(mi(x)mn(2)))) for $5 or $10)",
    r"$\def\a{\a\a}\a$": r"p(code(\def\a{\a\a}\a))",
    "```py\nif x: 'a'\n```": "pre(code(token(if) x: token('a')\n))",
    "```no-such\n<b>\n```": "pre(code(<b>\n))",
    "a ^id\n\n> q\n^other\n\n## H {#h}": "p(a)blockquote(p(q))h2(H)",
    "> [!TIP]- Mind **this**\n> Body": "callout(summary(Mind strong(this))p(Body))",
    "- [x] **#done** #12 `#code`": "ul(li(task()strong(tag(#done)) #12 code(#code)))",
    "https://a.invalid/_b_/c#d.": "p(link(https://a.invalid/_b_/c#d).)",
    "![far](https://a.invalid/a.png) <img src=p.png>": "p(remote-image() image())",
    '<iframe src="https://a.invalid"></iframe>': "link(https://a.invalid)",
    "> <svg><path/></svg>": "blockquote(p(drawing()))",
    "<script>alert(1)</script>": "p(<script>alert(1)</script>)",
    "[a](javascript:alert(1)) [b](data:text/html,x)": "p([a](javascript:alert(1)) [b](data:text/html,x))",
}


def test_markup_is_shown_as_obsidian_shows_it(render):
    assert {text: outline(render(text)) for text in SHOWN} == SHOWN


def test_html_keeps_no_attribute_that_acts_or_loads(render):
    (cell,) = render('<td onclick="x()" style="background:url(//a.invalid)" class=c id=i colspan=2>a</td>')
    assert cell == Element("td", {"colspan": "2"}, ["a"])


def test_the_page_builds_every_tag_that_passes():
    built = re.search(r"PLAIN =\s+words\(`(.*?)`", (assets.STATIC / "js/prose.js").read_text("utf-8"), re.S)[
        1
    ]
    assert html_tags._PLAIN - set(built.split()) == {"a", "span", "table"}


def test_links_to_notes_are_resolved(render):
    links = {
        "[[known]]": ("", "known"),
        "[[known#Two words|a [b] c]]": ("Two words", "a [b] c"),
        "[[known#Known#Last]]": ("Known#Last", "known › Known › Last"),
        "| a |\n|---|\n| [[known\\|see]] |": ("", "see"),
        "[see](sub/known.md#two-words)": ("two-words", "see"),
        '<a href="sub/known.md">see</a> not this': ("", "see"),
    }
    for text, (anchor, label) in links.items():
        (link,) = elements(render(text), "note")
        assert (link.attrs["id"], link.attrs["anchor"], text_of(link)) == ("sub/known", anchor, label)


def test_a_link_that_leads_nowhere_gives_the_true_reason(render, write):
    for path in ("a/twin.md", "b/twin.md", "docs/Report.pdf", "keys.txt"):
        write(path, "Text.\n")
    write("only-a-title.md", "---\ntitle: Only a title\naliases: [Other name]\n---\nText.\n")
    write("n1.md", "# A heading\n")
    assert elements(render("[[Report.pdf]]"), "file")[0].attrs == {"name": "docs/Report.pdf"}
    for text, reason, candidates in [
        ("[[Only a title]]", "[[only-a-title|Only a title]]", "only-a-title"),
        ("[[other name]]", "[[only-a-title|other name]]", "only-a-title"),
        ("[[A heading]]", "[[n1|A heading]]", "n1"),
        ("[[twin]]", "2 notes are called", "a/twin\nb/twin"),
        ("[[keys.txt]]", "is in the vault", ""),
        ("![[lost.png]]", "no file in the vault", ""),
        ("[[absent]]", "no note in the vault", ""),
        ("![[known#Absent]]", "has no heading or block", "sub/known"),
    ]:
        (link,) = elements(render(text), "unresolved")
        assert (reason in link.attrs["reason"], link.attrs["candidates"]) == (True, candidates), text


def test_an_embed_is_the_text_in_place(render):
    assert outline(render("![[known#^first]]")) == "p(embed(p(Opening.)))"
    assert outline(render("![[known#^item]]")) == "p(embed(ul(li(two))))"
    (section,) = elements(render("![](sub/known.md#Two%20words)"), "embed")
    assert re.fullmatch(r"Two wordsCited.*threeThe source\.", text_of(section))
    assert elements([section], "image")[0].attrs["name"] == "sub/p.png"


def test_cycles_are_cut_and_embeds_cannot_multiply(folder, write):
    write("a.md", "A ![[b]]\n\n![[#Own]]\n\n## Own\n\nWords ![[#Own]]\n")
    write("b.md", "B ![[a]]\n")
    for number in range(6):
        write(f"n{number}.md", f"![[n{number + 1}]] " * 40)
    ws = Vault(folder).workspace
    own = "embed(h2(Own)p(Words note(a › Own)))"
    assert outline(pages.page(ws, "a").tree) == f"p(A embed(p(B note(a))))p({own})h2(Own)p(Words {own})"
    assert 1 < len(elements(pages.page(ws, "n0").tree, "embed")) < 400


def test_another_apps_links_are_read_its_way(folder, write):
    write("dendron.yml", "version: 5\n")
    write("a.md", "[[The label|b.c]] #x.y\n")
    write("b.c.md", "Text.\n")
    assert outline(pages.page(Vault(folder).workspace, "a").tree) == "p(note(The label) tag(#x.y))"


def test_properties_keep_their_words_and_links(folder, write):
    header = 'source: "Read in [[b]], *page* 12"\nwho: ["[[b]]", Ann]\nup: [[b]]'
    header += '\nrelated: ["[[b]]"]\nparent: {k: v}'
    write("a.md", f"---\n{header}\n---\nText.\n")
    write("b.md", "Text.\n")
    page = pages.page(Vault(folder).workspace, "a")
    assert [outline(each.tree) for each in page.properties] == [
        *("Read in note(b), *page* 12", "note(b), Ann", "note(b)", "note(b)", "k: v")
    ]
    assert page.removable == ("related",)


def test_any_text_renders(render, folder):
    rng = random.Random(3)
    pieces = [
        *"[]()<>!*_`|#^$\\\n\n -:{",
        "[[",
        "]]",
        "![[known",
        "> ",
        "[!a]",
        "[^a]",
        "^[",
        "==",
        "%%",
        "$$",
    ]
    pieces += [
        "<b>",
        "</b>",
        "<div>",
        "</p>",
        "<a href=x>",
        "<![",
        "<!--",
        "<svg>",
        "</svg>",
        "https://a.invalid",
    ]
    texts = ["".join(rng.choices(pieces, k=rng.randrange(40))) for _ in range(600)]
    deep = ["*a " * 1000 + "b* " * 1000, "> " * 2000, "<div>" * 2000, "$" + "x^{" * 150 + "}" * 150 + "$"]
    for text in [*texts, *deep]:
        assert serial.dumps(render(text)), text


def test_no_message_of_the_library_reaches_the_page_with_a_bare_flag():
    library = Path(pages.__file__).parents[1]
    messages = [
        "".join(
            part.value if isinstance(part, ast.Constant) else "x" for part in getattr(text, "values", [text])
        )
        for name in (
            "write",
            "learning/rules/promotion",
            "learning/review/decisions",
            "operations/update",
            "index/snapshot",
        )
        for node in ast.walk(ast.parse((library / f"{name}.py").read_bytes()))
        if isinstance(node, ast.Raise) and isinstance(node.exc, ast.Call)
        for text in node.exc.args
        if isinstance(text, ast.Constant | ast.JoinedStr)
    ]
    flagged = [message for message in messages if " --" in message]
    assert len(flagged) > 3
    assert [message for message in map(for_page, flagged) if "--" in re.sub("`.*?`", "", message)] == []
    assert for_page("there is no note 'a'; did you mean 'a --b'?").endswith("'a --b'?")
