"""The watcher's loop. One thread answers and indexes; file events and jobs only tell it when."""

import ctypes
import gc
import math
import os
import select
import signal
import socket
import time
import traceback
from contextlib import ExitStack, suppress
from dataclasses import replace
from datetime import datetime
from typing import Any

from memtool import __version__, files
from memtool.errors import MemtoolError, Reporter, explain
from memtool.operations import watcher
from memtool.recall import vectors
from memtool.teams import Team
from memtool.vault import Vault
from memtool.watch import answers
from memtool.watch.answers import Answers
from memtool.watch.events import Events
from memtool.watch.jobs import Outcome, Run, Schedule

POLL_SECONDS = 5.0
RESCAN_SECONDS = 600.0
_GATHER_SECONDS = 0.2  # one save is many events
_LONGEST_SLEEP = 60.0  # no event tells of a changed config file, or of waking from sleep
_JOB_CHECK_SECONDS = 0.1
_IDLE_SECONDS = 1.0  # without a question, before the encoder works


class _Stop(BaseException):
    """Unwinds whatever is under way, as KeyboardInterrupt would if no hook caught that."""


def _stop(number: int, frame: object) -> None:
    raise _Stop


def watch(
    path: str | None, log: Reporter, *, actor: str, sync: bool = False, poll: float | None = None
) -> None:
    """Watch a vault until SIGTERM or Ctrl-C. `poll` is the seconds between scans, in place of file events.

    `actor` started it and reads its log. Each request is answered for its own client.
    """
    log = _LogWithoutRepeats(log)
    vault = Vault(path, actor=actor, reporter=log)
    with suppress(_Stop), ExitStack() as cleanup:
        for number in (getattr(signal, name, None) for name in ("SIGINT", "SIGTERM", "SIGHUP")):
            if number and signal.getsignal(number) != signal.SIG_IGN:  # as nohup leaves SIGHUP
                cleanup.callback(signal.signal, number, signal.signal(number, _stop))
        try:
            cleanup.enter_context(files.locked(watcher.lock_file(vault.path), 0.5))
        except files.LockBusyError:
            pid = watcher.read_record(vault.path).pid
            raise MemtoolError(f"a watcher is already running for {vault.path} (process {pid})") from None
        Watcher(vault, log, cleanup, sync=sync, poll=poll).run()


class Watcher:
    def __init__(
        self, vault: Vault, log: Reporter, cleanup: ExitStack, *, sync: bool, poll: float | None
    ) -> None:
        self._vault, self._log, self._cleanup, self._poll = vault, log, cleanup, poll
        # A byte written to one end wakes the loop, which waits on the other.
        self._wake_reader, self._wake_writer = map(cleanup.enter_context, socket.socketpair())
        self._wake_writer.setblocking(False)
        self._events = Events(vault.path, self._wake)
        self._team_events: dict[Team, Events] = {}
        self._answers = Answers(vault, log)
        self._schedule = Schedule(sync=sync, earlier=watcher.read_record(vault.path).jobs)
        self._running: Run | None = None
        self._index_at = self._rescan_at = self._encode_at = math.inf
        self._attachments_at, self._version = 0.0, ""
        started = datetime.now().astimezone().isoformat(timespec="seconds")
        self._state = watcher.WatcherState(True, os.getpid(), __version__, started, bool(poll), sync)

    def run(self) -> None:
        self._cleanup.callback(self._close)
        self._cleanup.callback(signal.set_wakeup_fd, signal.set_wakeup_fd(self._wake_writer.fileno()))
        self._record(problem="it is still building the index")
        if not self._poll:
            self._events.start()
        self._vault.workspace.keeper.unchanged = self._unchanged
        self._index()
        self._doubt_every_note()
        self._warm_up()
        self._schedule.edited(self._vault.settings, time.time(), settled=True)
        self._events.edited = False
        sockets = [self._wake_reader, *self._listen()]
        self._log.notice(f"watching {self._vault.path}")
        while True:
            wait = self._do_what_is_due()
            encode_wait = max(self._encode_at - time.monotonic(), 0)
            ready = select.select(sockets, [], [], min(wait, encode_wait))[0]
            if not ready and encode_wait < wait:
                self._encode()
            for source in ready:
                if source is self._wake_reader:
                    source.recv(4096)
                else:
                    answers.serve_one(source, self._answer)
                    self._encode_at = max(self._encode_at, time.monotonic() + _IDLE_SECONDS)

    def _encode(self) -> None:
        """One short step of the encoder's work, so that a question never waits long."""
        self._encode_at = math.inf
        with suppress(MemtoolError, OSError):  # the next pass reports it
            if vectors.fill_while_idle(self._vault.workspace):
                # Without file events each step scans the vault, so steps are kept apart.
                self._encode_at = time.monotonic() + (_IDLE_SECONDS if self._poll else 0)

    def _listen(self) -> list[socket.socket]:
        try:
            opened = self._cleanup.enter_context(answers.listening(self._vault.path))
        except (MemtoolError, OSError) as error:
            self._log.notice(f"recall will do its own work: {explain(error)}")
            self._record(problem=explain(error))
            return []
        self._record(problem=None)
        return [opened]

    def _warm_up(self) -> None:
        with suppress(MemtoolError, OSError), self._vault.workspace.request(reporter=Reporter()):
            self._vault.recall("a first question loads the rest", count_use=False)
        with suppress(MemtoolError, OSError):
            self._answers.may_commit()  # loads what runs git
        gc.collect()
        gc.freeze()  # or a collection, in the middle of some answer, would walk all that was loaded
        gc.set_threshold(10_000)  # `main` set it so high that old snapshots would pile up

    def _wake(self) -> None:
        with suppress(OSError):  # the buffer is full, so the loop will wake anyway
            self._wake_writer.send(b".")

    def _unchanged(self) -> bool:
        unchanged = self._events.unchanged()
        self._answers.counts["scans"] += not unchanged
        return unchanged

    def _answer(self, environment: dict[str, str], kind: str, payload: Any, agrees: answers.Agrees) -> Any:
        try:
            return self._answers.answer(environment, kind, payload, agrees)
        except Exception:  # noqa: BLE001 - the client does the work itself, and the watcher lives on
            self._log.notice(f"could not answer: {traceback.format_exc()}")
            self._events.stale = True
            return None

    def _do_what_is_due(self) -> float:
        """Index, scan or start a job if it is time. Returns the seconds until the next is due."""
        events, now, settings = self._events, time.monotonic(), self._vault.settings
        self._answers.reload_settings()
        if self._vault.settings != settings:  # load a new model now, and not during the next question
            events.stale = True
        self._follow_teams()
        if events.problem and not self._poll:
            self._log.notice(f"file events are unreliable ({events.problem}); scanning at intervals instead")
            events.stop()
            self._poll, self._rescan_at = POLL_SECONDS, now
            self._record(polling=True)
        if now >= self._rescan_at:
            self._rescan()
        elif not (any(each.stale for each in self._all_events) or (events.needs_restart and not self._poll)):
            self._index_at = math.inf
        elif now >= self._index_at:
            self._index()
        else:
            self._index_at = min(self._index_at, now + _GATHER_SECONDS)
        job_wait = self._run_jobs()
        now = time.monotonic()
        return max(min(self._index_at - now, self._rescan_at - now, job_wait, _LONGEST_SLEEP), 0)

    @property
    def _all_events(self) -> list[Events]:
        return [self._events, *self._team_events.values()]

    def _follow_teams(self) -> None:
        """Listen in each team's vault too. One that is not listened to is scanned for every answer."""
        ws = self._vault.workspace
        wanted = [] if self._poll else [team for team in ws.settings.teams if team.is_present]
        for team, events in list(self._team_events.items()):
            if team not in wanted or events.needs_restart:
                self._team_events.pop(team).stop()
        for team in wanted:
            if team not in self._team_events:
                events = self._team_events[team] = Events(team.root, self._wake)
                events.start()
                ws.of_team(team).keeper.unchanged = events.unchanged

    def _rescan(self) -> None:
        """Scan though no event asked for it, which also tests whether events can still be believed."""
        events = self._events
        if self._poll:
            self._index()
            return
        events.needs_restart |= events.is_behind
        heard = [each.heard for each in self._all_events]
        for each in self._team_events.values():
            each.stale = True
        self._index()
        self._doubt_every_note()
        before, events.stale = self._version, True
        self._index()
        is_proven = self._version != before and all(each.prove_delivery() for each in self._all_events)
        if is_proven and [each.heard for each in self._all_events] == heard:
            events.distrust("a note changed without one")

    def _doubt_every_note(self) -> None:
        """A hard link that is made from outside the vault has no event."""
        with suppress(MemtoolError, OSError):  # `_index` reports it
            if not self._poll:
                self._events.doubt(self._vault.workspace.snapshot(whole=True).paths)

    def _index(self) -> None:
        if not self._vault.path.is_dir():
            raise MemtoolError(f"the vault {self._vault.path} is gone")
        if self._events.needs_restart and not self._poll:
            self._events.start()
        began, version = time.monotonic(), self._version
        self._answers.counts["passes"] += 1
        try:
            result = self._vault.index(encode=False)
            self._version = result.version
            if result.changes:
                self._log.notice(f"indexed: {result.changes}")
        except (MemtoolError, OSError) as error:
            self._log.notice(f"could not index: {explain(error)}")
        if changed := self._version != version:
            _release_memory()  # now, while nobody is waiting
        now = time.monotonic()
        if changed or not self._poll:
            self._encode_at = min(self._encode_at, now + _IDLE_SECONDS)
        if self._poll and (changed or now >= self._attachments_at):  # a scan sees only notes
            self._events.edited, self._attachments_at = True, now + RESCAN_SECONDS
        self._index_at = now + _GATHER_SECONDS  # dropped unless more has happened meanwhile
        # On a slow drive, scans that find nothing get at most a tenth of the time.
        self._rescan_at = now + max(self._poll or RESCAN_SECONDS, 0 if changed else (now - began) * 10)

    def _run_jobs(self) -> float:
        settings, schedule, now = self._vault.settings, self._schedule, time.time()
        if self._events.edited:
            self._events.edited = False
            schedule.edited(settings, now)
        if self._running:
            if (outcome := self._running.outcome()) is None:
                return _JOB_CHECK_SECONDS
            name, self._running = self._running.name, None
            self._finish(name, outcome)
        due, name = schedule.next_job(settings)
        if due > now:
            return due - now
        schedule.started(name)
        try:
            self._running = Run(name, self._vault.path)
        except OSError as error:
            self._finish(name, Outcome(error=explain(error)))
        return _JOB_CHECK_SECONDS

    def _finish(self, name: str, outcome: Outcome) -> None:
        self._schedule.finished(name, outcome, self._vault.settings, time.time())
        self._record()
        for line in filter(None, (*outcome.warnings, outcome.done)):
            self._log.notice(self._vault.masked(line))
        if outcome.error:
            self._log.notice(self._vault.masked(f"could not {name}: {outcome.error}"))

    def _record(self, **changes: Any) -> None:
        self._state = replace(self._state, jobs=tuple(self._schedule.jobs.values()), **changes)
        with suppress(OSError):  # a full disk is no reason to stop answering
            watcher.write_record(self._vault.path, self._state)

    def _close(self) -> None:
        for events in self._all_events:
            events.stop()
        if self._running:
            self._running.stop()


class _LogWithoutRepeats(Reporter):
    """Keeps a lasting trouble, met at every pass, from filling the log."""

    _ROUTINE = ("indexed", "committed", "synced", "consolidated", "extracted")

    def __init__(self, log: Reporter) -> None:
        self._log = log
        self._said: set[str] = set()
        self._forget_at = 0.0

    def notice(self, message: str) -> None:
        now = time.monotonic()
        if now >= self._forget_at:
            self._said, self._forget_at = set(), now + 3600
        if message not in self._said:
            with suppress(OSError):  # its terminal may be gone
                self._log.notice(message)
            if not message.startswith(self._ROUTINE):
                self._said.add(message)

    def progress(self, task: str, done: int, total: int) -> None:
        with suppress(OSError):
            self._log.progress(task, done, total)


def _release_memory() -> None:
    """glibc keeps the buffers of past merges unless it is asked to give them back."""
    gc.collect()
    with suppress(OSError, AttributeError, TypeError):  # another C library
        ctypes.CDLL(None).malloc_trim(0)
