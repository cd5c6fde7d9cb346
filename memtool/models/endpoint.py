"""Embeddings from Ollama or an OpenAI-compatible server."""

import time
from collections.abc import Sequence

import numpy as np

from memtool.errors import ModelError
from memtool.models import download, folders
from memtool.models.folders import Floats
from memtool.models.http import BusyError, Endpoint, RefusedError

BATCH = 32
SECONDS = 10.0  # For any request; Ollama may have to load the model first.
SECONDS_PER_TEXT = 2.0
SLOW_SECONDS = 2.0  # A failure that took this long is not risked again...
PAUSE_SECONDS = 120.0  # ...for this long.

_TEXT_BYTES = 8000  # A token is at least a byte, and OpenAI rejects more than 8,192 of them.
_SHORTEST = 64  # A text of so few characters is not refused for its length.


class EndpointModel:
    def __init__(self, name: str, url: str = "", key: str = "") -> None:
        self._endpoint = endpoint = Endpoint.parse(name, url, key, "embedding")
        self.name = f"{endpoint.protocol}:{endpoint.model}"
        self.fingerprint = folders.digest(self.name, endpoint.base)
        self._batch = BATCH  # Smaller once the server has refused that many.

    def encode(self, texts: Sequence[str]) -> Floats:
        """A unit vector for each text."""
        inputs, answers, done, size = [_acceptable(text) for text in texts], [], 0, self._batch
        while batch := inputs[done : done + size]:
            try:
                answers.append(self._request(batch))
            except RefusedError:  # Too many texts, or one that is too long: servers word both in many ways.
                if len(batch) > 1:
                    size = self._batch = (len(batch) + 1) // 2
                elif len(batch[0]) > _SHORTEST:
                    inputs[done], size, self._batch = batch[0][: len(batch[0]) // 2], 1, BATCH
                else:
                    self._batch = BATCH
                    raise
            else:
                done, size = done + len(batch), self._batch
        if len({answer.shape[1] for answer in answers}) > 1:
            raise self._endpoint.error("its vectors changed width")
        return np.concatenate(answers) if answers else np.zeros((0, 0), np.float32)

    def problem(self) -> str | None:
        """Why the server is being left alone for now, if it is."""
        return download.recent_failure(self.fingerprint, PAUSE_SECONDS)

    def check(self) -> None:
        """Try the server now, whatever happened before."""
        download.forget_failure(self.fingerprint)
        self._request(["memtool"])

    def _request(self, texts: list[str]) -> Floats:
        if problem := self.problem():
            raise ModelError(problem)
        ollama = self._endpoint.protocol == "ollama"
        seconds, started = SECONDS + SECONDS_PER_TEXT * len(texts), time.monotonic()
        try:
            answer = self._endpoint.post("embed" if ollama else "embeddings", {"input": texts}, seconds)
        except RefusedError:
            raise
        except ModelError as error:
            # A quick failure costs nothing to repeat, and a server that was just started then works at once.
            if isinstance(error, BusyError) or time.monotonic() - started >= SLOW_SECONDS:
                download.record_failure(self.fingerprint, str(error))
            raise
        try:
            if ollama:
                listed = answer["embeddings"]
            else:
                placed = {item.get("index", at): item["embedding"] for at, item in enumerate(answer["data"])}
                listed = [placed[at] for at in range(len(answer["data"]))]
            rows = np.array(listed)
            sound = rows.ndim == 2 and len(rows) == len(texts) and rows.dtype.kind in "fi"
        except (LookupError, TypeError, AttributeError, ValueError):
            sound = False
        if not sound or not (np.abs(rows) < 1e15).all() or not rows.any(axis=1).all():
            raise self._endpoint.error("the answer does not hold a vector for each text")
        return folders.unit_rows(rows.astype(np.float32))


def _acceptable(text: str) -> str:
    """The text as any server takes it: not empty, not too long, and valid Unicode."""
    return text.encode(errors="replace")[:_TEXT_BYTES].decode(errors="ignore").strip() or "(empty)"
