import codecs
import json
import os
import shlex
import shutil
import subprocess
import sys
import tomllib

import pytest

from memtool import ConflictError, MemtoolError, Vault
from memtool.agents import catalog, entries, installer, jsonc
from memtool.cli import main
from memtool.cli.terminal import Terminal
from memtool.text import read_text

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX links and shells")

THEIRS = {
    ".claude/settings.json": """{
    // mine
    "hooks": {
        "Stop": [
            {"hooks": [{"type": "command", "command": "say done"}]} // keep me
        ],
        "SessionEnd": [],
    },
}
""",
    ".claude.json": '{"numStartups":3,"mcpServers":{"db":{"command":"db","args":["http://x"]}}}',
    ".claude/CLAUDE.md": "# Mine\n\nBe brief, café.",
    ".codex/config.toml": '# mine\nmodel = "x"  # why\n\n[mcp_servers.db]\ncommand = "db"\n\n[tui]\nx = 1\n',
    ".codex/AGENTS.md": "",
    ".cursor/mcp.json": '{\n  "mcpServers": {}\n}\n',
    ".cursor/hooks.json": '{"version": 1, "hooks": {"sessionStart": [{"command": "./mine.sh"}]}}',
    ".copilot/mcp-config.json": '{"mcpServers": {"db": {"command": "db"}}}',
    ".config/opencode/opencode.jsonc": '{\n  // mine\n  "mcp": {}\n}\n',
    ".gemini/settings.json": '{\n\t/* theme */\n\t"ui": {"theme": "dark"}\n}\n',
    ".gemini/GEMINI.md": "Answer in French.\n",
}
SAVED_AS = {
    "plain": str.encode,
    "crlf with a mark": lambda text: codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode(),
    "utf-16": lambda text: text.encode("utf-16"),
}


def place(home, contents, encode=str.encode):
    for name, text in contents.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_bytes(encode(text))


def tree(home):
    found = (file for file in home.rglob("*") if file.is_file() and not {".local", ".cache"} & {*file.parts})
    return {file.relative_to(home).as_posix(): file.read_bytes() for file in found}


def install(folder, *names, **options):
    plan = installer.plan_install(catalog.choose(list(names)), folder, **options)
    plan.carry_out()
    return plan.edits


def uninstall(*names):
    installer.plan_uninstall(catalog.choose(list(names))).carry_out()


def read_json(file):
    return jsonc.loads(read_text(file.read_bytes()))


def commands(file, trigger):
    return [hook["command"] for group in read_json(file)["hooks"][trigger] for hook in group["hooks"]]


@pytest.mark.parametrize("style", SAVED_AS)
def test_installing_twice_then_uninstalling_restores_every_byte(home, folder, style):
    place(home, THEIRS, SAVED_AS[style])
    before = tree(home)
    assert install(folder)
    assert not install(folder)

    foreign, ours = commands(home / ".claude/settings.json", "Stop")
    assert foreign == "say done"
    assert shlex.split(ours)[1:] == ["hook", "stop", "--agent", "claude", "--vault", folder.as_posix()]
    assert list(read_json(home / ".claude.json")["mcpServers"]) == ["db", "memtool"]
    codex = tomllib.loads(read_text((home / ".codex/config.toml").read_bytes()))
    assert codex["mcp_servers"]["memtool"]["args"][:3] == ["mcp", "--agent", "codex"]
    assert (
        read_json(home / ".gemini/settings.json")["hooks"]["BeforeAgent"][0]["hooks"][0]["timeout"] == 10_000
    )
    foreign, ours = read_json(home / ".cursor/hooks.json")["hooks"]["sessionStart"]
    assert (foreign, ours["timeout"]) == ({"command": "./mine.sh"}, 10)
    assert read_json(home / ".copilot/hooks/memtool.json")["version"] == 1
    assert read_json(home / ".config/opencode/opencode.jsonc")["mcp"]["memtool"]["command"][1] == "mcp"
    assert not (home / ".config/opencode/AGENTS.md").exists()  # it would hide CLAUDE.md from OpenCode
    if "crlf" in style:
        for name in (".claude/settings.json", ".codex/config.toml", ".gemini/GEMINI.md"):
            assert b"\n" not in (home / name).read_bytes().replace(b"\r\n", b"")

    uninstall("all")
    assert tree(home) == before


def test_on_a_fresh_machine_uninstall_leaves_no_file(home, folder):
    install(folder, "all")
    skill = (home / ".claude/skills/memtool/SKILL.md").read_text("utf-8")
    assert skill.startswith("---\nname: memtool\n")
    assert "alwaysApply: true" in (home / ".cursor/rules/memtool.mdc").read_text("utf-8")
    json.loads((home / ".gemini/settings.json").read_bytes())
    uninstall("all")
    assert tree(home) == {}
    assert not (home / ".agents").exists()


def test_what_the_user_changes_afterwards_survives_a_reinstall_and_an_uninstall(home, folder, tmp_path):
    install(folder, "claude", "codex")
    settings, config = home / ".claude/settings.json", home / ".codex/config.toml"
    text = jsonc.put(settings.read_text(), ["hooks", "Stop", 0, "hooks", 0, "timeout"], 99)
    settings.write_text(
        jsonc.put(text, ["hooks", "Stop", 0, "hooks", 1], {"command": "memtool hook stop | tee x"})
    )
    config.write_text(config.read_text() + "tool_timeout_sec = 5\n\n# about the tui\n[tui]\nx = 1\n")
    with open(home / ".claude/skills/memtool/SKILL.md", "a") as skill:
        skill.write("\nMy own advice.\n")

    install(tmp_path / "it's elsewhere", "claude", "codex")
    ours, _ = read_json(settings)["hooks"]["Stop"][0]["hooks"]
    assert (ours["timeout"], shlex.split(ours["command"])[-1]) == (
        99,
        (tmp_path / "it's elsewhere").as_posix(),
    )
    assert tomllib.loads(config.read_text())["mcp_servers"]["memtool"]["tool_timeout_sec"] == 5

    uninstall("all")
    assert read_json(settings) == {"hooks": {"Stop": [{"hooks": [{"command": "memtool hook stop | tee x"}]}]}}
    assert config.read_text().strip() == "# about the tui\n[tui]\nx = 1"
    assert "My own advice." in (home / ".claude/skills/memtool/SKILL.md").read_text()


@pytest.mark.parametrize(
    "text",
    [
        'mcp_servers = { db = { command = "db" } }\n',
        'mcp_servers.db.command = "db"\nmodel = "x"',
        '[mcp_servers]\ndb = { command = "db" }\n',
        '[mcp_servers.db]\ncommand = "db"\n[tui]\nx = 1\n[mcp_servers.web]\nurl = "u"\n# the end',
    ],
)
def test_every_way_of_writing_toml_servers_is_kept(home, folder, text):
    place(home, {".codex/config.toml": text})
    install(folder, "codex")
    assert {"db", "memtool"} <= tomllib.loads((home / ".codex/config.toml").read_text())["mcp_servers"].keys()
    assert not install(folder, "codex")
    uninstall("codex")
    assert tomllib.loads((home / ".codex/config.toml").read_text()) == tomllib.loads(text)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        (".gemini/settings.json", '{"ui": {\n', "line 2"),
        (".gemini/settings.json", "[]", "JSON object"),
        (".gemini/settings.json", '{"hooks": {"SessionStart": {}}}', "must be a list"),
        (".cursor/mcp.json", '{"mcpServers": []}', "must be an object"),
        (".config/opencode/plugins/memtool.js", "export const Mine = 1;", "did not write"),
        (".codex/config.toml", "model = \n", "not valid TOML"),
        (".gemini/GEMINI.md", "<!-- memtool:agent:start -->\nmine\n", "repair or delete"),
    ],
)
def test_one_file_that_cannot_be_parsed_stops_the_whole_install(home, folder, name, text, cause):
    place(home, THEIRS | {name: text})
    before = tree(home)
    with pytest.raises(MemtoolError, match=cause) as raised:
        install(folder)
    assert str(home / name) in str(raised.value)
    assert tree(home) == before


def test_uninstall_passes_over_a_broken_file_that_holds_nothing_of_ours(home, folder):
    place(home, {".cursor/mcp.json": "// only a comment", ".gemini/settings.json": "{broken"})
    install(folder, "cursor")
    assert "memtool" in read_json(home / ".cursor/mcp.json")["mcpServers"]
    uninstall("all")
    assert read_json(home / ".cursor/mcp.json") == {}


def test_a_file_that_the_agent_rewrites_meanwhile_is_not_overwritten(home, folder):
    plan = installer.plan_install(catalog.choose(["claude"]), folder)
    place(home, {".claude.json": '{"token": 1}'})
    with pytest.raises(ConflictError):
        plan.carry_out()
    assert tree(home) == {".claude.json": b'{"token": 1}'}


@posix_only
def test_linked_files_stay_links_and_a_shared_block_stays_while_it_is_needed(home, folder):
    place(home, {"dotfiles/AGENTS.md": "Mine.\n", ".claude/x": "", ".codex/x": ""})
    shared = home / "dotfiles/AGENTS.md"
    shared.chmod(0o640)
    links = [home / ".claude/CLAUDE.md", home / ".codex/AGENTS.md"]
    for link in links:
        link.symlink_to(shared)
    install(folder, "claude", "codex", "gemini")
    assert shared.read_text().count("memtool:agent:start") == 1
    uninstall("codex")
    assert "memtool:agent:start" in shared.read_text()
    assert (home / ".agents/skills/memtool/SKILL.md").exists()
    uninstall("claude", "gemini")
    assert (shared.read_text(), shared.stat().st_mode & 0o777) == ("Mine.\n", 0o640)
    assert all(link.is_symlink() for link in links)


def test_moved_homes_and_the_override_file_are_followed(home, folder, monkeypatch):
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(home / "c"))
    monkeypatch.setenv("CODEX_HOME", str(home / "x"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(home / "cache"))
    place(home, {"x/AGENTS.override.md": "Mine.\n"})
    install(folder, "claude-code", "codex")
    assert read_json(home / "c/.claude.json")["mcpServers"]["memtool"]["env"]["XDG_CACHE_HOME"] == str(
        home / "cache"
    )
    assert "memtool" in (home / "x/AGENTS.override.md").read_text()
    assert not (home / "x/AGENTS.md").exists()


def test_installing_again_brings_the_hooks_of_the_first_release_up_to_date(home, folder):
    def group(event, matcher):
        command = f"/old/bin/memtool hook {event} --agent gemini --vault /old"
        return {"matcher": matcher, "hooks": [{"type": "command", "command": command, "timeout": 10_000}]}

    old = [group("skill", "activate_skill"), group("tool-failure", "run_shell_command")]
    place(home, {".gemini/settings.json": json.dumps({"hooks": {"AfterTool": old}})})
    skill = ".agents/skills/memtool/SKILL.md"
    place(home, {skill: entries.add_block("", "Old advice.", installer.template("skill-header-0.1.0.md"))})
    install(folder, "gemini")
    assert (home / skill).read_text("utf-8").startswith(installer.template("skill-header.md"))
    now = commands(home / ".gemini/settings.json", "AfterTool")
    assert [shlex.split(command)[2] for command in now] == ["skill", "tool"]
    assert "/old" not in "".join(now)
    uninstall("all")
    assert tree(home) == {}


def test_on_windows_commands_are_written_for_powershell_and_found_again(home, folder, monkeypatch):
    monkeypatch.setattr(installer, "_ON_WINDOWS", True)
    monkeypatch.setattr(installer, "_program", lambda: ["C:/Users/Ren\u00e9 O'Hara/memtool.exe"])
    install(folder, "all")
    (command,) = commands(home / ".gemini/settings.json", "BeforeAgent")
    assert command.startswith("& 'C:/Users/Ren\u00e9 O''Hara/memtool.exe' hook prompt ")
    assert commands(home / ".claude/settings.json", "Stop")[0].startswith("'C:/")  # it uses Git Bash
    assert not install(folder, "all")
    uninstall("all")
    assert tree(home) == {}


@posix_only
@pytest.mark.skipif(not shutil.which("pwsh"), reason="needs PowerShell")
def test_powershell_runs_a_command_with_any_path(tmp_path):
    odd = "Ren\u00e9 O'Hara\u2019s $x, `y` & (z)"
    (program := tmp_path / odd).symlink_to(shutil.which("echo"))
    line = entries.command_line([str(program), "hook", "--vault", odd], "powershell")
    for script in (line, f"'{{}}' | & {{ $input | {line} }}"):  # as Gemini CLI and Cursor run it
        printed = subprocess.check_output(["pwsh", "-NoProfile", "-Command", script], encoding="utf-8")
        assert printed == f"hook --vault {odd}\n"


def test_a_dry_run_shows_the_diff_and_what_is_recorded_and_writes_nothing(home, cli):
    place(home, THEIRS | {".claude.json": json.dumps({"key": "sk-ant-" + "a1B2" * 9})})
    before = tree(home)
    shown = cli("install", "claude", "--dry-run", "--capture", "all").stdout
    assert "sk-ant" not in shown
    assert '+        "UserPromptSubmit": [' in shown
    assert "+all = true" in shown
    assert "history is permanent" in " ".join(shown.split())
    assert tree(home) == before


def test_capture_stays_off_unless_asked_for(home, cli, git, tmp_path):
    config = home / ".config/memtool/config.toml"
    cli("install", "claude")
    assert not config.exists()
    assert "git repository" in cli("install", "claude", "--capture", "project", code=2).stderr
    git("init", "-q", tmp_path / "shop")
    cli("install", "claude", "--capture", "project", cwd=tmp_path / "shop")
    assert tomllib.loads(config.read_text())["capture"] == {"projects": ["projects/shop"]}
    cli("install", "claude", "--capture", "off", "--no-hooks")
    assert "projects" not in config.read_text()
    assert not (home / ".claude/settings.json").exists()


@pytest.mark.parametrize("answer", [True, False])
def test_extraction_is_on_only_after_a_yes(home, folder, monkeypatch, answer):
    monkeypatch.setattr(Terminal, "interactive", True)
    monkeypatch.setattr(Terminal, "confirm", lambda self, question: answer)
    main(["install", "claude", "cursor", "gemini", "--capture=off", "--no-watch", f"--vault={folder}"])
    assert Vault(folder).settings.extract_model == ("claude,gemini" if answer else "")


def test_unknown_and_absent_agents_are_named(cli):
    assert "choose from claude" in cli("install", "clod", code=2).stderr
    assert "name one" in cli("install", code=1).stderr


@posix_only
def test_the_installed_commands_run_with_a_bare_environment(home, tmp_path):
    vault = tmp_path / "my $notes & more"
    vault.mkdir()
    (vault / "deploy.md").write_text("---\nmemory: true\n---\n# Deploy\n\nTag the release branch.\n")
    install(vault, "claude")
    (command,) = commands(home / ".claude/settings.json", "SessionStart")
    bare = {"HOME": str(home), "PATH": os.defpath, "MEMTOOL_MODEL": "none"}
    done = subprocess.run(command, shell=True, input=b"{}", capture_output=True, env=bare, check=True)
    assert b"Tag the release branch" in done.stdout


@posix_only
def test_watch_installs_a_service_that_syncs(home, cli, tmp_path):
    (tools := tmp_path / "bin").mkdir()
    for name in ("systemctl", "launchctl"):  # stand-ins, so that the real service manager hears nothing
        (tools / name).write_text("#!/bin/sh\n")
        (tools / name).chmod(0o755)
    result = cli("install", "cursor", "--watch", "--json", env={"PATH": str(tools)}).data
    assert "--sync" in (home / result["watcher"]).read_text()
