"""What a query means to the static model and to the encoder: its cosines, and its words' likeness."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from memtool.errors import ModelError
from memtool.index.batch import Array, Lists
from memtool.index.columns import Columns
from memtool.index.snapshot import Snapshot
from memtool.models.encoder import UNRELATED, Encoder
from memtool.models.endpoint import EndpointModel
from memtool.models.folders import unit_rows
from memtool.models.http import names_endpoint
from memtool.models.static import StaticModel
from memtool.notes import terms
from memtool.recall import vectors
from memtool.recall.query import LONGEST, Query
from memtool.recall.weights import WEIGHTS
from memtool.workspace import Workspace

# Unrelated words and sentences, to measure how alike a model finds things by chance.
_EVERYDAY = """
river engine doctor yellow contract garden winter sleep market piano bridge soldier bread window theory
horse village network angry metal letter island teacher camera law oil dance bottle mountain price church
sugar train secret cloud hospital football library wood election planet shirt error family knife museum
salary rain button forest quickly borrow empty square ancient translate repair whisper heavy climb
"""


@dataclass(frozen=True)
class Meaning:
    """With no model, a word is matched only by itself."""

    cosines: Array | None = None  # with every passage
    share: float = 0.0  # what the cosines count for in picking candidates
    encoded: Array | None = None  # the second stage's cosine with every passage; NaN where it has no vector
    readable: float = 0.0  # how much of the query the second stage knows, from 0 to 1

    def signals(self, columns: Columns, candidates: Array, present: Array, shares: Array) -> dict[str, Array]:
        """`present` says which query words each candidate has, and `shares` what each word is worth."""
        return {"words": WEIGHTS["words"] * (present @ shares)}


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
        table = self.model.directions(used)
        similar = self.tokens @ table.T / np.maximum(np.sqrt(np.vecdot(table, table)), 1e-9)
        best = np.zeros((len(candidates), len(self.tokens)), "f4")
        if (filled := tokens.lengths > 0).any():
            spread = similar.take(places[tokens.values], axis=1)
            best[filled] = np.maximum.reduceat(spread, tokens.offsets[:-1][filled], axis=1).T
        return best


def load_encoder_early(ws: Workspace) -> None:
    """Do the loading that needs no index, so that it overlaps with a scan that has begun."""
    with suppress(ModelError):  # `understand` reports it
        if encoder := ws.encoder():
            encoder.known("word")  # It loads the tokenizer.
            vectors.store(ws, encoder).refresh()


def understand(ws: Workspace, snapshot: Snapshot, query: Query) -> Meaning:
    """What the models make of a query. If one fails, the search goes on without it."""
    meaning = Meaning()
    if not snapshot.passage_count or ws.words_only:
        return meaning
    try:
        if snapshot.model:
            meaning = _static(snapshot.model, snapshot.columns, query)
        elif not names_endpoint(ws.settings.model):
            return meaning  # The reason has been given, and would be the same for the encoder.
        encoder = vectors.second_stage(ws, fetch=True)
        if isinstance(encoder, EndpointModel):
            return replace(meaning, encoded=_by_endpoint(ws, snapshot, encoder, query), readable=1.0)
        if encoder:
            return _with_encoder(ws, snapshot, encoder, query, meaning)
    except ModelError as error:
        how = "by keyword only" if meaning.cosines is None else "without the sentence encoder"
        if meaning.cosines is None or not ws.offline:
            ws.reporter.notice(f"searching {how}: {error}")
    return meaning


def _with_encoder(
    ws: Workspace, snapshot: Snapshot, encoder: Encoder, query: Query, first: Meaning
) -> Meaning:
    vectors.fill_few(ws, snapshot)
    vectors.mention_other_languages(ws, snapshot, encoder)
    text = " ".join([query.text[:LONGEST], *query.corrections.values()])
    if not (readable := encoder.known(text)) or (vectors.places(ws, snapshot, encoder) < 0).all():
        return first
    cosines = vectors.cosines(ws, snapshot, encoder, encoder.encode([text], query=True)[0])
    return replace(first, encoded=cosines, readable=readable)


def _by_endpoint(ws: Workspace, snapshot: Snapshot, model: EndpointModel, query: Query) -> Array:
    """The cosines, moved so that unrelated texts have 0. Passages that lack a vector are sent first."""
    vector, others = model.encode([query.text[:LONGEST]])[0], vectors.store(ws, model, "unrelated")
    for kept in (vectors.store(ws, model), others):
        kept.refresh()
        if kept.vectors.shape[1] != len(vector):  # Another model now has this name.
            kept.keep(np.zeros(0, np.uint64))
    vectors.fill(ws, snapshot, model)
    unrelated = others.cached(UNRELATED, model.encode)
    chance = float(np.median((unrelated @ unrelated.T)[np.triu_indices(len(unrelated), 1)]))
    return (vectors.cosines(ws, snapshot, model, vector) - chance) / max(1 - chance, 0.05)


def _static(model: StaticModel, columns: Columns, query: Query) -> Meaning:
    ids, owners = [], []
    known = total = 0.0
    for index, word in enumerate(query.words):
        if word.text[0] != terms.EXACT:
            own = model.tokens.ids(word.text)
            total += word.weight * word.matches.idf
            if own and model.unknown not in own and _can_read(model, word.text, own):
                known += word.weight * word.matches.idf
                ids += own
                owners += [index] * len(own)
    if not ids:
        return Meaning()
    corrections = " ".join(word.text for word in query.words if word.typed or len(query.text) > LONGEST // 10)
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
        return model.tokens.has_dense_scripts
    return word.isascii() or len(tokens) < 0.7 * len(word)


@lru_cache(2)
def _chance(model: StaticModel) -> float:
    """The best cosine that a word finds among a passage's worth of unrelated ones.

    Measured on the model itself, this makes scores mean the same whichever model is in use.
    """
    rare = range(0, model.size, max(model.size // 128, 1))
    rows = unit_rows(model.vectors(np.array(sorted({*model.tokens.ids(_EVERYDAY), *rare}))))
    rows = rows[rows.any(axis=1)]
    pairs = np.sort((rows @ rows.T)[np.triu_indices(len(rows), 1)])
    # A toy vocabulary has too few unrelated words to tell.
    return float(np.clip(pairs[int(0.98 * len(pairs))], 0, 0.9)) if model.size > 1000 and len(pairs) else 0.2


def _cosines(columns: Columns, vector: Array) -> Array:
    filled = (each.vectors for each in columns.segments if len(each.vectors))
    return np.concatenate([rows @ unit_rows(vector[None, : rows.shape[1]])[0] for rows in filled])
