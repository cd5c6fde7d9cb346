"""Names: file names that work everywhere, tags, and which file a link means."""

import json
import posixpath
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator

from memtool.errors import UsageError
from memtool.notes.dates import day_names
from memtool.notes.dialects import MARKDOWN, Dialect
from memtool.notes.note import Link, Note, note_id, note_name

DENDRON = "dendron://"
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


def page_name(path: str) -> str:
    """What Logseq calls the page in a file: `A___B.md` and `A%2FB.md` are `A/B`."""
    from urllib.parse import unquote

    return unquote(note_name(path).replace("___", "/"))


class Files:
    """The paths of a vault, and the one rule for which of them a link means.

    `titled` gives the paths whose notes have a title or an alias, for dialects that link by those.
    `unsearched` are attachments and ignored notes, which a bare name means only if no other file has it.
    """

    def __init__(
        self,
        paths: Iterable[str],
        dialect: Dialect = MARKDOWN,
        titled: Callable[[str], list[str]] = lambda name: [],
        unsearched: Iterable[str] = (),
    ) -> None:
        self.dialect, self.titled, self._unsearched = dialect, titled, set(unsearched)
        self._by_stem: dict[str, list[str]] = defaultdict(list)
        self._pages: dict[str, list[str]] = defaultdict(list)
        for path in [*paths, *sorted(self._unsearched)]:
            self._by_stem[stem(path)].append(path)
            if dialect.named_pages and path != note_id(path) and path not in self._unsearched:
                for name in self._page_names(path):
                    self._pages[name].append(path)

    def __iter__(self) -> Iterator[str]:
        return (path for paths in self._by_stem.values() for path in paths)

    def renamed(self, moved: Callable[[str], str]) -> "Files":
        """The same files under other paths."""
        searched = (moved(path) for path in self if path not in self._unsearched)
        return Files(
            searched,
            self.dialect,
            lambda name: [*map(moved, self.titled(name))],
            map(moved, self._unsearched),
        )

    @staticmethod
    def _page_names(path: str) -> set[str]:
        name = page_name(path)
        return set(map(fold, [name, *day_names(name)]))

    def link_stems(self, note: Note) -> set[str]:
        """The `stem` of every link that may lead to a note."""
        if not self.dialect.named_pages:
            return {stem(note.path)}
        return set(map(stem, [note.path, note.title, *note.aliases, *self._page_names(note.path)]))

    def named(self, name: str) -> list[str]:
        """The files whose path is `name` or ends with it, folder by folder, in any letter case."""
        tail = "/" + _key(name)
        found = [p for p in self._by_stem.get(stem(name), ()) if _key("/" + p).endswith(tail)]
        return [path for path in found if path not in self._unsearched] or found

    def resolve(self, link: Link, source: str) -> list[str]:
        """The file that a link in `source` means: none if it is broken, several if it is ambiguous."""
        if not link.target:
            return [source]
        if link.target.startswith(DENDRON):
            vault, _, name = link.target.removeprefix(DENDRON).partition("/")
            found = self.named(name)
            return [path for path in found if vault in path.split("/")[:-1]] or found
        is_page = self.dialect.named_pages and not link.markdown
        if is_page and (pages := self._pages.get(fold(link.target)) or self.titled(link.target)):
            return pages
        beside = posixpath.normpath(posixpath.join(posixpath.dirname(source), link.target))
        rooted = link.target.lstrip("/")
        namesakes = self._by_stem.get(stem(link.target), ())
        for wanted in (beside, rooted) if link.markdown else (rooted, beside):
            if found := [path for path in namesakes if _key(path) == _key(wanted)]:
                return [path for path in found if path in (wanted, f"{wanted}.md")] or found
        return self.named(rooted)

    def shortest(self, path: str) -> str:
        """What a wikilink to `path` should say: the bare name if that is unique, else the path."""
        if self.dialect.named_pages and self._pages.get(fold(page_name(path))) == [path]:
            return page_name(path)
        is_teams = path.startswith("@")  # a note of the same name here would take the link over
        if not is_teams and not any(other != path for other in self._by_stem.get(stem(path), ())):
            return note_name(path)
        qualified = in_dendron_vault(path)
        is_clear = self.dialect.label_first and self.resolve(Link(qualified, "", "", 0, False), "") == [path]
        return qualified if is_clear else note_id(path)


def in_dendron_vault(path: str) -> str:
    """A Dendron vault is named for its folder. One that is self-contained keeps its notes in `notes`."""
    folder = posixpath.dirname(path).removesuffix("/notes")
    return f"{DENDRON}{posixpath.basename(folder)}/{note_name(path)}"


def _key(path: str) -> str:
    return note_id(fold(path))
