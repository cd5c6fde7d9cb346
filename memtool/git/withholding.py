"""Taking what 0.1.0 overheard out of the commits that no remote holds yet.

Those commits are made again with the same authors, times and other files. The overheard notes stay on disk,
where screening then holds them like any that was never committed, and the old commits stay under a ref.
"""

import io
import os
import re
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from memtool.git import commits, log, old_corrections
from memtool.git.repository import Repository
from memtool.notes.note import note_id
from memtool.text import read_text

_COUNTS = ".memtool/usage/"  # where 0.1.0 counted repeats by the correction's name
_REWRITTEN = "refs/memtool/rewritten"  # it lasts only while the commits are made
_UNDOES = re.compile(rb"(?m)(?<=^%b: )\w+$" % commits.UNDOES.encode())


@dataclass
class Overheard:
    blobs: set[str] = field(default_factory=set)  # the versions of files that must not leave
    paths: set[str] = field(default_factory=set)  # the notes that nobody accepted
    before: tuple[str, ...] = ()  # the parents of the first commit with any


def find(repository: Repository) -> Overheard:
    """What memtool added in those commits. A note that a person added with git is their choice."""
    folders = (*old_corrections.PATHSPECS, f":(glob)**/{_COUNTS}*")
    options = (*log.RAW, "--no-renames", "--full-history", "--reverse")
    history = log.read_with_blobs(repository, *options, "HEAD", "--not", "--remotes", "--", *folders)
    contents = repository.read_blobs(d.new.id for _, changed in history for d in changed if d.new)
    found, has_notes = Overheard(), False
    for event, changed in history:
        for _, name, old, new in changed:
            if not (new and name.startswith(repository.prefix)):
                continue
            path, text = name.removeprefix(repository.prefix), read_text(contents.get(new.id, b""))
            if path.startswith(_COUNTS):
                is_withheld = "corrections/" in text or "rules/" in text
            elif not old_corrections.is_overheard(path, text):  # as when a rule was approved
                is_withheld = False
                found.paths.discard(path)
            elif is_withheld := path in found.paths or (not old and event.operation != "git"):
                has_notes = True
                found.paths.add(path)
            if is_withheld:
                found.before = found.before if found.blobs else event.parents
                found.blobs.add(new.id)
    return found if has_notes else Overheard()


def remove(repository: Repository, head: str, found: Overheard) -> str:
    """Rewrite the branch without it, under the write lock. Returns the ref that keeps the old commits."""
    kept = f"refs/memtool/overheard/{head[:8]}"
    repository.run("update-ref", kept, head)
    options = ("--no-data", "--reencode=no", "--show-original-ids", "--reference-excluded-parents")
    selection = (kept, *(f"^{parent}" for parent in found.before), "--not", "--remotes", "--")
    exported = repository.run("fast-export", *options, f"--refspec={kept}:{_REWRITTEN}", *selection)
    repository.run("update-ref", "-d", _REWRITTEN)
    new = _import(repository, _without(found, exported))[head]
    commits.replace_head(repository, head, new)
    repository.run("update-ref", "-d", _REWRITTEN)
    return kept


def _without(found: Overheard, exported: bytes) -> Iterator[bytes]:
    """The commands of a `git fast-export` stream, with those files deleted and their names blanked."""
    ids = sorted((os.fsencode(note_id(path)) for path in found.paths), key=len, reverse=True)
    names = re.compile(b"|".join(map(re.escape, ids)))
    stream = io.BytesIO(exported)
    for line in stream:
        if line.startswith(b"data "):
            message = stream.read(int(line.removeprefix(b"data ")))
            yield b"data " + (names.sub(b"(overheard)", message) if ids else message)
        elif line.startswith(b"M ") and (fields := line.split(b" ", 3))[2].decode() in found.blobs:
            yield b"D " + fields[3]
        else:
            yield line


def _import(repository: Repository, commands: Iterator[bytes]) -> dict[str, str]:
    """Make the commits. Returns the new id of each old one."""
    done: dict[str, str] = {}
    originals: dict[str, str] = {}  # by mark
    waiting: list[bytes] = []
    start = 0  # of the commit that is being read

    with tempfile.TemporaryDirectory(prefix="memtool-") as folder:
        marks = Path(folder, "marks")

        def flush(count: int) -> None:
            options = (f"--import-marks-if-exists={marks}", f"--export-marks={marks}", "--force", "--quiet")
            repository.run("fast-import", *options, feed=b"".join(waiting[:count]) + b"done\n")
            del waiting[:count]
            done.update((originals[mark], id) for mark, id in map(str.split, marks.read_text().splitlines()))

        for command in commands:
            kind, _, rest = command.partition(b" ")
            if kind == b"commit":
                start = len(waiting)
            elif kind == b"original-oid":
                originals[waiting[-1].split()[1].decode()] = rest.decode().strip()
            elif kind == b"data":
                if undone := _UNDOES.search(rest):  # an undo names its commit, whose new id it needs
                    flush(start)
                    rest = _UNDOES.sub(done.get(old := undone[0].decode(), old).encode(), rest)
                command = b"data %d\n%b" % (len(rest), rest)
            waiting.append(command)
        flush(len(waiting))
    return done
