"""The examples in docs/format.md and docs/notes.md do what the pages say."""

import re
from datetime import UTC, datetime
from pathlib import Path

from memtool import Vault
from memtool.operations.edges import EDGES, KINDS

DOCS = Path(__file__).parents[2] / "docs"


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}[^\n]*\n(.*?)^```$", (DOCS / page).read_text("utf-8"))


def test_the_note_and_the_journal(folder, write):
    note, journal = blocks("format.md", "markdown")
    write("deploy.md", note)
    write("journal/2026-12-25.md", journal)
    write("failed-release-log.md", "---\ntype: basis\n---\n")
    write("runbooks/rollback-steps.md", "Steps.\n")
    vault = Vault(folder, clock=lambda: datetime(2026, 12, 26, tzinfo=UTC))
    shown = vault.show("deploy")
    assert (shown.title, shown.type, shown.confidence) == ("Deploy from the release branch", "decision", 0.9)
    assert shown.tags == ("deploy", "ci", "urgent")
    assert [link.key for link in shown.links] == ["based_on", ""]
    assert (
        vault.recall("lock file", skill="pip", tags="ci")[0].id
        == "journal/2026-12-25#14-05-stale-wheel-cache"
    )


def test_the_template(folder, write):
    write(".memtool/templates/meeting.md", *blocks("notes.md", "markdown"))
    vault = Vault(folder)
    shown = vault.show(vault.remember("We agreed.", title="Planning", type="meeting").id)
    assert (shown.body, shown.tags) == ("# Planning\n\nWe agreed.\n", ("meeting",))


def test_the_table_of_edges():
    page = (DOCS / "format.md").read_text("utf-8")
    for key, ends in EDGES.items():
        sources, targets = ("any" if kinds == KINDS else ", ".join(kinds) for kinds in vars(ends).values())
        assert f"| `{key}` | {sources} | {targets} |" in page
