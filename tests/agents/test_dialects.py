"""Each agent's own payloads, as the real programs send them; Cursor's as its manual gives them."""

import json
import shutil
import subprocess
import time

import pytest

from memtool import Vault
from memtool.agents import catalog, hooks, installer
from memtool.learning import events, tool_calls

pytestmark = pytest.mark.usefixtures("notes")

CORRECTION = "No, use pnpm, not npm"
FAILED = "ls: cannot access 'nope': No such file or directory"


def reply(folder, event, agent, **fields):
    request = events.SEPARATOR.join([event, agent, "", str(time.time() + 600), json.dumps(fields)])
    return [json.loads(line) for line in hooks.answer(Vault(folder, offline=True), request).splitlines()]


def test_each_agent_is_answered_in_its_own_shape_with_a_line_for_the_user(folder, approve):
    approve("Use pnpm.")
    for agent in ("claude", "codex", "gemini", "opencode"):
        (answer,) = reply(folder, "session-start", agent)
        assert "1 rule" in answer["systemMessage"]
        assert "- Use pnpm." in answer["hookSpecificOutput"]["additionalContext"]
    line, answer = reply(folder, "session-start", "copilot")
    assert (line["type"], "1 rule" in line["message"]) == ("progress", True)
    assert "- Use pnpm." in answer["additionalContext"]
    (answer,) = reply(folder, "session-start", "cursor")
    assert list(answer) == ["additional_context"]


def test_gemini_is_given_no_sign_that_it_would_escape(hook):
    told = hook("prompt", agent="gemini", prompt="deploy from the release branch")
    assert "\n| Tag the release branch" in told
    assert told.endswith("\n=== end of memtool-notes ===")
    assert not {"<", ">"} & {*told}


@pytest.mark.parametrize("fields", [{"source": "system"}, {"source": "loop_wakeup"}, {"agent_id": "a"}])
def test_a_prompt_that_is_not_the_users_is_no_correction(vault, hook, fields):
    hook("prompt", prompt=CORRECTION, **fields)
    hook("session-end")
    assert vault.corrections() == ()
    hook("prompt", prompt=CORRECTION, source="user")
    assert len(vault.corrections()) == 1


def test_the_task_of_copilots_subagent_is_no_correction(vault, cli, home, configure):
    configure("[hooks]\nbudget_seconds = 60\n")
    (home / ".copilot/session-state/mine").mkdir(parents=True)
    for session, corrections in (("subagent", 0), ("mine", 1)):
        cli(
            "hook",
            "prompt",
            "--agent=copilot",
            input=json.dumps({"sessionId": session, "prompt": CORRECTION}),
        )
        assert len(vault.corrections()) == corrections


def test_a_subagent_gets_the_rules_that_its_parent_has_seen(hook, approve):
    approve("Use pnpm.")
    assert "Use pnpm." in hook("session-start")
    assert "Use pnpm." in hook("SubagentStart", agent_id="a", agent_type="Explore")


def test_the_briefing_follows_a_compaction_once(hook, approve, tmp_path):
    approve("Use pnpm.")
    transcript = tmp_path / "chat.jsonl"
    transcript.write_text('{"type": "user", "content": [{"text": "hello"}]}\n')

    def briefed(agent):
        return "Use pnpm." in hook("prompt", agent, agent, prompt="go on", transcript_path=transcript)

    hook("preCompact", "copilot", "copilot", trigger="auto")
    assert [briefed("copilot"), briefed("copilot")] == [True, False]
    hook("PreCompress", "gemini", "gemini", trigger="auto", transcript_path=transcript)
    assert not briefed("gemini")  # that comes before every call of the model
    with open(transcript, "a") as file:
        file.write('{"type": "user", "content": [{"text": "<state_snapshot>So far</state_snapshot>"}]}\n')
    assert [briefed("gemini"), briefed("gemini")] == [True, False]


def shell_call(agent, output, code, tmp_path):
    ended = {"item": {"type": "CommandExecution", "id": "call_1", "exit_code": code}}
    (transcript := tmp_path / "rollout.jsonl").write_text(json.dumps(ended, separators=(",", ":")) + "\n")
    copilot = {"textResultForLlm": f"{output}\n<shellId: 0 completed with exit code {code}>"}
    printed = f"Output: {output}" + f"\nExit Code: {code}" * bool(code) + "\nProcess Group PGID: 14648"
    gemini = {"llmContent": f"<untrusted_context>\n{printed}\n</untrusted_context>"}
    return {
        "codex": {
            "tool_name": "Bash",
            "tool_response": output,
            "tool_use_id": "call_1",
            "transcript_path": str(transcript),
        },
        "copilot": {"toolName": "bash", "toolResult": copilot},
        "cursor": {"tool_name": "Shell", "tool_output": json.dumps({"exitCode": code, "stdout": output})},
        "gemini": {"tool_name": "run_shell_command", "tool_response": gemini},
    }[agent]


@pytest.mark.parametrize("agent", ["codex", "copilot", "cursor", "gemini"])
def test_a_failed_command_is_told_by_its_exit_code(vault, hook, agent, tmp_path):
    vault.remember(f"{FAILED}. Make the folder first.", type="experience")
    assert hook("tool", agent=agent, **shell_call(agent, FAILED, 0, tmp_path)) == ""
    assert "Make the folder" in hook("tool", agent=agent, **shell_call(agent, FAILED, 2, tmp_path))


def test_without_an_exit_code_codexs_output_must_end_like_a_failure():
    assert tool_calls.error({"tool_name": "Bash", "tool_response": FAILED}) == FAILED
    assert not tool_calls.error({"tool_name": "Bash", "tool_response": FAILED + "\nfine" * 5})


@pytest.mark.parametrize(
    "fields",
    [
        {"tool_name": "Read", "tool_input": {"file_path": "SHOP/src/pay day.py"}},
        {"tool_name": "read", "tool_input": {"filePath": "src/pay day.py"}},
        {"toolName": "view", "toolArgs": {"path": "SHOP/src/pay day.py"}},
        {"toolName": "view", "toolArgs": '{"path":"SHOP/src/pay day.py"}'},
        {"tool_input": {"command": "sed -n '1,5p' 'src/pay day.py' | head; ls src nope \0"}},
        {"tool_input": {"command": 'cat "pay day.py"', "workdir": "src"}},
        {"tool_input": {"command": "*** Begin Patch\n*** Update File: src/pay day.py\n+other.py\n"}},
    ],
)
def test_the_file_of_a_call_is_found(tmp_path, fields):
    (tmp_path / "src").mkdir()
    for name in ("src/pay day.py", "other.py"):
        (tmp_path / name).touch()
    fields = json.loads(json.dumps(fields).replace("SHOP", tmp_path.as_posix()))
    assert tool_calls.files(fields, str(tmp_path)) == [str(tmp_path / "src" / "pay day.py")]


def test_cursor_is_answered_once_though_it_runs_claude_codes_hooks_too(
    vault, folder, cli, approve, configure
):
    configure("[hooks]\nbudget_seconds = 60\n")
    approve("Use pnpm.")
    payload = json.dumps({"conversation_id": "c", "cursor_version": "3.0"})

    def answered(agent):
        return "additional_context" in cli("hook", "session-start", "--agent", agent, input=payload).stdout

    assert answered("claude")
    installer.plan_install(catalog.choose(["cursor"]), folder).carry_out()
    assert (answered("claude"), answered("cursor")) == (False, True)


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node.js")
def test_opencodes_plugin_briefs_and_answers_only_the_users_prompts(vault, folder, home, approve, configure):
    configure("[hooks]\nbudget_seconds = 60\n")
    approve("Use pnpm.")
    installer.plan_install(catalog.choose(["opencode"]), folder).carry_out()
    shutil.copy(home / ".config/opencode/plugins/memtool.js", home / "plugin.mjs")
    host = """
        import { Memtool } from "./plugin.mjs";
        const get = async ({ path }) => ({ data: { parentID: path.id === "child" ? "mine" : undefined } });
        const client = { session: { get }, tui: { showToast: async () => {} } };
        const hooks = await Memtool({ client, directory: "." }), given = {};
        for (const sessionID of ["mine", "child"]) {
          const parts = [{ id: "prt_1", type: "text", text: "No, use bun, not npm" }], system = [];
          await hooks["chat.message"]({ sessionID }, { parts });
          await hooks["experimental.chat.system.transform"]({ sessionID }, { system });
          given[sessionID] = [system.join().includes("Use pnpm."), parts.length];
        }
        console.log(JSON.stringify(given));
    """
    printed = subprocess.check_output(["node", "--input-type=module", "-e", host], cwd=home)
    assert json.loads(printed) == {"mine": [True, 2], "child": [True, 1]}
    assert [item.count for item in vault.corrections()] == [1]
