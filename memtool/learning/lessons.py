"""What an agent is told of the user's corrections before they are reviewed, and when to save a lesson.

It gets the user's own words, quoted and dated, and only where they were said.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import datetime

from memtool.learning import similar
from memtool.learning.fence import fence, fitting, harmless, one_line, quoted
from memtool.learning.overheard import drafts, signals, store, typed
from memtool.learning.overheard.observe import noticed
from memtool.learning.overheard.store import Item
from memtool.learning.presenting import Briefing, joined, mark
from memtool.notes import likeness
from memtool.recall.filters import select
from memtool.recall.projects import current_scope
from memtool.workspace import Workspace

_TOKENS = 400
_MOST_WITH_A_PROMPT = 2
_COMPARED = 60  # of the latest corrections
_READ, _CONTEXT = 600, 200  # characters of a prompt, and of the message that was corrected
# The cosine that makes a prompt like a correction: with a word in common, with none, and for a long one that
# was said once. Many prompts resemble some part of that, and it was most likely meant for its moment.
_NEAR, _CLOSE, _VERY_CLOSE = 0.2, 0.3, 0.55
_SHORT, _BARE = 7, 3  # terms; a bare correction is also known by the message that it answered
_PER_TERM = 0.04  # what each term beyond a bare correction's takes off its cosine, up to a short one's
_GENERAL = """add again always change code do file fix forward future instead just keep last let make need
never new now one other please put remove revert run stop thing try undo use want work wrong"""
_PREFACE = (
    "The user's own words, from earlier conversations in this project. Follow them where they bear on the "
    "task; some were meant only for that moment. The later wins, and approved rules come first."
)
_SAVE = (
    "This may correct you or set a standing instruction. If it would hold in other conversations, call "
    "memtool's remember now: type rule, with quote set to the user's exact, whole sentences."
)
_UPDATE = "It may outdate the memory [{}]. If so, follow the user, and name that one in supersedes."
_SKILL = (
    "The skill {0} has no experience note. If it caused this trouble, then once that is solved call "
    "memtool's remember with type experience and skill {0}: what went wrong, why, and what to do."
)
_NOTHING = Briefing.of("")


def standing(ws: Workspace, budget: int = _TOKENS) -> Briefing:
    """The true quotes that agents have saved here, for the start of a conversation."""
    return _present(_quotes(ws, store.load(ws)), min(budget, _TOKENS))


def for_prompt(ws: Workspace, prompt: str, skill: str = "", seen: Collection[str] = ()) -> Briefing:
    """Earlier corrections that bear on a prompt, and a hint if it is one itself. `skill` is in use."""
    if not ws.settings.capture_corrections:
        return _NOTHING
    items = store.load(ws)
    said = [*_quotes(ws, items), *_corrections(ws, items)][:_COMPARED]
    now = " ".join(prompt.split())
    earlier = _like(
        ws, prompt, [item for item in said if mark(item.key) not in seen and item.quote not in now]
    )
    if not (lesson := noticed(ws.settings, prompt)[0]):
        return _present(earlier, _TOKENS)
    outdated = similar.contradicted(ws, signals.instruction(lesson), current_scope(ws))
    hint = _hint([_SAVE, _UPDATE.format(one_line(outdated.id))] if outdated else [_SAVE])
    return joined(_present(earlier, _TOKENS), hint, skill_trouble(ws, skill, seen))


def skill_trouble(ws: Workspace, skill: str, seen: Collection[str] = ()) -> Briefing:
    """After a failure or a correction: a request, made once, for the first experience note about a skill."""
    asked = mark("skill", skill)
    if not skill or asked in seen or select(ws, {"skill": skill, "type": "experience"}):
        return _NOTHING
    return _hint([_SKILL.format(one_line(skill))], asked)


def _quotes(ws: Workspace, items: dict[str, Item]) -> list[Item]:
    """Newest first. Once a draft is accepted, its note is given instead."""
    shown = (draft for draft in drafts.among(items) if "private" not in draft.fields)
    vouched = [draft for draft in shown if draft.origin == "agent" and draft.place]
    here = typed.place(ws) if vouched else ""
    found = drafts.undecided(ws, [draft for draft in vouched if draft.place == here])
    return sorted({draft.quote: draft for draft in found}.values(), key=_when, reverse=True)


def _corrections(ws: Workspace, items: dict[str, Item]) -> list[Item]:
    """For each draft that was noticed and still waits, the latest words that were said for it here."""
    proposed = [draft for draft in drafts.among(items) if draft.origin != "conversation" and draft.sources]
    here, found = typed.place(ws) if proposed else "", []
    for draft in drafts.undecided(ws, [draft for draft in proposed if draft.place != here]):
        heard = [items[id] for id in draft.sources if id in items]
        if own := [
            item for item in heard if (item.place, item.trigger, item.status) == (here, "user", "pending")
        ]:
            latest, about = max(own, key=_when), "\n".join(item.text for item in own[-5:])
            found.append(
                replace(latest, quote=latest.text, text=about, count=sum(item.count for item in own))
            )
    return sorted(found, key=_when, reverse=True)


def _when(item: Item) -> datetime:
    return item.last_seen


def _like(ws: Workspace, prompt: str, said: Sequence[Item]) -> list[Item]:
    """The closest few. One that names no subject, such as "revert those changes", is like nothing."""
    prompt, general = prompt[:_READ], likeness.terms(_GENERAL)
    asked = likeness.terms(prompt) - general
    said = [item for item in said if asked and likeness.terms(item.text) - general]
    about = [
        f"{item.text}\n{item.context[:_CONTEXT]}" if _size(item) <= _BARE else item.text for item in said
    ]
    scored = []
    for item, text, cosine in zip(said, about, similar.cosines(ws, prompt, about, keep=False), strict=True):
        shared = _shared(asked, likeness.terms(text) - general)
        if (
            _size(item) > _SHORT
            and item.count == 1
            and not item.origin
            and not signals.is_standing(item.quote)
        ):
            score = cosine / _VERY_CLOSE if cosine is not None else 2 * shared / _size(item)
        elif cosine is None:
            score = shared * _SHORT / max(_size(item), _SHORT)
        else:
            cosine -= _PER_TERM * max(min(_size(item), _SHORT) - _BARE, 0)
            score = max(cosine / (_NEAR if shared else _CLOSE), 2 * shared / max(_size(item), 4))
        scored += [(score, item)] if score >= 1 else []
    return [item for _, item in sorted(scored, key=lambda pair: -pair[0])[:_MOST_WITH_A_PROMPT]]


def _size(item: Item) -> int:
    return len(likeness.terms(item.quote))


def _shared(asked: Collection[str], said: Collection[str]) -> int:
    """A word counts if it begins one of the others: "print" for "println", "log" for "logger"."""
    return sum(
        any(word == each or (len(word) > 2 and each.startswith(word)) for each in said) for word in asked
    )


def _present(said: Sequence[Item], budget: int) -> Briefing:
    """A quote is given whole or not at all. Its id is made of an agent's wording, so it is not given."""
    lines = [f"On {item.last_seen:%Y-%m-%d}:\n{quoted(harmless(item.quote))}" for item in said]
    chosen = sorted(fitting("said", _PREFACE, lines, budget), key=lambda at: _when(said[at]))
    text = fence("said", _PREFACE, [lines[at] for at in chosen])
    return Briefing.of(text, marks=(mark(said[at].key) for at in chosen))


def _hint(lines: list[str], *marks: str) -> Briefing:
    return Briefing.of(fence("hint", "", lines), marks=marks)
