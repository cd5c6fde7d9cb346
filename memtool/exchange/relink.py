"""Making the links of imported notes lead to where their targets have been put."""

import posixpath
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from memtool.notes import header
from memtool.notes.blocks import mask_code
from memtool.notes.links import LinkSpan, find_links
from memtool.notes.names import Files, anchor, fold, stem
from memtool.notes.note import Link, may_hold_links


class Relinker:
    """Finds what a link meant in the source, and rewrites it only if it would not mean that in the vault."""

    def __init__(
        self, moved: Mapping[str, str], names: Iterable[tuple[str, Sequence[str]]], vault: Files
    ) -> None:
        """`moved` maps a file of the source to its path in the vault; `names` are what else it was called."""
        self._moved = {file.removesuffix(".markdown"): path for file, path in moved.items()} | dict(moved)
        self._vault, self._source = vault, Files(self._moved)
        self._named: dict[str, list[str]] = defaultdict(list)
        for file, others in names:
            for key in {key for name in others if name for key in (fold(name), anchor(name))} - {""}:
                self._named[key].append(file)

    def relinked(self, text: str, file: str, path: str) -> str:
        """The text of the source's `file`, as it must be at `path` in the vault."""
        if not may_hold_links(text):
            return text
        parts = header.split(text)
        pieces, position = [], 0
        for found in find_links(parts.head + mask_code(parts.body)):
            meant = self._meant(found.link, file)
            if meant and self._vault.resolve(found.link, path) != [meant]:
                written, end = self._rewritten(text, found, path, meant)
                pieces += [text[position : found.start], written]
                position = end
        return "".join([*pieces, text[position:]])

    def _meant(self, link: Link, file: str) -> str | None:
        if not link.target:
            return None
        named = [] if link.markdown else self._named.get(fold(link.target), [])
        found = named or self._source.resolve(link, file)
        found = found or ([] if link.markdown else self._named.get(anchor(link.target), []))
        near = [other for other in found if posixpath.dirname(other) == posixpath.dirname(file)]
        return self._moved[candidates[0]] if len(candidates := near or found) == 1 else None

    def _rewritten(self, text: str, found: LinkSpan, path: str, meant: str) -> tuple[str, int]:
        """The new target, and where the text that it replaces ends. A wikilink keeps its words as a label."""
        if found.form == "uri":
            return found.spell(self._vault.shortest(meant)), found.end
        if found.link.markdown:
            return found.spell(posixpath.relpath(f"/{meant}", f"/{posixpath.dirname(path)}")), found.end
        target, close = self._vault.shortest(meant), text.index("]]", found.end)
        rest = text[found.end : close]
        if "|" in rest or stem(target) == stem(found.link.target) or text.endswith("![[", 0, found.start):
            return target, found.end
        in_table = text.startswith("|", text.rfind("\n", 0, found.start) + 1)
        bar = "\\|" if in_table else "|"
        return f"{target}{rest}{bar}{found.link.target}", close
