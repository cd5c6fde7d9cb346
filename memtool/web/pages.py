"""A note as the page shows it, the deleted notes, and what the editor needs."""

import re
from dataclasses import dataclass, replace

from memtool import policy
from memtool.code.ties import Place
from memtool.errors import MemtoolError, NotFoundError, UsageError
from memtool.git import log, merge_text
from memtool.index.scan import is_note
from memtool.notes import anchors, header
from memtool.notes.links import WIKILINK
from memtool.notes.names import anchor, fold
from memtool.notes.note import note_id, note_name
from memtool.operations.check import check
from memtool.operations.edges import EDGES, kind_of
from memtool.operations.show import Shown, show
from memtool.web.elements import Element, Tree, text_of
from memtool.web.reading import LONGEST_RENDERED, Reading
from memtool.workspace import Workspace

_IN_THE_HEADING = ("title", "type", "tags", "tag", "lifecycle", "protected", "private", "confidence")


@dataclass(frozen=True)
class Rendered:
    tree: Tree
    cut: bool  # only the start was rendered


@dataclass(frozen=True)
class Property:
    key: str
    tree: Tree


@dataclass(frozen=True, kw_only=True)
class Page(Shown):
    """What `show` gives, with the text as a tree, and what the page's controls need to know."""

    tree: Tree  # without the heading that is the title
    cut: bool
    properties: tuple[Property, ...]  # the fields that have no place of their own on the page
    protected: bool
    private: bool  # no agent sees it
    removable: tuple[str, ...]  # the keys whose links the page can remove
    edge_keys: tuple[str, ...]  # the edges that may start from a note of this type
    problems: tuple[str, ...]  # what is wrong with the file, such as frontmatter that cannot be read
    has_history: bool  # a change to it is committed, and so can be undone


@dataclass(frozen=True)
class Deleted:
    id: str
    title: str  # its file's name
    scope: str
    deleted: str  # when, in ISO 8601


def page(ws: Workspace, name: str) -> Page:
    shown = show(ws, name)
    reading = Reading.of(ws, shown.path)
    tree = reading.body(shown.body)
    first = tree[0] if tree else ""
    is_heading = isinstance(first, Element) and re.fullmatch(r"h\d", first.tag)
    is_title = is_heading and anchor(text_of(first)) == anchor(shown.title)
    code = _places(ws, shown.id) if "code" in shown.fields else ()
    elsewhere = {*_IN_THE_HEADING, "shared_as", *(["code"] if code else [])}
    fields = {key: value for key, value in shown.fields.items() if key not in elsewhere}
    snapshot = ws.snapshot()
    note = snapshot.get(shown.id)
    return Page(
        **vars(replace(shown, code=code)),  # with a diff where that has changed
        tree=tree[1:] if is_title else tree,
        cut=len(shown.body) > LONGEST_RENDERED,
        properties=tuple(Property(key, reading.value(value)) for key, value in fields.items()),
        protected=bool(note and note.protected),
        private=policy.is_private(ws, shown.path),
        removable=tuple(key for key in EDGES if key in fields and _is_edge_list(fields[key])),
        edge_keys=tuple(key for key, ends in EDGES.items() if kind_of(shown.type or "") in ends.sources),
        problems=tuple(str(problem) for problem in snapshot.problems if problem.path == shown.path),
        has_history=not ws.repository.unmanaged(),
    )


def _places(ws: Workspace, id: str) -> tuple[Place, ...]:
    try:
        return check(ws, [f"./{id}"]).notes[0].code
    except (UsageError, NotFoundError):  # the property is the user's own, or the note is ignored
        return ()


def _is_edge_list(value: object) -> bool:
    """Whether removing a link would take no other text with it."""
    items = value if isinstance(value, list) else [value]
    return all(WIKILINK.fullmatch(item) or "[" not in item for item in items if isinstance(item, str))


def preview(ws: Workspace, content: str, path: str) -> Rendered:
    """A text as a tree of elements, with links read as they would be in the note at `path`."""
    body = header.split(content).body
    return Rendered(Reading.of(ws, path).body(body), len(body) > LONGEST_RENDERED)


def line_of(ws: Workspace, name: str, at: str) -> int:
    """The line of a note's body, from 0, that a link's anchor leads to."""
    shown = show(ws, name)
    if (span := anchors.section(shown.body, at)) is None:
        raise NotFoundError(f"{shown.title} has no heading or block “{at}”")
    return span[0]


def deleted(ws: Workspace, words: str, scope: str) -> list[Deleted]:
    """The notes that history has and the vault has not, latest first. `words` must be in their paths."""
    repository = ws.repository
    if repository.unmanaged() or not repository.resolve("HEAD"):
        return []
    latest: dict[str, Deleted | None] = {}
    for event in log.read(repository, "--diff-filter=DR", "HEAD", *repository.pathspecs()):
        for change in event.changes:
            path = change.previous or change.path
            gone = Deleted(note_id(path), note_name(path), path.rpartition("/")[0], event.time)
            latest.setdefault(path, gone if change.action == "deleted" else None)
    folder, wanted = f"{scope}/".lstrip("/"), fold(words).split()
    return [
        gone
        for path, gone in latest.items()
        if gone and is_note(path) and not (ws.root / path).exists()
        if path.startswith(folder) and all(word in fold(path) for word in wanted)
    ]


def combine(path: str, base: str, mine: str, theirs: str) -> str:
    """One text with the changes of both; lines that clash stand one after the other."""
    joined = merge_text.merge_both(path, base.encode(), mine.encode(), theirs.encode())
    if joined is None:
        raise MemtoolError(f"{path}: the two texts cannot be joined; save yours as a new note")
    return joined.decode()
