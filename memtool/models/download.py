"""Downloading a model from the Hugging Face hub into the cache: once, whole or not at all.

The hub's own client is not used: it takes time-outs from the environment, retries for minutes, describes
this machine in its headers, and keeps files outside the model cache.
"""

import os
import re
import shutil
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from enum import Enum, auto
from pathlib import Path
from typing import Any, TypeVar

from memtool import locations
from memtool.errors import ModelError, Reporter, explain
from memtool.files import LockBusyError, locked, sync_folder, write_atomically
from memtool.models import folders
from memtool.models.folders import digest
from memtool.models.http import request_errors
from memtool.settings import DEFAULT_MODEL

CONNECT_SECONDS = 5.0
SILENCE_SECONDS = 30.0
RETRY_SECONDS = 24 * 3600  # A failed download is not tried again unasked for this long.
WAIT_SECONDS = 120.0  # for another process that is fetching a model

_ID = re.compile(r"\w[\w.-]{0,95}/\w[\w.-]{0,95}", re.ASCII)
_REFUSALS = (401, 403, 404, 410, 451)


Opened = TypeVar("Opened")


class Fetch(Enum):
    NEVER = auto()
    IF_DUE = auto()  # When the model is missing, and did not fail lately.
    NOW = auto()


class RefusedError(ModelError):
    """The hub answered, and will not serve this model."""


def is_id(name: str) -> bool:
    return _ID.fullmatch(name) is not None


def address() -> str:
    return (os.environ.get("HF_ENDPOINT") or "https://huggingface.co").rstrip("/")


def offline() -> bool:
    return os.environ.get("HF_HUB_OFFLINE", "").lower() in ("1", "on", "true", "yes")


def named_folder(name: str) -> Path | None:
    """The folder that a setting names; None when it names a model on the hub."""
    path = os.path.expanduser(name)
    if name != DEFAULT_MODEL and os.path.isdir(path):
        return Path(os.path.realpath(path))
    if not is_id(name):
        raise ModelError(f"the model {name!r} is neither a folder nor a hub id such as {DEFAULT_MODEL}")
    return None


def place(name: str) -> Path:
    return Path(locations.models_home(), name.replace("/", "--"))


def obtain(
    name: str,
    find: Callable[[], Opened | None],
    make: Callable[[Path], None],
    when: Fetch,
    *,
    command: str = "memtool model fetch",
) -> Opened:
    """What `find` opens, after `make` has installed it if need be. `make` is given a scratch folder."""
    subject = f"{name} at {address()}"

    def settled() -> Opened | None:
        try:
            if (found := find()) is not None:
                return found
        except ModelError as error:  # What is damaged counts as missing.
            if when is Fetch.NEVER:
                raise ModelError(f"{error}; `{command}` replaces it") from None
        if when is not Fetch.NOW and (problem := recent_failure(subject, RETRY_SECONDS)):
            raise ModelError(problem)
        if when is Fetch.NEVER:
            raise ModelError(f"the model {name} is not here yet; `{command}` gets it")
        return None

    if (found := settled()) is not None:
        return found
    if offline() and is_id(name):
        raise ModelError(f"the model {name} is not here yet, and HF_HUB_OFFLINE forbids downloading it")
    scratch = place(".partial")
    try:
        with locked(place(".lock"), 3600 if when is Fetch.NOW else WAIT_SECONDS):
            if (found := settled()) is not None:  # Another process did the work while this one waited.
                return found
            try:
                shutil.rmtree(scratch, ignore_errors=True)  # Left by a process that was killed.
                scratch.mkdir()
                make(scratch)
            except (ModelError, OSError) as error:
                shutil.rmtree(scratch, ignore_errors=True)  # On a full disk, this makes room for the record.
                cause = f"cannot store {name}: {explain(error)}" if isinstance(error, OSError) else error
                record_failure(subject, problem := f"{cause}; `{command}` tries again")
                raise ModelError(problem) from None
            finally:
                shutil.rmtree(scratch, ignore_errors=True)
            forget_failure(subject)
    except LockBusyError:
        raise ModelError("another memtool process is still fetching a model") from None
    except OSError as error:
        raise ModelError(f"cannot store {name}: {explain(error)}") from None
    return obtain(name, find, make, Fetch.NEVER, command=command)


def install(finished: Path, target: Path) -> None:
    """Move a finished folder from the scratch folder to its place, over a damaged one if there is one."""
    for path in filter(Path.is_file, finished.rglob("*")):
        with open(path, "r+b") as file:
            os.fsync(file.fileno())
    discard(target, finished.parent)
    finished.rename(target)
    sync_folder(target.parent)


def discard(folder: Path, scratch: Path) -> None:
    """Take a folder out of the cache in one step. It is deleted with the scratch folder."""
    with suppress(FileNotFoundError):
        folder.rename(scratch / f"old-{folder.name}")


def download(name: str, folder: Path, reporter: Reporter, check: Callable[[dict[str, Any]], None]) -> None:
    """Fetch a model's three files. `check` sees the config first, and raises to spare a useless download."""
    folder.mkdir()
    _save(name, folder, folders.CONFIG, Reporter())
    try:
        config = folders.read_config(folder)
    except ModelError:
        raise ModelError(f"cannot download {name}: the hub answered with something else") from None
    check(config)
    _save(name, folder, folders.TOKENIZER, Reporter())
    _save(name, folder, folders.TENSORS, reporter)


def download_optional(name: str, folder: Path, paths: Iterable[str]) -> None:
    """Fetch those of these small files that the model has."""
    for path in paths:
        with suppress(RefusedError):
            _save(name, folder, path, Reporter())


def _save(name: str, folder: Path, path: str, reporter: Reporter) -> None:
    import httpx2

    url, task = f"{address()}/{name}/resolve/main/{path}", f"Downloading {name}"
    headers = {"User-Agent": "memtool", "Accept-Encoding": "identity"}
    if token := os.environ.get("HF_TOKEN", "").strip():
        if not (token.isascii() and token.isprintable()):
            raise ModelError(f"cannot download {name}: HF_TOKEN holds a character that no token has")
        headers["Authorization"] = f"Bearer {token}"
    timeout = httpx2.Timeout(SILENCE_SECONDS, connect=CONNECT_SECONDS)
    try:
        with httpx2.stream("GET", url, headers=headers, timeout=timeout, follow_redirects=True) as response:
            if (status := response.status_code) != 200:
                failure = RefusedError if status in _REFUSALS else ModelError
                raise failure(f"cannot download {name}: the hub answered {status} for its {path}")
            total = int(response.headers.get("Content-Length", 0))
            (folder / path).parent.mkdir(exist_ok=True)
            with open(folder / path, "wb") as file:
                for chunk in response.iter_bytes(1 << 18):
                    file.write(chunk)
                    if file.tell() != total:
                        reporter.progress(task, file.tell(), total)
                reporter.progress(task, file.tell(), file.tell())
    except request_errors() as error:
        cause = " ".join(str(error).split()).rstrip(".") or type(error).__name__
        raise ModelError(f"cannot download {name}: no answer from the hub ({cause})") from None


def _failure_file(subject: str) -> Path:
    return Path(locations.models_home(), "failures", digest(subject))


def record_failure(subject: str, message: str) -> None:
    with suppress(OSError):
        write_atomically(_failure_file(subject), message.encode(errors="replace"), 0o600)


def recent_failure(subject: str, seconds: float) -> str | None:
    """The message of a failure within the last `seconds`."""
    with suppress(OSError):
        if abs(time.time() - _failure_file(subject).stat().st_mtime) < seconds:
            return _failure_file(subject).read_text("utf-8", "replace")
    return None


def forget_failure(subject: str) -> None:
    with suppress(OSError):
        _failure_file(subject).unlink()
