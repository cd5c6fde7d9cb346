"""From parsed notes to a batch: terms, labels, tokens and vectors."""

import json
import re
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import astuple
from datetime import datetime
from itertools import count

import numpy as np

from memtool import policy
from memtool.index.batch import (
    AGENTS,
    NOTE_ROW,
    PASSAGE_ROW,
    PEOPLE,
    Array,
    Batch,
    Lists,
    label,
    offsets_of,
    tally,
)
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
    searched, meanings, texts, lines = [], [], [], []
    for parsed in notes:
        about, extra = _about(parsed.note)
        opening = " ".join(passage.text[:400] for passage in parsed.passages[:3])
        language = languages.language_of(terms.unaccent(opening).lower().split())
        for passage in parsed.passages:
            text = _in_context(parsed.note, about, passage)
            searched.append((f"{text}\n{extra}", _stems(text, language) if language else []))
            meanings.append(_ADDRESS.sub(" ", text))
            texts.append(f"{passage.heading}\n{passage.text}")
            lines.append(passage.line)
            extra = ""
    term_rows, vocabulary = _numbered_terms(searched)
    vectors, tokens = _embed(model, meanings)
    lists = {
        "records": Lists.of_texts([_record(parsed.note) for parsed in notes]),
        "labels": Lists.of([sorted(set(_labels(parsed.note))) for parsed in notes], "u8"),
        "links": Lists.of([sorted(_targets(parsed.note)) for parsed in notes], "u8"),
        "texts": Lists.of_texts(texts),
        "terms": term_rows,
        "tokens": tokens,
    }
    passages = np.zeros(len(lines), PASSAGE_ROW)
    passages["line"], passages["length"] = lines, _lengths(term_rows, vocabulary)
    passages["key"] = [text_key(text) for text in meanings]
    rows = np.array([_row(*each) for each in audiences], NOTE_ROW)
    return Batch(rows, passages, vectors, lists, vocabulary)


def _stems(text: str, language: str) -> list[str]:
    """A passage's stems in its note's language. They are indexed after its usual terms."""
    marker, common = languages.marker(language), languages.COMMON_WORDS[language]
    words = (word for word in terms.split_words(text) if word.isalpha() and word not in common)
    return [marker, *(marker + terms.stem(word, language) for word in words)]


def _numbered_terms(passages: Sequence[tuple[str, list[str]]]) -> tuple[Lists, list[str]]:
    """For each text and its further stems, their places in a vocabulary; and that vocabulary.

    Text repeats itself, so each distinct chunk between spaces is split once, and each word stemmed once.
    """
    chunks_of, chunks = _numbered(text.split() for text, _ in passages)
    words_of, words = _numbered(map(terms.words, chunks))
    places, vocabulary = _numbered([*(stems for _, stems in passages), map(terms.term, words)])
    listed = words_of.take(chunks_of.values)
    usual = Lists(listed.offsets[chunks_of.offsets], places.row(len(passages))[listed.values])
    if not places.offsets[len(passages)]:
        return usual, vocabulary
    in_turns = Lists.joined([usual, places]).take(np.arange(2 * len(passages)).reshape(2, -1).T.ravel())
    return Lists(in_turns.offsets[::2], in_turns.values), vocabulary


def _numbered(rows: Iterable[Iterable[str]]) -> tuple[Lists, list[str]]:
    """The rows with a number in place of each text, and the text for each number."""
    numbers: dict[str, int] = defaultdict(count().__next__)
    values, offsets = array("i"), [0]
    for row in rows:
        values.extend(map(numbers.__getitem__, row))
        offsets.append(len(values))
    return Lists(np.array(offsets, "i8"), np.array(values, "i4")), list(numbers)


def _in_context(note: Note, about: list[str], passage: Passage) -> str:
    """A passage's text after its note's names and its headings."""
    headings = [part for part in passage.heading.split(" > ") if part not in about]
    context = "\n".join([*about, *([] if note.is_entry else headings)])
    return f"{context}\n{'' if passage.text == context else passage.text}"


def encoded_text(note: Note, passage: Passage) -> str:
    """What the second stage reads of a passage. Markup would use up its tokens, and says nothing."""
    text = _in_context(note, _about(note)[0], passage)
    return re.sub(rf"{_ADDRESS.pattern}|[*`|#\[\]]+|[-=_~]{{3,}}", " ", text).strip()


def _embed(model: StaticModel | None, texts: Sequence[str]) -> tuple[Array, Lists]:
    """A vector for each text, and its distinct tokens."""
    if model is None or not texts:
        return np.zeros((len(texts), 0), "f4"), Lists(np.zeros(len(texts) + 1, "i8"), np.zeros(0, "i4"))
    rows = model.tokens.of_many(texts)
    tokens = Lists(offsets_of([len(row) for row in rows]), np.concatenate(rows))
    owners, ids, counts = tally(tokens.owners, tokens.values)
    if not (known := ids != model.unknown).all():
        owners, ids, counts = owners[known], ids[known], counts[known]
    offsets = offsets_of(np.bincount(owners, minlength=len(texts)))
    is_used = np.bincount(ids, minlength=model.size) > 0
    table = np.ascontiguousarray(model.vectors(np.flatnonzero(is_used))[:, :WIDTH])
    places = (np.cumsum(is_used) - 1)[ids]
    weights = np.sqrt(counts).astype("f4")
    sums = np.zeros((len(texts), table.shape[1]), "f4")
    for row, (start, end) in enumerate(zip(offsets[:-1].tolist(), offsets[1:].tolist(), strict=True)):
        sums[row] = weights[start:end] @ table.take(places[start:end], axis=0)
    return unit_rows(sums), Lists(offsets, ids)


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
