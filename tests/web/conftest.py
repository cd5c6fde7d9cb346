"""A real server in a thread, a client for its API, and Chromium."""

import http.client
import json
import os
import socket
import threading
from dataclasses import dataclass
from urllib.parse import urlencode

import pytest
import uvicorn

from benchmarks.browser import FLAGS, find_browser
from memtool import Vault
from memtool.web.app import create_app

REQUIRED = os.environ.get("MEMTOOL_REQUIRE_BROWSER") == "1"
FIREFOX = os.environ.get("MEMTOOL_TEST_FIREFOX")  # its path, to use it in place of Chromium
SCREENSHOT_STYLE = "sha256-YjaKGikl"  # an empty one that Playwright adds in Firefox, which the page blocks
TOKEN = "token-of-this-test"


@dataclass
class Answer:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def data(self):
        return json.loads(self.body)


@dataclass
class Client:
    port: int

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    def request(self, method, path, body=None, **headers):
        """A header given as None is left out."""
        sent = {"Authorization": f"Bearer {TOKEN}", "Content-Type": "application/json"}
        sent |= {name.replace("_", "-"): value for name, value in headers.items()}
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)
        try:
            connection.request(method, path, body, {k: v for k, v in sent.items() if v is not None})
            response = connection.getresponse()
            return Answer(response.status, response.headers, response.read())
        finally:
            connection.close()

    def get(self, path, /, code=200, **params):
        return self._checked(self.request("GET", f"/api/{path}?{urlencode(params)}"), code)

    def post(self, path, /, code=200, **body):
        return self._checked(self.request("POST", f"/api/{path}", json.dumps(body)), code)

    def _checked(self, answer, code):
        assert answer.status == code, answer.body
        return answer.data


@pytest.fixture
def project(tmp_path, git):
    """The code repository that the server is started in."""
    (tmp_path / "shop").mkdir()
    git("init", cwd=tmp_path / "shop")
    git("commit", "--allow-empty", "-m", "Begin", cwd=tmp_path / "shop")
    return (tmp_path / "shop").resolve()


@pytest.fixture
def api(folder, project):
    """Serves `folder`, which has history if the test also asks for `vault`."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        app = create_app(Vault(folder), str(project), port, TOKEN)
        server = uvicorn.Server(uvicorn.Config(app, log_level="error", lifespan="off", ws="none"))
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        yield Client(port)
        server.should_exit = True
        thread.join()


@pytest.fixture(scope="module")
def browser():
    missing = pytest.fail if REQUIRED else pytest.skip
    try:
        from playwright.sync_api import sync_playwright
    except ImportError:
        missing("the browser tests need Playwright: pip install '.[dev]'")
    if not (executable := FIREFOX or find_browser()):
        missing("the browser tests need chromium on PATH")
    with sync_playwright() as playwright:
        if FIREFOX:  # this channel drives an ordinary Firefox, through WebDriver BiDi
            yield playwright.firefox.launch(
                channel="moz-firefox",
                executable_path=executable,
                firefox_user_prefs={"ui.prefersReducedMotion": 1},
            )
        else:
            yield playwright.chromium.launch(executable_path=executable, args=FLAGS)


@pytest.fixture
def expect(browser):
    from playwright.sync_api import expect

    expect.set_options(timeout=30_000)
    return expect


@pytest.fixture
def tab(browser):
    """`tab.requests` is what it has fetched. A script's error or a blocked load fails the test."""
    motion = None if FIREFOX else "reduce"  # Firefox has it as a preference
    context = browser.new_context(viewport={"width": 1280, "height": 800}, reduced_motion=motion)
    page, errors = context.new_page(), []
    page.requests = []
    context.on("request", lambda request: page.requests.append(request.url))
    page.on("pageerror", lambda error: errors.append(error.stack))
    page.on("console", lambda line: "Content Security Policy" in line.text and errors.append(line.text))
    yield page
    context.close()
    assert not [error for error in errors if SCREENSHOT_STYLE not in str(error)]


@pytest.fixture
def visit(api, tab):
    """Open the page as `memtool look` does, and go to an address in it."""

    def go(address="#/"):
        if tab.url == "about:blank":
            tab.goto(f"{api.url}/#token={TOKEN}")
        tab.goto(f"{api.url}/{address}")
        return tab

    return go


@pytest.fixture
def hostile(write):
    """A note that tries every way into a page. Its script would set `window.breached`."""
    markup = "</script><img src=x onerror=window.breached=1>"
    name = "trap" if os.name == "nt" else "<img src=x onerror=window.breached=1>"
    write(
        "picture.svg",
        '<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9" onload="top.breached=1"/>',
    )
    write(
        f"projects/{name}/{name}.md",
        f"---\ntitle: '{markup}'\ntype: '{markup}'\ntags: ['{markup}']\n'{markup}': '{markup}'\n---\n"
        f"<script>window.breached=1</script> {markup} <!-- comment\n\n"
        "[click](javascript:window.breached=1) <javascript:alert(1)>\n"
        "[cased](JaVaScRiPt&#58;window.breached=1)\n\n"
        "![tracker](https://images.invalid/pixel.png) ![[picture.svg]] [[plain|<b>label</b>]]\n",
    )
    write("plain.md", "A plain note.\n")
    return markup, f"projects/{name}/{name}"
