"""Agents' past conversations: finding, reading and searching their transcripts."""
