from memtool import Vault
from tests.web import conftest as web

api, browser, expect, project, tab, visit = web.api, web.browser, web.expect, web.project, web.tab, web.visit


def test_keys_and_ticks_decide_corrections_in_the_browser(vault, folder, project, visit, expect):
    agent = Vault(folder, actor="agent:test", cwd=project)
    said = [
        "Never commit the dist folder",
        "Always wrap errors",
        "No, use pnpm, not npm",
        "No, indent with tabs",
    ]
    for prompt in said:
        agent.observe_prompt(prompt)
    page = visit("#/review?scope=shop")
    expect(cards := page.locator("article:visible")).to_have_count(4)
    page.keyboard.press("j")
    page.keyboard.press("a")
    expect(cards).to_have_count(3)
    assert [rule.text for rule in agent.approved_rules()] == ["Always wrap errors"]
    expect(page.locator("article")).to_have_count(3)
    page.keyboard.press("r")
    expect(page.locator("article")).to_have_count(2)
    page.keyboard.press("u")
    expect(cards).to_have_count(3)
    page.get_by_role("button", name="Select all").click()
    page.get_by_role("button", name="Accept selected").click()
    expect(page.get_by_text("Nothing to review")).to_be_visible()
    assert len(agent.approved_rules()) == 4
