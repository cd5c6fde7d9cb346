import re
import shlex
from pathlib import Path

import pytest

from memtool import UsageError, Vault, locations
from memtool.cli.app import COMMANDS, parser_for

STARTER = Path(locations.bundled("vault"))


def test_init_without_a_path_makes_the_default_vault(cli, home):
    assert cli("init", "--json", env={"MEMTOOL_VAULT": ""}).data == {"path": str(home.resolve() / "memories")}
    assert (home / "memories" / "memtool.toml").is_file()


def test_a_users_first_vault_becomes_the_default_and_the_next_can_be_made_so(cli, home):
    nowhere = {"MEMTOOL_VAULT": ""}
    assert "your default" in cli("init", "first", env=nowhere).stdout
    assert locations.find_vault() == str(home.resolve() / "first")
    default, first = re.findall(r": memtool (.*)", cli("init", "my notes", env=nowhere).stdout)
    cli(*shlex.split(first), env=nowhere)
    cli(*shlex.split(default), env=nowhere)
    assert "something-worth-keeping" in cli("list", env=nowhere).stdout


def test_an_existing_folder_keeps_its_notes_and_history(folder, write, git):
    git("init")
    file = write("Start-Here.md", "Mine.\r\n")
    write("own/memory.md", "Mine too.\n")
    git("add", ".")
    git("commit", "-m", "Mine")
    first = git("rev-parse", "HEAD")
    vault = Vault.init(folder, starter=True)
    assert (file.read_bytes(), vault.show("memory").id) == (b"Mine.\r\n", "own/memory")
    assert git("rev-list", "--max-parents=0", "HEAD") == first
    head = git("rev-parse", "HEAD")
    Vault.init(folder, starter=True)
    assert git("rev-parse", "HEAD") == head


def test_a_second_machine_starts_from_a_remote(vault, cli, tmp_path):
    vault.remember("Shared.")
    cli("init", tmp_path / "second", "--from", vault.path)
    assert Vault(tmp_path / "second").show("shared").body == "Shared.\n"
    assert "cannot clone" in cli("init", tmp_path / "third", "--from", tmp_path / "none", code=1).stderr


def test_a_file_is_no_vault(write):
    with pytest.raises(UsageError, match="is a file"):
        Vault.init(write("a.md", ""))


def test_the_starter_vault_is_sound_linked_and_committed(folder, cli, git):
    vault = Vault.init(folder, starter=True)
    assert git("status", "--porcelain") == ""
    cli("doctor", "--strict")
    reached = {node.path for node in vault.neighbors("start-here", 3).nodes}
    assert reached == {file.relative_to(STARTER).as_posix() for file in STARTER.rglob("*.md")}
    assert vault.recall("what is worth saving")[0].id == "writing/what-is-worth-saving"
    assert vault.tree("example").chains == (("example/deploy-from-main", "example/deploy-from-release"),)


def test_every_command_that_the_starter_notes_mention_exists_with_its_flags():
    text = "\n".join(file.read_text("utf-8") for file in STARTER.rglob("*.md"))
    lines = re.findall(r"(?m)(?:^|(?<=`))memtool ([a-z][^`\n]*)", text)
    commands = [shlex.split(line, comments=True) for line in lines if not line.startswith("refuses")]
    assert len(commands) > 30
    for name, *words in commands:
        assert name in COMMANDS
        usage = parser_for(name).format_help()
        assert all(word in usage for word in words if word.startswith("--")), (name, words)


def test_an_agent_that_runs_init_is_not_told_what_is_hidden_from_it(cli, write, folder):
    write("pay.md", "---\nprivate: true\n---\nDana earns well.\n")
    write("Dana-divorce.xlsx", "a sheet")
    told = cli("init", folder, env={"CLAUDECODE": "1"}).stdout
    assert "is a vault" in told
    assert "Dana" not in told
    assert "private" not in told
