"""An import accounts for everything: each record and turn is imported, or counted with its reason."""

import json
import random
import sqlite3
from contextlib import closing

import pytest

from memtool.exchange.sources import IMPORTERS
from tests.exchange.samples import TOKEN, chat, cold, contents, conversation, lines, pretty, put

CHATGPT_TURNS = [
    lambda text: ("user", text),
    lambda text: ("assistant", text),
    lambda text: (
        "user",
        "",
        {"content": {"parts": [{"content_type": "audio_transcription", "text": text}]}},
    ),
    lambda text: ("user", "", {"content": {"parts": [{"asset_pointer": "x"}]}}),
    lambda text: (
        "assistant",
        "",
        {"content": {"content_type": "thoughts", "thoughts": [{"content": text}]}},
    ),
    lambda text: ("assistant", text, {"recipient": "python"}),
    lambda text: ("tool", text),
    lambda text: ("system", text),
    lambda text: ("assistant", ""),
]
CLAUDE_TURNS = [
    lambda text: ("human", text),
    lambda text: ("assistant", "", {"text": text, "content": None}),
    lambda text: ("human", "", {"attachments": [{"file_name": "", "extracted_content": text}]}),
    lambda text: ("human", "", {"files": [{"file_name": "a.png"}]}),
    lambda text: ("assistant", "", {"content": [{"type": "tool_use", "input": {"query": text}}]}),
    lambda text: ("assistant", ""),
]


def as_json(chance, records):
    """As a list, a list on one line, or lines. Some records but the first lose a quote or a bracket."""
    style = chance.choice(["pretty", "line", "lines"])
    texts = [json.dumps(record, indent=1 if style == "pretty" else None) for record in records]
    for at in range(1, len(texts) - 1, 3):
        if style != "pretty" and isinstance(records[at], dict) and chance.random() < 0.5:
            gap = chance.choice(
                [place for place, sign in enumerate(texts[at]) if sign in '"]}' and place > 12]
            )
            texts[at] = texts[at][:gap] + texts[at][gap + 1 :]
    return (
        "\n".join(texts)
        if style == "lines"
        else "[" + (",\n" if style == "pretty" else ", ").join(texts) + "]"
    )


def write_source(format, chance, texts, root):
    """One record for each text."""
    numbered = list(enumerate(texts))
    as_records = {
        "mem0": lambda n, text: {"id": str(n), "memory": text, "user_id": "u"},
        "list": lambda n, text: {"content": text},
        "chatgpt": lambda n, text: conversation("T", ("user", text), id=str(n)),
        "claude-ai": lambda n, text: chat("T", ("human", text), id=str(n)),
        "mcp-memory": lambda n, text: {"type": "entity", "name": text and f"e{n}", "observations": [text]},
        "cognitive-memory": lambda n, text: {"id": str(n), "content": text, "domain": "d"},
        "deep-memory": lambda n, text: cold("T", text),
        "memtool": lambda n, text: {"memtool": 1, "path": text and f"{n % 9}.md", "content": text},
    }
    if format in as_records:
        records = [as_records[format](n, text) for n, text in numbered]
        return put(root, {"x.json": as_json(chance, records)}) / "x.json"
    if format == "memory-graph":
        nodes = "".join(f"- id: n{n}\n  summary: {json.dumps(text)}\n" for n, text in numbered)
        return put(root, {"p.yaml": f"nodes:\n{nodes}"}) / "p.yaml"
    if format == "dsh-long-memory":
        with closing(sqlite3.connect(root / "long-memory.db")) as database, database:
            database.execute("CREATE TABLE memories(id, content)")
            database.executemany("INSERT INTO memories VALUES (?, ?)", numbered)
        return root
    endings = ["md", *chance.choices(["md", "md", "md", "docx"], k=len(texts))]
    return put(root, {f"{n}.{endings[n]}": text or b"\0\1\2\3" * 9 for n, text in numbered})


def left_out(result, *kinds):
    return sum(each.count for each in result.left_out if each.kind in kinds)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("format", IMPORTERS)
def test_every_record_is_imported_or_counted(bare, source, format, seed):
    chance, vault = random.Random(f"{format} {seed}"), bare()
    texts = [
        "First",
        *(chance.choice([f"Word{n}", f"Word{n}", "Twice", "", f"Use {TOKEN}"]) for n in range(14)),
    ]
    path = write_source(format, chance, texts, source)
    first, again = (vault.import_notes(path, format=format) for _ in range(2))
    for result in (first, again):
        assert result.added + result.unchanged + result.skipped + left_out(result, "file") == len(texts)
        assert all(each.reason for each in (*result.skips, *result.left_out))
    assert (again.added, again.unchanged) == (0, first.added + first.unchanged)
    written = b"".join(contents(vault.path).values()).decode()
    assert sum(text not in written for text in texts if text) <= first.skipped + left_out(first, "file")


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("format", ["chatgpt", "claude-ai"])
def test_every_turn_is_imported_or_counted(bare, source, format, seed):
    chance, records, total = random.Random(seed), [], 0
    make, kinds = (conversation, CHATGPT_TURNS) if format == "chatgpt" else (chat, CLAUDE_TURNS)
    for number in range(10):
        turns = [
            chance.choice(kinds)(TOKEN if chance.random() < 0.05 else "Said")
            for _ in range(chance.randint(1, 8))
        ]
        records.append(record := make("T", *turns, id=str(number)))
        total += len(turns)
        for at in range(len(turns)):
            parent = chance.choice([at, at, at, chance.randint(0, at)])
            if format == "chatgpt":
                record["mapping"][str(at + 1)]["parent"] = str(parent)
            else:
                record["chat_messages"][at]["parent_message_uuid"] = f"m{parent - 1}"
    result = (vault := bare()).import_notes(put(source, {"conversations.json": pretty(records)}))
    assert (result.format, result.added + result.skipped) == (format, 10)
    assert result.turns + left_out(result, "turn") == total
    assert result.turns == sum(data.count(b"\n\nSaid\n") for data in contents(vault.path).values())


def test_what_is_no_record_is_counted_too(bare, source):
    entity = {"name": "a", "entityType": "x", "observations": ["One", {"content": "Two"}, {}]}
    sources = {
        "list.txt": ("# Saved\n---\nKeeps bees\n", "line", 2),
        "memory.jsonl": (lines(entity), "observation", 1),
        "c.json": (lines({"id": "a", "content": "A", "related_to": ["gone"]}), "link", 1),
    }
    for name, (text, kind, count) in sources.items():
        result = bare().import_notes(put(source, {name: text}) / name)
        assert (result.added, [(each.kind, each.count) for each in result.left_out]) == (1, [(kind, count)])


@pytest.mark.parametrize("first", [{}, {"meta": {}}])
def test_a_second_list_in_a_listing_is_counted(bare, source, first):
    listing = {
        **first,
        "results": [{"id": "1", "memory": "A"}],
        "relations": [{"source": "a"}, {"source": "b"}],
    }
    result = bare().import_notes(put(source, {"m.json": pretty(listing)}) / "m.json")
    assert (result.added, ["`relations`" in skip.reason for skip in result.skips]) == (1, [True, True])


@pytest.mark.parametrize("name", ["m.jsonl", "m.txt", "m.md"])
def test_another_encoding_after_the_first_megabyte_loses_no_letters_unsaid(bare, source, name):
    texts = [b"word " * 250_000, "Café in Málaga".encode("cp1252"), b"After"]
    data = b"\n".join(b'{"text": "%s"}' % text if name == "m.jsonl" else text for text in texts)
    put(source, {name: data, "other.md": "Fine"})
    result = bare().import_notes(
        source if name == "m.md" else source / name, dry_run=True, allow_secrets=True
    )
    assert (result.added, result.skipped) == (1 if name == "m.md" else 2, 1)
    assert "save the file as UTF-8" in result.skips[0].reason


def test_the_command_says_what_it_left_out(vault, cli, source):
    put(
        source,
        {"conversations.json": pretty([conversation("T", ("user", "Hi"), ("tool", "x"), ("tool", "y"))])},
    )
    assert cli("import", source).stdout.splitlines() == [
        "The conversations hold 1 turn.",
        "Left out 2 turns: a tool call or its result.",
        "Imported from chatgpt: 1 added, 0 unchanged, 0 skipped.",
    ]
