"""`recall --conversations`: searching what was said to agents, and what they answered."""

import math
import os
import sqlite3
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

import numpy as np

from memtool import policy
from memtool.errors import ModelError, UsageError
from memtool.index.batch import Array
from memtool.learning.conversations import index
from memtool.learning.conversations.transcripts import Turn
from memtool.models import library
from memtool.models.http import names_endpoint
from memtool.models.static import StaticModel
from memtool.notes import terms
from memtool.notes.dates import parse_moment
from memtool.notes.names import clean_scope, fold
from memtool.recall import projects
from memtool.recall.filters import Filters
from memtool.recall.keywords import K1, B, idf
from memtool.recall.query import LONGEST, quoted_phrases, spelled, word_weight
from memtool.recall.results import Hit, Results
from memtool.text import clip, plain
from memtool.workspace import Workspace

_ROLES = ("user", "assistant")
_CANDIDATES = 300
_MOST_WORDS = 32
_USUAL_LENGTH = 60  # terms in a passage
_COVERAGE = 0.5  # the part of the score that is the share of the query's words; the rest is BM25
_MEANING = 0.3  # the share of what the words leave open that the cosine can add
_BESIDE = 0.3  # likewise, for the score of the passage before or after
_RELATED = 0.3  # the cosine from which a passage is a candidate without any of the words
_ANSWERS = 0.35  # the score from which the current project counts as having an answer
_AROUND, _AROUND_CHARACTERS = 2, 300  # turns on either side of a hit, and how much of each
_FROM = "passages JOIN wanted ON wanted.file = passages.file AND wanted.role = passages.role"
_COLUMNS = "passages.file, turn, line, passages.role, time, text"


@dataclass(frozen=True, kw_only=True)
class TurnHit(Hit):
    """A passage of one turn. Its `path` and `line` are the transcript's."""

    agent: str
    project: str  # the project's name, else the folder's; empty if the transcript does not tell
    date: datetime
    role: str
    before: tuple[Turn, ...]
    after: tuple[Turn, ...]


@dataclass(frozen=True)
class _Conversation:
    path: str
    agent: str
    folder: str
    is_own: bool  # held in the current project


@dataclass(frozen=True)
class _Passage:
    file: int
    turn: int
    line: int
    role: str
    time: float
    text: str
    score: float = 0.0


def search(
    ws: Workspace,
    query: str,
    limit: int,
    min_score: float,
    filters: Filters,
    *,
    all_projects: bool = False,
    fallback: bool = True,
) -> Results:
    """The turns that best match, or without a query the latest. The current project's come first."""
    if unusable := [
        name for name, value in filters.items() if value and name not in ("since", "until", "scope")
    ]:
        raise UsageError(f"conversations have no {unusable[0]}; they can be chosen by since, until and scope")
    since, until, now = filters.get("since"), filters.get("until"), ws.clock()
    span = (
        parse_moment(since, now).timestamp() if since else -math.inf,
        parse_moment(until, now, end=True).timestamp() if until else math.inf,
    )
    with index.current(ws) as database:
        finder = _Finder(ws, database, plain(query)[:LONGEST], span)
        everywhere = {*finder.conversations}
        scope, chosen = "all", everywhere
        if asked := filters.get("scope"):
            scope, chosen = asked, {id for id in everywhere if finder.is_in(id, asked)}
        elif not all_projects and (project := projects.project_scope(ws)):
            scope, chosen = project, {id for id in everywhere if finder.conversations[id].is_own}
        hits = finder.find(chosen, limit, min_score)
        if fallback and query.strip() and not asked and chosen != everywhere and _best(hits) < _ANSWERS:
            wider = finder.find(everywhere, limit, min_score)
            if _best(wider) > _best(hits):
                scope, chosen, hits = "fallback", everywhere, wider
        return Results(scope, tuple(hits), len(chosen))


def _best(hits: list[TurnHit]) -> float:
    return hits[0].score if hits else 0


def _cosines(ws: Workspace, database: sqlite3.Connection, query: str) -> Array | None:
    """Only by a model on this machine: an endpoint is never sent conversations to embed."""
    if names_endpoint(ws.settings.model):
        return None
    with suppress(ModelError):
        if isinstance(model := library.load(ws.settings, ws.reporter, fetch=False), StaticModel):
            index.embed(ws, database, model)
            return index.cosines(database, model, query)
    return None


class _Finder:
    """One query, among the turns that the caller may read."""

    def __init__(
        self, ws: Workspace, database: sqlite3.Connection, query: str, span: tuple[float, float]
    ) -> None:
        self._ws, self._database, self._span = ws, database, span
        self._has_query = bool(query.strip())
        self._phrases = [spelled(phrase) for phrase in quoted_phrases(query)]
        self._weights = self._weigh(query)
        self._cosines = _cosines(ws, database, query) if self._weights else None
        self._scopes: dict[str, str] = {}
        origins = index.origins(os.path.abspath(ws.cwd) if ws.cwd else "")
        own = {os.fsencode(origin) for origin in origins if origin}
        rows = database.execute("SELECT id, path, agent, folder, origin FROM files")
        self.conversations = {
            id: _Conversation(os.fsdecode(path), agent, folder, origin in own)
            for id, path, agent, folder, origin in rows
            if self._roles(origin in own)
        }
        database.execute("CREATE TEMP TABLE wanted (file, role, PRIMARY KEY (file, role))")

    def _roles(self, is_own: bool) -> list[str]:
        return [role for role in _ROLES if policy.may_read_turn(self._ws, role, own_project=is_own)]

    def _weigh(self, query: str) -> dict[str, float]:
        """The query's terms, each by how rare it is. Of a long query, the rarest that occur."""
        said = terms.split_words(query)
        words = [word for word in said if word not in terms.STOP_WORDS] or said
        total = self._database.execute("SELECT count(*) FROM passages").fetchone()[0]
        weights, counts = {}, {}
        for word in dict.fromkeys(words):
            term = terms.term(word).strip()
            found = self._database.execute("SELECT count(*) FROM words WHERE words MATCH ?", (f'"{term}"',))
            counts[term] = found.fetchone()[0]
            weights[term] = idf(max(counts[term], min(total, 1)), total) * word_weight(word)
        rarest = sorted(weights, key=lambda term: (not counts[term], -weights[term]))[:_MOST_WORDS]
        return {term: weights[term] for term in rarest}

    def _scope(self, folder: str) -> str:
        if folder not in self._scopes:
            self._scopes[folder] = index.scope_of(self._ws, folder)
        return self._scopes[folder]

    def is_in(self, id: int, scope: str) -> bool:
        return f"{fold(self._scope(self.conversations[id].folder))}/".startswith(
            f"{fold(clean_scope(scope))}/"
        )

    def find(self, among: set[int], limit: int, min_score: float) -> list[TurnHit]:
        """One hit for each turn. A resumed or forked conversation repeats turns, and those count once."""
        self._database.execute("DELETE FROM wanted")
        pairs = ((id, role) for id in among for role in self._roles(self.conversations[id].is_own))
        self._database.executemany("INSERT INTO wanted VALUES (?, ?)", pairs)
        most = max(_CANDIDATES, min(limit, 10**6) * 5)
        found = list(self._matching(most) if self._has_query else self._latest(most))
        hits: list[TurnHit] = []
        seen: set[object] = set()
        for passage in sorted(found, key=lambda each: (-each.score, -each.time)):
            marks = {(passage.file, passage.turn), (passage.time, passage.text)}
            if len(hits) < limit and passage.score >= min_score and seen.isdisjoint(marks):
                hits.append(self._hit(passage))
                seen |= marks
        return hits

    def _latest(self, most: int) -> Iterator[_Passage]:
        select = f"SELECT {_COLUMNS} FROM {_FROM} WHERE time BETWEEN ? AND ? AND passages.role = 'user'"
        rows = self._database.execute(
            f"{select} ORDER BY time DESC, turn DESC, id LIMIT ?", (*self._span, most)
        )
        return (_Passage(*row) for row in rows)

    def _matching(self, most: int) -> list[_Passage]:
        """The best by SQLite's BM25 and the best by meaning, scored alike."""
        if not self._weights:
            return []
        database = self._database
        any_term = " OR ".join(f'"{term}"' for term in self._weights)
        required = (term for phrase in self._phrases for term in index.terms_of(phrase).split())
        match = " AND ".join([f"({any_term})", *(f'"{term}"' for term in required)])
        database.create_function(
            "has_phrases", 1, lambda text: all(p in spelled(text) for p in self._phrases)
        )
        rows = database.execute(
            f"SELECT passages.id FROM words CROSS JOIN {_FROM} WHERE words MATCH ? "
            "AND passages.id = words.rowid AND time BETWEEN ? AND ? "
            f"{'AND has_phrases(text)' if self._phrases else ''} "
            "ORDER BY bm25(words), time DESC LIMIT ?",
            (match, *self._span, most),
        )
        ids = {id for (id,) in rows}
        if self._cosines is not None and not self._phrases:
            rows = database.execute(f"SELECT id FROM {_FROM} WHERE time BETWEEN ? AND ?", self._span)
            allowed = np.fromiter((id for (id,) in rows), "i8")
            allowed = allowed[self._cosines[allowed] >= _RELATED]
            ids.update(allowed[np.argsort(-self._cosines[allowed])[:most]].tolist())
        select = f"SELECT {_COLUMNS} FROM passages WHERE id = ?"
        found = {id: _Passage(*database.execute(select, (id,)).fetchone()) for id in sorted(ids)}
        own = {id: self._score(id, passage.text) for id, passage in found.items()}
        # A reply seldom repeats the words of its question, so a passage gains from the one beside it.
        scored = []
        for id, passage in found.items():
            beside = (own[n] for n in (id - 1, id + 1) if n in found and found[n].file == passage.file)
            scored.append(replace(passage, score=own[id] + (1 - own[id]) * _BESIDE * max(beside, default=0)))
        return scored

    def _score(self, id: int, text: str) -> float:
        """From 0 to 1, as for notes. SQLite's own BM25 has no scale."""
        counts = Counter(index.terms_of(text).split())
        damper = K1 * (1 - B + B * counts.total() / _USUAL_LENGTH)
        parts = (
            weight * (_COVERAGE + (1 - _COVERAGE) * counts[term] / (counts[term] + damper))
            for term, weight in self._weights.items()
            if counts[term]
        )
        words = sum(parts) / sum(self._weights.values())
        return (
            words
            if self._cosines is None
            else words + (1 - words) * _MEANING * max(float(self._cosines[id]), 0)
        )

    def _hit(self, passage: _Passage) -> TurnHit:
        conversation, date = self.conversations[passage.file], _local(passage.time)
        scope = self._scope(conversation.folder)
        project = scope.partition("/")[2] or os.path.basename(conversation.folder)
        return TurnHit(
            id=f"{conversation.agent}/{Path(conversation.path).stem}#{passage.turn + 1}",
            path=conversation.path,
            title=" · ".join(filter(None, [conversation.agent, project, f"{date:%Y-%m-%d}", passage.role])),
            heading="",
            line=passage.line,
            text=passage.text,
            score=passage.score,
            type="conversation",
            tags=(),
            lifecycle="active",
            confidence=None,
            scope=scope,
            updated=date,
            agent=conversation.agent,
            project=project,
            date=date,
            role=passage.role,
            before=self._around(passage, "<", "DESC")[::-1],
            after=self._around(passage, ">", "ASC"),
        )

    def _around(self, passage: _Passage, side: str, order: str) -> tuple[Turn, ...]:
        rows = self._database.execute(
            f"SELECT passages.role, text, line, time, min(id) FROM {_FROM} "
            f"WHERE passages.file = ? AND turn {side} ? GROUP BY turn ORDER BY turn {order} LIMIT ?",
            (passage.file, passage.turn, _AROUND),
        )
        return tuple(
            Turn(role, clip(text, _AROUND_CHARACTERS), line, _local(time))
            for role, text, line, time, _ in rows
        )


def _local(time: float) -> datetime:
    return datetime.fromtimestamp(time).astimezone()
