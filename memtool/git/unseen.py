"""Files that git does not look at: ignored and overlooked ones, and those in other repositories."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath

from memtool.git import local_files
from memtool.git.formats import SUBMODULE, Status
from memtool.git.kinds import NewFiles, is_content
from memtool.git.process import GitError
from memtool.git.repository import Repository
from memtool.git.screening import Held, ignored_among, is_per_machine


def unseen_among(repository: Repository, paths: Sequence[str]) -> list[Held]:
    """Those of these files that git does not look at."""
    present = [path for path in paths if os.path.lexists(repository.root / path)]
    if not present:
        return []
    submodules, overlooked = _special_entries(repository)
    found = {held.path: held for held in overlooked if held.path in present}
    for path in present:
        for folder in map(str, PurePosixPath(path).parents[:-1]):
            if folder in submodules or os.path.lexists(repository.root / folder / ".git"):
                reason = f"{folder}/ is a git repository of its own; commit and push there"
                found[path] = Held(path, "repository", reason)
    return [*found.values(), *ignored_among(repository, [path for path in present if path not in found])]


def unseen_work(repository: Repository) -> list[Held]:
    """Submodules with work that is only here, and edits that git was told to overlook."""
    submodules, overlooked = _special_entries(repository)
    reason = "it is a submodule, with work that its own remote lacks; commit and push there"
    unsent = [path for path in submodules if _has_unsent_work(repository, path)]
    return [*(Held(f"{path}/", "repository", reason) for path in unsent), *overlooked]


def left_out(repository: Repository, status: Status, already: Sequence[Held]) -> list[Held]:
    """What the user has chosen to keep from the vault's remote: ignored notes, and submodules."""
    new_files = NewFiles(repository.root)
    with_content = [path for path in status.ignored if _has_content(repository.root, new_files, path)]
    found = ignored_among(repository, with_content)
    if (repository.top / ".gitmodules").exists():
        reason = "it is a submodule, and only its own remote holds its files"
        found += (Held(f"{path}/", "submodule", reason) for path in _special_entries(repository)[0])
    named = {entry.path for entry in already}
    return [entry for entry in found if entry.path not in named]


def keep_local_when_moved(repository: Repository, old: Sequence[str], new: Sequence[str]) -> None:
    """Before a file or a folder is moved: what is kept out of git stays out under its new path."""
    prefix, listed = repository.prefix, local_files.load(repository)
    kept_out = {held.path for held in ignored_among(repository, old)}
    kept_out |= {path for path in old if prefix + path in listed}
    names = set(map(os.path.basename, kept_out))
    moved = [path for path in new if kept_out and (len(new) == 1 or os.path.basename(path) in names)]
    still_ignored = {held.path for held in ignored_among(repository, moved)}
    local_files.add(repository, {prefix + path: [] for path in moved if path not in still_ignored})


def _has_content(root: Path, new_files: NewFiles, path: str) -> bool:
    """Whether an ignored file, or anything in an ignored folder, is a note or an attachment."""

    def inside() -> Iterator[str]:
        for folder, subfolders, names in os.walk(root / path):
            start = Path(folder).relative_to(root).as_posix()
            subfolders[:] = [name for name in subfolders if not new_files.foreign_folder(f"{start}/{name}/")]
            yield from names

    if is_per_machine(path) or "/." in f"/{path}" or new_files.foreign_folder(path):
        return False
    return any(map(is_content, inside() if path.endswith("/") else [path]))


def _special_entries(repository: Repository) -> tuple[list[str], list[Held]]:
    """The index's submodules, and its edited files that are marked assume-unchanged or skip-worktree."""
    submodules, overlooked = [], []
    listing = os.fsdecode(repository.run("ls-files", "--stage", "-v", "-z", *repository.pathspecs()))
    for record in re.findall(r"\0(?!H 100|M )([^\0]+)", f"\0{listing}"):
        about, _, name = record.partition("\t")
        tag, mode, identifier, _ = about.split(" ")
        path = name.removeprefix(repository.prefix)
        if mode == SUBMODULE:
            submodules.append(path)
        elif mode.startswith("100") and not is_per_machine(path):
            flag = "skip-worktree" if tag in "Ss" else "assume-unchanged"
            if repository.id_on_disk(path) not in (None, identifier):
                reason = f"git overlooks its edits until you run `git update-index --no-{flag}` on it"
                overlooked.append(Held(path, "overlooked", reason))
    return submodules, overlooked


def _has_unsent_work(repository: Repository, path: str) -> bool:
    folder = repository.root / path
    if not (folder / ".git").exists():  # not checked out, so git sees nothing that is put there
        return folder.is_dir() and not all(map(is_per_machine, os.listdir(folder)))
    submodule = Repository(folder, repository.state)
    try:
        status = submodule.status()
        if status.unresolved or not all(is_per_machine(edit.path) for edit in status.edits):
            return True
        return bool(submodule.text("rev-list", "-1", "HEAD", "--not", "--remotes") or unseen_work(submodule))
    except GitError:
        return True
