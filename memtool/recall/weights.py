"""Every weight of the ranking. Zero switches one off; tests/recall/test_signals.py has a case for each."""

WEIGHTS = {
    # Picking candidates: a cheap sum over every passage.
    "candidate_keywords": 0.3,
    "candidate_note": 0.2,
    "candidate_meaning": 0.5,
    "candidate_date": 0.2,
    # Relevance: a sum over each candidate, which gives the score. `recall --explain` shows its parts.
    "keywords": 0.2,  # BM25 of the passage
    "note": 0.52,  # BM25 of the whole note
    "proximity": 0.07,  # the query's words stand close together
    "lead": 0.2,  # they come early, where the title and headings are
    "exact": 0.25,  # identifiers are spelt as in the query
    "words": 0.52,  # the share of the query's words that are there, themselves or by a like word
    "meaning": 0.17,  # the cosine, by a static model
    # The encoder's share of the relevance: at most, and where it can tell little.
    "encoder": 0.5,
    "encoder_least": 0.18,
    # A time that the query names multiplies the relevance so far, and adds a little of its own.
    "date": 1.5,
    "date_with_words": 0.05,
    "date_alone": 0.5,
    # The share of its worth that a word of the query loses.
    "weak_word_discount": 0.6,  # it only frames the question, or repeats what other words say
    "fragment_discount": 0.4,  # it is matched by pieces, which unrelated words share
    # The share of its relevance that a passage loses.
    "scattered_discount": 1.0,  # for the words that are in other bullets than its best one
    "absent_discount": 0.55,  # for a word that no note has, unless the encoder has read the passage
    # Trust: a factor on relevance that changes the order, but not the score.
    "confidence": 0.25,  # an exponent
    "standing": 0.25,  # an exponent on the next two. At 1, a new note outranks a clearly better answer.
    "recency": 0.15,
    "centrality": 0.15,
    "importance": 0.04,  # only enough to settle a near tie
    "journal_discount": 0.05,
    "own_project": 0.05,
    "memory": 0.15,  # Where a memory and the library match about equally, the memory leads.
    # The order for an empty query.
    "overview_importance": 1.0,
    "overview_recency": 0.6,
    "overview_centrality": 0.1,
    "overview_journal_discount": 0.3,
    "overview_own_project": 0.3,
    # Reranking: the cross-encoder's odds are multiplied by this power of relevance times trust.
    "first_stage": 4.5,
}
