"""Rules and personas that come from outside wait for review, since agents would be given them.

The exception is the user's own export, which seals such notes with a key that never leaves the machine.
"""

import hashlib
import hmac
import os
import re
from pathlib import Path

from memtool import files, locations
from memtool.errors import MemtoolError
from memtool.exchange.records import BadRecordError
from memtool.notes import approval, edits, header
from memtool.notes.parse import parse_file, parse_note
from memtool.text import read_text

REVIEWED_TYPES = ("rule", "persona")


def is_trusted(path: str, data: bytes) -> bool:
    """Whether an agent would be given this note, now or once it is unarchived, without anyone's review."""
    if not _may_be_trusted(data):
        return False
    parsed = parse_note(path, data)
    if _hides_approval(path, data):
        return True
    return approval.is_approved(parsed) or (parsed.note.type, parsed.note.lifecycle) == ("persona", "active")


def made_pending(path: str, data: bytes) -> tuple[bytes, bool]:
    """A rule or persona made pending and stripped of its approval, and whether the note is now pending."""
    if not _may_be_trusted(data):
        return data, False
    parsed = parse_note(path, data)
    note = parsed.note
    if not (note.type in REVIEWED_TYPES or is_trusted(path, data)):
        return data, False
    assign = {"lifecycle": "pending"} if note.lifecycle == "active" else {}
    try:
        data = edits.edit(data, path, assign=assign, unset=[approval.KEY] * 2)  # twice, for `Approved` too
    except MemtoolError:
        raise BadRecordError(
            "it must wait for review, but its frontmatter cannot be changed to say so"
        ) from None
    if is_trusted(path, data):
        raise BadRecordError(f"its `{approval.KEY}` key cannot be removed")
    return data, note.lifecycle in ("active", "pending")


def _may_be_trusted(data: bytes) -> bool:
    """A quick test that saves parsing. A backslash counts, since YAML can spell any word with escapes."""
    text = header.split(read_text(data)).header.lower()
    return any(word in text for word in (approval.KEY, *REVIEWED_TYPES, "\\"))


def _hides_approval(path: str, data: bytes) -> bool:
    """An approval in frontmatter that cannot be read would come into force when someone repairs it."""
    is_broken = any(problem.kind == "header" for problem in parse_file(path, data)[1])
    return is_broken and bool(re.search(r"(?i)approved\W{1,200}sha256", read_text(data)))


def seal(path: str, data: bytes) -> str:
    return hmac.new(_key(), f"{path}\0".encode(errors="replace") + data, hashlib.sha256).hexdigest()


def is_sealed(path: str, data: bytes, claimed: str) -> bool:
    return _key_file().exists() and hmac.compare_digest(seal(path, data).encode(), claimed.encode())


def _key_file() -> Path:
    return Path(locations.state_home(), "export.key")


def _key() -> bytes:
    file = _key_file()
    with files.locked(file.with_suffix(".lock"), 10):
        if not (key := files.read_if_present(file)):
            files.write_atomically(file, key := os.urandom(32), 0o600)
    return key
