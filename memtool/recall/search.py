"""Recall: filter, score, weigh by trust, and prefer the current project."""

from collections import Counter
from contextlib import nullcontext
from dataclasses import dataclass, replace
from itertools import islice
from typing import TYPE_CHECKING, Unpack

import numpy as np

from memtool.errors import ModelError, UsageError
from memtool.index.batch import Array
from memtool.index.snapshot import Snapshot
from memtool.notes import likeness, terms
from memtool.notes.note import Note
from memtool.recall import keywords, ranking, usage
from memtool.recall.filters import Filters, in_scope, passing
from memtool.recall.meaning import Meaning, understand
from memtool.recall.projects import PROJECTS, current_scope
from memtool.recall.query import Query, read_query
from memtool.recall.results import Hit, Results, hit
from memtool.workspace import Workspace

if TYPE_CHECKING:
    from memtool.recall.filters import Filters
    from memtool.recall.results import Results


RELEVANT = 0.35  # the score from which a note counts as an answer
_RERANKED = 100
_NEIGHBOURS = 5  # for each hit


@dataclass(frozen=True)
class Options:
    limit: int = 10
    min_score: float = 0.0
    all_projects: bool = False
    fallback: bool = True
    reviewed_only: bool = False
    expand: bool = False
    rerank: bool = False
    explain: bool = False
    count_use: bool = True
    phrases: bool = True


def recall_search(ws: Workspace, text: str, options: Options, filters: Filters) -> Results:
    if options.limit < 0:
        raise UsageError(f"the limit cannot be negative: {options.limit}")
    if not 0 <= options.min_score <= 1:
        raise UsageError(f"the least score must be from 0 to 1, not {options.min_score}")
    with ws.as_agent_sees() if options.reviewed_only else nullcontext():
        snapshot = ws.snapshot(semantic=bool(text.strip()))
    columns = snapshot.columns
    allowed = passing(columns, filters, ws.clock())
    allowed &= columns["passages"] > 0
    query = read_query(text, snapshot, ws.clock(), phrases=options.phrases) if text.strip() else None
    scope, own, nearby = filters.get("scope") or "all", None, allowed
    if not filters.get("scope") and not options.all_projects and (current := current_scope(ws)):
        scope, own = current, in_scope(columns, current)
        nearby = allowed & (own | ~in_scope(columns, PROJECTS))
    meaning = understand(ws, snapshot, query) if query else Meaning()
    hits = _search(ws, snapshot, query, meaning, nearby, own, options)
    answered = any(each.score >= RELEVANT for each in hits) or not query
    if options.fallback and not answered and (allowed != nearby).any():
        wider = _search(ws, snapshot, query, meaning, allowed, own, options)
        if max((each.score for each in wider), default=0) > max((each.score for each in hits), default=0):
            scope, hits, nearby = "fallback", wider, allowed
    if options.count_use and (used := [each.id for each in hits if each.score >= RELEVANT]):
        usage.record(ws, used)
    if options.expand:
        hits = _expanded(ws, snapshot, hits, nearby)
    return Results(scope, tuple(hits), int(nearby.sum()))


def _search(
    ws: Workspace,
    snapshot: Snapshot,
    query: Query | None,
    meaning: Meaning,
    allowed: Array,
    own: Array | None,
    options: Options,
) -> list[Hit]:
    if not allowed.any() or not options.limit:
        return []
    if query is None:
        return [hit(ws, snapshot, row) for row in ranking.foremost(ws, snapshot, allowed, own, options.limit)]
    wanted = max(options.limit, _RERANKED if options.rerank else 0)
    scored = ranking.score(snapshot.columns, query, meaning, allowed, wanted)
    weights = ranking.weights(ws, snapshot, scored.notes, own)
    hits, scores, strengths = [], scored.scores, scored.strengths * weights
    order = np.lexsort((snapshot.columns.place[scored.notes], -strengths))
    order = order[scores[order] >= options.min_score][:wanted]
    for index in order.tolist():
        found = hit(ws, snapshot, int(scored.notes[index]), int(scored.passages[index]), float(scores[index]))
        if options.explain:
            signals = scored.signals | {"trust": weights}
            found = replace(
                found, signals={name: round(float(each[index]), 4) for name, each in signals.items()}
            )
        hits.append(found)
    if options.rerank and hits:
        from memtool.recall.ranking import reorder

        try:
            hits = reorder(ws, query, hits, strengths[order])
        except ModelError as error:
            ws.reporter.notice(f"not reranked: {error}")
    return hits[: options.limit]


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


_SAMPLE = 20_000  # characters


def near_duplicates(
    ws: Workspace, snapshot: Snapshot, text: str, limit: int = 3, threshold: float = 0.7
) -> list[tuple[Note, float]]:
    """Active notes, with how far their terms overlap the text's. Words decide, so no model is loaded."""
    columns, sample = snapshot.columns, text[:_SAMPLE]
    wanted = Counter(terms.term(word) for word in terms.split_words(sample) if word not in terms.STOP_WORDS)
    if not wanted or not columns.passage_count:
        return []
    matches = [keywords.look_up(columns, term) for term, _ in wanted.most_common(64)]
    scores = keywords.bm25(columns, matches, np.ones(len(matches)))[1] * passing(columns, {}, ws.clock())
    found = []
    for row in np.argsort(-scores)[: limit + 5].tolist():
        if scores[row] > 0:
            note = columns.note(row)
            body = "\n".join(columns.passage(each).text for each in columns.passages_of(row)[:50])
            alike = max(likeness.overlap(sample, said[:_SAMPLE]) for said in (body, f"{note.title}\n{body}"))
            found.append((note, round(alike, 2)))
    return sorted((pair for pair in found if pair[1] >= threshold), key=lambda pair: (-pair[1], pair[0].id))[
        :limit
    ]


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
    **filters: Unpack["Filters"],
) -> "Results":
    """The notes that best answer `query`, each with its best passage.

    `fallback` allows other projects' notes when the current one has none that fit. `reviewed_only`
    leaves out what must not reach an agent: unreviewed captures and unapproved rules. Without
    `phrases`, quotation marks are only text. Without `count_use`, the hits are not kept from decaying.
    """

    if as_of:
        from memtool.operations.history import workspace_at

        ws, count_use = workspace_at(ws, as_of), False
    options = Options(
        limit,
        min_score,
        all_projects,
        fallback,
        reviewed_only,
        expand,
        rerank,
        explain,
        count_use,
        phrases,
    )
    return recall_search(ws, query, options, filters)
