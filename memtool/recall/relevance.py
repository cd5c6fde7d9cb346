"""How well each note answers a query.

A cheap pass picks a few dozen notes, and a sum of signals scores their best passages. Each signal's scale
means the same for any query, so scores do too. The weights are in weights.py.
"""

from dataclasses import dataclass

import numpy as np

from memtool.index.batch import Array, spans
from memtool.index.columns import Columns
from memtool.notes import terms
from memtool.notes.note import note_name
from memtool.recall import keywords
from memtool.recall.meaning import Meaning
from memtool.recall.query import Query, spelled
from memtool.recall.weights import WEIGHTS

_FEWEST_SPARE, _MOST_SPARE = 20, 110  # candidates beyond those asked for
_TERMS = 2500  # Between those, candidates are taken until they hold this many terms, which is what costs.
_NEAREST = 30  # passages that the encoder adds to them
_UNRELATED, _ANSWERING = 0.2, 0.65  # the encoder's cosines that stand for a strength of 0 and of 1
_USUAL_LOSS = 0.2  # On that scale, it rates the first stage's best passage this much lower on average.
_TELLING_LENGTHS = (15, 45)  # terms in a passage, between which the encoder's share rises
_ALL_ALIKE = (0.12, 0.2)  # a query's mean cosine with the vault, between which that share falls
_TELLING_SIZES = (100, 1000)  # passages in a vault, between which a word that it lacks comes to count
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
    """The relevance of the best `wanted` notes, and of some more that trust may lift above them."""
    matches = [word.matches for word in query.words]
    weights = np.array([word.weight for word in query.words])
    by_passage, by_note = keywords.bm25(columns, matches, weights)
    rough = WEIGHTS["candidate_keywords"] * by_passage + WEIGHTS["candidate_note"] * by_note[columns.note_of]
    if meaning.cosines is not None:
        rough += meaning.share * meaning.cosines
    dated = _dated(columns, query)
    if dated is not None:
        rough += WEIGHTS["candidate_date"] * dated[columns.note_of]
    rough *= allowed[columns.note_of]
    if query.phrases:
        rough = _with_phrases(columns, query, rough, allowed, wanted + _FEWEST_SPARE)
    candidates = _candidates(columns, rough, wanted)
    if meaning.encoded is not None and not query.phrases:
        candidates = _with_nearest(columns, candidates, meaning.encoded, allowed)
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
        "keywords": WEIGHTS["keywords"] * wordiness * by_passage[candidates],
        "note": WEIGHTS["note"] * wordiness * by_note[notes],
        "proximity": WEIGHTS["proximity"] * (found.near @ shares),
        "lead": WEIGHTS["lead"] * wordiness * (found.early @ shares),
        "exact": WEIGHTS["exact"] * (found.present @ identifiers) / max(identifiers.sum(), 1),
        **meaning.signals(columns, candidates, found.present, shares),
    }
    strengths = np.maximum(sum(signals.values(), np.zeros(len(notes))), 0)
    apart = keywords.scattered(
        columns, [word.text for word in query.words], candidates, found.present * shares
    )
    signals["scattered"] = 0 - WEIGHTS["scattered_discount"] * apart * strengths
    strengths += signals["scattered"]
    unread = np.ones(len(candidates), bool)
    if meaning.encoded is not None:
        unread = np.isnan(meaning.encoded[candidates])
        share = _encoder_share(meaning, meaning.encoded[columns.live_passages], columns["length"][candidates])
        signals["encoder"] = _encoder_signal(strengths, meaning.encoded[candidates], share)
        strengths = np.maximum(strengths + signals["encoder"], 0)
    # Only the encoder can tell a passage that says a missing word otherwise from one on another subject.
    signals["absent"] = 0 - WEIGHTS["absent_discount"] * _absent(columns, query, shares) * unread * strengths
    strengths += signals["absent"]
    if dated is not None:  # A time strengthens a match; alone it counts only when nothing else was asked.
        added = WEIGHTS["date_with_words" if query.words else "date_alone"]
        signals["date"] = dated[notes] * (WEIGHTS["date"] * strengths + added)
        strengths += signals["date"]
    strengths = strengths.round(5)  # so that the layout of the index cannot reorder near ties
    order = np.lexsort((candidates, -strengths))
    best = order[np.unique(notes[order], return_index=True)[1]]
    best = best[(strengths[best] >= _FAINT) | (by_note[notes[best]] > 0) | bool(query.phrases)]
    # Where the title did the matching, the passages differ little, and the opening one says the most.
    opening = np.searchsorted(notes, notes[best])
    shown = np.where(strengths[opening] >= 0.95 * strengths[best], opening, best)
    return Scored(notes[best], candidates[shown], strengths[best], {k: v[best] for k, v in signals.items()})


def _absent(columns: Columns, query: Query, shares: Array) -> float:
    """The share of the query's weightiest word that no note has. A small vault lacks most words anyway."""
    absent = [
        share
        for word, share in zip(query.words, shares, strict=True)
        if not len(word.matches.passages) and word.text.isalpha() and not terms.is_dense(word.text)
    ]
    return float(max(absent, default=0) * np.interp(columns.passage_count, _TELLING_SIZES, [0, 1]))


def _encoder_share(meaning: Meaning, cosines: Array, lengths: Array) -> float:
    """The encoder's share of the relevance, given its cosines with the vault and the candidates' lengths.

    Words say nearly all there is to say of one-line texts. And where the encoder finds the query like
    everything, as in one long conversation, it is hearing names and tone and not the subject.
    """
    least, most = WEIGHTS["encoder_least"], WEIGHTS["encoder"]
    if meaning.cosines is None:  # No static model has spoken for meaning.
        return most * meaning.readable
    encoded = cosines[~np.isnan(cosines)]
    usual = encoded.mean() if len(encoded) >= _NEAREST else 0
    telling = np.interp(_middle(lengths), _TELLING_LENGTHS, [0, 1]) * np.interp(usual, _ALL_ALIKE, [1, 0])
    return float((least + (most - least) * telling) * meaning.readable)


def _middle(values: Array) -> float:
    """The median. NumPy's own imports a large module."""
    return float(np.sort(values)[len(values) // 2])


def _encoder_signal(strengths: Array, cosines: Array, share: float) -> Array:
    """What moves each strength towards the encoder's, which is its cosine on the same scale.

    A passage with no vector yet moves as the strong candidates do, so it is neither favoured nor buried.
    While few of those have one, it moves as strong candidates usually do.
    """
    moves = share * ((cosines - _UNRELATED) / (_ANSWERING - _UNRELATED) - strengths)
    known = ~np.isnan(moves)
    votes = (strengths[known] / max(strengths.max(), 0.5)) ** 4
    expected = (moves[known] @ votes - share * _USUAL_LOSS * strengths) / (votes.sum() + 1)
    return np.where(known, moves, expected)


def _with_nearest(columns: Columns, candidates: Array, cosines: Array, allowed: Array) -> Array:
    """The candidates, and the passages that are nearest to the query by the encoder, sorted."""
    near = np.where(allowed[columns.note_of] & columns.live_passages, np.nan_to_num(cosines).round(5), 0)
    least = np.partition(near, -_NEAREST)[-_NEAREST] if len(near) > _NEAREST else 0
    passages = np.flatnonzero(near >= max(least, 0.1))
    order = np.lexsort((columns.place[columns.note_of[passages]], -near[passages]))
    return np.array(sorted({*candidates.tolist(), *passages[order[:_NEAREST]].tolist()}), "i8")


def _dated(columns: Columns, query: Query) -> Array | None:
    if query.period is None:
        return None
    dated: Array = np.fmax(query.period.nearness(columns.changed), query.period.nearness(columns["created"]))
    return dated


def _candidates(columns: Columns, rough: Array, wanted: int) -> Array:
    """The best passages of the best notes, sorted."""
    fewest, count = wanted + _FEWEST_SPARE, wanted + _MOST_SPARE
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
        named = spelled("\n".join([note.title, *note.aliases, note_name(note.path)]))
        own = [each for each in columns.passages_of(row) if holders[each]]
        for each in own:
            passage = columns.passage(each)
            text = f"{named}|{spelled(passage.heading)}|{spelled(passage.text)}"
            if inside := {phrase for phrase in phrases if phrase in text}:
                seen |= inside
                kept[each] = max(rough[each], 1e-3)
        if len(seen) < len(set(phrases)):
            kept[own] = 0
            continue
        count -= 1
        if not count:
            break
    return kept
