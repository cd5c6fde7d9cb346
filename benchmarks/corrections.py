"""How well patterns notice corrections and lasting instructions: python benchmarks/corrections.py PROMPTS

PROMPTS is JSON lines, each with `query`, `previous` (the agent's last message), `correction` and `lasting`.
The patterns are tuned on the odd lines, so the even ones give the figure to report.
"""

import argparse
import json
import math
from pathlib import Path

from memtool.learning.conversations.transcripts import spoken
from memtool.learning.overheard.observe import noticed
from memtool.settings import Settings


def share(part: int, whole: int) -> str:
    """A proportion with its 95% Wilson interval."""
    if not whole:
        return "none"
    z = 1.96
    centre = (part + z**2 / 2) / (whole + z**2)
    spread = z * math.sqrt(part * (whole - part) / whole + z**2 / 4) / (whole + z**2)
    return f"{part / whole:.1%} ({part}/{whole}; {centre - spread:.0%} to {centre + spread:.0%})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompts", type=Path)
    parser.add_argument("--tune", action="store_true", help="only the tuning half, with its mistakes")
    args = parser.parse_args()
    prompts = [json.loads(line) for line in args.prompts.read_text(encoding="utf-8").splitlines()]
    halves = {"tuning": prompts[::2]} | ({} if args.tune else {"held out": prompts[1::2]})
    for name, half in halves.items():
        labels = [row["correction"] or row["lasting"] for row in half]
        found = [noticed(Settings(), spoken(row["query"]), row["previous"])[0] for row in half]
        right = sum(label and bool(text) for label, text in zip(labels, found, strict=True))
        print(f"{name:<9} notices {share(right, sum(labels))}, right {share(right, sum(map(bool, found)))}")
        for row, label, text in zip(half, labels, found, strict=True):
            if args.tune and label != bool(text):
                print(f"  false alarm: {text!r}" if text else f"  missed: {row['query'][:200]!r}")


if __name__ == "__main__":
    main()
