"""How fast memtool is, beside the peers that are on PATH: python benchmarks/speed.py DATA

Every note is a memory. The encoder would take minutes for them, so its vectors are stand-ins of the same
size, copied from the static model's. Questions and new notes are really encoded.
"""

import argparse
import json
import os
import random
import re
import shutil
import statistics
import subprocess
import tempfile
import time
import urllib.request
from itertools import count, cycle, islice
from pathlib import Path

import numpy as np
from corpus import find_sets, isolate, read_rows, write_note
from imports import write_chatgpt_export, write_records
from processes import MEMTOOL, Cost, inside, resident_megabytes, run, typical, warm, watching

from memtool import Vault
from memtool.recall import vectors

SETS = ("scifact", "locomo-short", "captions-en")
PARTS = (
    "peers",
    "recall",
    "watcher",
    "sync",
    "history",
    "upkeep",
    "import",
    "browser",
    "large-note",
    "churn",
    "basic-memory",
)
ON_REQUEST = ("chatgpt",)  # takes minutes and gigabytes of disk


class Bench:
    def __init__(self, data, scratch, size, runs):
        sets = find_sets(data)
        chosen = [sets[name] for name in SETS if name in sets] or list(sets.values())
        notes = [note for folder in chosen for note in read_rows(folder / "notes.jsonl")][:10_000]
        queries = [row["query"] for folder in chosen for row in read_rows(folder / "queries.jsonl")[:200]]
        self.queries = random.Random(0).sample(queries, min(len(queries), 300))
        self.few, self.edits = self.queries[:runs], count()
        self.scratch, self.vault, self.figures = scratch, scratch / "vault", {}
        self.notes = list(islice(cycle(notes), size))
        self.files = [self.vault / f"{number % 50:02}" / f"{number}.md" for number in range(size)]
        self.is_new, self.is_indexed = not self.vault.exists(), False
        os.environ["MEMTOOL_VAULT"] = str(self.vault)
        run(MEMTOOL, "model", "fetch")
        if self.is_new:
            self.write_vault(len(notes))

    def write_vault(self, distinct):
        for number, (file, note) in enumerate(zip(self.files, self.notes, strict=True)):
            # Beyond 10,000 the texts repeat, each with a word of its own, so that no two are the same.
            text = f"{note['text']} r{number}" if number >= distinct else note["text"]
            write_note(file, note | {"text": text, "memory": True})
        run(MEMTOOL, "init", self.vault)
        self.git("add", "-A")
        self.git("-c", "gc.auto=0", "commit", "-qm", "Notes", "--allow-empty")
        self.git("gc", "-q")

    def index(self):
        """The first answer from a new vault, and then a stand-in for each vector that is missing."""
        if self.is_indexed:
            return
        self.is_indexed, cost = True, self.ask(self.queries[0])
        if self.is_new:
            self.report("first index", cost, "qmd index")
        ws = Vault(self.vault).workspace
        snapshot = ws.snapshot(semantic=True)
        if encoder := ws.encoder():
            passages = np.sort(vectors.missing(ws, snapshot, encoder))
            for _, segment, own in snapshot.columns.by_segment(passages):
                static = segment.vectors[own][:, : encoder.width]
                padded = np.pad(static, ((0, 0), (0, encoder.width - static.shape[1])))
                vectors.store(ws, encoder).add(snapshot.columns["key"][passages[: len(own)]], padded)
                passages = passages[len(own) :]

    def git(self, *arguments):
        identity = ("-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.com")
        return run("git", "-C", self.vault, *identity, *arguments).seconds

    def report(self, what, cost, against=None, ratio=None):
        self.figures[what] = cost
        memory = f"{cost.megabytes:.0f} MB" if cost.megabytes else ""
        if ratio is None and against in self.figures:
            ratio = cost.seconds / self.figures[against].seconds
        compared = f"{ratio:.3g} x {against}" if ratio else ""
        print(f"{what:44}{cost.seconds * 1000:10.1f} ms{memory:>10}   {compared}", flush=True)

    def edit(self):
        number = next(self.edits)
        with open(self.files[number * 37 % len(self.files)], "a") as file:
            file.write(f"\nEdited for time number {number}.\n")

    def compare(self, what, timed, against="qmd search", base=None):
        """Time a command and its yardstick in turns, since a machine's speed drifts from minute to minute."""
        base = base or (self.qmd if "qmd search" in self.figures else None)
        pairs = [(base and base(query), timed(query)) for query in self.few]
        ratio = base and statistics.median(ours.seconds / theirs.seconds for theirs, ours in pairs)
        self.report(what, typical(pair[1] for pair in pairs), against, ratio)

    def qmd(self, query):
        return run("qmd", "search", query, "--json", "-n", 10)

    def ripgrep(self, query):
        return run("rg", "-il", max(re.findall(r"\w+", query), key=len), self.vault, codes=(0, 1))

    def ask(self, query):
        return run(MEMTOOL, "recall", "--json", "--", query)

    def remember(self, query):
        return run(MEMTOOL, "remember", f"To ask on day {random.randrange(10**6)}: {query}")

    def hook(self, query):
        event = {"session_id": os.urandom(4).hex(), "cwd": str(self.scratch), "prompt": query}
        return run(MEMTOOL, "hook", "prompt", stdin=json.dumps(event))

    def peers(self):
        if shutil.which("qmd"):
            if not (self.scratch / "cache" / "qmd").exists():
                self.report("qmd index", run("qmd", "collection", "add", self.vault, "--name", "bench"))
            self.report("qmd search", typical(map(self.qmd, self.few)))
        if shutil.which("rg"):
            self.compare("ripgrep", self.ripgrep)

    def basic_memory(self):
        """On a copy of 200 notes, since it rewrites what it indexes and takes minutes for thousands."""
        if not shutil.which("basic-memory"):
            return
        copy = self.scratch / "basic-memory"
        copy.mkdir()
        for file in self.files[:: max(len(self.files) // 200, 1)]:
            shutil.copy(file, copy)
        quiet = {"AUTO_UPDATE": "false", "NO_PROMOS": "1", "DEFAULT_SEARCH_TYPE": "text"}
        os.environ.update({f"BASIC_MEMORY_{name}": value for name, value in quiet.items()})
        os.environ["BASIC_MEMORY_HOME"] = str(copy)
        run("basic-memory", "project", "list")
        self.report("basic-memory index, 200 notes, keyword", run("basic-memory", "reindex", "--search"))
        costs = (run("basic-memory", "tool", "search-notes", query) for query in self.few[:3])
        self.report("basic-memory search, 200 notes, keyword", typical(costs), "qmd search")

    def recall(self):
        self.index()
        self.compare("recall", self.ask)
        self.compare("prompt hook", self.hook, "recall", self.ask)
        self.compare("recall after one note changed", lambda query: self.edit() or self.ask(query))
        self.git("commit", "-qam", "Edits")
        self.compare("remember, with its commit", self.remember)

    def warm_queries(self, process, queries, timed=inside):
        cost = typical(timed(self.vault, query) for query in queries)
        return Cost(cost.seconds, resident_megabytes(process))

    def watcher(self):
        self.index()
        with watching(self.vault) as process:
            queries = cycle(self.queries)
            for what, timed in (
                ("warm query inside the watcher", inside),
                ("the same over its socket", warm),
            ):
                self.compare(what, lambda _, by=timed: self.warm_queries(process, islice(queries, 14), by))
            self.compare("recall with the watcher", self.ask)
            self.compare("prompt hook with the watcher", self.hook, "recall with the watcher", self.ask)
            self.compare("remember with the watcher", self.remember)

    def sync(self):
        run("git", "init", "-q", "--bare", self.scratch / "remote.git")
        run(MEMTOOL, "sync", "--remote", self.scratch / "remote.git")
        steps = (("add", "-A"), ("commit", "-qm", "Edit"), ("pull", "-q", "--no-rebase"), ("push", "-q"))
        self.compare(
            "sync of one change",
            lambda _: self.edit() or run(MEMTOOL, "sync"),
            "git add, commit, pull, push",
            lambda _: self.edit() or Cost(sum(self.git(*step) for step in steps)),
        )

    def history(self):
        short, long = (write_history(self.scratch / f"commits-{size}", size) for size in (1000, 10_000))

        def history(vault):
            return run(MEMTOOL, "history", "note-0", "--vault", vault)

        if self.is_new:
            self.report("first history of a note, 10,000 commits", history(long))
        self.compare(
            "history of a note, 10,000 commits",
            lambda _: history(long),
            "1,000 commits",
            lambda _: history(short),
        )

    def upkeep(self):
        from browser import looking

        def consolidate(_):
            for _ in range(10):
                self.edit()
            return run(MEMTOOL, "consolidate")

        self.index()
        cost = run(MEMTOOL, "consolidate")
        if self.is_new:
            self.report("first consolidate", cost, "first index")
        self.compare("consolidate after ten edits", consolidate, "recall", self.ask)
        self.compare("review, with nothing changed", lambda _: run(MEMTOOL, "review"), "recall", self.ask)
        with looking(self.vault, os.environ) as url:
            self.compare("a page of it for the browser", lambda _: fetch(url, "review"), "recall", self.ask)

    def import_(self):
        records = write_records(
            self.scratch / "records.json", len(self.notes), (n["text"] for n in self.notes)
        )
        self.report("import as many records", self.imported(records), "first index")

    def chatgpt(self):
        export = write_chatgpt_export(self.scratch / "conversations.json", 500)
        self.report("import a 500 MB ChatGPT export", self.imported(export))

    def imported(self, file):
        run(MEMTOOL, "init", file.with_suffix(""))
        return run(MEMTOOL, "import", file, "--vault", file.with_suffix(""))

    def browser(self):
        from browser import find_browser, first_view_seconds

        file = self.scratch / "dashboard.html"
        cost = run(MEMTOOL, "dashboard", "--output", file)
        self.report(f"dashboard, a file of {file.stat().st_size / 2**20:.2f} MB", cost)
        if find_browser():
            views = (Cost(first_view_seconds(self.vault, os.environ)) for _ in self.few[:7])
            self.report("first view in the browser", typical(views))

    def large_note(self):
        vault = self.scratch / "large"
        write_note(vault / "large.md", {"text": "\n\n".join(note["text"] for note in self.notes)[:5_000_000]})
        self.report("one 5 MB note: index", run(MEMTOOL, "index", "--vault", vault))
        self.compare("one 5 MB note: recall", lambda q: run(MEMTOOL, "recall", "--vault", vault, "--", q))

    def churn(self):
        self.index()
        with watching(self.vault) as process:
            for done in range(0, 5001, 25):
                if done % 1250 == 0:
                    warm(self.vault, "settle")
                    time.sleep(3)
                    self.report(f"warm query after {done} edits", self.warm_queries(process, self.queries))
                for _ in range(25):
                    self.edit()
                warm(self.vault, "edited")


def write_history(vault, commits):
    """A vault in which each commit adds a note to one of ten folders, and ten of them change `note-0`."""
    if vault.exists():
        return vault
    stream = []
    for number in range(commits):
        note = number if number % (commits // 10) else 0
        message, text = f"Remember note-{note}", f"---\nmemory: true\n---\nText {number}\n"
        stream.append(
            f"commit refs/heads/main\ncommitter B <b@example.com> {1_700_000_000 + 60 * number} +0000\n"
            f"data {len(message)}\n{message}\n"
            f"M 644 inline {note % 10}/note-{note}.md\ndata {len(text)}\n{text}\n"
        )
    run("git", "init", "-q", "-b", "main", vault)
    run("git", "-C", vault, "fast-import", "--quiet", stdin="".join(stream))
    run("git", "-C", vault, "reset", "-q", "--hard")
    return vault


def fetch(url, route):
    """One request to `memtool look`, which printed `url`."""
    address, _, token = url.partition("#token=")
    request = urllib.request.Request(f"{address}api/{route}", headers={"Authorization": f"Bearer {token}"})
    started = time.perf_counter()
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as answer:
        answer.read()
    return Cost(time.perf_counter() - started)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder of sets")
    parser.add_argument("--notes", type=int, default=10_000, help="the size of the vault")
    parser.add_argument("--runs", type=int, default=21, help="how often each process is timed")
    parser.add_argument("--parts", nargs="+", choices=PARTS + ON_REQUEST, default=PARTS)
    parser.add_argument(
        "--keep", type=Path, help="a folder in which vaults and indexes stay for the next run"
    )
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = (args.keep / str(args.notes) if args.keep else Path(scratch)).resolve()
        folder.mkdir(parents=True, exist_ok=True)
        isolate(folder)
        os.environ["HOME"] = str(folder)
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        bench = Bench(args.data.resolve(), folder, args.notes, args.runs)
        model = json.loads(subprocess.check_output([MEMTOOL, "model", "--json"]))["name"]
        print(f"{args.notes} notes, {os.cpu_count()} cores, model: {model}; median time, peak memory")
        for part in args.parts:
            getattr(bench, {"import": "import_"}.get(part, part.replace("-", "_")))()


if __name__ == "__main__":
    main()
