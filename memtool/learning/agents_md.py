"""Moved; this goes once nothing imports it."""

from memtool.learning.rules.agents_md import warn_of_stale_copies

__all__ = ["warn_of_stale_copies"]
