"""Which files of an earlier commit have been deleted since, whatever has taken their paths.

Their text is kept from agents: it may have been deleted to hide it, or moved into a private note.
"""

import os
from collections import defaultdict
from collections.abc import Iterable

from memtool.git import log
from memtool.git.log import Event, FileChange
from memtool.workspace import Workspace


def deleted_since(ws: Workspace, commit: str | None, paths: Iterable[str]) -> set[str]:
    """Of these paths in `commit`, those whose file no longer exists under any name."""
    paths = set(paths)
    places = _follow(ws, commit, paths) if commit else {path: {path} for path in paths}
    return paths.difference(*(earlier for now, earlier in places.items() if os.path.lexists(ws.root / now)))


def _follow(ws: Workspace, commit: str, paths: set[str]) -> dict[str, set[str]]:
    """By its path at HEAD, what each file was called in `commit`.

    A deleted file counts again once its last contents return to its path, as by `undo` or `restore`.
    """
    repository, history = ws.repository, log.path_changes(ws.repository)
    places = defaultdict(set, {path: {path} for path in paths})
    deleted: dict[str, list[tuple[str, set[str]]]] = defaultdict(list)  # by path: the commit, and the files
    taken: set[str] = set()  # the paths that got a file after their last deletion

    def contents(revision: str, path: str) -> bytes | None:
        name = f"{revision}:{repository.prefix}{path}"
        return repository.read_blobs([name]).get(name)

    for event in reversed(log.read(repository, f"{commit}..HEAD", "--", files=False)):
        for change in _changes(event, history.get(event.commit, [])):
            path, leaving = change.path, places.pop(change.vacated or "", set())
            if change.action == "deleted":
                deleted[path].append((event.commit, leaving))
                taken.discard(path)
                continue
            places[path] |= leaving
            taken.add(path)
            for deletion, earlier in deleted.get(path, ()):
                if earlier and contents(f"{deletion}^", path) == contents(event.commit, path):
                    places[path] |= earlier
    for path, deletions in deleted.items():  # a merge keeps a file that the other side had edited
        earlier = deletions[-1][1]
        if earlier and path not in taken and os.path.lexists(ws.root / path) and contents("HEAD", path):
            places[path] |= earlier
    return places


def _changes(event: Event, changes: list[FileChange]) -> list[FileChange]:
    """Git sees an edit where `remember` takes the path of a note whose deletion was not committed."""
    path = event.message.removeprefix("Remember ") + ".md"
    if event.operation != "remember" or any(change.path == path for change in changes):
        return changes
    return [*changes, FileChange(path, "deleted"), FileChange(path, "added")]
