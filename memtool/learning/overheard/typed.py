"""The sentences that the user typed, as against those that they pasted, and whether a quote is among them.

Where it is in doubt whether text was pasted, or whether a sentence has ended, it was and it has not.
"""

import os
import re
from contextlib import suppress

from memtool import files
from memtool.errors import MemtoolError
from memtool.recall.checkouts import find_checkout
from memtool.recall.projects import project_scope
from memtool.text import short_hash
from memtool.workspace import Workspace

_LATELY = 12 * 3600  # seconds
_MOST_PROMPTS = 200
_LONGEST = 1500  # characters; of a longer prompt, all but the first paragraph is taken to be pasted
_BLOCK = r"(?ms)^[ \t]*(`{3,}|~{3,}).*?(?:^[ \t]*\1|\Z)|```.*?(?:```|\Z)|^(?: {0,3}>| {4}|\t)[^\n]*"
_TAGGED = r"(?s)<([\w-]*paste[\w-]*)\b.*?(?:</\1[^>]*>|\Z)|<([\w-]+)(?:\s[^<>]*)?>.*?</\2>"
_INTRODUCTION = (  # whatever follows one of these is pasted
    r"(?im)[:：][ \t]*$|^[ \t]*(?:-{3,}|={3,}|\"{3}|#+ )"
    r"|\b(?:says?|(?<!\bi )said|wrote|writes|reads|states|this|following|below|output|message)\s*[:：]"
    r"|\b(?:here(?:['’]s| is| are)|pasted?|below|following|summari[sz]e|translate|proofread"
    r"|(?:this|that|their) (?:e-?mail|issue|ticket|readme|page|post|article|text|comment|review|message"
    r"|log))\b[^\n]*?(?:[:：]|$)"
)
_SPAN = r"`[^`\n]*`|\"[^\"]*(?:\"|\Z)|“[^”]*(?:”|\Z)|「[^」]*」|«[^»]*»|(?<!\w)['‘]\w.*?['’](?!\w)|\([^()]*\)"
_END = r"(?<!\.)(?<!\be\.g)(?<!\bi\.e)(?<!\bvs)(?<!\betc)(?<!^\d)\.(?=\s)|[!?]+(?=\s)|[。！？]+|\n[ \t]*\n"


def own_words(prompt: str) -> str:
    """A prompt without code blocks, quotations on lines of their own, and what it introduces as pasted."""
    text = re.sub(
        _BLOCK, "\n", re.sub(_TAGGED, "\n\n", prompt[:20_000]) if "<" in prompt else prompt[:20_000]
    )
    if len(text) > _LONGEST:
        text = first if len(first := re.split(r"\n\s*\n", text.strip())[0]) <= _LONGEST else ""
    found = re.search(_INTRODUCTION, text)
    return (text[: found.end()] if found else text).strip()


def sentences(text: str) -> list[str]:
    """No sentence ends inside quotation marks, at an ellipsis or at a single line break."""
    masked = re.sub(_SPAN, lambda span: "_" * len(span[0]), text)
    ends = [end.end() for end in re.finditer(_END, masked, re.MULTILINE)]
    parts = (text[start:end] for start, end in zip([0, *ends], [*ends, len(text)], strict=True))
    return [" ".join(part.split()) for part in parts if part.strip()]


def place(ws: Workspace) -> str:
    """A name for the repository, or else the folder, that is worked in. No choice of scope changes it."""
    where = os.path.realpath(ws.cwd) if ws.cwd else ""
    with suppress(OSError, MemtoolError):
        if project_scope(ws) and (checkout := find_checkout(where)):
            where = checkout.chosen or checkout.remote or checkout.git
    return short_hash(where)


def record(ws: Workspace, prompt: str) -> None:
    """Keep a hash of each of the prompt's own sentences, so that a quote of them can be checked."""
    if marks := _marks(own_words(prompt)):
        with files.locked(ws.state / "typed.lock", 1.0):
            latest = [*_recent(ws)[1 - _MOST_PROMPTS :], (ws.clock().timestamp(), place(ws), marks)]
            files.write_json(ws.state / "typed.json", latest)


def was_typed(ws: Workspace, quote: str) -> bool:
    """Whether a quote is whole sentences that the user lately typed here, one after the other."""
    wanted, here = _marks(quote), place(ws)
    is_only_quotation = not re.search(r"\w", re.sub(_SPAN, "", quote))
    return not is_only_quotation and any(where == here and wanted in marks for _, where, marks in _recent(ws))


def _recent(ws: Workspace) -> list[tuple[float, str, str]]:
    kept = files.read_json(ws.state / "typed.json", lambda rows: [(float(a), b, str(c)) for a, b, c in rows])
    return [row for row in kept or [] if row[0] > ws.clock().timestamp() - _LATELY]


def _marks(text: str) -> str:
    """A capital at the start, a full stop and the shape of an apostrophe do not change a sentence."""
    said = (each.replace("’", "'").rstrip("!。！").removesuffix(".") for each in sentences(text))
    return "".join(f"[{short_hash(each[:1].lower() + each[1:])}]" for each in said)
