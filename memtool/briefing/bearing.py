"""Whether a passage bears on a prompt.

A score says how much of a query a passage covers. Any passage with "yes" in it covers all of "yes", so what
is handed over unasked needs more than a score.
"""

from memtool.notes.likeness import terms
from memtool.recall.results import Hit

# Words that steer a conversation, whatever it is about.
_STEERING = """ah ahead alright awesome bye carry change check cheers continue cool correct done error exit
explain failed fine finish fix go good got great hello help hey hi hmm lgtm look next nice oh ok okay perfect
proceed redo retry see show sorry sounds start stop sure thank thanks thing think thx try undo wait want work
yeah yep yes"""
_CHINESE_STEERING = (
    "好 好的 可以 继续 繼續 谢谢 謝謝 你好 没问题 对 嗯 行"  # its patterns are slow to compile
)
_READ = 10_000  # characters of a prompt
_MARGIN = 0.1  # above the least score, for a passage that has little but its meaning to go on


def subject(prompt: str) -> frozenset[str]:
    """The words that say what a prompt is about; none for "ok, go ahead"."""
    return terms(prompt[:_READ]) - terms(_STEERING) - terms("" if prompt.isascii() else _CHINESE_STEERING)


def bears_on(hit: Hit, about: frozenset[str], least: float) -> bool:
    """The note is named for the subject, shares two words with it, or scores well on a subject of several."""
    named = terms(" ".join([hit.id.rpartition("/")[2], hit.title, hit.heading, *hit.tags]))
    if about & named or (len(about) > 1 and hit.score >= least + _MARGIN):
        return True
    shared = about & terms(hit.text)
    return len(shared) > 1 or any(
        not word.isalpha() and not word.isdigit() for word in shared
    )  # an identifier
