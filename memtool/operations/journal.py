"""Writing to a journal: new entries, and changes to one entry. Nothing here touches the index."""

import posixpath
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from io import StringIO

from memtool import files, write
from memtool.errors import MemtoolError, NotFoundError, UsageError
from memtool.notes import edits, header, hidden
from memtool.notes.blocks import find_blocks
from memtool.notes.names import clean_scope, clean_tags
from memtool.notes.note import Note, note_id, note_name
from memtool.notes.parse import FIELD, Entry, find_entries, parse_note
from memtool.operations.new_paths import spelt_as_on_disk
from memtool.recall import projects
from memtool.text import plain, read_text
from memtool.workspace import Workspace
from memtool.write import Change

KINDS = ("knowledge", "experience", "both")
_TOPIC_WORDS = 8
_LONGEST_TOPIC = 200
_CONTROLS = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f]")


@dataclass(frozen=True)
class NewEntry:
    """An entry that is yet to be written. Any text is safe in any part of it."""

    moment: datetime
    text: str
    topic: str = ""  # the text's first words when empty
    fields: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Jotted:
    id: str
    path: str
    scope: str
    topic: str
    commit: str | None


def jot(
    ws: Workspace,
    text: str,
    *,
    topic: str | None = None,
    tags: str | Iterable[str] | None = None,
    skill: str | None = None,
    kind: str | None = None,
    scope: str | None = None,
    global_: bool = False,
    captured: str | None = None,
    commit: bool = True,
    allow_secrets: bool = False,
) -> Jotted:
    """Add an entry to today's journal. One that names who `captured` it awaits review.

    With `commit=False` it is committed with the next automatic commit.
    """
    kind = (kind or "").strip().lower()
    if not _CONTROLS.sub("", text).strip():
        raise UsageError("there is nothing to jot: the text is empty")
    if kind and kind not in KINDS:
        raise UsageError(f"the kind must be knowledge, experience or both, not {kind!r}")
    if global_ and scope:
        raise UsageError("give a scope or --global, not both")
    fields = {"tags": ", ".join(clean_tags(tags)), "skill": skill or "", "kind": kind}
    fields["captured"] = (_one_line(captured) or ws.actor) if captured else ""
    with write.lock(ws):
        now = ws.clock()
        claims: list[Change] = []
        if scope is None and not global_:
            scope, claims = projects.claim_scope(ws)
        scope = spelt_as_on_disk(ws.root, clean_scope(scope or ""))
        path = journal_path(scope, now)
        before = files.read_if_present(files.inside(ws.root, path))
        if before and _is_archived(path, before):
            fields["lifecycle"] = "active"  # or the new entry would be archived with its file
        after, (entry,) = add_entries(before, path, [NewEntry(now, text, topic or "", fields)])
        receipt = write.save(
            ws,
            [*claims, Change(path, before, after)],
            operation="jot",
            message=f"Jot in {note_id(path)}: {entry.topic}"[:120],
            automatic=bool(captured),
            commit=commit,
            allow_secrets=allow_secrets,
        )
    return Jotted(f"{note_id(path)}#{entry.anchor}", path, scope, entry.topic, receipt.commit)


def journal_path(scope: str, day: datetime) -> str:
    """The file of a scope's journal for one day."""
    return posixpath.join(scope, "journal", f"{day.date().isoformat()}.md")


def add_entries(data: bytes | None, path: str, drafts: Sequence[NewEntry]) -> tuple[bytes, list[Entry]]:
    """A journal's bytes with entries added at the end, and those entries as they will be read."""
    addition = "\n\n".join(map(_render, drafts))

    def change(text: str) -> str:
        if not text.strip():
            text += f"# {note_name(path)}{header.newline(text)}"
        if fence := _open_fence(header.split(plain(text)).body):  # a hand edit left code unclosed
            text += ("" if text[-1] in "\r\n" else header.newline(text)) + fence
        return edits.appended(text, addition)

    after = edits.transform(data or b"", path, change)
    body = header.split(read_text(after)).body
    if not body.endswith(f"{addition}\n"):
        raise MemtoolError(f"{path}: the frontmatter is never closed with ---; nothing was changed")
    entries = find_entries(body.split("\n"), find_blocks(body))
    return after, entries[len(entries) - len(drafts) :]


def edit_entries(
    data: bytes, path: str, assign: Mapping[str, Mapping[str, str]], texts: Mapping[str, str] | None = None
) -> bytes:
    """Set the fields of entries, by anchor, and replace their `texts`. An empty value removes a field."""

    def change(text: str) -> str:
        parts, end = header.split(text), header.newline(text)
        body, lines = plain(parts.body), StringIO(parts.body, newline="").readlines()
        entries = find_entries(body.split("\n"), find_blocks(body))
        if missing := assign.keys() - {entry.anchor for entry in entries}:
            raise NotFoundError(f"{path} has no entry {min(missing)!r}; nothing was changed")
        if lines and lines[-1][-1] not in "\r\n":
            lines[-1] += end
        for entry in reversed([entry for entry in entries if entry.anchor in assign]):
            if texts and entry.anchor in texts:
                gap = "\n\n" if entry.end < len(lines) else "\n"
                lines[entry.text_start : entry.end] = [
                    f"\n{_contained(texts[entry.anchor])}{gap}".replace("\n", end)
                ]
            span = slice(entry.start, entry.text_start)
            lines[span] = _with_fields(lines[span], assign[entry.anchor], end)
        return parts.head + "".join(lines)

    return edits.transform(data, path, change)


def anchor_of(entry: Note) -> str:
    return entry.id.rpartition("#")[2]


def first_words(text: str) -> str:
    """A topic for text that was given none."""
    text = hidden.strip(plain(text[:2000]))
    lines = (_one_line(re.sub(r"[\[\]`*]|~~~|^[\s#>-]+", "", line)) for line in text.split("\n"))
    sentence = re.split(r"(?<=\w\w\w)[.!?] |[。！？]", next(filter(None, lines), ""))[0]
    return " ".join(sentence.split()[:_TOPIC_WORDS])[:80].rstrip(".,;: ")


def _is_archived(path: str, data: bytes) -> bool:
    # Most journals state no lifecycle, and need not be parsed.
    return "lifecycle" in read_text(data).lower() and parse_note(path, data).note.lifecycle == "archived"


def _with_fields(lines: list[str], assign: Mapping[str, str], end: str) -> list[str]:
    kept = [line for line in lines if not ((found := FIELD.match(line)) and found[1].lower() in assign)]
    return kept + [line + end for line in _field_lines(assign)]


def _field_lines(fields: Mapping[str, str]) -> list[str]:
    return [f"{key}:: {line}" for key, value in fields.items() if (line := _one_line(value))]


def _render(draft: NewEntry) -> str:
    topic = _one_line(draft.topic)[:_LONGEST_TOPIC] or first_words(draft.text)
    lines = [f"## {draft.moment:%H:%M} {topic}".rstrip(), *_field_lines(draft.fields)]
    heading = "\n".join(hidden.closed(line, " ") for line in lines)
    # The blank line keeps a `key:: value` at the start of the text from being read as a field.
    return f"{heading}\n\n{_contained(draft.text)}".rstrip("\n")


def _one_line(text: str) -> str:
    return " ".join(_CONTROLS.sub(" ", plain(text)).split())


def _contained(text: str) -> str:
    """Text that stays inside its entry: its headings sit below the entry's, and nothing is left open."""
    text = re.sub(r"\A\s*\n", "", _CONTROLS.sub(" ", plain(text))).rstrip()
    lines = text.split("\n")
    for block in find_blocks(text):
        if block.level in (1, 2) and block.end - block.start > 1:  # underlined
            lines[block.start : block.end] = [f"### {block.heading}", *[""] * (block.end - block.start - 1)]
        elif block.level in (1, 2):
            lines[block.start] = "###" + lines[block.start].lstrip().lstrip("#")
    text = "\n".join(lines).rstrip()
    return hidden.closed(f"{text}\n{fence}" if (fence := _open_fence(text)) else text, "\n")


def _open_fence(body: str) -> str:
    """The line that would close a code fence which is still open at the end; else empty."""
    if "```" not in body and "~~~" not in body:
        return ""
    last = find_blocks(f"{body}\n\n# end")[-1]
    opening = re.match(r" *(`+|~+)", body.split("\n")[last.start]) if last.code else None
    return opening[1] if opening else ""
