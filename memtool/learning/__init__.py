"""Learning from use: corrections, rules, extraction, review, and what agents are told."""

# The command line's parser needs these, and must not wait for the modules that use them.
CORRECTION_STATUSES = ("pending", "kept", "promoted", "ignored")
RULE_STATUSES = ("proposed", "changed", "approved", "promoted", "rejected", "archived")
