"""`update`: changing the text or the keys of one note."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from memtool import policy, write
from memtool.errors import ConflictError, UsageError
from memtool.learning import promoted
from memtool.notes import header, lifecycle, parse, values
from memtool.notes.edits import edit, transform
from memtool.notes.note import strings
from memtool.notes.parse import parse_file, parse_note
from memtool.operations import lookup
from memtool.text import plain
from memtool.workspace import Workspace
from memtool.write import Change

if TYPE_CHECKING:
    pass


_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")


@dataclass(frozen=True)
class Revision:
    text: str | None = None  # a new body
    append: str | None = None
    assign: Mapping[str, object] | None = None
    unset: Sequence[str] = ()
    content: str | None = None  # a new file, frontmatter and all


@dataclass(frozen=True)
class Updated:
    id: str
    path: str
    changed: bool
    lifecycle: str
    version: str
    commit: str | None


def update_updating(
    ws: Workspace, name: str, revision: Revision, *, expected: str | None = None, allow_secrets: bool = False
) -> Updated:
    _check(revision)
    path = lookup.locate(ws, name)
    with write.lock(ws):
        before = lookup.read(ws, path)
        if expected is not None and expected != lookup.version_of(before):
            raise ConflictError(f"{path} has changed since it was read; nothing was changed")
        after = lifecycle.settled(path, before, revised(ws, path, before, revision))
        after = policy.as_saved(ws, path, before, after)
        receipt = write.save(
            ws,
            [Change(path, before, after)],
            operation="update",
            message=f"Update {path[:-3]}",
            allow_secrets=allow_secrets,
        )
    promoted.mention(ws, [Change(path, before, after)])
    parsed, problems = parse_file(path, after)
    for problem in problems if revision.content is not None else ():
        ws.reporter.notice(str(problem))
    state = parsed[0].note.lifecycle if parsed else "active"
    return Updated(path[:-3], path, after != before, state, lookup.version_of(after), receipt.commit)


def _check(revision: Revision) -> None:
    texts = [text for text in (revision.text, revision.append) if text is not None]
    if revision.content is None and not (texts or revision.assign or revision.unset):
        raise UsageError("nothing to change: give a new text, a text to append, or a key to set or unset")
    if revision.content is not None and texts:
        raise UsageError("give either the whole content or a text, not both")
    if not all(text.strip() for text in texts):
        raise UsageError("the text is empty; to retire a note, use `memtool forget`")
    if both := {key.lower() for key in revision.assign or ()} & {key.lower() for key in revision.unset}:
        raise UsageError(f"{min(both)} cannot be both set and unset")


def revised(ws: Workspace, path: str, data: bytes, revision: Revision) -> bytes:
    """A file after a revision. A new text also renews `updated`, in a note that keeps dates."""
    assign = values.checked(revision.assign or {}, ws.clock())
    if (content := revision.content) is not None:
        data = transform(data, path, lambda text: _in_the_manner_of(text, content))
    old = parse_note(path, data)
    body = None if revision.text is None else _new_body(old.body, revision.text)
    if body is not None and body.strip() == old.body.strip():
        body = None
    automatic: dict[str, object] = {}
    if body is not None and old.note.text("title") == parse.title_from(old.body):
        automatic |= parse.derived(parse.title_from(body))  # it was the old text's first sentence
    if (body is not None or revision.append) and {"created", "updated"} & old.note.fields.keys():
        automatic["updated"] = ws.clock()
    return edit(
        data, path, body=body, append=revision.append, assign=automatic | assign, unset=revision.unset
    )


def _new_body(old: str, text: str) -> str:
    """The heading that opens a note is its title, so it stays unless the new text brings one."""
    text = plain(text).removeprefix("\ufeff").strip("\n")
    if header.split(text + "\n").header.strip():
        raise UsageError("the new text has frontmatter; set keys with --set, or use `memtool edit`")
    heading = re.match(r"\n*# .*", old)
    return f"{heading[0]}\n\n{text}" if heading and not text.startswith("# ") else text


def _in_the_manner_of(original: str, content: str) -> str:
    """`content` with the line endings of `original`; a line that it keeps has its old bytes."""
    spellings: dict[str, list[str]] = {}
    for line in reversed(_LINE.findall(original)):
        spellings.setdefault(plain(line), []).append(line)
    end = header.newline(original)
    return "".join(
        spellings[line].pop() if spellings.get(line) else line.replace("\n", end)
        for line in _LINE.findall(plain(content).removeprefix("\ufeff"))
    )


def update(
    ws: Workspace,
    id: str,
    text: str | None = None,
    *,
    append: str | None = None,
    set: Mapping[str, object] | None = None,
    unset: str | Sequence[str] | None = None,
    content: str | None = None,
    expected: str | None = None,
    allow_secrets: bool = False,
) -> "Updated":
    """Replace the body with `text`, add to it, change keys, or replace the whole file with `content`.

    With `expected`, a `version` from `show`, it raises ConflictError if the file has changed since.
    """

    revision = Revision(text, append, set, strings(unset), content)
    return update_updating(ws, id, revision, expected=expected, allow_secrets=allow_secrets)
