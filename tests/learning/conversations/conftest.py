"""Transcripts as each agent writes them, in the places where it keeps them."""

import json
import sys

import pytest

WHEN = "2026-03-01T09:00:00Z"
TOKEN = "ghp_" + "a1B2c3" * 6


def save(path, records):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(
        "".join(json.dumps(each, ensure_ascii=False) + "\n" for each in records), encoding="utf-8"
    )
    return path


def claude_lines(folder, *turns, when=WHEN):
    """Turns are texts, by the user and the agent in turn, or (role, content, extra keys)."""
    for number, turn in enumerate(turns):
        role, content, *extra = (("user", "assistant")[number % 2], turn) if isinstance(turn, str) else turn
        yield {
            "type": role,
            "uuid": f"u{number}",
            "parentUuid": f"u{number - 1}" if number else None,
            "sessionId": "s",
            "cwd": str(folder),
            "timestamp": when,
            "message": {"role": role, "content": content},
        } | dict(*extra)


def codex_item(role, text):
    content = [{"type": "input_text" if role == "user" else "output_text", "text": text}]
    return {"type": "response_item", "payload": {"type": "message", "role": role, "content": content}}


def codex_turn(prompt, reply):
    item = {"type": "UserMessage", "content": [{"type": "text", "text": prompt}]}
    typed = {"timestamp": WHEN, "type": "event_msg", "payload": {"type": "item_completed", "item": item}}
    return [codex_item("user", prompt), typed, codex_item("assistant", reply)]


def gemini_message(id, type, content, **extra):
    return {"id": id, "timestamp": WHEN, "type": type, "content": content} | extra


@pytest.fixture
def held(home):
    """Save a conversation of a prompt and a reply, or for Claude Code of any turns."""

    def claude(folder, *turns, name="talk", **options):
        return save(home / f".claude/projects/p/{name}.jsonl", claude_lines(folder, *turns, **options))

    def codex(folder, prompt, reply):
        meta = {"type": "session_meta", "payload": {"cwd": str(folder), "source": "cli"}}
        return save(home / ".codex/sessions/2026/03/01/rollout-1.jsonl", [meta, *codex_turn(prompt, reply)])

    def gemini(folder, prompt, reply):
        messages = [gemini_message("1", "user", [{"text": prompt}]), gemini_message("2", "gemini", reply)]
        file = save(home / ".gemini/tmp/p/chats/session-1.jsonl", [{"sessionId": "s"}, *messages])
        (home / ".gemini/tmp/p/.project_root").write_text(str(folder))
        return file

    def cursor(folder, prompt, reply):
        turns = (("user", f"<user_query>\n{prompt}\n</user_query>"), ("assistant", reply))
        lines = [{"role": role, "message": {"content": [{"type": "text", "text": t}]}} for role, t in turns]
        name = "".join(letter if letter.isalnum() else "-" for letter in str(folder)).strip("-")
        return save(home / f".cursor/projects/{name}/agent-transcripts/1/1.jsonl", lines)

    writers = {"claude": claude, "codex": codex, "gemini": gemini, "cursor": cursor}
    return lambda agent, *arguments, **options: writers[agent](*arguments, **options)


STAND_IN = """
import json, os, sys
from pathlib import Path
if sys.argv[1] == "debug":
    sys.exit(print(json.dumps({"models": [{"slug": "m", "tool_mode": "code_mode_only"}]})))
here = Path(sys.argv[0]).parent
call = {"agent": Path(sys.argv[0]).name, "arguments": sys.argv[1:], "input": sys.stdin.read()}
call |= {"guard": os.environ.get("MEMTOOL_EXTRACTING"), "folder": os.getcwd()}
call["files"] = {str(file): file.read_text() for file in Path().rglob("*.json")}
with open(here / "calls", "a") as log:
    print(json.dumps(call), file=log)
exec((here / "script").read_text())
"""


class Commands:
    """Programs named like the agents, which record how they were called and then run a script."""

    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()
        for name in ("claude", "codex", "gemini"):
            (folder / name).write_text(f"#!{sys.executable} -S{STAND_IN}")
            (folder / name).chmod(0o755)
        (folder / "calls").touch()
        self.answer()

    def script(self, code):
        (self.folder / "script").write_text(code)

    def answer(self, *memories):
        """Each memory is (turn, text)."""
        items = [
            {"turn": turn, "text": text, "type": "decision", "confidence": 0.8} for turn, text in memories
        ]
        self.script(f"print({json.dumps({'memories': items})!r})")

    @property
    def calls(self):
        return [json.loads(line) for line in (self.folder / "calls").read_text().splitlines()]


@pytest.fixture
def commands(tmp_path, monkeypatch):
    """They come first on the PATH, so that no real agent can be run."""
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=":")
    return Commands(tmp_path / "bin")
