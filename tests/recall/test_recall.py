"""Queries, filters and order."""

import os
import random
from datetime import UTC, datetime

import pytest

from memtool import UsageError, Vault
from tests.models.endpoint_server import EndpointServer
from tests.models.tiny import write_tiny_bert, write_tiny_model

NOW = datetime(2026, 6, 17, 12, tzinfo=UTC)
GROUPS = [["car", "automobile"], ["doctor", "physician"], ["bread", "loaf"], ["the"], ["is"], ["red"]]


@pytest.fixture(params=["keywords", "model"])
def either(request, tmp_path, monkeypatch):
    if request.param == "model":
        write_tiny_model(tmp_path / "model", GROUPS)
        monkeypatch.setenv("MEMTOOL_MODEL", str(tmp_path / "model"))


@pytest.fixture
def ids(folder, notices):
    def found(query="", **options):
        return [hit.id for hit in Vault(folder, reporter=notices, clock=lambda: NOW).recall(query, **options)]

    return found


@pytest.mark.parametrize(
    ("text", "query", "near"),
    [
        ("See TKT-0917 today", "TKT-0917", "TKT-0971 and TKT 0917"),
        ("Upgrade to v3.14.2", "v3.14.2", "v3.2.14"),
        ("Call load_rows first", "load_rows", "load rows, load the rows"),
        ("It is in pkg/io/tar.py", "pkg/io/tar.py", "pkg/tar/io.py"),
        ("It is in pkg/io/tar.py", "tar.py", "py files in a big tar"),
        ("Install @acme/ui", "@acme/ui", "the ui of acme"),
        ("Written in C++", "C++", "C and C#"),
        ("Written in C#", "c#", "C and C++"),
        ("It raises ERR_CONN-42", "err_conn-42", "ERR_CONN-43"),
        ("Use fetchUserName", "user name", "a user"),
        ("部署之前先备份数据库", "备份", "准备"),
        ("部署之前先备份数据库", "备份 流程", "部门"),
        ("東京でラーメンを食べた", "ラーメン", "メール"),
        ("मुझे हिन्दी किताबें पसंद हैं", "हिन्दी", "हिम"),
        ("Le café de Zoë", "cafe zoe", "cage"),
        ("Le cafe de Zoe", "CAFÉ", "cage"),
        ("to be or not to be", "NOT", "other"),
        ("We run postgres", "postgress", "We post progress"),
        ("The kubernetes cluster", "kuberentes", "A cube"),
    ],
)
def test_the_note_with_the_very_words_comes_first(either, write, ids, text, query, near):
    write("z.md", f"Some notes from the afternoon. {text}")
    write("a.md", near)
    assert ids(query)[0] == "z"


def test_any_text_is_a_query(either, write, ids):
    write("a.md", "make failed with KeyError in the loader")
    traceback = 'Traceback:\n  File "/srv/app/main.py", line 3\n' * 500 + "KeyError: loader"
    assert ids(traceback) == ids("why won't \"make") == ["a"]
    chance = random.Random(0)
    pieces = [
        *'"*([\\:^~-\0\ud800“',
        "NOT ",
        " OR ",
        "[1 TO",
        "31 February 2026",
        "in may",
        "999 years ago",
        "备",
        " ",
    ]
    for _ in range(150):
        assert ids("".join(chance.choices(pieces, k=chance.randint(0, 6)))) in ([], ["a"])


def test_a_quoted_phrase_must_match(either, write, ids):
    write("a.md", "The connection was refused. Refused, that connection!")
    write("b.md", "We saw Connection\nrefused on the red host")
    write("c.md", "connection refused\n\n## Later\n\nred bread")
    assert sorted(ids('"connection refused"')) == ["b", "c"]
    assert ids('“connection refused” "red bread"') == ["c"]
    assert ids('"refused host" connection') == []
    assert "a" in ids('"refused host" connection', phrases=False)


def test_a_note_appears_once_with_its_best_passage_and_long_notes_leave_room(write, folder):
    write(
        "long.md",
        "---\ntags: [x]\n---\n# Guide\n\n" + "## Part\n\nkiln\n\n" * 300 + "## Firing\n\nkiln cone six\n",
    )
    for number in range(5):
        write(f"{number}.md", "kiln and many other things besides")
    hits = Vault(folder).recall("kiln cone")
    assert len(hits) == 6
    assert (hits[0].id, hits[0].heading, hits[0].text) == ("long", "Guide > Firing", "kiln cone six")
    assert (folder / "long.md").read_text().split("\n")[hits[0].line - 1] == "kiln cone six"


def test_titles_aliases_file_names_and_properties_are_searched(write, ids):
    write(
        "Glaze recipes.md",
        "---\naliases: [Tenmoku]\nauthor: Leach\ndescription: Iron-rich\n---\n# Mixing\ntext",
    )
    write("other.md", "text")
    assert ids("glaze") == ids("tenmoku") == ids("leach") == ids("iron") == ["Glaze recipes"]


@pytest.mark.parametrize(
    ("filters", "expected"),
    [
        ({}, "ops/a ops/deep/b opsx/c"),
        ({"type": "Decision"}, "ops/a"),
        ({"type": "decision,fact"}, "ops/a ops/deep/b"),
        ({"tags": "#Ops"}, "ops/a ops/deep/b"),
        ({"tags": ["ops/deploy", "ci"]}, "ops/a"),
        ({"tags": "code"}, ""),
        ({"scope": "ops/"}, "ops/a ops/deep/b"),
        ({"where": {"Status": "DRAFT"}}, "opsx/c"),
        ({"where": {"status": None}}, "ops/deep/b opsx/c"),
        ({"since": "2026-03", "until": "2026-03-31"}, "ops/deep/b"),
        ({"since": "7d"}, "opsx/c"),
        ({"include": "archived"}, "archived ops/a ops/deep/b opsx/c"),
        ({"include": "all", "until": "2020"}, "expired"),
        ({"where": {"lifecycle": "pending"}}, "pending"),
    ],
)
def test_recall_and_list_share_their_filters(write, folder, ids, filters, expected):
    write("ops/a.md", "---\ntype: decision\ntags: [ops/deploy, ci]\ncreated: 2026-01-05\n---\nword")
    write(
        "ops/deep/b.md", "---\nType: Fact\nstatus: done\ncreated: 31 March 2026 18:00\n---\nword #ops `#code`"
    )
    write("opsx/c.md", "---\nstatus: [draft]\ncreated: 2026-01-01\nupdated: 2026-06-15\n---\nword")
    write("archived.md", "---\nlifecycle: Archived\n---\nword")
    write("pending.md", "---\nlifecycle: pending\n---\nword")
    write("expired.md", "---\nmemory: true\nexpires: 2026-06-01\ncreated: 2019-01-01\n---\nword")
    listed = Vault(folder, clock=lambda: NOW).list(sort="path", **filters)
    assert sorted(ids("word", **filters)) == [hit.id for hit in listed] == expected.split()


@pytest.mark.parametrize(
    "options", [{"since": "01/02/2026"}, {"include": "old"}, {"min_score": 2}, {"tag": "x"}]
)
def test_a_bad_option_is_a_usage_error(ids, options):
    with pytest.raises(UsageError):
        ids("word", **options)


@pytest.mark.parametrize(
    ("when", "expected"),
    [
        ("in March", "mar"),
        ("on 9 May 2026", "may"),
        ("last week", "jun"),
        ("in 2024", "old"),
        ("2026-05", "may"),
    ],
)
def test_a_time_in_the_question_picks_among_like_notes(either, write, ids, when, expected):
    for name, day in {
        "old": "2024-08-01",
        "mar": "2026-03-12",
        "may": "2026-05-09",
        "jun": "2026-06-10",
    }.items():
        write(f"{name}.md", f"---\ncreated: {day}\ntitle: Review\n---\nWe discussed the budget.")
    assert ids(f"budget discussion {when}")[0] == expected


@pytest.mark.parametrize(
    ("better", "worse"),
    [
        ("confidence: 0.9", "confidence: low"),
        ("updated: 2026-06-16", "updated: 2025-01-01"),
        ('related: ["[[x]]", "[[y]]"]', 'related: ["x", "y"]'),
        ("importance: 0.9", "importance: 0.2"),
    ],
)
def test_trust_orders_notes_of_equal_relevance(write, ids, better, worse):
    write("a.md", f"---\ncreated: 2026-06-16\n{worse}\n---\nThe kiln runs hot.")
    write("b.md", f"---\ncreated: 2026-06-16\n{better}\n---\nThe kiln runs hot.")
    assert ids("kiln") == ids("") == ["b", "a"]


def test_a_new_hub_page_does_not_crowd_out_the_answer(write, ids):
    write("answer.md", "---\ncreated: 2020-01-01\n---\nBisque firing takes the kiln to cone four.")
    write("hub.md", "---\ncreated: 2026-06-17\n---\nKiln firing: " + " ".join(f"[[n{n}]]" for n in range(40)))
    assert ids("bisque firing kiln")[0] == "answer"


def test_journal_entries_are_results_of_their_own_below_curated_notes(write, ids):
    write(
        "journal/2026-06-17.md",
        "## 09:00 Kiln\nIt runs hot.\n\n## 10:00 Clay\ncaptured:: hook\n\nIt is wet.\n",
    )
    write("kiln.md", "---\ncreated: 2026-06-17T09:00:00\n---\n# Kiln\nIt runs hot.")
    assert ids("kiln hot") == ["kiln", "journal/2026-06-17#09-00-kiln"]
    assert ids("clay") == ["journal/2026-06-17#10-00-clay"]
    assert ids("clay", reviewed_only=True) == []


def test_the_active_scope_is_preferred_and_other_projects_are_a_fallback(write, folder, git):
    write("projects/shop/a.md", "Deploy with helm")
    write("projects/blog/a.md", "Deploy with rsync over a tunnel")
    write("a.md", "Deploy with care")
    vault = Vault(folder)
    vault.set_scope("projects/shop")
    found = vault.recall("deploy")
    assert (found.scope, [hit.id for hit in found]) == ("projects/shop", ["projects/shop/a", "a"])
    found = vault.recall("rsync tunnel")
    assert (found.scope, found[0].id) == ("fallback", "projects/blog/a")
    assert not vault.recall("rsync tunnel", fallback=False)
    assert len(vault.recall("deploy", all_projects=True)) == 3


def test_expand_adds_neighbours_and_a_superseded_note_names_its_successor(write, folder):
    write("old.md", "---\nlifecycle: superseded\n---\nkiln")
    write("new.md", '---\nsupersedes: "[[old]]"\n---\nkiln, see [[cones]]')
    write("cones.md", "six")
    vault = Vault(folder)
    assert [(hit.id, hit.via) for hit in vault.recall("kiln", expand=True)] == [
        ("new", None),
        ("cones", "new"),
    ]
    assert {hit.id: hit.superseded_by for hit in vault.recall("kiln", include="superseded")}["old"] == "new"


def test_an_endpoint_gives_meaning_and_keywords_take_over_when_it_is_down(
    write, folder, ids, notices, monkeypatch
):
    write("a.md", "car")
    write("b.md", "doctor")
    monkeypatch.setenv("MEMTOOL_MODEL", "ollama:tiny")
    with EndpointServer(GROUPS) as server:
        Vault(folder).config("embedding.url", server.url)
        assert ids("automobile")[0] == "a"
    write("c.md", "bread")
    assert ids("bread") == ["c"]
    assert len(notices.lines) == 1
    assert "keyword only" in notices.lines[0]


def test_rerank_and_explain_show_every_signal(write, folder, tmp_path, notices):
    write("a.md", "red car")
    write("b.md", "red bread")
    vault = Vault(folder, reporter=notices)
    (tmp_path / "missing").mkdir()
    vault.config("rerank.model", str(tmp_path / "missing"))
    assert vault.recall("red car", rerank=True)[0].id == "a"
    assert "not reranked" in notices.lines[-1]
    write_tiny_bert(tmp_path / "bert", ["red", "car", "bread"], labels=1)
    vault.config("rerank.model", str(tmp_path / "bert"))
    hits = vault.recall("red car", rerank=True, explain=True)
    assert sorted(hit.id for hit in hits) == ["a", "b"]
    assert {"keywords", "proximity", "words", "trust", "rerank"} <= set(hits[0].signals)


def test_the_reranker_reads_a_notes_date_only_when_the_query_names_a_time(write, folder, tmp_path):
    write("a.md", "---\ncreated: 2026-03-02\n---\nred car")
    write("b.md", "---\ncreated: 2026-04-02\n---\nred car")
    write_tiny_bert(tmp_path / "bert", ["red", "car", "march", "april"], labels=1)
    vault = Vault(folder)
    vault.config("rerank.model", str(tmp_path / "bert"))

    def verdicts(query):
        return {hit.signals["rerank"] for hit in vault.recall(query, rerank=True, explain=True)}

    assert (len(verdicts("red car")), len(verdicts("red car in March"))) == (1, 2)


def test_the_terminal_output_fits_and_obeys_no_escape_code_from_a_note(write, folder, cli):
    write("a.md", "# A\x1b]0;owned\x07 title\n\n" + "filler " * 60 + "the kiln \x1b[2J " + "窯" * 90)
    out = cli("recall", "-v", "kiln", env={"COLUMNS": "40"}, cwd=folder).stdout
    assert "\x1b" not in out
    assert "a.md:3" in out
    assert "kiln" in out
    assert max(len(line) + line.count("窯") for line in out.splitlines()) <= 40
    assert cli("recall", "kiln", "--paths").stdout == f"{folder / 'a.md'}\n"
    assert cli("recall", "-", "--json", input="kiln").data["results"][0]["path"] == "a.md"
    assert cli("recall", "nothing-like-it").stdout == ""


def test_the_real_model_finds_a_note_that_shares_no_word_with_the_query(write, cli, real_models):
    write("a.md", "The automobile needs new tyres before winter.")
    write("b.md", "Sourdough rises overnight in a cool kitchen.")
    write("c.md", "Rotate database passwords every quarter.")
    write("d.md", "部署之前先备份数据库")
    env = {"MEMTOOL_MODEL": "", "MEMTOOL_MODEL_CACHE": str(real_models)}
    done = cli("recall", "car wheels", "--json", env=env)
    if "keyword only" in done.stderr and not os.environ.get("CI"):
        pytest.skip(done.stderr)
    assert done.data["results"][0]["id"] == "a"
    assert done.data["results"][0]["score"] > 0.35
    assert [hit["id"] for hit in cli("recall", "备份", "--json", env=env).data["results"]] == ["d"]
    assert not cli("recall", "medieval poetry", "--min-score", "0.35", "--json", env=env).data["results"]


def test_a_word_that_only_frames_the_question_counts_for_less(write, ids):
    write("a.md", "Towels get damp.")
    write("b.md", "Bread needs an hour of rest under a cloth.")
    assert ids("where do we get bread") == ["b", "a"]


@pytest.mark.parametrize("count", [-5, 10**400], ids=["negative", "vast"])
def test_an_impossible_count_of_uses_does_not_break_the_briefing(write, folder, count):
    write("kiln.md", "---\ntype: fact\n---\nThe kiln fires at dawn.")
    write(".memtool/usage/other.jsonl", f'{{"id": "kiln", "count": {count}, "last": "2026-01-01T00:00:00Z"}}')
    assert "fires at dawn" in Vault(folder).context().text
