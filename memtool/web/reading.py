"""A note's text for reading: where its links lead, the notes that it embeds, and its properties."""

import os
import posixpath
import re
import textwrap
from dataclasses import dataclass, field, replace
from functools import cached_property

from memtool import files, teams
from memtool.errors import MemtoolError, NotFoundError, UsageError
from memtool.git.kinds import is_content
from memtool.index.batch import label as index_label
from memtool.index.snapshot import Snapshot
from memtool.notes import anchors, header
from memtool.notes.dialects import Dialect
from memtool.notes.links import WIKILINK, read_address, read_wikilink
from memtool.notes.names import Files, fold
from memtool.notes.note import Link, note_id, note_name
from memtool.operations import lookup
from memtool.text import read_text
from memtool.web import markdown
from memtool.web.elements import Element, Tree
from memtool.workspace import Workspace

LONGEST_RENDERED = 200_000  # characters, of a note together with all that it embeds
LARGEST_IMAGE = 25 * 2**20
LARGEST_DOWNLOAD = 200 * 2**20
_DEEPEST_EMBED = 4
_EMBED_COST = 500  # characters, so that many small embeds are bounded too
_SUBTYPES = {name: name for name in ("png", "jpeg", "gif", "webp", "avif", "bmp")}
_SUBTYPES |= {"jpg": "jpeg", "svg": "svg+xml"}
_DEFINITION = re.compile(r"^\[[^\[\]\n]+\]:.*(?:\n[ \t]+\S.*)*", re.MULTILINE)


@dataclass
class _Shared:
    """What the texts of one page have in common."""

    ws: Workspace
    snapshot: Snapshot
    room: int = LONGEST_RENDERED

    @cached_property
    def attachments(self) -> Files:
        """Only a page with a link that leads to no note has the vault walked."""
        return lookup.all_files(
            self.snapshot, [*lookup.visible_files(self.ws.root), *lookup.team_files(self.ws)]
        )

    def headed(self, title: str) -> list[str]:
        """The notes that take this title from their text."""
        columns = self.snapshot.columns
        return [columns.note(row).path for row in columns.having(index_label("title", fold(title))).tolist()]


@dataclass(frozen=True)
class Reading:
    """The links of the note at `path`, which is shown inside the embeds `above`."""

    page: _Shared
    path: str
    above: frozenset[tuple[str, int, int]] = field(default_factory=frozenset)  # a path and its lines

    @classmethod
    def of(cls, ws: Workspace, path: str) -> "Reading":
        return cls(_Shared(ws, ws.snapshot()), path)

    @property
    def dialect(self) -> Dialect:
        return self.page.snapshot.files.dialect

    def body(self, text: str) -> Tree:
        self.page.room -= len(text)
        top = replace(self, above=frozenset({(self.path, 0, text.count("\n") + 1)}))
        return markdown.render(text[:LONGEST_RENDERED], top)

    def value(self, value: object) -> Tree:
        """A property's value, with its links."""
        if isinstance(value, dict):
            value = [[f"{key}: ", item] for key, item in value.items()]
            return _joined([[name, *self.value(item)] for name, item in value])
        if not isinstance(value, list):
            return markdown.render_property(str(value)[:5000], self)
        if len(value) == 1 and isinstance(value[0], list):  # how YAML reads a [[link]] without quotes
            words = value[0][0] if value[0] and isinstance(value[0][0], list) else value[0]
            return self.value(f"[[{', '.join(map(str, words))}]]")
        return _joined([self.value(item) for item in value[:500]])

    def wikilink(self, written: str) -> Element:
        found = WIKILINK.match(written)
        assert found
        link, label = read_wikilink(found["inner"], self.dialect)
        if found["embed"]:
            return self._embedded(link, label)
        return replace(self._target(link), children=[label or _name(link)])

    def link(self, address: str) -> Element:
        link = read_address(address, self.dialect)
        return self._target(link) if link else Element("link", {"href": address})

    def embed(self, address: str, label: str) -> Element:
        if link := read_address(address, self.dialect):
            return self._embedded(link, label)
        if address.startswith("data:"):
            return Element("inline-image", {"src": address} | _caption(label))
        return Element("remote-image", {"href": address} | _caption(label))

    def _target(self, link: Link) -> Element:
        snapshot, place = self.page.snapshot, {"anchor": link.anchor}
        paths = snapshot.files.resolve(link, self.path)
        if len(paths) == 1:
            return Element("note", {"id": note_id(paths[0]), "target": link.target} | place)
        if paths:
            reason = f"{len(paths)} notes are called “{link.target}”; add the folder to the link"
            return _unresolved(reason, [note_id(path) for path in paths], link)
        if others := self.page.attachments.resolve(link, self.path):
            if len(others) > 1:
                return _unresolved(f"{len(others)} files are called “{link.target}”: {', '.join(others[:5])}")
            if others[0].lower().endswith(".md"):
                return _unresolved(f"{others[0]} is ignored, or cannot be read as a note")
            if not is_content(others[0]):
                return _unresolved(f"{others[0]} is in the vault, but is not of a kind that this page opens")
            return Element("file", {"name": others[0]})
        if titled := snapshot.files.titled(link.target) or self.page.headed(link.target):
            right = f"[[{snapshot.files.shortest(titled[0])}|{link.target}]]"
            reason = f"“{link.target}” is a title or an alias, and a link must name the file, as in `{right}`"
            return _unresolved(reason, [note_id(path) for path in titled], link)
        if self.dialect.placeholders and not link.markdown:
            return _unresolved(f"“{link.target}” has no page of its own yet")
        kind = "file" if is_content(link.target) and not link.target.lower().endswith(".md") else "note"
        return _unresolved(f"no {kind} in the vault is called “{link.target}”")

    def _embedded(self, link: Link, label: str) -> Element:
        """The picture or the text in place, or else a link that is marked as an embed."""
        target = self._target(link)
        if target.tag == "file" and media_type(target.attrs["name"]):
            return Element("image", target.attrs | _caption(label))
        if target.tag == "note":
            try:
                return self._in_place(target.attrs["id"], link)
            except MemtoolError as error:
                target = _unresolved(str(error), [target.attrs["id"]])
        name = link.target if is_content(link.target) else _name(link)
        return Element(target.tag, target.attrs | {"embed": "true"}, [_caption(label)["alt"] or name])

    def _in_place(self, id: str, link: Link) -> Element:
        note = self.page.snapshot.get(id)
        path = note.path if note else f"{id}.md"
        attrs = {"id": id, "anchor": link.anchor, "title": _name(replace(link, target=note_name(path)))}

        def cut(reason: str) -> Element:
            return Element("note", attrs | {"embed": "true", "title": reason}, [attrs["title"]])

        if len(self.above) > _DEEPEST_EMBED or self.page.room < _EMBED_COST:
            return cut("This page embeds too much to show it here")
        self.page.room -= _EMBED_COST
        body = re.sub(r"\r\n?", "\n", header.split(read_text(lookup.read(self.page.ws, path))).body)
        lines = body.split("\n")
        span = anchors.section(body, link.anchor) if link.anchor else (0, len(lines))
        if span is None:
            raise NotFoundError(f"{id} has no heading or block “{link.anchor}”")
        if (path, *span) in self.above:
            return cut("It is already shown around this place")
        text = textwrap.dedent("\n".join(lines[slice(*span)]))
        if len(text) > self.page.room:
            return cut("This page embeds too much to show it here")
        if "[" in text:  # its footnotes and references may be defined elsewhere in the note
            rest = "\n".join([*lines[: span[0]], *lines[span[1] :]])
            used = [found for found in _DEFINITION.findall(rest) if found.partition("]:")[0] in text]
            text = "\n\n".join([text, *used])
        self.page.room -= len(text)
        tree = markdown.render(text, Reading(self.page, path, self.above | {(path, *span)}))
        return Element("embed", attrs, tree or [Element("p", {}, [Element("em", {}, ["It has no text."])])])


def _name(link: Link) -> str:
    """A block's id means nothing to a reader, so it is left out where the note's name is there."""
    parts = [] if link.anchor.startswith("^") and link.target else link.anchor.split("#")
    return " › ".join(filter(None, [link.target, *parts]))


def _unresolved(reason: str, candidates: list[str] | None = None, link: Link | None = None) -> Element:
    attrs = {"reason": reason, "candidates": "\n".join((candidates or [])[:10])}
    return Element("unresolved", attrs | {"anchor": link.anchor if link else ""})


def _caption(label: str) -> dict[str, str]:
    """Obsidian reads a number at the end of the label as the width."""
    words, _, size = label.rpartition("|")
    width = re.fullmatch(r"(\d{1,4})(?:x\d+)?", size.strip())
    return {"alt": words, "width": width[1]} if width else {"alt": label}


def _joined(parts: list[Tree]) -> Tree:
    return [piece for part in parts for piece in (", ", *part)][1:]


def media_type(name: str) -> str | None:
    subtype = _SUBTYPES.get(posixpath.splitext(name)[1][1:].lower())
    return subtype and f"image/{subtype}"


def read_attachment(ws: Workspace, name: str, source: str = "", *, image: bool = False) -> bytes:
    """The file that `name` means in the note at the path `source`. It is never a note, or a hidden file."""

    def is_served(path: str) -> bool:
        return bool(media_type(path)) if image else is_content(path) and not path.lower().endswith(".md")

    what, largest = ("image", LARGEST_IMAGE) if image else ("attachment", LARGEST_DOWNLOAD)
    if not is_served(name):
        raise UsageError(f"{name!r} is not an {what}")
    team, name = teams.split(ws.settings.teams, name)
    team, source = (team, "") if team else teams.split(ws.settings.teams, source)
    root = team.root if team else ws.root
    is_exact = not source and os.path.isfile(root / name.lstrip("/"))
    link = Link(name, "", "", 0, True)
    for path in [name.lstrip("/")] if is_exact else Files(lookup.visible_files(root)).resolve(link, source):
        try:
            file = files.inside(root, path).resolve()
            if not is_served(file.name) or any(part[0] == "." for part in file.relative_to(root).parts):
                continue
            if file.stat().st_size > largest:
                raise MemtoolError(f"{path}: the page takes an {what} of at most {largest // 2**20} MB")
            return file.read_bytes()
        except (UsageError, OSError):
            continue
    raise NotFoundError(f"there is no {what} {name!r} in the vault")
