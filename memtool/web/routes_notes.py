"""Routes for finding, reading and changing notes."""

import re
from collections.abc import Sequence
from dataclasses import replace

from starlette.responses import Response

from memtool import policy, write
from memtool.errors import ConflictError, UsageError
from memtool.notes.note import note_id
from memtool.notes.terms import STOP_WORDS
from memtool.operations.recall import RELEVANT
from memtool.recall.filters import Filters
from memtool.recall.query import read_query
from memtool.recall.results import Hit
from memtool.vault import Vault
from memtool.web import pages, reading
from memtool.web.html_tags import KNOWN
from memtool.web.routing import PAGE, Paged, Routes, enough_for, paged

route = Routes(spans=True)

_DOWNLOAD = {"Content-Disposition": "attachment"}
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
    query = pages.complete_query(vault.workspace, q)
    hits = vault.recall(query, wanted, all_projects=True, explain=True, count_use=False, **filters)
    words = [word for word in re.findall(r"\w+", query[:500].lower()) if word not in STOP_WORDS]
    corrected = read_query(query, vault.workspace.snapshot(), vault.workspace.clock()).corrections
    words += corrected.values()
    found = hits if nearest or any(map(_is_match, hits)) else ()
    page = paged(_rows(vault, found, words), offset, limit, complete=False)
    return vars(page) | {"words": words, "corrected": corrected, "has_nearest": bool(hits and not found)}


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


@route("GET", "note")
def read(vault: Vault, *, id: str) -> object:
    return pages.page(vault.workspace, id)


@route("GET", "image")
def image(vault: Vault, *, name: str, note: str = "") -> object:
    data = reading.read_attachment(vault.workspace, name, note, image=True)
    return Response(data, media_type=reading.media_type(name), headers=_DOWNLOAD)


@route("GET", "file")
def file(vault: Vault, *, name: str) -> object:
    data = reading.read_attachment(vault.workspace, name)
    return Response(data, media_type="application/octet-stream", headers=_DOWNLOAD)


@route("GET", "note/place")
def place(vault: Vault, *, id: str, at: str) -> object:
    return {"line": pages.line_of(vault.workspace, id, at)}


@route("GET", "deleted", slow=True)
def deleted(vault: Vault, *, q: str = "", scope: str = "", offset: int = 0, limit: int = PAGE) -> object:
    return paged(pages.deleted(vault.workspace, q, scope), offset, limit)


@route("POST", "preview")
def preview(vault: Vault, *, text: str, path: str = "") -> object:
    return pages.preview(vault.workspace, text, path)


@route("POST", "combine")
def combine(vault: Vault, *, path: str, base: str, mine: str, theirs: str) -> object:
    return {"content": pages.combine(path, base, mine, theirs)}


@route("POST", "notes")
def create(
    vault: Vault,
    *,
    text: str,
    title: str = "",
    type: str = "",
    tags: str = "",
    scope: str = "",
    code: str = "",
    allow_secrets: bool = False,
) -> object:
    return vault.remember(
        text, title=title, type=type, tags=tags, scope=scope, code=_places(code), allow_secrets=allow_secrets
    )


def _places(text: str) -> list[str]:
    return [place.strip() for place in re.split(r"[,\n]", text) if place.strip()]


@route("POST", "note/update")
def update(
    vault: Vault, *, id: str, content: str, expected: str, code: str = "", allow_secrets: bool = False
) -> object:
    return vault.update(
        id, content=content, expected=expected, code=_places(code), allow_secrets=allow_secrets
    )


@route("POST", "note/confirm")
def confirm(vault: Vault, *, id: str) -> object:
    return vault.confirm(id)


@route("POST", "note/archive")
def archive(vault: Vault, *, id: str) -> object:
    return vault.archive(id)


@route("POST", "note/unarchive")
def unarchive(vault: Vault, *, id: str) -> object:
    return vault.unarchive(id)


@route("POST", "note/protect")
def protect(vault: Vault, *, id: str) -> object:
    return vault.protect(id)


@route("POST", "note/unprotect")
def unprotect(vault: Vault, *, id: str) -> object:
    return vault.unprotect(id)


@route("POST", "note/delete")
def delete(vault: Vault, *, id: str, expected: str | None = None) -> object:
    if not id.strip():
        raise UsageError("name the note to delete")
    with write.lock(vault.workspace):
        if expected and vault.show(id).version != expected:
            raise ConflictError(f"{id.removeprefix('./')} has changed since it was read; it was not deleted")
        return vault.forget(id, delete=True)


@route("POST", "note/link")
def link(vault: Vault, *, id: str, target: str, key: str = "related") -> object:
    return vault.link(id, target, key)


@route("POST", "note/unlink")
def unlink(vault: Vault, *, id: str, target: str, key: str | None = None) -> object:
    return vault.unlink(id, target, key)


@route("GET", "history")
def history(vault: Vault, *, id: str, offset: int = 0, limit: int = PAGE) -> object:
    return paged(vault.history(id, limit=enough_for(offset, limit)), offset, limit, complete=False)


@route("GET", "diff")
def diff(vault: Vault, *, id: str, commit: str) -> object:
    return vault.diff(id, commit, only=True)


@route("POST", "note/restore")
def restore(vault: Vault, *, id: str, commit: str) -> object:
    return vault.restore(id, at=commit)
