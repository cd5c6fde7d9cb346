"""The passages that an agent is given with a prompt or an error, unasked: the right ones, or none."""

import re
from collections.abc import Collection, Iterator

import numpy as np

from memtool.index.batch import Array
from memtool.index.snapshot import Snapshot
from memtool.learning.overheard.observe import noticed
from memtool.learning.presenting import (
    PASSAGE_TOKENS,
    Briefing,
    bare_words,
    distinct,
    givable,
    is_new,
    mark,
    present,
)
from memtool.notes.likeness import terms
from memtool.notes.wording import Wording
from memtool.operations.recall import RELEVANT, marked
from memtool.recall import keywords, ranking, usage
from memtool.recall.evidence import Prompt
from memtool.recall.filters import passing
from memtool.recall.results import Hit, hit
from memtool.workspace import Workspace

_MOST_PASSAGES = 3
# Words that steer a conversation, whatever it is about.
_STEERING = """ah ahead alright awesome bye carry change check cheers continue cool correct done error exit
explain failed fine finish fix go good got great hello help hey hi hmm lgtm look next nice oh ok okay perfect
proceed redo retry see show sorry sounds start stop sure thank thanks thing think thx try undo wait want work
yeah yep yes"""
# Kept apart, since the patterns that split Chinese are slow to compile.
_CHINESE_STEERING = "好 好的 可以 继续 繼續 谢谢 謝謝 你好 没问题 对 嗯 行"
_READ = 10_000  # characters of a prompt
_PREVIOUS = 400  # characters, from the end of the agent's last message
_LIBRARY = 1.3  # times the evidence that a memory needs
_LOOKED_AT = 8  # notes
_FEW_WORDS = 3
_ERROR_WORDS = 3  # the fewest that tell one error from another


def reminders(
    ws: Workspace,
    text: str = "",
    *,
    skill: str = "",
    type: str | None = None,
    previous: str = "",
    is_error: bool = False,
    seen: Collection[str] = (),
) -> Briefing:
    """Up to three reviewed passages that bear on `text`, after any experience notes about `skill`.

    `previous` is the agent's last message. An error gets experience notes, and notes that begin with it.
    A correction gets no passage of the library, which may well advise what the user has just ruled out.
    Only the best few are candidates, so that asking again does not dig up ever weaker ones.
    """
    about = _subject(text)
    with ws.as_agent_sees(), ws.one_scan():
        snapshot = ws.snapshot(semantic=bool(about))
        columns, (allowed, own) = snapshot.columns, givable(ws, snapshot)
        if not ws.settings.hook_library or (not is_error and noticed(ws.settings, text, previous)[0]):
            allowed = allowed & snapshot.memories
        hits = []
        if skill:
            among = allowed & passing(columns, {"skill": skill, "type": "experience"}, ws.clock())
            hits += [hit(ws, snapshot, row) for row in ranking.overview(ws, snapshot, among, own, _LOOKED_AT)]
        if about:
            prompt = Prompt(ws, snapshot, text, previous[-_PREVIOUS:])
            hits += _beginning_with(ws, snapshot, prompt, allowed) if is_error and allowed.any() else ()
            wanted = allowed & passing(columns, {"type": "experience" if is_error else type}, ws.clock())
            hits += _bearing_on(ws, snapshot, prompt, about, allowed, wanted)
        hits = [each for each in hits if mark(each.id) not in seen]
        best = marked(ws, snapshot, distinct(ws, snapshot, hits)[:_MOST_PASSAGES], add_newer=allowed)
        new = [each for each in best[:_MOST_PASSAGES] if is_new(each, seen)]
        briefing = present(new, _MOST_PASSAGES * (PASSAGE_TOKENS + 150), PASSAGE_TOKENS)
        usage.record(ws, briefing.ids)
    return briefing


def _subject(prompt: str) -> frozenset[str]:
    """The words that say what a prompt is about; none for "ok, go ahead"."""
    return terms(prompt[:_READ]) - terms(_STEERING) - terms("" if prompt.isascii() else _CHINESE_STEERING)


def _bearing_on(
    ws: Workspace, snapshot: Snapshot, prompt: Prompt, about: frozenset[str], allowed: Array, wanted: Array
) -> list[Hit]:
    """The memories with enough evidence, and then one passage of the library if it has far more."""
    found, needed = [], ws.settings.hook_min_score / RELEVANT
    for among, least, most in (
        (allowed & snapshot.memories, needed, _LOOKED_AT),
        (allowed & ~snapshot.memories, needed * _LIBRARY, 1),
    ):
        if (among & wanted).any():
            evidence = prompt.evidence(among) * wanted[snapshot.columns.note_of]
            for each in _best(ws, snapshot, evidence, least / 3, most):
                if each.score >= least or (len(about) <= _FEW_WORDS and _is_named(each, about)):
                    found.append(each)
    return found


def _best(ws: Workspace, snapshot: Snapshot, scores: Array, least: float, most: int) -> Iterator[Hit]:
    """The notes with the best passages."""
    columns, passages = snapshot.columns, np.flatnonzero(scores > least)
    passages = passages[np.lexsort((columns.place[columns.note_of[passages]], -scores[passages].round(4)))]
    firsts = np.sort(np.unique(columns.note_of[passages], return_index=True)[1])
    for passage in passages[firsts[:most]].tolist():
        yield hit(ws, snapshot, int(columns.note_of[passage]), passage, float(scores[passage]))


def _is_named(found: Hit, about: frozenset[str]) -> bool:
    """A prompt of a few words is too short for evidence, but may be a title, an identifier or a phrase."""
    has_identifier = any(not word.isalpha() and len(word) > 3 for word in about)
    clauses = Wording(found.text).clauses
    is_phrase = len(about) == _FEW_WORDS and any(
        about == set(clause[at : at + _FEW_WORDS]) for clause in clauses for at in range(len(clause))
    )
    return about == terms(found.title) or is_phrase or (has_identifier and about <= terms(found.text))


def _beginning_with(ws: Workspace, snapshot: Snapshot, error: Prompt, allowed: Array) -> Iterator[Hit]:
    """The notes, of any type, whose title or text begins with a line of the error."""
    columns, words = snapshot.columns, error.query.words
    scores = keywords.bm25(columns, [word.matches for word in words], np.ones(len(words)))[0]
    said = bare_words(error.query.text)
    lines = [line for line in map(bare_words, error.query.text.splitlines()) if _tells_an_error(line)]
    for found in _best(ws, snapshot, scores * allowed[columns.note_of], 0, _LOOKED_AT):
        text = snapshot.passages(snapshot.find(found.id))[0].text
        opening = re.sub(r"^\s*```.*\n", "", text).strip()
        starts = map(bare_words, (found.title, re.split(r"\n|\. ", opening)[0]))
        if any(start in said and _tells_an_error(start) for start in starts) or any(
            bare_words(opening).startswith(line) for line in lines
        ):
            yield hit(ws, snapshot, snapshot.row(found.id) or 0)


def _tells_an_error(bare: str) -> bool:
    return len(bare.split()) >= _ERROR_WORDS
