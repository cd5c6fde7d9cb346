"""Moved; this goes once nothing imports it."""

from memtool.learning.rules.promotion import follow_undo

__all__ = ["follow_undo"]
