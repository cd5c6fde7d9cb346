"""Bytes to text and back, in whatever encoding and line ending a file was saved."""

import codecs
import io
import re
from _blake2 import blake2b  # hashlib's own, without the cost of loading OpenSSL
from collections.abc import Iterable
from typing import IO

from memtool.errors import MemtoolError

# The encodings that are read, with weights. A few accents fit many code pages, so the commoner one wins.
_ENCODINGS = {
    **dict.fromkeys(("cp1252", "iso8859-1"), 1.5),
    **dict.fromkeys(("ascii", "utf-8", "utf-8-sig", "cp1251", "cp932", "euc-jp", "gb18030"), 1.0),
    **dict.fromkeys(("utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"), 1.0),
    **dict.fromkeys(("cp949", "big5hkscs", "koi8-u", "cp866", "cp874"), 0.5),
    **dict.fromkeys(("cp1250", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257"), 0.5),
}
_SAMPLE = 2**20
_CONTROLS = bytes(code for code in range(32) if chr(code) not in "\t\n\r\f\x1b")
_MARK = "\ufeff"
_REMEDY = "Save it as UTF-8 in your editor, and try again"


class EncodingError(MemtoolError):
    """Text cannot be saved in the encoding that its file has."""


class Style:
    """How a file is saved, so that an edit can be saved the same way."""

    def __init__(self, codec: str = "utf-8", mark: str = "", damaged: bool = False) -> None:
        self.codec = codec
        self.mark = mark
        self.damaged = damaged  # its text does not give its bytes back

    def encode(self, text: str, path: str = "the file") -> bytes:
        """The text in this style. The encoding is a guess, so a file is never converted to another."""
        if self.damaged:
            raise EncodingError(f"{path}: it is not valid {self.codec}; nothing was changed. {_REMEDY}")
        try:
            return (self.mark + text).encode(self.codec, "surrogateescape")
        except UnicodeEncodeError:
            raise EncodingError(
                f"{path}: it seems to be saved as {self.codec}, which cannot hold the new text; "
                f"nothing was changed. {_REMEDY}"
            ) from None


def _codec(data: bytes) -> str:
    """UTF-8, unless most of what is not ASCII is invalid as that; then whatever chardet says.

    chardet rules UTF-8 out for one stray byte, and loading it takes half as long as a recall.
    """
    text = data.decode("utf-8", "replace")
    stray = text.count("\ufffd")
    if "\0" not in text and (not stray or 2 * stray <= len(text) - len(text.encode("ascii", "ignore"))):
        return "utf-8"
    import chardet

    guesses = chardet.detect_all(
        data, ignore_threshold=True, include_encodings=_ENCODINGS, compat_names=False, max_bytes=_SAMPLE
    )
    found = max(guesses, key=lambda guess: guess["confidence"] * _ENCODINGS.get(guess["encoding"] or "", 1))
    codec = codecs.lookup(found["encoding"] or "utf-8").name
    if codec in ("utf-16", "utf-32"):  # these would forget the byte order
        return codec + ("-le" if data[0] == 0xFF else "-be")
    return "utf-8" if codec in ("ascii", "utf-8-sig") else codec


def decode(data: bytes) -> tuple[str, Style]:
    """Any bytes as text, line endings untouched. `style.encode(text)` gives them back, or refuses."""
    codec = _codec(data)
    text = data.decode(codec, "surrogateescape" if codec == "utf-8" else "replace")
    damaged = codec != "utf-8" and text.encode(codec, "replace") != data
    return text.removeprefix(_MARK), Style(codec, _MARK if text.startswith(_MARK) else "", damaged)


def open_text(file: IO[bytes]) -> IO[str]:
    """A seekable file of any size as text with LF line endings, in the encoding that its start has.

    Bytes that do not fit that encoding become lone surrogates, which `has_unread_bytes` finds.
    """
    codecs.register_error("mark", lambda error: ("\udcff", getattr(error, "end", 0)))
    codec = _codec(file.read(_SAMPLE + 4))
    file.seek(0)
    text = io.TextIOWrapper(file, codec, "mark")
    if text.read(1) != _MARK:
        text.seek(0)
    return text


def has_unread_bytes(text: str) -> bool:
    """Whether decoding met bytes that are no text in the file's encoding."""
    return not text.isascii() and re.search("[\udc80-\udcff]", text) is not None


def plain(text: str) -> str:
    """Text with LF line endings and no lone surrogates."""
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    return text if text.isascii() else text.encode("utf-8", "replace").decode()


def read_text(data: bytes) -> str:
    """Any bytes as clean text, for when they will not be written back."""
    return plain(decode(data)[0])


def is_binary(text: str) -> bool:
    """Whether decoded text is really a picture or an archive. A few NULs, as a crash leaves, are not."""
    sample = text[:4096].rstrip("\0")
    data = sample.encode(errors="replace")
    controls = len(data) - len(data.translate(None, _CONTROLS))
    return controls > max(2, len(sample) / 50)


def clip(text: str, limit: int) -> str:
    """One line of at most `limit` characters, cut at a word where there are words."""
    line = " ".join(text[: 20 * limit].split())
    if len(line) <= limit:
        return line
    cut = line[: limit - 1]
    return (cut.rpartition(" ")[0] if " " in cut[limit // 2 :] else cut) + "…"


def spliced(text: str, edits: Iterable[tuple[int, int, str]]) -> str:
    """The text with each `start:end` replaced. The edits are in order, and do not overlap."""
    pieces, position = [], 0
    for start, end, written in edits:
        pieces += [text[position:start], written]
        position = end
    return "".join([*pieces, text[position:]])


def counted(number: int, noun: str, plural: str = "") -> str:
    """A number with its noun: "1 note", "1,200 notes"."""
    return f"{number:,} {noun if number == 1 else plural or noun + ('es' if noun.endswith('sh') else 's')}"


def short_hash(text: str, size: int = 8) -> str:
    """`size` bytes in hexadecimal that stand for a text. Some are stored, so the method must not change."""
    return blake2b(text.encode(errors="replace"), digest_size=size).hexdigest()


def sha256_hash(text: str, length: int) -> str:
    """`length` hexadecimal digits, for values that are already stored this way. New ones use `short_hash`."""
    import hashlib

    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:length]
