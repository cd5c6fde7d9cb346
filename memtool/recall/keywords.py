"""What the words of a query find: BM25 over passages and whole notes, coverage and proximity."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from os.path import commonprefix

import numpy as np

from memtool.index.batch import Array, Lists
from memtool.index.columns import Columns
from memtool.notes import languages, terms

K1, B = 1.2, 0.5
# A bullet with the lines under it. Numbered items are left out, as they are steps of one thing.
_BULLET = re.compile(r"\n([-*+] .*(?:\n+[ \t].*)*)")


@dataclass(frozen=True)
class Matches:
    """Where a term occurs, among the live passages."""

    passages: Array  # sorted
    counts: Array
    numbers: dict[int, list[int]]  # by segment: the term's numbers there, one for each form
    idf: float


def idf(found: float, total: int) -> float:
    return math.log(1 + (total - found + 0.5) / (found + 0.5))


def look_up(columns: Columns, term: str) -> Matches:
    passages, counts, numbers = [np.zeros(0, "i8")], [np.zeros(0, "f4")], {}
    for number, segment in enumerate(columns.segments):
        if postings := segment.postings(term):
            passages.append(postings.passages + columns.passage_starts[number])
            counts.append(postings.counts)
            numbers[number] = [postings.number]
    found, times = np.concatenate(passages), np.concatenate(counts)
    if columns.passage_count < len(columns.note_of):
        live = columns.live_passages[found]
        found, times = found[live], times[live]
    return Matches(found, times, numbers, idf(len(found), columns.passage_count))


def vault_languages(columns: Columns) -> list[str]:
    if "languages" not in columns.memo:
        named = languages.COMMON_WORDS
        columns.memo["languages"] = [n for n in named if len(look_up(columns, languages.marker(n)).passages)]
    found: list[str] = columns.memo["languages"]
    return found


def look_up_word(columns: Columns, word: str) -> Matches:
    """Where a word occurs: by its usual term, by its stem in each language of the vault, or in a compound."""
    usual, forms = look_up(columns, terms.term(word)), set()
    for language in vault_languages(columns) if word.isalpha() else ():
        marker, stem = languages.marker(language), terms.stem(word, language)
        forms.add(marker + stem)
        if language in languages.COMPOUNDING and len(stem) >= 4:
            forms.update(term for segment in columns.segments for term in segment.compounds(marker, stem))
    if not forms:
        return usual
    counts, numbers = np.zeros(len(columns.note_of), "f4"), dict[int, list[int]]()
    for each in [usual, *(look_up(columns, form) for form in sorted(forms))]:
        counts[each.passages] = np.maximum(counts[each.passages], each.counts)
        for segment, own in each.numbers.items():
            numbers.setdefault(segment, []).extend(own)
    passages = np.flatnonzero(counts)
    return Matches(passages, counts[passages], numbers, idf(len(passages), columns.passage_count))


def _dampers(columns: Columns) -> tuple[Array, Array]:
    """BM25's length term, for each passage and each note."""
    if "dampers" not in columns.memo:
        passages = columns["length"]
        notes = np.bincount(columns.note_of, passages, len(columns.live))
        columns.memo["dampers"] = tuple(
            K1 * (1 - B + B * lengths / max(lengths[live].mean() if live.any() else 0, 1))
            for lengths, live in ((passages, columns.live_passages), (notes, columns.live))
        )
    dampers: tuple[Array, Array] = columns.memo["dampers"]
    return dampers


def bm25(columns: Columns, matches: Sequence[Matches], weights: Array) -> tuple[Array, Array]:
    """Scores of all passages and all notes. 1 is a text of average length that has each term once."""
    passage_damper, note_damper = _dampers(columns)
    passages = np.concatenate([np.zeros(0, "i8"), *(each.passages for each in matches)])
    if not len(passages):
        return np.zeros(len(passage_damper)), np.zeros(len(note_damper))
    counts = np.concatenate([each.counts for each in matches])
    term = np.repeat(np.arange(len(matches)), [len(each.passages) for each in matches])
    gains = np.array([each.idf for each in matches]) * weights
    parts = (gains * (K1 + 1) / gains.sum())[term] * counts / (counts + passage_damper[passages])
    by_passage = np.bincount(passages, parts, len(passage_damper))

    notes = columns.note_of[passages]
    starts = np.flatnonzero(np.concatenate([[True], (notes[1:] != notes[:-1]) | (term[1:] != term[:-1])]))
    notes, counts, term = notes[starts], np.add.reduceat(counts, starts), term[starts]
    spread = np.bincount(term, minlength=len(matches)).tolist()
    gains = np.array([idf(found, len(columns.rows)) for found in spread]) * weights
    parts = (gains * (K1 + 1) / gains.sum())[term] * counts / (counts + note_damper[notes])
    return by_passage, np.bincount(notes, parts, len(note_damper))


@dataclass(frozen=True)
class Layout:
    """For each candidate and each term of the query, a number from 0 to 1."""

    present: Array
    near: Array  # how close it stands to another of the terms
    early: Array  # how close to the start, where the title, aliases and headings are


def layout(columns: Columns, matches: Sequence[Matches], candidates: Array) -> Layout:
    parts = []
    for number, segment, rows in columns.by_segment(candidates):
        listed = segment.lists["terms"].take(rows)
        numbers = {own: at for at, each in enumerate(matches) for own in each.numbers.get(number, ())}
        table = np.full(max([listed.values.max(initial=0), *numbers]) + 1, -1, "i1")
        table[list(numbers)] = list(numbers.values())
        which = table[listed.values]
        parts.append(Lists(listed.offsets, which))
    joined = Lists.joined(parts)
    places = np.flatnonzero(joined.values >= 0)
    owner, term = np.searchsorted(joined.offsets, places, "right") - 1, joined.values[places]
    present = np.zeros((len(candidates), len(matches)), bool)
    present[owner, term] = True
    near, early = np.zeros((2, *present.shape))
    np.maximum.at(early, (owner, term), 15 / (15 + places - joined.offsets[owner]))
    paired = np.flatnonzero((owner[1:] == owner[:-1]) & (term[1:] != term[:-1]))
    nearness = 1 / np.maximum(places[paired + 1] - places[paired] - 1, 1)
    for side in (paired, paired + 1):
        np.maximum.at(near, (owner[side], term[side]), nearness)
    return Layout(present, near, early)


def scattered(columns: Columns, words: Sequence[str], candidates: Array, worth: Array) -> Array:
    """For each candidate, the share of its match that comes from other bullets than its best one.

    `worth` is what each word gives each candidate. Words of the title, headings and prose go with any bullet.
    """
    starts = [commonprefix([word, terms.term(word)]) for word in words]  # noqa: RUF071 - words, not paths
    stems = [
        start.strip(terms.EXACT).removesuffix("e") or word for start, word in zip(starts, words, strict=True)
    ]
    found = np.zeros(len(candidates))
    for at in np.flatnonzero(np.count_nonzero(worth, axis=1) > 1).tolist():
        passage = columns.passage(int(candidates[at]))
        parts = _BULLET.split(f"\n{passage.text}")
        if len(bullets := [each.casefold() for each in parts[1::2]]) > 1:
            note = columns.note(int(columns.note_of[candidates[at]]))
            around = " ".join(
                [note.title, *note.aliases, *note.tags, passage.heading, *parts[::2]]
            ).casefold()
            inside = np.array([[stem in each and stem not in around for stem in stems] for each in bullets])
            found[at] = (inside.any(axis=0) @ worth[at] - (inside @ worth[at]).max()) / worth[at].sum()
    return found
