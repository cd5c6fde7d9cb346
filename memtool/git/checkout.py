"""Moving the working tree to a new commit, without losing an editor's save and safe against a kill.

The new files are first written in full inside git's folder, and then a plan. From there on the move can
be finished by anyone, and nothing is committed until it is: each file is renamed into place, then the
index and the branch follow. A file with uncommitted edits is merged with its new version, not replaced.
"""

import errno
import os
import shutil
import stat
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath

from memtool import files
from memtool.git import commits, local_files, merge_trees
from memtool.git.formats import SUBMODULE, Blob, Difference, blob_id, index_entries, split_fields
from memtool.git.kinds import NewFiles
from memtool.git.process import GitError
from memtool.git.repository import Repository
from memtool.git.screening import ignored_among, is_per_machine
from memtool.git.transaction import remove_empty_folders

_INCOMING = "incoming"  # the folder of new versions, with the plan


def move_to(repository: Repository, head: str | None, new: str) -> list[Difference]:
    """Move the branch, the index and the files from `head` to `new`. Returns the files that differ."""
    old = head or repository.empty_tree()
    differences = repository.differences(old, new)
    _check_way_is_clear(repository, old, differences)
    _protect_local_files(repository, differences)
    folder = repository.scratch / _INCOMING
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    _stage(repository, folder, dict(enumerate(differences)))
    files.write_atomically(folder / "plan", f"{old} {new} {head or ''}".encode())
    _finish(repository, folder, differences, resumed=False)
    return differences


def is_interrupted(repository: Repository) -> bool:
    return (repository.scratch / _INCOMING / "plan").exists()


def finish_interrupted(repository: Repository) -> None:
    folder = repository.scratch / _INCOMING
    if is_interrupted(repository):
        commits.require_ready(repository)
        old, new, head = (folder / "plan").read_text().split(" ")
        if (repository.resolve("HEAD") or "") == head:  # else it is done, or the user has gone on with git
            _finish(repository, folder, repository.differences(old, new), resumed=True)
    _discard(folder)


def export(repository: Repository, entries: Mapping[str, Blob], folder: Path) -> None:
    """Write files into a folder as a checkout would. Git refuses names that lead outside it."""
    if not entries:
        return
    with commits.empty_index() as env:
        feed = index_entries(entries, next(iter(entries.values())).id)
        repository.run("update-index", "-z", "--index-info", feed=feed, env=env)
        repository.run("checkout-index", "--all", "--force", f"--prefix={folder.as_posix()}/", env=env)


def _discard(folder: Path) -> None:
    (folder / "plan").unlink(missing_ok=True)
    shutil.rmtree(folder, ignore_errors=True)


def _check_way_is_clear(repository: Repository, old: str, differences: Sequence[Difference]) -> None:
    staged = set(split_fields(repository.run("diff-index", "--cached", "--name-only", "-z", old, "--")))
    prefix = repository.prefix
    for difference in differences:
        name = difference.name
        if {"", ".", "..", ".git"} & set(name.lower().split("/")):
            raise GitError(f"the remote holds a file named {name!r}, which git does not allow")
        if name in staged:
            raise GitError(
                f"you staged {name}, and it changed elsewhere too; commit or unstage it, then sync"
            )
        outside = not name.startswith(prefix)
        if outside and not _matches(repository, name, difference.old, _read(repository.top / name)):
            raise GitError(f"{name}, outside the vault, has uncommitted edits and changed elsewhere too")


def _protect_local_files(repository: Repository, differences: Sequence[Difference]) -> None:
    """List the files that are kept out of git here, and that these changes would let in."""
    top, prefix, listed = repository.top, repository.prefix, local_files.load(repository)
    arriving = {d.name: d.new for d in differences if d.new}
    taken = [
        d.name.removeprefix(prefix)
        for d in differences
        if not d.old
        and not is_per_machine(d.name)
        and os.path.realpath((top / d.name).parent) == str((top / d.name).parent)
        and (data := _read(top / d.name)) is not None
        and not _matches(repository, d.name, d.new, data)
    ]
    new_files = NewFiles(repository.root)
    paths = {path for path in taken if not new_files.are_wanted(path)}
    paths |= {held.path for held in ignored_among(repository, taken)}
    names = {prefix + path for path in paths} | (listed.keys() & arriving.keys())
    if any(PurePosixPath(d.name).name == ".gitignore" for d in differences):
        names |= set(_ignored_files(repository, prefix))
    local_files.add(repository, {name: [arriving[name].id] if name in arriving else [] for name in names})


def _ignored_files(repository: Repository, name: str) -> list[str]:
    """Those at or under a name that would be committed, but for a rule."""
    options = ["--others", "--ignored", "--exclude-standard", "-z", "--"]
    if name:
        options.append(f":(literal){name}")
    new_files = NewFiles(repository.root)
    found = split_fields(repository.run("ls-files", *options))
    return [
        n for n in found if not is_per_machine(n) and new_files.are_wanted(n.removeprefix(repository.prefix))
    ]


def _stage(repository: Repository, folder: Path, differences: Mapping[int, Difference]) -> None:
    """Leave each new version, complete and durable, under its number. It is there until it is in place."""
    wanted = {n: (d.name, d.new) for n, d in differences.items() if d.new and d.new.mode != SUBMODULE}
    fresh = folder / f"fresh-{os.urandom(4).hex()}"
    export(repository, dict(wanted.values()), fresh)
    for number, (name, blob) in wanted.items():
        if not os.path.lexists(fresh / name):
            raise GitError(f"{name} cannot be written on this machine; rename it where it was made")
        if blob.is_file:
            with open(fresh / name, "r+b") as file:
                os.fsync(file.fileno())
        files.replace(fresh / name, folder / str(number))


def _finish(
    repository: Repository, folder: Path, differences: Sequence[Difference], *, resumed: bool
) -> None:
    top = repository.top
    old, new, head = (folder / "plan").read_text().split(" ")
    staying = {name for name in local_files.load(repository) if _read(top / name) is not None}
    for difference in differences:
        if difference.old and not difference.new and difference.name not in staying:
            _remove(repository, difference)
    if resumed:  # a file that was put in place may have been taken back since, as by `git restore`
        placed = {n: d for n, d in enumerate(differences) if d.new and not os.path.lexists(folder / str(n))}
        undone = {n: d for n, d in placed.items() if _matches(repository, d.name, d.old, _read(top / d.name))}
        _stage(repository, folder, undone)
        for parent in {(top / difference.name).parent for difference in differences}:
            for temporary in parent.glob(f".{'[0-9a-f]' * 12}{files.TEMPORARY_SUFFIX}"):  # from `files.stage`
                files.remove(temporary)
    for number, difference in enumerate(differences):
        if os.path.lexists(staged := folder / str(number)) and difference.name not in staying:
            _make_room(repository, difference.name)
            while not _place(repository, difference, staged):
                pass
    for parent in {(top / difference.name).parent for difference in differences}:
        files.sync_folder(parent)
    commits.advance_index(repository, old, new)
    repository.run("update-ref", "-m", "memtool sync", "HEAD", new, head)
    _discard(folder)


def _read(file: Path) -> bytes | None:
    """What git would take a file to hold; for a symlink that is its target's name."""
    if file.is_symlink():
        return os.fsencode(os.readlink(file))
    return None if file.is_dir() else files.read_if_present(file)


def _matches(repository: Repository, name: str, blob: Blob | None, data: bytes | None) -> bool:
    """Whether committing `data` under this name would give that blob. None stands for no file."""
    if blob is None or data is None:
        return blob is None and data is None
    if blob_id(data, blob.id) == blob.id:
        return True
    return repository.text("hash-object", "--stdin", f"--path={name}", feed=data) == blob.id


def _remove(repository: Repository, difference: Difference) -> None:
    name, file = difference.name, repository.top / difference.name
    if os.path.realpath(file.parent) != str(file.parent) or (data := _read(file)) is None:
        return
    if is_per_machine(name):  # another machine stopped tracking it, and this one still uses it
        return
    if _matches(repository, name, difference.old, data) and _read(file) == data:
        files.remove(file)
        remove_empty_folders(repository.root, file.parent)
    elif not merge_trees.parse_copy_name(name):
        _flag_deletion(repository, difference)


def _flag_deletion(repository: Repository, difference: Difference) -> None:
    notice, text = merge_trees.deletion_notice(difference.name, repr(difference.old).encode())
    if not os.path.lexists(repository.top / notice):
        files.write_atomically(repository.top / notice, text)


def _make_room(repository: Repository, name: str) -> None:
    """Set aside a file or symlink where a folder must be, and a folder where the file must be."""
    top = repository.top
    blockers = [str(folder) for folder in reversed(PurePosixPath(name).parents[:-1])]
    for blocker in (*blockers, name):
        file = top / blocker
        is_folder = file.is_dir() and not file.is_symlink()
        if os.path.lexists(file) and is_folder == (blocker == name):
            with suppress(OSError):
                file.rmdir()
                continue
            aside = merge_trees.copy_name(blocker, os.urandom(8))
            listed = [n for n in local_files.load(repository) if f"{n}/".startswith(f"{blocker}/")]
            inside = [*listed, *_ignored_files(repository, blocker)]
            local_files.add(repository, {aside + n.removeprefix(blocker): [] for n in inside})
            os.rename(file, top / aside)
    (top / name).parent.mkdir(parents=True, exist_ok=True)


def _place(repository: Repository, difference: Difference, staged: Path) -> bool:
    """Put one file in place. False if it was saved again meanwhile, and must be looked at afresh."""
    name, file = difference.name, repository.top / difference.name
    found = _read(file)
    if found is None or _matches(repository, name, difference.old, found):
        if (
            found is None
            and difference.old
            and not (merge_trees.parse_copy_name(name) or is_per_machine(name))
        ):
            _flag_deletion(repository, difference)
        return _swap_in(staged, file, found)
    theirs = _read(staged) or b""
    if found != theirs and not is_per_machine(name):
        from memtool.git import merge_text

        if file.is_symlink() or staged.is_symlink():
            os.rename(staged, repository.top / merge_trees.copy_name(name, os.urandom(8)))
            return True
        base = repository.as_checked_out(name, difference.old.id) if difference.old else None
        merged = merge_text.merge(name, base, found, theirs)
        if merged.other is not None:
            merge_trees.save_copy(repository.top, name, merged.other)
        temporary = files.stage(file, merged.data)
        if not _swap_in(temporary, file, found):
            temporary.unlink()
            return False
    staged.unlink()
    return True


def _swap_in(source: Path, file: Path, expected: bytes | None) -> bool:
    """Rename `source` over a file, if that still holds what is `expected`."""
    if expected is not None and not file.is_symlink() and not source.is_symlink():
        with suppress(OSError):  # a private note stays private; whether it is executable comes from git
            mode = stat.S_IMODE(file.stat().st_mode)
            executable = source.stat().st_mode & 0o111 & (mode >> 2)  # for those who may read it
            os.chmod(source, mode & 0o666 | executable)
    if _read(file) != expected:
        return False
    try:
        files.replace(source, file)
    except OSError as error:
        if error.errno != errno.EXDEV:  # git's folder may be on another disk
            raise
        nearby = file.with_name(f".{os.urandom(6).hex()}{files.TEMPORARY_SUFFIX}")
        shutil.copy(source, nearby, follow_symlinks=False)
        if not _swap_in(nearby, file, expected):
            nearby.unlink()
            return False
        source.unlink()
    return True
