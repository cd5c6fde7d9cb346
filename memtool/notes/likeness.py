"""Whether two texts say the same thing, disagree, or are about different things.

Neither vectors nor shared words tell 8080 from 9090, "before" from "after", or "pnpm, not npm" from its
reverse. So they say only how close two texts are, and the words decide what that closeness means. Where the
words leave doubt, the texts are not alike.
"""

import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import pairwise
from typing import Literal

from memtool.notes.wording import (
    CHANGING,
    CONTRASTS,
    ENGLISH,
    EXCLUSIVE,
    HARMLESS,
    HEDGES,
    INSTRUCTING,
    NEGATIONS,
    NEGATIVE_PREFIXES,
    NOT,
    NUMBERS,
    OPPOSITES,
    REVERSING,
    RIVALS,
    SYMMETRIC,
    Word,
    Wording,
    is_telling,
    term_of,
)
from memtool.text import clip

Text = str | Wording
# same: one claim in nearly the same words, and the only verdict that may be acted on without asking.
# alike: close, with nothing to set them apart. disagrees: close, and both may not hold.
# different: not close, or said of another subject.
Verdict = Literal["same", "alike", "disagrees", "different"]

CLOSE_IN_MEANING = 0.70  # a cosine of vectors
CLOSE_IN_WORDS = 0.55  # an `overlap`
MOST_ADDED = 3  # harmless words that the same claim may gain, and at most one in four
_LONGEST_SUBJECT = 4  # words
_MOST_REPLACED = 2  # terms; where more differ, the text was reworded
_MOST_CLAUSES = 200  # that are compared each with each
_LONG = 8  # shared terms, among which a few that differ are more likely a rewording
_INTERCHANGEABLE = INSTRUCTING | NEGATIONS | {"don't", "do not"}
_MOST_TRADED = 6  # terms by which two clauses may differ, if they are to have traded some
_NOTHING = "(nothing)"
_BRIEF = 10  # terms; a text with no more makes one claim, so any difference is in that claim
_EDITED = 0.8  # the share of its pairs of words that a text keeps when it is edited, not written afresh
_REWORDED = 0.8  # an `overlap`; below it, negations and opposites turn up by chance


@dataclass(frozen=True)
class Likeness:
    verdict: Verdict
    closeness: float  # the cosine that was given, or else the overlap
    difference: str = ""  # for a person to read, such as "8080 / 9090"


def compare(one: Text, other: Text, cosine: float | None = None) -> Likeness:
    """`cosine` is how close a model finds them in meaning. Without it, their shared words count."""
    one, other = _read(one), _read(other)
    closeness = overlap(one, other) if cosine is None else cosine
    if same_claim(one, other):
        return Likeness("same", closeness)
    is_close = closeness >= (CLOSE_IN_WORDS if cosine is None else CLOSE_IN_MEANING)
    if not is_close and not (overlap(one, other) and _single_change(one, other)):
        return Likeness("different", closeness)
    if subjects := _subjects(one, other):
        return Likeness("different", closeness, subjects)
    found = disagreement(one, other)
    return Likeness("disagrees" if found else "alike", closeness, found)


def agree(one: Text, other: Text, cosine: float | None = None) -> bool:
    """Whether two texts say or ask for much the same. Texts without a subject ("That's wrong") do not."""
    return bool(terms(one)) and compare(one, other, cosine).verdict in ("same", "alike")


def same_claim(one: Text, other: Text) -> bool:
    """The same words in the same order, give or take a few that claim nothing."""
    shorter, longer = sorted((_read(one), _read(other)), key=lambda wording: len(wording.keys))
    if not shorter.keys or len(longer.keys) - len(shorter.keys) > min(MOST_ADDED, len(longer.keys) // 4):
        return False
    if (added := longer.beyond(shorter)) is None:
        return False
    if added and (ENGLISH.isdisjoint(longer.keys) or not all(word.plain for word in added)):
        return False
    return not _negation(shorter, longer)


def claim(text: Wording) -> list[str]:
    """Its words without those that claim nothing. They are equal for any texts that make the `same_claim`."""
    return [key for key in text.keys if key not in HARMLESS]


def overlap(one: Text, other: Text) -> float:
    """How far two texts share their telling words, from 0 to 1. Opposites may overlap wholly."""
    mine, theirs = terms(one), terms(other)
    return len(mine & theirs) / (math.sqrt(len(mine) * len(theirs)) or 1)


def terms(text: Text) -> frozenset[str]:
    """The stems of the words that tell what a text is about."""
    return _read(text).terms


def disagreement(one: Text, other: Text) -> str:
    """Where two close texts may contradict each other, in a few words; empty if they seem not to."""
    one, other = _read(one), _read(other)
    checks = (_negation, _opposites, _facts, _hedges, _replacement, _single_change, _swap, _exchange)
    return next(filter(None, (check(one, other) for check in checks)), "")


def opposed(one: Text, other: Text) -> bool:
    """Whether two texts plainly contradict each other, by more than one word in place of another."""
    one, other = _read(one), _read(other)
    return any(check(one, other) for check in (_negation, _opposites, _facts, _swap, _exchange))


def contradiction(one: Text, other: Text) -> str:
    """As `disagreement`, for two notes on one subject. It asks for more, since rewordings differ all over."""
    one, other = _read(one), _read(other)
    if same_claim(one, other):
        return ""
    if found := _rivals(one, other):
        return found
    if _is_brief(one, other) or _is_edited(one, other):
        return disagreement(one, other)
    found = _figures(one, other)
    if overlap(one, other) >= _REWORDED:
        found = found or _negation(one, other) or _opposites(one, other)
    if one.tells_of_change != other.tells_of_change and not found and overlap(one, other) < _REWORDED:
        return disagreement(one, other)
    return found


def clash(one: Text, other: Text) -> str:
    """Where two notes contradict each other, if their words alone show that they are on one subject."""
    one, other = _read(one), _read(other)
    if are_apart(one, other):
        return ""
    if found := _rivals(one, other):
        return found
    mine, theirs = one.terms - _change_terms(), other.terms - _change_terms()
    if not _is_brief(one, other):
        return contradiction(one, other) if overlap(one, other) >= CLOSE_IN_MEANING else ""
    own, shared = max(len(mine - theirs), len(theirs - mine)), len(mine & theirs)
    if (shared and own <= 1) or shared >= max(own, 2):
        has_changed = one.tells_of_change != other.tells_of_change
        is_one_word = (
            shared > _MOST_REPLACED and mine - theirs and theirs - mine and _single_change(one, other)
        )
        is_plain = opposed(one, other) if own <= 1 else _figures(one, other) or _opposites(one, other)
        if has_changed or is_one_word or is_plain:
            return contradiction(one, other)
    return ""


def repeats(one: Text, other: Text, cosine: float | None = None) -> bool:
    """Whether a reader of one note would learn nothing much from the other."""
    one, other = _read(one), _read(other)
    is_close = overlap(one, other) >= CLOSE_IN_MEANING or (cosine or 0) >= _REWORDED
    if not is_close or are_apart(one, other):
        return False
    if _is_brief(one, other):
        return not (opposed(one, other) or _hedges(one, other) or clash(one, other))
    return not contradiction(one, other)


def are_apart(one: Wording, other: Wording) -> bool:
    """Whether two notes are about different things, however alike: two people, days or films."""
    if not one.text_words or not other.text_words:
        return True
    mine, theirs = terms(one.title), terms(other.title)
    if mine - theirs and theirs - mine:
        is_dated = all(re.search(r"\d{4}-\d\d", each.title) for each in (one, other))
        if len(one.labels & other.labels) > 1 or (is_dated and one.title not in one.text):
            return True
    return bool(_subjects(one, other))


def rival_names(words: Iterable[str]) -> frozenset[str]:
    """The tools that could take the place of those that these lower-case words name."""
    named = set(words)
    return frozenset().union(*(family - named for family in RIVALS if family & named))


def _is_brief(one: Wording, other: Wording) -> bool:
    return max(len(one.terms), len(other.terms)) <= _BRIEF


def _is_edited(one: Wording, other: Wording) -> bool:
    mine, theirs = (set(pairwise(word.key for word in each.text_words)) for each in (one, other))
    return len(mine & theirs) >= _EDITED * min(len(mine), len(theirs))


@cache
def _change_terms() -> frozenset[str]:
    return frozenset(map(term_of, CHANGING))


def _figures(one: Wording, other: Wording) -> str:
    """A number in each that the other lacks."""
    mine, theirs = (re.findall(r"\d+(?:\.\d+)*", f"{each.title} {each.text}") for each in (one, other))
    own, others = [n for n in mine if n not in theirs], [n for n in theirs if n not in mine]
    return _sides(own, others) if own and others else ""


def _rivals(one: Wording, other: Wording) -> str:
    """Two tools for one job, chosen for the same purpose: "We use pnpm", "We have switched to bun"."""
    if max(len(one.terms), len(other.terms)) > 2 * _BRIEF:
        return ""
    has_changed = one.tells_of_change != other.tells_of_change
    for family in _rival_terms():
        if not family & one.terms or not family & other.terms:
            continue
        mine, theirs = family & _affirmed(one), family & _affirmed(other)
        if not mine or not theirs or mine == theirs or (mine & theirs and not has_changed):
            continue
        here, there = (each.terms - family - _change_terms() for each in (one, other))
        fewest, most = sorted((len(here), len(there)))
        if len(here & there) >= math.sqrt(fewest * most) / 2 if fewest else most <= 1 or has_changed:
            return _sides(_shown(one, mine - theirs or mine), _shown(other, theirs - mine or theirs))
    return ""


@cache
def _rival_terms() -> list[frozenset[str]]:
    return [frozenset(map(term_of, family)) for family in RIVALS]


def _read(text: Text) -> Wording:
    return _cached(text) if isinstance(text, str) else text


_cached = lru_cache(maxsize=2048)(Wording)


def _subjects(one: Wording, other: Wording) -> str:
    """Openings that name different things and go on alike: "Anna is allergic", "Ben is allergic"."""
    mine, theirs = one.text_words[: _LONGEST_SUBJECT + 1], other.text_words[: _LONGEST_SUBJECT + 1]
    for here, word in enumerate(mine):
        there = next((at for at, each in enumerate(theirs) if each.key == word.key), 0)
        names = _subject(mine[:here], other), _subject(theirs[:there], one)
        if all(names):
            has_one_holder = word.shown in EXCLUSIVE or f"{names[0][-1]} is the " in one.text
            has_one_holder |= names[0][-1].lower() in rival_names([names[1][-1].lower()])
            return "" if has_one_holder or _opposites(*map(_joined, names)) else _sides(*names)
    return ""


def _subject(opening: list[Word], other: Wording) -> list[str]:
    """The words of an opening that the other text lacks; none if it holds a verb such as "use" or "is"."""
    if any(not terms(word.shown) and word.key not in ("my", "our", "your") for word in opening):
        return []
    if opening and (opening[0].shown[0].isdigit() or opening[0].key in NUMBERS | HEDGES):
        return []
    return [word.shown for word in opening if terms(word.shown) - other.terms]


def _joined(shown: Iterable[str]) -> Wording:
    return _read(" ".join(shown))


def _negation(one: Wording, other: Wording) -> str:
    """Something that one text denies and the other affirms."""
    for denier, affirmer in ((one, other), (other, one)):
        affirmed = _affirmed(affirmer) - {denied[0] for denied in _denials(affirmer)}
        own = _affirmed(denier)
        for denied in _denials(denier):
            disputed = [term for term in denied if term in affirmed and term not in own]
            is_all_it_says = bool(disputed) and affirmed <= set(denied)
            if denied[0] in disputed or len(disputed) * 2 > len(denied) or is_all_it_says:
                said = " ".join(_shown(denier, disputed)[:3])
                return f"not {said} / {said}" if denier is one else f"{said} / not {said}"
    return ""


def _denials(wording: Wording) -> Iterator[list[str]]:
    """The telling terms after each negation, or before one that has none: "Force pushes are forbidden"."""
    for clause in wording.clauses:
        for at in (at for at, term in enumerate(clause) if term == NOT):
            if denied := [*filter(is_telling, clause[at:])] or [*filter(is_telling, clause[:at])]:
                yield denied


def _affirmed(wording: Wording) -> set[str]:
    found: set[str] = set()
    for clause in wording.clauses:
        at = clause.index(NOT) if NOT in clause else len(clause)
        if at == len(clause) or any(map(is_telling, clause[at:])):
            found.update(filter(is_telling, clause[:at]))
    return found


@cache
def _term_pairs(listed: frozenset[str]) -> list[tuple[str, str]]:
    pairs = [tuple(map(term_of, pair.split("/"))) for pair in sorted(listed)]
    return [(a, b) for pair in pairs for a, b in (pair, pair[::-1])]


def _opposites(one: Wording, other: Wording) -> str:
    """Opposite words in clauses that are about the same thing: before and after, safe and unsafe."""
    for mine, theirs in _matching_clauses(one, other):
        here, there = set(mine) - set(theirs), set(theirs) - set(mine)
        roots = sorted(term for term in here | there if len(term) > 3)
        prefixed = [(root, prefix + root) for root in roots for prefix in NEGATIVE_PREFIXES]
        is_same_otherwise = not _telling(here) or not _telling(there)
        contrasts = _term_pairs(CONTRASTS) if is_same_otherwise else []
        for a, b in (*_term_pairs(OPPOSITES), *contrasts, *prefixed, *(p[::-1] for p in prefixed)):
            if a in here and b in there:
                return _sides(_shown(one, [a]), _shown(other, [b]))
    return ""


def _telling(clause: Iterable[str]) -> frozenset[str]:
    return frozenset(filter(is_telling, clause))


def _matching_clauses(one: Wording, other: Wording) -> Iterator[tuple[list[str], list[str]]]:
    """Clauses that differ, though they share at least half the terms of the shorter."""
    mine, theirs = _own_clauses(one, other), _own_clauses(other, one)
    for here, a in mine:
        for there, b in theirs:
            if len(mine) == len(theirs) == 1 or (a & b and 2 * len(a & b) >= min(len(a), len(b))):
                yield here, there


def _own_clauses(one: Wording, other: Wording) -> list[tuple[list[str], frozenset[str]]]:
    """The clauses that the other lacks, with their telling terms."""
    known = set(map(tuple, other.clauses))
    own = [clause for clause in one.clauses if tuple(clause) not in known]
    return [(clause, _telling(clause)) for clause in own[:_MOST_CLAUSES]]


def _facts(one: Wording, other: Wording) -> str:
    """A number, name or identifier in each that the other lacks, or one that alone sets them apart."""
    mine, theirs = _own_facts(one, other), _own_facts(other, one)
    added = one.beyond(other) or other.beyond(one) or []
    is_narrowed = len(added) <= _MOST_REPLACED and any(word.fact for word in added)
    is_narrowed = is_narrowed and NEGATIONS.isdisjoint(word.key for word in added)
    return _sides(mine, theirs) if (mine and theirs) or (is_narrowed and (mine or theirs)) else ""


def _own_facts(one: Wording, other: Wording) -> list[str]:
    """Backticks, a capital letter or a longer path do not make another fact."""
    known = {key.strip("`") for key in other.keys}
    facts = dict.fromkeys(word.shown for word in one.words if word.fact and word.key.strip("`") not in known)
    return [fact for fact in facts if not _is_named(fact, other)]


def _is_named(fact: str, wording: Wording) -> bool:
    is_exact = any(character.isdigit() or character in "+#" for character in fact)
    return not is_exact and bool(terms(fact)) and terms(fact) <= wording.terms


def _hedges(one: Wording, other: Wording) -> str:
    """A claim that only one of them weakens, narrows or reverses: "migrated", "partially migrated"."""
    mine, theirs = _own_hedges(one, other), _own_hedges(other, one)
    return _sides(mine, theirs) if mine or theirs else ""


def _own_hedges(one: Wording, other: Wording) -> list[str]:
    own = dict.fromkeys(word.shown.lower() for word in one.words if word.key not in other.vocabulary)
    return [word for word in own if word in HEDGES | REVERSING and _is_shared(word, one, other)]


def _is_shared(hedge: str, one: Wording, other: Wording) -> bool:
    """Whether the other text has most of a clause that the hedge is in."""
    term = term_of(hedge)
    clauses = (_telling(clause) - {term} for clause in one.clauses if term in clause)
    return any(2 * len(clause & other.terms) >= len(clause) for clause in clauses)


def _replacement(one: Wording, other: Wording) -> str:
    """One word for another, where the rest is the same: postgres, mysql."""
    mine, theirs = one.terms - other.terms, other.terms - one.terms
    fewest, most = sorted((len(mine), len(theirs)))
    if 0 < fewest <= _MOST_REPLACED and (most <= _MOST_REPLACED or len(one.terms & other.terms) < _LONG):
        return _sides(_shown(one, mine), _shown(other, theirs))
    for here, there in _matching_clauses(one, other):
        changed = [(a, b) for a, b in zip(here, there, strict=False) if a != b]
        if len(here) == len(there) > 2 and len(changed) == 1:
            old, new = changed[0]
            if old in mine and new in theirs:
                return _sides(_shown(one, [old]), _shown(other, [new]))
    return ""


def _single_change(one: Wording, other: Wording) -> str:
    """The only word that differs, however slightly: a tense, a sign, the case of an identifier."""
    changed = [(a.shown, b.shown) for a, b in zip(one.words, other.words, strict=False) if a.key != b.key]
    if len(one.keys) != len(other.keys) or len(changed) != 1:
        return ""
    mine, theirs = (word.strip("`") for word in changed[0])
    if mine == theirs or (mine.isalpha() and mine.lower() == theirs.lower()):
        return ""
    is_tense = mine.lower().rstrip("ds") == theirs.lower().rstrip("ds")
    is_rewording = {mine.lower(), theirs.lower()} <= _INTERCHANGEABLE and not is_tense
    return "" if is_rewording else _sides([mine], [theirs])


def _swap(one: Wording, other: Wording) -> str:
    """Two things that have changed places: "tabs over spaces", "spaces over tabs"."""
    for mine, theirs in _matching_clauses(one, other):
        shared = [term for term in mine if mine.count(term) == theirs.count(term) == 1]
        for at, pivot in enumerate(shared):
            if pivot in SYMMETRIC:
                continue
            middle = theirs.index(pivot)
            left = [term for term in shared[:at] if is_telling(term) and theirs.index(term) > middle]
            right = [term for term in shared[at:] if is_telling(term) and theirs.index(term) < middle]
            if left and right:
                return f"{_shown(one, left)[-1]} and {_shown(one, right)[0]} change places"
    is_reordered = sorted(one.keys) == sorted(other.keys) and sorted(one.clauses) != sorted(other.clauses)
    return "the same words in another order" if is_reordered and one.keys != other.keys else ""


def _exchange(one: Wording, other: Wording) -> str:
    """Two clauses that have traded words: "tabs in Go, spaces in C", "spaces in Go, tabs in C"."""
    settled = set(map(_telling, one.clauses)) & set(map(_telling, other.clauses))
    matches = [(_telling(here), _telling(there)) for here, there in _matching_clauses(one, other)]
    trades = [(a - b, b - a) for a, b in matches if len(a ^ b) <= _MOST_TRADED and settled.isdisjoint((a, b))]
    given = [(a, b) for mine, theirs in trades for a in sorted(mine) for b in sorted(theirs)]
    returned = {(b, a) for a, b in given}
    for a, b in (trade for trade in given if trade in returned):
        return f"{_shown(one, [a])[0]} and {_shown(one, [b])[0]} change places"
    return ""


def _shown(wording: Wording, stems: Iterable[str]) -> list[str]:
    """The words of a text, as written, that these terms came from."""
    wanted = set(stems)
    found = (
        word.shown
        for word in wording.words
        if any(wanted.intersection(clause) for clause in _read(word.shown).clauses)
    )
    return list(dict.fromkeys(found)) or sorted(wanted)


def _sides(mine: list[str], theirs: list[str]) -> str:
    return f"{_side(mine)} / {_side(theirs)}"


def _side(shown: list[str]) -> str:
    named = dict.fromkeys("(code)" if word.startswith("```") else word for word in shown)
    return clip(" ".join(list(named)[:4]), 60) or _NOTHING
