"""Against models from the hub. The numbers were recorded with transformers 5.27.1 on torch 2.13.0."""

import model2vec
import numpy as np

from memtool.errors import Reporter
from memtool.models import download, tokens
from memtool.models.bert import Bert
from memtool.models.folders import read_tokenizer
from memtool.models.library import STAND_IN, load
from memtool.models.rerank import load_reranker
from memtool.settings import Settings

# The first three numbers of the first token's state, and the last three of the mean state.
STATES = {
    "car": [-0.1992, 0.0954, 0.2345, 0.3819, 0.2161, 0.6218],
    "The backup runs every night at two.": [0.008, 0.0314, -0.0347, -0.1853, -0.0938, -0.0924],
    "记忆": [-0.0039, 0.1182, 0.1836, 0.0764, 0.0625, 0.0097],
}
LOGITS = {
    "The backup runs every night at two.": 6.8319,
    "Restoring a backup takes an hour.": -2.6251,
    "Bananas ripen faster in a paper bag.": -11.3762,
    "Cron starts the backup at 02:00. " + "Old copies are kept for a month. " * 40: -0.7035,
}


def test_the_forward_pass_matches_transformers(from_real_hub, real_models):
    folder = real_models / "undistilled"

    def make(scratch):
        download.download(STAND_IN, scratch / "model", Reporter(), lambda config: None)
        download.install(scratch / "model", folder)

    from_real_hub(download.obtain, STAND_IN, lambda: folder.exists() or None, make, download.Fetch.IF_DUE)
    ids = [read_tokenizer(folder).encode(text).ids for text in STATES]
    lengths = [len(sequence) for sequence in ids]
    states = np.split(Bert(folder).states(np.concatenate(ids), lengths), np.cumsum(lengths)[:-1])
    found = [[*rows[0, :3], *rows.mean(axis=0)[-3:]] for rows in states]
    np.testing.assert_allclose(found, list(STATES.values()), atol=0.003)


def test_the_reranker_matches_transformers(from_real_hub):
    reranker = from_real_hub(load_reranker, Settings(), Reporter(), fetch=True)
    scores = reranker.score("when does the backup run?", list(LOGITS))
    np.testing.assert_allclose(scores, list(LOGITS.values()), atol=0.01)


def test_the_default_model_knows_meaning_and_agrees_with_model2vec(from_real_hub, monkeypatch):
    model = from_real_hub(load, Settings(), Reporter(), fetch=True)
    notes = [
        "The automobile needs new tyres",
        "Our physician prescribed antibiotics",
        "Bake bread for an hour",
    ]
    questions = ["car wheels", "doctor medicine", "oven recipe"]
    assert (model.encode(questions) @ model.encode(notes).T).argmax(axis=1).tolist() == [0, 1, 2]

    texts = [*notes, "Café “déjà vu” — ERR_CONN-42 in src/app/main.py", "记忆 😀 हिन्दी 한국어", "x" * 101]
    theirs = model2vec.StaticModel.from_pretrained(model.folder)
    np.testing.assert_allclose(model.encode(texts), theirs.encode(texts, normalize=True), atol=1e-3)
    monkeypatch.setattr(tokens, "_BULK", 0)
    assert [ids.tolist() for ids in model.tokens.of_many(texts)] == [model.tokens.ids(text) for text in texts]
