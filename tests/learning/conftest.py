import json

import pytest

from memtool import Vault
from tests.operations import conftest as shared

clock, contents, kept, note, plain = shared.clock, shared.contents, shared.kept, shared.note, shared.plain


@pytest.fixture
def person(folder, notices, clock):
    """A vault without git, which is quicker, opened outside any project."""
    return Vault(folder, reporter=notices, clock=clock)


@pytest.fixture
def repository(tmp_path, git):
    """Make a code repository."""

    def make(name):
        place = tmp_path / name
        place.mkdir()
        git("init", "-q", cwd=place)
        git("remote", "add", "origin", f"https://example.com/team/{name}.git", cwd=place)
        return place

    return make


@pytest.fixture
def agent_in(folder, clock):
    return lambda cwd=None: Vault(folder, actor="agent:test", cwd=cwd, clock=clock)


@pytest.fixture
def approved(person, write):
    """Write a rule and approve it."""

    def make(id, text, header=""):
        write(f"{id}.md", f"---\ntype: rule\n{header}---\n{text}\n")
        return person.approve_rule(id).rule

    return make


@pytest.fixture
def configure(person):
    def set_all(**values):
        for name, value in values.items():
            person.config(name.replace("_", ".", 1), value)
        person.reload()

    return set_all


@pytest.fixture
def transcript(tmp_path):
    """Save (role, content, extra keys) as a Claude Code transcript."""

    def save(*turns):
        lines = []
        for number, (role, content, *extra) in enumerate(turns):
            line = {"type": role, "uuid": f"u{number}", "parentUuid": f"u{number - 1}" if number else None}
            line["message"] = {"role": role, "content": content}
            lines.append(json.dumps(line | dict(*extra), ensure_ascii=False) + "\n")
        (file := tmp_path / "talk.jsonl").write_text("".join(lines), encoding="utf-8")
        return file

    return save
