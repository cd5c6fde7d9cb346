"""Memory and CPU time for reading generated transcripts, whose words come from a folder of notes.

python benchmarks/conversations.py NOTES/ [--megabytes 1000] [--files 200] [--speech 0.1]
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path

from memtool import locations

SEARCH = ("recall", "--conversations", "how do I undo the last git commit")
EXTRACT = ("extract", "--conversations", "--patterns")


def write_transcript(file: Path, size: int, speech: float, paragraphs: list[str]) -> None:
    """The share `speech` of the text is prompts and replies, and the rest is tool output."""
    chance = random.Random(file.name)
    with file.open("w", encoding="utf-8") as out:
        number = 0
        while out.tell() < size:
            said = [
                " ".join(chance.choices(paragraphs, k=count)) + f" id{chance.getrandbits(24)}"
                for count in (1, 4)
            ]
            output = said[1] * round(1.25 * (1 - speech) / speech)
            result = [{"type": "tool_result", "content": output}]
            for role, content in (("user", said[0]), ("assistant", said[1]), ("user", result)):
                line = {
                    "type": role,
                    "uuid": f"{file.stem}-{number + 1}",
                    "parentUuid": f"{file.stem}-{number}",
                }
                line |= {"cwd": "/src/shop", "timestamp": "2026-03-01T09:00:00Z"}
                out.write(json.dumps(line | {"message": {"role": role, "content": content}}) + "\n")
                number += 1


def measure(name: str, home: Path, command: tuple[str, ...] = SEARCH) -> None:
    env = {"HOME": str(home), "MEMTOOL_VAULT": str(home / "vault"), "OPENBLAS_NUM_THREADS": "1"}
    env["MEMTOOL_MODEL_CACHE"] = locations.models_home()
    process = subprocess.Popen(
        [sys.executable, "-m", "memtool", *command], env=env, stdout=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{name}: the command failed")
    print(f"{name}: {usage.ru_utime + usage.ru_stime:.1f} s of CPU, {usage.ru_maxrss / 1024:.0f} MB at most")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("notes", type=Path)
    parser.add_argument("--megabytes", type=int, default=1000)
    parser.add_argument("--files", type=int, default=200)
    parser.add_argument("--speech", type=float, default=0.1)
    args = parser.parse_args()
    texts = (note.read_text(encoding="utf-8") for note in sorted(args.notes.rglob("*.md")))
    paragraphs = [part for text in texts for part in text.split("\n\n") if len(part) > 80]
    with tempfile.TemporaryDirectory() as folder:
        (home := Path(folder)).joinpath("vault").mkdir()
        (project := home / ".claude/projects/-src-shop").mkdir(parents=True)
        for number in range(args.files):
            write_transcript(
                project / f"{number}.jsonl", args.megabytes * 10**6 // args.files, args.speech, paragraphs
            )
        measure("first search", home)
        measure("next search", home)
        os.utime(project / "0.jsonl")
        measure("after one file has changed", home)
        measure("extraction by patterns", home, EXTRACT)
        print(f"index: {sum(file.stat().st_size for file in home.rglob('*.sqlite')) / 10**6:.0f} MB")


if __name__ == "__main__":
    main()
