"""Making the links of imported notes lead to where their targets have been put."""

import posixpath
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from urllib.parse import quote

from memtool.exchange.records import Draft, Page
from memtool.notes import edits, header
from memtool.notes.blocks import mask_code
from memtool.notes.links import LinkSpan, find_links
from memtool.notes.names import Files, anchor, fold, slug, stem
from memtool.notes.note import Link, may_hold_links


def compose_draft(draft: Draft, target: Callable[[str], str | None]) -> bytes:
    """`target` gives what a wikilink to a source should say, or None if the vault has no such note."""
    fields = {"title": draft.title, **draft.fields, "source": draft.source}
    for key, sources in draft.links.items():
        fields[key] = [f"[[{name}]]" for name in dict.fromkeys(map(target, sources)) if name]
    lines = [
        f"- {relation.label} [[{target(relation.target) or slug(relation.name)}]]"
        for relation in draft.relations
    ]
    return edits.compose(fields, "\n\n".join(filter(None, [draft.text, "\n".join(lines)])))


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

    def relinked(self, page: Page, path: str) -> str:
        text = page.text
        if not may_hold_links(text):
            return text
        parts = header.split(text)
        pieces, position = [], 0
        for found in find_links(parts.head + mask_code(parts.body)):
            meant = self._meant(found.link, page.place.file)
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
            return quote(self._vault.shortest(meant), safe=""), found.end
        if found.link.markdown:
            return quote(posixpath.relpath(f"/{meant}", f"/{posixpath.dirname(path)}")), found.end
        target, close = self._vault.shortest(meant), text.index("]]", found.end)
        rest = text[found.end : close]
        if "|" in rest or stem(target) == stem(found.link.target) or text.endswith("![[", 0, found.start):
            return target, found.end
        in_table = text.startswith("|", text.rfind("\n", 0, found.start) + 1)
        bar = "\\|" if in_table else "|"
        return f"{target}{rest}{bar}{found.link.target}", close
