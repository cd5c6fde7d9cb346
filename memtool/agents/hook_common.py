"""What the hook command and the code that answers it share. It imports next to nothing."""

import os
import time

from memtool import locations

_LARGEST_LOG = 64 * 2**10


class OutOfTime(BaseException):
    """Like KeyboardInterrupt, on which `subprocess` would first wait a while for git to end by itself."""


def log(root: str, message: str) -> None:
    """Add a line to the log that `doctor` reads. With no vault to name, it goes to standard error."""
    from memtool.credentials import redact

    log_verbatim(root, redact(message))


def log_verbatim(root: str, message: str) -> None:
    """For when time has run out: it imports nothing, since another import may be half done."""
    line = f"{time.strftime('%Y-%m-%dT%H:%M:%S%z')} {' '.join(message.split())[:400]}\n"
    try:
        if not root:
            os.write(2, line.encode("utf-8", "replace"))
            return
        locations.make_private(locations.state_folder(root))
        with open(os.path.join(locations.state_folder(root), "hooks.log"), "a+b") as file:
            if file.tell() > _LARGEST_LOG:
                file.seek(-_LARGEST_LOG // 2, os.SEEK_END)
                recent = file.read().partition(b"\n")[2]
                file.truncate(0)
                file.write(recent)
            file.write(line.encode("utf-8", "replace"))
    except OSError:
        return
