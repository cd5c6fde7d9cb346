"""Making a journal entry of one turn of a conversation, without what the agent was already told."""

import re
import zlib
from collections.abc import Collection
from dataclasses import dataclass

from memtool.credentials import redact
from memtool.learning.conversations.transcripts import spoken
from memtool.learning.fence import clip, tokens

_PROMPT_TOKENS, _REPLY_TOKENS = 80, 220
_LEAST_TOKENS = 20
_SENTENCE = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])|\n")
_CODE = re.compile(r"(?ms)^[ \t]*(```|~~~).*?(?:^[ \t]*\1|\Z)")
_COMMENT = re.compile(r"(?s)<!--(?:(?!<!--).)*?-->")
_MARKUP = re.compile(r"^(?:\s*(?:[#>*+-]+|\d+\.)\s)+|^\W+$")
_SMALL_TALK = (
    r"(?i)\W*(?:(?:hi|hello|hey|there|good (?:morning|afternoon|evening|night)|thanks?|you|thx|cheers|bye"
    r"|a lot|so much|how are|你好|您好|谢谢|謝謝|再见|再見)\W*)+"
)
_PLEASANTRY = (
    r"(?i)\W*(?:hi\b|hello\b|you're welcome|(?:how|what) (?:can|would|shall|should) (?:i|you|we)\b"
    r"|let me know|feel free|happy to|is there anything|would you like|want me to)"
)
_PROVIDER_ERROR = (
    r"(?i)\W*(?:api error|error: ?\d{3}\b|you(?:'ve| have) (?:hit|reached|exceeded) your|credit balance is"
    r"|(?:claude (?:ai )?)?usage limit reached|quota exceeded|prompt is too long|request timed out)"
)


@dataclass(frozen=True)
class Entry:
    topic: str
    text: str
    sentences: tuple[int, ...]  # their fingerprints


def entry_from(prompt: str, reply: str, known: Collection[int]) -> Entry | None:
    """None for a greeting, a provider's error, or a reply that only repeats what is `known`."""
    asked, reply = short_prompt(prompt), _for_journal(reply)
    if _is_small_talk(asked) or re.match(_PROVIDER_ERROR, reply):
        return None
    said = _sentences(_CODE.sub("", reply))[:200]
    new = [
        sentence for sentence in said if not (_is_known(sentence, known) or re.match(_PLEASANTRY, sentence))
    ]
    if tokens(outcome := " ".join(new)) < _LEAST_TOKENS:
        return None
    text = f"Outcome: {clip(outcome, _REPLY_TOKENS)}"
    topic = clip(_sentences(asked)[0] if _sentences(asked) else new[0], 18).removesuffix(" …")
    return Entry(topic, f"Asked: {asked}\n\n{text}" if asked else text, tuple(map(_fingerprint, new)))


def short_prompt(prompt: str) -> str:
    return clip(" ".join(_for_journal(prompt).split()), _PROMPT_TOKENS)


def fingerprints(text: str) -> list[int]:
    """A checksum of each sentence, to recognise it when an agent repeats it."""
    return [_fingerprint(sentence) for sentence in _sentences(text.replace("&lt;", "<"))]


def _sentences(text: str) -> list[str]:
    return [found for part in _SENTENCE.split(text) if (found := _MARKUP.sub("", part).strip())]


def _fingerprint(sentence: str) -> int:
    return zlib.crc32("".join(filter(str.isalnum, sentence.casefold())).encode())


def _is_known(sentence: str, known: Collection[int]) -> bool:
    """An agent often leads into a quotation: `According to your notes: ...`."""
    return any(
        _fingerprint(part) in known for part in (sentence, *re.split("[:：,]", sentence, maxsplit=1)[1:])
    )


def _is_small_talk(prompt: str) -> bool:
    return len(prompt) < 60 and bool(re.fullmatch(_SMALL_TALK, prompt))


def _for_journal(text: str) -> str:
    return redact(_COMMENT.sub("", spoken(text)))
