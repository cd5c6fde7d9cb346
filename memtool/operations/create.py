"""`remember`: a new note."""

import posixpath
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING

from memtool import policy, write
from memtool.errors import MemtoolError, UsageError
from memtool.learning import promoted
from memtool.notes import header, lifecycle, parse, values
from memtool.notes.edits import compose, edit
from memtool.notes.names import Files, clean_scope, fold, slug
from memtool.notes.note import LARGEST_NOTE, strings
from memtool.notes.parse import parse_note
from memtool.operations import lookup, templates
from memtool.text import is_binary, plain
from memtool.workspace import Workspace
from memtool.write import Change

if TYPE_CHECKING:
    from memtool.index.snapshot import Snapshot


_ORDER = ("title", "type", "tags", "created")


@dataclass(frozen=True)
class Similar:
    id: str
    title: str
    similarity: float


@dataclass(frozen=True)
class Remembered:
    id: str
    path: str
    title: str
    type: str
    lifecycle: str
    similar: tuple[Similar, ...]  # notes that already say much the same
    superseded: tuple[str, ...]
    commit: str | None


def remember_creating(
    ws: Workspace,
    text: str,
    fields: Mapping[str, object],
    *,
    scope: str | None = None,
    related: Sequence[str] = (),
    supersedes: Sequence[str] = (),
    allow_secrets: bool = False,
) -> Remembered:
    """Save `text` in `scope`, or in the current project's if that is None."""
    from memtool.recall.projects import claim_scope

    data = new_note(ws, text, fields)
    draft = parse_note("note.md", data)
    scope = None if scope is None else clean_scope(scope)
    with ws.one_scan():
        snapshot, similar = _consult_index(ws, draft.body)
        linked = {"related": _paths(ws, related), "supersedes": _paths(ws, supersedes)}
    with write.lock(ws):
        scope, wanted = claim_scope(ws) if scope is None else (scope, [])
        reserved = linked_namesakes(snapshot, scope, draft.note.title) if snapshot else []
        path = lookup.new_path(ws, scope, draft.note.title, reserved)
        note = parse_note(path, policy.as_saved(ws, path, None, data)).note
        old = [] if note.lifecycle in policy.HELD else linked["supersedes"]  # retired once it is accepted
        if any(linked.values()):
            files = Files([*(snapshot or ws.snapshot()).paths, path])
            for key, paths in linked.items():
                if links := [lookup.wikilink(files, other) for other in paths]:
                    data = edit(data, path, assign={key: [*draft.note.values(key), *links]})
            for other in old:
                before = lookup.read(ws, other)
                after = lifecycle.apply(other, before, "supersede", lookup.wikilink(files, path))
                wanted.append(Change(other, before, after))
        receipt = write.save(
            ws,
            [Change(path, None, data), *wanted],
            operation="remember",
            message=f"Remember {path[:-3]}",
            allow_secrets=allow_secrets,
        )
    promoted.mention(ws, wanted)
    if draft.note.expires and draft.note.expires <= ws.clock():
        ws.reporter.notice(f"{path[:-3]} has expired already, so recall will not show it")
    replaced = tuple(other[:-3] for other in old)
    similar = tuple(item for item in similar if item.id not in replaced)
    return Remembered(
        path[:-3], path, note.title, note.type, note.lifecycle, similar, replaced, receipt.commit
    )


def new_note(ws: Workspace, text: str, fields: Mapping[str, object], *, own_header: bool = True) -> bytes:
    """The bytes of a new note. With `own_header`, a text that has frontmatter is kept as it is."""
    text = plain(text).removeprefix("\ufeff").strip("\n").rstrip() + "\n"
    if len(text.encode()) > LARGEST_NOTE:
        raise MemtoolError("a note may hold at most 10 MB; split the text")
    if is_binary(text):
        raise UsageError("this is not text, so it cannot be a note")
    try:
        own = {key.lower(): value for key, value in header.read(text if own_header else "").items()}
    except header.HeaderError as error:
        raise UsageError(f"line {error.line} of the text: {error}") from None
    now, parts = ws.clock(), header.split(text) if own_header else header.Parts("", "", "", text)
    given = values.checked(fields, now)
    if not parts.body.strip() and not (given.get("title") or own.get("title")):
        raise UsageError("there is nothing to remember: the text is empty")
    known = own | given
    kind = (*strings(known.get("type")), "note")[0].lower()
    template = templates.load(ws, kind)
    title = (*strings(known.get("title")), parse.title_from(parts.body, template.sections))[0]
    automatic: dict[str, object] = {"type": kind, "created": now, "memory": True}
    if not known.get("title") and not parts.body.lstrip().startswith("# "):
        automatic = parse.derived(title) | automatic
    if kind == "rule":
        given["lifecycle"] = "pending"
    if parts.head:
        missing = {key: value for key, value in automatic.items() if own.get(key) in (None, "")}
        return edit(text.encode(), "the text", assign=missing | given)
    merged = _with_defaults(ws, template, title, automatic | given)
    if len(compose(merged, "")) > header.LARGEST_HEADER:
        raise UsageError("frontmatter may hold at most 256 KB; put long values in the text")
    return compose(merged, template.around(text.rstrip(), title, now))


def draft_creating(ws: Workspace, text: str, fields: Mapping[str, object]) -> str:
    """A new note on its template, prompts and all, to be finished in an editor."""
    now = ws.clock()
    given = {"title": "", "type": "note", "tags": ()} | values.checked(fields, now)
    template, title = templates.load(ws, str(given["type"])), str(given["title"])
    merged = _with_defaults(ws, template, title, given)
    lines = [f"{header.render(k)}: {header.render(v) if v != '' else ''}" for k, v in merged.items()]
    return "\n".join(["---", *lines, "---", template.draft(text, title, now)])


def _with_defaults(
    ws: Workspace, template: templates.Template, title: str, fields: Mapping[str, object]
) -> dict[str, object]:
    """The template's keys under those that were given; its tags join theirs."""
    offered = {key: value for key, value in template.defaults(title, ws.clock()).items() if value}
    defaults = values.checked({key: values.typed(value) for key, value in offered.items()}, ws.clock())
    merged = defaults | {key: value for key, value in fields.items() if value != "" or key not in defaults}
    if "tags" in defaults:
        merged["tags"] = tuple(dict.fromkeys([*strings(defaults["tags"]), *strings(fields.get("tags"))]))
    return {key: merged[key] for key in _ORDER if key in merged} | merged


def _consult_index(ws: Workspace, text: str) -> tuple["Snapshot | None", tuple[Similar, ...]]:
    """The index and the near-duplicates in it. Saving must not depend on either."""
    from memtool.recall.search import near_duplicates

    try:
        snapshot = ws.glance()
        found = near_duplicates(ws, snapshot, text)
        return snapshot, tuple(Similar(note.id, note.title, round(score, 3)) for note, score in found)
    except (MemtoolError, OSError) as error:
        ws.reporter.notice(f"could not look for similar notes: {error}")
        return None, ()


def linked_namesakes(snapshot: "Snapshot", scope: str, title: str) -> list[str]:
    """Paths to avoid in `scope`, because links to a note of that name elsewhere would become ambiguous."""
    name = slug(title)
    if name not in fold("\0".join(snapshot.paths)):  # the usual case, which needs no table of names
        return []
    avoided = []
    for number in range(1, len(snapshot.paths) + 2):
        candidate = name if number == 1 else f"{name}-{number}"
        if not (others := snapshot.files.named(candidate)):
            break
        if any((note := snapshot.get(path[:-3])) and snapshot.edges_to(note) for path in others):
            avoided.append(posixpath.join(scope, f"{candidate}.md"))
    return avoided


def _paths(ws: Workspace, names: Sequence[str]) -> list[str]:
    return list(dict.fromkeys(lookup.locate(ws, name) for name in names))


def remember(
    ws: Workspace,
    text: str,
    *,
    title: str | None = None,
    type: str | None = None,
    tags: str | Sequence[str] | None = None,
    scope: str | None = None,
    skill: str | None = None,
    confidence: float | str | None = None,
    importance: float | str | None = None,
    source: str | None = None,
    related: str | Sequence[str] | None = None,
    protected: bool = False,
    expires: str | datetime | None = None,
    supersedes: str | Sequence[str] | None = None,
    fields: Mapping[str, object] | None = None,
    global_: bool = False,
    allow_secrets: bool = False,
) -> "Remembered":
    """Save a new note in `scope`, else in the current project; `global_` means the top of the vault.

    It never replaces a note. `fields` are further frontmatter keys. A rule is saved as pending.
    """

    if global_ and scope:
        raise UsageError("a note is either global or in a scope; give only one of them")
    named = {"title": title, "type": type, "tags": tags, "skill": skill, "source": source}
    trust = {"confidence": confidence, "importance": importance, "expires": expires}
    given = {**(fields or {}), "protected": True} if protected else dict(fields or {})
    given |= {key: value for key, value in (named | trust).items() if value not in (None, "")}
    return remember_creating(
        ws,
        text,
        given,
        scope="" if global_ else scope,
        related=strings(related),
        supersedes=strings(supersedes),
        allow_secrets=allow_secrets,
    )


def draft(ws: Workspace, text: str = "", fields: Mapping[str, object] | None = None) -> str:
    """A new note on its type's template, with the prompts, for a person to finish."""

    return draft_creating(ws, text, fields or {})
