"""Noise in what agents are given and in review: python benchmarks/reminders.py DATA

DATA/agent holds notes.jsonl, prompts.jsonl and pairs.jsonl. The cuts were set on the even rows.
"""

import argparse
import json
import statistics
import tempfile
from pathlib import Path

from corpus import encode, isolate, read_rows, write_vault

from memtool import Vault

LIBRARY = ("obsidian", "til")
HALVES = {"even": slice(0, None, 2), "odd": slice(1, None, 2), "all": slice(None)}


def write_memories(folder, notes):
    folder.mkdir(parents=True, exist_ok=True)
    for note in notes:
        header = f"title: {json.dumps(note['title'])}\ntype: {note.get('type', 'fact')}"
        (folder / f"{note['id']}.md").write_text(f"---\n{header}\n---\n{note['text']}\n", "utf-8")


def indexed(folder, unfilled):
    vault = Vault(folder)
    if unfilled:
        vault.workspace.snapshot(semantic=True)
    else:
        encode(vault)
    return vault


def percent(values):
    return f"{100 * statistics.fmean(values):.0f}" if values else "-"


def show(*cells):
    print(f"{cells[0]:44}" + "".join(f"{cell:>10}" for cell in cells[1:]), flush=True)


def measure_prompts(name, vault, prompts, with_previous):
    """Each prompt is the first of its conversation."""
    with vault.workspace.one_scan():
        given = [
            vault.reminders(row["query"], previous=row["previous"] if with_previous else "").ids
            for row in prompts
        ]
    for half, chosen in HALVES.items():
        rows = [(ids, row["relevant"]) for ids, row in zip(given, prompts, strict=True)][chosen]
        show(
            f"{name}, {half}",
            percent([any(grades.get(id) == 2 for id in ids) for ids, grades in rows if 2 in grades.values()]),
            percent([id in grades for ids, grades in rows for id in ids]),
            percent([not ids for ids, grades in rows if not grades]),
            sum(len(ids) for ids, _ in rows),
            sum(id.startswith("library/") for ids, _ in rows for id in ids),
        )


def measure_pairs(vault, later):
    """A reported pair is true if both notes are, repeat or contradict one original."""
    original = {note["id"]: note["a"] for note in later if note["label"] != "sibling"}
    items = {
        frozenset((item.note, item.other)): item.kind for item in vault.review("duplicate,contradiction")
    }
    for half, chosen in HALVES.items():
        own = {note["id"] for note in later[chosen]}
        wanted = [(frozenset((n["id"], n["a"])), n["label"]) for n in later[chosen] if n["id"] in original]
        reported = [
            pair
            for pair in items
            if half == "all" or max(pair, key=lambda id: (id[:6] == "later-", id)) in own
        ]
        show(
            f"pairs, {half}",
            percent([pair in items for pair, _ in wanted]),
            percent([len({original.get(id, id) for id in pair}) == 1 for pair in reported]),
            percent([items[pair] == label for pair, label in wanted if pair in items]),
            len(reported),
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument(
        "--library", action="store_true", help="also with obsidian and til added, which is slow"
    )
    parser.add_argument("--unfilled", action="store_true", help="do not wait for the encoder's vectors")
    args = parser.parse_args()
    notes, prompts, later = (
        read_rows(args.data / "agent" / f"{n}.jsonl") for n in ("notes", "prompts", "pairs")
    )
    later = [note | {"id": f"later-{number:03}"} for number, note in enumerate(later)]
    with tempfile.TemporaryDirectory() as temporary:
        scratch = Path(temporary)
        isolate(scratch)
        show("", "found", "true", "kind", "reported")
        write_memories(scratch / "pairs", notes + later)
        measure_pairs(indexed(scratch / "pairs", args.unfilled), later)

        show("", "needed", "relevant", "silent", "given", "library")
        write_memories(scratch / "vault", notes)
        vault = indexed(scratch / "vault", args.unfilled)
        measure_prompts("prompt alone", vault, prompts, False)
        measure_prompts("with the agent's last message", vault, prompts, True)
        if args.library:
            for name in LIBRARY:
                write_vault(
                    scratch / "vault/library" / name, read_rows(args.data / "recall" / name / "notes.jsonl")
                )
            vault = indexed(scratch / "vault", args.unfilled)
            measure_prompts("with a library, prompt alone", vault, prompts, False)
            measure_prompts("with a library and the last message", vault, prompts, True)
            found = vault.review("duplicate,contradiction")
            print(f"pairs in the library: {sum(item.note.startswith('library/') for item in found)}")


if __name__ == "__main__":
    main()
