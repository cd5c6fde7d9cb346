"""A floor under recall's quality, on a small model-labelled corpus. benchmarks/quality.py has real sets.

Each line of corpus.txt is `id | text | questions that it answers`.
"""

from pathlib import Path
from statistics import mean

from memtool import Vault

ROWS = [line.split(" | ") for line in Path(__file__).with_name("corpus.txt").read_text("utf-8").splitlines()]
UNANSWERED = ["who won the chess tournament", "my dentist's phone number", "volcanoes of Iceland"]


def test_questions_find_their_note_and_others_find_none(folder, write):
    for number, (_, text, _) in enumerate(ROWS):
        write(f"{number}.md", text)
    # A long note that has every word is the usual way for a ranking to go wrong.
    words = sorted(word for _, text, _ in ROWS for word in text.split())
    write("glossary.md", " ".join(words[::2] + words[1::2]))
    vault, ranks = Vault(folder), []
    for number, (_, _, questions) in enumerate(ROWS):
        for question in questions.split("; "):
            found = [hit.id for hit in vault.recall(question)]
            ranks.append(1 / (found.index(str(number)) + 1) if str(number) in found else 0)
    assert mean(ranks) >= 0.95
    assert [hit.id for question in UNANSWERED for hit in vault.recall(question, min_score=0.35)] == []
