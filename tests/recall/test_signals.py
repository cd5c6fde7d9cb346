"""A case for each signal of the ranking. Note `z` must win by that signal alone, since a tie goes to `b`."""

from datetime import UTC, datetime

import pytest

from memtool import Vault
from tests.models.tiny import write_tiny_model

NOW = datetime(2026, 6, 17, 12, tzinfo=UTC)
FILLER = "one two three four five six seven eight nine ten "
LONG = FILLER * 8


def note(body, **keys):
    keys = {"type": "fact", "title": "Same", "created": "2026-06-17"} | keys
    return "".join(["---\n", *(f"{key}: {value}\n" for key, value in keys.items()), "---\n", body, "\n"])


# By signal: the query, the loser, the winner.
CASES = {
    "keywords": (
        "kiln",
        note(f"## A\n\nkiln {LONG}\n\n## B\n\nkiln {LONG}"),
        note(f"## A\n\nkiln kiln {LONG}\n\n## B\n\n{LONG}"),
    ),
    "note": (
        "kiln",
        note(f"## A\n\nkiln {LONG}\n\n## B\n\n{LONG} clay"),
        note(f"## A\n\nkiln {LONG}\n\n## B\n\n{LONG} kiln"),
    ),
    "proximity": (
        "kiln glaze",
        note(f"{LONG} kiln {FILLER} glaze"),
        note(f"{LONG} {FILLER} kiln glaze"),
    ),
    "lead": ("kiln", note(f"{FILLER} kiln"), note(f"kiln {FILLER}")),
    "exact": (
        "load_rows kiln glaze clay",
        note("kiln glaze load rows"),
        note("load_rows kiln"),
    ),
    "words": ("car", note("red bread"), note("automobile doctor doctor doctor bread red red red")),
    "meaning": ("car", note("automobile bread doctor"), note("automobile automobile automobile")),
    "date": ("kiln in March 2026", note("kiln", created="2026-06-01"), note("kiln", created="2026-03-10")),
    "confidence": ("kiln", note("kiln", confidence=0.6), note("kiln", confidence=0.9)),
    "recency": ("kiln", note("kiln", created="2025-01-01"), note("kiln")),
    "importance": ("kiln", note("kiln", importance=0.2), note("kiln", importance=0.9)),
    "centrality": ("kiln", note("kiln"), note("kiln")),
}


@pytest.mark.parametrize("signal", CASES)
def test_each_signal_decides_a_case(signal, folder, write, tmp_path, monkeypatch):
    query, loser, winner = CASES[signal]
    if signal in ("words", "meaning"):
        groups = [["car", "automobile"], ["doctor"], ["bread"], ["red"]]
        monkeypatch.setenv("MEMTOOL_MODEL", str(write_tiny_model(tmp_path / "model", groups)))
    write("b.md", loser)
    write("z.md", winner)
    write("hub.md", "See [[z]]" if signal == "centrality" else "Elsewhere")
    assert [hit.id for hit in Vault(folder, clock=lambda: NOW).recall(query, 1)] == ["z"]
