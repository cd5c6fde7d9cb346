"""The checks that every record passes, whatever its source, before the vault is looked at."""

import posixpath
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace

from memtool import credentials, policy
from memtool.errors import MemtoolError
from memtool.exchange import approvals
from memtool.exchange.records import (
    TOO_LARGE,
    BadRecordError,
    Copy,
    Draft,
    Jotting,
    Page,
    Record,
    fingerprint,
)
from memtool.exchange.spool import Spool
from memtool.notes import edits, header, titles
from memtool.notes.names import slug, unportable
from memtool.notes.note import LARGEST_NOTE
from memtool.operations.journal import journal_path
from memtool.text import is_binary, read_text
from memtool.workspace import Workspace


@dataclass(slots=True)
class Item:
    """A record that may be imported."""

    record: Record  # without its text, where `read` is enough to write it
    read: Callable[[], bytes]  # its file as it will be written, but for links to other records
    digest: str
    path: str  # first where it would like to go, then where it is; empty if it is nowhere
    pending: bool = False
    remark: str = ""  # for the user, if it is added
    anchor: str = ""  # of a journal's entry
    is_skipped: bool = False


@dataclass(frozen=True)
class Admission:
    ws: Workspace
    spool: Spool
    allow_secrets: bool
    keep_approvals: bool

    def admit(self, record: Record, scope: str) -> Item:
        """The record as it will be written in `scope`. Raises BadRecordError if it may not be."""
        match record:
            case Draft():
                return self._draft(record, scope)
            case Jotting():
                return self._jotting(record, scope)
            case Page():
                return self._page(record, scope)
            case Copy():
                return self._copy(record, scope)

    def _draft(self, draft: Draft, scope: str) -> Item:
        if is_binary(draft.text):
            raise BadRecordError("it is not text")
        relations = [f"{relation.label} {relation.target}" for relation in draft.relations]
        digest = fingerprint("\n".join([draft.title, draft.text, *relations]))
        fields = dict(draft.fields)
        if fields.get("type") in approvals.REVIEWED_TYPES and not fields.get("lifecycle"):
            fields["lifecycle"] = "pending"
        if draft.is_memory:
            fields["memory"] = True
        if not (title := draft.title[:300]):
            title = titles.title_from(draft.text)
            fields |= titles.derived_keys(title)
        draft = replace(draft, title=title, fields=fields)
        data = compose_draft(draft, lambda source: None)
        if data.find(b"\n---\n") > header.LARGEST_HEADER:
            raise BadRecordError("its keys are over the limit of 256 KB for frontmatter")
        path = posixpath.join(scope, draft.scope, f"{slug(titles.for_file_name(title))}.md")
        read, kept = self._checked(draft, path, data), draft if draft.has_links else replace(draft, text="")
        return Item(kept, read, digest, path, fields.get("lifecycle") == "pending")

    def _jotting(self, entry: Jotting, scope: str) -> Item:
        text = "\n".join([entry.title, *entry.fields.values(), entry.text])
        path = journal_path(posixpath.join(scope, entry.scope), entry.moment)
        return Item(entry, self._checked(entry, path, text.encode()), fingerprint(entry.text), path)

    def _page(self, page: Page, scope: str) -> Item:
        path = posixpath.join(scope, _portable(f"{posixpath.splitext(page.path)[0]}.md"))
        try:
            text, remark = _with_missing_keys(page.text, {**page.fields, "source": page.source}), ""
        except MemtoolError as error:
            text, remark = page.text, f"imported as it is, without `source`: {error}"
        data, pending = approvals.made_pending(path, text.encode())
        read = self._checked(page, path, _made_private(path, data) if page.is_private else data)
        return Item(replace(page, text=""), read, fingerprint(page.text), path, pending, remark)

    def _copy(self, copy: Copy, scope: str) -> Item:
        path = posixpath.join(scope, copy.path if copy.is_note else _portable(copy.path))
        data, pending, remark = copy.data, False, ""
        needs_seal = copy.is_note and not self.keep_approvals and approvals.is_trusted(path, data)
        if needs_seal and not approvals.is_sealed(copy.path, data, copy.seal):
            data, pending = approvals.made_pending(path, data)
            remark = (
                f"{path} waits for review, since agents would be given it and the export was not made on "
                "this machine; if the file is your own, import it with --keep-approvals"
            )
        if copy.is_private and not policy.private_paths(self.ws, [path]):
            data = _made_private(path, data)
        read = self._checked(copy, path, data)
        return Item(replace(copy, data=b""), read, fingerprint(copy.data), path, pending, remark)

    def _checked(self, record: Record, path: str, data: bytes) -> Callable[[], bytes]:
        """Put a file in the spool, if it is small enough and holds no credential."""
        check_size(data)
        if not self.allow_secrets:
            text = read_text(data)
            refuse_credentials(f"{path}\n{record.source}\n{'' if is_binary(text) else text}")
        return self.spool.put(data)


def check_size(data: bytes) -> None:
    if len(data) > LARGEST_NOTE:
        raise BadRecordError(TOO_LARGE)


def refuse_credentials(text: str) -> None:
    if found := credentials.find(text):
        raise BadRecordError(
            f"it holds what looks like a credential ({found[0].kind}), and history is permanent; "
            "remove that, or pass --allow-secrets"
        )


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


def _made_private(path: str, data: bytes) -> bytes:
    """The pattern that hid a note from agents is not imported, so the note itself must say so."""
    try:
        return edits.edit(data, path, assign={"private": True})
    except MemtoolError:
        raise BadRecordError("it is private, but its frontmatter cannot be changed to say so") from None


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
    *folders, name = path.split("/")
    parts = [*((folder, "") for folder in folders), posixpath.splitext(name)]
    return "/".join((slug(stem) if _is_awkward(stem + ending) else stem) + ending for stem, ending in parts)


def _is_awkward(name: str) -> bool:
    is_ignored = name.startswith((".", "~$"))
    return bool(unportable(name) or is_ignored or "[" in name or "]" in name or len(name.encode()) > 240)
