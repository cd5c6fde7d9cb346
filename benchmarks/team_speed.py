"""What a recall costs with the notes of a folder in one vault, and dealt out to three, two of them teams'.

    python -m benchmarks.team_speed FOLDER

Times are medians of CPU time, of a new process and of an open Vault. The two set-ups take turns.
"""

import argparse
import os
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from unittest import mock

from memtool import Vault, locations


def set_up(home: Path, notes: list[Path], source: Path, teams: int) -> Vault:
    vault = Vault.init(home / "memories")
    for number in range(teams):
        (home / f"team-{number}.git").mkdir()
        vault.team_join(str(home / f"team-{number}.git"))
    roots = [vault.path, *(team.root for team in vault.settings.teams)]
    for number, note in enumerate(notes):
        copy = roots[number * len(roots) // len(notes)] / note.relative_to(source)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(note, copy)
    for root in roots:
        for command in ("add -A", "-c user.name=Test -c user.email=test@example.com commit -qm Notes"):
            subprocess.run(["git", *command.split()], cwd=root, check=True)
    vault.index(encode=False)
    return vault


def process_seconds(query: str) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([sys.executable, "-m", "memtool", "recall", query], capture_output=True, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--queries", type=int, default=20)
    options = parser.parse_args()
    notes = sorted(
        note for note in options.folder.rglob("*.md") if "/." not in f"/{note.relative_to(options.folder)}"
    )
    queries = [note.stem.replace("-", " ") for note in notes[:: len(notes) // options.queries]]
    os.environ["MEMTOOL_MODEL_CACHE"] = locations.models_home()
    times: dict[tuple[str, int], list[float]] = {}
    with tempfile.TemporaryDirectory() as scratch:
        homes, vaults = {teams: Path(scratch, str(teams)).resolve() for teams in (0, 2)}, {}
        for query in [queries[0], *queries]:  # the first only warms up
            for teams, home in homes.items():
                with mock.patch.dict(os.environ, HOME=str(home)):
                    if teams not in vaults:
                        vaults[teams] = set_up(home, notes, options.folder, teams)
                    times.setdefault(("a new process", teams), []).append(process_seconds(query))
                    began = time.process_time()
                    vaults[teams].recall(query)
                    times.setdefault(("an open Vault", teams), []).append(time.process_time() - began)
    for way in ("a new process", "an open Vault"):
        one, three = (statistics.median(times[way, teams][1:]) * 1000 for teams in homes)
        print(
            f"{len(notes)} notes, {way}: {one:.1f} ms in one vault, {three:.1f} in three: {three / one:.2f} x"
        )


if __name__ == "__main__":
    main()
