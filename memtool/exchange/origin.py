"""The file, folder or zip archive that is being imported. Importers reach the disk only through this.

Every name is looked up in a listing made here, so one from an index file cannot lead outside.
"""

import os
import re
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property, partial
from pathlib import Path
from typing import IO

from memtool.errors import MemtoolError, Reporter
from memtool.exchange.records import LARGEST_RECORD, MIXED_ENCODING, TOO_LARGE, BadRecordError, Skip
from memtool.locations import OBSIDIAN_SETTINGS, VAULT_FILE
from memtool.text import decode, has_unread_bytes, is_binary, open_text, plain

CHATS = re.compile(r"(?i)(?:^|/)(?:conversations(?:[-_ ]?\(?\d+\)?)?|memories(?:/[^/]+)?)\.json$")
_HEAD = 2**16
_NOT_CONTENT = ("__MACOSX", "node_modules")
_VAULT_SETTINGS = (VAULT_FILE, OBSIDIAN_SETTINGS)  # these make notes private by their paths
_UNREADABLE = (OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error, UnicodeError)


@dataclass(frozen=True)
class Member:
    size: int
    day: str  # when it was last changed
    open: Callable[[], IO[bytes]]
    path: Path | None = None  # None inside an archive


@dataclass
class Origin:
    name: str  # of the file or folder itself
    members: dict[str, Member]  # by relative path, in order
    is_file: bool
    reporter: Reporter
    vault: Path | None = None  # a folder with the settings of the vault that it is from
    place: str = ""  # where it was in that vault, with a closing slash
    refused: list[Skip] = field(default_factory=list)  # names that lead outside, and unreadable folders
    hidden: int = 0  # files and folders that are not listed, such as `.git`
    _progress: dict[str, int] = field(default_factory=dict)
    _done: int = 0

    def named(self, *suffixes: str) -> list[str]:
        """The files with one of these endings. A file that was given by itself may have any name."""
        return [name for name in self.members if self.is_file or name.lower().endswith(suffixes)]

    @cached_property
    def size(self) -> int:
        return sum(member.size for member in self.members.values())

    @property
    def is_blank(self) -> bool:
        return self.is_file and self.size < _HEAD and not self.head(self.name)

    @contextmanager
    def binary(self, name: str) -> Iterator[IO[bytes]]:
        self._progress.setdefault(name, 0)
        with self._peek(name) as file:
            yield file

    @contextmanager
    def _peek(self, name: str) -> Iterator[IO[bytes]]:
        try:
            with self.members[name].open() as file:
                yield file
        except _UNREADABLE as error:
            raise BadRecordError(f"it cannot be read: {getattr(error, 'strerror', '') or error}") from None

    def head(self, name: str) -> str:
        """How a file begins, for recognising it. Empty if it cannot be read."""
        try:
            with self._peek(name) as file:
                return plain(open_text(file).read(_HEAD)).lstrip("\ufeff \t\n")
        except BadRecordError:
            return ""

    def data(self, name: str) -> bytes:
        with self.binary(name) as file:
            data = file.read(min(self.members[name].size, LARGEST_RECORD) + 1)
        self._advance(name, len(data))
        if len(data) > LARGEST_RECORD:
            raise BadRecordError(TOO_LARGE)
        return data

    def text(self, name: str) -> str:
        text, style = decode(self.data(name))
        if is_binary(text):
            raise BadRecordError("it is not a text file")
        if has_unread_bytes(text) or (style.damaged and "\ufffd" in text):
            raise BadRecordError(MIXED_ENCODING)
        return plain(text)

    @contextmanager
    def stream(self, name: str) -> Iterator[Callable[[int], str]]:
        """A function that reads so many more characters of a file of any size, with LF line endings."""
        with self.binary(name) as file:
            text = open_text(file)

            def read(count: int) -> str:
                piece = text.read(count)
                self._advance(name, file.tell())
                return piece

            yield read

    def unread(self) -> list[str]:
        return [name for name in self.members if name not in self._progress]

    def _advance(self, name: str, position: int) -> None:
        self._done += position - self._progress.get(name, 0)
        self._progress[name] = position
        if self._done < self.size:
            self.reporter.progress("Reading", self._done, self.size)


@contextmanager
def open_origin(
    given: str | os.PathLike[str] | IO[bytes], vault: Path, reporter: Reporter
) -> Iterator[Origin]:
    with ExitStack() as stack:
        if not isinstance(given, str | os.PathLike):
            path = _saved(given, stack)
        elif (path := Path(os.path.expanduser(given))).is_fifo():
            path = _saved(stack.enter_context(path.open("rb")), stack)
        if path.is_dir():
            origin = _folder(Path(os.path.realpath(path)), vault, reporter)
        elif path.is_file():
            origin = _file(path, stack, reporter)
        else:
            raise MemtoolError(
                f"{path}: {'not a file or folder' if path.exists() else 'no such file or folder'}"
            )
        if not origin.is_file and not origin.named(".md", ".markdown"):
            _enter_chat_archives(origin, stack)
        try:
            yield origin
        finally:
            reporter.progress("Reading", origin.size, origin.size)


def _saved(pipe: IO[bytes], stack: ExitStack) -> Path:
    path = Path(stack.enter_context(tempfile.TemporaryDirectory()), "input")
    with path.open("wb") as file:
        shutil.copyfileobj(pipe, file)
    return path


def _member(path: Path) -> Member:
    found = path.stat()
    day = date.fromtimestamp(min(max(found.st_mtime, 86400), 2**33)).isoformat()
    return Member(found.st_size, day, lambda: path.open("rb"), path)


def _is_content(name: str) -> bool:
    return not name.startswith(".") and name not in _NOT_CONTENT


def _folder(root: Path, vault: Path, reporter: Reporter) -> Origin:
    if root.is_relative_to(vault) and all(map(_is_content, root.relative_to(vault).parts)):
        raise MemtoolError(f"{root} is in the vault already, so its Markdown files are notes as they are")
    origin = Origin(root.name, {}, False, reporter, *_enclosing_vault(root))

    def refuse(path: str | Path, reason: str | None) -> None:
        origin.refused.append(Skip(Path(path).relative_to(root).as_posix(), 0, str(reason)))

    for parent, folders, names in os.walk(root, onerror=lambda error: refuse(error.filename, error.strerror)):
        origin.hidden += sum(not _is_content(name) for name in [*folders, *names])
        folders[:] = sorted(name for name in folders if _is_content(name) and Path(parent, name) != vault)
        for path in (Path(parent, name) for name in sorted([*filter(_is_content, names), *folders])):
            try:
                if path.is_symlink() and not Path(os.path.realpath(path)).is_relative_to(root):
                    refuse(path, "it is a link that leads outside the folder")
                elif path.is_file():
                    origin.members[path.relative_to(root).as_posix()] = _member(path)
            except OSError as error:
                refuse(path, error.strerror)
    return origin


def _file(path: Path, stack: ExitStack, reporter: Reporter) -> Origin:
    with path.open("rb") as file:
        if file.read(4) not in (b"PK\3\4", b"PK\5\6"):
            vault, place = _enclosing_vault(Path(os.path.realpath(path.parent)))
            return Origin(path.name, {path.name: _member(path)}, True, reporter, vault, place)
    try:
        archive = stack.enter_context(zipfile.ZipFile(path))
    except (zipfile.BadZipFile, NotImplementedError, ValueError) as error:
        raise MemtoolError(f"{path}: the zip archive is damaged or incomplete ({error})") from None
    origin = _archive(path.name, archive, reporter)
    origin.vault = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    _unpack_settings(archive, origin, origin.vault)
    if len(origin.members) == 1 and re.fullmatch(r"[^/]+\.jsonl?", only := next(iter(origin.members))):
        origin.name, origin.is_file = only, True
    return origin


def _enclosing_vault(folder: Path) -> tuple[Path | None, str]:
    """The nearest folder that has a vault's settings, and the way down from it."""
    for above in (folder, *folder.parents):
        if any(os.path.isfile(above / name) for name in _VAULT_SETTINGS):
            return above, "".join(f"{part}/" for part in folder.relative_to(above).parts)
    return None, ""


def _unpack_settings(archive: zipfile.ZipFile, origin: Origin, folder: Path) -> None:
    stored = {info.filename.replace("\\", "/").removeprefix("./"): info for info in archive.infolist()}
    for name in _VAULT_SETTINGS:
        if info := stored.get(name) or stored.get(f"{origin.name}/{name}"):
            (folder / name).parent.mkdir(exist_ok=True)
            try:
                with archive.open(info) as file:
                    (folder / name).write_bytes(file.read(LARGEST_RECORD))
            except _UNREADABLE as error:
                raise MemtoolError(
                    f"{info.filename}, which names private notes, is damaged ({error})"
                ) from None


def _archive(name: str, archive: zipfile.ZipFile, reporter: Reporter) -> Origin:
    origin = Origin(name, {}, False, reporter)
    entries = sorted(
        (info for info in archive.infolist() if not info.is_dir()), key=lambda info: info.filename
    )
    for info in entries:
        parts = info.filename.replace("\\", "/").removeprefix("./").split("/")
        if ".." in parts or not parts[0] or parts[0].endswith(":"):
            origin.refused.append(Skip(info.filename, 0, "its name leads outside the archive"))
        elif "/".join(parts) in origin.members:
            origin.refused.append(Skip(info.filename, 0, "an earlier file in the archive has the same name"))
        elif all(parts) and _is_archived_content(parts):
            day = "{}-{:02}-{:02}".format(*info.date_time)
            origin.members["/".join(parts)] = Member(info.file_size, day, partial(archive.open, info))
    _enter_only_folder(origin)
    origin.hidden = len(entries) - len(origin.members) - len(origin.refused)
    return origin


def _enter_chat_archives(origin: Origin, stack: ExitStack) -> None:
    """An account's whole export has the conversations in zip archives of their own."""
    for name in origin.named(".zip"):
        try:
            file = stack.enter_context(origin.members[name].open())
            inner = _archive(name, stack.enter_context(zipfile.ZipFile(file)), origin.reporter)
        except (*_UNREADABLE, ValueError) as error:
            origin.refused.append(Skip(name, 0, f"the zip archive is damaged or incomplete ({error})"))
            del origin.members[name]
            continue
        folder = name if inner.name == name else f"{name}/{inner.name}"
        members = {f"{folder}/{path}": member for path, member in inner.members.items()}
        if any(map(CHATS.search, members)):
            del origin.members[name]
            origin.members |= members
            origin.refused += inner.refused
            origin.hidden += inner.hidden


def _is_archived_content(parts: list[str]) -> bool:
    """The top folder may be hidden, since it may be the one that was zipped."""
    is_in_folder = len(parts) > 1 and parts[0] not in _NOT_CONTENT
    return all(map(_is_content, parts[1:] if is_in_folder else parts))


def _enter_only_folder(origin: Origin) -> None:
    """Zipping a folder puts everything under its name, which may be a hidden one such as `.memory`."""
    tops = {name.partition("/")[0] for name in origin.members}
    if len(tops) == 1 and not tops & origin.members.keys():
        origin.name = tops.pop()
        origin.members = {name.partition("/")[2]: member for name, member in origin.members.items()}
    else:
        origin.members = {name: member for name, member in origin.members.items() if _is_content(name)}
