"""What each link must say once a file or a folder has moved, in the style in which it was written."""

import json
import os
import posixpath
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from memtool.notes import header
from memtool.notes.blocks import mask_code
from memtool.notes.links import LinkSpan, canvas_values, find_links, is_canvas
from memtool.notes.names import DENDRON, Files, fold, in_dendron_vault, page_name, stem
from memtool.notes.note import Link, Note, Problem, note_id, note_name
from memtool.text import spliced


class Relinker:
    """`old` and `new` are the paths of one file or one folder. `left` gathers what cannot be rewritten."""

    def __init__(self, root: Path, files: Files, old: str, new: str) -> None:
        self.old, self._new, self._root = old, new, root
        self._before, self._after, self._dialect = files, files.renamed(self.moved), files.dialect
        self._stems = {
            stem(each) for path in files if self.moved(path) != path for each in (path, self.moved(path))
        }
        self.left: list[Problem] = []

    def moved(self, path: str) -> str:
        return self._new + path.removeprefix(self.old) if f"{path}/".startswith(f"{self.old}/") else path

    def names_it(self, link: Link, source: str) -> bool:
        """Whether a link has the name of a file that moves, its old one or its new one."""
        if self._dialect.named_pages and not link.markdown:
            meant = [*self._before.resolve(link, source), *self._after.resolve(link, self.moved(source))]
            return bool(link.target) and any(stem(path) in self._stems for path in meant)
        return stem(link.target) in self._stems or (
            link.markdown and self.moved(path := _beside(source, link)) != path
        )

    def bears_on(self, note: Note) -> bool:
        """Whether a note has to be read. A Logseq tag that names the page is not a link, so it is listed."""
        name = page_name(self.old) if self._dialect.named_pages and self.old != note_id(self.old) else ""
        if name and name != page_name(self._new) and fold(name) in map(fold, note.tags):
            self.left.append(Problem(self.moved(note.path), 0, "tag", f"the tag {name} names the page"))
        return self.moved(note.path) != note.path or any(
            self.names_it(link, note.path) for link in note.links
        )

    def would_rewrite(self, path: str, text: str) -> bool:
        count = len(self.left)
        differs = self.rewritten(path, text) != text
        del self.left[count:]
        return differs

    def rewritten(self, path: str, text: str) -> str:
        """The text of the note or canvas at `path`, as it must be after the move."""
        if not is_canvas(path):
            parts = header.split(text)
            return spliced(text, self._edits(path, parts.head + mask_code(parts.body)))
        edits = []
        for key, value, (start, end) in canvas_values(text):
            after = (
                spliced(value, self._edits(path, mask_code(value)))
                if key in ("text", "url")
                else self.moved(value)
            )
            if after != value:
                edits.append((start, end, json.dumps(after, ensure_ascii=False)))
        return spliced(text, edits)

    def _edits(self, source: str, prose: str) -> Iterator[tuple[int, int, str]]:
        spans = list(find_links(prose, self._dialect))
        for found in spans:
            if (target := self._new_target(source, found)) is not None:
                yield found.start, found.end, found.spell(target)
        for found in find_links(prose, self._dialect._replace(vault="")) if "obsidian://" in prose else ():
            if found not in spans and self._new_target(source, found) is not None:
                self._leave(
                    source, found.link, "vault", "is an obsidian:// address of a vault with another name"
                )

    def _leave(self, source: str, link: Link, kind: str, reason: str) -> None:
        self.left.append(Problem(self.moved(source), link.line, kind, f"the link to {link.target} {reason}"))

    def _new_target(self, source: str, found: LinkSpan) -> str | None:
        """None if the link can stay as it is."""
        link, home = found.link, self.moved(source)
        if (meant := self._meaning(source, link)) is None:
            return None
        target = self.moved(meant)
        for choice in self._spellings(link, source, meant):
            written = choice if link.target != note_id(link.target) else note_id(choice)
            leads = self._after.resolve(replace(link, target=written), home)
            is_sayable = found.form != "wiki" or written == link.target or not set(written) & set("[]|#")
            if is_sayable and (leads == [target] or (not leads and not self._before.resolve(link, source))):
                return None if written == link.target else written
        self._leave(source, link, "name", f"cannot be made to name {target}")
        return None

    def _spellings(self, link: Link, source: str, meant: str) -> Iterator[str]:
        """What the link might say, the nearest to its present style first.

        An exact path stays exact, though a part of it would do here, since other programs need all of it.
        """
        target, home, written = self.moved(meant), self.moved(source), link.target
        relative = self._relative(target, home) + "/" * written.endswith("/")
        if (link.markdown or written.startswith(("./", "../"))) and _is_path(_beside(source, link), meant):
            if _is_path(_beside(home, link), target):
                yield written
            yield f"./{relative}" if written[0] == "." and relative[0] != "." else relative
        elif written.startswith(DENDRON):
            if posixpath.dirname(meant) == posixpath.dirname(target):
                yield written if meant == target else f"{written.rpartition('/')[0]}/{note_name(target)}"
            yield in_dendron_vault(target)
        elif written[0] == "/":  # from the top of the vault, or of a site or a Dendron vault inside it
            top = "".join(f"{part}/" for part in meant.split("/")[: -written.count("/")])
            yield written if meant == target else f"/{target.removeprefix(top)}"
            yield f"/{target}"
        else:
            is_exact = "/" in written and _is_path(written, meant)
            if meant == target or not is_exact:
                yield written
            if "/" not in written or (self._dialect.named_pages and not link.markdown):
                yield self._after.shortest(target) + target.removeprefix(note_id(target))
        yield from (target, relative)

    def _relative(self, target: str, home: str) -> str:
        """From the real root, since a link may lead to a file beside the vault."""
        return Path(os.path.relpath(self._root / target, (self._root / home).parent)).as_posix()

    def _meaning(self, source: str, link: Link) -> str | None:
        """The one file that a link means now, or the folder or hidden file that it names relatively."""
        if not link.target:
            return None
        if len(found := self._before.resolve(link, source)) == 1:
            return found[0]
        if found and sorted(map(self.moved, found)) != sorted(self._after.resolve(link, self.moved(source))):
            self._leave(source, link, "ambiguous-link", f"could mean any of {len(found)} files")
        beside = _beside(source, link)
        is_other = not found and not link.target.startswith("/") and os.path.exists(self._root / beside)
        return beside if is_other and (link.markdown or link.target[0] == ".") else None


def _beside(source: str, link: Link) -> str:
    """The path that a link names if it is read from the folder of `source`."""
    return posixpath.normpath(posixpath.join(posixpath.dirname(source), link.target))


def _is_path(written: str, path: str) -> bool:
    return note_id(fold(written)) == note_id(fold(path))
