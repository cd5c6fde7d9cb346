"""Listing and settling what a merge had to keep twice."""

import os
import re
import zlib
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

from memtool import files, write
from memtool.errors import ConflictError, NotFoundError, UsageError
from memtool.git import merge_trees
from memtool.notes.note import LARGEST_NOTE, note_id
from memtool.text import decode, is_binary, read_text
from memtool.workspace import Workspace
from memtool.write import Change, Receipt


@dataclass(frozen=True)
class Clash:
    """On every machine, "ours" is the file under its own name and "theirs" the version beside it."""

    id: str
    path: str
    copy: str  # the file that holds the other version; deleting it settles the clash
    kind: str  # "edit": two versions; "deletion": changed on one machine and deleted on another
    ours: str | None  # None if it is gone, or is not text
    theirs: str | None
    summary: str

    @property
    def review_id(self) -> str:
        """The id with a mark of both texts. It settles the clash only while they stay as they are."""
        return f"{self.id}.{zlib.crc32(ascii((self.ours, self.theirs)).encode()):08x}"


def clashes(ws: Workspace) -> list[Clash]:
    """What syncs have kept twice, until a person settles it."""
    found = [
        _clash(ws.root, copy, *about)
        for copy in find_copies(ws)
        if (about := merge_trees.parse_copy_name(copy))
    ]
    uses = Counter(clash.id for clash in found)  # copying a folder repeats the tags in it
    return [
        replace(clash, id=f"{zlib.crc32(os.fsencode(clash.copy)):08x}") if uses[clash.id] > 1 else clash
        for clash in found
    ]


def settle_clash(ws: Workspace, id: str, keep: str = "ours", text: str | None = None) -> Receipt:
    """Keep "ours", "theirs" or "both", or else `text`. `id` is the clash's or the note's.

    What is not kept stays in history.
    """
    if keep not in ("ours", "theirs", "both"):
        raise UsageError(f"keep must be ours, theirs or both, not {keep!r}")
    with write.lock(ws):
        clash = _find_by_any_name(ws, id)
        file, copy = files.inside(ws.root, clash.path), files.inside(ws.root, clash.copy).read_bytes()
        ours = None if file.is_dir() else files.read_if_present(file)
        theirs = None if clash.kind == "deletion" else copy
        planned = [Change(clash.copy, copy, None)]
        kept = {"ours": ours, "theirs": theirs, "both": ours or theirs}[keep]
        if text is not None:
            old, style = decode(ours or b"")
            text = text.replace("\r\n", "\n")
            kept = style.encode(text.replace("\n", "\r\n") if "\r\n" in old else text)
        elif keep == "both" and theirs is not None and file.exists():
            from memtool.git import merge_text

            joined = None if ours is None else merge_text.merge_both(clash.path, None, ours, theirs)
            kept = joined or ours
            if joined is None:  # they stay two files
                stem, extension = os.path.splitext(clash.path)
                planned.append(Change(f"{stem}-{clash.id}{extension}", None, theirs))
        planned.append(Change(clash.path, ours, kept))
        choice = "an edited version" if text is not None else keep
        return write.save(ws, planned, operation="settle", message=f"Settle {clash.path}, keeping {choice}")


def find(ws: Workspace, name: str) -> Clash | None:
    """The clash with this id, review id or path. A review id from before a change is refused."""
    marked = re.fullmatch(r"([0-9a-f]{8})\.[0-9a-f]{8}", name)
    wanted = marked[1] if marked else name
    clash = _only(name, [c for c in clashes(ws) if wanted in (c.id, *_names(c.path), *_names(c.copy))])
    if clash and marked and clash.review_id != name:
        raise ConflictError(f"{clash.path} has changed since you read it; read it again. Nothing was changed")
    return clash


def find_copies(ws: Workspace) -> list[str]:
    found = []
    for folder, subfolders, names in os.walk(ws.root):
        subfolders[:] = [name for name in subfolders if name not in (".git", ".trash", "node_modules")]
        found += [
            Path(folder, name) for name in names if ".clash-" in name and merge_trees.parse_copy_name(name)
        ]
    return sorted(file.relative_to(ws.root).as_posix() for file in found)


def path_of(copy: str) -> str:
    about = merge_trees.parse_copy_name(copy)
    return about[0] if about else copy


def text_of(root: Path, path: str) -> str | None:
    try:
        with open(files.inside(root, path), "rb") as file:
            text = read_text(file.read(LARGEST_NOTE))
    except (OSError, UsageError):
        return None
    return None if is_binary(text) else text


def _clash(root: Path, copy: str, path: str, tag: str, deleted: bool) -> Clash:
    if deleted:
        summary = f"{path} was deleted on one machine and changed on another"
        return Clash(tag, path, copy, "deletion", text_of(root, path), None, summary)
    summary = f"{path} has two versions; the other is {copy}"
    return Clash(tag, path, copy, "edit", text_of(root, path), text_of(root, copy), summary)


def _names(path: str) -> tuple[str, str]:
    return path, note_id(path)


def _only(name: str, matches: list[Clash]) -> Clash | None:
    if len(matches) > 1:
        raise NotFoundError(f"{name!r} names several clashes: {', '.join(clash.id for clash in matches)}")
    return matches[0] if matches else None


def _find_by_any_name(ws: Workspace, name: str) -> Clash:
    clash = find(ws, name) or _only(
        name, [c for c in clashes(ws) if name in _names(os.path.basename(c.path))]
    )
    if clash is None:
        raise NotFoundError(f"there is no clash {name!r}; `memtool status` lists them")
    return clash
