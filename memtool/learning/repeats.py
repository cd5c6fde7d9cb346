"""Moved; this goes once nothing imports it."""

from memtool.learning.overheard.records import Correction

__all__ = ["Correction"]
