"""Moved; this goes once nothing imports it."""

from memtool.learning.extraction.background import start

__all__ = ["start"]
