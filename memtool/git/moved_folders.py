"""Finding where a folder of notes went, after it was renamed by hand."""

import os
import posixpath
from collections import Counter
from contextlib import suppress
from pathlib import Path

from memtool import files, locations
from memtool.errors import MemtoolError
from memtool.git import log
from memtool.git.formats import split_fields
from memtool.git.repository import Repository


def find_moved_folder(repository: Repository, folder: str) -> str | None:
    """The folder that now has most of the notes which git last saw in one that is gone."""
    with suppress(OSError, MemtoolError):
        if not (head := repository.head()):
            return None
        cache = repository.state / "moved-folders" / locations.vault_key(str(repository.root / folder))
        asked_at, _, place = os.fsdecode(files.read_if_present(cache) or b"").partition(" ")
        if asked_at == head and (repository.root / place).is_dir():
            return place or None
        place, is_committed = _find_moved_notes(repository, folder, head)
        if place or is_committed:  # else the notes may yet turn up, with no new commit
            locations.make_private(repository.state)
            files.write_atomically(cache, os.fsencode(f"{head} {place}"), 0o600)
        return place or None
    return None


def _find_moved_notes(repository: Repository, folder: str, head: str) -> tuple[str, bool]:
    """The place or "", and whether the last commit lacks the folder too."""
    commit = head
    if not (notes := _notes_at(repository, commit, folder)):
        commit = repository.text("rev-list", "-1", head, *repository.pathspecs([folder]))
        # A command that filed or deleted the last note did not rename the folder.
        if not commit or _is_by_a_command(repository, commit):
            return "", True
        commit += "^"
        notes = _notes_at(repository, commit, folder)
    names, earlier = {posixpath.basename(note) for note in notes}, _notes_at(repository, commit, "")
    votes: Counter[str] = Counter()
    for parent, subfolders, found in os.walk(repository.root):
        subfolders[:] = [name for name in subfolders if not name.startswith(".")]
        for name in names.intersection(found):
            path = Path(parent, name).relative_to(repository.root).as_posix()
            if path not in earlier:
                votes.update(path.removesuffix(f"/{note}") for note in notes if path.endswith(f"/{note}"))
    place, count = max(sorted(votes.items()), key=lambda vote: vote[1], default=("", 0))
    return place if count * 2 >= len(notes) else "", commit != head


def _is_by_a_command(repository: Repository, commit: str) -> bool:
    event = log.read_one(repository, commit)
    return event.operation != "git" and not event.automatic


def _notes_at(repository: Repository, commit: str, folder: str) -> set[str]:
    """Their paths within the folder."""
    tree = f"{commit}:{repository.prefix}{folder}"
    paths = split_fields(repository.attempt("ls-tree", "-rz", "--name-only", tree).output)
    return {path for path in paths if path.lower().endswith(".md")}
