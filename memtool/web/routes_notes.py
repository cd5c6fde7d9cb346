"""Routes for reading and changing notes."""

import re

from starlette.responses import Response

from memtool import write
from memtool.errors import ConflictError, UsageError
from memtool.vault import Vault
from memtool.web import pages, reading
from memtool.web.routing import PAGE, Routes, enough_for, paged

route = Routes(spans=True)

_DOWNLOAD = {"Content-Disposition": "attachment"}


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


@route("POST", "preview", reads=True)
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
