"""`move`: a new id for a note, with every link still meaning what it meant."""

import os
import posixpath
import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from memtool import policy, write
from memtool.errors import ConflictError, MemtoolError, UsageError
from memtool.notes import header
from memtool.notes.approval import is_approved
from memtool.notes.blocks import mask_code
from memtool.notes.edits import transform
from memtool.notes.links import find_links
from memtool.notes.names import Files, clean_scope, fold, stem, unportable
from memtool.notes.note import Link, note_id
from memtool.notes.parse import parse_file, parse_note
from memtool.operations import lookup
from memtool.recall import usage
from memtool.workspace import Workspace
from memtool.write import Change


@dataclass(frozen=True)
class Moved:
    id: str
    path: str
    previous: str  # the id it had
    relinked: tuple[str, ...]  # the other notes whose links were rewritten
    dry_run: bool
    commit: str | None


@dataclass(frozen=True)
class _Move:
    """The two paths, and the vault's files before and after, by which links are resolved."""

    root: Path
    old: str
    new: str
    before: Files
    after: Files

    def moved(self, path: str) -> str:
        return self.new if path == self.old else path


def move(ws: Workspace, id: str, destination: str, *, dry_run: bool = False) -> Moved:
    """Give a note a new id, or with a trailing `/` a new scope, and rewrite the links to it."""
    with write.lock(ws), ws.one_scan():
        old = lookup.locate(ws, id)
        new, snapshot = _destination(ws, old, destination), ws.snapshot()
        others = [path for path in snapshot.paths if path != old]
        plan = _Move(ws.root, old, new, Files([*others, old]), Files([*others, new]))
        data = lookup.read(ws, old)
        relocated = _relinked(ws, plan, old, data)
        # Links to a namesake of the new id are looked at too: they could become ambiguous.
        names = {stem(old), stem(new)}
        sources = {n.path for n in snapshot.notes() if any(stem(link.target) in names for link in n.links)}
        if policy.is_agent(ws) and _has_hidden_links(ws, names):
            policy.require_person(ws, f"move {note_id(old)}, since links that agents cannot see might break")
        rewrites = []
        for path in sorted(path for path in sources - {old} if not (ws.root / path).is_symlink()):
            before = lookup.read(ws, path)
            if (after := _relinked(ws, plan, path, before)) != before:
                rewrites.append(Change(path, before, after))
        receipt = write.save(
            ws,
            [Change(new, None, relocated), *rewrites, Change(old, data, None)],
            operation="move",
            message=f"Move {note_id(old)} to {note_id(new)}",
            dry_run=dry_run,
        )
    if policy.is_private(ws, old, data) and not policy.is_private(ws, new, data):
        ws.reporter.notice(f"{old} is private by its path, and {new} is not: agents can read it there")
    if not dry_run:
        usage.carry(ws, {note_id(old): note_id(new)})
    relinked = tuple(note_id(change.path) for change in rewrites)
    return Moved(note_id(new), new, note_id(old), relinked, dry_run, receipt.commit)


def _has_hidden_links(ws: Workspace, names: set[str]) -> bool:
    """Whether text that is hidden from the caller links to one of these file names."""
    seen, whole = (
        {(note.id, link) for note in view.notes() for link in note.links if stem(link.target) in names}
        for view in (ws.snapshot(), ws.snapshot(whole=True))
    )
    return bool(whole - seen)


def _destination(ws: Workspace, old: str, destination: str) -> str:
    text = destination.strip().replace("\\", "/")
    if not text:
        raise UsageError("give the note a new id, or a scope that ends with /")
    folder, name = posixpath.split(text)
    if name in ("", ".") or (ws.root / clean_scope(text)).is_dir():
        folder, name = text, posixpath.basename(old)
    name = name if name.lower().endswith(".md") else f"{name}.md"
    if reason := unportable(name) or (re.search(r"[\[\]]", name) and "links cannot hold a bracket"):
        raise UsageError(f"{name!r} cannot be a note's name: {reason}")
    new = posixpath.join(lookup.spelt_as_on_disk(ws.root, clean_scope(folder)), name)
    if new == old:
        raise UsageError(f"{old} is there already")
    if (taken := lookup.namesake(ws.root, new)) and taken != old:
        raise ConflictError(f"{taken} already exists; nothing was changed")
    return new


def _relinked(ws: Workspace, plan: _Move, path: str, data: bytes) -> bytes:
    """A file with each link rewritten that the move would break or redirect."""

    def rewrite(text: str) -> str:
        parts = header.split(text)
        pieces, position = [], 0
        for found in find_links(parts.head + mask_code(parts.body)):
            if (target := _new_target(plan, path, found.link)) is not None:
                pieces += [text[position : found.start], target]
                position = found.end
        return "".join([*pieces, text[position:]])

    if b"[" not in data or (after := transform(data, path, rewrite)) == data:
        return data
    if len(parse_file(path, after)[1]) > len(parse_file(path, data)[1]):
        raise MemtoolError(f"{path}: the new name would break its frontmatter; nothing was changed")
    if is_approved(parse_note(path, data)) and not is_approved(parse_note(path, after)):
        ws.reporter.notice(
            f"a link in the rule {note_id(path)} changes, so it needs `memtool rules approve` again"
        )
    return after


def _new_target(plan: _Move, source: str, link: Link) -> str | None:
    """What a link must say after the move, in its own style; None if it can stay as it is."""
    meant = _meaning(plan, source, link)
    if meant is None:
        return None
    target, home = plan.moved(meant), plan.moved(source)
    is_relative = link.markdown or link.target.startswith(("./", "../"))
    if is_relative and _is_path(_beside(source, link), meant):
        if _is_path(_beside(home, link), target):
            return None
        written = posixpath.relpath(f"/{target}", posixpath.dirname(f"/{home}"))
        written = f"./{written}" if link.target.startswith(".") and written[0] != "." else written
    elif plan.after.resolve(link, home) == [target] or not target.lower().endswith(".md"):
        return None
    elif "/" in link.target:
        written = f"/{target}" if link.target.startswith("/") else target
    else:
        written = plan.after.shortest(target) + target[-3:]
    if written.lower().endswith(".md") and not link.target.lower().endswith(".md"):
        written = note_id(written)
    return re.sub(r"[\s%()<>]", lambda odd: quote(odd[0]), written) if link.markdown else written


def _meaning(plan: _Move, source: str, link: Link) -> str | None:
    """The one note that a link means now, or the attachment that the moving note names relatively."""
    if not link.target:
        return None
    if found := plan.before.resolve(link, source):
        return found[0] if len(found) == 1 else None
    beside = _beside(source, link)
    is_attachment = (
        source == plan.old and not link.target.startswith("/") and os.path.exists(plan.root / beside)
    )
    return beside if is_attachment else None


def _beside(source: str, link: Link) -> str:
    """The path that a link names if it is read from the folder of `source`."""
    return posixpath.normpath(posixpath.join(posixpath.dirname(source), link.target))


def _is_path(written: str, path: str) -> bool:
    return note_id(fold(written)) == note_id(fold(path))
