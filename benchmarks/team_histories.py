"""Random histories of five people and one team vault, checked against a model of what they wrote.

    python -m benchmarks.team_histories --first 0 --count 500

Each person has a HOME and a private vault. In an order that the seed decides they write notes with hidden
parts, share them, take that back, edit the team's notes by command and by hand, recall, sync, leave and join
again. Some syncs and shares are killed with SIGKILL at a random step. Every line holds a word of its own:
`w…` if it is for the team, `zz…` if it is private. These must hold:

- No `zz` word, nor a word that was shared and taken back before any sync, is in any object of the remote.
- Every `w` word that was given to the team, and that nobody removed, is in the remote's last commit.
- `team leave` either refuses, or loses none of those words.
- Each private vault keeps every word that its owner wrote there, and recall gives a shared note once.

It needs `os.fork`, so it does not run on Windows.
"""

import argparse
import itertools
import os
import random
import re
import shutil
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from unittest import mock

from benchmarks.histories import git, killed_at, tree, words, words_in
from memtool import Vault
from memtool.errors import MemtoolError

PEOPLE, STEPS = 5, 18
_QUICK_GIT = "[maintenance]\nauto = false\n[receive]\nautogc = false\n[init]\ntemplateDir =\n"
TEAM = "crew"


@dataclass
class Person:
    home: Path
    notes: dict[str, str] = field(default_factory=dict)  # by id, the text of those that may be shared
    written: set[str] = field(default_factory=set)  # every word of the private vault

    @contextmanager
    def at_home(self) -> Iterator[Vault]:
        with mock.patch.dict(os.environ, HOME=str(self.home)):
            yield Vault(self.home / "memories")


class History:
    def __init__(self, seed: int, folder: Path) -> None:
        self.random, self.numbers = random.Random(seed), itertools.count(1)
        self.remote = folder / f"{TEAM}.git"
        self.remote.mkdir()
        self.people = [Person(folder / f"person-{number}") for number in range(PEOPLE)]
        self.given: set[str] = set()  # to the team, and not removed since
        self.taken_back: set[str] = set()
        self.counts: Counter[str] = Counter()
        first, *others = (person.home for person in self.people)
        first.mkdir()
        (first / ".gitconfig").write_text(_QUICK_GIT)
        with mock.patch.dict(os.environ, HOME=str(first)):
            Vault.init(first / "memories")
        for home in others:  # A vault's state goes by its path, so each copy is a machine of its own.
            shutil.copytree(first, home)

    def word(self, kind: str) -> str:
        return f"{kind}{next(self.numbers)}"

    def write_note(self, person: Person, vault: Vault) -> str:
        """A memory for the team, with everything that must stay behind. Few titles, so that names collide."""
        hidden = [self.word("zz") for _ in range(9)]
        (vault.path / f"{hidden[0]}.md").write_text(f"---\nprivate: true\n---\n{hidden[1]}\n")
        (vault.path / f"{hidden[2]}.md").write_text("Not shared, though not private.\n")
        text = (
            f"{self.word('w')} holds. %%{hidden[3]}%%\n\n<private>\n{hidden[4]}\n</private>\n\n"
            f"{self.word('w')} too; see [[{hidden[0]}]] and [it]({hidden[2]}.md). <!-- {hidden[5]} -->"
        )
        title = self.random.choice(["Ferry", "Plan", "Tea", None])
        fields = {"client": hidden[6], "source": f"~/.claude/projects/{hidden[7]}/a.jsonl"}
        id = vault.remember(text, title=title, scope=hidden[8], fields=fields).id
        person.notes[id] = text
        person.written |= {*hidden[1:2], *hidden[3:8], *words(text)}
        return id

    def share(self, person: Person, vault: Vault) -> None:
        id = self.write_note(person, vault)
        if self.random.random() < 0.2 and killed_at(self.random.randint(1, 30), lambda: vault.share(id)):
            self.counts["shares killed"] += 1
        copy = Vault(vault.path).share(id).notes[0]
        self.given |= words(person.notes[id])
        found = [hit.id for hit in vault.recall(min(words(person.notes[id])), 50) if hit.id in (id, copy.id)]
        assert found == [copy.id], found

    def share_again(self, person: Person, vault: Vault) -> None:
        if person.notes:
            id, word = self.random.choice(sorted(person.notes)), self.word("w")
            vault.update(id, append=f"{word} is new. <private>{self.word('zz')}</private>")
            vault.share(id)
            person.written.add(word)
            self.given.add(word)

    def take_back(self, person: Person, vault: Vault) -> None:
        id = self.write_note(person, vault)
        vault.share(id)
        assert not vault.undo().pushed
        self.taken_back |= words(person.notes.pop(id))

    def edit(self, person: Person, vault: Vault) -> None:
        root = vault.settings.teams[0].root
        if not (names := sorted(path.name for path in root.glob("*.md") if ".clash-" not in path.name)):
            return
        name, word = self.random.choice(names), self.word("w")
        if self.random.random() < 0.5:
            vault.update(f"@{TEAM}/{name}", append=f"{word} was added.")
        else:
            lines = (root / name).read_text().split("\n")
            at = self.random.choice([number for number, line in enumerate(lines) if re.match(r"w\d", line)])
            self.given -= words(lines[at])
            lines[at] = f"{word} replaces a line."
            (root / name).write_text("\n".join(lines))
        self.given.add(word)

    def sync(self, person: Person, vault: Vault) -> None:
        vault.sync()

    def killed_sync(self, person: Person, vault: Vault) -> None:
        self.counts["syncs killed"] += killed_at(self.random.randint(1, 45), vault.sync)
        Vault(vault.path).list()

    def leave(self, person: Person, vault: Vault) -> None:
        try:
            vault.team_leave(TEAM)
        except MemtoolError as error:
            assert "that its remote lacks" in str(error), error
            self.counts["leaves refused"] += 1
            vault.sync()
            vault.team_leave(TEAM)
        assert {hit.id for hit in vault.list()} >= person.notes.keys()

    def run(self) -> Counter[str]:
        actions = {self.share: 5, self.share_again: 2, self.take_back: 2, self.edit: 6, self.leave: 2}
        actions |= {self.sync: 5, self.killed_sync: 4}
        with self.people[0].at_home() as vault:
            vault.team_join(str(self.remote))
            self.share(self.people[0], vault)
            vault.sync()
        for _ in range(STEPS):
            person = self.random.choice(self.people)
            with person.at_home() as vault:
                if not vault.settings.teams:
                    vault.team_join(str(self.remote))
                (action,) = self.random.choices(list(actions), list(actions.values()))
                action(person, vault)
                self.counts[action.__name__] += 1
                if action == self.share and self.random.random() < 0.5:
                    vault.sync()
        for person in self.people:
            with person.at_home() as vault:
                if vault.settings.teams:
                    assert not any(each.held for each in vault.sync().teams)
                kept = b"".join(tree(vault.path).values()).decode()
                assert person.written <= set(re.findall(r"\w+", kept)), "a private vault lost a word"
        self.check_remote()
        return self.counts

    def check_remote(self) -> None:
        everything = git(self.remote, "cat-file", "--batch-all-objects", "--batch").decode("latin-1")
        assert not (leaked := re.findall(r"zz\d+", re.sub(r"\0.{20}", " ", everything, flags=re.S))), leaked
        assert not (leaked := sorted(self.taken_back & words(everything))), leaked
        assert "usage" not in everything
        git(self.remote.parent, "clone", "--quiet", str(self.remote), "last")
        assert not (lost := self.given - words_in(tree(self.remote.parent / "last"))), lost
        self.counts["lines checked"] += len(self.given)


def run(seed: int, folder: Path) -> Counter[str]:
    variables = {
        name: value for name, value in os.environ.items() if not name.startswith(("XDG_", "MEMTOOL_"))
    }
    with mock.patch.dict(os.environ, variables | {"MEMTOOL_MODEL": "none"}, clear=True):
        return History(seed, folder.resolve()).run()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--count", type=int, default=500)
    options, total, began = parser.parse_args(), Counter[str](), time.monotonic()
    for seed in range(options.first, options.first + options.count):
        folder = Path(tempfile.mkdtemp(prefix=f"team-{seed}-"))
        try:
            total += run(seed, folder) + Counter(passed=1)
            shutil.rmtree(folder)
        except (AssertionError, MemtoolError) as error:
            total["FAILED"] += 1
            print(f"seed {seed} failed, and is kept in {folder}: {error!r}")
        print(f"{time.monotonic() - began:.0f} s: {dict(sorted(total.items()))}", flush=True)
    raise SystemExit(bool(total["FAILED"]))


if __name__ == "__main__":
    main()
