"""A team's notes in the browser."""

from memtool import Vault
from tests.web.gestures import done, press


def test_a_teams_notes_are_read_changed_and_approved(vault, home, git, api, visit, expect):
    (home / "acme.git").mkdir()
    clone = vault.team_join(str(home / "acme.git")).folder
    (clone / "ferry.md").write_text("Ferries run hourly. ![[map.svg]] See [[tram]].\n")
    (clone / "tram.md").write_text("---\ntype: rule\n---\nAlways take the tram.\n")
    (clone / "map.svg").write_text('<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"/>')
    git("add", "-A", cwd=clone)
    git("commit", "-m", "Add notes", cwd=clone)
    tab = visit("#/memories")
    row = tab.locator('a.hit[data-id="@acme/ferry"]')
    expect(row).to_contain_text("@acme · Test")
    row.click()
    expect(tab.get_by_text("team acme, changed by Test")).to_be_visible()
    assert api.request("GET", "/api/image?name=@acme/map.svg&note=@acme/ferry.md").status == 200
    note = api.get("note", id="@acme/ferry")
    assert "@acme/map.svg" in str(note["tree"]) and [link["id"] for link in note["links"]] == ["@acme/tram"]
    done = api.post("note/update", id="./@acme/ferry", content="Daily.\n", expected=note["version"])
    assert (clone / "ferry.md").read_text() == "Daily.\n" and api.get("history", id="@acme/ferry")["items"]
    api.post("undo", commit=done["commit"])
    assert "hourly" in (clone / "ferry.md").read_text()
    for path in ("graph", "overview", "rules"):
        api.get(path)
    expect(visit("#/review").get_by_text("Always take the tram.").first).to_be_visible()
    api.post("review/accept", id=api.get("review")["items"][0]["id"])
    assert [rule.id for rule in vault.approved_rules()] == ["@acme/tram"]


def test_what_crosses_to_or_from_a_team_says_so_and_is_decided_one_by_one(vault, home, visit, expect):
    (home / "acme.git").mkdir()
    clone = vault.team_join(str(home / "acme.git")).folder
    (clone / "tram.md").write_text("---\ntype: rule\n---\nAlways take the tram.\n")
    agent = Vault(vault.path, actor="agent:test")
    agent.share(vault.remember("Ferries run hourly.", title="ferry").id)
    guess = agent.remember("Boats may float.", confidence=0.3).id
    tab = visit("#/review")
    expect(tab.get_by_text("An agent proposes sharing ferry with the team acme")).to_be_visible()
    press(tab, "Select all")
    press(tab, "Accept selected")
    done(tab, expect, "Accepted 1 item")
    assert vault.show(guess).lifecycle == "active"
    assert sorted(item.note for item in vault.review()) == ["@acme/tram", "ferry"]
    expect(visit("#/rules").locator("article button")).to_have_text(["Approve", "Reject"])


def test_a_sync_reports_what_a_team_was_not_sent(vault, home, api):
    (home / "acme.git").mkdir()
    (vault.team_join(str(home / "acme.git")).folder / "aws.md").write_text(f"Key AKIA{'Q7' * 4}ZX3MB5TW\n")
    assert [held["path"] for held in api.post("sync")["held"]] == ["@acme/aws.md"]
