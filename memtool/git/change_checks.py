"""What is checked of a write's changes before any file is touched."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from memtool import credentials, files
from memtool.errors import CredentialError, MemtoolError, UsageError, explain
from memtool.git import transaction
from memtool.git.transaction import Change
from memtool.notes.note import LARGEST_NOTE
from memtool.text import is_binary, read_text

_PLAIN_NAME = re.compile(r"[^\\:\0]+\.md")


def prepare(root: Path, changes: Iterable[Change]) -> list[Change]:
    """The changes that change something, each under the path of the real file that it touches."""
    prepared: dict[str, Change] = {}
    checked: set[str] = set()
    for change in changes:
        if change.before == change.after:
            continue
        folder, _, name = (path := change.path).rpartition("/")
        # Resolving every path would be a fifth of the work of a large import.
        if (
            folder not in checked
            or path[:1] == "/"
            or not _PLAIN_NAME.fullmatch(name)
            or os.path.islink(f"{root}/{path}")
        ):
            path = _real_path(root, change)
        if path == change.path:
            checked.add(folder)
        if path in prepared:
            raise UsageError(f"{path}: one write cannot change a file twice")
        if path.lower().endswith(".md") and len(change.after or b"") > LARGEST_NOTE:
            raise MemtoolError(f"{path}: a note may hold at most 10 MB; split it")
        prepared[path] = change if path == change.path else replace(change, path=path)
    return list(prepared.values())


def _real_path(root: Path, change: Change) -> str:
    """Writing to a symlink changes its target, and deleting one does not."""
    file = files.inside(root, change.path)
    # A new name keeps its letter case, which `realpath` on Windows would take from an existing file.
    if change.after is None or (change.before is None and not file.is_symlink()):
        real = Path(os.path.realpath(file.parent), file.name)
    else:
        real = Path(os.path.realpath(file))
    if not real.is_relative_to(root):
        raise UsageError(f"{change.path!r} leads outside the vault")
    return real.relative_to(root).as_posix()


def refuse_credentials(changes: Sequence[Change]) -> None:
    known = None
    for change in changes:
        text = read_text(change.after or b"")
        for credential in credentials.find(text):
            if known is None:
                known = "\n".join(read_text(other.before or b"") for other in changes)
            if credential.value not in known and not is_binary(text):
                # The name of a new note may have been made from the credential.
                named = change.before is not None or not credentials.echoes(change.path, text)
                where = f"{credentials.redact(change.path)}: line" if named else "the new note's line"
                raise CredentialError(
                    f"{where} {credential.line} looks like a credential ({credential.kind}), "
                    "and history is permanent; nothing was saved. Remove it, or pass --allow-secrets"
                )
    old_paths = "\n".join(change.path for change in changes if change.before is not None)
    for credential in credentials.find("\n".join(c.path for c in changes if c.before is None)):
        if credential.value not in old_paths:
            raise CredentialError(
                f"a new file's path looks like a credential ({credential.kind}), and history is permanent; "
                "nothing was saved. Choose another name"
            )


def require_unchanged(root: Path, changes: Sequence[Change]) -> None:
    moves = case_moves(root, changes)
    for change in changes:
        try:
            found = files.read_if_present(root / change.path)
        except OSError as error:
            raise MemtoolError(f"{explain(error)}; nothing was changed") from None
        if found != change.before and change.path not in moves:
            raise transaction.conflict(change.path, is_new=change.before is None)


def case_moves(root: Path, changes: Sequence[Change]) -> dict[str, str]:
    """New path to old, for moves that change only letter case where the file system ignores it."""
    deleted = {change.path.casefold(): change.path for change in changes if change.after is None}
    pairs = ((c.path, deleted.get(c.path.casefold())) for c in changes if c.before is None)
    return {
        new: old for new, old in pairs if old and (root / new).exists() and (root / new).samefile(root / old)
    }
