import io
import os
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import argcomplete
import pytest

from memtool.cli import completion
from memtool.cli.app import COMMANDS, subcommands


@pytest.fixture(autouse=True)
def notes(folder, write, monkeypatch):
    monkeypatch.setenv("MEMTOOL_VAULT", str(folder))
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    write("recipes/oleo.md", "---\ntype: recipe\ntags: [baking, butter]\n---\n")
    write("recipes/Bob's $(pie).md", "")
    write("recipes/photo.png", "")


@pytest.fixture
def complete(monkeypatch):
    """What argcomplete gives fish, which wants no quoting."""

    def offered(line):
        asked = {"_ARGCOMPLETE": "1", "_ARGCOMPLETE_SHELL": "fish", "_ARGCOMPLETE_SUPPRESS_SPACE": "1"}
        for name, value in {**asked, "COMP_LINE": line, "COMP_POINT": str(len(line))}.items():
            monkeypatch.setenv(name, value)
        finder, out = argcomplete.CompletionFinder(), io.StringIO()
        finder._init_debug_stream = lambda: None  # it would take over descriptor 9, which is pytest's
        monkeypatch.setattr(argcomplete, "autocomplete", partial(finder, output_stream=out, exit_method=int))
        completion.answer_shell()
        return [text for text in out.getvalue().split("\v") if text]

    return offered


@pytest.mark.parametrize(
    ("words", "typed", "expected"),
    [
        ("", "rec", ["recall"]),
        ("", "merge", []),
        ("rules", "ap", ["approve"]),
        ("scope", "", ["show", "set", "clear", "recipes/"]),
        ("rules promote oleo", "--re", ["--remove"]),
        ("history --json", "ol", ["oleo"]),
        ("config", "uns", ["unset"]),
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
def test_what_is_offered(words, typed, expected, complete):
    assert complete(f"memtool {words} {typed}") == expected


def test_a_path_is_completed_from_the_disk(complete, folder):
    assert complete(f"memtool --vault {folder}/rec") == [f"{folder}/recipes/"]


def test_an_agent_is_offered_no_note(complete, monkeypatch):
    monkeypatch.setenv("GEMINI_CLI", "1")
    assert complete("memtool show recipes/") == []


def test_every_command_completes_its_options(complete):
    names = [each for name in COMMANDS for each in (name, *subcommands(name))]
    assert [name for name in names if "--json" not in complete(f"memtool {name} --")] == []


def shell(name, script):
    if sys.platform == "win32" or not shutil.which(name):
        pytest.skip(f"{name} is not installed")
    return subprocess.run([name, "-c", script], capture_output=True, text=True, check=True).stdout


@pytest.mark.parametrize("typed", ["recipes/B", "'recipes/B", '"recipes/B'])
def test_tab_in_bash_inserts_a_name_as_one_literal_word(typed):
    if sys.platform == "win32" or not shutil.which("bash"):
        pytest.skip("bash is not installed")
    import pty

    keys = f"""eval "$(memtool completion bash)"\nmemtool show {typed}\t\x01printf '<%s>' \nexit\n"""
    ours, theirs = pty.openpty()
    os.write(ours, keys.encode())
    bash = ["bash", "--norc", "-i"]
    done = subprocess.run(
        bash,
        stdin=theirs,
        stdout=subprocess.PIPE,
        stderr=theirs,
        text=True,
        timeout=60,
        start_new_session=True,
        check=True,
    )
    os.close(ours)
    os.close(theirs)
    assert done.stdout == "<memtool><show><recipes/Bob's $(pie)>"


def test_fish_completes_ids():
    script = "memtool completion fish | source; complete -C 'memtool show recipes/o'"
    assert shell("fish", script).split() == ["recipes/oleo"]


def test_zsh_registers_its_function():
    script = 'autoload compinit; compinit -uD; eval "$(memtool completion zsh)"; echo $_comps[memtool]'
    assert shell("zsh", script) == "_python_argcomplete\n"
