"""Recall: filter, rank, and prefer the current project."""

from contextlib import nullcontext
from dataclasses import replace
from itertools import islice
from typing import Unpack

import numpy as np

from memtool.errors import ModelError, UsageError
from memtool.index.batch import Array
from memtool.index.snapshot import Snapshot
from memtool.recall import ranking, relevance, usage
from memtool.recall.filters import Filters, in_scope, matching
from memtool.recall.meaning import Meaning, load_encoder_early, understand
from memtool.recall.projects import PROJECTS, current_scope
from memtool.recall.query import read_query
from memtool.recall.results import Hit, Results, has_ties, hit, with_doubts
from memtool.workspace import Workspace

RELEVANT = 0.35  # the score from which a note counts as an answer
_RERANKED = 100
_DOUBTFUL = 0.75  # what is left of a memory's strength once its code has changed
_NEIGHBOURS = 5  # for each hit


def recall(
    ws: Workspace,
    query: str = "",
    limit: int = 10,
    *,
    min_score: float = 0.0,
    all_projects: bool = False,
    fallback: bool = True,
    reviewed_only: bool = False,
    expand: bool = False,
    rerank: bool = False,
    explain: bool = False,
    as_of: str | None = None,
    count_use: bool = True,
    phrases: bool = True,
    conversations: bool = False,
    **filters: Unpack[Filters],
) -> Results:
    """The notes that best answer `query`, each with its best passage.

    `fallback` allows other projects' notes when the current one has none that fit. `reviewed_only`
    leaves out what must not reach an agent: unreviewed captures and unapproved rules. Without
    `phrases`, quotation marks are only text. Without `count_use`, the hits are not kept from decaying.
    `conversations` searches agents' past conversations in place of notes.
    """
    if limit < 0:
        raise UsageError(f"the limit cannot be negative: {limit}")
    if not 0 <= min_score <= 1:
        raise UsageError(f"the least score must be from 0 to 1, not {min_score}")
    if conversations:
        from memtool.learning.conversations.searching import search as search_conversations

        if as_of or expand or rerank:
            raise UsageError("--as-of, --expand and --rerank apply to notes, not to conversations")
        with ws.as_agent_sees() if reviewed_only else nullcontext():
            return search_conversations(
                ws, query, limit, min_score, filters, all_projects=all_projects, fallback=fallback
            )
    if as_of:
        from memtool.operations.history import workspace_at

        ws, count_use = workspace_at(ws, as_of), False
    if query.strip():
        load_encoder_early(ws)
    with ws.as_agent_sees() if reviewed_only else nullcontext():
        snapshot = ws.snapshot(semantic=bool(query.strip()))
    columns = snapshot.columns
    allowed = matching(ws, columns, filters) & (columns["passages"] > 0)
    asked = read_query(query, snapshot, ws.clock(), phrases=phrases) if query.strip() else None
    meaning = understand(ws, snapshot, asked) if asked else Meaning()
    scope, own, nearby = filters.get("scope") or "all", None, allowed
    if not filters.get("scope") and not all_projects and (current := current_scope(ws)):
        scope, own = current, in_scope(columns, current)
        nearby = allowed & (own | ~in_scope(columns, PROJECTS))

    checks_code = not as_of and has_ties(snapshot)

    def search(among: Array) -> list[Hit]:
        if not among.any() or not limit:
            return []
        if asked is None:
            return [hit(ws, snapshot, row) for row in ranking.overview(ws, snapshot, among, own, limit)]
        wanted = max(2 * limit if checks_code else limit, _RERANKED if rerank else 0)
        scored = relevance.score(columns, asked, meaning, among, wanted)
        hits, strengths = _ranked(ws, snapshot, scored, own, wanted, min_score, explain)
        if checks_code:
            hits = with_doubts(ws, snapshot, hits)
            strengths = strengths * [_DOUBTFUL if each.marks else 1 for each in hits]
            order = np.argsort(-strengths, kind="stable")
            hits, strengths = [hits[at] for at in order], strengths[order]
        if rerank and hits:
            try:
                hits = ranking.reranked(ws, asked, hits, strengths)
            except ModelError as error:
                ws.reporter.notice(f"not reranked: {error}")
        return hits[:limit]

    hits = search(nearby)
    if fallback and asked and _best_score(hits) < RELEVANT and (allowed != nearby).any():
        wider = search(allowed)
        if _best_score(wider) > _best_score(hits):
            scope, hits, nearby = "fallback", wider, allowed
    checked = {each.id for each in hits} if asked else set()  # `search` has looked at their code
    hits = _with_disputes(ws, snapshot, hits, nearby)[:limit]
    if checks_code and not checked.issuperset(each.id for each in hits):
        hits = with_doubts(ws, snapshot, hits)
    if count_use and (used := [each.id for each in hits if each.score >= RELEVANT]):
        usage.record(ws, used)
    if expand:
        hits = _expanded(ws, snapshot, hits, nearby)
    return Results(scope, tuple(hits), int(nearby.sum()), asked.corrections if asked else {})


def marked(ws: Workspace, snapshot: Snapshot, hits: list[Hit], add_newer: Array | None = None) -> list[Hit]:
    """The hits with their marks. All that recall, the hooks and the briefing give passes through here.

    Of two memories that disagree, the newer comes first. If it is no hit, it is added from `add_newer`.
    """
    return with_doubts(ws, snapshot, _with_disputes(ws, snapshot, hits, add_newer))


def _with_disputes(ws: Workspace, snapshot: Snapshot, hits: list[Hit], add_newer: Array | None) -> list[Hit]:
    if any(snapshot.memories[row] for each in hits if (row := snapshot.row(each.id)) is not None):
        from memtool.operations.disputes import with_disputes

        hits = with_disputes(ws, snapshot, hits, add_newer)
    return hits


def _best_score(hits: list[Hit]) -> float:
    return max((each.score for each in hits), default=0)


def _ranked(
    ws: Workspace,
    snapshot: Snapshot,
    scored: relevance.Scored,
    own: Array | None,
    wanted: int,
    min_score: float,
    explain: bool,
) -> tuple[list[Hit], Array]:
    """The best hits by relevance times trust, and that product for each."""
    trust = ranking.trust(ws, snapshot, scored.notes, own)
    scores, strengths = scored.scores, scored.strengths * trust
    signals = scored.signals | {"trust": trust}
    order = np.lexsort((snapshot.columns.place[scored.notes], -strengths))
    order = order[scores[order] >= min_score][:wanted]
    hits = []
    for at in order.tolist():
        found = hit(ws, snapshot, int(scored.notes[at]), int(scored.passages[at]), float(scores[at]))
        if explain:
            found = replace(found, signals={name: round(float(of[at]), 4) for name, of in signals.items()})
        hits.append(found)
    return hits, strengths[order]


def _expanded(ws: Workspace, snapshot: Snapshot, hits: list[Hit], allowed: Array) -> list[Hit]:
    """The hits, and after them the notes that they link to or are linked from: typed edges first."""
    seen, neighbours = {each.id for each in hits}, []
    for found in hits:
        note = snapshot.find(found.id)
        edges = sorted(snapshot.edges_from(note) + snapshot.edges_to(note), key=lambda edge: not edge.key)
        ids = dict.fromkeys(id for edge in edges for id in (edge.source, edge.target) if id not in seen)
        rows = (row for id in ids if (row := snapshot.row(id)) is not None and allowed[row])
        for row in islice(rows, _NEIGHBOURS):
            neighbours.append(replace(hit(ws, snapshot, row), via=found.id))
            seen.add(neighbours[-1].id)
    return hits + neighbours
