"""The checks that every record passes, whatever its source, before the vault is looked at.

A rule or persona from outside waits for review, since agents would be given it. The exception is the user's
own export, which seals such notes with a key that never leaves the machine.
"""

import hashlib
import hmac
import os
import posixpath
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from memtool import credentials, files, locations
from memtool.errors import MemtoolError
from memtool.exchange.origin import TOO_LARGE, BadRecordError
from memtool.exchange.records import Copy, Draft, Jotting, Page, Record, fingerprint
from memtool.exchange.relink import compose_draft
from memtool.notes import approval, edits, header, titles
from memtool.notes.names import slug, unportable
from memtool.notes.note import LARGEST_NOTE
from memtool.notes.parse import parse_file, parse_note
from memtool.operations.journal import journal_path
from memtool.text import is_binary, read_text

INJECTED_TYPES = ("rule", "persona")


@dataclass(frozen=True)
class Admitted:
    record: Record
    data: bytes  # as it will be written, but for its links
    digest: str
    path: str  # where it would like to go
    pending: bool = False
    remark: str = ""  # for the user, if it is added

    @property
    def is_final(self) -> bool:
        """Whether its bytes are the same wherever it and the other records go."""
        if isinstance(record := self.record, Draft):
            return not record.relations and not any(record.links.values())
        return isinstance(record, Copy)


def admit(record: Record, scope: str, *, allow_secrets: bool, keep_approvals: bool) -> Admitted:
    """The record as it will be written in `scope`. Raises BadRecordError if it may not be."""
    if isinstance(record, Draft):
        admitted = _draft(record, scope)
    elif isinstance(record, Page):
        admitted = _page(record, scope)
    elif isinstance(record, Copy):
        admitted = _copy(record, scope, keep_approvals)
    else:
        admitted = _jotting(record, scope)
    check_size(admitted.data)
    if not allow_secrets:
        _refuse_credentials(f"{admitted.path}\n{record.source}", read_text(admitted.data))
    return admitted


def check_size(data: bytes) -> None:
    if len(data) > LARGEST_NOTE:
        raise BadRecordError(TOO_LARGE)


def _refuse_credentials(names: str, text: str) -> None:
    found = credentials.find(f"{names}\n{text}")
    if found and (not is_binary(text) or credentials.find(names)):
        raise BadRecordError(credential_reason(found[0]))


def credential_reason(credential: credentials.Credential) -> str:
    return (
        f"it holds what looks like a credential ({credential.kind}), and history is permanent; "
        "remove that, or pass --allow-secrets"
    )


def _draft(draft: Draft, scope: str) -> Admitted:
    relations = [f"{relation.label} {relation.target}" for relation in draft.relations]
    digest = fingerprint("\n".join([draft.title, draft.text, *relations]))
    fields = dict(draft.fields)
    if fields.get("type") in INJECTED_TYPES and not fields.get("lifecycle"):
        fields["lifecycle"] = "pending"
    if draft.is_memory:
        fields["memory"] = True
    if not (title := draft.title[:300]):
        title = titles.title_from(draft.text)
        fields |= titles.derived_keys(title)
    draft = replace(draft, title=title, fields=fields)
    if is_binary(draft.text):
        raise BadRecordError("it is not text")
    data = compose_draft(draft, lambda source: None)
    if data.find(b"\n---\n") > header.LARGEST_HEADER:
        raise BadRecordError("its keys are over the limit of 256 KB for frontmatter")
    path = posixpath.join(scope, draft.scope, f"{slug(draft.title)}.md")
    return Admitted(draft, data, digest, path, fields.get("lifecycle") == "pending")


def _jotting(entry: Jotting, scope: str) -> Admitted:
    text = "\n".join([entry.title, *entry.fields.values(), entry.text])
    path = journal_path(posixpath.join(scope, entry.scope), entry.moment)
    return Admitted(entry, text.encode(), fingerprint(entry.text), path)


def _page(page: Page, scope: str) -> Admitted:
    stem, ending = posixpath.splitext(page.path)
    path = posixpath.join(scope, _portable(f"{stem if ending else page.path}.md"))
    data, remark = page.text.encode(), ""
    try:
        data = _with_missing_keys(page.text, {**page.fields, "source": page.source}).encode()
    except MemtoolError as error:
        remark = f"imported as it is, without `source`: {error}"
    data, pending = _made_pending(path, data)
    return Admitted(replace(page, text=data.decode()), data, fingerprint(page.text), path, pending, remark)


def _with_missing_keys(text: str, wanted: dict[str, object]) -> str:
    """Appending lines is many times quicker than a splice, which is left for when that reads wrongly."""
    present, parts = header.read(text), header.split(text)
    filled = {key.lower() for key, value in present.items() if value}
    fields = {key: value for key, value in wanted.items() if value and key not in filled}
    if not fields:
        return text
    added = header.split(edits.compose(fields, "").decode())
    head = parts.opening + parts.header + added.header + parts.closing if parts.head else added.head
    with suppress(header.HeaderError):
        is_new = not fields.keys() & set(map(str.lower, present))
        if is_new and header.read(head + parts.body) == present | header.as_read(fields):
            return head + parts.body
    for key, value in fields.items():
        text = header.set_key(text, key, value)
    return text


def _portable(path: str) -> str:
    """A path that Windows, macOS and Obsidian accept, and that leaves room for a number."""
    parts: list[str] = []
    for part in path.split("/"):
        stem, ending = posixpath.splitext(part) if len(parts) == path.count("/") else (part, "")
        is_odd = unportable(part) or part.startswith((".", "~$")) or {"[", "]"} & set(part)
        parts.append(slug(stem) + ending if is_odd or len(part.encode()) > 240 else part)
    return "/".join(parts)


def _copy(copy: Copy, scope: str, keep_approvals: bool) -> Admitted:
    path = posixpath.join(scope, copy.path if copy.is_note else _portable(copy.path))
    admitted = Admitted(copy, copy.data, fingerprint(copy.data), path)
    doubtful = copy.is_note and not keep_approvals and carries_authority(path, copy.data)
    if doubtful and not _is_sealed(copy.path, copy.data, copy.seal):
        data, pending = _made_pending(path, copy.data)
        remark = (
            f"{path} waits for review, since agents would be given it and the export was not made on this "
            "machine; if the file is your own, import it with --keep-approvals"
        )
        return replace(admitted, data=data, pending=pending, remark=remark)
    return admitted


def carries_authority(path: str, data: bytes) -> bool:
    """Whether an agent would be given this note, now or once it is unarchived, without anyone's review."""
    if not _may_carry_authority(data):
        return False
    parsed = parse_note(path, data)
    if _hides_approval(path, data):
        return True
    return approval.is_approved(parsed) or (parsed.note.type, parsed.note.lifecycle) == ("persona", "active")


def _made_pending(path: str, data: bytes) -> tuple[bytes, bool]:
    """A rule or persona made pending and stripped of its approval, and whether the note is now pending."""
    if not _may_carry_authority(data):
        return data, False
    parsed = parse_note(path, data)
    note = parsed.note
    if not (note.type in INJECTED_TYPES or carries_authority(path, data)):
        return data, False
    assign = {"lifecycle": "pending"} if note.lifecycle == "active" else {}
    try:
        data = edits.edit(data, path, assign=assign, unset=[approval.KEY] * 2)  # twice, for `Approved` too
    except MemtoolError:
        raise BadRecordError(
            "it must wait for review, but its frontmatter cannot be changed to say so"
        ) from None
    if carries_authority(path, data):
        raise BadRecordError(f"its `{approval.KEY}` key cannot be removed")
    return data, note.lifecycle in ("active", "pending")


def _may_carry_authority(data: bytes) -> bool:
    """A quick test that saves parsing. A backslash counts, since YAML can spell any word with escapes."""
    text = header.split(read_text(data)).header.lower()
    return any(word in text for word in (approval.KEY, *INJECTED_TYPES, "\\"))


def _hides_approval(path: str, data: bytes) -> bool:
    """An approval in frontmatter that cannot be read would come into force when someone repairs it."""
    is_broken = any(problem.kind == "header" for problem in parse_file(path, data)[1])
    return is_broken and bool(re.search(r"(?i)approved\W{1,200}sha256", read_text(data)))


def seal(path: str, data: bytes) -> str:
    return hmac.new(_key(), f"{path}\0".encode(errors="replace") + data, hashlib.sha256).hexdigest()


def _is_sealed(path: str, data: bytes, claimed: str) -> bool:
    return _key_file().exists() and hmac.compare_digest(seal(path, data).encode(), claimed.encode())


def _key_file() -> Path:
    return Path(locations.state_home(), "export.key")


def _key() -> bytes:
    file = _key_file()
    with files.locked(file.with_suffix(".lock"), 10):
        if not (key := files.read_if_present(file)):
            files.write_atomically(file, key := os.urandom(32), 0o600)
    return key
