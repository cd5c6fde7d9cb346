"""The checks that every record passes, whatever its source, before the vault is looked at.

The exception is the user's own export. It seals those notes with a key that never leaves the machine.
"""

import hashlib
import hmac
import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import quote

from memtool import credentials, files, locations
from memtool.errors import MemtoolError
from memtool.exchange.origin import TOO_LARGE, BadRecordError
from memtool.exchange.records import Copy, Draft, Jotting, Page, Record, fingerprint
from memtool.notes import approval, edits, header, parse
from memtool.notes.blocks import mask_code
from memtool.notes.links import Found, find_links
from memtool.notes.names import Files, anchor, fold, slug, stem, unportable
from memtool.notes.note import LARGEST_NOTE, Link
from memtool.notes.parse import parse_file, parse_note
from memtool.operations.journal import journal_path
from memtool.text import is_binary, read_text

INJECTED_TYPES = ("rule", "persona")


def _worth_parsing(data: bytes) -> bool:
    """A backslash, because YAML can spell any word with escapes."""
    text = header.split(read_text(data)).header.lower()
    return any(word in text for word in (approval.KEY, *INJECTED_TYPES, "\\"))


def _hides_approval(path: str, data: bytes) -> bool:
    """An approval in frontmatter that cannot be read would come into force when someone repairs it."""
    is_broken = any(problem.kind == "header" for problem in parse_file(path, data)[1])
    return is_broken and bool(re.search(r"(?i)approved\W{1,200}sha256", read_text(data)))


def carries_authority(path: str, data: bytes) -> bool:
    """Whether an agent would be given this note, now or once it is unarchived, without anyone's review."""
    if not _worth_parsing(data):
        return False
    parsed = parse_note(path, data)
    if _hides_approval(path, data):
        return True
    return approval.is_approved(parsed) or (parsed.note.type, parsed.note.lifecycle) == ("persona", "active")


def held_for_review(path: str, data: bytes) -> tuple[bytes, bool]:
    """A rule or persona made pending and stripped of its approval, and whether the note is now pending."""
    if not _worth_parsing(data):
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


def compose_draft(draft: Draft, target: Callable[[str], str | None]) -> bytes:
    """`target` gives what a wikilink to a source should say, or None if the vault has no such note."""
    fields = {"title": draft.title, **draft.fields, "source": draft.source}
    for key, sources in draft.links.items():
        fields[key] = [f"[[{name}]]" for name in dict.fromkeys(map(target, sources)) if name]
    lines = [
        f"- {relation.label} [[{target(relation.target) or slug(relation.name)}]]"
        for relation in draft.relations
    ]
    return edits.compose(fields, "\n\n".join(filter(None, [draft.text, "\n".join(lines)])))


class Relinker:
    """Finds what a link meant in the source, and rewrites it only if it would not mean that in the vault."""

    def __init__(
        self, moved: Mapping[str, str], names: Iterable[tuple[str, Sequence[str]]], vault: Files
    ) -> None:
        """`moved` maps a file of the source to its path in the vault; `names` are what else it was called."""
        self._moved = {file.removesuffix(".markdown"): path for file, path in moved.items()} | dict(moved)
        self._vault, self._source = vault, Files(self._moved)
        self._named: dict[str, list[str]] = defaultdict(list)
        for file, others in names:
            for key in {key for name in others if name for key in (fold(name), anchor(name))} - {""}:
                self._named[key].append(file)

    def relinked(self, page: Page, path: str) -> str:
        text = page.text
        if "[[" not in text and "](" not in text:
            return text
        parts = header.split(text)
        pieces, position = [], 0
        for found in find_links(parts.head + mask_code(parts.body)):
            meant = self._meant(found.link, page.place.file)
            if meant and self._vault.resolve(found.link, path) != [meant]:
                written, end = self._rewritten(text, found, path, meant)
                pieces += [text[position : found.start], written]
                position = end
        return "".join([*pieces, text[position:]])

    def _meant(self, link: Link, file: str) -> str | None:
        if not link.target:
            return None
        named = [] if link.markdown else self._named.get(fold(link.target), [])
        found = named or self._source.resolve(link, file)
        found = found or ([] if link.markdown else self._named.get(anchor(link.target), []))
        near = [other for other in found if posixpath.dirname(other) == posixpath.dirname(file)]
        return self._moved[candidates[0]] if len(candidates := near or found) == 1 else None

    def _rewritten(self, text: str, found: Found, path: str, meant: str) -> tuple[str, int]:
        """The new target, and where the text that it replaces ends. A wikilink keeps its words as a label."""
        if found.link.markdown:
            return quote(posixpath.relpath(f"/{meant}", f"/{posixpath.dirname(path)}")), found.end
        target, close = self._vault.shortest(meant), text.index("]]", found.end)
        rest = text[found.end : close]
        if "|" in rest or stem(target) == stem(found.link.target) or text.endswith("![[", 0, found.start):
            return target, found.end
        in_table = text.startswith("|", text.rfind("\n", 0, found.start) + 1)
        bar = "\\|" if in_table else "|"
        return f"{target}{rest}{bar}{found.link.target}", close


@dataclass(frozen=True)
class Options:
    scope: str = ""
    dry_run: bool = False
    allow_secrets: bool = False
    keep_approvals: bool = False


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


def admit(record: Record, options: Options, default_scope: str) -> Admitted:
    """Raises BadRecordError. `default_scope` is for a source with no folders, and gives way to the user's."""
    scope = options.scope or default_scope
    if isinstance(record, Draft):
        admitted = _draft(record, scope)
    elif isinstance(record, Page):
        admitted = _page(record, scope)
    elif isinstance(record, Copy):
        admitted = _copy(record, scope, options)
    else:
        admitted = _jotting(record, scope)
    check_size(admitted.data)
    if not options.allow_secrets:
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
        title = parse.title_from(draft.text)
        fields |= parse.derived(title)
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
    data, pending = held_for_review(path, data)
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


def _copy(copy: Copy, scope: str, options: Options) -> Admitted:
    path = posixpath.join(scope, copy.path if copy.is_note else _portable(copy.path))
    admitted = Admitted(copy, copy.data, fingerprint(copy.data), path)
    doubtful = copy.is_note and not options.keep_approvals and carries_authority(path, copy.data)
    if doubtful and not is_sealed(copy.path, copy.data, copy.seal):
        data, pending = held_for_review(path, copy.data)
        remark = (
            f"{path} waits for review, since agents would be given it and the export was not made on this "
            "machine; if the file is your own, import it with --keep-approvals"
        )
        return replace(admitted, data=data, pending=pending, remark=remark)
    return admitted
