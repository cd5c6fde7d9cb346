"""Short hashes of words, which rule out most files as the new home of some code without tokenizing them."""

from zlib import crc32

_SEPARATORS = bytes(byte if chr(byte).isalnum() or byte == 95 or byte > 127 else 32 for byte in range(256))


def words(data: bytes) -> list[bytes]:
    return data.translate(_SEPARATORS).split()


def probe(word: bytes) -> int:
    return crc32(word) & 0xFFFF


def probes_of(data: bytes) -> set[int]:
    return {crc32(word) & 0xFFFF for word in set(words(data))}
