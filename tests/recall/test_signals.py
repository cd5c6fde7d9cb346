"""A case for each weight of the ranking: one note wins with the weight, and the other when it is zero."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime
from types import SimpleNamespace

import numpy as np
import pytest

from memtool import Vault
from memtool.models import rerank
from memtool.models.encoder import Encoder
from memtool.recall import ranking, relevance
from memtool.recall.weights import WEIGHTS
from memtool.workspace import Workspace
from tests.models.endpoint_server import EndpointServer
from tests.models.tiny import write_tiny_model

NOW = datetime(2026, 6, 17, 12, tzinfo=UTC)
FILLER = "one two three four five six seven eight nine ten "
LONG = FILLER * 8
SYNONYMS = [["car", "automobile"], ["doctor", "physician"], ["bread"], ["red"], ["##pet", "tram"]]


def note(body, **keys):
    keys = {"type": "fact", "title": "Same", "created": "2026-06-17"} | keys
    return "".join(["---\n", *(f"{key}: {value}\n" for key, value in keys.items()), "---\n", body, "\n"])


@dataclass(frozen=True)
class Case:
    """A tie goes to the loser, whose path comes first."""

    query: str
    loser: str
    winner: str
    model: str = "none"  # or "static", "encoder" or "endpoint"
    loser_path: str = "b.md"
    winner_path: str = "notes/z.md"
    crowded: bool = False  # with more copies of the loser than there are candidates
    linked: bool = False  # A third note links to the winner.
    scope: str = ""
    rerank: bool = False
    loser_is_found: bool = True  # False where, without the weight, nothing is found at all


KILN = note("kiln")
CASES = {
    "keywords": Case(
        "kiln",
        note(f"## A\n\nkiln {LONG}\n\n## B\n\nkiln {LONG}"),
        note(f"## A\n\nkiln kiln {LONG}\n\n## B\n\n{LONG}"),
    ),
    "note": Case(
        "kiln",
        note(f"## A\n\nkiln {LONG}\n\n## B\n\n{LONG} clay"),
        note(f"## A\n\nkiln {LONG}\n\n## B\n\n{LONG} kiln"),
    ),
    "proximity": Case("kiln glaze", note(f"{LONG} kiln {FILLER} glaze"), note(f"{LONG} {FILLER} kiln glaze")),
    "lead": Case("kiln", note(f"{FILLER} kiln"), note(f"kiln {FILLER}")),
    "exact": Case("load_rows kiln glaze clay", note("kiln glaze clay load rows"), note("load_rows kiln")),
    "words": Case(
        "car doctor", note("automobile"), note("automobile physician bread bread red red"), "static"
    ),
    "meaning": Case("car", note("car bread doctor"), note("car automobile automobile"), "static"),
    "encoder": Case("car kiln", note("kiln red"), note("kiln automobile"), "endpoint"),
    "encoder_least": Case("kiln", note("kiln red"), note("kiln bread"), "encoder"),
    "memory": Case("kiln", note("kiln", memory="false"), KILN),
    "date": Case("kiln in March 2026", note("kiln kiln kiln"), note(f"{LONG} kiln", created="2026-03-10")),
    "date_with_words": Case(
        f"kiln {FILLER} in March 2026", note("kiln " + "clay " * 80), note("clay", created="2026-03-10")
    ),
    "date_alone": Case("in March 2026", KILN, note("kiln", created="2026-03-10"), loser_is_found=False),
    "weak_word_discount": Case("make kiln", note("make"), KILN),
    "fragment_discount": Case("carpet doctor", note("automobile tram"), note("physician"), "static"),
    "scattered_discount": Case(
        "kiln glaze clay", note("- kiln one\n- glaze two\n- clay three"), note(f"kiln {FILLER} glaze clay")
    ),
    "confidence": Case("kiln", note("kiln", confidence=0.6), note("kiln", confidence=0.9)),
    "recency": Case("kiln", note("kiln", created="2025-01-01"), KILN),
    "centrality": Case("kiln", KILN, KILN, linked=True),
    "importance": Case("kiln", note("kiln", importance=0.2), note("kiln", importance=0.9)),
    "journal_discount": Case(
        "kiln",
        "## 12:00\n\nkiln\n",
        note("kiln clay glaze cone", title="2026-06-17", memory="false"),
        loser_path="journal/2026-06-17.md",
    ),
    "own_project": Case("kiln", KILN, KILN, winner_path="projects/shop/z.md", scope="projects/shop"),
    "first_stage": Case("kiln glaze", note("kiln bread"), note("kiln glaze"), rerank=True),
}
CASES["candidate_date"] = Case("kiln in March 2026", KILN, note("kiln", created="2026-03-10"), crowded=True)
CASES["standing"] = CASES["recency"]
for name in ("keywords", "note", "meaning"):
    CASES[f"candidate_{name}"] = replace(CASES[name], crowded=True)
for name in ("importance", "recency", "centrality", "journal_discount", "own_project"):
    CASES[f"overview_{name}"] = replace(CASES[name], query="")


class LikesBread(Encoder):
    def __init__(self):
        self.name = self.fingerprint = "bread"

    def known(self, text):
        return 1.0

    def encode(self, texts, query=False):
        return np.eye(2, dtype="f4")[[int(query or "bread" in text) for text in texts]]


@pytest.fixture
def use_model(folder, tmp_path, monkeypatch, request):
    def use(kind):
        if kind == "encoder":
            monkeypatch.setattr(Workspace, "encoder", lambda ws, fetch=False: LikesBread())
            monkeypatch.setenv("MEMTOOL_MODEL", str(write_tiny_model(tmp_path / "model", [["kiln"]])))
        elif kind == "static":
            monkeypatch.setenv("MEMTOOL_MODEL", str(write_tiny_model(tmp_path / "model", SYNONYMS)))
        elif kind == "endpoint":
            server = EndpointServer(SYNONYMS).__enter__()
            request.addfinalizer(server.stop)
            Vault(folder).config("embedding.url", server.url)
            monkeypatch.setenv("MEMTOOL_MODEL", "ollama:tiny")

    return use


@pytest.fixture
def reranker_that_likes_bread(monkeypatch):
    model = SimpleNamespace(score=lambda query, texts: np.array([float("bread" in text) for text in texts]))
    monkeypatch.setattr(rerank, "load_reranker", lambda *arguments, **keywords: model)
    monkeypatch.setattr(ranking, "_rerankers", {})


@pytest.mark.usefixtures("reranker_that_likes_bread")
@pytest.mark.parametrize("weight", [name for name in WEIGHTS if name != "absent_discount"])
def test_each_weight_decides_a_case(weight, folder, write, use_model, monkeypatch):
    case = CASES[weight]
    use_model(case.model)
    write(case.loser_path, case.loser)
    write(case.winner_path, case.winner)
    write("zz.md", note("See [[z]]" if case.linked else "Elsewhere", created="2020-01-01", importance=0))
    for number in range(120 if case.crowded else 0):
        write(f"copies/{number}/b.md", case.loser)
    vault = Vault(folder, clock=lambda: NOW)
    if case.scope:
        vault.set_scope(case.scope)

    def first():
        return [hit.path for hit in vault.recall(case.query, 1, rerank=case.rerank, count_use=False)]

    assert first() == [case.winner_path]
    monkeypatch.setitem(WEIGHTS, weight, 0)
    assert first() == ([case.loser_path] if case.loser_is_found else [])


@pytest.mark.parametrize(
    ("text", "title", "loses"),
    [
        ("- fire the kiln\n- mix the glaze", "Same", True),
        ("* fire the kilns\n\n* start glazing", "Same", True),
        ("- glaze in the kiln\n- mix the glaze", "Same", False),
        ("- the kiln\n  - mix the glaze\n- clay", "Same", False),
        ("1. fire the kiln\n2. mix the glaze", "Same", False),
        ("For the kiln:\n\n- fire the kiln\n- mix the glaze", "Same", False),
        ("- fire the kiln\n- mix the glaze", "Kiln", False),
    ],
)
def test_only_words_in_unrelated_bullets_are_scattered(text, title, loses, folder, write):
    write("a.md", note(text, title=title))
    [hit] = Vault(folder).recall("kiln glaze", explain=True)
    assert (hit.signals["scattered"] < 0) == loses


def test_a_word_that_a_large_vault_lacks_leaves_the_question_unanswered(
    folder, write, use_model, monkeypatch
):
    monkeypatch.setattr(relevance, "_TELLING_SIZES", (2, 4))
    write("phone.md", note("Format a phone number"))

    def best():
        return Vault(folder).recall("my dentist's phone number")[0].score

    for number in range(4):
        write(f"{number}.md", KILN)
    discounted = best()
    with monkeypatch.context() as patch:
        patch.setattr(relevance, "_TELLING_SIZES", (100, 1000))
        assert discounted < 0.8 * best()
    use_model("encoder")  # Once it has read the passage, it is the judge.
    assert Vault(folder).recall("my dentist's phone number", explain=True)[0].signals["absent"] == 0
