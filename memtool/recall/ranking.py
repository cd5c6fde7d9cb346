"""Relevance: a cheap pass picks a few dozen notes, and a sum of signals scores their best passages.

Every signal is on a scale of its own that means the same for any query, so the sum does too.
"""

from dataclasses import dataclass, replace

import numpy as np

from memtool.index.batch import Array, spans
from memtool.index.columns import Columns
from memtool.index.snapshot import Snapshot
from memtool.models import rerank
from memtool.notes import terms
from memtool.recall import keywords, usage
from memtool.recall.meaning import Meaning
from memtool.recall.query import Query, spelled
from memtool.recall.results import Hit
from memtool.workspace import Workspace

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


_HALF_LIFE = 90 * 86400
_WELL_LINKED = 8  # More links add nothing, so a hub page gains no more than any well-linked note.
_SOFTENING = 0.25  # At full strength, a new or linked note outranks a clearly better answer.
_JOURNAL, _OWN_PROJECT = 0.95, 1.05


def weights(ws: Workspace, snapshot: Snapshot, rows: Array, own: Array | None) -> Array:
    """What each note's relevance is multiplied by to give the order. `own` marks the current project's."""
    columns = snapshot.columns
    standing = 0.70 + 0.15 * _recency(ws, snapshot, rows) + 0.15 * _centrality(snapshot, rows)
    found: Array = (_confidence(ws, snapshot, rows) * standing) ** _SOFTENING
    found *= np.where(columns["raw"][rows], _JOURNAL, 1)
    found *= 1 + 0.04 * (_importance(snapshot, rows) - 0.5)  # only enough to settle a near tie
    return found if own is None else found * np.where(own[rows], _OWN_PROJECT, 1)


def foremost(ws: Workspace, snapshot: Snapshot, allowed: Array, own: Array | None, limit: int) -> list[int]:
    """What matters most lately: the answer to an empty query."""
    columns = snapshot.columns
    rows = columns.rows[allowed[columns.rows]]
    worth = (
        _importance(snapshot, rows) + 0.6 * _recency(ws, snapshot, rows) + 0.1 * _centrality(snapshot, rows)
    )
    worth *= np.where(columns["raw"][rows], 0.7, 1) * (1 if own is None else np.where(own[rows], 1.3, 1))
    # Decay only lowers confidence, and is worked out note by note, so only for the best.
    best = np.argsort(-worth * np.nan_to_num(columns["confidence"][rows], nan=1), kind="stable")[: 5 * limit]
    order = np.argsort(-worth[best] * _confidence(ws, snapshot, rows[best]), kind="stable")
    return [int(row) for row in rows[best[order[:limit]]]]


def _recency(ws: Workspace, snapshot: Snapshot, rows: Array) -> Array:
    # In whole hours, so that notes written in one sitting do not trade places from second to second.
    age = (ws.clock().timestamp() // 3600 - snapshot.columns.changed[rows] // 3600) * 3600
    recency: Array = 0.5 ** (np.maximum(age, 0) / _HALF_LIFE)
    return recency


def _importance(snapshot: Snapshot, rows: Array) -> Array:
    given = snapshot.columns["importance"][rows]
    return np.where(np.isnan(given), 0.5, given)


def _centrality(snapshot: Snapshot, rows: Array) -> Array:
    centrality: Array = np.minimum(snapshot.columns.link_counts[rows] / _WELL_LINKED, 1)
    return centrality


def _confidence(ws: Workspace, snapshot: Snapshot, rows: Array) -> Array:
    found, fading = np.ones(len(rows)), usage.Decay(ws, snapshot)
    for index in np.flatnonzero(~np.isnan(snapshot.columns["confidence"][rows])).tolist():
        found[index] = fading.confidence(snapshot.columns.note(int(rows[index]))) or 0
    return found


_TOKENS = 4200  # in all, which two cores read in under a second: 26 long passages, or many short ones
# The cross-encoder's odds are multiplied by this power of the first strength, which knows rarity and trust.
_FIRST_STAGE = 4.5
_loaded: dict[str, rerank.Reranker] = {}


def reorder(ws: Workspace, query: Query, hits: list[Hit], strengths: Array) -> list[Hit]:
    name, question = ws.settings.rerank_model, query.text[:1000]
    if name not in _loaded:
        _loaded[name] = rerank.load_reranker(ws.settings, ws.reporter, fetch=not ws.offline)
    texts = [_text(hit, query) for hit in hits]
    tokens = np.cumsum([min((len(question) + len(text)) // 4 + 3, rerank.MOST_TOKENS) for text in texts])
    count = int(np.searchsorted(tokens, _TOKENS))
    logits = _loaded[name].score(question, texts[:count])
    explained = [
        replace(hit, signals=hit.signals | {"rerank": round(logit, 4)}) if hit.signals else hit
        for hit, logit in zip(hits, logits.tolist(), strict=False)
    ]
    order = np.argsort(-(logits + _FIRST_STAGE * np.log(strengths[:count] + 0.05)), kind="stable")
    return [explained[index] for index in order.tolist()] + hits[count:]


def _text(hit: Hit, query: Query) -> str:
    """The passage with its title, and with its date if the query names a time."""
    text = f"{hit.title}\n{hit.text}" if " " in hit.title and hit.title not in hit.text else hit.text
    return f"{hit.updated.day} {hit.updated:%B %Y}. {text}" if query.period else text
