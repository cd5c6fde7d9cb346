import json
import random
from contextlib import suppress

import pytest
import yaml

from memtool import MemtoolError, Vault

PATCH = """\
summary: Why installs are cached
nodes:
  - id: note:reuse-node-modules
    type: Note
    title: Reuse node_modules
    summary: Cache it by lock file, café.
    tags: [ci, npm]
  - id: basis:slow-installs
    summary: Installs took six minutes.
edges:
  - from: note:reuse-node-modules
    to: basis:slow-installs
    type: BASED_ON
  - {source: reuse-node-modules, target: "concept:ci", type: describes}
"""


@pytest.fixture
def plain(folder, write):
    write("ci.md", "---\ntype: concept\n---\nBuilds.\n")
    return Vault(folder)


def contents(vault):
    return {file: file.read_bytes() for file in vault.path.rglob("*.md")}


def test_a_patch_is_one_commit_and_a_second_time_changes_nothing(vault, git):
    vault.remember("Builds.", title="CI", type="concept")
    result = vault.apply(PATCH)
    assert git("show", "--name-only", "--format=", result.commit).split() == [
        "reuse-node-modules.md",
        "slow-installs.md",
    ]
    note = vault.show("note:reuse-node-modules")
    assert (note.title, note.type, note.tags) == ("Reuse node_modules", "note", ("ci", "npm"))
    assert [(link.id, link.key) for link in note.links] == [
        ("slow-installs", "based_on"),
        ("ci", "describes"),
    ]
    vault.move("slow-installs", "evidence/timings")
    again = vault.apply(PATCH)
    assert (again.changed, again.commit, again.edges) == (False, None, ())
    assert [note.action for note in again.notes] == ["keep", "keep"]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + PATCH.replace("\n", "\r\n"),
        f"```yaml\n{PATCH}```\n",
        f"---\n{PATCH}---\n",
        json.dumps(yaml.safe_load(PATCH), indent=2),
        PATCH.replace("nodes:", "Nodes:").replace("BASED_ON", "based-on").replace("[ci, npm]", "ci, npm"),
    ],
)
def test_other_spellings_give_the_same_plan(plain, text):
    assert plain.apply(text, dry_run=True) == plain.apply(PATCH, dry_run=True)


def test_an_existing_note_only_gains(plain, write):
    write("ci.md", "---\ntype: concept\ntags: old words # mine\n---\nBuilds. #inline\n")
    patch = "nodes: [{id: 'concept:ci', summary: Runs on push., tags: [new, OLD], confidence: high}]"
    assert plain.apply(patch).notes[0].action == "update"
    head = "---\ntype: concept\ntags: [old, words, new] # mine\nconfidence: 0.9\n---\n"
    assert plain.show("ci").content == head + "Builds. #inline\n\nRuns on push.\n"
    assert not plain.apply(patch).changed


def test_ids_that_share_a_file_name_stay_apart(plain):
    ids = ["note:cache", "concept:cache", "C++", "C#", "x/y/z", "asset:src/main.py", "数据", "note:ci"]
    patch = json.dumps({"nodes": [{"id": id_, "summary": f"About {id_}"} for id_ in ids]})
    made = [note.id for note in plain.apply(patch).notes]
    assert made == ["cache", "cache-2", "c", "c-2", "x/y/z", "src-main-py", "数据", "ci-2"]
    again = plain.apply(patch)
    assert ([note.id for note in again.notes], again.changed) == (made, False)


@pytest.mark.parametrize("node", ["title: {}", "summary: {}"])
def test_the_same_id_in_another_project_is_another_note(plain, node):
    for scope in ("shop", "blog"):
        patch = f"nodes: [{{id: 'note:setup', {node.format(scope)}}}]"
        assert plain.apply(patch, scope=scope).notes[0].id == f"{scope}/setup"


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", "empty"),
        ("summary: x", "no nodes"),
        ("- a", "key: value"),
        ("nodes:\n  - id: a\n    title: b: c", "p.yaml:3: not valid YAML"),
        ("nodes:\n\t- id: a", "not tabs"),
        (PATCH.replace("Note", "Note."), "not a type"),
        ("nodes: &a [*a]", "aliases"),
        ("nodes: " + "[" * 5000, "nesting"),
        ("nodes: {id: a}", "must be a list"),
        ("node: []", "did you mean nodes"),
        (PATCH + "nodes: []", "p.yaml:15: nodes is given twice"),
        (PATCH + "---\nsummary: more", "second document"),
        (PATCH.replace("basis:slow-installs\n    s", "note:reuse-node-modules\n    s"), "line 3 too"),
        (PATCH.replace("BASED_ON", "LIKES"), "p.yaml:11: there is no edge type"),
        (PATCH.replace("BASED_ON", "CAUSES"), "p.yaml:11: .*causes goes from"),
        (PATCH.replace("concept:ci", "concept:cd"), "p.yaml:14: there is no note"),
        (PATCH.replace("concept:ci", "asset:ci"), "of type concept"),
        (PATCH.replace("tags: [ci, npm]", "confidence: 7"), "p.yaml:3: .*0 to 1"),
        ("nodes: [{title: x}]", "needs an id"),
        ("nodes: [{id: x}]", "title or a summary"),
        ("nodes: [{id: ci, type: rule, title: x}]", "of type concept"),
        ("nodes: [{id: ../x, title: x}]", "outside"),
        ("edges: [{from: ci, type: related}]", "needs from, to and type"),
    ],
)
def test_a_faulty_patch_names_its_line_and_writes_nothing(plain, text, said):
    before = contents(plain)
    with pytest.raises(MemtoolError, match=said):
        plain.apply(text, name="p.yaml")
    assert contents(plain) == before


def test_a_damaged_patch_is_applied_or_refused_but_never_crashes(plain):
    chance, accepted = random.Random(3), 0
    for _ in range(300):
        at = chance.randrange(len(PATCH))
        text = PATCH[:at] + chance.choice(["", *"[]{}:-?!&#'\"\n\0\t", "[a]", "\n- "]) + PATCH[at + 3 :]
        with suppress(MemtoolError):
            accepted += plain.apply(text, dry_run=True).changed
    assert 0 < accepted < 300


def test_the_command_previews_and_needs_consent(plain, cli, tmp_path):
    (patch := tmp_path / "p.yaml").write_bytes(PATCH.encode("utf-16"))
    before = contents(plain)
    assert "--yes" in cli("apply", patch, code=2).stderr
    preview = cli("apply", "-", "--dry-run", input=PATCH).stdout
    assert "| Cache it by lock file, café." in preview and "--based_on--> slow-installs" in preview
    assert contents(plain) == before
    assert cli("apply", patch, "--yes", "--json").data["changed"]
    assert "already" in cli("apply", patch).stdout


def test_a_scope_and_global_are_not_taken_together(cli):
    assert "not allowed with" in cli("apply", "-", "--global", "--scope", "x", code=2).stderr


def test_an_agent_does_not_repeat_a_note_that_awaits_review(vault, folder):
    patch = """
nodes:
  - {id: guess, type: concept, summary: The cache may be stale, confidence: 0.2}
  - {id: cache, type: concept, summary: The cache is in Redis}
edges:
  - {from: guess, to: cache, type: related}
"""
    agent = Vault(folder, actor="agent:test")
    assert [note.lifecycle for note in agent.apply(text=patch).notes] == ["pending", "active"]
    assert not agent.apply(text=patch).changed
    assert "memory: true\n" in (folder / "cache.md").read_text()
