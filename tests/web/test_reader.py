"""Reading in a real browser: pictures, places, focus, deleted notes and ties to code."""

from base64 import b64encode
from urllib.parse import quote

from tests.web.gestures import done, press

FILLER = "A line of text.\n\n" * 60
SCROLLED = "document.querySelector('.reader').scrollTop"
# The brightness of a screenshot's middle, from 0 to 255.
BRIGHTNESS = """async (data) => {
  const picture = Object.assign(new Image(), { src: `data:image/png;base64,${data}` });
  await picture.decode();
  const pen = document.createElement("canvas").getContext("2d");
  pen.drawImage(picture, 0, 0);
  return pen.getImageData(picture.width / 2, picture.height / 2, 1, 1).data[1];
}"""


def test_focus_and_place_follow_the_reader(visit, expect, write):
    write("long.md", f"[[#End]] cited[^1]\n\n{FILLER}[[other]]\n\n{FILLER}## End\n\n{FILLER}[^1]: Source.\n")
    write("other.md", "---\nprivate: true\n---\nShort.\n")
    page = visit("#/memories?sort=path")
    expect(page.locator(".hit .badge")).to_have_text(["private"])
    page.locator(".hit").first.press("Enter")
    expect(page.locator(".title")).to_have_text("long")
    page.keyboard.press("PageDown")
    page.wait_for_function(f"() => {SCROLLED} > 300")
    page.keyboard.press("Escape")
    expect(page.locator(".hit").first).to_be_focused()

    for _ in range(2):
        page.locator(".prose a").first.click()
        expect(page.locator(".prose h2")).to_be_in_viewport()
    page.get_by_title("Footnote").click()
    expect(page.locator(".footnotes")).to_be_in_viewport()
    page.get_by_title("Back to the text").click()
    expect(page.get_by_title("Footnote")).to_be_in_viewport()

    page.locator(".prose a").last.scroll_into_view_if_needed()
    place = page.evaluate(f"() => {SCROLLED}")
    page.locator(".prose a").last.click()
    expect(page.locator(".title")).to_have_text("other")
    for step in (page.go_back, page.reload):
        step()
        page.wait_for_function(f"place => place > 500 && Math.abs({SCROLLED} - place) < 2", arg=place)


def test_a_drawing_is_visible_in_both_themes(visit, expect, write):
    shape = '<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"><path d="M0 0h9v9H0z" {}/></svg>'
    write("ink.svg", shape.format('fill="currentColor"'))
    write("plain.svg", shape.format('fill="none" stroke="black"'))
    write("a.md", "![[ink.svg]] ![[plain.svg]]\n")
    page = visit("#/memories/a")
    expect(page.locator(".prose img")).to_have_count(2)
    for theme, are_bright in (("system", [False, True]), ("light", [True, True])):
        press(page, f"Theme: {theme}")  # which changes to the next
        shots = [picture.screenshot(caret="initial") for picture in page.locator("img").all()]
        assert [page.evaluate(BRIGHTNESS, b64encode(shot).decode()) > 128 for shot in shots] == are_bright


def test_embeds_properties_and_links_of_every_kind(visit, expect, write, api):
    write("Report.pdf", "%PDF")
    write("b.md", "---\ntitle: Only a title\n---\n## Part\n\nIn $x^2$ place.\n\n## Rest\n")
    body = "![[b#Part]]\n\n[[Report.pdf]] [[Only a title]] <a href='javascript:top.breached=1'>odd</a>\n"
    write("a.md", f'---\nsource: "Read in [[b]], page 12"\n---\n{body}')
    page = visit("#/memories/a")
    expect(page.locator(".embed math")).to_be_visible()
    expect(page.locator(".properties dd")).to_have_text("Read in b, page 12", use_inner_text=True)
    expect(page.get_by_title("Remove the edge")).to_have_count(0)
    expect(page.locator(".prose a[href^=java]")).to_have_count(0)
    assert api.request("GET", "/api/file?name=Report.pdf").body == b"%PDF"
    api.get("file", name="b.md", code=400)
    if page.context.browser.browser_type.name == "chromium":  # Playwright is not told of Firefox's downloads
        with page.expect_download() as download:
            press(page, "Report.pdf")
        assert download.value.suggested_filename == "Report.pdf"
    press(page, "Only a title")
    page.locator(".why a").click()
    expect(page.locator(".title")).to_have_text("Only a title")


def test_a_deleted_note_is_found_and_restored(vault, visit, expect, write, git, folder):
    for name in ("C# tips", "moved", "kept"):
        write(f"{name}.md", f"The note called {name}.\n")
    git("add", "-A", cwd=folder)
    git("commit", "-m", "Write", cwd=folder)
    page = visit(f"#/memories/{quote('C# tips')}?mode=history")
    expect(page.locator(".version")).to_have_count(1)
    vault.move("moved", "elsewhere")
    vault.forget("./C# tips", delete=True)
    visit("#/memories").get_by_label("Life cycle").select_option("deleted")
    expect(page.locator(".hit h2")).to_have_text(["C# tips"])
    page.locator(".hit").click()
    expect(page.locator(".version")).to_have_count(2)
    page.locator(".version summary").last.click()
    press(page, "Restore this version")
    expect(page.locator(".prose")).to_have_text("The note called C# tips.")
    expect(page.get_by_text("Nothing was deleted")).to_be_visible()


def test_a_memory_is_tied_to_code_marked_and_confirmed(vault, visit, expect, project, git):
    (project / "tax.py").write_text("def tax_rate(country):\n    return 19\n")
    git("add", "-A", cwd=project)
    git("commit", "-m", "Tax", cwd=project)
    page = visit("#/memories?mode=new")
    page.get_by_label("Tie to code").fill("tax.py:1-2")
    page.get_by_label("Text").fill("The tax rate is fixed in one place.")
    press(page, "Save")
    expect(page.get_by_label("Code")).to_contain_text("fresh")
    (project / "tax.py").write_text("def tax_rate(country):\n    return 21\n")
    page.reload()
    expect(page.locator(".hit .mark")).to_contain_text("tax.py")
    expect(page.locator(".patch .added")).to_have_text("+    return 21")
    press(page, "Still true")
    done(page, expect, "Confirmed")
    expect(page.get_by_label("Code")).to_contain_text("fresh")
    expect(page.locator(".hit .mark")).to_have_count(0)
