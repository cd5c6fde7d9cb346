"""An Ollama or OpenAI-compatible server: its address, and posting JSON to it."""

import json
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from memtool.errors import ModelError

if TYPE_CHECKING:
    import ssl

    import httpx2

OLLAMA_URL = "http://localhost:11434"

_MOST_BYTES = 64 << 20
_ROUTE = re.compile(r"/(api/embed(dings)?|api/chat|embeddings|chat/completions)$")
_PAUSES = (1.0, 2.0, 4.0)  # before each new try at a busy server that names no time
_ABOUT_THE_REQUEST = re.compile(rb"too (large|long)|context (length|size)|response_format")  # in a 500


class RefusedError(ModelError):
    """The server works, but not for this request. A smaller or plainer one may do."""


class BusyError(ModelError):
    """The server asks for a pause, and it has been waited for as long as the request allows."""


def names_endpoint(name: str) -> bool:
    return name.strip().lower().startswith(("ollama:", "openai:"))


def request_errors() -> tuple[type[Exception], ...]:
    """All that a failed request raises. ValueError and ImportError come from unusable proxy settings."""
    import httpx2

    return httpx2.HTTPError, httpx2.InvalidURL, ValueError, ImportError


@dataclass(frozen=True)
class Endpoint:
    protocol: str  # "ollama" or "openai".
    model: str
    base: str  # What a route such as "embeddings" is appended to.
    query: str = field(repr=False)  # Some services take their key here.
    key: str = field(repr=False)

    @classmethod
    def parse(cls, name: str, url: str, key: str, section: str) -> "Endpoint":
        """From three settings; `section` is "embedding" or "extract". The address may stop at any depth."""
        protocol, _, model = name.strip().partition(":")
        protocol, url, key = protocol.lower(), url.strip(), key.strip()
        if not names_endpoint(name) or not model.strip():
            raise ModelError(f"the {section} model must be ollama:NAME or openai:NAME, not {name!r}")
        if not url and protocol == "openai":
            raise ModelError(f"{name} needs an address: `memtool config set {section}.url URL`")
        if not (key.isascii() and key.isprintable()):
            raise ModelError(f"{section}.key holds a line break or another character that no key has")
        url = url or OLLAMA_URL
        try:
            parts = urlsplit(url)
            usable = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
        except ValueError:
            usable = False
        if not usable or "@" in parts.netloc or not re.fullmatch(r"[!-~]+", url):
            raise ModelError(f"{section}.url must look like {OLLAMA_URL}, with no user name or password")
        path, had_route = _ROUTE.subn("", parts.path.rstrip("/"))
        if protocol == "ollama":
            path = re.sub(r"/(api|v1)$", "", path) + "/api"
        elif not had_route and not re.search(r"/v\d", path):
            path += "/v1"
        return cls(protocol, model.strip(), f"{parts.scheme}://{parts.netloc}{path}", parts.query, key)

    def error(self, cause: str, kind: type[ModelError] = ModelError) -> ModelError:
        """A one-line error. The cause may quote the server, which may quote the key."""
        secrets = [self.key, *(part.partition("=")[2] for part in self.query.split("&"))]
        for secret in filter(None, secrets):
            cause = cause.replace(secret, "[hidden]")
        cause = " ".join("".join(letter if letter.isprintable() else " " for letter in cause).split())
        return kind(f"{self.protocol}:{self.model} at {self.base}: {cause[:240]}")

    def post(self, route: str, body: dict[str, Any], seconds: float) -> Any:
        """The JSON that the server answers with. A busy server is waited for, up to `seconds` in all."""
        patience = seconds
        for usual in (*_PAUSES, None):
            status, data, retry_after = self._send(route, body, seconds)
            if status not in (429, 503, 529) or b"insufficient_quota" in data:
                break
            if usual is None or (pause := _pause(retry_after, usual)) > patience:
                raise self.error(f"is busy: it answered {status} {_complaint(data)}", BusyError)
            patience -= pause
            time.sleep(pause)
        if 300 <= status < 400:  # following it would carry the key elsewhere
            raise self.error(f"answered {status}, a redirect; set the address that it leads to")
        if status != 200:
            is_refusal = status in (400, 413, 422) or (status == 500 and _ABOUT_THE_REQUEST.search(data))
            raise self.error(
                f"answered {status} {_complaint(data)}", RefusedError if is_refusal else ModelError
            )
        try:
            return json.loads(data)
        except (ValueError, RecursionError):
            raise self.error("the answer is not JSON") from None

    def _send(self, route: str, body: dict[str, Any], seconds: float) -> tuple[int, bytes, str]:
        """The status, the body and the `Retry-After` header."""
        import httpx2

        headers = {"Content-Type": "application/json", "User-Agent": "memtool", "Accept-Encoding": "identity"}
        if self.key:
            headers["Authorization"] = f"Bearer {self.key}"
        url = f"{self.base}/{route}" + (f"?{self.query}" if self.query else "")
        payload = json.dumps({"model": self.model, **body}).encode()
        deadline = time.monotonic() + seconds
        try:
            with (
                _client(self.base) as client,
                client.stream("POST", url, content=payload, headers=headers, timeout=seconds) as response,
            ):
                data = self._read(response.iter_bytes(), deadline)
                return response.status_code, data, response.headers.get("Retry-After", "")
        except (httpx2.TimeoutException, TimeoutError):
            raise self.error(f"no answer in {seconds:g} seconds") from None
        except request_errors() as error:
            raise self.error(f"cannot be reached ({str(error) or type(error).__name__})") from None

    def _read(self, chunks: Iterator[bytes], deadline: float) -> bytes:
        data = bytearray()
        for chunk in chunks:
            data += chunk
            if time.monotonic() > deadline:
                raise TimeoutError
            if len(data) > _MOST_BYTES:
                raise self.error("the answer is far too long")
        return bytes(data)


def _pause(retry_after: str, usual: float) -> float:
    """The header holds seconds or a date."""
    from email.utils import mktime_tz, parsedate_tz

    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", retry_after.strip()):
        return float(retry_after)
    with suppress(ValueError, OverflowError):
        if moment := parsedate_tz(retry_after):
            return max(mktime_tz(moment) - time.time(), 0)
    return usual


def _client(url: str) -> "httpx2.Client":
    """A client for one request. A server on this machine is never reached through a proxy."""
    import httpx2

    parts = urlsplit(url)
    is_local = re.fullmatch(r"localhost|::1|127(\.\d+){3}", parts.hostname or "") is not None
    tls = _tls_context(with_certificates=parts.scheme == "https" or not is_local)
    return httpx2.Client(verify=tls, trust_env=not is_local)


@cache
def _tls_context(*, with_certificates: bool) -> "ssl.SSLContext":
    """Loading the certificates takes 35 ms. A context without them trusts no server."""
    import ssl

    import httpx2

    return httpx2.create_ssl_context() if with_certificates else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


def _complaint(data: bytes) -> str:
    """The reason in an error's body: Ollama gives text under "error", and OpenAI an object."""
    with suppress(ValueError, LookupError, TypeError, RecursionError):
        error = json.loads(data)["error"]
        return f"({error if isinstance(error, str) else error['message']})"
    return ""
