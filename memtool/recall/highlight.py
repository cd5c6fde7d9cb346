"""Where a query's words stand in a text."""

import re
from functools import lru_cache

from memtool.notes import terms


class Highlighter:
    def __init__(self, query: str) -> None:
        self._wanted = {term for chunk in query[:10_000].split() for term in _terms(chunk)}
        # A stem may end differently from its word, but starts the same.
        self._starts = {term[: max(len(term) - 2, 2)] for term in self._wanted if term[0] != terms.EXACT}
        self._dense = {term for term in self._wanted if terms.is_dense(term)}

    def matches(self, word: str) -> bool:
        """Whether a word, as it stands in a note, has one of the query's terms."""
        return not self._wanted.isdisjoint(_terms(word))

    def spans(self, text: str) -> list[tuple[int, int]]:
        """Where the matching words are, in order, in a text whose only white space is the space."""
        lowered, found = text.lower(), set()
        if not text.isascii():
            for word in re.finditer(r"[^ ]+", text):
                if self._dense and (inside := [at for at in range(*word.span()) if text[at] in self._dense]):
                    found |= {(at, at + 1) for at in inside}
                elif self.matches(word[0]):
                    found.add(word.span())
            return sorted(found)
        for start in self._starts:
            end = 0
            while (at := lowered.find(start, end)) >= 0:
                begin, end = lowered.rfind(" ", 0, at) + 1, lowered.find(" ", at)
                if end < 0:
                    end = len(text)
                if self.matches(text[begin:end]):
                    found.add((begin, end))
        return sorted(found)


@lru_cache(20_000)
def _terms(chunk: str) -> tuple[str, ...]:
    return tuple(terms.term(word) for word in terms.words(chunk) if word not in terms.STOP_WORDS)
