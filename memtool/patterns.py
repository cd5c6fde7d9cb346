"""Patterns as in .gitignore, matched against paths in a vault."""

import re
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from memtool.text import read_text

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

Rules = tuple[tuple[str, str], ...]  # from the root down: a folder and the text of its rules
_ALWAYS_IGNORED = "node_modules/\n__MACOSX/"


def root_rules(ignore: Sequence[str]) -> Rules:
    """The setting `ignore` comes last, as the rules that win."""
    return ("", _ALWAYS_IGNORED), ("", "\n".join(ignore))


def with_gitignore(rules: Rules, prefix: str, file: Path) -> Rules:
    return *rules[:-1], (prefix, read_text(file.read_bytes())), rules[-1]


def matching(rules: Rules, prefix: str, names: Sequence[str]) -> list[str]:
    """Which of these names, in the folder `prefix`, the rules match. A folder's name ends in a slash."""
    verdicts: dict[str, bool] = {}
    listing = "\n".join([prefix, *names])
    for folder, text in rules:
        if lines := tuple(line for line in text.splitlines() if _may_match(line, listing)):
            spec = _compiled(lines)
            found = ((name, spec.check_file(prefix[len(folder) :] + name).include) for name in names)
            verdicts |= {name: verdict for name, verdict in found if verdict is not None}
    return [name for name, verdict in verdicts.items() if verdict]


def matching_paths(lines: Sequence[str], paths: Sequence[str]) -> set[str]:
    """Which of these whole paths the patterns match."""
    likely: set[str] = set()
    for line in lines:
        longest = max(literals(line), key=len)
        likely.update(path for path in paths if longest in path)
    return set(matching((("", "\n".join(lines)),), "", list(likely))) if likely else set()


def ignored(root: Path, ignore: Sequence[str], paths: Sequence[str]) -> list[str]:
    """Which of these paths a scan of the vault would pass over, whether they exist or not."""
    folders: dict[str, list[str]] = {}
    for path in paths:
        folder, slash, name = path.rpartition("/")
        folders.setdefault(folder + slash, []).append(name)
    return [
        folder + name
        for folder, names in folders.items()
        for name in _ignored_in(root, ignore, folder, names)
    ]


def _ignored_in(root: Path, ignore: Sequence[str], folder: str, names: list[str]) -> list[str]:
    rules, prefix = root_rules(ignore), ""
    for part in folder.split("/"):
        if (file := root / prefix / ".gitignore").is_file() and not file.is_symlink():
            rules = with_gitignore(rules, prefix, file)
        if part:
            if matching(rules, prefix, [f"{part}/"]):
                return names
            prefix += f"{part}/"
    return matching(rules, prefix, names)


def literals(rule: str) -> list[str]:
    """The parts of a rule that every path which it matches has."""
    plain = rule.strip().removeprefix("!").replace("\\#", "#")  # every vault's .gitignore has `\#*#`
    return re.split(r"[*?/\s]|[\[\\].*", plain)


def _may_match(rule: str, listing: str) -> bool:
    """Whether the listing holds each literal part of a rule. Most fail this, which spares the matcher."""
    return bool(rule.strip()) and rule[0] != "#" and all(part in listing for part in literals(rule))


@lru_cache(64)
def _compiled(lines: tuple[str, ...]) -> "GitIgnoreSpec":
    from pathspec import GitIgnoreSpec

    def is_valid(line: str) -> bool:
        try:
            return bool(GitIgnoreSpec.from_lines([line], backend="simple"))
        except ValueError:  # git passes over such a line too
            return False

    return GitIgnoreSpec.from_lines(filter(is_valid, lines), backend="simple")
