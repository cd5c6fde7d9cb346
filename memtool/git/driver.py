"""The merge driver that git runs during a plain `git pull`, `merge` or `rebase`, and registering it."""

import os
import shlex
import shutil
import sys
from collections.abc import Mapping
from pathlib import Path

from memtool import files
from memtool.errors import MemtoolError
from memtool.git.repository import Repository

_DRIVER = "merge.memtool.driver"


def merge_files(base: Path, ours: Path, theirs: Path, name: str) -> str | None:
    """Leave the merged note in `ours`, as git expects. Returns the name of a clash's copy, if it made one.

    Git commits only this one file, and a rebase then drops the commit that held the other text. So where
    `sync` would keep clashing lines apart, here the note gets both, and the copy only flags the clash.
    """
    from memtool.git import merge_text, merge_trees

    versions = (base.read_bytes() or None, ours.read_bytes(), theirs.read_bytes())
    merged = merge_text.merge(name, *versions)
    result, copy = merged.data, None
    if merged.other is not None:
        both = merge_text.merge_both(name, *versions) if name.lower().endswith(".md") else None
        if both is None:
            raise MemtoolError(f"{name} cannot be merged as a note, so git merges it as text")
        result, copy = both, merge_trees.save_copy(Path(os.path.realpath(".")), name, merged.other)
    files.write_atomically(ours, result)
    return copy


def register(repository: Repository, config: Mapping[str, str]) -> None:
    """Set the driver up, or repair it. Choices that the user has made about `git pull` stand."""
    wanted = {
        "merge.memtool.name": "memtool's merging of notes",
        "merge.memtool.recursive": "text",
    }
    if not works(config):
        wanted[_DRIVER] = _driver_command()
    if repository.top == repository.root:
        if "pull.rebase" not in config and "pull.ff" not in config:
            wanted["pull.rebase"] = "false"  # else `git pull` stops when both sides have commits
        if "push.autosetupremote" not in config:
            wanted["push.autosetupremote"] = "true"
    for key, value in wanted.items():
        if config.get(key) != value:
            repository.run("config", "--local", key, value)


def works(config: Mapping[str, str]) -> bool:
    """Whether a driver is set up, and its program is still there."""
    try:
        return shutil.which(shlex.split(config.get(_DRIVER, ""))[0]) is not None
    except (IndexError, ValueError):
        return False


def _driver_command() -> str:
    """The driver's command line, which falls back on git's own merge.

    Without that, git would keep only our side, and mark nothing, if our program were gone.
    `-P` keeps the vault, which is the current folder then, from supplying Python modules.
    """
    python = shlex.quote(Path(sys.executable).as_posix()).replace("%", "%%")
    return (
        f"{python} -P -m memtool merge-driver -- %O %A %B %P"
        " || git merge-file --marker-size=%L -L ours -L base -L theirs %A %O %B"
    )
