"""How sure it is that a passage bears on a prompt, for handing it over unasked.

Recall's score is the share of a query that a passage covers. A prompt is no query: any passage with "yes"
in it covers all of "yes", and none covers much of a long request. So here each rare word that they share
adds to the evidence, and meaning counts by how far a passage stands out from the others.
"""

import math

import numpy as np

from memtool.index.batch import Array
from memtool.index.snapshot import Snapshot
from memtool.recall.keywords import K1, B, idf
from memtool.recall.meaning import understand
from memtool.recall.query import Query, read_query
from memtool.workspace import Workspace

# What each signal adds. A sum of 1 is enough.
CUTS = {
    "words": 0.95,
    "words_with_no_previous": 1.04,
    "previous_words": 0.4,  # those of the agent's last message, which says what "do that" is about
    "meaning": 1.05,  # the cosine, less the mean cosine
    "meaning_alone": 2.6,  # instead of the sum, for a prompt that says it all in other words
    "words_for_meaning": 0.25,  # These two stand in for a passage that has no vector from the encoder.
    "static_meaning": 0.9,
}
_USUAL = 80  # passages. Among more, chance matches are stronger, so it takes more evidence.
_FEWEST = 50  # passages; among fewer, a word that two share is still rare
_SHORT = 3  # words added to every prompt's length, so that one word is never all of a match
_CHANCE, _CHANCE_COUNT = 0.1, 5  # a cosine, and how many times it goes into the mean
_READABLE = 0.5  # the share of a prompt that the encoder must know


class Prompt:
    def __init__(self, ws: Workspace, snapshot: Snapshot, text: str, previous: str = "") -> None:
        self._snapshot = snapshot
        self.query = read_query(text, snapshot, ws.clock(), phrases=False)
        self._previous = read_query(previous, snapshot, ws.clock(), phrases=False) if previous else None
        self._meaning = understand(ws, snapshot, self.query)

    def evidence(self, among: Array) -> Array:
        """For each passage. It is measured against the notes in `among` alone, and is 0 outside them."""
        columns = self._snapshot.columns
        inside = among[columns.note_of]
        if not (count := int(inside.sum())):
            return np.zeros(len(inside))
        words = self._words(self.query, inside)
        found = CUTS["words" if self._previous else "words_with_no_previous"] * words
        if self._previous:
            found += CUTS["previous_words"] * self._words(self._previous, inside)
        meaning = CUTS["words_for_meaning"] * words
        if self._meaning.cosines is not None:
            meaning += CUTS["static_meaning"] * _lift(self._meaning.cosines, inside)
        if self._meaning.encoded is not None and self._meaning.readable >= _READABLE:
            lift = _lift(self._meaning.encoded, inside)
            meaning = np.where(np.isnan(lift), meaning, CUTS["meaning"] * lift)
            found = np.fmax(found + meaning, CUTS["meaning_alone"] * lift)
        else:
            found += meaning
        crowding = min(max(math.sqrt(math.log(count) / math.log(_USUAL)), 0.75), 1.25)
        return np.where(inside, found / crowding, 0)

    def _words(self, query: Query, inside: Array) -> Array:
        """BM25 with the rarest word worth 1, over the root of the prompt's length."""
        lengths, total = self._snapshot.columns["length"], max(int(inside.sum()), _FEWEST)
        damper = K1 * (1 - B + B * lengths / max(lengths[inside].mean(), 1))
        found, length = np.zeros(len(inside)), float(_SHORT)
        for word in query.words:
            kept = inside[word.matches.passages]
            passages, counts = word.matches.passages[kept], word.matches.counts[kept]
            worth = word.weight * idf(max(len(passages), 1), total) / idf(1, total)
            length += worth
            if not word.typed:
                found[passages] += worth * (K1 + 1) * counts / (counts + damper[passages])
        return found / math.sqrt(length)


def _lift(cosines: Array, inside: Array) -> Array:
    """Each cosine less their mean. A prompt on the project at large is close to all of its notes."""
    known = cosines[inside & ~np.isnan(cosines)]
    lift: Array = cosines - (known.sum() + _CHANCE * _CHANCE_COUNT) / (len(known) + _CHANCE_COUNT)
    return lift
