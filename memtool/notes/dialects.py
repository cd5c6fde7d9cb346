"""How the apps that people keep notes in differ. A vault's app is recognised by its marker files."""

import os
from pathlib import Path
from typing import NamedTuple


class Dialect(NamedTuple):
    name: str = "Markdown"  # with no marker, notes are read as Obsidian reads them
    markers: tuple[str, ...] = ()
    label_first: bool = False  # [[label|target]], and [[dendron://vault/target]]
    dotted_tags: bool = False  # #a.b is one tag
    named_pages: bool = False  # a link names a page by title or alias, and `key:: value` lines are its header
    placeholders: bool = False  # a wikilink to a page that has no file is no mistake
    ignored: tuple[str, ...] = ()  # the app's own copies of notes, as .gitignore patterns
    vault: str = ""  # this vault's name in obsidian:// addresses; empty accepts any


MARKDOWN = Dialect()
# The first with a marker wins. Obsidian is last, since it is often used on another app's folder.
DIALECTS = (
    Dialect("Dendron", ("dendron.yml",), label_first=True, dotted_tags=True),
    Dialect(
        "Logseq",
        ("logseq/config.edn",),
        dotted_tags=True,
        named_pages=True,
        placeholders=True,
        ignored=("/logseq/bak/", "/logseq/version-files/"),
    ),
    Dialect("Foam", (".foam", ".vscode/foam.json"), placeholders=True),
    Dialect("Obsidian", (".obsidian",)),
)


def detect(root: Path) -> Dialect:
    marked = (each for each in DIALECTS if any(os.path.exists(f"{root}/{name}") for name in each.markers))
    return next(marked, MARKDOWN)._replace(vault=root.name)
