"""A text as `likeness` reads it: its exact words in order, and its clauses as stems."""

import re
from dataclasses import dataclass
from functools import cached_property, lru_cache

from memtool.notes.names import fold
from memtool.notes.terms import EXACT, STOP_WORDS, is_dense, split_words, stem
from memtool.notes.word_lists import (
    CHANGING,
    CHINESE_INSTRUCTING,
    CHINESE_NEGATION,
    FILLERS,
    HARMLESS,
    INSTRUCTING,
    NEGATIONS,
    NOT_PLURALS,
    NUMBERS,
    SYNONYMS,
)

NOT = "not"  # what every negation is in a clause
_LONGEST_CLAUSE = 50  # terms; a longer one is cut, since comparing clauses takes their length squared

_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
_LINK = r"\[\[[^\[\]\n]{1,500}\]\]"
_PHRASES = "|".join(word for group in SYNONYMS.values() for word in group if " " in word)
# Large patterns stay strings, so that `re` compiles them only once they are needed.
_CODE = r"(?s:```.*?```)|`[^`\n]+`"
_TOKEN = rf"{_CODE}|{_LINK}|(?i:{_PHRASES})\b|[{_UNSPACED}]|\?|[^\s`?{_UNSPACED}]+|\n"
# Pointers and tags are joined by a merge, so they are not part of what a note says.
_POINTERS = (
    rf"(?im)(?:(?:^|(?<=[.!] ))(?:(?:see also|see|related):? |(?<![^\n])(?:[-*] )?)"
    rf"(?:{_LINK}(?:,? and |[,. ]*))+"
    r"|(?<!\S)(?:#[^\W\d][\w/-]{0,100} *){1,30})$"
)
_LEADING_CLAUSE = (
    r"(?m)(?:^|(?<=[.!] ))(Before|After|When|While|If|For|To)"
    r"( [^,.\n]{1,200}), ([^,.\n]{1,300})(?=\.(?:\s|$)|$)"
)
_PLAIN_WORD = re.compile(r"[^\W\d_]+(?:'[a-z]+)?")
_VOWEL = re.compile("[aeiouy]")
_ENDING = re.compile(r"(?<=\w{4})ings?$|(?<=\w\w[^s])s$")
_CLAUSE_END = r"[,;:!?()，。；！？—–]+(?!\w*[/\d])|[.\n]\s|\s-+\s|\n| but "
_NOT_PHRASE = r"(?i)\b(?:\w+n['’]t|instead of|rather than|no longer|no more)\b"
# "No use pnpm" opens with an objection, and "No comments" with a negation.
_OBJECTION = r"(?i)^\W*(?:no+\W+)+(?=(?:use|run|do|don|not|never|always|i|we|you|it|the|please|just)\b)"
_DOUBLE_NEGATION = r"(?i)\b(?:not|never|dont) (?:forget|stop|avoid)\b"
_COMMON = STOP_WORDS | INSTRUCTING | NEGATIONS
_CANONICAL = {word: first for first, group in SYNONYMS.items() for word in group}


def _stem(word: str) -> str:
    """Without the endings of number and aspect. Tense stays: "we used" is not "we use"."""
    word = _CANONICAL.get(word, word)
    is_inflected = word.endswith(("s", "ing")) and word not in NOT_PLURALS
    if is_inflected and _VOWEL.search(word):  # https is not the plural of http
        word = _ENDING.sub("", word)
    return _CANONICAL.get(word, word)


_NUMBERS = frozenset(map(_stem, NUMBERS))


@dataclass(frozen=True, slots=True)
class Word:
    key: str  # what is compared
    shown: str
    fact: bool  # a number, name or identifier
    plain: bool  # adding it to a sentence leaves the claim standing


@lru_cache(maxsize=2**17)
def _word(token: str, opens_sentence: bool) -> Word | None:
    shown = token.replace("’", "'").lstrip("\"'“‘«(*_").rstrip("\"'”»)*_.,;:!…。，、！")
    if not shown or (opens_sentence and not shown.strip("#-")):
        return None
    capital = shown[0].isupper() and shown.partition("'")[0] != "I"
    is_word = _PLAIN_WORD.fullmatch(shown) and (shown[1:] == shown[1:].lower())
    if not is_word and fold(shown) not in _CANONICAL:
        return Word(shown, shown, fact=shown not in "?-–—", plain=False)
    folded, is_name = fold(shown), capital and not opens_sentence
    if folded in FILLERS and not (is_name and len(shown) == 1):  # as in "plan A"
        return None
    key = _stem(folded)
    fact = key in _NUMBERS or (is_name and (len(shown) == 1 or folded not in STOP_WORDS))
    return Word(key, shown, fact, plain=key in HARMLESS and not is_name)


def _tidied(text: str) -> str:
    """Without closing links and tags, and with "Before X, do Y" turned into "do Y before X"."""
    if "[[" in text or "#" in text:
        text = re.sub(_POINTERS, "", text)
    if "," in text:
        text = re.sub(_LEADING_CLAUSE, lambda found: f"{found[3]} {found[1].lower()}{found[2]}", text)
    return text


def _words(text: str) -> list[Word]:
    found, opens = [], True
    for token in re.findall(_TOKEN, text):
        if token != "\n" and (word := _word(token, opens)):
            found.append(word)
        opens = token[-1] in ".!?:\n" or (opens and not token.strip("#-*>"))
    return found


@lru_cache(maxsize=2**16)
def term_of(word: str) -> str:
    """A lower-case word as a clause has it."""
    if word in NEGATIONS:
        return NOT
    word = _CANONICAL.get(word, word) if word not in _COMMON else word
    return word if word in _COMMON else stem(word)


def _clauses(text: str) -> list[list[str]]:
    if not text.isascii():
        text = re.sub(CHINESE_INSTRUCTING, " ", re.sub(CHINESE_NEGATION, " not ", text))
    # As code, `make` or `not` is a name, and must not be taken for the common word.
    text = re.sub(r"`([a-z]+)`", lambda found: f"{found[1]}0" if found[1] in _COMMON else found[0], text)
    text = re.sub(_NOT_PHRASE, NOT, re.sub(_OBJECTION, "", text))
    text = re.sub(_DOUBLE_NEGATION, "", text).replace("prior to", "before")
    clauses = (
        [term_of(w) for w in split_words(clause) if w[0] != EXACT and (len(w) > 1 or not is_dense(w))]
        for clause in re.split(_CLAUSE_END, text)
    )
    size = _LONGEST_CLAUSE
    return [clause[at : at + size] for clause in clauses for at in range(0, len(clause), size)]


def is_telling(term: str) -> bool:
    """Whether a term of a clause says something of the subject."""
    return term not in _COMMON


class Wording:
    """The words of a text. A title counts where it says something that the text does not."""

    def __init__(self, text: str, title: str = "") -> None:
        self.text, self.title = _tidied(text), title

    @cached_property
    def text_words(self) -> list[Word]:
        return _words(self.text)

    @cached_property
    def words(self) -> list[Word]:
        said = {word.key for word in self.text_words}
        return [*(word for word in _words(self.title) if word.key not in said), *self.text_words]

    @cached_property
    def keys(self) -> tuple[str, ...]:
        return tuple(word.key for word in self.words)

    @cached_property
    def vocabulary(self) -> frozenset[str]:
        return frozenset(self.keys)

    @cached_property
    def clauses(self) -> list[list[str]]:
        """Each as stems and stop words, with NOT for any negation."""
        text = _clauses(self.text)
        said = {term for clause in text for term in clause}
        return [*(clause for clause in _clauses(self.title) if not said.issuperset(clause)), *text]

    @cached_property
    def terms(self) -> frozenset[str]:
        return frozenset(term for clause in self.clauses for term in clause if is_telling(term))

    @cached_property
    def tells_of_change(self) -> bool:
        return not CHANGING.isdisjoint(re.findall(r"\w+", f"{self.title} {self.text}".lower()))

    @cached_property
    def labels(self) -> frozenset[str]:
        """Its headings, and the words before a colon that open its lines: what a template leaves."""
        return frozenset(re.findall(r"(?m)^(?:#{1,6} .+|[-* ]*\w[\w *]{0,30}:)", self.text))

    def beyond(self, shorter: "Wording") -> list[Word] | None:
        """The words that turn `shorter` into this text; None if adding words cannot."""
        added, position = [], 0
        for word in self.words:
            if position < len(shorter.keys) and word.key == shorter.keys[position]:
                position += 1
            else:
                added.append(word)
        return added if position == len(shorter.keys) else None

    def covers(self, other: "Wording") -> bool:
        return self.beyond(other) is not None


Text = str | Wording
_cached = lru_cache(maxsize=2048)(Wording)


def read(text: Text) -> Wording:
    return _cached(text) if isinstance(text, str) else text
