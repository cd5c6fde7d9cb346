"""A cross-encoder, which reads a query and a passage together and so judges them better than vectors can."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from memtool.errors import ModelError, Reporter
from memtool.models import download, folders
from memtool.models.bert import Bert, check_architecture, run_batches
from memtool.models.download import Fetch
from memtool.models.folders import Floats
from memtool.settings import Settings
from memtool.text import plain

MOST_TOKENS = 160  # For a query and a passage together. The time taken is in proportion.

_MOST_CHARACTERS = MOST_TOKENS * 20
_BATCH = 5


class Reranker:
    def __init__(self, folder: Path, name: str | None = None) -> None:
        self.name = name or str(folder)
        self._bert = Bert(folder)
        if self._bert.labels not in (1, 2):
            raise ModelError(f"{self.name} is not a cross-encoder: it gives no score for a pair of texts")
        self._tokenizer = folders.read_tokenizer(folder)
        if self._tokenizer.get_vocab_size() > self._bert.size or len(self._tokenizer.encode("", "")) < 3:
            raise ModelError(f"{self.name}: its tokenizer does not fit a BERT-shaped model")
        self._tokenizer.enable_truncation(min(MOST_TOKENS, self._bert.positions))

    def score(self, query: str, passages: Sequence[str]) -> Floats:
        """A logit for each passage: the higher, the better it answers the query."""
        query = plain(query[:_MOST_CHARACTERS])

        def judge(batch: Sequence[str]) -> Floats:
            pairs = [self._tokenizer.encode(query, plain(passage[:_MOST_CHARACTERS])) for passage in batch]
            ids = np.concatenate([pair.ids for pair in pairs])
            segments = np.concatenate([pair.type_ids for pair in pairs])
            states = self._bert.states(ids, [len(pair) for pair in pairs], segments, first_only=True)
            logits = self._bert.classify(states)
            return logits[:, 0] if self._bert.labels == 1 else logits[:, 1] - logits[:, 0]

        batches = [passages[start : start + _BATCH] for start in range(0, len(passages), _BATCH)]
        return np.concatenate([np.zeros(0, np.float32), *run_batches(judge, batches)])


def load_reranker(settings: Settings, reporter: Reporter, *, fetch: bool) -> Reranker:
    """The reranker of `rerank.model`, a hub id or a folder. Raises ModelError when it cannot be had."""
    return _open(settings, reporter, Fetch.IF_DUE if fetch else Fetch.NEVER)


def fetch_reranker(settings: Settings, reporter: Reporter) -> Reranker:
    """Like `load_reranker`, but it disregards earlier failures."""
    return _open(settings, reporter, Fetch.NOW)


def _open(settings: Settings, reporter: Reporter, when: Fetch) -> Reranker:
    name = settings.rerank_model.strip()
    if folder := download.named_folder(name):
        return Reranker(folder)
    target = download.place(f"{name}.reranker")

    def make(scratch: Path) -> None:
        download.download(name, scratch / "model", reporter, lambda config: check_architecture(name, config))
        Reranker(scratch / "model", name)  # Refuses what would not work, before it is kept.
        download.install(scratch / "model", target)

    def find() -> Reranker | None:
        return Reranker(target, name) if target.exists() else None

    return download.obtain(name, find, make, when, command="memtool model fetch --rerank")
