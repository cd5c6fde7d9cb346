"""Imports are most of what a short command costs."""

import subprocess
import sys


def test_sync_and_history_load_neither_numpy_nor_yaml():
    modules = "sys, memtool.cli.history, memtool.operations.sync, memtool.operations.history"
    code = f"import {modules}; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout.split()
    assert "memtool.operations.sync" in loaded and not {"numpy", "yaml"} & set(loaded)
