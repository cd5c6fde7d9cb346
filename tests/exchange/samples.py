"""A small source in every format, written by us from each format's description."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

TOKEN = "ghp_" + "a1B2c3D4" * 5  # made up


def put(root: Path, files: dict) -> Path:
    for name, content in files.items():
        file = root / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
    return root


def lines(*records) -> str:
    return "\n".join(json.dumps(record, ensure_ascii=False) for record in records)


def pretty(value) -> str:
    return json.dumps(value, ensure_ascii=False, indent=2) + "\n"


def contents(root: Path, pattern: str = "*.[mM][dD]") -> dict[str, bytes]:
    found = (file for file in root.rglob(pattern) if file.is_file() and ".git" not in file.parts)
    return {file.relative_to(root).as_posix(): file.read_bytes() for file in found}


def cold(topic, content, **more):
    return {"date": "2026-03-02", "time": "14:05", "topic": topic, "content": content, **more}


DEEP_MEMORY = {
    "knowledge-base/_index.json": pretty(
        {"categories": [{"id": "kiln", "file": "kiln.md", "title": "Firing", "keywords": ["glaze"]}]}
    ),
    "knowledge-base/kiln.md": (
        "# Firing\n\n"
        "## 🔧 Cool the kiln slowly\n**Date:** 2026-03-01 (second firing)\n**Context:** Two bowls cracked\n"
        "```\n## 🔧 not an entry\n```\n\n---\n\n"
        "## 🔧 Wax the foot ring\n**Date:** 2026-03-04\n**Project:** studio\n"
        "**Solution / Lesson:** Wax before dipping.\n**Source cold note:** cold-notes/raw.jsonl#L1\n"
    ),
    "experience/_index.json": pretty({"skills": [{"skill-id": "pdf", "file": "skill-pdf.md"}]}),
    "experience/skill-pdf.md": (
        "## 🔧 Embed the fonts\n**Date：** 2026-02-10\n**技能：** pdf-tools\n"
        "**Solution:**\n- Pass the font folder\n**keywords:** fonts, café menu\n"
    ),
    "cold-notes/raw.jsonl": lines(
        cold("Foot rings", "Wax before dipping.", skill="general", project="studio", tags=["wax"]),
        cold("Margins", "The printer eats 5 mm.", skill="pdf", quality="raw"),
        cold("Both kinds", "Measure twice.", skill="pdf", memory_type="both", quality="reviewed"),
        cold("No skill", "Clay shrinks by a tenth.", time="09:30"),
    ),
}


def cognitive(id, content, **more):
    base = {"id": id, "created": "2026-03-01T09:00:00Z", "updated": None, "domain": "recipes", "type": "fact"}
    return pretty(base | {"content": content, "confidence": 0.8, "tags": [], "related_to": []} | more)


COGNITIVE_MEMORY = {
    "recipes/a1.json": cognitive(
        "a1", "Crème brûlée needs a low oven.", tags=["oven"], related_to=["b2", "zz"]
    ),
    "recipes/b2.json": cognitive("b2", "Rest the dough overnight.", supersedes="c3", protected=True),
    "recipes/c3.json": cognitive("c3", "Rest the dough for an hour.", confidence=0.4, source="a card"),
    "_archive/d4.json": cognitive("d4", "Use the blue tin.", archived_from="baking"),
    "_keys/integrity.json": '{"key": "not for the vault"}',
    "_integrity.key": "not for the vault",
}

MEM0 = {
    "listing.json": pretty(
        {
            "count": 2,
            "next": None,
            "results": [
                {
                    "id": "7c1d",
                    "memory": "Orders a café au lait at ten",
                    "metadata": {"tags": ["drinks"], "type": "rule", "place": {"floor": 2}},
                    "created_at": "2026-03-01T09:00:00Z",
                    "updated_at": "2026-03-05T10:30:00Z",
                    "user_id": "u1",
                },
                {"id": "8e2f", "memory": "Cycles to work", "created_at": None, "categories": ["daily life"]},
            ],
        }
    )
}

MCP_MEMORY = {
    "memory.json": lines(
        {"type": "entity", "name": "Shop API", "entityType": "service", "observations": ["Listens on 8080"]},
        {"type": "entity", "name": "orders/db", "entityType": "database", "observations": ["In Zürich"]},
        {"type": "relation", "from": "Shop API", "to": "orders/db", "relationType": "depends_on"},
    )
}


def conversation(title, *messages, id="c1"):
    """Each message is a role, a text, and perhaps more of its keys."""
    mapping = {"0": {"parent": None, "message": None}}
    for number, (role, text, *more) in enumerate(messages, 1):
        message = {"author": {"role": role}, "content": {"content_type": "text", "parts": [text]}}
        mapping[str(number)] = {"parent": str(number - 1), "message": message | dict(*more)}
    times = {"create_time": 1772355600.0, "update_time": 1772355700.5}
    return {"title": title, **times, "mapping": mapping, "current_node": str(len(messages)), "id": id}


_EDITORS = conversation(
    "Editors",
    ("user", "Hidden instructions", {"metadata": {"is_visually_hidden_from_conversation": True}}),
    ("user", "Remember that I use Helix for my résumé."),
    ("assistant", "Uses the Helix editor.", {"recipient": "bio", "create_time": 1772355660.0}),
    ("assistant", "", {"content": {"content_type": "code", "text": "hx --tutor"}}),
)
_EDITORS["mapping"]["old"] = {
    "parent": "1",
    "message": {"author": {"role": "user"}, "content": {"parts": ["Abandoned"]}},
}
CHATGPT = {
    "conversations.json": pretty([_EDITORS, conversation("Bread", ("user", "Why is it dense?"), id="c2")])
}


def chat(name, *messages, id="c1"):
    """A conversation of Claude.ai. Each message is a sender, a text, and perhaps more of its keys."""
    said = [
        {"uuid": f"m{number}", "sender": sender, "text": "", "content": [{"type": "text", "text": text}]}
        | dict(*more)
        for number, (sender, text, *more) in enumerate(messages)
    ]
    return {"uuid": id, "name": name, "created_at": "2026-03-01T09:00:00.000000Z", "chat_messages": said}


CLAUDE_AI = {
    "conversations.json": pretty(
        [
            chat(
                "Soup",
                ("human", "Is my purée too thin?"),
                ("assistant", "", {"text": "Boil it.", "content": []}),
            )
        ]
    ),
    "memories.json": pretty(
        [{"conversations_memory": "Cooks daily.", "project_memories": {"p1": "A menu."}}]
    ),
    "users.json": pretty([{"uuid": "u1"}]),
}

LIST = {"memories.txt": "# Saved\n- [2026-03-01] - Lives in Málaga.\n\n2. Has a dog called Pixel.\n"}

CLAUDE_CODE = {
    "projects/-src-shop/memory/MEMORY.md": "# Index\n- [Release branch](release.md) — deploys\n",
    "projects/-src-shop/memory/release.md": (
        "---\nname: Release branch\ndescription: Where deploys come from\ntype: project\n"
        "modified: 2026-03-01T09:00:00Z\n---\nTag the release branch. See [[Short answers]].\n"
    ),
    "projects/-src-shop/memory/style.md": (
        "---\nname: Short answers\ndescription: Tone\nmetadata:\n  type: feedback\n---\nNot naïve.\n"
    ),
    "projects/-src-shop/0a1b.jsonl": '{"type": "user"}\n',
    "projects/-src-blog/memory/MEMORY.md": "# Notes\nDrafts live in the posts folder.\n",
    "CLAUDE.md": "Not a memory.\n",
}

BASIC_MEMORY = {
    "services/api.md": (
        "---\ntitle: Shop API\ntype: note\ntags: backend, http\npermalink: services/shop-api\n---\n"
        "- [decision] Sessions live in Redis #auth\n- depends_on [[Orders DB]] (read replica)\n"
        '- "is owned by" [[teams/payments]]\n- replaces [[Not Written Yet]]\n\n`[[Orders DB]]` is code.\n'
    ),
    "data/db.md": "---\ntitle: Orders DB\ntype: note\npermalink: data/orders-db\n---\nRuns in Zürich.\n",
    "who.md": "---\ntitle: Payments Team\ntype: note\npermalink: teams/payments\n---\nThree people.\n",
}

MARKDOWN = {
    "Garden plan.md": (
        "---\ntags: [garden]  # by season\ncreated: 2026-03-01\n---\n# Garden plan\n\n"
        "Sow [[beds/Peas|peas]] and [jalapeños](beds/What%20next%3F.md). ![[plot.png]]\n"
    ),
    "beds/Peas.md": "---\nsource: https://example.com/peas\n---\nSow in March.\n",
    "beds/plot.png": b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0",
    "beds/unused.png": b"\x89PNG\r\n\x1a\n",
    ".obsidian/notes.md": "Settings.\n",
}

MEMORY_GRAPH = {
    "patch.yaml": (
        "summary: Builds\nnodes:\n"
        "  - id: note:reuse-modules\n    type: Note\n    title: Reuse modules\n"
        "    summary: Caching saves a café break.\n    tags: [ci]\n"
        "  - id: basis:build-log\n    type: Basis\n    title: Build log\n    summary: Six minutes.\n"
        "edges:\n  - from: note:reuse-modules\n    to: basis:build-log\n    type: BASED_ON\n"
    )
}

_MARCH = 1772355600000
_TABLES = {
    "memories(id, type, scope, content, origin, observed_at, supersession_key, confidence, status)": [
        ("m1", "FACT", "project", "The API is on port 80.", "agent", _MARCH, "port", 0.5, "superseded"),
        (
            "m2",
            "FACT",
            "project",
            "The API is on port 8080.",
            "owner",
            _MARCH + 60_000,
            "port",
            1.0,
            "active",
        ),
        ("m3", "PREFERENCE", "user", "Likes short names.", "owner", _MARCH, None, 0.9, "archived"),
    ],
    "edges(src, dst, predicate, weight)": [("m2", "m3", "mentions", 1.0)],
    "confirm_queue(queue_id, memory_id, type, content, scope, confidence, tags, created_at, status)": [
        ("q1", None, "FACT", "May be moving house.", "user", 0.6, '["home"]', _MARCH, "pending"),
        ("q2", "m2", "FACT", "The API is on port 8080.", "project", 1.0, '["api"]', _MARCH, "approved"),
    ],
    "corrections(id, trigger, error_summary, root_cause, correct_action, context, status, rule_id)": [
        ("k1", "tool_error", "npm failed", "Wrong lock file", "Run pnpm.", "{}", "promoted", "r1"),
        ("k2", "user_correction", "Too long", "", "Answer briefly.", None, "pending", None),
    ],
    "rules(id, content, category, tags, status, source_corrections, approved_at, created_at)": [
        ("r1", "Always install with pnpm.", "coding", '["node"]', "approved", '["k1"]', _MARCH, _MARCH)
    ],
}


def fill_database(database: sqlite3.Connection, tables: int = 5) -> None:
    database.execute("PRAGMA journal_mode = WAL")
    for table, rows in list(_TABLES.items())[:tables]:
        database.execute(f"CREATE TABLE {table}")
        database.executemany(f"INSERT INTO {table} VALUES ({','.join('?' * len(rows[0]))})", rows)
    database.commit()


# Format: its files, and how many records they hold.
SAMPLES = {
    "deep-memory": (DEEP_MEMORY, 7),
    "cognitive-memory": (COGNITIVE_MEMORY, 4),
    "mem0": (MEM0, 2),
    "mcp-memory": (MCP_MEMORY, 2),
    "chatgpt": (CHATGPT, 3),
    "claude-ai": (CLAUDE_AI, 3),
    "list": (LIST, 2),
    "claude-code": (CLAUDE_CODE, 3),
    "basic-memory": (BASIC_MEMORY, 3),
    "markdown": (MARKDOWN, 3),
    "memory-graph": (MEMORY_GRAPH, 2),
    "dsh-long-memory": ({}, 7),
}


def sample(format: str, root: Path, change=lambda text: text) -> Path:
    """Write a format's sample, each text through `change`, and give the path to import."""
    files = SAMPLES[format][0]
    root.mkdir(parents=True, exist_ok=True)
    if not files:
        with closing(sqlite3.connect(root / "long-memory.db")) as database:
            fill_database(database)
        return root / "long-memory.db"
    put(root, {name: change(text) if isinstance(text, str) else text for name, text in files.items()})
    return root / next(iter(files)) if len(files) == 1 else root
