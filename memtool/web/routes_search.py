"""The route that lists and searches notes, as the search box types."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from memtool import policy
from memtool.notes import terms
from memtool.notes.note import note_id
from memtool.operations.recall import RELEVANT
from memtool.recall.filters import Filters
from memtool.recall.keywords import look_up
from memtool.recall.results import Hit
from memtool.vault import Vault
from memtool.web.html_tags import KNOWN
from memtool.web.routing import PAGE, Paged, Routes, enough_for, paged
from memtool.workspace import Workspace

route = Routes(spans=True)

_LAST_WORD = re.compile(r"(?<!\S)[^\W\d_]{2,30}\Z")
_EXCERPT = 240  # characters
_EMPHASIS = re.compile(r"(?<![\w*])([*_])([^\s*_][^*_\n]{0,200})\1(?![\w*])")
_MARKUP = re.compile(
    r"(?m)^(?:#+ .*|```.*|[ >]*(?:\[![\w-]+\][+-]?|[-*] (?:\[.\] )?)?)|\]\([^()\s]*\)"
    r"|!?\[\[(?:[^\[\]|]*\|)?|\]\]|!?\[(?=[^\[\]]*\]\()|\*\*|==|~~|`|%%[^%]*%%|\[\^[^\]]*\]:?|(?<!\S)\^[\w-]+$"
    rf"|</?(?:{'|'.join(sorted(KNOWN))})\b[^<>]*>|^[ |:-]+$"
)


@route("GET", "notes")
def find(
    vault: Vault,
    *,
    q: str = "",
    type: str | None = None,
    tags: str | None = None,
    scope: str | None = None,
    since: str | None = None,
    until: str | None = None,
    include: str | None = None,
    sort: str = "updated",
    nearest: bool = False,
    offset: int = 0,
    limit: int = PAGE,
) -> object:
    filters: Filters = {
        "type": type,
        "tags": tags,
        "scope": scope,
        "since": since,
        "until": until,
        "include": include,
    }
    wanted = enough_for(offset, limit)
    if not q.strip():
        listed = vault.list(limit, offset=offset, sort=sort, **filters)
        following = offset + limit if listed.total >= wanted else None
        return Paged(_rows(vault, listed, []), offset, limit, listed.total, following)
    query = _completed(vault.workspace, q)
    hits = vault.recall(query, wanted, all_projects=True, explain=True, count_use=False, **filters)
    words = [word for word in re.findall(r"\w+", query[:500].lower()) if word not in terms.STOP_WORDS]
    words += hits.corrections.values()
    found = hits if nearest or any(map(_is_match, hits)) else ()
    page = paged(_rows(vault, found, words), offset, limit, complete=False)
    return vars(page) | {
        "words": words,
        "corrected": hits.corrections,
        "has_nearest": bool(hits and not found),
    }


def _completed(ws: Workspace, text: str) -> str:
    """The text with its last word finished from titles and tags, if no note has that word as it stands."""
    if not (last := _LAST_WORD.search(text)):
        return text
    snapshot, start = ws.snapshot(), last[0].lower()
    if len(look_up(snapshot.columns, terms.term(terms.unaccent(start))).passages):
        return text
    names = "\n".join(name for note in snapshot.notes() for name in (note.title, *note.tags))
    endings = Counter(re.findall(rf"\b{re.escape(start)}([^\W\d_]+)", names.lower()))
    return text + endings.most_common(1)[0][0] if endings else text


def _is_match(hit: Hit) -> bool:
    """By meaning, some note is nearest to any string of letters. That alone is no match."""
    return hit.score >= RELEVANT or (hit.signals or {}).get("keywords", 0) > 0


def _rows(vault: Vault, hits: Sequence[Hit], words: list[str]) -> list[object]:
    snapshot = vault.workspace.snapshot()
    private = policy.private_paths(vault.workspace, [hit.path for hit in hits])
    private |= {hit.path for hit in hits if (note := snapshot.get(note_id(hit.path))) and note.private}
    return [vars(_brief(hit, words)) | {"private": hit.path in private} for hit in hits]


def _brief(hit: Hit, words: list[str]) -> Hit:
    """The hit with a few plain lines of its passage, from just before the first of `words` in it."""
    text = " ".join(_EMPHASIS.sub(r"\2", _MARKUP.sub("", hit.text)).split())
    places = (text.lower().find(word) for word in words)
    first = min((place for place in places if place >= 0), default=0)
    start = text.rfind(" ", 0, first - 20) + 1 if first > 60 else 0
    return replace(hit, text=("…" if start else "") + text[start : start + _EXCERPT])
