"""What was changed in an editor: which of it may be committed, and a commit that says what it was."""

import os
import time
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

from memtool.git import commits, unseen
from memtool.git.formats import Edit, Status, blob_id
from memtool.git.repository import Repository
from memtool.git.screening import Held, is_per_machine, screen
from memtool.notes.note import note_id

_LISTED = 50  # files that a commit's message names
# Deleting "much of the vault": a fifth of its files and at least five, or a hundred whatever its size.
_FEW, _SHARE, _MANY = 5, 0.2, 100


def sort_edits(repository: Repository, status: Status) -> tuple[list[Edit], list[Held]]:
    """The edits that an automatic commit may take, and the work that waits for a person."""
    free, held = screen_edits(repository, status)
    return free, held + unseen.unseen_work(repository)


def screen_edits(
    repository: Repository, status: Status, allow_secrets: bool = False, allow_deletions: bool = False
) -> tuple[list[Edit], list[Held]]:
    free, held = screen(repository, status.edits, allow_secrets=allow_secrets)
    if not allow_deletions and (lost := _mass_deletion(repository, free)):
        reason = (
            f"{len(lost)} files were deleted or emptied at once; `memtool sync --allow-deletions` "
            "confirms that, and `memtool restore --missing` brings them back"
        )
        held += [Held(path, "deletion", reason) for path in sorted(lost)]
        free = [edit for edit in free if edit.path not in lost]
    return free, held


def lost_files(root: Path, edits: Sequence[Edit]) -> set[str]:
    """Committed files that are gone or empty, and were not just moved."""
    lost = {edit.path for edit in edits if edit.committed and not _size(root / edit.path)}
    return lost - find_moves(root, edits).keys() if lost else lost


def _mass_deletion(repository: Repository, edits: Sequence[Edit]) -> set[str]:
    lost = lost_files(repository.root, edits)
    if len(lost) < 2:
        return set()
    paths = repository.list_paths()
    total = sum(
        not (path.startswith(".") or path == "memtool.toml" or is_per_machine(path)) for path in paths
    )
    return lost if len(lost) >= min(max(_FEW, total * _SHARE), _MANY, max(total, 2)) else set()


def _size(file: Path) -> int:
    try:
        return file.lstat().st_size
    except OSError:
        return 0


def changed_at(root: Path, path: str) -> float:
    """When a file last changed. For a deleted one, its nearest surviving folder tells."""
    file = root / path
    while file != root and not os.path.lexists(file):
        file = file.parent
    try:
        return file.lstat().st_mtime
    except OSError:
        return time.time()


def commit(
    repository: Repository, head: str | None, edits: Sequence[Edit], actor: str, now: datetime
) -> str | None:
    """Commit screened hand edits, with a message that says what changed."""
    intent = commits.Intent(
        "edit", _describe(repository.root, edits), actor, commits.timestamp(now), automatic=True
    )
    return commits.commit(repository, head, [edit.path for edit in edits], intent)


def find_moves(root: Path, edits: Sequence[Edit]) -> dict[str, str]:
    """Old path to new, for deleted files whose content or file name has turned up elsewhere."""
    gone = {e.path: e.committed.id for e in edits if e.committed and not os.path.lexists(root / e.path)}
    if not gone:
        return {}
    by_content: dict[str, list[str]] = {}
    by_name: dict[str, list[str]] = {}
    for path, identifier in gone.items():
        by_content.setdefault(identifier, []).append(path)
        by_name.setdefault(os.path.basename(path), []).append(path)
    moves, like = {}, next(iter(gone.values()))
    for path in (edit.path for edit in edits if not edit.committed):
        try:
            same = by_content.get(blob_id((root / path).read_bytes(), like), [])
        except OSError:
            continue
        candidates = same or by_name.get(os.path.basename(path), [])
        while candidates and candidates[-1] in moves:
            candidates.pop()
        if candidates:
            moves[candidates.pop()] = path
    return moves


def _describe(root: Path, edits: Sequence[Edit]) -> str:
    moves = find_moves(root, edits)
    arrived = set(moves.values())
    done: dict[str, list[str]] = {"add": [], "edit": [], "move": [], "delete": []}
    for edit in edits:
        name = _shown(edit.path)
        if edit.path in moves:
            done["move"].append(f"{name} to {_shown(moves[edit.path])}")
        elif edit.committed:
            done["edit" if os.path.lexists(root / edit.path) else "delete"].append(name)
        elif edit.path not in arrived:
            done["add"].append(name)
    lines = [f"{verb} {name}" for verb, names in done.items() for name in names]
    subject = ", ".join(lines)
    if len(lines) > 1 and len(subject) > 72:
        counts = ", ".join(f"{verb} {len(names)}" for verb, names in done.items() if names)
        more = [f"and {len(lines) - _LISTED} more"] if len(lines) > _LISTED else []
        last_count = next(len(names) for names in reversed(done.values()) if names)
        subject = "\n".join([f"{counts} file{'s' * (last_count > 1)}\n", *lines[:_LISTED], *more])
    return subject[:1].upper() + subject[1:]


def _shown(path: str) -> str:
    return " ".join(note_id(path).split())
