import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from memtool.cli.app import COMMANDS
from memtool.cli.completion import complete


@pytest.fixture(autouse=True)
def notes(folder, write, monkeypatch):
    monkeypatch.setenv("MEMTOOL_VAULT", str(folder))
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    write("recipes/oleo.md", "---\ntype: recipe\ntags: [baking, butter]\n---\n")
    write("recipes/Bob's $(pie).md", "")
    write("recipes/photo.png", "")


@pytest.mark.parametrize(
    ("words", "typed", "expected"),
    [
        ("", "rec", ["recall"]),
        ("", "merge", []),
        ("--vault", "", [":files"]),
        ("recall", "--li", ["--limit"]),
        ("recall", "rec", []),
        ("recall --tag", "butter,ba", ["butter,baking"]),
        ("recall", "--type=rec", ["--type=recipe"]),
        ("list --sort", "c", ["created"]),
        ("list --scope", "", ["recipes/"]),
        ("show", "r", ["recipes/"]),
        ("show --json", "recipes/", ["recipes/Bob's $(pie)", "recipes/oleo"]),
        ("show", "ol", ["oleo"]),
        ("show", "../", []),
        ("--vault /nowhere show", "", []),
        ("link oleo", "recipes/o", ["recipes/oleo"]),
        ("config set", "watch.", ["watch.settle_seconds"]),
        ("config set capture.all", "t", ["true"]),
        ("link a b --as", "bas", ["based_on"]),
        ("list --include", "ex", ["expired"]),
        ("rules approve", "ol", ["oleo"]),
        ("install claude", "cu", ["cursor"]),
        ("nonsense", "", []),
    ],
)
def test_what_is_offered(words, typed, expected):
    assert list(complete(words.split(), typed)) == expected


def test_every_command_completes_its_options():
    assert [name for name in COMMANDS if "--json" not in complete([name], "--")] == []


def shell(name, script):
    if sys.platform == "win32" or not shutil.which(name):
        pytest.skip(f"{name} is not installed")
    return subprocess.run([name, "-c", script], capture_output=True, text=True, check=True).stdout


@pytest.mark.parametrize(("typed", "closing"), [("recipes/B", ""), ("'recipes/B", "'"), ('"recipes/B', '"')])
def test_bash_inserts_a_name_as_one_literal_word(typed, closing, monkeypatch):
    monkeypatch.setenv("COMP_LINE", f"memtool show {typed}")
    script = 'eval "$(memtool completion bash)"; COMP_POINT=${#COMP_LINE}; _memtool; echo "${COMPREPLY[0]}"'
    inserted = shell("bash", script).rstrip("\n")
    assert shell("bash", f"printf '<%s>' {closing}{inserted}{closing}") == "<recipes/Bob's $(pie)>"


def test_fish_completes_ids():
    script = "memtool completion fish | source; complete -C 'memtool show recipes/o'"
    assert shell("fish", script) == "recipes/oleo\n"


def test_zsh_registers_its_function():
    script = 'autoload compinit; compinit -uD; eval "$(memtool completion zsh)"; echo $_comps[memtool]'
    assert shell("zsh", script) == "_memtool\n"
