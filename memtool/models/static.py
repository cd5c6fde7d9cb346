"""A static embedding model: one vector for each token, read straight from a model2vec folder.

model2vec's own loader takes twice as long, and does not give the token vectors that the ranking compares.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from memtool.models import folders
from memtool.models.folders import Floats
from memtool.models.tokens import Tokens

DISTILLED_FROM = "memtool_distilled_from"

_NESTED = "0_StaticEmbedding"  # Where sentence-transformers puts the same files.


def is_static(config: dict[str, Any]) -> bool:
    """Whether a config.json belongs to a static model and not to a transformer."""
    return config.get("model_type") in (None, "model2vec")


class StaticModel:
    """Opening one reads a few hundred bytes. The vectors are mapped, and the tokenizer waits for a text."""

    def __init__(self, folder: Path, name: str | None = None) -> None:
        source = folders.read_config(folder).get(DISTILLED_FROM)
        self.name = f"local distillation of {source}" if source else name or str(folder)
        self.folder = folder / _NESTED if (folder / _NESTED).is_dir() else folder
        self.fingerprint = folders.fingerprint(self.folder)
        tensors = folders.map_tensors(self.folder)
        table = tensors.get("embeddings", tensors.get("embedding.weight"))
        if table is None or table.ndim != 2 or not table.size:
            raise folders.damaged(self.folder / folders.TENSORS, "it holds no dense table of token vectors")
        self._table, self._weights, self._mapping = table, tensors.get("weights"), tensors.get("mapping")
        self.dimensions: int = table.shape[1]
        self.size: int = len(table) if self._mapping is None else self._mapping.size
        self.tokens = Tokens(self.folder, self.size)
        if self._weights is not None and self._weights.shape != (self.size,):
            raise folders.damaged(self.folder / folders.TENSORS, "it does not hold one weight for each token")
        if (mapping := self._mapping) is not None and not _indexes(mapping, len(table)):
            raise folders.damaged(self.folder / folders.TENSORS, "it maps tokens to vectors that it lacks")

    @property
    def unknown(self) -> int | None:
        return self.tokens.unknown

    def vectors(self, ids: NDArray[np.integer[Any]]) -> Floats:
        """Each token's vector as it enters a text's average: its length is its weight."""
        ids = np.asarray(ids, np.intp)
        rows = self.directions(ids)
        if self._weights is not None:
            rows *= self._weights[ids].astype(np.float32)[..., None]
        return rows

    def directions(self, ids: NDArray[np.integer[Any]]) -> Floats:
        """Each token's vector at whatever length it is stored with, which is enough for a cosine."""
        rows = ids if self._mapping is None else self._mapping[ids]
        found: Floats = self._table.take(rows, axis=0).astype(np.float32, copy=False)
        return found

    def encode(self, texts: Sequence[str]) -> Floats:
        """A unit vector for each text, from all of its tokens; zeros when none of them is known."""
        sums = np.zeros((len(texts), self.dimensions), np.float32)
        for row, tokens in enumerate(self.tokens.of_many(texts)):
            ids, counts = np.unique(tokens, return_counts=True)
            sums[row] = np.where(ids == self.unknown, 0, counts).astype(np.float32) @ self.vectors(ids)
        return folders.unit_rows(sums)

    def check(self) -> None:
        """Raise ModelError now for the damage that would otherwise show at the first text."""
        self.encode(["memtool", "mémoire"])


def _indexes(mapping: NDArray[Any], rows: int) -> bool:
    if mapping.ndim != 1 or mapping.dtype.kind not in "iu" or not mapping.size:
        return False
    return bool(0 <= mapping.min() <= mapping.max() < rows)
