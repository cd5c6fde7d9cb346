import math

from memtool.operations.watcher import Job
from memtool.settings import Settings
from memtool.watch.jobs import Outcome, Schedule

DEFAULTS = Settings()


def test_nothing_is_due_until_something_is_edited_and_has_settled():
    schedule = Schedule(sync=False)
    assert schedule.next_job(DEFAULTS)[0] == math.inf
    schedule.edited(DEFAULTS, 1000)
    schedule.edited(DEFAULTS, 1020)  # a file that is saved for ever must not hold the others back
    assert schedule.next_job(DEFAULTS) == (1030.2, "commit")
    schedule.started("commit")
    schedule.finished("commit", Outcome(unfinished=True), DEFAULTS, 1031)
    assert schedule.next_job(DEFAULTS) == (1046, "commit")
    schedule.started("commit")
    schedule.finished("commit", Outcome(), DEFAULTS, 1047)
    assert schedule.next_job(DEFAULTS)[0] == math.inf


def test_a_failing_sync_backs_off_to_half_an_hour_and_recovers():
    schedule, waits = Schedule(sync=True), []
    assert schedule.next_job(DEFAULTS) == (0, "sync")
    for error in (None, "offline", "offline", "offline", "offline", None):
        schedule.finished("sync", Outcome(error=error), DEFAULTS, 0)
        waits.append(schedule.next_job(DEFAULTS)[0] / 60)
    assert waits == [5, 10, 20, 30, 30, 5]


def test_an_interval_outlasts_a_restart_but_sync_runs_at_once():
    settings, earlier = Settings(consolidate_minutes=1440), [Job("consolidate", 5000), Job("sync", 5000)]
    assert Schedule(sync=False, earlier=earlier).next_job(settings) == (5000 + 86400, "consolidate")
    assert Schedule(sync=True, earlier=earlier).next_job(settings) == (0, "sync")
