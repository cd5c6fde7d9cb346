"""The application: the page's files, and the API's routes on the vault."""

import itertools
import logging
import threading
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from starlette import routing
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import ASGIApp

from memtool import serial
from memtool.errors import ConflictError, CredentialError, MemtoolError, NotFoundError, UsageError, explain
from memtool.reporting import Reporter
from memtool.vault import Vault
from memtool.web import assets, deciding, notes, settings, views
from memtool.web.guard import Guard, refusal
from memtool.web.routing import Route, arguments, read_body

ROUTES = [route for module in (views, notes, deciding, settings) for route in module.route.found]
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
