"""The vault's records of projects: one JSON file each, which ties a repository to a folder of notes."""

import json
import os
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from memtool.errors import UsageError
from memtool.notes.names import clean_scope
from memtool.text import read_text

RECORDS = ".memtool/projects"
_LARGEST_RECORD = 2**16


@dataclass(frozen=True)
class Project:
    scope: str  # its folder in the vault
    remote: str = ""
    commit: str = ""  # the first
    folder: str = ""  # a hash of where it is, for a repository that has neither yet

    @property
    def key(self) -> str:
        return self.remote or self.commit or self.folder

    def is_same(self, other: "Project") -> bool:
        """Judged by the best that both have: two remotes with one first commit may share only a template."""
        pairs = ((self.remote, other.remote), (self.commit, other.commit), (self.folder, other.folder))
        return next((mine == theirs for mine, theirs in pairs if mine and theirs), False)


def read_records(root: Path) -> dict[str, Project]:
    """By file name. A record that cannot be read is left out."""
    found = {}
    with suppress(OSError), os.scandir(os.path.join(root, RECORDS)) as listing:
        for file in sorted(listing, key=lambda file: file.name):
            is_record = file.name.endswith(".json") and file.is_file(follow_symlinks=False)
            if is_record and (project := _read(file.path, file.stat().st_mtime_ns, file.stat().st_size)):
                found[file.name] = project
    return found


@lru_cache(4096)
def _read(path: str, modified: int, size: int) -> Project | None:
    """`modified` and `size` are only for the cache, so that a changed file is read again."""
    with suppress(OSError, ValueError, TypeError, KeyError, AttributeError, RecursionError, UsageError):
        with open(path, "rb") as file:
            record = json.loads(read_text(file.read(_LARGEST_RECORD)))
        if scope := clean_scope(record["scope"]):
            return Project(scope, *(str(record.get(key, "")) for key in ("remote", "commit", "folder")))
    return None
