"""Telling a correction or a standing instruction from an ordinary prompt, in English and Chinese.

A signal word alone proves little ("what's wrong with this test?"), so each pattern also asks where the
word stands and whom it is about. A false alarm costs a person's attention, and a miss costs little
where the agent saves lessons itself.
`benchmarks/corrections.py` measures these patterns; after changing them, measure on new prompts.
"""

import re
from collections.abc import Sequence

from memtool.learning.overheard import typed

_LONGEST = 400  # characters of a prompt that are kept, in whole sentences
_QUOTED = re.compile(r'```.*?(?:```|\Z)|^\s*>[^\n]*|`[^`\n]*`|"[^"\n]*"|“[^”\n]*”|「[^」\n]*」', re.S | re.M)
_SENTENCE = re.compile(r"(?:[^\n.!?。！？;；]|\.(?=\w))+[.!?。！？]*")
_FILLER = re.compile(
    r"(?:(?:ugh+|argh+|hm+|uh+|um+|oh|hey|ok(?:ay)?|wait|hold on|hang on|sorry|actually|please|pls|and|but"
    r"|also|dude|man|come on|seriously|yeah|whoa|so|well)\b"
    r"\W*|[\s,，—-]+|哎呀?|唉|喂|等等|等一下|嗯|请|麻烦|拜托)*"
)


def _any(*patterns: str) -> str:
    return f"(?:{'|'.join(patterns)})"


_DID = "(?:just |still |also |completely |accidentally )?" + _any(
    "forgot|missed|broke|ignored|misunderstood|misread|overwrote|skipped|messed|screwed|left out",
    "hallucinated|invented|made (?:that |this |it )?up",
    r"(?:removed|deleted|dropped) (?:my|the)|said (?:it|they|that|the)\b",
    r"didn'?t (?!have to|need to)|did not|never (?:ran|\w+[^e]ed)\b|keep \w+ing",
    r"shouldn'?t have|should (?:not )?have \w+(?:ed|en|t)\b|were(?:n'?t| not)? supposed",
    r"got (?:it|that|this|the \w+) (?:wrong|backwards)",
)
_FAULTY = "(?:(?:still|just|all|also|completely|totally|plain|simply) )?" + _any(
    "wrong|incorrect|backwards|false",
    "the (?:wrong (?!time|week|day|moment)|opposite|deprecated)",
    r"not (?:quite |at all )?(?:right|correct|true|it\b|what|how|where|the \w+|our)",
)
_HABIT = _any(  # of an agent: "stop polling" is about the program
    "add|us|chang|(?:re)?writ|mak|creat|touch|do|try|putt|edit|committ|push|renam|(?:re)?formatt|refactor",
    "apologi[sz]|ask|guess|explain|say|repeat|suggest|summari[sz]|invent|assum|wrapp|leav|delet|remov|tell|be",
    "print|runn|call|mock|hard-?cod|duplicat|copy|skipp|ignor",
)
_ORDER = _any(
    "use|don'?t|do not|never|always|put|keep|stop|run|call|make|revert|undo|not(?! really| that i)",
    "we|that|this|those|the|it(?:'?s| is| has to| needs)|i (?:said|meant|asked|want)",
    r"\w+ (?:\w+ )?(?:should|must|goes|belongs?)",
)

# In any sentence, even a question.
_ANYWHERE = _any(
    r"\bi(?:'ve| have)? (?:already |just |clearly |explicitly )?(?:told you|asked you (?:not )?to)",
    r"\bhow many times (?:do|have|must) i\b|\bdidn'?t i (?:say|tell|ask)|\bwho (?:told|asked) you",
    r"\bnot what i (?:asked|meant|wanted|said|want|need)|\bi (?:didn'?t|did not|never) (?:ask|say|tell you)",
    r"\bwhy (?:did|do|are|would) you (?:still|keep|delete|remove|touch|ignore|overwrite)",
    r"\bfor the (?:\w+th|third|second|last) time\W*[,:]",
    r"\bwhy (?:did|do|are|would|didn'?t|aren'?t) you\b",
    r"\bwhy (?:did|do|should) i have to|\b(?:don|didn)'?t you read",
    r"\bshouldn'?t (?:we|you|it|that|this)\b|\bwhy (?:do we have|are we)\b",
    r"\bwe shouldn'?t\b|\blike we do\b|\bhallucinat|\byou know (?:that|better)\W*$|\bsame mistake",
    "我(?:不是|都|已经|刚才|之前|早就?)+(?:跟你|和你)?(?:说过|说了|讲过|告诉过?你)",
    "我说过|跟你说过|说了?多少[遍次]",
    "谁让你|我没有?(?:让|叫|要)你|不是我(?:想?要|说)的|你怎么[又还]|你为什么[又还]",
)
# In any sentence that is not a question.
_STATED = _any(
    rf"(?:^|[,—-] ?|\b(?:but|and) )you {_DID}",
    rf"(?:^|[,—-] ?|\b(?:but|and) )you(?:'re| are) (?:{_FAULTY}|mistaken|not supposed|over(?:compl|engin))",
    rf"(?:^|, )(?:that(?:'?s| is| was)|this is|those are|these are) {_FAULTY}",
    r"^(?:that|this) (?:isn'?t (?:right|correct|true|what|how|the)|(?:\w+ ){1,2}doesn'?t (?:even )?exist)",
    r"(?:^|\bbut )you (?!can|could|may|will|might|should)(?:\w+ ){1,7}(?:the wrong|again\b)",
    r"^you(?:'re| are) (?:still \w+ing|\w+ing (?:\w+ ){0,2}the wrong)",
    r"\b(?:that|this|it)(?:'?s| is) (?:not (?:right|correct|true|needed|necessary)"
    r"|wrong|overkill|unnecessary)",
    r"\b(?:was|were|is|are|'s)(?:n'?t| not)? supposed to\b",
    r"^(?:that |this |it |still )*didn'?t (?:work|fix|help)",
    r"(?:^|\b(?:we|i|it|you) )(?:really |just )?(?:don|doesn|do no|does no)'?t (?:want|need|like) "
    r"(?!to know)",
    r"\b(?:should|must)(?:n'?t| not) (?!matter|take|be (?:too|a|that|hard))|\bshould be [^,]{1,60}, not\b",
    r"^(?:just )?(?:use|keep|put|call|name) .{1,80}(?:, not|\binstead|\brather than)\b",
    r"^(?:let'?s not|don'?t|do not) (?!worry|forget|know|think|see|have|understand|get|mind|care|bother)\w+"
    r"(?!.*\b(?:yet|for now|anything|any (?:code|changes))\b)",
    r"^(?!try|run|do|once|thanks|check|let|hi|hello|start|look|test|read)\S+(?: \S+)? again!",
    r"^(?:i (?:really )?don'?t think (?:we|you|that|this|it)|i thought (?:we|i) |i'?d rather"
    r"|no need (?:to|for))\b",
    r"^(?:you|we|it|this|that|they|these|those) (?:should|needs? to|ha(?:s|ve) to) "
    r".*\b(?:not|instead|only)\b",
    r"^you (?:should (?:have|be|use|only)|need to use|can'?t just|are not|aren'?t|haven'?t|were told)\b",
    r"\b(?:is|are|'s|'re) (?:way |far |much )?too (?:verbose|wordy|complicated|complex|long|much|clever)\b",
    r"^(?:revert|undo|get rid of|take out) (?:th(?:at|is|ose|ese)|your|what)"
    r"(?!.*\b(?:commit|migration|release)\b)",
    r"^(?:we (?:use|only|already have|don'?t|do not|no longer)|(?:only|just) use|avoid|instead,?) ",
    r"\bi mean(?:t)? (?!to\b).*\bnot\b",
    r"\b(?:but|,) (?:please )?(?:don'?t|do not) (?!worry|know|have|see|think|.*\byet\b)",
    r"^your (?:\w+ ){1,3}(?:is (?:wrong|incorrect)|broke)",
    r"(?:^|, )i (?:said (?!i\b|we'(?:d|ll))|meant (?!to )|asked for )",
    rf"^(?:stop|quit) {_HABIT}ing\b(?!.*\b(?:when|if|once|after|until)\b)",
    "^not like th(?:is|at)|^(?:put|change) (?:it|that|them) back|^again with",
    r"^(?:don'?t|do not|never) (?:do th(?:at|is)|.*\b(?:again|next time|like that)\b)",
    r"^(?:undo|revert|redo) (?:that|this|it|what you|your)\b(?! (?:commit|migration|release))",
    r"(?:^|[，,])你(?:又|还是|刚才|完全)*(?:\w{1,2}错|错了|漏|忘|没有?(?:按|理解|听|改|加|跑)|误解|不应?该)",
    r"你又(?:用|把|改|删|加|写|忘|漏|没|在|给)|你把\w{1,12}(?:删|改坏|弄丢|弄坏|覆盖)\w?了|你编的",
    r"^你\w{1,12}(?:有问题|不对|是错的)|^(?:理解|搞|弄|改|写)(?:错|反)|^撤[回销]你?刚才",
    "我(?:说|要|指)的是|我是说(?!真)|不是让你|不是这样|不是这个意思|别这样|不要这样",
    r"^(?:别|不要)[再老总]|(?:^|[，,])\s*重做(?:[，,。！!]|一|$)",
)
# Only at the start of the prompt, where it answers what the agent has just done.
_FIRST = _any(
    rf"(?:no+|nope|nah)(?:[ ,]+no+)*(?:\s*[,.!:—–-]+\s*{_ORDER}\b| (?:use|don'?t|not|i said|that'?s)\b)",
    r"(?:no+|nope|nah)(?: man| dude)?\s*[,.!:—–-]+\s*(?!not (?:really|that i))\w+\W+\w+\W+\w",
    r"no+ (?:revert|undo|put|keep|stop|just|i|we|you|it|the|that|this|do|go|run|remove|leave|make)\b",
    r"(?:still )?(?:wrong|incorrect)(?: \w+){0,2}\s*(?:[,.!:—–-]|$)",
    r"not (?:quite|there|that \w+|this \w+|the \w+(?: \w+)?)\s*[,.—–-]+\s*(?:use|the other|it|i meant|put)",
    r"(?:use|we use|(?:it |that )?should be) [^,?]{1,50}(?:,| -| —)? not (?!only|sure|fussed|that |a big)\S",
    r"it(?:'?s| is) [^,.?]{1,40}, not \S+(?: \S+)?(?<![.!])[.!]*$",
    r"(?:don'?t|do not|never) (?!worry|forget)[^?]{1,60}[,.;—-] ?(?:we )?use\b",
    "we (?:don'?t|do not|never) (?:use|do|commit)|we(?:'re| are) not using [^,.?]+, (?:it|we)",
    r"(?:way |far )?too (?:verbose|wordy|complicated|clever|many comments)\b|太啰嗦",
    "(?:还是)?(?:(?:不对)+(?![称齐外等])|错了|错[，,！!]|不正确)",
    r"(?:这样|这个|这里|这么\w|那样|这)[写做改]?是?(?:不对|不行|错(?![误别]))",
    "不是?[，,](?!不|谢|没|就这|先|我(?!们|要|说)|还|暂时)",
    r"不是[^，,。？?]{1,20}[，,]\s*(?:而?是|应该|要用)|应该[是用][^？?]{1,30}不是",
    r"(?:这里)?(?:别|不要|不能)用[^？?]{1,30}[，,]\s*\w{0,4}用",
    r"(?:我们\w{0,4}|要)?用[^，,。？?]{1,20}[，,]\s*(?:不是|不要用|别用)",
)
# An instruction that is meant to outlast the task, in any sentence that is not a question.
_STANDING = _any(
    r"\bfrom (?:now|here) on\b|\b(?:going|moving) forward\b|^in (?:the )?future\b|^next time\b",
    r"^as a rule\b",
    r"(?:^|[,:—-] ?|\b(?:we|you|should|must|please|to) )(?:always|never) (?!mind|seen|heard|thought|been|had"
    r"|got|\w+[^e]ed\b)\S",
    r"^(?:remember(?: that| to|[,:])|keep in mind|for future reference)|\b(?:i|we)(?:'d| would)? prefer\b",
    r"\b(?:our|the) (?:convention|policy|house style) (?:here )?is\b",
    r"^in this (?:repo|project|codebase)\W+we\b",
    r"^(?:whenever|every time|any ?time) you\b|\bdon'?t ever\b",
    "^(?:以后|今后|从现在起|从现在开始|记住)|一律|永远不要",
)
# A sentence that only declines, agrees, supposes or owns up.
_HARMLESS = _any(
    r"^(?:no+|nope|nah)\W+(?:\w+\W+){0,3}?(?:thanks?|thank you|fine|ok(?:ay)?|good|great|all|enough|perfect"
    r"|works|right(?<!not right)|worry|bother|need|yet|now|later|done)\b(?!.*\b(?:not|i asked|i said)\b)",
    r"^(?:if|when|unless|suppose|in case)\b|\bmy (?:bad|mistake|fault)\b|\bi was wrong\b",
    r"^(?:如果|假如|要是|万一|是我)|我(?:自己|刚才|之前)?(?:\w|理解)错了",
)
_QUESTION = r"[?？吗呢]\W*$|是不是|(?<!不)对不对|有没有|^(?:what|why|how|is|are|can|could|does)\b"

# Compiling all of the above takes milliseconds in each new process: only prompts with one of these pay.
_HINT = re.compile(
    r"\b(?:no+|not|nope|nah|never|you|your|youre|wrong|incorrect|backwards|false|opposite|deprecated"
    r"|said|meant|asked|stop|quit|back|again|undo|revert|redo|too|times?|dont|didnt|isnt|doesnt|always|from"
    r"|forward|future|rule|remember|mind|prefer|convention|policy|style|we|instead|rather|supposed|why"
    r"|think|thought|avoid|only|rid|out|mean|just"
    r"|hallucinat\w+|mistakes?|overkill|unnecessary)\b|n't|[不别错你说的反重撤太后记律现]"
)


def lesson(prompt: str, signals: Sequence[str] = (), ignored: Sequence[str] = ()) -> str:
    """The user's own sentences that correct the agent or instruct it for good; empty if there are none.

    `signals` are further phrases that mark a correction, and `ignored` ones that rule it out.
    """
    if not (signals or _HINT.search(_masked(prompt[:20_000]))):
        return ""
    said = typed.sentences(typed.own_words(prompt))
    opening = _masked(" ".join(said))
    if opening.startswith("/") or any(_has_phrase(opening, phrase) for phrase in ignored):
        return ""
    is_marked = any(_has_phrase(opening, phrase) for phrase in signals)
    if not is_marked and re.search(_HARMLESS, _without_filler(opening)[: len("".join(said[:1])) + 25]):
        said, opening = said[1:], ""
    for at, sentence in enumerate(map(_masked, said)):
        if any(_has_phrase(sentence, phrase) for phrase in signals) or _matches(
            sentence, "" if at else opening
        ):
            return _excerpt(said, at)
    return ""


def is_correction(sentence: str) -> bool:
    return bool(lesson(sentence)) and not is_standing(sentence)


def is_standing(text: str) -> bool:
    """Whether it says outright that it is meant to last."""
    return any(re.search(_STANDING, _without_filler(part)) for part in _SENTENCE.findall(_masked(text)))


def _masked(text: str) -> str:
    return _QUOTED.sub("_", text).lower().replace("’", "'").strip()


def _matches(sentence: str, opening: str) -> bool:
    """`opening` is all of the prompt, if this is its first sentence."""
    parts = [_without_filler(part) for part in _SENTENCE.findall(sentence)]
    if parts and re.match(_FIRST, _without_filler(opening)) and not re.search(_QUESTION, parts[0]):
        return True
    return any(
        re.search(_ANYWHERE, part)
        or (re.search(f"{_STATED}|{_STANDING}", part) and not re.search(_QUESTION, part))
        for part in parts
        if not re.search(_HARMLESS, part)
    )


def _excerpt(said: list[str], at: int) -> str:
    """One sentence, with as many of those after it as fit, and of those before it unless it stands alone."""
    start, end = at, at + 1
    stands_alone = is_standing(said[at]) and len(said[at]) > 25
    while end < len(said) and not stands_alone and len(" ".join(said[start : end + 1])) <= _LONGEST:
        end += 1
    while start and not stands_alone and len(" ".join(said[start - 1 : end])) <= _LONGEST:
        start -= 1
    return " ".join(said[start:end])


def _without_filler(text: str) -> str:
    return _FILLER.sub("", text, count=1).strip()


def _has_phrase(text: str, phrase: str) -> bool:
    phrase = phrase.lower().replace("’", "'")
    return phrase in text and bool(re.search(rf"(?<![a-z0-9]){re.escape(phrase)}(?![a-z0-9])", text))


_REPROACH = (
    r"(?i)(?:(?:no+|nope|nah|ugh+|wait|again|stop|wrong|incorrect|actually|not like th(?:is|at)"
    r"|(?:that[’']?s|that is|this is) (?:wrong|incorrect|not right|not what i \w+(?: for)?))\s*(?:[,.!:—–]+"
    r"|- |$)\s*|no (?=revert|undo|use|don)"
    r"|(?:from now on|going forward)[\s,:]+"
    r"|(?:as |like )?i(?:[’']ve| have)? (?:already |just )?(?:told you|said)(?: before"
    r"| already)?(?: to\b)?[\s,:]+"
    r"|(?:不对|错了|不是这样的?|不是?|我说过了?|我都说了|重做)(?:[，,。！!：:]+|$)\s*)*"
)


def instruction(correction: str) -> str:
    """A correction without the reproach that opens it: "No, use pnpm" gives "Use pnpm". May be empty."""
    rest = re.sub(_REPROACH, "", correction.strip(), count=1)
    rest = re.sub(r"(?i)^not to\b", "do not", rest)
    # Only a plain word takes a capital: the name of a command must stay as it is typed.
    plain = re.match(
        r"(?:use|do|don|never|always|stop|put|keep|run|revert|we|you|the|it|this|that|please)\b", rest
    )
    return rest[0].upper() + rest[1:] if plain else rest


def gist(correction: str) -> str:
    """For comparing: a complaint becomes a denial, so "why did you use npm" is "not use npm"."""
    text = re.sub(
        r"(?i)\bwhy (?:did|do|are|would) you(?: still| keep)?\b|\bstop(?= \w+ing)",
        "not",
        instruction(correction),
    )
    return re.sub(r"(?i)^(?:you )?((?:(?!\b(?:not|never|don't|forgot)\b).){1,60}?) again\b", r"not \1", text)


def without_no(prompt: str) -> str:
    return re.sub(r"(?i)^(?:no+|nope|nah|不是?)\s*[,.!:—–，。！-]+\s*", "", prompt)
