"""Telling by its name whether a file is a vault's, and whether a repository holds source code."""

import os
import posixpath
import re
from collections.abc import Sequence
from pathlib import Path

# The kinds of file that Obsidian opens.
_CONTENT = re.compile(
    r"(?i)\.(?:md|markdown|base|canvas|pdf|avif|bmp|gif|jpe?g|png|svg|webp"
    r"|flac|m4a|mp3|ogg|wav|3gp|mkv|mov|mp4|ogv|webm)$"
)
_SETTINGS = re.compile(
    r"(?:^|/)(?:\.git(?:ignore|attributes|keep)|memtool(?:\.clash-\w+)?\.toml|dendron\.yml|logseq/config\.edn"
    r"|\.memtool/.+|\.obsidian[^/]*/.+\.(?:json|css|js))$"
)
_PACKAGE_FOLDERS = {"node_modules", "bower_components", "site-packages", "__pycache__", "__MACOSX"}
# A folder with one of these was filled by a package manager or a build, whatever it is called.
_PACKAGE_MARKS = ("pyvenv.cfg", "conda-meta", "CACHEDIR.TAG", "Manifest.lock", "autoload.php")
_SOURCE = (
    r"(?i)\.(?:py|ipynb|[cm]?[jt]sx?|vue|svelte|go|rs|[ch](?:pp|xx)?|cc|cs|fs|java|kts?|scala|swift|mm?|rb|php"
    r"|pl|lua|r|jl|exs?|erl|hs|ml|clj|el|vim|dart|zig|nim|nix|sol|sql|tf|sh|bash|zsh|ps1|ya?ml|html|s?css)$"
)
_MANIFEST = (
    r"pyproject\.toml|setup\.py|Cargo\.toml|go\.mod|pom\.xml|build\.gradle(?:\.kts)?|CMakeLists\.txt"
    r"|package\.json|composer\.json|Gemfile|mix\.exs|Package\.swift|Dockerfile|Makefile"
)
_NOTES_PER_SCRIPT = 10  # with more notes than this to each source file, those are a vault's scripts


def is_content(path: str) -> bool:
    """A note, a canvas or an attachment."""
    return bool(_CONTENT.search(path)) and not posixpath.basename(path).startswith(".")


class NewFiles:
    """Which new files of a vault may be committed unasked. It looks at each folder once."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._foreign: dict[str, str | None] = {"": None}

    def are_wanted(self, path: str) -> bool:
        return not self.foreign_folder(path) and (is_content(path) or bool(_SETTINGS.search(path)))

    def foreign_folder(self, path: str) -> str | None:
        """The outermost folder of a path that holds dependencies, or another program's hidden files."""
        folder = posixpath.dirname(path)
        if folder not in self._foreign:
            outer = self.foreign_folder(folder)
            self._foreign[folder] = outer or (f"{folder}/" if self._is_foreign(folder) else None)
        return self._foreign[folder]

    def _is_foreign(self, folder: str) -> bool:
        name = posixpath.basename(folder)
        if name.startswith("."):
            return not name.startswith((".memtool", ".obsidian"))
        marks = (*_PACKAGE_MARKS, "modules.txt") if name == "vendor" else _PACKAGE_MARKS
        return name in _PACKAGE_FOLDERS or any(os.path.lexists(self._root / folder / mark) for mark in marks)


def is_source_code(tracked: Sequence[str]) -> bool:
    """Whether these are the files of a program, and not of a vault with a few scripts."""
    visible = [name for name in tracked if "/." not in f"/{name}"]
    sources = sum(1 for name in visible if re.search(_SOURCE, name))
    notes = sum(name.lower().endswith(".md") for name in visible)
    has_manifest = any(re.fullmatch(_MANIFEST, name) for name in visible)
    return has_manifest or (sources > 0 and sources * _NOTES_PER_SCRIPT >= notes)
