"""The `code` key of a note that is being written: ties that are asked for, typed in, or named in its text."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

from memtool import policy
from memtool.code.ties import DOUBTFUL, GONE, Place, Tie
from memtool.errors import UsageError
from memtool.notes import hidden
from memtool.notes.edits import edit
from memtool.notes.note import Note, strings
from memtool.notes.parse import parse_note
from memtool.recall.code import KEY, Here, checked, here
from memtool.recall.projects import project_of
from memtool.workspace import Workspace

_NAME = re.compile(r"(?<![\w./@:~\\-])(`?)([\w./@+-]{2,300})(:\d+(?:-\d+)?)?")
_MOST_NAMED = 10


def tied(
    ws: Workspace, path: str, before: bytes | None, after: bytes, code: str | Sequence[str] | None = None
) -> bytes:
    """`after` with its ties. Those in `code` replace the ones that they overlap or repair."""
    asked, at = strings(code), here(ws)
    if not at:
        if asked:
            raise UsageError(f"cannot tie {asked[0]}: the current folder is not in a code repository")
        return after
    new, old = parse_note(path, after), None if before is None else parse_note(path, before)
    note = new.note
    if new.unreadable or not policy.is_memory(ws, note):
        if asked:
            raise UsageError(f"{note.id} is not a memory, so it cannot be tied; add --set memory=true")
        return after
    kept = old.note.values(KEY) if old else ()
    entries = [entry if entry in kept else _completed(at, note, entry) for entry in note.values(KEY)]
    if asked:
        given = [_made(at, note, text) for text in asked]
        pairs = zip(entries, checked(ws, [note], at)[0], strict=True)
        entries = [entry for entry, (_, place) in pairs if not any(_replaces(tie, place) for tie in given)]
        entries += map(str, given)
    is_in_active_scope = bool(note.scope) and note.scope == ws.settings.scope
    is_about_here = at.project and (project_of(note.scope) == project_of(at.project) or is_in_active_scope)
    if is_about_here and (not old or old.body != new.body):
        # A name that the old text had, and that is not tied, was untied on purpose.
        known = {tie.path for tie in (*map(Tie.parse, entries), *_named(at, note, old.body if old else ""))}
        entries += [str(tie) for tie in _named(at, note, new.body) if tie.path not in known][:_MOST_NAMED]
    entries = list(dict.fromkeys(entries))
    return after if tuple(entries) == note.values(KEY) else edit(after, path, assign={KEY: entries})


def _made(at: Here, note: Note, text: str) -> Tie:
    """A tie to a path as a person types it."""
    tie = Tie.parse(text)
    if os.path.lexists(os.path.join(at.folder, text)):  # a name that only looks as if it had lines
        tie = Tie(text)
    is_elsewhere = at.project and project_of(note.scope) != project_of(at.project)
    project = (at.project or "").partition("/")[2].partition("/")[0] if is_elsewhere else ""
    return _with_fingerprint(at, Tie(at.relative(tie.path), tie.start, tie.end, project=project))


def _completed(at: Here, note: Note, entry: str) -> str:
    """An entry that was typed into the header, with a fingerprint if it has lines and the code is at hand."""
    tie = Tie.parse(entry)
    if tie.start is not None and not tie.fingerprint and at.owns(note, tie):
        with suppress(UsageError):
            return str(_with_fingerprint(at, tie))
    return entry


def _replaces(tie: Tie, place: Place) -> bool:
    if tie.path != place.path:
        return place.state == GONE
    return place.state in DOUBTFUL or place.overlaps(tie.at(place.state))


def _named(at: Here, note: Note, body: str) -> Iterator[Tie]:
    """Files that a text names by their path, or by an ending that fits one file; never ignored ones."""
    tree = at.checker.tree
    for tick, name, lines in dict.fromkeys(_NAME.findall(hidden.strip(body[:20_000]))):
        name = name.rstrip(".").removeprefix("./")
        if not (tick or "." in name or "/" in name or name.endswith("file")):
            continue
        fitting = [path for path in tree.listing if path.endswith(f"/{name}")]
        with suppress(UsageError):
            if (path := at.relative(name)) in tree.listing:
                fitting = [path]
        if len(fitting) == 1 and os.path.isfile(file := os.path.join(tree.top, fitting[0])):
            for text in (file + lines, file):
                with suppress(UsageError):
                    yield _made(at, note, text)
                    break


def _with_fingerprint(at: Here, tie: Tie) -> Tie:
    from memtool.code import new_ties  # most notes name no file, and need no tokens

    return new_ties.make(at.checker.tree, [tie])[0]
