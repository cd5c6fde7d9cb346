"""Moved; this goes once nothing imports it."""

from memtool.learning.conversations.transcript_files import AGENTS, folders_named

__all__ = ["AGENTS", "folders_named"]
