"""`show`: one note with its links."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from memtool import policy
from memtool.errors import MemtoolError, NotFoundError
from memtool.notes import anchors, blocks
from memtool.notes.links import WIKILINK, read_wikilink
from memtool.notes.note import Note, note_id
from memtool.notes.parse import Parsed, parse_file
from memtool.operations import lookup
from memtool.text import read_text
from memtool.workspace import Workspace

if TYPE_CHECKING:
    from memtool.code.ties import Place
    from memtool.index.snapshot import Snapshot


@dataclass(frozen=True)
class Linked:
    """The note at the other end of an edge."""

    id: str
    title: str
    key: str  # the frontmatter key that holds the link; empty in the body
    line: int  # in the note that holds it


@dataclass(frozen=True)
class Shown:
    id: str
    path: str
    title: str
    type: str | None
    tags: tuple[str, ...]
    lifecycle: str
    confidence: float | None  # after decay
    fields: dict[str, Any]
    section: str | None  # the heading that was asked for
    body: str  # or the section or journal entry that was asked for
    line: int  # where `body` starts in the file
    content: str  # the whole file
    version: str  # for `update(expected=...)`
    links: tuple[Linked, ...]
    backlinks: tuple[Linked, ...]
    superseded_by: str | None
    awaits_review: bool  # it is, or holds, a captured entry that nobody has reviewed
    saved_by: str | None = None  # the agent that saved it
    code: tuple[Place, ...] = ()  # the code that it is tied to
    team: str | None = None  # the joined vault that holds it
    changed_by: str | None = None  # for a team's note, the author of its last commit
    shared_as: tuple[str, ...] = ()  # the teams' copies, which recall gives in its place


def show(ws: Workspace, id: str, *, section: str | None = None, at: str | None = None) -> Shown:
    """A note with its links. `at` is a commit or a date; links are then left out."""
    if at is not None:
        from memtool.operations.history import read_at
        from memtool.operations.team_edits import routed

        path, data = routed(ws, read_at, id, at)
        return _describe(
            path, data, policy.Visible(read_text(data), parse_file(path, data)[0]), None, section
        )
    from memtool.recall.code import places
    from memtool.recall.decay import Decay

    with ws.one_scan(), ws.spanning():
        snapshot = ws.snapshot()
        found, path, anchor = _find(ws, snapshot, id)
        data = lookup.read(ws, path)
        if (visible := policy.visible(ws, path, data)) is None:
            raise NotFoundError(f"there is no note {id!r}")
        shown = _describe(path, data, visible, found, section or anchor)
        note = snapshot.get(found)
        if note is None:  # an ignored file, which has no place in the graph
            return shown
        links = _linked(snapshot, [(edge.target, edge.key, edge.line) for edge in snapshot.edges_from(note)])
        backlinks = _linked(
            snapshot, [(edge.source, edge.key, edge.line) for edge in snapshot.edges_to(note)]
        )
        if ws.settings.teams:
            from memtool.recall.teams import changed_by

            copies = snapshot.columns.copies_of(note)
            shown = replace(
                shown, team=note.team or None, changed_by=changed_by(ws, snapshot, note), shared_as=copies
            )
        return replace(
            shown,
            saved_by=policy.saved_by(ws, note),
            confidence=Decay(ws, snapshot).confidence(note),
            code=places(ws, note),
            links=links,
            backlinks=backlinks,
            superseded_by=_successor(snapshot, note),
        )


def _find(ws: Workspace, snapshot: Snapshot, name: str) -> tuple[str, str, str]:
    """The id and path that a name means, and the heading after its `#`, if it has one."""
    if path := lookup.exact_path(ws, name):
        return note_id(path), path, ""
    if written := WIKILINK.fullmatch(name.strip()):
        link, _ = read_wikilink(written["inner"], snapshot.files.dialect)
        paths = snapshot.files.resolve(link, "") if link.target else []
        name = "#".join(filter(None, [note_id(paths[0]) if len(paths) == 1 else link.target, link.anchor]))
    try:
        note = snapshot.find(name)
    except NotFoundError:
        base, _, heading = name.strip().partition("#")
        if not (base and heading):
            raise
        note = snapshot.find(base)
        return note.id, note.path, heading
    return note.id, note.path, ""


def _describe(path: str, data: bytes, visible: policy.Visible, id_: str | None, section: str | None) -> Shown:
    """What the visible part of a file says about its note, or about the entry `id_`. No links are read."""
    items = visible.notes
    if not items:
        raise MemtoolError(f"{path}: not a text file")
    parsed = next((item for item in items if id_ in (None, item.note.id)), None)
    if parsed is None:
        raise NotFoundError(f"{id_} no longer exists")
    note, content = parsed.note, visible.content
    body, line = parsed.body, note.line
    if not note.is_entry:
        line = content.count("\n") - body.count("\n") + 1
    if section:
        body, offset = _section(parsed, section)
        line += 0 if note.is_entry else offset
    return Shown(
        id=note.id,
        path=path,
        title=note.title,
        type=note.type or None,
        tags=note.tags,
        lifecycle=note.lifecycle,
        confidence=note.confidence,
        fields=note.fields,
        section=section or None,
        body=body,
        line=line,
        content=content,
        version=lookup.version_of(data),
        links=(),
        backlinks=(),
        superseded_by=None,
        awaits_review=any(item.note.awaits_review for item in ([parsed] if note.is_entry else items)),
    )


def _successor(snapshot: Snapshot, note: Note) -> str | None:
    """The note that replaced this one, whichever of the two says so."""
    named = [edge.target for edge in snapshot.edges_from(note) if edge.key == "superseded_by"]
    claims = (snapshot.get(edge.source) for edge in snapshot.edges_to(note) if edge.key == "supersedes")
    named += [other.id for other in claims if other and other.lifecycle not in policy.UNACCEPTED]
    return named[0] if named else None


def _section(parsed: Parsed, heading: str) -> tuple[str, int]:
    span = anchors.section(parsed.body, heading.lstrip("# "))
    if span is None:
        names = [block.heading for block in blocks.find_blocks(parsed.body) if block.level]
        listed = f"it has: {', '.join(names[:20])}" if names else "it has no headings"
        raise NotFoundError(f"{parsed.note.id} has no section {heading!r}; {listed}")
    return "\n".join(parsed.body.split("\n")[slice(*span)]).rstrip("\n") + "\n", span[0]


def _linked(snapshot: Snapshot, ends: list[tuple[str, str, int]]) -> tuple[Linked, ...]:
    found: dict[tuple[str, str], Linked] = {}
    for id_, key, line in ends:
        if other := snapshot.get(id_):
            found.setdefault((id_, key), Linked(id_, other.title, key, line))
    return tuple(found.values())
