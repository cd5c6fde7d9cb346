"""What git's plumbing commands print and read, as records."""

import os
from collections.abc import Iterable, Mapping
from typing import NamedTuple

SUBMODULE = "160000"  # its mode


class Blob(NamedTuple):
    mode: str
    id: str

    @property
    def is_file(self) -> bool:
        """False for a symlink or a submodule."""
        return self.mode.startswith("100")


class Difference(NamedTuple):
    """One file between two trees. `source` is its earlier name, which differs only for a rename."""

    source: str
    name: str
    old: Blob | None
    new: Blob | None


class Edit(NamedTuple):
    """A file that is not as it was last committed."""

    path: str
    committed: Blob | None
    staged: bool = False
    ignored: bool = False
    added: bool = False  # new, and staged just as it is on disk


class Status(NamedTuple):
    head: str | None  # None before the first commit
    branch: str | None
    edits: tuple[Edit, ...]
    unresolved: tuple[str, ...]
    ignored: tuple[str, ...]  # a folder that is ignored as a whole stands for its files


def _blob(mode: str, identifier: str) -> Blob | None:
    return Blob(mode, identifier) if mode.strip("0") else None


def split_fields(output: bytes) -> list[str]:
    return os.fsdecode(output).split("\0")[:-1]


def join_fields(fields: Iterable[str]) -> bytes:
    return os.fsencode("".join(f"{field}\0" for field in fields))


def parse_differences(fields: Iterable[str]) -> list[Difference]:
    """Git's `--raw -z` output."""
    found, stream = [], iter(fields)
    for record in stream:
        old_mode, new_mode, old_id, new_id, letter = record.lstrip("\n:").split(" ")
        source = next(stream)
        name = next(stream) if letter[0] in "RC" else source
        found.append(Difference(source, name, _blob(old_mode, old_id), _blob(new_mode, new_id)))
    return found


def index_entries(entries: Mapping[str, Blob | None], like: str) -> bytes:
    """Input for `update-index -z --index-info`, removals first. `like` is any id of the repository."""
    gone = Blob("0", "0" * len(like))
    ordered = sorted(entries.items(), key=lambda entry: entry[1] is not None)
    return join_fields(f"{' '.join(found or gone)}\t{name}" for name, found in ordered)


def parse_status(output: bytes, prefix: str, *, ignored_as_edits: bool) -> Status:
    """Git's `status --porcelain=v2 -z --branch`, for the vault that is at `prefix`."""
    start = len(prefix)
    about: dict[str, str] = {}
    edits: dict[str, Edit] = {}
    unresolved, ignored_paths = [], []
    for record in split_fields(output):
        kind, rest = record[0], record[2:]
        if kind == "#":
            key, _, about[key] = rest.partition(" ")
        elif kind == "u":
            unresolved.append(rest.split(" ", 9)[9][start:])
        elif kind == "1":
            change, _, mode, _, _, identifier, _, name = rest.split(" ", 7)
            staged = change[0] != "." or change[1] == "A"
            edits[name] = Edit(name[start:], _blob(mode, identifier), staged, added=change == "A.")
        elif kind == "!" and not ignored_as_edits:
            ignored_paths.append(rest.removeprefix(prefix))
        else:
            edits.setdefault(rest, Edit(rest[start:], None, ignored=kind == "!"))
    head, branch = about["branch.oid"], about["branch.head"]
    return Status(
        None if head == "(initial)" else head,
        None if branch == "(detached)" else branch,
        tuple(edits.values()),
        tuple(unresolved),
        tuple(ignored_paths),
    )


def blob_id(data: bytes, like: str) -> str:
    """The id that git gives to these bytes, in a repository whose ids look like `like`."""
    import hashlib

    return hashlib.new(
        "sha1" if len(like) == 40 else "sha256", b"blob %d\0%b" % (len(data), data)
    ).hexdigest()
