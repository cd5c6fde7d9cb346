"""Text to a model's token ids.

Loading a `tokenizers` tokenizer is a fifth of a recall's time. BERT's rules for ASCII fit in a few lines, so
short ASCII texts, such as most queries, are split here and the library is loaded only for the rest.
"""

import json
import re
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from memtool.errors import ModelError, explain
from memtool.models import folders
from memtool.text import read_text

if TYPE_CHECKING:
    from tokenizers import Tokenizer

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
        self._read += len(text)
        ids = self._simple_ids(text) if self._read <= _SHORT and _SIMPLE.fullmatch(text) else None
        if ids is None:
            library = self.library
            try:  # One text at a time: the batch methods start threads, which a later fork warns about.
                ids = list(library.encode(text, add_special_tokens=False).ids)
            except Exception as error:  # noqa: BLE001 - tokenizers raises nothing narrower.
                raise folders.damaged(self._folder / folders.TOKENIZER, error) from None
        if ids and max(ids) >= self._size:
            raise self._mismatch()
        return ids

    @cached_property
    def unknown(self) -> int | None:
        """The id that stands for whatever the vocabulary cannot spell."""
        if self._wordpiece:
            return int(self._wordpiece["model"]["vocab"][self._wordpiece["model"]["unk_token"]])
        if token := getattr(self.library.model, "unk_token", None):
            number: int | None = self.library.token_to_id(token)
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
        return list(self.library.encode("").ids)

    @cached_property
    def has_dense_scripts(self) -> bool:
        """Whether it can spell Chinese and Japanese."""
        return self.unknown not in self.ids("数据库备份流程，咖啡，ありがとう")

    @property
    def is_wordpiece(self) -> bool:
        return self._wordpiece is not None

    @cached_property
    def library(self) -> "Tokenizer":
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
