"""`move`: a new place for a note, an attachment or a folder, with every link still meaning what it meant."""

import os
import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from memtool import files, patterns, policy, write
from memtool.errors import ConflictError, MemtoolError, NotFoundError, UsageError
from memtool.git.screening import ignored_among
from memtool.git.transaction import remove_empty_folders
from memtool.notes.approval import is_approved
from memtool.notes.edits import transform
from memtool.notes.links import is_canvas
from memtool.notes.names import clean_scope, fold, unportable
from memtool.notes.note import LARGEST_NOTE, Problem, note_id
from memtool.notes.parse import parse_file, parse_note
from memtool.notes.relinking import Relinker
from memtool.operations import lookup
from memtool.operations.disclosure import masked
from memtool.operations.new_paths import namesake, spelt_as_on_disk
from memtool.recall import usage
from memtool.text import read_text
from memtool.workspace import Workspace
from memtool.write import Change

_LISTED = 20  # links that could not be rewritten, each with a notice


@dataclass(frozen=True)
class Moved:
    id: str
    path: str
    previous: str  # the id it had
    relinked: tuple[str, ...]  # the other notes and canvases whose links were rewritten
    dry_run: bool
    commit: str | None
    left: tuple[Problem, ...] = ()  # what names the old place and could not be rewritten


def move(ws: Workspace, id: str, destination: str, *, dry_run: bool = False) -> Moved:
    """Rename a note, an attachment or a folder, or with a trailing `/` put it in a folder. Links follow."""
    with write.lock(ws), ws.one_scan():
        old = _source(ws, id)
        if files.inside(ws.root, old).resolve() != ws.root / old:  # its target would be copied
            raise UsageError(f"{old} is a symlink, or lies behind one; nothing was changed")
        new = _destination(ws, old, destination)
        moves = _folder_moves(ws, old, new) if (ws.root / old).is_dir() else {old: new}
        _refuse_breaking_symlinks(ws, old)
        snapshot, visible = ws.snapshot(whole=True), list(lookup.visible_files(ws.root))
        relinker = Relinker(ws.root, lookup.all_files(snapshot, visible), old, new)
        linking = {note.path for note in snapshot.notes() if relinker.bears_on(note)}
        linking |= {path for path in visible if is_canvas(path) and _is_plain_file(ws, path)}
        if policy.is_agent(ws):
            _refuse_hidden_links(ws, relinker, linking)
        else:  # the index has no links to other vaults, and this one may have had another name
            linking |= {path for path in snapshot.paths if b"obsidian://" in _bytes(ws, path)}
        rewritable = linking.union(snapshot.paths)
        changes, relinked = [], []
        for path in sorted(linking | moves.keys()):
            before = lookup.read(ws, path) if path in rewritable else (ws.root / path).read_bytes()
            after = _relinked(ws, relinker, path, before) if path in linking else before
            if path in moves:
                changes += [Change(moves[path], None, after), Change(path, before, None)]
            elif after != before:
                changes.append(Change(path, before, after))
                relinked.append(note_id(path))
        left = relinker.left
        if policy.is_agent(ws):  # the link may be one that is concealed
            left = [replace(problem, message="a link here could not be rewritten") for problem in left]
        else:
            left += _other_mentions(ws, relinker, set(visible) - rewritable)
        is_exposed = (
            old in moves
            and policy.is_private(ws, old)
            and not policy.is_private(ws, new, (ws.root / old).read_bytes())
        )
        states = {path: os.stat(ws.root / path) for path in moves}
        message = f"Move {note_id(old)} to {note_id(new)}"
        receipt = write.save(ws, changes, operation="move", message=message, dry_run=dry_run)
        if not dry_run:
            _keep_file_states(ws, old, new, moves, states)
            usage.carry(
                ws, {note_id(path): note_id(to) for path, to in moves.items() if path != note_id(path)}
            )
    if is_exposed:
        ws.reporter.notice(f"{old} is private by its path, and {new} is not: agents can read it there")
    for problem in left[:_LISTED]:
        ws.reporter.notice(f"not rewritten: {problem}")
    if left[_LISTED:]:
        ws.reporter.notice(f"{len(left) - _LISTED} more are not rewritten; --json lists them all")
    return Moved(note_id(new), new, note_id(old), tuple(relinked), dry_run, receipt.commit, tuple(left))


def _source(ws: Workspace, name: str) -> str:
    """The path of what is to move. If a note and a folder share a name, a trailing `/` means the folder."""
    if path := lookup.exact_path(ws, name):
        return path
    path = name.strip().replace("\\", "/").removeprefix("./").rstrip("/")
    is_other = path and path == note_id(path) and not any(part[:1] in ("", ".") for part in path.split("/"))
    if is_other and not policy.is_agent(ws) and namesake(ws.root, path) == path:
        with suppress(NotFoundError):
            if "/" not in name and (note := lookup.locate(ws, name)) and (ws.root / path).is_dir():
                ws.reporter.notice(f"{name} is taken to mean the note {note_id(note)}; the folder is {path}/")
                return note
        return path
    if name.endswith("/"):
        policy.require_person(ws, "move a folder")
    return lookup.locate(ws, name)


def _destination(ws: Workspace, old: str, destination: str) -> str:
    text = destination.strip().replace("\\", "/")
    if not text:
        raise UsageError("give it a new name, or a folder that ends with /")
    folder, name = posixpath.split(text)
    is_folder = (ws.root / old).is_dir()
    names_folder = name in ("", ".") or text[0] in "/~"  # `clean_scope` refuses a path outside the vault
    if names_folder or (os.path.isdir(ws.root / clean_scope(folder) / name) and fold(text) != fold(old)):
        folder, name = text, posixpath.basename(old)
    ending = "" if is_folder else posixpath.splitext(old)[1].lower()
    name = name if name.lower().endswith(ending) else name + ending
    if reason := unportable(name) or (re.search(r"[\[\]]", name) and "links cannot hold a bracket"):
        raise UsageError(f"{name!r} cannot be its name: {reason}")
    if name.startswith("."):
        raise UsageError(f"{name!r} cannot be its name: it would be hidden")
    new = posixpath.join(spelt_as_on_disk(ws.root, clean_scope(folder)), name)
    if new == old:
        raise UsageError(f"{old} is there already")
    if fold(new).startswith(f"{fold(old)}/"):
        raise UsageError(f"{old} cannot be moved into itself")
    if (taken := namesake(ws.root, new)) and taken != old:
        raise ConflictError(f"{taken} already exists; nothing was changed")
    return new


def _folder_moves(ws: Workspace, old: str, new: str) -> dict[str, str]:
    """Every file in a folder, with its new path. Nothing that is kept from agents or git may come out."""
    moves = {}
    for file in sorted((ws.root / old).rglob("*")):
        path = file.relative_to(ws.root).as_posix()
        if file.is_symlink() or file.name == ".git":
            raise MemtoolError(
                f"{path} is a symlink or a repository, which cannot be moved; nothing was changed"
            )
        if file.is_file():
            moves[path] = new + path.removeprefix(old)
    if not moves:
        raise UsageError(f"the folder {old} holds no files")
    before, after = list(moves), list(moves.values())
    for what, kept in (("private", policy.private_paths), ("ignored", _ignored)):
        was, will_be = kept(ws, before), kept(ws, after)
        if exposed := [path for path in before if path in was and moves[path] not in will_be]:
            raise MemtoolError(
                f"{exposed[0]} is {what} by its path, and {moves[exposed[0]]} would not be; add a pattern "
                "for the new path first, or take that file out of the folder. Nothing was changed"
            )
    return moves


def _refuse_breaking_symlinks(ws: Workspace, old: str) -> None:
    """A write holds only files' contents, so a symlink can neither follow its target nor be undone."""
    for folder, folders, names in os.walk(ws.root):
        folders[:] = [name for name in folders if name != ".git"]
        for link in filter(os.path.islink, (os.path.join(folder, name) for name in (*folders, *names))):
            if Path(os.path.realpath(link)).is_relative_to(ws.root / old):
                name = masked(ws, Path(link).relative_to(ws.root).as_posix())
                raise UsageError(
                    f"moving {old} would break the symlink {name}; remove that, and make it again after "
                    "the move. Nothing was changed"
                )


def _ignored(ws: Workspace, paths: list[str]) -> set[str]:
    found = set(patterns.ignored(ws.root, ws.settings.ignore, paths))
    if not ws.repository.unmanaged():
        found.update(held.path for held in ignored_among(ws.repository, paths))
    return found


def _is_plain_file(ws: Workspace, path: str) -> bool:
    file = ws.root / path
    return not file.is_symlink() and file.is_file() and file.stat().st_size <= LARGEST_NOTE


def _bytes(ws: Workspace, path: str) -> bytes:
    """Empty for a file that cannot be read as a note."""
    with suppress(OSError):
        return (ws.root / path).read_bytes() if _is_plain_file(ws, path) else b""
    return b""


def _refuse_hidden_links(ws: Workspace, relinker: Relinker, linking: set[str]) -> None:
    """An agent may not change links in text that is hidden from it. Such files are taken out of `linking`."""
    seen, whole = (
        {
            (note.id, link)
            for note in view.notes()
            for link in note.links
            if relinker.names_it(link, note.path)
        }
        for view in (ws.snapshot(), ws.snapshot(whole=True))
    )
    closed = {path for path in linking if not policy.may_open(ws, path, _bytes(ws, path))}
    texts = {path: read_text(_bytes(ws, path)) for path in closed}
    if whole - seen or any(relinker.rewritten(path, text) != text for path, text in texts.items()):
        policy.require_person(
            ws, f"move {note_id(relinker.old)}, since links that agents cannot see might break"
        )
    linking -= closed
    relinker.left.clear()


def _relinked(ws: Workspace, relinker: Relinker, path: str, data: bytes) -> bytes:
    """A file with each link rewritten that the move would break or redirect."""
    after = transform(data, path, lambda text: relinker.rewritten(path, text))
    if after == data or is_canvas(path):
        return after
    if len(parse_file(path, after)[1]) > len(parse_file(path, data)[1]):
        raise MemtoolError(f"{path}: the new name would break its frontmatter; nothing was changed")
    if is_approved(parse_note(path, data)) and not is_approved(parse_note(path, after)):
        ws.reporter.notice(
            f"a link in the rule {note_id(path)} changes, so it needs `memtool rules approve` again"
        )
    return after


def _other_mentions(ws: Workspace, relinker: Relinker, unsearched: set[str]) -> Iterator[Problem]:
    """Files that name the old place and are not edited: ignored notes, bases and Obsidian's settings."""
    old = re.escape(note_id(relinker.old))
    name = re.escape(posixpath.basename(note_id(relinker.old)))
    settings = [f".obsidian/{each}.json" for each in ("app", "bookmarks", "daily-notes", "templates")]
    for path in [*sorted(unsearched), *settings]:
        if path != note_id(path):
            if relinker.would_rewrite(path, read_text(_bytes(ws, path))):
                yield Problem(path, 0, "ignored", "this note is ignored, so its links are not changed")
        elif path.endswith(".base") or path in settings:
            text = read_text(_bytes(ws, path))
            if found := re.search(
                rf"""["']{old}(?:\.md|/[^"']*)?["']|(?:[lL]ink\(["']|\[\[){name}\b""", text
            ):
                yield Problem(path, text.count("\n", 0, found.start()) + 1, "mention", f"it says {found[0]}")


def _keep_file_states(
    ws: Workspace, old: str, new: str, moves: dict[str, str], states: dict[str, os.stat_result]
) -> None:
    """As after a rename, files keep their permissions and times, and empty folders go along."""
    for path, state in states.items():
        with suppress(OSError):
            os.chmod(ws.root / moves[path], state.st_mode)
            os.utime(ws.root / moves[path], ns=(state.st_atime_ns, state.st_mtime_ns))
    for folder, subfolders, names in list(os.walk(ws.root / old)) if fold(old) != fold(new) else ():
        if not subfolders and not names:
            (ws.root / new / os.path.relpath(folder, ws.root / old)).mkdir(parents=True, exist_ok=True)
            remove_empty_folders(ws.root, ws.root / folder)
    write.files_changed(ws)
