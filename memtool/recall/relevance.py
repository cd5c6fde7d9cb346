"""Relevance: a cheap pass picks a few dozen notes, and a sum of signals scores their best passages.

Every signal is on a scale of its own that means the same for any query, so the sum does too.
"""

from dataclasses import dataclass

import numpy as np

from memtool.index.batch import Array, spans
from memtool.index.columns import Columns
from memtool.notes import terms
from memtool.recall import keywords
from memtool.recall.query import Query, spelled
from memtool.recall.semantics import Meaning

_SPARE_NOTES = 20, 110  # the fewest and the most candidates beyond those asked for
_TERMS = 2500  # Between those, candidates are taken until they hold this many terms, which is what costs.
_PASSAGES_A_NOTE = 3
_FAINT = 0.04  # Below this, a note that shares no word with the query is noise.


@dataclass(frozen=True)
class Scored:
    """Notes with their best passages, in no order."""

    notes: Array
    passages: Array
    strengths: Array  # about 1 for a passage that has all of the query
    signals: dict[str, Array]  # what each gave to the strength

    @property
    def scores(self) -> Array:
        """The strengths, squeezed into 0 to 1."""
        return np.tanh(1.4 * self.strengths).round(4)


def score(columns: Columns, query: Query, meaning: Meaning, allowed: Array, wanted: int) -> Scored:
    matches = [word.matches for word in query.words]
    weights = np.array([word.weight for word in query.words])
    by_passage, by_note = keywords.bm25(columns, matches, weights)
    rough = 0.3 * by_passage + 0.2 * by_note[columns.note_of]
    if meaning.cosines is not None:
        rough += meaning.share * meaning.cosines
    dated = _dated(columns, query)
    if dated is not None:
        rough += 0.2 * dated[columns.note_of]
    rough *= allowed[columns.note_of]
    if query.phrases:
        rough = _with_phrases(columns, query, rough, allowed, wanted + _SPARE_NOTES[0])
    candidates = _candidates(columns, rough, wanted)
    notes = columns.note_of[candidates]
    if not len(candidates):
        return Scored(notes, candidates, np.zeros(0), {})

    shares = weights * [each.idf for each in matches]
    shares /= shares.sum() if len(shares) else 1
    found = keywords.layout(columns, matches, candidates)
    identifiers = np.array([word.is_identifier for word in query.words], float)
    # The more words a query has, the less it suffers from saying a thing in other words than the note.
    wordiness = len(matches) / (len(matches) + 8)
    signals = {
        "keywords": 0.2 * wordiness * by_passage[candidates],
        "note": 0.52 * wordiness * by_note[notes],
        "proximity": 0.07 * (found.near @ shares),
        "lead": 0.2 * wordiness * (found.early @ shares),
        "exact": 0.25 * (found.present @ identifiers) / max(identifiers.sum(), 1),
        **meaning.signals(columns, candidates, found.present, shares),
    }
    strengths = np.maximum(sum(signals.values(), np.zeros(len(notes))), 0)
    if dated is not None:  # A time strengthens a match; alone it counts only when nothing else was asked.
        signals["date"] = dated[notes] * (1.5 * strengths + (0.05 if query.words else 0.5))
        strengths += signals["date"]
    strengths = strengths.round(5)  # so that the layout of the index cannot reorder near ties
    order = np.lexsort((candidates, -strengths))
    best = order[np.unique(notes[order], return_index=True)[1]]
    best = best[(strengths[best] >= _FAINT) | (by_note[notes[best]] > 0) | bool(query.phrases)]
    # Where the title did the matching, the passages differ little, and the opening one says the most.
    opening = np.searchsorted(notes, notes[best])
    shown = np.where(strengths[opening] >= 0.95 * strengths[best], opening, best)
    return Scored(notes[best], candidates[shown], strengths[best], {k: v[best] for k, v in signals.items()})


def _dated(columns: Columns, query: Query) -> Array | None:
    if query.period is None:
        return None
    dated: Array = np.fmax(query.period.nearness(columns.changed), query.period.nearness(columns["created"]))
    return dated


def _candidates(columns: Columns, rough: Array, wanted: int) -> Array:
    """The best passages of the best notes, sorted."""
    fewest, count = (wanted + spare for spare in _SPARE_NOTES)
    sizes, firsts = columns["passages"], columns.first_passage
    best = np.zeros(len(sizes))
    np.maximum.at(best, columns.note_of, rough)
    least = np.partition(best, -count)[-count] if len(best) > count else 0
    notes = np.flatnonzero(best >= max(least - 1e-5, 1e-5))
    notes = notes[np.lexsort((columns.place[notes], -best[notes].round(5)))[:count]]
    lengths = columns["length"][firsts[notes]] * np.minimum(sizes[notes], _PASSAGES_A_NOTE)
    notes = notes[: max(fewest, int(np.searchsorted(np.cumsum(lengths), _TERMS)))]
    passages = spans(firsts[notes], sizes[notes])
    passages = passages[rough[passages] >= 0.6 * best[columns.note_of[passages]]]
    owners = columns.note_of[passages]
    order = np.lexsort((passages, -rough[passages].round(5), owners))
    places = np.arange(len(order)) - np.searchsorted(owners[order], owners[order])
    return np.sort(passages[order[places < _PASSAGES_A_NOTE]])


def _with_phrases(columns: Columns, query: Query, rough: Array, allowed: Array, count: int) -> Array:
    """`rough`, kept only for passages that hold a phrase, in notes that hold them all."""
    phrases = [spelled(phrase) for phrase in query.phrases]
    possible, holders = allowed.copy(), np.zeros(len(rough), bool)
    for phrase in phrases:
        has_all = np.ones(len(rough), bool)
        for word in set(phrase.split()):
            has_all &= (
                np.bincount(keywords.look_up(columns, terms.term(word)).passages, minlength=len(rough)) > 0
            )
        holders |= has_all
        possible &= np.bincount(columns.note_of[has_all], minlength=len(possible)) > 0
    passages = np.flatnonzero(holders & possible[columns.note_of])
    passages = passages[np.lexsort((columns.place[columns.note_of[passages]], -rough[passages].round(5)))]
    kept = np.zeros(len(rough))
    for row in dict.fromkeys(columns.note_of[passages].tolist()):
        note, seen = columns.note(row), set()
        named = spelled("\n".join([note.title, *note.aliases, note.path.rpartition("/")[2][:-3]]))
        own = [each for each in columns.passages_of(row) if holders[each]]
        for each in own:
            passage = columns.passage(each)
            text = f"{named}|{spelled(passage.heading)}|{spelled(passage.text)}"
            if inside := {phrase for phrase in phrases if phrase in text}:
                seen |= inside
                kept[each] = max(rough[each], 1e-3)
        if len(seen) < len(set(phrases)):
            kept[own] = 0
        elif not (count := count - 1):
            break
    return kept
