"""The second stage: how its vectors fill, what it may see, and what the real model finds."""

import json
import random
import string
import sys

import numpy as np
import pytest

from memtool import Reporter, Vault
from memtool.models import library
from memtool.models.encoder import Encoder
from memtool.models.folders import read_tokenizer
from memtool.models.tokens import Tokens
from memtool.models.vector_store import VectorStore
from memtool.recall import vectors
from memtool.settings import Settings
from tests.models.conftest import from_real_hub  # noqa: F401
from tests.models.endpoint_server import EndpointServer
from tests.models.tiny import write_tiny_bert


@pytest.fixture
def bert(tmp_path, monkeypatch):
    monkeypatch.setenv("MEMTOOL_MODEL", str(write_tiny_bert(tmp_path / "bert", ["kiln", "glaze", "##ing"])))
    return tmp_path / "bert"


def test_a_query_encodes_memories_and_an_interrupted_index_goes_on(bert, folder, write):
    for number in range(40):
        write(f"{number}.md", f"kiln {number}")
    write("z.md", "---\ntype: fact\n---\nglaze")
    vault = Vault(folder)
    vault.recall("kiln")
    assert vault.status().encoder.encoded == 1

    class Impatient(Reporter):
        def progress(self, task, done, total):
            if 0 < done < total:
                raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        Vault(folder, reporter=Impatient()).index()
    assert vault.status().encoder.encoded == 33
    while vectors.fill_while_idle(vault.workspace):
        pass
    assert vault.status().encoder.encoded == vault.status().encoder.passages == 41


def test_an_endpoint_is_sent_nothing_private_and_nothing_twice(folder, write, monkeypatch):
    write("open.md", "car %%commented%% <private>spanned</private> [[diary/monday]]")
    write("flagged.md", "---\nprivate: true\n---\nflagged")
    write("diary/monday.md", "patterned")
    write("memtool.toml", 'private = ["diary/"]')
    monkeypatch.setenv("MEMTOOL_MODEL", "ollama:tiny")
    with EndpointServer([["car", "automobile"]]) as server:
        Vault(folder).config("embedding.url", server.url)
        Vault(folder).index()
        (sent,) = server.texts
        assert sent.split()[:2] == ["open", "car"]
        assert not any(word in sent for word in ("commented", "spanned", "monday"))
        assert Vault(folder).recall("patterned")[0].id == "diary/monday"
        assert server.texts.count(sent) == 1
        server.dimensions = 8  # another model under the same name
        Vault(folder).recall("car")
        assert server.texts.count(sent) == 2


def test_without_tokenizers_recall_is_by_keyword_and_says_why(bert, folder, write, notices, monkeypatch):
    write("a.md", "kiln")
    Vault(folder).index()
    monkeypatch.setitem(sys.modules, "tokenizers", None)
    assert [hit.id for hit in Vault(folder, reporter=notices).recall("kiln")] == ["a"]
    (line,) = notices.lines
    assert "keyword only: the tokenizers package" in line


def test_pooling_and_prefixes_come_from_the_models_files(bert):
    usual = Encoder(bert)
    assert np.allclose(usual.encode(["kiln"]), usual.encode(["kiln"], query=True))
    (bert / "config_sentence_transformers.json").write_text(json.dumps({"prompts": {"query": "glaze "}}))
    assert not np.allclose(Encoder(bert).encode(["kiln"], query=True), usual.encode(["kiln"]), atol=0.01)
    (bert / "1_Pooling").mkdir()
    (bert / "1_Pooling/config.json").write_text('{"pooling_mode_cls_token": true}')
    assert not np.allclose(Encoder(bert).encode(["kiln"]), usual.encode(["kiln"]), atol=0.01)


def test_short_texts_are_split_as_the_library_splits_them(bert):
    reference, chance = read_tokenizer(bert), random.Random(0)
    pieces = [*string.printable, "Kiln", "glazing", "glazeing", "[SEP]", "x" * 99, "é"]
    for _ in range(300):
        text = "".join(chance.choices(pieces, k=12))
        assert Tokens(bert, 1000).ids(text) == reference.encode(text, add_special_tokens=False).ids


@pytest.mark.parametrize("kept", [0, 5, 30, 45])
def test_a_store_that_was_cut_short_keeps_its_whole_records(tmp_path, kept):
    file, rows = tmp_path / "store", np.eye(3, dtype="f4")
    VectorStore(file).add(np.array([1, 2], "u8"), rows[:2])
    file.write_bytes(file.read_bytes()[:kept])
    store = VectorStore(file)
    store.add(np.array([3], "u8"), rows[2:])
    assert store.places(np.array([1, 2, 3], "u8")).tolist() == ([0, -1, 1] if kept > 28 else [-1, -1, 0])
    assert (store.vectors[-1] == rows[2]).all()


@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("Копии делаются по воскресеньям", "воскресенье"),
        ("Die Datenbanksicherung läuft jeden Sonntag", "Sicherung"),
        ("Die Sicherung der Datenbank läuft", "Datenbanksicherung"),
        ("Nous avons vendu les chevaux de la ferme", "cheval"),
    ],
)
def test_words_are_stemmed_in_their_own_language(folder, write, text, query):
    write("a.md", text)
    write("b.md", "The kiln is fired on Sundays")
    assert [hit.id for hit in Vault(folder).recall(query)] == ["a"]


def test_the_real_encoder(from_real_hub, folder, write, notices, monkeypatch):  # noqa: F811
    monkeypatch.delenv("MEMTOOL_MODEL")
    from_real_hub(library.load, Settings(), Reporter(), fetch=True)
    encoder = from_real_hub(library.load_encoder, Settings(), Reporter(), fetch=True)
    assert encoder.known("restart kubelet on the staging nodes") == 1
    for foreign in ("Копии делаются ночью", "Die Sicherung wird jeden Sonntag gelöscht", "数据库备份"):
        assert encoder.known(foreign) < 0.3
    write("a.md", "The staging database is wiped every Sunday night")
    write("b.md", "Get the pencil marks erased before framing")
    write("c.md", "Резервные копии делаются по воскресеньям")
    vault = Vault(folder, reporter=notices)
    for _ in range(2):
        assert vault.recall("when does the db get erased")[0].id == "a"
    (line,) = notices.lines
    assert f"memtool model use {vectors.MULTILINGUAL}" in line
