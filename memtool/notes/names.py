"""Names: file names that work everywhere, tags, and which file a link means."""

import json
import posixpath
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable

from memtool.errors import UsageError
from memtool.notes.note import Link, note_id

_LONGEST_SLUG = 80  # bytes
_RESERVED = re.compile(r"(?:con|prn|aux|nul|com\d|lpt\d)(?:\.|$)", re.IGNORECASE)


def fold(name: str) -> str:
    """A name as it is compared: without letter case, and with accents composed."""
    return name.lower() if name.isascii() else unicodedata.normalize("NFC", name).casefold()


def anchor(heading: str) -> str:
    """The words of a heading, in any script, joined by dashes."""
    if heading.isascii():
        return "-".join(re.findall("[a-z0-9]+", heading.replace("'", "").lower()))
    kept = (c if unicodedata.category(c)[0] in "LMN" else " " for c in re.sub("['’]", "", heading).lower())
    return unicodedata.normalize("NFC", "-".join("".join(kept).split()))


def slug(title: str) -> str:
    """A readable file name, without `.md`, that Windows and macOS accept."""
    name = anchor(title[:400])
    if len(name.encode()) > _LONGEST_SLUG:
        name = name.encode()[:_LONGEST_SLUG].decode(errors="ignore")
        name = name.rpartition("-")[0] if "-" in name[len(name) // 2 :] else name
    return f"{name}-note" if _RESERVED.match(name) else name or "note"


def free_path(scope: str, title: str, taken: Callable[[str], bool]) -> str:
    """A path for a new note in a scope. `taken` is asked about each candidate."""
    base = posixpath.join(scope, slug(title))
    path, number = f"{base}.md", 1
    while taken(path):
        number += 1
        path = f"{base}-{number}.md"
    return path


def unportable(path: str) -> str | None:
    """Why a path would break a checkout on Windows or macOS, or a link in Obsidian."""
    for part in path.split("/"):
        if bad := re.search(r'[<>:"\\|?*#^\x00-\x1f\ud800-\udfff]|\[\[|\]\]|%%', part):
            return f"it contains {bad[0]!r}"
        if _RESERVED.match(part):
            return f"Windows reserves the name {part!r}"
        if part.endswith((" ", ".")):
            return f"{part!r} ends with a space or a dot"
        if len(part.encode()) > 255:
            return "a name is longer than 255 bytes"
    return None


def clean_scope(scope: str) -> str:
    """A scope to write into, as a relative folder."""
    parts = [part for part in scope.strip().replace("\\", "/").split("/") if part not in ("", ".")]
    if scope.strip().startswith(("/", "~")) and parts:
        raise UsageError(f"the scope {scope!r} must be a folder inside the vault, such as projects/shop")
    if any(part.startswith(".") for part in parts):
        raise UsageError(f"the scope {scope!r} is hidden or leads outside the vault")
    if reason := unportable("/".join(parts)):
        raise UsageError(f"the scope {scope!r} cannot be a folder: {reason}")
    return "/".join(parts)


def clean_tags(tags: str | Iterable[str] | None) -> tuple[str, ...]:
    """Tags from a list, `a, b`, `#a #b` or a JSON list, without `#` and repeats; spaces become dashes."""
    if isinstance(tags, str) and tags.lstrip().startswith("["):
        try:
            tags = [str(tag) for tag in json.loads(tags)]
        except (ValueError, RecursionError):
            tags = str(tags).strip("[] ")
    found: dict[str, str] = {}
    for item in [tags] if isinstance(tags, str) else tags or ():
        for piece in re.split(r"[,;，、]|\s#", item):
            if tag := "-".join(piece.strip("#\"' \t\n").split()):
                found.setdefault(fold(tag), tag)
    return tuple(found.values())


def stem(target: str) -> str:
    """The folded file name in a path or a link's target, without `.md`."""
    return _key(target).rpartition("/")[2]


class Files:
    """The paths of a vault, for resolving links as Obsidian does."""

    def __init__(self, paths: Iterable[str]) -> None:
        self._by_stem: dict[str, list[str]] = defaultdict(list)
        for path in paths:
            self._by_stem[stem(path)].append(path)

    def named(self, name: str) -> list[str]:
        """The files whose path is `name` or ends with it, folder by folder, in any letter case."""
        tail = "/" + _key(name)
        return [p for p in self._by_stem.get(stem(name), ()) if _key("/" + p).endswith(tail)]

    def resolve(self, link: Link, source: str) -> list[str]:
        """The file that a link in `source` means: none if it is broken, several if it is ambiguous."""
        if not link.target:
            return [source]
        beside = posixpath.normpath(posixpath.join(posixpath.dirname(source), link.target))
        rooted = link.target.lstrip("/")
        namesakes = self._by_stem.get(stem(link.target), ())
        for wanted in (beside, rooted) if link.markdown else (rooted, beside):
            if found := [path for path in namesakes if _key(path) == _key(wanted)]:
                return [path for path in found if path in (wanted, f"{wanted}.md")] or found
        return self.named(rooted)

    def shortest(self, path: str) -> str:
        """What a wikilink to `path` should say: the bare name if that is unique, else the path."""
        others = [other for other in self._by_stem.get(stem(path), ()) if other != path]
        return note_id(path if others else path.rpartition("/")[2])


def _key(path: str) -> str:
    return note_id(fold(path))
