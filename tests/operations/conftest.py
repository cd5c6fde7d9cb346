from datetime import UTC, datetime, timedelta

import pytest

from memtool import Vault

START = datetime(2030, 3, 1, 14, 5, tzinfo=UTC)


class Clock:
    def __init__(self):
        self.now = START

    def __call__(self):
        return self.now

    def advance(self, days):
        self.now += timedelta(days=days)


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def plain(folder, clock, notices):
    """A vault on the test's clock, without git, which most of upkeep does not need."""
    return Vault(folder, clock=clock, reporter=notices)


@pytest.fixture
def kept(vault, folder, clock, notices):
    """A vault in git, on the test's clock."""
    return Vault(folder, clock=clock, reporter=notices)


@pytest.fixture
def note(write):
    """Write a note that was created `age` days before the clock's start."""

    def save(id, text, age=0, **keys):
        keys = {"created": f"{START - timedelta(days=age):%Y-%m-%dT%H:%M:%SZ}", **keys}
        header = "".join(f"{key}: {value}\n" for key, value in keys.items())
        return write(f"{id}.md", f"---\n{header}---\n{text}\n")

    return save


@pytest.fixture
def contents(folder):
    """Every file's bytes, by path."""

    def read():
        files = (file for file in folder.rglob("*") if file.is_file() and ".git" not in file.parts)
        return {file.relative_to(folder).as_posix(): file.read_bytes() for file in files}

    return read


@pytest.fixture
def graph(folder, write):
    """A vault without git that has one note of each of some types, named for its type."""
    for kind in (
        "decision",
        "rule",
        "preference",
        "concept",
        "asset",
        "basis",
        "correction",
        "skill",
        "action",
    ):
        write(f"{kind}.md", f"---\ntype: {kind}\n---\nOf its type.\n")
    write("untyped.md", "No header.\n")
    return Vault(folder)
