"""The order of results: relevance times trust, and then a cross-encoder if it was asked for."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from memtool.index.batch import Array
from memtool.index.snapshot import Snapshot
from memtool.recall.decay import Decay
from memtool.recall.query import Query
from memtool.recall.results import Hit
from memtool.recall.weights import WEIGHTS
from memtool.workspace import Workspace

if TYPE_CHECKING:
    from memtool.models.rerank import Reranker

_HALF_LIFE = 90 * 86400  # of recency, in seconds
_WELL_LINKED = 8  # More links add nothing, so a hub page gains no more than any well-linked note.
_RERANKED_TOKENS = 4200  # Two cores read these in under a second: 26 long passages, or many short ones.

_rerankers: "dict[str, Reranker]" = {}


def trust(ws: Workspace, snapshot: Snapshot, rows: Array, own: Array | None) -> Array:
    """What each note's relevance is multiplied by to give the order. `own` marks the current project's."""
    columns = snapshot.columns
    standing = (
        1
        - WEIGHTS["recency"] * (1 - _recency(ws, snapshot, rows))
        - WEIGHTS["centrality"] * (1 - _centrality(snapshot, rows))
    )
    found: Array = _confidence(ws, snapshot, rows) ** WEIGHTS["confidence"] * standing ** WEIGHTS["standing"]
    found *= 1 - WEIGHTS["journal_discount"] * columns["raw"][rows]
    found *= 1 + WEIGHTS["importance"] * (_importance(snapshot, rows) - 0.5)
    found *= 1 + WEIGHTS["memory"] * snapshot.memories[rows]
    if own is not None:
        found *= 1 + WEIGHTS["own_project"] * own[rows]
    return found


def overview(ws: Workspace, snapshot: Snapshot, allowed: Array, own: Array | None, limit: int) -> list[int]:
    """What matters most lately: the answer to an empty query."""
    columns = snapshot.columns
    rows = columns.rows[allowed[columns.rows]]
    worth = (
        WEIGHTS["overview_importance"] * _importance(snapshot, rows)
        + WEIGHTS["overview_recency"] * _recency(ws, snapshot, rows)
        + WEIGHTS["overview_centrality"] * _centrality(snapshot, rows)
    )
    worth *= 1 - WEIGHTS["overview_journal_discount"] * columns["raw"][rows]
    if own is not None:
        worth *= 1 + WEIGHTS["overview_own_project"] * own[rows]
    # Decay only lowers confidence, and is worked out note by note, so only for the best.
    best = np.argsort(-worth * np.nan_to_num(columns["confidence"][rows], nan=1), kind="stable")[: 5 * limit]
    order = np.argsort(-worth[best] * _confidence(ws, snapshot, rows[best]), kind="stable")
    return [int(row) for row in rows[best[order[:limit]]]]


def _recency(ws: Workspace, snapshot: Snapshot, rows: Array) -> Array:
    # In whole hours, so that notes written in one sitting do not trade places from second to second.
    age = (ws.clock().timestamp() // 3600 - snapshot.columns.changed[rows] // 3600) * 3600
    recency: Array = 0.5 ** (np.maximum(age, 0) / _HALF_LIFE)
    return recency


def _importance(snapshot: Snapshot, rows: Array) -> Array:
    given = snapshot.columns["importance"][rows]
    return np.where(np.isnan(given), 0.5, given)


def _centrality(snapshot: Snapshot, rows: Array) -> Array:
    centrality: Array = np.minimum(snapshot.columns.link_counts[rows] / _WELL_LINKED, 1)
    return centrality


def _confidence(ws: Workspace, snapshot: Snapshot, rows: Array) -> Array:
    found, fading = np.ones(len(rows)), Decay(ws, snapshot)
    for index in np.flatnonzero(~np.isnan(snapshot.columns["confidence"][rows])).tolist():
        found[index] = fading.confidence(snapshot.columns.note(int(rows[index]))) or 0
    return found


def reranked(ws: Workspace, query: Query, hits: list[Hit], strengths: Array) -> list[Hit]:
    """The hits, with the first few in the order that the cross-encoder and `strengths` give together."""
    from memtool.models import rerank

    name, question = ws.settings.rerank_model, query.text[:1000]
    if name not in _rerankers:
        _rerankers[name] = rerank.load_reranker(ws.settings, ws.reporter, fetch=not ws.offline)
    texts = [_reranked_text(hit, query) for hit in hits]
    tokens = np.cumsum([min((len(question) + len(text)) // 4 + 3, rerank.MOST_TOKENS) for text in texts])
    count = int(np.searchsorted(tokens, _RERANKED_TOKENS))
    logits = _rerankers[name].score(question, texts[:count])
    explained = [
        replace(hit, signals=hit.signals | {"rerank": round(logit, 4)}) if hit.signals else hit
        for hit, logit in zip(hits, logits.tolist(), strict=False)
    ]
    order = np.argsort(-(logits + WEIGHTS["first_stage"] * np.log(strengths[:count] + 0.05)), kind="stable")
    return [explained[index] for index in order.tolist()] + hits[count:]


def _reranked_text(hit: Hit, query: Query) -> str:
    """The passage with its title, and with its date if the query names a time."""
    text = f"{hit.title}\n{hit.text}" if " " in hit.title and hit.title not in hit.text else hit.text
    return f"{hit.updated.day} {hit.updated:%B %Y}. {text}" if query.period else text
