"""What a query means to the model: its cosine with each passage, and how well each word finds a like one."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from memtool.errors import ModelError
from memtool.index.batch import Array, Lists
from memtool.index.columns import Columns
from memtool.index.snapshot import Snapshot
from memtool.models.endpoint import EndpointModel
from memtool.models.folders import unit_rows
from memtool.models.static import StaticModel
from memtool.notes import terms
from memtool.recall.query import LONGEST, Query
from memtool.recall.weights import WEIGHTS
from memtool.workspace import Workspace

_ENDPOINT_MARGIN = 0.15  # A cosine counts in a passage's favour only when it is this far beyond chance.
# Unrelated words and sentences, to measure how alike a model finds things by chance.
_EVERYDAY = """
river engine doctor yellow contract garden winter sleep market piano bridge soldier bread window theory
horse village network angry metal letter island teacher camera law oil dance bottle mountain price church
sugar train secret cloud hospital football library wood election planet shirt error family knife museum
salary rain button forest quickly borrow empty square ancient translate repair whisper heavy climb
"""
_UNRELATED = (
    "The ferry leaves the harbour at dawn.",
    "Compile the parser with warnings as errors.",
    "Knead the dough until it is smooth.",
    "Interest is paid at the end of each quarter.",
    "The goalkeeper was injured in the second half.",
    "Mitochondria have a genome of their own.",
)


@dataclass(frozen=True)
class Meaning:
    """With no model, a word is matched only by itself."""

    cosines: Array | None = None  # with every passage
    share: float = 0.0  # what the cosines count for in picking candidates

    def signals(self, columns: Columns, candidates: Array, present: Array, shares: Array) -> dict[str, Array]:
        """`present` says which query words each candidate has, and `shares` what each word is worth."""
        return {"words": WEIGHTS["words"] * (present @ shares)}


@dataclass(frozen=True, kw_only=True)
class _Contextual(Meaning):
    """From an endpoint. Such a model reads whole sentences, so its cosine counts for much."""

    cosines: Array
    chance: float

    def signals(self, columns: Columns, candidates: Array, present: Array, shares: Array) -> dict[str, Array]:
        beyond_chance = (self.cosines[candidates] - self.chance) / max(1 - self.chance, 0.05)
        return {
            "words": WEIGHTS["endpoint_words"] * (present @ shares),
            "meaning": WEIGHTS["endpoint_meaning"] * (beyond_chance - _ENDPOINT_MARGIN),
        }


@dataclass(frozen=True, kw_only=True)
class _Static(Meaning):
    cosines: Array
    model: StaticModel
    tokens: Array  # a unit vector for each token of the words that the model knows
    owners: Array  # the query word that each belongs to
    known: float  # how much of the query that is, from 0 to 1

    def signals(self, columns: Columns, candidates: Array, present: Array, shares: Array) -> dict[str, Array]:
        pieces = np.bincount(self.owners, minlength=len(shares))
        chance = _chance(self.model)
        best = (self._best_cosines(columns, candidates) - chance) / (1 - chance)
        best *= np.where(pieces[self.owners] > 1, 1 - WEIGHTS["fragment_discount"], 1)
        alike = np.where(present[:, self.owners], 1, best) @ (shares / np.maximum(pieces, 1))[self.owners]
        unknown = shares * (pieces == 0)
        return {
            "words": WEIGHTS["words"] * (alike + present @ unknown),
            "meaning": WEIGHTS["meaning"] * self.known * (self.cosines[candidates] - chance),
        }

    def _best_cosines(self, columns: Columns, candidates: Array) -> Array:
        """For each candidate and each token of the query, the best cosine with a token of the candidate."""
        tokens = Lists.joined(
            [each.lists["tokens"].take(rows) for _, each, rows in columns.by_segment(candidates)]
        )
        places = np.zeros(self.model.size, "i4")
        places[tokens.values] = 1
        used = np.flatnonzero(places > 0)
        places[used] = np.arange(len(used))
        vectors = self.model.directions(used)
        similar = self.tokens @ vectors.T / np.maximum(np.sqrt(np.vecdot(vectors, vectors)), 1e-9)
        best = np.zeros((len(candidates), len(self.tokens)), "f4")
        if (filled := tokens.lengths > 0).any():
            spread = similar.take(places[tokens.values], axis=1)
            best[filled] = np.maximum.reduceat(spread, tokens.offsets[:-1][filled], axis=1).T
        return best


def understand(ws: Workspace, snapshot: Snapshot, query: Query) -> Meaning:
    """What the snapshot's model makes of a query. If the model fails, the search goes by keyword."""
    model = snapshot.model
    if model is None or not snapshot.passage_count:
        return Meaning()
    try:
        if isinstance(model, StaticModel):
            return _static(model, snapshot.columns, query)
        return _contextual(ws, model, snapshot.columns, query)
    except ModelError as error:
        ws.reporter.notice(f"searching by keyword only: {error}")
        return Meaning()


def _contextual(ws: Workspace, model: EndpointModel, columns: Columns, query: Query) -> Meaning:
    vector = model.encode([query.text[:LONGEST]])[0]
    if any(len(each.vectors) and each.vectors.shape[1] != len(vector) for each in columns.segments):
        ws.keeper.rebuild()
        raise ModelError(f"{model.name} has changed its vectors; run `memtool index --rebuild`")
    others = model.encode(_UNRELATED, cache=ws.cache / "embeddings")
    chance = float(np.median((others @ others.T)[np.triu_indices(len(others), 1)]))
    share = WEIGHTS["endpoint_meaning"] / max(1 - chance, 0.05)
    return _Contextual(share=share, cosines=_cosines(columns, vector), chance=chance)


def _static(model: StaticModel, columns: Columns, query: Query) -> Meaning:
    ids, owners = [], []
    known = total = 0.0
    for index, word in enumerate(query.words):
        if word.text[0] != terms.EXACT:
            own = model.tokenize([word.text])[0]
            total += word.weight * word.matches.idf
            if own and model.unknown not in own and _can_read(model, word.text, own):
                known += word.weight * word.matches.idf
                ids += own
                owners += [index] * len(own)
    if not ids:
        return Meaning()
    corrections = " ".join(
        word.text for word in query.words if word.corrected or len(query.text) > LONGEST // 10
    )
    vector = model.encode([f"{query.text[: LONGEST // 10]} {corrections}"])[0]
    return _Static(
        share=WEIGHTS["candidate_meaning"] * known / total,
        cosines=_cosines(columns, vector),
        model=model,
        tokens=unit_rows(model.vectors(np.array(ids))),
        owners=np.array(owners),
        known=known / total,
    )


def _can_read(model: StaticModel, word: str, tokens: list[int]) -> bool:
    """An English model spells other scripts sign by sign, and its vectors for those mean nothing."""
    if terms.is_dense(word):
        return _knows_dense_scripts(model)
    return word.isascii() or len(tokens) < 0.7 * len(word)


@lru_cache(2)
def _knows_dense_scripts(model: StaticModel) -> bool:
    return model.unknown not in model.tokenize(["数据库备份流程，咖啡，ありがとう"])[0]


@lru_cache(2)
def _chance(model: StaticModel) -> float:
    """The best cosine that a word finds among a passage's worth of unrelated ones.

    Measured on the model itself, this makes scores mean the same whichever model is in use.
    """
    rare = range(0, model.size, max(model.size // 128, 1))
    vectors = unit_rows(model.vectors(np.array(sorted({*model.tokenize([_EVERYDAY])[0], *rare}))))
    vectors = vectors[vectors.any(axis=1)]
    pairs = np.sort((vectors @ vectors.T)[np.triu_indices(len(vectors), 1)])
    # A toy vocabulary has too few unrelated words to tell.
    return float(np.clip(pairs[int(0.98 * len(pairs))], 0, 0.9)) if model.size > 1000 and len(pairs) else 0.2


def _cosines(columns: Columns, vector: Array) -> Array:
    filled = (each.vectors for each in columns.segments if len(each.vectors))
    return np.concatenate([vectors @ unit_rows(vector[None, : vectors.shape[1]])[0] for vectors in filled])
