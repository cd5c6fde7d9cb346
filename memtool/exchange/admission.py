"""The checks that every record passes, whatever its source, before the vault is looked at."""

import posixpath
from contextlib import suppress
from dataclasses import dataclass, replace

from memtool import credentials
from memtool.encoding import is_binary, read_text
from memtool.errors import MemtoolError
from memtool.exchange import trust
from memtool.exchange.origin import TOO_LARGE, BadRecordError
from memtool.exchange.records import Copy, Draft, Jotting, Page, Record, fingerprint
from memtool.exchange.rendering import compose_draft
from memtool.notes import edits, header, titles
from memtool.notes.names import slug, unportable
from memtool.notes.note import LARGEST_NOTE
from memtool.upkeep.journal import journal_path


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
    if fields.get("type") in trust.INJECTED_TYPES and not fields.get("lifecycle"):
        fields["lifecycle"] = "pending"
    if draft.is_memory:
        fields["memory"] = True
    if not (title := draft.title[:300]):
        title = titles.title_from(draft.text)
        fields |= titles.derived(title)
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
    data, pending = trust.held_for_review(path, data)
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
    doubtful = copy.is_note and not options.keep_approvals and trust.carries_authority(path, copy.data)
    if doubtful and not trust.is_sealed(copy.path, copy.data, copy.seal):
        data, pending = trust.held_for_review(path, copy.data)
        remark = (
            f"{path} waits for review, since agents would be given it and the export was not made on this "
            "machine; if the file is your own, import it with --keep-approvals"
        )
        return replace(admitted, data=data, pending=pending, remark=remark)
    return admitted
