"""`update`: changing the text or the keys of one note."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from io import StringIO

from memtool import policy, teams, write
from memtool.errors import ConflictError, UsageError
from memtool.learning.rules import agents_md
from memtool.notes import header, lifecycle, titles, values
from memtool.notes.edits import edit, transform
from memtool.notes.note import note_id, strings
from memtool.notes.parse import parse_file, parse_note
from memtool.operations import lookup, team_proposals
from memtool.operations.tying import tied
from memtool.recall import vectors
from memtool.text import plain, read_text
from memtool.workspace import Workspace
from memtool.write import Change


@dataclass(frozen=True)
class Updated:
    id: str
    path: str
    changed: bool
    lifecycle: str
    version: str
    commit: str | None


def update(
    ws: Workspace,
    id: str,
    text: str | None = None,
    *,
    append: str | None = None,
    set: Mapping[str, object] | None = None,
    unset: str | Sequence[str] | None = None,
    content: str | None = None,
    code: str | Sequence[str] | None = None,
    expected: str | None = None,
    allow_secrets: bool = False,
) -> Updated:
    """Replace the body with `text`, add to it, change keys, or replace the whole file with `content`.

    With `expected`, a `version` from `show`, it raises ConflictError if the file has changed since.
    `code` adds ties, as in `remember`; they replace those that they overlap or repair.
    """
    unset = strings(unset)
    texts = [each for each in (text, append) if each is not None]
    if content is None and not (texts or set or unset or code):
        raise UsageError("nothing to change: give a new text, a text to append, or a key to set or unset")
    if content is not None and texts:
        raise UsageError("give either the whole content or a text, not both")
    if not all(each.strip() for each in texts):
        raise UsageError("the text is empty; to retire a note, use `memtool forget`")
    if both := {key.lower() for key in set or ()} & {key.lower() for key in unset}:
        raise UsageError(f"{min(both)} cannot be both set and unset")
    path = lookup.locate(ws, id)
    with write.lock(ws):
        before = lookup.read(ws, path)
        if expected is not None and expected != lookup.version_of(before):
            raise ConflictError(f"{path} has changed since it was read; nothing was changed")
        after = before
        if content is not None:
            after = transform(before, path, lambda old: _with_line_endings(content, old))
        after = revised(ws, path, after, text=text, append=append, assign=set, unset=unset)
        if team := teams.split(ws.settings.teams, path)[0]:  # a person's change is run in that vault
            team_proposals.propose(
                ws, team_proposals.Proposal(team.name, path, read_text(before), read_text(after))
            )
            ws.reporter.notice(f"{note_id(path)} is the team's, so the change waits in `memtool review`")
            return Updated(note_id(path), path, False, "pending", lookup.version_of(before), None)
        if code or "code" not in unset:
            after = tied(ws, path, before, after, code)
        after = lifecycle.without_stale_approval(path, before, _back_to_review(path, before, after))
        after = policy.as_saved(ws, path, before, after)
        receipt = write.save(
            ws,
            [Change(path, before, after)],
            operation="update",
            message=f"Update {note_id(path)}",
            allow_secrets=allow_secrets,
        )
    agents_md.warn_of_stale_copies(ws, [Change(path, before, after)])
    vectors.fill_few(ws)
    parsed, problems = parse_file(path, after)
    if content is not None:
        for problem in problems:
            ws.reporter.notice(str(problem))
    state = parsed[0].note.lifecycle if parsed else "active"
    return Updated(note_id(path), path, after != before, state, lookup.version_of(after), receipt.commit)


def revised(
    ws: Workspace,
    path: str,
    data: bytes,
    text: str | None = None,
    *,
    append: str | None = None,
    assign: Mapping[str, object] | None = None,
    unset: Sequence[str] = (),
) -> bytes:
    """A file with a new body, an addition or changed keys. New words renew `updated`, if it keeps dates."""
    assign = values.checked(assign or {}, ws.clock())
    old = parse_note(path, data)
    body = None if text is None else _new_body(old.body, text)
    if body is not None and body.strip() == old.body.strip():
        body = None
    automatic: dict[str, object] = {}
    if body is not None and old.note.text("title") == titles.title_from(old.body):
        automatic |= titles.derived_keys(titles.title_from(body))  # it was the old text's first sentence
    if (body is not None or append) and (old.note.updated or {"created", "updated"} & old.note.fields.keys()):
        automatic["updated"] = ws.clock()
    return edit(data, path, body=body, append=append, assign={**automatic, **assign}, unset=unset)


def _back_to_review(path: str, before: bytes, after: bytes) -> bytes:
    """A rule that an edit would make active again is pending instead, since only approval activates it."""
    old, new = parse_note(path, before).note, parse_note(path, after).note
    if old.type == new.type == "rule" and old.lifecycle != "active" and new.lifecycle == "active":
        return edit(after, path, assign={"lifecycle": "pending"})
    return after


def _new_body(old: str, text: str) -> str:
    """The heading that opens a note is its title, so it stays unless the new text brings one."""
    text = plain(text).removeprefix("\ufeff").strip("\n")
    if header.split(text + "\n").header.strip():
        raise UsageError("the new text has frontmatter; set keys with --set, or use `memtool edit`")
    heading = re.match(r"\n*# .*", old)
    return f"{heading[0]}\n\n{text}" if heading and not text.startswith("# ") else text


def _with_line_endings(content: str, original: str) -> str:
    """`content` with the line endings of `original`; a line that it keeps has its old bytes."""
    spellings: dict[str, list[str]] = {}
    for line in reversed(StringIO(original, newline="").readlines()):
        spellings.setdefault(plain(line), []).append(line)
    end = header.newline(original)
    return "".join(
        spellings[line].pop() if spellings.get(line) else line.replace("\n", end)
        for line in StringIO(plain(content).removeprefix("\ufeff"))
    )
