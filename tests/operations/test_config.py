import os
import sys
from pathlib import Path

import pytest

from memtool import MemtoolError, UsageError, Vault, locations, write
from tests.models.tiny import write_tiny_model


def test_each_setting_goes_to_its_own_place(vault, git, tmp_path):
    vault.config("ignore", "drafts/, *.tmp.md")
    vault.config("watch.settle_seconds", "5")
    vault.config("git.enclosing", "yes")
    assert git("log", "-1", "--format=%s", "--name-only").split() == ["Set", "ignore", "memtool.toml"]
    here, elsewhere = Vault(vault.path).settings, Vault(tmp_path).settings
    assert (here.ignore, here.watch_settle, here.git_enclosing) == (("drafts/", "*.tmp.md"), 5, True)
    assert (elsewhere.ignore, elsewhere.watch_settle, elsewhere.git_enclosing) == ((), 5, False)
    assert vault.config("watch.settle_seconds", unset=True)[0].value == 30


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("modle", "x", "did you mean 'model'"),
        ("hooks.min_score", "2", "from 0 to 1"),
        ("capture.all", "maybe", "true or false"),
        ("scope", "../up", "outside the vault"),
        ("vault", "", "must be a folder"),
        ("vault", __file__, "is a file"),
        ("extract.model", "gpt-4o", "ollama:NAME or openai:NAME"),
        ("extract.model", "ollama:", "ollama:NAME or openai:NAME"),
        ("model", "text-embedding-3-small", "neither a folder nor a hub id"),
        ("rerank.model", "no such model", "neither a folder nor a hub id"),
        ("extract.url", "not a url", "must look like"),
        ("embedding.url", "localhost:11434", "must look like"),
        ("embedding.url", "https://me:pw@host.invalid", "no user name or password"),
        ("embedding.key", "one\ntwo", "line break"),
        ("private", "./people", "would match nothing"),
        ("ignore", "#drafts", "would match nothing"),
        ("hooks.budget_seconds", "0", "more than 0"),
    ],
)
def test_a_bad_setting_is_named_and_nothing_is_written(folder, key, value, message):
    with pytest.raises(UsageError, match=message):
        Vault(folder).config(key, value)
    assert not os.path.exists(locations.config_file())


def test_settings_saved_together_are_all_or_nothing(vault, monkeypatch):
    def full_disk(*_, **__):
        raise OSError("no space left")

    monkeypatch.setattr(write, "save", full_disk)
    with pytest.raises(OSError, match="no space"):
        vault.save_settings({"extract.model": "ollama:x", "corrections.signals": ["nein"]})
    assert Vault(vault.path).settings.extract_model == ""


@pytest.mark.parametrize(
    ("key", "tight", "loose"),
    [
        ("private", "people/,pay.md", "people/"),
        ("private", "people/", "people/,!people/dana.md"),
        ("ignore", "Personal/", None),
        ("capture.all", False, True),
        ("capture.projects", "", "shop"),
        ("capture.corrections", False, None),
        ("git.enclosing", False, True),
        ("extract.model", "", "ollama:x"),
        ("model", "none", "ollama:x"),
        ("model", "none", "OpenAI:x"),
        ("extract.url", "", "https://elsewhere.invalid"),
        ("embedding.url", "", "https://elsewhere.invalid"),
        ("extract.accept_above", 1, 0),
        ("vault", None, "elsewhere"),
    ],
)
def test_an_agent_may_tighten_privacy_but_not_loosen_it(folder, monkeypatch, key, tight, loose):
    monkeypatch.delenv("MEMTOOL_MODEL")
    agent = Vault(folder, actor="agent:claude")
    before = agent.config(key, tight, unset=tight is None)
    with pytest.raises(MemtoolError, match="person"):
        agent.config(key, loose, unset=loose is None)
    assert Vault(folder).config(key) == before
    assert Vault(folder).config(key, loose, unset=loose is None) != before


@pytest.mark.parametrize(
    "text",
    [
        'private = ["people/"',
        "private = true",
        'privat = ["people/"]',
        '[corrections]\nprivate = ["people/"]',
        '[ignore]\npatterns = ["people/"]',
    ],
)
def test_a_list_of_hidden_notes_that_cannot_be_read_stops_every_command(folder, write, text):
    running = Vault(folder)
    write("memtool.toml", f"format = 1\n{text}\n")
    for start in (running.reload, lambda: Vault(folder)):
        with pytest.raises(MemtoolError, match=r"memtool\.toml"):
            start()


def test_a_vault_cannot_lift_the_users_own_private_patterns(folder, write):
    file = Path(locations.config_file())
    file.parent.mkdir(parents=True)
    file.write_text('private = ["people/"]\n')
    write("memtool.toml", 'private = ["pay/", "!people/"]\n')
    assert Vault(folder).settings.private == ("pay/", "!people/", "people/")


def test_both_sides_private_patterns_hold_until_a_clash_is_settled(folder, write):
    write("memtool.toml", 'private = ["pay/"]\n')
    write("memtool.clash-0a1b2c3d.toml", 'private = ["people/"]\n')
    assert Vault(folder).settings.private == ("pay/", "people/")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_users_comments_and_encoding_survive(folder, encoding):
    file = Path(locations.config_file())
    file.parent.mkdir(parents=True)
    file.write_bytes("# mine, é\r\n[watch]\r\nsettle_seconds = 9.0 # quick\r\n".encode(encoding))
    Vault(folder).config("watch.settle_seconds", 2)
    assert file.read_bytes() == "# mine, é\r\n[watch]\r\nsettle_seconds = 2.0 # quick\r\n".encode(encoding)


def test_a_secret_is_never_shown_and_its_file_is_private(cli):
    cli("config", "capture.all", "on")
    os.chmod(locations.config_file(), 0o644)
    shown = cli("config", "set", "embedding.key", "-", input="sesame\n").stdout
    shown += cli("config").stdout + cli("config", "get", "embedding.key", "--json").stdout
    assert "sesame" not in shown and "capture.all = true" in shown
    assert 'key = "sesame"' in Path(locations.config_file()).read_text()
    assert sys.platform == "win32" or os.stat(locations.config_file()).st_mode & 0o077 == 0


def test_config_works_before_there_is_a_vault(cli, tmp_path):
    env = {"MEMTOOL_VAULT": ""}
    assert "memtool init" in cli("config", "set", "ignore", "x", env=env, code=1).stderr
    cli("config", "set", "vault", "notes", env=env, cwd=tmp_path)
    assert cli("config", "get", "vault", env=env).stdout.strip() == str(tmp_path.resolve() / "notes")
    assert "VALUE" in cli("config", "set", "vault", env=env, code=2).stderr


def test_a_model_is_stored_only_once_it_works(folder, tmp_path, monkeypatch, cli):
    monkeypatch.delenv("MEMTOOL_MODEL")
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    model = write_tiny_model(tmp_path / "model", [["boat", "ferry"]]).resolve()
    assert cli("model", "use", "model", "--json", cwd=tmp_path).data["dimensions"] == 128
    with pytest.raises(MemtoolError):
        Vault(folder).model("no/such-model")
    assert Vault(folder).settings.model == str(model)
    assert f"kept in {model}" in cli("model").stdout
    assert "overrides it" in cli("model", "use", "none", env={"MEMTOOL_MODEL": str(model)}).stderr
    assert Vault(folder).model().kind == "none"
    cli("model", "use", code=2)


def test_a_changed_setting_carries_its_commit(vault, git):
    assert vault.config("ignore", "drafts/")[0].commit == git("rev-parse", "HEAD").strip()
    assert vault.config("watch.settle_seconds", "5")[0].commit is None
    assert vault.save_settings({"ignore": None})[0].commit == git("rev-parse", "HEAD").strip()


def test_an_agent_is_not_shown_a_key_in_an_address(folder):
    file = Path(locations.config_file())
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text('[extract]\nurl = "https://me:pw@host.invalid/v1?key=abc"\n')
    [shown] = Vault(folder, actor="agent:test").config("extract.url")
    assert shown.value == "https://(hidden)@host.invalid/v1?(hidden)"
