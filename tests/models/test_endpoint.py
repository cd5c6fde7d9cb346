import time
from email.utils import formatdate
from types import SimpleNamespace

import numpy as np
import pytest

from memtool.errors import ModelError, Reporter
from memtool.models import endpoint, http
from memtool.models.chat import complete
from memtool.models.http import Endpoint
from memtool.models.library import describe, fetch, load
from memtool.settings import Settings
from tests.models.endpoint_server import Answer, EndpointServer

KEY = "made-up-key-1234"


@pytest.fixture
def server(model_cache):
    with EndpointServer([["car", "automobile"]], key=KEY) as server:
        yield server


@pytest.fixture(params=["ollama", "openai"])
def settings(request, server):
    name = f"{request.param}:some-model:latest"
    embedding = {"model": name, "embedding_url": server.url, "embedding_key": KEY}
    return Settings(**embedding, extract_model=name, extract_url=server.url, extract_key=KEY)


@pytest.fixture
def model(settings):
    return load(settings, Reporter(), fetch=False)


def test_texts_go_in_batches_and_come_back_in_order(model, server):
    texts = [f"note {number}" for number in range(70)] + ["note 3"]
    expected = np.array([server.vector(text) for text in texts])
    vectors = model.encode(texts)
    assert vectors.dtype == np.float32
    np.testing.assert_allclose(vectors, expected / np.linalg.norm(expected, axis=1)[:, None], atol=1e-6)
    assert [len(request.body["input"]) for request in server.requests] == [32, 32, 7]
    assert server.requests[0].body["model"] == "some-model:latest"


def test_empty_huge_and_broken_texts_are_accepted(model):
    assert model.encode(["", " \n", "记" * 50_000, "caf\udce9"]).shape == (4, 256)
    assert len(model.encode([])) == 0


@pytest.mark.parametrize(
    ("name", "url", "base"),
    [
        ("ollama:m", "", "http://localhost:11434/api"),
        ("Ollama:m", "http://h:1/api/embed/", "http://h:1/api"),
        ("ollama:m", "http://h/behind/v1", "http://h/behind/api"),
        ("openai:m", " https://h/ ", "https://h/v1"),
        ("openai:m", "https://h/v1/", "https://h/v1"),
        ("openai:m", "https://h/v1/chat/completions", "https://h/v1"),
        ("openai:m", "https://h/v1beta/openai", "https://h/v1beta/openai"),
        ("openai:m", "https://h/deployments/d/embeddings?api-version=1", "https://h/deployments/d"),
    ],
)
def test_an_address_may_be_given_to_any_depth(name, url, base):
    assert Endpoint.parse(name, url, "", "embedding").base == base


@pytest.mark.parametrize(
    ("name", "url", "key"),
    [
        ("ollama:", "", ""),
        ("gpt", "", ""),
        ("openai:m", "", KEY),
        ("ollama:m", "h:11434", ""),
        ("ollama:m", "file:///tmp", ""),
        ("ollama:m", "http://h:port", ""),
        ("ollama:m", "http://[", ""),
        ("ollama:m", f"http://me:{KEY}@h", ""),
        ("ollama:m", "", f"{KEY}\nmore"),
    ],
)
def test_bad_settings_are_explained_without_the_key(name, url, key):
    with pytest.raises(ModelError, match="embedding") as caught:
        Endpoint.parse(name, url, key, "embedding")
    assert KEY not in str(caught.value)


def test_a_key_that_the_server_quotes_is_hidden(model, server):
    server.key = "another"
    with pytest.raises(ModelError, match=r"401 \(Incorrect API key provided: Bearer \[hidden\]\)"):
        model.encode(["car"])


def test_a_servers_complaint_stays_one_harmless_line(model, server):
    server.override = lambda request: Answer({"error": "no\n\x1b[2Jmodel" + "!" * 9000}, 404)
    with pytest.raises(ModelError, match="404") as caught:
        model.encode(["car"])
    assert str(caught.value).isprintable() and len(str(caught.value)) < 400


@pytest.mark.parametrize("status", [301, 302, 307])
def test_redirects_are_not_followed(model, server, status):
    with EndpointServer() as elsewhere:
        server.override = lambda request: Answer(status=status, headers={"Location": elsewhere.url})
        with pytest.raises(ModelError, match="redirect"):
            model.encode(["car"])
        assert not elsewhere.requests


def test_a_local_server_is_not_reached_through_a_proxy(model, monkeypatch):
    with EndpointServer() as proxy:
        monkeypatch.setenv("http_proxy", proxy.url)
        monkeypatch.setenv("no_proxy", "")
        assert model.encode(["car"]).any()
        assert not proxy.requests


@pytest.mark.parametrize(
    "rows",
    [[], [[1]], [[1], [1, 2]], [[], []], [["1"], ["2"]], [[None], [1]], [[np.nan], [1]], [[0], [1]], [1, 2]],
)
def test_anything_but_a_vector_for_each_text_is_an_error(model, server, rows):
    data = [{"index": at, "embedding": row} for at, row in enumerate(rows)]
    server.override = lambda request: Answer({"embeddings": rows, "data": data})
    with pytest.raises(ModelError, match="a vector for each text"):
        model.encode(["a", "b"])


@pytest.mark.parametrize("body", [b"<html>", b"\xff", [], None, {}, {"data": 1, "message": 1, "choices": []}])
def test_an_answer_in_another_protocol_is_an_error(settings, model, server, body):
    server.override = lambda request: Answer(body)
    with pytest.raises(ModelError, match="the answer"):
        model.encode(["car"])
    with pytest.raises(ModelError, match="the answer"):
        complete(settings, "system", "prompt")


def test_a_server_that_is_down_is_an_error(model, server):
    server.stop()
    with pytest.raises(ModelError, match="cannot be reached"):
        model.encode(["car"])


def test_a_silent_server_is_waited_for_once(settings, server, monkeypatch):
    server.hang = True
    with monkeypatch.context() as patch:
        for name, seconds in (("SECONDS", 0.5), ("SECONDS_PER_TEXT", 0), ("SLOW_SECONDS", 0.2)):
            patch.setattr(endpoint, name, seconds)
        for _ in range(3):
            with pytest.raises(ModelError, match=r"no answer in 0\.5 seconds"):
                load(settings, Reporter(), fetch=True).encode(["car"])
    assert len(server.requests) == 1
    assert not describe(settings).ready
    server.hang = False
    assert fetch(settings, Reporter()).encode(["car"]).any()
    assert describe(settings).ready


def test_chat_sends_the_schema_and_returns_the_reply(settings, server):
    server.reply = lambda request: "/".join(message["content"] for message in request.body["messages"])
    assert complete(settings, "rules", "记忆", schema={"type": "object"}) == "rules/记忆"
    body = server.requests[0].body
    if settings.extract_model.startswith("ollama"):
        assert body["format"] == {"type": "object"}
    else:
        assert body["response_format"]["json_schema"]["schema"] == {"type": "object"}


@pytest.mark.parametrize(
    ("choice", "expected"),
    [
        ({"message": {"content": None, "refusal": "not that"}}, r"refused \(not that\)"),
        ({"message": {"content": "{"}, "finish_reason": "length"}, "cut off"),
        ({"message": {"content": "{"}, "done_reason": "length"}, "cut off"),
    ],
)
def test_a_refused_or_unfinished_reply_is_an_error(settings, server, choice, expected):
    server.override = lambda request: Answer({**choice, "choices": [choice]})
    with pytest.raises(ModelError, match=expected):
        complete(settings, "system", "prompt")


@pytest.mark.parametrize(("status", "most", "longest"), [(400, 10, 9999), (413, 99, 300), (500, 3, 300)])
def test_a_refused_batch_is_made_smaller_and_then_its_text_shorter(model, server, status, most, longest):
    def limit(request):
        if len(texts := request.body["input"]) > most or max(map(len, texts)) > longest:
            return Answer({"error": "the input length exceeds the context length"}, status)
        return None

    server.override = limit
    texts = [f"note {number}" for number in range(40)]
    texts[21] = "car " * 500
    expected = np.array([server.vector(text) for text in texts])
    np.testing.assert_allclose(
        model.encode(texts), expected / np.linalg.norm(expected, axis=1)[:, None], atol=0.02
    )
    if most == 10:  # the size that works is kept
        assert [len(request.body["input"]) for request in server.requests] == [32, 16, *[8] * 5]


def test_a_server_that_refuses_everything_is_soon_given_up(model, server):
    server.override = lambda request: Answer({"error": "not an embedding model"}, 400)
    with pytest.raises(ModelError, match="not an embedding model"):
        model.encode(["word " * 1000] * 100)
    assert len(server.requests) < 20


@pytest.fixture
def pauses(monkeypatch):
    taken = []
    monkeypatch.setattr(
        http, "time", SimpleNamespace(monotonic=time.monotonic, time=lambda: 1e9, sleep=taken.append)
    )
    return taken


@pytest.mark.parametrize(
    ("asked", "pause"), [("7", 7), (formatdate(1e9 + 5, usegmt=True), 5), ("", 1), ("soon", 1)]
)
def test_a_busy_server_is_asked_again_when_it_says(settings, model, server, pauses, asked, pause):
    busy = Answer(status=429, headers={"Retry-After": asked} if asked else {})
    server.override = lambda request: busy if len(server.requests) % 2 else None
    assert model.encode(["car"]).any() and complete(settings, "system", "prompt") == "{}"
    assert pauses == [pause, pause]


@pytest.mark.parametrize(("headers", "expected"), [({"Retry-After": "100"}, []), ({}, [1, 2, 4])])
def test_a_server_that_stays_busy_is_left_alone(model, server, pauses, headers, expected):
    server.override = lambda request: Answer(status=429, headers=headers)
    for _ in range(2):
        with pytest.raises(ModelError, match="is busy"):
            model.encode(["car"])
    assert (pauses, len(server.requests)) == (expected, len(expected) + 1)


@pytest.mark.parametrize("takes", [["json", {"type": "json_object"}, None], [None]])
def test_chat_asks_more_plainly_where_a_schema_is_refused(settings, server, takes):
    def asked(request):
        return request.body.get("format") or request.body.get("response_format")

    refusal = Answer({"error": {"message": "This response_format type is unavailable now"}}, 400)
    server.override = lambda request: None if asked(request) in takes else refusal
    assert complete(settings, "Reply with JSON", "prompt", schema={"type": "object"}) == "{}"
    assert bool(asked(server.requests[-1])) == (len(takes) > 1)
