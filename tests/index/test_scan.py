"""A scan that is shared between processes finds what one process does, in the same order."""

import os
import subprocess
import sys

import pytest

from memtool import Vault

# In a process of its own, since only one with a single thread shares its work.
COMPARE = """
import os, sys
from pathlib import Path
from memtool.index import scan

root, fork, children = Path(sys.argv[1]), os.fork, []
alone = scan.scan(root, ["skipped.md"], {})

def counted():
    if not (child := fork()) and sys.argv[2] == "dies":
        os._exit(1)
    children.append(child)
    return child

os.fork, os.sched_getaffinity, scan._WORTH_SHARING = counted, lambda _: range(4), 1
assert scan.scan(root, ["skipped.md"], {}) == alone and children
print(len(alone.paths), len(alone.problems))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere one process does it all")
@pytest.mark.parametrize("child", ["lives", "dies"])
def test_a_shared_scan_is_the_same_scan(folder, write, child):
    for number in range(30):
        write(f"{number % 7}/{number % 3}/{number}.md", "Text\n")
    write("top.md", "Text\n")
    write("6/skipped.md", "Text\n")
    write("5/.gitignore", "5.md\n")
    (folder / "6/broken.md").symlink_to("nowhere.md")
    done = subprocess.run(
        [sys.executable, "-c", COMPARE, folder, child], capture_output=True, text=True, check=False
    )
    assert done.stdout == "30 1\n", done.stderr


def test_a_time_that_the_index_cannot_hold_does_not_hide_a_note(folder, write):
    write("a.md", "kiln")
    os.utime(write("b.md", "kiln"), (0, 2**34))
    assert sorted(hit.id for hit in Vault(folder).recall("kiln")) == ["a", "b"]


AHEAD = """
import os, sys, time
from memtool import Vault
from memtool.index import scanner

scanner._WORTH_A_PROCESS, os.sched_getaffinity, scans = 1, lambda _: range(2), []
real, scanner.scan = scanner.scan, lambda *given: scans.append(1) or real(*given)
vault = Vault(sys.argv[1])
with vault.workspace.scanning_ahead():
    if sys.argv[2] == "write":
        time.sleep(0.1)
        (vault.path / "c.md").write_text("kiln")
        vault.workspace.keeper.invalidate()
    print(len(vault.recall("kiln")), len(scans))
    (vault.path / "d.md").write_text("kiln")
    print(len(vault.recall("kiln")))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere one process does it all")
@pytest.mark.parametrize(("meanwhile", "expected"), [("nothing", "2 0 3"), ("write", "3 1 4")])
def test_a_scan_begun_ahead_serves_once_and_not_after_a_write(folder, write, meanwhile, expected):
    write("a.md", "kiln")
    Vault(folder).recall("kiln")
    write("b.md", "kiln")
    command = [sys.executable, "-c", AHEAD, folder, meanwhile]
    printed = subprocess.check_output(command, text=True, env=os.environ | {"OPENBLAS_NUM_THREADS": "1"})
    assert printed.split() == expected.split()
