"""Which changed files may go into a commit, and why the others may not."""

import os
import re
import stat
from collections.abc import Sequence
from dataclasses import dataclass

from memtool import credentials, policy
from memtool.git import local_files, old_corrections
from memtool.git.formats import Edit, join_fields, split_fields
from memtool.git.kinds import NewFiles
from memtool.git.process import GitError
from memtool.git.repository import Repository
from memtool.text import is_binary, read_text

LARGEST_FILE = 100 * 2**20  # hosts refuse more, and one such commit would block every later push

# Kept out even of a vault whose .gitignore does not name them.
_PER_MACHINE = re.compile(
    r"(?:^|/)(?:\.obsidian[^/]*/(?:workspace[^/]*$|cache|plugins/[^/]+/(?!(?:main\.js|manifest\.json|styles\.css)$))"
    r"|\.trash/|\.idea/|\.vscode/|\.smart-env/"
    r"|(?:\.env(?:\.(?!example$|sample$)[^/]+)?|\.DS_Store|Thumbs\.db|desktop\.ini|4913|\.#[^/]+|#[^/]+#"
    r"|\.[^/]+\.sw[a-p]|[^/]+(?:~|\.memtool-tmp))$)"
)
_NOT_WANTED = "it is no note, attachment or setting; `git add` it to back it up, or name it in .gitignore"
_FOREIGN = "it holds dependencies or a program's files; `git add` what to back up, or name it in .gitignore"
_UNIGNORED = (
    "git ignored it until a sync or a move changed that; `git add` and `git commit` it to back it up, "
    "or name it in .gitignore"
)
_SHADOWING = (
    "it was kept out of git here, and another machine has a file of this name; move yours out of the "
    "vault and sync to get theirs, or `git commit` it to share yours"
)
_ALLOW_SECRETS = "or run `memtool sync --allow-secrets`"
_FENCED = r"(?ms)^ {0,3}(```|~~~).*?(?:^ {0,3}\1|\Z)"


@dataclass(frozen=True)
class Held:
    """A file, or a folder with its slash, that stays out of commits until someone acts."""

    path: str
    # credential, private, overheard, staged, conflict, deletion, size, unreadable, repository, kind, folder,
    # local or overlooked; and for what is left out on purpose: ignored, excluded or submodule
    kind: str
    reason: str


def is_per_machine(path: str) -> bool:
    """Editor state, plugin data, `.env` files and temporary files."""
    return _PER_MACHINE.search(path) is not None


def has_conflict_markers(text: str) -> bool:
    if ">>>>>>> " not in text:
        return False
    prose = re.sub(_FENCED, "", text)
    return all(re.search(f"(?m)^{marker}", prose) for marker in ("<{7} ", "={7}$", ">{7} "))


def screen(
    repository: Repository, edits: Sequence[Edit], *, allow_secrets: bool = False, chosen: bool = False
) -> tuple[list[Edit], list[Held]]:
    """The edits that may be committed, and those held back. Ignored and per-machine files are in neither.

    Files that a command wrote are `chosen`, and may be of any kind.
    """
    edits = [edit for edit in edits if not edit.ignored and not is_per_machine(edit.path)]
    edits, unwanted = _sort_by_name(repository, edits, chosen)
    held: dict[str, Held] = {}
    suspects: dict[str, list[credentials.Credential]] = {}
    for edit in edits:
        text = _inspect(repository, edit)
        if isinstance(text, Held):
            held[edit.path] = text
        elif not edit.committed and old_corrections.is_overheard(edit.path, text):
            held[edit.path] = Held(edit.path, "overheard", old_corrections.REASON)
        elif has_conflict_markers(text) and not has_conflict_markers(_committed_text(repository, [edit])):
            held[edit.path] = Held(edit.path, "conflict", "it holds git's conflict markers; edit them out")
        elif repository.of_team and policy.adds_private_text(
            _committed_text(repository, [edit]).encode(errors="replace"), text.encode(errors="replace")
        ):
            held[edit.path] = Held(edit.path, "private", policy.NOT_FOR_TEAMS)
        elif not (allow_secrets or edit.committed) and (named := credentials.find(edit.path)):
            reason = f"its path looks like a credential ({named[0].kind}); rename it, {_ALLOW_SECRETS}"
            held[edit.path] = Held(edit.path, "credential", reason)
        elif not allow_secrets and (found := credentials.find(text)):
            suspects[edit.path] = found
    # A credential that history already holds was let in on purpose, and may be edited around or moved.
    known = _committed_text(repository, edits) if suspects else ""
    for path, found in suspects.items():
        if new := next((credential for credential in found if credential.value not in known), None):
            reason = f"line {new.line} looks like a credential ({new.kind}); remove it"
            held[path] = Held(path, "credential", f"{reason}, {_ALLOW_SECRETS}")
    return [edit for edit in edits if edit.path not in held], [*held.values(), *unwanted]


def ignored_among(repository: Repository, paths: Sequence[str]) -> list[Held]:
    """The kind is `ignored` for a rule of the vault's .gitignore files, and `excluded` for any other."""
    if not paths:
        return []
    prefix = repository.prefix
    feed = join_fields(f"./{prefix}{path}" for path in paths)  # so that none is read as pathspec magic
    outcome = repository.attempt("check-ignore", "--verbose", "-z", "--stdin", feed=feed)
    if outcome.status > 1:
        raise GitError(f"git: {outcome.reason}")
    fields, found = split_fields(outcome.output), []
    for source, line, rule, name in zip(*(fields[column::4] for column in range(4)), strict=True):
        if not rule.startswith("!"):
            is_own = source.startswith(prefix) and source.endswith(".gitignore") and not os.path.isabs(source)
            reason = f"git ignores it, by line {line} of {source}"
            found.append(Held(name.removeprefix(f"./{prefix}"), "ignored" if is_own else "excluded", reason))
    return found


def _sort_by_name(
    repository: Repository, edits: Sequence[Edit], chosen: bool
) -> tuple[list[Edit], list[Held]]:
    """The edits that belong in the vault's history, and the rest. A folder of dependencies is named once."""
    listed, new_files = local_files.load(repository), NewFiles(repository.root)
    gone = {e.committed.id for e in edits if e.committed and not os.path.lexists(repository.root / e.path)}
    wanted, held = [], {}
    for edit in edits:
        path = edit.path
        if local_files.stays_local(repository, listed, edit):
            held[path] = Held(path, "local", _SHADOWING if edit.committed else _UNIGNORED)
        elif edit.added and not repository.enclosing and not new_files.are_wanted(path):
            wanted.append(edit._replace(staged=False))  # `git add` is how the user asks for it
        elif edit.committed or edit.staged or chosen or new_files.are_wanted(path):
            wanted.append(edit)
        elif folder := new_files.foreign_folder(path):
            held[folder] = Held(folder, "folder", _FOREIGN)
        elif path.endswith("/") or (gone and repository.id_on_disk(path) in gone):  # or only moved
            wanted.append(edit)
        else:
            held[path] = Held(path, "kind", _NOT_WANTED)
    return wanted, list(held.values())


def _goes_to_lfs(repository: Repository, path: str) -> bool:
    return (
        repository.filter_of(repository.prefix + path) == "lfs" and "filter.lfs.clean" in repository.config()
    )


def _inspect(repository: Repository, edit: Edit) -> str | Held:
    """A changed file's text, which is empty if it has none, or what is wrong with the file."""
    root, path = repository.root, edit.path
    if edit.staged:
        return Held(path, "staged", "you staged it in git; commit it, or run `git restore --staged` on it")
    if path.endswith("/"):
        return Held(path, "repository", "it is a git repository of its own; add it to .gitignore")
    try:
        found = os.lstat(root / path)
        if not stat.S_ISREG(found.st_mode):
            return ""
        if found.st_size > LARGEST_FILE and not edit.committed and not _goes_to_lfs(repository, path):
            return Held(path, "size", "it is over 100 MB; commit it with git, or add it to .gitignore")
        with open(root / path, "rb") as file:
            start = file.read(4096)
            if len(start) == 4096 and is_binary(read_text(start)):  # not worth reading on
                return ""
            return read_text(start + file.read(min(found.st_size, LARGEST_FILE)))
    except (FileNotFoundError, NotADirectoryError):
        return ""
    except OSError as error:
        return Held(path, "unreadable", f"it cannot be read: {error.strerror}")


def _committed_text(repository: Repository, edits: Sequence[Edit]) -> str:
    blobs = repository.read_blobs(edit.committed.id for edit in edits if edit.committed)
    return "\n".join(read_text(data) for data in blobs.values() if len(data) <= LARGEST_FILE)
