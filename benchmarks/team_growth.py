"""How the cost of each command on a team's vault grows: python benchmarks/team_growth.py FOLDER --size 1 10

For each unit of size, the private vault and the team's get 1,000 of the folder's notes each. The team's has
a commit for each of its notes, 10 projects, and 100 rules, half of them approved. An agent has proposed
sharing 3 notes, the user shares 20 at once, and a sync sends those and receives 20 commits.
"""

import argparse
import json
import os
import subprocess
import tempfile
from itertools import cycle
from pathlib import Path

from processes import MEMTOOL, in_turns

from memtool import Vault, locations
from memtool.notes import team_approval


def push(remote, files):
    """A teammate's commit for each file."""
    stream, has_commits = [], any((remote / "refs/heads").iterdir())
    for number, (path, text) in enumerate(files.items()):
        stream += ["commit refs/heads/main\ncommitter Mate <mate@example.com> now\ndata 4\nNote"]
        stream += ["from refs/heads/main^0"] if has_commits and not number else []
        stream += [f"M 644 inline {path}\ndata {len(text.encode())}\n{text}"]
    command = ["git", "fast-import", "--quiet", "--date-format=now"]
    subprocess.run(command, cwd=remote, input="\n".join(stream).encode(), check=True)


def team_files(texts, size):
    files = {f"notes/{n % (20 * size)}/team-{n}.md": next(texts) for n in range(1000 * size)}
    for n in range(10 * size):
        record = {"scope": f"projects/p{n}", "remote": f"example.com/us/p{n}"}
        files[f".memtool/projects/p{n}.json"] = json.dumps(record)
    for n in range(100 * size):
        rule = f"---\ntype: rule\n---\nRun check {n} before a release.\n"
        files[f"projects/p{n % (10 * size)}/rules/rule-{n}.md"] = rule
    return files


def measure(home, texts, size, runs):
    def timed(name, *words, runs=1, payload=None):
        command = [MEMTOOL, *words], json.dumps(payload or {})
        print(f"size {size}, {name}: {in_turns({name: command}, runs, home)[name]}", flush=True)

    (config := Path(locations.config_file())).parent.mkdir(parents=True)
    config.write_text('encoder = "none"\n[hooks]\nbudget_seconds = 600\n')
    root, remote = Vault.init(home / "memories").path, home / "crew.git"
    subprocess.run(["git", "init", "-q", "--bare", "-b", "main", remote], check=True)
    push(remote, team_files(texts, size))
    for n in range(1000 * size):
        (folder := root / f"own/{n % (20 * size)}").mkdir(parents=True, exist_ok=True)
        (folder / f"own-{n}.md").write_text(next(texts), "utf-8")
    for n in range(23 * size):
        kind = "fact" if n % 2 else "preference"
        (root / f"memory-{n}.md").write_text(f"---\ntype: {kind}\n---\nFerry {n} is late; see [[own-{n}]].\n")
    Vault(root).index()
    timed("join", "team", "join", remote)
    team = Vault(root).settings.teams[0]
    rules = sorted(team.root.glob("projects/*/rules/*.md"))[::2]
    mark = team_approval.Decisions.read(team).mark
    marks = [mark(str(rule.relative_to(team.root)), rule.read_bytes()) for rule in rules]
    team_approval.decide(team, dict.fromkeys(marks, True))
    Vault(root, actor="agent:test").share([f"memory-{n}" for n in range(20 * size, 23 * size)])
    timed("first recall", "recall", "check before a release")
    timed("recall", "recall", "check before a release", runs=runs)
    timed("briefing", "hook", "session-start", "--agent=claude", runs=runs)
    timed("prompt hook", "hook", "prompt", "--agent=claude", runs=runs, payload={"prompt": "Which check?"})
    timed("review", "review", "list", runs=runs)
    timed("rules", "rules", "list")
    timed("share", "share", *(f"memory-{n}" for n in range(20 * size)))
    push(remote, {f"new/{n}.md": next(texts) for n in range(20 * size)})
    timed("sync", "sync")
    timed("recall after it", "recall", "check before a release")
    timed("sync of nothing", "sync", runs=runs)
    timed("status", "status", runs=runs)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--size", type=int, nargs="+", default=[1, 10])
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    texts = [note.read_text("utf-8", "replace") for note in sorted(options.folder.rglob("*.md"))]
    os.environ["MEMTOOL_MODEL_CACHE"] = locations.models_home()
    for name in ("XDG_CACHE_HOME", "XDG_STATE_HOME", "XDG_CONFIG_HOME"):
        os.environ.pop(name, None)
    for size in options.size:
        with tempfile.TemporaryDirectory() as scratch:
            os.environ["HOME"] = os.path.realpath(scratch)
            measure(Path(scratch).resolve(), cycle(texts), size, options.runs)


if __name__ == "__main__":
    main()
