"""Benchmark data: a folder of sets, each with `notes.jsonl` and `queries.jsonl`, written out as vaults."""

import json
import os
from collections import defaultdict
from pathlib import Path


def read_rows(file: Path) -> list[dict]:
    return [json.loads(line) for line in file.read_text("utf-8-sig").split("\n") if line.strip()]


def by_vault(file: Path) -> dict[str, list[dict]]:
    grouped = defaultdict(list)
    for row in read_rows(file):
        grouped[row["vault"]].append(row)
    return grouped


def find_sets(data: Path) -> dict[str, Path]:
    """The sets in a folder, or in its `recall/`, by name."""
    found = sorted([*data.glob("*/notes.jsonl"), *data.glob("recall/*/notes.jsonl")])
    if not found:
        raise SystemExit(f"{data}: no <set>/notes.jsonl in it; see docs/benchmarks.md")
    return {file.parent.name: file.parent for file in found}


def write_note(file: Path, note: dict) -> None:
    keys = "".join(
        f"{key}: {json.dumps(note[key], ensure_ascii=False)}\n"
        for key in ("title", "created", "memory")
        if key in note
    )
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text((f"---\n{keys}---\n" if keys else "") + note["text"] + "\n", "utf-8")


def write_vault(folder: Path, notes: list[dict]) -> Path:
    for note in notes:
        write_note(folder / f"{note['id']}.md", note)
    return folder


def isolate(scratch: Path) -> None:
    """Keep this process and its children out of the user's config and indexes, but share their models."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    os.environ.setdefault("MEMTOOL_MODEL_CACHE", str(cache / "memtool" / "models"))
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.pop("MEMTOOL_VAULT", None)
    for kind in ("CACHE", "CONFIG", "STATE"):
        os.environ[f"XDG_{kind}_HOME"] = str(scratch / kind.lower())


def encode(vault, share: float = 1) -> None:
    """Finish a vault's encoder vectors. They are kept beside the models, so only the first run is slow."""
    from memtool.models.vector_store import VectorStore
    from memtool.recall import vectors

    ws = vault.workspace
    snapshot, encoder = ws.snapshot(semantic=True), ws.encoder(fetch=True)
    if encoder is None:
        return
    lasting = VectorStore(Path(os.environ["MEMTOOL_MODEL_CACHE"], "benchmarks", encoder.fingerprint))
    own, waiting = vectors.store(ws, encoder), vectors.missing(ws, snapshot, encoder)
    waiting = waiting[: round(share * len(waiting))]
    for start in range(0, len(waiting), 100):
        passages = waiting[start : start + 100]
        keys = snapshot.columns["key"][passages]
        places = lasting.places(keys)
        if (kept := places >= 0).any():
            own.add(keys[kept], lasting.vectors[places[kept]])
        if not kept.all():
            vectors.encode(ws, snapshot, encoder, passages[~kept])
            places = own.places(keys[~kept])
            lasting.add(keys[~kept], own.vectors[places])
