"""A team's notes in the browser."""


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
