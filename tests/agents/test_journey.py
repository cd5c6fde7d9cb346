"""Correct an agent once: its next conversation knows, and after review another machine's does too."""

import json
import subprocess
import sys

import pytest

from tests.agents.test_mcp import Wire

SAID = "Prices go in cents around here, like in the zanzibar module."  # no pattern notices it


@pytest.mark.skipif(sys.platform == "win32", reason="runs hook commands in a POSIX shell")
def test_one_correction_is_enough(cli, git, tmp_path, repository, monkeypatch):
    def use(machine):
        (config := tmp_path / machine / ".config/memtool").mkdir(parents=True)
        (config / "config.toml").write_text("[hooks]\nbudget_seconds = 60\n")
        monkeypatch.setenv("HOME", str(tmp_path / machine))
        return tmp_path / machine

    def fire(home, trigger, session, cwd, **fields):
        settings = json.loads((home / ".claude/settings.json").read_text())
        (command,) = [hook["command"] for group in settings["hooks"][trigger] for hook in group["hooks"]]
        payload = {
            "session_id": session,
            "transcript_path": str(transcript),
            "cwd": str(cwd),
            "permission_mode": "default",
            "hook_event_name": trigger,
        }
        done = subprocess.run(
            command, shell=True, input=json.dumps(payload | fields), capture_output=True, text=True, cwd=cwd
        )
        assert (done.returncode, done.stderr) == (0, "")
        output = json.loads(done.stdout)["hookSpecificOutput"] if done.stdout else {}
        assert output.get("hookEventName", trigger) == trigger
        return output.get("additionalContext", "")

    blog = repository("blog")
    shop, remote, transcript = repository("shop"), tmp_path / "remote.git", tmp_path / "transcript.jsonl"
    said = {"role": "assistant", "content": [{"type": "text", "text": "I will run npm install."}]}
    transcript.write_text(json.dumps({"type": "assistant", "uuid": "a", "parentUuid": None, "message": said}))
    git("init", "-q", "--bare", remote)

    laptop = use("laptop")
    cli("init")
    cli("install", "claude", cwd=shop)
    hint = fire(laptop, "UserPromptSubmit", "1", shop, prompt="No, use pnpm, not npm")
    assert "remember" in hint
    fire(laptop, "UserPromptSubmit", "1", shop, prompt=SAID)
    monkeypatch.chdir(shop)
    (server := Wire(cli("status", "--json").data["vault"])).ready()
    server.send(
        "tools/call",
        name="remember",
        arguments={"text": "Keep money as integers.", "type": "rule", "quote": SAID},
    )
    assert "saved for this project" in server.receive()["content"][0]["text"]
    server.process.communicate()
    fire(laptop, "SessionEnd", "1", shop, reason="prompt_input_exit")

    here, there = (
        fire(laptop, "SessionStart", place.name, place, source="startup")
        + fire(laptop, "UserPromptSubmit", place.name, place, prompt="install lodash with npm")
        for place in (shop, blog)
    )
    assert (SAID in here, "use pnpm, not npm" in here, "integers" in here) == (True, True, False)
    assert not [word for word in ("cents", "pnpm", "integers") if word in there]
    cli("sync", "--remote", remote)
    pushed = git("log", "--all", "--patch", cwd=remote)
    assert not [word for word in ("zanzibar", "pnpm", "integers", "npm install") if word in pushed]

    cli("review", "accept", "--all", "--scope", "shop")
    cli("sync")
    pushed = git("log", "--all", "--patch", cwd=remote)
    assert [word in pushed for word in ("integers", "zanzibar", "npm install")] == [True, False, False]

    desktop = use("desktop")
    elsewhere = {"MEMTOOL_VAULT": str(desktop / "memories")}
    git("clone", "-q", shop, desktop / "store")
    cli("init", "--from", remote, env=elsewhere)
    cli("install", "claude", env=elsewhere)
    told = fire(desktop, "SessionStart", "7", desktop / "store", source="startup")
    assert "pnpm, not npm" in told[told.index("<memtool-rules>") : told.index("</memtool-rules>")]
    assert git("status", "--short", "--ignored", cwd=shop) == ""
