"""The application: the page's files, and the API's routes on the vault.

The token travels in a header and never in a cookie, which a browser would send to every port of the host.
"""

import errno
import hmac
import html
import itertools
import logging
import os
import secrets
import socket
import sys
import tempfile
import threading
import webbrowser
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import uvicorn
from starlette import routing
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from memtool import locations, serial
from memtool.errors import (
    ConflictError,
    CredentialError,
    MemtoolError,
    NotFoundError,
    Reporter,
    UsageError,
    explain,
)
from memtool.vault import Vault
from memtool.web import assets, routes_notes, routes_review, routes_vault
from memtool.web.routing import Route, arguments, read_body

POLICY = "default-src 'none'; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
_OWN_FILES = "script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self' data:"
_HEADERS = {
    "Content-Security-Policy": f"{POLICY}; {_OWN_FILES}; frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "X-DNS-Prefetch-Control": "off",
}


def refusal(status: int, kind: str, reason: str) -> JSONResponse:
    """The one shape of an error."""
    return JSONResponse({"error": reason.encode("utf-8", "replace").decode(), "kind": kind}, status)


class Guard:
    def __init__(self, app: ASGIApp, port: int, token: str) -> None:
        self._app = app
        self._hosts = {f"{name}:{port}".removesuffix(":80") for name in ("127.0.0.1", "localhost")}
        self._credentials = f"Bearer {token}".encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        answer = self._refuse(scope["path"], Headers(scope=scope)) or self._app
        await answer(scope, receive, send_with_headers)

    def _refuse(self, path: str, headers: Headers) -> JSONResponse | None:
        host = headers.get("host", "").lower()
        if host not in self._hosts:
            return refusal(403, "forbidden", "the Host header must name this server's loopback address")
        if headers.get("origin", f"http://{host}") != f"http://{host}":
            return refusal(403, "forbidden", "requests from another origin are refused")
        if path == "/" or path.startswith("/static/"):  # the page's own files hold nothing of the vault
            return None
        if not hmac.compare_digest(headers.get("authorization", "").encode(), self._credentials):
            return refusal(401, "unauthorized", "the token is missing or wrong; `memtool look` prints it")
        return None


ROUTES = [
    route
    for module in (routes_vault, routes_notes, routes_review, routes_vault)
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


class _Notices(Reporter):
    def __init__(self) -> None:
        self.lines: list[str] = []

    def notice(self, message: str) -> None:
        self.lines.append(message)


class _Lane:
    """A Vault, which serves one request at a time."""

    def __init__(self, vault: Vault, cwd: str | None) -> None:
        self._vault, self._cwd, self._lock = vault, cwd, threading.Lock()

    def warm(self) -> None:
        """Load the notes while the browser is still opening the page. A request will report any failure."""
        with self._lock, suppress(MemtoolError, OSError):
            self._vault.outline()

    def answer(self, route: Route, given: dict[str, Any]) -> Response:
        vault, notices, scans = self._vault, _Notices(), itertools.count()
        with self._lock, vault.lent(reporter=notices, cwd=self._cwd):
            vault.reload()
            notices.lines.clear()  # what is wrong with the settings was said when the server started
            # A read scans the disk once, however many questions it asks.
            vault.follow(lambda: route.method == "GET" and next(scans) > 0)
            result = route.handler(vault, **given)
        if isinstance(result, Response):
            return result
        body = serial.jsonable(result)
        if notices.lines:
            body["notices"] = list(dict.fromkeys([*body.get("notices", ()), *notices.lines]))
        return Response(serial.dumps(body), media_type="application/json")


def create_app(vault: Vault, cwd: str | None, port: int, token: str) -> ASGIApp:
    """`cwd` is where `look` was started, which decides the repository that rules are promoted into."""
    lanes = {False: _Lane(vault, cwd), True: _Lane(Vault(vault.path), cwd)}
    threading.Thread(target=lanes[False].warm, daemon=True).start()
    routes = [
        _file("/", "text/html", (assets.STATIC / "index.html").read_text("utf-8")),
        _file("/static/icon.svg", "image/svg+xml", (assets.STATIC / "icon.svg").read_text("utf-8")),
        _file("/static/page.css", "text/css", assets.style(assets.LIVE_STYLES)),
        _file("/static/page.js", "text/javascript", assets.script("app.js")),
        *(routing.Route(f"/api/{r.path}", _endpoint(r, lanes[r.slow]), methods=[r.method]) for r in ROUTES),
    ]
    app = Starlette(routes=routes, exception_handlers={HTTPException: _unrouted})
    app.router.redirect_slashes = False
    return Guard(app, port, token)


def _file(path: str, media_type: str, text: str) -> routing.Route:
    return routing.Route(path, lambda request: Response(text, media_type=media_type))


def _endpoint(route: Route, lane: _Lane) -> Callable[[Request], Awaitable[Response]]:
    async def respond(request: Request) -> Response:
        given = request.query_params if route.method == "GET" else await _body(request)
        return await run_in_threadpool(lane.answer, route, arguments(route, given))

    async def endpoint(request: Request) -> Response:
        try:
            return await respond(request)
        except HTTPException:
            raise
        except MemtoolError as error:
            return next(
                refusal(code, kind, str(error)) for of, code, kind in _REFUSALS if isinstance(error, of)
            )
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
    return read_body(bytes(data))


def _unrouted(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    kind = "not-found" if error.status_code == 404 else "usage"
    return refusal(error.status_code, kind, f"{request.method} {request.scope['path'][:200]}: {error.detail}")


USUAL_PORT = 7468  # the same from run to run, so that bookmarks and the page's preferences last


def serve(
    vault: Vault, cwd: str | None, port: int | None, browser: bool, announce: Callable[[str], None]
) -> None:
    """Serve until interrupted. `announce` is given the address, which holds this run's token."""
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
