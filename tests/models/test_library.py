import json
import os
import subprocess
import sys
import threading
import time

import model2vec
import numpy as np
import pytest

from memtool.errors import ModelError, Reporter
from memtool.files import locked
from memtool.models import download
from memtool.models.bert import Bert
from memtool.models.library import STAND_IN, describe, fetch, load
from memtool.settings import DEFAULT_MODEL, Settings
from tests.models.endpoint_server import Answer
from tests.models.tiny import write_tiny_bert, write_tiny_model

pytestmark = pytest.mark.usefixtures("fake_hub")

QUIET = Reporter()
LOAD = "from memtool.models.library import *; print(load(Settings(), Reporter(), fetch=True).fingerprint)"


@pytest.fixture
def potion(tmp_path):
    return write_tiny_model(tmp_path / "potion", [["car", "automobile"]])


@pytest.fixture
def encoder(tmp_path):
    return write_tiny_bert(tmp_path / "encoder", ["[unused0]", "car", "tea"])


def get(model=DEFAULT_MODEL, reporter=QUIET, fetch=True):
    return load(Settings(model=model), reporter, fetch=fetch)


def test_none_is_silent(recorder, fake_hub):
    assert get(" None ", recorder) is None
    assert fetch(Settings(model="none"), recorder) is None
    assert describe(Settings(model="none")).kind == "none"
    assert not recorder.notices + fake_hub.requests


def test_a_folder_is_used_where_it_is(potion, model_cache, monkeypatch):
    monkeypatch.setenv("HOME", str(potion.parent))
    monkeypatch.setenv("USERPROFILE", str(potion.parent))
    assert get("~/potion").folder == potion.resolve()
    assert not model_cache.exists()


@pytest.mark.parametrize("name", ["./missing", "potion", "a/../b", "../a", "a/b/c", "a/b?c", "a\0b"])
def test_a_name_that_is_nothing_never_reaches_the_hub(name, fake_hub):
    with pytest.raises(ModelError, match="neither a folder nor a hub id"):
        get(name)
    assert not fake_hub.requests


def test_the_default_is_downloaded_once_and_only_when_allowed(fake_hub, potion, recorder):
    fake_hub.models[DEFAULT_MODEL] = potion
    with pytest.raises(ModelError, match="not here yet; `memtool model fetch`"):
        get(fetch=False)
    assert not describe(Settings()).ready
    assert not fake_hub.requests

    assert get(reporter=recorder).name == DEFAULT_MODEL
    size = (potion / "model.safetensors").stat().st_size
    assert recorder.steps[-1] == (f"Downloading {DEFAULT_MODEL}", size, size)
    assert {request.headers["User-Agent"] for request in fake_hub.requests} == {"memtool"}

    fake_hub.requests.clear()
    assert (
        get().fingerprint
        == get(fetch=False).fingerprint
        == fetch(Settings(encoder="none"), QUIET).fingerprint
    )
    info = describe(Settings())
    assert (info.ready, info.kind, info.dimensions, info.problem) == (True, "static", 128, None)
    assert not fake_hub.requests


def test_a_refused_default_gives_way_to_a_distillation_until_fetched(fake_hub, encoder, potion, recorder):
    fake_hub.models[STAND_IN] = encoder
    first = get(reporter=recorder)
    assert first.name == describe(Settings()).name == f"local distillation of {STAND_IN}"
    assert len(recorder.notices) == 1
    assert fetch(Settings(), QUIET).fingerprint == first.fingerprint

    fake_hub.models[DEFAULT_MODEL] = potion
    assert get().fingerprint == first.fingerprint
    assert fetch(Settings(), QUIET).name == get(fetch=False).name == DEFAULT_MODEL


def test_only_a_refusal_of_the_default_brings_the_stand_in(fake_hub, encoder):
    fake_hub.models[STAND_IN] = encoder
    with pytest.raises(ModelError, match=r"some/other.*403"):
        get("some/other")
    fake_hub.override = lambda request: Answer(status=503) if DEFAULT_MODEL in request.path else None
    with pytest.raises(ModelError, match="503"):
        get()


def test_a_failure_is_not_repeated_for_a_day_unless_asked(fake_hub, potion, model_cache):
    for _ in range(3):
        with pytest.raises(ModelError, match=r"^cannot download .*`memtool model fetch` tries again$"):
            get()
    assert len(fake_hub.requests) == 2  # The default, and its stand-in.
    assert "403" in describe(Settings()).problem
    with pytest.raises(ModelError):
        fetch(Settings(), QUIET)
    assert len(fake_hub.requests) == 4

    fake_hub.models[DEFAULT_MODEL] = potion
    (record,) = (model_cache / "failures").iterdir()
    os.utime(record, (0, time.time() - 25 * 3600))
    assert get().name == DEFAULT_MODEL


def test_a_silent_or_absent_hub_is_given_up_on(fake_hub, monkeypatch):
    monkeypatch.setattr(download, "SILENCE_SECONDS", 0.1)
    fake_hub.hang = True
    with pytest.raises(ModelError, match=r"no answer from the hub .*timed out"):
        get()
    fake_hub.stop()
    with pytest.raises(ModelError, match=r"no answer from the hub .*refused"):
        fetch(Settings(), QUIET)


def test_offline_mode_is_honoured_and_not_held_against_the_hub(fake_hub, potion, monkeypatch):
    fake_hub.models[DEFAULT_MODEL] = potion
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    with pytest.raises(ModelError, match="HF_HUB_OFFLINE"):
        get()
    assert not fake_hub.requests
    monkeypatch.delenv("HF_HUB_OFFLINE")
    assert get().name == DEFAULT_MODEL


@pytest.mark.parametrize("file", ["config.json", "tokenizer.json", "model.safetensors"])
@pytest.mark.parametrize("answer", [Answer(b"<html>Log in"), Answer(b"{", headers={"Content-Length": "99"})])
def test_a_bad_download_is_not_kept(fake_hub, potion, model_cache, file, answer):
    fake_hub.models[DEFAULT_MODEL] = potion
    fake_hub.override = lambda request: answer if request.path.endswith(file) else None
    with pytest.raises(ModelError):
        get()
    assert {path.name for path in model_cache.iterdir()} == {".lock", "failures"}


def test_damage_in_the_cache_is_repaired(fake_hub, potion):
    fake_hub.models[DEFAULT_MODEL] = potion
    folder = get().folder
    (folder / "model.safetensors").unlink()
    assert "model.safetensors" in describe(Settings()).problem
    assert get().encode(["car"]).any()
    (folder / "tokenizer.json").write_text("{")
    assert fetch(Settings(), QUIET).encode(["car"]).any()


def test_a_cache_that_cannot_be_written_is_a_model_error(model_cache):
    model_cache.write_text("a file is in the way")
    with pytest.raises(ModelError, match=r"cannot store .*model cache"):
        get()


def test_processes_share_one_download_and_write_nowhere_else(fake_hub, encoder, tmp_path):
    fake_hub.models[STAND_IN] = encoder
    home = tmp_path / "empty home"
    home.mkdir()
    environment = os.environ | dict.fromkeys(("HOME", "XDG_CACHE_HOME", "HF_HOME"), str(home))
    command = [sys.executable, "-c", LOAD]
    processes = [subprocess.Popen(command, stdout=subprocess.PIPE, env=environment) for _ in range(3)]
    assert {process.communicate()[0].decode().strip() for process in processes} == {get().fingerprint}
    assert sum(request.path.startswith("/files") for request in fake_hub.requests) == 1
    assert not list(home.iterdir())


def test_a_killed_download_leaves_no_half_model(fake_hub, potion, model_cache):
    fake_hub.models[DEFAULT_MODEL] = potion
    reached, killed = threading.Event(), threading.Event()

    def stall(request):
        if request.path.endswith("safetensors"):
            reached.set()
            killed.wait(60)

    fake_hub.override = stall
    with subprocess.Popen([sys.executable, "-c", LOAD]) as process:
        assert reached.wait(60)
        process.kill()
    killed.set()
    assert not describe(Settings()).ready
    assert get().name == DEFAULT_MODEL
    assert not (model_cache / ".partial").exists()


def test_waiting_for_another_process_ends_and_is_not_remembered(fake_hub, potion, model_cache, monkeypatch):
    fake_hub.models[DEFAULT_MODEL] = potion
    monkeypatch.setattr(download, "WAIT_SECONDS", 0.05)
    with locked(model_cache / ".lock", 1), pytest.raises(ModelError, match="still fetching"):
        get()
    assert get().name == DEFAULT_MODEL


def test_another_architecture_is_refused_before_its_weights_are_downloaded(fake_hub, encoder):
    (encoder / "config.json").write_text(json.dumps({"model_type": "mpnet"}))
    fake_hub.models["some/mpnet"] = encoder
    with pytest.raises(ModelError, match=r"not a BERT-shaped model.*mpnet"):
        get("some/mpnet")
    assert len(fake_hub.requests) == 1


def test_an_encoder_in_a_folder_is_distilled_once_and_again_when_it_changes(encoder, recorder):
    with pytest.raises(ModelError, match="not here yet"):
        get(str(encoder), fetch=False)
    model = get(str(encoder), recorder)
    assert recorder.steps[-1][1:] == (model.size - 1,) * 2
    assert get(str(encoder), fetch=False).fingerprint == model.fingerprint
    write_tiny_bert(encoder, ["car"])
    assert get(str(encoder)).size == model.size - 2


def test_distilling_keeps_the_encoders_angles_and_weighs_rare_tokens_more(encoder):
    model, bert = get(str(encoder)), Bert(encoder)
    ids = np.delete(np.arange(model.size), 4)  # All but the placeholder.
    pooled = np.array([bert.states(np.array([2, number, 3]), [3]).mean(axis=0) for number in ids])
    pooled -= pooled.mean(axis=0)
    vectors = model.vectors(ids)
    weights = np.linalg.norm(vectors, axis=1) / np.linalg.norm(pooled, axis=1)
    assert (np.diff(weights) > 0).all()
    vectors /= weights[:, None]
    np.testing.assert_allclose(vectors @ vectors.T, pooled @ pooled.T, atol=1e-3)
    theirs = model2vec.StaticModel.from_pretrained(model.folder)
    np.testing.assert_allclose(model.encode(["car tea"]), theirs.encode(["car tea"]), atol=1e-5)
