"""Reading the audit trail: who changed what and when, for a vault or for one file through its renames."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

from memtool import files, locations
from memtool.git import commits
from memtool.git.formats import Difference, parse_differences
from memtool.git.repository import Repository

_FORMAT = "--format=%x00%x00%H%x00%P%x00%aI%x00%an %x00%B "
# Each of these overrides a setting of the user's that would change what is printed.
_PLAIN = ("--no-show-signature", "--no-notes", "--no-color", "--no-follow", "--encoding=UTF-8", "--root")
RAW = ("--raw", "--no-abbrev", "--find-renames", "--no-relative")


@dataclass(frozen=True)
class FileChange:
    path: str
    action: str  # added, edited, moved or deleted
    previous: str | None = None  # where a moved file was

    @property
    def vacated(self) -> str | None:
        """The path at which there is no longer a file."""
        return self.path if self.action == "deleted" else self.previous


@dataclass(frozen=True)
class Event:
    """One commit."""

    commit: str
    time: str  # ISO 8601, with its zone
    message: str  # the subject
    actor: str  # person, upkeep or agent:<name>; a commit made with plain git is a person's
    operation: str  # the command; "edit" for edits made in an editor, "git" for a commit made with plain git
    machine: str | None
    author: str
    automatic: bool
    undoes: str | None
    parents: tuple[str, ...]
    changes: tuple[FileChange, ...]
    command: str | None = None  # the number that its machine gave to the command

    @property
    def moment(self) -> datetime:
        return datetime.fromisoformat(self.time)


def read(repository: Repository, *arguments: str, files: bool = True) -> list[Event]:
    """What `git log` selects with these arguments, newest first."""
    return [event for event, _ in read_with_blobs(repository, *(RAW if files else ()), *arguments)]


def read_with_blobs(repository: Repository, *arguments: str) -> list[tuple[Event, list[Difference]]]:
    """Each commit with the versions of its files, if the arguments hold RAW."""
    output = repository.run("log", "-z", "--date-order", _FORMAT, *_PLAIN, *arguments)
    records = re.split(r"\0\0+(?=[0-9a-f]{40,64}\0)", os.fsdecode(output))[1:]
    return [_parse(record, repository.prefix) for record in records]


def _parse(record: str, prefix: str) -> tuple[Event, list[Difference]]:
    commit, parents, time, author, message, *raw = record.rstrip("\0").split("\0")
    # Only the last paragraph counts, so that a note's title cannot pass itself off as a trailer.
    trailers = dict(re.findall(r"(?m)^(Memtool-\w+): (.*)$", message.strip().rpartition("\n\n")[2]))
    differences = parse_differences(raw) if raw and not raw[0].lstrip().startswith("::") else []
    event = Event(
        commit,
        time,
        message.strip().partition("\n")[0],
        trailers.get(commits.ACTOR, "person"),
        trailers.get(commits.OPERATION, "git"),
        trailers.get(commits.MACHINE),
        author.strip(),
        commits.AUTOMATIC in trailers,
        trailers.get(commits.UNDOES),
        tuple(parents.split()),
        tuple(_change(found, prefix) for found in differences if found.name.startswith(prefix)),
        trailers.get(commits.COMMAND),
    )
    return event, differences


def _change(difference: Difference, prefix: str) -> FileChange:
    path = difference.name.removeprefix(prefix)
    if difference.source != difference.name:
        return FileChange(path, "moved", difference.source.removeprefix(prefix))
    return FileChange(path, action(difference.old, difference.new))


def action(before: object, after: object) -> str:
    """What happened to a file. None stands for its absence."""
    if before is None:
        return "added"
    return "deleted" if after is None else "edited"


def read_one(repository: Repository, commit: str) -> Event:
    """One commit, without its files."""
    return read(repository, "--max-count=1", commit, "--", files=False)[0]


def pages(repository: Repository, *arguments: str) -> Iterator[Event]:
    """The vault's commits without their files, fetched in ever larger pages."""
    skip, size = 0, 100
    selection = (*arguments, "HEAD", *repository.pathspecs())
    while events := read(repository, f"--skip={skip}", f"--max-count={size}", *selection, files=False):
        yield from events
        if len(events) < size:
            return
        skip, size = skip + size, size * 5


def with_files(repository: Repository, events: Sequence[Event]) -> list[Event]:
    found: list[Event] = []
    for start in range(0, len(events), 500):  # a command line holds only so many
        chosen = [event.commit for event in events[start : start + 500]]
        found += read(repository, "--no-walk=unsorted", *chosen, *repository.pathspecs())
    changes = {event.commit: event.changes for event in found}
    return [replace(event, changes=changes.get(event.commit, ())) for event in events]


def follow(repository: Repository, path: str) -> list[Event]:
    """The commits that touched a file under any of its names, each with just that change.

    `git log --follow` loses its way at merges, which are everyday things in a vault that is synced.
    """
    _update_commit_graph(repository)
    found: dict[str, Event] = {}
    waiting: list[tuple[str, set[str]]] = [(path, set())]
    while waiting:
        name, others = waiting.pop()
        touching = read(repository, "--full-history", "HEAD", *repository.pathspecs([name]))
        touching = [event for event in touching if event.commit not in others and event.commit not in found]
        own = [event for event in touching if event.changes]
        if not own and not found:  # it was made by a merge, as the copy of a clash is
            own = [replace(event, changes=(FileChange(name, "added"),)) for event in touching[-1:]]
        begun = False
        for event in own:
            change = event.changes[0] if event.changes[0].action == "edited" else _as_move(repository, event)
            if begun and change.previous == name:  # an earlier note had this name, and moved away
                others |= ancestors(repository, event.commit)
            if event.commit in others:
                continue
            begun = begun or (change.path == name and change.action in ("added", "moved"))
            found[event.commit] = replace(event, changes=(change,))
            if change.previous and change.previous != name:  # what came after the move is another note's
                after = repository.text("rev-list", "--ancestry-path", f"{event.commit}..HEAD", "--")
                waiting.append((change.previous, set(after.split())))
    if len({event.changes[0].path for event in found.values()}) < 2:
        return list(found.values())
    return [found[c] for c in repository.text("rev-list", "--date-order", "HEAD", "--").split() if c in found]


def ancestors(repository: Repository, commit: str) -> set[str]:
    return set(repository.text("rev-list", commit, "--").split())


def _as_move(repository: Repository, event: Event) -> FileChange:
    """An addition or deletion as one end of a move, if the rest of its commit shows that it was."""
    change = event.changes[0]
    whole = with_files(repository, [event])[0].changes
    return next((other for other in whole if change.path in (other.path, other.previous)), change)


def _update_commit_graph(repository: Repository) -> None:
    """Have git note which paths each commit changed, so that one file's log need not open every tree."""
    record, head = repository.state / "commit-graph", (repository.head() or "").encode()
    with suppress(OSError):
        if (covered := files.read_if_present(record)) == head or repository.unmanaged():
            return
        split = "--split" if covered else "--split=replace"  # a graph that `git gc` wrote lacks the paths
        repository.attempt("commit-graph", "write", "--reachable", "--changed-paths", split)
        locations.make_private(repository.state)
        record.write_bytes(head)


def path_changes(repository: Repository) -> dict[str, list[FileChange]]:
    """By commit, newest first, every file that was added, moved or deleted. Only new commits are read."""
    if not (head := repository.head()):
        return {}
    cache = Path(locations.cache_folder(str(repository.root)), "path-changes.json")
    seen, rows = files.read_json(cache, lambda stored: (stored["head"], stored["rows"])) or ("", [])
    if seen != head:
        if not seen or repository.attempt("merge-base", "--is-ancestor", seen, head).status:
            seen, rows = "", []
        events = read(
            repository, "--diff-filter=ADR", f"{seen}..{head}" if seen else head, *repository.pathspecs()
        )
        rows = [(e.commit, c.path, c.action, c.previous) for e in events for c in e.changes] + rows
        with suppress(OSError):
            files.write_json(cache, {"head": head, "rows": rows})
    found: dict[str, list[FileChange]] = {}
    for commit, *change in rows:
        found.setdefault(commit, []).append(FileChange(*change))
    return found


def deleted_paths(repository: Repository) -> list[str]:
    """Every path that a commit has deleted or moved away from."""
    changes = (change for changes in path_changes(repository).values() for change in changes)
    return list(dict.fromkeys(change.vacated for change in changes if change.vacated))


def commit_at(repository: Repository, moment: datetime) -> str | None:
    """Everything that any machine had committed by then, merged if it had not been yet."""
    from memtool.git import merge_trees

    limit = moment.timestamp()
    tips = []
    covered: set[str] = set()  # the ancestors of the tips
    listing = repository.text("rev-list", "--topo-order", "--timestamp", "--parents", "HEAD", "--")
    for line in listing.splitlines():
        seconds, commit, *parents = line.split()
        if commit in covered:
            covered.update(parents)
        elif int(seconds) <= limit:
            tips.append(commit)
            covered.update(parents)
    return merge_trees.combine(repository, tips) if tips else None
