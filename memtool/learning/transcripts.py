"""Moved; this goes once nothing imports it."""

from memtool.learning.conversations.transcripts import last_said, spoken

__all__ = ["last_said", "spoken"]
