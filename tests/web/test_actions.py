"""An action in the page does what was meant, once, says so truly, and drops nothing that was typed."""

from memtool import Vault
from tests.web.gestures import done, press

PENDING = "---\ntype: fact\nlifecycle: pending\n---\n"


def test_a_double_click_decides_one_card(vault, visit, expect, write):
    for name in ("apples", "boats"):
        write(f"{name}.md", f"{PENDING}About {name}.\n")
    page = visit("#/review")
    box = page.get_by_role("button", name="Accept", exact=True).first.bounding_box()
    page.clock.install()
    page.clock.pause_at("2100-01-01")  # so that the second click is in time on a slow machine too
    page.mouse.click(box["x"] + 9, box["y"] + 9)
    expect(page.locator("article.card:visible")).to_have_count(1)
    page.clock.run_for(250)
    page.mouse.click(box["x"] + 9, box["y"] + 9)
    page.clock.resume()
    press(page, "Reject")
    done(page, expect, "Rejected")
    assert sorted(vault.show(name).lifecycle for name in ("apples", "boats")) == ["active", "rejected"]


def test_a_moved_note_is_not_mistaken_for_its_namesake(vault, visit, expect, write, folder):
    file, namesake = write("Plan.md", "This year.\n"), write("Archive/Plan.md", "Last year.\n")
    page = visit("#/memories/Plan?mode=edit")
    page.get_by_label("Text").fill("This year, and next.\n")
    file.rename(folder / "Roadmap.md")
    press(page, "Save")
    expect(page.get_by_text("Plan.md is no longer on disk")).to_be_visible()
    press(page, "Save mine as a new note")
    done(page, expect, "Saved your text")
    expect(page.locator("article.note")).to_contain_text("This year, and next")
    assert namesake.read_text() == "Last year.\n"


def test_an_edge_goes_to_the_named_note_and_is_not_added_twice(vault, visit, expect, write):
    file = write("a.md", "# Start\n")
    write("zoo/okapi.md", "# A shy animal\n")
    write("newest.md", "# Okapi okapi\n\nAll about the okapi.\n")
    page = visit("#/memories/a")

    def add(name):
        press(page, "Add edge")
        expect(page.locator(".candidates option")).to_have_count(2)
        page.get_by_label("Other note").evaluate(
            "(input, name) => { input.value = name; input.form.requestSubmit(); }", name
        )

    add("shy")  # no note is called that, and no result has been seen
    expect(page.get_by_role("dialog")).to_contain_text("Choose one")
    press(page, "Cancel")
    add("okapi")
    done(page, expect, "Added the edge to “A shy animal” (zoo/okapi)")
    add("[[okapi]]")
    done(page, expect, "already has")
    expect(page.locator(".toast").last.locator(".undo")).to_have_count(0)
    assert file.read_text().count("[[") == file.read_text().count("[[okapi]]") == 1


def test_writing_my_own_is_refused_while_the_note_has_more(vault, visit, expect, write):
    file = write("port.md", "The port is 8080.\n")
    write("port.clash-0a1b2c3d.md", "The port is 9090.\n")
    page = visit("#/review")
    press(page, "Write my own")
    page.get_by_role("textbox").fill("Both ports work.")
    write("port.md", "The port is 8080.\nAsk Dana.\n")
    press(page, "Accept")
    expect(page.locator("dialog .sides .patch").first).to_contain_text("Ask Dana.")
    assert "Ask Dana." in file.read_text()
    expect(page.get_by_role("textbox")).to_have_value("Both ports work.")
    page.get_by_role("textbox").fill("Both ports work.\nAsk Dana.")
    press(page, "Accept")
    done(page, expect, "Settled")
    assert file.read_text() == "Both ports work.\nAsk Dana.\n"


def test_a_rules_text_outlasts_escape_and_a_conflict(vault, visit, expect):
    id = vault.remember("Unless asked.", title="Never run migrations", type="rule", global_=True).id
    page = visit("#/rules")
    expect(page.locator(".statement")).to_contain_text("Never run migrations")
    expect(page.locator(".statement")).to_contain_text("Unless asked.")
    press(page, "Edit")
    page.get_by_role("textbox").fill("Unless Dana asks.")
    page.keyboard.press("Escape")
    expect(page.get_by_label("Unsaved drafts")).to_contain_text("Edit the rule")
    vault.edit_rule(id, "Unless told twice.")
    expect(page.locator(".statement")).to_contain_text("told twice")
    page.get_by_role("link", name="Unsaved draft").click()
    expect(page.get_by_role("textbox")).to_have_value("Unless Dana asks.")
    press(page, "Save")
    expect(page.locator("dialog .sides")).to_contain_text("Unless told twice.")
    press(page, "Save")
    done(page, expect, "Saved")
    assert vault.rule(id).body == "Unless Dana asks."
    expect(page.get_by_label("Unsaved drafts")).to_be_hidden()


def test_a_draft_that_a_search_hides_is_marked(visit, expect, write):
    write("a.md", "First.\n")
    page = visit("#/memories/a?mode=edit")
    page.get_by_label("Text").fill("Second.\n")
    expect(page.get_by_label("Unsaved drafts")).to_be_hidden()
    page.get_by_label("Search memories").fill("first")
    page.get_by_role("link", name="Unsaved draft: a").click()
    expect(page.get_by_label("Text")).to_have_value("Second.\n")


def test_a_card_shows_all_that_the_decision_rests_on_and_does(vault, visit, expect, write):
    write("ferry.md", "---\ntype: fact\n---\nFerries leave hourly.\n")
    write("bus.md", "---\ntype: fact\n---\nBuses leave at noon.\n")
    header = 'title: Winter timetable\nsupersedes: ["[[ferry]]", "[[bus]]"]\nlifecycle: pending\ntype: fact'
    write("winter.md", f"---\n{header}\n---\nNothing runs.\n")
    page = visit("#/review?kind=pending")
    for text in ("Winter timetable", "Nothing runs.", "Ferries leave hourly.", "Buses leave at noon."):
        expect(page.locator("article.card")).to_contain_text(text)
    press(page, "Accept")
    for text in ("Accepted winter", "Superseded ferry", "Superseded bus"):
        done(page, expect, text)


def test_a_pair_shows_the_titles_that_tell_it_apart(vault, visit, expect, write):
    text = "The server restarts every night at two, and the queue is drained before it does."
    for port in (8080, 9090):
        write(f"p{port}.md", f"---\ntype: fact\ntitle: Staging on port {port}\n---\n{text}\n")
    marks = visit("#/review").locator(".sides mark")
    expect(marks).to_have_count(2)
    assert sorted(marks.all_inner_texts()) == ["8080", "9090"]


def test_deciding_the_last_item_of_a_page_shows_the_page_before(visit, expect, write):
    for name in ("apples", "boats", "clouds"):
        write(f"{name}.md", f"{PENDING}About {name}.\n")
    page = visit("#/review?kind=pending&limit=2&offset=2")
    press(page, "Accept")
    expect(page.locator("article.card:visible")).to_have_count(2)


def test_a_sync_names_every_clash(vault, visit, expect, write, git, tmp_path):
    remote, other = tmp_path / "remote", tmp_path / "other"
    remote.mkdir()
    names = [f"note{number}.md" for number in range(5)]
    for name in names:
        write(name, "First.\n")
    vault.sync(str(remote))
    git("clone", str(remote), str(other), cwd=tmp_path)
    for name in names:
        write(name, f"Here, {name}.\n")
        (other / name).write_text(f"There, {name}.\n")
    Vault(other).sync()
    page = visit("#/overview")
    press(page, "Sync now")
    done(page, expect, "5 clashes to settle")
    for name in names:
        expect(page.locator(".toast.warn")).to_contain_text(name)


def test_the_page_follows_what_agents_md_holds(vault, visit, expect, project):
    id, file = vault.remember("Use pnpm.", type="rule", global_=True).id, project / "AGENTS.md"
    vault.approve_rule(id)
    vault.promote_rule(id, file=file)
    vault.edit_rule(id, "Use bun.")
    vault.approve_rule(id)
    page = visit("#/rules")
    expect(page.locator("article .banner")).to_contain_text("Use pnpm.")
    press(page, "Update AGENTS.md")
    press(page, "Write it")
    done(page, expect, "Added to")
    assert "Use bun." in file.read_text()
    press(page, "Undo")
    done(page, expect, "Undone")
    assert "Use pnpm." in file.read_text() and "Use bun." not in file.read_text()
    press(page, "Archive")
    done(page, expect, "Archived")
    expect(page.locator("article .banner")).to_contain_text("still tells agents")
    press(page, "Remove from AGENTS.md")
    press(page, "Write it")
    done(page, expect, "Removed from")
    assert not file.exists() or "Use pnpm." not in file.read_text()


def test_a_copy_in_another_repository_is_shown_but_not_offered_for_removal(vault, visit, expect, tmp_path):
    id = vault.remember("Use pnpm.", type="rule", global_=True).id
    vault.approve_rule(id)
    vault.promote_rule(id, file=tmp_path / "AGENTS.md")
    page = visit("#/rules")
    expect(page.locator("article")).to_contain_text("Also in")
    expect(page.get_by_role("button", name="AGENTS.md")).to_have_text("Add to AGENTS.md")


def test_an_edit_of_the_persona_holds_when_its_rules_change(vault, visit, expect, folder):
    ids = [vault.remember(text, type="rule", global_=True).id for text in ("Use pnpm.", "Answer briefly.")]
    for id in ids:
        vault.approve_rule(id)
    file = folder / vault.persona().path
    lines = [line for line in file.read_text().splitlines() if not line.startswith("- Use pnpm.")]
    page = visit("#/persona")
    page.get_by_role("link", name="Edit").click()
    page.get_by_label("Text").fill("\n".join(lines).replace("- Answer briefly.", "- Be terse.") + "\n")
    press(page, "Save")
    done(page, expect, "Saved")
    for id, text in zip(ids, ("Use bun.", "Answer in a line."), strict=True):
        vault.edit_rule(id, text)
        vault.persona()
        vault.approve_rule(id)
    vault.persona()
    expect(visit("#/persona").locator(".prose li")).to_have_count(1)
    expect(page.locator(".prose li")).to_contain_text("Be terse.")


def test_undo_reverses_its_own_write_and_no_later_one(vault, visit, expect, write):
    vault.remember("Apples are red.", title="a", global_=True)
    page = visit("#/memories/a")
    press(page, "Archive")
    done(page, expect, "Archived")
    later = vault.remember("Boats float.", global_=True)
    press(page, "Undo")
    done(page, expect, "Undone")
    assert (vault.show("a").lifecycle, vault.show(later.id).lifecycle) == ("active", "active")


def test_a_write_that_was_not_committed_says_so(vault, visit, expect, write, git):
    git("init", cwd=write("team/a.md", "Apples are red.\n").parent)
    page = visit("#/memories/team/a")
    press(page, "Protect")
    expect(page.locator(".toast.warn")).to_contain_text("not committed")


def test_a_private_note_is_marked(vault, visit, expect, write):
    write("pay.md", "---\nprivate: true\n---\nDana's pay.\n")
    write("people/ben.md", "Ben's review.\n")
    write("open.md", "Lunch is at noon.\n")
    vault.config("private", "people/")
    for id, marks in (("pay", 1), ("open", 0), ("people/ben", 1)):
        page = visit(f"#/memories/{id}")
        expect(page.locator("article.note")).to_contain_text(f"{id}.md")
        expect(page.locator("article.note .badge", has_text="private")).to_have_count(marks)


def test_a_new_note_that_disagrees_is_not_said_to_agree(vault, visit, expect):
    vault.remember("The staging server listens on port 8080.")
    page = visit("#/memories?mode=new")
    page.get_by_label("Text").fill("The staging server listens on port 9090.")
    press(page, "Save")
    done(page, expect, "It disagrees with")


def test_a_correction_appears_as_it_is_heard_and_its_rule_outlives_it(vault, api, visit, expect):
    page = visit("#/corrections")
    expect(page.get_by_text("No corrections here")).to_be_visible()
    expect(page.get_by_text("Up to date")).to_be_visible()
    vault.observe_prompt("No, use pnpm, not npm.", session="one")
    expect(page.locator("article")).to_contain_text("use pnpm")
    (heard,), (draft,) = vault.corrections(), vault.rules()
    id = vault.approve_rule(draft.id).rule.id
    vault.delete_correction(heard.id)
    assert "deleted" in api.get("rule", id=id)["sources"][0]["text"]
