"""Moved; this goes once nothing imports it."""

from memtool.learning.overheard.corrections import imported_body

__all__ = ["imported_body"]
