"""A note as the page shows it, with its images, and what the editor and the search box need."""

import os
import posixpath
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from memtool import files, policy
from memtool.errors import MemtoolError, NotFoundError, UsageError
from memtool.git import merge_text
from memtool.notes import header, terms
from memtool.notes.names import Files, anchor
from memtool.notes.note import Link, note_id
from memtool.operations.edges import EDGES, kind_of
from memtool.operations.show import Linked, show
from memtool.recall.keywords import look_up
from memtool.web import markdown
from memtool.web.markdown import Element, media_type
from memtool.workspace import Workspace

LONGEST_RENDERED = 200_000  # characters
LARGEST_IMAGE = 25 * 2**20
_LAST_WORD = re.compile(r"(?<!\S)[^\W\d_]{2,30}\Z")


@dataclass(frozen=True)
class Rendered:
    tree: list[Element | str]
    cut: bool  # only the start was rendered


@dataclass(frozen=True)
class Page:
    id: str
    path: str
    title: str
    type: str | None
    tags: tuple[str, ...]
    lifecycle: str
    confidence: float | None
    protected: bool
    private: bool  # no agent sees it
    awaits_review: bool
    superseded_by: str | None
    fields: dict[str, object]
    content: str  # the whole file
    version: str
    tree: list[Element | str]  # without the heading that is the title
    cut: bool
    links: tuple[Linked, ...]
    backlinks: tuple[Linked, ...]
    edge_keys: tuple[str, ...]  # the edges that may start from a note of this type
    problems: tuple[str, ...]  # what is wrong with the file, such as frontmatter that cannot be read
    has_history: bool  # a change to it is committed, and so can be undone


@dataclass(frozen=True)
class Image:
    path: str
    media_type: str
    data: bytes


def page(ws: Workspace, name: str) -> Page:
    """What `show` gives, with the text as a tree of elements."""
    shown = show(ws, name)
    rendered = _render(ws, shown.body, shown.path)
    first = rendered.tree[0] if rendered.tree else ""
    is_title = isinstance(first, Element) and first.attrs.get("anchor") == anchor(shown.title)
    snapshot = ws.snapshot()
    note = snapshot.get(shown.id)
    return Page(
        id=shown.id,
        path=shown.path,
        title=shown.title,
        type=shown.type,
        tags=shown.tags,
        lifecycle=shown.lifecycle,
        confidence=shown.confidence,
        protected=bool(note and note.protected),
        private=policy.is_private(ws, shown.path),
        awaits_review=shown.awaits_review,
        superseded_by=shown.superseded_by,
        fields=shown.fields,
        content=shown.content,
        version=shown.version,
        tree=rendered.tree[1:] if is_title else rendered.tree,
        cut=rendered.cut,
        links=shown.links,
        backlinks=shown.backlinks,
        edge_keys=tuple(key for key, ends in EDGES.items() if kind_of(shown.type or "") in ends.sources),
        problems=tuple(str(problem) for problem in snapshot.problems if problem.path == shown.path),
        has_history=not ws.repository.unmanaged(),
    )


def preview(ws: Workspace, content: str, path: str) -> Rendered:
    """A text as a tree of elements, with links read as they would be in the note at `path`."""
    return _render(ws, header.split(content).body, path)


def _render(ws: Workspace, body: str, path: str) -> Rendered:
    snapshot = ws.snapshot()

    def resolve(link: Link) -> str | None:
        paths = snapshot.files.resolve(link, path)
        return note_id(paths[0]) if len(paths) == 1 else None

    return Rendered(markdown.render(body[:LONGEST_RENDERED], resolve), len(body) > LONGEST_RENDERED)


def find_image(root: Path, name: str, source: str) -> Image:
    """The image that `name` means in the note at the path `source`, found as Obsidian finds it."""
    if not (kind := media_type(name)):
        raise UsageError(f"{name!r} is not an image")
    for path in _candidates(root, name, source):
        try:
            file = files.inside(root, path).resolve()
            parts = file.relative_to(root).parts
            if not file.is_file() or not media_type(file.name) or any(part[0] == "." for part in parts):
                continue
        except (UsageError, OSError):
            continue
        if file.stat().st_size > LARGEST_IMAGE:
            raise MemtoolError(f"{path}: an image may hold at most 25 MB to be shown")
        return Image(path, kind, file.read_bytes())
    raise NotFoundError(f"there is no image {name!r} in the vault")


def _candidates(root: Path, name: str, source: str) -> Iterator[str]:
    """The likely places first, so that the vault is walked only when they fail."""
    yield posixpath.normpath(posixpath.join(posixpath.dirname(source), name))
    yield name.lstrip("/")
    paths = []
    for folder, subfolders, names in os.walk(root):
        subfolders[:] = [below for below in subfolders if not below.startswith(".")]
        paths += [Path(folder, n).relative_to(root).as_posix() for n in names if media_type(n)]
    yield from Files(paths).resolve(Link(name, "", "", 0, False), source)


def combine(path: str, base: str, mine: str, theirs: str) -> str:
    """One text with the changes of both; lines that clash stand one after the other."""
    joined = merge_text.merge_both(path, base.encode(), mine.encode(), theirs.encode())
    if joined is None:
        raise MemtoolError(f"{path}: the two texts cannot be joined; save yours as a new note")
    return joined.decode()


def complete_query(ws: Workspace, text: str) -> str:
    """The text with its last word finished from titles and tags, if no note has that word as it stands."""
    if not (last := _LAST_WORD.search(text)):
        return text
    snapshot, start = ws.snapshot(), last[0].lower()
    if len(look_up(snapshot.columns, terms.term(terms.unaccent(start))).passages):
        return text
    names = "\n".join(name for note in snapshot.notes() for name in (note.title, *note.tags))
    endings = Counter(re.findall(rf"\b{re.escape(start)}([^\W\d_]+)", names.lower()))
    return text + endings.most_common(1)[0][0] if endings else text
