"""What the tests in Chromium do again and again."""


def press(where, name):
    where.get_by_role("button", name=name, exact=True).last.click()


def done(page, expect, text):
    expect(page.locator(".toast").last).to_contain_text(text)
