"""What the library tells a front end: errors of one message, notices and progress."""


class MemtoolError(Exception):
    """Something the user can act on. The message names the file or value, the cause and the remedy."""


class UsageError(MemtoolError):
    """An argument that can never be right: exit code 2, HTTP 400."""


class NotFoundError(MemtoolError):
    """A name that matches no note, or several."""


class ConflictError(MemtoolError):
    """A file is no longer as it was read, so writing it would lose someone's text."""


class CredentialError(MemtoolError):
    """A write would bring what looks like a credential into the vault."""


class ModelError(MemtoolError):
    """A model cannot be loaded, fetched or reached."""


def explain(error: Exception) -> str:
    """An error's message; one of the operating system as `file: cause`."""
    if not isinstance(error, OSError):
        return str(error)
    cause = error.strerror or str(error)
    return f"{error.filename}: {cause}" if error.filename else cause


class Reporter:
    """Silent. A front end overrides what it wants to show."""

    def notice(self, message: str) -> None:
        """One line that the user should see, such as a file that could not be read."""

    def progress(self, task: str, done: int, total: int) -> None:
        """`done` of `total` units of a task; `total` is 0 when unknown. It ends when they are equal."""

    def before_remembering(self, expected: object, text: str) -> None:
        """`remember` holds the write lock and is about to save `text`. Raising stops it."""


class Collector(Reporter):
    """Keeps the notices, for a front end that returns them with its answer. `shown_by` gets progress."""

    def __init__(self, shown_by: Reporter | None = None) -> None:
        self.notices: list[str] = []
        self._shown_by = shown_by or Reporter()

    def notice(self, message: str) -> None:
        self.notices.append(message)

    def progress(self, task: str, done: int, total: int) -> None:
        self._shown_by.progress(task, done, total)
