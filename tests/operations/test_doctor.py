import errno
import os
import subprocess
import sys
from datetime import datetime, timedelta
from pathlib import Path

import pytest

from memtool import Vault, files, locations
from memtool.agents.hook_common import log


def found(folder):
    return [(problem.path, problem.line, problem.kind) for problem in Vault(folder).doctor()]


def test_the_starter_vault_has_no_problems(folder):
    assert Vault.init(folder, starter=True).doctor() == ()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_links_and_values_are_reported_by_line(folder, write, encoding, newline):
    notes = {
        "map.md": "---\naliases: [Chart]\n---\n# Map\n## Key: what's what?\nText ^b1\n## Ends\n## Ends\n",
        "a/twin.md": "",
        "b/twin.md": "",
        "drafts/ignored.md": "",
        "good.md": "[[map#Key what's what]] [x](map.md#key-whats-what) [[MAP#Map#Ends]] [[map#^b1]]\n"
        "[x](map.md#ends-1) ![[pic.png]] [[doc.pdf#page=3]] [[ignored]] [x](a) [[a/twin]] `[[ -d out ]]`\n",
        "bad.md": "---\ntags: [a]\nConfidence: 7\nexpires: soon\nlifecycle: done\n---\n"
        "[[nowhere]]\n[[twin]]\n[[map#Legend]]\n[[map#^b2]]\n![[gone.png]]\n[[Chart]]\n[x](../up.md)\n[[#Here]]\n",
    }
    for path, text in notes.items():
        write(path, text.replace("\n", newline).encode(encoding))
    write("files/pic.png", b"\x89PNG")
    write("doc.pdf", b"%PDF")
    write(".gitignore", "drafts/\n")
    kinds = ["broken-link", "ambiguous-link", *["broken-anchor"] * 2, *["broken-link"] * 3, "broken-anchor"]
    assert found(folder) == [
        *(("bad.md", line, "value") for line in (3, 4, 5)),
        *(("bad.md", line, kind) for line, kind in enumerate(kinds, 7)),
    ]
    assert "write [[map|Chart]]" in Vault(folder).doctor()[8].message


def test_unreadable_headers_and_edges_outside_the_table(folder, write):
    write("broken.md", "---\ntags: [a]\ntitle: a: b\n---\n")
    write("fact.md", '---\ntype: fact\ncauses: ["[[broken]]"]\n---\n')
    assert found(folder) == [("broken.md", 3, "header"), ("fact.md", 3, "edge")]


@pytest.mark.skipif(sys.platform != "linux", reason="such names cannot be made elsewhere")
def test_names_that_other_systems_refuse_or_confuse(folder, write):
    for path in ("why?.md", "nul/a.md", "nul/b.md", "Plan.md", "plan.md", "Art/a.png", "art/b.png", "#x.md#"):
        write(path, "text")
    assert [(path, kind) for path, _, kind in found(folder)] == [
        ("art", "case-clash"),
        ("plan.md", "case-clash"),
        ("nul", "name"),
        ("why?.md", "name"),
    ]


def test_what_endangers_data_comes_first_and_the_rest_is_counted(cli, write):
    write("a.md", "".join(f"[[gone-{number}]]\n" for number in range(40)))
    for number in range(7):
        write(f"z{number}.md", "---\ntitle: a: b\n---\n")
    lines = cli("doctor").stdout.splitlines()
    assert [line.rpartition("[")[2][:6] for line in lines] == ["header"] * 7 + ["broken"] * 6
    assert lines[-1].startswith("and 35 more [broken-link]")
    assert len(cli("doctor", "--all").stdout.splitlines()) == 47


def test_settings_are_reported_once_in_their_own_file(cli, write):
    write("memtool.toml", 'format = 1\n\n[embedding]\nurl = "http://localhost:1"\n')
    Path(locations.config_file()).parent.mkdir(parents=True)
    Path(locations.config_file()).write_text("# modle\nmodle = 'x'\n")
    done = cli("doctor", "--json")
    places = {(problem["path"], problem["line"]) for problem in done.data["problems"]}
    assert (places, done.stderr) == ({(locations.config_file(), 2), ("memtool.toml", 4)}, "")


def test_hook_failures_are_listed_once_each_and_for_a_week(folder):
    for _ in range(3):
        log(str(folder), "prompt: out of time")
    (problem,) = Vault(folder).doctor()
    assert (problem.kind, problem.line, "out of time" in problem.message) == ("hook", 3, True)
    assert Vault(folder, clock=lambda: datetime.now().astimezone() + timedelta(days=8)).doctor() == ()


def test_git_problems_are_included(vault, write, git):
    write(".obsidian/workspace.json", "{}")
    git("add", "--force", ".obsidian")
    git("commit", "-m", "Track editor state")
    assert found(vault.path) == [(".obsidian/workspace.json", 0, "tracked")]


def test_only_strict_turns_problems_into_a_failure(cli, write):
    assert cli("doctor", "--strict").stdout == "No problems found.\n"
    write("a.md", "\n[[nowhere]]")
    assert cli("doctor").stdout.startswith("a.md:2: [[nowhere]]")
    cli("doctor", "--strict", code=1)


KILLED_WRITE = """
import os, sys
from memtool import Vault

def replace(source, target, real=os.replace):
    real(source, target)
    if str(target).endswith("new.md"):
        os._exit(9)

os.replace = replace
Vault(sys.argv[1]).move("old", "new")
"""


def test_a_killed_write_that_cannot_be_ended_is_reported_with_the_reason(folder, write, monkeypatch):
    write("old.md", "Text\n")
    write("other.md", "See [[old]].\n")
    assert subprocess.run([sys.executable, "-c", KILLED_WRITE, str(folder)], check=False).returncode == 9

    def refuse(source, target, real=os.replace):
        if str(target).endswith(".md"):
            raise OSError(errno.ENOSPC, "No space left on device", str(target))
        real(source, target)

    with monkeypatch.context() as disk:
        disk.setattr(os, "replace", refuse)
        (problem,) = (problem for problem in Vault(folder).doctor() if problem.kind == "interrupted")
    assert "`move`" in problem.message
    assert "No space left" in problem.message
    assert found(folder) == []


def test_a_write_that_is_under_way_is_no_problem(folder):
    state = Path(locations.state_folder(str(folder)))
    with files.locked(state / "write.lock", 0):
        (state / "unfinished").mkdir()
        assert found(folder) == []
