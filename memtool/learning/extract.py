"""Moved; this goes once nothing imports it."""

from memtool.learning.extraction.extract import Extraction

__all__ = ["Extraction"]
