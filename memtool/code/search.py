"""Looking for tied code in the other files of a working tree."""

from collections.abc import Collection, Mapping

from memtool.code.fingerprint import Code, Fingerprint
from memtool.code.probes import probe, probes_of, words
from memtool.code.ties import Tie
from memtool.code.tree import Tree

MOST_BY_WORDS = 500  # ties, up to which looking for their words is quicker than hashing every word of a file
_MOST_UNSIEVED = 10  # ties, each of whose words costs a pass over every file


class Search:
    """For some ties at once, so that each file is read once."""

    def __init__(self, tree: Tree, wanted: Mapping[Tie, Fingerprint], texts: Collection[str | None]) -> None:
        """`texts` has each one's file as it was tied, where that is known. It only saves time."""
        self._tree, self._wanted = tree, wanted
        self._by_probe: dict[int, list[Tie]] = {}
        for tie, known in wanted.items():
            self._by_probe.setdefault(known.probes[0], []).append(tie)
        self._words: list[list[bytes]] | None = None
        self._sieve = None
        if len(texts) == len(wanted) <= MOST_BY_WORDS and None not in texts:
            self._words = list(map(_probed_words, texts, wanted.values()))
            if len(wanted) > _MOST_UNSIEVED:
                from memtool.code.sieve import Sieve

                self._sieve = Sieve([own[0] if own else b"" for own in self._words])

    def candidates(self, path: str) -> list[tuple[Tie, Code]]:
        """The ties whose words a file has, but for its own, each with the file as it is to be read."""
        data = self._tree.data(path) or b""
        if self._words is not None:
            numbers = self._sieve.possibly_in(data) if self._sieve else range(len(self._words))
            if not any(all(map(data.__contains__, self._words[number])) for number in numbers):
                return []
        present = probes_of(data)
        return [
            (tie, code.as_for(self._wanted[tie]))
            for first in present & self._by_probe.keys()
            for tie in self._by_probe[first]
            if path != tie.path and present.issuperset(self._wanted[tie].probes)
            if (code := self._tree.code(path))
        ]


def _probed_words(text: str | None, known: Fingerprint) -> list[bytes]:
    """The words of a text that gave the probes, longest first. A probe that fits two words tells nothing."""
    fitting = [word for word in set(words((text or "").encode())) if probe(word) in known.probes]
    probes = list(map(probe, fitting))
    return sorted((word for word in fitting if probes.count(probe(word)) == 1), key=len, reverse=True)
