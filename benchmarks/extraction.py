"""How well a model finds what is worth keeping in real prompts, given the prompt that memtool sends.

    python benchmarks/extraction.py write prompts.jsonl REQUESTS/    one file for each request, without labels
    python benchmarks/extraction.py score prompts.jsonl ANSWERS/     the model's replies, under the same names

Each line of prompts.jsonl has `query`, `previous` (the agent's last words), `lasting` and `correction`.
"""

import argparse
import json
from pathlib import Path

from corrections import share

from memtool.learning.conversations.transcripts import Turn, spoken
from memtool.learning.extraction import conversation_prompt, models
from memtool.learning.extraction.conversation_prompt import Exchange


def requests(rows: list[dict[str, str]]) -> dict[str, list[Exchange]]:
    """By file name. A turn's `line` is its row's place in the list."""
    turns = (
        Turn(role, spoken(row[key]), place)
        for place, row in enumerate(rows)
        for role, key in (("assistant", "previous"), ("user", "query"))
    )
    batches = conversation_prompt.batches(conversation_prompt.exchanges(turns), models.request_size("claude"))
    return {f"{number:02}.txt": batch for number, batch in enumerate(batches, 1)}


def write(rows: list[dict[str, str]], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, batch in requests(rows).items():
        text = f"{conversation_prompt.INSTRUCTIONS}\n\n{conversation_prompt.material(batch)}\n"
        (folder / name).write_text(text, encoding="utf-8")
        print(f"{folder / name}: {len(batch)} turns")


def score(rows: list[dict[str, str]], folder: Path, first: int) -> None:
    cited = []
    for name, batch in requests(rows).items():
        found = conversation_prompt.read_reply((folder / name).read_text(encoding="utf-8"), batch)
        if found is None:
            print(f"{name}: not the JSON asked for")
        cited += [exchange.turn.line for exchange, _ in found or () if exchange.turn.line >= first]
    lasting = {place for place, row in enumerate(rows) if row["lasting"] and place >= first}
    right = sum(bool(rows[place]["lasting"] or rows[place]["correction"]) for place in cited)
    print(f"lasting prompts found: {share(len(lasting & set(cited)), len(lasting))}")
    print(f"proposals from a lasting or correction prompt: {share(right, len(cited))}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("action", choices=("write", "score"))
    parser.add_argument("prompts", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--skip", type=int, default=0, metavar="N", help="score without the first N prompts")
    args = parser.parse_args()
    rows = [json.loads(line) for line in args.prompts.read_bytes().splitlines()]
    if args.action == "write":
        write(rows, args.folder)
    else:
        score(rows, args.folder, args.skip)


if __name__ == "__main__":
    main()
