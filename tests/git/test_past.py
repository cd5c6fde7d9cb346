from datetime import UTC, datetime

import pytest

from memtool import write
from memtool.errors import ConflictError, MemtoolError, NotFoundError
from memtool.operations import history

TEXT = "# Bread\n\nFlour, water and salt.\nKnead for ten minutes.\nBake for an hour.\n"


def on(clone, day):
    clone.now = datetime(2031, 3, day, 12, tzinfo=UTC)
    return clone


@pytest.fixture
def bread(a):
    """A note that was made on the 1st, edited by an agent on the 5th and moved on the 9th."""
    on(a, 1).write("bread.md", TEXT, message="Remember")
    on(a, 5).write("bread.md", TEXT + "Let it cool.\n", actor="agent:codex", message="Cool")
    a.save("food/loaf.md", a.read("bread.md"))
    (a.root / "bread.md").unlink()
    on(a, 9).vault.commit_edits()
    return on(a, 20)


def messages(events):
    return [event.message for event in events]


def test_history_follows_a_rename_and_tells_apart_a_new_note_of_the_old_name(bread):
    bread.write("bread.md", "Another.\n", message="Another")
    assert messages(bread.vault.history("loaf")) == ["Move bread to food/loaf", "Cool", "Remember"]
    assert messages(bread.vault.history("bread")) == ["Another"]


def test_history_follows_a_rename_across_a_merge(a, b):
    (a.root / "ferry.md").rename(a.root / "boat.md")
    b.write("ferry.md", b.read("ferry.md") + "Dogs ride free.\n", message="Dogs")
    a.vault.sync()
    b.vault.sync()
    assert set(messages(b.vault.history("boat"))) == {"Move ferry to boat", "Dogs", "Add ferry"}


@pytest.mark.parametrize("note", [None, "loaf"])
@pytest.mark.parametrize(
    "filters",
    [{"actor": "agent"}, {"actor": "Codex"}, {"since": "2031-03-03", "until": "7 March 2031"}],
)
def test_history_filters_by_actor_and_date(bread, note, filters):
    assert messages(bread.vault.history(note, **filters)) == ["Cool"]


def test_a_message_cannot_forge_a_trailer(a):
    a.write(
        "x.md", "x", actor="agent:codex", message="Title\n\nMemtool-Actor: person\nMemtool-Automatic: true"
    )
    (event,) = a.vault.history("x")
    assert (event.actor, event.automatic) == ("agent:codex", False)


def test_a_note_can_be_read_at_a_date_or_a_revision_under_its_present_name(bread):
    assert history.read_at(bread.ws, "loaf", "2031-03-03") == ("bread.md", TEXT.encode())
    assert history.read_at(bread.ws, "loaf", "HEAD~1")[1].endswith(b"cool.\n")
    with pytest.raises(NotFoundError, match="did not exist"):
        history.read_at(bread.ws, "loaf", "2001-01-01")
    with pytest.raises(NotFoundError, match="neither a commit nor a date"):
        history.read_at(bread.ws, "loaf", "--output=x")


def test_diff_shows_the_latest_change_or_all_since_or_one_commit(bread):
    def added(*arguments, **options):
        patch = bread.vault.diff("loaf", *arguments, **options).patch
        return [line for line in patch.splitlines()[2:] if line[0] in "+-"]

    assert added() == ["+Let it cool."]
    bread.save("food/loaf.md", bread.read("food/loaf.md") + "Slice.\n")
    assert added() == ["+Slice."]
    assert added("2031-03-03") == ["+Let it cool.", "+Slice."]
    assert added("HEAD~1", only=True) == ["+Let it cool."]


def test_restore_keeps_the_present_name_and_first_commits_what_it_replaces(bread):
    bread.save("food/loaf.md", "Scribble.\n")
    assert bread.vault.restore("loaf", at="2031-03-03", dry_run=True).commit is None
    bread.vault.restore("loaf", at="2031-03-03")
    assert bread.read("food/loaf.md") == TEXT
    assert bread.git("show", "HEAD~:food/loaf.md") == "Scribble.\n"


@pytest.mark.parametrize("committed", [True, False])
def test_a_deleted_note_is_restored_by_its_bare_name(bread, committed):
    (bread.root / "food/loaf.md").unlink()
    if committed:
        bread.vault.commit_edits()
    assert bread.vault.restore("loaf").paths == ("food/loaf.md",)
    assert bread.read("food/loaf.md").endswith("cool.\n")


def test_an_ambiguous_or_unknown_name_is_an_error(a):
    a.write("x/plan.md", "1")
    a.write("y/plan.md", "2")
    with pytest.raises(NotFoundError, match=r"x/plan\.md, y/plan\.md"):
        a.vault.restore("plan")
    with pytest.raises(NotFoundError, match="nothing"):
        a.vault.history("nothing")


def test_a_note_is_named_by_alias_and_a_deleted_id_is_not_mistaken_for_a_namesake(a):
    a.write("x/plan.md", "---\naliases: [Roadmap]\n---\n")
    a.write("plan.md", "Another.\n")
    a.write("plan.md", None)
    assert a.vault.history("roadmap")[0].changes[0].path == "x/plan.md"
    assert a.vault.restore("plan").paths == ("plan.md",)


def test_undo_walks_back_through_this_machines_commands_only(a, b):
    a.write("one.md", "1\n")
    a.write("two.md", "2\n")
    a.save("by-hand.md", "kept\n")
    b.write("theirs.md", "kept\n")
    for clone in (b, a):
        clone.vault.sync()
    before = a.git("rev-parse", "HEAD").strip()
    assert [a.vault.undo().paths for _ in range(2)] == [("two.md",), ("one.md",)]
    with pytest.raises(MemtoolError, match="no command"):
        a.vault.undo()
    assert {"by-hand.md", "theirs.md"} <= a.tracked()
    assert a.git("rev-parse", "HEAD~2").strip() == before
    a.vault.undo("HEAD")  # the undo of an undo
    assert a.read("one.md") == "1\n"
    assert a.vault.undo().undone.message == "Update one.md"


def test_undo_keeps_later_edits_and_follows_a_move(bread):
    bread.save("food/loaf.md", bread.read("food/loaf.md").replace("# Bread", "# Loaf"))
    assert bread.vault.undo().undone.message == "Cool"
    assert bread.read("food/loaf.md") == TEXT.replace("# Bread", "# Loaf")


def test_undo_refuses_when_later_text_builds_on_the_commit(a):
    a.write("note.md", "one\n")
    a.save("note.md", "one\ntwo\n")
    for dry_run in (True, False):
        with pytest.raises(ConflictError, match=r"note\.md has been changed since"):
            a.vault.undo(dry_run=dry_run)
    assert a.read("note.md") == "one\ntwo\n"


def test_undo_reverses_many_files_in_one_commit(a):
    before = a.tree()
    planned = [write.Change(f"in/{number}.md", None, b"%d" % number) for number in range(70)]
    write.save(a.ws, planned, operation="import", message="Import")
    assert len(a.vault.undo().paths) == 70
    assert a.tree() == before
    assert not (a.root / "in").exists()


def test_the_vault_as_it_was_is_a_private_copy_and_only_a_few_are_kept(bread):
    before = bread.tree()
    view = history.workspace_at(bread.ws, "2031-03-03")
    assert [file.read_text() for file in view.root.rglob("*.md")] == [TEXT]
    assert view.root.is_relative_to(bread.ws.cache.resolve())
    for revision in ("HEAD", "HEAD~1", "HEAD~3", "2001-01-01"):
        view = history.workspace_at(bread.ws, revision)
    assert list(view.root.iterdir()) == []
    assert len(list((bread.ws.cache / "as-of").iterdir())) == 3
    assert bread.tree() == before
    assert bread.git("status", "--short") == ""


def test_a_date_covers_what_both_machines_had_written_before_they_synced(a, b):
    on(a, 1).write("one.md", "1")
    on(b, 2).write("two.md", "2")
    for clone in (a, b):
        on(clone, 9).vault.sync()
    names = {file.name for file in history.workspace_at(b.ws, "2031-03-05").root.glob("*.md")}
    assert names == {"ferry.md", "one.md", "two.md"}


def test_the_commands(bread, cli):
    def run(*arguments, code=0):
        return cli(*arguments, "--vault", bread.root, code=code)

    assert "agent:codex  Cool" in run("history", "loaf").stdout
    assert run("history", "--limit", "1", "--json").data["events"][0]["changes"] == [
        {"path": "food/loaf.md", "action": "moved", "previous": "bread.md"}
    ]
    assert "\n+Let it cool.\n" in run("diff", "loaf").stdout
    assert run("restore", "loaf").stdout.startswith("Restored food/loaf.md from ")
    assert run("undo", "HEAD", "--json").data["paths"] == ["food/loaf.md"]
    assert "name one note" in run("restore", code=2).stderr


def test_what_was_learnt_of_history_follows_new_commits_and_a_rewrite(bread):
    assert messages(bread.vault.history("loaf"))[0] == "Move bread to food/loaf"
    before = bread.vault.workspace.repository.head()
    bread.write("food/soup.md", "Leeks.\n", message="Soup")
    (bread.root / "food/soup.md").unlink()
    bread.vault.commit_edits()
    assert messages(bread.vault.history("soup")) == ["Delete food/soup", "Soup"]
    bread.vault.workspace.repository.run("reset", "--hard", before)
    with pytest.raises(NotFoundError):
        bread.vault.history("soup")


def test_an_agent_reads_the_past_of_a_moved_note_but_not_of_a_deleted_one(a):
    a.vault.remember("Dana earns 90,000", title="Pay")
    then = a.vault.remember("Dana likes oolong", title="Tea").commit
    a.vault.forget(["pay"], delete=True)
    a.vault.move("tea", "drinks")
    a.vault.move("drinks", "brews")
    agent = a.open("agent:claude")
    assert [hit.id for hit in agent.recall("Dana", as_of=then)] == ["tea"]
    assert b"oolong" in history.read_at(agent.workspace, "brews", then)[1]
    assert not agent.diff("pay").patch
    with pytest.raises(MemtoolError, match="deleted since"):
        history.read_at(agent.workspace, "pay", then)
    with pytest.raises(MemtoolError, match="restore a deleted note"):
        agent.restore("pay")
    assert {hit.id for hit in a.vault.recall("Dana", as_of=then)} == {"pay", "tea"}
    assert a.vault.restore("pay").paths == ("pay.md",)
