"""The ways in which two close texts can differ. `likeness` decides which of them count.

Each check returns its difference in a few words for a person, such as "8080 / 9090", or "" if it finds none.
"""

import math
import re
from collections.abc import Iterable, Iterator
from functools import cache

from memtool.notes.word_lists import (
    CHANGING,
    CONTRASTS,
    EXCLUSIVE,
    HEDGES,
    INSTRUCTING,
    NEGATIONS,
    NEGATIVE_PREFIXES,
    NUMBERS,
    OPPOSITES,
    REVERSING,
    RIVALS,
    SYMMETRIC,
)
from memtool.notes.wording import NOT, Word, Wording, is_telling, read, term_of
from memtool.text import clip

_LONGEST_SUBJECT = 4  # words
_MOST_REPLACED = 2  # terms; where more differ, the text was reworded
_MOST_CLAUSES = 200  # that are compared each with each
_LONG = 8  # shared terms, among which a few that differ are more likely a rewording
_INTERCHANGEABLE = INSTRUCTING | NEGATIONS | {"don't", "do not"}
_MOST_TRADED = 6  # terms by which two clauses may differ, if they are to have traded some
_NOTHING = "(nothing)"
_LONGEST_CHOICE = 20  # terms; a longer text may name two rival tools without choosing between them


@cache
def _change_terms() -> frozenset[str]:
    return frozenset(map(term_of, CHANGING))


def topic_terms(wording: Wording) -> frozenset[str]:
    """Its terms without those that only tell of a change, such as "switched"."""
    return wording.terms - _change_terms()


def rival_names(words: Iterable[str]) -> frozenset[str]:
    """The tools that could take the place of those that these lower-case words name."""
    named = set(words)
    return frozenset().union(*(family - named for family in RIVALS if family & named))


def figures(one: Wording, other: Wording) -> str:
    """A number in each that the other lacks."""
    mine, theirs = (re.findall(r"\d+(?:\.\d+)*", f"{each.title} {each.text}") for each in (one, other))
    own, others = [n for n in mine if n not in theirs], [n for n in theirs if n not in mine]
    return _sides(own, others) if own and others else ""


def rivals(one: Wording, other: Wording) -> str:
    """Two tools for one job, chosen for the same purpose: "We use pnpm", "We have switched to bun"."""
    if max(len(one.terms), len(other.terms)) > _LONGEST_CHOICE:
        return ""
    has_changed = one.tells_of_change != other.tells_of_change
    for family in _rival_terms():
        if not family & one.terms or not family & other.terms:
            continue
        mine, theirs = family & _affirmed(one), family & _affirmed(other)
        if not mine or not theirs or mine == theirs or (mine & theirs and not has_changed):
            continue
        here, there = (topic_terms(each) - family for each in (one, other))
        fewest, most = sorted((len(here), len(there)))
        if len(here & there) >= math.sqrt(fewest * most) / 2 if fewest else most <= 1 or has_changed:
            return _sides(_shown(one, mine - theirs or mine), _shown(other, theirs - mine or theirs))
    return ""


@cache
def _rival_terms() -> list[frozenset[str]]:
    return [frozenset(map(term_of, family)) for family in RIVALS]


def subjects(one: Wording, other: Wording) -> str:
    """Openings that name different things and go on alike: "Anna is allergic", "Ben is allergic"."""
    mine, theirs = one.text_words[: _LONGEST_SUBJECT + 1], other.text_words[: _LONGEST_SUBJECT + 1]
    for here, word in enumerate(mine):
        there = next((at for at, each in enumerate(theirs) if each.key == word.key), 0)
        names = _subject(mine[:here], other), _subject(theirs[:there], one)
        if all(names):
            has_one_holder = word.shown in EXCLUSIVE or f"{names[0][-1]} is the " in one.text
            has_one_holder |= names[0][-1].lower() in rival_names([names[1][-1].lower()])
            are_opposite = opposites(read(" ".join(names[0])), read(" ".join(names[1])))
            return "" if has_one_holder or are_opposite else _sides(*names)
    return ""


def _subject(opening: list[Word], other: Wording) -> list[str]:
    """The words of an opening that the other text lacks; none if it holds a verb such as "use" or "is"."""
    if any(not read(word.shown).terms and word.key not in ("my", "our", "your") for word in opening):
        return []
    if opening and (opening[0].shown[0].isdigit() or opening[0].key in NUMBERS | HEDGES):
        return []
    return [word.shown for word in opening if read(word.shown).terms - other.terms]


def negation(one: Wording, other: Wording) -> str:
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


def opposites(one: Wording, other: Wording) -> str:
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


def facts(one: Wording, other: Wording) -> str:
    """A number, name or identifier in each that the other lacks, or one that alone sets them apart."""
    mine, theirs = _own_facts(one, other), _own_facts(other, one)
    added = one.beyond(other) or other.beyond(one) or []
    is_narrowed = len(added) <= _MOST_REPLACED and any(word.fact for word in added)
    is_narrowed = is_narrowed and NEGATIONS.isdisjoint(word.key for word in added)
    return _sides(mine, theirs) if (mine and theirs) or (is_narrowed and (mine or theirs)) else ""


def _own_facts(one: Wording, other: Wording) -> list[str]:
    """Backticks, a capital letter or a longer path do not make another fact."""
    known = {key.strip("`") for key in other.keys}
    own = dict.fromkeys(word.shown for word in one.words if word.fact and word.key.strip("`") not in known)
    return [fact for fact in own if not _is_named(fact, other)]


def _is_named(fact: str, wording: Wording) -> bool:
    is_exact = any(character.isdigit() or character in "+#" for character in fact)
    return not is_exact and bool(read(fact).terms) and read(fact).terms <= wording.terms


def hedges(one: Wording, other: Wording) -> str:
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


def replacement(one: Wording, other: Wording) -> str:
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


def single_change(one: Wording, other: Wording) -> str:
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


def swap(one: Wording, other: Wording) -> str:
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


def exchange(one: Wording, other: Wording) -> str:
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
        if any(wanted.intersection(clause) for clause in read(word.shown).clauses)
    )
    return list(dict.fromkeys(found)) or sorted(wanted)


def _sides(mine: list[str], theirs: list[str]) -> str:
    return f"{_side(mine)} / {_side(theirs)}"


def _side(shown: list[str]) -> str:
    named = dict.fromkeys("(code)" if word.startswith("```") else word for word in shown)
    return clip(" ".join(list(named)[:4]), 60) or _NOTHING


# The most telling first. The plain ones find more than one word in place of another.
ALL = (negation, opposites, facts, hedges, replacement, single_change, swap, exchange)
PLAIN = (negation, opposites, facts, swap, exchange)
