"""Whether any memory may concern a file: asked at every tool call, so it imports next to nothing.

The slow answer leaves a table of the files that have memories, with the times of everything that it
rests on. While those times hold, a file that is not in the table has no memory.
"""

import marshal
import os
import sys

from memtool import locations

CLOCK_TICK = 20_000_000  # nanoseconds, by which a file's time may lag behind the clock
_SEPARATORS = bytes(byte if chr(byte).isalnum() or byte == 95 or byte > 127 else 32 for byte in range(256))
_SETTINGS = (locations.VAULT_FILE, ".gitignore")
_MOST_READ = 40  # changed notes; after more, it is quicker to renew the table
_LARGEST = 4 * 2**20


def words(data: bytes) -> list[bytes]:
    return data.translate(_SEPARATORS).split()


def probe(word: bytes) -> str:
    from zlib import crc32

    return f"{crc32(word) & 0xFFFF:04x}"


def probes_of(data: bytes) -> set[int]:
    from zlib import crc32

    return {crc32(word) & 0xFFFF for word in set(words(data))}


def by_working_tree(files: tuple[str, ...]) -> dict[str, list[str]]:
    """For the top of each working tree, the paths of those files that lie in it."""
    found: dict[str, list[str]] = {}
    for file in map(os.path.realpath, files):
        top, name = os.path.split(file)
        while name and not os.path.lexists(os.path.join(top, ".git")):
            top, name = os.path.split(top)
        if name:
            found.setdefault(top, []).append(file[len(top) :].lstrip(os.sep).replace(os.sep, "/"))
    return found


def may_concern(root: str, *files: str) -> bool:
    """False only if it is certain that the vault at `root` has no memory or rule for any of these files."""
    by_top = by_working_tree(files)
    try:
        return any(_may_concern(root, top, paths) for top, paths in by_top.items())
    except (OSError, ValueError, EOFError, TypeError):
        return True


def _may_concern(root: str, top: str, paths: list[str]) -> bool:
    with open(_table_file(root, top), "rb") as stored:
        notes, tied_notes, stamps, places, globs, lost = marshal.loads(stored.read())
    for path in paths:
        if f"{path}/".startswith(places) or any(all(piece in path for piece in pieces) for pieces in globs):
            return True
        if lost and any(map(probes_of(_start_of(f"{top}/{path}")).issuperset, lost)):
            return True
    if any(stamp(other) != time for other, time in stamps.items()):
        return True
    if (now := note_times(root)) == notes:
        return False
    changed = [note for note, time in now.items() if notes.get(note) != time]
    return len(changed) > _MOST_READ or any(
        note in tied_notes or note.endswith(_SETTINGS) or _may_have_key(_start_of(f"{root}/{note}"))
        for note in changed
    )


def record(
    root: str,
    top: str,
    notes: dict[str, int],
    *,
    tied_notes: set[str],
    stamps: dict[str, int],
    places: set[str],
    globs: list[list[str]],
    lost: list[list[int]],
) -> None:
    """Leave the table. `notes` are the `note_times` from before the vault was read."""
    table = (notes, tied_notes, stamps, tuple(f"{place}/" for place in places), globs, lost)
    replace_file(_table_file(root, top), marshal.dumps(table))


def note_times(root: str) -> dict[str, int]:
    """When each note and file of settings was last changed."""
    times, waiting = {}, [""]
    while waiting:
        folder = waiting.pop()
        try:  # by the folder's descriptor, the system need not walk each path again
            opened = os.open(f"{root}/{folder}", os.O_RDONLY) if os.scandir in os.supports_fd else None
            try:
                for entry in os.scandir(f"{root}/{folder}" if opened is None else opened):
                    name = entry.name
                    if entry.is_dir(follow_symlinks=False):
                        if name[0] != "." and name != "node_modules":
                            waiting.append(f"{folder}{name}/")
                    elif name[-3:].lower() == ".md" or name in _SETTINGS:
                        times[folder + name] = changed_at(entry.stat(follow_symlinks=False))
            finally:
                if opened is not None:
                    os.close(opened)
        except OSError:
            continue
    return times


def changed_at(status: os.stat_result) -> int:
    """When a file last changed, in nanoseconds. On Windows its ctime is when it was created."""
    return max(status.st_mtime_ns, status.st_ctime_ns) if sys.platform == "win32" else status.st_ctime_ns


def stamp(file: str) -> int:
    try:
        return changed_at(os.lstat(file))
    except OSError:
        return 0


def replace_file(file: str, data: bytes) -> None:
    """For a cache: it is not worth a sync to the disk, nor an error."""
    try:
        locations.make_private(os.path.dirname(file))
        with open(temporary := f"{file}.{os.urandom(4).hex()}", "wb") as new:
            new.write(data)
        os.replace(temporary, file)
    except OSError:
        pass


def _table_file(root: str, top: str) -> str:
    return os.path.join(locations.cache_folder(root), "concerns-1", locations.vault_key(top))


def _start_of(file: str) -> bytes:
    if os.path.islink(file) or not os.path.isfile(file):
        return b""
    with open(file, "rb") as opened:
        return opened.read(min(os.fstat(opened.fileno()).st_size, _LARGEST))


def _may_have_key(data: bytes) -> bool:
    header = data.replace(b"\0", b"").partition(b"---")[2].partition(b"\n---")[0].lower()
    header = header.translate(None, b" \t'\"")
    return b"code:" in header or b"paths:" in header
