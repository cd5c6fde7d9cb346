"""Text to a model's token ids.

Loading a `tokenizers` tokenizer is a fifth of a recall's time. BERT's rules for ASCII fit in a few lines, so
short ASCII texts, such as most queries, are split here and the library is loaded only for the rest. For the
megabytes of an index the library is slow, and model2vec's tokenizer takes over.
"""

import json
import os
import re
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from memtool.errors import ModelError, explain
from memtool.models import folders
from memtool.text import plain, read_text

if TYPE_CHECKING:
    from tokenizers import Tokenizer

Ids = NDArray[np.int32]

_BULK = 100_000  # characters at once, for which a second and faster tokenizer repays its loading
_SHORT = 20_000  # characters in all; more than these repay the library's loading
_SIMPLE = re.compile(r"[ -~\t\r\n]*")
_PIECE = re.compile(r"[a-zA-Z0-9]+|\S")
_BERT = ("BertNormalizer", "BertPreTokenizer", "WordPiece")


class Tokens:
    """The tokenizer of a model folder that has vectors for `size` tokens."""

    def __init__(self, folder: Path, size: int) -> None:
        self._folder, self._size = folder, size
        self._read = 0

    def ids(self, text: str) -> list[int]:
        """With unknown tokens kept, and no special ones added."""
        text = plain(text)
        self._read += len(text)
        ids = self._simple_ids(text) if self._read <= _SHORT and _SIMPLE.fullmatch(text) else None
        if ids is None:
            library = self._library
            try:  # One text at a time: the batch methods start threads, which a later fork warns about.
                ids = list(library.encode(text, add_special_tokens=False).ids)
            except Exception as error:  # noqa: BLE001 - tokenizers raises nothing narrower.
                raise folders.damaged(self._folder / folders.TOKENIZER, error) from None
        if ids and max(ids) >= self._size:
            raise self._mismatch()
        return ids

    def of_many(self, texts: Sequence[str]) -> list[Ids]:
        """The `ids` of each text."""
        bulk = self._bulk if sum(map(len, texts)) > _BULK else None
        found = (bulk.ids(plain(text)) if bulk else None for text in texts)
        return [
            np.array(self.ids(text), np.int32) if ids is None else ids
            for text, ids in zip(texts, found, strict=True)
        ]

    @cached_property
    def unknown(self) -> int | None:
        """The id that stands for whatever the vocabulary cannot spell."""
        if self._wordpiece:
            return int(self._wordpiece["model"]["vocab"][self._wordpiece["model"]["unk_token"]])
        if token := getattr(self._library.model, "unk_token", None):
            number: int | None = self._library.token_to_id(token)
            return number
        # A Unigram model does not show its own.
        found = re.search(rb'"unk_id":\s*(\d+)', (self._folder / folders.TOKENIZER).read_bytes())
        return int(found[1]) if found else None

    @cached_property
    def frame(self) -> list[int]:
        """The special tokens that go before and after a text."""
        special = (self._wordpiece or {}).get("post_processor") or {}
        if set(named := special.get("special_tokens") or {}) == {"[CLS]", "[SEP]"}:
            return [*named["[CLS]"]["ids"], *named["[SEP]"]["ids"]]
        return list(self._library.encode("").ids)

    @cached_property
    def has_dense_scripts(self) -> bool:
        """Whether it can spell Chinese and Japanese."""
        return self.unknown not in self.ids("数据库备份流程，咖啡，ありがとう")

    @cached_property
    def _bulk(self) -> "_BulkTokenizer | None":
        fits = self._wordpiece and max(self._wordpiece["model"]["vocab"].values()) < self._size
        return _BulkTokenizer(self._library) if fits else None

    @cached_property
    def _library(self) -> "Tokenizer":
        tokenizer = folders.read_tokenizer(self._folder)
        if not 0 < tokenizer.get_vocab_size() <= self._size:
            raise self._mismatch()
        return tokenizer

    @cached_property
    def _wordpiece(self) -> dict[str, Any] | None:
        """tokenizer.json, if it is sound and of BERT's kind."""
        try:
            data = (self._folder / folders.TOKENIZER).read_bytes()
        except OSError as error:
            raise ModelError(explain(error)) from None
        try:
            spec: dict[str, Any] = json.loads(read_text(data)) if b'"WordPiece"' in data else {}
            model = spec["model"]
            stages = tuple(spec[stage]["type"] for stage in ("normalizer", "pre_tokenizer", "model"))
            is_sound = model["unk_token"] in model["vocab"] and len(model["vocab"]) <= self._size
            is_usual = model["continuing_subword_prefix"] == "##" and model["max_input_chars_per_word"] == 100
            spec["lowercase"] = spec["normalizer"]["lowercase"]
            spec["added"] = [token["content"].lower() for token in spec["added_tokens"]]
        except (ValueError, LookupError, TypeError, AttributeError):
            return None
        return spec if stages == _BERT and is_sound and is_usual else None

    def _simple_ids(self, text: str) -> list[int] | None:
        spec, lowered = self._wordpiece, text.lower()
        if spec is None or any(token in lowered for token in spec["added"]):
            return None
        vocabulary, ids = spec["model"]["vocab"], []
        for word in _PIECE.findall(lowered if spec["lowercase"] else text):
            ids += _pieces(word, vocabulary) or [vocabulary[spec["model"]["unk_token"]]]
        return ids

    def _mismatch(self) -> ModelError:
        return ModelError(f"{self._folder}: its tokenizer does not fit its {self._size} vectors")


class _BulkTokenizer:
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

    def ids(self, text: str) -> Ids | None:
        """The same ids as the usual tokenizer's; None when the text may hold an unknown token."""
        spellable = (self._knows_ascii and text.isascii()) or self._can_spell(set(text))
        if not spellable or self._unknown in text or self._long_word.search(f" {text}"):
            return None
        ids: Ids = self._fast.tokenize(text)[0].astype(np.int32)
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


def _pieces(word: str, vocabulary: dict[str, int]) -> list[int]:
    """The longest pieces that spell a word from left to right; none if it cannot be spelt."""
    ids, mark = [], ""
    while 0 < len(word) <= 100:
        end = next((end for end in range(len(word), 0, -1) if mark + word[:end] in vocabulary), None)
        if end is None:
            return []
        ids.append(vocabulary[mark + word[:end]])
        word, mark = word[end:], "##"
    return ids
