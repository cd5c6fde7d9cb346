import os
import random
import re

import pytest

from memtool import Vault
from memtool.errors import MemtoolError
from memtool.recall import usage
from memtool.recall.decay import Decay

OVEN = "The small oven runs hot, so lower the temperature for cakes."


@pytest.fixture
def note(note):
    """Upkeep acts on memories alone."""
    return lambda id, text, **keys: note(id, text, **{"memory": "true", **keys})


def confidence(vault, id):
    snapshot = vault.workspace.snapshot()
    return Decay(vault.workspace, snapshot).confidence(snapshot.get(id))


def ids(results):
    return [result.id for result in results]


def test_confidence_halves_after_the_grace_and_is_never_written(plain, note, clock, contents):
    note("fact", OVEN, confidence=0.8)
    note("own", "My own words")
    before = contents()
    clock.advance(7)
    assert confidence(plain, "fact") == 0.8
    clock.advance(180)
    assert (confidence(plain, "fact"), confidence(plain, "own")) == (0.4, None)
    assert plain.consolidate().archived == ()
    assert contents() == before


def test_a_recall_restores_confidence(plain, note):
    note("fact", OVEN, age=187, confidence=0.8)
    assert plain.recall("small oven")[0].confidence == 0.4
    assert confidence(plain, "fact") == 0.8


def test_three_edges_protect_anything_but_a_rule(plain, note):
    for name in "abc":
        note(name, f"{name} links to [[hub]]")
    note("hub", "The hub", age=367, confidence=0.4)
    note("rule", "See [[a]], [[b]] and [[c]]", age=367, confidence=0.4, type="rule")
    note("two", "Both [[a]] and [[b]], and [[a]] again", age=367, confidence=0.4)
    assert [confidence(plain, id) for id in ("hub", "rule", "two")] == [0.4, 0.1, 0.1]


def test_only_old_faded_unprotected_notes_are_archived(plain, note, folder):
    note("faded", "Ferries leave hourly", age=400, confidence=0.6)
    note("young", "Trams are yellow", age=170, confidence=0.1)
    note("strong", "Buses are late", age=200, confidence=0.9)
    note("protected", "Taxis cost more", age=400, confidence=0.1, protected="true")
    note("own", "Walking is free", age=4000)
    assert ids(plain.consolidate().archived) == ["faded"]
    assert "confidence: 0.6\nlifecycle: archived\n---\nFerries" in (folder / "faded.md").read_text()
    assert ids(plain.recall("ferries")) == []


def test_an_edit_that_only_git_saw_keeps_a_note(kept, note, git, clock):
    for name in ("untouched", "committed", "uncommitted"):
        note(name, f"About {name}", age=400, confidence=0.5)
    kept.commit_edits()
    note("committed", "Trams are yellow", age=400, confidence=0.5)
    kept.commit_edits()
    note("uncommitted", "Ferries leave hourly", age=400, confidence=0.5)
    assert ids(kept.consolidate().archived) == ["untouched"]


def test_a_merge_joins_tags_and_links_in_one_commit_that_undo_reverses(kept, note, git, contents):
    for name in ("manual", "cakes", "log"):
        note(name, f"{name}.")
    note("strong", OVEN, confidence=0.9, tags="[oven]", related='["[[manual]]"]')
    note("weak", f"{OVEN} See [[cakes]].", confidence=0.6, tags="[baking]", based_on='["[[log]]"]')
    kept.commit_edits()
    before, head = contents(), git("rev-parse", "HEAD")
    preview = kept.consolidate(dry_run=True)
    assert contents() == before
    done = kept.consolidate()
    assert [(m.kept, m.archived) for m in done.merged] == [
        ("strong", "weak")
    ] and done.merged == preview.merged
    after = {path: data.decode() for path, data in contents().items()}
    assert (
        'tags: [oven, baking]\nrelated: ["[[manual]]", "[[cakes]]"]\nbased_on: ["[[log]]"]'
        in after["strong.md"]
    )
    assert after["strong.md"].endswith(f"---\n{OVEN}\n")
    assert 'lifecycle: archived\nmerged_into: "[[strong]]"' in after["weak.md"]
    assert git("rev-parse", "HEAD~") == head
    assert kept.consolidate().commit is None
    kept.undo()
    assert contents() == before


def test_the_same_memory_saved_twice_is_merged(kept):
    first, second = kept.remember(OVEN), kept.remember(OVEN)
    assert [(merge.kept, merge.archived) for merge in kept.consolidate().merged] == [(first.id, second.id)]


@pytest.mark.parametrize("word", ["partially", "reportedly", "finally", "sponge"])
def test_a_word_that_may_change_the_claim_stops_a_merge(plain, note, word):
    note("a", "We have migrated billing to the new cluster", title="Billing", confidence=0.9)
    note("b", f"We have {word} migrated billing to the new cluster", title="Billing", confidence=0.8)
    done = plain.consolidate()
    assert done.merged == () and len(done.duplicates + done.contradictions) == 1


def test_an_undone_merge_stays_undone_in_every_clone_and_after_a_move(kept, note, git, clock, tmp_path):
    note("strong", OVEN, confidence=0.9)
    note("weak", OVEN, confidence=0.6)
    kept.commit_edits()
    assert kept.consolidate().merged
    kept.undo()
    assert kept.consolidate().merged == ()
    kept.move("weak", "renamed")
    note("third", OVEN, confidence=0.5)
    git("init", "--bare", tmp_path / "remote.git")
    kept.sync(str(tmp_path / "remote.git"))
    Vault.init(tmp_path / "desktop", source=str(tmp_path / "remote.git"))
    done = Vault(tmp_path / "desktop", clock=clock).consolidate()
    assert [(merge.kept, merge.archived) for merge in done.merged] == [("strong", "third")]


def test_outside_git_an_edit_of_the_file_keeps_a_note(plain, note, clock):
    file = note("edited", "Ferries leave hourly", age=400, confidence=0.6)
    os.utime(file, (clock().timestamp(), clock().timestamp()))
    assert plain.consolidate().archived == ()


def test_the_library_is_left_alone(plain, note, contents):
    for name, text in {"a": OVEN, "b": OVEN, "c": OVEN.replace("hot", "cold")}.items():
        note(name, text, age=900, confidence="high", memory="")
    note("d", OVEN, age=900, confidence="high", type="fact", memory="false")
    before, done = contents(), plain.consolidate()
    assert done.merged + done.archived + done.duplicates + done.contradictions == ()
    assert contents() == before and not plain.review("duplicate,contradiction")


def test_memories_of_different_subjects_are_no_pair(plain, note):
    note("anna", "Anna is allergic to peanuts and to shellfish")
    note("ben", "Ben is allergic to peanuts and to shellfish")
    done = plain.consolidate()
    assert done.merged + done.duplicates + done.contradictions == ()


def test_a_private_memory_is_not_merged_with_an_open_one(plain, note):
    note("open", OVEN, confidence=0.9)
    note("own", OVEN, confidence=0.6, private="true", tags="[secret-plan]")
    done = plain.consolidate()
    assert done.merged + done.duplicates == ()


def test_an_agent_is_not_told_how_hidden_text_differs(folder, note, clock):
    note("a", f"{OVEN} %%The code is 4411%%")
    note("b", f"{OVEN} %%The code is 7722%%")
    assert Vault(folder, clock=clock).consolidate().contradictions
    assert not Vault(folder, clock=clock, actor="agent:test").consolidate().contradictions


def test_words_that_only_the_weaker_has_are_kept(plain, note, folder):
    note("strong", OVEN, confidence=0.9)
    note("weak", OVEN.replace("cakes", "my cakes"), confidence=0.6)
    note("other", OVEN.replace("cakes", "your cakes"), confidence=0.5)
    assert [merge.archived for merge in plain.consolidate().merged] == ["weak"]
    assert (folder / "strong.md").read_text().endswith(f"{OVEN}\n\n{OVEN.replace('cakes', 'my cakes')}\n")
    assert plain.consolidate().merged == ()


@pytest.mark.parametrize(
    ("id", "keys"),
    [
        ("b", {"confidence": 0.5, "protected": "yes"}),
        ("b", {"confidence": 0.5, "oven": "left"}),
        ("b", {"confidence": 0.5, "expires": "2031-01-01"}),
    ],
)
def test_some_duplicates_are_only_reported(plain, note, contents, id, keys):
    note("a", OVEN, confidence=0.9, oven="right")
    note(id, OVEN, **keys)
    before, done = contents(), plain.consolidate()
    assert [{pair.first, pair.second} for pair in done.duplicates] == [{"a", "b"}]
    assert contents() == before


def test_other_scopes_rules_clashes_and_pending_notes_are_left_out(plain, note):
    note("a", OVEN, confidence=0.9)
    note("work/a", OVEN, confidence=0.9)
    note("a.clash-1a2b3c4d", OVEN, confidence=0.9)
    note("rule", OVEN, confidence=0.9, type="rule")
    note("waiting", OVEN, confidence=0.9, lifecycle="pending")
    done = plain.consolidate()
    assert done.merged + done.duplicates + done.contradictions == ()


def test_contradictions_are_reported_with_the_newer_first(plain, note, contents):
    note("old", "The staging server listens on port 8080", age=5, confidence=0.9)
    note("new", "The staging server listens on port 9090", confidence=0.6)
    before, (pair,) = contents(), plain.consolidate().contradictions
    assert (pair.first, pair.second, pair.difference) == ("new", "old", "9090 / 8080")
    assert contents() == before


@pytest.mark.skipif(os.name == "nt", reason="symlinks")
def test_a_note_is_not_merged_with_a_link_to_itself(plain, note, folder):
    file = note("b", OVEN, confidence=0.9)
    (folder / "a.md").symlink_to(file)
    assert plain.consolidate().merged == ()


def test_a_merge_keeps_encoding_and_line_endings(plain, write, note, folder):
    text = (
        f"---\r\nMemory: true\r\nConfidence: high\r\nCreated: 1 March 2030\r\ntags: a b\r\n---\r\n{OVEN}\r\n"
    )
    write("strong.md", text.encode("utf-16"))
    note("weak", OVEN, confidence=0.5, tags="[c]")
    assert len(plain.consolidate().merged) == 1
    assert (folder / "strong.md").read_bytes() == text.replace("a b", "[a, b, c]").encode("utf-16")


@pytest.mark.parametrize("seed", range(5))
def test_no_word_leaves_recall_and_a_second_run_changes_nothing(plain, note, contents, seed):
    chance = random.Random(seed)
    extras = ["always", "just", "not", "9", "gently", "partially"]
    for number in range(40):
        words = OVEN.rstrip(".").split()
        for extra in chance.sample(extras, chance.randrange(3)):
            words.insert(chance.choice((2, 7, 10)), extra)
        note(f"n{number}", " ".join(words), confidence=chance.choice((0.5, 0.7, 0.9)), tags=f"[t{number}]")
    before, done = contents(), plain.consolidate()
    after = contents()
    assert done.merged
    for merge in done.merged:
        gone, keeper = (after[f"{id}.md"].decode() for id in (merge.archived, merge.kept))
        assert set(gone.rpartition("---")[2].split()) <= set(keeper.split())
        assert re.search(rf"\bt{merge.archived[1:]}\b", keeper)
        for fact in (b" not ", b" 9 ", b" gently ", b" partially "):
            assert (fact in before[f"{merge.kept}.md"]) == (fact in before[f"{merge.archived}.md"])
    assert plain.consolidate().merged == () and contents() == after


def test_the_real_model_merges_a_restatement_and_not_an_opposite(
    folder, note, clock, real_models, monkeypatch
):
    monkeypatch.delenv("MEMTOOL_MODEL")
    monkeypatch.setenv("MEMTOOL_MODEL_CACHE", str(real_models))
    note("a", "Always run the tests before pushing to main.", confidence=0.9)
    note("b", "Run tests before you push to main.", confidence=0.6)
    note("c", "Never run the tests before pushing to main.", confidence=0.6)
    note("d", "Sourdough needs a warm kitchen.", confidence=0.6)
    vault = Vault(folder, clock=clock)
    if vault.workspace.snapshot(semantic=True).model is None:
        pytest.skip("the model cannot be fetched")
    done = vault.consolidate()
    assert [(merge.kept, merge.archived) for merge in done.merged] == [("a", "b")]
    assert [{pair.first, pair.second} for pair in done.contradictions] == [{"a", "c"}]


def test_the_real_model_finds_no_pair_in_the_starter_vault(folder, real_models, monkeypatch):
    monkeypatch.delenv("MEMTOOL_MODEL")
    monkeypatch.setenv("MEMTOOL_MODEL_CACHE", str(real_models))
    vault = Vault.init(folder, starter=True)
    for file in folder.rglob("*.md"):
        file.write_text(file.read_text("utf-8").replace("memory: false\n", ""), "utf-8")
    if vault.workspace.snapshot(semantic=True).model is None:
        pytest.skip("the model cannot be fetched")
    assert not vault.review("duplicate,contradiction")


def test_archive_and_protect_are_exactly_reversed(plain, note, contents):
    note("fact", OVEN)
    before = contents()
    assert plain.archive("fact", dry_run=True).ids == ("fact",) and contents() == before
    plain.archive("fact")
    assert ids(plain.recall("oven")) == [] and plain.archive("fact").unchanged == ("fact",)
    plain.unarchive("fact")
    plain.protect("fact")
    with pytest.raises(MemtoolError, match="protected"):
        plain.archive("fact")
    plain.unprotect("fact")
    assert contents() == before


def test_an_unknown_id_changes_nothing(cli, note, contents):
    note("fact", OVEN)
    before = contents()
    assert "no note 'missing'" in cli("archive", "fact", "missing", code=1).stderr
    assert contents() == before


def test_archiving_is_no_way_around_review(plain, note):
    note("guess", OVEN, lifecycle="pending")
    for action in (plain.archive, plain.unarchive):
        with pytest.raises(MemtoolError, match="review"):
            action("guess")


def test_what_is_unarchived_stays(plain, note):
    note("faded", "Ferries leave hourly", age=400, confidence=0.6)
    note("strong", OVEN, confidence=0.9)
    note("weak", OVEN, confidence=0.6)
    plain.consolidate()
    assert plain.unarchive("faded", "weak").ids == ("faded", "weak")
    done = plain.consolidate()
    assert done.archived + done.merged + done.duplicates == ()


def test_use_on_one_machine_keeps_a_note_on_another(kept, note, git, clock, tmp_path):
    note("used", OVEN, age=400, confidence=0.6)
    note("unused", "Ferries leave hourly", age=400, confidence=0.6)
    kept.commit_edits()
    kept.recall("small oven")
    assert git("status", "--porcelain") == ""
    git("init", "--bare", tmp_path / "remote.git")
    kept.sync(str(tmp_path / "remote.git"))
    Vault.init(tmp_path / "desktop", source=str(tmp_path / "remote.git"))
    assert ids(Vault(tmp_path / "desktop", clock=clock).consolidate().archived) == ["unused"]


def test_a_flush_that_is_lost_or_repeated_changes_no_count(plain, contents):
    ws = plain.workspace
    usage.record(ws, ["a", "b"])
    assert usage.flush(ws)  # and never written
    usage.record(ws, ["a"])
    usage.record(ws, ["a"], "hit")
    plain.consolidate()
    assert usage.flush(ws) == []
    assert {id: use.count for id, use in usage.totals(ws).items()} == {"a": 2, "b": 1}
    assert [data.count(b"\n") for data in contents().values()] == [3]


def test_usage_files_of_other_machines_are_added_despite_damage(plain, write):
    row = '{"id": "a", "count": 4, "last": "2030-03-02T01:00:00+01:00"}'
    write(
        ".memtool/usage/laptop.jsonl",
        f'\ufeff{row}\r\n<<<<<<<\r\n[1]\n{{"id": "b", "count": 1, "last": 3}}\n{{"id',
    )
    usage.record(plain.workspace, ["a"])
    ((id, use),) = usage.totals(plain.workspace).items()
    assert (id, use.count, use.last.isoformat()) == ("a", 5, "2030-03-02T00:00:00+00:00")


def test_the_log_of_recalls_stays_small(plain):
    ws, names = plain.workspace, [f"note-{number}" for number in range(20)]
    for _ in range(500):
        usage.record(ws, names)
        assert usage.totals(ws)["note-3"]
    assert usage.totals(ws)["note-3"].count == 500
    assert (ws.state / "usage.jsonl").stat().st_size < 140_000


def test_recall_works_though_its_count_cannot_be_saved(plain, note):
    note("fact", OVEN, age=100, confidence=0.9)
    (plain.workspace.state / "usage.jsonl").mkdir(parents=True)
    assert ids(plain.recall("oven")) == ["fact"]


def test_the_command_says_what_it_would_do(cli, note):
    note("strong", OVEN, confidence=0.9)
    note("weak", OVEN, confidence=0.6)
    assert "Would merge weak into strong" in cli("consolidate", "--dry-run").stdout
    assert cli("consolidate", "--json").data["merged"] == [
        {"kept": "strong", "archived": "weak", "similarity": 1}
    ]


def test_a_merge_takes_no_key_out_of_recall(plain, note):
    note("strong", OVEN, confidence=0.9)
    note("weak", OVEN, confidence=0.6, skill="baking")
    done = plain.consolidate()
    assert (done.merged, len(done.duplicates)) == ((), 1)
    assert ids(plain.recall("small oven", skill="baking")) == ["weak"]
