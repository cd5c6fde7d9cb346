"""BERT's forward pass in NumPy.

Sequences lie end to end in one matrix, so each layer is a few large products and nothing is padded.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from memtool.errors import ModelError
from memtool.models.folders import TENSORS, Floats, damaged, map_tensors, read_config

Batch = TypeVar("Batch")

_WORDS = "embeddings.word_embeddings.weight"
_ROWS_IN_CACHE = 48


def check_architecture(name: str, config: dict[str, Any]) -> None:
    """Refuse, from its config alone, a transformer that this forward pass would get wrong."""
    for key, default, allowed in (
        ("model_type", None, ("bert",)),
        ("hidden_act", "gelu", ("gelu", "gelu_new", "gelu_pytorch_tanh")),
        ("position_embedding_type", "absolute", ("absolute",)),
    ):
        if (found := config.get(key, default)) not in allowed:
            raise ModelError(f"{name} is not a BERT-shaped model: its {key} is {found!r}, not {allowed[0]!r}")


class Bert:
    def __init__(self, folder: Path) -> None:
        config = read_config(folder)
        check_architecture(str(folder), config)
        tensors = {name.removeprefix("bert."): tensor for name, tensor in map_tensors(folder).items()}
        try:
            self._words = tensors.pop(_WORDS)
            # Some files hold their floats at odd addresses, where NumPy will not hand them to BLAS.
            self._weights = {name: np.require(tensor, np.float32, "A") for name, tensor in tensors.items()}
            self._layers = int(config["num_hidden_layers"])
            self._heads = int(config["num_attention_heads"])
            self._epsilon = float(config.get("layer_norm_eps", 1e-12))
            self.size, self.width = self._words.shape
            self.positions = len(self._weights["embeddings.position_embeddings.weight"])
            self.states(np.zeros(1, np.intp), [1])  # A missing or misshapen tensor shows here, not later.
        except (LookupError, ValueError, TypeError, ZeroDivisionError) as error:
            raise damaged(folder / TENSORS, f"it does not fit its config: {error}") from None

    def states(
        self,
        ids: NDArray[np.intp],
        lengths: Sequence[int],
        segments: NDArray[np.intp] | None = None,
        *,
        first_only: bool = False,
    ) -> Floats:
        """The last layer's output for each token of sequences laid end to end, or for each one's first."""
        starts = np.cumsum(lengths) - lengths
        positions = np.arange(len(ids)) - np.repeat(starts, lengths)
        kinds = self._weights["embeddings.token_type_embeddings.weight"]
        rows: Floats = self._words[ids].astype(np.float32, copy=False)
        rows += self._weights["embeddings.position_embeddings.weight"][positions]
        rows += kinds[0] if segments is None else kinds[np.minimum(segments, len(kinds) - 1)]
        self._normalize(rows, "embeddings")
        for layer in range(self._layers):
            wanted = rows[starts] if first_only and layer == self._layers - 1 else rows
            rows = self._layer(f"encoder.layer.{layer}", wanted, rows, lengths)
        return rows

    def sample(self) -> bytes:
        """A few numbers of each tensor, which tell one model from another."""
        return b"".join(self._weights[name].ravel()[:4].tobytes() for name in sorted(self._weights))

    def classify(self, first_states: Floats) -> Floats:
        """The logits of a sequence classifier."""
        return self._linear(np.tanh(self._linear(first_states, "pooler.dense")), "classifier")

    @property
    def labels(self) -> int:
        """How many logits `classify` gives; 0 for a bare encoder."""
        return len(self._weights.get("classifier.bias", ())) if "pooler.dense.bias" in self._weights else 0

    def _layer(self, name: str, wanted: Floats, rows: Floats, lengths: Sequence[int]) -> Floats:
        attended = self._attend(
            self._linear(wanted, f"{name}.attention.self.query"),
            self._linear(rows, f"{name}.attention.self.key"),
            self._linear(rows, f"{name}.attention.self.value"),
            lengths,
        )
        mixed = self._linear(attended, f"{name}.attention.output.dense")
        mixed += wanted
        self._normalize(mixed, f"{name}.attention.output")
        inner = self._linear(mixed, f"{name}.intermediate.dense")
        for start in range(0, len(inner), _ROWS_IN_CACHE):
            _gelu(inner[start : start + _ROWS_IN_CACHE])
        result = self._linear(inner, f"{name}.output.dense")
        result += mixed
        self._normalize(result, f"{name}.output")
        return result

    def _attend(self, queries: Floats, keys: Floats, values: Floats, lengths: Sequence[int]) -> Floats:
        """Attention within each sequence. There is a query for every token, or one for each sequence."""
        depth = self.width // self._heads
        queries *= depth**-0.5
        result = np.empty_like(queries)

        def by_head(rows: Floats, count: int) -> Floats:
            return rows.reshape(count, -1, self._heads, depth).transpose(0, 2, 1, 3)

        own = asking = slice(0, 0)
        for length, run in groupby(lengths):  # Neighbours of one length go through together.
            count = len(list(run))
            own = slice(own.stop, own.stop + count * length)
            asking = own if len(queries) == len(keys) else slice(asking.stop, asking.stop + count)
            # With keys on the first axis, the softmax runs over long rows even for three-token sequences.
            asked = by_head(queries[asking], count)
            by_key = np.empty((length, *asked.shape[:3]), np.float32)
            np.matmul(by_head(keys[own], count), asked.swapaxes(2, 3), out=np.moveaxis(by_key, 0, 2))
            by_key -= by_key.max(axis=0)
            np.exp(by_key, out=by_key)
            by_key /= by_key.sum(axis=0)
            weights = np.moveaxis(by_key, 0, 3)
            np.matmul(weights, by_head(values[own], count), out=by_head(result[asking], count))
        return result

    def _linear(self, rows: Floats, name: str) -> Floats:
        result: Floats = rows @ self._weights[f"{name}.weight"].T
        result += self._weights[f"{name}.bias"]
        return result

    def _normalize(self, rows: Floats, name: str) -> None:
        rows -= rows.mean(axis=1, keepdims=True)
        rows *= ((np.vecdot(rows, rows) / self.width + self._epsilon) ** -0.5)[:, None]
        rows *= self._weights[f"{name}.LayerNorm.weight"]
        rows += self._weights[f"{name}.LayerNorm.bias"]


def _gelu(rows: Floats) -> None:
    """GELU in place, by its tanh form: NumPy has no erf, and the two differ by under 0.0005."""
    gate = np.square(rows)
    gate *= 0.0356774081
    gate += 0.7978845608
    gate *= rows
    np.tanh(gate, out=gate)
    gate += 1
    rows *= gate
    rows *= 0.5


def run_batches(work: Callable[[Batch], Floats], batches: Sequence[Batch]) -> Iterator[Floats]:
    """Each batch's result, in order. No thread outlives the iteration, and Ctrl-C drops what is left."""
    from concurrent.futures import ThreadPoolExecutor

    is_blas_serial = os.environ.get("OPENBLAS_NUM_THREADS") == "1"  # or BLAS uses every core itself
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 8) if is_blas_serial else 1) as pool:
        yield from pool.map(work, batches)
