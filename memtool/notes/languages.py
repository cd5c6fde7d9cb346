"""Telling which language of the Latin script a text is in, by its commonest words."""

from collections.abc import Iterable

from memtool.notes.terms import STOP_WORDS

# By Snowball's names, and without accents, as words are folded.
_COMMON = {
    "german": "der die das den dem des und ist nicht ein eine einen mit von zu auf fur im wird werden sich "
    "auch nach bei aus wir ich sind oder wie jeden jede um wann",
    "french": "le la les des du un une et est pas que qui dans pour sur avec sont nous vous je il ce au aux "
    "de chaque tous",
    "spanish": "el la los las del un una y es que en por para con se su al como pero esta de cada todos",
    "italian": "il lo la gli le della di che e non un una per con sono nel alla ogni questo si dei viene",
    "portuguese": "o os da dos das um uma e que em nao para com se na ao como mas de cada todos sao",
    "dutch": "de het een en van niet dat op te zijn voor met wordt worden ook naar bij wij ik elke",
    "swedish": "och att det som en ett ar pa av inte med till den har jag vi varje fran",
    "danish": "og det som en et er pa af ikke med til den har jeg vi hver fra",
    "finnish": "ja ei se etta oli ovat kun mutta tai joka myos kanssa tama han",
    "turkish": "ve bir bu icin ile degil cok daha olarak gibi ama kadar sonra",
}
COMMON_WORDS = {language: frozenset(words.split()) for language, words in _COMMON.items()}
COMPOUNDING = frozenset({"german", "dutch", "swedish", "danish", "finnish"})  # They write nouns as one word.

_ANY = frozenset().union(*COMMON_WORDS.values())


def language_of(words: Iterable[str]) -> str | None:
    """The language of these folded words; None for English, or when nothing tells."""
    distinct = set(words)
    if len(foreign := distinct & _ANY) <= (english := len(distinct & STOP_WORDS)):
        return None
    language = max(COMMON_WORDS, key=lambda name: len(foreign & COMMON_WORDS[name]))
    found = len(foreign & COMMON_WORDS[language])
    return language if found > english and (found > 1 or len(distinct) < 8) else None


def marker(language: str) -> str:
    """A term of every passage in that language, and the start of each of its stems in the index."""
    return f" {language}:"
