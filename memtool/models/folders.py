"""Reading the files of a model folder: its config, its tensors and its tokenizer."""

import json
import math
import mmap
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from memtool.errors import ModelError, explain
from memtool.text import read_text, short_hash

if TYPE_CHECKING:
    from tokenizers import Tokenizer

Floats = NDArray[np.float32]

CONFIG, TOKENIZER, TENSORS = FILES = ("config.json", "tokenizer.json", "model.safetensors")

_TYPES = {
    **{f"F{8 * size}": f"<f{size}" for size in (2, 4, 8)},
    **{f"{kind}{8 * size}": f"<{kind.lower()}{size}" for kind in "IU" for size in (1, 2, 4, 8)},
    "BF16": "<u2",
    "BOOL": "?",
}


def damaged(path: Path, cause: object) -> ModelError:
    return ModelError(f"{path}: not a usable model file ({' '.join(str(cause).split())[:200]})")


def read_config(folder: Path, name: str = CONFIG) -> dict[str, Any]:
    """A folder's config.json; empty when it has none, as when sentence-transformers saved it."""
    try:
        config = json.loads(read_text((folder / name).read_bytes()))
    except FileNotFoundError:
        return {}
    except OSError as error:
        raise ModelError(explain(error)) from None
    except ValueError as error:
        raise damaged(folder / name, error) from None
    if not isinstance(config, dict):
        raise damaged(folder / name, "not a JSON object")
    return config


def map_tensors(folder: Path) -> dict[str, NDArray[Any]]:
    """A folder's tensors as read-only views of the file. The safetensors package would copy them all."""
    path = folder / TENSORS
    try:
        with open(path, "rb") as file:
            data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        start = 8 + int.from_bytes(data[:8], "little")
        if start > len(data):
            raise ValueError("cut short, or not in safetensors format")
        header = json.loads(data[8:start])
        return {name: _view(data, start, entry) for name, entry in header.items() if name != "__metadata__"}
    except OSError as error:
        raise ModelError(explain(error)) from None
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise damaged(path, error) from None


def _view(data: mmap.mmap, start: int, entry: dict[str, Any]) -> NDArray[Any]:
    shape, offset = entry["shape"], start + entry["data_offsets"][0]
    view: NDArray[Any] = np.frombuffer(data, _TYPES[entry["dtype"]], math.prod(shape), offset).reshape(shape)
    if entry["dtype"] == "BF16":  # The upper half of a float32. NumPy has no such type.
        return (view.astype(np.uint32) << 16).view(np.float32)
    return view


def require_tokenizers() -> None:
    try:
        import tokenizers  # noqa: F401
    except ImportError as error:
        raise ModelError(f"the tokenizers package cannot be loaded ({error}); reinstall it") from None


def read_tokenizer(folder: Path) -> "Tokenizer":
    """A folder's tokenizer, with padding and truncation off."""
    require_tokenizers()
    from tokenizers import Tokenizer

    try:
        tokenizer = Tokenizer.from_str(read_text((folder / TOKENIZER).read_bytes()))
    except OSError as error:
        raise ModelError(explain(error)) from None
    except Exception as error:  # noqa: BLE001 - tokenizers raises nothing narrower.
        raise damaged(folder / TOKENIZER, error) from None
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return tokenizer


def digest(*facts: object) -> str:
    return short_hash(ascii(facts))


def fingerprint(folder: Path) -> str:
    """A name for the folder's present contents, from two stats."""
    try:
        stats = [(folder / name).stat() for name in (TENSORS, TOKENIZER)]
    except OSError as error:
        raise ModelError(explain(error)) from None
    return digest(*((stat.st_size, stat.st_mtime_ns) for stat in stats))


def unit_rows(rows: Floats) -> Floats:
    """Rows scaled to length 1. A row of zeros stays as it is."""
    lengths = np.linalg.norm(rows, axis=1, keepdims=True)
    return np.asarray(rows / np.where(lengths > 0, lengths, 1), np.float32)
