"""An Ollama or OpenAI-compatible server: its address, posting JSON to it, and asking it for a reply."""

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
from memtool.settings import Settings
from memtool.text import plain

if TYPE_CHECKING:
    import ssl

    import httpx2

OLLAMA_URL = "http://localhost:11434"
CHAT_SECONDS = 300.0  # A local model may need minutes.

_MOST_BYTES = 64 << 20
_ROUTE = re.compile(r"/(api/embed(dings)?|api/chat|embeddings|chat/completions)$")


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

    def error(self, cause: str) -> ModelError:
        """A one-line error. The cause may quote the server, which may quote the key."""
        secrets = [self.key, *(part.partition("=")[2] for part in self.query.split("&"))]
        for secret in filter(None, secrets):
            cause = cause.replace(secret, "[hidden]")
        cause = " ".join("".join(letter if letter.isprintable() else " " for letter in cause).split())
        return ModelError(f"{self.protocol}:{self.model} at {self.base}: {cause[:240]}")

    def post(self, route: str, body: dict[str, Any], seconds: float) -> Any:
        """The JSON that the server answers with. A redirect is an error: it would carry the key elsewhere."""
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
                status, data = response.status_code, self._read(response.iter_bytes(), deadline)
        except (httpx2.TimeoutException, TimeoutError):
            raise self.error(f"no answer in {seconds:g} seconds") from None
        except request_errors() as error:
            raise self.error(f"cannot be reached ({str(error) or type(error).__name__})") from None
        if 300 <= status < 400:
            raise self.error(f"answered {status}, a redirect; set the address that it leads to")
        if status != 200:
            raise self.error(f"answered {status} {_complaint(data)}")
        try:
            return json.loads(data)
        except (ValueError, RecursionError):
            raise self.error("the answer is not JSON") from None

    def _read(self, chunks: Iterator[bytes], deadline: float) -> bytes:
        data = bytearray()
        for chunk in chunks:
            data += chunk
            if time.monotonic() > deadline:
                raise TimeoutError
            if len(data) > _MOST_BYTES:
                raise self.error("the answer is far too long")
        return bytes(data)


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


def complete(settings: Settings, system: str, prompt: str, *, schema: dict[str, Any] | None = None) -> str:
    """The model's reply. Not every server holds it to the JSON `schema`, so the caller must check it."""
    endpoint = Endpoint.parse(settings.extract_model, settings.extract_url, settings.extract_key, "extract")
    messages = [{"role": "system", "content": plain(system)}, {"role": "user", "content": plain(prompt)}]
    body: dict[str, Any] = {"messages": messages, "stream": False}
    try:
        if endpoint.protocol == "ollama":
            body["options"] = {"temperature": 0}
            if schema is not None:
                body["format"] = schema
            choice = endpoint.post("chat", body, CHAT_SECONDS)
        else:  # No temperature: OpenAI's reasoning models reject any.
            if schema is not None:
                described = {"name": "answer", "schema": schema}
                body["response_format"] = {"type": "json_schema", "json_schema": described}
            choice = endpoint.post("chat/completions", body, CHAT_SECONDS)["choices"][0]
        reply, refusal = choice["message"].get("content"), choice["message"].get("refusal")
    except (LookupError, TypeError, AttributeError):
        raise endpoint.error("the answer holds no reply") from None
    if "length" in (choice.get("done_reason"), choice.get("finish_reason")):
        raise endpoint.error("the reply was cut off at the model's length limit")
    if not isinstance(reply, str):
        raise endpoint.error(f"the model refused ({refusal})" if refusal else "the answer holds no reply")
    return plain(reply)
