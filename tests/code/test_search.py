import random

from memtool.code import new_ties, search
from memtool.code.checker import Checker
from memtool.code.sieve import Sieve
from memtool.code.ties import Tie
from memtool.code.tree import Tree


def test_the_sieve_keeps_every_word_of_a_text_and_few_others():
    chance = random.Random(0)
    words = [chance.randbytes(length) for length in range(20) for _ in range(5)]
    sieve, always = Sieve(words), sum(len(word) < 7 for word in words)
    for number, word in enumerate(words):
        for before in range(5):
            found = sieve.possibly_in(chance.randbytes(before) + word + chance.randbytes(chance.randrange(5)))
            assert number in found and len(found) <= always + 2


def test_many_functions_are_followed_into_other_files_without_hashing_the_rest(repo, monkeypatch):
    functions = [f"def handle_{n}_event(card):\n    return ledger_{n}_entry(card) + 1\n" for n in range(40)]
    repo.write("src/all.py", "".join(functions))
    for number in range(80):
        repo.write(f"lib/{number}.py", "def other(card):\n    return card\n")
    repo.commit()
    ties = new_ties.make(Tree(str(repo.top)), [Tie("src/all.py", 2 * n + 1, 2 * n + 2) for n in range(40)])
    repo.write("src/all.py", "")
    for number, function in enumerate(functions[1:], 1):
        repo.write(f"src/{number}.py", "\n" * number + function)

    hashed, probes_of = [], search.probes_of
    monkeypatch.setattr(search, "probes_of", lambda data: hashed.append(data) or probes_of(data))
    gone, *moved = Checker(str(repo.top)).check(ties)
    assert gone.state == "gone" and len(hashed) == len(moved)
    assert [(at.state, at.path, at.start) for at in moved] == [
        ("fresh", f"src/{number}.py", number + 1) for number in range(1, 40)
    ]
