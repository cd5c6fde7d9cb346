import pytest

from memtool import MemtoolError, NotFoundError, UsageError, Vault


@pytest.mark.parametrize(
    ("key", "source", "target", "bad_source"),
    [
        ("describes", "untyped", "asset", "skill"),
        ("based_on", "preference", "correction", "action"),
        ("applies_to", "preference", "concept", "decision"),
        ("requires", "skill", "preference", "concept"),
        ("produced", "action", "basis", "skill"),
        ("next", "skill", "action", "rule"),
        ("uses", "concept", "asset", "basis"),
        ("contains", "asset", "concept", "action"),
        ("causes", "correction", "basis", "untyped"),
    ],
)
def test_both_ends_are_checked_against_the_table(graph, key, source, target, bad_source):
    assert graph.link(source, target, key.upper()).changed
    assert [(link.id, link.key) for link in graph.show(target).backlinks] == [(source, key)]
    for ends in ((bad_source, target), (source, "decision")):
        with pytest.raises(MemtoolError, match=rf"{key} goes from .* allowed: .*related, supersedes"):
            graph.link(*ends, key)


def test_link_adds_one_line_at_the_source_and_unlink_takes_it_away(graph, cli):
    file, target = graph.path / "decision.md", (graph.path / "basis.md").read_bytes()
    before = file.read_text()
    cli("link", "decision", "basis", "--as", "based_on")
    assert file.read_text() == before.replace("decision\n", 'decision\nbased_on: ["[[basis]]"]\n')
    assert not graph.link("decision", "basis", "based_on").changed
    assert cli("unlink", "decision", "basis", "--json").data["edges"][0]["key"] == "based_on"
    assert (file.read_text(), (graph.path / "basis.md").read_bytes()) == (before, target)


def test_a_note_without_a_header_gets_its_bytes_back(graph):
    graph.link("untyped", "basis")
    graph.unlink("untyped", "basis")
    assert (graph.path / "untyped.md").read_text() == "No header.\n"


@pytest.mark.parametrize(
    "written",
    ["related: [[asset]]", "Related: '[[Asset|it]]'", "related:\n  - [[asset]]", "related: [[[asset]]]"],
)
def test_hand_written_edges_are_understood_and_kept(graph, write, written):
    write("a.md", f"---\n{written}\n---\n")
    assert not graph.link("a", "asset").changed
    graph.link("a", "basis")
    assert [link.id for link in graph.show("a").links] == ["asset", "basis"]
    graph.unlink("a", "asset")
    assert [link.id for link in graph.show("a").links] == ["basis"]


def test_a_name_that_is_not_unique_is_written_as_a_path(graph, write):
    write("x/plan.md", "X.\n")
    write("y/plan.md", "Y.\n")
    graph.link("untyped", "y/plan")
    assert graph.show("untyped").fields["related"] == ["[[y/plan]]"]


def test_doctor_reports_edges_that_break_the_table_and_unlink_removes_them(graph, write):
    write("a.md", '---\ntype: fact\ncauses: ["[[asset]]", "[[gone]]"]\nup: "[[asset]]"\n---\n')
    found = [problem for problem in graph.doctor() if problem.kind == "edge"]
    assert [(problem.path, problem.line) for problem in found] == [("a.md", 3)]
    graph.unlink("a", "asset")
    graph.unlink("a", "gone")
    assert graph.show("a").fields == {"type": "fact", "up": "[[asset]]"}


def test_mistakes_say_what_there_is(graph, write):
    write("a.md", "See [[asset]].\n")
    graph.link("asset", "concept")
    with pytest.raises(UsageError, match="describes, based_on"):
        graph.link("a", "asset", "likes")
    with pytest.raises(UsageError, match="itself"):
        graph.link("a", "a")
    with pytest.raises(MemtoolError, match="other way round"):
        graph.link("basis", "decision", "based_on")
    with pytest.raises(NotFoundError, match=r"a\.md:1 links in its text"):
        graph.unlink("a", "asset")
    with pytest.raises(NotFoundError, match="asset has related: concept"):
        graph.unlink("concept", "asset")


def test_supersession_forms_chains_never_circles_and_can_be_taken_back(graph):
    graph.link("asset", "concept", "supersedes")
    graph.link("basis", "asset", "supersedes")
    assert graph.tree().chains == (("concept", "asset", "basis"),)
    with pytest.raises(MemtoolError, match="circle"):
        graph.link("concept", "basis", "supersedes")
    assert graph.show("asset").lifecycle == "superseded"
    graph.unlink("basis", "asset")
    assert (graph.show("asset").lifecycle, graph.show("asset").superseded_by) == ("active", None)


@pytest.fixture
def path(folder, write):
    write("a.md", "[[b]]\n")
    write("x/b.md", '---\ntitle: B"] --> x; <i>`#\nrelated: "[[c]]"\n---\n')
    write("x/y/c.md", "---\ntype: fact\nlifecycle: pending\n---\n")
    write("x/y/d.md", "[[c]] [[d]]\n")
    return Vault(folder)


def test_neighbors_walks_both_ways_to_a_depth(path):
    def reached(depth, **options):
        return [(node.id, node.distance) for node in path.neighbors("b", depth, **options).nodes]

    assert reached(0) == [("x/b", 0)]
    assert reached(1) == [("x/b", 0), ("a", 1), ("x/y/c", 1)]
    assert reached(10**9) == [*reached(1), ("x/y/d", 2)]
    assert reached(2, reviewed_only=True) == reached(2, limit=1) == [("x/b", 0), ("a", 1)]
    assert path.neighbors("b", 2, limit=2).truncated and not path.neighbors("b", 2, limit=3).truncated


def test_titles_stay_text_in_mermaid(path, cli):
    assert cli("neighbors", "a", "--mermaid").stdout.splitlines()[:4] == [
        "flowchart LR",
        '  n0["a"]',
        '  n1["B#34;#93; --#62; x#59; #60;i#62;#96;#35;"]',
        "  n0 -.-> n1",
    ]
    assert "  <- link  a" in cli("neighbors", "b").stdout


def test_tree_counts_each_scope_with_those_below_it(path, cli):
    assert cli("tree", "x/").stdout.splitlines() == [
        "x/  3 notes (2 note, 1 fact), of which 1 pending; 2 edges (1 body, 1 related)",
        "  y/  2 notes (1 fact, 1 note), of which 1 pending; 1 edge",
    ]
    assert [(scope.scope, scope.notes) for scope in path.tree().scopes] == [("", 4), ("x", 3), ("x/y", 2)]
    with pytest.raises(NotFoundError, match="nowhere"):
        path.tree("nowhere")


def test_tree_ends_on_an_empty_vault_and_on_a_hand_written_circle(folder, write):
    assert Vault(folder).tree().scopes[0].notes == 0
    write("a.md", '---\nsupersedes: "[[b]]"\n---\n')
    write("b.md", '---\nsupersedes: "[[a]]"\n---\n')
    assert Vault(folder).tree().chains == (("a", "b", "a"),)
