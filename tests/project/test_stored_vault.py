"""A vault that version 0.1.0 wrote opens whole. The fixture is never edited, nor what is expected of it."""

import json
import shutil
from datetime import UTC, datetime
from pathlib import Path

import pytest

from memtool import Vault
from memtool.recall import usage

FIXTURE = Path(__file__).parents[1] / "fixtures" / "vault-format-1"
WRITTEN = datetime(2026, 12, 25, 12, tzinfo=UTC)  # so that nothing has faded
SHOP = "projects/shop"
DEPLOY = f"{SHOP}/deploy-from-the-release-branch"
CORRECTION = f"{SHOP}/corrections/no-thats-wrong-use-pnpm-not-npm-213d"
JOTTED = f"{SHOP}/journal/2026-12-25#07-51-stale-wheel-cache"
CAPTURED = f"{SHOP}/journal/2026-12-25#07-51-why-is-the-checkout-page-slow"
NOTES = {
    "mem0/prefers-green-tea-in-the-afternoon": ("fact", "active"),
    "never-force-push-a-shared-branch": ("rule", "pending"),
    "recipes/oleo-means-margarine": ("fact", "active"),
    f"{SHOP}/deploy-from-main": ("decision", "superseded"),
    f"{SHOP}/failed-release-log": ("basis", "active"),
    f"{SHOP}/journal/2026-12-25": ("journal", "active"),
    f"{SHOP}/old-cluster": ("note", "archived"),
    f"{SHOP}/rollback-steps": ("note", "active"),
    f"{SHOP}/rules/use-pnpm-not-npm": ("rule", "active"),
    CORRECTION: ("correction", "archived"),
    DEPLOY: ("decision", "active"),
}


def contents(folder):
    return {file.relative_to(folder): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


@pytest.fixture
def stored(folder, notices):
    shutil.copytree(FIXTURE, folder, dirs_exist_ok=True)
    return Vault(folder, reporter=notices, clock=lambda: WRITTEN)


def test_every_note_opens_without_complaint_or_change(stored, folder, notices):
    assert {path.with_suffix("").as_posix() for path in contents(FIXTURE) if path.suffix == ".md"} == set(
        NOTES
    )
    assert {id: (stored.show(id).type, stored.show(id).lifecycle) for id in NOTES} == NOTES
    assert [str(problem) for problem in stored.doctor() if problem.path.endswith((".md", ".toml"))] == []
    assert stored.config("ignore")[0].value == ("drafts/",)
    assert notices.lines == []
    assert contents(folder) == contents(FIXTURE)


def test_keys_and_links_keep_their_meaning(stored):
    (hit,) = stored.recall("release", tags=["deploy", "ci"], count_use=False)
    assert (hit.id, hit.confidence) == (DEPLOY, pytest.approx(0.9, abs=0.01))
    assert stored.show("oleo").id == "recipes/oleo-means-margarine"
    assert [hit.id for hit in stored.list(where={"owner": "platform"})] == [f"{SHOP}/rollback-steps"]
    assert stored.protect("rollback-steps", dry_run=True).unchanged
    assert {(edge.key, edge.target) for edge in stored.neighbors(DEPLOY).edges if edge.source == DEPLOY} == {
        ("based_on", f"{SHOP}/failed-release-log"),
        ("supersedes", f"{SHOP}/deploy-from-main"),
        ("", f"{SHOP}/rollback-steps"),
    }
    (old,) = [hit for hit in stored.list(include="superseded") if hit.lifecycle == "superseded"]
    assert old.superseded_by == DEPLOY


def test_journal_entries_keep_their_ids_and_fields(stored):
    assert [hit.id for hit in stored.recall("lock file", skill="pip", tags="python")] == [JOTTED]
    assert stored.recall("basket")[0].id == CAPTURED
    assert not stored.recall("basket", reviewed_only=True)


def test_an_approval_still_holds_and_what_waited_still_waits(stored):
    assert {rule.text: (rule.status, rule.sources) for rule in stored.rules()} == {
        "Use pnpm, not npm.": ("approved", (CORRECTION,)),
        "Never force-push a shared branch.": ("proposed", ()),
    }
    assert [(item.id, item.status) for item in stored.corrections("all")] == [(CORRECTION, "promoted")]
    assert sorted(item.kind for item in stored.review()) == ["captured", "rule"]


def test_a_clone_of_the_project_under_another_name_finds_its_notes(stored, git, tmp_path):
    clone = tmp_path / "storefront"
    git("init", clone)
    git("remote", "add", "origin", "git@example.com:team/shop.git", cwd=clone)
    assert Vault(stored.path, cwd=clone).scope().project == SHOP


def test_another_machines_recall_counts_are_read(stored):
    assert usage.totals(stored.workspace)["recipes/oleo-means-margarine"].count == 2


def test_what_was_imported_is_known_even_after_its_note_is_deleted(stored, tmp_path):
    record = {
        "id": "m1",
        "memory": "Prefers green tea in the afternoon",
        "created_at": "2026-03-01T10:00:00Z",
    }
    (tmp_path / "mem0.json").write_text(json.dumps({"results": [record]}))
    (stored.path / "mem0" / "prefers-green-tea-in-the-afternoon.md").unlink()
    assert stored.import_notes(tmp_path / "mem0.json", dry_run=True).added == 0
