"""Whether two texts say the same thing, disagree, or are about different things.

Neither vectors nor shared words tell 8080 from 9090, "before" from "after", or "pnpm, not npm" from its
reverse. So they say only how close two texts are, and the words decide what that closeness means. Where the
words leave doubt, the texts are not alike.
"""

import math
import re
from itertools import pairwise
from typing import Literal

from memtool.notes import differences
from memtool.notes.word_lists import ENGLISH, HARMLESS
from memtool.notes.wording import Text, Wording, read

# same: one claim in nearly the same words, and the only verdict that may be acted on without asking.
# alike: close, with nothing to set them apart. disagrees: close, and both may not hold.
# different: not close, or said of another subject.
Verdict = Literal["same", "alike", "disagrees", "different"]

_CLOSE_IN_MEANING = 0.70  # a cosine of vectors
_CLOSE_IN_WORDS = 0.55  # an `overlap`
_MOST_ADDED = 3  # harmless words that the same claim may gain, and at most one in four
_A_FEW = r"\ba (few|little)\b"  # here the article counts: "a few tests", "few tests"
_BRIEF = 10  # terms; a text with no more makes one claim, so any difference is in that claim
_EDITED = 0.8  # the share of its pairs of words that a text keeps when it is edited, not written afresh
_REWORDED = 0.8  # an `overlap`; below it, negations and opposites turn up by chance
_ONE_SUBJECT = 0.7  # the `overlap` from which two longer notes are on one subject
_REPEATED = 0.8  # the cosine from which one note may repeat another


def verdict(one: Text, other: Text, cosine: float | None = None) -> Verdict:
    """`cosine` is how close a model finds them in meaning. Without it, their shared words count."""
    one, other = read(one), read(other)
    if same_claim(one, other):
        return "same"
    is_close = overlap(one, other) >= _CLOSE_IN_WORDS if cosine is None else cosine >= _CLOSE_IN_MEANING
    if not is_close and not (overlap(one, other) and differences.single_change(one, other)):
        return "different"
    if differences.subjects(one, other):
        return "different"
    return "disagrees" if disagreement(one, other) else "alike"


def agree(one: Text, other: Text, cosine: float | None = None) -> bool:
    """Whether two texts say or ask for much the same. Texts without a subject ("That's wrong") do not."""
    return bool(terms(one)) and verdict(one, other, cosine) in ("same", "alike")


def same_claim(one: Text, other: Text) -> bool:
    """The same words in the same order, give or take a few that claim nothing."""
    shorter, longer = sorted((read(one), read(other)), key=lambda wording: len(wording.keys))
    if not shorter.keys or len(longer.keys) - len(shorter.keys) > min(_MOST_ADDED, len(longer.keys) // 4):
        return False
    if (added := longer.beyond(shorter)) is None:
        return False
    if added and (ENGLISH.isdisjoint(longer.keys) or not all(word.plain for word in added)):
        return False
    if re.findall(_A_FEW, shorter.text.lower()) != re.findall(_A_FEW, longer.text.lower()):
        return False
    return not differences.negation(shorter, longer)


def claim(text: Wording) -> list[str]:
    """Its words without those that claim nothing. They are equal for any texts that make the `same_claim`."""
    return [key for key in text.keys if key not in HARMLESS]


def overlap(one: Text, other: Text) -> float:
    """How far two texts share their telling words, from 0 to 1. Opposites may overlap wholly."""
    mine, theirs = terms(one), terms(other)
    return len(mine & theirs) / (math.sqrt(len(mine) * len(theirs)) or 1)


def terms(text: Text) -> frozenset[str]:
    """The stems of the words that tell what a text is about."""
    return read(text).terms


def disagreement(one: Text, other: Text) -> str:
    """Where two close texts may contradict each other, in a few words; empty if they seem not to."""
    one, other = read(one), read(other)
    return next(filter(None, (check(one, other) for check in differences.ALL)), "")


def opposed(one: Text, other: Text) -> bool:
    """Whether two texts plainly contradict each other, by more than one word in place of another."""
    one, other = read(one), read(other)
    return any(check(one, other) for check in differences.PLAIN)


def contradiction(one: Text, other: Text) -> str:
    """As `disagreement`, for two notes on one subject. It asks for more, since rewordings differ all over."""
    one, other = read(one), read(other)
    if same_claim(one, other):
        return ""
    if found := differences.rivals(one, other):
        return found
    if _is_brief(one, other) or _is_edited(one, other):
        return disagreement(one, other)
    found = differences.figures(one, other)
    if overlap(one, other) >= _REWORDED:
        return found or differences.negation(one, other) or differences.opposites(one, other)
    if one.tells_of_change != other.tells_of_change:
        return found or disagreement(one, other)
    return found


def clash(one: Text, other: Text) -> str:
    """Where two notes contradict each other, if their words alone show that they are on one subject."""
    one, other = read(one), read(other)
    if are_apart(one, other):
        return ""
    if found := differences.rivals(one, other):
        return found
    mine, theirs = differences.topic_terms(one), differences.topic_terms(other)
    if not _is_brief(one, other):
        return contradiction(one, other) if overlap(one, other) >= _ONE_SUBJECT else ""
    own, shared = max(len(mine - theirs), len(theirs - mine)), len(mine & theirs)
    if shared < max(own, 1):
        return ""
    has_changed = one.tells_of_change != other.tells_of_change
    is_one_word = shared > 2 and mine - theirs and theirs - mine and differences.single_change(one, other)
    if own <= 1:
        is_plain = opposed(one, other)
    else:
        is_plain = bool(differences.figures(one, other) or differences.opposites(one, other))
    return contradiction(one, other) if has_changed or is_one_word or is_plain else ""


def repeats(one: Text, other: Text, cosine: float | None = None) -> bool:
    """Whether a reader of one note would learn nothing much from the other."""
    one, other = read(one), read(other)
    is_close = overlap(one, other) >= _ONE_SUBJECT or (cosine or 0) >= _REPEATED
    if not is_close or are_apart(one, other):
        return False
    if _is_brief(one, other):
        return not (opposed(one, other) or differences.hedges(one, other) or clash(one, other))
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
    return bool(differences.subjects(one, other))


def _is_brief(one: Wording, other: Wording) -> bool:
    return max(len(one.terms), len(other.terms)) <= _BRIEF


def _is_edited(one: Wording, other: Wording) -> bool:
    mine, theirs = (set(pairwise(word.key for word in each.text_words)) for each in (one, other))
    return len(mine & theirs) >= _EDITED * min(len(mine), len(theirs))
