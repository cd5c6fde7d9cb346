"""Moved; this goes once nothing imports it."""

from memtool.learning.extraction.models import chosen

__all__ = ["chosen"]
