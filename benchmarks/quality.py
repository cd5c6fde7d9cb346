"""How often recall finds the right note: python benchmarks/quality.py DATA"""

import argparse
import math
import re
import statistics
import tempfile
import time
import unicodedata
from collections import Counter, defaultdict
from itertools import pairwise
from pathlib import Path

import snowballstemmer
from corpus import by_vault, encode, find_sets, isolate, read_rows, write_vault

from memtool import Vault
from memtool.notes.terms import STOP_WORDS

THRESHOLD = 0.35


class PlainBM25:
    """The baseline: whole notes, k1 1.2, b 0.6, Snowball stems, a stop list, Chinese characters and pairs."""

    def __init__(self, notes):
        self.stemmer = snowballstemmer.stemmer("english")
        self.postings, self.lengths = defaultdict(dict), {}
        for note in notes:
            terms = self.terms(f"{note.get('title', '')} {note['text']}")
            self.lengths[note["id"]] = len(terms)
            for term, count in Counter(terms).items():
                self.postings[term][note["id"]] = count
        self.average = statistics.fmean(self.lengths.values())

    def terms(self, text):
        found = []
        for run, word in re.findall(
            r"([一-鿿]+)|([^\W_一-鿿]+)", unicodedata.normalize("NFKC", text).lower()
        ):
            found += [*run, *map("".join, pairwise(run))]
            found += [self.stemmer.stemWord(word)] if word and word not in STOP_WORDS else []
        return found

    def search(self, query):
        scores = Counter()
        for term in dict.fromkeys(self.terms(query)):
            having = self.postings.get(term, {})
            idf = math.log(1 + (len(self.lengths) - len(having) + 0.5) / (len(having) + 0.5))
            for id, count in having.items():
                scores[id] += (
                    idf * count * 2.2 / (count + 1.2 * (0.4 + 0.6 * self.lengths[id] / self.average))
                )
        return [id for id, _ in scores.most_common(10)]


def ndcg(ids, relevant):
    def gain(grades):
        return sum(grade / math.log2(place + 2) for place, grade in enumerate(grades[:10]))

    return gain([relevant.get(id, 0) for id in ids]) / gain(sorted(relevant.values(), reverse=True))


def share_found(ids, relevant):
    wanted = {id for id, grade in relevant.items() if grade > 0}
    return len(wanted.intersection(ids)) / len(wanted)


def measure(folder, scratch, args, foreign):
    """A set's figures, each a list with a value for each query."""
    figures, queries = defaultdict(list), by_vault(folder / "queries.jsonl")
    for name, notes in by_vault(folder / "notes.jsonl").items():
        vault, baseline = Vault(write_vault(scratch / folder.name / name, notes)), PlainBM25(notes)
        encode(vault, args.encoded)
        for number, row in enumerate(queries[name][:: args.every]):
            query, relevant = row["query"], row["relevant"]
            if not any(relevant.values()):
                continue
            hits = vault.recall(query, limit=10)
            ids = [hit.id for hit in hits]
            figures["BM25"].append(ndcg(baseline.search(query), relevant))
            figures["nDCG@10"].append(ndcg(ids, relevant))
            figures["held out" if number % 2 else "tuned on"].append(ndcg(ids, relevant))
            figures["recall@5"].append(share_found(ids[:5], relevant))
            figures["recall@10"].append(share_found(ids, relevant))
            figures["answered"].append(any(hit.score >= THRESHOLD for hit in hits))
            if args.rerank:
                started = time.perf_counter()
                ids = [hit.id for hit in vault.recall(query, limit=10, rerank=True)]
                figures["rerank ms"].append((time.perf_counter() - started) * 10)
                figures["reranked"].append(ndcg(ids, relevant))
        if folder.name.startswith("locomo"):
            figures["silent"] += [not vault.recall(query, min_score=THRESHOLD) for query in foreign]
    return figures


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder of sets")
    parser.add_argument("--sets", nargs="+", metavar="NAME", help="only these sets")
    parser.add_argument("--rerank", action="store_true", help="also measure `recall --rerank`, which is slow")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="use every Nth query")
    parser.add_argument("--encoded", type=float, default=1, metavar="SHARE", help="of the passages, 0 to 1")
    args = parser.parse_args()
    sets = find_sets(args.data)
    if unknown := set(args.sets or ()) - set(sets):
        parser.error(f"no set {min(unknown)} in {args.data}")
    foreign = (
        [row["query"] for row in read_rows(sets["scifact"] / "queries.jsonl")] if "scifact" in sets else []
    )
    columns = ["BM25", "nDCG@10", "tuned on", "held out", "recall@5", "recall@10", "answered", "silent"]
    columns += ["reranked", "rerank ms"] if args.rerank else []
    with tempfile.TemporaryDirectory() as scratch:
        isolate(Path(scratch))
        print(f"{'set':14}{'queries':>8}" + "".join(f"{column:>11}" for column in columns))
        for name in args.sets or sets:
            figures = measure(sets[name], Path(scratch), args, foreign[:: args.every])
            cells = (f"{100 * statistics.fmean(figures[c]):.1f}" if figures[c] else "-" for c in columns)
            print(f"{name:14}{len(figures['BM25']):8}" + "".join(f"{cell:>11}" for cell in cells), flush=True)
        print(f"\nanswered: the set's own queries with a result at --min-score {THRESHOLD}, in percent")
        print("silent: SciFact's queries with none")
        print(f"model: {Vault(scratch).model().name or 'none'}")


if __name__ == "__main__":
    main()
