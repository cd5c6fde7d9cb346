"""Files that were kept out of git on this machine, and must stay out when a sync or a move would let them in.

A sync can bring a file of the same name as an ignored one, or lift the rule that ignored it. Each such
file is listed with the versions that other machines gave its name. Any other version in the last commit
is the user's own doing, and ends the protection.
"""

import json
import os
from collections.abc import Mapping
from pathlib import Path

from memtool import files
from memtool.git.formats import Edit, Status, join_fields
from memtool.git.process import GitError
from memtool.git.repository import Repository

Listed = dict[str, list[str]]  # a name, and the ids of those versions


def load(repository: Repository) -> Listed:
    data = files.read_if_present(_file(repository))
    try:
        return dict(json.loads(data or b"{}"))
    except (ValueError, TypeError):
        raise GitError(f"{_file(repository)} is damaged; check `git status`, then delete that file") from None


def add(repository: Repository, names: Mapping[str, list[str]]) -> None:
    if names:
        listed = load(repository)
        _save(repository, listed | {name: listed.get(name, []) + ids for name, ids in names.items()})


def stays_local(repository: Repository, listed: Listed, edit: Edit) -> bool:
    versions = listed.get(repository.prefix + edit.path)
    return versions is not None and not edit.added and (not edit.committed or edit.committed.id in versions)


def release(repository: Repository, status: Status) -> bool:
    """Drop the entries that have served, given the whole vault's status. True if that changed a file.

    Where the user has moved their file away, the other machine's takes its place.
    """
    if not (listed := load(repository)):
        return False
    names = {repository.prefix + edit.path for edit in status.edits if stays_local(repository, listed, edit)}
    vacant = {name for name in names if not os.path.lexists(repository.top / name)}
    if vacant:
        repository.attempt("checkout-index", "-u", "-z", "--stdin", feed=join_fields(vacant))
    if (rest := {name: listed[name] for name in names - vacant}) != listed:
        _save(repository, rest)
    return bool(vacant)


def _file(repository: Repository) -> Path:
    return repository.git_folder / "memtool-local.json"


def _save(repository: Repository, listed: Listed) -> None:
    files.write_atomically(_file(repository), json.dumps(listed).encode())
