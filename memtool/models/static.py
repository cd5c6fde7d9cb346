"""A static embedding model: one vector for each token, read straight from a model2vec folder.

model2vec's own loader takes twice as long, and does not give the token vectors that the ranking compares.
"""

import os
import re
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from memtool.models import folders
from memtool.models.folders import Floats
from memtool.models.tokens import Tokens
from memtool.text import plain

if TYPE_CHECKING:
    from tokenizers import Tokenizer


DISTILLED_FROM = "memtool_distilled_from"
BULK_CHARACTERS = 100_000  # For this much text at once, a second and faster tokenizer repays its loading.

_NESTED = "0_StaticEmbedding"  # Where sentence-transformers puts the same files.


def is_static(config: dict[str, Any]) -> bool:
    """Whether a config.json belongs to a static model and not to a transformer."""
    return config.get("model_type") in (None, "model2vec")


class BulkTokenizer:
    """model2vec's tokenizer, for indexing: slower to load, and faster to run.

    It leaves out unknown tokens, so it is given only texts that cannot hold one.
    """

    def __init__(self, tokenizer: "Tokenizer") -> None:
        import model2vec_rs

        os.environ.setdefault("TOKENIZERS_PARALLELISM", "false")  # Or it keeps a pool of threads for good.
        self._usual = tokenizer
        self._fast = model2vec_rs.Tokenizer.from_str(tokenizer.to_str())
        self._unknown: str = tokenizer.model.unk_token
        self._long_word = re.compile(rf" [^ ]{{{tokenizer.model.max_input_chars_per_word}}}")
        self._spellable: set[str] = set()
        self._knows_ascii = self._can_spell({chr(code) for code in range(128)})

    def ids(self, text: str) -> list[int] | None:
        """The same ids as the usual tokenizer's; None when the text may hold an unknown token."""
        spellable = (self._knows_ascii and text.isascii()) or self._can_spell(set(text))
        if not spellable or self._unknown in text or self._long_word.search(f" {text}"):
            return None
        ids: list[int] = self._fast.tokenize(text)[0].tolist()
        return ids

    def _can_spell(self, characters: set[str]) -> bool:
        """Whether each character is a token wherever it may stand, so that every word can be spelt."""
        usual = self._usual
        for character in characters - self._spellable:
            if letter := usual.normalizer.normalize_str(character).strip():
                doubled = usual.pre_tokenizer.pre_tokenize_str(usual.normalizer.normalize_str(character * 2))
                inner = letter if len(doubled) == 2 else usual.model.continuing_subword_prefix + letter
                if len(letter) > 1 or usual.token_to_id(letter) is None or usual.token_to_id(inner) is None:
                    return False
            self._spellable.add(character)
        return True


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

    def tokenize(self, texts: Sequence[str]) -> list[list[int]]:
        """Each text's token ids, however many, with unknown tokens kept and no special ones added."""
        fast = self._bulk if sum(map(len, texts)) > BULK_CHARACTERS else None
        return [self._ids(plain(text), fast) for text in texts]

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
        for row, tokens in enumerate(self.tokenize(texts)):
            ids, counts = np.unique(np.array(tokens, np.intp), return_counts=True)
            sums[row] = np.where(ids == self.unknown, 0, counts).astype(np.float32) @ self.vectors(ids)
        return folders.unit_rows(sums)

    def check(self) -> None:
        """Raise ModelError now for the damage that would otherwise show at the first text."""
        self.encode(["memtool", "mémoire"])

    def _ids(self, text: str, fast: BulkTokenizer | None) -> list[int]:
        ids = fast.ids(text) if fast else None
        return self.tokens.ids(text) if ids is None or max(ids, default=0) >= self.size else ids

    @cached_property
    def _bulk(self) -> BulkTokenizer | None:
        return BulkTokenizer(self.tokens.library) if self.tokens.is_wordpiece else None


def _indexes(mapping: NDArray[Any], rows: int) -> bool:
    if mapping.ndim != 1 or mapping.dtype.kind not in "iu" or not mapping.size:
        return False
    return bool(0 <= mapping.min() <= mapping.max() < rows)
