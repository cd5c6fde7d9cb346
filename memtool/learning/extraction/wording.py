"""Finding what is worth remembering in a text by its wording alone, in English and Chinese."""

import re
from collections.abc import Iterator

from memtool.learning.overheard import signals
from memtool.learning.proposals import Candidate, lesson_text
from memtool.notes import likeness
from memtool.notes.blocks import find_blocks

# Type, confidence, and the wording that gives it away. The first that matches counts.
_CUES = (
    ("fact", 0.8, r"^(?:please )?(?:remember|note|keep in mind)(?: that|:)|^for the record\b|^请?记住"),
    (
        "decision",
        0.7,
        r"\b(?:we|i)(?:'ve| have)? (?:decided|agreed|chose|settled on|switched (?:to|from))\b|^decision:"
        r"|\bwe(?:'re| are|'ll| will) (?:going|go) with\b|(?:我们|我|团队)(?:已经|最终)?(?:决定|选定|约定)",
    ),
    (
        "preference",
        0.7,
        r"\b(?:i|we) (?:prefer|always|never(?! \w+ed\b| got| knew| said))\b"
        r"|^(?:please )?(?:always|never) (?!mind)"
        r"|\b(?:from now on|going forward)\b|我们?(?:更|比较)?(?:喜欢|偏好|习惯)|以后(?:都|请|不要|别)|一律",
    ),
    (
        "fact",
        0.6,
        r"^(?:we|our \w+|th(?:is|e) (?:project|repo\w*|team)) (?:uses?|deploys?|runs?|keeps?|requires?)\b"
        r"|^(?:the|our) (?:\S+ ){1,4}(?:runs on|listens on|lives? in)\b"
        r"|^(?:the|our) (?:\S+ ){1,4}(?:is|are) (?:stored|kept|hosted) (?:in|on|at)\b"
        r"|我们(?:的?项目)?(?:使用|用的是)|(?:部署|存放|运行)在",
    ),
)
_LEAD_IN = (
    r"(?i)^(?:(?:please )?(?:remember|note|keep in mind)(?: that|:)|for the record,?|请?记住[，,：:]?)\s*"
)
_PROBLEM = (
    r"\b(?:fail(?:ed|ing|s|ure)|broke|crash\w*|errors?|hung|hangs?|timed out|bug|outage)\b"
    r"|失败|报错|崩溃|故障"
)
_CAUSE = (
    r"\b(?:because|root cause|caused by|the (?:cause|problem|reason) (?:was|is)|turn(?:ed|s) out)\b|因为|原因"
)
_REMEDY = (
    r"\b(?:the (?:fix|solution|workaround)|fixed (?:it |this )?by|solved|next time|to avoid)\b|解决|修复|下次"
)
_UNSURE = r"[?？]$|^(?:if|maybe|perhaps|suppose|should|can|could|如果|也许)\b|\b(?:might|not sure|for now)\b"
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!\be\.g\.)(?<!\bi\.e\.)\s+|(?<=[。！？])")
_BULLET = r"\s*(?:[-*+]|\d+[.)])\s+(?:\[.\]\s+)?"


def find(text: str, role: str = "user") -> Iterator[Candidate]:
    """An assistant's prose gives only lessons: the rest is guesswork, or repeats what it was told."""
    sentences = [sentence for sentence in _sentences(text) if len(sentence) <= 400]
    used: set[str] = set()
    for problem, cause, remedy in _lessons(sentences):
        used |= {problem, cause, remedy}
        yield Candidate(lesson_text(problem, cause, remedy), "experience", confidence=0.6)
    for sentence in sentences if role != "assistant" else ():
        if sentence not in used and (candidate := _statement(sentence, role)):
            yield candidate


def _sentences(text: str) -> Iterator[str]:
    """Of paragraphs and list items, unwrapped. Code, headings, tables and comments are left out."""
    lines = re.sub(r"(?s)<!--.*?-->", "", text).split("\n")
    for block in find_blocks("\n".join(lines)):
        if block.level or block.code:
            continue
        prose = "\n".join(
            line for line in lines[block.start : block.end] if line.lstrip()[:1] not in ("|", ">")
        )
        for item in re.split(rf"(?m)^{_BULLET}", prose):
            line = " ".join(re.sub(r"(?<=[^\x00-\u2fff])\n(?=[^\x00-\u2fff])|\*\*", "", item).split())
            yield from filter(None, _SENTENCE_END.split(line))


def _has(pattern: str, sentence: str) -> bool:
    return bool(re.search(pattern, sentence.lower().replace("’", "'")))


def _lessons(sentences: list[str]) -> Iterator[tuple[str, str, str]]:
    """A cause, with a failure at or before it and a remedy at or after it."""
    done = -1
    for index, cause in enumerate(sentences):
        if index <= done or not _has(_CAUSE, cause) or _has(_UNSURE, cause):
            continue
        before, after = sentences[max(index - 2, done + 1) : index + 1], sentences[index : index + 4]
        problem = next((s for s in reversed(before) if _has(_PROBLEM, s)), None)
        remedy = next((s for s in after if _has(_REMEDY, s)), None)
        if problem and remedy:
            done = index + after.index(remedy)
            yield problem, cause, remedy


def _statement(sentence: str, role: str) -> Candidate | None:
    if _has(_UNSURE, sentence):
        return None
    found = next(((type, sure) for type, sure, cue in _CUES if _has(cue, sentence)), None)
    if role == "user" and signals.is_correction(sentence):
        sentence = signals.instruction(sentence)
        if _has(r"^(?:use|we |don't|do not|never|always|stop|别|不要|应该|用)", sentence):
            found = found or ("preference", 0.6)
    text = re.sub(_LEAD_IN, "", sentence)
    if text != sentence and re.match(r"(?:the|our|we|this|an?|my) ", text):
        text = text[0].upper() + text[1:]
    # What starts with a pronoun means nothing once it is taken out of its place.
    if not found or len(likeness.terms(text)) < 2 or _has(r"^(?:it|that|they|this is)\b", text):
        return None
    return Candidate(text, found[0], confidence=found[1])
