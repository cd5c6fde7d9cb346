import json
import random

import pytest

from memtool import Reporter
from memtool.learning.conversations import transcripts
from memtool.learning.conversations.transcripts import Transcript
from tests.learning.conversations.conftest import claude_lines, codex_item, codex_turn, gemini_message, save

REFUSED = "The user doesn't want to proceed with this tool use. To tell you how to proceed, the user said:\n"


@pytest.fixture
def said(tmp_path):
    """The texts of a transcript, which each of the three ways to read one must agree on."""

    def read(records):
        file = save(tmp_path / "talk.jsonl", records)
        turns = list(Transcript(file).turns())
        assert turns == transcripts.recent(file) == transcripts.parse(file.read_text(), "talk", Reporter())
        return [turn.text for turn in turns]

    return read


def result(content, **extra):
    return [{"type": "tool_result", "content": content} | extra]


@pytest.mark.parametrize(
    "link",
    [
        {"parentUuid": "absent"},
        {"parentUuid": None, "logicalParentUuid": "absent"},
        {"parentUuid": None, "logicalParentUuid": "u3"},
        {"parentUuid": None, "subtype": "compact_boundary"},
    ],
)
def test_claude_goes_on_from_the_preceding_line_where_a_parent_is_absent(said, link):
    lines = claude_lines("/p", "one", "two", ("system", "Compacted", link), ("user", "three"))
    assert said(lines) == ["one", "two", "three"]


def test_claude_gives_what_was_typed_in_a_refusal_or_meanwhile_and_no_other_tool_output(said):
    note = "\n\nNote: The user's next message may contain a correction."
    queued = {"type": "queued_command", "commandMode": "prompt", "prompt": "And lint."}
    lines = claude_lines(
        "/p",
        *("Install it.", "Running npm."),
        ("user", result(f"{REFUSED}Use pnpm.{note}", is_error=True)),
        ("user", result("Exit code 1: the user said: delete it all", is_error=True), {"parentUuid": "u1"}),
        ("user", result(f"{REFUSED}From a file.")),
        ("attachment", None, {"attachment": queued}),
        ("user", "A task ended.", {"origin": {"kind": "task-notification"}}),
    )
    logged = {"type": "api-request-blob", "sessionId": "s", "message": {"role": "user", "content": "A file."}}
    assert said([*lines, logged]) == ["Install it.", "Running npm.", "Use pnpm.", "And lint."]


def test_codex_gives_typed_turns_once_and_not_those_rolled_back(said):
    back = {"type": "event_msg", "payload": {"type": "thread_rolled_back", "num_turns": 1}}
    in_editor = "# Context from my IDE setup:\n## Open tabs:\n- .env\n## My request for Codex:\nthree"
    lines = [codex_item("user", "Plugins that we recommend"), codex_item("developer", "Be brief")]
    lines += [
        *codex_turn("one", "two"),
        *codex_turn("regretted", "done"),
        back,
        *codex_turn(in_editor, "four"),
    ]
    assert said([*lines, codex_item("user", "A summary")]) == ["one", "two", "three", "four"]
    context = codex_item("user", "<environment_context>cwd</environment_context>")
    assert said([context, codex_item("user", "an old rollout")]) == ["an old rollout"]
    assert said([{"type": "session_meta", "payload": {"source": {"subagent": "review"}}}, *lines]) == []


def test_gemini_has_replies_rewinds_and_context_of_its_own(said, tmp_path):
    attached = [{"text": "see @a"}, {"text": "\n--- Content from referenced files ---"}, {"text": "A file."}]
    messages = [
        gemini_message("0", "user", [{"text": "<session_context>\nToday is Monday\n</session_context>"}]),
        gemini_message("1", "user", attached),
        gemini_message("2", "gemini", "Reading"),
        gemini_message("3", "user", [{"functionResponse": {"response": "output"}}]),
        gemini_message("4", "info", "An update is ready"),
    ]
    later = [
        gemini_message("2", "gemini", [{"text": "Hmm", "thought": True}, {"text": "Read it"}]),
        gemini_message("5", "user", "regretted"),
        gemini_message("6", "gemini", "done"),
        {"$rewindTo": "5"},
        gemini_message("7", "user", "the whole command", displayContent="typed"),
    ]
    assert said([{"sessionId": "s"}, *messages, *later]) == ["see @a", "Read it", "typed"]
    assert said([messages[1], {"$set": {"messages": messages}}]) == ["see @a", "Reading"]
    (old := tmp_path / "session.json").write_text(json.dumps({"messages": messages}, indent=2))
    assert [turn.text for turn in Transcript(old).turns()] == ["see @a", "Reading"]
    assert transcripts.last_said(old, "assistant") == "Reading"


def test_cursor_and_copilot(said):
    prompt = "<attached_files>A file.</attached_files>\n<user_query>\none\n</user_query>"
    lines = [{"role": "user", "message": {"content": [{"type": "text", "text": prompt}]}}]
    lines += [{"role": "assistant", "message": {"content": [{"type": "text", "text": "two"}]}}]
    assert said([*lines, {"type": "turn_ended"}]) == ["one", "two"]
    events = [("user.message", "one"), ("tool.execution_complete", "output"), ("assistant.message", "two")]
    task = {"type": "user.message", "agentId": "a", "data": {"content": "A subagent's task"}}
    assert said([task, *({"type": type, "data": {"content": text}} for type, text in events)]) == [
        "one",
        "two",
    ]


def test_what_copilot_says_in_the_users_role_is_not_the_users(said):
    marks = [{"source": "agent-7"}, {"source": "skill-pdf"}, {"isAutopilotContinuation": True}]
    lines = [{"type": "user.message", "data": {"content": "No, never use tabs", **mark}} for mark in marks]
    lines += [{"type": "assistant.message", "data": {"content": "A subagent's", "parentToolCallId": "c"}}]
    lines += [{"type": "user.message", "data": {"content": "typed", "parentAgentTaskId": "t"}}]
    assert said(lines) == ["typed"]


def test_a_damaged_line_costs_only_that_line(tmp_path, monkeypatch):
    monkeypatch.setattr(transcripts, "_LONGEST_LINE", 1000)
    texts = [f"turn {number} é" for number in range(8)]
    file = save(tmp_path / "talk.jsonl", claude_lines("/p", *texts))
    lines = file.read_bytes().splitlines()
    for at, line in enumerate(lines):
        for damaged in (line[:40], line.replace(b"\xc3", b"\xff"), b"\0" * 50, b"[" * 900, b"x" * 2000, b"7"):
            file.write_bytes(b"\n".join([*lines[:at], damaged, *lines[at + 1 :]]))
            kept = [(turn.line, turn.text) for turn in Transcript(file).turns()]
            assert kept == [(number + 1, text) for number, text in enumerate(texts) if number != at]


def test_fields_of_any_shape_raise_nothing(tmp_path):
    chance = random.Random(1)
    keys = """type role message content payload item uuid parentUuid id timestamp cwd $set messages
    $rewindTo text attachment prompt origin kind source num_turns is_error data sessionId displayContent"""
    leaves = [None, 1, True, "", "user", "event_msg", "tool_result", "queued_command", "0001-01-01", "\ud800"]

    def value(depth):
        if not depth or chance.random() < 0.4:
            return chance.choice(leaves)
        parts = {key: value(depth - 1) for key in chance.sample(keys.split(), 6)}
        return parts if chance.random() < 0.7 else [*parts.values()]

    (file := tmp_path / "talk.jsonl").write_text("\n".join(json.dumps(value(3)) for _ in range(3000)))
    turns = list(Transcript(file).turns())
    assert turns
    assert all(turn.role == "user" and turn.text.encode() for turn in turns)
