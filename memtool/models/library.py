"""From the `model` setting to an embedding model that is ready to use."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from memtool.errors import ModelError, Reporter
from memtool.models import download, folders
from memtool.models.download import Fetch
from memtool.models.endpoint import EndpointModel
from memtool.models.http import names_endpoint
from memtool.models.static import DISTILLED_FROM, StaticModel, is_static
from memtool.settings import DEFAULT_MODEL, Settings

if TYPE_CHECKING:
    from memtool.models.encoder import Encoder

Model = StaticModel | EndpointModel

STAND_IN = "sentence-transformers/all-MiniLM-L6-v2"  # Distilled where the hub refuses the default.


@dataclass(frozen=True)
class ModelInfo:
    configured: str
    name: str  # What is really used: it differs from `configured` for a distillation.
    kind: Literal["static", "endpoint", "none"]
    ready: bool
    folder: str | None = None
    dimensions: int | None = None
    problem: str | None = None


def load(settings: Settings, reporter: Reporter, *, fetch: bool) -> Model | None:
    """The configured model, or None when it is switched off. Only `fetch` allows a download or distilling.

    Raises ModelError, with one line for the user, when there is none to be had.
    """
    return _open(settings, reporter, Fetch.IF_DUE if fetch else Fetch.NEVER)


def fetch(settings: Settings, reporter: Reporter) -> Model | None:
    """Like `load`, but it disregards earlier failures and makes sure that the model works."""
    model = _open(settings, reporter, Fetch.NOW)
    if model is not None:
        model.check()
    try:
        _encoder(settings, reporter, Fetch.NOW)
    except ModelError as error:
        if settings.encoder:
            raise
        reporter.notice(f"no sentence encoder: {error}")
    return model


def load_encoder(settings: Settings, reporter: Reporter, *, fetch: bool) -> "Encoder | None":
    """The sentence encoder, or None when there is to be none. Otherwise as `load`."""
    return _encoder(settings, reporter, Fetch.IF_DUE if fetch else Fetch.NEVER)


def _encoder_name(settings: Settings) -> str | None:
    """Unless one is named: the default beside the default model, or the transformer that `model` names."""
    model, named = settings.model.strip() or DEFAULT_MODEL, settings.encoder.strip()
    if "none" in (model.lower(), named.lower()):
        return None
    if named or model == DEFAULT_MODEL:
        return named or STAND_IN
    if names_endpoint(model):
        return None
    config = folders.read_config(download.named_folder(model) or download.place(model))
    return model if not is_static(config) or config.get(DISTILLED_FROM) == model else None


def _encoder(settings: Settings, reporter: Reporter, when: Fetch) -> "Encoder | None":
    if (name := _encoder_name(settings)) is None:
        return None
    from memtool.models.bert import check_architecture
    from memtool.models.encoder import Encoder

    def opened(folder: Path, called: str | None) -> Encoder:
        encoder = Encoder(folder, called)
        if when is Fetch.NOW:
            encoder.encode(["memtool", "mémoire"])
        return encoder

    if folder := download.named_folder(name):
        return opened(folder, None)
    target = download.place(f"{name}.encoder")

    def make(scratch: Path) -> None:
        download.download(name, scratch / "model", reporter, lambda config: check_architecture(name, config))
        _install_encoder(name, scratch / "model")

    return download.obtain(name, lambda: opened(target, name) if target.exists() else None, make, when)


def _install_encoder(name: str, downloaded: Path) -> None:
    from memtool.models.encoder import OPTIONAL_FILES, Encoder

    download.download_optional(name, downloaded, OPTIONAL_FILES)
    Encoder(downloaded, name).encode(["mémoire"])  # Refuses what would not work, before it is kept.
    download.install(downloaded, download.place(f"{name}.encoder"))


def describe(settings: Settings) -> ModelInfo:
    """The state of the configured model, without the network."""
    configured = settings.model
    try:
        model = load(settings, Reporter(), fetch=False)
        if isinstance(model, StaticModel):
            folders.require_tokenizers()
    except ModelError as error:
        kind: Literal["static", "endpoint"] = "endpoint" if names_endpoint(configured) else "static"
        return ModelInfo(configured, configured, kind, ready=False, problem=str(error))
    if model is None:
        return ModelInfo(configured, "none", "none", ready=False)
    if isinstance(model, EndpointModel):
        problem = model.problem()
        return ModelInfo(configured, model.name, "endpoint", ready=problem is None, problem=problem)
    return ModelInfo(configured, model.name, "static", True, str(model.folder), model.dimensions)


def _open(settings: Settings, reporter: Reporter, when: Fetch) -> Model | None:
    name = settings.model.strip() or DEFAULT_MODEL
    if name.lower() == "none":
        return None
    if names_endpoint(name):
        return EndpointModel(name, settings.embedding_url, settings.embedding_key)
    if folder := download.named_folder(name):
        return _from_folder(folder, reporter, when)
    if name == DEFAULT_MODEL:
        return _default(reporter, when)
    return download.obtain(
        name, lambda: _cached(name, when), lambda scratch: _download(name, scratch, reporter), when
    )


def _default(reporter: Reporter, when: Fetch) -> StaticModel:
    """The default model, or its stand-in. That stays until `fetch`, so no index is rebuilt unasked."""
    refused = download.place(f"{DEFAULT_MODEL}.refused")
    try_hub = when is Fetch.NOW

    def find() -> StaticModel | None:
        model = _cached(DEFAULT_MODEL, when)
        return _cached(STAND_IN, when) if model is None and not try_hub and refused.exists() else model

    def make(scratch: Path) -> None:
        nonlocal try_hub
        try_hub = False
        try:
            _download(DEFAULT_MODEL, scratch, reporter)
        except download.RefusedError:
            download.discard(download.place(DEFAULT_MODEL), scratch)
            if not _works(STAND_IN):
                _download(STAND_IN, scratch, reporter)
            refused.touch()
            reporter.notice(f"the hub refuses {DEFAULT_MODEL}; using a local distillation of {STAND_IN}")

    return download.obtain(DEFAULT_MODEL, find, make, when)


def _from_folder(folder: Path, reporter: Reporter, when: Fetch) -> StaticModel:
    config = folders.read_config(folder)
    if is_static(config):
        return StaticModel(folder)
    _check_usable(str(folder), config)
    key = f"folder-{folders.digest(str(folder), folders.fingerprint(folder))}"

    def make(scratch: Path) -> None:
        download.install(_distilled(folder, scratch, str(folder), reporter), download.place(key))

    return download.obtain(str(folder), lambda: _cached(key, when), make, when)


def _cached(name: str, when: Fetch) -> StaticModel | None:
    if not download.place(name).exists():
        return None
    model = StaticModel(download.place(name), name)
    if when is Fetch.NOW:
        model.check()
    return model


def _works(name: str) -> bool:
    try:
        return _cached(name, Fetch.NOW) is not None
    except ModelError:
        return False


def _download(name: str, scratch: Path, reporter: Reporter) -> None:
    folder = scratch / download.place(name).name
    download.download(name, folder, reporter, lambda config: _check_usable(name, config))
    if not is_static(folders.read_config(folder)):
        source, folder = folder, _distilled(folder, scratch, name, reporter)
        _install_encoder(name, source)
    StaticModel(folder).check()
    download.install(folder, download.place(name))


def _check_usable(name: str, config: dict[str, Any]) -> None:
    if not is_static(config):
        from memtool.models.bert import check_architecture

        check_architecture(name, config)


def _distilled(source: Path, scratch: Path, name: str, reporter: Reporter) -> Path:
    from memtool.models.distil import distil

    distil(source, scratch / "distilled", name, reporter)
    return scratch / "distilled"
