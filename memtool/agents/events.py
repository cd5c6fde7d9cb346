"""Moved to `memtool.learning.events`."""

from memtool.learning.events import EVENTS

__all__ = ["EVENTS"]
