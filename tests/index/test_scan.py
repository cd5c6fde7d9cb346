"""A scan that is shared between processes finds what one process does, in the same order."""

import subprocess
import sys

import pytest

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

os.fork, os.cpu_count, scan._WORTH_A_PROCESS = counted, lambda: 4, 1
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
