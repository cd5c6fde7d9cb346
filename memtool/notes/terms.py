"""The one analyser, for notes and queries alike: text to the terms that are indexed."""

import re
import threading
import unicodedata

import snowballstemmer

EXACT = "="  # starts a term that is a whole identifier, such as `=err_conn-42`
_STOP = """
a about above after again against all also am an and any are aren as at be because been before being below
between both but by can cannot could couldn d did didn do does doesn doing don down during each either else
etc ever few for from further had hadn has hasn have haven having he her here hers herself him himself his
how however i if in into is isn it its itself just let ll m may me might more most much must my myself
neither no nor not of off on once only onto or other ought our ours ourselves out over own per re s same
shall she should shouldn so some such t than that the their theirs them themselves then there these they
this those though through thus to too under until up upon us ve very via was wasn we were weren what
whatever when where whether which while who whom whose why will with within without would wouldn yet you
your yours yourself yourselves
"""
STOP_WORDS = frozenset(_STOP.split())

# Scripts written without spaces, or (Hangul) with endings attached: indexed as characters and pairs.
_DENSE = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005\u3040-\u30fa\u30fc-\u30ff\u3400-\u9fff\uac00-\ud7af"
_DENSE += "\U00020000-\U0003ffff"
_SIGNS = "\u0900-\u0963\u0966-\u0dff"  # Indic vowel signs, which are not letters to `\w`
# These two take milliseconds to compile, so they stay strings until they are needed.
_WORD = f"(?:[^\\W_{_DENSE}]|[{_SIGNS}])+"
_PIECE = f"([{_DENSE}]+)|({_WORD}(?:[-_./:@]{_WORD})*(?:\\+\\+|#)?)|([\u2600-\u27bf\U0001f300-\U0001faff])"
_ASCII_PIECE = re.compile(r"[a-z0-9]+(?:(?:[-_./:@]|__|::|->)[a-z0-9]+)*(?:\+\+|#(?!\w))?", re.IGNORECASE)
_ASCII_WORD = re.compile(r"[a-z0-9]+", re.IGNORECASE)
_HUMP = re.compile(r"(?<=[a-z]{2})(?=[A-Z][a-z])|(?<=[A-Z]{2})(?=[A-Z][a-z]{2})")
_LOOKALIKES = {"ø": "o", "Ø": "O", "ł": "l", "Ł": "L", "đ": "d", "Đ": "D", "ı": "i", "æ": "ae", "œ": "oe"}
_ACCENTS = [*range(0x300, 0x370), *range(0x591, 0x5BE), *range(0x64B, 0x660), 0xAD, 0x200C, 0x200D, 0xFE0F]
_UNACCENT = {**dict.fromkeys(_ACCENTS), **{ord(odd): usual for odd, usual in _LOOKALIKES.items()}}
_SCRIPTS = (
    ("\u0370", "\u03ff", "greek"),
    ("\u0400", "\u04ff", "russian"),
    ("\u0530", "\u058f", "armenian"),
    ("\u0600", "\u06ff", "arabic"),
    ("\u0900", "\u097f", "hindi"),
    ("\u0b80", "\u0bff", "tamil"),
)
_PUNCTUATION = ".,;:!?()[]*`'\""
_LONGEST = 100
_local = threading.local()


def stem(word: str, language: str = "english") -> str:
    """A word in a script of its own, such as Cyrillic, is stemmed by that script's language."""
    if not word.isascii():
        language = next((name for first, last, name in _SCRIPTS if first <= word[0] <= last), language)
        if language == "russian":  # Folding took the breve from the letter that many endings end in.
            word = re.sub("(?<=[аеиоуыэюя])и$", "й", word)
    stemmers = vars(_local)
    if language not in stemmers:
        stemmers[language] = snowballstemmer.stemmer(language)
        stemmers[language].maxCacheSize = 0  # PyStemmer's cache costs more than it saves
    return str(stemmers[language].stemWord(word)) or word


def unaccent(text: str) -> str:
    if text.isascii():
        return text
    return unicodedata.normalize("NFC", unicodedata.normalize("NFKD", text).translate(_UNACCENT))


def is_dense(term: str) -> bool:
    return not term.isascii() and re.match(f"[{_DENSE}]", term) is not None


def words(chunk: str) -> list[str]:
    """The folded words in text without spaces. A compound gives its parts and then itself, marked EXACT."""
    chunk = unaccent(chunk)
    if chunk.isascii():
        if (word := chunk.strip(_PUNCTUATION)).isalnum() and word[1:].islower():  # as most are
            return [word.lower()[:_LONGEST]]
        return [word for piece in _ASCII_PIECE.findall(chunk) for word in _compound(piece, _ASCII_WORD)]
    found = []
    for run, piece, symbol in re.findall(_PIECE, chunk):
        for index in range(len(run)):
            found += [run[index], run[index : index + 2]] if index + 1 < len(run) else [run[index]]
        found += _compound(piece, re.compile(_WORD)) if piece else [symbol] if symbol else []
    return found


def _compound(piece: str, word: re.Pattern[str]) -> list[str]:
    whole = piece.casefold()[:_LONGEST]
    if piece.isalnum() and piece[1:].islower():
        return [whole]
    found = []
    for part in word.findall(piece):
        humps = _HUMP.split(part)
        found += [each.casefold()[:_LONGEST] for each in ([*humps, part] if len(humps) > 1 else humps)]
    return found if found[-1] == whole else [*found, EXACT + whole]


def term(word: str) -> str:
    """What a word is indexed as. Stop words stay whole, so that `using` does not become `us`."""
    if word in STOP_WORDS:
        return f" {word}"
    return word if word[0] == EXACT else stem(word)


def split_words(text: str) -> list[str]:
    return [word for chunk in text.split() for word in words(chunk)]
