"""From parsed notes to a batch: terms, labels, tokens and vectors."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import astuple
from datetime import datetime
from itertools import chain

import numpy as np

from memtool import policy
from memtool.index.batch import AGENTS, NOTE_ROW, PASSAGE_ROW, PEOPLE, Array, Batch, Lists, label, offsets_of
from memtool.models.folders import unit_rows
from memtool.models.static import StaticModel
from memtool.models.vector_store import text_key
from memtool.notes import languages, names, terms
from memtool.notes.dialects import Dialect
from memtool.notes.note import (
    CREATED_KEYS,
    LIFECYCLES,
    UPDATED_KEYS,
    Note,
    Passage,
    Problem,
    note_id,
    note_name,
)
from memtool.notes.parse import Parsed, parse_file
from memtool.text import read_text

WIDTH = 128  # A model2vec model's dimensions come in falling order of weight, and every query reads them all.
# Keys that are bookkeeping, or are searched some other way. The values of all others are searched as words.
_UNSEARCHED = {
    *("title", "tags", "tag", "aliases", "alias", "description", "summary", "type", "lifecycle", "source"),
    *CREATED_KEYS,
    *UPDATED_KEYS,
    *("desc", "expires", "confidence", "importance", "protected"),
    *("approved", "reviewed", "captured", "kind", "cssclasses", "permalink", "publish"),
    *("memory", "private", "saved_by", "auto_title", "shared_as"),
}
_ADDRESS = re.compile(r"https?://[^\s)>]+")


class _Vocabulary(dict[str, list[int]]):
    """Numbers the terms. As a dictionary it remembers each chunk's, since text repeats itself."""

    def __init__(self) -> None:
        self.numbers: dict[str, int] = {}

    def __missing__(self, chunk: str) -> list[int]:
        numbers = self.numbers
        self[chunk] = [numbers.setdefault(terms.term(word), len(numbers)) for word in terms.words(chunk)]
        return self[chunk]

    def of(self, text: str) -> list[int]:
        return list(chain.from_iterable(map(self.__getitem__, text.split())))

    def in_language(self, text: str, language: str) -> list[int]:
        """A passage's stems in its note's language. They are indexed after its usual terms."""
        marker, common = languages.marker(language), languages.COMMON_WORDS[language]
        words = (word for word in terms.split_words(text) if word.isalpha() and word not in common)
        stems = [marker, *(marker + terms.stem(word, language) for word in words)]
        return [self.numbers.setdefault(stem, len(self.numbers)) for stem in stems]


def read_file(
    path: str, data: bytes | None, dialect: Dialect, *, of_team: bool
) -> tuple[list[tuple[Parsed, int]], list[Problem]]:
    """A file's notes, and then those that read differently for agents, each with who may see it."""
    if data is None:
        return [], [Problem(path, 0, "size", "over the limit of 10 MB, so it is not searched")]
    notes, problems = parse_file(path, data, dialect)
    visible = policy.for_agents(path, read_text(data), notes, dialect=dialect, of_team=of_team)
    shown = {item.note.id: item for item in visible.notes} if visible else {}
    rows = []
    for item in notes:
        other = shown.get(item.note.id)
        is_shared = other is not None and (other.note, other.passages) == (item.note, item.passages)
        rows.append((item, PEOPLE | AGENTS if is_shared else PEOPLE))
        if is_shared:
            del shown[item.note.id]
    return rows + [(item, AGENTS) for item in shown.values()], problems


def build(audiences: Sequence[tuple[Parsed, int]], model: StaticModel | None) -> Batch:
    notes = [parsed for parsed, _ in audiences]
    vocabulary = _Vocabulary()
    term_rows, meanings, texts, lines, keys = [], [], [], [], []
    for parsed in notes:
        about, extra = _about(parsed.note)
        opening = " ".join(passage.text[:400] for passage in parsed.passages[:3])
        language = languages.language_of(terms.unaccent(opening).lower().split())
        for passage in parsed.passages:
            context, text = _in_context(parsed.note, about, passage)
            term_rows.append(vocabulary.of(f"{context}\n{text}\n{extra}"))
            if language:
                term_rows[-1] += vocabulary.in_language(f"{context}\n{text}", language)
            meanings.append(_ADDRESS.sub(" ", f"{context}\n{text}"))
            texts.append(f"{passage.heading}\n{passage.text}")
            keys.append(text_key(meanings[-1]))
            lines.append(passage.line)
            extra = ""
    vectors, tokens = _embed(model, meanings)
    lists = {
        "records": Lists.of_texts([_record(parsed.note) for parsed in notes]),
        "labels": Lists.of([sorted(set(_labels(parsed.note))) for parsed in notes], "u8"),
        "links": Lists.of([sorted(_targets(parsed.note)) for parsed in notes], "u8"),
        "texts": Lists.of_texts(texts),
        "terms": Lists.of(term_rows, "i4"),
        "tokens": tokens,
    }
    passages = np.zeros(len(lines), PASSAGE_ROW)
    passages["line"], passages["length"] = lines, _lengths(lists["terms"], list(vocabulary.numbers))
    passages["key"] = keys
    rows = np.array([_row(*each) for each in audiences], NOTE_ROW)
    return Batch(rows, passages, vectors, lists, list(vocabulary.numbers))


def _in_context(note: Note, about: list[str], passage: Passage) -> tuple[str, str]:
    headings = [part for part in passage.heading.split(" > ") if part not in about]
    context = "\n".join([*about, *([] if note.is_entry else headings)])
    return context, "" if passage.text == context else passage.text


def encoded_text(note: Note, passage: Passage) -> str:
    """What the second stage reads of a passage. Markup would use up its tokens, and says nothing."""
    context, text = _in_context(note, _about(note)[0], passage)
    return re.sub(r"https?://[^\s)>]+|[*`|#\[\]]+|[-=_~]{3,}", " ", f"{context}\n{text}").strip()


def _embed(model: StaticModel | None, texts: Sequence[str]) -> tuple[Array, Lists]:
    """A vector for each text, and its distinct tokens."""
    no_tokens = Lists(np.zeros(len(texts) + 1, np.int64), np.zeros(0, "i4"))
    if model is None or not texts:
        return np.zeros((len(texts), 0), "f4"), no_tokens
    tokens = Lists.of(model.tokenize(texts), "i4")
    owners = np.repeat(np.arange(len(texts)), tokens.lengths)
    known = tokens.values != model.unknown
    pairs, counts = np.unique(owners[known] * model.size + tokens.values[known], return_counts=True)
    owners, ids = np.divmod(pairs, model.size)
    offsets = offsets_of(np.bincount(owners, minlength=len(texts)))
    used, places = np.unique(ids, return_inverse=True)
    table = np.ascontiguousarray(model.vectors(used)[:, :WIDTH])
    weights = np.sqrt(counts).astype("f4")
    sums = np.zeros((len(texts), table.shape[1]), "f4")
    for row, (start, end) in enumerate(zip(offsets[:-1].tolist(), offsets[1:].tolist(), strict=True)):
        sums[row] = weights[start:end] @ table[places[start:end]]
    return unit_rows(sums), Lists(offsets, ids.astype("i4"))


def _lengths(rows: Lists, vocabulary: Sequence[str]) -> Array:
    """How many telling terms each passage has: neither stop words nor whole compounds."""
    telling = np.array([term[0] not in (" ", terms.EXACT) for term in vocabulary], bool)
    return np.diff(np.concatenate([[0], np.cumsum(telling[rows.values])])[rows.offsets])


def _about(note: Note) -> tuple[list[str], str]:
    """What each passage of a note is searched with, and the words that only its first one is."""
    name = "" if note.is_entry else note_name(note.path)
    is_wordy = re.search(r"[^\W\d_]{3}|[^\x00-\u2e7f]", name) is not None  # not a date or a serial number
    about = [note.title] if note.title != name or is_wordy else []
    if is_wordy and not names.anchor(note.title).startswith(names.anchor(name)[:60]):
        about.append(name)
    about += [text[:100] for text in (*note.aliases[:10], *note.tags[:10])]
    others = (value for key in note.fields if key not in _UNSEARCHED for value in note.values(key))
    return about, " ".join(["" if is_wordy else name, *note.aliases[10:], *note.tags[10:], *others])[:5000]


def _record(note: Note) -> str:
    """Everything but the path, so that a file can move without being indexed again."""
    links = [astuple(link) for link in note.links]
    return json.dumps(
        [note.id.removeprefix(note_id(note.path)), note.title, note.fields, note.tags, links, note.line]
    )


def _labels(note: Note) -> Iterator[int]:
    for tag in note.tags:
        parts = names.fold(tag).split("/")
        yield from (label("tag", "/".join(parts[:depth])) for depth in range(1, len(parts) + 1))
    for key in note.fields:
        yield label("key", key)
        yield from (label("key", key, names.fold(value)) for value in note.values(key))
    yield from (label("alias", names.fold(alias)) for alias in note.aliases)
    yield label("title", names.fold(note.title))


def _targets(note: Note) -> set[int]:
    stems = {names.stem(link.target) for link in note.links if link.target}
    return {label(stem) for stem in stems if not re.search(r"\.(?:png|jpe?g|gif|svg|webp|pdf|mp[34])$", stem)}


def _row(parsed: Parsed, audience: int) -> tuple[object, ...]:
    note = parsed.note
    return (
        len(parsed.passages),
        LIFECYCLES.index(note.lifecycle),
        note.is_entry,
        audience,
        policy.is_withheld(parsed) and audience == PEOPLE,
        not note.is_entry and (note.private or parsed.unreadable),
        -1 if note.memory is None else note.memory,
        note.is_unmarked,
        *map(_number, (note.created, note.updated, note.expires, note.confidence, note.importance)),
        0 if note.is_entry else label(names.stem(note.path)),
    )


def _number(value: datetime | float | None) -> float:
    return np.nan if value is None else value.timestamp() if isinstance(value, datetime) else value
