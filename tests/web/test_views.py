"""The data behind the page: figures and graphs."""

from datetime import datetime

from memtool import Vault
from memtool.web import graphs, pages
from memtool.web.overview import overview as figures


def test_a_very_long_note_is_cut_for_reading_but_whole_for_editing(folder, write):
    write("long.md", "Some words here.\n\n" * 20_000)
    page = pages.page(Vault(folder).workspace, "long")
    assert (page.cut, len(page.content), len(page.tree) < 20_000) == (True, 360_000, True)


def test_a_page_says_why_its_frontmatter_is_not_read(folder, write):
    write("a.md", "---\ntitle: a: b\n---\nText.\n")
    (problem,) = pages.page(Vault(folder).workspace, "a").problems
    assert problem.startswith("a.md:2: the frontmatter is not valid YAML")


def test_the_overview_counts_what_recall_sees(folder, write):
    write(
        "projects/shop/a.md", "---\ntype: fact\ntags: [Ops]\ncreated: 2026-03-01\n---\nSee [[b]] and [[b]].\n"
    )
    write("b.md", "---\ntags: [ops]\ncreated: 2026-03-09\n---\nB.\n")
    write("old.md", "---\nlifecycle: archived\n---\nOld.\n")
    write(
        "projects/shop/journal/2026-03-09.md", "## 09:00 One\nreviewed:: 2026-03-09\nx\n\n## 10:00 Two\ny\n"
    )
    overview = figures(Vault(folder, clock=lambda: datetime(2026, 3, 10, 12).astimezone()).workspace)
    assert (overview.notes, overview.entries, overview.reviewed_entries, overview.links) == (2, 2, 1, 2)
    assert [(s.name, s.count) for s in overview.outline.scopes][:2] == [("projects", 3), ("projects/shop", 3)]
    assert [(tag.name, tag.count) for tag in overview.outline.tags] == [("ops", 2)]
    assert [(p.name, p.notes, p.entries) for p in overview.projects] == [("shop", 1, 2)]
    written = [(p.start, p.notes, p.entries) for p in overview.timeline.periods if p.notes]
    assert written == [("2026-03-01", 1, 0), ("2026-03-09", 1, 2)]
    assert overview.lifecycles == {"active": 2, "archived": 1}


def test_the_timeline_stays_short_and_complete_whatever_the_dates(folder, write):
    for year in ("1066", "1999", "2999"):
        write(f"{year}.md", f"---\ncreated: {year}-06-01\n---\nText.\n")
    timeline = figures(Vault(folder).workspace).timeline
    assert (timeline.unit, len(timeline.periods) <= 60) == ("year", True)
    assert sum(period.notes for period in timeline.periods) == 3


def test_a_large_graph_keeps_the_best_connected_or_a_neighbourhood(folder, write):
    write("hub.md", '---\nrelated: ["[[a]]"]\n---\n[[b]] [[c]]\n')
    for name, text in {"a": "[[b]]", "b": "B", "c": "[[far]]", "far": "[[farther]]", "farther": "F"}.items():
        write(f"{name}.md", text)
    best = graphs.note_graph(Vault(folder).workspace, limit=2)
    assert ([n.id for n in best.nodes], best.edges, best.total_nodes) == (
        ["hub", "a"],
        ((0, 1, "related"),),
        6,
    )
    assert [node.id for node in graphs.note_graph(Vault(folder).workspace, "farther").nodes] == [
        "farther",
        "far",
        "c",
    ]


def test_terms_that_join_scopes_are_bridges(folder, write):
    write("projects/shop/a.md", "# The cache is cold\n\n#ops #billing\n")
    write("recipes/deep/b.md", "# The cache of flour\n\n#ops\n")
    nodes = {
        node.label: (node.type, node.bridge) for node in graphs.term_graph(Vault(folder).workspace).nodes
    }
    assert nodes == {
        "shop": ("project", False),
        "recipes": ("scope", False),
        "#ops": ("tag", True),
        "#billing": ("tag", False),
        "cache": ("word", True),
    }
