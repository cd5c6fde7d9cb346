"""Changing one's mind, and the pairs that review keeps quiet about."""

import shlex

import pytest

from memtool import Vault
from memtool.operations import pair_search

OLD, NEW = "Staging listens on port 8080", "The staging server now listens on port 9090"


@pytest.fixture
def changed(kept, clock):
    old = kept.remember(OLD)
    clock.advance(1)
    return old, kept.remember(NEW)


def test_the_newer_comes_first_and_both_are_marked_everywhere(kept, changed):
    old, new = changed
    assert [(other.id, other.difference) for other in new.similar] == [(old.id, "8080 / 9090")]
    hits = kept.recall(OLD)
    assert [(hit.id, hit.marks[0].other) for hit in hits] == [(new.id, old.id), (old.id, new.id)]
    assert [hit.id for hit in kept.recall(OLD, limit=1)] == [new.id]
    for told in (kept.context(), kept.reminders("is staging on port 8080?")):
        assert told.ids == (new.id, old.id)
        assert f"disagrees with the older {old.id}" in told.text and f"the newer {new.id}" in told.text


@pytest.mark.parametrize("settle", ["review_accept", "review_reject"])
def test_a_decision_in_review_removes_the_marks(kept, changed, settle):
    (item,) = kept.review("contradiction")
    getattr(kept, settle)(item.id)
    assert not any(hit.marks for hit in kept.recall("staging port"))
    assert not kept.review("contradiction")


def test_remember_prints_a_command_that_settles_it(cli, vault):
    cli("remember", "We use pnpm")
    command = cli("remember", "We use bun").stderr.partition("memtool link ")[2].splitlines()[0]
    assert len(vault.review("contradiction")) == 1
    cli("link", *shlex.split(command))
    assert [hit.title for hit in vault.recall("pnpm bun")] == ["We use bun"]


def test_another_project_the_library_and_private_notes_dispute_nothing(kept, folder, write):
    kept.remember(OLD, scope="projects/shop")
    write("handbook.md", OLD)
    kept.remember(OLD, fields={"private": True})
    agent = Vault(folder, actor="agent:test")
    assert not any(other.difference for other in agent.remember(NEW).similar)
    assert not any(hit.marks for hit in agent.recall("staging port"))


def test_templates_lists_and_empty_notes_are_no_pairs(plain, note):
    for day in range(1, 4):
        text = f"## Mood\nFine\n\n## Water\n{day} glasses\n\n## Exercise\nWalked the dog in the park"
        note(f"days/{day}", text, memory="true", title=f"2030-01-0{day}")
    for film, year in (("Alien", 1979), ("Brazil", 1985)):
        text = f"Year: {year}\nGenre: science fiction\nWatched at: the old cinema in town"
        note(f"films/{film}", text, memory="true", title=f"{film} (film)")
    for number in range(12):
        note(f"racks/{number}", f"The spare key for rack {number} hangs in the office", memory="true")
    for name in "ab":
        note(f"empty/{name}", "", memory="true")
    assert plain.review("duplicate,contradiction") == []
    assert not any(hit.marks for hit in plain.recall("spare key rack, water, science fiction", limit=20))


def test_only_what_changed_is_judged_again(plain, note, folder, monkeypatch):
    for name, text in {"a": OLD, "b": NEW, "c": "Ferries leave at 9", "d": "Trams are yellow"}.items():
        note(name, text, memory="true")
    assert len(first := plain.review("contradiction")) == 1
    judged, judge = [], pair_search._judged
    monkeypatch.setattr(pair_search, "_judged", lambda *given: judged.append(given[2:4]) or judge(*given))
    assert Vault(folder).review("contradiction") == first and not judged
    note("d", "Ferries leave at 10", memory="true")
    assert len(plain.review("contradiction")) == 2
    assert [{each.id for each in pair} for pair in judged] == [{"c", "d"}]
    for file in plain.workspace.cache.glob("pairs-*"):
        file.write_bytes(file.read_bytes()[:40])
    (folder / "a.md").unlink()
    assert len(plain.review("contradiction")) == 1
