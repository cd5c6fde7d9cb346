"""Whether any memory may concern a file: asked at every tool call, so it imports next to nothing.

The slow answer leaves a table of the files that have memories, with the times of all that it rests on. While
those times hold, a file that is not in the table has no memory. The table never gives a memory.

Looking at every note would make each call grow with the vault. So a call looks at a fixed number: the index,
git's folder, and then the folders and notes most likely to change. It looks at every note when one of those
has changed, and once a minute. Any prompt or recall brings the index up to date, and so does the watcher.
"""

import marshal
import os
import sys
import time

from memtool import locations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

CLOCK_TICK = 20_000_000  # nanoseconds, by which a file's time may lag behind the clock
LARGEST_FILE = 4 * 2**20  # that is read
_SETTINGS = (locations.VAULT_FILE, ".gitignore")
_MOST_WATCHED = 250  # notes and folders that each call looks at; and as many tied files
_MOST_READ = 40  # changed notes; after more, it is quicker to renew the table
_TRUSTED = 60 * 10**9  # nanoseconds after a look at every note
_EDITED = "edited"  # beside the tables; it is replaced when an agent touches a note with its own tools
Times = dict[str, int]  # by absolute path; 0 for what is missing, and -1 for what may still be changing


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
    """False if the vault at `root` is known to have no memory or rule for any of these files."""
    if any(os.path.realpath(file).startswith(root + os.sep) for file in files if _is_note(file)):
        replace_file(_table_file(root, ""), b"")
    try:
        return any(_may_concern(root, top, paths) for top, paths in by_working_tree(files).items())
    except (OSError, ValueError, EOFError, TypeError, KeyError):
        return True


def _may_concern(root: str, top: str, paths: list[str]) -> bool:
    with open(_table_file(root, top), "rb") as stored:
        table = marshal.loads(stored.read(int.from_bytes(stored.read(4))))
        if any(_is_listed(table, top, path) for path in paths) or not _hold(table["settings"]):
            return True
        # Tied code can have moved only into a file that has changed, or whose folder was renamed.
        is_new = any(stamp(f"{top}/{each}") >= table["made"] for path in paths for each in and_folders(path))
        if not _hold(table["some code"]):
            return True
        is_trusted = 0 <= time.time_ns() - table["looked"] < _TRUSTED and _hold(table["some notes"])
        if is_trusted and not is_new:
            return False
        code = marshal.loads(stored.read(int.from_bytes(stored.read(4))))
        if not _hold(code):
            return True
        if is_trusted:
            return False
        notes = marshal.loads(stored.read())
    started = time.time_ns() - CLOCK_TICK
    now = _note_times(table["vaults"], started)
    differing = (path for path, when in now.items() if when < 0 or notes.get(path) != when)
    changed = [path for path in differing if not path.endswith("/")]
    changed += [path for path in notes.keys() - now.keys() if path.endswith(_SETTINGS)]  # deleted rules
    if len(changed) > _MOST_READ or any(map(_may_matter, changed)):
        return True
    _write(root, top, table, started, code, now)
    return False


def _is_listed(table: "dict[str, Any]", top: str, path: str) -> bool:
    if any(f"\0{each}\0" in table["places"] for each in and_folders(path)):
        return True
    if any(all(piece in path for piece in pieces) for pieces in table["globs"]):
        return True
    if not table["lost"]:
        return False
    from memtool.code.probes import probes_of

    return any(map(probes_of(_start_of(f"{top}/{path}")).issuperset, table["lost"]))


def and_folders(path: str) -> list[str]:
    """A relative path, and then the folders that it lies in."""
    return [path, *(path[:at] for at, letter in enumerate(path) if letter == "/")]


def record(
    vaults: list[str],
    top: str,
    started: int,
    *,
    places: set[str],
    globs: list[list[str]],
    lost: list[tuple[int, ...]],
    code: set[str],
    settings: list[str],
) -> None:
    """Leave the table of a working tree. `started` is from before the vaults, the user's first, were read.

    Memories concern the `places`, the paths that have all pieces of one of the `globs`, and the files that
    have all probes of some `lost` code. That rests on the notes and on the files in `code` and `settings`.
    """
    table = {
        "made": started,
        "vaults": vaults,
        "places": "\0".join(["", *places, ""]),
        "globs": globs,
        "lost": lost,
        "settings": _times(settings, started),
    }
    _write(vaults[0], top, table, started, _times(code, started), _note_times(vaults, started))


def _write(root: str, top: str, table: "dict[str, Any]", started: int, code: Times, notes: Times) -> None:
    """In three parts, of which most calls read only the first."""
    signs = [_table_file(root, ""), os.path.join(locations.state_folder(root), "last-command")]
    for vault in table["vaults"]:
        index = os.path.join(locations.cache_folder(vault), "index")
        signs += [f"{vault}/.git", index]
        signs += [f"{index}/{model}" for model in os.listdir(index)] if os.path.isdir(index) else []
    some = {"some code": _likeliest(code), "some notes": _times(signs, started) | _likeliest(notes)}
    first, second = marshal.dumps(table | some | {"looked": started}), marshal.dumps(code)
    parts = (len(first).to_bytes(4), first, len(second).to_bytes(4), second, marshal.dumps(notes))
    replace_file(_table_file(root, top), b"".join(parts))


def _likeliest(times: Times) -> Times:
    """Those most likely to change next: the folders, and then what changed last."""
    ranked = sorted(times, key=lambda path: (path[-1] != "/", times[path] >= 0, -times[path]))
    return {path: times[path] for path in ranked[:_MOST_WATCHED]}


def _hold(times: Times) -> bool:
    return list(map(stamp, times)) == list(times.values())


def _times(files: list[str] | set[str], started: int) -> Times:
    return {file: when if (when := stamp(file)) < started else -1 for file in files}


def _note_times(vaults: list[str], started: int) -> Times:
    """Of every note, file of settings and folder. A folder's path ends in a slash."""
    times, waiting = {}, [f"{vault}/" for vault in vaults]
    while waiting:
        folder = waiting.pop()
        times[folder] = stamp(folder)
        try:
            with os.scandir(folder) as entries:
                for entry in entries:
                    name = entry.name
                    if entry.is_dir(follow_symlinks=False):
                        if name[0] != "." and name != "node_modules":
                            waiting.append(f"{folder}{name}/")
                    elif _is_note(name) or name in _SETTINGS:
                        times[folder + name] = stamp(folder + name)
        except OSError:
            continue
    return {path: when if when < started else -1 for path, when in times.items()}


def _is_note(file: str) -> bool:
    return file[-3:].lower() == ".md"


def _may_matter(file: str) -> bool:
    """Whether a changed file could add a memory or a rule to the table."""
    header = _start_of(file).replace(b"\0", b"").partition(b"---")[2].partition(b"\n---")[0]
    header = header.lower().translate(None, b" \t'\"")
    return file.endswith(_SETTINGS) or b"code:" in header or b"paths:" in header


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
    """With no `top`, the file that tells of an agent's edit."""
    name = locations.vault_key(top) if top else _EDITED
    return os.path.join(locations.cache_folder(root), "concerns-2", name)


def _start_of(file: str) -> bytes:
    if os.path.islink(file) or not os.path.isfile(file):
        return b""
    with open(file, "rb") as opened:
        return opened.read(min(os.fstat(opened.fileno()).st_size, LARGEST_FILE))
