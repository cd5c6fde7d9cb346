"""Making a static model from a BERT, for when the hub serves none."""

import re
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from memtool.errors import ModelError, Reporter
from memtool.models.bert import Bert, run_batches
from memtool.models.folders import Floats, read_tokenizer
from memtool.models.static import DISTILLED_FROM

_DIMENSIONS = 256
_SIF = 1e-4  # the smoothing of "smooth inverse frequency"
_BATCH = 256
_PLACEHOLDER = re.compile(r"\[unused\d+\]")


def distil(source: Path, target: Path, name: str, reporter: Reporter) -> None:
    """Encode each token of the vocabulary alone, reduce by PCA, and weight by how rare it likely is."""
    from model2vec.persistence import save_pretrained

    bert, tokenizer = Bert(source), read_tokenizer(source)
    vocabulary: dict[str, int] = tokenizer.get_vocab()
    frame = tokenizer.encode("").ids
    if len(frame) != 2 or not max(vocabulary.values()) + 1 == len(vocabulary) <= bert.size:
        raise ModelError(f"{name}: its tokenizer does not fit a BERT-shaped model")
    ids = np.sort([number for token, number in vocabulary.items() if not _PLACEHOLDER.fullmatch(token)])

    def encode(batch: NDArray[np.intp]) -> Floats:
        framed = np.column_stack(np.broadcast_arrays(frame[0], batch, frame[1]))
        pooled: Floats = bert.states(framed.ravel(), [3] * len(batch)).reshape(len(batch), 3, -1).mean(axis=1)
        return pooled

    encoded = np.empty((len(ids), bert.width), np.float32)
    done = 0
    for rows in run_batches(encode, np.split(ids, range(_BATCH, len(ids), _BATCH))):
        encoded[done : done + len(rows)] = rows
        done += len(rows)
        reporter.progress(f"Distilling {name}", done, len(ids))

    vectors = np.zeros((len(vocabulary), min(_DIMENSIONS, bert.width)), np.float32)
    vectors[ids] = _principal_components(encoded, vectors.shape[1])
    weights = np.zeros(len(vocabulary), np.float32)
    weights[ids] = _rarity(len(ids))
    config: Any = {"model_type": "model2vec", "normalize": True, "max_length": None, DISTILLED_FROM: name}
    try:
        save_pretrained(target, vectors, tokenizer, config, create_model_card=False, weights=weights)
    except Exception as error:  # noqa: BLE001 - On a full disk, tokenizers raises nothing narrower.
        raise ModelError(f"cannot save the distillation of {name}: {error}") from None


def _principal_components(rows: Floats, count: int) -> Floats:
    rows -= rows.mean(axis=0, dtype=np.float64)
    _, axes = np.linalg.eigh((rows.T @ rows).astype(np.float64))
    projected: Floats = rows @ axes[:, ::-1][:, :count].astype(np.float32)
    return projected


def _rarity(count: int) -> Floats:
    """Smooth inverse frequency, by Zipf's law: vocabularies list their commoner tokens first."""
    frequency = 1 / np.arange(2, count + 2)
    return np.asarray(_SIF / (_SIF + frequency / frequency.sum()), np.float32)
