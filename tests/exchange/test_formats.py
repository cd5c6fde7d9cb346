"""What each source becomes."""

import os
import re
import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from memtool import MemtoolError, Vault
from tests.exchange import samples
from tests.exchange.samples import TOKEN, contents, conversation, lines, pretty, put, sample


@pytest.fixture
def load(bare, source):
    def run(format, **options):
        vault = bare()
        assert not vault.import_notes(sample(format, source), **options).skips
        return vault

    return run


def test_deep_memory_gives_a_note_for_each_entry(load, notes):
    found = notes(load("deep-memory"))
    slow, fonts = found["Cool the kiln slowly"], found["Embed the fonts"].note
    assert (slow.note.scope, slow.note.tags, slow.note.text("created")) == (
        "knowledge/kiln",
        ("glaze",),
        "2026-03-01",
    )
    assert "(second firing)" in slow.body and slow.body.endswith("## 🔧 not an entry\n```\n")
    assert (fonts.type, fonts.text("skill"), fonts.tags) == (
        "experience",
        "pdf-tools",
        ("fonts", "café-menu"),
    )


def test_cold_notes_go_to_the_journal_with_an_inferred_kind(load, notes, edges):
    found = notes(vault := load("deep-memory"))
    entries = {title: parsed.note for title, parsed in found.items() if parsed.note.is_entry}
    assert {title: (note.text("kind"), bool(note.text("reviewed"))) for title, note in entries.items()} == {
        "Foot rings": ("knowledge", True),
        "Margins": ("experience", False),
        "Both kinds": ("both", True),
        "No skill": ("knowledge", False),
    }
    assert entries["Foot rings"].id == "projects/studio/journal/2026-03-02#14-05-foot-rings"
    assert ("Wax the foot ring", "related", "Foot rings") in edges(vault)


def test_a_promoted_cold_note_is_known_by_its_words_when_lines_have_shifted(bare, source, edges):
    hot = "## 🔧 Wax\n**Solution / Lesson:** Wax first.\n**Source cold note:** cold-notes/raw.jsonl#L1\n"
    raw = lines(samples.cold("Other", "Unrelated."), samples.cold("Wax", "Wax first."))
    (vault := bare()).import_notes(put(source, {"knowledge-base/a.md": hot, "cold-notes/raw.jsonl": raw}))
    assert edges(vault) == {("Wax", "related", "Wax")}


def test_cold_notes_join_a_journal_that_exists(vault, write, source):
    journal = write("journal/2026-03-02.md", own := b"\xef\xbb\xbf## 08:00 Mine\r\n\r\nMy entry.\r\n")
    vault.import_notes(sample("deep-memory", source))
    assert journal.read_bytes().startswith(own) and b"Clay shrinks by a tenth.\r\n" in journal.read_bytes()
    vault.undo()
    assert journal.read_bytes() == own


def test_a_category_file_without_entries_or_with_a_preamble_loses_nothing(bare, source, notes):
    files = {
        "experience/skill-old.md": "# Old\n\nPlain advice.\n",
        "experience/new.md": "First this.\n## 🔧 A\nB\n",
    }
    (vault := bare()).import_notes(put(source, files))
    found = {title: parsed.body for title, parsed in notes(vault).items()}
    assert found == {"old": "# Old\n\nPlain advice.\n", "new": "First this.\n", "A": "B\n"}


def test_cognitive_memory_keeps_links_and_state(load, notes, edges):
    found = notes(vault := load("cognitive-memory"))
    new, old = found["Rest the dough overnight"].note, found["Rest the dough for an hour"].note
    assert (new.protected, new.confidence, new.scope) == (True, 0.8, "recipes")
    assert (old.lifecycle, old.confidence, old.text("original_source")) == ("superseded", 0.4, "a card")
    assert (found["Use the blue tin"].note.lifecycle, found["Use the blue tin"].note.scope) == (
        "archived",
        "baking",
    )
    assert edges(vault) == {
        ("Crème brûlée needs a low oven", "related", new.title),
        (new.title, "supersedes", old.title),
        (old.title, "superseded_by", new.title),
    }
    assert not any(b"not for the vault" in data for data in contents(vault.path, "*").values())


def test_dsh_gives_memories_edges_queue_corrections_and_rules(load, notes, edges):
    found = notes(vault := load("dsh-long-memory"))
    assert {title: (parsed.note.type, parsed.note.lifecycle) for title, parsed in found.items()} == {
        "The API is on port 80": ("fact", "superseded"),
        "The API is on port 8080": ("fact", "active"),
        "Likes short names": ("preference", "archived"),
        "May be moving house": ("fact", "pending"),
        "Run pnpm": ("correction", "archived"),
        "Answer briefly": ("correction", "pending"),
        "Always install with pnpm": ("rule", "pending"),
    }
    current = found["The API is on port 8080"].note
    assert (current.text("created"), current.tags) == ("2026-03-01T09:01:00Z", ("api",))
    assert edges(vault) >= {
        (current.title, "", "Likes short names"),
        (current.title, "supersedes", "The API is on port 80"),
        ("Always install with pnpm", "based_on", "Run pnpm"),
    }
    assert [(rule.status, rule.text) for rule in vault.rules()] == [("proposed", "Always install with pnpm.")]
    assert [correction.text for correction in vault.corrections()] == ["Answer briefly."]


@pytest.mark.parametrize("given", ["", "long-memory.db"])
def test_a_database_in_use_is_read_with_its_log_and_left_untouched(bare, source, given):
    with closing(sqlite3.connect(source / "long-memory.db")) as running:
        samples.fill_database(running, tables=3)  # an older one, without corrections and rules
        before = {file.name: (file.stat().st_size, file.stat().st_mtime_ns) for file in source.iterdir()}
        assert before["long-memory.db-wal"][0] > 0
        assert bare().import_notes(source / given).added == 4
        assert before == {
            file.name: (file.stat().st_size, file.stat().st_mtime_ns) for file in source.iterdir()
        }


def test_a_bad_row_is_named_by_table_and_number(bare, source):
    with closing(sqlite3.connect(path := sample("dsh-long-memory", source))) as database, database:
        database.execute("INSERT INTO memories(id, content) VALUES ('m4', NULL), ('m5', x'636166e9')")
        database.execute("INSERT INTO edges VALUES ('m1', 'gone', 'x', 1)")
    result = bare().import_notes(path)
    assert [(skip.file, skip.line) for skip in result.skips] == [
        ("long-memory.db:edges", 2),
        ("long-memory.db:memories", 4),
    ]
    assert "dsh-long-memory/café.md" in result.paths


def test_chatgpt_gives_the_thread_as_last_seen_and_its_memories(load, notes, edges):
    found = notes(vault := load("chatgpt"))
    assert found["Editors"].body == (
        "## You\n\nRemember that I use Helix for my résumé.\n\n## ChatGPT\n\n```\nhx --tutor\n```\n"
    )
    assert found["Editors"].note.text("created") == "2026-03-01T09:00:00Z"
    assert found["Uses the Helix editor"].note.text("created") == "2026-03-01T09:01:00Z"
    assert edges(vault) == {("Uses the Helix editor", "related", "Editors")}


def test_odd_conversations(bare, source, notes):
    looped = conversation("Looped", ("user", "Round we go"), id="a")
    looped["mapping"]["0"]["parent"] = "1"
    headless = conversation(
        None, ("user", "No title here"), ("assistant", "```py\ncut off"), ("user", "Go on"), id="b"
    )
    del headless["current_node"]
    context = {
        "content": {
            "content_type": "model_editable_context",
            "model_set_context": "1. [2026-01-05]. Keeps bees.",
        }
    }
    pictured = {"content": {"parts": [{"asset_pointer": "x"}, "What is this?"]}}
    rest = conversation(
        "Rest", ("assistant", "", context), ("user", "", pictured), ("tool", "raw output"), id="c"
    )
    forgets = conversation(
        "Forget", ("assistant", "Forget that they keep bees.", {"recipient": "bio"}), id="d"
    )
    put(
        source,
        {
            "conversations-000.json": pretty([looped, headless]),
            "conversations-001.json": pretty([rest, forgets]),
        },
    )
    result = (vault := bare()).import_notes(source)
    found = notes(vault)
    assert set(found) == {"Looped", "No title here", "Rest", "Keeps bees"}
    assert found["No title here"].passages[-1].heading == "You"
    assert found["Rest"].body == "## You\n\nWhat is this?\n"
    assert found["Keeps bees"].note.text("created") == "2026-01-05"
    assert ["forget" in skip.reason for skip in result.skips] == [True]


@pytest.mark.parametrize(
    "text",
    [
        "Keeps bees\nRides a tandem",
        "• Keeps bees\n\n* Rides a tandem\n---\n",
        "```\n1. Keeps bees\n2) Rides a tandem\n```",
        '["Keeps bees", "Rides a tandem"]',
        '{"memories": [{"content": "Keeps bees"}, {"Text": "Rides a tandem"}]}',
        '{"memory": "Keeps bees"}\n{"memory": "Rides a tandem"}',
    ],
)
@pytest.mark.parametrize("format", [None, "chatgpt"])
def test_a_pasted_list_in_any_shape(bare, source, notes, text, format):
    (vault := bare()).import_notes(put(source, {"pasted": text}) / "pasted", format=format)
    assert {parsed.body for parsed in notes(vault).values()} == {"Keeps bees\n", "Rides a tandem\n"}


def test_mem0_metadata_cannot_set_keys_that_mean_something(load, notes):
    note = notes(load("mem0"))["Orders a café au lait at ten"].note
    assert note.fields == {
        "title": note.title,
        "auto_title": note.text("auto_title"),
        "memory": "true",
        "type": "fact",
        "tags": ["drinks"],
        "created": "2026-03-01T09:00:00Z",
        "updated": "2026-03-05T10:30:00Z",
        "user_id": "u1",
        "meta_type": "rule",
        "meta_place": '{"floor": 2}',
        "source": "mem0:7c1d",
    }


def test_mcp_relations_become_links(load, notes, edges):
    found = notes(vault := load("mcp-memory"))
    assert (found["Shop API"].note.type, found["Shop API"].body) == (
        "service",
        "- Listens on 8080\n\n- depends_on [[orders-db]]\n",
    )
    assert edges(vault) == {("Shop API", "", "orders/db")}


def test_mcp_names_that_make_the_same_file_name_stay_apart(bare, source, edges):
    entities = [{"type": "entity", "name": name, "observations": []} for name in ("C", "C++", "c")]
    relations = [
        {"type": "relation", "from": start, "to": "C++", "relationType": "x"} for start in ("c", "Go")
    ]
    result = (vault := bare()).import_notes(put(source, {"memory.jsonl": lines(*entities, *relations)}))
    assert (result.added, [skip.line for skip in result.skips]) == (3, [5])
    assert edges(vault) == {("c", "", "C++")}


def test_claude_code_takes_only_memories_from_its_home(load, notes, edges, source):
    found = notes(vault := load("claude-code"))
    assert {title: parsed.note.type for title, parsed in found.items()} == {
        "Release branch": "project",
        "Short answers": "feedback",
        "Notes": "",
    }
    assert edges(vault) == {("Release branch", "", "Short answers")}
    again = vault.import_notes(source / "projects/-src-shop/memory")
    assert (again.format, again.added, again.unchanged) == ("claude-code", 0, 2)


def test_an_ordinary_folder_called_memory_does_not_hide_its_neighbours(bare, source):
    result = bare().import_notes(put(source, {"a.md": "A", "cpu/memory/b.md": "B", "memory/c.md": "C"}))
    assert (result.format, result.added) == ("markdown", 3)


def test_basic_memory_relations_work_by_title_and_permalink(load, notes, edges):
    api = notes(vault := load("basic-memory", scope="work"))["Shop API"]
    assert edges(vault) == {("Shop API", "", "Orders DB"), ("Shop API", "", "Payments Team")}
    assert "- depends_on [[db|Orders DB]] (read replica)" in api.body and "`[[Orders DB]]`" in api.body
    assert api.note.tags == ("backend", "http", "auth")


def test_markdown_keeps_its_text_and_brings_the_attachments_it_uses(load):
    found = contents(load("markdown").path, "*")
    assert found["Garden plan.md"].decode() == samples.MARKDOWN["Garden plan.md"].replace(
        "01\n---", "01\nsource: markdown:Garden plan.md\n---"
    )
    assert found["beds/Peas.md"].startswith(b"---\nsource: https://example.com/peas\n")
    assert found["beds/plot.png"] == samples.MARKDOWN["beds/plot.png"]
    assert not {"beds/unused.png", ".obsidian/notes.md"} & found.keys()


def test_an_undated_file_keeps_the_date_of_its_last_change(bare, source, notes):
    os.utime(put(source, {"old.md": "Text"}) / "old.md", (1_600_000_000,) * 2)
    (vault := bare()).import_notes(source)
    assert notes(vault)["old"].note.text("updated") in ("2020-09-13", "2020-09-14")


def test_links_follow_files_that_had_to_be_renamed(bare, source, edges):
    vault = bare()
    put(vault.path, {"plan.md": "# Mine\n", "README.md": "# My readme\n"})
    index = "# Index\n[[Plan#Goals]] [x](Plan.md) [[readme]]\n\n| [[aux]] |\n"
    files = {
        "index.md": index,
        "Plan.md": "# Theirs\n",
        "docs/README.md": "# Docs\n",
        "aux.markdown": "# Aux\n",
    }
    if os.name == "nt":
        pytest.skip("Windows cannot hold the sample")
    vault.import_notes(put(source, files))
    assert {end for _, _, end in edges(vault)} == {"Theirs", "Docs", "Aux"}
    assert (vault.path / "plan.md").read_text() == "# Mine\n"
    assert "| [[aux-note\\|aux]] |" in (vault.path / "index.md").read_text()


def test_a_new_note_does_not_take_over_the_links_to_a_namesake(bare, source, edges):
    vault = bare()
    put(vault.path, {"a/index.md": "[[cycles-to-work]]", "b/cycles-to-work.md": "# Mine"})
    vault.import_notes(sample("mem0", source))
    assert edges(vault) == {("index", "", "Mine")}


def test_broken_frontmatter_is_imported_as_it_is(bare, source, notices):
    (vault := bare()).import_notes(put(source, {"a.md": (text := "---\ntitle: a: b\n---\nText\n")}))
    assert contents(vault.path) == {"a.md": text.encode()}
    assert any(line.startswith("a.md") and "YAML" in line for line in notices.lines)


def test_a_patch_goes_through_apply(load, notes, edges):
    vault = load("memory-graph")
    assert edges(vault) == {("Reuse modules", "based_on", "Build log")}
    assert notes(vault)["Reuse modules"].note.tags == ("ci",)


def test_bad_items_of_a_patch_are_skipped(bare, source, notes):
    text = (
        "nodes:\n- id: a\n  title: Good\n- title: No id\n"
        f"- id: b\n  summary: Use {TOKEN}\n- id: rule:c\n  title: Be kind\n"
        "edges:\n- {from: a, to: b, type: related}\n- {from: a, to: 'rule:c', type: related}"
    )
    result = (vault := bare()).import_notes(put(source, {"p.yml": text}) / "p.yml")
    assert ([skip.line for skip in result.skips], result.pending) == ([4, 5, 10], 1)
    assert set(notes(vault)) == {"Good", "Be kind"}
    assert vault.import_notes(source / "p.yml").skips == result.skips
    assert vault.import_notes(source / "p.yml", allow_secrets=True).added == 1


def test_bad_items_of_a_patch_on_one_line_are_skipped_too(bare, source, notes, edges):
    nodes = [{"id": "a", "title": "A"}, {"id": "b"}, {"id": "c", "title": "C"}, {"id": "A", "title": "Twice"}]
    links = [
        {"from": "a", "to": end, "type": kind} for end, kind in ("bx", ("b", "related"), ("c", "related"))
    ]
    path = put(source, {"p.json": lines({"nodes": nodes, "edges": links})}) / "p.json"
    result = (vault := bare()).import_notes(path)
    assert (result.added, result.unchanged, result.skipped) == (2, 0, 4)
    assert (set(notes(vault)), edges(vault)) == ({"A", "C"}, {("A", "related", "C")})


def test_a_patch_that_is_not_yaml_changes_nothing(bare, source):
    with pytest.raises(MemtoolError, match=r"p\.yml:\d: not valid YAML"):
        (vault := bare()).import_notes(put(source, {"p.yml": "nodes:\n- id: [a\n"}) / "p.yml")
    assert not contents(vault.path, "*")


@pytest.mark.parametrize("name", ["mem0", "mcp-memory", "chatgpt"])
def test_imported_memories_are_marked_and_conversations_are_not(load, notes, name):
    imported = [item.note for item in notes(load(name)).values()]
    assert imported and all(note.flag("memory") == (note.type != "conversation") for note in imported)


def test_chatgpt_voice_turns_and_marks_are_read(bare, source, notes):
    spoken = {
        "content": {
            "parts": [{"content_type": "audio_transcription", "text": "Where to?"}, {"format": "wav"}]
        }
    }
    answer = (
        'Go to \ue200entity\ue202["city","Lisbon","capital"]\ue201.【4†source】'
        "\ue200cite\ue202turn0search1\ue201 "
        "\ue203See \ue200url\ue202trams\ue202https://example.com/t\ue201\ue204 【注】"
        '\ue200image_group\ue202{"query":["trams"]}\ue201'
    )
    record = conversation("Trip", ("user", "", spoken), ("assistant", answer))
    result = (vault := bare()).import_notes(put(source, {"conversations.json": pretty([record])}))
    assert notes(vault)["Trip"].body == (
        "## You\n\nWhere to?\n\n## ChatGPT\n\nGo to Lisbon. See [trams](<https://example.com/t>) 【注】\n"
    )
    assert [(each.kind, each.count) for each in result.left_out] == [("part", 3), ("part", 1)]


@pytest.mark.parametrize("format", ["chatgpt", "claude-ai"])
def test_an_export_is_found_in_a_zip_within_the_zip(bare, source, format):
    sample(format, source / "inner")
    put(source, {"files/a.png": "x", "outer/report.html": "x", "outer/Activity/cut.zip": "PK"})
    for name in ("inner", "files"):
        shutil.make_archive(str(source / "outer/Activity" / name), "zip", source / name)
    for path in (source / "outer", shutil.make_archive(str(source / "all"), "zip", source / "outer")):
        result = bare().import_notes(path)
        assert (result.format, result.added) == (format, 3)
        assert [skip.file for skip in result.skips] == ["Activity/cut.zip"]


def test_claude_ai_gives_conversations_and_memories(load, notes):
    found = notes(load("claude-ai"))
    assert found["Soup"].body == "## You\n\nIs my purée too thin?\n\n## Claude\n\nBoil it.\n"
    assert found["Soup"].note.text("created") == "2026-03-01T09:00:00Z"
    assert [title for title, parsed in found.items() if parsed.note.flag("memory")] == [
        "What Claude remembers"
    ]


def test_claude_ai_gives_the_thread_as_last_seen_without_reasoning(bare, source, notes):
    blocks = [{"type": "thinking", "thinking": "Hmm"}, {"type": "text", "text": "Second try"}]
    record = samples.chat(
        "T",
        ("human", "Ask", {"parent_message_uuid": "root"}),
        ("assistant", "First try", {"parent_message_uuid": "m0"}),
        ("assistant", "", {"parent_message_uuid": "m0", "text": "Hmm Second try", "content": blocks}),
    )
    (vault := bare()).import_notes(put(source, {"conversations.json": pretty([record])}))
    assert notes(vault)["T"].body == "## You\n\nAsk\n\n## Claude\n\nSecond try\n"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (
            "a.md",
            "---\nname: A\nmetadata: {type: user, modified: 2020-01-02T03:04:05Z}\n---\nC",
        ),
        ("a.md", "---\ndate modified: 2020-01-02T03:04:05Z\n---\nC"),
        ("memory.jsonl", lines({"name": "A", "observations": ["B"], "createdAt": "2020-01-02T03:04:05Z"})),
        ("memory.jsonl", lines({"name": "A", "observations": ["B"], "lastModified": 1577934245000})),
        ("a.json", lines({"text": "A", "metadata": {"timestamp": "2020-01-02T03:04:05Z"}})),
    ],
)
def test_a_record_keeps_its_own_date(bare, source, notes, name, text):
    (vault := bare()).import_notes(put(source, {name: text}) / name)
    [parsed] = notes(vault).values()
    assert (parsed.note.updated or parsed.note.created).timestamp() == 1577934245


def claude_folder(path):
    return "projects/" + re.sub("[^A-Za-z0-9]", "-", str(path))


def test_claude_code_memories_belong_to_their_repositories(vault, source, tmp_path, notices, git):
    tops = [tmp_path.resolve() / name for name in ("work/my_shop", "play/my_shop", "项目")]
    for top in tops:
        subprocess.run(["git", "init", "-q", top], check=True)
    places = [*tops, Path.home().resolve(), "/gone/blog"]
    put(source, {f"{claude_folder(place)}/memory/a.md": "The same words." for place in places})
    put(source, {f"{claude_folder(tops[2])}/1.jsonl": lines({"cwd": str(tops[2] / "src")})})
    paths = vault.import_notes(source).paths
    scopes = {Vault(vault.path, cwd=top).scope().project for top in tops}
    assert len(scopes) == 3 and len(list(vault.path.glob(".memtool/projects/*"))) == 3
    [general] = [path for path in paths if path.startswith("claude-code/")]
    assert set(paths) == {f"{scope}/a.md" for scope in scopes} | {general, "projects/gone-blog/a.md"}
    assert ["gone-blog" in line for line in notices.lines if "no repository" in line] == [True]
    assert not git("status", "--porcelain")
    vault.undo()
    assert not list(vault.path.glob(".memtool/projects/*"))
    [path] = vault.import_notes(source / claude_folder(tops[0]) / "memory").paths
    assert path == f"{Vault(vault.path, cwd=tops[0]).scope().project}/a.md"


def test_a_claude_code_memory_that_was_imported_without_its_project_is_not_added_again(bare, source):
    text = "# Notes\nUpdate README.md before a release.\n"
    put(source, {"copy/MEMORY.md": text, "projects/-src-shop/memory/MEMORY.md": text})
    assert (vault := bare()).import_notes(source / "copy", format="claude-code").added == 1
    assert vault.import_notes(source / "projects").unchanged == 1


def test_a_changed_patch_brings_back_nothing_that_was_deleted(bare, source, notes, edges):
    nodes = "nodes:\n" + "".join(f"- id: note:{id}\n  title: {id.upper()}\n" for id in "abc")
    links = "edges:\n- {from: 'note:a', to: 'note:c', type: related}\n"
    (vault := bare()).import_notes(put(source, {"p.yml": nodes + links}) / "p.yml")
    (vault.path / "memory-graph/b.md").unlink()
    vault.unlink("a", "c")
    nodes = nodes.replace("title: C\n", "title: C\n  summary: New words\n") + "- id: d\n  title: D\n"
    links += "- {from: d, to: b, type: related}\n- {from: d, to: 'note:a', type: related}\n"
    result = vault.import_notes(put(source, {"later.yml": nodes + links}) / "later.yml")
    assert (set(notes(vault)), edges(vault)) == ({"A", "C", "D"}, {("D", "related", "A")})
    assert (result.added, result.unchanged, [skip.line for skip in result.skips]) == (1, 2, [6, 13])


def test_a_patch_that_an_older_ledger_lists_brings_back_nothing_either(bare, source):
    line = {"source": "memory-graph:p.yml#memory-graph/a", "digest": "0", "path": "memory-graph/a.md"}
    put((vault := bare()).path, {".memtool/imports/memory-graph-0.jsonl": lines(line)})
    put(source, {"p.yml": "nodes:\n- id: a\n  title: A\n- id: b\n  title: B\n"})
    assert vault.import_notes(source / "p.yml").paths == ("memory-graph/b.md",)


def test_a_listed_record_keeps_its_type_and_privacy(bare, source, notes):
    records = [{"text": "A", "type": "Rule"}, {"text": "B", "type": "message", "private": True}]
    (vault := bare()).import_notes(put(source, {"m.json": pretty(records)}) / "m.json")
    found = [
        (each.note.type, each.note.lifecycle, each.note.private) for _, each in sorted(notes(vault).items())
    ]
    assert found == [("rule", "pending", False), ("fact", "active", True)]
