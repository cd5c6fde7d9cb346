"""Committing what was changed in an editor, with a message that says what that was."""

import os
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

from memtool.git import commits
from memtool.git.formats import Edit, blob_id
from memtool.git.repository import Repository
from memtool.notes.note import note_id

_LISTED = 50  # files that a commit's message names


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
