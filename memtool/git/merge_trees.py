"""Merging two commits into a tree, in git's object store and away from the working tree.

`ferry.clash-1a2b3c4d.md` is the other version of `ferry.md`. `ferry.md.clash-1a2b3c4d-deleted.md` says that
the other side deleted it.
"""

import os
import posixpath
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import blake2b
from pathlib import Path, PurePosixPath

from memtool import files
from memtool.git import commits
from memtool.git.formats import SUBMODULE, Blob, Difference, index_entries
from memtool.git.merge_lines import changed
from memtool.git.process import GitError
from memtool.git.repository import Repository
from memtool.git.screening import is_per_machine

_COPY = re.compile(r"(?s)(.*[^/])\.clash-([0-9a-f]{8})(?:(-deleted\.md)|(\.[^./]*)?)")
_LONGEST_STEM = 220  # bytes; file systems allow 255 for the whole name
# Commits that only stand for a tree while it is worked with, and that no branch ever holds.
_STAND_IN = commits.authorship({}, commits.Intent("", "", "", "2000-01-01T00:00:00+00:00"))


@dataclass(frozen=True)
class MergedTree:
    tree: str
    clashes: tuple[str, ...]  # the names of the files that clashed


def merge_trees(repository: Repository, base: str, ours: str, theirs: str) -> MergedTree:
    """It always succeeds inside the vault: what cannot be merged is kept twice."""
    merge = _Merge(repository, repository.differences(base, ours, renames=True), (ours + theirs).encode())
    merge.take(repository.differences(base, theirs, renames=True))
    with commits.empty_index() as env:
        repository.run("read-tree", ours, env=env)
        repository.run("update-index", "-z", "--index-info", feed=index_entries(merge.result, ours), env=env)
        return MergedTree(repository.text("write-tree", env=env), tuple(dict.fromkeys(merge.clashes)))


def combine(repository: Repository, tips: Sequence[str]) -> str:
    """One commit that holds what all of these do; the empty tree if there are none."""
    if not tips:
        return repository.empty_tree()
    combined = tips[0]
    for tip in tips[1:]:
        base = combine(repository, merge_bases(repository, combined, tip))
        tree = merge_trees(repository, base, combined, tip).tree
        combined = repository.text("commit-tree", "-p", combined, "-p", tip, "-m", "-", tree, env=_STAND_IN)
    return combined


def merge_bases(repository: Repository, ours: str, theirs: str) -> list[str]:
    outcome = repository.attempt("merge-base", "--all", ours, theirs)
    if outcome.status > 1:
        raise GitError(f"git: {outcome.reason}")
    return outcome.output.decode().split()


class _Merge:
    """Their changes, laid over our tree."""

    def __init__(self, repository: Repository, ours: Sequence[Difference], occasion: bytes) -> None:
        self.repository = repository
        self.occasion = occasion
        self.ours = {change.source: change for change in ours if change.old}
        # Every file that either side touched, as it is to be.
        self.result: dict[str, Blob | None] = {change.name: change.new for change in ours if change.new}
        self.clashes: list[str] = []

    def take(self, theirs: Sequence[Difference]) -> None:
        arriving = [placed for change in theirs for placed in self._follow(change)]
        known_to_them = {change.name for change in theirs if change.new}
        spellings = {_folded(n): n for n, blob in self.result.items() if blob and n not in known_to_them}
        for name, blob in arriving:
            name = name if self.result.get(name) else spellings.get(_folded(name), name)
            occupant = self.result.get(name)
            self.result[name] = self._merge_file(name, None, occupant, blob) if occupant else blob
        present = {name: blob for name, blob in self.result.items() if blob}
        folders = {str(folder) for name in present for folder in PurePosixPath(name).parents}
        for name in sorted(folders.intersection(present)):  # a file on one side, a folder on the other
            self.result[name] = None
            self._keep_copy(name, present[name])

    def _follow(self, change: Difference) -> list[tuple[str, Blob]]:
        """Clear the place of a file that they changed, and say what is to go where instead."""
        mine = self.ours.get(change.source) if change.old else None
        if mine is None:
            if change.old:
                self.result[change.source] = None
            return [(change.name, change.new)] if change.new else []
        if mine.new and change.new:
            name = mine.name if change.name == change.source else change.name
            self.result[mine.name] = None
            return [(name, self._merge_file(name, change.old, mine.new, change.new))]
        for side in (mine, change):
            if side.new and not parse_copy_name(side.name) and self._flag(side.name):
                notice, text = deletion_notice(side.name, self.occasion)
                self.result[notice] = Blob("100644", self._store(text))
        return [(change.name, change.new)] if change.new else []

    def _merge_file(self, name: str, base: Blob | None, ours: Blob, theirs: Blob) -> Blob:
        from memtool.git import merge_text  # which loads YAML

        mode = changed(base.mode if base else ours.mode, ours.mode, theirs.mode)
        if ours == theirs or base in (ours, theirs):
            return theirs if ours == base else ours
        if not (ours.is_file and theirs.is_file):
            if SUBMODULE in (ours.mode, theirs.mode):
                raise GitError(f"the submodule {name} was changed on both sides; merge it with `git pull`")
            self._keep_copy(name, theirs)
            return ours
        ids = [blob.id for blob in (base, ours, theirs) if blob]
        path = name if self.repository.filter_of(name) else None
        if path:  # merge what the filter shows, and not the ciphertext or pointer that git stores
            data = {identifier: self.repository.as_checked_out(name, identifier) for identifier in ids}
        else:
            data = self.repository.read_blobs(ids)
        merged = merge_text.merge(name, data[base.id] if base else None, data[ours.id], data[theirs.id])
        if merged.other is not None:
            self._keep_copy(name, Blob(theirs.mode, self._store(merged.other, path)))
        return Blob(mode, self._store(merged.data, path))

    def _keep_copy(self, name: str, blob: Blob) -> None:
        if self._flag(name):
            self.result[copy_name(name, self.occasion + blob.id.encode())] = blob

    def _flag(self, name: str) -> bool:
        """Note a clash, unless it is in editor state that someone has committed."""
        if not name.startswith(self.repository.prefix):
            raise GitError(f"{name}, outside the vault, was changed on both sides; merge it with `git pull`")
        if is_per_machine(name):
            return False
        self.clashes.append(name)
        return True

    def _store(self, data: bytes, path: str | None = None) -> str:
        return self.repository.text(
            "hash-object", "-w", "--stdin", *([f"--path={path}"] if path else []), feed=data
        )


def _folded(name: str) -> str:
    """A name as macOS and Windows see it."""
    return unicodedata.normalize("NFC", name).casefold()


def copy_name(name: str, occasion: bytes) -> str:
    return _tagged_name(*posixpath.splitext(name), occasion)


def deletion_notice(name: str, occasion: bytes) -> tuple[str, bytes]:
    """The name and text of the file that flags an edit against a deletion."""
    text = (
        f"`{posixpath.basename(name)}` was deleted on one machine and changed on another, so it was kept.\n"
        "To keep it, delete this file. To let it go, delete both.\n"
    )
    return _tagged_name(name, "-deleted.md", occasion), text.encode("utf-8", "replace")


def save_copy(top: Path, name: str, content: bytes) -> str:
    """Write the other version beside a file. A second attempt finds it there, unless it has been edited."""
    copy = copy_name(name, content)
    if files.read_if_present(files.inside(top, copy)) not in (None, content):
        copy = copy_name(name, os.urandom(8))
    files.write_atomically(top / copy, content)
    return copy


def parse_copy_name(name: str) -> tuple[str, str, bool] | None:
    """For a file made here: the file it is about, its tag, and whether it flags a deletion."""
    found = _COPY.fullmatch(name)
    return (found[1] + (found[4] or ""), found[2], bool(found[3])) if found else None


def _tagged_name(stem: str, ending: str, occasion: bytes) -> str:
    """`occasion` tells one clash of a file from another, so that no copy replaces an earlier one."""
    folder, start = posixpath.split(stem)
    start = start.encode("utf-8", "replace")[:_LONGEST_STEM].decode("utf-8", "ignore")
    tag = blake2b((stem + ending).encode("utf-8", "replace") + occasion, digest_size=4).hexdigest()
    return posixpath.join(folder, f"{start}.clash-{tag}{ending}")
