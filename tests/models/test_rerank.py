import json

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from memtool.errors import ModelError, Reporter
from memtool.models.bert import Bert
from memtool.models.rerank import Reranker, fetch_reranker, load_reranker
from memtool.settings import Settings
from tests.models.tiny import write_tiny_bert

PASSAGES = ["car", "tea", "", "a much longer passage", "road " * 5000, "记 \udce9", "car tea"]


@pytest.fixture
def folder(tmp_path):
    return write_tiny_bert(tmp_path / "cross", ["car", "tea"], labels=1)


@pytest.mark.parametrize("threads", ["1", "2"])
def test_a_passage_scores_the_same_alone_or_among_others(folder, threads, monkeypatch):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", threads)
    reranker = Reranker(folder)
    scores = reranker.score("tea", PASSAGES)
    assert scores.dtype == np.float32 and len(set(scores)) == len(PASSAGES)
    np.testing.assert_allclose(scores, [reranker.score("tea", [text])[0] for text in PASSAGES], atol=1e-4)


def test_no_passages_and_an_empty_or_endless_query_are_fine(folder):
    reranker = Reranker(folder)
    assert reranker.score("tea", []).shape == (0,)
    for query in ("", "tea " * 50_000):
        assert np.isfinite(reranker.score(query, PASSAGES)).all()


def test_computing_only_first_tokens_changes_nothing(folder):
    bert, ids, lengths = Bert(folder), np.arange(2, 17), [3, 3, 5, 4]
    expected = bert.states(ids, lengths)[[0, 3, 6, 11]]
    np.testing.assert_allclose(bert.states(ids, lengths, first_only=True), expected, atol=1e-5)


@pytest.mark.parametrize("dtype", ["F16", "BF16"])
def test_half_precision_weights_are_read(folder, tmp_path, dtype):
    half = write_tiny_bert(tmp_path / "half", ["car", "tea"], labels=1) / "model.safetensors"
    tensors = load_file(folder / "model.safetensors")
    if dtype == "F16":
        save_file({name: rows.astype(np.float16) for name, rows in tensors.items()}, half)
    else:
        save_file({name: (rows.view("u4") >> 16).astype("u2") for name, rows in tensors.items()}, half)
        data = half.read_bytes()
        end = 8 + int.from_bytes(data[:8], "little")
        header = data[8:end].replace(b'"U16"', b'"BF16"')
        half.write_bytes(len(header).to_bytes(8, "little") + header + data[end:])
    expected = Reranker(folder).score("tea", PASSAGES)
    np.testing.assert_allclose(Reranker(half.parent).score("tea", PASSAGES), expected, atol=0.06)


def test_weights_that_do_not_fit_the_config_are_refused(folder):
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"num_hidden_layers": 3}))
    with pytest.raises(ModelError, match="does not fit its config"):
        Reranker(folder)


def test_a_bare_encoder_is_not_a_reranker(fake_hub, tmp_path):
    fake_hub.models["some/encoder"] = write_tiny_bert(tmp_path / "encoder", [])
    with pytest.raises(ModelError, match="some/encoder is not a cross-encoder"):
        load_reranker(Settings(rerank_model="some/encoder"), Reporter(), fetch=True)


def test_the_reranker_is_fetched_once_and_a_failure_is_remembered(fake_hub, folder):
    settings = Settings()
    with pytest.raises(ModelError, match="memtool model fetch --rerank"):
        load_reranker(settings, Reporter(), fetch=False)
    for _ in range(2):
        with pytest.raises(ModelError, match="403"):
            load_reranker(settings, Reporter(), fetch=True)
    assert len(fake_hub.requests) == 1
    fake_hub.models[settings.rerank_model] = folder
    fetch_reranker(settings, Reporter())
    fake_hub.stop()
    scores = load_reranker(settings, Reporter(), fetch=False).score("tea", PASSAGES)
    assert (scores == Reranker(folder).score("tea", PASSAGES)).all()
