"""The second stage's vectors: the one measure of meaning for passages, notes and any other text.

They are slow to make, so they are kept by the text's hash and filled in over time, memories first.
"""

import math
import time
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from memtool import files, policy
from memtool.errors import ModelError, Reporter
from memtool.index.batch import Array
from memtool.index.snapshot import Snapshot
from memtool.models.encoder import Encoder
from memtool.models.endpoint import EndpointModel
from memtool.models.folders import unit_rows
from memtool.models.http import names_endpoint
from memtool.models.vector_store import VectorStore
from memtool.notes.note import Note
from memtool.workspace import Workspace

_TASK = "Encoding passages"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_STEP = 32  # passages, saved together
_FEW = 12  # passages: what a write or a query encodes in passing
_SPARE = 0.3  # the share of the stored vectors that may be of texts that are gone


def second_stage(ws: Workspace, *, fetch: bool = False) -> Encoder | EndpointModel | None:
    """What gives passages their vectors: an endpoint if one is set and may be called, else the encoder."""
    if ws.offline or not names_endpoint(ws.settings.model):
        return ws.encoder(fetch=fetch)
    return EndpointModel(ws.settings.model.strip(), ws.settings.embedding_url, ws.settings.embedding_key)


def _to_encode(ws: Workspace, snapshot: Snapshot, encoder: Encoder | EndpointModel) -> Snapshot:
    """An endpoint is sent only what an agent may see: no private note, hidden span or credential."""
    if isinstance(encoder, Encoder):
        return snapshot
    with ws.as_agent_sees():
        return ws.snapshot()


def store(ws: Workspace, encoder: Encoder | EndpointModel, name: str = "passages") -> VectorStore:
    file = ws.cache / "vectors" / f"{name}-{encoder.fingerprint}"
    return ws.vector_stores.setdefault(file, VectorStore(file))


def of_texts(ws: Workspace, texts: Sequence[str], *, query: bool = False, keep: str = "") -> Array | None:
    """A unit vector for each text, or None without an encoder on this machine. Nothing is fetched or sent.

    `query` is for a question that is compared with passages. With `keep`, the vectors are cached under
    that name.
    """
    with suppress(ModelError):
        if (encoder := ws.encoder()) is None:
            return None
        if not keep or not texts:
            return encoder.encode(texts, query=query)
        kept = store(ws, encoder, f"{keep}-queries" if query else keep)
        return kept.cached(texts, lambda missing: encoder.encode(missing, query=query))
    return None


def of_notes(ws: Workspace, snapshot: Snapshot, notes: Sequence[Note], *, wait: bool = True) -> Array | None:
    """A unit vector for each note, from its passages. Without `wait`, one not yet encoded has zeros."""
    rows = [snapshot.row(note.id) for note in notes]
    owned = [range(0) if row is None else snapshot.columns.passages_of(row) for row in rows]
    with suppress(ModelError):
        if (encoder := ws.encoder()) is None:
            return None
        if wait:
            wanted = np.array([passage for own in owned for passage in own], "i8")
            encode(ws, snapshot, encoder, wanted[places(ws, snapshot, encoder)[wanted] < 0])
        found, kept = places(ws, snapshot, encoder), store(ws, encoder).vectors
        sums = np.zeros((len(notes), encoder.width), "f4")
        for index, own in enumerate(owned):
            if len(ready := [place for place in found[own.start : own.stop] if place >= 0]):
                sums[index] = kept[ready].sum(axis=0)
        return unit_rows(sums)
    return None


def known(ws: Workspace, text: str) -> float:
    """How much of a text the encoder can read, from 0 to 1. Its cosines mean little below about 0.7."""
    with suppress(ModelError):
        return encoder.known(text) if (encoder := ws.encoder()) else 0.0
    return 0.0


def places(ws: Workspace, snapshot: Snapshot, encoder: Encoder | EndpointModel) -> Array:
    """Each passage's row in the store, or -1."""
    kept, memo = store(ws, encoder), snapshot.columns.memo
    kept.refresh()
    if memo.get("vector store") != (kept.file, kept.stamp):
        memo["vector places"] = kept.places(snapshot.columns["key"])
        memo["vector store"] = kept.file, kept.stamp
    found: Array = memo["vector places"]
    return found


def cosines(ws: Workspace, snapshot: Snapshot, encoder: Encoder | EndpointModel, vector: Array) -> Array:
    """A vector's cosine with every passage; NaN for one that has no vector yet."""
    found, kept = places(ws, snapshot, encoder), store(ws, encoder).vectors
    if kept.shape[1] != len(vector):
        return np.full(len(found), np.nan, "f4")
    every: Array = np.append(kept @ vector, np.float32(np.nan))[found]
    return every


def missing(ws: Workspace, snapshot: Snapshot, encoder: Encoder | EndpointModel) -> Array:
    """The passages without a vector: those of memories, and then the most lately changed."""
    columns = snapshot.columns
    passages = np.flatnonzero(columns.live_passages & (places(ws, snapshot, encoder) < 0))
    notes = columns.note_of[passages]
    return passages[np.lexsort((-columns.changed[notes], ~columns.memories[notes]))]


def encode(ws: Workspace, snapshot: Snapshot, encoder: Encoder | EndpointModel, passages: Array) -> None:
    """Give these passages their vectors."""
    if not len(passages):
        return
    from memtool.index.build import encoded_text

    columns, kept = snapshot.columns, store(ws, encoder)
    keys, firsts = np.unique(columns["key"][passages], return_index=True)
    rows = passages[firsts].tolist()
    texts = [encoded_text(columns.note(int(columns.note_of[row])), columns.passage(row)) for row in rows]
    if not kept.add(keys, encoder.encode(texts)):
        raise ModelError(f"cannot save vectors in {kept.file.parent}")


def fill(
    ws: Workspace, snapshot: Snapshot, encoder: Encoder | EndpointModel, seconds: float = math.inf
) -> bool:
    """Encode what is missing, for about this long at most. Returns whether any is left."""
    snapshot = _to_encode(ws, snapshot, encoder)
    deadline, waiting = time.monotonic() + seconds, missing(ws, snapshot, encoder)
    step = _STEP if seconds > 1 else 2
    try:
        for start in range(0, len(waiting), step):
            ws.reporter.progress(_TASK, start, len(waiting))
            batch = waiting[start : start + step]
            still = store(ws, encoder).places(snapshot.columns["key"][batch]) < 0  # others fill too
            encode(ws, snapshot, encoder, batch[still])
            if time.monotonic() >= deadline:
                return start + step < len(waiting)
    finally:
        if len(waiting):
            ws.reporter.progress(_TASK, len(waiting), len(waiting))
    return False


def fill_few(ws: Workspace, snapshot: Snapshot | None = None) -> None:
    """For a write or a query: encode a few memories, or all that is missing if that is as little."""
    with suppress(ModelError):
        if encoder := ws.encoder():
            snapshot = snapshot or ws.snapshot()
            waiting = missing(ws, snapshot, encoder)
            if len(waiting) > _FEW:
                waiting = waiting[snapshot.memories[snapshot.columns.note_of[waiting]]][:_FEW]
            encode(ws, snapshot, encoder, waiting)


def fill_while_idle(ws: Workspace, seconds: float = 0.1) -> bool:
    """One short step for a process that is waiting for requests. Returns whether more are needed."""
    with suppress(ModelError), ws.request(reporter=Reporter(), cwd=ws.cwd), ws.one_scan(), ws.spanning():
        if encoder := ws.encoder():
            if fill(ws, ws.snapshot(), encoder, seconds):
                return True
            _prune(ws, encoder, _SPARE)
            with ws.as_agent_sees():
                return fill(ws, ws.snapshot(), encoder, seconds)
    return False


def progress(ws: Workspace, snapshot: Snapshot, encoder: Encoder | EndpointModel) -> tuple[int, int]:
    """How many passages have a vector, and how many can."""
    snapshot = _to_encode(ws, snapshot, encoder)
    return snapshot.passage_count - len(missing(ws, snapshot, encoder)), snapshot.passage_count


def mention_other_languages(ws: Workspace, snapshot: Snapshot, encoder: Encoder) -> None:
    """Tell a person, once, if the encoder cannot read much of the vault. It looks again as that doubles."""
    record, columns = ws.cache / "vectors" / f"readable-{encoder.fingerprint}", snapshot.columns
    if ws.offline or ws.actor != policy.PERSON or encoder.name == MULTILINGUAL:
        return
    with suppress(OSError, ValueError):
        if snapshot.passage_count < 2 * float(record.read_bytes()):
            return
    passages = np.flatnonzero(columns.live_passages)
    sample = passages[:: len(passages) // 40 + 1].tolist()
    unread = sum(encoder.known(columns.passage(row).text[:300]) < 0.5 for row in sample) / max(len(sample), 1)
    if unread >= 0.25:
        ws.reporter.notice(
            f"about {round(unread, 1):.0%} of this vault is in a language that the model cannot read, so it "
            f"is found by its words alone; `memtool model use {MULTILINGUAL}` reads 50 languages (470 MB)"
        )
    with suppress(OSError):
        files.write_atomically(record, b"inf" if unread >= 0.25 else b"%d" % len(passages), 0o600)


def finish(ws: Workspace, snapshot: Snapshot, encoder: Encoder | EndpointModel, *, rebuild: bool) -> None:
    """Encode all that is missing, and drop the vectors of texts that are gone."""
    _prune(ws, encoder, 0 if rebuild else _SPARE)
    if isinstance(encoder, Encoder):
        mention_other_languages(ws, snapshot, encoder)
    fill(ws, snapshot, encoder)
    with ws.as_agent_sees():  # A note with hidden spans has other passages for agents.
        fill(ws, ws.snapshot(), encoder)


def _prune(ws: Workspace, encoder: Encoder | EndpointModel, spare: float) -> None:
    columns = ws.snapshot(whole=True, teams=True).columns
    store(ws, encoder).keep(columns["key"][columns.file_of_any[columns.note_of] >= 0], spare=spare)
