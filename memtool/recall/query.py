"""Reading a query. Any text is valid, and only balanced quotation marks mean anything."""

import re
from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from string import ascii_lowercase

from memtool.index.columns import Columns
from memtool.index.snapshot import Snapshot
from memtool.notes import terms
from memtool.notes.languages import COMPOUNDING
from memtool.recall.keywords import Matches, look_up, look_up_word, vault_languages
from memtool.recall.periods import Period, find_period
from memtool.recall.weights import WEIGHTS
from memtool.text import plain

LONGEST = 10_000  # characters; of a longer query, the start and the end are read
_MOST_WORDS = 48
_MOST_TYPOS = 3
# Words that frame a question. A small vault holds few of them, and so would take them for its subject.
_LIGHT = """get gets got getting go goes went going gone make makes made making take takes took taken put give
gave given come came happen happens happened know knew say says said tell told mention mentioned need needs
want wants wanted use used using thing things stuff something anything someone kind kinds sort way ways many
please really"""
_LIGHT_WORDS = frozenset(_LIGHT.split())


@dataclass(frozen=True)
class Word:
    text: str  # folded; corrected if it was a typo
    weight: float
    matches: Matches
    typed: str = ""  # the typo

    @property
    def is_identifier(self) -> bool:
        """Whether only this very spelling will do: `TKT-0917` and `load_rows`, but not `well-known`."""
        if self.text[0] == terms.EXACT:
            return not self.text[1:].replace("-", "").isalpha()
        return self.text.isascii() and not self.text.isalpha() and len(self.text) > 3


@dataclass(frozen=True)
class Query:
    text: str
    words: tuple[Word, ...]
    phrases: tuple[str, ...]
    period: Period | None

    @property
    def corrections(self) -> dict[str, str]:
        """Each misspelt word, with the one that is searched for in its place."""
        return {word.typed: word.text for word in self.words if word.typed}


def read_query(text: str, snapshot: Snapshot, now: datetime, *, phrases: bool = True) -> Query:
    text = plain(text)
    if len(text) > 10 * LONGEST:
        text = f"{text[: 5 * LONGEST]}\n{text[-5 * LONGEST :]}"
    spoken = terms.split_words(text)
    counted = Counter(word for word in spoken if word not in terms.STOP_WORDS) or Counter(spoken)
    found = {terms.term(word): word for word in reversed(counted)}
    words = [_word(word, snapshot.columns) for word in reversed(found.values())]
    words = [part for word in words for part in _parts(word, snapshot.columns)]
    if len(words) > _MOST_WORDS or len(text) > LONGEST:
        telling = sorted(words, key=lambda word: (not len(word.matches.passages), -word.matches.idf))
        kept = {word.text for word in telling[:_MOST_WORDS]}
        words = [word for word in words if word.text in kept]
    if period := find_period(text, now):  # "March" is then a time; as a word it counts only where it occurs
        named = set(terms.split_words(period.words))
        words = [word for word in words if word.text not in named or len(word.matches.passages)]
    absent = [index for index, word in enumerate(words) if not len(word.matches.passages)]
    for index in absent if len(absent) <= _MOST_TYPOS else ():
        words[index] = _corrected(words[index], snapshot)
    return Query(text, tuple(words), quoted_phrases(text) if phrases else (), period)


def _word(text: str, columns: Columns) -> Word:
    return Word(text, word_weight(text), look_up_word(columns, text))


def _parts(word: Word, columns: Columns) -> list[Word]:
    """A compound that no note has, as its two halves, in a vault with a language that joins its nouns."""
    text = word.text
    if not len(word.matches.passages) and len(text) < 40 and COMPOUNDING & set(vault_languages(columns)):
        for cut in range(len(text) - 4, 3, -1):
            halves = [_word(text[:cut], columns), _word(text[cut:], columns)]
            if all(len(half.matches.passages) for half in halves):
                return halves
    return [word]


def word_weight(word: str) -> float:
    """Less than 1 for a word that only frames the question, or repeats what other words say.

    The parts of a hyphenated word count already, as do both of a pair of Chinese or Japanese characters.
    """
    is_hyphenated = word[0] == terms.EXACT and word[1:].replace("-", "").isalpha()
    is_pair = len(word) == 2 and terms.is_dense(word)
    return 1 - WEIGHTS["weak_word_discount"] if is_hyphenated or is_pair or word in _LIGHT_WORDS else 1.0


def quoted_phrases(text: str) -> tuple[str, ...]:
    """Quotation marks in pasted text of several lines, such as a traceback, are only text."""
    pieces = re.split('["“”]', text.strip())
    if len(pieces) % 2 == 0 or "\n" in text.strip() or len(text) > LONGEST:
        return ()
    return tuple(piece for piece in pieces[1::2] if terms.split_words(piece))


def spelled(text: str) -> str:
    """Text as a phrase is sought in it: folded words with a space on either side of each."""
    parts = (
        word for word in terms.split_words(text.casefold()) if word[0] != terms.EXACT or word[-1] in "+#"
    )
    return f" {' '.join(word for word in parts if not (terms.is_dense(word) and len(word) > 1))} "


def _corrected(word: Word, snapshot: Snapshot) -> Word:
    """A word that no note has, as the commonest one that is a single slip away."""
    text, model = word.text, snapshot.model
    if not text.isalpha() or not 4 <= len(text) <= 24:
        return word
    if model and len(ids := model.tokens.ids(text)) == 1 and ids != [model.unknown]:
        return word  # a real word, which meaning will match
    best = max(
        _one_slip_away(text, snapshot.columns), key=lambda each: len(each.matches.passages), default=word
    )
    return best if len(best.matches.passages) else word


def _one_slip_away(text: str, columns: Columns) -> list[Word]:
    letters = set(text) | set(ascii_lowercase if text.isascii() else "")
    cuts = [(text[:at], text[at:]) for at in range(len(text) + 1)]
    slips = {left + right[1:] for left, right in cuts} if len(text) > 4 else set()
    slips |= {left + right[1] + right[0] + right[2:] for left, right in cuts[:-2]}
    slips |= {left + letter + right for left, right in cuts for letter in letters}
    if len(text) > 4:
        slips |= {left + letter + right[1:] for left, right in cuts[:-1] for letter in letters}
    stems = {terms.term(slip): slip for slip in sorted(slips - terms.STOP_WORDS, reverse=True)}
    known = (term for term in sorted(stems) if any(segment.postings(term) for segment in columns.segments))
    return [Word(stems[term], 1.0, look_up(columns, term), text) for term in known]
