"""`memtool look`: the server of the page's files and of the API's routes."""

import errno
import html
import json
import logging
import os
import secrets
import socket
import sys
import tempfile
import threading
import webbrowser
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

import uvicorn
from starlette import routing
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import ASGIApp

from memtool import locations, policy, serial
from memtool.errors import (
    Collector,
    ConflictError,
    CredentialError,
    MemtoolError,
    NotFoundError,
    UsageError,
    explain,
)
from memtool.vault import Vault
from memtool.web import (
    assets,
    overview,
    routes_notes,
    routes_review,
    routes_search,
    routes_settings,
    routes_vault,
)
from memtool.web.guard import Guard, refusal
from memtool.web.routing import Route
from memtool.web.wording import for_page

ROUTES = [
    route
    for module in (routes_vault, routes_search, routes_notes, routes_review, routes_settings)
    for route in module.route.found
]
LARGEST_REQUEST = 32 * 2**20  # three versions of the largest note
_REFUSALS = (
    (UsageError, 400, "usage"),
    (NotFoundError, 404, "not-found"),
    (ConflictError, 409, "conflict"),
    (CredentialError, 422, "credential"),
    (MemtoolError, 422, "refused"),
)
USUAL_PORT = 7468  # the same from run to run, so that bookmarks and the page's preferences last


def serve(
    vault: Vault, cwd: str | None, port: int | None, browser: bool, announce: Callable[[str], None]
) -> None:
    """Serve until interrupted. `announce` is given the address, which holds this run's token."""
    policy.require_person(
        vault.workspace, "open the browser page, which shows private notes and decides reviews"
    )
    vault.index(encode=False)  # a first index or a download shows its progress now, and no page waits
    token = secrets.token_urlsafe(32)
    with _listen(port) as listener:
        port = int(listener.getsockname()[1])
        # A browser sends the fragment to no server, and the page takes it out of the address at once.
        url = f"http://127.0.0.1:{port}/#token={token}"
        config = uvicorn.Config(
            create_app(vault, cwd, port, token),
            log_level="error",
            access_log=False,
            server_header=False,
            proxy_headers=False,
            lifespan="off",
            ws="none",
            timeout_graceful_shutdown=5,
        )
        with _forwarding_page(url) as page:
            announce(url)
            if browser and _has_screen():
                threading.Thread(target=webbrowser.open, args=(page.as_uri(),), daemon=True).start()
            uvicorn.Server(config).run([listener])


def create_app(vault: Vault, cwd: str | None, port: int, token: str) -> ASGIApp:
    """`cwd` is where `look` was started, which decides the repository that rules are promoted into."""
    quick, slow = _Worker(vault, cwd), _Worker(Vault(vault.path), cwd)
    threading.Thread(target=quick.warm, daemon=True).start()
    routes = [
        _file("/", "text/html", (assets.STATIC / "index.html").read_text("utf-8")),
        _file("/static/icon.svg", "image/svg+xml", (assets.STATIC / "icon.svg").read_text("utf-8")),
        _file("/static/page.css", "text/css", assets.style(assets.LIVE_STYLES)),
        _file("/static/page.js", "text/javascript", assets.script("app.js")),
    ]
    for route in ROUTES:
        endpoint = _endpoint(route, slow if route.slow else quick)
        routes.append(routing.Route(f"/api/{route.path}", endpoint, methods=[route.method]))
    app = Starlette(routes=routes, exception_handlers={HTTPException: _unrouted})
    app.router.redirect_slashes = False
    return Guard(app, port, token)


class _Worker:
    """A Vault, which serves one request at a time."""

    def __init__(self, vault: Vault, cwd: str | None) -> None:
        self._vault, self._cwd, self._lock = vault, cwd, threading.Lock()

    def warm(self) -> None:
        """Load the notes while the browser is still opening the page. A request will report any failure."""
        with self._lock, suppress(MemtoolError, OSError):
            overview.outline(self._vault.workspace)

    def answer(self, route: Route, given: dict[str, Any]) -> Response:
        vault, reporter = self._vault, Collector()
        with self._lock, vault.workspace.request(reporter=reporter, cwd=self._cwd):
            vault.reload()
            reporter.notices.clear()  # what is wrong with the settings was said when the server started
            ws = vault.workspace
            with (
                ws.one_scan() if route.method == "GET" else nullcontext(),
                ws.spanning() if route.spans else nullcontext(),
            ):
                result = route.handler(vault, **given)
        if isinstance(result, Response):
            return result
        body = serial.jsonable(result)
        if notices := [*body.get("notices", ()), *reporter.notices]:
            body["notices"] = list(dict.fromkeys(map(for_page, notices)))
        return Response(serial.dumps(body), media_type="application/json")


def _file(path: str, media_type: str, text: str) -> routing.Route:
    return routing.Route(path, lambda request: Response(text, media_type=media_type))


def _endpoint(route: Route, worker: _Worker) -> Callable[[Request], Awaitable[Response]]:
    async def endpoint(request: Request) -> Response:
        try:
            given = request.query_params if route.method == "GET" else await _body(request)
            return await run_in_threadpool(worker.answer, route, route.arguments(given))
        except HTTPException:
            raise
        except MemtoolError as error:
            code, kind = next(row[1:] for row in _REFUSALS if isinstance(error, row[0]))
            return refusal(code, kind, for_page(str(error)))
        except OSError as error:
            return refusal(422, "refused", explain(error))
        except ClientDisconnect:
            return refusal(400, "usage", "the request was cut short")
        except Exception:
            logging.getLogger("uvicorn.error").exception("%s /api/%s failed", route.method, route.path)
            return refusal(500, "internal", "memtool has a bug; the terminal that runs it has the details")

    return endpoint


async def _body(request: Request) -> dict[str, Any]:
    if request.headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
        raise HTTPException(415, "the Content-Type must be application/json")
    data = bytearray()
    async for chunk in request.stream():
        data += chunk
        if len(data) > LARGEST_REQUEST:
            raise HTTPException(413, "a request may hold at most 32 MB")
    return _parse_body(bytes(data))


def _parse_body(data: bytes) -> dict[str, Any]:
    try:
        body = json.loads(data or b"{}")
        json.dumps(body, ensure_ascii=False).encode()  # refuses half a surrogate pair, which no file can hold
    except (ValueError, RecursionError) as error:
        raise UsageError(f"the request is not valid JSON: {error}") from None
    if not isinstance(body, dict):
        raise UsageError("the request must be a JSON object")
    return body


def _unrouted(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    kind = "not-found" if error.status_code == 404 else "usage"
    return refusal(error.status_code, kind, f"{request.method} {request.scope['path'][:200]}: {error.detail}")


def _has_screen() -> bool:
    """Without one, `webbrowser` would start a text browser over this terminal."""
    return sys.platform in ("win32", "darwin") or any(
        map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER"))
    )


def _listen(port: int | None) -> socket.socket:
    try:
        return socket.create_server(("127.0.0.1", USUAL_PORT if port is None else port))
    except OSError as error:
        if port is None:
            return _listen(0)
        cause = "it is in use" if error.errno == errno.EADDRINUSE else error.strerror
        raise MemtoolError(f"cannot listen on port {port}: {cause}; choose another with --port") from None


@contextmanager
def _forwarding_page(url: str) -> Iterator[Path]:
    """A private file that leads to `url`: a browser's arguments are visible to every user of the machine."""
    locations.make_private(locations.state_home())
    with tempfile.TemporaryDirectory(prefix="look-", dir=locations.state_home()) as folder:
        page, target = Path(folder, "open.html"), html.escape(url)
        page.write_text(
            f'<!doctype html><meta http-equiv="refresh" content="0;url={target}">'
            f'<title>memtool</title><a href="{target}">Open memtool</a>'
        )
        yield page
