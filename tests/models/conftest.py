import os

import pytest

from memtool.errors import ModelError, Reporter
from memtool.models import download
from tests.models.endpoint_server import HubServer


class Recorder(Reporter):
    def __init__(self):
        self.notices, self.steps = [], []

    def notice(self, message):
        self.notices.append(message)

    def progress(self, task, done, total):
        self.steps.append((task, done, total))


@pytest.fixture
def recorder():
    return Recorder()


@pytest.fixture
def model_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("MEMTOOL_MODEL_CACHE", str(tmp_path / "model cache"))
    return tmp_path / "model cache"


@pytest.fixture
def fake_hub(model_cache, monkeypatch):
    with HubServer() as server:
        monkeypatch.setenv("HF_ENDPOINT", server.url)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
        monkeypatch.delenv("HF_TOKEN", raising=False)
        yield server


@pytest.fixture
def from_real_hub(real_models, monkeypatch):
    """Calls a function that may download into the tests' lasting cache. Only CI insists on a hub."""
    monkeypatch.setenv("MEMTOOL_MODEL_CACHE", str(real_models))
    monkeypatch.setattr(download, "WAIT_SECONDS", 900)
    if os.environ.get("CI"):
        monkeypatch.setattr(download, "RETRY_SECONDS", 0)

    def call(function, *arguments, **keywords):
        try:
            return function(*arguments, **keywords)
        except ModelError as error:
            if os.environ.get("CI") or not ("cannot download" in str(error) or download.offline()):
                raise
            pytest.skip(str(error))

    return call
