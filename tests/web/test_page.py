"""The page, used in Chromium as a person would use it."""

import re
from urllib.parse import quote

import pytest

from tests.web.gestures import done, press


@pytest.fixture
def notes(write):
    write(
        "ops/deploy.md",
        "---\ntype: decision\ntags: [ci]\n---\n# Deploy on Tuesdays\n\nSee [[rollback#Steps]].\n",
    )
    write("ops/rollback.md", "---\ntype: skill\n---\n# Rollback\n\n## Steps\n\nRevert the deploy.\n")
    write("kitchen/oleo.md", "# Oleo means margarine\n\nIn old recipes.\n")


def test_searching_filters_and_following_links(notes, visit, expect):
    page = visit()
    expect(page.locator(".hit")).to_have_count(3)
    assert "token" not in page.url
    page.keyboard.press("/")
    page.keyboard.type("depl")
    expect(page.locator(".hit")).to_have_count(2)
    expect(page.locator(".signals").first).to_contain_text(re.compile(r"keywords \d\.\d\d"))
    page.get_by_label("Type", exact=True).select_option("decision")
    expect(page.locator(".hit h2")).to_have_text(["Deploy on Tuesdays"])
    page.get_by_label("Search memories").press("Enter")
    expect(page.locator(".hit")).to_be_focused()
    page.keyboard.press("Enter")
    page.locator(".prose a").click()
    expect(page.get_by_label("Backlinks")).to_contain_text("Deploy on Tuesdays")
    page.reload()  # the address holds the note and the search
    expect(page.locator(".title")).to_have_text("Rollback")
    expect(page.get_by_label("Search memories")).to_have_value("depl")
    page.go_back()
    expect(page.locator(".title")).to_have_text("Deploy on Tuesdays")


def test_creating_editing_restoring_and_deleting(vault, visit, expect, folder):
    page, file = visit(), folder / "garden" / "water-at-dawn.md"
    expect(page.get_by_text("No memories yet")).to_be_visible()
    page.keyboard.press("n")
    for label, value in {"Title": "Water at dawn", "Scope": "garden", "Text": "Less is lost."}.items():
        page.locator(".editor").get_by_label(label).fill(value)
    press(page, "Save")
    expect(page.locator(".prose")).to_have_text("Less is lost.")
    page.keyboard.press("e")
    page.get_by_label("Text").fill(file.read_text().replace("Less", "Little"))
    page.reload()  # a draft outlasts that
    expect(page.get_by_label("Text")).to_have_value(re.compile("Little"))
    page.get_by_label("Text").press("Control+Enter")
    expect(page.locator(".prose")).to_have_text("Little is lost.")

    page.get_by_role("link", name="History").click()
    expect(page.locator(".patch .added")).to_have_text("+Little is lost.")
    page.locator(".version summary").last.click()
    press(page, "Restore this version")
    done(page, expect, "Restored")
    assert "Less is lost." in file.read_text()

    press(page, "Delete")
    press(page.get_by_role("dialog"), "Delete")
    done(page, expect, "Deleted")
    assert not file.exists()
    press(page, "Undo")
    expect(page.locator(".title")).to_have_text("Water at dawn")


def test_marks_and_edges_can_be_undone_even_without_history(notes, visit, expect, folder):
    page, file = visit("#/memories/kitchen/oleo"), folder / "kitchen" / "oleo.md"
    original = file.read_text()
    for action, written in (("Protect", "protected: true"), ("Archive", "lifecycle: archived")):
        press(page, action)
        done(page, expect, action)
        assert written in file.read_text()
        page.keyboard.press("u")
        done(page, expect, "Undone")
        assert file.read_text() == original
    for key, outcome in (("describes", "from note to skill"), ("related", "Added the edge")):
        press(page, "Add edge")
        page.get_by_label("Kind of edge").select_option(key)
        page.get_by_label("Other note").fill("revert")
        expect(page.locator(".candidates option")).to_have_count(1)
        page.get_by_label("Other note").press("Enter")
        done(page, expect, outcome)
    assert "[[rollback]]" in file.read_text()
    press(page, "Remove the edge to Rollback")
    done(page, expect, "Removed")
    assert "rollback" not in file.read_text()


def test_an_editors_changes_appear_and_a_clashing_save_loses_neither_text(visit, expect, write):
    file = write("a.md", "First.\n")
    page = visit("#/memories/a")
    expect(page.locator(".prose")).to_have_text("First.")
    expect(page.get_by_text("Up to date")).to_be_visible()
    write("a.md", "Second.\n")
    write("new/b.md", "Another.\n")
    expect(page.locator(".prose")).to_have_text("Second.")
    expect(page.get_by_label("Scopes")).to_contain_text("new")

    page.keyboard.press("e")
    page.get_by_label("Text").fill("From the browser.\n")
    write("a.md", "From the editor.\n")
    press(page, "Save")
    expect(page.locator(".sides .patch")).to_have_text(["From the editor.", "From the browser."])
    assert file.read_text() == "From the editor.\n"
    press(page, "Combine both")
    expect(page.get_by_text("Both texts are below")).to_be_visible()
    press(page, "Save")
    done(page, expect, "Saved")
    assert {"From the editor.", "From the browser."} <= set(file.read_text().splitlines())


def test_a_credential_is_saved_only_when_confirmed(visit, expect, folder):
    page = visit("#/memories?mode=new")
    page.get_by_label("Title").fill("Key")
    page.get_by_label("Text").fill("ghp_" + "a1B2c3" * 6)
    press(page, "Save")
    expect(page.get_by_role("dialog")).to_contain_text("GitHub token")
    assert not (folder / "key.md").exists()
    press(page, "Save anyway")
    done(page, expect, "Saved as key")


def test_a_correction_becomes_an_approved_and_promoted_rule(vault, visit, expect, project):
    vault.observe_prompt("No, use pnpm, not npm", "I ran npm install.")
    page = visit("#/corrections")
    press(page, "Make a rule")
    page.get_by_role("textbox").fill("Use pnpm.")
    press(page, "Propose")
    done(page, expect, "Proposed")
    page.locator("[data-view=rules]").click()
    page.get_by_text("1 source").click()
    expect(page.locator(".sources")).to_contain_text("No, use pnpm, not npm")
    assert not vault.approved_rules()
    press(page, "Approve")
    done(page, expect, "Approved")
    assert [rule.text for rule in vault.approved_rules()] == ["Use pnpm."]
    press(page, "Add to AGENTS.md")
    press(page, "Write it")
    done(page, expect, "Added to")
    assert "Use pnpm." in (project / "AGENTS.md").read_text()
    press(page, "Undo")
    done(page, expect, "Undone")
    assert "Use pnpm." not in (project / "AGENTS.md").read_text()
    visit("#/persona")
    press(page, "Build it")
    expect(page.locator(".prose")).to_contain_text("Use pnpm.")


def test_approving_warns_of_an_overlap(vault, visit, expect):
    first = vault.remember("Run the unit tests before each commit.", type="rule", global_=True)
    vault.approve_rule(first.id)
    vault.remember("Run the unit tests before each push and commit.", type="rule", global_=True)
    page = visit("#/rules")
    press(page, "Approve")
    expect(page.get_by_role("dialog")).to_contain_text("before each commit")
    press(page, "Cancel")
    assert len(vault.approved_rules()) == 1


def test_reviewing_a_clash_and_a_pending_memory(vault, visit, expect, write):
    file = write("port.md", "The port is 8080.\n")
    write("port.clash-0a1b2c3d.md", "The port is 9090.\n")
    write("guess.md", "---\nlifecycle: pending\n---\nBackups run at noon.\n")
    page = visit("#/review")
    expect(page.locator(".sides mark")).to_have_text(["8080", "9090"])
    press(page, "Keep this one")
    done(page, expect, "Settled")
    assert file.read_text() == "The port is 9090.\n"
    press(page, "Accept")
    expect(page.get_by_text("Nothing to review")).to_be_visible()
    assert vault.show("guess").lifecycle == "active"


def test_saving_and_undoing_a_setting(vault, visit, expect):
    page = visit("#/settings")
    page.get_by_label("Further signals").fill("not quite\nnein")
    press(page, "Save")
    done(page, expect, "Saved")
    vault.reload()
    assert vault.settings.correction_signals == ("not quite", "nein")
    press(page, "Undo")
    expect(page.get_by_label("Further signals")).to_have_value("")


def test_the_graph_can_be_searched_clicked_dragged_and_filtered(notes, visit, expect):
    page = visit("#/graph")
    canvas, details = page.locator("canvas"), page.locator(".details")
    expect(page.locator(".graph > footer")).to_have_text("3 notes, 1 link.")
    page.get_by_label("Find in the graph").fill("rollb")
    details.get_by_role("button", name="Rollback").click()  # which brings it to the centre
    expect(details).to_contain_text("Deploy on Tuesdays")
    page.get_by_label("Find in the graph").fill("")
    expect(details).to_be_hidden()

    box = canvas.bounding_box()
    x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    page.mouse.move(x, y)
    expect(canvas).to_have_class("over-node")
    page.mouse.down()
    page.mouse.move(x - 150, y + 250, steps=4)
    page.mouse.up()
    expect(canvas).to_have_attribute("aria-busy", "false")
    page.mouse.click(x - 150, y + 250)
    expect(details.locator("h2")).to_have_text("Rollback")
    for gesture in (lambda: page.mouse.wheel(0, -300), lambda: canvas.press("ArrowLeft")):
        before = canvas.evaluate("canvas => canvas.toDataURL()")
        gesture()
        page.wait_for_function(
            "before => document.querySelector('canvas').toDataURL() !== before", arg=before
        )

    page.get_by_label("decision").uncheck()
    expect(details).not_to_contain_text("Deploy on Tuesdays")
    page.get_by_role("link", name="Open note").click()
    expect(page.locator(".title")).to_have_text("Rollback")


def test_a_graph_that_is_cut_says_so_and_reaches_the_rest(visit, expect, write):
    for number in range(2000):
        write(f"n{number}.md", f"[[n{number // 2}]]\n")
    write("z.md", "# Zebra\n")
    page = visit("#/graph")
    expect(page.locator(".graph > footer")).to_contain_text("2,000 best-connected of 2,001 notes")
    page.get_by_label("Find in the graph").fill("zebra")
    page.get_by_role("link", name="Zebra").click()
    expect(page.locator(".graph > footer")).to_contain_text("The neighbourhood of “Zebra”")


def test_a_hostile_note_stays_text_in_every_view(hostile, api, visit, expect):
    markup, id = hostile
    page = visit(f"#/memories/{quote(id)}?q=script")
    expect(page.locator(".title")).to_have_text(markup)
    expect(page.locator(".hit h2")).to_have_text(markup)
    expect(page.locator(".prose")).to_contain_text("<script>window.breached=1</script>")
    expect(page.locator(".prose")).to_contain_text("[click](javascript:window.breached=1)")
    expect(page.locator("img")).to_have_attribute("src", re.compile("^data:image/svg"))
    links = page.locator(".prose a").evaluate_all("links => links.map((link) => link.getAttribute('href'))")
    assert links == ["https://images.invalid/pixel.png", "#/memories/plain?q=script"]
    for address, text in (("#/overview", markup), ("#/graph", markup), ("#/graph/terms", "bridge")):
        expect(visit(address).locator("main")).to_contain_text(text)
        expect(page.locator("body img, body script")).to_have_count(0)
    assert page.evaluate("window.breached") is None
    assert all(
        url.startswith((api.url, "data:")) and "token" not in url.split("#")[0] for url in page.requests
    )


def test_without_the_token_the_page_says_what_to_do(notes, api, tab, expect):
    tab.goto(api.url)
    expect(tab.get_by_role("alert")).to_contain_text("Open the address that it printed")
    expect(tab.locator(".hit")).to_have_count(0)


def test_a_link_with_a_wrong_token_does_not_lock_the_page(notes, api, visit, expect):
    page = visit()
    expect(page.locator(".hit")).to_have_count(3)
    other = page.context.new_page()
    other.goto(f"{api.url}/#token=wrong")
    expect(other.locator(".hit")).to_have_count(3)


def test_the_sidebar_and_theme_are_remembered_and_a_narrow_window_fits(notes, visit, expect):
    page = visit()
    page.get_by_role("separator").press("ArrowRight")
    for theme in ("system", "light"):
        press(page, f"Theme: {theme}")
    page.reload()
    expect(page.locator(".sidebar")).to_have_css("width", "264px")
    expect(page.locator("html")).to_have_css("color-scheme", "dark")
    page.set_viewport_size({"width": 360, "height": 700})
    page.get_by_text("Oleo means margarine").click()
    expect(page.locator(".listing")).to_be_hidden()
    for view in ("graph", "overview", "review", "corrections", "rules", "persona", "settings", "memories"):
        press(page, "Menu")
        page.locator(f"[data-view={view}]").click()
        expect(page).to_have_title(f"{view.capitalize()} · memtool")
        expect(page.locator("main [aria-busy=true]")).to_have_count(0)
        assert page.locator("main").evaluate("main => main.scrollWidth <= main.clientWidth"), view
