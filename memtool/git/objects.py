"""Reading git's objects through GitPython, which keeps one `git cat-file` running for all of them."""

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from memtool.git.process import NO_GIT, GitError

try:
    import git
except ImportError:  # which is how GitPython says that it cannot run git
    raise GitError(NO_GIT) from None


class _Reader(git.Git):
    """GitPython's own refuses the ids of a SHA-256 repository, and file names that are not UTF-8."""

    def _prepare_ref(self, ref: object) -> bytes:
        return os.fsencode(f"{ref}\n")

    def _parse_object_header(self, header_line: str) -> tuple[str, str, int]:
        if not (fields := header_line.split()):
            raise GitError("git cannot read this repository; see `git status`")
        if not fields[-1].isdigit():
            raise KeyError(header_line)
        return fields[0], fields[1], int(fields[2])


def read(folder: Path, environment: Mapping[str, str], names: Iterable[str]) -> dict[str, bytes]:
    """The contents of those of these objects that exist."""
    reader, found = _Reader(folder), {}
    reader.update_environment(**environment)
    try:
        for name in names:
            with suppress(KeyError):
                found[name] = reader.get_object_data(name)[3]
    except (git.GitError, OSError) as error:
        raise GitError(f"git cannot read this repository: {error}") from None
    finally:
        reader.clear_cache()
    return found
