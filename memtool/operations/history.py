"""Looking back: a note's commits and versions, and the whole vault as it was."""

import difflib
import os
import re
import shutil
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import date, datetime
from itertools import islice
from pathlib import Path

from memtool import files, locations, policy
from memtool.errors import MemtoolError, NotFoundError, UsageError
from memtool.git import checkout, log
from memtool.git.log import Event
from memtool.git.merge_lines import split_lines
from memtool.git.repository import why_absent
from memtool.index.scan import is_note, scan
from memtool.notes.dates import parse_moment
from memtool.notes.names import Files
from memtool.notes.note import note_id
from memtool.operations.deletions import deleted_since
from memtool.operations.disclosure import HiddenPaths
from memtool.text import is_binary, read_text
from memtool.workspace import Workspace

_KEPT_VIEWS = 3  # copies of the vault as it was, in the cache
_IN_VIEWS = (".md", ".gitignore", ".toml", ".json", ".jsonl")  # they hold no attachments


@dataclass(frozen=True)
class Diff:
    id: str
    path: str
    old: str | None  # a commit; None if the note did not exist
    new: str | None  # a commit; None for the file as it is on disk
    patch: str  # unified, and empty when nothing differs


@dataclass(frozen=True)
class Trail:
    """A file, which may be gone, and the commits that touched it."""

    path: str
    events: list[Event]


@dataclass(frozen=True)
class Version:
    commit: str
    path: str
    data: bytes


def history(
    ws: Workspace,
    id: str | None = None,
    *,
    actor: str | None = None,
    since: str | date | None = None,
    until: str | date | None = None,
    limit: int | None = 20,
) -> list[Event]:
    """The commits of the vault, or of one note through its renames, newest first. Limit 0 is all."""
    if limit and limit < 0:
        raise UsageError(f"limit must be 0 or more, not {limit}")
    start = parse_moment(str(since), ws.clock()) if since else None
    end = parse_moment(str(until), ws.clock(), end=True) if until else None
    if id is None and ws.repository.exists and not ws.repository.resolve("HEAD"):
        return []

    def is_wanted(event: Event) -> bool:
        names = (event.actor, *event.actor.split(":", 1), event.author, event.machine or "")
        in_time = (not start or start <= event.moment) and (not end or event.moment <= end)
        return in_time and (not actor or actor.casefold() in map(str.casefold, names))

    require_history(ws)
    events = log.pages(ws.repository) if id is None else trail(ws, id).events
    most = min(limit or 0, 2**31) or None
    return list(islice(_described(ws, filter(is_wanted, events), most), most))


def diff(ws: Workspace, id: str, rev: str | date | None = None, *, only: bool = False) -> Diff:
    """A note's latest change, or all since a revision or date, or `only` what that revision changed."""
    found = trail(ws, id)
    current = files.read_if_present(ws.root / found.path)
    new, newer = None if current is None else Version("", found.path, current), None
    if rev is None:
        if only:
            raise UsageError("--only needs the revision whose change is wanted")
        old = previous_version(ws, found)
    elif only:
        newer = _find_commit(ws, rev)[0]
        old, new = _version_in(ws, found, ws.repository.resolve(f"{newer}^")), _version_in(ws, found, newer)
    else:
        old = version_at(ws, found, rev)
    patch = _patch(_visible_part(ws, old), _visible_part(ws, new))
    return Diff(note_id(found.path), found.path, old.commit if old else None, newer, patch)


def read_at(ws: Workspace, name: str, at: str | date) -> tuple[str, bytes]:
    """A note's path and bytes at a revision or date."""
    found = trail(ws, name)
    if (version := version_at(ws, found, at)) is None:
        raise NotFoundError(f"{found.path} did not exist at {at}; `memtool history` shows what there is")
    if (shown := _visible_part(ws, version)) is None:
        why = f"was private or awaited review at {at}, or has been deleted since"
        raise NotFoundError(f"{found.path} {why}, so an agent cannot read it")
    return shown.path, shown.data


def workspace_at(ws: Workspace, at: str | date) -> Workspace:
    """The vault as it was, as a private copy in the cache, with its own index and a stopped clock."""
    require_history(ws)
    repository = ws.repository
    with files.locked(ws.cache / "as-of.lock", 300):
        commit, moment = _find_commit(ws, at)
        made = log.read_one(repository, commit).moment if commit else None
        tree = repository.text("rev-parse", f"{commit}^{{tree}}") if commit else repository.empty_tree()
        folder, then = ws.cache / "as-of" / tree[:16], moment or made or ws.clock()
        if not folder.is_dir():
            _write_out(ws, tree, folder, then)
        os.utime(folder)
        for stale in sorted(folder.parent.iterdir(), key=os.path.getmtime, reverse=True)[_KEPT_VIEWS:]:
            shutil.rmtree(stale, ignore_errors=True)
    root = Path(os.path.realpath(folder / "files" / repository.prefix))
    settings = replace(
        ws.settings,
        teams=(),
        git_enclosing=False,
        private=(*ws.settings.private, *_hidden_since(ws, commit, root)),
    )
    view = replace(ws, root=root, settings=settings, clock=lambda: then)
    view.cache, view.state = folder / "cache", folder / "state"
    return view


def require_history(ws: Workspace) -> None:
    if not ws.repository.exists:
        raise MemtoolError(f"there is no history: {why_absent()}")
    if not ws.repository.resolve("HEAD"):
        raise MemtoolError("there is no history yet: nothing has been committed")


def trail(ws: Workspace, name: str) -> Trail:
    require_history(ws)
    path = _find_path(ws, name)
    return Trail(path, log.follow(ws.repository, path))


def version_at(ws: Workspace, found: Trail, at: str | date) -> Version | None:
    return _version_in(ws, found, _find_commit(ws, at)[0])


def previous_version(ws: Workspace, found: Trail) -> Version | None:
    """The latest committed version that is not what the disk holds."""
    current = files.read_if_present(ws.root / found.path)
    places = [(ws.repository.resolve("HEAD") or "", found.path)]
    for event in found.events:
        change = event.changes[0]
        places.append((event.commit, change.path))
        if event.parents:
            places.append((event.parents[0], change.previous or change.path))
    versions = (_read(ws, commit, path) for commit, path in dict.fromkeys(places))
    return _first(v for v in versions if v and _comparable(v.data) != _comparable(current))


def _find_path(ws: Workspace, name: str) -> str:
    """A note by id, file name or alias, as elsewhere; and also attachments, and what has been deleted."""
    is_path, hidden = name.strip().startswith("./"), HiddenPaths(ws)
    repository, name = ws.repository, name.strip().removeprefix("./").removeprefix("[[").removesuffix("]]")
    if os.path.isabs(name) and Path(os.path.realpath(name)).is_relative_to(ws.root):
        name = Path(os.path.realpath(name)).relative_to(ws.root).as_posix()
    for path in (f"{name}.md", name):
        if os.path.isfile(files.inside(ws.root, path)):
            real = Path(os.path.realpath(ws.root / path)).relative_to(ws.root).as_posix()
            if not hidden.among([path, real]):
                return real
    present = set(repository.list_paths("--cached", "--others", "--exclude-standard"))
    deleted = log.deleted_paths(repository)
    unseen = hidden.among([*present, *deleted])
    present, deleted = present - unseen, [path for path in deleted if path not in unseen]
    exact = [path for path in (f"{name}.md", name) if path in present or path in deleted][:1]
    namesakes = [] if is_path else Files(sorted(present)).named(name) or Files(deleted).named(name)

    def latest(path: str) -> str:
        """`old/plan` for `plan`, if it was moved there."""
        last = path if path in present else log.follow(repository, path)[0].changes[0].path
        return last if last in namesakes else path

    matches = list(dict.fromkeys(map(latest, exact or namesakes)))
    if len(matches) > 1:
        raise NotFoundError(f"{name!r} names several notes: {', '.join(matches[:10])}")
    if matches:
        return matches[0]
    path = ws.snapshot().find(f"./{name}" if is_path else name).path  # an alias or a title
    if hidden.among([path]):  # a private note had this path before
        policy.require_person(ws, f"read the history of {path}")
    return path


def _described(ws: Workspace, events: Iterator[Event], batch: int | None) -> Iterator[Event]:
    """Commits with their files, as far as the caller may know of them."""
    hidden = HiddenPaths(ws)
    while chosen := list(islice(events, batch)):
        needs_files = policy.is_agent(ws) or not all(event.changes for event in chosen)
        described = log.with_files(ws.repository, chosen) if needs_files else chosen
        for event, whole in zip(chosen, described, strict=True):
            if shown := hidden.screened(whole):
                own = {change.path for change in event.changes}  # of one note's history
                yield replace(shown, changes=tuple(c for c in shown.changes if not own or c.path in own))


def _find_commit(ws: Workspace, at: str | date) -> tuple[str | None, datetime | None]:
    """The commit for a revision or a date, and the date. None for a date before the first commit."""
    try:
        moment = parse_moment(str(at), ws.clock(), end=True)
    except UsageError:
        moment = None
    # `2026` and `30d0` could begin a commit's id; what reads as a date is a date, unless it is long for one.
    if (moment is None or len(str(at)) >= 7) and (commit := ws.repository.resolve(str(at))):
        return commit, None
    if moment is None:
        raise NotFoundError(
            f"{at!r} is neither a commit nor a date; `memtool history` lists commits, "
            "and dates look like 2026-03-01, yesterday or 7d"
        )
    return log.commit_at(ws.repository, moment), moment


def _read(ws: Workspace, commit: str, path: str) -> Version | None:
    name = ws.repository.prefix + path
    outcome = ws.repository.attempt("cat-file", "--filters", f"{commit}:{name}")
    return None if outcome.status else Version(commit, path, outcome.output)


def _first(versions: Iterable[Version | None]) -> Version | None:
    return next(filter(None, versions), None)


def _version_in(ws: Workspace, found: Trail, commit: str | None) -> Version | None:
    """The file under whichever name it had then."""
    if commit is None:
        return None
    earlier = log.ancestors(ws.repository, commit)
    names = [event.changes[0].path for event in found.events if event.commit in earlier]
    return _first(_read(ws, commit, path) for path in dict.fromkeys(names or [found.path]))


def _comparable(data: bytes | None) -> bytes | None:
    """Git may be set to give files other line endings than they were saved with."""
    return data and data.replace(b"\r\n", b"\n")


def _visible_part(ws: Workspace, version: Version | None) -> Version | None:
    """As much of a version as the caller may read."""
    if version is None or not policy.is_agent(ws):
        return version
    hidden = HiddenPaths(ws)
    if hidden.among([version.path]) or deleted_since(ws, version.commit, [version.path]):
        return None
    if not is_note(version.path):
        policy.require_person(ws, f"read {version.path}, which is not a note")
    visible = policy.visible(ws, version.path, version.data)
    return replace(version, data=visible.content.encode(errors="replace")) if visible else None


def _patch(old: Version | None, new: Version | None) -> str:
    before, after = (version.data if version else b"" for version in (old, new))
    if is_binary(read_text(before[:8192])) or is_binary(read_text(after[:8192])):
        return "" if before == after else "The two versions differ, and are not text.\n"
    names = (f"a/{old.path}" if old else "/dev/null", f"b/{new.path}" if new else "/dev/null")
    return "".join(
        difflib.unified_diff(split_lines(read_text(before)), split_lines(read_text(after)), *names)
    )


def _hidden_since(ws: Workspace, commit: str | None, root: Path) -> list[str]:
    """A pattern for each note of the earlier vault at `root` that is hidden from this caller today."""
    if not policy.is_agent(ws):
        return []
    earlier = scan(root, (), {}).paths
    paths = HiddenPaths(ws).among(earlier) | deleted_since(ws, commit, earlier)
    return ["/" + re.sub(r"[][*?\\]", r"\\\g<0>", path) for path in sorted(paths)]


def _write_out(ws: Workspace, tree: str, folder: Path, then: datetime) -> None:
    repository, partial = ws.repository, folder.with_name("partial")
    shutil.rmtree(partial, ignore_errors=True)
    for private in (ws.cache, folder.parent, partial):
        locations.make_private(private)
    (partial / "files" / repository.prefix).mkdir(parents=True)
    entries = {
        name: blob
        for name, blob in repository.files_in(tree).items()
        if blob.is_file and name.lower().endswith(_IN_VIEWS)
    }
    checkout.export(repository, entries, partial / "files")
    for name in entries:  # a note without a date of its own goes by its file's
        os.utime(partial / "files" / name, (then.timestamp(),) * 2)
    partial.rename(folder)
