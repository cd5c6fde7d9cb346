import json
import random
import subprocess
import sys

import model2vec
import numpy as np
import pytest
from safetensors.numpy import load_file, save_file
from tokenizers import Tokenizer, models, pre_tokenizers

from memtool.errors import ModelError
from memtool.models import tokens
from memtool.models.static import StaticModel
from tests.models.tiny import tiny_tokenizer, write_tiny_model

WORDS = ["car", "road", "cafe", "tea", "##s", "记", ","]
TEXTS = ["Cars, roads", "CAFÉ tea tea\ntea", "car 😀 zzz 记忆", "", "zzz", "car " * 600 + "tea " * 600]


def unigram_tokenizer():
    pieces = ["<pad>", "<unk>", "▁car", "▁tea", "▁", "s", "记"]
    tokenizer = Tokenizer(models.Unigram([(piece, -1.0) for piece in pieces], unk_id=1))
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
    return tokenizer


@pytest.fixture
def folder(tmp_path):
    return write_tiny_model(tmp_path / "tiny", [["car", "automobile"], ["tea", "Café"]])


@pytest.mark.parametrize("dtype", ["float32", "float16", "float64", "int8"])
@pytest.mark.parametrize("layout", ["folded", "weights", "mapping", "weights and mapping"])
@pytest.mark.parametrize(("width", "tokenizer"), [(7, tiny_tokenizer(WORDS)), (512, unigram_tokenizer())])
def test_vectors_equal_model2vecs_in_every_layout_that_it_saves(tmp_path, dtype, layout, width, tokenizer):
    numbers, size = np.random.default_rng(1), tokenizer.get_vocab_size()
    model2vec.StaticModel(
        numbers.normal(0, 30, (4 if "mapping" in layout else size, width)).astype(dtype),
        tokenizer,
        weights=numbers.random(size) if "weights" in layout else None,
        token_mapping=numbers.integers(0, 4, size, np.int32) if "mapping" in layout else None,
    ).save_pretrained(tmp_path)
    theirs, ours = model2vec.StaticModel.from_pretrained(tmp_path), StaticModel(tmp_path)

    assert (ours.size, ours.dimensions, ours.unknown) == (size, width, theirs.unk_token_id)
    encoded = ours.encode(TEXTS)
    assert encoded.dtype == np.float32
    expected = theirs.encode(TEXTS, normalize=True, max_length=None)
    np.testing.assert_allclose(encoded, expected, atol=1e-3 if dtype == "float16" else 1e-4)
    ids = np.array([number for number in ours.tokens.ids("tea cars") if number != ours.unknown])
    assert ours.vectors(ids).dtype == np.float32
    np.testing.assert_allclose(ours.vectors(ids), theirs.encode_as_sequence("tea cars"), rtol=1e-5)


@pytest.mark.parametrize("inner", [".", "0_StaticEmbedding"])
def test_a_folder_saved_by_sentence_transformers_is_read(folder, tmp_path, inner):
    target = tmp_path / "other" / inner
    target.mkdir(parents=True)
    (target / "tokenizer.json").write_bytes((folder / "tokenizer.json").read_bytes())
    table = load_file(folder / "model.safetensors")["embeddings"]
    save_file({"embedding.weight": table}, target / "model.safetensors")
    assert (StaticModel(tmp_path / "other").encode(["car"]) == StaticModel(folder).encode(["car"])).all()


def test_the_words_of_a_tiny_models_group_are_near_synonyms(folder):
    car, automobile, tea, cafe = StaticModel(folder).encode(["car", "Automobile", "tea", "café"])
    assert min(car @ automobile, tea @ cafe) > 0.8
    assert abs(car @ tea) < 0.2


def test_tokenizing_keeps_unknown_tokens_and_adds_none(folder):
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.enable_padding(length=9)
    tokenizer.enable_truncation(2)
    tokenizer.save(str(folder / "tokenizer.json"))
    model = StaticModel(folder)
    assert model.tokens.ids("car zzz car \udce9") == [4, model.unknown, 4, model.unknown]
    assert model.tokens.ids("") == []
    assert model.encode([]).shape == (0, 128)


def test_bulk_tokenizing_gives_the_same_ids(tmp_path, monkeypatch):
    letters = [chr(code) for code in range(33, 127) if not chr(code).isupper()]
    tokenizer = tiny_tokenizer([*letters, *(f"##{letter}" for letter in letters), *WORDS, "ж", "—"])
    tokenizer.add_special_tokens(["[UNK]", "[SEP]"])
    vectors = np.ones((tokenizer.get_vocab_size(), 2), np.float32)
    model2vec.StaticModel(vectors, tokenizer).save_pretrained(tmp_path)
    parts = [
        *" \n\t\0\x1c\x85\xa0\u200b\u0301ж—记忆😀Éİß한.",
        "Cars",
        "road",
        "[UNK]",
        "[SEP]",
        "x" * 50,
        "x" * 101,
    ]
    chance = random.Random(1)
    texts = ["".join(chance.choices(parts, k=chance.randrange(6))) for _ in range(3000)]
    monkeypatch.setattr(tokens, "_BULK", 0)
    model = StaticModel(tmp_path)
    expected = [tokenizer.encode(text, add_special_tokens=False).ids for text in texts]
    assert [ids.tolist() for ids in model.tokens.of_many(texts)] == expected
    assert 1000 < sum(model.tokens._bulk.ids(text) is not None for text in texts) < 2500


def test_the_fingerprint_changes_only_with_the_model(folder):
    before = StaticModel(folder).fingerprint
    assert before.isalnum()
    assert StaticModel(folder).fingerprint == before
    write_tiny_model(folder, [["car"], ["automobile"]])
    assert StaticModel(folder).fingerprint != before


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_json_files_saved_by_a_windows_editor_are_read(folder, encoding):
    expected = StaticModel(folder).encode(["café"])
    for path in folder.glob("*.json"):
        path.write_text(path.read_text("utf-8"), encoding, newline="\r\n")
    assert (StaticModel(folder).encode(["café"]) == expected).all()


@pytest.mark.parametrize("name", ["config.json", "tokenizer.json", "model.safetensors"])
@pytest.mark.parametrize("keep", [0, 5, -5, b"version https://git-lfs.github.com/spec/v1\n", b"[]"])
def test_a_damaged_file_is_named_in_one_line(folder, name, keep):
    data = (folder / name).read_bytes()
    (folder / name).write_bytes(data[:keep] if isinstance(keep, int) else keep)
    with pytest.raises(ModelError, match=rf"^[^\n]*{name}[^\n]*$"):
        StaticModel(folder).encode(["car"])


@pytest.mark.parametrize(
    "tensors",
    [
        {"other": np.ones((8, 2))},
        {"embeddings": np.ones(8)},
        {"embeddings": np.ones((5, 2))},
        {"embeddings": np.ones((8, 2)), "weights": np.ones(3)},
        {"embeddings": np.ones((2, 2)), "mapping": np.arange(8)},
    ],
)
def test_tensors_that_do_not_fit_are_refused(folder, tensors):
    save_file(tensors, folder / "model.safetensors")
    with pytest.raises(ModelError, match="tiny"):
        StaticModel(folder).check()


def test_using_a_model_imports_nothing_heavy_and_starts_no_thread(folder):
    script = """
import json, os, sys
os.environ["OPENBLAS_NUM_THREADS"] = "1"
os.environ.pop("TOKENIZERS_PARALLELISM", None)
from memtool.models.library import Reporter, Settings, load
model = load(Settings(model=sys.argv[1]), Reporter(), fetch=True)
opened = list(sys.modules)
model.encode(["car"])
used = list(sys.modules)
model.tokens.of_many(["car " * 100] * 1000)
print(json.dumps([opened, used, len(os.listdir("/proc/self/task")) if sys.platform == "linux" else 1]))
"""
    opened, used, threads = json.loads(subprocess.check_output([sys.executable, "-c", script, folder]))
    assert "tokenizers" not in opened
    assert not {"model2vec", "model2vec_rs", "huggingface_hub", "urllib.request", "sqlite3"} & set(used)
    assert threads == 1
