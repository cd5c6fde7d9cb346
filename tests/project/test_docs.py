"""The pages link to what exists, can all be reached, and show Python that runs."""

import re
from pathlib import Path
from urllib.parse import unquote

import pytest

from memtool import Vault
from memtool.notes.blocks import find_blocks, mask_code
from memtool.web.app import ROUTES

CHECKOUT = Path(__file__).parents[2]
README = CHECKOUT / "README.md"
PAGES = sorted((CHECKOUT / "docs").glob("*.md"))
API = (CHECKOUT / "docs" / "api.md").read_text("utf-8")
PYTHON = API.partition("\n## Python\n")[2]


def relative_links(text):
    return [
        unquote(url) for url in re.findall(r"\]\(([^)\s]+)", mask_code(text)) if not re.match(r"\w+:", url)
    ]


def anchors(page):
    """As GitHub makes them."""
    headings = (block.heading for block in find_blocks(page.read_text("utf-8")) if block.level)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [README, CHECKOUT / "CHANGELOG.md", *PAGES], ids=lambda page: page.name)
def test_relative_links_resolve(page):
    def resolves(link):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        return target.exists() and (not anchor or anchor in anchors(target))

    assert [link for link in relative_links(page.read_text("utf-8")) if not resolves(link)] == []


def test_every_page_is_in_the_readmes_table():
    rows = "\n".join(line for line in README.read_text("utf-8").splitlines() if line.startswith("|"))
    assert {f"docs/{page.name}" for page in PAGES} - set(relative_links(rows)) == set()


def test_the_python_examples_run(capsys):
    exec("\n".join(re.findall(r"```python\n(.*?)```", PYTHON, re.DOTALL)), {})
    assert capsys.readouterr().out == "".join(re.findall(r"```text\n(.*?)```", PYTHON, re.DOTALL))


def test_every_method_is_said_to_be_public_or_internal():
    methods = {name for name in dir(Vault) if not name.startswith("_")}
    assert methods - set(re.findall(r"`(\w+)[`(]", PYTHON)) == set()


def test_every_route_is_documented():
    assert set(re.findall(r"`(GET|POST) ([\w/]+)`", API)) == {(route.method, route.path) for route in ROUTES}


def test_the_files_that_the_architecture_page_names_exist():
    page = (CHECKOUT / "docs" / "architecture.md").read_text("utf-8")
    names = re.findall(r"`(\w[\w/-]*(?:\.py|\.txt|/))`", page)
    roots = (CHECKOUT, CHECKOUT / "memtool")
    assert names and [name for name in names if not any((root / name).exists() for root in roots)] == []
