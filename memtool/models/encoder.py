"""A sentence encoder: a small BERT that reads a whole text and gives one vector for it."""

import re
from collections.abc import Sequence
from functools import cached_property
from itertools import chain
from pathlib import Path

import numpy as np

from memtool.errors import ModelError
from memtool.models import download, folders
from memtool.models.bert import Bert
from memtool.models.folders import Floats
from memtool.models.tokens import Tokens
from memtool.models.vector_store import VectorStore
from memtool.notes import languages, terms

DEFAULT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
MOST_TOKENS = 160  # of a text. The time taken is in proportion.
POOLING, PROMPTS = OPTIONAL_FILES = ("1_Pooling/config.json", "config_sentence_transformers.json")

_FOREIGN = 0.2  # What it knows of a language whose commonest words it lacks: names and loanwords.
_BATCH_TOKENS = 512  # More at once fall out of the processor's cache.
# The prefixes of queries and passages, for models that need them and do not say so in their files.
_PREFIXES = {
    r"\be5-(small|base|large)": ("query: ", "passage: "),
    r"\bbge-\w+-en|arctic-embed": ("Represent this sentence for searching relevant passages: ", ""),
}
# Sentences with nothing in common, to measure how alike a model finds things by chance.
UNRELATED = (
    "The ferry leaves the harbour at dawn.",
    "Compile the parser with warnings as errors.",
    "Knead the dough until it is smooth.",
    "Interest is paid at the end of each quarter.",
    "The goalkeeper was injured in the second half.",
    "Mitochondria have a genome of their own.",
    "She tuned her violin before the concert.",
    "The court dismissed the appeal.",
    "Prune the roses in late winter.",
    "Our meeting was moved to Thursday afternoon.",
    "The server returns an error when the token has expired.",
    "I have always been afraid of heights.",
)


class Encoder:
    def __init__(self, folder: Path, name: str | None = None) -> None:
        self.name = name or str(folder)
        self._bert = Bert(folder)
        self.width: int = self._bert.width
        self.tokens = Tokens(folder, self._bert.size)
        self._first_only = bool(folders.read_config(folder, POOLING).get("pooling_mode_cls_token"))
        self._prefixes = _prefixes(folder, self.name)
        # By content, so that a model that is downloaded again keeps the vectors that it has made.
        self.fingerprint = folders.digest(self._bert.sample(), self._first_only, self._prefixes, MOST_TOKENS)

    def encode(self, texts: Sequence[str], *, query: bool = False) -> Floats:
        """A unit vector for each text. With any model, those of unrelated texts have a cosine near 0."""
        return folders.unit_rows(self._pooled(texts, query) - self._centres[int(query)])

    def known(self, text: str) -> float:
        """How much of a text the model can read, from 0 to 1.

        It cuts the words of a language that it never learnt into scraps, and finds all such texts alike.
        """
        words = re.findall(r"[^\W\d_]+", text[:2000])[:60]
        letters = sum(len(word) for word in words)
        if language := languages.language_of(terms.unaccent(word).lower() for word in words):
            common = [word for word in languages.COMMON_WORDS[language] if len(word) > 2]
            if sum(len(self.tokens.ids(word)) == 1 for word in common) < 0.7 * len(common):
                return _FOREIGN
        return sum(len(word) * self._knows(word) for word in words) / letters if letters else 1.0

    def _knows(self, word: str) -> float:
        ids = self.tokens.ids(word)
        if self.tokens.unknown in ids:
            return 0.0
        if max(word) >= "\u2e80":  # Chinese, Japanese and Korean have a token for a character at best.
            return float(self.tokens.has_dense_scripts)
        return float(len(ids) == 1 or word.isascii() or len(word) > 1.9 * len(ids))

    def _pooled(self, texts: Sequence[str], query: bool) -> Floats:
        if len(frame := self.tokens.frame) != 2:
            raise ModelError(f"{self.name}: its tokenizer does not fit a BERT-shaped model")
        prefix, most = self._prefixes[0 if query else 1], min(MOST_TOKENS, self._bert.positions) - 2
        pooled, batch = [np.zeros((0, self.width), np.float32)], []
        for number, text in enumerate(texts, 1):
            batch.append([frame[0], *self.tokens.ids(prefix + text[: 12 * most])[:most], frame[1]])
            lengths = [len(ids) for ids in batch]
            if sum(lengths) >= _BATCH_TOKENS or number == len(texts):
                states = self._bert.states(np.fromiter(chain(*batch), np.intp), lengths)
                starts = np.cumsum(lengths) - lengths
                pooled.append(states[starts] if self._first_only else np.add.reduceat(states, starts))
                batch = []
        return folders.unit_rows(np.concatenate(pooled))

    @cached_property
    def _centres(self) -> Floats:
        """What all of its vectors share, for passages and for queries: most of their length, for E5."""
        if self.name == DEFAULT_ENCODER:
            return np.zeros((2, self.width), np.float32)

        def measure(kinds: Sequence[str]) -> Floats:
            return np.stack([self._pooled(UNRELATED, kind == "query").mean(axis=0) for kind in kinds])

        return VectorStore(download.place("centres") / self.fingerprint).cached(["passage", "query"], measure)


def _prefixes(folder: Path, name: str) -> tuple[str, str]:
    prompts = folders.read_config(folder, PROMPTS).get("prompts")
    if isinstance(prompts, dict) and any(prompts.values()):
        return str(prompts.get("query") or ""), str(prompts.get("passage") or prompts.get("document") or "")
    return next((pair for pattern, pair in _PREFIXES.items() if re.search(pattern, name.lower())), ("", ""))
