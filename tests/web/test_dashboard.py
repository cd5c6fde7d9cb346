"""`memtool dashboard`: one file that needs nothing else."""

from datetime import datetime
from pathlib import Path

from memtool.web.dashboard import dashboard


def test_it_opens_offline_asks_for_nothing_and_keeps_hostile_text_as_text(
    hostile, cli, tmp_path, tab, expect
):
    markup, _ = hostile
    file = tmp_path / "board.html"
    cli("dashboard", "--output", file)
    tab.goto(file.as_uri())
    expect(tab.locator(".tiles strong").first).to_have_text("2")
    expect(tab.locator(".panels")).to_contain_text(markup)
    tab.get_by_role("link", name="Graph").click()
    tab.get_by_label("Find in the graph").fill("onerror")
    tab.locator(".details .item").click()
    expect(tab.locator(".details h2")).to_have_text(markup)
    tab.get_by_role("link", name="Scopes and terms").click()
    expect(tab.locator(".legend")).to_contain_text("project")
    assert tab.evaluate("window.breached") is None
    assert [url for url in tab.requests if not url.startswith("data:")] == [file.as_uri()]


def test_it_changes_nothing_in_the_vault_and_holds_no_notes_text(vault, cli, write, git, folder):
    write("a.md", "# A title\n\nThe body is private.\n")
    before = git("rev-parse", "HEAD"), git("status", "--porcelain", "--ignored")
    written = cli("dashboard", "--json", cwd=folder).data
    text = Path(written["path"]).read_text("utf-8")
    assert ("A title" in text, "The body is private" in text) == (True, False)
    assert (git("rev-parse", "HEAD"), git("status", "--porcelain", "--ignored")) == before


def test_it_holds_nothing_of_a_private_note(vault, write):
    write("salaries/dana.md", "---\nprivate: true\ntags: [bonus]\n---\n# Raise for Dana\n")
    write("clinic/visit.md", "# Biopsy\n")
    write("lunch.md", "# Lunch\n\nWith [[dana]] after the [[visit]].\n")
    vault.config("private", "clinic/")
    text = dashboard(vault, datetime.now().astimezone()).lower()
    assert "lunch" in text
    assert [word for word in ("salaries", "dana", "bonus", "clinic", "biopsy") if word in text] == []


def test_it_does_not_overwrite_a_note(cli, write):
    file = write("a.md", "Mine.\n")
    assert ".html" in cli("dashboard", "--output", file, code=2).stderr
    assert file.read_text() == "Mine.\n"
