"""Moved; this goes once nothing imports it."""

from memtool.learning.overheard.quotes import save_quoted

__all__ = ["save_quoted"]
