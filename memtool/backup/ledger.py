"""How the last sync and the last automatic commit went, kept where it can be read without git."""

import json
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from memtool import files, locations


@dataclass(frozen=True)
class Ledger:
    last_sync: str | None = None  # when one last succeeded, in ISO 8601
    synced: str = ""  # the commit that the remote held then, and its branch there
    error: str | None = None  # why the latest one failed
    blocked: str | None = None  # why the latest automatic commit failed
    held: tuple[str, ...] = ()


def load(state: Path) -> Ledger:
    try:
        found = Ledger(**json.loads((state / "backup.json").read_bytes()))
        return replace(found, held=tuple(found.held))
    except (OSError, ValueError, TypeError):
        return Ledger()


def update(state: Path, **values: Any) -> None:
    old = load(state)
    if (new := replace(old, **values)) != old:
        with suppress(OSError):
            locations.make_private(state)
            files.write_atomically(state / "backup.json", json.dumps(asdict(new)).encode(), 0o600)
