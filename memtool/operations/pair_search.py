"""Finding pairs."""

from memtool.operations.pairs import open_pairs as open_pairs
