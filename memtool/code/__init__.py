"""Ties from memories to source code, and checking them against a working tree."""
