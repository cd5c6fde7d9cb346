"""When file events may stand in for a scan."""

import logging
import mmap
import os
import sys
from contextlib import ExitStack

import pytest
from watchdog.events import EventsLostEvent, FileClosedEvent

from memtool import Vault
from memtool.operations.watcher import read_record
from memtool.watch import client, server
from memtool.watch.events import Events
from tests.watch.conftest import until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only inotify can prove it")


@pytest.fixture
def events(folder, write):
    write("sub/a.md", "ferry")
    write(".git/config", "")
    events = Events(folder, lambda: None)
    events.start()
    until(events.unchanged)
    yield events
    events.stop()


@pytest.mark.parametrize("path", ["sub/a.md", "NEW.MD", "new/b.md", "sub/.gitignore", "memtool.toml"])
def test_a_change_is_never_missed(events, write, path):
    for _ in range(25):
        write(path, "bus")
        assert not events.unchanged()
        until(events.unchanged)


@pytest.mark.parametrize(
    ("path", "edited"),
    [(".git/index", False), ("sub/.a.md.swp", False), ("sub/a.md~", False), ("a.png", True)],
)
def test_other_files_cause_no_scan(events, write, path, edited):
    events.edited = False
    write(path, "bus")
    until(events.prove_delivery)
    assert (events.stale, events.edited) == (False, edited)


def test_closing_an_earlier_marker_is_no_edit(events, folder):
    events.edited = False
    events.dispatch(FileClosedEvent(str(folder / "#1")))
    assert not events.edited


def test_a_write_through_mmap_is_not_missed(events, folder, write):
    file = write("a.md", "ferry")
    until(events.unchanged)
    with open(file, "r+b") as opened, mmap.mmap(opened.fileno(), 0) as mapped:
        mapped[:] = b"heron"
    assert not events.unchanged()


def test_events_are_not_trusted_while_a_note_has_a_hard_link(events, folder, tmp_path):
    (outside := tmp_path / "outside.md").write_text("ferry")
    os.link(outside, folder / "linked.md")
    assert not any(events.unchanged() for _ in range(5))
    outside.unlink()
    until(events.unchanged)


def test_lost_events_end_trust_until_the_watches_are_set_again(events, folder):
    events.dispatch(EventsLostEvent(str(folder), is_directory=True))
    assert not any(events.unchanged() for _ in range(3))
    events.start()
    until(events.unchanged)


def test_running_out_of_watches_ends_trust(events):
    logging.getLogger("watchdog.observers.inotify").warning("Unable to watch %r: %s", b"sub", "limit reached")
    assert "limit reached" in events.problem
    assert not any(events.unchanged() for _ in range(3))


def run_until(vault, notices, monkeypatch, is_done):
    """Run a watcher in this process, checking between its steps."""
    real = server.select.select

    def select(readable, writable, failing, seconds):
        if is_done():
            raise StopIteration
        return real(readable, writable, failing, min(seconds, 0.05))

    monkeypatch.setattr(server.select, "select", select)
    with pytest.raises(StopIteration), ExitStack() as cleanup:
        server.Watcher(vault, notices, cleanup, sync=False, poll=None).run()


def test_a_change_that_had_no_event_turns_it_to_polling(folder, write, notices, tmp_path, monkeypatch):
    note, outside = write("a.md", "ferry"), tmp_path / "outside.md"
    monkeypatch.setattr(server, "RESCAN_SECONDS", 0.1)
    steps = iter(range(1000))

    def is_done():
        os.link(note, outside)
        outside.write_text(f"bus {next(steps)}")
        outside.unlink()
        return read_record(folder).polling

    run_until(Vault(folder), notices, monkeypatch, is_done)
    assert any("a note changed without one" in line for line in notices.lines)


def test_without_unix_sockets_it_still_indexes_and_commits(vault, write, notices, git, monkeypatch):
    monkeypatch.setattr(client, "can_listen", lambda: False)
    vault.config("watch.settle_seconds", 0)
    steps = iter(range(1000))

    def is_done():
        if next(steps) == 0:
            write("a.md", "ferry")
        return "indexed: 1 added" in notices.lines and "a.md" in git("ls-files")

    run_until(vault, notices, monkeypatch, is_done)
    assert "no Unix sockets" in read_record(vault.path).problem
