import json
import time
from pathlib import Path

import pytest

from memtool import Vault, locations
from memtool.agents import hooks
from memtool.learning import events, spool

NOTES = {
    "deploy.md": "# Deploying the shop\n\nTag the release branch to deploy, never main.\n",
    "oven.md": "# The small oven\n\nThe small oven runs twenty degrees hot.\n",
    "backup.md": "# Database backups\n\nPostgres dumps are copied to cold storage every night.\n",
    "kiln.md": "# Kiln\n\nGlaze firing takes nine hours.\n",
}


@pytest.fixture
def notes(write):
    for path, text in NOTES.items():
        write(path, "---\nmemory: true\n---\n" + text)


@pytest.fixture
def hook(folder):
    """Handle an event in this process, and return what it adds to the agent's context."""

    def send(event, session="s1", agent="claude", **fields):
        payload = json.dumps({"session_id": session, **fields}, default=str)
        request = events.SEPARATOR.join([event, agent, "", str(time.time() + 600), payload])
        spool.add(str(folder), request)
        output = hooks.answer(Vault(folder, offline=True), request)
        if not output:
            return ""
        reply = json.loads(output.splitlines()[-1])
        reply.pop("systemMessage", None)
        (given,) = reply.get("hookSpecificOutput", reply).keys() - {"hookEventName"}  # never a decision
        assert len(reply) == 1
        return reply.get("hookSpecificOutput", reply)[given]

    return send


@pytest.fixture
def state(folder):
    return Path(locations.state_folder(str(folder)))


@pytest.fixture
def configure(home):
    def save(text):
        file = home / ".config/memtool/config.toml"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)

    return save


@pytest.fixture
def repository(tmp_path, git):
    """Make a code repository with one commit of its own."""

    def make(path):
        git("init", "-q", tmp_path / path)
        git("commit", "-q", "--allow-empty", "-m", f"Start {path}", cwd=tmp_path / path)
        return tmp_path / path

    return make


@pytest.fixture
def approve(vault):
    def add(text, **options):
        return vault.approve_rule(vault.remember(text, type="rule", **options).id).rule.id

    return add
