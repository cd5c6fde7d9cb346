import os
from pathlib import Path

from memtool import locations


def test_status_counts_what_is_there(vault, write, cli):
    write("a.md", "---\ntype: fact\ntags: [Clay]\n---\n[[b]] #clay")
    write("pots/b.md", "---\ntype: fact\nlifecycle: archived\n---\n#clay")
    write("pots/c.md", "---\nlifecycle: pending\n---\nGuess")
    write("broken.md", "---\ntitle: a: b\n---\n")
    vault.jot("Lit the kiln", global_=True)
    status = cli("status", "--json").data
    assert (status["notes"], status["index"]["problems"], status["review"]["pending"]) == (5, 1, 1)
    assert status["statistics"] == {
        "entries": 1,
        "links": 1,
        "unlinked": 3,
        "types": {"": 2, "fact": 2, "journal": 1},
        "lifecycles": {"active": 3, "archived": 1, "pending": 1},
        "scopes": {"": 2, "pots": 2, "journal": 1},
        "tags": {"clay": 2},
    }
    assert not status["watcher"]["running"] and not status["backup"]["backed_up"]
    text = cli("status").stdout
    assert all(part in text for part in ("5 (1 archived, 1 pending)", "Not backed up", "1 memory", "keyword"))


def test_status_and_doctor_name_a_missing_model_and_do_not_fetch_it(cli):
    env = {"MEMTOOL_MODEL": "some/model", "HF_HUB_OFFLINE": "1"}
    assert cli("status", "--json", env=env).data["model"]["ready"] is False
    assert [problem["kind"] for problem in cli("doctor", "--json", env=env).data["problems"]] == ["model"]
    assert not os.path.exists(locations.models_home()) or not list(Path(locations.models_home()).iterdir())


def test_index_reports_its_pass_and_rebuild_starts_again(cli, write):
    write("a.md", "ferry")
    note = write("b.md", "bus")
    assert "2 notes in 2 passages, by keyword only: 2 added" in cli("index").stdout
    assert "no changes" in cli("index").stdout
    note.unlink()
    assert cli("index", "--json").data["removed"] == 1
    assert cli("index", "--rebuild", "--json").data["added"] == 1
