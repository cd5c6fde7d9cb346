from datetime import UTC, datetime

import pytest

from memtool import Vault
from memtool.notes.parse import parse_file
from tests.exchange.samples import contents

NOW = datetime(2026, 6, 1, tzinfo=UTC)


@pytest.fixture
def vault(folder, notices):
    """An empty vault under git."""
    return Vault.init(folder, starter=False, reporter=notices)


@pytest.fixture
def bare(tmp_path_factory, notices):
    """Makes empty vaults without git, which are quicker."""
    return lambda: Vault(tmp_path_factory.mktemp("bare"), reporter=notices, clock=lambda: NOW)


@pytest.fixture
def source(tmp_path):
    (tmp_path / "source").mkdir()
    return tmp_path / "source"


@pytest.fixture
def notes():
    """Reads a vault's notes and entries, by title."""

    def read(vault):
        files = contents(vault.path).items()
        return {parsed.note.title: parsed for path, data in files for parsed in parse_file(path, data)[0]}

    return read


@pytest.fixture
def edges():
    """Reads a vault's working links, as the titles at both ends and the key."""

    def read(vault):
        snapshot = vault.workspace.snapshot()
        return {(snapshot.get(e.source).title, e.key, snapshot.get(e.target).title) for e in snapshot.edges()}

    return read
