"""Who may ask: the checks of host, origin and token, and the security headers of every answer.

The token travels in a header and never in a cookie, which a browser would send to every port of the host.
"""

import hmac

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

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


def refusal(status: int, kind: str, reason: str) -> JSONResponse:
    """The one shape of an error."""
    return JSONResponse({"error": reason.encode("utf-8", "replace").decode(), "kind": kind}, status)
