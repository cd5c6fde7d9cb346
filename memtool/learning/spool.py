"""The folder where hooks' requests wait to be read.

The hook command writes here before it does anything else, so this imports next to nothing.
"""

import os
import time

from memtool import locations

SEPARATOR = "\0"  # between the parts of a request
_MOST_SPOOLED = 500  # the oldest are dropped, in case nothing ever reads them


def add(root: str, request: str) -> None:
    """Spool a request, whole or not at all. There is no fsync: that can take longer than the hook may."""
    folder = _folder(root)
    locations.make_private(locations.state_folder(root))
    locations.make_private(folder)
    path = os.path.join(folder, f"{time.time_ns():020}-{os.urandom(3).hex()}")
    with open(f"{path}.new", "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(request.encode("utf-8", "replace"))
    os.replace(f"{path}.new", path)
    for name in sorted(os.listdir(folder))[:-_MOST_SPOOLED]:
        try:  # noqa: SIM105
            os.unlink(os.path.join(folder, name))
        except FileNotFoundError:  # another hook was quicker
            pass


def waiting(root: str) -> list[str]:
    """The paths of the requests, oldest first. Whoever has dealt with one deletes it."""
    try:
        names = sorted(os.listdir(folder := _folder(root)))
    except FileNotFoundError:
        return []
    return [os.path.join(folder, name) for name in names if not name.endswith(".new")]


def _folder(root: str) -> str:
    return os.path.join(locations.state_folder(root), "spool")
