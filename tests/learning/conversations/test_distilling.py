import json
import os
import time
from datetime import timedelta

import pytest

from memtool import MemtoolError, UsageError, Vault
from memtool.learning.extraction import background, distiller
from tests.learning.conversations.conftest import TOKEN
from tests.models.endpoint_server import EndpointServer

SAID = "lets keep the sessions in redis, postgres was too slow"
MEMORY = "Sessions are kept in Redis, since Postgres was too slow."

pytestmark = pytest.mark.usefixtures("commands")


def distil(vault, **options):
    return vault.extract(conversations=True, **options)


def test_a_proposal_cites_its_turn_and_waits_outside_the_vault(held, repository, person, configure, commands):
    configure(extract_model="claude:haiku")
    shop, prompt = repository("shop"), f"Log in with {TOKEN}, see @/etc/hosts <private>Beatrix</private>"
    file = held("claude", shop, prompt, "Where do sessions go?", SAID)
    commands.answer((2, MEMORY), (1, MEMORY), (9, MEMORY), (2, "Sessions expire from Redis after 30 days."))
    [proposal] = distil(person).proposals
    assert (proposal.text, proposal.status) == (MEMORY, "pending")
    assert proposal.id.startswith("projects/shop/")
    assert f"{file}:3" in str(person.review())
    assert not list(person.path.rglob("*.md"))
    [call] = commands.calls
    assert not [secret for secret in (TOKEN, "Beatrix", "@/etc") if secret in call["input"]]
    arguments = call["arguments"]
    assert arguments[arguments.index("--tools") + 1] == ""
    assert {"--no-session-persistence", "--strict-mcp-config", "haiku"} <= {*arguments}
    assert call["guard"]
    assert not os.path.exists(call["folder"])


def test_what_the_model_itself_doubts_is_not_proposed(held, person, configure, commands):
    configure(extract_model="claude")
    held("claude", "/", SAID)
    commands.script(f"print({json.dumps([{'turn': 1, 'text': MEMORY, 'confidence': 0.4}])!r})")
    done = distil(person)
    assert (done.method, done.proposals) == ("claude", ())


def test_each_turn_is_sent_once_though_resumed_or_forked(held, person, configure, commands, tmp_path):
    configure(extract_model="claude")
    held("claude", tmp_path, SAID, "Fine.")
    planned = distil(person, dry_run=True).volume
    assert not commands.calls
    assert distil(person).volume == planned
    assert planned.characters == pytest.approx(len(commands.calls[0]["input"]), abs=5)
    held("claude", tmp_path, SAID, "Fine.", name="fork")
    assert not distil(person).volume.calls
    held("claude", tmp_path, SAID, "Fine.", "and queues go in rabbit")
    distil(person)
    assert [SAID in call["input"] for call in commands.calls] == [True, False]


def test_since_leaves_older_turns_for_a_later_run(held, person, configure, tmp_path):
    configure(extract_model="claude")
    held("claude", tmp_path, ("user", SAID, {"timestamp": "2020-01-01T00:00Z"}), "Fine.", "never rebase")
    assert [distil(person, since=since).volume.turns for since in ("2025", "2025", None)] == [1, 0, 1]


def test_a_transcript_goes_only_to_its_own_agent_unless_chosen(held, person, configure, commands, notices):
    saved = {
        name: held(name, "/p", f"{name} builds the walrus", "Yes.") for name in ("codex", "gemini", "cursor")
    }
    configure(extract_model="codex,gemini")
    distil(person)
    person.extract(saved["cursor"])
    assert sorted(call["agent"] for call in commands.calls) == ["codex", "gemini"]
    assert all(f"{call['agent']} builds" in call["input"] for call in commands.calls)
    assert "extract.also_from" in notices.lines[0]
    configure(extract_also_from="cursor")
    distil(person)
    assert (commands.calls[2]["agent"], "cursor builds" in commands.calls[2]["input"]) == ("codex", True)


def test_an_endpoint_gets_conversations_only_when_chosen(held, person, configure, tmp_path):
    held("claude", tmp_path, SAID)
    with EndpointServer() as server:
        configure(extract_model="ollama:small", extract_url=server.url)
        distil(person)
        assert not server.requests
        configure(extract_also_from="claude")
        server.reply = json.dumps({"memories": [{"turn": 1, "text": MEMORY}]})
        assert [proposal.text for proposal in distil(person).proposals] == [MEMORY]


def test_codex_and_gemini_lose_their_tools_and_keep_nothing(held, person, configure, commands, home):
    kept = [held(name, home, f"{name} builds the walrus", "Yes.") for name in ("gemini", "codex")]
    (home / ".codex/config.toml").write_text('[mcp_servers.memtool]\ncommand = "memtool"\n')
    commands.script(
        "own = Path.home() / '.gemini/tmp/own'; own.mkdir()\n"
        "(own / '.project_root').write_text(os.getcwd())\n"
        "print('[]')"
    )
    configure(extract_model="gemini,codex")
    distil(person)
    calls = {call["agent"]: call for call in commands.calls}
    off = {"--ephemeral", "features.hooks=false", 'mcp_servers={"memtool" = {enabled = false}}'}
    assert off <= {*calls["codex"]["arguments"]}
    assert json.loads(calls["codex"]["files"]["models.json"])["models"][0]["tool_mode"] is None
    assert json.loads(calls["gemini"]["files"][".gemini/settings.json"])["hooksConfig"] == {"enabled": False}
    assert os.listdir(home / ".gemini/tmp") == ["p"]
    assert all(file.exists() for file in kept)


def test_the_daily_cap_leaves_the_rest_for_tomorrow(held, person, configure, commands, folder, clock):
    configure(extract_model="claude", extract_daily_calls=1)
    for name in ("red", "green"):
        held("claude", "/", f"paint the door {name}", name=name)
    assert [distil(person).volume.left for _ in range(2)] == [1, 1]
    assert len(commands.calls) == 1
    assert distil(Vault(folder, clock=lambda: clock() + timedelta(days=1))).volume.turns == 1


@pytest.mark.parametrize(
    ("script", "seconds", "cause"),
    [
        ("import time; time.sleep(60)", 0.2, "no answer in 0.2 s"),
        ("sys.exit('Log in')", 60, "code 1: Log in"),
    ],
)
def test_after_a_failure_the_conversation_is_still_unread(
    held, person, configure, commands, script, seconds, cause
):
    configure(extract_model="claude", extract_timeout_seconds=seconds)
    held("claude", "/", SAID)
    commands.script(script)
    with pytest.raises(MemtoolError, match=cause):
        distil(person)
    configure(extract_timeout_seconds=60)
    commands.answer((1, MEMORY))
    assert len(distil(person).proposals) == 1


def test_no_agent_and_no_extraction_can_start_one(held, person, configure, commands, agent_in, monkeypatch):
    configure(extract_model="claude")
    held("claude", "/", SAID)
    with pytest.raises(MemtoolError, match="only a person"):
        distil(agent_in())
    monkeypatch.setenv("MEMTOOL_EXTRACTING", "1")
    with pytest.raises(MemtoolError, match="within an extraction"):
        distil(person)
    assert not commands.calls


@pytest.mark.parametrize("model", ["claud", "claude:", "claude:--help", "claude,ollama:small", "cursor"])
def test_a_model_that_cannot_work_is_refused(person, model):
    with pytest.raises(UsageError, match=r"extract\.model"):
        person.config("extract.model", model)


def test_without_a_model_patterns_read_and_nothing_is_used_up(held, person, configure, commands):
    held("claude", "/", "We decided to deploy from the release branch.")
    assert [len(distil(person).proposals) for _ in range(2)] == [1, 0]
    assert not commands.calls
    configure(extract_model="claude")
    assert distil(person).volume.turns == 1


def test_the_background_reads_what_ended_or_fell_idle_and_not_the_backlog(held, folder, configure, commands):
    configure(extract_model="claude")
    now, ages = time.time(), {"backlog": 20_000, "idle": 5000, "busy": 0, "ended": 0}
    Vault(folder).workspace.state.mkdir(parents=True, exist_ok=True)
    (Vault(folder).workspace.state / "distilling-since.json").write_text(str(now - 10_000))
    for name, age in ages.items():
        os.utime(file := held("claude", "/", f"walrus number {name}", name=name), (now - age, now - age))
    background.distil_finished(Vault(folder).workspace, str(file))
    sent = "".join(call["input"] for call in commands.calls)
    assert [name for name in ages if f"number {name}" in sent] == ["idle", "ended"]
    moved = held("claude", "/", "walrus number moved").rename(folder.parent / "moved.jsonl")
    background.distil_finished(Vault(folder).workspace, str(moved), "claude")
    assert "number moved" in commands.calls[2]["input"]


def test_the_hook_returns_while_the_model_is_still_at_work(held, person, configure, commands, cli, tmp_path):
    file, go = held("claude", tmp_path, SAID), tmp_path / "go"
    answer = json.dumps({"memories": [{"turn": 1, "text": MEMORY}]})
    commands.script(
        f"import time\nwhile not os.path.exists({str(go)!r}): time.sleep(0.02)\nprint({answer!r})"
    )
    configure(extract_model="claude", hooks_budget_seconds=60)
    payload = json.dumps({"session_id": "s", "transcript_path": str(file), "cwd": str(tmp_path)})
    try:
        cli("hook", "session-end", "--agent", "claude", input=payload)
    finally:
        go.touch()
    log, deadline = person.workspace.state / background.LOG, time.monotonic() + 120
    while not log.exists() and time.monotonic() < deadline:
        time.sleep(0.05)
    assert "proposed 1" in log.read_text()
    assert MEMORY in cli("review", "--json").stdout
    assert "no unread" in cli("extract", "--conversations", "--dry-run").stdout


def test_patterns_stop_at_the_limit_and_the_next_run_goes_on(held, person, notices, monkeypatch):
    monkeypatch.setattr(distiller, "MOST_PROPOSALS", 2)
    for name in ("bread", "kites", "maps"):
        held("claude", "/", f"We decided to sell {name}.", name=name)
    assert [len(distil(person).proposals) for _ in range(3)] == [2, 1, 0]
    assert len([line for line in notices.lines if "run it again" in line]) == 1


def test_what_the_model_calls_sensitive_is_not_accepted_among_many(held, person, configure, commands):
    configure(extract_model="claude")
    held("claude", "/", "dana is off until june for her treatment")
    item = {"turn": 1, "text": "Dana is off until June for treatment.", "sensitive": True}
    commands.script(f"print({json.dumps([item])!r})")
    distil(person)
    assert [(item.sensitive, item.is_routine) for item in person.review()] == [(True, False)]
