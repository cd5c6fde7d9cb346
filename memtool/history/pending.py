"""Commits that are owed: the files are written, and git was busy, absent or not to be woken yet.

The list only keeps the audit trail right. Without it, the same files are committed as plain edits.
"""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from memtool import files
from memtool.history.commits import Intent


@dataclass(frozen=True)
class Owed:
    paths: tuple[str, ...]
    intent: Intent
    batched: bool = False  # it waits for the next round of automatic commits
    allow_secrets: bool = False


def parse(entry: Mapping[str, Any]) -> Owed:
    return Owed(tuple(entry["paths"]), Intent(**entry["intent"]), entry["batched"], entry["allow_secrets"])


def load(state: Path) -> list[Owed]:
    try:
        return [parse(entry) for entry in json.loads((state / "pending.json").read_bytes())]
    except (OSError, ValueError, KeyError, TypeError):
        return []


def save(state: Path, owed: Sequence[Owed]) -> None:
    with suppress(OSError):
        if owed:
            files.write_atomically(state / "pending.json", json.dumps(list(map(asdict, owed))).encode())
        else:
            (state / "pending.json").unlink(missing_ok=True)


def add(state: Path, new: Owed) -> None:
    """Record a commit. Batched writes of one kind by one actor become a single commit."""
    owed = [old for old in load(state) if old != new]
    for position, old in enumerate(owed):
        alike = (old.intent.operation, old.intent.actor) == (new.intent.operation, new.intent.actor)
        if alike and old.batched and new.batched:
            owed[position] = replace(old, paths=tuple(dict.fromkeys(old.paths + new.paths)))
            break
    else:
        owed.append(new)
    save(state, owed)
